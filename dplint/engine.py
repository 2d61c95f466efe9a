"""Runs rules on one file. libcst is loaded only when a rule's trigger is found."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.registry import installed_rules
from dplint.reporting.findings import Finding, Place, unreadable
from dplint.rule import Rule
from dplint.source.index import FileIndex
from dplint.source.outline import code_only
from dplint.source.syntax import require_valid_syntax
from dplint.source.text import Source, Span, UnreadableError, decode

if TYPE_CHECKING:
    from dplint.semantics.project import Project


def mentions(data: bytes, words: Iterable[str]) -> bool:
    lowered = data.lower()
    return any(word.encode() in lowered for word in words)


class Engine:
    """Checks the files of one project, parsing each piece of it at most once."""

    def __init__(self, root: Path, unsaved: Mapping[Path, bytes]) -> None:
        self.index = FileIndex(root, unsaved)

    @cached_property
    def _project(self) -> Project:
        from dplint.pipeline.frameworks import LIBRARIES
        from dplint.semantics.project import Project

        return Project(self.index, LIBRARIES)

    def check(self, path: Path, codes: frozenset[str], *, is_target: bool) -> list[Finding]:
        """The findings that start from `path`, wherever they lie."""
        source = Source("")
        try:
            data = self.index.read(path)
            rules = [installed_rules()[code] for code in sorted(codes)]
            rules = [rule for rule in rules if mentions(data, rule.triggers)]
            if not rules and not is_target:
                return []
            source = decode(data)
            require_valid_syntax(source)
        except UnreadableError as error:
            at = Span(error.position, error.position)
            return [unreadable(Place.within(path, source, at), str(error))]
        code = code_only(source.text).encode() if rules else b""
        return list(self._run([rule for rule in rules if mentions(code, rule.triggers)], path))

    def _run(self, rules: list[Rule], path: Path) -> Iterator[Finding]:
        if not rules:
            return
        from dplint.pipeline.facts import Facts
        from dplint.reporting.locating import finding_from

        module = self._project.module(path)
        for rule in rules:
            # Fresh facts, so that switching one rule off cannot change another's findings.
            facts = Facts(self._project, module)
            try:
                reports = [r for r in rule.check(facts) if rule.reports_in or facts.is_here(r.site)]
                yield from filter(None, (finding_from(rule, report) for report in reports))
            except Exception as error:
                cause = f"{rule.code} failed here, which is a bug in dplint: {error!r}"
                yield unreadable(Place.start_of(path), cause)
        triggers = [word for rule in rules for word in rule.triggers]
        for failure in module.scope.failures(triggers):
            at = Span(failure.position, failure.position)
            yield unreadable(Place.within(path, module.source, at), str(failure))
