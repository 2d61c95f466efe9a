"""The ways in which a statement gives a variable a value or changes the value it has."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import libcst as cst

from dplint.semantics.tree import dotted, receiver

EACH: Final = "each"
REST: Final = "rest"


class Kind(enum.Enum):
    ASSIGNMENT = enum.auto()
    AUGMENTED = enum.auto()
    PARAMETER = enum.auto()
    IMPORT = enum.auto()
    DEFINITION = enum.auto()


@dataclass(frozen=True, eq=False)
class Binding:
    """`target` receives `value`, or the part of it that `path` leads to.

    In `for i, (x, y) in pairs`, the path of `y` is `(EACH, 1, 1)`.
    """

    kind: Kind
    target: cst.CSTNode
    value: cst.BaseExpression | None = None
    path: tuple[int | str, ...] = ()
    imported: Imported | None = None


@dataclass(frozen=True)
class Imported:
    """`from <level dots><module> import <member>`, or `import <module>` without a member."""

    module: str
    level: int = 0
    member: str = ""


def bindings_made_by(node: cst.CSTNode) -> Iterator[tuple[str, Binding]]:
    """Variables are dotted, as in `self.data`. A star import binds the variable `*`."""
    if isinstance(node, cst.Assign):
        for target in node.targets:
            yield from unpack(target.target, node.value)
    elif isinstance(node, cst.AnnAssign | cst.NamedExpr):
        if node.value is not None:
            yield from unpack(node.target, node.value)
    elif isinstance(node, cst.AugAssign):
        yield _variable(node.target), Binding(Kind.AUGMENTED, node.target, node.value)
    elif isinstance(node, cst.For):
        yield from unpack(node.target, node.iter, (EACH,))
    elif isinstance(node, cst.WithItem):
        if node.asname:
            yield from unpack(node.asname.name, node.item)
    elif isinstance(node, cst.Param):
        yield node.name.value, Binding(Kind.PARAMETER, node)
    elif isinstance(node, cst.FunctionDef | cst.ClassDef):
        yield node.name.value, Binding(Kind.DEFINITION, node)
    elif isinstance(node, cst.Import | cst.ImportFrom):
        for name, imported in _imports(node):
            yield name, Binding(Kind.IMPORT, node, imported=imported)


BINDING_NODES = frozenset(
    {
        *(cst.Assign, cst.AnnAssign, cst.NamedExpr, cst.AugAssign, cst.For, cst.WithItem),
        *(cst.Param, cst.FunctionDef, cst.ClassDef, cst.Import, cst.ImportFrom),
    }
)


def unpack(
    target: cst.BaseExpression, value: cst.BaseExpression, path: tuple[int | str, ...] = ()
) -> Iterator[tuple[str, Binding]]:
    if not isinstance(target, cst.Tuple | cst.List):
        yield _variable(target), Binding(Kind.ASSIGNMENT, target, value, path)
        return
    if not path and isinstance(value, cst.Tuple) and _pairs_up(target, value):
        for left, right in zip(target.elements, value.elements, strict=True):
            yield from unpack(left.value, right.value)
        return
    starred = False
    for position, element in enumerate(target.elements):
        starred |= isinstance(element, cst.StarredElement)
        yield from unpack(element.value, value, (*path, REST if starred else position))


def place_of(change: Binding | cst.Call) -> cst.CSTNode:
    return change.target if isinstance(change, Binding) else change


def changed_variable(node: cst.CSTNode) -> str:
    """The variable whose object `a[k] = v`, `a.b = v` or `a.method()` may change."""
    owner = node.value if isinstance(node, cst.Subscript | cst.Attribute) else receiver(node)
    while isinstance(owner, cst.Subscript):
        owner = owner.value
    return dotted(owner) if owner else ""


def _variable(target: cst.BaseExpression) -> str:
    return dotted(target) or "[]"


def _pairs_up(left: cst.Tuple | cst.List, right: cst.Tuple) -> bool:
    elements = (*left.elements, *right.elements)
    starred = any(isinstance(element, cst.StarredElement) for element in elements)
    return len(left.elements) == len(right.elements) and not starred


def _imports(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[str, Imported]]:
    if isinstance(node, cst.Import):
        for alias in node.names:
            module = dotted(alias.name) if alias.asname else dotted(alias.name).split(".")[0]
            yield alias.evaluated_alias or module, Imported(module)
        return
    module, level = dotted(node.module) if node.module else "", len(node.relative)
    if isinstance(node.names, cst.ImportStar):
        yield "*", Imported(module, level)
        return
    for alias in node.names:
        member = dotted(alias.name)
        yield alias.evaluated_alias or member, Imported(module, level, member)
