"""The values that an attribute can hold."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

import libcst as cst

from dplint.semantics import defaults, limits
from dplint.semantics.arguments import argument
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import invoke, is_property, own_calls, setup_frames
from dplint.semantics.classes import (
    body_frame,
    library_bases,
    lineage,
    lookup_order,
    may_store,
    method,
    methods_matching,
)
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.containers import added_entries, extended, lookup
from dplint.semantics.control import EXIT
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import (
    Definition,
    definitions,
    final_definitions,
    is_assigned_locally,
    select,
)
from dplint.semantics.patterns import attribute_pattern, store_pattern
from dplint.semantics.results import returned_values
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import dotted
from dplint.semantics.values import (
    Class,
    Collection,
    Constant,
    Frame,
    Function,
    Instance,
    Library,
    Missing,
    ModuleValue,
    Opaque,
    Site,
    Super,
    Value,
    Values,
    chosen,
    merge,
    only,
    union,
)
from dplint.semantics.variables import binding_values, defined_values, module_member


def attribute_values(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.Attribute)
    found = definitions(site)
    local = defined_values(dotted(node), found) if found else {}
    if local and is_assigned_locally(site):
        return local
    owners = site.at(node.value).values()
    members = merge([(member(owner, node.attr.value, site), c) for owner, c in owners.items()])
    return union([local, members]) if local else members


def member(owner: Value, name: str, site: Site) -> Values:
    if known := site.analysis.library.attribute(owner, name, site):
        return known
    is_other = isinstance(owner, Instance | Opaque) and owner != site.frame.receiver
    if is_other and (forced := _forced_setting(owner, name, site.frame)):
        return forced
    found: Values = {}
    if isinstance(owner, Library):
        found = only(Library(f"{owner.name}.{name}"))
    elif isinstance(owner, ModuleValue):
        found = module_member(site.analysis.root_frame, owner.path, name)
    elif isinstance(owner, Instance):
        found = _instance_member(owner, name, site)
    elif isinstance(owner, Super):
        found = _class_member(owner.instance, name, site, owner.after)
    elif name == "__name__" and isinstance(owner, Class | Function):
        found = only(Constant(owner.scope.name))
    elif isinstance(owner, Class):
        found = {_unbound(v): c for v, c in _class_member(Instance(owner), name, site).items()}
    elif isinstance(owner, Collection) and owner.is_mapping:
        choices = lookup(only(owner), name)
        found = chosen(choices, site) if any(isinstance(c.source, Site) for c in choices) else {}
    elif isinstance(owner, Opaque) and 0 < len(owner.name) < limits.LIBRARY_NAME_LENGTH:
        found = only(Opaque(site, f"{owner.name}.{name}"))
    if default := defaults.member(owner, name, site):
        return union([found or only(Opaque(site)), default])
    return found or only(Opaque(site))


def _unbound(value: Value) -> Value:
    if isinstance(value, Function) and isinstance(value.receiver, Instance):
        return Function(value.scope, value.outer)
    return value


def _instance_member(instance: Instance, name: str, site: Site) -> Values:
    if name == "__class__":
        return only(instance.cls)
    if method(instance, name):
        return _class_member(instance, name, site)
    stored = _stored_values(instance, name)
    if any(each.frame.scope.name == "__init__" for each in stores(instance, name)):
        return stored
    return union([stored, _field(instance, name, site) or _class_member(instance, name, site)])


@memoized(lambda *_: {})
def _stored_values(instance: Instance, name: str) -> Values:
    values = merge((_stored_value(each), each.conditions) for each in stores(instance, name))
    frames = methods_using(instance, name)
    added = (e for f in frames for e in added_entries(f"{f.scope.self_name}.{name}", f))
    return extended(values, added)


def _stored_value(definition: Definition) -> Values:
    """Following a setter's argument to all its callers costs much and settles little."""
    frame = definition.frame
    is_setter = (
        frame.site is None and frame.scope.name != "__init__" and len(frame.scope.positional) > 1
    )
    if is_setter and definition.value and not definition.binding.path:
        return frame.analysis.evaluate_locally(definition.value)
    return binding_values(definition)


def _class_member(instance: Instance, name: str, site: Site, after: Scope | None = None) -> Values:
    for cls in lookup_order(instance.cls, after):
        found = final_definitions(name, body_frame(cls))
        function = method(instance, name, after) if found else None
        if function and function.scope.parent is cls.scope:
            if is_property(function):
                return union(map(returned_values, invoke(function, site)))
            return only(function)
        if found:
            return defined_values(name, found)
    return {}


def fields(cls: Class) -> list[str]:
    """The annotated names of a dataclass or a named tuple, in the order of its arguments."""
    declared = (each for base in reversed(lineage(cls)) for each in base.scope.all(cst.AnnAssign))
    return list(dict.fromkeys(dotted(each.target) for each in declared))


def _field(instance: Instance, name: str, site: Site) -> Values:
    names = [] if _has_written_constructor(instance) else fields(instance.cls)
    if name not in names:
        return {}
    if instance.site is None:
        return _any_field(instance, name, site)
    choices = argument(instance.arguments, name, names.index(name))
    defaulted = any(choice.source is Missing.ABSENT for choice in choices)
    if not defaulted:
        return chosen(choices, site)
    if _only_holds_settings(instance.cls):
        return union([chosen(choices, site), _any_field(instance, name, site)])
    return union([chosen(choices, site), _class_member(instance, name, site)])


