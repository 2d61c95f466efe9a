"""What kind of value an expression has, where the code that makes it tells."""

from __future__ import annotations

import libcst as cst

from dplint.libraries import effects, ordinary
from dplint.safety.sites import is_never_assigned, possible_values
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned
from dplint.semantics.names import Definition
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import receiver
from dplint.semantics.uses import entered_by
from dplint.semantics.values import Constant, Site, constants, library_name

_DEPTH = limits.PROOF_DEPTH * 3
_KEEP_INTEGERS = (cst.Add, cst.Subtract, cst.Multiply, cst.FloorDivide, cst.Modulo)
_SIZES = (".size(0)", ".shape[0]")
_PASS_ON = ("float", "item", "tensor")


def is_array(site: Site, depth: int = _DEPTH) -> bool:
    """A tensor or an array, or a list of them, and so no object with methods of its own."""
    node = site.node
    if is_never_assigned(site) or not possible_values(site):
        return True
    if not depth:
        return False
    if isinstance(node, cst.BinaryOperation):
        return any(is_array(site.at(each), depth - 1) for each in (node.left, node.right))
    if isinstance(node, cst.Subscript):
        parts = [site.at(node.value)]
    elif isinstance(node, cst.ListComp):
        parts = [site.at(node.elt)]
    elif isinstance(node, cst.List | cst.Tuple):
        parts = [site.at(each.value) for each in node.elements]
    elif not isinstance(node, cst.Call):
        parts = _given(site)
    elif frames := entered_by(site):
        parts = [each for frame in frames for each in frame.returned()]
    elif (names := called_names(site)) and all(each in effects.MAKE_ARRAYS for each in names):
        return True
    else:
        owner = receiver(node)
        parts = [site.at(owner)] if owner and site.name in ordinary.ARRAY_METHODS else []
    return bool(parts) and all(is_array(each, depth - 1) for each in parts)


def is_integer(site: Site, known: frozenset[str] = frozenset(), depth: int = _DEPTH) -> bool:
    """`known` are the expressions that the caller knows to be integers."""
    node = site.node
    if site.code() in known or all(
        type(each.value) is int
        if isinstance(each, Constant)
        else effects.MAKE_INTEGERS.made(library_name(each))
        for each in possible_values(site)
    ):
        return True
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, _KEEP_INTEGERS):
        parts = [site.at(node.left), site.at(node.right)]
    else:
        parts = _given(site)
    return bool(parts and depth) and all(is_integer(each, known, depth - 1) for each in parts)


def is_positive(count: Site, depth: int = _DEPTH) -> bool:
    """Once there has been a batch, whichever samples it had. A sum of hits is not."""
    node = count.node
    is_size = count.name in ("len", "iteration") or count.code().endswith(_SIZES)
    if is_size or isinstance(node, cst.BaseNumber) or not depth:
        return bool(depth) and 0 not in constants(count.values())
    if isinstance(node, cst.Call):
        given = given_to(count) or [count.at(each) for each in (receiver(node),) if each]
        if count.name == "max":
            return any(is_positive(each, depth - 1) for each in given[1:] and given)
        parts = given[:1] if count.name in _PASS_ON else []
        parts += (each for frame in entered_by(count) or () for each in frame.returned())
    elif isinstance(node, cst.BinaryOperation):
        parts = [count.at(node.left), count.at(node.right)]
        if isinstance(node.operator, cst.Add) and isinstance(node.right, cst.BaseNumber):
            return is_positive(parts[1]) and "-" not in parts[0].code()
        parts *= isinstance(node.operator, cst.Add | cst.Multiply | cst.Divide)
    else:
        found = stored_definitions(count) if isinstance(node, cst.Name | cst.Attribute) else []
        if found and all(_counts_from_one(each) for each in found):
            return True
        updates = [each for each in found if each.binding.kind is Kind.AUGMENTED]
        parts = [each.value for each in updates if each.value and _adds(each)]
        parts = parts * (len(parts) == len(updates)) if updates else _given(count)
    return bool(parts) and all(is_positive(each, depth - 1) for each in parts)


def _counts_from_one(definition: Definition) -> bool:
    call = definition.value
    is_number = call and call.name == "enumerate" and definition.binding.path == (EACH, 0)
    starts = argument_sites(call, "start", 1) if call and is_number else []
    return bool(starts) and all(map(is_positive, starts))


def _adds(update: Definition) -> bool:
    statement = update.target.scope.parent_of(update.target.node)
    return isinstance(getattr(statement, "operator", None), cst.AddAssign)


def _given(site: Site) -> list[Site]:
    """What a variable or an attribute first gets. Empty if any of that is out of sight."""
    found = stored_definitions(site) if isinstance(site.node, cst.Name | cst.Attribute) else []
    given = [assigned(each) for each in found if each.binding.kind is not Kind.AUGMENTED]
    return [each for group in given for each in group] if all(given) else []
