"""Iterable datasets: who splits the stream, and how the workers' steps become one pass."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from torch.utils.data import DataLoader

from dplint_runtime._adapters import adapter_for, has_shuffle_buffer, holds_librarys_stream
from dplint_runtime._adapters.base import Adapter, Reading
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.leftover import AT_START, Leftover
from dplint_runtime._loader.peers import Peers, shared_progress
from dplint_runtime._loader.plan import Collate, Loaded, Plan, Run, Split
from dplint_runtime._loader.rehearsal import steady_parts
from dplint_runtime._loader.snapshots import is_stateful, take
from dplint_runtime._loader.stream_fetcher import StreamFetcher
from dplint_runtime._loader.stream_reader import Layout, Opening, Undo
from dplint_runtime._loader.stream_steps import Beginning, StreamSteps
from dplint_runtime._parts import length_of, shards_itself
from dplint_runtime._shard import Shard
from dplint_runtime._world import current_world

DEALT, DEALT_BY_WORKER, SHARDED = "stream", "stream split by worker", "sharded stream"

_OTHER_SEEDS = (
    "The stream is shuffled with another seed here than on rank 0, and it splits by rank after "
    "that, so the shares would overlap. Give `shuffle` the same seed on every rank. If that is "
    "intended, set `shards_itself = True` on the stream."
)
_MISSES_BUFFERS = (
    "The stream's state leaves out its shuffle buffers, so the rest of this epoch may miss the "
    "samples that were in them, repeat some and have another order. To resume exactly, at the cost "
    "of reading it again up to this place, set `resumes_by_reading = True` on the stream."
)


class StreamPlan(Plan):
    layout: Layout

    def __init__(
        self, dataset: Any, sharding: Sharding, batching: Any, loader: DataLoader[Any]
    ) -> None:
        if isinstance(dataset, Shard) and dataset.is_of_a_library:
            dataset = dataset.source
        super().__init__(dataset, sharding, batching)
        self.adapter = adapter_for(dataset)
        self.has_adapter = type(self.adapter) is not Adapter
        self.is_declared = shards_itself(dataset)
        self.epoch_takers = [dataset] if callable(getattr(dataset, "set_epoch", None)) else []
        self._workers_asked = 0
        self._worker_init = loader.worker_init_fn
        self._has_lasting_workers = loader.persistent_workers
        self._prefetch = loader.prefetch_factor or 2
        self._is_stateful = is_stateful(dataset)
        self._undo = Undo()
        self._unfinished: Beginning | None = None
        self.leftover = Leftover()
        self.fit(0, Position())

    def fit(self, workers: int, position: Position) -> None:
        world = current_world()
        adapter = self.adapter if position.uses_adapter else Adapter(self.dataset)
        # What a library splits by rank stays split, whatever an older state says.
        by_rank = self.is_declared or (self.adapter.by_rank and world.size > 1)
        self._workers_asked, readers = workers, 1
        if self.is_declared:
            readers = workers
        elif adapter.by_worker:
            readers = min(workers, adapter.shards(world.rank, world.size) or workers)
        self.layout = Layout(by_rank, max(readers, 1), type(adapter))
        self.already_sharded = by_rank
        self.kind = SHARDED if by_rank else DEALT_BY_WORKER if readers > 1 else DEALT

    def split(self) -> Split:
        world = current_world()
        per_rank = self.batch_size or 1
        if self.drop_last:
            return Split(world.rank, world.size, per_rank, "drop")
        tail = "all ranks" if self.sharding.even_batches else "keep"
        return Split(world.rank, world.size, per_rank, tail)  # type: ignore[arg-type]

    def summary(self) -> list[int] | None:
        return None if self.is_declared else self.adapter.seeds_before_split()

    def objection(self, mine: list[int], rank_zeros: list[int]) -> str | None:
        return None if mine == rank_zeros else _OTHER_SEEDS

    def _reading(self, start: Position) -> Reading:
        rank, ranks, batch_size, _ = self.split()
        return Reading(start.seed or 0, start.epoch, rank, ranks, self.layout.workers, batch_size)

    def dataset_length(self) -> int | None:
        # A stream that shards itself may have another length on each rank.
        if self.already_sharded or (self.has_adapter and self.layout.adapter is not Adapter):
            return None
        return length_of(self.dataset)

    def count_steps(self, consumed: int) -> int:
        split, adapter = self.split(), self.layout.adapter(self.dataset)
        lengths = adapter.lengths(self._reading(Position()))
        if lengths and self.kind != DEALT:
            steps = [sum(split.count_steps(n * split.ranks) for n in rank) for rank in lengths]
            mine = min(steps) if self.sharding.even_batches else steps[split.rank]
            return max(mine - consumed, 0)
        length = len(self.dataset)
        if self.kind == DEALT:
            return split.count_steps(length - consumed)
        if self.is_declared and self.sharding.even_batches:
            # Lightning stops at the length, so a rank that reported more would wait for ever.
            self.sharding.agree(self, DEALT, length, expect_one_dataset=False, shortest=True)
            if self.sharding.shortest_stream is not None:
                length = self.sharding.shortest_stream
        copies = split.ranks if self.already_sharded else 1
        return max(split.count_steps(length * copies) - consumed, 0)

    def fetcher(self, collate: Collate) -> StreamFetcher:
        batched = self.batch_size is not None
        return StreamFetcher(
            self.dataset, collate, batched, self.layout, self._undo, is_kept=self.keeps_its_place
        )

    def batches(self, run: Run, start: Position, peers: Peers) -> Iterator[Loaded]:
        layout, reading = self.layout, self._reading(start)
        adapter = layout.adapter(self.dataset)
        self._check_shards(adapter, reading)
        left_at, start = self._left_at(start), self._with_leftover(start)
        progress = self._progress_at(start, adapter, reading)
        self.leftover.note(start._replace(progress={self._owner: progress}))
        adapter.prepare(reading)
        if layout.workers > 1 and not self.has_adapter and holds_librarys_stream(self.dataset):
            adapter.set_epoch(reading.epoch)  # workers that share its epoch would race to set it
        turn, workers = progress["turn"], progress["workers"]
        per_step = reading.batch_size * (1 if layout.by_rank else reading.ranks)
        openings = [
            Opening(
                layout,
                reading,
                **(AT_START if left_at else worker),  # a stream that is in use has its state
                sits_out=number < turn,
                workers_asked=self._workers_asked,
                left_at=left_at.get(number),
                reads_ahead=self._workers_asked * self._prefetch // layout.workers * per_step,
            )
            for number, worker in enumerate(workers)
        ]
        tasks = ((self.split(), openings[n] if n < len(openings) else None) for n in count())
        return StreamSteps(self, run(tasks), start, workers, peers, follows_saved_pass=not left_at)

    @property
    def _owner(self) -> int:
        return self.split().rank if self.layout.by_rank else 0

    def _left_at(self, start: Position) -> dict[int, Any]:
        """Each worker's last step, if the pass follows another in this process."""
        if start.consumed or self.leftover.is_loaded or not self.keeps_its_place:
            return {}
        mine = (self.leftover.position.progress or {}).get(self._owner)
        return dict(enumerate(mine["workers"] if mine else ()))

    def _with_leftover(self, start: Position) -> Position:
        if start.consumed or start.progress or not self.keeps_its_place:
            return start
        return start._replace(progress=self.leftover.before(start))

    def rehearse(self) -> list[list[int] | None] | None:
        return steady_parts(self.dataset, self._worker_init, in_worker=self._workers_asked > 0)

    @property
    def counts_places(self) -> bool:
        """A position is a number of items, and else of steps."""
        return self.kind == DEALT

    @property
    def reads_ahead(self) -> bool:
        return self._workers_asked > 0

    @property
    def keeps_its_place(self) -> bool:
        """From one pass to the next. Other workers begin each pass with a new copy."""
        is_same_copy = self._has_lasting_workers or not self.reads_ahead
        return is_same_copy and not self.has_adapter and self._is_stateful

    def goes_on_at(self, beginning: Beginning) -> Beginning | None:
        """The pass that was left, if the stream seems to go on from there and not to begin anew."""
        left, self._unfinished = self._unfinished, beginning
        if not (left and self.keeps_its_place):
            return None
        return left if left.item != beginning.item and left.state != beginning.state else None

    def forget_unfinished_pass(self) -> None:
        self._unfinished = None

    def note_end(self) -> None:
        self.forget_unfinished_pass()
        self.leftover.has_ended = True

    def _check_shards(self, adapter: Adapter, reading: Reading) -> None:
        if self.sharding.even_batches and adapter.shards(reading.ranks - 1, reading.ranks) == 0:
            raise ValueError(
                f"The stream has {adapter.shards(0, 1)} shards for {reading.ranks} ranks, so some "
                "would get no data. Write more shards, or do not split it by rank."
            )
        asked, used = self._workers_asked, self.layout.workers
        if used >= asked:
            return
        if adapter.by_worker:
            cause = f"this rank has {used} of the stream's shards. Write more shards"
        elif self.adapter.by_worker:
            cause = "the loaded state was saved by one. A run that starts afresh can use all"
        else:
            cause = (
                "each would read the whole stream. It is told that it is worker 0 of 1, and must "
                "then give everything. If it splits itself by rank and by worker, as `shard` does, "
                "set `shards_itself = True` on it"
            )
        self.sharding.warn_once(f"Only {used} of the {asked} workers can be used, since {cause}.")

    def _progress_at(self, start: Position, adapter: Adapter, reading: Reading) -> dict[str, Any]:
        """Where each worker begins. Those at the start read and drop what has been consumed."""
        known = start.progress or {}
        if self._workers_asked and not (start.consumed or self.keeps_its_place):
            known = {}  # workers begin each pass with a new copy of the stream
        if start.consumed and getattr(self.dataset, "resumes_by_reading", False) is True:
            known = {}
        mine = known.get(reading.rank if self.layout.by_rank else 0)
        if mine and len(mine["workers"]) == reading.workers:
            resumed = [worker for worker in mine["workers"] if worker["place"]]
            if all(worker["snapshot"] is not None for worker in resumed):
                if resumed and has_shuffle_buffer(self.dataset):
                    self.sharding.warn_once(_MISSES_BUFFERS)
                return mine  # type: ignore[no-any-return]
        some = next(iter(known.values()), None)
        if some and not start.consumed and self.leftover.is_loaded and self.keeps_its_place:
            return {"turn": 0, "workers": [{**AT_START, "carried": "left"}] * reading.workers}
        places = [worker["place"] for worker in some["workers"]] if some else []
        turns = [len(range(n, start.consumed, reading.workers)) for n in range(reading.workers)]
        are_whole = places == [turn * reading.batch_size for turn in turns]
        batches = start.consumed
        if self.kind == DEALT:
            batches, rest = divmod(start.consumed, reading.batch_size)
            places, are_whole = [start.consumed], bool(some) and reading.ranks == 1 and not rest
        if batches and are_whole and (found := adapter.seek(reading, batches)):
            snapshot = {**found[1], "is_sought": True}
            workers = [{**AT_START, "place": place, "snapshot": snapshot} for place in places]
            return {"turn": found[0], "workers": workers}
        if some and not mine and start.consumed and self._is_stateful:
            self.sharding.warn_once(
                f"The state does not hold rank {reading.rank}'s place in its stream, so it reads "
                "up to there. To resume at once, save and load each rank's own state."
            )
        place = start.consumed if self.kind == DEALT else 0
        return {"turn": 0, "workers": [{**AT_START, "place": place}] * reading.workers}

    def progress_between_passes(self, start: Position) -> dict[int, Any]:
        """A stream that the next pass reads too takes its state along."""
        leftover = self.leftover
        if not self.keeps_its_place:
            return {}
        progress = leftover.before(start)
        if self.already_sharded and progress and not leftover.is_loaded:
            progress = (
                leftover.carried(shared_progress(self.sharding, leftover.position)) | progress
            )
        if not leftover.has_ended or self.reads_ahead:
            return progress
        # A stream that is read in this process takes its state along, whether or not it goes on.
        ends = {rank: each["workers"][0]["snapshot"] for rank, each in progress.items()}
        ends[self._owner] = take({"stream": self.dataset})  # the caller may have changed it since
        return {
            rank: {"turn": 0, "workers": [{**AT_START, "snapshot": snapshot}]}
            for rank, snapshot in ends.items()
        }

    def check_resumable(self, state: Mapping[str, Any], workers: int) -> None:
        then = state["world_size"], max(state["num_workers"], 1), state["batch_size"]
        now = self.split().ranks, max(workers, 1), self.batch_size
        if (self.kind, state["order"]) != (DEALT, DEALT) and then != now:
            layout = "world size {}, {} workers and batch size {}"
            raise ValueError(
                f"The state was saved mid-epoch with {layout.format(*then)}. A stream that shards "
                f"itself cannot find that position with {layout.format(*now)}. Resume with the "
                "same numbers or from the end of an epoch."
            )
