"""One step back from an expression: the expressions that its value comes from, and how."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import libcst as cst

from dplint.libraries.flows import Link, Path, Place, Row, Slot
from dplint.semantics.arguments import argument_sites
from dplint.semantics.bindings import EACH, REST, Binding, Kind
from dplint.semantics.calls import (
    evident_callees,
    function_values,
    invoke,
    is_plainly_named,
    is_property,
)
from dplint.semantics.classes import method
from dplint.semantics.conditions import conditions_at
from dplint.semantics.containers import key_of
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition, is_assigned_locally
from dplint.semantics.stores import (
    DECLARATIONS,
    class_definitions,
    lasting_users,
    owners_of,
    stored_definitions,
)
from dplint.semantics.tree import COMPREHENSIONS, children, dotted, receiver, subscript_key
from dplint.semantics.values import (
    ALWAYS,
    Collection,
    Conditions,
    Frame,
    Key,
    Library,
    Site,
    origin,
)
from dplint.semantics.variables import parameter_sources

_SLOTS: dict[Hashable, Slot] = {EACH: Slot.ITEM, REST: Slot.ITEM}
_ITEM = (Slot.ITEM,)


class Input(NamedTuple):
    """What lies under the keys `taken` in `site` gets under the keys `put` in the later value.

    `store` is the target of the assignment, the parameter or the call that put it there.
    """

    site: Site
    link: Link = Link.SAME
    taken: Path = ()
    put: Path = ()
    conditions: Conditions = ALWAYS
    store: Site | None = None


@memoized(nothing)
def inputs(site: Site) -> list[Input]:
    return list(_READERS.get(type(site.node), _operands)(site, site.node))


def _operands(site: Site, node: cst.CSTNode, link: Link = Link.COMPUTED) -> Iterator[Input]:
    for child in children(node):
        if isinstance(child, cst.BaseExpression):
            yield Input(site.at(child), link)
        else:
            yield from _operands(site, child, link)


def _key(site: Site) -> Hashable:
    key = key_of(site)
    return Slot.ANY if key is Key.ANY or (isinstance(key, int) and key < 0) else key


# Variables and attributes


def _variable(site: Site, node: cst.Name | cst.Attribute) -> Iterator[Input]:
    if site.scope.is_self(node):
        return
    found = stored_definitions(site) or class_definitions(site)
    for definition in found:
        yield from _defined(definition, site)
    variable = dotted(node)
    users = [(site.frame, variable)]
    if isinstance(node, cst.Name):
        users += [(each.frame, variable) for each in found] + lasting_users(site)
    elif not is_assigned_locally(site):
        users += lasting_users(site)
        yield from () if found else _member(site, node)
    for frame, name in dict.fromkeys(users):
        yield from put_into(name, frame)


def _defined(definition: Definition, read: Site) -> Iterator[Input]:
    binding, _, conditions = definition
    target, value = definition.target, definition.value
    is_starred = isinstance(target.node, cst.Param) and bool(target.node.star)
    if binding.kind in DECLARATIONS or is_starred:
        yield from _evaluated(read)
    elif value is None:
        for source, when in parameter_sources(target):
            if isinstance(source, Site):
                yield Input(source, conditions=when, store=target)
    else:
        if binding.kind is Kind.AUGMENTED:
            yield Input(target, Link.UPDATE, conditions=conditions, store=target)
        yield from _assigned(binding, value, (), conditions)


def _assigned(binding: Binding, value: Site, put: Path, when: Conditions) -> Iterator[Input]:
    target = value.at(binding.target)
    if binding.kind is not Kind.AUGMENTED:
        taken = tuple(_SLOTS.get(step, step) for step in binding.path)
        yield Input(value, Link.SAME, taken, put, when, target)
    elif _is_sequence(value.node):
        yield Input(value, Link.SAME, _ITEM, (*put, Slot.ITEM), when, target)
    else:
        yield Input(value, Link.ELEMENTWISE, (), put, when, target)


def _member(site: Site, node: cst.Attribute) -> Iterator[Input]:
    """An attribute that no assignment accounts for."""
    owner, name, owners = site.at(node.value), node.attr.value, owners_of(site)
    if getters := [each for made in owners if (each := method(made, name)) and is_property(each)]:
        yield from (found for each in getters for f in invoke(each, site) for found in _results(f))
    elif not owners and (rows := site.analysis.library.rows.attributes.get(name)):
        yield from (Input(owner, each.link, each.source.path, each.target.path) for each in rows)
    else:
        yield from _evaluated(site) if owners else ()
        if not site.is_own_attribute:
            yield Input(owner, taken=(f".{name}",))


def _evaluated(site: Site) -> Iterator[Input]:
    """The evaluator knows what is imported, and what fills `*args` and the fields of a record."""
    for value, when in site.evident_values().items():
        if (made := origin(value)) and made != site:
            yield Input(made, conditions=when)
        elif isinstance(value, Collection):
            for key, entry, _ in value.entries:
                if entry and key is Key.SPREAD:
                    yield Input(entry, Link.SHALLOW, conditions=when)
                elif entry:
                    yield Input(entry, put=(Slot.ANY if key is Key.ANY else key,), conditions=when)


def put_into(variable: str, frame: Frame) -> Iterator[Input]:
    """What the scope stores in the variable's object, by a key or by `append` and its kin."""
    for change in frame.scope.changes.get(variable, ()):
        if isinstance(change, Binding):
            target = frame.at(change.target)
            if change.value:
                value = frame.at(change.value)
                yield from _assigned(change, value, _path_to(target), conditions_at(target))
        elif (owner := receiver(change)) and change.args:
            call = frame.at(change)
            for each in frame.analysis.library.rows.methods.get(call.name, ()):
                if each.target.root == "self":
                    under = () if dotted(owner) else _path_to(frame.at(owner))
                    for found in _through(each, call):
                        yield found._replace(
                            put=under + found.put, conditions=conditions_at(call), store=call
                        )


