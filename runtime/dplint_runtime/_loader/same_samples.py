"""Whether a map-style dataset gives this rank the same sample for an index as it gives rank 0.

It shows a split by rank wherever that is kept: in a closure, a connection, a file or a variable.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch.utils.data import Subset, TensorDataset

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.fixed_chance import fix_chance
from dplint_runtime._loader.forks import allow_more_time, in_a_fork
from dplint_runtime._loader.holdings import mark_of
from dplint_runtime._loader.noise import is_array
from dplint_runtime._loader.records import parts_of
from dplint_runtime._loader.same_items import OR_ELSE, REMEDY, mostly_differ

SAMPLES_COMPARED = 6
_MOST_EXACT = 64

# For each part of a sample, its mark in each sample. None if chance decides it, or it is opaque.
Marks = list[list[int] | None]
Round = list[list[int | None]]  # for each sample, the mark of each part

_OTHER_SAMPLES = (
    "The dataset gives other samples here than on rank 0 for the same indices and the same random "
    f"numbers, so splitting it would lose some. {REMEDY} {OR_ELSE}"
)
UNDECIDED = (
    "The dataset's samples cannot be compared between ranks, so it is taken to be the same on all. "
    f"{REMEDY} {OR_ELSE}"
)


def sample_marks(dataset: Any, load: Callable[[Any], Any], indices: list[Any]) -> Marks:
    """Loading may move a cursor, fill a cache or change an array, so a fork does it."""
    inner = dataset
    while type(inner) is Subset:
        inner = inner.dataset
    if type(inner) in (list, tuple, range, TensorDataset) or is_array(inner):
        return _steady_marks(*_rounds(load, indices, seed=lambda: None))

    def load_in_time(index: Any) -> Any:
        allow_more_time()
        return load(index)

    def rounds() -> list[Round] | None:
        return in_a_fork(lambda: _rounds(load_in_time, indices, fix_chance(dataset)))

    if not (first := rounds()):
        return [None]
    marks = _steady_marks(*first)
    if is_undecided(marks) and (again := rounds()):
        return _steady_marks(first[0], again[0])  # a cursor begins at one place in both forks
    return marks


def _rounds(
    load: Callable[[Any], Any], indices: list[Any], seed: Callable[[], None]
) -> list[Round]:
    """Loads each sample twice, to learn which of its parts follow from the index alone."""

    def parts(index: Any) -> list[int | None]:
        seed()
        with suppress(Exception):  # the pass raises it when it comes to that sample
            return list(map(_mark, parts_of(load(index))))
        return []

    return [list(map(parts, indices)) for _ in range(2)]


def _steady_marks(first: Round, again: Round) -> Marks:
    marks: Marks = []
    for part in range(max(map(len, first), default=0) or 1):
        one, other = ([s[part] if part < len(s) else 0 for s in each] for each in (first, again))
        is_steady = 2 * sum(map(bool, first)) > len(first) and one == other and None not in one
        marks.append([mark or 0 for mark in one] if is_steady else None)
    return marks


def _mark(part: Any) -> int | None:
    if part is not None and not fingerprint(part):
        return None
    if is_array(part) and math.prod(part.shape) > _MOST_EXACT and "float" in str(part.dtype):
        # Processors of two makes may round the last bits differently.
        is_tensor = isinstance(part, torch.Tensor)
        part = (part if is_tensor else torch.from_numpy(part.astype("float32"))).bfloat16()
    return mark_of(part) or 0


def is_undecided(marks: Marks) -> bool:
    return None in marks and not any(map(_follows_index, marks))


def other_samples(mine: Marks, rank_zeros: Marks) -> str | None:
    """The reason to refuse the dataset. A part that is the same in all samples may be the rank."""
    for one, other in zip(mine, rank_zeros, strict=False):
        is_telling = _follows_index(one) or _follows_index(other)
        if one and other and is_telling and mostly_differ(one, other):
            return _OTHER_SAMPLES
    return None


def _follows_index(part: list[int] | None) -> bool:
    return len(set(part or ())) > 1
