"""Each example does measurable harm and is reported. After `dplint fix` it does neither."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dplint.settings.registry import installed_rules

torch = pytest.importorskip("torch")

EXAMPLES = Path(__file__).parents[2] / "examples"

# tests/watching proves the rules that have no static check.
PROVED = [
    code
    for code, rule in installed_rules().items()
    if rule.triggers and not code.startswith("DPL0")
]


def example_of(code):
    return EXAMPLES / "bugs" / f"{installed_rules()[code].name.replace('-', '_')}.py"


def on_gpu(script):
    return subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)


def last_line_on_gpu(script):
    done = on_gpu(script)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("code", PROVED)
def test_the_harm_comes_and_goes_with_the_finding(workspace, run_job, code):
    example, rule = example_of(code), installed_rules()[code]
    [(before, after)] = re.findall(r"(?m)^Prints: (.+)\nOnce fixed: (.+)$", example.read_text())
    assert before != after
    selection = ("--extend-select", code)
    script = workspace.write("job.py", example.read_text())
    assert {each["code"] for each in workspace.findings(*selection)} == {code}
    ranks = 2 if "torchrun" in example.read_text() else 1
    assert run_job(script, ranks=ranks).splitlines()[-1] == before

    corrected = EXAMPLES / "corrected" / example.name
    # A rule may have a fix for another kind of finding than that of its example.
    if rule.fix and not corrected.exists():
        unsafe = ["--unsafe-fixes"] * ("--unsafe-fixes" in example.read_text())
        assert workspace.run("fix", *unsafe, *selection).exit_code == 0
    else:
        workspace.write("job.py", corrected.read_text())
    assert workspace.findings(*selection) == []
    assert run_job(script, ranks=ranks).splitlines()[-1] == after


def test_only_the_bugs_among_the_examples_are_reported(workspace):
    found = {(each["code"], Path(each["filename"])) for each in workspace.findings(str(EXAMPLES))}
    on_by_default = (code for code in PROVED if not installed_rules()[code].only_advice)
    causes = {("DPL403", example_of("DPL702").resolve())}  # Its sampler is seeded by the rank.
    assert found == {(code, example_of(code).resolve()) for code in on_by_default} | causes


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@needs_cuda
def test_on_a_gpu_samples_are_moved_singly_until_fixed(workspace):
    script = workspace.write("job.py", example_of("DPL101").read_text())
    assert last_line_on_gpu(script) == "64 transfers for 4 batches"
    assert workspace.run("fix").exit_code == 0
    assert last_line_on_gpu(script) == "4 transfers for 4 batches"


@needs_cuda
@pytest.mark.parametrize(
    ("option", "error"),
    [
        ("num_workers=2", "Cannot re-initialize CUDA in forked subprocess"),
        ("pin_memory=True", "only dense CPU tensors can be pinned"),
    ],
)
def test_on_a_gpu_workers_and_pinning_raise_until_fixed(workspace, option, error):
    text = example_of("DPL102").read_text().replace("num_workers=2", option)
    script = workspace.write("job.py", text)
    assert error in on_gpu(script).stderr
    assert workspace.run("fix").exit_code == 0
    assert last_line_on_gpu(script).startswith("0 of 4 batches left a worker")
