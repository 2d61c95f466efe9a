"""A fix as plain data, and its effect on a file's bytes."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dplint.source.text import Position, Span, decode, encoding_of


class NoFixError(Exception):
    """A finding is left as it is. The message completes "not fixed, because ..."."""


class Edit(NamedTuple):
    """`content` takes the place of `span`. Its lines end in line feeds, whatever the file's do."""

    path: Path
    span: Span
    content: str
    checksum: int
    """Of the text that the edit was made for."""


@dataclass(frozen=True)
class Fix:
    """A fix is unsafe if it has `guesses`, each of which completes "assuming that ..."."""

    message: str
    edits: tuple[Edit, ...]
    guesses: tuple[str, ...] = ()
    needs_runtime: bool = False

    @property
    def paths(self) -> set[Path]:
        return {edit.path for edit in self.edits}

    @classmethod
    def joined(cls, fixes: Sequence[Fix]) -> Fix:
        """One fix that does all that the given ones do."""
        edits = dict.fromkeys(edit for fix in fixes for edit in fix.edits)
        guesses = dict.fromkeys(guess for fix in fixes for guess in fix.guesses)
        needs_runtime = any(fix.needs_runtime for fix in fixes)
        return cls(fixes[0].message, in_order(edits), tuple(guesses), needs_runtime)


def in_order(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """Insertions at one place keep the order in which they were made."""
    ordered = sorted(edits, key=lambda edit: (edit.path, edit.span))
    for first, second in pairwise(ordered):
        if first.path == second.path and first.span.end > second.span.start:
            raise NoFixError("the changes that it needs overlap")
    return tuple(ordered)


def applied(data: bytes, edits: Sequence[Edit]) -> bytes:
    """Splice ordered edits into the bytes, so that nothing outside them can change."""
    if any(edit.checksum != decode(data).checksum for edit in edits):
        raise NoFixError(f"{edits[0].path} has changed since it was checked")
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    encoding = "utf-8" if mark else encoding_of(data)
    body = data[len(mark) :]
    lines = [*body.splitlines(keepends=True), b""]

    def offset(position: Position) -> int:
        line = lines[position.row - 1]
        before = line.decode(encoding)[: position.column - 1].encode(encoding)
        if not line.startswith(before):
            raise NoFixError(f"the file's {encoding} text cannot be mapped back to its bytes")
        return sum(map(len, lines[: position.row - 1])) + len(before)

    pieces, done = [mark], 0
    for _, (start, end), content, _ in edits:
        try:
            new = content.encode(encoding).replace(b"\n", _line_end(lines, start.row))
        except UnicodeEncodeError as error:
            raise NoFixError(f"the new code cannot be written in {encoding}") from error
        pieces += (body[done : offset(start)], new)
        done = offset(end)
    return b"".join([*pieces, body[done:]])


def _line_end(lines: list[bytes], row: int) -> bytes:
    """That of the edited line, or of the nearest one above that has any."""
    ends = (line[len(line.rstrip(b"\r\n")) :] for line in reversed(lines[:row]))
    return next(filter(None, ends), b"\n")
