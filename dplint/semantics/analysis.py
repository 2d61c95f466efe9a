"""The state of the questions asked on behalf of one file."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol, TypeVar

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

_Answer = TypeVar("_Answer")

_DEEPEST_EVALUATION = 80
_MOST_STEPS = 600
_MOST_QUICK_STEPS = 60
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


@dataclass
class _Effort:
    """How many expressions one question may evaluate, and the answers found at that price.

    They are kept apart so that a hasty answer never stands in for a careful one.
    """

    most_steps: int
    for_searches: _Effort | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict)
    steps: int = 0
    depth: int = 0


class Analysis:
    """Where a cycle or a limit cuts a question short, the answer depends on what was asked first.

    So every file gets an analysis of its own, and its findings cannot depend on which other
    files are checked. Only the parsed code, in `project`, is shared.
    """

    def __init__(self, project: Project, module: Module, library: LibraryModel) -> None:
        self.project = project
        self.module = module
        self.library = library
        self.exact: dict[Hashable, Any] = {}
        self._frames: dict[Hashable, Frame] = {}
        self._quick = _Effort(_MOST_QUICK_STEPS)
        self._local = _Effort(_MOST_STEPS // 3)
        self.effort = _Effort(_MOST_STEPS, _Effort(_MOST_STEPS // 3, self._quick))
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
        effort = self.effort
        known: Values | None = effort.memo.get(site)
        if known is not None:
            return known
        unknown = only(Opaque(site))
        effort.steps = effort.steps + 1 if effort.depth else 0
        if effort.steps > effort.most_steps or effort.depth == _DEEPEST_EVALUATION:
            return unknown
        effort.memo[site] = unknown  # The answer if the expression depends on itself.
        effort.depth += 1
        values = expression_values(site) or unknown
        effort.depth -= 1
        if len(values) > _MOST_VALUES:
            values = {**dict(islice(values.items(), _MOST_VALUES)), Opaque(site): ALWAYS}
        effort.memo[site] = values
        return values

    def evaluate_quickly(self, site: Site) -> Values:
        with self._spending(self._quick):
            return self.evaluate(site)

    def evaluate_locally(self, site: Site) -> Values:
        """With no search for callers."""
        with self._spending(self._quick if self.effort is self._quick else self._local):
            return self.evaluate(site)

    def search(self, find: Callable[[], _Answer]) -> _Answer | None:
        """Run a search of the project for callers, if the open question is worth one."""
        if self.effort.for_searches is None:
            return None
        with self._spending(self.effort.for_searches):
            return find()

    def afresh(self, query: Callable[..., _Answer], *arguments: object) -> _Answer:
        """Answer a query whatever is left of the effort for the open question."""
        with self._spending(_Effort(_MOST_STEPS, None, self.exact)):
            return query(*arguments)

    @contextmanager
    def _spending(self, effort: _Effort) -> Iterator[None]:
        outer, self.effort = self.effort, effort
        try:
            yield
        finally:
            self.effort = outer
