"""Whether a stream keeps its place: a new pass goes on where the last one was left.

A stream that begins anew must not be given the state of a pass that was left, since it would then
begin at that place. So only what a fork sees it do, with no state loaded, counts as proof.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from dplint_runtime._adapters.base import Adapter
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader import snapshots
from dplint_runtime._loader.forks import allow_more_time, in_a_fork, refuse_connections
from dplint_runtime._loader.stream_reader import STATE_DEPTH, Opening
from dplint_runtime._parts import going_on
from dplint_runtime._random import seed_globals
from dplint_runtime._shard import split_by_loader

T = TypeVar("T")

_ITEMS_READ = 16
_FEWEST_ITEMS = 4


class _Read(NamedTuple):
    item: int
    state: int  # after the item


class Trials:
    """Each runs in a fork, and gives None if that fails."""

    def __init__(self, stream: Any, opening: Opening, first_epoch: int | None = None) -> None:
        self._stream, self._opening = stream, opening
        self._first_epoch = first_epoch  # for a stream that has had none
        self._count = 0  # of the items that a fork has read

    def keeps_its_place(self) -> bool | None:
        """Whether two short passes get as far as one that is as long as both."""
        for skips_a_pass in (False, True):  # the stream may be about to end
            whole = self._try(self._one_pass, skips_a_pass)
            if whole is None or len(whole) >= _FEWEST_ITEMS:
                break
        if whole is None:
            return None
        if len(whole) < _FEWEST_ITEMS:  # one that stays at its end keeps its place
            passes = None if whole else self._try(self._two_passes, True, 1)
            return passes == [[], []]
        # An order that moves on by some items in each pass can fit one length, but not two.
        tried = (self._try(self._two_passes, skips_a_pass, n) for n in _lengths(len(whole)))
        lags, is_steady = {0, 1}, True  # a state that is updated after `yield` lags by one item
        for passes in tried:
            if passes is None:
                return None
            first, second = passes
            is_steady &= _items(first) == _items(whole[: len(first)])
            lags = {lag for lag in lags if _goes_on(whole, first, second, lag, is_steady)}
            if not lags:
                return False
        return is_steady or None  # a state may count items that it does not find again

    def goes_back(self, snapshot: Any) -> bool | None:
        """Whether loading has a say in the next items of a stream that is in use."""
        loaded, plain = (self._try(self._from, each, _ITEMS_READ) for each in (snapshot, None))
        return None if loaded is None or plain is None else _items(loaded) != _items(plain)

    def remembers(self, snapshot: Any) -> bool:
        """Whether a stream that begins anew has another next pass after the one that was saved."""
        plain, after = (self._try(self._pass_after, each) for each in (None, snapshot))
        if not plain or not after or after[1] in (plain[1], after[0]):  # a load may stick
            return False
        return plain == self._try(self._pass_after, None)

    def begins_again(self) -> bool:
        """Whether another pass has items, after this one is read to its end, which is near."""

        def after_the_end() -> bool:
            self._read(sys.maxsize)
            return bool(self._read(1))

        return bool(self._try(after_the_end))

    def items_left(self, most: int) -> int | None:
        found = self._try(self._read, most)
        return None if found is None else len(found)

    def _try(self, ask: Callable[..., T], *arguments: Any) -> T | None:
        def trial() -> T:
            refuse_connections()
            return ask(*arguments)

        return in_a_fork(trial, may_write_shared=True)

    def _one_pass(self, skips_a_pass: bool, count: int = _ITEMS_READ) -> list[_Read]:
        if self._first_epoch is not None:
            Adapter(self._stream).set_epoch(self._first_epoch)
        if skips_a_pass:
            self._read(_FEWEST_ITEMS)
        return self._read(count)

    def _two_passes(self, skips_a_pass: bool, count: int) -> list[list[_Read]]:
        first = self._one_pass(skips_a_pass, count)
        Adapter(self._stream).set_epoch(self._opening.reading.epoch)
        return [first, self._read(count)]

    def _pass_after(self, snapshot: Any) -> tuple[list[int], list[int]]:
        """The first items from the snapshot, if there is one, and those of the next pass."""

        def begin(loaded: Any) -> list[int]:
            self._count = 0
            Adapter(self._stream).set_epoch(self._opening.reading.epoch)
            return _items(self._from(loaded, _FEWEST_ITEMS))

        return begin(snapshot) if snapshot else [], begin(None)

    def _from(self, snapshot: Any, count: int) -> list[_Read]:
        if snapshot:
            load(self._stream, snapshot)
        return self._read(count)

    def _read(self, count: int) -> list[_Read]:
        split_by_loader.set(not self._opening.layout.by_rank)
        return list(islice(self._reads(), count))

    def _reads(self) -> Iterator[_Read]:
        seed_globals(self._opening.reading.seed, self._count)
        for item in going_on(iter(self._stream)):
            allow_more_time()
            self._count += 1
            state = fingerprint(self._stream.state_dict(), STATE_DEPTH)
            yield _Read(fingerprint(item), state)
            seed_globals(self._opening.reading.seed, self._count)  # the same draws in each trial


def load(stream: Any, snapshot: Any) -> None:
    stream.load_state_dict(snapshots.unpacked(snapshot)["stream"])


def _lengths(most: int) -> tuple[int, int]:
    return most // 2, most // 2 - 1


def _goes_on(
    whole: list[_Read], first: list[_Read], second: list[_Read], lag: int, is_steady: bool
) -> bool:
    rest = whole[len(first) - lag :][: len(first)]
    if not first or len(second) != len(rest) or first[-1].state == rest[-1].state:
        return False
    return second[-1].state == rest[-1].state and (not is_steady or _items(second) == _items(rest))


def _items(reads: list[_Read]) -> list[int]:
    return [each.item for each in reads]
