"""Namespaces that the code fills from a config, as with `setattr(args, key, value)` in a loop."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries import configs as known
from dplint.semantics.arguments import given_to
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, words
from dplint.semantics.values import Site

_FILLING_CODE = re.compile(r"setattr|__dict__|vars\(|set_defaults\(\s*\*\*")


def copied_into(name: str, made: Site) -> list[Site]:
    """The mappings whose entries go into what the call of `name` returns. The last wins."""
    if name not in known.NAMESPACES or not made.scope.may_mention(_FILLING_CODE):
        return []
    target = assigned_by(made.scope.parent_of(made.node))
    variable = dotted(target) if target else ""
    return [mapping for call in made.frame.calls() for mapping in _copied(call, variable, made)]


def _copied(call: Site, variable: str, made: Site) -> Iterator[Site]:
    owner, parser = receiver(call.node), receiver(made.node)
    arguments = cst.ensure_type(call.node, cst.Call).args
    if call.name == "set_defaults" and owner and parser and dotted(owner) == dotted(parser):
        yield from (call.at(each.value) for each in arguments if each.star == "**")
    elif variable and call.name == "update" and owner and _is_dict_of(owner, variable):
        yield from given_to(call)[:1]
    elif variable and call.name == "setattr" and len(arguments) == 3:
        changed, key = (dotted(each.value) for each in arguments[:2])
        yield from _looped_over(call, key) if changed == variable else ()


def _is_dict_of(node: cst.CSTNode, variable: str) -> bool:
    if isinstance(node, cst.Call) and last_name(node) == "vars":
        return [dotted(each.value) for each in node.args] == [variable]
    return dotted(node) == f"{variable}.__dict__"


def _looped_over(store: Site, key: str) -> Iterator[Site]:
    """A test in the loop may leave the entry out, unless it only tells sections from values."""
    scope = store.scope
    for loop in scope.loops_around(store.node):
        match loop:
            case cst.For(
                target=cst.Tuple(elements=[first, _]),
                iter=cst.Call(func=cst.Attribute(value=mapping, attr=cst.Name(value="items"))),
            ) if key and dotted(first.value) == key:
                tests = (t for t, _ in scope.guards_of(store.node) if scope.is_inside(t, loop))
                if all({"isinstance", "type"} & {*words(each).split()} for each in tests):
                    yield store.at(mapping)
