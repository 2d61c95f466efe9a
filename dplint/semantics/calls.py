"""Which of the project's functions a call enters."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.classes import method
from dplint.semantics.decorators import as_called
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import definitions
from dplint.semantics.patterns import own_call_pattern
from dplint.semantics.tree import dotted, last_name, receiver, root_of
from dplint.semantics.values import (
    Class,
    Frame,
    Function,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    library_name,
)

# Of containers, strings and arrays. Such a call seldom enters the project's code.
EVERYDAY_METHODS = frozenset(
    {*dir(dict), *dir(list), *dir(set), *dir(str)}
    | {"to", "cpu", "cuda", "numpy", "tolist", "item", "size", "dim", "numel", "clone", "detach"}
    | {"float", "long", "astype", "view", "reshape", "flatten", "squeeze", "unsqueeze", "permute"}
    | {"transpose", "contiguous", "sum", "mean", "min", "max", "any", "all"}
) - {*dir(object), "__iter__", "__getitem__", "encode", "decode"}
_PROPERTIES = frozenset({"property", "cached_property"})


def function_values(call: Site) -> Iterable[Value]:
    return call.at(call.node.func).values() if isinstance(call.node, cst.Call) else ()


def called_names(call: Site) -> list[str]:
    """The library names that the called expression can have."""
    return [name for value in function_values(call) if (name := library_name(value))]


def is_plainly_named(call: Site) -> bool:
    """Whether the called name is resolved without asking what objects and arguments hold."""
    function = cst.ensure_type(call.node, cst.Call).func
    if not dotted(function):
        return False
    root = root_of(function)
    kinds = {each.binding.kind for each in definitions(call.at(root))}
    return Kind.PARAMETER not in kinds and (root is function or Kind.ASSIGNMENT not in kinds)


@memoized(nothing)
def callees(call: Site) -> list[Frame]:
    return [] if is_undefined_method(call) else _invoke_all(function_values(call), call)


def _invoke_all(values: Iterable[Value], call: Site) -> list[Frame]:
    own = [each for each in values if type(each) is not Library]
    arguments = arguments_of(call) if own else ()
    return [frame for value in own for frame in invoke(value, call, arguments)]


def is_undefined_method(call: Site) -> bool:
    """Of some other object, and with a name that the project does not define."""
    return _is_foreign(call) and not call.analysis.may_define(call.name, call.scope.module)


def _is_foreign(call: Site) -> bool:
    """A method of some other object than `self`, most often of a tensor or a list."""
    owner = receiver(call.node)
    return owner is not None and not call.scope.is_self(owner) and last_name(owner) != "super"


@memoized(nothing)
def evident_callees(call: Site) -> list[Frame]:
    """As `callees`, but without tracing a method's object back through much code."""
    if not _is_foreign(call):
        return callees(call)
    if is_undefined_method(call):
        return []
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    if call.name in EVERYDAY_METHODS:
        values = call.analysis.evaluate_shallowly(function)
    elif is_member_of_known_object(function) or _is_member_of_own_item(function):
        return callees(call)
    else:
        values = function.evident_values()
    return _invoke_all(values, call)


def _is_member_of_own_item(member: Site) -> bool:
    """`part.load`, in `for name, part in self.parts.items()`."""
    owner = getattr(member.node, "value", None)
    bindings = member.scope.bindings.get(owner.value, ()) if isinstance(owner, cst.Name) else ()
    if len(bindings) != 1 or EACH not in bindings[0].path or not (walked := bindings[0].value):
        return False
    held = receiver(walked) if last_name(walked) in ("items", "values") else walked
    return isinstance(held, cst.Attribute) and is_member_of_known_object(member.at(held))


def is_member_of_known_object(site: Site) -> bool:
    """`self.a.b`, unless `self` is a passing object that is known only by its class."""
    frame, owner = site.frame, site.frame.receiver
    if (
        not isinstance(owner, Instance)
        or dotted(site.node).partition(".")[0] != frame.scope.self_name
    ):
        return False
    return owner.site is not None or owner == site.stack()[-1].frame.receiver


