"""What decorators and top-level statements put into a registry, anywhere in the project."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import NamedTuple

import libcst as cst

from dplint.libraries import registries
from dplint.semantics import limits
from dplint.semantics.arguments import argument, arguments_of, given_to
from dplint.semantics.bindings import Binding
from dplint.semantics.calls import callees, evident_callees, invoke
from dplint.semantics.classes import method
from dplint.semantics.conditions import can_run
from dplint.semantics.containers import entries_put, table_variable
from dplint.semantics.decorators import applications, decorated, decorator_arguments
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.modules import Module
from dplint.semantics.patterns import filling_pattern, followed_by, word_pattern
from dplint.semantics.searches import directly_matching
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, walk
from dplint.semantics.values import (
    Choice,
    Class,
    Collection,
    Frame,
    Function,
    Instance,
    Key,
    Library,
    Missing,
    Opaque,
    Site,
    Value,
    constants,
    origin,
)

_FILLERS = ("setdefault", "update")


class Registry(NamedTuple):
    """A table or a registry object that `made` makes, and that code reads by the name `word`.

    A library's is known by its name alone.
    """

    word: str
    made: Site | None = None

    @property
    def home(self) -> Module | None:
        return self.made.stack()[-1].scope.module if self.made else None

    def holds_all_of(self, other: Registry) -> bool:
        """A library's registry also looks into the project's child of it."""
        if self.made or not other.made or self.word != other.word:
            return self == other
        return argument(arguments_of(other.made), "parent")[0].source is not Missing.ABSENT


class Registration(NamedTuple):
    registry: Registry
    key: Hashable
    value: Site


def registry_of(value: Value) -> Registry | None:
    """The registry that an object of mmcv's or fvcore's kind may be."""
    if isinstance(value, Library):
        word = value.name.rpartition(".")[2]
        return Registry(word) if word.isupper() else None
    made = origin(value)
    if (
        made is None
        or made.scope.parent
        or not (target := assigned_by(made.scope.step_of(made.node)))
    ):
        return None
    if isinstance(value, Instance):
        is_registry = any(method(value, name) for name in registries.REGISTRARS)
    else:
        is_registry = isinstance(value, Opaque) and value.name.endswith("Registry()")
    return Registry(last_name(target), made) if is_registry else None


def table_at(display: Site) -> Registry:
    """One that an object keeps goes by the object's name."""
    named = display.stack()[-1]
    return Registry(table_variable(named.scope, named.node), display)


def table_entries(display: Site, key: Hashable) -> list[Choice]:
    return entries(display.analysis.root_frame, table_at(display), key)


@memoized(nothing, exact=True)
def entries(root: Frame, registry: Registry, key: Hashable) -> list[Choice]:
    """What is registered under `key`. For `Key.ANY` there may be more than is found."""
    words = _registrar_words(registry)
    places = list(_places(root, registry, words, key))
    if key is Key.ANY and len(places) > limits.REGISTERED:
        return [Choice(Missing.UNKNOWN)]
    found = (each for place in places for each in _registrations_in(place, words))
    own = (each for each in found if registry.holds_all_of(each.registry) and _fits(each, key))
    sites = sorted(
        dict.fromkeys(each.value for each in own), key=lambda s: s.stack()[-1].scope.name
    )
    return [*map(Choice, sites), *[Choice(Missing.UNKNOWN)] * (key is Key.ANY and bool(sites))]


def named_entries(root: Frame, key: str) -> list[Site]:
    """What the project registers under `key` in any registry of mmcv's kind."""
    words = (registries.BUILDING_REGISTRAR,)
    places = _places(root, Registry(""), words, key)
    found = (each for place in places for each in _registrations_in(place, words))
    return list(dict.fromkeys(each.value for each in found if _fits(each, key)))


def registries_holding(definition: Class | Function) -> list[Registry]:
    """Those that its decorators put it into."""
    applied = applications(definition.scope, definition.outer)
    return list(dict.fromkeys(each.registry for site in applied for each in _registered_by(site)))


def _fits(registration: Registration, key: Hashable) -> bool:
    """A key that is computed is nearly always the definition's name, in some case."""
    if key is not Key.ANY and registration.key is Key.ANY:
        return str(key).lower() == registration.value.stack()[-1].scope.name.lower()
    return key is Key.ANY or registration.key == key


def _registrar_words(registry: Registry) -> tuple[str, ...]:
    """The registry's name, those of the functions that may fill it, and those of their callers."""
    made = registry.made
    if made is None or made.frame.site:
        return (registry.word,)
    near = made.scope.outlined
    fillers = [each.name for each in near if each.may_mention(filling_pattern(registry.word))]
    pattern = word_pattern(*fillers)
    outer = [each.name for each in near if fillers and each.may_mention(pattern)]
    return tuple(dict.fromkeys([registry.word, *fillers, *outer]))


