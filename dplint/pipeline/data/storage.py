"""State that outlives a call: the attributes of objects and the variables of modules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.semantics.attributes import methods_using
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import is_member_of_known_object
from dplint.semantics.classes import body_frame, lineage
from dplint.semantics.dependence import stored_definitions
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition, definitions, final_definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import Class, Frame, Instance, Site

_ADD_ONE = ("append", "add", "insert", "setdefault")
_ADD_MANY = ("extend", "update")
_REARRANGE = ("pop", "popleft", "remove", "clear", "sort", "reverse")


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
    node, name = read.node, read.name
    if isinstance(node, cst.Attribute):
        found = stored_definitions(read)
        owner = read.at(node.value)
        values = owner.values() if is_member_of_known_object(read) else owner.evident_values()
        objects = (Instance(each) if isinstance(each, Class) else each for each in values)
        owners = [each for each in objects if isinstance(each, Instance)]
        bodies = (body_frame(cls) for each in owners for cls in lineage(each.cls))
        found = found + [each for body in bodies for each in final_definitions(name, body)]
        frames = (frame for each in owners for frame in methods_using(each, name))
        users = [(frame, f"{frame.scope.self_name}.{name}") for frame in frames]
    else:
        found = [each for each in definitions(read) if _is_global(each, name)]
        has_data = any(each.value for each in found)
        everywhere = read.analysis.frames_matching(word_pattern(name), read.scope.module)
        users = [
            (frame, name)
            for frame in (everywhere if has_data else ())
            if not frame.scope.parent or name not in frame.scope.bindings
        ]
    assignments = (Store(each.target, name, each) for each in found if not _is_declared(each))
    return [*assignments, *(store for user in users for store in _additions(*user))]


def _is_declared(definition: Definition) -> bool:
    return definition.binding.kind in (Kind.IMPORT, Kind.DEFINITION)


def _is_global(definition: Definition, name: str) -> bool:
    scope = definition.frame.scope
    return scope.parent is None or name in scope.shared_names


def _additions(frame: Frame, variable: str) -> Iterator[Store]:
    name = variable.rpartition(".")[2]
    for change in frame.scope.changes.get(variable, ()):
        if isinstance(change, Binding):
            if isinstance(change.target, cst.Subscript) and change.value and not change.path:
                depth = _subscripts(change.target)
                yield Store(frame.at(change.target), name, None, frame.at(change.value), depth)
        elif change.args and last_name(change) in (*_ADD_ONE, *_ADD_MANY):
            depth = _subscripts(receiver(change)) + (last_name(change) in _ADD_ONE)
            yield Store(frame.at(change), name, None, frame.at(change.args[-1].value), depth)


def _subscripts(node: cst.CSTNode | None) -> int:
    return 1 + _subscripts(node.value) if isinstance(node, cst.Subscript) else 0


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
        changes = last_name(node) in (*_ADD_ONE, *_ADD_MANY, *_REARRANGE)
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
