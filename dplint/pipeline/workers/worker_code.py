"""From a function to the datasets and loaders whose workers run it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from dplint.pipeline.data.datasets import (
    Dataset,
    dataset_classes,
    is_dataset_class,
    library_datasets,
    objects_of,
)
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import loaders_in
from dplint.pipeline.workers.streams import frames_run_by
from dplint.pipeline.workers.worker_pools import UNSEEN, Readers, readers_of
from dplint.semantics import limits
from dplint.semantics.calls import method_frame
from dplint.semantics.classes import family_of, inherits, library_bases, lineage
from dplint.semantics.reach import reach
from dplint.semantics.values import Class, Frame, Instance, Site

_DEFINES_DATASET = re.compile(r"class\s+\w+\s*\([^:]*ata[sS]et|def __getitem__")
_TRANSFORM_NAME = re.compile(r"(?i)transform(?!er)|augment|compose|collat")
_TRANSFORM_HOME = re.compile(r"(?i)transforms?\b|augment|\baugs?\b|\bdata(sets?|_?load\w+)?\b")


class WorkerCode(NamedTuple):
    """What a worker runs for each sample or batch.

    For a transform that no dataset is seen to apply, `is_seen` is false.
    """

    frames: list[Frame]
    readers: Readers
    dataset: Dataset | None = None
    is_seen: bool = True


def is_related(frame: Frame, other: Frame) -> bool:
    """Whether the two can be methods of one object."""
    mine, theirs = frame.receiver, other.receiver
    if not (isinstance(mine, Instance) and isinstance(theirs, Instance)):
        return True
    if mine.site and theirs.site:
        return mine.site.node is theirs.site.node
    return inherits(mine.cls, theirs.cls.scope) or inherits(theirs.cls, mine.cls.scope)


def code_of(dataset: Dataset) -> WorkerCode:
    frames = frames_run_by(dataset)
    return WorkerCode(frames, readers_of(dataset), dataset)


def worker_code_with(users: list[Frame]) -> Iterator[WorkerCode]:
    """The code of each dataset or collate function that may run one of the functions."""
    owners = dict.fromkeys(each.receiver for each in users if isinstance(each.receiver, Instance))
    scopes = {each.scope for each in users}
    own = [dataset for owner in owners for dataset in _as_datasets(owner)]
    yield from map(code_of, own)
    if own and not any("collate" in each.name for each in scopes):
        return
    if not users or (owners and all(map(_is_sampler, owners))):
        return
    is_seen = False
    for code in _nearby_code(users):
        if any(frame.scope in scopes for frame in code.frames):
            is_seen = True
            yield code
    for owner in () if is_seen else owners:
        if owner.site is None or _is_built_for_use(owner.site, owner.cls):
            yield from _as_transforms(owner.cls)


def _is_built_for_use(made: Site, cls: Class) -> bool:
    """Not in a test, nor at the top of a script, where a transform is tried by itself."""
    outside_tests = made.analysis.mentioning(cls.scope.name)
    return made.scope.is_function and made.scope.module.path in outside_tests


def _as_datasets(owner: Instance) -> list[Dataset]:
    if owner.site:
        return [Dataset(owner)] if is_dataset_class(owner.cls) else []
    return [d for cls in filter(is_dataset_class, family_of(owner.cls)) for d in objects_of(cls)]


def _names(cls: Class) -> str:
    return " ".join([*(each.scope.name for each in lineage(cls)), *library_bases(cls)])


def _is_sampler(owner: Instance) -> bool:
    """A loader's sampler runs in the main process."""
    return "Sampler" in _names(owner.cls) and method_frame(owner, "__iter__") is not None


def _nearby_code(users: list[Frame]) -> Iterator[WorkerCode]:
    home = users[0].analysis
    project, here = home.project, users[0].scope.module.path
    owners = [f.receiver.cls for f in users if isinstance(f.receiver, Instance)]
    names = [c.scope.name for cls in owners for c in family_of(cls)] or [users[0].scope.name]
    naming = dict.fromkeys([here, *(p for name in names for p in home.mentioning(name))])
    others = {*home.mentioning("__getitem__"), *home.mentioning("IterableDataset")}
    by_distance = sorted(others, key=lambda p: (-len(os.path.commonpath([p, here])), p))
    defining = [
        p
        for p in by_distance[: limits.FILES * 3]
        if _DEFINES_DATASET.search(project.module(p).code)
    ]
    for path in dict.fromkeys([*list(naming)[: limits.FILES], *defining[: limits.FILES]]):
        module = project.module(path)
        analysis = home if module is home.module else home.beside(module)
        classes = filter(is_dataset_class, dataset_classes(analysis))
        datasets = [each for cls in classes for each in objects_of(cls)]
        for dataset in (*datasets, *(library_datasets(analysis) if path in naming else ())):
            frames = frames_run_by(dataset)
            if any(frame.scope is user.scope for frame in frames for user in users):
                yield code_of(dataset)
        for loader in loaders_in(analysis) if "collate_fn" in module.code else ():
            roots = loader.collate_frames()
            yield WorkerCode(list(reach(roots)), UNSEEN._replace(loaders=[loader]))


def _as_transforms(cls: Class) -> Iterator[WorkerCode]:
    """A callable class that is named or filed as a transform, in a project that uses torch."""
    _project, path = cls.analysis.project, cls.scope.module.path
    if not cls.analysis.mentioning("torch"):
        return
    is_filed = _TRANSFORM_HOME.search("/".join(path.relative_to(path.anchor).parts[-2:]))
    for member in family_of(cls):
        made = Instance(member)
        is_named = _TRANSFORM_NAME.search(_names(member))
        if is_named or (is_filed and not is_model(made)):
            entries = filter(None, (method_frame(made, name) for name in ("__call__", "forward")))
            if frames := list(reach(entries)):
                yield WorkerCode(frames, UNSEEN, is_seen=False)
