import json
import shutil
import sys
from pathlib import Path

import pytest

from dplint.rule import Rule
from dplint.settings.registry import installed_rules

VERSION_1 = Path(__file__).parent / "data" / "baseline-v1.json"
OTHER = """\
class Masks(Dataset):
    def __getitem__(self, index):
        return self.images[index].cuda()
"""
EPOCHS = """\
from torch.utils.data import DataLoader, DistributedSampler
sampler = DistributedSampler(data)
for epoch in range(3):
    for batch in DataLoader(data, sampler=sampler):
        pass
"""


@pytest.fixture
def accepted(workspace):
    workspace.write("src/images.py", workspace.buggy)
    result = workspace.run("check", "--write-baseline", "base.json")
    assert (result.exit_code, result.stderr) == (0, "The baseline base.json holds 1 finding.\n")
    return workspace


def entries(workspace):
    listed = json.loads((workspace.root / "base.json").read_bytes())["findings"]
    return [(each["path"], each["code"]) for each in listed]


def test_a_version_1_file_still_holds(workspace):
    """The file and this code are frozen: users have such files in their repositories."""
    shutil.copy(VERSION_1, workspace.root / "base.json")
    workspace.write("src/données.py", workspace.buggy.replace("cuda()", "to('cuda')"))
    workspace.write("old.py", "print 'old'\n")
    workspace.write("stale.py", "x = 1  # dplint: ignore[DPL101]\n")
    assert len(workspace.findings()) == 3
    assert workspace.findings("--baseline", "base.json") == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class", "import os\n\n\nclass"),
        ("    ", "\t"),
        ("\n", "\r\n"),
        ("Images", "Renamed"),
        ("[index].cuda()", "[\n  index,  # why\n].cuda( )  # more"),
    ],
)
def test_moving_or_reformatting_revives_nothing(accepted, old, new):
    accepted.write("src/images.py", accepted.buggy.replace(old, new).encode())
    assert len(accepted.findings()) == 1
    assert accepted.run("check", "--baseline", "base.json").exit_code == 0


def test_new_findings_are_reported(accepted):
    accepted.write("src/images.py", accepted.buggy.replace("class", f"{OTHER}class"))
    accepted.write("copy.py", accepted.buggy)
    new = [("copy.py", 6, "DPL101"), ("src/images.py", 6, "DPL101")]
    assert accepted.places("--baseline", "base.json") == new
    accepted.write("src/images.py", accepted.buggy.replace("self.images", "self.others"))
    assert accepted.places("--baseline", "base.json") == new


def test_the_config_names_it_from_any_folder(accepted, monkeypatch):
    accepted.write("dplint.toml", 'baseline = "base.json"')
    accepted.write("own/dplint.toml", "")
    accepted.write("own/images.py", accepted.buggy)
    assert accepted.places() == [("own/images.py", 6, "DPL101")]
    monkeypatch.chdir("src")
    assert accepted.findings() == []
    assert len(accepted.findings("--no-baseline")) == 1


def test_writing_keeps_what_was_not_checked(accepted):
    accepted.write("dplint.toml", 'baseline = "base.json"')
    epochs = accepted.write("epochs.py", EPOCHS)
    both = [("epochs.py", "DPL402"), ("src/images.py", "DPL101")]
    for arguments in (["epochs.py"], ["--select", "DPL402"], []):
        accepted.run("check", "--write-baseline", "base.json", *arguments)
        assert entries(accepted) == both
    epochs.unlink()
    accepted.write("src/images.py", "")
    accepted.run("check", "--write-baseline", "base.json")
    assert entries(accepted) == []


def test_fix_leaves_accepted_findings(workspace):
    old = workspace.write("old.py", EPOCHS)
    workspace.run("check", "--write-baseline", "base.json")
    new = workspace.write("new.py", EPOCHS)
    assert workspace.run("fix", "--baseline", "base.json").exit_code == 0
    assert old.read_text() == EPOCHS
    assert "set_epoch" in new.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process has the added rule")
