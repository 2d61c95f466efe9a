"""The examples run, and print what their docstrings promise."""

import re

from rt_launch import REPOSITORY

EXAMPLES = REPOSITORY / "examples" / "runtime"


def test_on_policy(run_job):
    output = run_job(EXAMPLES / "on_policy.py")
    assert "greatest staleness: 0\n" in output
    assert "favourite arm: 1\n" in output


def test_distributed_loader(run_job, torchrun):
    script = EXAMPLES / "distributed_loader.py"
    sums = [
        re.findall(rf"{label}: (\d+)", output)
        for output in (run_job(script), torchrun(script))
        for label in ("in one go", "with a restart")
    ]
    assert len(set(sums[0])) == 4
    assert sums == [sums[0]] * 4


def test_curriculum(run_job, tmp_path):
    script = EXAMPLES / "curriculum.py"
    (ending,) = re.findall(r"iterations: 96, .*", run_job(script, tmp_path / "straight"))
    run_job(script, tmp_path / "stopped", "--stop-after", "40")
    output = run_job(script, tmp_path / "stopped")
    assert "resuming in epoch 4, after iteration 35" in output
    assert ending in output
