"""Reads YAML and JSON from the parser's events. No constructor is given a tag."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from dplint.configs import nodes
from dplint.configs.nodes import Mark, Node, Place, holding, refusal

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = yaml.SafeLoader("")
_STANDARD = "tag:yaml.org,2002:"
_SCALAR_TAGS = {_STANDARD + name for name in ("null", "bool", "int", "float")}
_DATA_TAGS = {None, "!", *(_STANDARD + name for name in ("map", "seq", "python/tuple"))}
_FIELDS_TAG = _STANDARD + "python/object:"
"""Marks the attributes of an object, as `yaml.dump` writes them."""
_MERGE = "<<"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\\r\n]|\\.)*"?|'(?:[^'\\\r\n]|\\.)*'?)|//[^\r\n]*""")
_YAML_ONLY_BREAKS = "\x85\u2028\u2029"
_BREAK = re.compile(rf"\r\n|[\r\n{_YAML_ONLY_BREAKS}]")


def read_yaml(text: str, file: Path) -> Node:
    lines = _Lines(text)
    reader = _Reader(yaml.parse(text, _PARSER), file, lines)
    try:
        return reader.document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        place = mark and Place(file, *lines.position(mark))
        raise refusal(f"It is not valid: {problem}", place) from error


def read_json(text: str, file: Path) -> Node:
    """JSON is YAML but for its tabs and surrogates, and Python's own reader tells no lines.

    Projects strip `//` comments before they parse, or use `json5`.
    """
    if "//" in text:
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
    return read_yaml(_SURROGATE.sub(r"\\ufffd", text.replace("\t", " ")), file)


@lru_cache(maxsize=4096)
def scalar(text: str, tag: str | None = None) -> Any:
    """What an unquoted word means."""
    tag = tag or _PLAIN.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag not in _SCALAR_TAGS:
        return text if tag in (_STANDARD + "str", _STANDARD + "merge") else Mark.UNKNOWN
    try:
        return _PLAIN.yaml_constructors[tag](_PLAIN, yaml.ScalarNode(tag, text[:400]))
    except (ValueError, LookupError, OverflowError):
        return Mark.UNKNOWN


class _Lines:
    """YAML ends a line at three characters at which an editor does not."""

    def __init__(self, text: str) -> None:
        self._starts = [(0, 0)]
        row = row_start = 0
        has_any = any(each in text for each in _YAML_ONLY_BREAKS)
        for found in _BREAK.finditer(text) if has_any else ():
            if found[0] not in _YAML_ONLY_BREAKS:
                row, row_start = row + 1, found.end()
            self._starts.append((row, found.end() - row_start))

    def position(self, mark: Any) -> tuple[int, int]:
        """The row and the column, from 1."""
        known = min(mark.line, len(self._starts) - 1)
        row, column = self._starts[known]
        return row + mark.line - known + 1, column * (known == mark.line) + mark.column + 1


class _Reader:
    def __init__(self, events: Iterator[Any], file: Path, lines: _Lines) -> None:
        self._events, self._file, self._lines = events, file, lines
        self._anchors: dict[str, Node | None] = {}

    def document(self) -> Node:
        found = nodes.EMPTY
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, event, 0)
                if found is not nodes.EMPTY and node.value is not None:
                    raise refusal("It holds more than one document", node.place)
                found = found if node.value is None else node
        return found

    def _node(self, event: Any, key: Any, level: int) -> Node:
        start, kind = key.start_mark, type(event)
        is_brief = event.end_mark.line == start.line and not isinstance(
            event, yaml.CollectionStartEvent
        )
        end = (event if is_brief else key).end_mark
        last = end.column if end.line == start.line else start.column
        row, column = self._lines.position(start)
        place = Place(self._file, row, column, column + last - start.column)
        if kind is yaml.AliasEvent:
            return self._aliased(event.anchor, place)
        if kind is yaml.ScalarEvent:
            is_text = event.tag == "!" or (event.style and not event.tag)
            node = Node(event.value if is_text else scalar(event.value, event.tag), place)
        elif level == nodes.MOST_LEVELS:
            raise nodes.too_deep(place)
        else:
            self._anchors[event.anchor] = None
            read = self._mapping if kind is yaml.MappingStartEvent else self._sequence
            node = holding(read(level + 1), place)
            is_data = event.tag in _DATA_TAGS or event.tag.startswith(_FIELDS_TAG)
            node = node if is_data else Node(Mark.UNKNOWN, place)
        self._anchors[event.anchor] = node
        return node

    def _aliased(self, anchor: str, place: Place) -> Node:
        if node := self._anchors.get(anchor):
            return node._replace(place=place)
        cause = "is inside its own anchor" if anchor in self._anchors else "has no anchor"
        raise refusal(f"The alias `*{anchor[:40]}` {cause}", place)

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _sequence(self, level: int) -> list[Node]:
        return [self._node(event, event, level) for event in self._until_end()]

    def _mapping(self, level: int) -> dict[Hashable, Node]:
        found: dict[Hashable, Node] = {}
        inherited: list[Node] = []
        for event in self._until_end():
            key = self._node(event, event, level)
            node = self._node(next(self._events), event, level)
            if key.value == _MERGE:
                inherited += node.value if isinstance(node.value, list) else [node]
            elif key.is_scalar:
                found[key.value] = node
        for each in holding(inherited).value if inherited else ():
            found = {**(each if isinstance(each.value, dict) else nodes.OPEN).value, **found}
        return found
