"""Samplers and subsets that give each rank a share, but the same in each epoch or a wrong one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dplint.libraries.drivers import ACCELERATES_SAMPLER, Framework
from dplint.watching.likeness import FEWEST_SAMPLES, same_order
from dplint.watching.loaders import Loader, Role, count_covered
from dplint.watching.pairs import DDP, Pair, pairs_in, used_passes
from dplint.watching.records import Share
from dplint.watching.where import Where


@dataclass(frozen=True)
class RepeatedOrder:
    where: Where
    sampler: str
    epochs: tuple[int, int]  # counted from 1
    told: int | None
    indices: int
    is_training: bool
    splitter: Framework


def repeated_orders(loader: Loader) -> Iterator[RepeatedOrder]:
    for first, second in loader.successive_epochs():
        share = next((each for each in first.shares if each.epoch is not None), None)
        count = same_order(first.order, second.order)
        if share and share.shuffles and share in second.shares and count and first.is_shuffled:
            yield RepeatedOrder(
                loader.where(in_dataset=False),
                share.sampler,
                (loader.epochs.index(first) + 1, loader.epochs.index(second) + 1),
                share.epoch,
                count,
                first.role is Role.TRAINING,
                loader.splitter,
            )
            return


@dataclass(frozen=True)
class Disagreement:
    where: Where
    about: Literal["epoch", "seed", "rank", "split"]
    ranks: tuple[int, int]
    values: tuple[int | None, int | None]
    overlap: int
    covered: int | None  # by all ranks in an epoch, if each was seen to finish it
    size: int | None

    @property
    def outcome(self) -> str:
        """The end of a sentence."""
        shared = f", so they had {self.overlap} samples in common"
        if self.covered is None or self.size is None or self.covered >= self.size:
            return shared
        return f"{shared} and the epoch covered {self.covered} of {self.size}"


def disagreements(team: list[Loader]) -> Iterator[Disagreement]:
    for pair in pairs_in(team):
        loader, first, second = pair.loader, pair.first, pair.second
        mine, theirs = first.share, second.share
        if not (mine and theirs and mine.ranks == theirs.ranks and first.size == second.size):
            continue
        splits = loader.about.split, pair.other.about.split
        has_overlap = pair.overlap > mine.ranks and pair.same_data is not None
        is_dealt = mine.partitions and mine.rank != theirs.rank
        about: Literal["epoch", "seed", "rank", "split"]
        # Accelerate deals out batches, and the ranks' own subsets need not come from one dataset.
        is_prepared = mine.sampler == ACCELERATES_SAMPLER and pair.is_one_model
        is_prepared &= loader.about.source == pair.other.about.source
        if (is_dealt or is_prepared) and None not in splits and splits[0] != splits[1]:
            about, values = "split", splits
        elif is_dealt and has_overlap and mine.seed != theirs.seed:
            about, values = "seed", (mine.seed, theirs.seed)
        elif is_dealt and has_overlap and mine.epoch != theirs.epoch:
            about, values = "epoch", (mine.epoch, theirs.epoch)
        elif mine.rank == theirs.rank and has_overlap and _must_differ(pair, team, mine):
            about, values = "rank", (mine.rank, mine.ranks)
        else:
            continue
        where, covered = loader.where(in_dataset=False), _covered(team, pair)
        yield Disagreement(where, about, pair.ranks, values, pair.overlap, covered, first.size)
        return


def _must_differ(pair: Pair, team: list[Loader], share: Share) -> bool:
    """Tensor-parallel ranks take the same share, but between them all shares are taken."""
    taken = {s.rank for loader in team for each in used_passes(loader) if (s := each.share)}
    leaves_shares = len(team) == pair.loader.ranks and len(taken) < share.ranks
    # Context-parallel ranks average their gradients too, but they are neighbours.
    is_local_rank = all(rank % share.ranks == share.rank for rank in pair.ranks)
    is_replicated = pair.is_training_replicas and pair.wrapper == DDP and is_local_rank
    # Stages of a pipeline may not all read; a sampler for the whole world says that they do.
    return is_replicated or (leaves_shares and share.ranks == pair.loader.ranks)


def _covered(team: list[Loader], pair: Pair) -> int | None:
    number = used_passes(pair.loader).index(pair.first)
    epochs = [each for loader in team for each in used_passes(loader)[number : number + 1]]
    if len(epochs) < pair.loader.ranks or not all(each.use.ended for each in epochs):
        return None
    return count_covered(epochs)


def _subsets(team: list[Loader]) -> Iterator[tuple[Pair, set[int], set[int]]]:
    """Ranks that take subsets of the same dataset, and which of its first samples each holds."""
    for pair in pairs_in(team):
        mine, theirs = pair.loader.about, pair.other.about
        if mine.source is not None and mine.source == theirs.source:
            yield pair, set(mine.held), set(theirs.held)


def overlapping_subsets(team: list[Loader]) -> Iterator[Disagreement]:
    """Each rank shuffles the indices in its own way, and then takes its part of them."""
    for pair, mine, theirs in _subsets(team):
        loader, first, second = pair.loader, pair.first, pair.second
        is_random = loader.about.split is not None and first.size == second.size
        overlaps = mine != theirs and len(mine & theirs) >= FEWEST_SAMPLES
        if pair.is_one_model and is_random and overlaps and not first.shares:
            where = loader.where(in_dataset=False)
            yield Disagreement(where, "split", pair.ranks, (None, None), 0, None, first.size)
            return


@dataclass(frozen=True)
class ShardedSubset:
    where: Where
    ranks: tuple[int, int]
    share: Share


def subsets_sharded_again(team: list[Loader]) -> Iterator[ShardedSubset]:
    for pair, mine, theirs in _subsets(team):
        share = pair.first.share
        # A sampler for the ranks of one node may split that node's part.
        is_for_all = share is not None and share.partitions and share.ranks == pair.loader.ranks
        if share and is_for_all and len(mine) >= 2 * FEWEST_SAMPLES and not mine & theirs:
            yield ShardedSubset(pair.loader.where(in_dataset=False), pair.ranks, share)
            return


@dataclass(frozen=True)
class DoubleSharding:
    where: Where
    outer: Share
    inner: Share
    covered: int | None  # by the ranks that were seen, if they finished an epoch
    ranks: int
    size: int | None


def double_shardings(team: list[Loader]) -> Iterator[DoubleSharding]:
    firsts = [each for loader in team for each in used_passes(loader)[:1]]
    for epoch in firsts[:1]:
        # A wrapper may repeat the numbers of the sampler inside it. Accelerate's does split.
        outer = next((s for s in epoch.shares if s.sampler == ACCELERATES_SAMPLER), None)
        inner = next((s for s in epoch.shares if s is not outer and s.ranks > 1), None)
        if outer and inner and outer.ranks > 1 and outer.ranks * inner.ranks > epoch.about.ranks:
            covered = count_covered(firsts) if all(each.use.ended for each in firsts) else None
            where = team[0].where(in_dataset=False)
            yield DoubleSharding(where, outer, inner, covered, len(firsts), epoch.size)
