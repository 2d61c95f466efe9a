"""The `DataLoader` that `auto_dataloader` returns."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from dplint_runtime._callers import call_site
from dplint_runtime._loader.cursor import Cursor, Position
from dplint_runtime._loader.indexed import IndexedPlan, claimed_share
from dplint_runtime._loader.job import (
    Sharding,
    divide_batch,
    divide_workers,
    warn_if_job_never_started,
)
from dplint_runtime._loader.passes import Pass, Transport
from dplint_runtime._loader.peers import Peers
from dplint_runtime._loader.plan import Loaded, Plan
from dplint_runtime._loader.samplers import ShardBatchSampler, ShardSampler, StreamSampler
from dplint_runtime._loader.saved import LOADER_SCHEMA as LOADER_SCHEMA
from dplint_runtime._loader.saved import position_in, state_at
from dplint_runtime._loader.seeds import count_repeats, note_pass
from dplint_runtime._loader.stream import SHARDED, StreamPlan
from dplint_runtime._loader.workers import Workers, needs_torch
from dplint_runtime._parts import length_of
from dplint_runtime._random import derive_seed
from dplint_runtime._warn import warn
from dplint_runtime._world import World, current_world


class AutoDataLoader(DataLoader[Any]):
    """Shows the caller's dataset and this process's settings; an inner loader does the work."""

    def __init__(self, dataset: Any, *, sharding: Sharding, **options: Any) -> None:
        super().__init__(dataset, **options)  # for its checks and its attributes
        self.sharding = sharding
        self._world: World | None = None
        self._ranks_on_node: int | None = None
        self._workers_ticket = 0
        self._device: torch.device | None = None
        self._plan: Plan
        batching = None if self.batch_size is None else self.batch_sampler
        if isinstance(dataset, IterableDataset):
            self._plan = StreamPlan(dataset, sharding, batching, self)
        else:
            self._plan = IndexedPlan(
                dataset,
                sharding,
                batching,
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
        if plan.batching is not None:
            plan.batching.sampler = shown["sampler"]

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate would split it again. What it leaves alone must move its own batches."""
        if current_world().size == 1:
            return False
        if (asker := sys._getframe(1)).f_code.co_name == "prepare_data_loader":
            accelerator, wanted = asker.f_locals["self"], asker.f_locals["device_placement"]
            if accelerator.device_placement if wanted is None else wanted:
                self._device = accelerator.device
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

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
        self._plan.fit(self.num_workers, self._cursor.upcoming)
        world = current_world()
        if world == self._world:
            return
        self._world = world
        wanted = self.sharding.global_batch_size
        if self.batch_size is not None and wanted is not None:
            size = divide_batch(wanted, world.size)
            vars(self)["batch_size"] = self._plan.batching.batch_size = size
            if size * world.size != wanted:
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
        is_stream = isinstance(plan, StreamPlan)
        is_declared = isinstance(plan, StreamPlan) and plan.is_declared
        sharding.agree(
            plan,
            "stream" if is_stream else plan.kind,  # ranks may differ in the workers that they use
            length_of(plan.dataset) if is_declared else plan.dataset_length(),
            expect_one_dataset=not plan.already_sharded or plan.needs_equal_parts,
            shortest=is_declared,
        )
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

    def _begin_pass(self) -> tuple[int, Position, Peers, Iterator[Loaded]]:
        self._join_job()
        warn_if_job_never_started()
        plan, cursor = self._plan, self._cursor
        cursor.approach(call_site(in_libraries=False))
        note_pass(self.generator, getattr(plan, "source", None))
        self._avoid_a_repeated_order()
        depends_on_epoch = plan.kind != "sequential" and not plan.already_sharded
        # Input that shards itself may be given an epoch for each rank, but must not drift into one.
        depends_on_epoch |= bool(plan.epoch_takers) and not cursor.is_named
        splits = not plan.already_sharded
        peers = Peers(self.sharding, must_start_alike=depends_on_epoch, splits=splits)
        mine = cursor.upcoming
        seeded = mine._replace(seed=self.sharding.seed_at(mine))
        agreed = peers.agree_on(seeded, is_named=cursor.is_named)
        if self.sharding.other_items:
            raise ValueError(self.sharding.other_items)
        ticket, start = cursor.begin_pass(mine if agreed is seeded else agreed)
        seed = self.sharding.seed_at(start)
        start = start._replace(seed=seed)
        plan.fit(self.num_workers, start)
        fetcher = plan.fetcher(self.collate_fn)
        if not needs_torch(self):
            run = partial(map, fetcher.__getitem__)
            return ticket, start, peers, plan.batches(run, start, peers)
        # Torch keeps persistent workers in `_iterator`, and Lightning clears it to end them.
        workers = vars(self)["_iterator"]
        if workers is None or workers.layout != fetcher.layout:
            workers = Workers(self, fetcher, seed, start.epoch)
        if self.persistent_workers:
            vars(self).update(_iterator=workers, _workers_ticket=ticket)
        return ticket, start, peers, plan.batches(workers.run, start, peers)

    def _avoid_a_repeated_order(self) -> None:
        sharding, plan, cursor = self.sharding, self._plan, self._cursor
        is_first, sharding.has_been_read = not sharding.has_been_read, True
        if not is_first or sharding.seed_origin != "generator" or cursor.is_named:
            return
        if plan.kind.endswith("sequential") or cursor.upcoming[:2] != (None, 0):
            return
        source = getattr(plan, "source", None)
        if repeats := count_repeats(self.generator, source, sharding.seed, sharding.repeats):
            cursor.suggest(derive_seed(sharding.seed, "rebuilt", repeats), 0)

    def _keep_first_releases_order(self) -> None:
        """Unless that release lost data, by splitting the stream a second time."""
        self._fit_to_world()
        plan = self._plan
        if isinstance(plan, StreamPlan) and plan.has_adapter and plan.kind != SHARDED:
            self._cursor.leave_out_adapter()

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
        self._cursor.note_saved()
        return self._state_at(self._cursor.latest, self._cursor.peeks)

    def _carried_state(self) -> dict[str, Any] | None:
        """For the next pass, if the last one has left a stream's state to it."""
        state = self._state_at(self._cursor.upcoming)
        return state if state.get("progress") and not state["consumed"] else None

    def _dataset_length(self) -> int | None:
        return self._plan.dataset_length()

    def _state_at(self, position: Position, peeks: int = 0) -> dict[str, Any]:
        return state_at(self._plan, position, self.num_workers, peeks)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch. Bad state changes nothing."""
        plan = self._plan
        if isinstance(plan, StreamPlan) and (plan.is_declared or plan.has_adapter):
            self._join_job()  # the number of workers depends on the job
        try:
            position = position_in(state_dict, plan, self.num_workers)
            self._cursor.load(position, state_dict.get("peeks", 0))
            if isinstance(plan, StreamPlan) and plan.keeps_its_place:
                plan.forget_unfinished_pass()
                plan.leftover.note(position, is_loaded=True)
                vars(self)["_iterator"] = None  # a peek may have moved these workers' copies
        finally:
            plan.fit(self.num_workers, self._cursor.upcoming)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterator": None}  # workers stay with the process that has them
