"""Whether a map-style dataset gives this rank the same sample for an index as it gives rank 0.

It shows a split by rank wherever that is kept: in a closure, a connection, a file or a variable.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import torch

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.fixed_chance import fixed_chance
from dplint_runtime._loader.holdings import mark_of
from dplint_runtime._loader.noise import is_array
from dplint_runtime._loader.same_items import OR_ELSE, REMEDY, mostly_differ

SAMPLES_COMPARED = 6
_MOST_PARTS = 16
_MOST_EXACT = 64

# For each part of a sample, its mark in each sample. None if chance decides it, or it is opaque.
Marks = list[list[int] | None]

_OTHER_SAMPLES = (
    "The dataset gives other samples here than on rank 0 for the same indices and the same random "
    f"numbers, so splitting it would lose some. {REMEDY} {OR_ELSE}"
)
UNDECIDED = (
    "The dataset's samples cannot be compared between ranks: they cannot be looked into, or they "
    f"change from one load to the next however the generators are seeded. {REMEDY} {OR_ELSE}"
)


def sample_marks(dataset: Any, load: Callable[[Any], Any], indices: list[Any]) -> Marks:
    """Loads each sample twice, to learn which of its parts follow from the index alone."""
    with fixed_chance(dataset) as seed:

        def parts(index: Any) -> list[int | None]:
            seed()
            with suppress(Exception):  # the pass raises it when it comes to that sample
                return _parts(load(index))
            return []

        first, again = ([parts(index) for index in indices] for _ in range(2))
    marks: Marks = []
    for part in range(max(map(len, first), default=0) or 1):
        one, other = ([s[part] if part < len(s) else 0 for s in each] for each in (first, again))
        is_steady = any(first) and one == other and None not in one
        marks.append([mark or 0 for mark in one] if is_steady else None)
    return marks


def _parts(sample: Any, depth: int = 4) -> list[int | None]:
    if depth and (fields := _fields(sample)):
        return [mark for field in fields[:_MOST_PARTS] for mark in _parts(field, depth - 1)]
    if sample is not None and not fingerprint(sample):
        return [None]
    if is_array(sample) and math.prod(sample.shape) > _MOST_EXACT and "float" in str(sample.dtype):
        # Processors of two makes may round the last bits differently.
        is_tensor = isinstance(sample, torch.Tensor)
        sample = (sample if is_tensor else torch.from_numpy(sample.astype("float32"))).bfloat16()
    return [mark_of(sample) or 0]


def _fields(sample: Any) -> list[Any]:
    """Of a record of any kind. A list of numbers is one part, since its length varies."""
    if isinstance(sample, Mapping):
        return list(sample.values())
    if isinstance(sample, tuple) or (isinstance(sample, list) and any(map(is_array, sample[:1]))):
        return list(sample)
    holds_its_data = hasattr(sample, "tobytes") or hasattr(sample, "to_numpy") or is_array(sample)
    return [] if holds_its_data else list(getattr(sample, "__dict__", {}).values())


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
