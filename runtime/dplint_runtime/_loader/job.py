"""What the ranks of a job must agree on before they can share a dataset."""

import os
import secrets
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

from dplint_runtime._callers import call_site
from dplint_runtime._loader import notes
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.same_items import REMEDY
from dplint_runtime._random import derive_seed, peek_seed
from dplint_runtime._warn import warn
from dplint_runtime._world import World, current_world, gather

if TYPE_CHECKING:
    from dplint_runtime._loader.plan import Plan

_UNKNOWN = -1


@dataclass
class Sharding:
    """One loader's settings. Lightning hands them on when it rebuilds the loader.

    The job may start after the loader is built, as it does inside `Trainer.fit`, so nothing here
    is worked out once and for all.
    """

    seed: int
    seed_origin: str  # "argument", "generator" or "torch"
    repeats: int  # loaders that are known to have been read since its generator was seeded
    even_batches: bool
    global_batch_size: int | None  # None: not to be divided
    workers_per_node: int | None
    pins_unasked: bool  # so a batch that cannot be pinned is no error

    loader_id: int = 0  # the same on all ranks, and new in a restarted job that keeps its store
    ranks_on_node: int = 1
    seeded_like_rank_zero: bool = True
    shortest_stream: int | None = None  # among the ranks, if they must end a sized stream together
    length_mismatch: str | None = None
    other_items: str | None = None
    summaries: tuple[Any, Any] | None = None  # its own and rank 0's, until samples are compared
    has_been_read: bool = False
    _knows_node: bool = False
    _agreed_in: World = field(default_factory=World)
    _torch_seed: int = field(default_factory=lambda: peek_seed(torch.default_generator))
    _thread: int = field(default_factory=threading.get_ident)
    _warned: set[str] = field(default_factory=set)
    _site: int = field(default_factory=call_site)

    @property
    def has_default_seed(self) -> bool:
        """The caller chose none, so an engine may put its own in its place."""
        return self.seed_origin == "torch"

    @property
    def is_read_in_background(self) -> bool:
        """On a prefetching thread, whose batches keep no step with the loop's collectives."""
        return threading.get_ident() not in (self._thread, threading.main_thread().ident)

    def seed_at(self, position: Position) -> int:
        return self.seed if position.seed is None else position.seed

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def agree(
        self,
        plan: "Plan",
        kind: str,
        length: int | None,
        *,
        expect_one_dataset: bool,
        shortest: bool,
    ) -> None:
        """Once per job: take rank 0's seed and compare notes."""
        world = current_world()
        is_new = world != self._agreed_in
        needs_node = (self.workers_per_node or 0) > 1
        if is_new or (needs_node and not self._knows_node):
            found = notes.ranks_on_node(world, wait=needs_node)
            self.ranks_on_node, self._knows_node = found or world.size, found is not None
        if not is_new:
            return

        size = length if expect_one_dataset and length is not None else _UNKNOWN
        given = self.seed if self.seed_origin == "argument" else _UNKNOWN
        held = plan.summary() if world.size > 1 else None
        seed, torch_seed, rank_zeros_size, self.loader_id, rank_zero_holds = notes.rank_zeros(
            world,
            [self.seed, self._torch_seed, size, secrets.randbits(62), held],
            site=derive_seed(self._site, kind),
            likeness=derive_seed(kind, size, given, repr(self.global_batch_size)),
        )
        self.shortest_stream = None
        if shortest and self.even_batches and length is not None:
            self.shortest_stream = min(gather(world, [length]))[0]
        self._agreed_in, self.seed = world, seed
        self.seeded_like_rank_zero = torch_seed == self._torch_seed

        if given not in (_UNKNOWN, seed):
            warn("`seed` differs between ranks, so their shards would overlap. Using rank 0's.")
        self.length_mismatch = self.other_items = None
        if size != rank_zeros_size:
            self.length_mismatch = (
                f"The dataset's length differs between ranks ({size} here, {rank_zeros_size} on "
                f"rank 0). {REMEDY} Parts of unequal length also need even_batches=False."
            )
            warn(self.length_mismatch)
        self.summaries = (held, rank_zero_holds) if held and rank_zero_holds else None
        if self.summaries and world.rank:
            self.other_items = plan.objection(held, rank_zero_holds)


def divide_batch(global_size: int, ranks: int) -> int:
    """Ignite's rule: round down, but leave a batch alone that is smaller than the job."""
    return global_size // ranks or global_size


def divide_workers(per_node: int, ranks: int) -> int:
    """Ignite's rule: round up, but leave a count alone that is below one per rank."""
    return -(-per_node // ranks) if per_node >= ranks else per_node


def warn_if_job_never_started() -> None:
    launched = os.environ.get("WORLD_SIZE", "1")
    if launched.isdigit() and int(launched) > 1 and current_world().runner == "none":
        warn(
            f"WORLD_SIZE is {launched} but there is no process group, so every process loads the "
            "whole dataset. Call torch.distributed.init_process_group() before iterating."
        )
