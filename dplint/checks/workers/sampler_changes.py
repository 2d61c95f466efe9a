"""Samplers that change their dataset when its workers have already started."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.checks.workers.state_changes import change_by
from dplint.checks.workers.worker_state import Barrier, UnseenChange
from dplint.libraries.flows import Slot
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.storage import own_accesses
from dplint.pipeline.workers.worker_pools import readers_of, workers_of
from dplint.semantics.backward import Step, trace_back
from dplint.semantics.calls import method_frame, own_frames
from dplint.semantics.classes import library_bases
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import code, last_name, walk
from dplint.semantics.values import Class, Frame, Instance, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_SAMPLER_CODE = re.compile(r"def __iter__")


def changes_by_samplers(analysis: Analysis) -> Iterator[UnseenChange]:
    """A loader starts its workers before it takes the first index from its sampler."""
    for scope in classes_matching(analysis.module.scope, _SAMPLER_CODE):
        cls = analysis.class_of(scope)
        if not any(map(hints.SAMPLER_CLASS.search, [*library_bases(cls), scope.name])):
            continue
        frame = method_frame(Instance(cls), "__iter__")
        if frame is None or has_dataset_base(cls) or not _starts_late(frame, cls):
            continue
        for held in (access for each in own_frames(frame) for access in own_accesses(each)):
            parent = held.scope.parent_of(held.node)
            if not isinstance(parent, cst.Attribute) or not hints.DATA_HOLDER.search(held.name):
                continue
            access = held.at(parent)
            datasets = [Dataset(each) for each in _classes_of(held)]
            change = change_by(access, datasets)
            workers = (workers_of(readers_of(each), analysis) for each in datasets)
            if change and (not datasets or any(workers)):
                yield UnseenChange(Barrier.SAMPLER, access, change)


def _starts_late(frame: Frame, cls: Class) -> bool:
    """Only the `__iter__` of a batch sampler is called at once, and a generator waits even so."""
    items = trace_back(Step(each, (Slot.ITEM,)) for each in frame.returned())
    lists = (each for each in items if isinstance(each.site.node, cst.List | cst.ListComp))
    is_batched = any(not each.path for each in lists) or any(
        map(hints.BATCH.search, [*library_bases(cls), cls.scope.name])
    )
    return bool(frame.scope.all(cst.Yield)) or not is_batched


def _classes_of(site: Site) -> Iterator[Instance]:
    yield from (each for each in site.values() if isinstance(each, Instance))
    for call in (node for guard in site.scope.guards_of(site.node) for node in walk(guard.test)):
        given = call.args if isinstance(call, cst.Call) and last_name(call) == "isinstance" else []
        if len(given) == 2 and code(given[0].value) == site.code():
            tested = flattened(site.at(given[1].value).values())
            yield from (Instance(each) for each in tested if isinstance(each, Class))
