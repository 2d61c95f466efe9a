"""Whether a file is valid Python, decided without building a tree where that is possible."""

from __future__ import annotations

import symtable
import warnings

from dplint.source.text import Position, Source, UnreadableError


def require_valid_syntax(source: Source) -> None:
    """Raise `UnreadableError` unless the interpreter or libcst accepts the text."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The cheapest way to run the interpreter's parser: it builds no Python objects.
            symtable.symtable(source.text, "<source>", "exec")
    except SyntaxError as error:
        if not _libcst_accepts(source):
            row = min(error.lineno or 1, len(source.lines))
            column = min(max(error.offset or 1, 1), len(source.lines[row - 1]) + 1)
            raise UnreadableError(f"Syntax error: {error.msg}", Position(row, column)) from error
    except (RecursionError, MemoryError, ValueError) as error:
        if not _libcst_accepts(source):
            raise UnreadableError(f"Cannot parse the file: {error or 'too deep'}") from error


def _libcst_accepts(source: Source) -> bool:
    """libcst also knows syntax that is newer than the running interpreter."""
    from dplint.source.fragment import parse

    try:
        parse(source.text)
    except UnreadableError:
        return False
    return True