def test_a_failure_is_never_accepted(accepted, monkeypatch):
    faulty = Rule("X1", "faulty", "", "", "", "", triggers=("cuda",), check=lambda facts: 1 / 0)
    monkeypatch.setitem(installed_rules(), "X1", faulty)
    accepted.write("dplint.toml", 'extend-select = ["X1"]')
    assert accepted.run("check", "--write-baseline", "base.json").exit_code == 1
    assert accepted.places("--baseline", "base.json") == [("src/images.py", 1, "DPL001")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_on_windows(accepted, encoding):
    text = (accepted.root / "base.json").read_text().replace("\n", "\r\n")
    accepted.write("base.json", text.encode(encoding))
    assert accepted.findings("--baseline", "base.json") == []


@pytest.mark.parametrize("option", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("import torch", "not valid JSON"),
        ('{"name": "package"}', "not a dplint baseline"),
        ("[]", "not a dplint baseline"),
        ('{"version": 2}', "version 2 needs a newer dplint"),
        ('{"version": 1, "findings": [{"path": "a"}]}', "finding 1 has no `code`"),
    ],
)
def test_another_file_is_refused_and_kept(workspace, option, content, cause):
    path = workspace.write("precious.py", content)
    result = workspace.run("check", option, "precious.py")
    assert (result.exit_code, path.read_text()) == (2, content)
    assert cause in result.stderr


def test_missing_places(accepted):
    assert "--write-baseline makes one" in accepted.run("check", "--baseline", "no.json").stderr
    assert "cannot write" in accepted.run("check", "--write-baseline", "no/base.json").stderr


MOVES = """\
from torch.utils.data import Dataset
class Pairs(Dataset):
    def __getitem__(self, index):
        image = self.images[index].cuda()
        mask = self.masks[index].cuda()
        return image, mask
"""


@pytest.mark.parametrize("before", [MOVES, MOVES.replace("images[index].cuda()", "images[index]")])
def test_any_place_of_one_cause_accepts_its_finding(workspace, before):
    workspace.write("pairs.py", before)
    workspace.run("check", "--write-baseline", "base.json")
    for now in (MOVES, MOVES.replace("images[index].cuda()", "images[index]")):
        workspace.write("pairs.py", now)
        assert len(workspace.findings()) == 1
        assert workspace.findings("--baseline", "base.json") == []
    workspace.write("pairs.py", MOVES + MOVES.replace("Pairs", "Copy"))
    assert workspace.places("--baseline", "base.json") == [("pairs.py", 10, "DPL101")]


def test_a_finding_stays_accepted_when_it_moves_to_a_config(workspace):
    code = """\
        import torch, yaml
        settings = {"drop_last": True}
        test_loader = torch.utils.data.DataLoader(data, 8, drop_last=settings["drop_last"])
    """
    workspace.write("score.py", code)
    workspace.write("a.yaml", "drop_last: true\n")
    workspace.run("check", "--write-baseline", "base.json")
    loaded = 'yaml.safe_load(open("a.yaml"))'
    workspace.write("score.py", code.replace('{"drop_last": True}', loaded))
    assert workspace.places() == [("a.yaml", 1, "DPL602")]
    assert workspace.findings("--baseline", "base.json") == []
    workspace.run("check", "--write-baseline", "base.json")
    assert entries(workspace) == [("a.yaml", "DPL602")]


def test_a_seed_is_accepted_at_the_loader_that_is_given_it(workspace):
    """There it stood in the first release, if the function was in another file."""
    start = "import random\ndef start(worker_id):\n    random.seed(worker_id)\n"
    start += "class Flip:\n    def __call__(self, x): return x * random.random()\n"
    workspace.write("seeds.py", start)
    top = "from torch.utils.data import DataLoader\nfrom seeds import start\n"
    loader = "loader = DataLoader(data, num_workers=2, worker_init_fn=start)"
    workspace.write("main.py", f"{top}{loader}\n")
    assert workspace.places() == [("seeds.py", 3, "DPL302")]
    workspace.write("base.json", VERSION_1.with_name("baseline-v1-seed.json").read_text())
    assert workspace.places("--baseline", "base.json") == []
    workspace.write("main.py", f"{top}{loader}  # dplint: ignore[DPL302]\n")
    assert workspace.places() == []
