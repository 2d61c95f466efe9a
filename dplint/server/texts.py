"""Texts as a client sees them: its lines, its columns, and the differences between versions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from lsprotocol import types

from dplint.source.text import Position

BOM = "\ufeff"
# Not splitlines(): a form feed or U+2028 does not end a line.
_AFTER_LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Change(NamedTuple):
    """The numbers, from 0, of the lines that went and of those that came."""

    old: range
    new: range


@lru_cache(maxsize=8)
def lines_of(text: str) -> list[str]:
    """With their line ends. The last has none, and may be empty."""
    return _AFTER_LINE_END.split(text)


@lru_cache(maxsize=4)
def changes(old: str, new: str) -> list[Change]:
    before, after = lines_of(old), lines_of(new)
    most = min(len(before), len(after))
    # The matcher is quadratic, and an edit is mostly in one place.
    head = next((at for at in range(most) if before[at] != after[at]), most)
    tail = next((at for at in range(most - head) if before[~at] != after[~at]), most - head)
    went, came = (each[head : len(each) - tail] for each in (before, after))
    return [
        Change(range(head + first, head + last), range(head + start, head + end))
        for kind, first, last, start, end in SequenceMatcher(None, went, came).get_opcodes()
        if kind != "equal"
    ]


def moved(position: Position, old: str, new: str) -> Position:
    """Where a place in `old` is in `new`. One that was deleted goes to what follows it."""
    line, shift = position.row - 1, 0
    for went, came in changes(old, new) if old != new else ():
        if line in went:
            shift = came.start + min(line - went.start, max(len(came) - 1, 0)) - line
        elif line >= went.stop:
            shift = came.stop - went.stop
    return Position(position.row + shift, position.column)


class Columns:
    """Counts in the units that the client has chosen."""

    def __init__(self, encoding: str = "utf-16") -> None:
        self._codec, self._size = _UNITS[encoding]

    def width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._size

    def position(self, position: Position, text: str) -> types.Position:
        """A finding's column leaves out the BOM, which some clients keep in their text."""
        mark = position.row == 1 and text.startswith(BOM)
        return self._position(position.row - 1, position.column - 1 + mark, text)

    def _position(self, line: int, characters: int, text: str) -> types.Position:
        lines = lines_of(text)
        if line >= len(lines):
            return types.Position(len(lines) - 1, self.width(lines[-1]))
        return types.Position(line, self.width(lines[line].rstrip("\r\n")[:characters]))

    def edited(self, text: str, change: types.TextDocumentContentChangeEvent) -> str:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return change.text
        start, end = (self._offset(each, text) for each in (change.range.start, change.range.end))
        return text[:start] + change.text + text[end:]

    def edits(self, old: str, new: str) -> Iterator[types.TextEdit]:
        for went, came in changes(old, new):
            start, end = (self._position(at, 0, old) for at in (went.start, went.stop))
            text = "".join(lines_of(new)[came.start : came.stop])
            yield types.TextEdit(types.Range(start, end), text)

    def _offset(self, position: types.Position, text: str) -> int:
        lines = lines_of(text)
        if position.line >= len(lines):
            return len(text)
        line = lines[position.line].rstrip("\r\n")
        column = units = 0
        while column < len(line) and units < position.character:
            units += self.width(line[column])
            column += 1
        return sum(map(len, lines[: position.line])) + column
