"""The state of the questions asked on behalf of one file."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from dplint.index.files import Where
from dplint.libraries.flows import Table
from dplint.semantics import limits
from dplint.semantics.classes import receiver_for
from dplint.semantics.configured import ConfigModel
from dplint.semantics.expressions import EVALUATORS
from dplint.semantics.modules import Module
from dplint.semantics.project import Project
from dplint.semantics.registrations import table_entries
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import matching
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Frame,
    Instance,
    Opaque,
    Site,
    Value,
    Values,
    unknown_at,
)
from dplint.settings.declared import Declared

_Answer = TypeVar("_Answer")
_Query = Callable[..., Any]

_LOOKUPS = ("getattr", "__dict__")
_UNDER_WAY: Values = {}
"""An expression that depends on itself finds this, and is unknown."""


class LibraryModel(Protocol):
    """What is known of libraries. An empty answer means that nothing is."""

    rows: Table

    def result(self, name: str, call: Site) -> Values:
        """What calling the library's `name` returns."""

    def method_result(self, call: Site) -> Values:
        """What a method that a library class provides returns."""

    def attribute(self, owner: Value, name: str, site: Site) -> Values:
        """An attribute that a library class provides."""

    def delegates(self, wrapper: Value) -> Iterable[Value]:
        """The callables that run when `wrapper` is called."""

    def declared_bases(self, cls: Value, declared: Declared) -> list[str]:
        """The library classes that the project's config makes bases of a class."""

    def declared_callable(self, function: Value, declared: Declared) -> Value:
        """What a call of `function` is taken for, by the project's config."""


class _Effort:
    """How many expressions one question may evaluate, and the answers found at that price.

    They are kept apart so that a hasty answer never stands in for a careful one.
    """

    __slots__ = ("depth", "for_searches", "hasty", "memo", "most_steps", "steps")

    def __init__(self, most_steps: int, for_searches: _Effort | None = None) -> None:
        self.most_steps = most_steps
        self.for_searches = for_searches
        self.memo: dict[Hashable, Any] = {}
        self.hasty: list[Hashable] = []
        """The answers that were finished after the open question had spent its steps."""
        self.steps = self.depth = 0

    def forget_hasty(self) -> None:
        """Each may be found in full when it is asked for by itself."""
        for key in self.hasty:
            self.memo.pop(key, None)
        self.hasty.clear()


