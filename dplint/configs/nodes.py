"""The values of a config, each with the place where it is written."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dplint.source.text import FILE_START, Position, Span, UnreadableError

MOST_BYTES = 500_000
MOST_VALUES = 100_000
"""Counted as if every alias were written out, so that a few lines cannot stand for billions."""
MOST_LEVELS = 60
MOST_FILES = 200
"""In one composition. Two files that each include the next one twice would double at each step."""

MISSING = "???"
"""OmegaConf's mark for a value that has to be given elsewhere."""
_REPLACES = "_delete_"

KeyPath = tuple[Hashable, ...]


class Mark(enum.Enum):
    UNKNOWN = "a value that only running something would tell"
    OPEN = "the key of a mapping that may have more in it, at any depth, than is known"


class Place(NamedTuple):
    """Of a key, with its value if that is a scalar. Rows and columns count from 1."""

    file: Path
    row: int = 1
    column: int = 1
    end_column: int = 1

    @property
    def span(self) -> Span:
        return Span(Position(self.row, self.column), Position(self.row, self.end_column))


class Node(NamedTuple):
    """`value` is a scalar, `Mark.UNKNOWN`, or a list or a dict of nodes, which are shared."""

    value: Any
    place: Place | None = None
    size: int = 1
    levels: int = 0

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.value, dict | list)

    def get(self, key: Hashable) -> Node | None:
        if isinstance(self.value, list):
            fits = isinstance(key, int) and -len(self.value) <= key < len(self.value)
            return self.value[key] if fits and isinstance(key, int) else None
        return self.value.get(key) if isinstance(self.value, dict) else None

    def keys(self) -> list[Hashable]:
        if isinstance(self.value, list):
            return list(range(len(self.value)))
        return [] if self.is_scalar else [key for key in self.value if key is not Mark.OPEN]

    def texts(self) -> list[str]:
        """A string, or the strings of a list."""
        nodes = self.value if isinstance(self.value, list) else [self]
        return [each.value for each in nodes if isinstance(each.value, str)]


UNKNOWN = Node(Mark.UNKNOWN)
EMPTY = Node({})
OPEN = Node({Mark.OPEN: UNKNOWN})


def refusal(cause: str, place: Place | None) -> UnreadableError:
    return UnreadableError(cause, place.span.start if place else FILE_START)


def too_deep(place: Place | None) -> UnreadableError:
    return refusal(f"It nests past the limit of {MOST_LEVELS} levels", place)


def holding(value: dict[Any, Node] | list[Node], place: Place | None = None) -> Node:
    """Every list and mapping is made here, so that no walk of one can be long or deep."""
    size = levels = 1
    for each in value.values() if isinstance(value, dict) else value:
        size += each.size
        levels = max(levels, each.levels + 1)
    if size > MOST_VALUES:
        raise refusal(f"It expands to more than {MOST_VALUES:,} values", place)
    if levels > MOST_LEVELS:
        raise too_deep(place)
    return Node(value, place, size, levels)


def nested(path: Iterable[Hashable], node: Node) -> Node:
    for key in reversed(list(path)):
        node = holding({key: node}, node.place)
    return node


def merged(base: Node, change: Node) -> Node:
    """Mappings are merged key by key. Anything else replaces what was there."""
    if not isinstance(change.value, dict) or not isinstance(base.value, dict) or not base.value:
        return base if change.value == MISSING else change
    if (replaces := change.get(_REPLACES)) and replaces.value is True:
        return without(change, _REPLACES)
    found = base.value.copy()
    for key, node in change.value.items():
        found[key] = merged(found[key], node) if key in found else node
    return holding(found, change.place or base.place)


def without(node: Node, key: Hashable) -> Node:
    return node._replace(value={name: each for name, each in node.value.items() if name != key})


def paths_to(tree: Node, key: str, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Of the scalars with this key, at any depth."""
    for name, inner in tree.value.items() if isinstance(tree.value, dict) else ():
        if not inner.is_scalar:
            yield from paths_to(inner, key, (*path, name))
        elif name == key:
            yield (*path, name)
