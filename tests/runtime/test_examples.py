"""The examples run, and print what their docstrings promise."""

import re

from rt_launch import REPOSITORY, finish_all, python, torchrun

EXAMPLES = REPOSITORY / "examples" / "runtime"


def test_on_policy(tmp_path):
    output = python(EXAMPLES / "on_policy.py", cwd=tmp_path)
    assert "greatest staleness: 0\n" in output
    assert "favourite arm: 1\n" in output


def test_distributed_loader():
    script = EXAMPLES / "distributed_loader.py"
    sums = [
        re.findall(rf"{label}: (\d+)", output)
        for output in (python(script), finish_all(torchrun(script)))
        for label in ("in one go", "with a restart")
    ]
    assert len(set(sums[0])) == 4
    assert sums == [sums[0]] * 4


def test_curriculum(tmp_path):
    script = EXAMPLES / "curriculum.py"
    (ending,) = re.findall(r"iterations: 96, .*", python(script, tmp_path / "straight"))
    python(script, tmp_path / "stopped", "--stop-after", 40)
    output = python(script, tmp_path / "stopped")
    assert "resuming in epoch 4, after iteration 35" in output
    assert ending in output
