"""Applies edits to a notebook's JSON text, so that nothing but the edited source changes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from dplint.source.edits import Edit, NoFixError
from dplint.source.notebook import LINE_END, code_cells, json_text
from dplint.source.text import Position, Source

_GAP = re.compile(r"[\s,:]*")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_CHARACTER = re.compile(r"(?is)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_LINE_FEEDS = ("\\n", "\\u000a", "\\u000A")


def applied_to_notebook(data: bytes, source: Source, edits: Sequence[Edit]) -> bytes:
    _require_no_magic(source, edits)
    text, encoding = json_text(data)
    is_ascii = text.removeprefix("\ufeff").isascii()
    is_spaced = '"cell_type": ' in text
    cells = list(code_cells(text))
    for cell in cells:
        if own := [edit for edit in edits if edit.cell == cell.number]:
            start, end = _value_at(text, cell.keys)
            old = text[start:end]
            written = [each for part in _STRING.findall(old) for each in _CHARACTER.findall(part)]
            ends = filter(None, (LINE_END.search(each.text) for each in (cell, *cells)))
            line_end = next((each[0] for each in ends), "\n")
            new = _laid_out(_edited(cell.text, written, own, line_end, is_ascii), old, is_spaced)
            text = text[:start] + new + text[end:]
    return text.encode(encoding)


def _require_no_magic(source: Source, edits: Sequence[Edit]) -> None:
    """The edits were made for the Python that stands in for a magic, whose columns may differ."""
    first_rows = {cell.number: cell.row for cell in source.cells}
    for edit in edits:
        start, end = edit.span
        first = first_rows[edit.cell or 0] - 1
        for row in range(start.row, end.row + (end.column > 1)):
            code, saved = source.lines[first + row - 1], source.saved_lines[first + row - 1]
            column = start.column - 1 if row == start.row else 0
            if code[column:] != saved[column:]:
                raise NoFixError("an IPython magic stands in the code that would change")


def _value_at(text: str, keys: Sequence[str | int]) -> tuple[int, int]:
    start, end = text.index("{"), len(text)
    for key in keys:
        items = list(_items(text, start))
        if isinstance(key, str):  # Of two equal keys the last counts, as it does when reading.
            key = max(at for at in range(1, len(items), 2) if items[at - 1][0] == key)
        _, start, end = items[key]
    return start, end


def _items(text: str, opening: int) -> Iterator[tuple[object, int, int]]:
    """The elements of an array, or the keys and values of an object, each with its offsets."""
    end, decoder = opening + 1, json.JSONDecoder()
    while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
        value, end = decoder.raw_decode(text, gap.end())
        yield value, gap.end(), end


def _edited(
    text: str, written: list[str], edits: Sequence[Edit], line_end: str, is_ascii: bool
) -> list[str]:
    """`written` and the result hold each character of the cell as the JSON spells it."""

    def spelled(characters: str) -> list[str]:
        return [json.dumps(each, ensure_ascii=is_ascii)[1:-1] for each in characters]

    # An edit may reach past the last line, which has no line end. It is lent one.
    text, written = text + line_end, written + spelled(line_end)
    starts = [0, *(each.end() for each in LINE_END.finditer(text))]

    def offset(position: Position) -> int:
        return starts[min(position.row, len(starts)) - 1] + position.column - 1

    for edit in reversed(edits):
        start, end = map(offset, edit.span)
        written[start:end] = spelled(edit.content.replace("\n", line_end))
    for ending in reversed(spelled(line_end)):
        if written and written[-1] == ending:
            written.pop()
    return written


def _laid_out(written: list[str], old: str, is_spaced: bool) -> str:
    """As one string or as a list of lines, with the white space that `old` has."""
    if not old.startswith("["):
        return f'"{"".join(written)}"'
    lines = "".join(each + "\n" * (each in _LINE_FEEDS) for each in written).split("\n")
    opening, *between, closing = _STRING.split(old)[::2]
    separator = between[0] if between else "," + (opening[1:] or " " * is_spaced)
    strings = separator.join(f'"{line}"' for line in lines if line)
    return opening + strings + closing if strings else "[]"
