"""How the values of a project's configs enter the analysis. By default none does."""

from __future__ import annotations

from collections.abc import Container, Hashable
from pathlib import Path
from typing import Protocol

import libcst as cst

from dplint.configs.nodes import Place
from dplint.semantics.modules import Module
from dplint.semantics.scopes import Scope
from dplint.semantics.values import Choice, Class, Frame, Instance, Site, Value, Values
from dplint.source.text import Source

LOADER_SECTION = "**"
"""Stands for the name of any section that holds nothing but a loader's options."""


class Meaning(Protocol):
    @property
    def place(self) -> Place | None: ...

    def values(self, site: Site) -> Values: ...

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        """None if the values tell as much."""


class StandIn(cst.Name):
    """An expression that is in no code. It stands for a part of a config."""

    meaning: Meaning


class ConfigModule(Module):
    """Code that does what the config at `place` asks for. It is analysed, and never shown."""

    def __init__(self, path: Path, text: str, place: Place | None) -> None:
        super().__init__(path, Source(text), lambda length: None)
        self.place = place


def is_in_config(site: Site) -> bool:
    return type(site.scope.module) is ConfigModule


def place_in_config(site: Site) -> Place | None:
    if type(site.node) is StandIn:
        return site.node.meaning.place
    module = site.scope.module
    return module.place if isinstance(module, ConfigModule) else None


def stand_in_values(site: Site) -> Values:
    assert type(site.node) is StandIn
    return site.node.meaning.values(site)


class ConfigModel:
    """An empty answer means that no config has a say."""

    is_launched = False
    defaults: Container[tuple[Scope, str]] = ()
    """The variables whose entries in the code are already in their value, beneath a file's."""

    def result(self, name: str, call: Site) -> Values:
        """What calling the library's `name` returns."""
        return {}

    def parameter(self, site: Site) -> Values:
        """What a library passes to a function that it decorates."""
        return {}

    def objects_of(self, cls: Class) -> list[Instance]:
        """Those that a config asks for."""
        return []

    def objects_named(self, names: list[str], asker: Site) -> list[Value]:
        """Those that a config asks for, of the library's classes with these names."""
        return []

    def built_here(self, names: list[str], root: Frame) -> list[Value]:
        """The objects of classes with these names that the file has a config build."""
        return []

    def own_setting(self, path: tuple[str, ...], asker: Site) -> Values:
        """What the checked file sets, if it is itself a config."""
        return {}

    def namesakes(self, key: str, asker: Site, section: str = "") -> list[Site]:
        """The settings with this key, for a value that could not be followed to its config.

        With a `section`, only those in a mapping of that name, or for a class of that name.
        """
        return []
