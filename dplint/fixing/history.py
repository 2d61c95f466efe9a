"""Takes a finding in partly fixed code back to the code that the user gave."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dplint.reporting.findings import Finding
from dplint.source.edits import Edit


class History:
    def __init__(self, first_findings: Iterable[Finding] = ()) -> None:
        self._first = list(first_findings)
        self._first += [f._replace(place=place) for f in self._first for place in f.stands_for]
        self._rounds: list[Sequence[Edit]] = []

    def add_round(self, fixed: Iterable[Finding]) -> None:
        edits = {edit for each in fixed if each.fix for edit in each.fix.edits}
        self._rounds.append(sorted(edits, key=lambda edit: edit.span))

    def original(self, finding: Finding) -> Finding:
        """As `check` reported it before any fix. One that a fix brought about stays as it is."""
        place, row = finding.place, finding.place.span.start.row
        for edits in reversed(self._rounds):
            row = _row_before(
                row, (e for e in edits if (e.path, e.cell) == (place.path, place.cell))
            )
        alike = (
            each
            for each in self._first
            if (each.code, each.place.span.start.row) == (finding.code, row)
            and (each.place.path, each.place.cell) == (place.path, place.cell)
        )
        column = place.span.start.column
        return min(alike, key=lambda e: abs(e.place.span.start.column - column), default=finding)


def _row_before(row: int, edits: Iterable[Edit]) -> int:
    for edit in edits:
        start, end = edit.span
        added = edit.content.count("\n") - (end.row - start.row)
        if row < end.row + added:
            return min(row, end.row)
        row -= added
    return row