def _has_written_constructor(instance: Instance) -> bool:
    """The one that `dataclass` generates hides those of the bases."""
    written = method(instance, "__init__")
    if written is None:
        return False
    nearer = takewhile(lambda each: each.scope is not written.scope.parent, lineage(instance.cls))
    return not any("dataclass" in each.scope.decorators for each in nearer)


def _only_holds_settings(cls: Class) -> bool:
    """Such a dataclass is there to be filled from a file or the command line, or edited."""
    methods = {each.name for base in lineage(cls) for each in base.scope.children.values()}
    special = {each for each in methods if each.endswith("__")} - {"__post_init__"}
    return "dataclass" in cls.scope.decorators and not special and not library_bases(cls)


def _any_field(instance: Instance, name: str, site: Site) -> Values:
    """As with a parameter, the declaration stands for what may be passed in place of a default."""
    for cls in lineage(instance.cls):
        for declared in cls.scope.all(cst.AnnAssign):
            if dotted(declared.target) == name and declared.value:
                default = body_frame(cls).at(declared.value)
                return union([default.values(), only(Opaque(default.at(declared)))])
    return only(Opaque(site))


@memoized(nothing)
def stores(instance: Instance, name: str) -> list[Definition]:
    """The assignments that an attribute can come from once the object is built."""
    found: list[Definition] = []
    if may_store(instance.cls, name):
        built = setup_frames(instance)
        found = _set_up(built[0], name, []) if built else []
        constructed = bool(found)
        ran = {frame.scope for frame in built}
        for frame in methods_matching(instance, store_pattern(name)):
            skipped = frame.scope.name == "__init__" and constructed
            if frame.scope not in ran and not skipped and not _is_overridden(frame):
                found += _final_stores(frame, name)
    return found + stores_by_maker(instance, name)


def _is_overridden(frame: Frame) -> bool:
    assert isinstance(frame.receiver, Instance | Class)
    instance = frame.receiver if isinstance(frame.receiver, Instance) else Instance(frame.receiver)
    current = method(instance, frame.scope.name)
    if current is None or current.scope.parent is frame.scope.parent:
        return False
    return not current.scope.may_mention(attribute_pattern(frame.scope.name))


def _final_stores(frame: Frame, name: str) -> list[Definition]:
    variable = f"{frame.scope.self_name}.{name}"
    live = frame.scope.reaching(variable, EXIT)[0] or frame.scope.bindings.get(variable, [])
    return [each for each in select(live, frame) if can_run(each.target)]


def _set_up(frame: Frame, name: str, before: list[Definition]) -> list[Definition]:
    """Follow the constructor in order, so that a subclass can replace what its base has set."""
    scope = frame.scope
    calls = own_calls(frame)
    own = _final_stores(frame, name) if scope.may_mention(attribute_pattern(name)) else []
    always = bool(own) and not scope.reaching(f"{scope.self_name}.{name}", EXIT)[1]
    last = max((scope.order[each.binding.target] for each in own), default=-1)
    for call, callee in calls:
        if scope.order[call.node] < last and not always:
            before = _after_call(call, callee, name, before)
    if always and all(each.binding.kind is not Kind.AUGMENTED for each in own):
        before = []
    before = before + own
    for call, callee in calls:
        if scope.order[call.node] >= last:
            before = _after_call(call, callee, name, before)
    return before


def _after_call(call: Site, callee: Frame, name: str, before: list[Definition]) -> list[Definition]:
    after = _set_up(callee, name, before)
    if after == before or not can_run(call):
        return before
    if not (conditions := conditions_at(call)):
        return after
    added = (each for each in after if each not in before)
    return before + [each._replace(conditions=each.conditions | conditions) for each in added]


def stores_by_maker(made: Instance | Opaque, name: str) -> list[Definition]:
    """Assignments such as `loader.collate_fn = f` in the scope that made the object."""
    if made.site is None:
        return []
    frame = made.site.frame
    return [
        Definition(binding, frame, conditions_at(frame.at(binding.target)))
        for variable, group in frame.scope.bindings.items()
        if variable.endswith(f".{name}") and variable != f"{frame.scope.self_name}.{name}"
        for binding in group
        if made in frame.at(cst.ensure_type(binding.target, cst.Attribute).value).values()
    ]


def methods_using(instance: Instance, name: str) -> Iterator[Frame]:
    """Those that may use the attribute, the constructor's as run for this object."""
    pattern, built = attribute_pattern(name), setup_frames(instance)
    yield from (frame for frame in built if frame.scope.may_mention(pattern))
    ran = {frame.scope for frame in built}
    yield from (frame for frame in methods_matching(instance, pattern) if frame.scope not in ran)


def _forced_setting(settings: Value, name: str, frame: Frame) -> Values:
    """What a constructor on the stack wrote into another object, as in `args.device = "cpu"`."""
    for instance in _objects_on_stack(frame):
        if not may_store(instance.cls, name, in_others=True):
            continue
        for built in setup_frames(instance):
            for variable, group in built.scope.bindings.items():
                target = group[-1].target
                if (
                    variable.endswith(f".{name}")
                    and variable != f"{built.scope.self_name}.{name}"
                    and isinstance(target, cst.Attribute)
                    and built is not frame
                    and not built.scope.guards_of(target)
                    and settings in built.at(target.value).values()
                ):
                    return binding_values(Definition(group[-1], built))
    return {}


@memoized(nothing)
def _objects_on_stack(frame: Frame) -> list[Instance]:
    receivers = (each.receiver for each in frame.stack())
    return list(dict.fromkeys(each for each in receivers if isinstance(each, Instance)))
