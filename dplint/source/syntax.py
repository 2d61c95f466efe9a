"""Whether a file is valid Python, decided without building a tree where that is possible."""

from __future__ import annotations

import symtable
import sys
import warnings

from dplint.source.limits import MOST_OPERATORS, require_shallow
from dplint.source.text import Position, Source, UnreadableError

_SMALLEST_WORTH_A_FAST_PARSER = 1000
_ONLY_PARSE = 0x400  # ast.PyCF_ONLY_AST, without the import.


def require_valid_syntax(source: Source, *, is_cell: bool = False) -> None:
    """Raise `UnreadableError` unless the interpreter or libcst accepts the text."""
    if len(source.text) > MOST_OPERATORS and max(map(len, source.lines)) > MOST_OPERATORS:
        require_shallow(source)
    error = None if _is_plainly_valid(source.text) else _complaint(source.text, is_cell)
    if error is None:
        return
    require_shallow(source)
    if _libcst_accepts(source):
        return
    if not isinstance(error, SyntaxError):
        raise UnreadableError(f"Cannot parse the file: {str(error) or 'too deep'}") from error
    row = min(error.lineno or 1, len(source.lines))
    column = min(max(error.offset or 1, 1), len(source.lines[row - 1]) + 1)
    raise UnreadableError(f"Syntax error: {error.msg}", Position(row, column)) from error


def parses(statement: str) -> bool:
    return _complaint(statement, True) is None


def _is_plainly_valid(text: str) -> bool:
    """Asks Ruff's parser, four times as fast as the interpreter's, which has the last word."""
    if len(text) < _SMALLEST_WORTH_A_FAST_PARSER:
        return False
    import ast_serialize

    try:
        # The bodies are still parsed. They are only left out of the result.
        return not ast_serialize.parse("source.py", text, True, sys.version_info[:2])[1]
    except (TypeError, ValueError, RuntimeError):
        return False


def _complaint(text: str, is_cell: bool) -> Exception | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if is_cell:  # Only the grammar holds in a cell, where `await` needs no function.
                compile(text, "<source>", "exec", _ONLY_PARSE, dont_inherit=True)
            else:  # The cheapest way to run the parser: it builds no Python objects.
                symtable.symtable(text, "<source>", "exec")
    except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
        return error.with_traceback(None)  # Its frames would hold the file in a cycle.
    return None


def _libcst_accepts(source: Source) -> bool:
    """libcst also knows syntax that is newer than the running interpreter."""
    from dplint.source.fragment import parse

    try:
        parse(source.text)
    except UnreadableError:
        return False
    return True
