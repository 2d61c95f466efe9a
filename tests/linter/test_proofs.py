"""Each example does measurable harm and is reported. Changed as its rule says, it does neither."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dplint.registry import installed_rules

EXAMPLES = Path(__file__).parents[2] / "examples"

PROOFS = {
    "DPL101": (
        "64 transfers for 4 batches",
        {"[index].to(DEVICE)": "[index]", "batch.mean()": "batch.to(DEVICE).mean()"},
        "4 transfers for 4 batches",
    ),
    "DPL102": (
        "4 of 4 batches left a worker on a device",
        {".to(DEVICE)": ""},
        "0 of 4 batches left a worker on a device",
    ),
    "DPL201": ("16 of 64 samples seen", {"[self.cursor]": "[index]"}, "64 of 64 samples seen"),
    "DPL401": (
        "64 of 64 samples used by both ranks",
        {"shuffle=True": "sampler=data.DistributedSampler(dataset)"},
        "0 of 64 samples used by both ranks",
    ),
    "DPL402": (
        "1 of 3 orders are distinct",
        {"order = []": "order = []; sampler.set_epoch(epoch)"},
        "3 of 3 orders are distinct",
    ),
    "DPL501": (
        "15 of 96 iterations run",
        {"ignite.engine import Engine": "dplint_runtime import VariableEpochEngine as Engine"},
        "96 of 96 iterations run",
    ),
    "DPL502": (
        "batches are up to 1 updates stale",
        {
            "import torch": "import torch, dplint_runtime",
            "return self.play()": "return dplint_runtime.NoPrefetchFetcher(self.play, steps=8)",
        },
        "batches are up to 0 updates stale",
    ),
    "DPL503": (
        "validation ran in 0 of 3 epochs",
        {"10**9": "8"},
        "validation ran in 3 of 3 epochs",
    ),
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
    harm, changes, no_harm = PROOFS[code]
    text = example_of(code).read_text()
    script = workspace.write("job.py", text)
    assert [each["code"] for each in workspace.findings()] == [code]
    assert last_line_printed(script) == harm

    for old, new in changes.items():
        text = text.replace(old, new)
    workspace.write("job.py", text)
    assert workspace.findings() == []
    assert last_line_printed(script) == no_harm


def test_every_rule_has_a_proof():
    assert {*PROOFS, "DPL001"} == set(installed_rules())


def test_only_the_bugs_among_the_examples_are_reported(workspace):
    found = [(each["code"], Path(each["filename"])) for each in workspace.findings(str(EXAMPLES))]
    assert sorted(found) == [(code, example_of(code).resolve()) for code in PROOFS]
