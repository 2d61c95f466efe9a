"""`shard`: one rank's and one worker's share of a stream."""

import inspect
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, Generic, TypeVar

from torch.utils.data import IterableDataset, get_worker_info

from dplint_runtime._adapters import adapter_for
from dplint_runtime._adapters.base import Adapter
from dplint_runtime._adapters.datapipes import DataPipe
from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._parts import is_iterable, shards_itself
from dplint_runtime._world import World, current_world

T = TypeVar("T")

_MOST_KEPT = 256

# True while `auto_dataloader` reads a stream that it splits itself.
split_by_loader = ContextVar("split_by_loader", default=False)
# Set by `auto_dataloader` to hear of what is split, so that it can compare the readers' orders.
before_split: ContextVar[Callable[[Any], None] | None] = ContextVar("before_split", default=None)


class Shard(IterableDataset[T]):
    """A dataset and an iterator at once, so that an `__iter__` can return it."""

    def __init__(self, source: Iterable[T]) -> None:
        self._source = source
        self._as_iterator: Iterator[T] | None = None

    def __iter__(self) -> Iterator[T]:
        return self._as_iterator or _Share(self._source)

    def __next__(self) -> T:
        self._as_iterator = iter(self)
        return next(self._as_iterator)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._source, "set_epoch"):
            self._source.set_epoch(epoch)

    @property
    def shards_itself(self) -> bool:
        return shards_itself(self._source)

    @property
    def source(self) -> Iterable[T]:
        return self._source

    @property
    def is_of_a_library(self) -> bool:
        return _library_of(self._source) is not None

    @property
    def is_single_use(self) -> bool:
        return self._as_iterator is not None or isinstance(self._source, Iterator)


def _library_of(source: object) -> Adapter | None:
    """Of a stream that splits itself wherever it is read. A data pipe waits to be told."""
    if not isinstance(source, IterableDataset):
        return None
    adapter = adapter_for(source)
    return None if type(adapter) in (Adapter, DataPipe) else adapter


class _Share(Generic[T]):
    """Unlike a generator or `islice`, it goes on after the source has raised."""

    def __init__(self, source: Iterable[T]) -> None:
        self._source = source
        self._items: Iterator[T] | None = None
        self._passed_over: list[T] | None = []  # until this process has had an item

    def _open(self) -> Iterator[T]:
        self._to_skip, self._readers = 0, 1
        if not split_by_loader.get() and not shards_itself(self._source):
            world, info = current_world(), get_worker_info()
            worker, workers = (info.id, info.num_workers) if info else (0, 1)
            if library := _library_of(self._source):
                if library.by_worker:
                    worker, workers = 0, 1
                if library.by_rank:
                    world = World()
            # By rank first, so that ranks may have different numbers of workers.
            self._to_skip, self._readers = world.rank + worker * world.size, workers * world.size
            if self._readers > 1 and (listener := before_split.get()):
                listener(self._source)
        return iter(self._source)

    def __iter__(self) -> "_Share[T]":
        return self

    def __next__(self) -> T:
        if self._items is None:
            self._items = self._open()
        try:
            # An item that raises takes its place too, so that all readers go on counting alike.
            while self._to_skip:
                self._to_skip -= 1
                item = next(self._items)
                if self._passed_over is not None and len(self._passed_over) < _MOST_KEPT:
                    self._passed_over.append(item)
            self._to_skip = self._readers - 1
            item = next(self._items)
        except StopIteration:
            passed_over, self._passed_over = self._passed_over, None
            if passed_over is not None and self._readers > 1:
                _empty_shares.add(passed_over, self._readers)
            raise
        self._passed_over = None
        _empty_shares.in_a_row = 0
        return item


class _EmptyShares:
    """Tells an endless loop around an empty share, which would spin, from a finite one."""

    MOST = 1_000_000
    MOST_ALIKE = 50_000
    MOST_SECONDS_ALIKE = 30

    def __init__(self) -> None:
        self.in_a_row = 0
        self._fetch: FrameType | None = None
        self._alike: dict[int, tuple[int, float]] = {}  # how often, and since when

    def add(self, items: list[Any], readers: int) -> None:
        fetch = _current_fetch()
        if not self.in_a_row or fetch is not self._fetch:
            self.in_a_row, self._fetch, self._alike = 0, fetch, {}
        self.in_a_row += 1
        if len(self._alike) > 1000:
            self._alike.clear()
        key, now = sum(map(fingerprint, items)), time.monotonic()  # in any order
        times, since = self._alike.get(key, (0, now))
        self._alike[key] = times + 1, since
        is_stalled = fetch is not None and times > 20 and now - since > self.MOST_SECONDS_ALIKE
        if is_stalled or times >= self.MOST_ALIKE or self.in_a_row > self.MOST:
            self.in_a_row = 0
            raise RuntimeError(
                f"shard() is given fewer items than its {readers} readers (ranks times workers) "
                "again and again, so this one would wait for ever. Use fewer workers, split the "
                "data into more files, or shard the samples instead of the files."
            )


_empty_shares = _EmptyShares()


def _current_fetch() -> FrameType | None:
    """The call in which a `DataLoader` is waiting for one batch."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "torch.utils.data._utils.fetch":
        frame = frame.f_back
    return frame


def shard(iterable: Iterable[T]) -> Shard[T]:
    """Split `iterable` by rank and loader worker, so that each item is seen exactly once.

    Give the result to a `DataLoader`, or use it inside a dataset's `__iter__`. Every process must
    see the items in the same order.
    """
    if not is_iterable(iterable):
        raise TypeError(f"shard needs an iterable, not {type(iterable).__name__}.")
    return iterable if isinstance(iterable, Shard) else Shard(iterable)
