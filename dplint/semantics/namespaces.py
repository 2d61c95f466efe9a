"""Dicts whose entries are read and written as attributes, as settings often are."""

from __future__ import annotations

import re

import libcst as cst

from dplint.libraries import registries as known
from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import Binding
from dplint.semantics.calls import evident_callees
from dplint.semantics.classes import library_bases
from dplint.semantics.containers import added_entries, keyword_entries
from dplint.semantics.memo import memoized
from dplint.semantics.mentions import mentions, mentions_by_users
from dplint.semantics.reach import reach
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, dotted, last_name
from dplint.semantics.values import Class, Collection, Entry, Frame, Key, Site, Values, only

_ATTRIBUTE_CODE = re.compile(r"__getattr__|__dict__")


def is_attribute_dict(cls: Class) -> bool:
    """A project's own: a dict that has no methods but those for attribute access."""
    if not cls.scope.may_mention(_ATTRIBUTE_CODE):
        return False
    names = {*cls.scope.bindings}
    has_access = "__getattr__" in names or any(
        variable.endswith(".__dict__")
        for each in cls.scope.children.values()
        for variable in each.bindings
    )
    is_bare = all(each.endswith("__") for each in names)
    return has_access and is_bare and known.PLAIN_DICTS.has_any(library_bases(cls))


def attribute_dict(name: str, call: Site) -> Values:
    """With what the scope goes on to store in it, since `a.b.c = 1` changes no variable."""
    target = assigned_by(call.scope.parent_of(call.node))
    variable = dotted(target) if target else ""
    entries = [*keyword_entries(arguments_of(call)), *added_entries(variable, call.frame)]
    is_overridden = name in known.OVERRIDDEN_DICTS
    if is_overridden or (variable and _may_be_changed(call.frame, variable.partition(".")[0])):
        # What the code puts there is a default.
        plain = (each for each in entries if each.site and not _has_parts(each.site))
        entries += [Entry(each.key, None) for each in plain if each.key is not Key.SPREAD]
        entries[:0] = [Entry(Key.SPREAD, None)] * ("." not in variable and not is_overridden)
    return only(Collection(tuple(entries), is_mapping=True, holds_defaults=is_overridden))


def _has_parts(value: Site) -> bool:
    target = assigned_by(value.scope.parent_of(value.node))
    return target is not None and dotted(target) in value.scope.changes


@memoized(lambda *_: True, exact=True)
def _may_be_changed(frame: Frame, variable: str) -> bool:
    """Whether it is merged with another, or given to a function that stores into a parameter."""
    scope = frame.scope
    if scope.parent:
        return any(map(_may_change, mentions(variable, scope, frame)))
    return not mentions_by_users(variable, scope.module, frame).lacks(_may_change)


def _may_change(read: Site) -> bool:
    parent = read.scope.parent_of(read.node)
    if isinstance(parent, cst.Attribute):
        return read.at(parent).is_called and parent.attr.value.startswith(known.DICT_MERGES)
    call = read.scope.parent_of(parent) if isinstance(parent, cst.Arg) else None
    if call is None:
        return False
    entered = (each.scope for each in reach(evident_callees(read.at(call)), depth=1))
    return last_name(call) == "setattr" or any(map(_stores_in_parameter, entered))


def _stores_in_parameter(scope: Scope) -> bool:
    given = {each.name.value for each in scope.all(cst.Param)} - {scope.self_name}
    changes = (
        c for name, group in scope.changes.items() if name.partition(".")[0] in given for c in group
    )
    return "setattr" in scope.reads or any(
        isinstance(each, Binding) or last_name(each).startswith(known.DICT_MERGES)
        for each in changes
    )