def _path_to(entry: Site) -> Path:
    """From `a.b` to `a.b[i][j]` or `a.b[i].c`."""
    node = entry.node
    assert isinstance(node, cst.Subscript | cst.Attribute)
    above = _path_to(entry.at(node.value)) if isinstance(node.value, cst.Subscript) else ()
    if isinstance(node, cst.Attribute):
        return (*above, f".{node.attr.value}")
    key = subscript_key(node)
    return (*above, _key(entry.at(key)) if key else Slot.ANY)


# Calls


def rows_of(call: Site) -> list[Row]:
    """What the table says of a call, be it of a library's function or of a method."""
    table = call.analysis.library.rows
    values = function_values(call) if is_plainly_named(call) else ()
    if names := [each.name for each in values if isinstance(each, Library)]:
        return [each for name in names for each in table.function(name)]
    return table.methods.get(call.name, []) if receiver(call.node) else []


def _given(place: Place, call: Site) -> list[tuple[Hashable, Site]]:
    """The arguments that a row means, each with its position or keyword."""
    node, root = cst.ensure_type(call.node, cst.Call), place.root
    if root == "self":
        return [(root, call.at(owner)) for owner in filter(None, [receiver(node)])]
    if root == "*":
        plain = (each for each in node.args if not each.keyword and not each.star)
        return [(position, call.at(each.value)) for position, each in enumerate(plain)]
    if root == "**":
        return [(each.keyword.value, call.at(each.value)) for each in node.args if each.keyword]
    if root in ("", "result"):
        return []
    return [
        (root, each) for each in argument_sites(call, root, int(root) if root.isdigit() else None)
    ]


def _through(row: Row, call: Site) -> Iterator[Input]:
    def filled(path: Path, own: Hashable) -> Path:
        first = argument_sites(call, "", 0) if Slot.KEY in path else []
        keys: dict[Hashable, Hashable] = {Slot.OWN: own}
        keys[Slot.KEY] = _key(first[0]) if first else Slot.ANY
        return tuple(keys.get(key, key) for key in path)

    for own, site in _given(row.source, call):
        yield Input(site, row.link, filled(row.source.path, own), filled(row.target.path, own))


