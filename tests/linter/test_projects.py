"""Imports resolve from the project on disk, whatever paths are given and from wherever."""

import multiprocessing
import os

import pytest

from dplint import runner
from dplint.registry import installed_rules
from dplint.rule import Rule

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
    return dict.fromkeys(paths, frozenset(installed_rules()))


def test_the_number_of_processes_makes_no_difference(targets):
    alone = runner.check(targets, processes=1)
    assert len(alone) == 20
    assert runner.check(targets, processes=3) == alone


def test_skipping_files_makes_no_difference(targets, monkeypatch):
    skipping = runner.check(targets, processes=1)
    monkeypatch.setattr("dplint.engine.mentions", lambda data, words: True)
    assert runner.check(targets, processes=1) == skipping


def with_rule(monkeypatch, targets, check):
    rule = Rule("X001", "faulty", "", "", "", "", triggers=("tools7",), check=check)
    monkeypatch.setitem(installed_rules(), rule.code, rule)
    return dict.fromkeys(targets, frozenset(installed_rules()))


def test_a_failing_rule_costs_one_file(targets, monkeypatch):
    findings = runner.check(with_rule(monkeypatch, targets, lambda facts: 1 / 0), processes=1)
    [failure] = [each for each in findings if each.code == "DPL001"]
    assert failure.place.path.name == "data7.py"
    assert "ZeroDivisionError" in failure.message
    assert len(findings) == 21


@pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork",
    reason="only a forked process inherits the added rule",
)
def test_a_crashing_process_costs_one_file(targets, monkeypatch):
    findings = runner.check(with_rule(monkeypatch, targets, lambda _: os._exit(9)), processes=2)
    [failure] = [each for each in findings if each.code == "DPL001"]
    assert failure.place.path.name == "data7.py"
    assert len(findings) == 20
