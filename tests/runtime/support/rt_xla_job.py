"""Run by test_xla.py, in a process of its own, since importing torch_xla changes every loader."""

import sys
import threading
import time
import warnings
from itertools import islice

import torch
import torch_xla
from ignite.engine import Events
from torch_xla.distributed.parallel_loader import MpDeviceLoader

from dplint_runtime import VariableEpochEngine, auto_dataloader


class Noisy(torch.utils.data.Dataset):
    def __init__(self, faulty=None):
        self.faulty = faulty

    def __len__(self):
        return 60

    def __getitem__(self, index):
        if index == self.faulty:
            raise OSError("unreadable")
        return {"index": index, "noise": torch.rand(())}


def values(batches):
    return [(batch["index"].tolist(), batch["noise"].tolist()) for batch in batches]


def make(**options):
    return auto_dataloader(Noisy(), batch_size=2, shuffle=True, seed=0, **options)


def check_wrapping():
    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        loader = make(pin_memory=True)
    assert "pin_memory is turned off" in str(log[0].message)
    assert isinstance(loader, MpDeviceLoader)
    assert isinstance(loader.sampler, torch.utils.data.DistributedSampler)
    assert (len(loader), loader.pin_memory) == (30, False)
    batches = list(loader)
    assert {batch["noise"].device for batch in batches} == {torch_xla.device()}
    assert sorted(i for indices, _ in values(batches) for i in indices) == list(range(60))


def check_resuming():
    threads = threading.active_count()
    whole, loader, resumed = values(make()), make(), make(num_workers=1)
    assert values(islice(loader, 3)) == whole[:3]
    resumed.load_state_dict(loader.state_dict())
    assert values(resumed) == whole[3:]
    deadline = time.monotonic() + 60
    while threading.active_count() > threads and time.monotonic() < deadline:
        time.sleep(0.05)
    assert threading.active_count() == threads


def check_errors():
    seen = []
    try:
        seen.extend(auto_dataloader(Noisy(faulty=20), batch_size=2))
    except OSError:
        assert len(seen) == 10
    else:
        raise AssertionError("the error was swallowed")


def check_engine():
    seen = []
    first, second = (VariableEpochEngine(lambda _, batch: seen.append(batch)) for _ in range(2))
    first.add_event_handler(Events.ITERATION_COMPLETED(once=33), first.terminate)
    first.run(make(), max_epochs=2)
    second.load_state_dict(first.state_dict())
    second.run(make())
    alone = make()
    assert values(seen) == values(alone) + values(alone)


_meeting, _payloads = threading.Barrier(2, timeout=120), {}


def rendezvous(tag, payload):
    """torch-xla's own times out between CPU devices, which are threads of one process."""
    _payloads[torch_xla.runtime.global_ordinal()] = payload
    _meeting.wait()
    payloads = [_payloads[0], _payloads[1]]
    _meeting.wait()  # Or one replica's next payload could replace this one before it is read.
    return payloads


def check_replica(index):
    torch_xla.core.xla_model.rendezvous = rendezvous
    batches = list(auto_dataloader(range(12), batch_size=4))
    assert {batch.device for batch in batches} == {torch.device("xla", index)}
    assert [batch.tolist() for batch in batches] == [[i, i + 2] for i in range(index, 12, 4)]
    print(f"checked replica {index}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["replicas"]:
        torch_xla.launch(check_replica)
    else:
        for check in (check_wrapping, check_resuming, check_errors, check_engine):
            check()
        print("checked")
