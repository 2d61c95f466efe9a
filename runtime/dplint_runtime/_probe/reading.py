"""One process's part in making the batches of a pass: a worker's, or the loop's own."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from torch.utils.data import IterableDataset

from . import state, streams
from .checksums import checksum, device_of, is_array, leaves, without_overrides
from .datasets import ends_stream, index_reader, is_auto_part, length, real_dataset
from .generators import Generators
from .log import Log
from .memory import Copies
from .models import Models
from .parts import Part, is_a, parts_of
from .patches import After, Patches
from .sketch import Sketch, room_for_one_of
from .targets import Targets

_MOST_SAMPLES = 256
_MOST_STREAM_SAMPLES = 1024  # it has no indices to count by
FETCHES_EXAMINED = 6
_MOST_CHANGES = 64
_FREE_SECONDS = 0.1
_SHARE_OF_TIME = 0.01


class Reader:
    """Checksums the first samples, and examines the first fetches and ever fewer later ones."""

    def __init__(
        self,
        id: str,
        worker: int | None,
        log: Log,
        patches: Patches,
        parts: list[Part],
        ranks: int,
        workers: int = 1,
    ) -> None:
        self._id = id
        self._worker = worker
        self.log = log
        self._patches = patches
        self._parts = parts
        self._fetches = self._samples = self._changes = 0
        self._has_ended = False
        self._generators = Generators()
        self._buffer = state.ReusedBuffer()
        self._ranks = ranks
        self.knows_ranks = False
        self._targets = Targets()
        self._contents: Sketch | None = Sketch(room_for_one_of(ranks * workers))
        self._began, self._spent = time.perf_counter(), 0.0

    def start(self, fetcher: Any, size: int | None, is_persistent: bool) -> None:
        dataset = real_dataset(fetcher.dataset)
        parts, self._parts = self._parts or _parts_of(fetcher), []
        self._is_stream = is_a(dataset, IterableDataset)
        self._most_samples = _MOST_STREAM_SAMPLES if self._is_stream else _MOST_SAMPLES
        self._indices_of = index_reader(fetcher.dataset, fetcher.auto_collation)
        self._size = size
        self._is_preloaded = any(device_of(part.value) for part in parts)
        self._containers = state.Containers(parts)
        self._generators.find(parts)
        self._models = Models(parts)
        self._stores = state.Stores(dataset, parts, size)
        self._is_persistent = is_persistent
        self._copies = Copies([] if self._worker is None else parts)

    def fetch(self, fetcher: Any, index: Any) -> After | None:
        number, self._fetches = self._fetches, self._fetches + 1
        is_examined = number < FETCHES_EXAMINED or number & (number - 1) == 0  # a power of two
        is_recorded = is_examined or self._samples < self._most_samples
        indices = self._indices_of(index)
        if copies := self._copies.before_fetch(number):
            self.log.keep("copies", self._id, worker=self._worker, **copies)
        if not (is_recorded or self._is_stream or self._stores.watches(indices)):
            return None
        event: dict[str, Any] = {}
        with without_overrides():
            entries = self._stores.entries(indices)
            if is_examined:
                self._generators.before_fetch()
                self._buffer.before_fetch()
        is_summed = is_recorded or (self._is_stream and self._contents is not None)
        is_tapped = is_recorded or self._is_stream
        untap = self._tap(fetcher, event, is_examined, is_summed) if is_tapped else None
        is_heard = self._is_stream and number == 0 and self._ranks > 1
        stop_hearing = streams.hear_world_size(self._patches) if is_heard else None
        called = self._models.listen() if self._models and number < FETCHES_EXAMINED else None

        def after(batch: Any, error: BaseException | None) -> None:
            if untap:
                untap()
            if stop_hearing:
                self.knows_ranks |= stop_hearing()
            if called:
                event["models"] = called()
            with without_overrides():
                if number == 0:
                    self._introduce(fetcher)
                is_empty = error is None and is_auto_part(fetcher.dataset) and ends_stream(batch)
                if is_empty or isinstance(error, StopIteration):
                    self._end()
                if error is not None or self._has_ended:
                    return
                if entries:
                    self._note_changes(entries, self._stores.entries(indices))
                if is_examined:
                    event.update(draws=self._generators.draws(), growth=self._containers.growth())
                    event["device"] = next(filter(None, map(device_of, leaves(batch))), None)
                if is_recorded and self._targets.add(batch):
                    self.log.keep("targets", self._id, **self._targets.counted())
                if is_recorded:
                    self._add(
                        "batch", number=number, indices=indices[: self._most_samples], **event
                    )

        return after

    def _tap(
        self, fetcher: Any, event: dict[str, Any], is_examined: bool, is_summed: bool
    ) -> Callable[[], None]:
        """Look at the samples on their way to the collate function, until the result is called."""
        if is_auto_part(fetcher.dataset):
            owner, name = fetcher.dataset, "_collate"
            is_batch = owner._batched or getattr(owner, "_whole_batches", False)
        else:
            owner, name, is_batch = fetcher, "collate_fn", fetcher.auto_collation
        collate = getattr(owner, name)

        def look(samples: Any) -> None:
            # `__getitems__` may return a batch that is already put together.
            is_list = is_batch and type(samples) is list
            listed = samples if is_list else [samples]
            self._samples += len(listed)  # also when a stream is no longer checksummed
            if is_summed:
                with without_overrides():
                    self._look(listed, event, is_examined and is_list)

        setattr(owner, name, self._patches.wrapped(collate, look))
        return lambda: setattr(owner, name, collate)

    def _look(self, samples: list[Any], event: dict[str, Any], is_examined: bool) -> None:
        since = time.perf_counter()
        contents = [checksum(s) for s in (samples if self._is_stream else samples[:_MOST_SAMPLES])]
        event["samples"] = contents[: self._most_samples]
        if self._is_stream:
            self._count(contents, since)
        if not is_examined or not samples:
            return
        event["refilled"] = self._buffer.was_refilled(samples)
        first = list(leaves(samples[0]))
        event["arrays"] = any(getattr(leaf, "ndim", 0) for leaf in first if is_array(leaf))
        moved = [leaf for leaf in first if device_of(leaf)]
        # Rows of a batch that was moved as a whole are views of it.
        if moved and not self._is_preloaded and not _are_rows_of_one(samples):
            event["sample_device"] = device_of(moved[0])

    def _count(self, contents: list[int], since: float) -> None:
        """A stream is counted to its end, unless that would slow the job."""
        if self._contents is not None:
            self._contents.add(contents)
            now = time.perf_counter()
            self._spent += now - since
            if self._spent > _FREE_SECONDS + _SHARE_OF_TIME * (now - self._began):
                self._contents = None

    def _introduce(self, fetcher: Any) -> None:
        dataset, parts = real_dataset(fetcher.dataset), _parts_of(fetcher)
        self._generators.find(parts)  # some are made on first use
        if self._size is None and not self._is_stream:
            self._size = length(dataset)
            self._stores = state.Stores(dataset, parts, self._size)
        self._add(
            "reader",
            size=self._size,
            # Not before the first fetch, which may bring the epoch with it.
            settings=state.settings(parts) if self._is_persistent else {},
            stores=bool(self._stores),
            knows_ranks=self.knows_ranks,
        )

    def _end(self) -> None:
        if self._is_stream and not self._has_ended:
            self._has_ended = True
            is_listed = self._samples <= self._most_samples
            contents = self._contents.packed() if self._contents and not is_listed else None
            self._add("end", samples=self._samples, contents=contents)

    def _note_changes(self, before: dict[Any, state.Entry], after: dict[Any, state.Entry]) -> None:
        for (store, index), was in before.items():
            now = after.get((store, index), was)
            if was.has_changed_to(now) and self._changes < _MOST_CHANGES:
                self._changes += 1
                self._add(
                    "change",
                    store=store,
                    index=index,
                    before=was.checksum,
                    after=now.checksum,
                    loads=now.objects > was.objects,
                )

    def _add(self, event: str, **fields: Any) -> None:
        self.log.add(event, id=self._id, worker=self._worker, **fields)


def _parts_of(fetcher: Any) -> list[Part]:
    wrapper = fetcher.dataset
    collate = wrapper._collate if is_auto_part(wrapper) else fetcher.collate_fn
    return parts_of(dataset=real_dataset(wrapper), collate_fn=collate)


def _are_rows_of_one(samples: list[Any]) -> bool:
    """Whether neighbours share the tensor that they are views of."""
    bases = [
        {id(leaf._base) for leaf in leaves(sample) if device_of(leaf) and leaf._base is not None}
        for sample in samples[:2]
    ]
    return bool(bases[0] & bases[-1])
