"""The form in which a library's functions and methods are described: one row for each flow."""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache
from typing import NamedTuple

from dplint.libraries.names import Names


class Link(enum.IntFlag):
    """How a value is related to an earlier one."""

    SAME = 0
    VIEW = enum.auto()
    """It is another object over the same memory, as after `reshape`."""
    SLICE = enum.auto()
    """It is some of the items: a view of an array, and a copy of a list."""
    UPDATE = enum.auto()
    """It is the value after `+=`: the same array or list, and a new number."""
    ITEMS = enum.auto()
    """It gives the items that a loop over the other would meet, as after `list`."""
    SHALLOW = enum.auto()
    """It is a new container with the same entries under the same keys."""
    COPY = enum.auto()
    """It has the same contents in memory of its own, perhaps as another type."""
    HOLDS = enum.auto()
    """It contains the other."""
    ELEMENTWISE = enum.auto()
    """Each item is computed from the other's, so it is as long."""
    COMPUTED = enum.auto()
    SIZE = enum.auto()
    """It tells the other's length, shape or type, and nothing of its contents."""
    CHOICE = enum.auto()
    """The other is the key or the test that chose it."""

    ALIAS = VIEW | SLICE | UPDATE
    CONTENTS = ALIAS | ITEMS | SHALLOW | COPY
    DATA = CONTENTS | HOLDS | ELEMENTWISE | COMPUTED
    ANY = DATA | SIZE | CHOICE


# Each step of a trace joins links, and an enum takes a microsecond to do so.
Link.__or__ = cache(Link.__or__)  # type: ignore[method-assign]


class Slot(enum.Enum):
    """The keys of a path that are not literal. An attribute's key is its name after a dot."""

    ANY = "any"
    ITEM = "item"
    """Whatever a loop meets: an item of a sequence, and not a value of a mapping."""
    VALUE = "value"
    KEY = "key"
    """In a row, the key that the call is given first."""
    OWN = "own"
    """In a row, the argument's own position or keyword."""

    __hash__ = object.__hash__


Path = tuple[Hashable, ...]


class Place(NamedTuple):
    """`root` is `result`, `self`, an argument's position, its keyword, `*` or `**`."""

    root: str
    path: Path


class Row(NamedTuple):
    """What is at `source` gets to `target`. A target other than the result is changed in place."""

    source: Place
    target: Place
    link: Link


def _place(text: str) -> Place:
    root, *keys = re.findall(r"[\w*]+", text) or [""]
    return Place(root, tuple(int(key) if key.isdigit() else Slot(key) for key in keys))


def row(flow: str, link: Link = Link.SAME) -> Row:
    """Reads `0[item] -> self[item]`, which is `extend`. `-> self` only says what is changed."""
    source, target = flow.split("->")
    return Row(_place(source), _place(target), link)


class Entry(NamedTuple):
    """The rows of some functions, and of the methods and attributes of any library's objects."""

    rows: tuple[Row, ...]
    functions: Names | None = None
    methods: str = ""
    attributes: str = ""


class Table:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._functions: dict[str, list[tuple[Names, Row]]] = defaultdict(list)
        self.methods: dict[str, list[Row]] = {}
        self.attributes: dict[str, list[Row]] = {}
        for rows, functions, methods, attributes in entries:
            for word in dict.fromkeys(functions.words if functions else ()):
                self._functions[word] += [(functions, each) for each in rows if functions]
            for names, known in ((methods, self.methods), (attributes, self.attributes)):
                for name in names.split():
                    known.setdefault(name, []).extend(rows)

    def function(self, name: str) -> list[Row]:
        candidates = self._functions.get(name.rpartition(".")[2], ())
        return [each for names, each in candidates if name in names]

    def adds(self, method: str) -> bool:
        """Whether the method puts an argument, or its items, into its object."""
        rows = self.methods.get(method, ())
        return any(each.target.root == "self" and each.target.path for each in rows)

    def changes(self, method: str) -> bool:
        return any(each.target.root == "self" for each in self.methods.get(method, ()))
