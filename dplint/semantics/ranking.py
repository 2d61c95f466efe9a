"""An order for calls and classes that follows from their code, and not from their files' names.

A search that must leave something out keeps the unusual, since look-alikes have the same bugs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of
from dplint.semantics.found import in_turns
from dplint.semantics.modules import Module
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import by_node
from dplint.semantics.values import (
    Class,
    Collection,
    Constant,
    Frame,
    Function,
    Instance,
    Opaque,
    Site,
    Value,
    library_name,
)

_Call = TypeVar("_Call", Frame, Instance)
_KEYWORD_LIKE = re.compile(r"[a-zA-Z]+(:\d)?")
_NUMBER = re.compile(r"0*[1-9]\d*")
"""A size or a serial number makes no code unusual. Zero can, since it turns things off."""
_NAME = re.compile(r"\b\w+\b(?![=(])")
"""One that is neither a keyword nor called, and so may be a caller's own variable."""
_KEYWORD = re.compile(rf"""["']({_KEYWORD_LIKE.pattern})["']""")


def ranked_calls(calls: Sequence[_Call]) -> list[_Call]:
    """By what they pass, and among those that pass the same, by the code around them."""
    if len(calls) <= limits.UNRANKED:
        return list(calls)
    by_caller = in_turns(calls, lambda each: text_of(each.site.scope) if each.site else "")
    by_shape = in_turns(by_caller, lambda each: _shape_of(each.site.scope) if each.site else "")
    return in_turns(by_shape, lambda each: _passed(each.arguments, limits.RANKED_DEPTH))


def ranked_reads(reads: Sequence[Site]) -> list[Site]:
    """By the shape of the call that each is in, and then by the code around it."""

    def shape(read: Site) -> str:
        given = getattr(read.scope.parent_of(read.node), "args", ())
        return " ".join(e.keyword.value if e.keyword else type(e.value).__name__ for e in given)

    return in_turns(in_turns(reads, lambda each: text_of(each.scope)), shape)


def ranked_classes(classes: Sequence[Class]) -> list[Class]:
    """By the methods that they define, and then by their code."""
    if len(classes) <= limits.UNRANKED:
        return list(classes)
    by_code = in_turns(classes, lambda each: text_of(each.scope))
    return in_turns(by_code, lambda each: " ".join(sorted(m.name for m in each.scope.outlined)))


def ranked_modules(modules: Iterable[Module], word: str) -> list[Module]:
    """By the shape of the lines that have `word`, their code, the other code, and their strings.

    A string such as "cuda" or "train" counts as code, which a path does not.
    """
    line = re.compile(rf"{re.escape(word)}.*[^\s]")

    def lines(module: Module, text: str) -> str:
        found = (text[slice(*each.span())] for each in line.finditer(module.code))
        return "".join("".join(found).split())

    def keywords(module: Module) -> str:
        return " ".join(each[1] for each in _KEYWORD.finditer(lines(module, module.source.text)))

    ranked = in_turns(modules, lambda each: lines(each, each.source.text))
    ranked = in_turns(ranked, lambda each: text_of(each.scope))
    ranked = in_turns(ranked, lambda e: _NUMBER.sub("1", lines(e, e.code)) + keywords(e))
    return in_turns(ranked, lambda each: _NAME.sub("", lines(each, each.code)))


@by_node
def text_of(scope: Scope) -> str:
    """Its code, without its name, comments, strings, layout and the size of numbers."""
    block = scope.block
    words = block.code[block.start : block.end].replace(f" {scope.name}", " ").split()
    return _NUMBER.sub("1", "".join(each for each in words if each != "0"))


@by_node
def _shape_of(scope: Scope) -> str:
    """Its calls, keywords and punctuation."""
    block = scope.block
    return "".join(_NAME.sub("", block.code[block.start : block.end]).split())


def _passed(arguments: Iterable[Site], depth: int) -> str:
    kinds = []
    for site in arguments:
        node = cst.ensure_type(site.node, cst.Arg)
        label = node.keyword.value if node.keyword else node.star
        kinds.append(f"{label}={_kinds(site.at(node.value), depth)}")
    return ",".join(kinds)


def _kinds(site: Site, depth: int) -> str:
    is_near = depth and not isinstance(site.node, cst.Attribute | cst.Subscript)
    values = site.analysis.evaluate_shallowly(site) if is_near else ()
    return "|".join(sorted({_kind(each, depth - 1) for each in values}))


def _kind(value: Value, depth: int) -> str:
    """Paths and sizes differ from call to call, and make no difference to a rule."""
    if isinstance(value, Constant):
        is_keyword = isinstance(value.value, str) and _KEYWORD_LIKE.fullmatch(value.value)
        return str(value.value if is_keyword else bool(value.value))
    if isinstance(value, Class | Function):
        return text_of(value.scope)
    if isinstance(value, Instance):
        return f"{text_of(value.cls.scope)}({_passed(value.arguments, depth)})"
    if isinstance(value, Collection):
        return str(sorted({_kinds(each.site, depth) for each in value.entries if each.site}))
    if isinstance(value, Opaque) and value.name:
        return f"{value.name}({_passed(arguments_of(value.site), depth)})"
    return library_name(value)
