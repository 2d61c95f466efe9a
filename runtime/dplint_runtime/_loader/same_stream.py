"""Whether the ranks read the same stream, although parts of its items differ between them.

A timestamp or augmentation from an own generator differs, and so does the data of a stream that is
already split. Two things tell them apart: another part that varies and agrees, and a rehearsal in
which all ranks have the same random numbers.
"""

import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import torch

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.noise import is_array, is_noise
from dplint_runtime._loader.peers import OTHER_STREAM, Peers
from dplint_runtime._loader.records import parts_of
from dplint_runtime._loader.rendezvous import ANY_MARK, Tally

ITEMS_JUDGED = 32
_PARTS = 16
_MOST_NUMBERS = 64
_LONGEST_KEY = 256

_PARTS_DIFFER = (
    "Parts of the stream's items differ between ranks. They look like augmentation, timestamps or "
    "synthetic data, so each rank keeps only its share of what it reads. If a generator of the "
    "stream's own also decides which items come, seed it alike on all ranks. Set "
    "`shards_itself` on the stream: True if it already splits by rank and by worker, or else False."
)

Rehearse = Callable[[], list[list[int] | None] | None]
Numbers = list[Any] | None  # the first ones of a part, if it consists of numbers


class Row(NamedTuple):
    marks: list[int]  # of each part of an item
    numbers: list[Numbers]
    serials: list[Numbers]  # the last number in each part that is a short text


def row_of(item: Any, *, with_numbers: bool) -> Row:
    parts = parts_of(item)
    if len(parts) > _PARTS:
        parts[_PARTS - 1 :] = [parts[_PARTS - 1 :]]
    read = parts if with_numbers else []
    return Row(list(map(fingerprint, parts)), list(map(_numbers, read)), list(map(_serial, read)))


def _serial(part: Any) -> Numbers:
    is_key = type(part) is str and len(part) < _LONGEST_KEY
    return list(map(int, re.findall(r"\d+", part)[-1:])) if is_key else None


def _numbers(part: Any) -> Numbers:
    with suppress(Exception):  # a sparse tensor, for one
        if is_array(part) or type(part).__module__ == "numpy":
            part = part.reshape(-1)[:_MOST_NUMBERS].tolist()
    numbers = part[:_MOST_NUMBERS] if type(part) is list else [part]
    return numbers if numbers and set(map(type, numbers)) <= {int, float} else None


