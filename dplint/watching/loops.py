"""What the training loop did with its data: engines that stop early, and batches that go stale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dplint.libraries.drivers import Framework
from dplint.watching import records
from dplint.watching.events import Log
from dplint.watching.loaders import Loader
from dplint.watching.records import Batch, Fetch
from dplint.watching.where import Where

_FEWEST_FETCHES = 3
_FETCHES_LISTENED_TO = 6


@dataclass(frozen=True)
class EarlyEnd:
    where: Where
    event: records.EarlyEnd


def early_ends(log: Log) -> Iterator[EarlyEnd]:
    for event in log.all(records.EarlyEnd):
        lines = [(line, "the engine gets its data here") for line in event.stack[:1]]
        yield EarlyEnd(Where(tuple(lines), tuple(event.stack)), event)


@dataclass(frozen=True)
class StaleBatches:
    where: Where
    model: str
    updates: int
    reader: str  # "Lightning", "Accelerate", "workers" or "the loop"


def stale_in_lightning(log: Log) -> Iterator[StaleBatches]:
    for event in log.all(records.Lookahead):
        if not event.replays and (model := _policy(event.fetches, event.updates)):
            lines = zip(event.stack, ("batches are made here", "they are read here"), strict=False)
            where = Where(tuple(lines), tuple(event.stack), tuple(event.code), Framework.LIGHTNING)
            yield StaleBatches(where, model, event.updates[model], "Lightning")


def stale_in_loader(loader: Loader) -> Iterator[StaleBatches]:
    for each in loader.passes:
        if each.stale and not each.about.replays:
            for reader in each.readers:
                if model := _policy(reader.head[:_FETCHES_LISTENED_TO], each.stale.updates):
                    where = loader.where(in_dataset=True)
                    yield StaleBatches(where, model, each.stale.updates[model], each.stale.cause)
                    return


def _policy(fetches: Sequence[Batch | Fetch], updates: dict[str, int]) -> str | None:
    """A trained module that most batches call. One rollout for many batches is stale by design."""
    if len(fetches) < _FEWEST_FETCHES or _fills_a_buffer(fetches):
        return None
    later = fetches[1:]
    called = (name for name in updates if 2 * sum(name in f.models for f in later) >= len(later))
    return next(called, None)


def _fills_a_buffer(fetches: Sequence[Batch | Fetch]) -> bool:
    return any(
        all(b.growth.get(path, 0) > a.growth.get(path, 0) for a, b in pairwise(fetches))
        for path in fetches[-1].growth
    )
