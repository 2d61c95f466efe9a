"""Which loader of the job this is. One that is built anew for each epoch stays the same one."""

from __future__ import annotations

import types
import weakref
from collections.abc import Callable
from typing import Any

from torch.utils import data

from . import sites, state
from .checksums import as_numbers, checksum
from .datasets import real_dataset
from .log import Log
from .origins import Origins
from .parts import is_a, parts_of, size_of
from .samplers import samplers_of
from .training import world

MOST_RECORDED_PASSES = 8
_ENOUGH_REAL_PASSES = 4
_MOST_LOADERS_PER_SITE = 8
_INDICES_COMPARED = 256
_LARGEST_SUBSET_READ = 2_000_000
_RUN_FOR_SAMPLES = (".__call__", ".forward", ".__getitem__", ".__iter__", ".func")


def _reference(value: Any) -> Callable[[], Any] | None:
    try:
        return weakref.ref(value)
    except TypeError:
        return None


class Loader:
    """All the loaders that one line of the job makes for one dataset, one after another."""

    def __init__(
        self, id: str, dataset: Any, part: tuple[int, ...], number: int, made: int
    ) -> None:
        self.id = id
        self.part = part
        self.number = number  # of its first loader
        self.made = made  # how many things there were when that one was first read
        self.totals = {"epochs": 0, "batches": 0, "waited": 0.0, "worked": 0.0}
        self.passes = 0
        self.recent_passes = self.real_passes = 0  # since a checkpoint was last loaded
        self.is_counted_only = False
        self._restores = 0
        self.has_failed = False
        self._dataset = _reference(dataset)
        self._likeness = _likeness(dataset)

    def reads(self, dataset: Any) -> bool:
        return self._dataset() is dataset if self._dataset else self._likeness == _likeness(dataset)

    def begin_pass(self, restores: int) -> bool:
        """Whether it is to be recorded, as the first are, and the first after a restore."""
        if restores != self._restores:
            self._restores, self.recent_passes, self.real_passes = restores, 0, 0
        self.passes += 1
        self.recent_passes += 1
        is_early = self.recent_passes <= MOST_RECORDED_PASSES
        return is_early and self.real_passes < _ENOUGH_REAL_PASSES and not self.is_counted_only


def _likeness(dataset: Any) -> tuple[Any, ...]:
    return id(dataset), type(dataset), size_of(dataset)


class Loaders:
    def __init__(self, log: Log, origins: Origins) -> None:
        self._log = log
        self._origins = origins
        self._by_stack: dict[tuple[sites.Site, ...], list[Loader]] = {}
        self._count = 0

    def find(self, loader: Any) -> Loader:
        stack = self._origins.stack(loader)
        dataset = real_dataset(loader.dataset)
        alike = self._by_stack.setdefault(tuple(stack), [])
        number, part = self._origins.number(loader), _part(loader)
        readers = [each for each in alike if each.reads(dataset)]
        same = [each for each in readers if each.number == number]
        # One that was there before another was read stands beside it, and does not replace it.
        replaced = [each for each in readers if each.made < number]
        if len(readers) > 1:
            replaced = [each for each in replaced if each.part == part]
        if same or replaced:
            return (same or replaced)[0]
        if len(alike) == _MOST_LOADERS_PER_SITE:
            alike[-1].is_counted_only = True
            self._log.keep("crowd", alike[-1].id)
            return alike[-1]
        self._count += 1
        name = f"{self._log.name}/{self._count}"
        alike.append(Loader(name, dataset, part, number, self._origins.count))
        inner = dataset
        while is_a(inner, data.Subset):
            inner = inner.dataset
        self._log.add(
            "loader",
            id=alike[-1].id,
            stack=stack,
            ingredients=self._origins.of_ingredients(loader),
            ordinal=len(alike),
            dataset=type(inner).__name__,
            method=sites.of_method(inner, "__getitem__", "__iter__", "get") or _transform(inner),
            stream=is_a(dataset, data.IterableDataset),
            split=_split(dataset),
            **_subset(dataset) if world()[1] > 1 else {},
        )
        return alike[-1]


def _part(loader: Any) -> tuple[int, ...]:
    """Tells apart the parts of a dataset that subset samplers take, whatever their order."""
    for sampler in samplers_of(loader):
        indices: Any = sampler.indices if type(sampler) is data.SubsetRandomSampler else ()
        size = len(indices) if type(indices) is range else size_of(indices)
        if size and size <= _LARGEST_SUBSET_READ:
            return size, sum(as_numbers(indices, True))
    return ()


def _transform(dataset: Any) -> sites.Site | None:
    """The nearest function of the user's that a library's dataset runs."""
    for path, value, _, names in parts_of(dataset=dataset):
        if is_a(value, types.FunctionType):
            is_run = names is not None or path.endswith(_RUN_FOR_SAMPLES)
            if is_run and sites.is_users(value.__code__.co_filename):
                return sites.of_code(value.__code__)
    return None


def _split(dataset: Any) -> int | None:
    """A checksum of the indices of a subset that was drawn at random."""
    if not is_a(dataset, data.Subset) or size_of(dataset.indices) is None:
        return None
    head = as_numbers(dataset.indices[:32], True)
    return checksum(head) if head != sorted(head) else _split(dataset.dataset)


def _subset(dataset: Any) -> dict[str, Any]:
    """What a subset is taken from, and which of the first samples there it holds."""
    indices: Any = dataset.indices if is_a(dataset, data.Subset) else None
    size = len(indices) if type(indices) is range else size_of(indices)
    if size is None:
        return {}
    if size > _LARGEST_SUBSET_READ:
        return {"is_subset_unread": True}
    numbers = as_numbers(indices, True)
    return {
        "source": state.identity(parts_of(dataset=dataset.dataset)),
        "held": sorted({index for index in numbers if 0 <= index < _INDICES_COMPARED}),
    }
