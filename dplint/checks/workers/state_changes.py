"""What an assignment or a call changes in a dataset, if samples depend on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import libcst as cst

from dplint.libraries import samples as known
from dplint.pipeline import hints
from dplint.pipeline.data.aliases import aliases
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import Change, change_through, own_accesses, own_changes
from dplint.pipeline.data.touches import touches_of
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
    return _change_in(frame, made, dataset.sample_code)


def _change_in(setter: Frame, made: Instance, readers: list[Frame]) -> Change | None:
    frames = own_frames(setter)
    changes = chain(*map(own_changes, frames), *map(_changes_of_entries, frames))
    return next((each for each in changes if _matters(each, made, readers)), None)


def _changes_of_entries(frame: Frame) -> Iterator[Change]:
    """`for part in self.parts: part.size = size`."""
    for target in (each.target for each in frame.scope.all_bindings):
        if isinstance(target, cst.Subscript | cst.Attribute) and isinstance(target.value, cst.Name):
            held = [] if frame.scope.is_self(target.value) else aliases(frame.at(target.value))
            yield from (Change(frame.at(target), each.store.name, True) for each in held)


def changes_to_helpers(loader: Loader, datasets: list[Dataset]) -> dict[Site, Change]:
    """What the code that makes a transform or a collate object changes in it later."""
    code = [*(f for each in datasets for f in each.sample_code), *loader.collate_frames()]
    owners = (
        each for each in dict.fromkeys(f.receiver for f in code) if isinstance(each, Instance)
    )
    found = {}
    for made in owners:
        if not made.site or has_dataset_base(made.cls) or not _is_named(made.site):
            continue
        readers = [frame for frame in code if frame.receiver == made]
        for touch in touches_of(Dataset(made)):
            if not isinstance(touch.node, cst.Attribute) or touch.scope is not made.site.scope:
                continue
            if setter := method_frame(made, touch.name) if touch.is_called else None:
                change = _change_in(setter, made, readers)
            else:
                change = change_through(touch)
            if change and _matters(change, made, readers):
                found[touch] = change
    return found


def _is_named(made: Site) -> bool:
    return isinstance(made.scope.parent_of(made.node), cst.Assign)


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
