"""What map-style datasets and streams have in common: a pass is a series of steps."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.peers import Peers
from dplint_runtime._parts import length_of

Collate = Callable[[Any], Any]
Run = Callable[[Iterator[Any]], Iterator[Any]]  # has the fetchers answer each task


class Loaded(NamedTuple):
    """A batch on its way from a worker. Plain fields only, since it is pinned and moved."""

    batch: Any
    consumed: int  # the position once this batch has been delivered
    checksum: int | None = None
    details: Any = None  # of a stream's workers, or the marks of samples that ranks compare


class Split(NamedTuple):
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
    needs_equal_parts = False  # it is sharded, and nothing else would keep the ranks in step

    def __init__(self, dataset: Any, sharding: Sharding, batching: Any) -> None:
        self.dataset = dataset
        self.sharding = sharding
        self.batching = batching  # the `BatchSampler` that the loader shows, which may be changed

    @property
    def batch_size(self) -> int | None:
        return None if self.batching is None else operator.index(self.batching.batch_size)

    @property
    def drop_last(self) -> bool:
        return self.batching is not None and bool(self.batching.drop_last)

    def fit(self, workers: int, position: Position) -> None:  # noqa: B027
        """Decide what depends on the job, the number of workers or a loaded state."""

    def dataset_length(self) -> int | None:
        """What a saved state is matched by."""
        return length_of(self.dataset)

    @abstractmethod
    def summary(self) -> Any:
        """What must be the same on all ranks, in JSON's types. None if nothing need be."""

    @abstractmethod
    def objection(self, mine: Any, rank_zeros: Any) -> str | None:
        """Why ranks with these two summaries cannot share the data, if they cannot."""

    @abstractmethod
    def split(self) -> Split: ...

    @abstractmethod
    def count_steps(self, consumed: int) -> int:
        """This rank's batches from `consumed` on. Raises TypeError if that is unknown."""

    @abstractmethod
    def fetcher(self, collate: Collate) -> Any:
        """What runs in the workers: `fetcher[task]` loads one step."""

    @abstractmethod
    def batches(self, run: Run, start: Position, peers: Peers) -> Iterator[Loaded]:
        """One pass."""

    @abstractmethod
    def check_resumable(self, state: Mapping[str, Any], workers: int) -> None:
        """Raise if the saved position cannot be found in this job, with that many workers."""
