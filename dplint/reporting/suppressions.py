"""Comments that switch a rule off for a statement or for a file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dplint.settings.selection import codes_of
from dplint.source.outline import comments
from dplint.source.text import Source, Span

_MARK = re.compile(r"#\s*(?:dplint|noqa)\s*:", re.IGNORECASE)
_DIRECTIVE = r"""(?ix)\#\s*(?:
        dplint\s*:\s*(?P<word>[\w-]*)(?:\s*\[(?P<listed>[^\]\#]*)\])?
      | noqa\s*:\s*(?P<codes>[A-Z]+[0-9]+(?:[\s,]*[A-Z]+[0-9]+)*)
    )"""
IGNORE, FILE_IGNORE, NOQA = "ignore", "file-ignore", "noqa"


class Directive(NamedTuple):
    """A comment that is meant for dplint, well formed or not. `span` ends before any reason."""

    span: Span
    word: str
    selectors: tuple[str, ...]

    def codes_of(self, selector: str) -> set[str]:
        if self.word == NOQA:
            return {selector.upper()}
        return codes_of(selector) if self.word in (IGNORE, FILE_IGNORE) else set()

    @property
    def codes(self) -> set[str]:
        return {code for selector in self.selectors for code in self.codes_of(selector)}


class Suppressions:
    def __init__(self, source: Source) -> None:
        self.directives: list[Directive] = []
        self._in_file: list[Directive] = []
        self._by_row: dict[int, list[Directive]] = defaultdict(list)
        self._comment_rows: set[int] = set()
        for comment in comments(source.text) if _MARK.search(source.text) else ():
            row, column = source.position(comment.start())
            if not source.lines[row - 1][: column - 1].strip():
                self._comment_rows.add(row)
            for directive in _directives(comment, source):
                self.directives.append(directive)
                is_for_file = directive.word == FILE_IGNORE
                (self._in_file if is_for_file else self._by_row[row]).append(directive)

    def covering(self, code: str, statement_rows: range) -> list[Directive]:
        """A comment may stand on any row of the statement, or in the comments just above."""
        first = statement_rows.start
        while first - 1 in self._comment_rows:
            first -= 1
        rows = range(first, statement_rows.stop)
        near = (each for row in rows for each in self._by_row.get(row, ()))
        return [each for each in (*self._in_file, *near) if code in each.codes]

    def covers(self, code: str, statement_rows: range) -> bool:
        return bool(self.covering(code, statement_rows))


_scanned: WeakKeyDictionary[Source, Suppressions] = WeakKeyDictionary()


def suppressions_in(source: Source) -> Suppressions:
    if source not in _scanned:
        _scanned[source] = Suppressions(source)
    return _scanned[source]


def _directives(comment: re.Match[str], source: Source) -> Iterator[Directive]:
    for found in re.compile(_DIRECTIVE).finditer(source.text, *comment.span()):
        span = Span(*map(source.position, found.span()))
        if found["codes"]:
            yield Directive(span, NOQA, tuple(re.findall(r"[A-Za-z]+[0-9]+", found["codes"])))
        else:
            listed = (found["listed"] or "").replace(",", " ").split()
            yield Directive(span, found["word"].lower(), tuple(listed))
