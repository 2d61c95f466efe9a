"""The calls that a function or a class reaches through variables, tables and registries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.bindings import changed_variable
from dplint.semantics.found import Found
from dplint.semantics.mentions import mentions, mentions_by_users
from dplint.semantics.registrations import registry_of
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver
from dplint.semantics.values import (
    Collection,
    Frame,
    Instance,
    ModuleValue,
    Site,
    Value,
    library_name,
)

_Callers = Callable[[Frame], Found[Frame]]
_DISPLAYS = (cst.Dict, cst.List, cst.Tuple)
_HOLDERS = (cst.Subscript, cst.IfExp, cst.BooleanOperation, *_DISPLAYS)
_PARTS = (cst.DictElement, cst.Element, cst.Arg)
_NAMESPACES = ("builtins.globals", "builtins.globals()", "builtins.vars()")


def is_handed_on(reference: Site) -> bool:
    """Whether it is kept or returned, and not called, inherited from or asked for a member."""
    parent = reference.scope.parent_of(reference.node)
    if isinstance(parent, cst.Arg):
        call = reference.scope.parent_of(parent)
        return call is not None and last_name(call) in ("dict", "partial", "get", "register")
    return isinstance(parent, (cst.Assign, cst.AnnAssign, cst.Return, *_PARTS, *_HOLDERS))


def calls_after(starts: Iterable[Site], target: Scope, callers: _Callers) -> Found[Site]:
    """The calls that `target` may get to from expressions that hold it. Their values tell."""
    pending, calls = list(dict.fromkeys(starts)), Found[Site]()
    seen = set(pending)
    for site in pending:
        onward = Found(_enclosing(site))
        calls += (each for each in onward if isinstance(each.node, cst.Call))
        onward = Found(each for each in onward if _may_hold(each, target))
        for more in (onward, _readers(site, callers)):
            calls.complete &= more.complete
            pending += (each for each in more if each not in seen)
            seen.update(more)
        if len(seen) > limits.FORWARD_STEPS:
            return Found(calls, complete=False)
    return Found(dict.fromkeys(calls), calls.complete)


def _enclosing(site: Site) -> Iterator[Site]:
    scope = site.scope
    parent = scope.parent_of(site.node)
    outer = scope.parent_of(parent) if parent else None
    is_method = isinstance(outer, cst.Call) and outer.func is parent
    if isinstance(parent, _PARTS) or (isinstance(parent, cst.Attribute) and is_method):
        parent = outer
    if isinstance(parent, (cst.Call, cst.Attribute, *_HOLDERS)):
        yield site.at(parent)


def _may_hold(site: Site, target: Scope) -> bool:
    # Until it is indexed, `module.__dict__` has no value of its own.
    if isinstance(site.node, _DISPLAYS) or site.name == "__dict__":
        return True
    return any(_holds(each, target, limits.NESTING) for each in site.evident_values())


def _holds(value: Value, target: Scope, depth: int) -> bool:
    if isinstance(value, Collection):
        parts = (each.site for each in value.entries if each.site and depth)
        inner = (v for each in parts for v in each.analysis.evaluate_shallowly(each))
        return value.table is not None or any(_holds(each, target, depth - 1) for each in inner)
    is_namespace = isinstance(value, ModuleValue) or library_name(value) in _NAMESPACES
    is_registry = isinstance(value, Instance) and registry_of(value) is not None
    return is_namespace or is_registry or getattr(value, "scope", None) is target


def _readers(site: Site, callers: _Callers) -> Found[Site]:
    """Where what is returned or stored here is next seen."""
    scope = site.scope
    parent = scope.parent_of(site.node)
    if isinstance(parent, cst.Return):
        frames = callers(site.analysis.any_call_of(scope))
        return Found((each.site for each in frames if each.site), frames.complete)
    call = scope.parent_of(parent) if isinstance(parent, cst.Arg) else None
    if call and last_name(call) in ("update", "append", "extend", "setdefault"):
        target = receiver(call)
    elif isinstance(parent, cst.Assign | cst.AnnAssign) and parent.value is site.node:
        target = assigned_by(parent) or getattr(parent, "target", None)
    else:
        return Found()
    variable = (dotted(target) or changed_variable(target)) if target else ""
    word = variable.rpartition(".")[2]
    if not variable:
        return Found()
    if scope.is_class or (scope.owner and variable == f"{scope.self_name}.{word}"):
        return Found(mentions(word, scope.owner or scope, site.frame))
    if scope.is_function and variable in scope.bindings and variable not in scope.shared_names:
        return Found(map(site.at, scope.reads.get(variable, ())))
    return mentions_by_users(word, scope.module, site.frame)
