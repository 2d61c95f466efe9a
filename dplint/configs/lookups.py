"""Finds a value by its keys, through OmegaConf's `${...}`. No resolver is ever called."""

from __future__ import annotations

import re
from collections.abc import Hashable

from dplint.configs import nodes
from dplint.configs.nodes import KeyPath, Mark, Node

_REFERENCE = re.compile(r"\$\{\s*(\.*)([\w\-.\[\]]+)\s*\}")
_MOST_REFERENCES = 40
"""For one value. They may form a cycle, or double at each step."""
_LONGEST_TEXT = 1000


class Lookup:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._keys: set[Hashable] = set()
        self._references = 0
        self._found: dict[KeyPath, tuple[Node | None, set[Hashable]]] = {}

    def at(self, path: KeyPath) -> Node | None:
        """None if the key is absent. A reference keeps its own place."""
        return self.with_keys(path)[0]

    def with_keys(self, path: KeyPath) -> tuple[Node | None, set[Hashable]]:
        """Also those on the way, through any references. The answer depends on no others."""
        if path not in self._found:
            self._references, self._keys = 0, set()
            self._found[path] = self._follow(path)[0], self._keys
        return self._found[path]

    def origin(self, path: KeyPath) -> Node | None:
        """What a reference leads to, at the place where that is written."""
        self._references, self._keys = 0, set()
        return self._follow(self._follow(path)[1])[0]

    def _follow(self, path: KeyPath) -> tuple[Node | None, KeyPath]:
        """The node, and its path with no reference on the way."""
        node, is_open = self._root, False
        real: KeyPath = ()
        for key in path:
            self._keys.add(key)
            is_open = is_open or node.value is Mark.UNKNOWN or node.get(Mark.OPEN) is not None
            inner = node.get(key)
            if inner is None:
                return nodes.UNKNOWN if is_open else None, path
            node, real = inner, (*real, key)
            if node.value == nodes.MISSING:
                node = node._replace(value=Mark.UNKNOWN)
            elif isinstance(node.value, str) and "${" in node.value:
                target, real = self._interpolated(node.value, real)
                node = target._replace(place=node.place)
        return node, real

    def _interpolated(self, text: str, path: KeyPath) -> tuple[Node, KeyPath]:
        if whole := _REFERENCE.fullmatch(text):
            node, real = self._referred(whole, path)
            return node, path if node.value is Mark.UNKNOWN else real

        def part(reference: re.Match[str]) -> str:
            value = self._referred(reference, path)[0].value
            return str(value) if isinstance(value, str | int) else "${"

        joined = _REFERENCE.sub(part, text[:_LONGEST_TEXT])
        is_known = "${" not in joined and len(joined) < _LONGEST_TEXT
        return Node(joined) if is_known else nodes.UNKNOWN, path

    def _referred(self, reference: re.Match[str], path: KeyPath) -> tuple[Node, KeyPath]:
        self._references += 1
        if self._references > _MOST_REFERENCES:
            return nodes.UNKNOWN, path
        dots, keys = len(reference[1]), re.findall(r"[\w\-]+", reference[2])
        steps = (int(key) if key.isdecimal() and len(key) < 9 else key for key in keys)
        node, real = self._follow((*(path[:-dots] if dots else ()), *steps))
        return node or nodes.UNKNOWN, real
