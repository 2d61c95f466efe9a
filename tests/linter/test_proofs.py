"""Each example does measurable harm and is reported. After `dplint fix` it does neither."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dplint.registry import installed_rules

EXAMPLES = Path(__file__).parents[2] / "examples"

PROOFS = {
    "DPL101": ("{} transfers for 4 batches", 64, 4),
    "DPL102": ("{} of 4 batches left a worker on a device, and 4 arrived on it", 4, 0),
    "DPL201": ("{} of 64 samples seen", 16, 64),
    "DPL401": ("{} of 64 samples used by both ranks", 64, 0),
    "DPL402": ("{} of 3 orders are distinct", 1, 3),
    "DPL501": ("{} of 96 iterations run", 15, 96),
    "DPL502": ("batches are up to {} updates stale, with 1 validation run", 1, 0),
    "DPL503": ("validation ran in {} of 3 epochs", 0, 3),
}


def example_of(code):
    return EXAMPLES / "bugs" / f"{installed_rules()[code].name.replace('-', '_')}.py"


def last_line_printed(script):
    launcher = []
    if "torchrun" in script.read_text():
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
        launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run(
        [sys.executable, *launcher, script],
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("code", PROOFS)
def test_the_harm_comes_and_goes_with_the_finding(workspace, code):
    line, before, after = PROOFS[code]
    script = workspace.write("job.py", example_of(code).read_text())
    assert [each["code"] for each in workspace.findings()] == [code]
    assert last_line_printed(script) == line.format(before)

    assert workspace.run("fix").exit_code == 0
    assert workspace.findings() == []
    assert last_line_printed(script) == line.format(after)


def test_every_rule_has_a_proof():
    assert {*PROOFS, "DPL001"} == set(installed_rules())


def test_only_the_bugs_among_the_examples_are_reported(workspace):
    found = [(each["code"], Path(each["filename"])) for each in workspace.findings(str(EXAMPLES))]
    assert sorted(found) == [(code, example_of(code).resolve()) for code in PROOFS]
