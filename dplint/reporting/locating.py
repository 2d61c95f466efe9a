"""Gives a report its rows and columns, which cost too much to work out for every node."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from dplint.configs import nodes
from dplint.editing.editor import statement_of
from dplint.reporting.findings import Finding, Place
from dplint.reporting.results import Suppressed
from dplint.reporting.suppressions import suppressions_in
from dplint.rule import Report, Rule
from dplint.semantics.configured import is_in_config, place_in_config
from dplint.semantics.values import Site
from dplint.source.edits import Fix, NoFixError
from dplint.source.text import Span

if TYPE_CHECKING:
    from dplint.configs.files import ConfigFiles

_HEADER_ENDS = {cst.For: "iter", cst.While: "test", cst.If: "test"}


def located(rule: Rule, report: Report) -> Finding | Suppressed:
    site = report.site
    if report.also_at and report.also_at != site and not is_in_config(report.also_at):
        accepted = _located(rule, report._replace(fix=None, related=()), report.also_at)
        if isinstance(accepted, Suppressed):
            return accepted
        found = located(rule, report._replace(also_at=None))
        places = (_place(report.also_at),)
        return found._replace(stands_for=places) if isinstance(found, Finding) else found
    if not is_in_config(site):
        return _located(rule, report, site)
    # A comment can stand on the call that has the config build it. Its causes have their own lines.
    calls = [each for each in site.stack() if not is_in_config(each)][:1]
    related = [*((each, "it is built here") for each in calls), *report.related]
    found = _located(rule, report._replace(related=related), (*calls, site)[0])
    return found._replace(via=(site.analysis.module.path,)) if isinstance(found, Finding) else found


def _located(rule: Rule, report: Report, commented: Site) -> Finding | Suppressed:
    module, place = commented.scope.module, _place(report.site)
    suppressions = suppressions_in(module.source)
    if suppressions.directives and (found := suppressions.covering(rule.code, _rows(commented))):
        comments = (Place.within(module.path, module.source, each.span) for each in found)
        return Suppressed(rule.code, place, tuple(comments))
    shown = [(other, text) for other, text in report.related if other and _has_place(other)]
    related = {_place(other): text for other, text in reversed(shown)}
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


def place_of_setting(place: nodes.Place, files: ConfigFiles) -> Place:
    return Place.within(place.file, files.source(place.file), place.span)


def _has_place(site: Site) -> bool:
    return not is_in_config(site) or place_in_config(site) is not None


def _place(site: Site) -> Place:
    if is_in_config(site):
        written = place_in_config(site) or nodes.Place(site.analysis.module.path)
        return place_of_setting(written, site.analysis.project.config_files)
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
