"""The `DataLoader` that `auto_dataloader` returns."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from dplint_runtime._loader.cursor import POSITION_SCHEMA, Cursor, Position
from dplint_runtime._loader.indexed import IndexedPlan, claimed_share
from dplint_runtime._loader.job import (
    Sharding,
    divide_batch,
    divide_workers,
    warn_if_job_never_started,
)
from dplint_runtime._loader.passes import Pass, Transport
from dplint_runtime._loader.plan import Loaded, Plan
from dplint_runtime._loader.samplers import ShardBatchSampler, ShardSampler, StreamSampler
from dplint_runtime._loader.stream import StreamPlan
from dplint_runtime._loader.workers import Workers
from dplint_runtime._parts import length_of
from dplint_runtime._state import Maybe, check_state, header
from dplint_runtime._warn import warn
from dplint_runtime._world import World, current_world

LOADER_SCHEMA = {
    "order": str,
    "dataset_length": Maybe(int),
    **POSITION_SCHEMA,
    "world_size": int,
    "num_workers": int,
    "batch_size": Maybe(int),
}


class AutoDataLoader(DataLoader[Any]):
    """Shows the caller's dataset and this process's settings; an inner loader does the work."""

    def __init__(self, dataset: Any, *, sharding: Sharding, **options: Any) -> None:
        super().__init__(dataset, **options)  # for its checks and its attributes
        self.sharding = sharding
        self._world: World | None = None
        self._ranks_on_node: int | None = None
        self._workers_ticket = 0
        self._plan: Plan
        if isinstance(dataset, IterableDataset):
            self._plan = StreamPlan(dataset, sharding, self.batch_size, self.drop_last)
        else:
            self._plan = IndexedPlan(
                dataset,
                sharding,
                self.batch_size,
                self.drop_last,
                shuffle=bool(options.get("shuffle")),
                sampler=options.get("sampler"),
                batch_sampler=options.get("batch_sampler"),
            )
        self._cursor = Cursor(self._plan.epoch_takers)
        self._show_samplers()
        self._join_job()

    def _show_samplers(self) -> None:
        plan = self._plan
        shown = vars(self)  # a DataLoader refuses to have these assigned
        if not isinstance(plan, IndexedPlan):
            shown["sampler"] = StreamSampler(self._cursor)
        elif isinstance(plan.sharder, DistributedSampler) and (
            plan.yields_batches or plan.sharder is plan.source
        ):
            shown["sampler"] = plan.sharder
        else:
            shown["sampler"] = ShardSampler(plan, self._cursor)
            if plan.yields_batches and not plan.already_sharded:
                shown["batch_sampler"] = ShardBatchSampler(shown["sampler"], plan)

    @property
    def sampler(self) -> Any:
        # The first thing that Lightning reads once it has started the job.
        if vars(self).get("_world"):
            self._fit_to_world()
        return vars(self)["sampler"]

    @sampler.setter
    def sampler(self, sampler: Any) -> None:
        vars(self)["sampler"] = sampler

    def _fit_to_world(self) -> None:
        """Follow a change of world size as far as that needs no word with other ranks."""
        world = current_world()
        if world == self._world:
            return
        self._world = world
        shown = vars(self)
        wanted = self.sharding.global_batch_size
        if self.batch_size is not None:
            size = self.batch_size if wanted is None else divide_batch(wanted, world.size)
            shown["batch_size"] = self._plan.batch_size = size
            shown["batch_sampler"] = BatchSampler(shown["sampler"], size, self.drop_last)
            if wanted is not None and size * world.size != wanted:
                warn(
                    f"batch_size={wanted} does not divide among {world.size} processes. Each gets "
                    f"{size}, so the global batch size is {size * world.size}."
                )
        sharder = getattr(self._plan, "sharder", None)
        share = claimed_share(sharder)
        if share and share[0] != world.rank:
            warn(f"The sampler has rank={share[0]}, but this process has rank {world.rank}.")
        if share and share[1] != world.size:
            warn(f"The sampler has num_replicas={share[1]}, but the world size is {world.size}.")
        if isinstance(sharder, DistributedSampler) and not self.sharding.even_batches:
            total = getattr(sharder, "total_size", None)
            if total not in (None, length_of(getattr(sharder, "dataset", None)) or total):
                warn(
                    "A DistributedSampler repeats or drops samples to even out the ranks, whatever "
                    "even_batches says. Leave it out to see every sample exactly once."
                )

    def _join_job(self) -> None:
        """Waits for rank 0, the first time that it runs in a job."""
        self._fit_to_world()
        sharding, plan = self.sharding, self._plan
        length = length_of(self.dataset)
        sharding.agree(plan.kind, length, expect_one_dataset=not plan.already_sharded)
        if sharding.workers_per_node is not None and sharding.ranks_on_node != self._ranks_on_node:
            self._ranks_on_node = sharding.ranks_on_node
            workers = divide_workers(sharding.workers_per_node, sharding.ranks_on_node)
            vars(self)["num_workers"] = workers

    def __len__(self) -> int:
        self._fit_to_world()
        return self._plan.count_steps(0)

    def __iter__(self) -> Pass:  # type: ignore[override]
        return self._open_pass()

    def _open_pass(self, transport: Transport = iter) -> Pass:
        self._cursor.leave_pass()
        return Pass(self, transport)

    def _begin_pass(self) -> tuple[int, Position, Iterator[Loaded]]:
        self._join_job()
        warn_if_job_never_started()
        ticket, start = self._cursor.begin_pass()
        seed = self.sharding.seed_at(start)
        # Torch keeps persistent workers in `_iterator`, and Lightning clears it to end them.
        workers = vars(self)["_iterator"] or Workers(
            self, self._plan.fetcher(self.collate_fn), seed, start.epoch
        )
        if self.persistent_workers:
            vars(self).update(_iterator=workers, _workers_ticket=ticket)
        results = workers.run(self._plan.tasks(start, seed, ticket))
        batches = self._plan.batches(results, start, self.num_workers)
        return ticket, start._replace(seed=seed), batches

    def _refuse_if_workers_taken(self, ticket: int) -> None:
        if ticket != self._workers_ticket:
            raise RuntimeError(
                "A later pass over this loader has taken its persistent workers, so this one "
                "cannot go on. Use a second loader, or persistent_workers=False."
            )

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass epoch `epoch`, counted from 0. Later passes count on from there."""
        self._cursor.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out. Rank 0's serves every rank."""
        return self._state_at(self._cursor.latest)

    def _dataset_length(self) -> int | None:
        # A stream that shards itself may have another length on each rank.
        return None if self._plan.kind == "sharded stream" else length_of(self.dataset)

    def _state_at(self, position: Position) -> dict[str, Any]:
        return {
            **header("loader"),
            "order": self._plan.kind,
            "dataset_length": self._dataset_length(),
            "seed": self.sharding.seed_at(position),
            "epoch": position.epoch,
            "consumed": position.consumed,
            "checksum": position.checksum,
            "world_size": self._plan.split().ranks,
            "num_workers": self.num_workers,
            "batch_size": self.batch_size,
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch. Bad state changes nothing."""
        check_state(state_dict, "loader", LOADER_SCHEMA)
        if state_dict["dataset_length"] != self._dataset_length():
            raise ValueError(
                f"The state was saved with a dataset of length {state_dict['dataset_length']}, "
                f"but this one has length {self._dataset_length()}."
            )
        position = Position(*(state_dict[field] for field in Position._fields))
        if position.consumed:
            if state_dict["order"] != self._plan.kind:
                raise ValueError(
                    f"The state was saved mid-epoch with the order {state_dict['order']!r}, so it "
                    f"names no position in this loader's order, {self._plan.kind!r}."
                )
            if self._plan.kind == "sharded stream":
                self._join_job()  # the number of workers depends on the job
            self._plan.check_resumable(state_dict, self.num_workers)
        self._cursor.load(position)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterator": None}  # workers stay with the process that has them