def invoke(value: Value, site: Site | None, arguments: tuple[Site, ...] = ()) -> list[Frame]:
    """The frames entered by calling `value`. Without a site the arguments are unknown."""
    if isinstance(value, Function):
        return _enter(as_called(value), site, value.arguments + arguments)
    if isinstance(value, Class):
        constructor = method(Instance(value, site, arguments), "__init__")
        return _enter(constructor, site, arguments) if constructor else []
    if not isinstance(value, Instance | Opaque):
        return []
    if isinstance(value, Instance) and (call := method(value, "__call__")):
        return _enter(as_called(call), site, arguments)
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
        elif function.is_bare and site:  # A wrapper's `*args` start after its receiver.
            receivers = [site.frame.receiver]
    stack = list(site.frame.stack()) if site else []
    return [
        function.outer.analysis.frame(scope, function.outer, bound, site, arguments if site else ())
        for bound in receivers
        if len(stack) < limits.CALL_STACK
        and not any(
            f.scope is scope and f.receiver == bound and f.outer is function.outer for f in stack
        )
    ]


def with_room(frame: Frame) -> Frame:
    """The frame, or the same for any caller if its stack is too deep for another call."""
    if len([*frame.stack()]) < limits.CALL_STACK:
        return frame
    return frame.analysis.frame(frame.scope, frame.outer, frame.receiver)


def is_property(function: Function) -> bool:
    return not _PROPERTIES.isdisjoint(function.scope.decorators)


def method_frame(instance: Instance, name: str) -> Frame | None:
    """The method as run by any caller."""
    function = method(instance, name)
    return _enter(function, None, ())[0] if function else None


@memoized(nothing, exact=True)
def setup_frames(instance: Instance) -> list[Frame]:
    """The constructor, and the methods that it calls on the object."""
    constructor = method(instance, "__init__")
    frames = _enter(constructor, instance.site, instance.arguments) if constructor else []
    for frame in islice(frames, limits.SETUP_FRAMES):
        frames += (callee for _, callee in own_calls(frame))
    return frames


@memoized(nothing, exact=True)
def own_calls(frame: Frame) -> list[tuple[Site, Frame]]:
    """The calls of the form `self.method()`, `super().method()` and `Base.__init__(self)`."""
    instance, scope = frame.receiver, frame.scope
    found: list[tuple[Site, Frame]] = []
    if not isinstance(instance, Instance) or not scope.may_mention(
        own_call_pattern(scope.self_name)
    ):
        return found
    for call in frame.calls():
        owner, name = receiver(call.node), call.name
        if owner is None:
            continue
        if scope.is_self(owner) or last_name(owner) == "super":
            after = scope.parent if last_name(owner) == "super" else None
            function = method(instance, name, after)
            entered = _enter(function, call, arguments_of(call)) if function else []
        else:
            entered = callees(call) if name == "__init__" else []
        found += ((call, callee) for callee in entered)
    return found


@memoized(nothing)
def implicit_calls(frame: Frame) -> list[Frame]:
    """The properties of `self` that a method reads, and `self[...]`."""
    scope, instance, found = frame.scope, frame.receiver, []
    if isinstance(instance, Instance):
        for node in scope.reads.get(scope.self_name, ()):
            parent = scope.parent_of(node)
            if isinstance(parent, cst.Attribute):
                function = method(instance, parent.attr.value)
                if function and is_property(function):
                    found += invoke(function, frame.at(parent))
            elif isinstance(parent, cst.Subscript):
                function = method(instance, "__getitem__")
                found += invoke(function, frame.at(parent)) if function else []
    return found


def own_frames(root: Frame) -> list[Frame]:
    """A method, and the other methods and properties of its object that it leads to."""
    seen, pending = {root.scope}, [root]
    for frame in pending:
        entered = [*(callee for _, callee in own_calls(frame)), *implicit_calls(frame)]
        for each in entered:
            if each.scope not in seen:
                seen.add(each.scope)
                pending.append(each)
    return pending
