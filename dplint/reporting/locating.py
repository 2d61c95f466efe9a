"""Gives a report its rows and columns, which cost too much to work out for every node."""

from __future__ import annotations

import libcst as cst

from dplint.editing.editor import statement_of
from dplint.reporting.findings import Finding, Place
from dplint.reporting.results import Suppressed
from dplint.reporting.suppressions import suppressions_in
from dplint.rule import Report, Rule
from dplint.semantics.values import Site
from dplint.source.edits import Fix, NoFixError
from dplint.source.text import Span

_HEADER_ENDS = {cst.For: "iter", cst.While: "test", cst.If: "test"}


def located(rule: Rule, report: Report) -> Finding | Suppressed:
    site = report.site
    module, place = site.scope.module, _place(site)
    suppressions = suppressions_in(module.source)
    if suppressions.directives and (found := suppressions.covering(rule.code, _rows(site))):
        comments = (Place.within(module.path, module.source, each.span) for each in found)
        return Suppressed(rule.code, place, tuple(comments))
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


def _rows(site: Site) -> range:
    """Of the statement that holds the site. In a definition's header, of the site alone."""
    statement = statement_of(site)
    is_in_header = isinstance(statement.node, cst.FunctionDef | cst.ClassDef)
    start, end = _header_span(site if is_in_header else statement)
    return range(start.row, end.row + 1)
