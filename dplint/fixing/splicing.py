"""The effect of edits on a file's bytes."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from itertools import accumulate

from dplint.fixing.notebooks import applied_to_notebook
from dplint.source.edits import Edit, NoFixError
from dplint.source.reading import source_of
from dplint.source.text import Position, encoding_of


def applied(data: bytes, edits: Sequence[Edit]) -> bytes:
    """Splice ordered edits into the bytes, so that nothing outside them can change."""
    source = source_of(edits[0].path, data)
    if any(edit.checksum != source.checksum for edit in edits):
        raise NoFixError(f"{edits[0].path} has changed since it was checked")
    if source.cells:
        return applied_to_notebook(data, source, edits)
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    encoding = "utf-8" if mark else encoding_of(data)
    body = data[len(mark) :]
    lines = [*body.splitlines(keepends=True), b""]
    starts = [0, *accumulate(map(len, lines))]

    def offset(position: Position) -> int:
        line = lines[position.row - 1]
        before = line.decode(encoding)[: position.column - 1].encode(encoding)
        if not line.startswith(before):
            raise NoFixError(f"the file's {encoding} text cannot be mapped back to its bytes")
        return starts[position.row - 1] + len(before)

    pieces, done = [mark], 0
    for edit in edits:
        start, end = edit.span
        try:
            new = edit.content.encode(encoding).replace(b"\n", _line_end(lines, start.row))
        except UnicodeEncodeError as error:
            raise NoFixError(f"the new code cannot be written in {encoding}") from error
        pieces += (body[done : offset(start)], new)
        done = offset(end)
    return b"".join([*pieces, body[done:]])


def _line_end(lines: list[bytes], row: int) -> bytes:
    """That of the edited line, or of the nearest one above that has any."""
    ends = (line[len(line.rstrip(b"\r\n")) :] for line in reversed(lines[:row]))
    return next(filter(None, ends), b"\n")
