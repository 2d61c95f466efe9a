"""Assumptions about what the code leaves open, and whether they can hold together."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from dplint.pipeline.options.settings import setting_name
from dplint.semantics import limits
from dplint.semantics.tree import by_node
from dplint.semantics.values import Conditions, Constant, Site, Value

Relation = Callable[[Any, Any], Any]


def is_true(value: object, _: object) -> bool:
    return bool(value)


def is_in(value: object, options: tuple[object, ...]) -> bool:
    return value in options


class Test(NamedTuple):
    relation: Relation
    operand: Hashable = None
    outcome: bool = True

    def passes(self, value: object) -> bool:
        try:
            return bool(self.relation(value, self.operand)) == self.outcome
        except TypeError:
            return False

    def negated(self) -> Test:
        return self._replace(outcome=not self.outcome)


TRUE = Test(is_true)


def equals(operand: Hashable) -> Test:
    return Test(operator.eq, operand)


class Assumption(NamedTuple):
    """The subject is a setting's name, the text of an expression, or a token for a choice."""

    subject: Hashable
    test: Test


class Spelling(NamedTuple):
    """A condition as the analysis of values words it."""

    text: str


Scenario = frozenset[Assumption]
ANYWAY: Scenario = frozenset()


def assuming(subject: Hashable, test: Test) -> Scenario:
    return frozenset({Assumption(subject, test)})


@by_node
def spelled(conditions: Conditions) -> Scenario:
    tests = ((text, Test(is_true, None, outcome)) for text, outcome in conditions)
    return frozenset(Assumption(Spelling(text), test) for text, test in tests)


def subjects(scenario: Scenario) -> set[str]:
    """The settings and expressions that a scenario is about."""
    return {each.subject for each in scenario if isinstance(each.subject, str)}


class Basis(enum.Enum):
    FIXED = "the code gives the value"
    DEFAULT = "the code gives the value, unless a caller that is out of sight gives another"
    SETTING = "the user gives the value"
    UNKNOWN = "the value is computed in a way that is not followed"


class Case(NamedTuple):
    """`site` is where the value comes from. `value` is None unless the code gives it."""

    site: Site
    basis: Basis
    value: Value | None
    scenario: Scenario = ANYWAY

    def under(self, scenarios: Iterable[Scenario]) -> list[Case]:
        return [self._replace(scenario=each) for each in together([self.scenario], scenarios)]

    def where(self, test: Test) -> list[Case]:
        if self.value is None:
            return self.under([assuming(setting_name(self.site) or self.site.code(), test)])
        value = self.value.value if isinstance(self.value, Constant) else object()
        return [self] if test.passes(value) else []


def passing(found: Iterable[Case], test: Test) -> list[Case]:
    return [each for case in found for each in case.where(test)]


def together(*groups: Iterable[Scenario]) -> list[Scenario]:
    """The ways in which one scenario of each group can hold."""
    found = [ANYWAY]
    for group in groups:
        added = list(group)
        joined = (_joined(first, second) for first in found for second in added)
        possible = (each for each in joined if each is not None)
        found = list(dict.fromkeys(islice(possible, limits.SCENARIOS)))
    return found


@by_node
def _joined(first: Scenario, second: Scenario) -> Scenario | None:
    """None if they cannot hold together."""
    known = _tests(first)
    for subject, tests in _tests(second).items():
        if not _has_solution(tests | known.get(subject, tests)):
            return None
    return first | second


@by_node
def _tests(scenario: Scenario) -> dict[Hashable, frozenset[Test]]:
    found: dict[Hashable, frozenset[Test]] = {}
    for subject, test in scenario:
        found[subject] = found[subject] | {test} if subject in found else frozenset({test})
    return found


@lru_cache(maxsize=1024)
def _has_solution(tests: frozenset[Test]) -> bool:
    candidates: list[object] = [None, 0, 1, object()]
    for test in tests:
        for operand in test.operand if isinstance(test.operand, tuple) else [test.operand]:
            candidates.append(operand)
            if isinstance(operand, int | float):
                candidates += (operand - 1, operand + 1)
    if parts := [test for test in tests if test.relation is operator.contains]:
        candidates.append(" ".join(str(test.operand) for test in parts if test.outcome))
    return any(all(test.passes(each) for test in tests) for each in candidates)
