"""What per-sample code writes into its worker's copy of the dataset, and someone needs later."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.workers.state_changes import is_shared
from dplint.libraries import samples as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader, Switch
from dplint.pipeline.data.storage import (
    Change,
    binding_of,
    change_through,
    own_accesses,
    own_changes,
)
from dplint.pipeline.data.touches import touches_of
from dplint.pipeline.workers.worker_lives import fewest_workers, may_persist
from dplint.pipeline.workers.worker_pools import loader_workers, readers_of
from dplint.semantics.attributes import stores
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import method_frame, own_frames, setup_frames
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, last_name, subscript_key, words
from dplint.semantics.values import Collection, Constant, Frame, Instance, Site, library_name
from dplint.semantics.variables import parameter_sources

_COPIED = known.PLAIN_CONTAINERS | known.IN_MEMORY


class Need(enum.Enum):
    CACHE = enum.auto()
    EPOCH_COUNT = enum.auto()
    READ_OUTSIDE = enum.auto()
    COMMON_ORDER = enum.auto()


class LostResult(NamedTuple):
    need: Need
    change: Change
    read: Site | None
    workers: Switch
    certain: bool


def lost_results(dataset: Dataset) -> Iterator[LostResult]:
    made = dataset.made
    if not isinstance(made, Instance) or made.site is None:
        return
    frames = list({f.scope: f for entry in dataset.entries for f in own_frames(entry)}.values())
    changes = [each for frame in frames for each in own_changes(frame) if each.in_place]
    memoized = [each for each in frames if known.MEMOIZERS & {*each.scope.decorators}]
    if not changes and not memoized:
        return
    loaders = [each for each in readers_of(dataset).loaders if each.switches("num_workers")]
    passing = [each for each in loaders if not may_persist(each)]
    for frame in memoized if passing else ():
        keys = frame.scope.positional[1:]
        if len(keys) == 1 and _is_index(frame.at(keys[0]), dataset):
            cache = Change(frame.at(keys[0]), frame.scope.name, True)
            yield _lost(Need.CACHE, cache, None, passing)
    caches: set[str] = set()
    for change in changes if loaders else ():
        if not all(map(can_run, change.site.stack())):
            continue
        if _shuffles_at_one_index(change, dataset) and not is_shared(made, change.name):
            if several := [each for each in loaders if loader_workers(each, 2)]:
                yield _lost(Need.COMMON_ORDER, change, None, several)
        elif not _is_plain(made, change.name):
            continue
        elif read := _read_outside(change, dataset, made, frames):
            yield _lost(Need.READ_OUTSIDE, change, read, loaders)
        elif passing and change.name not in caches and _fills_cache(change, dataset, made):
            caches.add(change.name)
            yield _lost(Need.CACHE, change, None, passing)
        elif passing and _counts_epochs(change, made, frames):
            yield _lost(Need.EPOCH_COUNT, change, None, passing)


def _lost(need: Need, change: Change, read: Site | None, loaders: list[Loader]) -> LostResult:
    loader = max(loaders, key=fewest_workers)
    # A cache that is lost costs time and memory, but no data.
    certain = need is not Need.CACHE and fewest_workers(loader) > 0
    certain = certain and not conditions_along(change.site)
    return LostResult(need, change, read, loader.switches("num_workers")[0], certain)


def _shuffles_at_one_index(change: Change, dataset: Dataset) -> bool:
    """`if index == 0: shuffle(self.files)`, where the index then picks from that order."""
    frame = dataset.indexer
    if change.site.name != "shuffle" or frame is None or len(frame.scope.positional) != 2:
        return False
    index, outermost = frame.scope.positional[1].name.value, change.site.stack()[-1]
    tests = (
        outermost.at(t).code() for t, holds in outermost.scope.guards_of(outermost.node) if holds
    )
    lookups = (each for each in frame.scope.all(cst.Subscript) if last_name(each) == change.name)
    return any(re.search(rf"(?<![%\w] )\b{index} == ", each) for each in tests) and any(
        index in words(key).split() for each in lookups for key in each.slice
    )


def _is_plain(made: Instance, name: str) -> bool:
    """A number, a container or an array that a fork copies."""
    given = [each.value for each in stores(made, name) if each.value]
    parts = (s.at(s.node.left) if isinstance(s.node, cst.BinaryOperation) else s for s in given)
    return any(
        isinstance(value, Constant | Collection) or _COPIED.made(library_name(value))
        for site in parts
        for value in site.values()
    ) and not is_shared(made, name)


def _read_outside(
    change: Change, dataset: Dataset, made: Instance, frames: list[Frame]
) -> Site | None:
    """A tally that per-sample code only adds to, and that the main process then asks for."""
    accesses = (each for frame in frames for each in own_accesses(frame))
    if any(each.name == change.name and _decides(each) for each in accesses):
        return None
    inside = {frame.scope for frame in dataset.sample_code}
    for touch in touches_of(dataset):
        if touch.scope in inside or not isinstance(touch.node, cst.Attribute):
            continue
        getter = method_frame(made, touch.name)
        for read in own_accesses(getter) if getter and getter.scope not in inside else [touch]:
            if read.name == change.name and not change_through(read):
                return touch
    return None


def _decides(access: Site) -> bool:
    """Whether the read serves the sample, and is not just part of keeping the tally."""
    if change_through(access):
        return False
    step = access.scope.step_of(access.node)
    if isinstance(step, cst.Assign):
        return last_name(step.targets[0].target) != access.name
    return not isinstance(step, cst.Expr | cst.If) or isinstance(
        getattr(step, "value", None), cst.Yield
    )


def _is_index(key: Site, dataset: Dataset) -> bool:
    """The index, or an entry that it picks from a list, such as the sample's path."""
    node, indexer = key.node, dataset.indexer
    if isinstance(node, cst.Param):
        if indexer and node in indexer.scope.positional[1:2]:
            return True
        given = [source for source, _ in parameter_sources(key)] if key.frame.site else []
        inputs = [each for each in given if isinstance(each, Site) and each != key]
    elif isinstance(node, cst.Subscript):
        inner = subscript_key(node)
        is_path = (
            inner
            and hints.PATHS.search(key.name)
            and key.scope.is_self(getattr(node.value, "value", node))
        )
        inputs = [key.at(inner)] if inner and is_path else []
    elif isinstance(node, cst.Call):
        # A path under a fixed folder.
        inputs = [key.at(each.value) for each in node.args[-1:] if key.name in ("join", "str")]
    elif record := _labelled_record(key):
        inputs = [record]
    else:
        found = [each for each in definitions(key) if not each.binding.path]
        only = found[0] if len(found) == 1 and found[0].binding.kind is not Kind.AUGMENTED else None
        inputs = [only.value or only.target] if only and not key.scope.loops_around(node) else []
    return bool(inputs) and all(_is_index(each, dataset) for each in inputs)


