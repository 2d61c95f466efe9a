"""Imports resolve from the project on disk, whatever paths are given and from wherever."""

import sys
from pathlib import Path

import pytest

from dplint.settings.registry import installed_rules
from dplint.source.roots import project_root
from dplint.workspace import runner
from dplint.workspace.targets import Wanted

EXAMPLES = Path(__file__).parents[2] / "examples"

HELPER = "def upload(x):\n    return x.cuda()\n"
DATASET = """\
from torch.utils.data import Dataset
{}
class Images(Dataset):
    def __getitem__(self, index):
        return {}(self.images[index])
"""
LAYOUTS = {
    "siblings": ("tools.py", "data.py", "import tools", "tools.upload"),
    "src": ("src/pkg/tools.py", "scripts/data.py", "import pkg.tools", "pkg.tools.upload"),
    "namespace": ("lib/tools.py", "data.py", "from lib import tools as t", "t.upload"),
    "folders side by side": ("lib/tools.py", "jobs/data.py", "from lib.tools import *", "upload"),
    "relative": ("pkg/tools.py", "pkg/sub/data.py", "from ..tools import upload as up", "up"),
    "script folder": ("jobs/a/tools.py", "jobs/a/data.py", "from tools import upload", "upload"),
    "nested namespace": ("ns/a/tools.py", "ns/b/data.py", "import ns.a.tools as t", "t.upload"),
    "relative in a namespace": ("ns/tools.py", "ns/data.py", "from . import tools", "tools.upload"),
    "relative star": ("pkg/tools.py", "pkg/data.py", "from .tools import *", "upload"),
    "in try": (
        "tools.py",
        "data.py",
        "try: from tools import upload\nexcept: upload = None",
        "upload",
    ),
}


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(bare_workspace, monkeypatch, layout, marked):
    workspace = bare_workspace
    helper, dataset, imports, function = LAYOUTS[layout]
    path = workspace.write(helper, HELPER)
    workspace.write(dataset, DATASET.format(imports, function))
    if "pkg" in helper:
        workspace.write(helper.replace("tools", "__init__"), "")
    if marked:
        workspace.write("pyproject.toml", "")
    whole = workspace.findings()
    assert workspace.places() == [(helper, 2, "DPL101")]
    assert workspace.findings(dataset) == []
    monkeypatch.chdir(workspace.root.anchor)
    assert workspace.findings(str(path)) == whole


LOADER = "from torch.utils.data import DataLoader\n{}\nDataLoader(Images(), num_workers=2)\n"
CPU_ONLY = DATASET.format("", "")
ON_GPU = CPU_ONLY.replace("index])", "index]).cuda()")
PROJECTS = {
    "re-exports": {
        "pkg/__init__.py": "from .io import *\n",
        "pkg/io/__init__.py": "from ._impl import Pictures as Images\n__all__ = ['Images']\n",
        "pkg/io/_impl.py": ON_GPU.replace("Images", "Pictures"),
        "train.py": LOADER.format("from pkg import Images"),
    },
    "import in a function": {
        "images.py": ON_GPU,
        "train.py": LOADER.format("def main():\n    from images import Images").replace(
            "\nDataLoader(", "\n    DataLoader("
        ),
    },
    "import with a fallback": {
        "pkg/images.py": ON_GPU,
        "pkg/train.py": LOADER.format(
            "try:\n    from .absent import Images\nexcept:\n    from images import Images"
        ),
    },
    "script folders with the same names": {
        "a/datasets.py": ON_GPU,
        "a/train.py": LOADER.format("from datasets import Images"),
        "b/datasets.py": CPU_ONLY,
        "b/other.py": LOADER.format("from datasets import Images"),
    },
    "namespace in two folders": {
        "src/company/images.py": ON_GPU,
        "company/train.py": LOADER.format("from company.images import Images"),
    },
    "a package named as in the standard library": {
        "code/__init__.py": "",
        "code/images.py": ON_GPU,
        "train.py": LOADER.format("from code.images import Images"),
    },
    "monorepo": {
        "libs/vision/pyproject.toml": "",
        "libs/vision/src/vision/__init__.py": ON_GPU,
        "apps/job/dplint.toml": "",
        "apps/job/train.py": LOADER.format("from vision import Images"),
    },
    "monorepo with a package at the top": {
        "common/images.py": ON_GPU,
        "apps/job/pyproject.toml": "",
        "apps/job/train.py": LOADER.format("from common.images import Images"),
    },
}


