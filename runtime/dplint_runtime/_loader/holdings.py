"""What a map-style dataset holds, in brief. It is found without loading a sample."""

import os
import weakref
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypedDict

import torch

from dplint_runtime._adapters.base import is_from
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._parts import length_of

_PROBES = 8
_MOST_FIELDS = 1000
_MOST_ENTRIES = 64
_MOST_BYTES = 4096
_PLAIN = (int, float, str, PurePath)


class Holdings(TypedDict):
    tables: dict[str, list[int | None]]  # marks of a few rows; None for one that is blank
    starts: dict[str, int]  # where each array begins in the one that it is a slice of


class Field(NamedTuple):
    path: str
    holder: Any
    key: Any
    value: Any
    is_table: bool  # it has a row for each sample, or for each file


def holdings_of(dataset: Any) -> Holdings:
    found = Holdings(tables={}, starts={})
    for field in fields_of(dataset):
        with suppress(Exception):  # the caller's objects may refuse anything
            if field.is_table:
                found["tables"][field.path] = _marks_at_first_sight(field)
                found["starts"][field.path] = _start(field.value)
    return found


def _start(table: Any) -> int:
    if isinstance(table, torch.Tensor):
        return int(table.storage_offset())
    if is_from(table, "numpy", "ndarray") and is_from(table.base, "numpy", "ndarray"):
        return int(table.ctypes.data - table.base.ctypes.data)
    return 0


def fields_of(dataset: Any) -> Iterator[Field]:
    """Goes through containers and inner datasets, but not transforms, models or the like."""
    waiting: deque[tuple[str, Any, Any, Any, int]] = deque()
    waiting.append(("dataset", None, None, dataset, length_of(dataset) or 1))
    entered = set()
    for _ in range(_MOST_FIELDS):
        if not waiting:
            return
        path, holder, key, value, samples = waiting.popleft()
        is_table = _is_table(value, samples)
        yield Field(path, holder, key, value, is_table)
        if is_table or _is_setting(value) or id(value) in entered:
            continue
        entered.add(id(value))
        if isinstance(value, dict | list | tuple):
            if len(value) <= _MOST_ENTRIES:
                items = value.items() if isinstance(value, dict) else enumerate(value)
                waiting += [(f"{path}[{k!r}]", value, k, item, samples) for k, item in items]
        elif hasattr(type(value), "__getitem__") and not isinstance(value, torch.nn.Module):
            if isinstance(value, torch.utils.data.Dataset):
                with suppress(Exception):
                    samples = min(samples, length_of(value) or samples)
            inner = getattr(value, "__dict__", {})
            waiting += [(f"{path}.{k}", value, k, item, samples) for k, item in inner.items()]


def probes(length: int) -> list[int]:
    """Spread out, and with no common step that a pattern in the data could follow."""
    return [int(length * (number * 0.618034 % 1)) for number in range(1, _PROBES + 1)]


def _is_table(value: Any, samples: int) -> bool:
    if isinstance(value, str):
        return len(value) >= max(samples, _MOST_BYTES)
    if isinstance(value, list | tuple):
        return len(value) >= samples or (len(value) > 0 and _is_file(value[0]))
    if isinstance(value, torch.Tensor) or is_from(value, "numpy", "ndarray"):
        return bool(value.ndim and len(value) >= samples)
    return (
        isinstance(value, range)
        or is_from(value, "datasets", "Dataset")
        or is_from(value, "pandas", "DataFrame", "Series")
    ) and len(value) >= samples


def _is_setting(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) <= _MOST_FIELDS and all(isinstance(item, _PLAIN) for item in value)
    return isinstance(value, _PLAIN)


_seen: dict[int, dict[Any, tuple[int, list[int | None]]]] = {}


def _marks_at_first_sight(field: Field) -> list[int | None]:
    """A cache or a count for each sample comes to differ as the ranks load their shares."""
    known = _seen.get(id(field.holder), {})
    if not known:
        with suppress(TypeError):
            weakref.finalize(field.holder, _seen.pop, id(field.holder), None)
            _seen[id(field.holder)] = known
    table, marks = known.get(field.key, (None, []))
    if table != (identity := hash((id(field.value), len(field.value)))):
        marks = list(map(mark_of, _rows(field.value)))
        known[field.key] = identity, marks
    return marks


def _rows(table: Any) -> list[Any]:
    places = probes(len(table))
    if is_from(table, "datasets", "Dataset"):
        return list(table.with_format("arrow")[places].to_pylist())  # not decoded or transformed
    if is_from(table, "pandas", "DataFrame", "Series"):
        return list(table.iloc[places].to_numpy().tolist())
    return [table[place] for place in places]


def mark_of(row: Any, depth: int = 3) -> int | None:
    if isinstance(row, torch.Tensor) or is_from(row, "numpy", "ndarray", "number"):
        if not row.any():
            return None
        return fingerprint(row.cpu() if isinstance(row, torch.Tensor) else row)
    if row is None or (isinstance(row, int | float) and not row):
        return None
    if _is_file(row):  # each node may have its copy in another place
        with Path(row).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(max(size - _MOST_BYTES, 0) // 2)
            return zlib.crc32(file.read(_MOST_BYTES), size % 2**32)
    if depth and isinstance(row, dict | list | tuple):
        items = list(row.values() if isinstance(row, dict) else row)[:_MOST_ENTRIES]
        marks = [mark_of(item, depth - 1) for item in items]
        return fingerprint([mark or 0 for mark in marks]) if any(marks) else None
    return fingerprint(row, 3)


def _is_file(value: object) -> bool:
    """`Path.is_file` would raise on a long text."""
    return isinstance(value, str | PurePath) and os.path.isfile(value)  # noqa: PTH113
