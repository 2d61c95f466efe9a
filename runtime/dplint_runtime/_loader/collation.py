"""Whether a `collate_fn` splits each batch by rank, after the loader has split the data."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.fixed_chance import fix_chance
from dplint_runtime._loader.forks import in_a_fork
from dplint_runtime._loader.plan import Collate
from dplint_runtime._loader.records import parts_of
from dplint_runtime._parts import length_of

_SAMPLES_PER_RANK = 8
_SPLITS_AGAIN = (
    "collate_fn keeps only one rank's part of each batch, but auto_dataloader has already split "
    "the data, so the other parts would be lost. Let it keep the whole batch. If every rank is "
    "meant to read all of the data, set `shards_itself = True` on the dataset, and pass "
    "scale=False."
)


class CheckedCollate:
    """Looks at the first batch. Only one that has shrunk by the number of ranks costs a fork."""

    def __init__(self, collate: Collate, ranks: int) -> None:
        self.__wrapped__, self._ranks = collate, ranks
        self._has_looked = False

    def __call__(self, samples: Any) -> Any:
        if self._has_looked or type(samples) is not list or len(samples) < 2:
            return self.__wrapped__(samples)
        self._has_looked = True
        shares, first = self._shares(samples), samples[: _SAMPLES_PER_RANK * self._ranks]
        batch = self.__wrapped__(samples)
        sized = [*parts_of(batch), *[batch] * isinstance(batch, list)]
        has_shrunk = not shares.isdisjoint(map(length_of, sized))
        if has_shrunk and in_a_fork(partial(self._uses_a_share, first)):
            raise ValueError(_SPLITS_AGAIN)
        return batch

    def _shares(self, samples: list[Any]) -> set[int]:
        return {len(samples) // self._ranks, -(-len(samples) // self._ranks)} - {0}

    def _uses_a_share(self, samples: list[Any]) -> bool:
        """It goes by the place. A filter goes by the sample, and packing uses them all."""
        seed = fix_chance(self.__wrapped__)

        def mark(place: int, other: int) -> int:
            seed()
            changed = copy.deepcopy([*samples[:place], samples[other], *samples[place + 1 :]])
            return fingerprint(parts_of(self.__wrapped__(changed)))

        def used(others: Iterable[int]) -> list[int]:
            return [p for p in places if any(mark(p, other) != unchanged for other in others)]

        places, unchanged = range(len(samples)), mark(0, 0)
        if len(set(map(fingerprint, samples))) < len(samples):
            return False  # putting a sample in the place of its like would show nothing
        return len(used([0, 1, *used([0, 1])[:1]])) in self._shares(samples)
