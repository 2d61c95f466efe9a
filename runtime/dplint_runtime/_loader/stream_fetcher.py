"""Turns what a stream gives into this rank's batches, in a worker or in the main process."""

from typing import Any

from dplint_runtime._loader.collation import collated_marks
from dplint_runtime._loader.inert import is_inert_collate
from dplint_runtime._loader.plan import Collate, Loaded, Split
from dplint_runtime._loader.rewinding import Rewinder, go_on_from_saved_pass
from dplint_runtime._loader.stream_reader import Layout, Opening, Reader, Step, Undo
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
        is_kept: bool,
    ) -> None:
        self.dataset = dataset
        self.layout = layout
        self._collate = collate
        self._collate_may_draw = not is_inert_collate(collate)
        self._batched = batched
        self._undo = undo
        self._has_shown_collate = False
        self._reader: Reader | None = None
        self._is_kept = is_kept  # the next pass reads the same copy of the stream
        self._rewinder: Rewinder | None = None
        self._went_on: bool | None = False
        self._has_shown_end = False

    def __getitem__(self, task: tuple[Split, Opening | None]) -> Loaded | None:
        """One step, or None once this worker's part of the stream has ended."""
        split, opening = task
        if opening:
            self._open(opening)
            if opening.sits_out:
                return Loaded(None, 0)
        reader = self._reader
        assert reader is not None
        items = reader.read(split.per_rank if self.layout.by_rank else split.stride)
        if not items:
            return self._end(reader)
        if self.layout.by_rank:
            samples = items if split.takes_part(len(items) * split.ranks) else []
        else:
            samples = items[split.rank :: split.ranks] if split.takes_part(len(items)) else []
        step = self._noted(reader, reader.describe(items, has_batch=bool(samples)))
        if step.rows and not self._has_shown_collate:  # all ranks have read these items
            self._has_shown_collate = True
            marks = collated_marks(self._collate, None, items.copy, split.per_rank)
            step = step._replace(collated=marks)
        batch = self._collated(samples, reader, split.rank) if samples else None
        return Loaded(batch, reader.place, reader.first_mark, step)

    def _open(self, opening: Opening) -> None:
        self._reader = None  # closes the last pass's iterator
        self._went_on, self._has_shown_end = opening.went_on, False
        if opening.carried:
            self._went_on = go_on_from_saved_pass(self.dataset, opening)
            opening = opening._replace(snapshot=None)
        if self._is_kept and opening.workers_asked:
            self._rewinder = self._rewinder or Rewinder(self.dataset)
            went_on = self._rewinder.begin(opening)
            self._went_on = went_on if opening.left_at else self._went_on
        self._reader = Reader(self.dataset, opening, self._undo)

    def _noted(self, reader: Reader, step: Step) -> Step:
        if self._rewinder:
            self._rewinder.note(reader.place, step.snapshot, has_ended=step.ended)
        return step if self._went_on is False else step._replace(went_on=self._went_on)

    def _end(self, reader: Reader) -> Loaded | None:
        if self._has_shown_end or not self._is_kept:
            return None
        self._has_shown_end = True
        return Loaded(None, reader.place, None, self._noted(reader, reader.describe_end()))

    def _collated(self, samples: list[Any], reader: Reader, rank: int) -> Any:
        others = capture() if self._collate_may_draw else None
        try:
            if others:
                seed_globals("collate", reader.seed, rank, reader.place)
            return self._collate(samples if self._batched else samples[0])
        finally:
            restore(others)
