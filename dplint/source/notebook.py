"""A Jupyter notebook as one module: its code cells in order, with an empty line above each."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dplint.source.limits import require_size
from dplint.source.magics import python_lines
from dplint.source.syntax import require_valid_syntax
from dplint.source.text import Cell, Position, Source, UnreadableError

LINE_END = re.compile(r"\r\n|\r|\n")
_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class CodeCell(NamedTuple):
    number: int
    keys: tuple[str | int, ...]
    """The way from the top of the JSON to the cell's source."""
    text: str


def notebook_source(data: bytes) -> Source:
    """A cell that is not valid Python is left empty and noted, since the others still run."""
    cells = list(code_cells(json_text(data)[0]))
    require_size(sum(len(cell.text) for cell in cells))
    code: list[str] = []
    saved: list[str] = []
    starts, failures = [], []
    for cell in cells:
        written = LINE_END.split(cell.text)
        lines = python_lines([_NOT_TEXT.sub("\ufffd", line) for line in written])
        # IPython removes the indent of a cell that is indented as a whole.
        lines.insert(0, "if 1:" if _INDENTED.match("\n".join(lines)) else "")
        try:
            require_valid_syntax(Source("\n".join(lines) + "\n"), is_cell=True)
        except UnreadableError as error:
            row = min(max(error.position.row - 1, 1), len(written))
            column = min(error.position.column, len(written[row - 1]) + 1)
            failures.append(UnreadableError(str(error), Position(len(code) + 1 + row, column)))
            lines = [""] * len(lines)
        starts.append(Cell(cell.number, len(code) + 2))
        code += lines
        saved += ["", *written]
    return Source("".join(f"{line}\n" for line in code), starts, [*saved, ""], failures)


def json_text(data: bytes) -> tuple[str, str]:
    """The text, with any BOM kept as a character, and the encoding that gives the bytes back."""
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(data[:2], "utf-8")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        raise _broken(f"byte 0x{data[error.start]:02x} is not valid {encoding}") from error


def code_cells(text: str) -> Iterator[CodeCell]:
    """Nothing for an empty file, which Jupyter opens as new, or for another language."""
    text = text.removeprefix("\ufeff")
    if not text or text.isspace():
        return
    document = _parsed(text)
    if not isinstance(document, dict):
        raise _broken("it is not a JSON object")
    if not _is_python(document.get("metadata")):
        return
    for number, (keys, cell) in enumerate(_cells(document), 1):
        kind = _at(cell, "cell_type")
        if not kind or not isinstance(kind, str):
            raise _broken(f"cell {number} has no `cell_type`")
        if kind != "code":  # A later format may bring types that are unknown here.
            continue
        source = cell.get(keys[-1])
        parts = source if isinstance(source, list) else [source]
        if not all(isinstance(part, str) for part in parts):
            raise _broken(f"the `{keys[-1]}` of cell {number} is not text")
        if _at(cell, "metadata", "vscode", "languageId") in (None, "python"):
            yield CodeCell(number, keys, "".join(map(str, parts)))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("version https://git-lfs"):
            raise _broken("it is a Git LFS pointer") from error
        if re.search(r"(?m)^<{7} ", text):
            raise _broken("it holds a merge conflict") from error
        where = f"line {error.lineno}, column {error.colno}"
        raise _broken(f"its JSON is not valid at {where}: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise _broken(f"its JSON cannot be read: {error}") from error


def _cells(document: dict[str, Any]) -> list[tuple[tuple[str | int, ...], Any]]:
    if isinstance(cells := document.get("cells"), list):
        return [(("cells", at, "source"), cell) for at, cell in enumerate(cells)]
    sheets = document.get("worksheets")  # Format 3.
    if not isinstance(sheets, list) or not all(isinstance(_at(s, "cells"), list) for s in sheets):
        raise _broken("it has no list of `cells`")
    return [
        (("worksheets", sheet, "cells", at, "input"), cell)
        for sheet in range(len(sheets))
        for at, cell in enumerate(sheets[sheet]["cells"])
    ]


def _is_python(metadata: Any) -> bool:
    named = _at(metadata, "kernelspec", "language") or _at(metadata, "language_info", "name")
    return not named or "python" in str(named).lower()


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _broken(cause: str) -> UnreadableError:
    return UnreadableError(f"Cannot read the notebook: {cause}")
