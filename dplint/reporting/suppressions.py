"""Comments that switch a rule off for a statement or for a file."""

from __future__ import annotations

import re

from dplint.selection import codes_of
from dplint.source.outline import comments
from dplint.source.text import Source

_DIRECTIVE = re.compile(r"#\s*dplint\s*:\s*(file-ignore|ignore)\s*\[([^\]]*)\]", re.IGNORECASE)
_NOQA = re.compile(r"#\s*noqa\s*:\s*((?:[A-Z]+[0-9]+[\s,]*)+)", re.IGNORECASE)


class Suppressions:
    def __init__(self, source: Source) -> None:
        self._in_file: set[str] = set()
        self._by_row: dict[int, set[str]] = {}
        self._comment_rows: set[int] = set()
        for comment in comments(source.text):
            row, column = source.position(comment.start())
            if not source.lines[row - 1][: column - 1].strip():
                self._comment_rows.add(row)
            here = self._by_row.setdefault(row, set())
            for reach, selectors in _DIRECTIVE.findall(comment[0]):
                codes = (code for each in _split(selectors) for code in codes_of(each))
                (here if reach.lower() == "ignore" else self._in_file).update(codes)
            for listed in _NOQA.findall(comment[0]):
                here.update(_split(listed.upper()))

    def covers(self, code: str, statement_rows: range) -> bool:
        """The comment may stand on any row of the statement, or in the comments just above."""
        first = statement_rows.start
        while first - 1 in self._comment_rows:
            first -= 1
        rows = range(first, statement_rows.stop)
        return code in self._in_file or any(code in self._by_row.get(row, ()) for row in rows)


def _split(listed: str) -> list[str]:
    return listed.replace(",", " ").split()
