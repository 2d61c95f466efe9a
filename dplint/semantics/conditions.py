"""Which branches can be taken, and the conditions that tie a value to its branch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.semantics.control import Guard
from dplint.semantics.memo import memoized
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import by_node, code, walk
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Conditions,
    Constant,
    Frame,
    Function,
    Site,
    Value,
)

IN_HANDLER = ("<except>", True)

# `args.cuda` in a script and `self.cuda` in its dataset are nearly always one setting.
_OWNERS = re.compile(r"\b(?:self|args|opts?|cfg|config|hparams)\.")
_COMPARED_FLAG = re.compile(r"([\w.]+) (?:is|==) (True|False)")


def truth_of(value: Value) -> bool | None:
    if isinstance(value, Constant):
        return bool(value.value)
    return True if isinstance(value, Function | Class) else None


@memoized(lambda _: None)
def truth(site: Site) -> bool | None:
    """None unless every possible value agrees."""
    if not _is_flag_test(site.node):
        return None
    outcomes = {truth_of(value) for value in site.evident_values()}
    return outcomes.pop() if len(outcomes) == 1 else None


@by_node
def _is_flag_test(node: cst.CSTNode) -> bool:
    """A test on what a call or a lookup gives is rarely settled, and costly to try."""
    if isinstance(node, cst.BooleanOperation):
        return _is_flag_test(node.left) or _is_flag_test(node.right)
    if isinstance(node, cst.UnaryOperation):
        return _is_flag_test(node.expression)
    return not any(type(part) in (cst.Call, cst.Subscript) for part in walk(node))


def can_hold(guards: Iterable[Guard], frame: Frame) -> bool:
    return not any(_is_settled(frame.at(test), not outcome) for test, outcome in guards)


def _is_settled(test: Site, outcome: bool) -> bool:
    """Whether it always has this outcome. Only the operands that could show that are evaluated."""
    node = test.node
    if not _may_be_settled(node, outcome):
        return False
    if isinstance(node, cst.BooleanOperation):
        operands = (_is_settled(test.at(each), outcome) for each in (node.left, node.right))
        return any(operands) if isinstance(node.operator, cst.Or) == outcome else all(operands)
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        return _is_settled(test.at(node.expression), not outcome)
    return truth(test) is outcome


@by_node
def _may_be_settled(test: cst.CSTNode, outcome: bool) -> bool:
    if isinstance(test, cst.BooleanOperation):
        operands = [_may_be_settled(each, outcome) for each in (test.left, test.right)]
        return any(operands) if isinstance(test.operator, cst.Or) == outcome else all(operands)
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        return _may_be_settled(test.expression, not outcome)
    return _is_flag_test(test)


def can_run(site: Site) -> bool:
    node, frame = site
    guards = _flag_guards(frame.scope, node)
    return not guards or can_hold(guards, frame)


@by_node
def _flag_guards(scope: Scope, node: cst.CSTNode) -> list[Guard]:
    return [each for each in scope.guards_of(node) if _may_be_settled(each.test, not each.outcome)]


def conditions_of(guards: Iterable[Guard]) -> Conditions:
    return ALWAYS.union(*map(_conditions, guards))


@by_node
def _conditions(guard: Guard) -> Conditions:
    return frozenset(_atoms(*guard))


def conditions_at(site: Site) -> Conditions:
    return conditions_in(site.frame.scope, site.node)


@by_node
def conditions_in(scope: Scope, node: cst.CSTNode) -> Conditions:
    conditions = conditions_of(scope.guards_of(node))
    return conditions | {IN_HANDLER} if scope.is_in_handler(node) else conditions


def conditions_along(site: Site) -> Conditions:
    """With those of the calls that lead to the site."""
    return frozenset().union(*map(conditions_at, site.stack()))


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
        if outcome and (flag := _COMPARED_FLAG.fullmatch(text)):
            yield flag[1], flag[2] == "True"