def _places(
    root: Frame, registry: Registry, words: tuple[str, ...], key: Hashable
) -> Iterator[Frame]:
    """The definitions and the top levels whose text may register something under `key`."""
    analysis, home = root.analysis, registry.home
    spelled = key.lower() if isinstance(key, str) else ""
    paths = dict.fromkeys(path for word in words for path in analysis.registry_users(word, home))
    if paths and not home and spelled.isidentifier():
        paths = dict.fromkeys(filter(paths.__contains__, analysis.project.anywhere(str(key))))
    for module in map(analysis.project.module, paths):
        text = module.source.text
        if spelled not in text.lower():
            continue
        names = [name for word in words for name in module.names_for(word)]
        for scope in directly_matching(module.scope, re.compile(rf"@[^\n]*?(?:{'|'.join(names)})")):
            if spelled in text[scope.block.start : scope.block.end].lower():
                yield analysis.any_call_of(scope)
        if module.scope.block.search(re.compile(followed_by(r"\s*[.(\[]", *names)))[0]:
            yield analysis.any_call_of(module.scope)


def _registrations_in(place: Frame, words: tuple[str, ...]) -> Iterator[Registration]:
    scope = place.scope
    names = {name for word in words for name in scope.module.names_for(word)}
    sites = applications(scope, place.outer) if place.outer else place.calls()
    for site in sites:
        if any(last_name(each) in names for each in walk(site.node)):
            yield from _registered_by(site)
    if not place.outer:
        # What a module puts into its own table is among the entries of the variable.
        stored = _stores(place, names)
        yield from (each for each in stored if each.registry.home is not scope.module)


@memoized(nothing, exact=True)
def _registered_by(site: Site) -> list[Registration]:
    """By a decorator or a call, which is run to see where it stores what."""
    if isinstance(site.node, cst.Decorator):
        functions, given = site.at(site.node.decorator).values(), decorator_arguments(site)
        frames = [frame for each in functions for frame in invoke(each, site, given)]
    else:
        frames = [*callees(site)]
    found, seen = list(_registered_by_method(site)), set(frames)
    for frame in islice(frames, limits.REGISTRAR_FRAMES):
        found += _stores(frame)
        inner = [each for call in frame.calls() for each in evident_callees(call)]
        frames += (
            each for each in inner if each not in seen and each.scope.module is frame.scope.module
        )
        seen.update(inner)
    return found


def _stores(frame: Frame, names: set[str] | None = None) -> Iterator[Registration]:
    for variable, changes in frame.scope.changes.items():
        for change in changes if names is None or variable.rpartition(".")[2] in names else ():
            if isinstance(change, Binding):
                owner = change.target.value if isinstance(change.target, cst.Subscript) else None
            else:
                owner = receiver(change) if last_name(change) in _FILLERS else None
            values = frame.at(owner).values() if owner and can_run(frame.at(owner)) else {}
            for table in (v.table for v in values if isinstance(v, Collection) and v.table):
                for key, value, _ in entries_put(change, frame):
                    if value and key is not Key.SPREAD:
                        yield Registration(table_at(table), key, value)


def _registered_by_method(site: Site) -> Iterator[Registration]:
    """`@R.register`, `@R.register("name")`, `R.register(thing)` and `R.register("name")(thing)`."""
    node = site.node
    if isinstance(node, cst.Decorator):
        function, given = node.decorator, [decorated(site)]
    else:
        function, given = cst.ensure_type(node, cst.Call).func, given_to(site)
    if isinstance(function, cst.Call):
        function, given = function.func, given + given_to(site.at(function))
    if not isinstance(function, cst.Attribute) or function.attr.value not in registries.REGISTRARS:
        return
    owners = site.at(function.value).values() if dotted(function.value) else {}
    labels = [
        each for part in given for node in walk(part.node) for each in _strings(part.at(node))
    ]
    for registry in filter(None, map(registry_of, owners)):
        for thing in given:
            for value in thing.values():
                if isinstance(value, Class | Function):
                    name = site.scope.name if site.scope.parent else value.scope.name
                    yield from (Registration(registry, key, thing) for key in (name, *labels))


def _strings(site: Site) -> list[Hashable]:
    values = site.values() if isinstance(site.node, cst.SimpleString | cst.Name) else {}
    return [each for each in constants(values) if isinstance(each, str)]
