"""`shard`: one rank's and one worker's share of a stream."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

from torch.utils.data import IterableDataset, get_worker_info

from dplint_runtime._parts import is_iterable, shards_itself
from dplint_runtime._world import current_world

T = TypeVar("T")

# True while `auto_dataloader` reads a stream that it splits itself.
split_by_loader = ContextVar("split_by_loader", default=False)


class Shard(IterableDataset[T]):
    """A dataset and an iterator at once, so that an `__iter__` can return it."""

    def __init__(self, source: Iterable[T]) -> None:
        self._source = source
        self._as_iterator: Iterator[T] | None = None

    def __iter__(self) -> Iterator[T]:
        return self._as_iterator or self._share()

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
    def is_single_use(self) -> bool:
        return self._as_iterator is not None or isinstance(self._source, Iterator)

    def _share(self) -> Iterator[T]:
        if split_by_loader.get() or self.shards_itself:
            yield from self._source
            return
        world = current_world()
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        # By rank first, so that ranks may have different numbers of workers.
        yield from islice(
            self._source, world.rank + worker * world.size, None, workers * world.size
        )


def shard(iterable: Iterable[T]) -> Shard[T]:
    """Split `iterable` by rank and loader worker, so that each item is seen exactly once.

    Give the result to a `DataLoader`, or use it inside a dataset's `__iter__`. Every process must
    see the items in the same order.
    """
    if not is_iterable(iterable):
        raise TypeError(f"shard needs an iterable, not {type(iterable).__name__}.")
    return iterable if isinstance(iterable, Shard) else Shard(iterable)
