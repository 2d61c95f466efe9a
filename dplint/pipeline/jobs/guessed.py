"""Classes that are taken for datasets although no loader is seen to use them."""

from __future__ import annotations

from dplint.pipeline.data.datasets import Dataset, has_dataset_base, objects_of
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.classes import family_of
from dplint.semantics.values import Instance


def is_guessed(dataset: Dataset) -> bool:
    """Only its name says that it is a dataset. It may be a reader that one uses in its own way."""
    made = dataset.made
    if not isinstance(made, Instance) or any(map(has_dataset_base, family_of(made.cls))):
        return False
    return not any(readers_of(each).loaders for each in (dataset, *objects_of(made.cls)))


def is_read_by_hand(dataset: Dataset) -> bool:
    """The project loops over one object of the class by itself, and hands none of them on."""
    made = dataset.made
    found = (
        [readers_of(each) for each in objects_of(made.cls)] if isinstance(made, Instance) else []
    )
    return any(each.is_private for each in found) and not any(
        each.loaders or each.trainers or each.wrappers or each.handovers
        for each in (readers_of(dataset), *found)
    )
