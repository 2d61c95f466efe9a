"""Whether a number that an object holds stays as its constructor left it."""

from __future__ import annotations

import libcst as cst

from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.classes import library_bases, method
from dplint.semantics.stores import owners_of, stored_definitions
from dplint.semantics.tree import last_name
from dplint.semantics.values import Constant, Site


def is_settled_when_built(read: Site) -> bool:
    """Stores count by the attribute's name alone, since a hook may be handed the object."""
    owners, name = owners_of(read), read.name
    if not owners or not any(isinstance(each, Constant) for each in read.values()):
        return False
    if any(method(each, name) or library_bases(each.cls) for each in owners):
        return False
    for frame in program_frames(read.analysis, name, "setattr", strays=True):
        targets = (each.target for each in frame.scope.all_bindings)
        stores = [frame.at(t) for t in targets if type(t) is cst.Attribute and last_name(t) == name]
        stores += (call for call in frame.calls() if _sets_by_name(call, name))
        if not all(map(_runs_only_when_built, stores)):
            return False
    return bool(stored_definitions(read))


def _sets_by_name(call: Site, name: str) -> bool:
    keys = given_to(call)[1:2] if call.name == "setattr" else []
    return any(Constant(name) in each.values() for each in keys)


def _runs_only_when_built(site: Site, depth: int = limits.NEAR_CALLS) -> bool:
    """It is done to `self`, in a constructor or in a method that only constructors call."""
    scope, node = site.scope, site.node
    if not isinstance(node, cst.Attribute) or not scope.is_self(node.value):
        return False
    if scope.loops_around(node) or not depth:
        return False
    if scope.name == "__init__":
        return True
    frames = program_frames(site.analysis, scope.name, strays=True)
    reads = [f.at(each) for f in frames for each in f.scope.reads_by_word.get(scope.name, ())]
    return bool(reads) and all(
        getattr(each.scope.parent_of(each.node), "func", None) is each.node
        and _runs_only_when_built(each, depth - 1)
        for each in reads
    )
