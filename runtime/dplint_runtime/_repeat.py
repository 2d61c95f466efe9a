"""`repeat`: an endless loader."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from dplint_runtime._callers import lightning_gate
from dplint_runtime._parts import epoch_takers_with_dataset, is_iterable
from dplint_runtime._shard import Shard

T = TypeVar("T")

EMPTY_PASS = "repeat cannot go on: a whole pass over the loader gave no batch."


class Repeat(Generic[T]):
    def __init__(self, loader: Iterable[T]) -> None:
        self.loader = loader
        self._batches: Iterator[T] | None = None
        self._passes = 0

    def __iter__(self) -> "Repeat[T]":
        return self

    def __next__(self) -> T:
        # The first pass may be the empty rest of a resumed epoch, so only a later one is an error.
        if self._batches is None:
            self._batches = iter(self.loader)
        for batch in self._batches:
            return batch
        if (may_start := lightning_gate.get()) and not may_start():
            self._batches = None  # a fetcher is being held back, so this was no pass
            raise StopIteration
        self._passes += 1
        reshuffle(self.loader, self._passes)
        self._batches = iter(self.loader)
        for batch in self._batches:
            return batch
        raise ValueError(EMPTY_PASS)


def reshuffle(loader: object, passes: int) -> None:
    """Move on the epoch of whatever shuffles by it, such as a `DistributedSampler`."""
    if hasattr(loader, "_open_pass"):  # an auto_dataloader, however wrapped, counts its own epochs
        return
    takers = epoch_takers_with_dataset(loader)
    # Read all before setting any, since one `set_epoch` may call another.
    epochs = [getattr(taker, "epoch", None) for taker in takers]
    for taker, epoch in zip(takers, epochs, strict=True):
        taker.set_epoch(epoch + 1 if isinstance(epoch, int) else passes)


def repeat(loader: Iterable[T]) -> Repeat[T]:
    """Iterate over `loader` for ever. Unlike `itertools.cycle`, reshuffle and store nothing."""
    if not is_iterable(loader):
        raise TypeError(f"repeat needs a loader, not {type(loader).__name__}.")
    if isinstance(loader, Repeat):
        return loader
    if loader.is_single_use if isinstance(loader, Shard) else isinstance(loader, Iterator):
        raise TypeError(
            "repeat stores nothing, so it cannot repeat an iterator. "
            "Pass the loader itself, not iter(loader) or a generator."
        )
    return Repeat(loader)
