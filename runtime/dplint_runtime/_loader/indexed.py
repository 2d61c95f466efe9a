"""Map-style datasets: deal one shared order to the ranks, and seed each sample by its place."""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice
from typing import Any, NamedTuple

from torch.utils.data import DistributedSampler, Subset

from dplint_runtime._loader.checksum import checksum
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.order import IndexOrder, Order, SamplerOrder
from dplint_runtime._loader.plan import Collate, Loaded, Plan, Split
from dplint_runtime._loader.workers import callers_randomness
from dplint_runtime._parts import epoch_takers, shards_itself, with_samplers
from dplint_runtime._random import derive_seed, restore, seed_globals
from dplint_runtime._warn import warn
from dplint_runtime._world import current_world

_CHECKED_ENTRIES = 8


class Task(NamedTuple):
    seed: int
    epoch: int
    entries: list[Any]  # indices, or one batch from a batch sampler
    places: range  # of the entries in the shared order
    consumed: int
    checksum: int | None


def claimed_share(sampler: object) -> tuple[int, int] | None:
    """The rank and number of ranks of a sampler that says it has them."""
    rank = getattr(sampler, "rank", None)
    ranks = getattr(sampler, "num_replicas", getattr(sampler, "world_size", None))
    return (rank, ranks) if isinstance(rank, int) and isinstance(ranks, int) else None


class IndexedPlan(Plan):
    def __init__(
        self,
        dataset: Any,
        sharding: Sharding,
        batch_size: int | None,
        drop_last: bool,
        *,
        shuffle: bool,
        sampler: Any,
        batch_sampler: Any,
    ) -> None:
        super().__init__(dataset, sharding, batch_size, drop_last)
        self.shuffle = shuffle
        self.yields_batches = batch_sampler is not None
        self.source = batch_sampler if self.yields_batches else sampler
        self.epoch_takers = epoch_takers(self.source)
        self.sharder = next(
            (
                part
                for part in with_samplers(self.source)
                if claimed_share(part) or shards_itself(part)
            ),
            None,
        )
        self.already_sharded = self.sharder is not None
        if self.source is None:
            self.kind = "shuffled" if shuffle else "sequential"
        else:
            self.kind = "batch sampler" if self.yields_batches else "sampler"
        if self.already_sharded:
            self.kind = f"sharded {self.kind}"

    def split(self) -> Split:
        world = current_world()
        rank, ranks = claimed_share(self.sharder) or (world.rank, world.size)
        per_rank = self.batch_size or 1
        if self.drop_last:
            return Split(rank, ranks, per_rank, "drop")
        return Split(rank, ranks, per_rank, "pad" if self.sharding.even_batches else "keep")

    def count_entries(self) -> int:
        return len(self.dataset if self.source is None else self.source)

    def count_steps(self, consumed: int) -> int:
        split = self.split()
        copies = split.ranks if self.already_sharded else 1
        return split.count_steps(self.count_entries() * copies - consumed)

    def tasks(self, start: Position, seed: int, ticket: int) -> Iterator[Task]:
        return self.deal(self.split(), start, seed)

    def deal(self, split: Split, start: Position, seed: int) -> Iterator[Task]:
        order = self._order(split, seed, start.epoch)
        mark = self._check_order(order, start)
        # An order that is already sharded holds only this rank's part of each step.
        copies = split.ranks if self.already_sharded else 1
        order.skip(start.consumed // copies)
        consumed = start.consumed
        while True:
            entries = order.read(split.stride // copies)
            if not split.takes_part(len(entries) * copies):
                return
            if not self.already_sharded:
                if split.tail == "pad" and (missing := -len(entries) % split.ranks):
                    entries += islice(cycle(order.head(missing)), missing)
                entries = entries[split.rank :: split.ranks]
            first = consumed + split.rank
            places = range(first, first + len(entries) * split.ranks, split.ranks)
            consumed += split.stride
            yield Task(seed, start.epoch, entries, places, consumed, mark)

    def _order(self, split: Split, seed: int, epoch: int) -> Order:
        if self.source is None:
            return IndexOrder(len(self.dataset), self.shuffle, seed, epoch)
        if self.already_sharded and not self.sharding.seeded_like_rank_zero:
            # It may count on the ranks drawing different numbers, as they would without us.
            seed = derive_seed(seed, split.rank)
        return SamplerOrder(
            self.source,
            seed,
            epoch,
            yields_batches=self.yields_batches,
            head_size=max(split.ranks, _CHECKED_ENTRIES),
            keep_own_seeds=self.already_sharded,
        )

    def _check_order(self, order: Order, start: Position) -> int | None:
        if self.source is None or self.already_sharded:
            return None
        mark = checksum(order.head(_CHECKED_ENTRIES))
        if start.consumed and start.checksum not in (None, mark):
            warn(
                "The sampler gives another order than when the state was saved, so the rest of "
                "this epoch may repeat or miss samples. Its order must follow from the epoch and "
                "from random generators, not from what earlier epochs left behind."
            )
        return mark

    def fetcher(self, collate: Collate) -> "IndexedFetcher":
        return IndexedFetcher(
            self.dataset, collate, self.batch_size is not None, self.yields_batches
        )

    def check_resumable(self, state: Mapping[str, Any], workers: int) -> None:
        ranks, ranks_now = state["world_size"], self.split().ranks
        # Torch's own sampler deals one shared order just as we do.
        deals_alike = type(self.source) is DistributedSampler and state["consumed"] % ranks_now == 0
        if self.already_sharded and ranks != ranks_now and not deals_alike:
            raise ValueError(
                f"The state was saved mid-epoch by {ranks} ranks, and this sampler, which does its "
                f"own sharding, cannot find that position with {ranks_now}. Resume with the same "
                "world size or from the end of an epoch, or let auto_dataloader shard."
            )


class IndexedFetcher:
    splits_stream = False

    def __init__(self, dataset: Any, collate: Collate, batched: bool, whole_batches: bool) -> None:
        self.dataset = dataset
        self._collate = collate
        self._batched = batched
        self._whole_batches = whole_batches
        self._loads_in_bulk = _loads_in_bulk(dataset)

    def __getitem__(self, task: Task) -> Loaded:
        callers = callers_randomness()
        try:
            return Loaded(self._collate(self._samples(task)), task.consumed, task.checksum)
        finally:
            restore(callers)

    def _samples(self, task: Task) -> Any:
        if self._whole_batches:
            indices = task.entries[0]
            places = [(task.places[0], slot) for slot in range(len(indices))]
        else:
            indices = task.entries
            places = [(place, 0) for place in task.places]
        is_batch = self._batched or self._whole_batches
        if is_batch and (self._loads_in_bulk or not indices):
            seed_globals("sample", task.seed, task.epoch, task.places[0], 0)
            return self.dataset.__getitems__(indices) if self._loads_in_bulk else []
        samples = []
        for index, place in zip(indices, places, strict=True):
            seed_globals("sample", task.seed, task.epoch, *place)
            samples.append(self.dataset[index])
        return samples if is_batch else samples[0]


def _loads_in_bulk(dataset: Any) -> bool:
    """Whether `__getitems__` does more than loop, as the one in `Subset` merely does."""
    while getattr(type(dataset), "__getitems__", None) is Subset.__getitems__:
        dataset = dataset.dataset
    return callable(getattr(dataset, "__getitems__", None))
