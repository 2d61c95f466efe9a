"""Takes a stream that keeps its place to where the loop left the last pass.

A stream that begins anew must load nothing, since it would then begin at that place. Forks of the
reading process tell the two apart.
"""

import pickle
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from dplint_runtime._adapters.base import Adapter
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader import snapshots
from dplint_runtime._loader.forks import allow_more_time, in_a_fork
from dplint_runtime._loader.stream_reader import STATE_DEPTH, Opening
from dplint_runtime._parts import going_on
from dplint_runtime._random import seed_globals
from dplint_runtime._shard import split_by_loader


class _Trial(NamedTuple):
    """How a pass begins."""

    state: int  # after the first item
    items: list[int]


class Rewinder:
    """In a persistent worker, which reads ahead of the loop."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._epoch = self._place = 0
        self._has_ended = False
        self._latest: bytes | None = None
        self._early: dict[int, bytes | None] = {}  # by place; the loader was sent no such snapshot
        self._goes_on: dict[bool, bool] = {}  # by whether the epoch stays the same

    def begin(self, opening: Opening) -> bool | None:
        """Whether it was taken back. None if it may skip what was read ahead."""
        left = opening.left_at
        verdict: bool | None = False
        if left and self._place > left["place"]:
            given = self._early.get(left["place"]) or left["snapshot"]
            verdict = self._needs_loading(opening, left, given) if given and self._latest else None
            if verdict:
                self._stream.load_state_dict(_state_in(given))
        self._epoch, self._place = opening.reading.epoch, 0
        self._latest = snapshots.of_idle(self._stream)
        self._early = {} if opening.place else {0: self._latest}
        return verdict

    def note(self, place: int, snapshot: bytes | None, *, has_ended: bool) -> None:
        if snapshot is None and place and not self._place:
            snapshot = self._early[place] = snapshots.of_idle(self._stream)
        self._place, self._has_ended, self._latest = place, has_ended, snapshot or self._latest

    def _needs_loading(self, opening: Opening, left: dict[str, Any], given: Any) -> bool | None:
        if pickle.dumps(_state_in(given)) == pickle.dumps(_state_in(self._latest)):
            return False
        is_same_epoch, went_on = opening.reading.epoch == self._epoch, left.get("went_on", False)
        known = self._goes_on.get(is_same_epoch)
        if known is False or (known and (went_on or not self._has_ended)):
            return known
        ahead = self._place - left["place"]

        def trial(snapshot: Any = None) -> _Trial | None:
            ask = partial(_try_pass, self._stream, opening, snapshot, ahead + 1)
            return in_a_fork(ask, may_write_shared=True)

        if not (plain := trial()) or not (rewound := trial(given)):
            return None
        if not plain.items or len(rewound.items) <= ahead:
            # A pass from the start that is cut just short is followed by a whole one.
            return went_on or not plain.items
        if plain == rewound and hasattr(self._stream, "set_epoch"):
            goes_on = False
        elif plain.items == rewound.items or not (loaded := trial(self._latest)):
            return None  # loading does nothing to a stream that is in use
        elif plain.state == loaded.state:
            goes_on = True
            if plain.items != loaded.items and plain == trial():
                return None  # its state is not all that moves
        elif (again := trial()) and again.state == plain.state:
            goes_on = False
        else:
            return None
        self._goes_on[is_same_epoch] = goes_on
        return goes_on


def go_on_from_saved_pass(stream: Any, opening: Opening) -> bool | None:
    """Load the opening's snapshot if the saved run would have gone on from it. None: unknown."""

    def load() -> None:
        Adapter(stream).set_epoch(max(opening.reading.epoch - 1, 0))
        stream.load_state_dict(_state_in(opening.snapshot))

    def after_leaving(*, loads: bool) -> _Trial:
        split_by_loader.set(not opening.layout.by_rank)
        seed_globals(opening.reading.seed)
        load()
        items = going_on(iter(stream))
        next(items, None)
        snapshot = snapshots.of_idle(stream)
        del items
        return _try_pass(stream, opening, snapshot if loads else None, 1)

    def trial(ask: Any, *arguments: Any, **options: Any) -> Any:
        return in_a_fork(partial(ask, *arguments, **options), may_write_shared=True)

    plain = trial(after_leaving, loads=False)
    if not plain or not (loaded := trial(after_leaving, loads=True)):
        return None
    if plain.state != loaded.state:
        return False
    if not (rest := trial(_try_pass, stream, opening, opening.snapshot, 2)):
        return None
    if len(rest.items) < 2 and not opening.went_on:
        return False  # at its end, a stream that begins anew may start over too
    if rest == trial(_try_pass, stream, opening, None, 2):
        return False
    load()
    return True


def _try_pass(stream: Any, opening: Opening, snapshot: Any, count: int) -> _Trial:
    """For a fork."""
    split_by_loader.set(not opening.layout.by_rank)
    if snapshot:
        stream.load_state_dict(_state_in(snapshot))
    seed_globals(opening.reading.seed)
    Adapter(stream).set_epoch(opening.reading.epoch)
    marks: list[int] = []
    state = 0
    for item in islice(going_on(iter(stream)), count):
        allow_more_time()
        state = state if marks else fingerprint(stream.state_dict(), STATE_DEPTH)
        marks.append(fingerprint(item))
    return _Trial(state, marks)


def _state_in(snapshot: Any) -> Any:
    return snapshots.unpacked(snapshot)["stream"]
