"""Streams that are not split, so that workers or ranks produce the same samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from dplint.libraries.drivers import Framework
from dplint.watching import randomness
from dplint.watching.likeness import FEWEST_SAMPLES, same_sequence, same_set
from dplint.watching.loaders import Loader, Reader
from dplint.watching.pairs import DDP, pairs_in, used_passes
from dplint.watching.where import Where

_OWN_CODE = "its own code"


@dataclass(frozen=True)
class RepeatedStream:
    where: Where
    among: Literal["workers", "ranks"]
    members: tuple[int, ...]
    samples: int
    is_whole: bool
    is_certain: bool = True  # FSDP's ranks may be context-parallel ones, which share samples
    splitter: Framework | None = None  # who should split it among the ranks


@dataclass(frozen=True)
class TwiceSplitStream:
    where: Where
    first: str
    ranks: int
    is_certain: bool


def split_twice(team: list[Loader]) -> Iterator[TwiceSplitStream]:
    """A stream that takes one rank's share, and is then shared out by Accelerate."""
    passes = [each for loader in team for each in loader.passes[-1:]]
    splitters = [each.about.stream.splitters if each.about.stream else [] for each in passes]
    if not passes or not all(each[-1:] == ["Accelerate"] for each in splitters):
        return
    where, ranks = team[0].where(in_dataset=False), team[0].ranks
    if all(len(each) > 1 for each in splitters):
        yield TwiceSplitStream(where, splitters[0][0], ranks, splitters[0][0] != _OWN_CODE)
    elif any(reader.about and reader.about.knows_ranks for reader in passes[0].readers):
        yield TwiceSplitStream(where, _OWN_CODE, ranks, False)


def _shared_samples(first: Reader, second: Reader) -> int:
    count = same_sequence(first.samples, second.samples)
    if not count and first.is_whole and second.is_whole:
        return same_set(first.samples, second.samples)
    return count


def _always_alike(epochs: list[dict[tuple[int, int], int]]) -> dict[tuple[int, int], int]:
    """From the samples that each pair shared in each epoch, the pairs for which it is no accident.

    Readers that pick their shards at random now and then pick the same one.
    """
    first = epochs[0] if epochs else {}
    alike = {pair: count for pair, count in first.items() if all(e.get(pair, 1) for e in epochs)}
    return alike if len(epochs) > 1 or len(alike) == len(first) else {}


def repeated_by_workers(loader: Loader) -> Iterator[RepeatedStream]:
    epochs = (loader.epochs or loader.passes) if loader.about.stream else []
    if not epochs or randomness.explains_repeats(epochs[0], is_stream=True):
        return
    shared = [
        {
            (one.worker or 0, other.worker or 0): _shared_samples(one, other)
            for one, other in combinations(each.readers, 2)
            if min(len(one.samples), len(other.samples)) >= FEWEST_SAMPLES
        }
        for each in epochs
    ]
    if alike := _always_alike(shared):
        yield RepeatedStream(
            loader.where(in_dataset=True),
            "workers",
            tuple(sorted({worker for pair in alike for worker in pair})),
            min(alike.values()),
            all(reader.is_whole for reader in epochs[0].readers),
        )


def repeated_by_ranks(team: list[Loader]) -> Iterator[RepeatedStream]:
    shared: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
    for pair in pairs_in(team) if team[0].about.stream else ():
        loader, first, second = pair.loader, pair.first, pair.second
        if pair.is_one_model and not pair.loop_shares_work:
            readers = zip(first.readers, second.readers, strict=False)
            counts = [_shared_samples(*each) for each in readers]
            samples = min(sum(counts), len(first.distinct_samples)) if all(counts) else 0
            shared[used_passes(loader).index(first)][pair.ranks] = samples
    if alike := _always_alike(list(shared.values())):
        ranks = tuple(sorted({rank for pair in alike for rank in pair}))
        is_whole = all(
            reader.is_whole for each in used_passes(team[0])[:1] for reader in each.readers
        )
        is_certain = any(each.wrapper == DDP for each in team[0].replicas)
        where, samples = team[0].where(in_dataset=True), min(alike.values())
        yield RepeatedStream(where, "ranks", ranks, samples, is_whole, is_certain, team[0].splitter)
