"""Runs real jobs under the probe."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from dplint.cli import main
from dplint.rule import Severity
from dplint.settings.registry import installed_rules
from dplint.watching.caveats import blind_spots
from dplint.watching.events import read_logs
from dplint.watching.job import Job
from dplint.watching.observations import Observations

JOBS = Path(__file__).parent / "jobs"
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Watched(NamedTuple):
    events: Path
    output: str

    @property
    def job(self):
        return Job(read_logs(self.events))

    def sightings(self, *, advice=False):
        """`(code, message)` for each, before any is placed, selected or suppressed."""
        job = self.job
        assert not [each for each in blind_spots(job, self.events) if "probe failed" in each]
        rules = installed_rules().values()
        seen = Observations(job)
        found = [(rule.code, each) for rule in rules for each in rule.watch(seen)]
        return sorted(
            {(c, s.message) for c, s in found if advice or s.severity is not Severity.ADVICE}
        )

    def report(self, *options):
        arguments = ["run", "--from-events", str(self.events), *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def findings(self, *options):
        result = self.report("--output-format=json", "--output-file=found.json", *options)
        assert result.exit_code in (0, 1), result.output
        return json.loads(Path("found.json").read_text())


@pytest.fixture(scope="session")
def nursery():
    with subprocess.Popen(
        [sys.executable, JOBS / "nursery.py"],
        env={**os.environ, **ENVIRONMENT},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    monkeypatch.chdir(root)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return root


@pytest.fixture
def watch(nursery, project, tmp_path_factory):
    """Runs a script, or a function in one, on each rank of a real job."""

    def run(file, function=None, *, ranks=1, watched=True):
        folder = tmp_path_factory.mktemp("job")
        (folder / "events").mkdir()
        request = {"file": str(JOBS / file), "function": function, "folder": str(folder)}
        request |= {"ranks": ranks, "watched": watched}
        print(json.dumps(request), file=nursery.stdin, flush=True)
        failures, output = nursery.stdout.readline(), (folder / "output").read_text()
        assert failures == "0\n", output
        return Watched(folder / "events", output)

    return run


def pytest_generate_tests(metafunc):
    """A test that takes `pipeline` runs for each function in `PIPELINES` that has a docstring."""
    if "pipeline" in metafunc.fixturenames:
        found = [
            pytest.param((file, node.name, ast.get_docstring(node)), id=node.name)
            for file in metafunc.module.PIPELINES
            for node in ast.parse((JOBS / file).read_text()).body
            if isinstance(node, ast.FunctionDef) and ast.get_docstring(node)
        ]
        metafunc.parametrize("pipeline", found)
