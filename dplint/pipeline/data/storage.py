"""What code changes in the attributes of an object."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries.rows import TABLE
from dplint.libraries.samples import MEMOIZERS
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.tree import dotted, last_name, words
from dplint.semantics.values import Frame, Site


class Change(NamedTuple):
    """`site` changes an object's attribute `name`, or with `in_place` the object in it."""

    site: Site
    name: str
    in_place: bool


def change_through(access: Site) -> Change | None:
    """What an expression such as `a.b` changes, as in `a.b = 1`, `a.b[0] += 1` or `a.b.pop()`."""
    scope, node = access.scope, access.node
    while isinstance(parent := scope.parent_of(node), cst.Attribute | cst.Subscript):
        node = parent
    call = scope.parent_of(parent) if isinstance(parent, cst.Arg) else None
    if binding := binding_of(access.at(node)):
        in_place = node is not access.node or binding.kind is Kind.AUGMENTED
        return Change(access.at(node), access.name, in_place)
    if isinstance(parent, cst.Call) and node is not access.node:
        changes = TABLE.changes(last_name(node))
        return Change(access.at(parent), access.name, True) if changes else None
    if call and last_name(call) == "shuffle" and isinstance(scope.parent_of(call), cst.Expr):
        return Change(access.at(call), access.name, True)
    return None


def binding_of(target: Site) -> Binding | None:
    """The assignment whose target the expression is."""
    candidates = target.scope.bindings.get(dotted(target.node) or "[]", ())
    return next((each for each in candidates if each.target is target.node), None)


def own_accesses(frame: Frame) -> Iterator[Site]:
    """Each `self.name` of a method, whether it is read or written."""
    scope = frame.scope
    parents = map(scope.parent_of, scope.reads.get(scope.self_name, ()) if scope.owner else ())
    return (frame.at(each) for each in parents if isinstance(each, cst.Attribute))


def own_changes(frame: Frame) -> Iterator[Change]:
    return filter(None, map(change_through, own_accesses(frame)))


def is_cached_for_good(function: Frame) -> bool:
    """A function with a small cache keeps only its last few results."""
    decorators = (each.decorator for each in getattr(function.scope.node, "decorators", ()))
    caches = [each for each in decorators if last_name(each) in MEMOIZERS]
    return any(last_name(each) == "cache" or "None" in words(each) for each in caches)
