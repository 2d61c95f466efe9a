"""Real jobs, without the seconds that each new process would spend on importing torch."""

import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def pytest_collection_finish():
    """The collector would search all of torch and the frameworks again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def job_environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def run_job(tmp_path_factory):
    """Runs a script, or a function in one, on each rank of a job, and returns its stdout."""

    def run(file, *arguments, ranks=1, folder=None, **options):
        """The job runs in `folder`. The nursery says what the options are."""
        folder = folder or tmp_path_factory.mktemp("job")
        request = {"argv": [file, *arguments], "ranks": ranks, "folder": folder, **options}
        print(json.dumps(request, default=str), file=nursery.stdin, flush=True)
        failures = nursery.stdout.readline()
        assert failures == "0\n", "".join(each.read_text() for each in folder.glob("std???"))
        return (folder / "stdout").read_text()

    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("nursery.py")],
        env={**os.environ, **ENVIRONMENT},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as nursery:
        yield run
        nursery.kill()  # Workers that other tests have forked may hold its input open.
