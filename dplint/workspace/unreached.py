"""Turns findings in code that no job runs into advice.

Any file may bear on that, and so does the command. So results are stored as they were found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex
from dplint.reporting.findings import Finding, Place
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.rule import UNREADABLE_FILE, Severity
from dplint.settings.declared import Declared
from dplint.source.config_text import is_data
from dplint.source.roots import project_root
from dplint.workspace.targets import Targets

if TYPE_CHECKING:
    from dplint.liveness.search import Liveness


def weighed(
    findings: Iterable[Finding],
    targets: Targets,
    index_of: Callable[[tuple[Path, Declared]], FileIndex],
) -> Iterator[Finding]:
    searches: dict[object, Liveness] = {}
    for finding in findings:
        named = (targets[each] for each in (finding.place.path, *finding.via) if each in targets)
        wanted = next(named, None)
        if wanted is None or finding.severity is Severity.ADVICE or finding.is_fault:
            yield finding
            continue
        from dplint.liveness.entry_points import EntryPoints
        from dplint.liveness.search import Liveness
        from dplint.liveness.set_aside import set_aside

        folder, asked = finding.place.path.parent, wanted.asked
        aside = set_aside(folder)
        root = aside.root if aside else project_root(folder)
        if (key := (root, wanted.declared, asked)) not in searches:
            searches[key] = Liveness(EntryPoints(index_of((root, wanted.declared)), asked))
        reason = _why_unreached(finding, searches[key])
        advice = finding._replace(severity=Severity.ADVICE, message=f"{finding.message}. {reason}")
        yield advice if reason else finding


def _why_unreached(finding: Finding, liveness: Liveness) -> str:
    """A sentence, or nothing if a job may get to one of the places that the finding stands for."""
    points = liveness.entry_points
    files = [str(each) for each in (finding.place.path, *finding.via)]
    aside = [points.aside(each) for each in files]
    is_caused_by_own = aside[0] != finding.place.path and not all(aside)
    if aside[0] and (is_caused_by_own or not points.has_own_code):
        return ""
    places = [e for e in (finding.place, *finding.stands_for) if not is_data(e.path)]
    places = places or [Place.start_of(e) for e in finding.via if not is_data(e)]
    is_of_file = finding.code in (UNREADABLE_FILE, UNUSED_SUPPRESSION)
    reasons = [
        liveness.why_unreached(e.path, 0 if is_of_file else e.span.start.row) for e in places
    ]
    return reasons[0] if reasons and all(reasons) else ""
