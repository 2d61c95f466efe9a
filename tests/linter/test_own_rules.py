"""The public rule API, and the example package as it is installed."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dplint import api
from dplint.api import ABSENT, UNKNOWN, Report, rule
from dplint.settings.registry import installed_rules

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_rules"
TRAIN = """\
from torch.utils.data import DataLoader, Dataset
from web import download
class Pages(Dataset):
    def __getitem__(self, index):
        return download(self.urls[index])
def make(workers):
    return DataLoader(Pages(), num_workers=workers)
make(4), make(64)
DataLoader(Pages(), num_workers=32)  # dplint: ignore[too-many-workers]
DataLoader(Pages(), num_workers=2)  # noqa: ACME101
"""


@pytest.fixture
def project(workspace):
    workspace.write("web.py", "from requests import get\ndef download(url):\n    return get(url)\n")
    workspace.write("train.py", TRAIN)
    return workspace


def test_the_example_package(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=EXAMPLE, check=True, capture_output=True, timeout=120)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}

    done = project.spawn("check", "--output-format", "json", env=installed)
    findings = json.loads(done.stdout)
    assert [(each["code"], each["location"]["row"], each["severity"]) for each in findings] == [
        ("ACME102", 5, "error"),
        ("ACME101", 7, "warning"),
        ("DPL002", 10, "warning"),
    ]
    assert findings[0]["message"].startswith("`Pages` calls `get(url)` for each sample.")
    assert [Path(each["filename"]).name for each in findings[0]["related"]] == ["web.py"]
    assert "\nA job on our cluster" in project.spawn("rule", "ACME101", env=installed).stdout


def test_the_manual_shows_the_example():
    manual = (ROOT / "docs" / "own-rules.md").read_text()
    assert (EXAMPLE / "acme_rules.py").read_text() in manual
    assert all(f"`{name}" in manual or f"@{name}" in manual for name in api.__all__)


def install(monkeypatch, check):
    monkeypatch.setitem(installed_rules(), "T1", rule("T1", "under-test")(check))


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process has the added rule")
@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        ("", {ABSENT}),
        ("8", {8}),
        ("batch_size=None", {None}),
        ("batch_size=8 if flag else 16", {8, 16}),
        ("batch_size=args.size", {UNKNOWN}),
        ("**options", {UNKNOWN, ABSENT}),
        ("**({'batch_size': 8} if flag else {})", {8, ABSENT}),
    ],
)
def test_the_values_of_an_argument(workspace, monkeypatch, arguments, values):
    def check(file):
        for loader in file.loaders:
            yield Report(loader, str(sorted(map(repr, loader.argument("batch_size")))), "")

    install(monkeypatch, check)
    workspace.write("a.py", f"import torch\ntorch.utils.data.DataLoader(data, {arguments})\n")
    [finding] = workspace.findings("--select", "T1")
    assert finding["message"] == str(sorted(map(repr, values)))


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process has the added rule")
def test_a_report_at_a_dataset(project, monkeypatch):
    def check(file):
        for dataset in file.datasets:
            related = [(call, call.path.name) for call in dataset.sample_calls]
            yield Report(dataset, f"{dataset.name} {dataset.is_stream}", "", related=related)

    install(monkeypatch, check)
    [finding] = project.findings("--select", "T1")
    assert (finding["message"], finding["location"]) == ("Pages False", {"row": 3, "column": 7})
    assert [each["message"] for each in finding["related"]] == ["train.py", "web.py"]


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("import absent", "No module named 'absent'"),
        ("RULES = [print]", "must be a rule, or a list of rules"),
        ("RULES = rule('DPL777', 'a-b')(print)", "capitals other than DPL"),
        ("RULES = rule('X1', 'Name')(print)", "lower-case words"),
        ("RULES = rule('X1', 'fake-length')(print)", "`fake-length`, which is already taken"),
    ],
)
def test_a_faulty_package_is_named(workspace, tmp_path, module, cause):
    info = tmp_path / "site" / "faulty-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[dplint.rules]\nfaulty = faulty:RULES\n")
    (info.parent / "faulty.py").write_text(f"from dplint.api import rule\n{module}\n")
    workspace.write("a.py", "")
    done = workspace.spawn("check", env={**os.environ, "PYTHONPATH": str(info.parent)})
    assert done.returncode == 2
    assert cause in done.stderr