@pytest.mark.parametrize("files", PROJECTS.values(), ids=list(PROJECTS))
def test_a_loader_finds_its_dataset(workspace, files):
    for name, text in files.items():
        workspace.write(name, text)
    [train] = [name for name in files if name.endswith("train.py")]
    whole = workspace.places("--select", "DPL102")
    assert [name for name, _, _ in whole] == [train]
    assert workspace.places("--select", "DPL102", train) == whole


def test_cycles_end(workspace):
    workspace.write("a.py", "from b import *\nclass A(B):\n    def f(self): return self.f()\n")
    workspace.write("b.py", "from a import *\nclass B(A): pass\n")
    workspace.write(
        "c.py", "from a import A\n" + workspace.buggy.replace("(Dataset)", "(A, Dataset)")
    )
    assert workspace.places() == [("c.py", 7, "DPL101")]


def test_user_code_is_never_run(workspace):
    workspace.write("tools.py", HELPER + "open('ran', 'w')\n")
    workspace.write("data.py", DATASET.format("import tools", "tools.upload"))
    assert workspace.places() == [("tools.py", 2, "DPL101")]
    assert not (workspace.root / "ran").exists()


@pytest.fixture
def targets(workspace):
    paths = []
    for number in range(20):
        paths.append(workspace.write(f"tools{number}.py", HELPER))
        text = DATASET.format(f"from tools{number} import upload", "upload")
        paths.append(workspace.write(f"data{number}.py", text))
    for example in EXAMPLES.glob("*/*.py"):
        paths.append(workspace.write(example.relative_to(EXAMPLES), example.read_bytes()))
    codes = frozenset(installed_rules())
    return dict.fromkeys(paths, Wanted(codes, codes))


def test_the_number_of_processes_makes_no_difference(targets):
    alone = runner.check(targets, processes=1)
    assert sum(each.code == "DPL101" for each in alone) == 21
    static = {code for code, rule in installed_rules().items() if rule.triggers}
    assert {each.code for each in alone} == static - {"DPL001", "DPL002"}
    assert runner.check(targets, processes=3) == alone


def test_skipping_files_makes_no_difference(targets, monkeypatch):
    skipping = runner.check(targets, processes=1)
    monkeypatch.setattr("dplint.workspace.checker.found_in", lambda data, parts: parts)
    monkeypatch.setattr("dplint.workspace.checker.in_code", lambda text, parts: parts)
    assert runner.check(targets, processes=1) == skipping


def test_other_rules_make_no_difference(targets):
    together = runner.check(targets)
    for family in "1234569":
        codes = frozenset(code for code in installed_rules() if code[3] == family)
        alone = runner.check(dict.fromkeys(targets, Wanted(codes, codes)))
        assert alone == [each for each in together if each.code in codes]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sticky bit")
@pytest.mark.parametrize(("mode", "root"), [(0o1777, "data"), (0o755, ".")])
def test_a_folder_that_all_users_share_is_no_project(bare_workspace, mode, root):
    bare_workspace.write("data/rows.py", "")
    bare_workspace.write("other/train.py", "import data")
    bare_workspace.root.chmod(mode)
    assert project_root(bare_workspace.root / "data") == bare_workspace.root / root


@pytest.mark.parametrize(
    ("extension", "is_found"),
    [
        ("sys.path.append('core')", True),
        ("sys.path.insert(0, os.path.join(HERE, '..', 'core'))  # not 'other'", True),
        ("code = ROOT / 'core'\nsys.path.append(str(code))", True),
        ("sys.path += [f'{HERE}/core/']", True),
        ("sys.path.append('/home/me/flow/core')", True),
        ("sys.path.append('other')", False),
        ("# sys.path.append('core')", False),
    ],
)
def test_a_package_folder_that_is_added_to_the_path(workspace, extension, is_found):
    for folder, dataset in (("core", ON_GPU), ("other", CPU_ONLY)):
        workspace.write(f"{folder}/__init__.py", "")
        workspace.write(f"{folder}/datasets.py", dataset)
    workspace.write("jobs/train.py", LOADER.format("from datasets import Images"))
    assert workspace.places("--select", "DPL102") == []
    workspace.write("jobs/train.py", LOADER.format(f"{extension}\nfrom datasets import Images"))
    assert len(workspace.places("--select", "DPL102")) == is_found
