"""The values that any expression can take."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import libcst as cst

from dplint.semantics import defaults, registries
from dplint.semantics.attributes import attribute_values
from dplint.semantics.conditions import conditions_of, truth, truth_of
from dplint.semantics.configured import StandIn, stand_in_values
from dplint.semantics.containers import display, keys_of, lookup
from dplint.semantics.control import Guard
from dplint.semantics.decorators import undecorated
from dplint.semantics.results import applied, call_values
from dplint.semantics.tree import COMPREHENSIONS, by_node, subscript_key
from dplint.semantics.values import (
    ALWAYS,
    Collection,
    Constant,
    Entry,
    Function,
    Key,
    Library,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    merge,
    names_a_class,
    only,
    union,
)
from dplint.semantics.variables import name_values, unknown_argument

_LARGEST_EXPONENT = 256
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    cst.Add: operator.add,
    cst.Subtract: operator.sub,
    cst.Multiply: operator.mul,
    cst.FloorDivide: operator.floordiv,
    cst.Divide: operator.truediv,
    cst.Power: operator.pow,
    cst.LeftShift: operator.lshift,
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.Is: operator.eq,
    cst.IsNot: operator.ne,
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
}


@by_node
def _literal(node: cst.CSTNode) -> Values:
    if isinstance(node, cst.SimpleString):
        # Not evaluated_value, which warns about the user's escape sequences.
        return only(Constant(node.raw_value))
    assert isinstance(node, cst.Integer | cst.Float)
    try:
        return only(Constant(node.evaluated_value))
    except (ValueError, SyntaxError):
        return {}


def _conditional(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.IfExp)
    known = truth(site.at(node.test))
    return merge(
        (site.at(branch).values(), conditions_of([Guard(node.test, outcome)]))
        for branch, outcome in ((node.body, True), (node.orelse, False))
        if known in (None, outcome)
    )


def _boolean(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.BooleanOperation)
    decisive = isinstance(node.operator, cst.Or)
    left = site.at(node.left).values()
    if truth(site.at(node.left)) is decisive:
        return left
    kept = {value: when for value, when in left.items() if truth_of(value) is not (not decisive)}
    if truth(site.at(node.right)) is decisive:
        # `unknown and False` is false whichever side it returns.
        kept = {v: when for v, when in kept.items() if decisive or isinstance(v, Constant)}
    passed = conditions_of([Guard(node.left, not decisive)])
    return merge([(kept, ALWAYS), (site.at(node.right).values(), passed)])


def _unary(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.UnaryOperation)
    if isinstance(node.operator, cst.Not):
        known = truth(site.at(node.expression))
        return {} if known is None else only(Constant(not known))
    if isinstance(node.operator, cst.Minus) and isinstance(node.expression, cst.Integer):
        return only(Constant(-node.expression.evaluated_value))
    return {}


def _binary(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.BinaryOperation)
    left, right = site.at(node.left), site.at(node.right)
    if isinstance(node.operator, cst.Add | cst.BitOr):
        for value in (*left.values(), *right.values()):
            if isinstance(value, Collection):
                parts = (Entry(Key.SPREAD, left), Entry(Key.SPREAD, right))
                return only(Collection(parts, value.is_mapping))
    return _fold(site, node.operator, left, right)


def _comparison(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.Comparison)
    if len(node.comparisons) != 1:
        return {}
    target = node.comparisons[0]
    return _fold(site, target.operator, site.at(node.left), site.at(target.comparator))


def _fold(site: Site, sign: cst.CSTNode, left: Site, right: Site) -> Values:
    if type(sign) not in _OPERATORS or not any(map(_as_constant, right.values())):
        return {}
    return merge(
        (only(_apply(sign, first, second) or Opaque(site)), when | also)
        for first, when in left.values().items()
        for second, also in right.values().items()
    )


def _as_constant(value: Value) -> Constant | None:
    if value == Library("sys.maxsize"):
        return Constant(sys.maxsize)
    return value if isinstance(value, Constant) else None


def _apply(sign: cst.CSTNode, first: Value, second: Value) -> Constant | None:
    left, right = _as_constant(first), _as_constant(second)
    if right == Constant(None) and isinstance(sign, cst.Is | cst.IsNot) and _is_object(first):
        return Constant(isinstance(sign, cst.IsNot))
    if left is None or right is None:
        return None
    operands: tuple[Any, Any] = (left.value, right.value)
    if isinstance(sign, cst.BaseBinaryOp):
        numbers = all(isinstance(each, int | float) and abs(each) < 2**256 for each in operands)
        if not numbers or (
            isinstance(sign, cst.Power | cst.LeftShift) and operands[1] > _LARGEST_EXPONENT
        ):
            return None
    try:
        return Constant(_OPERATORS[type(sign)](*operands))
    except (TypeError, ValueError, ArithmeticError):
        return None


def _is_object(value: Value) -> bool:
    """Whether the value is certainly not None."""
    if isinstance(value, Opaque):
        made = isinstance(value.site.node, cst.Call)
        return made and names_a_class(value.name)
    return not isinstance(value, Constant | Library)


def _subscript(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.Subscript)
    owners = site.at(node.value).values()
    key = subscript_key(node)
    if not any(isinstance(owner, Collection) for owner in owners):
        return registries.item(site, owners, site.at(key)) if key else {}
    if isinstance(node.slice[0].slice, cst.Slice):
        return only(Collection((Entry(Key.SPREAD, site.at(node.value)),)))
    keys = keys_of(site.at(key), owners) if key else [Key.ANY]
    return chosen((choice for each in keys for choice in lookup(owners, each)), site)


def _call(site: Site) -> Values:
    return registries.call_result(site) or call_values(site)


def _lambda(site: Site) -> Values:
    scope = site.scope.children.get(site.node)
    return only(Function(scope, site.frame)) if scope else {}


def _walrus(site: Site) -> Values:
    return union([site.at(cst.ensure_type(site.node, cst.NamedExpr).value).values()])


EVALUATORS: dict[type, Callable[[Site], Values]] = {
    cst.Name: name_values,
    StandIn: stand_in_values,
    cst.Attribute: attribute_values,
    cst.Call: _call,
    cst.Decorator: applied,
    cst.FunctionDef: undecorated,
    cst.ClassDef: undecorated,
    cst.Param: lambda site: union([unknown_argument(site), defaults.option(site)]),
    cst.IfExp: _conditional,
    cst.BooleanOperation: _boolean,
    cst.UnaryOperation: _unary,
    cst.BinaryOperation: _binary,
    cst.Comparison: _comparison,
    cst.Subscript: _subscript,
    cst.Lambda: _lambda,
    cst.NamedExpr: _walrus,
    **dict.fromkeys((cst.SimpleString, cst.Integer, cst.Float), lambda site: _literal(site.node)),
    **dict.fromkeys(
        (cst.Tuple, cst.List, cst.Set, cst.Dict, *COMPREHENSIONS), lambda site: only(display(site))
    ),
}
