"""One pass over a loader, as the training loop sees it."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils.data import IterableDataset

from . import sites, state, streams
from .datasets import real_dataset
from .generators import owned_generators, state_of
from .loaders import Loader
from .log import Log
from .models import Models
from .parts import MOST_PARTS, Part, is_a, parts_of, users_code
from .samplers import batch_size_of, shares, size_if_measured
from .staleness import Staleness
from .tally import Tally
from .training import Training, was_seeded, world

_PEEK = 2  # batches
_BATCHES_SAVED_AT_ONCE = 8
_SECONDS_BETWEEN_SAVES = 0.5
_INDICES_AFTER_RESTORE = 4096
_CUDA_IN_FORK = "Cannot re-initialize CUDA in forked subprocess"


class Asked(NamedTuple):
    indices: list[int]
    stored: list[int]
    steps: int  # of the optimizers by then


class Pass:
    """It holds no part of the job, so that everything is freed when it would have been."""

    def __init__(self, id: str, loader: Loader, log: Log, training: Training) -> None:
        self.id = id
        self.loader = loader
        self.is_recorded = loader.begin_pass(training.restores)
        self.counts = dict.fromkeys(("batches", "samples", "backwards", "steps", "forwards"), 0)
        self.counts.update(rows=0, without_grad=0, lead=0, failures=0, last_optimizer=0)
        self.optimizer = 0
        self.fed_at = -2
        self.fed_in_step = False
        self.size: int | None = None
        self.ended = self.is_complete = False
        self.on_end: Callable[[Pass], None] | None = None
        self.staleness: Staleness | None = None
        self.asked: deque[Asked] = deque()
        self.tally = Tally(self.is_recorded)
        self.earlier_batches = 0  # of its iterator, in earlier laps
        self._log = log
        self._training = training
        self._process = os.getpid()
        self._latest: list[int] = []
        self._restart: dict[str, Any] | None = None
        self._owed: dict[str, int] = {}
        self._is_stream = self._is_resumed = self._is_real = self._has_shares = False
        self._left_at: float | None = None
        self._save_at = 0.0

    @property
    def batch_size(self) -> int:
        return len(self._latest)

    def describe(self, loader: Any, shown: Any, **more: Any) -> list[Part]:
        dataset = real_dataset(loader.dataset)
        self._is_stream = is_a(dataset, IterableDataset)
        if not self.is_recorded:
            return []
        parts = parts_of(dataset=dataset, collate_fn=shown.collate_fn)
        if models := Models(parts):
            self.staleness = Staleness(self.id, models, self._log, self._training)
        self.size = size_if_measured(shown)
        rank, ranks = world()
        self._log.add(
            "pass",
            id=self.id,
            loader=self.loader.id,
            stack=sites.stack(),
            rank=rank,
            ranks=ranks,
            size=self.size,
            workers=loader.num_workers,
            persistent=bool(loader.persistent_workers),
            pins=bool(loader.pin_memory),
            seeded=was_seeded() or shown.generator is not None,
            identity=state.identity(parts) if ranks > 1 else 0,
            settings=state.settings(parts) if loader.persistent_workers else {},
            generators={p.path: state_of(p.value).checksum for p in owned_generators(parts)},
            replays=bool(models) and state.keeps_experience(parts),
            code=users_code(parts),
            has_more_parts=len(parts) == MOST_PARTS,
            began=time.time(),
            run=self._training.run,
            restores=self._training.restores,
            batch_size=batch_size_of(shown),
            stream=streams.described(loader, parts) if self._is_stream else None,
            **more,
        )
        return parts

    def credit(self, what: str) -> None:
        """Further work counts only if the pass goes on. It may be on data from elsewhere."""
        counts = self.counts
        if what == "backwards" and not counts["lead"]:
            self._begin_training()
        if what == "backwards" and self.ended and self.staleness:
            backwards = counts["backwards"] + self._owed.get("backwards", 0) + 1
            if backwards == counts["batches"]:
                self.staleness.trained_on_last_batch()
        if what in self._owed:
            self._owed[what] += 1
            return
        self._owed[what] = 0
        counts[what] += 1
        if self.ended or self.is_complete:
            self.save()  # a framework that reads ahead trains on the last batch after the end

    def _begin_training(self) -> None:
        self.counts["lead"] = self.counts["batches"]
        if self._training.is_restoring:
            self._is_resumed = True
            self._restart = {"restore": self._training.restores, "indices": self._latest.copy()}

    def position(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "loader": self.loader.id,
            "batches": self.counts["batches"],
            "earlier_batches": self.earlier_batches,
            "ended": self.ended or self.is_complete,
            "head": self.tally.head,
            "indices": self.tally.brief(),
            "ahead": self.counts["batches"]
            - self.counts["backwards"]
            - self._owed.get("backwards", 0),
            "is_resumed": self._is_resumed,
        }

    def ask(self, indices: list[int], stored: list[int], samplers: list[Any]) -> None:
        self.note_shares(samplers)
        self.asked.append(Asked(indices, stored, self._training.steps))

    def note_shares(self, samplers: list[Any]) -> None:
        """Samplers read their epoch when they give their first index."""
        if not self._has_shares and self.is_recorded:
            self._has_shares = True
            self._log.add("shares", id=self.id, shares=shares(samplers))

    def enter(self, now: float) -> None:
        if self._left_at is not None:
            self.loader.totals["worked"] += now - self._left_at
            self._left_at = None

    def delivered(
        self, since: float, is_read_ahead: bool, has_workers: bool, is_last: bool
    ) -> None:
        asked = self.asked.popleft() if self.asked else Asked([], [], self._training.steps)
        counts, totals = self.counts, self.loader.totals
        totals["epochs"] += not counts["batches"]
        totals["batches"] += 1
        counts["batches"] += 1
        counts["samples"] += len(asked.indices)
        for what, count in self._owed.items():
            counts[what] += count
        self._owed = {}
        self.is_complete = is_last and not self._is_stream
        self._training.feed(self)
        self._latest = asked.indices
        self.tally.add(asked.indices, asked.stored)
        if self._restart and len(self._restart["indices"]) < _INDICES_AFTER_RESTORE:
            self._restart["indices"] += asked.indices
        if self.is_recorded:
            counts["without_grad"] += not torch.is_grad_enabled()
            if counts["batches"] == _PEEK + 1:
                self._count_as_real()
            if self.staleness:
                self.staleness.delivered(asked.steps, is_read_ahead, has_workers)
                if counts["backwards"]:
                    self.staleness.note_lead(counts["batches"] - 1 - counts["backwards"])
        now = time.perf_counter()
        totals["waited"] += now - since
        if now > self._save_at or totals["batches"] <= _BATCHES_SAVED_AT_ONCE or self.is_complete:
            self._save_at = now + _SECONDS_BETWEEN_SAVES
            self.save(self.is_complete)
        self._left_at = time.perf_counter()

    def ran_dry(self) -> None:
        """A stream under `auto_dataloader` ends by giving None for the batch that was asked for."""
        self.asked.popleft()
        self._end()

    def failed(self, since: float, error: BaseException) -> None:
        self.loader.totals["waited"] += time.perf_counter() - since
        is_stop = isinstance(error, StopIteration)
        if is_stop and (self._is_stream or not sites.was_raised_in_a_fetch(error)):
            self._end()
            return
        self.counts["failures"] += 1
        if self.asked:
            self.asked.popleft()
        is_cuda = isinstance(error, RuntimeError) and _CUDA_IN_FORK in str(error)
        if (is_cuda or is_stop) and not self.loader.has_failed:
            self.loader.has_failed = True
            self._log.add(
                "failure",
                loader=self.loader.id,
                cause="cuda" if is_cuda else "stop",
                stack=sites.raised_at(error),
                batches=self.counts["batches"],
            )
        self.save()

    def _end(self) -> None:
        self.ended = True
        if not self._is_stream:  # the job took these from the sampler by itself
            self.counts["failures"] += len(self.asked)
        if self.counts["batches"]:
            self._count_as_real()
        if self.on_end:
            self.on_end(self)
        self.close()

    def close(self) -> None:
        if os.getpid() == self._process:
            self.save(is_last=True)

    def save(self, is_last: bool = False) -> None:
        totals = {name: round(value, 6) for name, value in self.loader.totals.items()}
        self._log.keep("totals", self.loader.id, **totals)
        if not self.is_recorded:
            return
        self.tally.save(self._log, self.id, is_last)
        if self._restart:
            self._log.keep("restart", self.id, **self._restart)
            if len(self._restart["indices"]) >= _INDICES_AFTER_RESTORE:
                self._restart = None
        ends = {"ended": self.ended, "is_complete": self.is_complete}
        self._log.keep("use", self.id, **self.counts, optimizer=self.optimizer, **ends)

    def _count_as_real(self) -> None:
        if not self._is_real:
            self._is_real = True
            self.loader.real_passes += 1
