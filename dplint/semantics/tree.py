"""Walking and reading libcst trees, without libcst's visitors, which are slow and recursive."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from functools import cache
from typing import Any, Literal, TypeVar, cast

import libcst as cst

SCOPE_NODES = frozenset({cst.FunctionDef, cst.ClassDef, cst.Lambda})
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)

# Layout, operators, annotations, and names that are labels and not variables.
_UNVISITED_FIELDS = re.compile(
    r"whitespace.*|.*_whitespace|[lr](par|bracket|brace)|.*colon|comma|dot|equal|star|operator"
    r"|leading_lines|lines_after_decorators|header|footer|indent|asynchronous|posonly_ind"
    r"|annotation|returns|type_parameters|attr|keyword|name|names|module|relative"
)
_PRINTER = cst.Module([])


_Query = TypeVar("_Query", bound=Callable[..., Any])
_remembering: list[Any] = []


def by_node(query: _Query) -> _Query:
    """Remember an answer that follows from the tree alone, whichever file or rule asks."""
    _remembering.append(cache(query))
    return _remembering[-1]  # type: ignore[no-any-return]


def forget_nodes() -> None:
    """Let go of the trees that `by_node` answers are kept by."""
    for query in _remembering:
        query.cache_clear()


@cache
def _child_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    """Last first."""
    if kind is cst.AsName:
        return ("name",)
    names = (field.name for field in reversed(dataclasses.fields(kind)))
    return tuple(name for name in names if not _UNVISITED_FIELDS.fullmatch(name))


def _last_first(node: cst.CSTNode) -> list[cst.CSTNode]:
    found: list[cst.CSTNode] = []
    for field in _child_fields(node.__class__):
        value = getattr(node, field)
        if type(value) is tuple or type(value) is list:
            found += value[::-1]
        elif isinstance(value, cst.CSTNode):
            found.append(value)
    return found


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    return _last_first(node)[::-1]


class NodeIndex:
    """The nodes below `root` in source order. Nested functions and classes are not entered."""

    def __init__(self, root: cst.CSTNode) -> None:
        pending = _last_first(root)
        self.nodes: list[cst.CSTNode] = []
        self.parents = parents = dict.fromkeys(pending, root)
        self.by_type: dict[type, list[cst.CSTNode]] = defaultdict(list)
        while pending:
            node = pending.pop()
            kind = type(node)
            self.nodes.append(node)
            self.by_type[kind].append(node)
            if kind is not cst.Name and kind not in SCOPE_NODES:
                for child in _last_first(node):
                    parents[child] = node
                    pending.append(child)

    def of_types(self, kinds: Set[type]) -> list[cst.CSTNode]:
        present = kinds & self.by_type.keys()
        if len(present) < 2:
            return [node for kind in present for node in self.by_type[kind]]
        return [node for node in self.nodes if type(node) in kinds]


def walk(
    node: cst.CSTNode, skip: Callable[[cst.CSTNode], bool] | None = None
) -> Iterator[cst.CSTNode]:
    """`node` and all below it in source order. Nested functions and classes are not entered."""
    if type(node) is cst.Name:
        return iter(() if skip and skip(node) else (node,))
    return _walk(node, skip) if skip else iter(_below(node))


@by_node
def _below(node: cst.CSTNode) -> list[cst.CSTNode]:
    return list(_walk(node, None))


def _walk(node: cst.CSTNode, skip: Callable[[cst.CSTNode], bool] | None) -> Iterator[cst.CSTNode]:
    pending = [node]
    while pending:
        current = pending.pop()
        if skip and skip(current):
            continue
        yield current
        if type(current) is not cst.Name and type(current) not in SCOPE_NODES:
            pending += _last_first(current)


def dotted(node: cst.CSTNode) -> str:
    """`a.b.c` for a chain of attributes on a name, otherwise the empty string."""
    if type(node) is cst.Name:
        return node.value
    parts = []
    while type(node) is cst.Attribute:
        parts.append(node.attr.value)
        node = node.value
    return ".".join([node.value, *reversed(parts)]) if type(node) is cst.Name else ""


def root_of(node: cst.BaseExpression) -> cst.BaseExpression:
    """`a` in `a.b.c`."""
    while type(node) is cst.Attribute:
        node = node.value
    return node


def last_name(node: cst.CSTNode) -> str:
    """The word that names an expression: `c` in `a.b.c`, `a.c()` and `a["c"]`."""
    while type(node) is cst.Call:
        node = node.func
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute:
        return node.attr.value
    if type(node) is cst.Subscript:
        key = subscript_key(node)
        return key.raw_value if type(key) is cst.SimpleString else last_name(node.value)
    return node.name.value if type(node) is cst.Param else ""


def subscript_key(node: cst.Subscript) -> cst.BaseExpression | None:
    """`k` in `a[k]`. None for slices and for several keys."""
    first = node.slice[0].slice
    return first.value if len(node.slice) == 1 and type(first) is cst.Index else None


def receiver(call: cst.CSTNode) -> cst.BaseExpression | None:
    """`a` in `a.method()`."""
    if type(call) is cst.Call and type(call.func) is cst.Attribute:
        return call.func.value
    return None


def assigned_by(statement: cst.CSTNode | None) -> cst.BaseExpression | None:
    """`a` in `a = b`."""
    return statement.targets[0].target if type(statement) is cst.Assign else None


@by_node
def argument_node(value: cst.CSTNode, keyword: str = "", star: Literal["", "**"] = "") -> cst.Arg:
    """For what a decorator or a library passes, with no call in the code."""
    name = cst.Name(keyword) if keyword else None
    return cst.Arg(cast("cst.BaseExpression", value), name, star=star)


def words(node: cst.CSTNode) -> str:
    """Every name, attribute, keyword and string in an expression, joined by spaces."""
    found = []
    for part in walk(node):
        if isinstance(part, cst.Name | cst.Attribute):
            found.append(last_name(part))
        elif isinstance(part, cst.SimpleString):
            found.append(part.raw_value)
        elif isinstance(part, cst.Arg) and part.keyword:
            found.append(part.keyword.value)
    return " ".join(found)


@by_node
def code(node: cst.CSTNode) -> str:
    """The node's source on one line."""
    return " ".join(_PRINTER.code_for_node(node).split())
