"""Which of the project's functions a call enters, and all that a function reaches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import libcst as cst

from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import Kind
from dplint.semantics.classes import method
from dplint.semantics.conditions import can_run
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import (
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Site,
    Value,
    library_name,
    memoized,
    nothing,
)

_DEEPEST_STACK = 12
_MOST_FRAMES_REACHED = 400
_PROPERTIES = frozenset({"property", "cached_property"})


def function_values(call: Site) -> Iterable[Value]:
    return call.at(call.node.func).values() if isinstance(call.node, cst.Call) else ()


def called_names(call: Site) -> list[str]:
    """The library names that the called expression can have."""
    return [name for value in function_values(call) if (name := library_name(value))]


def is_plainly_named(call: Site) -> bool:
    """Whether the called name is resolved without asking what objects and arguments hold."""
    function = root = cst.ensure_type(call.node, cst.Call).func
    if not dotted(function):
        return False
    while isinstance(root, cst.Attribute):
        root = root.value
    kinds = {each.binding.kind for each in definitions(call.at(root))}
    return Kind.PARAMETER not in kinds and (root is function or Kind.ASSIGNMENT not in kinds)


@memoized(nothing)
def callees(call: Site) -> list[Frame]:
    arguments = arguments_of(call)
    return [frame for value in function_values(call) for frame in invoke(value, call, arguments)]


def invoke(value: Value, site: Site | None, arguments: tuple[Site, ...] = ()) -> list[Frame]:
    """The frames entered by calling `value`. Without a site the arguments are unknown."""
    if isinstance(value, Function):
        return _enter(value, site, value.arguments + arguments)
    if isinstance(value, Class):
        constructor = method(Instance(value, site, arguments), "__init__")
        return _enter(constructor, site, arguments) if constructor else []
    if not isinstance(value, Instance | Opaque):
        return []
    if isinstance(value, Instance) and (call := method(value, "__call__")):
        return _enter(call, site, arguments)
    return [frame for each in _delegates(value) for frame in invoke(each, site, arguments)]


def _delegates(value: Instance | Opaque) -> list[Value]:
    """Flattened, so that a wrapper that holds itself cannot make `invoke` recurse forever."""
    analysis = value.analysis if isinstance(value, Instance) else value.site.analysis
    found: list[Value] = [value]
    leaves: list[Value] = []
    for current in found:
        is_wrapper = isinstance(current, Opaque) or (
            isinstance(current, Instance) and not method(current, "__call__")
        )
        if is_wrapper:
            found += [each for each in analysis.library.delegates(current) if each not in found]
        else:
            leaves.append(current)
    return leaves


def _enter(function: Function, site: Site | None, arguments: tuple[Site, ...]) -> list[Frame]:
    scope, receivers = function.scope, [function.receiver]
    if function.receiver is None and scope.owner and arguments:
        # Base.method(self, ...)
        first = arguments[0].at(cst.ensure_type(arguments[0].node, cst.Arg).value)
        if instances := [each for each in first.values() if isinstance(each, Instance)]:
            receivers, arguments = [*instances], arguments[1:]
    stack = list(site.frame.stack()) if site else []
    return [
        function.outer.analysis.frame(scope, function.outer, bound, site, arguments if site else ())
        for bound in receivers
        if len(stack) < _DEEPEST_STACK
        and not any(frame.scope is scope and frame.receiver == bound for frame in stack)
    ]


def is_property(function: Function) -> bool:
    return not _PROPERTIES.isdisjoint(function.scope.decorators)


def method_frame(instance: Instance, name: str) -> Frame | None:
    """The method as run by any caller."""
    function = method(instance, name)
    return invoke(function, None)[0] if function else None


@memoized(nothing)
def setup_frames(instance: Instance) -> list[Frame]:
    """The constructor, and the methods that it calls on the object."""
    constructor = method(instance, "__init__")
    frames = _enter(constructor, instance.site, instance.arguments) if constructor else []
    for frame in islice(frames, _MOST_FRAMES_REACHED):
        frames += (callee for _, callee in own_calls(frame))
    return frames


def own_calls(frame: Frame) -> Iterator[tuple[Site, Frame]]:
    """The calls of the form `self.method()`, `super().method()` and `Base.__init__(self)`."""
    instance, scope = frame.receiver, frame.scope
    if not isinstance(instance, Instance):
        return
    for call in frame.calls():
        owner, name = receiver(call.node), call.name
        if owner is None:
            continue
        if dotted(owner) == scope.self_name or last_name(owner) == "super":
            after = scope.parent if last_name(owner) == "super" else None
            function = method(instance, name, after)
            entered = _enter(function, call, arguments_of(call)) if function else []
        else:
            entered = callees(call) if name == "__init__" else []
        yield from ((call, callee) for callee in entered)


@memoized(nothing)
def entered_from(frame: Frame) -> list[Frame]:
    """The frames that a frame enters: by calls, by `self[...]`, by properties and by `map`."""
    scope, found = frame.scope, []
    for call in frame.calls():
        found += callees(call)
        if call.name in ("map", "starmap", "imap"):
            for mapped in arguments_of(call)[:1]:
                values = mapped.at(cst.ensure_type(mapped.node, cst.Arg).value).values()
                found += (each for value in values for each in invoke(value, call))
    if isinstance(frame.receiver, Instance):
        for node in scope.reads.get(scope.self_name, ()):
            parent = scope.parent_of(node)
            if isinstance(parent, cst.Attribute):
                function = method(frame.receiver, parent.attr.value)
                if function and is_property(function):
                    found += invoke(function, frame.at(parent))
            elif isinstance(parent, cst.Subscript):
                function = method(frame.receiver, "__getitem__")
                found += invoke(function, frame.at(parent)) if function else []
    return found


def reach(
    roots: Iterable[Frame],
    depth: int = _DEEPEST_STACK,
    enter: Callable[[Frame], bool] | None = None,
) -> Iterator[Frame]:
    """The roots and what they enter, nearest first, leaving out branches that cannot run."""
    pending = [(frame, 0) for frame in roots]
    seen: set[object] = set()
    for frame, distance in pending:
        # A helper is entered once for each call in the code, not for each route to that call.
        key = (frame.scope, frame.receiver, frame.site.node if frame.site else None)
        if key in seen or (distance and frame.site and not can_run(frame.site)):
            continue
        if len(seen) == _MOST_FRAMES_REACHED:
            return
        seen.add(key)
        yield frame
        if distance < depth:
            pending += ((f, distance + 1) for f in entered_from(frame) if not enter or enter(f))
