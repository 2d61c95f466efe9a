"""Objects that a config describes. Each becomes a call in a function of its own."""

from __future__ import annotations

import keyword
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import libcst as cst

from dplint.configs.nodes import Node, Place
from dplint.libraries import configs as known
from dplint.libraries.configs import Recipe
from dplint.pipeline.launches.settings import Given, Setting, Settings, address_of, mapping_of
from dplint.semantics import limits
from dplint.semantics.calls import invoke
from dplint.semantics.configured import ConfigModule, StandIn, place_in_config
from dplint.semantics.containers import lookup
from dplint.semantics.results import returned_values
from dplint.semantics.values import (
    Choice,
    Collection,
    Constant,
    Entry,
    Frame,
    Function,
    Key,
    Missing,
    Site,
    Value,
    Values,
    chosen,
    is_always,
    merge,
    only,
    union,
)


class Builders:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._functions: dict[Hashable, ConfigModule] = {}
        self._arguments: dict[tuple[Site, str], Site] = {}

    def function(self, target: str, section: Site, label: str = "") -> Function | None:
        """One that hands its arguments to `target`. It is named after the section's key."""
        parts, analysis = target.replace(":", ".").split("."), section.analysis
        if len(parts) < 2 or not all(map(_is_name, parts)):
            return None
        place = place_in_config(section)
        label = label if _is_name(label) and label not in parts else "build"
        key = target, place, label
        if key not in self._functions:
            home = analysis.module
            cuts = range(len(parts) - 1, 0, -1)
            found = (n for n in cuts if analysis.project.locate(home, ".".join(parts[:n]), 0))
            cut = next(found, len(parts) - 1)
            text = (
                f"from {'.'.join(parts[:cut])} import {parts[cut]}\n"
                f"def {label}(*args, **kwargs): return {'.'.join(parts[cut:])}(*args, **kwargs)\n"
            )
            # As a neighbour of the checked file, it imports what that file would.
            self._functions[key] = ConfigModule(home.path.with_name("<config>.py"), text, place)
            self.settings.modules.append(self._functions[key])
        scope = self._functions[key].scope
        return Function(scope.outlined[0], analysis.any_call_of(scope))

    def starred(self, site: Site, star: Literal["*", "**"] = "**") -> Site:
        if (site, star) not in self._arguments:
            assert isinstance(site.node, cst.BaseExpression)
            self._arguments[site, star] = site.at(cst.Arg(site.node, star=star))
        return self._arguments[site, star]

    def built(
        self,
        section: Site,
        recipe: Recipe,
        call: Site,
        given: tuple[Site, ...] = (),
        *,
        nested: bool = True,
    ) -> Values:
        """What `call` makes of a part of a config. `given` arguments replace the config's."""
        return merge(
            (self._built(value, section, recipe, call, given, nested), conditions)
            for value, conditions in section.values().items()
        )

    def _built(
        self,
        value: Value,
        section: Site,
        recipe: Recipe,
        call: Site,
        given: tuple[Site, ...],
        nested: bool,
    ) -> Values:
        if not isinstance(value, Collection):
            return only(value)
        if not value.is_mapping:
            parts = (
                each._replace(site=each.site and self.later(each.site, recipe, call))
                for each in value.entries
            )
            return only(Collection(tuple(parts)))
        own = only(value)
        functions = list(self.makers(value, section, recipe, call, nested))
        if not functions:
            is_plain = not chosen(lookup(own, recipe.target), section)
            return mapping_of(self._entries(value, section, recipe, call)) if is_plain else {}
        if is_always(chosen(lookup(own, known.PARTIAL), section), True):
            return union(
                only(each._replace(arguments=each.arguments + given)) for each in functions
            )
        return union(returned_values(f) for each in functions for f in invoke(each, call, given))

    def makers(
        self, value: Value, section: Site, recipe: Recipe, call: Site, nested: bool = True
    ) -> Iterator[Function]:
        """With the config's arguments fixed."""
        own, address = only(value), address_of(value)
        names = [
            each.value
            for each in chosen(lookup(own, recipe.target), section)
            if isinstance(each, Constant)
        ]
        if not names:
            return
        nested &= recipe.builds_nested and not is_always(
            chosen(lookup(own, known.RECURSIVE), section), False
        )
        home = self.settings.setting(address, section) if address else section
        holders = chosen(lookup(own, recipe.arguments), section) if recipe.arguments else own
        spread = [self._entries(each, home, recipe if nested else None, call) for each in holders]
        listed = (
            each.source for each in lookup(own, known.POSITIONAL) if isinstance(each.source, Site)
        )
        arguments = (
            *(self.starred(self.later(each, recipe, call), "*") for each in listed),
            *map(self.starred, spread[:1]),
        )
        label = str(address.path[-1]) if address and address.path else ""
        for name in names:
            if function := self.function(str(name), home, label):
                yield function._replace(arguments=arguments)

    def later(self, section: Site, recipe: Recipe, call: Site) -> Site:
        """Stands for what is built, which is worked out only if something asks."""
        return self.settings.site(_Built(self, section, recipe), self._frame(call))

    def _entries(self, value: Value, home: Site, recipe: Recipe | None, call: Site) -> Site:
        raw = self.settings.site(Given((value,), place_in_config(home)), self.settings.frame(home))
        return (
            self.settings.site(_BuiltEntries(self, raw, recipe), self._frame(call))
            if recipe
            else raw
        )

    def _frame(self, call: Site) -> Frame:
        is_own = call.scope is self.settings.frame(call).scope
        return call.frame if is_own else self.settings.frame(call, call)


def written_node(site: Site) -> Node | None:
    """The part of a config that a stand-in is built from."""
    meaning = site.node.meaning if type(site.node) is StandIn else None
    if isinstance(meaning, Setting):
        return meaning.settings.peek(meaning.address)
    return written_node(meaning.section) if isinstance(meaning, _Built) else None


def _is_name(word: str) -> bool:
    return word.isascii() and word.isidentifier() and not keyword.iskeyword(word)


@dataclass(frozen=True)
class _Built:
    builders: Builders
    section: Site
    recipe: Recipe

    @property
    def place(self) -> Place | None:
        return place_in_config(self.section)

    def values(self, site: Site) -> Values:
        return self.builders.built(self.section, self.recipe, site)

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        return None


@dataclass(frozen=True)
class _BuiltEntries(_Built):
    def values(self, site: Site) -> Values:
        entries = (
            Entry(key, source if isinstance(source, Site) else None, conditions)
            for key in dict.fromkeys(_keys(self.section))
            for source, conditions in self.lookup(site, key) or ()
            if source is not Missing.ABSENT
        )
        return only(Collection(tuple(entries), is_mapping=True))

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        return [
            each._replace(source=self.builders.later(each.source, self.recipe, site))
            if isinstance(each.source, Site)
            else each
            for each in lookup(self.section.values(), key)
        ]


def _keys(mapping: Site, depth: int = limits.NESTING) -> Iterator[Hashable]:
    for value in mapping.values():
        for key, site, _ in value.entries if isinstance(value, Collection) else ():
            if key is not Key.SPREAD:
                yield key
            elif site and depth:
                yield from _keys(site, depth - 1)
