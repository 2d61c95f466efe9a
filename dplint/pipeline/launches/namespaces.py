"""Namespaces that the code fills from a config, as with `setattr(args, key, value)` in a loop."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries import configs as known
from dplint.semantics.arguments import given_to
from dplint.semantics.control import Guard
from dplint.semantics.names import definitions
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, subscript_key, words
from dplint.semantics.values import Frame, Site

_FILLING_CODE = re.compile(r"setattr|__dict__|vars\(|set_defaults\(\s*\*\*")


def copied_into(name: str, made: Site) -> list[Site]:
    """The mappings whose entries go into what the call of `name` returns. The last wins."""
    if name not in known.NAMESPACES:
        return []
    found = list(_defaults_of(made))
    for site in made.stack():
        target = assigned_by(site.scope.parent_of(site.node))
        variable = dotted(target) if target else ""
        found += _copied_in(site.frame, variable) if variable else ()
        returned = site.scope.returned
        if not any(each is site.node or dotted(each) == (variable or None) for each in returned):
            break
    return found


def _defaults_of(made: Site) -> Iterator[Site]:
    parser = receiver(made.node)
    for call in made.frame.calls() if made.scope.may_mention(_FILLING_CODE) else ():
        owner = receiver(call.node)
        if call.name == "set_defaults" and owner and parser and dotted(owner) == dotted(parser):
            arguments = cst.ensure_type(call.node, cst.Call).args
            yield from (call.at(each.value) for each in arguments if each.star == "**")


def _copied_in(frame: Frame, variable: str) -> Iterator[Site]:
    if not frame.scope.may_mention(_FILLING_CODE):
        return
    for call in frame.calls():
        owner, given = receiver(call.node), given_to(call)
        if call.name == "update" and owner and _is_dict_of(call.at(owner), variable):
            yield from given[:1]
        elif call.name == "setattr" and len(given) == 3 and dotted(given[0].node) == variable:
            yield from _looped_over(call, dotted(given[1].node))
    for target in (each.target for each in frame.scope.all_bindings):
        if isinstance(target, cst.Subscript) and _is_dict_of(frame.at(target.value), variable):
            key = subscript_key(target)
            yield from _looped_over(frame.at(target), dotted(key)) if key else ()


def _is_dict_of(site: Site, variable: str) -> bool:
    """`vars(args)` or `args.__dict__`, or a name for one of them."""
    named = [each.value for each in definitions(site)] if isinstance(site.node, cst.Name) else []
    node = named[0].node if len(named) == 1 and named[0] else site.node
    if isinstance(node, cst.Call) and last_name(node) == "vars":
        return [dotted(each.value) for each in node.args] == [variable]
    return dotted(node) == f"{variable}.__dict__"


def _looped_over(store: Site, key: str) -> Iterator[Site]:
    """A test in the loop may leave the entry out."""
    scope = store.scope
    for loop in scope.loops_around(store.node):
        match loop:
            case cst.For(
                target=cst.Tuple(elements=[first, _]),
                iter=cst.Call(func=cst.Attribute(value=mapping, attr=cst.Name(value="items"))),
            ) if key and dotted(first.value) == key:
                guards = (g for g in scope.guards_of(store.node) if scope.is_inside(g.test, loop))
                if all(map(_lets_settings_pass, guards)):
                    yield store.at(mapping)


def _lets_settings_pass(guard: Guard) -> bool:
    """It tells sections from values, or asks whether the program has such a setting at all."""
    if isinstance(guard.test, cst.Call) and last_name(guard.test) == "hasattr":
        return guard.outcome
    return bool({"isinstance", "type"} & {*words(guard.test).split()})
