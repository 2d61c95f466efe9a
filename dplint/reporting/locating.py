"""Gives a report its rows and columns, which cost too much to work out for every node."""

from __future__ import annotations

import libcst as cst

from dplint.fixing.edits import Fix, NoFixError
from dplint.reporting.findings import Finding, Place
from dplint.reporting.suppressions import Suppressions
from dplint.rule import Report, Rule
from dplint.semantics.values import Site
from dplint.source.text import Span

_HEADER_ENDS = {cst.For: "iter", cst.While: "test", cst.If: "test"}


def finding_from(rule: Rule, report: Report) -> Finding | None:
    """None if a comment suppresses it."""
    site = report.site
    module = site.scope.module
    if Suppressions(module.source).covers(rule.code, _statement_rows(site)):
        return None
    place = _place(site)
    related = {_place(other): text for other, text in reversed(report.related) if other}
    others = tuple((at, text) for at, text in reversed(related.items()) if at != place)
    texts = report.message, report.remedy
    return Finding(rule.code, report.severity, place, *texts, others, *_fix_or_reason(report))


def _fix_or_reason(report: Report) -> tuple[Fix | None, str]:
    try:
        return report.fix() if report.fix else None, ""
    except NoFixError as error:
        return None, str(error)
    except Exception as error:
        # The finding is still right, and must not be lost with its fix.
        return None, f"working out the fix failed, which is a bug in dplint: {error!r}"


def _place(site: Site) -> Place:
    module = site.scope.module
    return Place.within(module.path, module.source, _header_span(site))


def _header_span(site: Site) -> Span:
    """A compound statement is shown without its body."""
    node, scope = site.node, site.scope
    last = node.items[-1] if isinstance(node, cst.With) else None
    if type(node) in _HEADER_ENDS:
        last = getattr(node, _HEADER_ENDS[type(node)])
    span = scope.span(node.name if isinstance(node, cst.Param) else node)
    return Span(span.start, scope.span(last).end) if last else span


def _statement_rows(site: Site) -> range:
    frame, node = site.frame, site.node
    while isinstance(frame.scope.node, cst.Lambda) and frame.outer:
        frame, node = frame.outer, frame.scope.node
    start, end = _header_span(frame.at(frame.scope.step_of(node) or node))
    return range(start.row, end.row + 1)
