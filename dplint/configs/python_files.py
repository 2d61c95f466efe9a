"""Reads Python configs as data. What only running them would tell is unknown."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Hashable
from pathlib import Path

from dplint.configs import nodes
from dplint.configs.nodes import KeyPath, Mark, Node, Place, holding, merged, refusal
from dplint.source.limits import require_shallow
from dplint.source.text import Source

BASE = "_base_"
_MAPPINGS = ("dict", "ConfigDict", "EasyDict", "edict", "Namespace", "SimpleNamespace")
_CHANGES = ("update", "merge", "pop", "append", "extend", "insert", "remove", "clear", "setdefault")


def read_python(text: str, file: Path, load: Callable[[str], Node]) -> Node:
    """With all that it inherits. `load` gives another config by its path from this one."""
    source = Source(text)
    require_shallow(source)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError, MemoryError) as error:
        place = Place(file, getattr(error, "lineno", None) or 1)
        raise refusal(f"It is not valid: {getattr(error, 'msg', error)}", place) from error
    reader = _Reader(source, file, load)
    for statement in tree.body:
        reader.take(statement)
    return merged(reader.names.value[BASE], nodes.without(reader.names, BASE))


class _Reader:
    def __init__(self, source: Source, file: Path, load: Callable[[str], Node]) -> None:
        self._source, self._file, self._load = source, file, load
        self.names = holding({BASE: nodes.EMPTY}, Place(file))

    def take(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name("_base_")], value):
                self._inherit(self._node(value, statement))
            case ast.Assign(targets, value):
                node = self._node(value, statement)
                for target in targets:
                    self._store(target, node)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._store(target, self._node(value, statement))
            case ast.Expr(ast.Call(ast.Attribute(owner, "update" | "merge")) as call):
                before, change = self._node(owner, owner), self._called(call)
                is_known = isinstance(before.value, dict)
                self._store(owner, merged(before, change) if is_known else nodes.UNKNOWN)
            case ast.With([ast.withitem(ast.Call(ast.Name("read_base")))], body):
                for each in body:
                    self._import(each)
            case ast.FunctionDef("get_config", body=[*body, ast.Return(ast.Name(name))]):
                self._take_block("get_config", body, lambda names: names.get(name) or nodes.UNKNOWN)
            case ast.ClassDef(name, bases=[], body=body):
                self._take_block(name, body, lambda names: nodes.without(names, BASE))
            case ast.Import(names) | ast.ImportFrom(_, names):
                for alias in names:  # A class stands for itself by its name, as in a registry.
                    name = alias.asname or alias.name
                    self._set((name,), Node(alias.name if name[0].isupper() else Mark.UNKNOWN))
            case _:
                self._forget_changed_by(statement)

    def _take_block(self, name: str, body: list[ast.stmt], result: Callable[[Node], Node]) -> None:
        """A class of settings, or the function that ml_collections calls."""
        inner = _Reader(self._source, self._file, self._load)
        for statement in body:
            inner.take(statement)
        self._set((name,), result(inner.names))

    def _inherit(self, listed: Node) -> None:
        names = listed.texts()
        base = nodes.EMPTY if len(names) == (len(listed.keys()) or 1) else nodes.OPEN
        for name in names:
            base = merged(base, self._load(name))
        self._set((BASE,), base)

    def _import(self, statement: ast.stmt) -> None:
        if not isinstance(statement, ast.ImportFrom):
            return
        name = "../" * (statement.level - 1) + (statement.module or "").replace(".", "/")
        other = self._load(f"{name}.py") if statement.level else nodes.OPEN
        for each in statement.names:
            if each.name == "*":
                self.names = holding({**self.names.value, **other.value}, self.names.place)
            else:
                self._set((each.asname or each.name,), other.get(each.name) or nodes.UNKNOWN)

    def _forget_changed_by(self, statement: ast.stmt) -> None:
        for part in ast.walk(statement):
            if isinstance(part, ast.Attribute) and part.attr in _CHANGES:
                self._store(part.value, nodes.UNKNOWN)
            elif isinstance(part, ast.expr) and type(getattr(part, "ctx", None)) in (
                ast.Store,
                ast.Del,
            ):
                self._store(part, nodes.UNKNOWN)

    def _store(self, target: ast.expr, node: Node) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                self._store(each, nodes.UNKNOWN)
        elif (path := self._path(target)) and path != (BASE,):
            self._set(path, node)

    def _set(self, path: KeyPath, node: Node) -> None:
        self.names = _with(self.names, path, node)

    def _path(self, expression: ast.expr) -> KeyPath:
        match expression:
            case ast.Name(name):
                return (name,)
            case ast.Attribute(owner, name) if path := self._path(owner):
                return (*path, name)
            case ast.Subscript(owner, index) if path := self._path(owner):
                key = self._node(index, index)
                return (*path, key.value if key.is_scalar else Mark.UNKNOWN)
        return ()

    def _node(self, expression: ast.expr, key: ast.expr | ast.stmt | ast.keyword) -> Node:
        place = self._place(key, expression)
        match expression:
            case ast.Constant(str() | int() | float() | None as value):
                return Node(value, place)
            case ast.Call(ast.Name(kind) | ast.Attribute(_, kind)) if kind in _MAPPINGS:
                return self._called(expression)._replace(place=place)
            case ast.Call(ast.Name("deepcopy") | ast.Attribute(_, "deepcopy"), [copied]):
                return self._node(copied, key)
            case ast.Call(ast.Attribute(copied, "copy"), []) | ast.Set([ast.Set([copied])]):
                return self._node(copied, key)  # The second is `{{_base_.name}}`.
            case ast.Dict(keys, values):
                found: dict[Hashable, Node] = {}
                for name, each in zip(keys, values, strict=True):
                    node = self._node(each, name or each)
                    if isinstance(name, ast.Constant):
                        found[name.value] = node
                    else:
                        found |= _entries(nodes.UNKNOWN if name else node)
                return holding(found, place)
            case ast.List(items) | ast.Tuple(items):
                return holding([node for each in items for node in self._items(each)], place)
        path = self._path(expression)
        named: Node | None = self.names if path else None
        for step in path:
            named = named and named.get(step)
        return named._replace(place=place) if named else Node(Mark.UNKNOWN, place)

    def _items(self, written: ast.expr) -> list[Node]:
        if not isinstance(written, ast.Starred):
            return [self._node(written, written)]
        node = self._node(written.value, written)
        return node.value if isinstance(node.value, list) else [nodes.UNKNOWN]

    def _called(self, call: ast.Call) -> Node:
        found: dict[Hashable, Node] = {}
        for each in call.args:
            found |= _entries(self._node(each, each))
        for keyword in call.keywords:
            node = self._node(keyword.value, keyword)
            found |= {keyword.arg: node} if keyword.arg else _entries(node)
        return holding(found)

    def _place(self, key: ast.expr | ast.stmt | ast.keyword, value: ast.expr) -> Place:
        line = self._source.lines[key.lineno - 1].encode()
        end = value.end_col_offset if value.end_lineno == key.lineno else None
        first, last = (len(line[:at].decode(errors="ignore")) + 1 for at in (key.col_offset, end))
        return Place(self._file, key.lineno, first, last)


def _entries(node: Node) -> dict[Hashable, Node]:
    return dict((node if isinstance(node.value, dict) else nodes.OPEN).value)


def _with(node: Node, path: KeyPath, new: Node) -> Node:
    if not path:
        return new
    if node.value is Mark.UNKNOWN and isinstance(path[0], str):
        node = nodes.OPEN  # Whatever it was, it now has this entry.
    key, changed = path[0], node.value if node.is_scalar else node.value.copy()
    inner = node.get(key)
    if key is Mark.UNKNOWN or not (inner or isinstance(changed, dict)):
        return nodes.UNKNOWN
    changed[key] = _with(inner or nodes.OPEN, path[1:], new)
    return holding(changed, node.place)
