"""Whether a `collate_fn` splits each batch by rank, after the loader has split the data.

Such a function shrinks a batch, and makes another one of the same samples on each rank.
"""

import copy
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.fixed_chance import fix_chance
from dplint_runtime._loader.forks import in_a_fork
from dplint_runtime._loader.inert import is_inert_collate
from dplint_runtime._loader.plan import Collate
from dplint_runtime._loader.records import parts_of
from dplint_runtime._parts import length_of

Collated = tuple[int, int]  # marks of some samples, and of what has shrunk in their batch


def collated_marks(
    collate: Collate, dataset: Any, load: Callable[[], list[Any]], size: int
) -> Collated | None:
    """Of a batch of `size` from what `load` gives, with the same random numbers on all ranks."""

    def marks() -> Collated:
        seed = fix_chance((collate, dataset))
        seed()
        samples = list(islice(cycle(load()), size))

        def shrunk(given: list[Any]) -> list[int | None]:
            seed()
            batch = collate([copy.deepcopy(sample) for sample in given])
            parts = [*parts_of(batch), *[batch] * isinstance(batch, list)]
            return [fingerprint(p) if (length_of(p) or size) < size else None for p in parts]

        # A part that does not follow from the samples may be the rank, or the time.
        batches = samples, samples, samples[:1] * size, samples[1:2] * size
        rows = zip(*map(shrunk, batches), strict=False)
        telling = [mark for mark, again, one, other in rows if mark == again and one != other]
        return fingerprint(samples), fingerprint(telling)

    return None if size < 2 or is_inert_collate(collate) else in_a_fork(marks)
