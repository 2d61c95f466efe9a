"""The runtime beside its peers, as ratios within one run.

    python benchmarks/runtime_speed.py [--rounds N] [WORD ...]

Times are CPU time, of this process and its workers together. The two sides of a comparison take
turns, and each is given its best time, since other work on the machine only ever adds to a time.
With words, only the comparisons whose names hold one of them are run.
"""

import argparse
import random
import resource
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import datasets
import numpy as np
import torch
from ignite.engine import Engine, Events
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
)
from torchdata.stateful_dataloader import StatefulDataLoader

from dplint_runtime import VariableEpochEngine, auto_dataloader, shard

MILLION = 1_000_000
seed_torch, seed_numpy, seed_python = (
    torch.default_generator.manual_seed,
    np.random.seed,
    random.seed,
)


class Comparison(NamedTuple):
    ours: Callable[[], object]
    peer: Callable[[], object]
    units: int  # steps or samples in one call


def work(seconds: float) -> torch.Tensor:
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
    return torch.zeros(16)


class Busy(Dataset[torch.Tensor]):
    def __init__(self, length: int, seconds: float) -> None:
        self.length, self.seconds = length, seconds

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> torch.Tensor:
        return work(self.seconds)


class Columns(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    def __init__(self, x: torch.Tensor, y: torch.Tensor) -> None:
        self.x, self.y = x, y

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.x[index], self.y[index]


class Converted(Columns):
    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.x[index].float(), self.y[index]


class Clipped(Columns):
    """Does more than to index and convert, so that the loader must seed each sample."""

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.x[index].relu(), self.y[index]


class Seeded(Clipped):
    """Makes only the three calls without which a saved run would get other random numbers."""

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        seed_torch(index)
        seed_numpy(index)
        seed_python(2**63 + index)
        return self.x[index].relu(), self.y[index]


class Sharded(IterableDataset[torch.Tensor]):
    shards_itself = True

    def __init__(self, length: int, seconds: float) -> None:
        self.length, self.seconds = length, seconds
        self.place = 0

    def __iter__(self) -> Iterator[torch.Tensor]:
        return (work(self.seconds) for _ in shard(range(self.length)))


class Stateful(Sharded):
    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            self.place += 1
            yield work(self.seconds)

    def state_dict(self) -> dict[str, int]:
        return {"place": self.place}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.place = state["place"]


def hugging_face(length: int) -> Any:
    table = datasets.Dataset.from_dict({"tokens": torch.randint(999, (length, 128)).numpy()})
    return table.to_iterable_dataset(8).map(lambda row: {"tokens": torch.tensor(row["tokens"])})


def drain(batches: Iterable[Any]) -> None:
    deque(batches, maxlen=0)


def empty_steps(handlers: int) -> Comparison:
    steps = 20_000

    def runner(engine_class: type[Engine]) -> Callable[[], object]:
        engine = engine_class(lambda engine, batch: None)
        for _ in range(handlers):
            engine.add_event_handler(Events.ITERATION_COMPLETED, lambda engine: None)
        return lambda: engine.run(range(steps))

    return Comparison(runner(VariableEpochEngine), runner(Engine), steps)


def loading(data: Any, batch_size: int, workers: int = 0, length: int = 0) -> Comparison:
    shuffle = not isinstance(data, IterableDataset)
    options: dict[str, Any] = {"batch_size": batch_size, "num_workers": workers, "shuffle": shuffle}
    ours, peer = auto_dataloader(data, **options), DataLoader(data, **options)
    return Comparison(lambda: drain(ours), lambda: drain(peer), length or len(data))


def first_batch_after(make: Callable[[], Any], batches: int) -> Callable[[], object]:
    loader = make()
    drain(islice(loader, batches))
    state = loader.state_dict()

    def resume() -> object:
        resumed = make()
        resumed.load_state_dict(state)
        return next(iter(resumed))

    return resume


def late_resume(**options: Any) -> Comparison:
    make = partial(auto_dataloader, range(MILLION), batch_size=100, **options)
    return Comparison(first_batch_after(make, 9900), first_batch_after(make, 0), 1)


def stream_resume(data: Callable[[], Any], batches: int, workers: int) -> Comparison:
    def side(loader_class: Any) -> Callable[[], object]:
        return first_batch_after(
            lambda: loader_class(data(), batch_size=8, num_workers=workers), batches
        )

    return Comparison(side(auto_dataloader), side(StatefulDataLoader), 1)


def comparisons() -> dict[str, Callable[[], Comparison]]:
    columns = torch.rand(51_200, 32), torch.arange(51_200)
    table = TensorDataset(*columns)
    halved = Subset(table, torch.randperm(len(table))[::2].tolist())
    rows = hugging_face(16_384)
    counted, mapped = lambda: Stateful(0, 1e-4), lambda: rows.select_columns("tokens")
    return {
        "empty step / Ignite": lambda: empty_steps(0),
        "empty step, one handler / Ignite": lambda: empty_steps(1),
        "TensorDataset, batch 256": lambda: loading(table, 256),
        "TensorDataset in Subset, batch 256": lambda: loading(halved, 256),
        "integers, batch 256": lambda: loading(range(51_200), 256),
        "indexed columns, batch 256": lambda: loading(Columns(*columns), 256),
        "converted columns, batch 256": lambda: loading(Converted(*columns), 256),
        "other cheap samples, batch 256": lambda: loading(Clipped(*columns), 256),
        "other cheap samples / bare seeding": lambda: loading(Clipped(*columns), 256)._replace(
            peer=loading(Seeded(*columns), 256).peer
        ),
        "1 ms samples, batch 32": lambda: loading(Busy(256, 1e-3), 32),
        "1 ms samples, batch 1": lambda: loading(Busy(256, 1e-3), 1),
        "sharded stream of 0.1 ms, 2 workers": lambda: loading(Sharded(8192, 1e-4), 32, 2, 8192),
        "datasets stream, 2 workers": lambda: loading(rows, 32, 2, 16_384),
        "resume at 99%, shuffled / start": lambda: late_resume(shuffle=True),
        "resume at 99%, weighted / start": lambda: late_resume(
            sampler=WeightedRandomSampler(torch.ones(MILLION), MILLION)
        ),
        "resume stateful stream / torchdata": lambda: stream_resume(counted, 500, 0),
        "resume stateful stream, 2 workers / torchdata": lambda: stream_resume(counted, 500, 2),
        "resume datasets stream / torchdata": lambda: stream_resume(mapped, 500, 0),
        "resume datasets stream, 2 workers / torchdata": lambda: stream_resume(mapped, 500, 2),
    }


def cpu_seconds() -> float:
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + workers.ru_utime + workers.ru_stime


def seconds(action: Callable[[], object]) -> float:
    start = cpu_seconds()
    action()
    return cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("words", nargs="*", default=[""])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{'The peer is DataLoader unless named':48}{'ours, µs':>11}{'peer, µs':>11}{'ratio':>8}")
    for name, make in comparisons().items():
        if any(word in name for word in arguments.words):
            each = make()
            times = [(seconds(each.ours), seconds(each.peer)) for _ in range(arguments.rounds)]
            ours, peer = (min(side) / each.units * 1e6 for side in zip(*times, strict=True))
            print(f"{name:48}{ours:11.2f}{peer:11.2f}{ours / peer:8.3f}", flush=True)


if __name__ == "__main__":
    main()
