"""Which branches can be taken, and the conditions that tie a value to its branch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.semantics.control import Guard
from dplint.semantics.tree import code
from dplint.semantics.values import Class, Conditions, Constant, Frame, Function, Site, Value

IN_HANDLER = ("<except>", True)

# `args.cuda` in a script and `self.cuda` in its dataset are nearly always one setting.
_OWNERS = re.compile(r"\b(?:self|args|opts?|cfg|config|hparams)\.")


def truth_of(value: Value) -> bool | None:
    if isinstance(value, Constant):
        return bool(value.value)
    return True if isinstance(value, Function | Class) else None


def truth(site: Site) -> bool | None:
    """None unless every possible value agrees."""
    outcomes = {truth_of(value) for value in site.values()}
    return outcomes.pop() if len(outcomes) == 1 else None


def can_hold(guards: Iterable[Guard], frame: Frame) -> bool:
    return all(truth(frame.at(test)) in (None, outcome) for test, outcome in guards)


def can_run(site: Site) -> bool:
    return can_hold(site.scope.guards_of(site.node), site.frame)


def conditions_of(guards: Iterable[Guard]) -> Conditions:
    return frozenset(atom for guard in guards for atom in _atoms(*guard))


def conditions_at(site: Site) -> Conditions:
    conditions = conditions_of(site.scope.guards_of(site.node))
    return conditions | {IN_HANDLER} if site.scope.is_in_handler(site.node) else conditions


def _atoms(test: cst.BaseExpression, outcome: bool) -> Iterator[tuple[str, bool]]:
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        yield from _atoms(test.expression, not outcome)
    elif isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.And) == outcome:
        yield from _atoms(test.left, outcome)
        yield from _atoms(test.right, outcome)
    else:
        text = _OWNERS.sub("", code(test)).replace("'", '"')
        if isinstance(test, cst.Comparison) and re.search(" != | is not ", text):
            text, outcome = text.replace(" != ", " == ").replace(" is not ", " is "), not outcome
        yield text, outcome
