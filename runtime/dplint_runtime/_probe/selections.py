"""Follows an index through subsets, concatenations and wrappers to the stored sample."""

from __future__ import annotations

import re
import types
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from torch.utils import data

from . import state
from .checksums import as_numbers, checksum, device_of, fields, is_array
from .parts import is_a, parts_of, size_of
from .sketch import INDEX_BITS
from .wrappers import handed_on

_MOST_MEMBERS = 16
_MOST_ROWS_COPIED = 5_000_000
_TRANSFORM = re.compile(r"(?i)transform|aug|pipeline|tfm|_format_kwargs")

_Follow = Callable[[list[int]], list[int]]


class Selection:
    """A key is the number of a store, followed by an index into that store."""

    def __init__(self, dataset: Any) -> None:
        self.stores: list[int] = []
        self._objects: list[int] = []
        self._transforms: list[int] = []
        self._views: list[int] = []
        self.is_cut_short = False  # an index is not followed to its end, as that costs too much
        self._follow = self._follower(dataset)

    @property
    def is_plain(self) -> bool:
        """Whether each index is that of the stored sample."""
        return not self._views

    def described(self) -> dict[str, Any]:
        return {
            "stores": self.stores[:_MOST_MEMBERS],
            "view": checksum([self.stores, self._views]),
            "is_plain": self.is_plain,
            "is_cut_short": self.is_cut_short,
            "maker": checksum(self._transforms or [self.stores, self._objects]),
        }

    def keys(self, indices: list[int]) -> list[int]:
        try:
            return self._follow(indices) if indices and min(indices) >= 0 else []
        except IndexError:  # the job meets it too, in its own fetch
            return []

    def _follower(self, dataset: Any) -> _Follow:
        lookup, held = getattr(type(dataset), "__getitem__", None), fields(dataset)
        if lookup is data.Subset.__getitem__ and _is_readable(held.get("indices")):
            return self._picking(held["indices"], self._follower(held["dataset"]))
        if lookup is data.ConcatDataset.__getitem__:
            if len(members := held["datasets"]) <= _MOST_MEMBERS:
                return self._joining(held["cumulative_sizes"], [*map(self._follower, members)])
            self.is_cut_short = True
        inner, rows = (isinstance(lookup, types.FunctionType) and handed_on(lookup.__code__)) or (
            "",
            "",
        )
        if _is_dataset(held.get(inner)) and (not rows or _is_readable(held.get(rows))):
            self._note_maker(dataset)
            follow = self._follower(held[inner])
            return self._picking(held[rows], follow) if rows else follow
        if _is_arrows(lookup) and "_data" in held:
            stored, chosen = self._storing(dataset, _of_table(dataset._data)), dataset._indices
            if chosen is None:
                return stored
            if chosen.num_rows <= _MOST_ROWS_COPIED:
                return self._picking(chosen.column(0).to_numpy(), stored)
            self.is_cut_short = True
        return self._storing(dataset, _of_attributes(dataset))

    def _picking(self, rows: Any, inner: _Follow) -> _Follow:
        self._views.append(checksum(as_numbers(list(rows[:32]), True)))
        if is_array(rows):
            return lambda indices: inner(_from_zero(rows[indices].tolist()))
        return lambda indices: inner(_from_zero([rows[index] for index in indices]))

    def _joining(self, ends: list[int], members: list[_Follow]) -> _Follow:
        self._views.append(checksum(ends))
        starts = [0, *ends]

        def follow(indices: list[int]) -> list[int]:
            shares: dict[int, list[int]] = {}
            for index in indices:
                at = bisect_right(ends, index)
                shares.setdefault(at, []).append(index - starts[at])
            return [key for at, share in shares.items() for key in members[at](share)]

        return follow

    def _storing(self, dataset: Any, identity: int) -> _Follow:
        store = identity & 0xFFFFFF
        self.stores.append(store)
        self._note_maker(dataset)
        return lambda indices: [store << INDEX_BITS | index for index in indices]

    def _note_maker(self, dataset: Any) -> None:
        self._objects.append(id(dataset))
        for name, value in fields(dataset).items():
            if _TRANSFORM.search(name):
                held = value.values() if type(value) is dict else [value]
                self._transforms += (id(each) for each in held if callable(each))


def _is_arrows(lookup: Any) -> bool:
    return getattr(lookup, "__module__", "") == "datasets.arrow_dataset"


def _is_dataset(value: Any) -> bool:
    return is_a(value, data.Dataset) or _is_arrows(getattr(type(value), "__getitem__", None))


def _is_readable(rows: Any) -> bool:
    if is_array(rows):
        return rows.ndim == 1 and device_of(rows) is None
    return type(rows) in (list, tuple, range)


def _from_zero(indices: list[Any]) -> list[int]:
    return [index for index in as_numbers(indices, True) if index >= 0]


def _of_table(table: Any) -> int:
    """Selections of one table have different fingerprints."""
    count = table.num_rows
    rows = [table.table.slice(at, 1).to_pylist() for at in (0, count // 2, max(count - 1, 0))]
    return checksum([count, *rows], depth=6)


def _of_attributes(dataset: Any) -> int:
    """Equal in any process for the same data, whatever transform is applied to it."""
    parts = [p for p in parts_of(dataset=dataset) if not _TRANSFORM.search("".join(p.names or ()))]
    held = (part.value for part in parts if part.names and is_a(part.value, types.FunctionType))
    codes = [function.__code__.co_code for function in held]
    return checksum([type(dataset).__name__, size_of(dataset), codes], state.identity(parts))
