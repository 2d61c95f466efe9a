"""What an assignment or a call changes in a dataset, if samples depend on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import samples as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.data.storage import Change, change_through, own_accesses, own_changes
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics.attributes import stores
from dplint.semantics.calls import called_names, method_frame, own_frames, setup_frames
from dplint.semantics.classes import method
from dplint.semantics.dependence import sources
from dplint.semantics.tree import words
from dplint.semantics.values import Frame, Instance, Site


def is_shared(made: Instance, name: str) -> bool:
    """Whether the attribute may hold something that processes have in common."""
    if method(made, name):
        return True
    origins = sources(filter(None, (each.value for each in stores(made, name))))
    shares = (c for frame in setup_frames(made) for c in frame.calls() if "share_memory" in c.name)
    return any(name in words(call.node).split() for call in shares) or any(
        hints.SHARED_MEMORY.search(site.name)
        or (isinstance(site.node, cst.Call) and known.SHARED_STORAGE.has_any(called_names(site)))
        for site in origins
    )


def _matters(change: Change, made: Instance, sample_code: Iterable[Frame]) -> bool:
    reads = (each for frame in sample_code for each in own_accesses(frame))
    if not any(each.name == change.name for each in reads):
        return False
    return not (change.in_place or method(made, change.name)) or not is_shared(made, change.name)


def change_by_method(dataset: Dataset, name: str) -> Change | None:
    made = dataset.made
    if not isinstance(made, Instance) or not (frame := method_frame(made, name)):
        return None
    changes = (change for each in own_frames(frame) for change in own_changes(each))
    return next((each for each in changes if _matters(each, made, dataset.sample_code)), None)


def change_by(access: Site, datasets: list[Dataset]) -> Change | None:
    """`access` is `dataset.name`, assigned or called, for any of `datasets`."""
    own = [each for each in datasets if isinstance(each.made, Instance) and each.entries]
    if access.is_called:
        changes = (change_by_method(each, access.name) for each in own or _same_named(access))
        return next(filter(None, changes), None)
    change = change_through(access) or _change_of_part(access)
    if change is None or not own:
        # What is changed in place in an unknown dataset may well be shared memory.
        return (
            change
            if change and (not change.in_place or hints.TRANSFORM_CALL.search(change.name))
            else None
        )
    readers = ((each.made, each.sample_code) for each in own if isinstance(each.made, Instance))
    return change if any(_matters(change, *each) for each in readers) else None


def _change_of_part(access: Site) -> Change | None:
    """`dataset.transform.set_size(...)`, which assigns a plain attribute of the transform."""
    parent = access.scope.parent_of(access.node)
    if not isinstance(parent, cst.Attribute) or not access.at(parent).is_called:
        return None
    for part in (each for each in access.values() if isinstance(each, Instance)):
        frame = method_frame(part, parent.attr.value)
        for change in own_changes(frame) if frame else ():
            if not change.in_place and not method(part, change.name):
                return Change(change.site, access.name, False)
    return None


def _same_named(access: Site) -> Iterator[Dataset]:
    """The program's datasets with such a method, for an object whose class is not known."""
    for frame in program_frames(access.analysis, access.name, strays=True):
        made = frame.receiver
        if frame.scope.name == access.name and isinstance(made, Instance):
            yield from [Dataset(made)] * has_dataset_base(made.cls)
