"""Whether this rank's map-style dataset holds the same tables as rank 0's."""

from collections.abc import Sequence
from typing import Any

from torch.utils.data import Subset

from dplint_runtime._loader.holdings import Holdings, fields_of
from dplint_runtime._loader.noise import first_numbers, is_noise
from dplint_runtime._warn import warn

REMEDY = (
    "auto_dataloader splits it, so every rank must be given the whole dataset, in the same order. "
    "If it is already split by rank, set `shards_itself = True` on it and it is used as it is."
)
_IF_RANDOM = (
    "If it is made or split at random, call `torch.manual_seed(0)` or the like before that."
)
_SYNTHETIC = (
    "Each rank has made other random numbers for its dataset, and reads only its share of them. "
    "To share one dataset, seed the ranks alike before you make it. If each rank is to read all of "
    "its own, set `shards_itself = True` on it."
)
OR_ELSE = "If the ranks do hold the same items, set `shards_itself = False` on it."


def other_tables(mine: Holdings, theirs: Holdings) -> list[str]:
    return [
        path
        for path, marks in mine["tables"].items()
        if mostly_differ(marks, theirs["tables"].get(path, []))
    ]


def other_items(dataset: Any, mine: Holdings, theirs: Holdings) -> str | None:
    """The reason to refuse it, if there is one."""
    if not (tables := other_tables(mine, theirs)):
        return None
    are_slices = any(mine["starts"].get(path) != theirs["starts"].get(path) for path in tables)
    if not are_slices and _is_synthetic(dataset, tables):
        warn(_SYNTHETIC)
        return None
    return (
        f"The dataset has other items here than on rank 0 (see {tables[0]}), so splitting it would "
        f"lose some. {REMEDY} {_IF_RANDOM} {OR_ELSE}"
    )


def _is_synthetic(dataset: Any, paths: list[str]) -> bool:
    """One draw of noise is as good as another. Narrower arrays are its labels, or a split of it."""
    fields = [field for field in fields_of(dataset) if field.path in paths]
    tables = [
        first_numbers(field.value)
        for field in fields
        if not (isinstance(field.holder, Subset) and field.key == "indices")
    ]
    matrices = [table for table in tables if table is not None]
    if not matrices or len(matrices) < len(tables):
        return False
    return is_noise(max(matrices, key=lambda rows: (rows.shape[1], rows.is_floating_point())))


def mostly_differ(mine: Sequence[int | None], theirs: Sequence[int | None]) -> bool:
    pairs = [pair for pair in zip(mine, theirs, strict=False) if None not in pair]
    return 2 * sum(one != other for one, other in pairs) > len(pairs)
