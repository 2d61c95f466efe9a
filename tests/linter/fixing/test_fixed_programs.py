"""The other forms of each fix, proved by running a program before and after it."""

from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="the programs need torch")

HEADER = """\
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import TensorDataset
"""
ROLLOUT = """
class Rollout(IterableDataset):
    def __init__(self, policy):
        self.policy = policy
    def __iter__(self):
        for _ in range(6):
            yield self.policy(torch.zeros(1)).detach()
policy = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(policy.parameters(), lr=1)
{}
stale = 0
for action in loader:
    stale += not torch.equal(action, policy.bias.detach())
    policy(torch.zeros(1)).sum().backward()
    optimizer.step()
print(stale, "stale")
"""
PROGRAMS = {
    "dtype and device reach the step": (
        """
class Data(Dataset):
    def __init__(self, device):
        self.device = device
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return torch.ones(2).to(self.device, torch.half), torch.tensor(index, device=self.device)
loader = DataLoader(Data("meta"), batch_size=2)
x, y = next(iter(loader))
source = next(iter(getattr(loader, "loader", loader)))[0]
print(source.device, "to", x.device, y.device, x.dtype)
""",
        "meta to meta meta torch.float16",
        "cpu to meta meta torch.float16",
    ),
    "tensor dataset": (
        """
loader = DataLoader(TensorDataset(torch.ones(4).to("meta")), pin_memory=True)
print(loader.dataset.tensors[0].device, "to", next(iter(loader))[0].device)
""",
        "meta to meta",
        "cpu to meta",
    ),
    "endless generator": (
        """
def forever(loader):
    while True:
        yield from loader
batches = forever(DataLoader(range(64), 32, sampler=DistributedSampler(range(64), 2, 0)))
print(len({tuple(next(batches).tolist()) for _ in range(3)}), "orders")
""",
        "1 orders",
        "3 orders",
    ),
    "ignite handler": (
        """
from ignite.engine import Engine
orders = set()
trainer = Engine(lambda engine, batch: orders.add(tuple(batch.tolist())))
loader = DataLoader(range(64), 32, sampler=DistributedSampler(range(64), 2, 0))
trainer.run(loader, max_epochs=3)
print(len(orders), "orders")
""",
        "1 orders",
        "3 orders",
    ),
    "supervised trainer with set_data": (
        """
from ignite.engine import Events, create_supervised_trainer
model, data = torch.nn.Linear(1, 1), TensorDataset(torch.ones(8, 1), torch.ones(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
trainer = create_supervised_trainer(model, optimizer, torch.nn.MSELoss())
@trainer.on(Events.EPOCH_COMPLETED(once=1))
def switch():
    trainer.set_data(DataLoader(data, batch_size=1))
print(trainer.run(DataLoader(data, batch_size=4), max_epochs=2).iteration, "of 10")
""",
        "4 of 10",
        "10 of 10",
    ),
    "workers": (
        ROLLOUT.format(
            "loader = DataLoader(Rollout(policy), None, num_workers=1, "
            'multiprocessing_context="fork")'
        ),
        "5 stale",
        "0 stale",
    ),
    "accelerate": (
        ROLLOUT.format(
            "from accelerate import Accelerator\n"
            "accelerator = Accelerator(cpu=True)\n"
            "loader = DataLoader(Rollout(policy), collate_fn=torch.cat)\n"
            "policy, loader = accelerator.prepare(policy, loader)"
        ),
        "5 stale",
        "0 stale",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_harm_is_gone(workspace, run_job, name):
    program, before, after = PROGRAMS[name]
    script = workspace.write("job.py", HEADER + program)
    assert run_job(script).strip() == before
    result = workspace.run("fix", "--unsafe-fixes")
    assert result.exit_code == 0, result.output
    assert run_job(script).strip() == after
