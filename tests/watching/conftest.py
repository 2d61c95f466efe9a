"""Runs real jobs under the probe."""

import ast
import json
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


@pytest.fixture
def project(tmp_path, monkeypatch, job_environment):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    (root / "pyproject.toml").touch()
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def watch(run_job, project, tmp_path_factory):
    """Runs a script, or a function in one, on each rank of a real job."""

    def run(file, function=None, *, ranks=1, watched=True):
        folder = tmp_path_factory.mktemp("job")
        (folder / "events").mkdir()
        options = {"function": function, "ranks": ranks, "watched": watched, "stderr": "stdout"}
        return Watched(folder / "events", run_job(JOBS / file, folder=folder, path=JOBS, **options))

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
