"""Kept results, on disk or in a workspace, save work and never change a finding."""

import os
import random
import subprocess
import sys

import pytest

from dplint.configs.nodes import MOST_BYTES
from dplint.process.deep_stack import on_deep_stack
from dplint.source import roots
from dplint.workspace import runner
from dplint.workspace.targets import Wanted
from dplint.workspace.workspace import Workspace

CODES = frozenset({"DPL001", "DPL101", "DPL102", "DPL402"})
DATA = """\
from torch.utils.data import Dataset
from tools import prepare


class Images(Dataset):
    def __init__(self, stage=None):
        self.stage = stage

    def __getitem__(self, index):
        return self.stage.apply(prepare(self.images[index]))
"""
TRAIN = """\
from torch.utils.data import DataLoader, DistributedSampler
from data import Images
import stages

loader = DataLoader(Images(stages.Stage()), sampler=DistributedSampler(range(9)), num_workers=2)
for epoch in range(3):
    for batch in loader:
        model(batch).backward()
"""
UPLOAD = "def prepare(image):\n    return image.cuda()\n"
KEEP = "def prepare(image):\n    return image\n"
STAGE = "class Stage:\n    def apply(self, image):\n        return image.to('cuda')\n"
CALLER = "import data, stages\n\ndata.Images(stages.Stage())\n"
VERSIONS = {
    "data.py": [DATA, f"\n\n{DATA}", "def (", None],
    "tools.py": [UPLOAD, KEEP, UPLOAD.replace("()\n", "()  # dplint: ignore[DPL101]\n"), None],
    "tools/__init__.py": [UPLOAD, KEEP, None, None],
    "elsewhere/tools.py": [UPLOAD, None],
    "stages.py": [STAGE, "from more import *\n", None],
    "more.py": [STAGE, STAGE.replace("apply", "other"), None],
    "train.py": [TRAIN, "", None],
    "caller.py": [CALLER, "x = 1\n", None],
    ".gitignore": ["tools.py\n", "caller.py\nmore.py\n", None],
}


def check(paths, codes=CODES, *, cached=True):
    """The findings, and how many files had to be checked for them."""
    totals = [0]
    targets = dict.fromkeys(paths, Wanted(codes))
    found = runner.check(targets, progress=lambda done, total: totals.append(total), cached=cached)
    return found, totals[-1]


@pytest.fixture
def files(workspace):
    texts = {"data.py": DATA, "tools.py": UPLOAD, "train.py": TRAIN, "notes.py": "x = 1\n"}
    return [workspace.write(name, text) for name, text in texts.items()]


def cache_file(workspace):
    [file] = (workspace.root / ".dplint_cache").glob("*.json")
    return file


def test_a_second_run_checks_nothing(files):
    found, checked = check(files)
    assert ({each.code for each in found}, checked) == ({"DPL101", "DPL102", "DPL402"}, 4)
    assert any(each.fix for each in found)
    assert check(files) == (found, 0)


def test_an_edit_costs_only_the_files_that_depend_on_it(workspace, files):
    found, _ = check(files)
    workspace.write("notes.py", "x = 2\n")
    assert check(files) == (found, 1)
    workspace.write("tools.py", UPLOAD)
    assert check(files) == (found, 0)
    workspace.write("tools.py", KEEP)
    found, checked = check(files)
    assert ([each.code for each in found], checked) == (["DPL402"], 3)


LOADS = """\
import kinds
from kinds import *

loader = kinds.Feed(range(len(globals())), shuffle=True, sampler=[0])
"""
HEIR = "import torch\n\nclass Feed(torch.utils.data.DataLoader):\n    pass\n"


@pytest.mark.parametrize(
    ("text", "again"),
    [
        (f"{HEIR.replace('Feed', 'Other')}    size = 2\n", 0),
        (HEIR.replace("Feed", "Other") + "def range(stop):\n    return [stop]\n", 1),
        (HEIR.replace("Feed", "Third"), 1),
    ],
    ids=["the same answers", "a name for a star import", "another heir"],
)
def test_a_file_that_was_only_searched_counts_by_its_answers(workspace, text, again):
    texts = {
        "train.py": LOADS,
        "kinds.py": f"{HEIR}from more import *\n",
        "more.py": HEIR.replace("Feed", "Other") + "    size = len(range(1))\n",
    }
    files = [workspace.write(*each) for each in texts.items()]
    found, _ = check(files[:1], frozenset({"DPL601"}))
    assert [each.code for each in found] == ["DPL601"]
    workspace.write("more.py", text)
    assert check(files[:1], frozenset({"DPL601"})) == (found, again)


