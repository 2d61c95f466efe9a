"""Findings as plain data, which pass between processes and need no syntax tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from dplint.fixing.edits import Fix, NoFixError
from dplint.rule import UNREADABLE_FILE, Severity
from dplint.source.text import FILE_START, Source, Span


@dataclass(frozen=True, order=True)
class Place:
    """`lines` is the text of the rows that the span covers, if the file could be read."""

    path: Path
    span: Span
    lines: tuple[str, ...] = ()

    @classmethod
    def within(cls, path: Path, source: Source, span: Span) -> Place:
        lines = source.lines[span.start.row - 1 : span.end.row] if source.text else []
        return cls(path, span, tuple(lines))

    @classmethod
    def start_of(cls, path: Path) -> Place:
        return cls(path, Span(FILE_START, FILE_START))


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    place: Place
    message: str
    remedy: str = ""
    related: tuple[tuple[Place, str], ...] = ()
    fix: Fix | None = None
    why_unfixed: str = ""

    @property
    def full_message(self) -> str:
        return f"{self.message}. {self.remedy}." if self.remedy else self.message


def unreadable(place: Place, cause: str) -> Finding:
    return Finding(UNREADABLE_FILE, Severity.ERROR, place, cause)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """In the order of the files, with only the gravest finding of a rule at each place."""
    gravity = list(Severity)
    alike = defaultdict(list)
    for finding in sorted(
        findings, key=lambda f: (f.place, f.code, gravity.index(f.severity), f.related, f.message)
    ):
        alike[finding.place, finding.code].append(finding)
    return [_with_joint_fix(group) for group in alike.values()]


def _with_joint_fix(group: list[Finding]) -> Finding:
    """A place that is reached in several ways is fixed for all of them, or not at all."""
    try:
        for finding in group:
            if finding.fix is None:
                raise NoFixError(finding.why_unfixed)
        return replace(group[0], fix=Fix.joined([each.fix for each in group if each.fix]))
    except NoFixError as error:
        return replace(group[0], fix=None, why_unfixed=str(error))
