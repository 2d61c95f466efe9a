"""Datasets that hand out one buffer again and again, refilled for each sample."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.pipeline.data.aliases import aliases
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import Change, own_changes
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.bindings import place_of
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Constant, Frame, Site


class ReusedBuffer(NamedTuple):
    returned: Site
    written: Site
    certain: bool
    may_be_batch: bool
    """It is gathered item by item, and no loader is seen to batch it again."""


def reused_buffers(dataset: Dataset) -> Iterator[ReusedBuffer]:
    for frame in dataset.generators if dataset.is_stream else dataset.entries:
        for output in frame.outputs():
            for returned in _parts(output):
                if written := _refill(returned):
                    loaders = readers_of(dataset).loaders
                    batched = [each for each in loaders if _may_batch(each)]
                    if batched or not loaders:
                        is_gathered = written.name == "clear" and not batched
                        yield ReusedBuffer(returned, written, bool(batched), is_gathered)


def _may_batch(loader: Loader) -> bool:
    sizes = loader.values("batch_size")
    return bool(loader.sites("batch_sampler")) or not {*sizes} <= {Constant(1), Constant(None)}


def _parts(output: Site) -> Iterator[Site]:
    if isinstance(output.node, cst.Tuple | cst.List | cst.Dict):
        for element in output.node.elements:
            yield from _parts(output.at(element.value))
    else:
        yield output


def _written_attributes(frame: Frame) -> Iterator[Change]:
    return (each for each in own_changes(frame) if isinstance(each.site.node, cst.Subscript))


def _refill(returned: Site) -> Site | None:
    """Where the object that is handed out is overwritten for the next sample."""
    scope, node = returned.scope, returned.node
    for written in _written_attributes(returned.frame):
        if any(not each.path and each.store.name == written.name for each in aliases(returned)):
            return written.site
    if isinstance(node, cst.Call) and last_name(node) == "from_numpy" and node.args:
        node = node.args[0].value
    loops, variable = scope.loops_around(node), dotted(node)
    made = [each.binding for each in definitions(returned.at(node))]
    if not loops or not made or any(scope.is_inside(each.target, loops[0]) for each in made):
        return None
    for each in scope.changes.get(variable, ()):
        target = place_of(each)
        overwrites = isinstance(target, cst.Subscript) or last_name(target) in ("clear", "copy_")
        if overwrites and scope.is_inside(target, loops[0]):
            return returned.at(target)
    return None
