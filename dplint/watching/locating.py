"""Makes findings of what rules saw in a job, at the places where `dplint check` puts them.

A job shows which loader and which dataset, but seldom which statement. Where the static check of
the same rule reports on that code, its place is the better one, and the one that comments name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from dplint.libraries.drivers import Framework
from dplint.reporting.findings import Finding, Place, merged
from dplint.rule import Sighting
from dplint.settings.registry import installed_rules
from dplint.watching.job import Job
from dplint.watching.observations import Observations
from dplint.watching.places import File
from dplint.watching.records import Line
from dplint.watching.where import Where
from dplint.workspace import runner
from dplint.workspace.targets import TargetFinder, Targets, absolute

_DIRECTIVE = re.compile(rb"(?i)(#\s*(?:dplint|noqa)\s*):")
_NOWHERE: Line = ("<unknown>", 1)

_Region = tuple[Path, range]


def findings_in(job: Job, finder: TargetFinder) -> tuple[list[Finding], Targets]:
    rules, observations = installed_rules().values(), Observations(job)
    seen = [(rule.code, each) for rule in rules for each in rule.watch(observations)]
    # One that was only peeked at may be the model from which a framework built its own.
    loaders = {line for each in job.loaders if each.epochs for line in each.about.stack[:1]}
    locator = _Locator(list(dict.fromkeys(seen)), loaders, finder)
    found = [finding for code, each in locator.seen if (finding := locator.finding(code, each))]
    targets = finder.find((), {finding.place.path for finding in found})
    wanted = (f for f in found if f.place.path in targets and targets[f.place.path].includes(f))
    return merged(wanted), targets


class _Locator:
    """`loaders` are the lines that made the loaders which the job read."""

    def __init__(
        self, seen: list[tuple[str, Sighting]], loaders: set[Line], finder: TargetFinder
    ) -> None:
        self.seen = seen
        self._loaders = loaders
        self._finder = finder
        self._file = cache(lambda name: File(absolute(Path(name))))

    @cached_property
    def _files(self) -> list[File]:
        wheres = (each.where for _, each in self.seen)
        lines = {line for w in wheres for line in (*dict(w.lines), *w.clues, *w.code)}
        return [file for file in map(self._file, sorted(dict(lines))) if file.data]

    def _check(self, unsaved: dict[Path, bytes]) -> list[Finding]:
        """With the rules on even in files that ignore them, to know what it is that they ignore."""
        codes = frozenset(code for code, _ in self.seen)
        targets = self._finder.find(file.path for file in self._files)
        targets = {path: wanted._replace(codes=codes) for path, wanted in targets.items()}
        return runner.check(targets, unsaved)

    @cached_property
    def _static(self) -> list[Finding]:
        return self._check({})

    @cached_property
    def _static_without_comments(self) -> list[Finding]:
        commented = (file for file in self._files if _DIRECTIVE.search(file.data))
        unsaved = {file.path: _DIRECTIVE.sub(rb"\1 ", file.data) for file in commented}
        return self._check(unsaved) if unsaved else []

    def finding(self, code: str, seen: Sighting) -> Finding | None:
        """None if a comment suppresses it."""
        lines = seen.where.lines or ((_NOWHERE, ""),)
        if any(self._file(name).suppresses(code, row) for (name, row), _ in lines):
            return None
        places = {self._file(name).place(row): text for (name, row), text in lines}
        if twin := self._twin(code, seen.where, self._static):
            # The job shows its framework, which the code may hide.
            is_plain = seen.where.framework in (Framework.PLAIN, Framework.UNKNOWN)
            remedy = twin.remedy if is_plain else seen.remedy
            return twin._replace(severity=seen.severity, message=seen.message, remedy=remedy)
        if self._twin(code, seen.where, self._static_without_comments):
            return None
        (place, _), *related = places.items()
        return Finding(code, seen.severity, place, seen.message, seen.remedy, tuple(related))

    def _twin(self, code: str, where: Where, static: list[Finding]) -> Finding | None:
        """The finding that has the most places in the code that was seen to be involved."""
        statements = [*dict(where.lines), *where.clues]
        involved = self._headers(statements)
        involved += ((self._file(n).path, self._file(n).whole_rows(row)) for n, row in where.code)
        # Loaders can share a dataset's code, but a finding that stands at one is about that one.
        is_about_loader = not self._loaders.isdisjoint(statements)
        loaders = self._headers(self._loaders) if is_about_loader else []

        def nearness(finding: Finding) -> int:
            if _lies_in(finding.place, loaders) and not _lies_in(finding.place, involved):
                return 0
            return sum(_lies_in(at, involved) for at in [finding.place, *dict(finding.related)])

        return max(
            (f for f in static if f.code == code and nearness(f)), key=nearness, default=None
        )

    def _headers(self, lines: Iterable[Line]) -> list[_Region]:
        return [(self._file(name).path, self._file(name).header_rows(row)) for name, row in lines]


def _lies_in(place: Place, regions: list[_Region]) -> bool:
    return any(place.path == path and place.span.start.row in rows for path, rows in regions)
