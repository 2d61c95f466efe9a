"""The job's dataset, and the indices asked of it, behind the wrappers of a loader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.utils import data

from .checksums import as_numbers
from .parts import is_a


def is_auto_part(part: object) -> bool:
    """Whether it is a part of `auto_dataloader`, whose inner loader has a wrapper for a dataset."""
    return type(part).__module__.startswith("dplint_runtime._loader")


def ends_stream(result: object) -> bool:
    """Whether a fetcher of `auto_dataloader` has no more. It may send the stream's state first."""
    return result is None or getattr(getattr(result, "details", None), "is_end", False) is True


def real_dataset(dataset: Any) -> Any:
    is_wrapper = is_auto_part(dataset) or type(dataset).__name__ == "IterableDatasetShard"
    return real_dataset(dataset.dataset) if is_wrapper else dataset


def index_reader(dataset: Any, is_batch: bool) -> Callable[[Any], list[int]]:
    """Gives the indices that a fetch asks for, as a list of the probe's own. A stream has none."""
    if is_a(real_dataset(dataset), data.IterableDataset):
        return lambda _: []
    if not is_auto_part(dataset):
        return lambda index: as_numbers(index, is_batch)
    if dataset._whole_batches:
        return lambda task: as_numbers(task.entries[0], True)
    return lambda task: as_numbers(task.entries, True)


def length(dataset: Any) -> int | None:
    try:
        return len(dataset)
    except Exception:
        return None