def _call(site: Site, node: cst.Call) -> Iterator[Input]:
    if results := [each for frame in evident_callees(site) for each in _results(frame)]:
        yield from results
        return
    rows = (each for each in rows_of(site) if each.target.root == "result")
    known = [found for each in rows for found in _through(each, site)]
    yield from known
    # The other arguments of a call that has rows are its options.
    described = {each.site.node for each in known}
    for given in (receiver(node), *(each.value for each in node.args)):
        if given and given not in described:
            yield Input(site.at(given), Link.CHOICE if known else Link.COMPUTED)


def _results(frame: Frame) -> Iterator[Input]:
    for site in frame.outputs():
        when = conditions_at(site)
        if isinstance(site.node, cst.From):
            yield Input(site.at(site.node.item), Link.SAME, _ITEM, _ITEM, when)
        else:
            yield Input(site, put=_ITEM if frame.scope.all(cst.Yield) else (), conditions=when)


# Other expressions


def _subscript(site: Site, node: cst.Subscript) -> Iterator[Input]:
    whole, key = site.at(node.value), subscript_key(node)
    if key:
        yield Input(whole, taken=(_key(site.at(key)),))
    elif len(node.slice) == 1:
        yield Input(whole, Link.SLICE)
    else:
        yield Input(whole, Link.VIEW, (Slot.ANY,))
    for element in node.slice:
        yield from _operands(site, element, Link.CHOICE)


def _sequence(site: Site, node: cst.Tuple | cst.List | cst.Set) -> Iterator[Input]:
    is_counted = True
    for position, element in enumerate(node.elements):
        if isinstance(element, cst.StarredElement):
            is_counted = False
            yield Input(site.at(element.value), taken=_ITEM, put=_ITEM)
        else:
            yield Input(site.at(element.value), put=(position,) if is_counted else _ITEM)


def _mapping(site: Site, node: cst.Dict) -> Iterator[Input]:
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            key = _key(site.at(element.key))
            yield Input(site.at(element.value), put=(Slot.VALUE if key is Slot.ANY else key,))
        else:
            yield Input(site.at(element.value), Link.SHALLOW)


def _comprehension(site: Site, node: cst.ListComp | cst.DictComp) -> Iterator[Input]:
    if isinstance(node, cst.DictComp):
        yield Input(site.at(node.value), put=(Slot.VALUE,))
    else:
        yield Input(site.at(node.elt), put=_ITEM)
    yield from _operands(site, node.for_in, Link.CHOICE)


def _is_sequence(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.List | cst.Tuple | cst.ListComp)


def _binary(site: Site, node: cst.BinaryOperation) -> Iterator[Input]:
    joins = _is_sequence(node.left) or _is_sequence(node.right)
    for operand in (node.left, node.right):
        if joins and (isinstance(node.operator, cst.Add) or _is_sequence(operand)):
            yield Input(site.at(operand), taken=_ITEM, put=_ITEM)
        elif joins or isinstance(node.operator, cst.MatrixMultiply):
            yield Input(site.at(operand), Link.COMPUTED)
        else:
            yield Input(site.at(operand), Link.ELEMENTWISE)


def _conditional(site: Site, node: cst.IfExp) -> Iterator[Input]:
    for branch in map(site.at, (node.body, node.orelse)):
        yield Input(branch, conditions=conditions_at(branch))
    yield Input(site.at(node.test), Link.CHOICE)


_READERS: dict[type, Callable[[Site, Any], Iterator[Input]]] = {
    cst.Name: _variable,
    cst.Attribute: _variable,
    cst.Call: _call,
    cst.Subscript: _subscript,
    cst.Dict: _mapping,
    cst.BinaryOperation: _binary,
    cst.IfExp: _conditional,
    cst.BooleanOperation: lambda site, node: _operands(site, node, Link.SAME),
    cst.UnaryOperation: lambda site, node: _operands(site, node, Link.ELEMENTWISE),
    cst.NamedExpr: lambda site, node: iter([Input(site.at(node.value))]),
    **dict.fromkeys((cst.Lambda, cst.Param), lambda *_: iter(())),
    **dict.fromkeys((cst.Tuple, cst.List, cst.Set), _sequence),
    **dict.fromkeys(COMPREHENSIONS, _comprehension),
}
