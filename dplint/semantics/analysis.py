"""The state of the questions asked on behalf of one file."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, Protocol

from dplint.semantics.classes import receiver_for
from dplint.semantics.expressions import expression_values
from dplint.semantics.project import Project
from dplint.semantics.scopes import Module, Scope
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Frame,
    Instance,
    Opaque,
    Site,
    Value,
    Values,
    only,
)

_DEEPEST_EVALUATION = 80
_MOST_VALUES = 32


class LibraryModel(Protocol):
    """What is known of libraries. An empty answer means that nothing is."""

    def result(self, name: str, call: Site) -> Values:
        """What calling the library's `name` returns."""

    def method_result(self, call: Site) -> Values:
        """What a method that a library class provides returns."""

    def attribute(self, owner: Value, name: str, site: Site) -> Values:
        """An attribute that a library class provides."""

    def delegates(self, wrapper: Value) -> Iterable[Value]:
        """The callables that run when `wrapper` is called."""


class Analysis:
    """Where a cycle or a limit cuts a question short, the answer depends on what was asked first.

    So every file gets an analysis of its own, and its findings cannot depend on which other
    files are checked. Only the parsed code, in `project`, is shared.
    """

    def __init__(self, project: Project, module: Module, library: LibraryModel) -> None:
        self.project = project
        self.module = module
        self.library = library
        self.memo: dict[Hashable, Any] = {}
        self._frames: dict[Hashable, Frame] = {}
        self._values: dict[Site, Values] = {}
        self._depth = 0
        self.root_frame = self.frame(module.scope, None)

    def frame(
        self,
        scope: Scope,
        outer: Frame | None,
        receiver: Value | None = None,
        site: Site | None = None,
        arguments: tuple[Site, ...] = (),
    ) -> Frame:
        key = (scope, outer, receiver, site, arguments)
        if key not in self._frames:
            self._frames[key] = Frame(self, *key)
        return self._frames[key]

    def any_call_of(self, scope: Scope, within: Frame | None = None) -> Frame:
        """The frame that stands for every caller. `within` fixes one enclosing frame."""
        if within and within.scope is scope:
            return within
        if scope.parent is None:
            return self.frame(scope, None)
        outer = self.any_call_of(scope.parent, within)
        if scope.owner is None or outer.outer is None:
            return self.frame(scope, outer)
        instance = Instance(Class(scope.owner, outer.outer))
        return self.frame(scope, outer, receiver_for(scope, instance))

    def class_of(self, scope: Scope) -> Class:
        assert scope.parent is not None
        return Class(scope, self.any_call_of(scope.parent))

    def frames_matching(
        self, pattern: re.Pattern[str], module: Module | None = None
    ) -> Iterator[Frame]:
        return map(self.any_call_of, (module or self.module).scope.matching(pattern))

    def evaluate(self, site: Site) -> Values:
        if site in self._values:
            return self._values[site]
        unknown = only(Opaque(site))
        if self._depth == _DEEPEST_EVALUATION:
            return unknown
        self._values[site] = unknown  # The answer if the expression depends on itself.
        self._depth += 1
        try:
            values = expression_values(site) or unknown
        finally:
            self._depth -= 1
        if len(values) > _MOST_VALUES:
            values = {**dict(islice(values.items(), _MOST_VALUES)), Opaque(site): ALWAYS}
        self._values[site] = values
        return values