@pytest.mark.parametrize("ignored", ["", "train.py", "kinds.py"])
def test_a_star_import_on_the_way_to_a_name_is_watched(workspace, monkeypatch, ignored):
    monkeypatch.setattr("dplint.workspace.cache.states._COARSEST_CLOCK_NS", 0)
    texts = {
        "train.py": "from kinds import *\n\nloader = Feed(data, shuffle=True, sampler=[0])\n",
        "kinds.py": "from more import *\n",
        "more.py": "",
        "feeds.py": HEIR,
        ".gitignore": ignored,
    }
    files = [workspace.write(*each) for each in texts.items()]
    assert check(files[:1], frozenset({"DPL601"})) == ([], 1)
    workspace.write("more.py", "from feeds import *\n")
    assert [each.code for each in check(files[:1], frozenset({"DPL601"}))[0]] == ["DPL601"]


def test_a_json_file_that_shrinks_to_a_config_is_read(workspace, monkeypatch):
    monkeypatch.setattr("dplint.workspace.cache.states._COARSEST_CLOCK_NS", 0)
    script = workspace.write(
        "train.py",
        "import json, sys, torch\ncfg = json.load(open(sys.argv[1]))\n"
        "torch.utils.data.DataLoader(data, num_workers=cfg['jobs'], persistent_workers=True)\n",
    )
    workspace.write("large.json", '{"jobs": 2}')
    workspace.write("small.json", '{"jobs": 0}' + " " * MOST_BYTES)
    assert check([script], frozenset({"DPL601"}))[0] == []
    workspace.write("small.json", '{"jobs": 0}')
    assert [each.code for each in check([script], frozenset({"DPL601"}))[0]] == ["DPL601"]


def test_an_edit_outside_the_files_that_were_searched_costs_nothing(workspace, files):
    """`Images` is searched for among the users of data.py, and helpers.py is none."""
    workspace.write("train.py", f"import helpers\n{TRAIN}")
    workspace.write("helpers.py", "Images = 1\n")
    found, _ = check(files[:1], frozenset({"DPL203"}))
    workspace.write("helpers.py", "Images = 2\n")
    assert check(files[:1], frozenset({"DPL203"})) == (found, 0)
    workspace.write("helpers.py", "from data import Images\n")
    assert check(files[:1], frozenset({"DPL203"})) == (found, 1)


def test_a_whole_run_serves_a_run_on_one_file(files):
    found, _ = check(files)
    assert check(files[1:2]) == ([each for each in found if each.code == "DPL101"], 0)


