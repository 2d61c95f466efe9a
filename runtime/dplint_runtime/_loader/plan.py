"""What map-style datasets and streams have in common: a pass is a series of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.job import Sharding

Collate = Callable[[Any], Any]


class Loaded(NamedTuple):
    """A batch on its way from a worker. Plain fields only, since it is pinned and moved."""

    batch: Any
    consumed: int  # the position once this batch has been delivered
    checksum: int | None = None


@dataclass(frozen=True)
class Split:
    """A step takes `stride` entries of the shared order and deals them out like cards."""

    rank: int
    ranks: int
    per_rank: int
    # A short last step is dropped, padded so that all ranks get as many entries, dropped only if
    # some rank would get none, or dealt as it is.
    tail: Literal["drop", "pad", "all ranks", "keep"]

    @property
    def stride(self) -> int:
        return self.ranks * self.per_rank

    def takes_part(self, entries: int) -> bool:
        """Whether this rank gets a batch from a step for which `entries` are left."""
        least = {"drop": self.stride, "pad": 1, "all ranks": self.ranks, "keep": self.rank + 1}
        return entries >= least[self.tail]

    def count_steps(self, entries: int) -> int:
        full, rest = divmod(max(entries, 0), self.stride)
        return full + self.takes_part(rest)


class Plan(ABC):
    """How one loader's dataset becomes this rank's batches."""

    kind: str  # what a saved position counts; see `order` in the saved state
    epoch_takers: list[Any]
    already_sharded: bool

    def __init__(
        self, dataset: Any, sharding: Sharding, batch_size: int | None, drop_last: bool
    ) -> None:
        self.dataset = dataset
        self.sharding = sharding
        self.batch_size = batch_size
        self.drop_last = drop_last

    @abstractmethod
    def split(self) -> Split: ...

    @abstractmethod
    def count_steps(self, consumed: int) -> int:
        """This rank's batches from `consumed` on. Raises TypeError if that is unknown."""

    @abstractmethod
    def tasks(self, start: Position, seed: int, ticket: int) -> Iterator[Any]:
        """One request to the fetcher for each step."""

    @abstractmethod
    def fetcher(self, collate: Collate) -> Any:
        """What runs in the workers: `fetcher[task]` loads one step."""

    def batches(self, results: Iterator[Any], start: Position, workers: int) -> Iterator[Loaded]:
        """The batches among what the fetchers returned."""
        return results

    @abstractmethod
    def check_resumable(self, state: Mapping[str, Any], workers: int) -> None:
        """Raise if the saved position cannot be found in this job, with that many workers."""
