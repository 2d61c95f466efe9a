"""State that outlives a call: the attributes of objects and the variables of modules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries.rows import TABLE
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.inputs import put_into
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition
from dplint.semantics.stores import (
    DECLARATIONS,
    class_definitions,
    is_global,
    lasting_users,
    stored_definitions,
)
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Frame, Site


class Store(NamedTuple):
    """An assignment to the variable `name`, or `value` put `nesting` levels deep into it."""

    site: Site
    name: str
    definition: Definition | None = None
    value: Site | None = None
    nesting: int = 0


class Change(NamedTuple):
    """`site` changes an object's attribute `name`, or with `in_place` the object in it."""

    site: Site
    name: str
    in_place: bool


@memoized(nothing)
def lasting_stores(read: Site) -> list[Store]:
    """All that gives an attribute, or a variable of a module, its contents."""
    name, is_attribute = read.name, isinstance(read.node, cst.Attribute)
    found = [each for each in stored_definitions(read) if is_attribute or is_global(each)]
    assigned = (each for each in found if each.binding.kind not in DECLARATIONS)
    added = (each for frame, variable in lasting_users(read) for each in put_into(variable, frame))
    return [
        *(Store(each.target, name, each) for each in (*assigned, *class_definitions(read))),
        *(
            Store(each.store, name, None, each.site, len(each.put) - len(each.taken))
            for each in added
            if each.put and each.store and not isinstance(each.store.node, cst.Attribute)
        ),
    ]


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
