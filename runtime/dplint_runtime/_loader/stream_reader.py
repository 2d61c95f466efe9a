"""One process's way through one pass of a stream, from its start or from a saved place."""

import copy
import pickle
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from dplint_runtime._adapters.base import Adapter, Reading
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader import snapshots
from dplint_runtime._loader.same_stream import ITEMS_JUDGED, Row, row_of
from dplint_runtime._loader.splitting import Signs, SplitWatch
from dplint_runtime._loader.worker_info import edit_worker_info
from dplint_runtime._parts import going_on, is_whole
from dplint_runtime._random import (
    PrivateRandomness,
    RandomState,
    are_equal,
    capture,
    derive_seed,
    restore,
    seed_and_capture,
    seed_globals,
)
from dplint_runtime._shard import split_by_loader

STATE_DEPTH = 40
_MOST_UNMOVED = 10_000
_MOST_OPAQUE = 8  # at the start of a stream

_OPAQUE = (
    "The stream's items cannot be looked into, so the ranks cannot tell whether they read the same "
    "ones, and splitting it might lose some. If it already splits by rank and by worker, set "
    "`shards_itself = True` on it. If every rank reads all of it, set `shards_itself = False`."
)


class Layout(NamedTuple):
    by_rank: bool  # or else every rank reads the same items, and keeps its share
    workers: int  # that read different parts; at least 1
    adapter: type[Adapter]


class Opening(NamedTuple):
    """Comes with a worker's first task of a pass."""

    layout: Layout
    reading: Reading
    place: int
    ended: bool
    snapshot: Any
    sits_out: bool  # the turn of a later worker comes first
    workers_asked: int
    left_at: dict[str, Any] | None  # where the loop left the last pass, for a persistent worker
    reads_ahead: int  # items, in each worker
    carried: str | None = None  # the snapshot is of an earlier pass, which was "left" or "ended"
    went_on: bool = False  # that pass, or the one that is resumed, began where another was left


class Step(NamedTuple):
    """What a worker says with a batch."""

    worker: int
    has_batch: bool  # a short last step may have nothing for this rank
    ended: bool
    rows: bytes | None  # the place, and the items that the ranks compare, in brief
    snapshot: bytes | None
    signs: Signs | None  # of how the stream splits itself, once there are new ones
    collated: tuple[int, int] | None = None  # marks that show a split in `collate_fn`
    went_on: bool | None = False  # from where the last pass was left. None: perhaps it should have
    is_end: bool = False  # no step: it only brings the state after the pass


class Undo:
    """For a stream that would begin every later pass at the place that was loaded into it."""

    untouched: bytes | None = None  # its state before the first pass
    unloaded: bytes | None = None  # the same, while that may have to be loaded
    after_first_item: int | None = None  # the fingerprint of its state, one item after the place