def _labelled_record(key: Site) -> Site | None:
    """`i` in `path, label = self.samples[i]`. With an offset instead, samples share the path."""
    found = definitions(key)
    if len(found) != 1 or found[0].binding.path != (0,) or not (record := found[0].value):
        return None
    step, node = record.scope.step_of(record.node), record.node
    names = words(step.targets[0].target).split() if isinstance(step, cst.Assign) else []
    inner = subscript_key(node) if isinstance(node, cst.Subscript) else None
    reads = record.scope.reads.get(names[1], []) if len(names) == 2 else []
    is_labelled = bool(reads) and all(_is_handed_on(record.at(each)) for each in reads)
    return record.at(inner) if inner and is_labelled else None


def _is_handed_on(label: Site) -> bool:
    """It goes into the sample by itself, and picks no part of anything."""
    for parent, _ in label.scope.ancestors(label.node):
        if isinstance(parent, cst.Subscript | cst.BinaryOperation):
            return False
        if isinstance(parent, cst.Call) and sum(not each.keyword for each in parent.args) > 1:
            return False
    return True


def _fills_cache(change: Change, dataset: Dataset, made: Instance) -> bool:
    """One entry for each index, which an epoch asks for once. The constructor does not fill it."""
    site = change.site
    key = subscript_key(site.node) if isinstance(site.node, cst.Subscript) else None
    binding = binding_of(site)
    if not (key and binding and binding.kind is Kind.ASSIGNMENT):
        return False
    tests = (guard.test for each in site.stack() for guard in each.scope.guards_of(each.node))
    is_on_miss = any(tests) or site.scope.is_in_handler(site.node)
    built = [access for frame in setup_frames(made) for access in own_accesses(frame)]
    is_filled = any(each.name == site.scope.name for each in built) or any(
        each.name == change.name and (found := change_through(each)) and found.in_place
        for each in built
    )
    return is_on_miss and not is_filled and _is_index(site.at(key), dataset)


def _counts_epochs(change: Change, made: Instance, frames: list[Frame]) -> bool:
    """`self.epoch += 1` once a pass, with nothing else to set it."""
    site = change.site
    once = site.stack()[-1].scope.name == "__iter__" and not any(
        each.scope.loops_around(each.node) for each in site.stack()
    )
    if not once or dotted(site.node) != f"{site.scope.self_name}.{change.name}":
        return False
    built = {frame.scope for frame in setup_frames(made)}
    others = (each for each in stores(made, change.name) if each.binding.target is not site.node)
    reads = (each for frame in frames for each in own_accesses(frame) if each.name == change.name)
    return all(each.frame.scope in built for each in others) and any(
        not change_through(each) for each in reads
    )
