"""The runtime beside its peers, as ratios within one run.

    python benchmarks/runtime_speed.py [--rounds N]

The two sides of a comparison take turns, and each is given its best time, since other work on the
machine only ever adds to a time. Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
from ignite.engine import Engine, Events
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from dplint_runtime import VariableEpochEngine, auto_dataloader

MILLION = 1_000_000


class Comparison(NamedTuple):
    name: str
    ours: Callable[[], object]
    peer: Callable[[], object]
    units: int  # steps or samples in one call
    target: float | None = None


class Busy(Dataset[torch.Tensor]):
    def __init__(self, length: int, seconds: float) -> None:
        self.length, self.seconds = length, seconds

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> torch.Tensor:
        end = time.perf_counter() + self.seconds
        while time.perf_counter() < end:
            pass
        return torch.zeros(16)


def drain(batches: Iterable[Any]) -> None:
    deque(batches, maxlen=0)


def empty_steps(handlers: int, target: float | None) -> Comparison:
    steps = 20_000

    def runner(engine_class: type[Engine]) -> Callable[[], object]:
        engine = engine_class(lambda engine, batch: None)
        for _ in range(handlers):
            engine.add_event_handler(Events.ITERATION_COMPLETED, lambda engine: None)
        return lambda: engine.run(range(steps))

    name = f"empty step, {handlers} handlers / Ignite"
    return Comparison(name, runner(VariableEpochEngine), runner(Engine), steps, target)


def loading(batch_size: int, workers: int, target: float | None) -> Comparison:
    data = Busy(1024 if workers else 256, seconds=0.001)
    options: dict[str, Any] = {"batch_size": batch_size, "num_workers": workers, "shuffle": True}
    ours, peer = auto_dataloader(data, **options), DataLoader(data, **options)
    name = f"1 ms samples, batch {batch_size}, {workers} workers / DataLoader"
    return Comparison(name, lambda: drain(ours), lambda: drain(peer), len(data), target)


def late_resume(name: str, **options: Any) -> Comparison:
    """The time to the first batch, 99% of the way through an epoch and at its start."""
    data = Busy(MILLION, seconds=0)
    loader = auto_dataloader(data, batch_size=100, **options)
    start = loader.state_dict()
    drain(islice(loader, len(loader) * 99 // 100))
    late = loader.state_dict()

    def first_batch(state: dict[str, Any]) -> object:
        resumed = auto_dataloader(data, batch_size=100, **options)
        resumed.load_state_dict(state)
        return next(iter(resumed))

    name = f"resume at 99% of a million, {name} / start"
    return Comparison(name, lambda: first_batch(late), lambda: first_batch(start), 1, 1.25)


def comparisons() -> Iterator[Comparison]:
    yield empty_steps(handlers=0, target=0.5)
    yield empty_steps(handlers=1, target=None)
    for batch_size, workers in ((32, 0), (32, 1), (8, 0), (1, 0), (1, 1)):
        yield loading(batch_size, workers, target=1.05)
    yield late_resume("shuffled", shuffle=True)
    yield late_resume("weighted", sampler=WeightedRandomSampler(torch.ones(MILLION), MILLION))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    missed = False
    print(f"{'':52}{'ours, µs':>10}{'peer, µs':>10}{'ratio':>7}  target")
    for each in comparisons():
        times = [(seconds(each.ours), seconds(each.peer)) for _ in range(rounds)]
        ours, peer = (min(side) / each.units * 1e6 for side in zip(*times, strict=True))
        verdict = ""
        if each.target is not None:
            verdict = f"{each.target} {'met' if ours / peer <= each.target else 'MISSED'}"
            missed |= ours / peer > each.target
        print(f"{each.name:52}{ours:10.1f}{peer:10.1f}{ours / peer:7.3f}  {verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
