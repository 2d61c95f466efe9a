"""Takes a stream that keeps its place to where the loop left the last pass.

A pass from the stream's start that workers have read to its end is followed by a whole one, so that
an epoch which is cut just short does not take turns with its own last few batches.
"""

from collections import deque
from typing import Any

from dplint_runtime._loader import snapshots
from dplint_runtime._loader.keeping import Trials, load
from dplint_runtime._loader.stream_reader import Opening
from dplint_runtime._parts import going_on


class Rewinder:
    """In a persistent worker, which reads ahead of the loop."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._epoch = self._place = 0
        self._has_ended = False
        self._early: dict[int, bytes | None] = {}  # by place; the loader was sent no such snapshot
        self._verdicts: dict[bool, bool | None] = {}  # by whether the epoch stays the same

    def begin(self, opening: Opening) -> bool | None:
        """Whether it was taken back. None if it may skip what was read ahead."""
        left = opening.left_at
        verdict = self._rewind(opening, left) if left and self._place > left["place"] else False
        self._epoch, self._place = opening.reading.epoch, 0
        self._early = {} if opening.place else {0: snapshots.of_idle(self._stream)}
        return verdict

    def note(self, place: int, snapshot: bytes | None, *, has_ended: bool) -> None:
        if snapshot is None and place and not self._place:
            self._early[place] = snapshots.of_idle(self._stream)
        self._place, self._has_ended = place, has_ended

    def _rewind(self, opening: Opening, left: dict[str, Any]) -> bool | None:
        trials, is_same_epoch = Trials(self._stream, opening), opening.reading.epoch == self._epoch
        given = self._early.get(left["place"]) or left["snapshot"]
        if is_same_epoch not in self._verdicts:
            keeps = trials.keeps_its_place()
            is_stuck = keeps and not (given and trials.goes_back(given))
            self._verdicts[is_same_epoch] = None if is_stuck else keeps
        if not (verdict := self._verdicts[is_same_epoch]) or not given:
            return None if verdict else verdict
        if self._has_ended and not left.get("went_on") and trials.items_left(1):
            return False
        load(self._stream, given)
        return True


def go_on_from_saved_pass(stream: Any, opening: Opening) -> bool | None:
    """Whether the opening's snapshot was loaded to go on from. None if it perhaps should be."""
    trials = Trials(stream, opening, first_epoch=max(opening.reading.epoch - 1, 0))
    keeps = trials.keeps_its_place()
    if keeps is False and not (opening.snapshot and trials.remembers(opening.snapshot)):
        return False
    if not keeps or not opening.snapshot:
        return None
    load(stream, opening.snapshot)
    has_ended = opening.carried == "ended"
    ahead = min(opening.reads_ahead, 1) if opening.went_on else opening.reads_ahead
    ahead = 1 if has_ended else ahead
    rest = trials.items_left(ahead) if ahead else None
    if rest is not None and rest < ahead and trials.begins_again():
        deque(going_on(iter(stream)), maxlen=0)  # as the saved run did
        return False
    return not has_ended
