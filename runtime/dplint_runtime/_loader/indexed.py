"""Map-style datasets: deal one shared order to the ranks, and seed each sample by its place."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count, cycle, islice, repeat
from typing import Any, NamedTuple

from torch.utils.data import DistributedSampler, Subset, default_collate

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.checksum import checksum
from dplint_runtime._loader.collation import Collated, collated_marks
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.holdings import Holdings, holdings_of, probes
from dplint_runtime._loader.inert import gathered, is_inert, is_inert_collate
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.order import IndexOrder, Order, SamplerOrder
from dplint_runtime._loader.peers import Peers
from dplint_runtime._loader.plan import Collate, Loaded, Plan, Run, Split
from dplint_runtime._loader.same_items import other_items, other_tables
from dplint_runtime._loader.same_samples import SAMPLES_COMPARED, Marks, sample_marks
from dplint_runtime._loader.workers import callers_randomness
from dplint_runtime._parts import epoch_takers, is_whole, shards_itself, with_samplers
from dplint_runtime._random import derive_seed, restore, seeder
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
    compared: list[Any] | None = None  # indices whose samples the ranks compare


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
        batching: Any,
        *,
        shuffle: bool,
        sampler: Any,
        batch_sampler: Any,
    ) -> None:
        super().__init__(dataset, sharding, batching)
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
        self.already_sharded = self.sharder is not None or shards_itself(dataset)
        self._is_a_part = self.already_sharded and self.sharder is None
        self.needs_equal_parts = self._is_a_part and sharding.even_batches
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

    def dataset_length(self) -> int | None:
        # Rank 0's state serves parts of other lengths too.
        return None if self._is_a_part and not self.needs_equal_parts else super().dataset_length()

    def summary(self) -> Holdings | None:
        return None if self.already_sharded or is_whole(self.dataset) else holdings_of(self.dataset)

    def objection(self, mine: Holdings, rank_zeros: Holdings) -> str | None:
        return other_items(self.dataset, mine, rank_zeros)

    def count_entries(self) -> int:
        return len(self.dataset if self.source is None else self.source)

    def count_steps(self, consumed: int) -> int:
        split = self.split()
        copies = split.ranks if self.already_sharded else 1
        return split.count_steps(self.count_entries() * copies - consumed)

    def batches(self, run: Run, start: Position, peers: Peers) -> Iterator[Loaded]:
        if (self.source is None or self._is_a_part) and self.sharding.length_mismatch:
            raise ValueError(self.sharding.length_mismatch)
        is_dealt = self.source is not None and not self.already_sharded and peers.world.size > 1
        seed = self.sharding.seed_at(start)
        # Lightning rebuilds a loader around this rank's share, and hands the summaries on.
        summaries = None if self.already_sharded else self.sharding.summaries
        # Tables that differ have been refused, or else they are noise.
        compares = bool(summaries and not other_tables(*summaries) and peers.lacks_samples())
        tasks = self.deal(self.split, start, seed, peers if is_dealt else None, compares=compares)
        return (
            map(partial(_note_samples, peers, self.dataset), run(tasks)) if compares else run(tasks)
        )

    def deal(
        self,
        next_split: Callable[[], Split],
        start: Position,
        seed: int,
        peers: Peers | None,
        *,
        compares: bool = False,
    ) -> Iterator[Task]:
        split = next_split()
        order = self._order(split, seed, start.epoch)
        mark = self._check_order(order, start)
        compared = self._compared_indices(order) if compares else None
        # An order that is already sharded holds only this rank's part of each step.
        copies = split.ranks if self.already_sharded else 1
        order.skip(start.consumed // copies)
        consumed = start.consumed
        while True:
            split = next_split()  # the batch size may have been changed
            entries = order.read(split.stride // copies)
            if peers:
                is_last = len(entries) < split.stride
                peers.compare(self.kind, fingerprint(entries), is_last=is_last)
                peers = None if is_last else peers
            if not split.takes_part(len(entries) * copies):
                return
            if not self.already_sharded:
                if split.tail == "pad" and (missing := -len(entries) % split.ranks):
                    entries += islice(cycle(order.head(missing)), missing)
                entries = entries[split.rank :: split.ranks]
            first = consumed + split.rank
            places = range(first, first + len(entries) * split.ranks, split.ranks)
            consumed += split.stride
            yield Task(seed, start.epoch, entries, places, consumed, mark, compared)
            compared = None

    def _compared_indices(self, order: Order) -> list[Any]:
        if self.source is None:
            return probes(len(self.dataset))[:SAMPLES_COMPARED]
        head = order.head(SAMPLES_COMPARED)  # only the sampler knows which keys there are
        return (list(chain(*head)) if self.yields_batches else head)[:SAMPLES_COMPARED]

    def _order(self, split: Split, seed: int, epoch: int) -> Order:
        if self.already_sharded and not self.sharding.seeded_like_rank_zero:
            # It may count on the ranks drawing different numbers, as they would without us.
            seed = derive_seed(seed, split.rank)
        if self.source is None:
            return IndexOrder(len(self.dataset), self.shuffle, seed, epoch)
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
                f"The state was saved mid-epoch by {ranks} ranks, and this input, which does its "
                f"own sharding, cannot find that position with {ranks_now}. Resume with the same "
                "world size or from the end of an epoch, or let auto_dataloader shard."
            )


def _note_samples(peers: Peers, dataset: Any, loaded: Loaded) -> Loaded:
    if loaded.details is not None:
        marks, collated = loaded.details
        peers.note_samples(dataset, marks)
        peers.check_collated(collated)
    return loaded._replace(details=None)


class IndexedFetcher:
    layout = None

    def __init__(self, dataset: Any, collate: Collate, batched: bool, whole_batches: bool) -> None:
        self.dataset = dataset
        self._collate = collate
        self._batched = batched
        self._whole_batches = whole_batches
        self._loads_in_bulk = _loads_in_bulk(dataset)

    def __getitem__(self, task: Task) -> Loaded:
        # Before the batch, which is another on each rank and may leave traces in the dataset.
        indices = task.entries[0] if self._whole_batches else task.entries
        marks = self._marks(task.compared, len(indices)) if task.compared else None
        if self._loads_in_bulk or not indices or not is_inert(self.dataset):
            batch = self._seeded(task, indices, first_seeded=0)
        elif is_inert_collate(self._collate):
            batch = self._unseeded(indices)
        else:
            batch = self._seeded(task, indices, first_seeded=len(indices) - 1)
        return Loaded(batch, task.consumed, task.checksum, marks)

    def _marks(self, compared: list[Any], size: int) -> tuple[Marks, Collated | None]:
        def load() -> list[Any]:
            return list(map(self._one, compared))

        marks = sample_marks(self.dataset, self._one, compared)
        return marks, collated_marks(self._collate, self.dataset, load, size)

    def _one(self, index: Any) -> Any:
        if not self._loads_in_bulk or not (self._batched or self._whole_batches):
            return self.dataset[index]
        samples = self.dataset.__getitems__([index])
        return samples[0] if isinstance(samples, list) else samples

    def _unseeded(self, indices: list[Any]) -> Any:
        if not (self._batched or self._whole_batches):
            return self._collate(self.dataset[indices[0]])
        batch = gathered(self.dataset, indices) if self._collate is default_collate else None
        return self._collate([self.dataset[i] for i in indices]) if batch is None else batch

    def _seeded(self, task: Task, indices: list[Any], first_seeded: int) -> Any:
        dataset, is_batch = self.dataset, self._batched or self._whole_batches
        seed = seeder("sample", task.seed, task.epoch)
        callers = callers_randomness()
        try:
            if is_batch and (self._loads_in_bulk or not indices):
                seed(task.places[0], 0)
                return self._collate(dataset.__getitems__(indices) if self._loads_in_bulk else [])
            samples = [dataset[index] for index in indices[:first_seeded]]
            if self._whole_batches:
                keys: Iterable[tuple[int, int]] = zip(repeat(task.places[0]), count(first_seeded))
            else:
                keys = zip(task.places[first_seeded:], repeat(0))
            for index, (place, slot) in zip(indices[first_seeded:], keys, strict=False):
                seed(place, slot)
                samples.append(dataset[index])
            return self._collate(samples if is_batch else samples[0])
        finally:
            restore(callers)


def _loads_in_bulk(dataset: Any) -> bool:
    """Whether `__getitems__` does more than loop, as the one in `Subset` merely does."""
    while getattr(type(dataset), "__getitems__", None) is Subset.__getitems__:
        dataset = dataset.dataset
    return callable(getattr(dataset, "__getitems__", None))
