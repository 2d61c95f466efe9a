"""Ignite's stock engine: whether an epoch, or the run, ends before its data does."""

from __future__ import annotations

import weakref
from typing import Any

from torch.utils.data import IterableDataset

from . import sites
from .checksums import fields
from .datasets import length
from .log import Log
from .parts import is_a

_MOST_REPORTS = 8


class _Run:
    def __init__(self) -> None:
        self.stack: list[sites.Site] = []
        self.is_chosen = False  # `epoch_length=` was given
        self.has_matched = False  # the epoch length was once that of the data
        self.is_resumed = False
        self.is_learning = self.has_learnt = False  # the length of unsized data, by reading it all
        self.available: int | None = None
        self.in_epoch = self.in_data = self.reports = 0


class Engines:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._runs: weakref.WeakKeyDictionary[Any, _Run] = weakref.WeakKeyDictionary()

    def _of(self, engine: Any) -> _Run:
        return self._runs.get(engine) or self._runs.setdefault(engine, _Run())

    def run(self, engine: Any, arguments: dict[str, Any]) -> None:
        run = self._of(engine)
        run.stack = sites.stack()
        run.is_chosen |= arguments.get("epoch_length") is not None
        # After `terminate`, an exception or a checkpoint, the first epoch is the rest of one.
        run.is_resumed |= run.in_epoch > 0

    def load(self, engine: Any) -> None:
        self._of(engine).is_resumed = True

    def set_data(self, engine: Any) -> None:
        run = self._of(engine)
        run.stack, run.in_data = sites.stack(), 0

    def fire(self, engine: Any, name: str) -> None:
        run = self._runs.get(engine)
        if run is None or not run.stack or run.is_chosen:
            return
        state = engine.state
        if name == "ITERATION_STARTED":
            if not run.in_epoch:
                run.available = _batches_in(state.dataloader)
                run.has_matched |= run.available in (None, state.epoch_length)
            run.in_epoch += 1
            run.in_data += 1
        elif name in ("STARTED", "DATALOADER_STOP_ITERATION", "TERMINATE_SINGLE_EPOCH"):
            run.in_data = 0
            run.is_resumed |= name == "TERMINATE_SINGLE_EPOCH"
        elif name == "EPOCH_STARTED":
            run.in_epoch = 0
            if state.epoch_length is None:
                run.is_learning = True
        elif name == "EPOCH_COMPLETED":
            self._end_epoch(run, state)
        elif name == "COMPLETED" and not engine.should_terminate:
            wanted = state.max_epochs
            if run.has_matched and wanted is not None and 0 < state.epoch < wanted:
                self._report(run, "run", state.epoch, state.epoch, wanted)

    def _end_epoch(self, run: _Run, state: Any) -> None:
        done, fixed = run.in_epoch, state.epoch_length
        if run.is_learning:
            run.in_data, run.is_learning, run.has_learnt = 0, False, True
        elif run.available is None:
            if run.has_learnt and run.in_data > fixed:
                self._report(run, "stream", state.epoch, fixed, run.in_data)
        elif run.has_matched and 0 < done < run.available and (done == fixed or not run.is_resumed):
            self._report(run, "epoch", state.epoch, done, run.available)
        run.in_epoch, run.is_resumed = 0, False

    def _report(self, run: _Run, what: str, epoch: int, done: int, available: int) -> None:
        run.reports += 1
        if run.reports <= _MOST_REPORTS:
            self._log.add(
                "early_end", what=what, stack=run.stack, epoch=epoch, done=done, available=available
            )


def _batches_in(data: Any) -> int | None:
    """The length of a stream is a guess, and asking for it changes what its loader warns of."""
    return None if is_a(fields(data).get("dataset"), IterableDataset) else length(data)
