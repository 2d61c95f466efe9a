"""What decorators are given, and the wrappers that they put around a function.

A decorator's node stands for its application, and the node of the definition for what it is
before any decorator. A name keeps the function as its value: wrappers count when it is called.
"""

from __future__ import annotations

import libcst as cst

from dplint.libraries.registries import PLAIN_DECORATORS
from dplint.semantics.bindings import Kind
from dplint.semantics.classes import method
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import argument_node, by_node, dotted
from dplint.semantics.values import Class, Frame, Function, Instance, Site, Values, only


def applications(scope: Scope, outer: Frame) -> list[Site]:
    """The decorators of a function or a class, outermost first."""
    if PLAIN_DECORATORS.issuperset(scope.decorators):
        return []
    header = outer.analysis.frame(scope, outer)
    return [header.at(each) for each in getattr(scope.node, "decorators", ())]


def decorated(application: Site) -> Site:
    """What a decorator is given."""
    definition = application.scope.node
    layers = [*getattr(definition, "decorators", ()), definition]
    return application.at(layers[layers.index(application.node) + 1])


def decorator_arguments(application: Site) -> tuple[Site, ...]:
    return (application.at(argument_node(decorated(application).node)),)


def undecorated(definition: Site) -> Values:
    scope, outer = definition.scope, definition.frame.outer
    if outer is None or definition.node is not scope.node:
        return {}
    return only(Class(scope, outer) if scope.is_class else Function(scope, outer, is_bare=True))


@memoized(nothing, exact=True)
def _wrappers(outer: Frame, scope: Scope) -> list[Function]:
    found = (value for each in applications(scope, outer) for value in each.values())
    functions = (method(v, "__call__") if isinstance(v, Instance) else v for v in found)
    own = (each for each in functions if isinstance(each, Function) and each.scope is not scope)
    return list(dict.fromkeys(own))


def wrappers_of(function: Function) -> list[Function]:
    """Those that are the project's code, outermost first, bound as the function is."""
    if function.is_bare or PLAIN_DECORATORS.issuperset(function.scope.decorators):
        return []
    return [
        each._replace(receiver=each.receiver or function.receiver, arguments=function.arguments)
        for each in _wrappers(function.outer, function.scope)
    ]


def as_called(function: Function) -> Function:
    """The outermost wrapper that changes what goes in or comes out, or else the function."""
    return next((each for each in wrappers_of(function) if changes_calls(each.scope)), function)


def wrapped_scope(frame: Frame) -> Scope | None:
    """The decorated function, if the frame is that of a wrapper."""
    sites = [frame.receiver.site] if isinstance(frame.receiver, Instance) else []
    outer = frame.outer
    while outer:
        sites.append(outer.site)
        outer = outer.outer
    return next((each.scope for each in sites if each and type(each.node) is cst.Decorator), None)


@by_node
def changes_calls(wrapper: Scope) -> bool:
    """Whether it calls what it wraps, and never just to hand on its arguments and the result."""
    outer = wrapper.parent
    given = {each.name.value for each in outer.positional} if outer else set()
    calls = [
        call
        for call in wrapper.calls
        if dotted(call.func) in given or wrapper.is_self(getattr(call.func, "value", call))
    ]
    return bool(calls) and not any(_only_hands_on(wrapper, call) for call in calls)


def _only_hands_on(wrapper: Scope, call: cst.Call) -> bool:
    parameters = [each.name.value for each in wrapper.all(cst.Param)][bool(wrapper.self_name) :]
    if [dotted(each.value) for each in call.args] != parameters or any(
        binding.kind is not Kind.PARAMETER
        for name in parameters
        for binding in wrapper.bindings[name]
    ):
        return False
    parent = wrapper.parent_of(call)
    if isinstance(parent, cst.Assign):
        return dotted(parent.targets[0].target) in map(dotted, wrapper.returned)
    return isinstance(parent, cst.Return | cst.Expr | cst.From | cst.Await | cst.Lambda)