def test_other_rules_are_not_served_from_the_cache(files):
    check(files, frozenset({"DPL402"}))
    assert check(files)[0] == check(files, cached=False)[0]


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(workspace, files, monkeypatch):
    monkeypatch.setattr("dplint.workspace.cache.states._COARSEST_CLOCK_NS", 0)
    check(files)
    before = files[1].stat()
    workspace.write("tools.py", UPLOAD.replace("cuda", "half"))
    os.utime(files[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [each.code for each in check(files)[0]] == ["DPL402"]


def test_a_module_outside_the_project_is_watched(workspace, files, monkeypatch):
    monkeypatch.setattr("dplint.workspace.cache.states._COARSEST_CLOCK_NS", 0)
    outside = files.pop(1).rename(workspace.root.parent / "tools.py")
    found, _ = check(files)
    assert "DPL102" in {each.code for each in found}
    assert check(files) == (found, 0)
    outside.write_text(KEEP)
    assert [each.code for each in check(files)[0]] == ["DPL402"]


def test_the_required_python_is_watched(workspace, monkeypatch):
    monkeypatch.setattr("dplint.workspace.cache.states._COARSEST_CLOCK_NS", 0)
    code = TRAIN.replace("num_workers=2", "num_workers=2, collate_fn=lambda batch: batch")
    files, codes = [workspace.write("train.py", code)], frozenset({"DPL207"})
    seen = []
    for version in ("3.10", "3.14"):
        workspace.write("pyproject.toml", f'[project]\nrequires-python = ">={version}"\n')
        seen.append(check(files, codes, cached=False)[0])
        assert check(files, codes)[0] == seen[-1]
    assert seen[0] != seen[1]


def test_an_edit_during_the_run_is_not_stored(workspace, files):
    targets = dict.fromkeys(files, Wanted(CODES))
    runner.check(targets, progress=lambda *_: workspace.write("tools.py", KEEP), cached=True)
    workspace.write("tools.py", UPLOAD)
    assert check(files) == check(files, cached=False)


@pytest.mark.parametrize("seed", range(3))
def test_findings_are_the_same_after_any_edits(workspace, files, seed):
    draw, seen = random.Random(seed), set()
    for _ in range(25):
        name = draw.choice(list(VERSIONS))
        if (text := draw.choice(VERSIONS[name])) is None:
            (workspace.root / name).unlink(missing_ok=True)
        else:
            workspace.write(name, text)
        # Each command starts with no knowledge of the disk.
        roots.forget_roots()
        present = sorted(workspace.root.rglob("*.py"))
        paths = draw.choice([present, draw.sample(present, 1)])
        found, _ = check(paths)
        assert found == check(paths, cached=False)[0]
        seen.add(tuple(found))
    assert len(seen) > 2


def check_in(kept, paths):
    """The findings, and the rules that had to run for them."""
    ran = []
    return on_deep_stack(lambda: kept.check(dict.fromkeys(paths, Wanted(CODES)), ran.append)), ran


@pytest.mark.parametrize("seed", range(4))
def test_a_workspace_finds_the_same_after_any_edits(workspace, files, seed):
    draw, seen = random.Random(seed), set()
    kept, unsaved = Workspace(), {}
    for _ in range(40):
        name = draw.choice(list(VERSIONS))
        path, text = workspace.root / name, draw.choice(VERSIONS[name])
        unsaved.pop(path, None)
        if text is None:
            path.unlink(missing_ok=True)
        elif name.endswith(".py") and path.parent.exists() and draw.random() < 0.5:
            unsaved[path] = text.encode()
        else:
            workspace.write(name, text)
        kept.update(path, unsaved.get(path))
        present = sorted({*workspace.root.rglob("*.py"), *unsaved})
        paths = draw.choice([present, draw.sample(present, 1)])
        found, _ = check_in(kept, paths)
        assert found == check_in(Workspace(unsaved), paths)[0]
        seen.add(tuple(found))
    assert len(seen) > 2


def test_a_workspace_checks_again_only_what_an_edit_touches(workspace, files):
    twins = [workspace.write(f"twin/{each.name}", each.read_bytes()) for each in files]
    kept = Workspace()
    found, ran = check_in(kept, files + twins)
    assert check_in(kept, files + twins) == (found, [])
    # A new caller and a new import concern only the program that they are in.
    kept.update(twins[1], f"import notes\n{UPLOAD}Images(None).set_epoch(1)\n".encode())
    assert check_in(kept, files[:3]) == ([f for f in found if f.place.path in files], [])
    assert 0 < len(check_in(kept, twins)[1]) < len(ran)


def test_a_workspace_outlives_a_check_that_is_stopped(files):
    def stop(code):
        if code == "DPL402":
            raise KeyboardInterrupt

    kept = Workspace()
    with pytest.raises(KeyboardInterrupt):
        on_deep_stack(lambda: kept.check(dict.fromkeys(files, Wanted(CODES)), stop))
    assert check_in(kept, files)[0] == check(files, cached=False)[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"DPL402", b"DPL101"),
        lambda data: b"cos\nsystem\n(S'false'\ntR.",
    ],
)
def test_a_damaged_cache_is_replaced(workspace, files, damage):
    found, _ = check(files)
    file = cache_file(workspace)
    file.write_bytes(damage(file.read_bytes()))
    assert check(files) == (found, 4)
    assert check(files) == (found, 0)


def test_another_installation_starts_afresh(files, monkeypatch):
    found, _ = check(files)
    monkeypatch.setattr("dplint.workspace.cache.storage._installation", lambda: "another")
    assert check(files) == (found, 4)


@pytest.mark.parametrize("obstacle", ["file", "link"])
def test_the_cache_is_not_used_where_it_cannot_be_written(workspace, files, obstacle, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    folder = workspace.root / ".dplint_cache"
    folder.write_text("mine") if obstacle == "file" else folder.symlink_to(elsewhere)
    assert check(files) == check(files) == check(files, cached=False)
    assert list(elsewhere.iterdir()) == []


def test_the_folder_can_be_chosen(workspace, files, monkeypatch, tmp_path):
    monkeypatch.setenv("DPLINT_CACHE_DIR", str(tmp_path / "kept" / "here"))
    found, _ = check(files)
    assert check(files) == (found, 0)
    assert not (workspace.root / ".dplint_cache").exists()


def test_the_command_caches_unless_told_not_to(workspace, files):
    uncached = workspace.run("check", "--no-cache").stdout
    assert not (workspace.root / ".dplint_cache").exists()
    command = [sys.executable, "-m", "dplint", "check"]
    together = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [each.communicate(timeout=120)[0] for each in together] == [uncached] * 3
    written = cache_file(workspace).read_bytes()
    assert b"DPL402" in written
    assert workspace.run("check").stdout == uncached
    assert (workspace.root / ".dplint_cache" / ".gitignore").read_text() == "*\n"
