"""Whether code takes one worker's share of its data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline.workers.worker_pools import is_sharding_wrapper
from dplint.semantics.calls import evident_callees, is_plainly_named
from dplint.semantics.names import free_reads
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Frame, Site

_WORKER_CODE = re.compile(r"worker|shard")
_NOT_A_SPLIT = re.compile(
    r"(?i)seed|default_rng|^random(state)?$|^print$|^(info|debug|warning|log)$"
)


def may_split(frame: Frame) -> bool:
    declared = frame.analysis.project.declared.sharding_wrappers
    return bool(declared) or frame.scope.may_mention(_WORKER_CODE)


def worker_splits(frames: Iterable[Frame]) -> Iterator[Site]:
    """The signs that code takes one worker's share. To seed by worker is not one."""
    for frame in frames:
        if not may_split(frame):
            continue
        for call in frame.calls():
            if call.name == "get_worker_info":
                yield from [call] if _goes_beyond_seeds(call, set()) else []
            elif (
                call.name in known.PIPE_SHARDERS
                or ("worker" in call.name.lower() and not evident_callees(call))
                or (is_plainly_named(call) and is_sharding_wrapper(call))
            ):
                yield call
        stages = map(frame.at, frame.scope.reads_by_word.get("split_by_worker", ()))
        yield from filter(is_sharding_wrapper, stages)


def _goes_beyond_seeds(site: Site, seen: set[cst.CSTNode]) -> bool:
    """Whether what is worked out from this node is used for more than seeds and messages."""
    scope = site.scope
    seen.add(site.node)
    for parent, child in scope.ancestors(site.node):
        if isinstance(parent, cst.Call) and child is not parent.func:
            if _NOT_A_SPLIT.search(last_name(parent)):
                return False
        elif isinstance(parent, cst.Attribute) and parent.attr.value == "seed":
            return False
        elif isinstance(parent, cst.If | cst.IfExp) and child is parent.test:
            return not re.fullmatch(r"(not )?\w*info( is( not)? None)?", site.at(child).code())
        elif isinstance(parent, cst.Assign) and isinstance(parent.targets[0].target, cst.Name):
            name = dotted(parent.targets[0].target)
            reads = [*map(site.at, scope.reads.get(name, ())), *free_reads(name, site.frame)]
            return any(each.node not in seen and _goes_beyond_seeds(each, seen) for each in reads)
        elif isinstance(parent, cst.Assign):
            return not re.search(r"(?i)seed|rng", last_name(parent.targets[0].target))
    return True
