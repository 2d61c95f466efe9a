"""Datasets of a library whose `set_epoch` would not reach their users' persistent workers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.checks.workers.state_changes import change_by_method
from dplint.checks.workers.worker_state import Barrier, UnseenChange
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.workers.worker_pools import program_frames, readers_of
from dplint.semantics.callers import constructions
from dplint.semantics.calls import method_frame
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Class, Instance
from dplint.semantics.variables import module_member

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_SET_EPOCH = re.compile(r"def set_epoch\b")


def epochs_left_to_callers(analysis: Analysis) -> Iterator[UnseenChange]:
    """A library's dataset whose `set_epoch` is for users to call, with a loader of their own."""
    for scope in classes_matching(analysis.module.scope, _SET_EPOCH):
        made = Instance(analysis.class_of(scope))
        is_dataset = has_dataset_base(made.cls) or hints.DATASET_OBJECT.search(scope.name)
        if not is_dataset or not _is_exported(made.cls):
            continue
        setter = method_frame(made, "set_epoch")
        if setter is None or setter.scope.parent is not scope or _sets_epochs(analysis):
            continue
        if any(readers_of(Dataset(each)).loaders for each in constructions(made.cls)):
            continue
        if change := change_by_method(Dataset(made), "set_epoch"):
            yield UnseenChange(Barrier.CALLERS_LOADER, change.site, change)


def _is_exported(cls: Class) -> bool:
    analysis, name = cls.analysis, cls.scope.name
    paths = analysis.users_mentioning(name, cls.scope.module)
    packages = (path for path in paths if path.name == "__init__.py")
    return any(cls in module_member(analysis.root_frame, path, name) for path in packages)


def _sets_epochs(analysis: Analysis) -> bool:
    """Whether the project has an epoch loop of its own, other than a setter that passes it on."""
    scopes = (frame.scope for frame in program_frames(analysis, "set_epoch", strays=True))
    return any(
        last_name(call) == "set_epoch" and receiver(call) and scope.loops_around(call)
        for scope in scopes
        if scope.name != "set_epoch"
        for call in scope.all(cst.Call)
    )
