"""Where an object goes after it is made: through variables, calls, containers and wrappers."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import parameter_positions
from dplint.semantics.attributes import fields
from dplint.semantics.bindings import EACH, REST, Binding, unpack
from dplint.semantics.callers import callers, constructions
from dplint.semantics.calls import called_names, callees, function_values
from dplint.semantics.classes import family_of, method, methods_matching
from dplint.semantics.conditions import can_run
from dplint.semantics.containers import key_of
from dplint.semantics.found import Found
from dplint.semantics.names import definitions, free_reads
from dplint.semantics.patterns import attribute_pattern, word_pattern
from dplint.semantics.searches import matching
from dplint.semantics.tree import COMPREHENSIONS, dotted, last_name, receiver, subscript_key, walk
from dplint.semantics.values import Class, Frame, Instance, Key, Site


class Act(enum.Enum):
    STARTED = "a new pass over the object begins at the site"
    CONSUMED = "the site, a loop or a call of next(), takes its items"
    PASSED = "the site, a call that cannot be followed, receives it"
    RETURNED = "it is returned to callers that were not found"
    TOUCHED = "the site reads or writes one of its attributes or entries"


class Use(NamedTuple):
    act: Act
    site: Site


class Holder(NamedTuple):
    """An expression that holds the object, nested under the keys of `path` if there are any.

    An attribute's key starts with a dot. `started` means an iterator over the object.
    """

    site: Site
    path: tuple[Hashable, ...] = ()
    started: bool = False

    def moved(self, site: Site, *keys: Hashable) -> Holder:
        return Holder(site, (*keys, *self.path), self.started)

    def opened(self, site: Site, key: Hashable) -> Iterator[Holder]:
        if self.path and _matches(self.path[0], key):
            yield Holder(site, self.path[1:], self.started)


Forward = Callable[[Holder, Site], Iterable[Holder | Use]]
"""Says what a library call, the site, does with an argument that holds the object."""

_Steps = Iterator[Holder | Use | None]
"""None stands for the steps that a limit has cut off."""


def follow(start: Site, forward: Forward, most_steps: int = limits.LOADER_STEPS) -> Found[Use]:
    """The uses of the object, nearest first."""
    pending, uses = [Holder(start)], Found[Use]()
    seen: set[Holder | Use | None] = set(pending)
    for holder in pending:
        for found in _next_steps(holder, forward):
            if found in seen:
                continue
            if len(seen) > most_steps:
                return Found(uses, complete=False)
            seen.add(found)
            if found is None or (isinstance(found, Holder) and len(found.path) > limits.NESTING):
                uses.complete = False
            elif isinstance(found, Use):
                uses.append(found)
            elif can_run(found.site):
                pending.append(found)
    return uses


def iterated(holder: Holder, site: Site, *, consumed: bool) -> Iterator[Use]:
    if not holder.started:
        yield Use(Act.STARTED, site)
    if consumed:
        yield Use(Act.CONSUMED, site)


def _matches(held: Hashable, key: Hashable) -> bool:
    is_attribute = any(isinstance(each, str) and each.startswith(".") for each in (held, key))
    return held == key or (Key.ANY in (held, key) and not is_attribute)


def _next_steps(holder: Holder, forward: Forward) -> _Steps:
    site = holder.site
    node, scope = site.node, site.scope
    parent = scope.parent_of(node)
    if isinstance(parent, cst.For | cst.CompFor) and node is parent.iter:
        yield from _looped_over(holder, parent)
        return
    for binding in scope.all_bindings:
        if binding.value is node:
            yield from _bound(holder, binding)
    if isinstance(parent, cst.Return) or (parent is scope.node and scope.returned == [node]):
        yield from _returned(holder, site.frame)
    elif isinstance(parent, cst.Arg):
        call = scope.parent_of(parent)
        if isinstance(call, cst.Call):
            yield from _passed(holder, parent, site.at(call), forward)
    elif isinstance(parent, cst.Attribute):
        yield from _accessed(holder, site.at(parent))
    elif isinstance(parent, cst.Subscript):
        key = subscript_key(parent)
        yield from holder.opened(site.at(parent), key_of(site.at(key)) if key else Key.ANY)
        if not holder.path:
            yield Use(Act.TOUCHED, site.at(parent))
    elif isinstance(parent, cst.From) and not holder.path:
        yield from iterated(holder, site, consumed=False)
        yield from _returned(holder._replace(started=True), site.frame)
    elif isinstance(parent, cst.Yield):
        yield from _returned(holder.moved(site, Key.ANY), site.frame)
    elif parent is not None:
        yield from _enclosed(holder, parent)


def _enclosed(holder: Holder, parent: cst.CSTNode) -> Iterator[Holder]:
    site = holder.site
    outer = site.scope.parent_of(parent)
    if isinstance(parent, cst.BooleanOperation | cst.NamedExpr) or (
        isinstance(parent, cst.IfExp) and site.node is not parent.test
    ):
        yield holder.moved(site.at(parent))
    elif isinstance(parent, COMPREHENSIONS):
        yield holder.moved(site.at(parent), Key.ANY)
    elif isinstance(parent, cst.Element) and isinstance(outer, cst.Tuple | cst.List):
        yield holder.moved(site.at(outer), outer.elements.index(parent))
    elif isinstance(parent, cst.DictElement) and outer:
        yield holder.moved(site.at(outer), key_of(site.at(parent.key)))


def _looped_over(holder: Holder, loop: cst.For | cst.CompFor) -> _Steps:
    site = holder.site
    if holder.path:
        if isinstance(loop, cst.For):
            made = (b for b in site.scope.all_bindings if b.value is loop.iter)
            yield from (found for binding in made for found in _bound(holder, binding))
        else:
            for variable, binding in unpack(loop.target, loop.iter, (EACH,)):
                reads = site.scope.reads.get(variable, ())
                for inner in _unpacked(holder, binding):
                    yield from (inner.moved(site.at(read)) for read in reads)
        return
    owner = loop if isinstance(loop, cst.For) else site.scope.parent_of(loop) or loop
    forwards = isinstance(loop, cst.For) and any(isinstance(n, cst.Yield) for n in walk(loop.body))
    lazy = isinstance(owner, cst.GeneratorExp)
    yield from iterated(holder, site.at(owner), consumed=True)
    if forwards:
        yield from _returned(Holder(site, (), True), site.frame)
    elif lazy:
        yield Holder(site.at(owner), (), True)


def _unpacked(holder: Holder, binding: Binding) -> list[Holder]:
    holders = [holder]
    for step in binding.path:
        key = Key.ANY if step in (EACH, REST) else step
        holders = [inner for each in holders for inner in each.opened(each.site, key)]
    return holders


def _bound(holder: Holder, binding: Binding) -> _Steps:
    frame, target = holder.site.frame, binding.target
    for inner in _unpacked(holder, binding):
        if isinstance(target, cst.Subscript):
            key = subscript_key(target)
            nested = inner.moved(inner.site, key_of(frame.at(key)) if key else Key.ANY)
            yield from _kept_in(nested, target.value)
        elif isinstance(target, cst.Attribute):
            yield from _kept_in(inner, target)
        else:
            yield from (inner.moved(site) for site in _reads(last_name(target), binding, frame))


def _reads(variable: str, binding: Binding | None, frame: Frame) -> Iterator[Site]:
    scope, analysis = frame.scope, frame.analysis
    for site in map(frame.at, scope.reads.get(variable, ())):
        if binding is None or any(each.binding is binding for each in definitions(site)):
            yield site
    home = analysis.any_call_of(scope.module.scope) if variable in scope.shared_names else frame
    yield from free_reads(variable, home)
    if home.scope.parent is None:
        yield from _imported_reads(variable, home)


def _imported_reads(variable: str, home: Frame) -> Iterator[Site]:
    project, module = home.analysis.project, home.scope.module
    name = module.path.parent.name if module.path.stem == "__init__" else module.path.stem
    for path in home.analysis.users_mentioning(variable, module)[1:]:
        for frame in home.analysis.frames_matching(word_pattern(variable), project.module(path)):
            for read in (variable, f"{name}.{variable}"):
                for site in map(frame.at, frame.scope.reads.get(read, ())):
                    made = (getattr(value, "site", None) for value in site.values())
                    if any(each and each.stack()[-1].frame is home for each in made):
                        yield site


def _kept_in(holder: Holder, variable: cst.BaseExpression) -> _Steps:
    """The object now sits in what `variable`, a name or an attribute, refers to."""
    frame = holder.site.frame
    if not isinstance(variable, cst.Attribute):
        yield from (
            holder.moved(site) for site in _reads(dotted(variable), None, frame) if dotted(variable)
        )
        return
    name = variable.attr.value
    owners = [each for each in frame.at(variable.value).values() if isinstance(each, Instance)]
    for owner in owners:
        yield from _kept_by(holder, owner, name)
    if not owners:
        yield from _kept_in(holder.moved(holder.site, f".{name}"), variable.value)


def _kept_by(holder: Holder, owner: Instance, name: str) -> _Steps:
    family = Found([owner.cls]) if owner.site else family_of(owner.cls)
    frames = [holder.site.frame] if holder.site.frame.receiver == owner else []
    for instance in (owner, *map(Instance, family[1:])):
        known = {frame.scope for frame in frames}
        pattern = attribute_pattern(name)
        frames += (each for each in methods_matching(instance, pattern) if each.scope not in known)
    for frame in frames:
        variable = f"{frame.scope.self_name}.{name}"
        for scope in matching(frame.scope, word_pattern(name)):
            inner = frame.analysis.any_call_of(scope, within=frame)
            yield from (holder.moved(inner.at(read)) for read in scope.reads.get(variable, ()))
    wraps = not holder.path and method(owner, "__iter__")
    owners = Found([owner]) if owner.site else constructions(owner.cls)
    if not (family.complete and owners.complete):
        yield None
    for made in owners:
        if made.site:
            yield holder.moved(made.site, f".{name}")
            if wraps:
                yield holder.moved(made.site)


def _returned(holder: Holder, frame: Frame) -> _Steps:
    called = Found([frame]) if frame.site else callers(frame).frames
    if not called.complete:
        yield None
    yield from (holder.moved(each.site) for each in called if each.site)
    if not frame.site:
        yield Use(Act.RETURNED, holder.site)


def _accessed(holder: Holder, access: Site) -> _Steps:
    name = last_name(access.node)
    parent = access.scope.parent_of(access.node)
    call = (
        access.at(parent) if isinstance(parent, cst.Call) and parent.func is access.node else None
    )
    if holder.path:
        yield from holder.opened(access, f".{name}")
        if holder.path[0] == name:
            yield from holder.opened(access, name)
        if call and name in ("get", "pop") and isinstance(parent, cst.Call) and parent.args:
            yield from holder.opened(call, key_of(call.at(parent.args[0].value)))
        elif call and name in ("values", "items"):
            keys = (Key.ANY,) if name == "values" else (Key.ANY, 1)
            yield from (each.moved(call, *keys) for each in holder.opened(call, Key.ANY))
    elif call and name == "__iter__":
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif call and name in ("next", "__next__"):
        yield Use(Act.CONSUMED, call)
    else:
        yield Use(Act.TOUCHED, access)


def _passed(holder: Holder, argument: cst.Arg, call: Site, forward: Forward) -> _Steps:
    node = cst.ensure_type(call.node, cst.Call)
    keyword = argument.keyword.value if argument.keyword else ""
    position = node.args.index(argument)
    frames = callees(call)
    for frame in frames:
        inner, binding = received(holder, argument, frame)
        if binding:
            reads = _reads(last_name(binding.target), binding, frame)
            yield from map(inner.moved, reads)
    records = [v for v in function_values(call) if isinstance(v, Class) and not frames]
    for record in records:
        if name := keyword or "".join(fields(record)[position : position + 1]):
            yield holder.moved(call, f".{name}")
            yield from [holder.moved(call, position)] * bool(fields(record))
    if frames or any(fields(record) for record in records):
        return
    names, owner = called_names(call), receiver(node)
    if owner and last_name(node) in ("append", "add", "insert"):
        yield from _kept_in(holder.moved(holder.site, Key.ANY), owner)
    elif keyword and {"builtins.dict", "types.SimpleNamespace"} & {*names}:
        yield holder.moved(call, keyword)
    else:
        yield from forward(holder, call)


def received(holder: Holder, argument: cst.Arg, frame: Frame) -> tuple[Holder, Binding | None]:
    """The parameter that takes the argument, and where in it the object then lies."""
    scope = frame.scope
    positions = parameter_positions(frame)
    named = {each.name.value: each for each in (*positions, *scope.parameters.kwonly_params)}
    given = [each.node for each in frame.arguments]
    key: Hashable
    if argument.star and holder.path:
        key, holder = holder.path[0], holder._replace(path=holder.path[1:])
    elif argument.keyword:
        key = argument.keyword.value
    elif argument in given:
        key = given.index(argument)
    else:
        return holder, None
    parameter: object
    if isinstance(key, int):
        fits = key < len(positions)
        parameter = positions[key] if fits else scope.parameters.star_arg
        keys: tuple[Hashable, ...] = () if fits else (key - len(positions),)
    else:
        parameter = named.get(str(key), scope.parameters.star_kwarg)
        keys = () if key in named else (key,)
    if not isinstance(parameter, cst.Param):
        return holder, None
    bindings = scope.bindings[parameter.name.value]
    return holder.moved(holder.site, *keys), next(b for b in bindings if b.target is parameter)
