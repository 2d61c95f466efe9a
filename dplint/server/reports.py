"""Findings as diagnostics and hovers, at the places that their code has moved to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from dplint.reporting.explanations import explanation
from dplint.reporting.findings import Finding, Place
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.rule import Severity
from dplint.server.documents import Document, Snapshot, uri_of
from dplint.server.texts import Columns, moved
from dplint.settings.registry import installed_rules

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.ADVICE: types.DiagnosticSeverity.Information,
}
_TOP = types.Range(types.Position(0, 0), types.Position(0, 0))
_CODE = r"(?<!`)`(?! )[^`]+(?<! )`(?!`)"
_CODE_OR_MARKUP = re.compile(rf"({_CODE})|[\\`*_\[\]<>&~|$@]|:(?=//)|(?<=www)\.")


class Report(NamedTuple):
    """The findings in one document, and what was open when they were found."""

    findings: Sequence[Finding] = ()
    snapshots: Mapping[Path, Snapshot] = {}


class Shown(NamedTuple):
    """`uri` is that of the file or the cell."""

    uri: str
    finding: Finding
    diagnostic: types.Diagnostic


class Presenter(NamedTuple):
    document: Document
    documents: Mapping[Path, Document]
    columns: Columns

    def shown(self, report: Report) -> list[Shown]:
        return list(self._shown(report))

    def completed(self, part: Report, last_whole: Report) -> list[Shown]:
        """Until the other files are checked, what they gave stays if its code is still there."""
        shown = self.shown(part)
        taken = [(each.uri, each.finding.code, each.diagnostic.range.start) for each in shown]
        for each in self._shown(last_whole):
            code, now = each.finding.code, self.document.part(each.uri)
            place = self._seen_from_here(each.finding).place
            if (
                (
                    installed_rules()[code].reports_in
                    or each.finding.via
                    or code == UNUSED_SUPPRESSION
                )
                and (each.uri, code, each.diagnostic.range.start) not in taken
                and all(now and line in now.text for line in place.lines)
            ):
                shown.append(each)
        return shown

    def _shown(self, report: Report) -> Iterator[Shown]:
        for original in report.findings:
            finding = self._seen_from_here(original)
            if not (located := self._located(finding.place, report)):
                continue
            related = [
                types.DiagnosticRelatedInformation(other[0], other[1] + text)
                for place, text in finding.related
                if (other := self._located(place, report))
            ]
            is_needless = finding.code == UNUSED_SUPPRESSION
            diagnostic = types.Diagnostic(
                located[0].range,
                located[1] + finding.full_message,
                _SEVERITIES[finding.severity],
                finding.code,
                source="dplint",
                tags=[types.DiagnosticTag.Unnecessary] if is_needless else None,
                related_information=related or None,
            )
            yield Shown(located[0].uri, original, diagnostic)

    def _seen_from_here(self, finding: Finding) -> Finding:
        """What code and a config cause together is shown in both, though it lies in one."""
        path, place = self.document.path, finding.place
        if place.path == path:
            return finding
        here = next((at for at, _ in finding.related if at.path == path), Place.start_of(path))
        others = (each for each in finding.related if each[0] != here)
        return finding._replace(
            place=here,
            message=f"{place.path.name}, line {place.span.start.row}: {finding.message}",
            related=((place, "it is reported here"), *others),
        )

    def _located(self, place: Place, report: Report) -> tuple[types.Location, str] | None:
        """With words for what a location cannot say. None if the cell has been deleted."""
        document, snapshot = self.documents.get(place.path), report.snapshots.get(place.path)
        if place.cell and not (document and snapshot and document.has_cells):
            uri = document.uri if document else uri_of(place.path)
            return types.Location(uri, _TOP), f"Cell {place.cell}, line {place.span.start.row}: "
        if not (document and snapshot):
            uri = document.uri if document else uri_of(place.path)
            text = "\n" * (place.span.start.row - 1) + "\n".join(place.lines)
            ends = (self.columns.position(each, text) for each in place.span)
            return types.Location(uri, types.Range(*ends)), ""
        # A fault lies at the start of the file, which for a notebook is its first Python cell.
        parts = snapshot.parts[place.cell - 1 :] if place.cell else snapshot.parts
        old = next((each for each in parts if each.is_python or not document.has_cells), None)
        if old is None or (new := document.part(old.uri)) is None:
            return None
        ends = (self.columns.position(moved(e, old.text, new.text), new.text) for e in place.span)
        return types.Location(new.uri, types.Range(*sorted(ends))), ""


def hover_text(findings: Sequence[Finding], *, is_markdown: bool) -> str:
    """The findings, and then the text of each of their rules."""
    paragraphs = []
    for finding in findings:
        text = f"{finding.code}: {finding.full_message}"
        if finding.why_unfixed:
            text += f" There is no quick fix, because {finding.why_unfixed}."
        paragraphs.append(as_markdown(text) if is_markdown else text)
    rules = (installed_rules()[code] for code in dict.fromkeys(each.code for each in findings))
    return "\n\n".join([*paragraphs, *map(explanation, rules)])


def as_markdown(message: str) -> str:
    """A message quotes the user's code, which must not become a link, an image or HTML."""
    return _CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", " ".join(message.split()))
