"""Follows torch's iterators and fetchers, and gives each its `Pass` or its `Reader`."""

from __future__ import annotations

import multiprocessing
import sys
import threading
import time
import weakref
from typing import Any

from torch.utils.data import get_worker_info

from .averaging import Averaging
from .checksums import without_overrides
from .datasets import ends_stream, is_auto_part
from .iteration import Iteration
from .limit import Limit
from .loaders import MOST_RECORDED_PASSES, Loaders
from .log import Log
from .origins import Origins
from .passes import Pass
from .patches import After, Patches
from .reading import Reader
from .streams import hear_world_size
from .training import Training, world

# Names the probe's entry in an iterator, in a fetcher, and in what a process hands its children.
KEY = f"_{__package__}"


def inheritance() -> dict[str, Any]:
    """multiprocessing gives a copy of this to each new process, under every start method."""
    return multiprocessing.current_process()._config  # type: ignore[attr-defined,no-any-return]


def _close(passes: list[Pass]) -> None:
    passes[0].close()


class Loading:
    """Each public method runs before one of torch's, and gets the same arguments."""

    def __init__(
        self,
        log: Log,
        patches: Patches,
        origins: Origins,
        limit: Limit,
        training: Training,
        averaging: Averaging,
    ) -> None:
        self._log = log
        self._patches = patches
        self._origins = origins
        self._limit = limit
        self._training = training
        self._averaging = averaging
        self._loaders = Loaders(log, origins)
        self._opening = threading.local()  # from `open` to the fetcher that the iterator then makes
        self._fetchers = 0  # a persistent worker makes one for each pass

    def make(self, thing: Any, /, *args: Any, **kwargs: Any) -> After | None:
        if get_worker_info() is not None:
            return None
        return lambda _, error: None if error else self._origins.made(thing)

    def measure(self, loader: Any) -> After | None:
        """A loop that knows the length, as Lightning's does, never asks for a batch too many."""
        if get_worker_info() is not None:
            return None

        def after(length: Any, error: BaseException | None) -> None:
            self._origins.length(loader)[:] = [length] * (error is None)

        return after

    def time_start(self, loader: Any) -> After:
        since = time.perf_counter()

        def after(iterator: Any, error: BaseException | None) -> None:
            if iteration := self._iteration(iterator):
                iteration.current.loader.totals["waited"] += time.perf_counter() - since

        return after

    def _iteration(self, iterator: Any) -> Iteration | None:
        iteration: Iteration | None = getattr(iterator, "__dict__", {}).get(KEY)
        return iteration if iteration and iteration.log is self._log else None

    def open(self, iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        if get_worker_info() is not None:
            self._opening.reader = None  # a loader inside a worker is part of the outer dataset
            return
        known = self._loaders.find(loader)
        iteration = Iteration(loader, known, self._log, self._training, self._origins)
        parts, current = iteration.begin(loader), iteration.current
        vars(iterator)[KEY] = iteration
        weakref.finalize(iterator, self._patches.call, _close, iteration.passes)
        if loader.num_workers:
            is_persistent = bool(loader.persistent_workers)
            for_workers = iteration.first_id, current.size, is_persistent, world()[1]
            inheritance()[KEY] = for_workers if current.is_recorded else None
        else:
            reader = Reader(current.id, None, self._log, self._patches, parts, world()[1])
            self._opening.reader = (reader, current.size, False) if current.is_recorded else None

    def reopen(self, iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        iteration = self._iteration(iterator)
        if iteration and not (args[0] if args else kwargs.get("first_iter", False)):
            iteration.begin(loader)

    def ask(self, iterator: Any) -> After | None:
        iteration = self._iteration(iterator)
        if iteration is None:
            return None
        return lambda index, error: None if error else iteration.ask(index)

    def deliver(self, iterator: Any) -> After | None:
        iteration = self._iteration(iterator)
        if iteration is None:
            return None
        current, since = iteration.current, time.perf_counter()
        current.enter(since)
        self._averaging.stop_listening()
        if 0 < self._limit.batches <= current.loader.totals["batches"]:
            current.close()
            self._limit.stop()
        is_read_ahead = current.staleness is not None and _is_called_by("accelerate.data_loader")

        was_fetching, self._training.is_fetching = self._training.is_fetching, True

        def after(batch: Any, error: BaseException | None) -> None:
            self._training.is_fetching = was_fetching
            if error is not None:
                current.failed(since, error)
            elif is_auto_part(iterator._dataset) and ends_stream(batch):
                current.ran_dry()
            else:
                iteration.delivered(since, is_read_ahead)

        return after

    def make_fetcher(self, fetcher: Any, *args: Any, **kwargs: Any) -> After | None:
        pending = self._next_reader()
        if pending is None:
            return None
        reader, size, is_persistent = pending

        def after(_: Any, error: BaseException | None) -> None:
            with without_overrides():
                reader.start(fetcher, size, is_persistent)
            vars(fetcher)[KEY] = reader

        return after

    def open_stream(self, fetcher: Any, *args: Any, **kwargs: Any) -> After | None:
        """An `__iter__` that is no generator runs now, and not in the first fetch."""
        if world()[1] == 1:
            return None
        stop_hearing = hear_world_size(self._patches)

        def after(_: Any, error: BaseException | None) -> None:
            if stop_hearing() and (reader := vars(fetcher).get(KEY)):
                reader.knows_ranks = True

        return after

    def _next_reader(self) -> tuple[Reader, int | None, bool] | None:
        """From what `open` left on this thread, or else in this worker's parent."""
        if "reader" in vars(self._opening):
            return vars(self._opening).pop("reader")  # type: ignore[no-any-return]
        worker = get_worker_info()
        if worker is None or not (from_parent := inheritance().get(KEY)):
            return None
        first_id, size, is_persistent, ranks = from_parent
        resumed, self._fetchers = self._fetchers, self._fetchers + 1
        if resumed >= MOST_RECORDED_PASSES:
            return None
        name = f"{first_id}.{resumed}"
        reader = Reader(name, worker.id, self._log, self._patches, [], ranks, worker.num_workers)
        return reader, size, is_persistent

    def fetch(self, fetcher: Any, index: Any) -> After | None:
        reader: Reader | None = vars(fetcher).get(KEY)
        return reader.fetch(fetcher, index) if reader and reader.log is self._log else None


def _is_called_by(module: str) -> bool:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_globals.get("__name__") == module
