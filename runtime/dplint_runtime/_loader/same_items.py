"""Whether this rank's map-style dataset has the same items as rank 0's."""

import copy
from collections.abc import Mapping
from typing import Any

from torch.utils.data import Subset

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.holdings import Holdings, fields_of, probes
from dplint_runtime._loader.noise import first_numbers, is_noise
from dplint_runtime._loader.outside import replace_outside_values
from dplint_runtime._random import PrivateRandomness
from dplint_runtime._warn import warn

REMEDY = (
    "auto_dataloader splits it, so every rank must be given the whole dataset, in the same order. "
    "If it is already split by rank, set `shards_itself = True` on it and it is used as it is."
)
_IF_RANDOM = (
    "If it is made or split at random, call `torch.manual_seed(0)` or the like before that."
)
_SYNTHETIC = (
    "Each rank has made other random numbers for its dataset, and reads only its share of them. "
    "To share one dataset, seed the ranks alike before you make it."
)
_OR_ELSE = "If the ranks do hold the same items, set `shards_itself = False` on it."
_MOST_BYTES_COPIED = 2**24


def other_items(dataset: Any, mine: Holdings, theirs: Holdings) -> str | None:
    """The reason to refuse it, if there is one."""
    tables = [
        path
        for path, marks in mine["tables"].items()
        if _mostly_differ(marks, theirs["tables"].get(path, []))
    ]
    are_slices = any(mine["starts"].get(path) != theirs["starts"].get(path) for path in tables)
    if tables and not are_slices and _is_synthetic(dataset, tables):
        warn(_SYNTHETIC)
        return None
    cause = tables[0] if tables else None
    others = {
        path: value
        for path, value in theirs["settings"].items()
        if mine["settings"].get(path, value) != value
    }
    if others and not cause:
        names = ", ".join(others)
        matters = _changes_samples(dataset, others)
        if matters is None:
            warn(f"The dataset may differ between ranks, since {names} does. {REMEDY} {_OR_ELSE}")
        cause = names if matters else None
    return cause and (
        f"The dataset has other items here than on rank 0 (see {cause}), so splitting it would "
        f"lose some. {REMEDY} {_IF_RANDOM} {_OR_ELSE}"
    )


def _is_synthetic(dataset: Any, paths: list[str]) -> bool:
    """One draw of noise is as good as another. Narrower arrays are its labels, or a split of it."""
    fields = [field for field in fields_of(dataset) if field.path in paths]
    tables = [
        first_numbers(field.value)
        for field in fields
        if not (isinstance(field.holder, Subset) and field.key == "indices")
    ]
    matrices = [table for table in tables if table is not None]
    if not matrices or len(matrices) < len(tables):
        return False
    return is_noise(max(matrices, key=lambda rows: (rows.shape[1], rows.is_floating_point())))


def _mostly_differ(mine: list[int | None], theirs: list[int | None]) -> bool:
    pairs = [pair for pair in zip(mine, theirs, strict=False) if None not in pair]
    return 2 * sum(one != other for one, other in pairs) > len(pairs)


def _changes_samples(dataset: Any, settings: dict[str, Any]) -> bool | None:
    """Tries rank 0's settings on a copy. None if that tells nothing."""
    try:
        own, again, theirs = (_columns(dataset, each) for each in ({}, {}, settings))
        steady = [(a, c) for a, b, c in zip(own, again, theirs, strict=True) if a == b]
    except Exception:  # no copy, a setting out of reach, or rank 0's files are not on this node
        return None
    # Each index is loaded twice in a row. A part tells samples apart if it follows the index.
    agree = {a == c for a, c in steady if a[::2] == a[1::2] and len(set(a)) > 1}
    if len(agree) == 1:
        return False in agree
    return False if own == theirs else None


def _columns(dataset: Any, settings: dict[str, Any]) -> list[tuple[int, ...]]:
    """For each part of a sample, its marks in a few samples."""
    shared = {id(f.value): _stand_in(f.value) for f in fields_of(dataset) if f.is_table}
    twin = copy.deepcopy(dataset, shared)
    fields = {field.path: field for field in fields_of(twin)}
    untried = set(settings) - set(fields)
    for path, holder, key, value, _ in fields.values():
        if path in settings:
            place = holder if isinstance(holder, dict | list) else vars(holder)
            place[key] = type(value)(settings[path])
        elif set(settings) - set(fields):
            untried -= replace_outside_values(value, settings)
    if untried:
        raise LookupError(untried)
    samples = []
    for index in sorted(probes(len(dataset)) * 2):
        with PrivateRandomness("trial").installed():
            samples.append(_parts(twin[index]))
    return list(zip(*samples, strict=True))


def _stand_in(table: Any) -> Any:
    """What a copy of the dataset may write to, where that is cheap."""
    if isinstance(table, list):
        return list(table)
    is_small = getattr(table, "nbytes", _MOST_BYTES_COPIED) < _MOST_BYTES_COPIED
    return copy.deepcopy(table) if is_small else table


def _parts(sample: Any) -> list[int]:
    if isinstance(sample, Mapping):
        sample = tuple(sample.values())
    if isinstance(sample, tuple):
        return [mark for part in sample for mark in _parts(part)]
    return [fingerprint(sample)]
