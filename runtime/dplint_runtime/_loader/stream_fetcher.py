"""Turns what a stream gives into this rank's batches, in a worker or in the main process."""

from typing import Any

from dplint_runtime._loader.collation import collated_marks
from dplint_runtime._loader.inert import is_inert_collate
from dplint_runtime._loader.plan import Collate, Loaded, Split
from dplint_runtime._loader.rewinding import Rewinder
from dplint_runtime._loader.stream_reader import Layout, Opening, Reader, Undo
from dplint_runtime._random import (
    capture,
    restore,
    seed_globals,
)


class StreamFetcher:
    def __init__(
        self,
        dataset: Any,
        collate: Collate,
        batched: bool,
        layout: Layout,
        undo: Undo,
        *,
        rewinds: bool,
    ) -> None:
        self.dataset = dataset
        self.layout = layout
        self._collate = collate
        self._collate_may_draw = not is_inert_collate(collate)
        self._batched = batched
        self._undo = undo
        self._has_shown_collate = False
        self._reader: Reader | None = None
        self._rewinder = Rewinder(dataset) if rewinds else None

    def __getitem__(self, task: tuple[Split, Opening | None]) -> Loaded | None:
        """One step, or None once this worker's part of the stream has ended."""
        split, opening = task
        if opening:
            self._reader = Reader(self.dataset, opening, self._undo)
            if self._rewinder:
                self._rewinder.begin(opening)
            if opening.sits_out:
                return Loaded(None, 0)
        reader = self._reader
        assert reader is not None
        items = reader.read(split.per_rank if self.layout.by_rank else split.stride)
        if not items:
            if self._rewinder:
                self._rewinder.note(reader.place, None, has_ended=True)
            return None
        if self.layout.by_rank:
            samples = items if split.takes_part(len(items) * split.ranks) else []
        else:
            samples = items[split.rank :: split.ranks] if split.takes_part(len(items)) else []
        step = reader.describe(items, has_batch=bool(samples))
        if rewinder := self._rewinder:
            rewinder.note(reader.place, step.snapshot, has_ended=step.ended)
            step = step._replace(may_skip=rewinder.may_skip)
        if step.rows and not self._has_shown_collate:  # all ranks have read these items
            self._has_shown_collate = True
            marks = collated_marks(self._collate, None, items.copy, split.per_rank)
            step = step._replace(collated=marks)
        batch = self._collated(samples, reader, split.rank) if samples else None
        return Loaded(batch, reader.place, reader.first_mark, step)

    def _collated(self, samples: list[Any], reader: Reader, rank: int) -> Any:
        others = capture() if self._collate_may_draw else None
        try:
            if others:
                seed_globals("collate", reader.seed, rank, reader.place)
            return self._collate(samples if self._batched else samples[0])
        finally:
            restore(others)