class Reader:
    """An error of the stream loses nothing that was read before it."""

    def __init__(self, stream: Any, opening: Opening, undo: Undo) -> None:
        layout, reading, info = opening.layout, opening.reading, get_worker_info()
        self._opening = opening
        self._undo = undo
        self._adapter = layout.adapter(stream)
        self._worker = info.id if info else 0
        owner: tuple[int, ...] = (self._worker,) if layout.workers > 1 else ()
        if layout.by_rank:
            owner = (reading.rank, self._worker)
        self.seed = derive_seed("stream", reading.seed, reading.epoch, *owner)
        self.place = 0
        self.first_mark: int | None = None
        self._is_compared = not layout.by_rank and reading.ranks > 1 and not is_whole(stream)
        self._described, self._draws_early = 0, False
        self._items: Iterator[Any] | None = None
        self._pending: list[Any] = []
        self._ended = False
        self._stateful: dict[str, Any] = {}
        self._snapshot: bytes | None = None
        self._state_at_start: bytes | None = None
        self._steps = 0
        self._goes_on = False  # from a snapshot, which tells whether the stream draws
        self._has_drawn = False
        self._has_shown_items = opening.place > 0
        # A worker's generators belong to nobody else.
        self._randomness = None if info else PrivateRandomness()
        if not layout.by_rank:
            edit_worker_info(seed=self.seed)
        self._watch = None
        if layout.adapter is Adapter and (layout.by_rank or opening.workers_asked > 1):
            self._watch = SplitWatch(
                stream,
                is_alone=not layout.by_rank,
                is_at_start=not opening.place and opening.snapshot is None,
            )

    def read(self, count: int) -> list[Any]:
        """The next items; fewer only at the end."""
        token = split_by_loader.set(not self._opening.layout.by_rank)
        try:
            with self._randomness.installed() if self._randomness else nullcontext():
                with self._watch or nullcontext():
                    items = self._read(count)
                if self._watch:
                    self._watch.note(items, has_ended=self._ended)
                return items
        finally:
            split_by_loader.reset(token)

    def _read(self, count: int) -> list[Any]:
        if self._items is None:
            self._items = iter(())  # what is left if opening raises
            self._begin()
        while self.place < self._opening.place and not self._ended:
            self._fill(min(self._opening.place - self.place, count))
            self.place += len(self._pending)
            self._pending = []
        one_before = None
        may_draw = self._has_drawn or not (self._steps or self._goes_on)
        if self._stateful and may_draw and len(self._pending) < count:
            self._fill(count - 1)
            if not self._ended and (self.place or self._pending):
                one_before = snapshots.take(self._stateful)
        self._fill(count)
        items, self._pending = self._pending, []
        self.place += len(items)
        self._steps += 1
        if self._steps == 1 and self._opening.place and self._opening.snapshot is not None:
            self._adapter.forget_position()
        if self._stateful:
            self._snapshot = self._take_snapshot(one_before)
        if self._is_compared and self._described < ITEMS_JUDGED:
            self._draws_early = not are_equal(self._random_state(), self._unused_randomness)
        return items

    def _fill(self, count: int) -> None:
        pending = self._pending
        if self._items is not None and not self._ended and len(pending) < count:
            pending.extend(islice(self._items, count - len(pending)))  # keeps them on an error
            self._ended = len(pending) < count
        if self.place == 0 and pending and self.first_mark is None:
            self.first_mark = fingerprint(pending[0])

    def _begin(self) -> None:
        opening = self._opening
        snapshot = None if opening.snapshot is None else snapshots.unpacked(opening.snapshot)
        self._unused_randomness = seed_and_capture(self.seed)
        self._adapter.set_epoch(opening.reading.epoch)
        is_own = opening.layout.adapter is Adapter
        is_own_state = snapshot and "stream" in snapshot and is_own
        if is_own and not self._undo.untouched and snapshots.is_stateful(self._adapter.stream):
            self._undo.untouched = snapshots.of_idle(self._adapter.stream)
        if is_own_state:
            self._undo.unloaded = self._undo.untouched
        is_sought = snapshot is not None and "is_sought" in snapshot
        if snapshot is not None and not is_sought and (opening.ended or not opening.place):
            self._carry_over(snapshot)
            self.place, snapshot = opening.place, None
        if snapshot is None:
            self._ended = opening.ended
            if not self._ended:
                self._open_at_start()
            return
        try:
            self._open_at(snapshot, is_sought=is_sought, is_own_state=bool(is_own_state))
        except self._adapter.state_errors:
            self._adapter.forget_position()
            self.place, self._has_drawn, self._goes_on = 0, False, False
            seed_globals(self.seed)
            self._open({})

    def _open_at(self, snapshot: dict[str, Any], *, is_sought: bool, is_own_state: bool) -> None:
        self.place = self._opening.place
        self._has_drawn, self._goes_on = "random" in snapshot, not is_sought
        if "one_before" in snapshot:
            if self._replays_last_item(snapshot):
                restore(snapshot["random"])
                return
            seed_globals(self.seed)
        self._open(snapshot)
        if is_sought:
            seed_globals(self.seed, self.place)  # or the epoch's first numbers would come again
        elif "one_before" not in snapshot:
            restore(snapshot.get("random"))
        if is_own_state or self._adapter.state_errors:
            self._fill(1)
        if is_own_state:
            self._undo.after_first_item = self._state_mark()

    def _state_mark(self) -> int:
        return fingerprint([part.state_dict() for part in self._stateful.values()], STATE_DEPTH)

    def _open_at_start(self) -> None:
        self._open({})
        unloaded, self._undo.unloaded = self._undo.unloaded, None
        if unloaded is None:
            return
        self._fill(1)
        if self._ended or self._state_mark() == self._undo.after_first_item:
            self._pending, self._ended, self.first_mark = [], False, None
            seed_globals(self.seed)
            self._adapter.stream.load_state_dict(snapshots.unpacked(unloaded)["stream"])
            self._adapter.set_epoch(self._opening.reading.epoch)
            self._open({})

    def _carry_over(self, snapshot: dict[str, Any]) -> None:
        """Load the state after a whole pass, which may mean either its end or the next start."""
        if "stream" not in snapshot or self._adapter.state_is_position:
            return
        stream = self._adapter.stream
        stream.load_state_dict(copy.deepcopy(snapshot["stream"]))
        if self._is_at_a_start(fingerprint(snapshot["stream"], STATE_DEPTH)):
            stream.load_state_dict(snapshot["stream"])
        self._adapter.set_epoch(self._opening.reading.epoch)
        seed_globals(self.seed)

    def _is_at_a_start(self, loaded: int) -> bool:
        """A state that stays as it is until the stream ends names its last shard."""
        stream, count = self._adapter.stream, 0
        for _ in islice(going_on(self._adapter.open(self._opening.reading)), _MOST_UNMOVED):
            count += 1
            if fingerprint(stream.state_dict(), STATE_DEPTH) != loaded:
                return True
        has_moved = count and fingerprint(stream.state_dict(), STATE_DEPTH) != loaded
        return bool(has_moved) or count == _MOST_UNMOVED

    def _replays_last_item(self, snapshot: dict[str, Any]) -> bool:
        """What a stream draws as it opens, say to shuffle files, needs the pass's first numbers.

        Its next item needs the saved ones, so the item before is read again to part the two.
        """
        self._open(snapshot["one_before"])
        next(self._items or iter(()), None)
        self._undo.after_first_item = self._state_mark()
        return all(
            fingerprint(part.state_dict(), STATE_DEPTH)
            == fingerprint(snapshot.get(name), STATE_DEPTH)
            for name, part in self._stateful.items()
        )

    def _open(self, snapshot: dict[str, Any]) -> None:
        stream = self._adapter.stream
        if "stream" in snapshot:
            stream.load_state_dict(snapshot["stream"])
        items = self._adapter.open(self._opening.reading)
        self._stateful = snapshots.stateful_parts(stream, items)
        is_doubted = self._stateful and not snapshot and not self._adapter.state_is_position
        self._state_at_start = snapshots.take(self._stateful) if is_doubted else None
        if "iterator" in snapshot:
            self._stateful["iterator"].load_state_dict(snapshot["iterator"])
        self._items = going_on(items)

    def _take_snapshot(self, one_before: bytes | None) -> bytes | None:
        if self._state_at_start and not self._ended:
            if snapshots.take(self._stateful) == self._state_at_start:
                return None  # it has not moved, so it names no position
            self._state_at_start = None
        random = self._random_state()
        self._has_drawn = self._has_drawn or not are_equal(random, self._unused_randomness)
        if not self._has_drawn:
            return snapshots.take(self._stateful)
        if one_before:
            return snapshots.take(self._stateful, random=random, one_before=one_before)
        is_first = self._steps == 1 and not self._goes_on
        return None if is_first else snapshots.take(self._stateful, random=random)

    def _random_state(self) -> RandomState:
        """At the end of a read."""
        return self._randomness.pause() if self._randomness else capture()

    def describe_end(self) -> Step:
        return Step(self._worker, False, True, None, self._snapshot, None, is_end=True)

    def describe(self, items: list[Any], *, has_batch: bool) -> Step:
        packed = None
        if self._is_compared:
            is_early = self._described < ITEMS_JUDGED
            looked_at = items if is_early else items[:1]
            rows: list[Row] = [
                row_of(item, with_numbers=self._described + number < ITEMS_JUDGED)
                for number, item in enumerate(looked_at)
            ]
            self._described += len(rows)
            self._has_shown_items |= any(any(row.marks) for row in rows)
            if not self._has_shown_items and (self.place >= _MOST_OPAQUE or self._ended):
                raise RuntimeError(_OPAQUE)
            packed = pickle.dumps((self.place, rows, self._draws_early))
        signs = self._watch.new_signs() if self._watch else None
        return Step(self._worker, has_batch, self._ended, packed, self._snapshot, signs)
