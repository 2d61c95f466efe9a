"""The report as one HTML page, which has no script and fetches nothing."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from dplint.reporting.excerpts import location, printable
from dplint.reporting.findings import Finding
from dplint.watching import table
from dplint.watching.caveats import NOT_FULLY_CHECKED
from dplint.watching.job import Job
from dplint.watching.ledger import Account
from dplint.watching.loaders import Role
from dplint.watching.sample_map import Cell, Strip, is_by_index, strips
from dplint.watching.sketches import Sketch

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_SLIVER = 0.2  # of a strip's height, so that one lost sample among many still shows
_LEGEND = {
    "once": "delivered once",
    "repeated": "repeated",
    "missed": "missed",
    "": "not seen here",
}


class _Markup(str):
    """All other strings are text, and are escaped."""


def _tag(name: str, *content: str, kind: str = "") -> _Markup:
    inner = "".join(c if isinstance(c, _Markup) else html.escape(printable(c)) for c in content)
    return _Markup(f"<{name}{f' class={kind!r}' * bool(kind)}>{inner}</{name}>")


def _prose(text: str) -> Iterator[str]:
    pieces = re.split(r"`([^`]+)`", text)
    return (_tag("code", piece) if at % 2 else piece for at, piece in enumerate(pieces))


def _row(cells: Iterable[str], kind: str = "") -> _Markup:
    return _tag("tr", *(_tag("td", cell) for cell in cells), kind=kind)


def _table(headings: Iterable[str], rows: Iterable[_Markup], kind: str = "list") -> _Markup:
    head = _tag("tr", *(_tag("th", each) for each in headings))
    return _tag("div", _tag("table", head, *rows, kind=kind), kind="wide")


def page(job: Job, findings: Sequence[Finding], caveats: Sequence[str], *, has_gaps: bool) -> str:
    named = list(zip(table.labels(job), job.accounts, strict=True))
    verdict = f"{len(findings)} finding{'s' * (len(findings) != 1)}."
    if not findings:
        verdict = NOT_FULLY_CHECKED if has_gaps else "All checks passed."
    body = [
        _tag("h1", "dplint run"),
        _tag("p", verdict),
        *(_tag("p", *_prose(each), kind="faint") for each in caveats),
        *map(_finding, findings),
    ]
    if named:
        body += [_tag("h2", "Loaders"), _table(table.HEADINGS, map(_row, table.rows(job)))]
        legend = (
            part
            for kind, text in _LEGEND.items()
            for part in (_tag("span", kind=f"key {kind}"), text)
        )
        body += [_tag("h2", "Samples by epoch and rank"), _tag("p", *legend)]
        body += (part for each in named if each[1].epochs for part in _map(*each))
        body += [_tag("h2", "Overlap of training and evaluation"), _overlaps(named)]
        body += [_tag("h2", "Time spent waiting for batches"), _waiting(named)]
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">\n'
        f"<title>dplint run</title><style>\n{style}</style></head>\n{_tag('body', *body)}</html>\n"
    )


def _finding(finding: Finding) -> _Markup:
    severity = finding.severity.value
    parts = [_tag("p", _tag("b", f"{severity} {finding.code}: "), *_prose(f"{finding.message}."))]
    for place, label in ((finding.place, ""), *finding.related):
        parts.append(_tag("p", location(place), f": {label}" * bool(label), kind="faint"))
        parts += (_tag("pre", line.expandtabs(4).strip()) for line in place.lines[:1])
    if finding.remedy:
        parts.append(_tag("p", *_prose(f"{finding.remedy}.")))
    return _tag("article", *parts, kind=severity)


def _map(label: str, account: Account) -> list[_Markup]:
    size = max(each.size or 0 for each in account.epochs)
    axis = f"Indices 0 to {size - 1:,}" if is_by_index(account) else "Samples, as first seen"
    headings = "Epoch", axis, "Delivered", "Distinct", "Repeated", "Missed"
    about = _tag(
        "span", f" {account.first.about.dataset}, {table.ROLES[account.role]}", kind="faint"
    )
    return [_tag("h3", label, about), _table(headings, map(_strip, strips(account)), "map")]


def _strip(strip: Strip) -> _Markup:
    counts, is_rank = strip.counts, strip.rank is not None
    figures = counts.delivered, counts.distinct, counts.repeated, counts.missed
    return _row(
        (
            f"rank {strip.rank}" if is_rank else str(strip.epoch),
            _drawn(strip.cells),
            *("" if each is None else f"{each:,}" for each in figures),
        ),
        "rank" * is_rank,
    )


def _drawn(cells: list[Cell]) -> _Markup:
    """Faults hang from the top edge, over what was delivered, which rises from the bottom."""
    shapes: list[str] = []
    left = 0
    for cell, run in groupby(cells):
        width = len(list(run))
        missed, repeated = (
            max(share, _SLIVER) * (share > 0) for share in (cell.missed, cell.repeated)
        )
        filled = cell.once + cell.repeated
        bars = {
            "once": (1 - filled, filled),
            "repeated": (1 - repeated, repeated),
            "missed": (0, missed),
        }
        shapes += (
            f'<rect class="{kind}" x="{left}" y="{top:.2f}" width="{width}" height="{height:.2f}"/>'
            for kind, (top, height) in bars.items()
            if height
        )
        left += width
    return _Markup(
        f'<svg viewBox="0 0 {left} 1" preserveAspectRatio="none">{"".join(shapes)}</svg>'
    )


def _bar(share: float, kind: str) -> _Markup:
    bar = f'<rect class="{kind}" width="{share:.3f}" height="1"/>'
    return _Markup(f'<svg viewBox="0 0 1 1" preserveAspectRatio="none">{bar}</svg>')


def _overlaps(named: list[tuple[str, Account]]) -> _Markup:
    rows = []
    for label, scored in (each for each in named if each[1].role is Role.EVALUATION):
        for other, trained in (each for each in named if each[1].role is Role.TRAINING):
            by_index = bool(_stores(scored) & _stores(trained))
            mine, theirs = (_seen(each, by_index) for each in (scored, trained))
            common = mine.common(theirs)
            how = "index" if by_index else "content"
            figure = f"{common:,} of {mine.distinct:,}"
            rows.append(
                _row(
                    (
                        f"{label} and {other}",
                        _bar(common / (mine.distinct or 1), "missed"),
                        figure,
                        how,
                    )
                )
            )
    if not rows:
        return _tag("p", "The job did not both train and evaluate.", kind="faint")
    return _table(("Evaluation and training loader", "", "Also trained on", "Compared by"), rows)


def _stores(account: Account) -> set[int]:
    selections = (p.about.selection for each in account.epochs for p in each.passes)
    return {store for each in selections if each for store in each.stores}


def _seen(account: Account, by_index: bool) -> Sketch:
    passes = (each for epoch in account.epochs for each in epoch.passes)
    return Sketch.sum(each.stored if by_index else each.contents for each in passes)


def _waiting(named: list[tuple[str, Account]]) -> _Markup:
    rows = []
    for label, account in named:
        if (share := account.waiting) is not None:
            seconds = max(each.totals.waited for each in account.team)
            rows.append(_row((label, _bar(share, "once"), f"{share:.0%}", f"{seconds:,.2f} s")))
    return _table(("Loader", "", "Of the loop's time", "On the slowest rank"), rows)
