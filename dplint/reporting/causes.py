"""Makes one finding of the reports that have one cause."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from dplint.reporting.findings import Finding
from dplint.reporting.locating import located
from dplint.reporting.results import Suppressed
from dplint.rule import Report, Rule, Severity

_SAME_CAUSE = "the same happens here"


def one_for_each_cause(rule: Rule, reports: Iterable[Report]) -> Iterator[Finding | Suppressed]:
    """The first of the gravest is kept. A suppression hides only the place where it stands."""
    groups: dict[Hashable, list[tuple[Report, Finding]]] = {}
    for report in reports:
        found = located(rule, report if report.cause is None else report._replace(fix=None))
        if isinstance(found, Suppressed):
            yield found
        elif report.is_repeat:
            continue
        elif report.cause is None:
            yield found
        else:
            groups.setdefault(report.cause, []).append((report, found))
    for group in groups.values():
        first = min(group, key=lambda each: list(Severity).index(each[0].severity))[1].place
        others = [(report.site, _SAME_CAUSE) for report, found in group if found.place != first]
        places = tuple(sorted({found.place for _, found in group} - {first}))
        # A place that is reached in several ways keeps the fix for each, and they are joined later.
        for report in (report for report, found in group if found.place == first):
            found = located(rule, report._replace(related=[*report.related, *others]))
            if isinstance(found, Finding):
                found = found._replace(stands_for=(*places, *found.stands_for))
            yield found