class _Notes:
    """The answers found so far in one line of questioning. They depend on its order."""

    __slots__ = ("adopted", "efforts", "far", "full", "local", "provisional", "quick", "shallow")

    def __init__(
        self, provisional: dict[Hashable, Any], *, may_search: bool, is_launched: bool = False
    ) -> None:
        self.shallow = _Effort(limits.SHALLOW_STEPS)
        self.quick = _Effort(limits.QUICK_STEPS)
        self.local = _Effort(limits.EVALUATION_STEPS // 3)
        searching = _Effort(limits.EVALUATION_STEPS // 3, self.quick)
        self.full = _Effort(limits.EVALUATION_STEPS, searching if may_search else None)
        plain = self.quick
        if is_launched and may_search:  # A setting lies far from where it was loaded.
            self.quick = _Effort(limits.LAUNCHED_STEPS, self.quick)
        self.efforts = (self.shallow, plain, self.quick, self.local, searching, self.full)
        self.provisional = provisional
        self.far: dict[Hashable, int] = {}
        self.adopted: set[_Notes] = set()

    def adopt(self, other: _Notes) -> None:
        if other not in self.adopted:
            self.adopted.add(other)
            for own, theirs in zip(self.efforts, other.efforts, strict=True):
                own.memo.update(theirs.memo)


class Analysis:
    """Where a cycle or a limit cuts a question short, the answer depends on what was asked first.

    So every file gets an analysis of its own, and every rule starts it anew: findings cannot
    depend on which other files or rules are checked. Rules share only answers that were worked
    out from nothing, and files share only the parsed code, in `project`.
    """

    def __init__(
        self,
        project: Project,
        module: Module,
        library: LibraryModel,
        configs: ConfigModel | None = None,
    ) -> None:
        self.project = project
        self.module = module
        self.library = library
        self.configs = configs or ConfigModel()
        declared = project.declared
        self._declares_callables = bool(declared.loader_factories or declared.sharding_wrappers)
        self.settled: dict[Hashable, Any] = {}
        self._shared: dict[Hashable, tuple[Any, _Notes]] = {}
        self._frames: dict[Hashable, Frame] = {}
        self._any_calls: dict[Scope, Frame] = {}
        self._defined: dict[str, bool] = {}
        self._neighbours: list[Analysis] = []
        self.root_frame = self.frame(module.scope, None)
        self.start_anew()

    @property
    def analysis(self) -> Analysis:
        """Lets a query about the whole file be memoized like one about a site."""
        return self

    def start_anew(self) -> None:
        self._notes = _Notes({}, may_search=True, is_launched=self.configs.is_launched)
        self.effort = self._notes.full
        self._unsettled: set[Hashable] = set()
        self._met_cycle = False

    def beside(self, module: Module) -> Analysis:
        """A new analysis of another file, which lasts as long as this one."""
        self._neighbours.append(Analysis(self.project, module, self.library, self.configs))
        return self._neighbours[-1]

    def release(self) -> None:
        """Take the cycles apart, so that the answers are freed without a search for garbage."""
        for neighbour in self._neighbours:
            neighbour.release()
        vars(self).clear()

    @property
    def frame_count(self) -> int:
        """A measure of the work so far that does not depend on the machine."""
        return len(self._frames)

    def entered(self) -> set[Scope]:
        """The scopes that questions have led to."""
        frames = (frame for frame in self._frames.values() if frame is not self.root_frame)
        return {*self._any_calls, *(frame.scope for frame in frames)}

    def frame(
        self,
        scope: Scope,
        outer: Frame | None,
        receiver: Value | None = None,
        site: Site | None = None,
        arguments: tuple[Site, ...] = (),
    ) -> Frame:
        key = (scope, outer, receiver, site, arguments)
        frame = self._frames.get(key)
        if frame is None:
            frame = self._frames[key] = Frame(self, *key)
        return frame

    def any_call_of(self, scope: Scope, within: Frame | None = None) -> Frame:
        """The frame that stands for every caller. `within` fixes one enclosing frame."""
        if within:
            return within if within.scope is scope else self._any_call(scope, within)
        if scope not in self._any_calls:
            self._any_calls[scope] = self._any_call(scope, None)
        return self._any_calls[scope]

    def _any_call(self, scope: Scope, within: Frame | None) -> Frame:
        if scope.parent is None:
            return self.frame(scope, None)
        outer = self.any_call_of(scope.parent, within)
        if scope.owner is None or outer.outer is None:
            return self.frame(scope, outer)
        instance = Instance(Class(scope.owner, outer.outer))
        return self.frame(scope, outer, receiver_for(scope, instance))

    def class_of(self, scope: Scope) -> Class:
        assert scope.parent is not None
        outer = self.any_call_of(scope.parent)
        self.frame(scope, outer)  # It counts as entered.
        return Class(scope, outer)

    def frames_matching(
        self, pattern: re.Pattern[str], module: Module | None = None
    ) -> Iterator[Frame]:
        return map(self.any_call_of, matching((module or self.module).scope, pattern))

    def mentioning(self, word: str, *first: Module) -> list[Path]:
        """The files whose code has `word`, of those that can run with this one or with `first`.

        This only narrows a search. What the word stands for there is yet to be found out.
        """
        homes, index = dict.fromkeys((*first, self.module)), self.project.index
        programs = dict.fromkeys(index.program(each.path) for each in homes)
        found = (file for each in programs for file in index.having(word, Where.CODE, each))
        own = [self.module.path] * (word in self.module.code)
        paths = [*(each.path for each in first), *own, *self.project.paths(found)]
        return list(dict.fromkeys(paths))

    def users_mentioning(self, word: str, home: Module) -> list[Path]:
        """`home`, and the files whose code has `word` and that import it, directly or not."""
        index = self.project.index
        if str(home.path) not in index.paths:  # The graph has only the project's own files.
            return self.mentioning(word, home)
        found = self.project.paths(index.having(word, Where.CODE, index.users(home.path)))
        own = [self.module.path] * (word in self.module.code)
        return list(dict.fromkeys([home.path, *own, *found]))

    def users_searching(self, word: str, home: Module) -> list[Path]:
        """The other users of `home` that may look a name up in `word`, as `getattr` does."""
        index = self.project.index
        is_listed = str(home.path) in index.paths
        among = index.users(home.path) if is_listed else index.program(home.path)
        answers = (index.having(each, Where.LOOKUP, among) for each in _LOOKUPS)
        found = {f for each in answers for f, n in each.items() if {word, "*"} & {*str(n).split()}}
        own = [self.module.path] * any(each in self.module.code for each in _LOOKUPS)
        paths = dict.fromkeys([*own, *self.project.paths(sorted(found))])
        return [e for e in paths if e != home.path and word in self.project.module(e).code]

    def strays_mentioning(self, word: str) -> list[Path]:
        """The files with `word` that nothing imports, in the folders of this one's program.

        They can run only if they are loaded by name. Ask only where a call could not be resolved.
        """
        index = self.project.index
        found = index.having(word, Where.CODE, index.strays(self.module.path))
        return self.project.paths(found)

    def registry_users(self, word: str, home: Module | None) -> list[Path]:
        """A library's registry has no home, and links files that do not import each other."""
        if home:
            return self.users_mentioning(word, home)
        index = self.project.index
        paths = self.project.paths(index.having(word, Where.CODE, index.everything))
        return [path for path in paths if path.suffix == ".py"]

    table_entries = staticmethod(table_entries)

    def mentions_any(self, words: Iterable[str]) -> bool:
        """Spares most projects every other question."""
        return any(map(self.mentioning, words))

    def may_define(self, name: str, asker: Module) -> bool:
        """Whether a function, a class or a stored attribute within reach may have this name."""
        if name not in self._defined:
            index = self.project.index
            found = index.having(name, Where.DEFINITION, index.program(self.module.path))
            self._defined[name] = bool(found) or not name.isascii()
        return self._defined[name] or name in asker.function_names

    def evaluate(self, site: Site) -> Values:
        effort = self.effort
        known: Values | None = effort.memo.get(site)
        if known is not None:
            return known or unknown_at(site)
        effort.steps = effort.steps + 1 if effort.depth else 0
        if effort.depth == limits.EVALUATION_DEPTH:
            effort.steps += effort.most_steps
        if effort.steps > effort.most_steps:
            return unknown_at(site)
        effort.memo[site] = _UNDER_WAY
        effort.depth += 1
        evaluator = EVALUATORS.get(type(site.node))
        values = (evaluator and evaluator(site)) or unknown_at(site)
        effort.depth -= 1
        if self._declares_callables and site.is_called:
            declared = self.project.declared
            values = {self.library.declared_callable(v, declared): c for v, c in values.items()}
        if len(values) > limits.VALUES:
            values = {**dict(islice(values.items(), limits.VALUES)), Opaque(site): ALWAYS}
        effort.memo[site] = values
        # A cheaper effort runs out all the time, and promises only what is near at hand.
        if effort.steps > limits.EVALUATION_STEPS == effort.most_steps:
            if effort.depth:
                effort.hasty.append(site)
            else:
                effort.forget_hasty()
        return values

    def evaluate_quickly(self, site: Site) -> Values:
        notes = self._notes
        effort = self._at_most(notes.quick)
        if effort.depth or site in effort.memo:
            return self._spend(effort, self.evaluate, site)
        # What was out of reach for a few callers gets only a glance for the others.
        if notes.far.get(site.node, 0) >= limits.FAR_CALLS:
            return self.evaluate_shallowly(site)
        values = self._spend(effort, self.evaluate, site)
        if effort.steps > effort.most_steps and all(type(each) is Opaque for each in values):
            notes.far[site.node] = notes.far.get(site.node, 0) + 1
        return values

    def evaluate_shallowly(self, site: Site) -> Values:
        return self._spend(self._notes.shallow, self.evaluate, site)

    def evaluate_locally(self, site: Site) -> Values:
        """With no search for callers."""
        return self._spend(self._at_most(self._notes.local), self.evaluate, site)

    def _at_most(self, effort: _Effort) -> _Effort:
        return self.effort if self.effort.most_steps < effort.most_steps else effort

    def search(self, find: Callable[[], _Answer]) -> _Answer | None:
        """Run a search of the project for callers, if the open question is worth one."""
        effort = self.effort.for_searches
        return self._spend(effort, find) if effort else None

    def settle(self, query: _Query, question: tuple[Any, ...], on_cycle: _Query) -> Any:
        """Work out an exact query. In a cycle the answer depends on who asked, and is not kept."""
        key, provisional = (query, question), self._notes.provisional
        if key in provisional or key in self._unsettled:
            self._met_cycle = True
            return provisional[key] if key in provisional else on_cycle(*question)
        earlier, self._met_cycle = self._met_cycle, False
        self._unsettled.add(key)
        answer = self._ask_with(_Notes(provisional, may_search=False), query, question)
        self._unsettled.remove(key)
        (provisional if self._met_cycle else self.settled)[key] = answer
        self._met_cycle |= earlier
        return answer

    def share(self, query: _Query, question: tuple[Any, ...]) -> Any:
        key = (query, question)
        if key not in self._shared:
            notes = _Notes({}, may_search=True, is_launched=self.configs.is_launched)
            self._shared[key] = self._ask_with(notes, query, question), notes
        answer, notes = self._shared[key]
        self._notes.adopt(notes)
        return answer

    def _ask_with(self, notes: _Notes, query: _Query, question: tuple[Any, ...]) -> Any:
        outer, self._notes = self._notes, notes
        try:
            return self._spend(notes.full, query, *question)
        finally:
            self._notes = outer

    def _spend(self, effort: _Effort, query: Callable[..., _Answer], *question: Any) -> _Answer:
        outer, self.effort = self.effort, effort
        try:
            return query(*question)
        finally:
            self.effort = outer
