"""One epoch of a loader on two ranks, which is how the ranks of a job are compared."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

from dplint.watching.likeness import is_varied
from dplint.watching.loaders import Loader, Pass, Role

MOST_RANKS_COMPARED = 32
# Ranks that average gradients in another way may be context-parallel, and split each sample.
DDP = "DistributedDataParallel"


class Pair(NamedTuple):
    """The same epoch on two ranks: `first` is a pass of `loader`, and `second` of `other`."""

    loader: Loader
    other: Loader
    first: Pass
    second: Pass

    @property
    def ranks(self) -> tuple[int, int]:
        return self.first.about.rank, self.second.about.rank

    @property
    def wrapper(self) -> str | None:
        """What averages their gradients. Without one they may hold parts of the same model."""
        groups = (each for each in self.loader.replicas if set(self.ranks) <= set(each.ranks))
        return next((each.wrapper for each in groups), None)

    @property
    def overlap(self) -> int:
        return self.first.indices.common(self.second.indices)

    @property
    def is_training_replicas(self) -> bool:
        return self.wrapper is not None and self.first.role is self.second.role is Role.TRAINING

    @property
    def is_trial(self) -> bool:
        """A job that runs no model at all is a trial of its data."""
        return self.first.role is self.second.role is Role.UNKNOWN

    @property
    def is_one_model(self) -> bool:
        """Whether the two should be reading different samples."""
        return self.is_training_replicas or self.is_trial

    @property
    def loop_shares_work(self) -> bool:
        """It skips the batches of other ranks, or gives the model a slice of each."""
        use = self.first.use
        sizes = [len(batch.samples) for reader in self.first.readers for batch in reader.head[:1]]
        if rows := [each.rows for each in self.loader.replicas if each.rows is not None]:
            return use.backwards < use.batches - 1 or max(sizes, default=0) not in rows[0]
        return bool(use.forwards) and (
            use.forwards <= (use.batches + 1) / 2 < use.batches - 1
            or 0 < use.rows <= min(sizes, default=0) / 2
        )

    @property
    def same_data(self) -> Literal["samples", "datasets"] | None:
        """What agrees, if anything does. Under augmentation only the datasets can."""
        first, second = self.first, self.second
        if not first.readers or not is_varied(first.readers[0].samples_by_index):
            return None
        mine, theirs = first.distinct_samples, second.distinct_samples
        if 2 * len(mine & theirs) >= min(len(mine), len(theirs)) > 0:
            return "samples"
        has_stores = any(reader.about and reader.about.stores for reader in first.readers)
        is_alike = first.about.identity == second.about.identity and first.size == second.size
        # With no randomness to explain different samples, the same indices name different data.
        is_explained = first.is_random or not set(first.order) & set(second.order)
        return "datasets" if is_alike and has_stores and is_explained else None


def pairs_in(team: list[Loader]) -> Iterator[Pair]:
    for one, other in combinations(team[:MOST_RANKS_COMPARED], 2):
        for first, second in zip(used_passes(one), used_passes(other), strict=False):
            if first.about.rank != second.about.rank:  # all are 0 until there is a process group
                yield Pair(one, other, first, second)


def used_passes(loader: Loader) -> list[Pass]:
    """Its epochs, and any pass that was trained on but ended after a batch or two."""
    return [
        p for p in loader.passes if not p.is_peek or (p.use.batches and p.role is Role.TRAINING)
    ]
