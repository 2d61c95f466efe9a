"""Takes a persistent worker's stream back over what it read ahead in a pass that was left."""

import pickle
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from dplint_runtime._adapters.base import Adapter
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader import snapshots
from dplint_runtime._loader.fixed_chance import fix_chance
from dplint_runtime._loader.forks import allow_more_time, in_a_fork
from dplint_runtime._loader.stream_reader import STATE_DEPTH, Opening
from dplint_runtime._parts import going_on
from dplint_runtime._shard import split_by_loader


class _Trial(NamedTuple):
    """How a pass begins."""

    state: int
    item: int | None
    ends: bool


class Rewinder:
    """A stream that begins anew must load nothing, since it would then begin at that place."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._epoch = self._place = 0
        self._has_ended = self._went_on = False
        self._latest: bytes | None = None
        self._early: dict[int, bytes | None] = {}  # by place; the loader was sent no such snapshot
        self._goes_on: dict[bool, bool] = {}  # by whether the epoch stays the same
        self.may_skip = False

    def begin(self, opening: Opening) -> None:
        left, rewinds = opening.left_at, False
        self.may_skip = False
        if left and (ahead := self._place - left["place"]) > 0:
            given = left["snapshot"] or self._early.get(left["place"])
            verdict = self._needs_loading(opening, given, ahead) if given and self._latest else None
            rewinds, self.may_skip = bool(verdict), verdict is None
            if rewinds:
                self._stream.load_state_dict(_state_in(given))
        self._epoch, self._place, self._went_on = opening.reading.epoch, 0, rewinds
        self._latest = self._snapshot()
        self._early = {} if opening.place else {0: self._latest}

    def note(self, place: int, snapshot: bytes | None, *, has_ended: bool) -> None:
        if snapshot is None and place and not self._place:
            snapshot = self._early[place] = self._snapshot()
        self._place, self._has_ended, self._latest = place, has_ended, snapshot or self._latest

    def _snapshot(self) -> bytes | None:
        with suppress(Exception):  # it may have no state before it is opened
            return snapshots.take({"stream": self._stream})
        return None

    def _needs_loading(self, opening: Opening, given: Any, ahead: int) -> bool | None:
        """None if that cannot be told, or if loading would not bring the items back."""
        if pickle.dumps(_state_in(given)) == pickle.dumps(_state_in(self._latest)):
            return False
        is_same_epoch = opening.reading.epoch == self._epoch
        known = self._goes_on.get(is_same_epoch)
        if known is False or (known and (self._went_on or not self._has_ended)):
            return known

        def trial(snapshot: Any = None, more: int = 0) -> _Trial | None:
            return in_a_fork(partial(self._try_pass, opening, snapshot, more))

        if not (plain := trial()) or not (rewound := trial(given, ahead)):
            return None
        if plain.item is None or rewound.ends:
            return plain.item is None  # an epoch that is cut just short is followed by a whole one
        if plain == rewound:
            goes_on = False
        elif plain == (loaded := trial(self._latest)):
            goes_on = True
        elif loaded and loaded.state != plain.state and plain == trial():
            goes_on = False
        else:
            return None
        self._goes_on[is_same_epoch] = goes_on
        return goes_on

    def _try_pass(self, opening: Opening, snapshot: Any, more: int) -> _Trial:
        """For a fork. `ends` tells whether it ends within `more` items after the first."""
        seed = fix_chance(self._stream)
        split_by_loader.set(not opening.layout.by_rank)
        if snapshot:
            self._stream.load_state_dict(_state_in(snapshot))
        seed()
        Adapter(self._stream).set_epoch(opening.reading.epoch)
        items = going_on(iter(self._stream))
        item = next(map(fingerprint, items), None)
        state = fingerprint(self._stream.state_dict(), STATE_DEPTH)
        for _ in islice(items, more):
            allow_more_time()
            more -= 1
        return _Trial(state, item, ends=more > 0)


def _state_in(snapshot: Any) -> Any:
    return snapshots.unpacked(snapshot)["stream"]