class SameStream:
    """One pass in the main process. All ranks vote equally often, and so raise together."""

    def __init__(
        self, peers: Peers, sharding: Sharding, stride: int, rehearse: Rehearse, *, is_resumed: bool
    ) -> None:
        self._rehearse = rehearse
        self._peers = peers
        self._sharding = sharding
        self._steps_judged = -(-ITEMS_JUDGED // stride)
        self._is_resumed = is_resumed
        self._place = self._steps = 0
        self._rows: list[Row] = []  # of the latest step
        self._first_rows: list[Row] = []
        self._differing: set[int] = set()
        self._awaits_verdict = self._has_drawn = False

    def note(self, packed: bytes) -> None:
        self._place, self._rows, has_drawn = pickle.loads(packed)
        self._has_drawn |= has_drawn
        self._first_rows += self._rows[: ITEMS_JUDGED - len(self._first_rows)]

    def vote(self, has_batch: bool, *, abstains: bool) -> Tally:
        return self._vote(self._peers.vote, has_batch, abstains=abstains)

    def compare(self, has_batch: bool, *, abstains: bool) -> None:
        """For ranks that need not keep in step. They wait for each other only at the start."""
        if self._awaits_verdict or not self._steps:
            self._vote(self._peers.vote_in_store, has_batch, abstains=abstains)
        mark = ANY_MARK if abstains else self._mark(has_batch, self._agreeing())
        self._peers.compare("stream", mark, is_last=not has_batch)

    def _vote(
        self, cast: Callable[[bool, int], Tally], has_batch: bool, *, abstains: bool
    ) -> Tally:
        def on(parts: list[int]) -> Tally:
            return cast(has_batch, ANY_MARK if abstains else self._mark(has_batch, parts))

        self._steps += 1
        tally = on(self._agreeing())
        if not tally.marks_agree:
            differing = {part for part in self._agreeing() if not on([part]).marks_agree}
            if not differing or not on([]).marks_agree:
                raise RuntimeError(OTHER_STREAM)
            self._differing |= differing
            self._awaits_verdict = True
        if self._awaits_verdict and (self._steps >= self._steps_judged or not tally.all_have):
            self._awaits_verdict = False
            is_too_late = self._is_resumed and len(self._first_rows) < ITEMS_JUDGED
            verdict = cast(True, ANY_MARK) if is_too_late else cast(*self._judge())
            if not (verdict.all_have and verdict.marks_agree):
                raise RuntimeError(OTHER_STREAM)
            self._sharding.warn_once(_PARTS_DIFFER)
        return tally

    def _agreeing(self) -> list[int]:
        return [part for part in range(_PARTS) if part not in self._differing]

    def _mark(self, has_batch: bool, parts: list[int]) -> int:
        if not has_batch:
            return 1
        marks = (row.marks[part] for row in self._rows for part in parts if part < len(row.marks))
        return hash((self._place, *marks)) % 2**32 + 1

    def _judge(self) -> tuple[bool, int]:
        """Whether the differences can be harmless, and a mark that all ranks must share."""
        rows = self._first_rows
        has_key = has_labels = has_serial = has_hint = False
        others: dict[int, list[Numbers]] = {}
        for part in range(_PARTS):
            marks = [row.marks[part] if part < len(row.marks) else 0 for row in rows]
            numbers = [row.numbers[part] if part < len(row.numbers) else None for row in rows]
            if is_pattern(marks):  # or always the same, as the rank is
                continue
            if part in self._differing:
                others[part] = numbers
            elif len(set(marks)) > 1:
                has_hint = True
                serials = [row.serials[part] if part < len(row.serials) else None for row in rows]
                if _is_count(serials):
                    has_serial = True  # each shard may number its own, so it needs a rehearsal
                    continue
                # Split streams agree too in a count, or in a draw from the same seed.
                is_data = not _is_count(numbers) and not (self._has_drawn and any(numbers))
                has_key |= is_data and len(set(marks)) == len(marks)
                has_labels |= is_data and not self._has_drawn
        has_witness, columns = has_key or has_labels or has_serial, list(others.values())
        looks_harmless = all(map(_are_real, columns)) if has_hint else _are_synthetic(columns)
        if not (has_witness or looks_harmless) or (rehearsed := self._rehearse()) is None:
            return has_key or (has_labels and looks_harmless), ANY_MARK
        unsteady = {min(n, _PARTS - 1) for n, marks in enumerate(rehearsed) if marks is None}
        are_clocks = all(len(each or ()) == 1 for n in unsteady for each in others.get(n, ()))
        telling = [
            marks
            for n, marks in enumerate(rehearsed)
            if min(n, _PARTS - 1) in self._differing and len(set(marks or ())) > 1
        ]
        return has_witness or are_clocks, fingerprint(telling) + 1


def is_pattern(marks: list[int]) -> bool:
    """Like labels that are sorted or go round, which other samples have in the same order."""
    runs = [mark for mark, _ in groupby(marks)]
    is_sorted = len(set(runs)) == len(runs) <= len(marks) // 2
    return is_sorted or any(marks[n:] == marks[:-n] for n in range(1, len(marks) // 2 + 1))


def _is_count(column: list[Numbers]) -> bool:
    if not all(each and len(each) == 1 and type(each[0]) is int for each in column):
        return False
    numbers = [each[0] for each in column if each]
    rises = sum(one < other for one, other in pairwise(numbers))
    return 4 * rises >= 3 * (len(numbers) - 1)  # each worker or file may count for itself


def _are_real(column: list[Numbers]) -> bool:
    return all(column) and any(number % 1 for each in column for number in each or ())


def _are_synthetic(columns: list[list[Numbers]]) -> bool:
    """The widest part is noise. Narrower ones are its labels, unless they number the samples."""
    if not columns or not all(map(all, columns)) or any(map(_is_count, columns)):
        return False
    try:
        tables = [torch.tensor(column, device="cpu") for column in columns]
    except (RuntimeError, TypeError, ValueError):  # ragged, or too large
        return False
    return is_noise(max(tables, key=lambda rows: (rows.shape[1], rows.is_floating_point())))
