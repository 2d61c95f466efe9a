"""What per-sample code writes into its worker's copy of the dataset, and someone needs later."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.workers.sample_caches import fields_kept, fills_cache, memoized_loads
from dplint.checks.workers.state_changes import is_shared
from dplint.libraries import samples as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader, Switch
from dplint.pipeline.data.storage import (
    Change,
    change_through,
    own_accesses,
    own_changes,
)
from dplint.pipeline.data.touches import touches_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.options.settings import is_later
from dplint.pipeline.workers.worker_lives import fewest_workers, has_endless_sampler, may_persist
from dplint.pipeline.workers.worker_pools import loader_workers, possible_loaders, readers_of
from dplint.semantics.attributes import stores
from dplint.semantics.calls import method_frame, own_frames, setup_frames
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.tree import dotted, last_name, words
from dplint.semantics.values import Collection, Constant, Frame, Instance, Site, library_name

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
    loaders: list[Loader]


def lost_results(dataset: Dataset) -> Iterator[LostResult]:
    made = dataset.made
    if not isinstance(made, Instance):
        return
    frames = list({f.scope: f for entry in dataset.entries for f in own_frames(entry)}.values())
    changes = [each for frame in frames for each in own_changes(frame) if each.in_place]
    changes = [each for each in changes if all(map(can_run, each.site.stack()))]
    filled = (each for each in changes if fills_cache(each, dataset, made))
    caches = [*memoized_loads(dataset, frames), *fields_kept(frames)]
    caches += (each for each in filled if _is_plain(made, each.name))
    loaders = readers_of(dataset).loaders if changes or caches else []
    loaders = [each for each in loaders if each.switches("num_workers")]
    passing = [each for each in loaders if not may_persist(each)]
    for change in changes if loaders else ():
        if _shuffles_at_one_index(change, dataset) and not is_shared(made, change.name):
            if several := [each for each in loaders if loader_workers(each, 2)]:
                yield _lost(Need.COMMON_ORDER, change, None, several)
        elif not _is_plain(made, change.name):
            continue
        elif read := _read_outside(change, dataset, made, frames):
            yield _lost(Need.READ_OUTSIDE, change, read, loaders)
        elif passing and _counts_epochs(change, made, frames):
            yield _lost(Need.EPOCH_COUNT, change, None, passing)
    possible = possible_loaders(dataset) if caches else []
    if not loaders and any(map(may_persist, possible)):
        return
    passing = [each for each in possible if each.switches("num_workers") and not may_persist(each)]
    passing = [each for each in passing if not has_endless_sampler(each)]
    for cache in {each.name: each for each in reversed(caches)}.values() if passing else ():
        yield _lost(Need.CACHE, cache, None, passing)


def _lost(need: Need, change: Change, read: Site | None, loaders: list[Loader]) -> LostResult:
    loader = max(loaders, key=fewest_workers)
    # A cache that is lost costs time and memory, but no data.
    certain = need is not Need.CACHE and fewest_workers(loader) > 0
    certain = certain and not conditions_along(change.site)
    return LostResult(need, change, read, loader.switches("num_workers")[0], certain, loaders)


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
        if _precedes_passes(touch, dataset):
            continue
        getter = method_frame(made, touch.name)
        for read in own_accesses(getter) if getter and getter.scope not in inside else [touch]:
            if read.name == change.name and not change_through(read):
                return touch
    return None


def _precedes_passes(read: Site, dataset: Dataset) -> bool:
    """No worker has run by then, so there is nothing of theirs to miss."""
    starts = [start for each in readers_of(dataset).loaders for start in usage_of(each).starts]
    is_once = not any(each.scope.loops_around(each.node) for each in read.stack())
    later = ([s for s in start.stack() if s.frame is read.frame] for start in starts)
    return bool(starts) and is_once and all(e and is_later(e[0], read) for e in later)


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
