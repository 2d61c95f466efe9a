"""Findings as plain data, which pass between processes and need no syntax tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from dplint.rule import UNREADABLE_FILE, Severity
from dplint.source.edits import Fix, NoFixError
from dplint.source.text import FILE_START, Source, Span, UnreadableError


class Place(NamedTuple):
    """`lines` is the text of the rows that the span covers, if the file could be read.

    In a notebook, rows count from the top of `cell`.
    """

    path: Path
    span: Span
    lines: tuple[str, ...] = ()
    cell: int | None = None

    def __lt__(self, other: Any) -> bool:
        return (self.path, self.cell or 0, self.span) < (other.path, other.cell or 0, other.span)

    @classmethod
    def within(cls, path: Path, source: Source, span: Span) -> Place:
        lines = source.saved_lines[span.start.row - 1 : span.end.row] if source.text else []
        cell, span = source.in_cell(span)
        return cls(path, span, tuple(lines), cell)

    @classmethod
    def start_of(cls, path: Path) -> Place:
        return cls(path, Span(FILE_START, FILE_START))


class Finding(NamedTuple):
    code: str
    severity: Severity
    place: Place
    message: str
    remedy: str = ""
    related: tuple[tuple[Place, str], ...] = ()
    fix: Fix | None = None
    why_unfixed: str = ""
    is_fault: bool = False
    """The analysis itself failed, which no setting or baseline hides."""
    via: tuple[Path, ...] = ()
    """The configs and the code that cause it together. A check of any of them shows it."""
    stands_for: tuple[Place, ...] = ()
    """The other places with the same cause, or the code where a config's setting takes effect."""

    @property
    def full_message(self) -> str:
        return f"{self.message}. {self.remedy}." if self.remedy else self.message


FindingFilter = Callable[[list[Finding]], list[Finding]]


def unreadable(path: Path, source: Source, error: UnreadableError) -> Finding:
    place = Place.within(path, source, Span(error.position, error.position))
    return Finding(UNREADABLE_FILE, Severity.ERROR, place, str(error))


def fault(path: Path, cause: str) -> Finding:
    return Finding(UNREADABLE_FILE, Severity.ERROR, Place.start_of(path), cause, is_fault=True)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """In the order of the files, with only the gravest finding of a rule at each place."""
    gravity = list(Severity)
    alike = defaultdict(list)
    for finding in sorted(
        findings, key=lambda f: (f.place, f.code, gravity.index(f.severity), f.related, f.message)
    ):
        alike[finding.place, finding.code, finding.is_fault and finding.message].append(finding)
    return [_with_joint_fix(group) for group in alike.values()]


def _with_joint_fix(group: list[Finding]) -> Finding:
    """A place that is reached in several ways is fixed for all of them, or not at all."""
    places = tuple(dict.fromkeys(place for each in group for place in each.stands_for))
    first = group[0]._replace(stands_for=places)
    try:
        for finding in group:
            if finding.fix is None:
                raise NoFixError(finding.why_unfixed)
        return first._replace(fix=Fix.joined([each.fix for each in group if each.fix]))
    except NoFixError as error:
        return first._replace(fix=None, why_unfixed=str(error))
