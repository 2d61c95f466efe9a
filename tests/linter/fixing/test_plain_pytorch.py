"""With `--no-runtime`, and under a framework that splits by rank, fixes use only PyTorch."""

import re
import runpy

import pytest

from tests.linter.test_proofs import example_of

pytest.importorskip("torch")

HEADER = """\
import itertools
import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, TensorDataset
"""
STREAM = """
class Rows(IterableDataset):
    def __iter__(self):
        yield from range(8)
loader = DataLoader(Rows(), num_workers=2)
"""


@pytest.mark.parametrize("code", ["DPL202", "DPL401", "DPL504", "DPL505"])
def test_the_example_is_mended(workspace, run_job, code):
    text = example_of(code).read_text()
    script = workspace.write("job.py", text)
    assert workspace.run("fix", "--no-runtime").exit_code == 0
    assert "dplint" not in script.read_text()
    printed = run_job(script, ranks=2 if "torchrun" in text else 1)
    assert printed.splitlines()[-1] == re.search("Once fixed: (.+)", text)[1]


def test_check_offers_what_fix_will_write(workspace):
    workspace.write("dplint.toml", "no-runtime = true")
    workspace.write("stream.py", HEADER + STREAM)
    workspace.write(
        "images.py", workspace.buggy + "import torch\ntorch.utils.data.DataLoader(Images())"
    )
    images, stream = workspace.findings()
    assert images["fix"] is None
    assert "itertools.islice(" in [each["content"] for each in stream["fix"]["edits"]]


@pytest.mark.parametrize(
    "framework",
    [
        "import accelerate\nloader = accelerate.Accelerator().prepare(loader)",
        "import transformers\ntransformers.Trainer(model, train_dataset=Rows())",
        "torch.distributed.init_process_group()\nif rank == 0:\n    print(list(loader))",
    ],
)
def test_a_stream_is_split_by_worker_alone_where_ranks_are_not_its_business(workspace, framework):
    script = workspace.write("job.py", f"{HEADER}{STREAM}{framework}\n")
    assert workspace.run("fix", "--unsafe-fixes", "--select", "DPL202").exit_code == 0
    assert "yield from itertools.islice(range(8), first, None, step)" in script.read_text()


def test_the_sampler_gets_its_epochs(workspace):
    job = """
torch.distributed.init_process_group()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
loader = DataLoader(TensorDataset(torch.ones(8, 1)), 2, True)
for epoch in range(2):
    for batch in loader:
        model(batch).backward()
"""
    script = workspace.write("job.py", HEADER + job)
    assert workspace.run("fix", "--no-runtime").exit_code == 0
    assert script.read_text().splitlines()[-5:-1] == [
        "loader = DataLoader(dataset, 2, sampler=DistributedSampler(dataset))",
        "for epoch in range(2):",
        "    loader.sampler.set_epoch(epoch)",
        "    for batch in loader:",
    ]


def test_one_generator_serves_every_cycle_and_moves_the_epoch_on(workspace):
    job = """
def orders():
    rows = torch.arange(64)
    first = itertools.cycle(DataLoader(rows, 32, sampler=DistributedSampler(rows, 2, 0)))
    second = itertools.cycle(DataLoader(rows, 32, sampler=DistributedSampler(rows, 2, 1)))
    return [sorted([*next(first).tolist(), *next(second).tolist()[:31]]) for _ in range(3)]
"""
    script = workspace.write("job.py", HEADER + job)
    assert workspace.run("fix", "--no-runtime", "--unsafe-fixes").exit_code == 0
    assert script.read_text().count("yield from loader") == 1
    orders = runpy.run_path(str(script))["orders"]()
    assert len({*map(tuple, orders)}) == 3
    assert all(len({*each}) == 63 for each in orders)
