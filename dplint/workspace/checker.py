"""Runs rules on one file. libcst is loaded only when a rule's trigger is found."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex
from dplint.index.vocabulary import found_in, search_key
from dplint.reporting.findings import Finding, Place, fault, unreadable
from dplint.reporting.results import FileResult, Suppressed
from dplint.reporting.unused import UNUSED_SUPPRESSION, comments_to_judge
from dplint.rule import UNREADABLE_FILE, Rule
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.settings.registry import installed_rules
from dplint.source.outline import in_code
from dplint.source.syntax import require_valid_syntax
from dplint.source.text import Source, Span, UnreadableError

if TYPE_CHECKING:
    from dplint.semantics.project import Project


# Trees are far larger than their source, so past this they are dropped.
_MOST_CHARACTERS_PARSED = 2 * 10**6
_BUILDER = "instantiate"


@cache
def triggers_of(codes: frozenset[str], declared: Declared) -> dict[str, set[str]]:
    """The rules that each word sets off. A name that the project declares sets off all."""
    found: dict[str, set[str]] = {_BUILDER: set()} if declared.read_configs else {}
    for code in codes:
        if own := installed_rules()[code].triggers:
            for word in (*own, *declared.words):
                found.setdefault(word.lower(), set()).add(code)
    return found


@cache
def _search_keys(codes: frozenset[str], declared: Declared) -> dict[bytes, list[str]]:
    """The triggers, by the part of each that a file's vocabulary would hold."""
    found: dict[bytes, list[str]] = {}
    for word in triggers_of(codes, declared):
        found.setdefault(search_key(word), []).append(word)
    return found


class ProjectChecker:
    """Checks the files of one project, sharing the parsed code between them."""

    def __init__(
        self, root: Path, unsaved: Mapping[Path, bytes], declared: Declared = NOTHING_DECLARED
    ) -> None:
        self.index = FileIndex(root, unsaved)
        self.declared = declared
        self._project: Project | None = None

    def forget_trees(self) -> None:
        if self._project:
            self._project.release()
            self._project = None
            gc.collect(0)  # The index is older, and need not be searched each time.

    def forget(self, path: Path) -> None:
        """After an edit to a file."""
        self.index.forget(path)
        if self._project:
            self._project.forget(path)

    def check(
        self,
        path: Path,
        codes: frozenset[str],
        *,
        is_target: bool,
        announce: Callable[[str], None] = lambda code: None,
    ) -> FileResult:
        """`announce` is told the code of each rule before it runs."""
        source = Source("")
        keys = _search_keys(codes, self.declared)
        likely = [
            word for key in found_in(self.index.vocabulary(str(path)), keys) for word in keys[key]
        ]
        if not likely and not is_target:
            return FileResult()
        try:
            source = self.index.source(path)
            if not source.cells:  # Each cell was checked when it was read.
                require_valid_syntax(source)
        except UnreadableError as error:
            return FileResult((unreadable(path, source, error),))
        triggers = triggers_of(codes, self.declared)
        words = in_code(source.text, likely)
        triggered = {code for word in words for code in triggers[word]}
        rules = [installed_rules()[code] for code in sorted(triggered)]
        found = list(self._run(rules, codes, path, announce)) if words else []
        refused = self._project.unread_configs() if self._project else {}
        findings = [each for each in found if isinstance(each, Finding)]
        findings += (unreadable(path, source, error) for error in source.failures)
        is_whole = all(each.code != UNREADABLE_FILE for each in findings)
        is_judged = is_whole and UNUSED_SUPPRESSION in codes
        return FileResult(
            tuple(findings),
            tuple(each for each in found if isinstance(each, Suppressed)),
            tuple(comments_to_judge(path, source)) if is_judged else (),
            tuple(
                (Place(file, Span(*[error.position] * 2)), str(error))
                for file, error in refused.items()
            ),
        )

    def _runs_with(self, path: Path, other: Path) -> bool:
        """A check of `other` alone starts only from such files, and has to find the same."""
        return str(other) in self.index.program(path) or str(other) not in self.index.paths

    def _run(
        self, rules: list[Rule], codes: frozenset[str], path: Path, announce: Callable[[str], None]
    ) -> Iterator[Finding | Suppressed]:
        from dplint.checks.facts import Facts
        from dplint.libraries import LIBRARIES
        from dplint.pipeline.launches.probe import Probe
        from dplint.reporting.causes import one_for_each_cause
        from dplint.semantics.configured import is_in_config
        from dplint.semantics.project import Project
        from dplint.workspace.launches import under_configs

        if self._project and self._project.characters_parsed > _MOST_CHARACTERS_PARSED:
            self.forget_trees()
        self._project = self._project or Project(self.index, LIBRARIES, self.declared)
        module = self._project.module(path)
        if error := self._project.unreadable.get(path):
            yield unreadable(path, self.index.source(path), error)
            return

        def check(rule: Rule, facts: Facts) -> list[Finding | Suppressed]:
            announce(rule.code)
            facts.start_anew()  # So that switching one rule off cannot change another's findings.
            try:
                reports = [
                    each._replace(fix=None) if facts.analysis.configs.is_launched else each
                    for each in rule.check(facts)
                    if facts.is_here(each.site)
                    or is_in_config(each.site)
                    or (rule.reports_in and self._runs_with(path, each.site.scope.module.path))
                ]
                return list(one_for_each_cause(rule, map(facts.weighed, reports)))
            except (Exception, SystemExit) as error:
                owner = "dplint" if rule.code.startswith("DPL") else "that rule"
                cause = f"{rule.code} failed here, which is a bug in {owner}: {error!r:.300}"
                return [fault(path, cause)]

        probe = Probe() if self.declared.read_configs else None
        facts = Facts(self._project, module, probe)
        found = [each for rule in rules for each in check(rule, facts)]
        found += (unreadable(path, module.source, each) for each in facts.parse_failures())
        if probe:
            # A config may build a loader in a file that has no word for one.
            on = [installed_rules()[code] for code in sorted(codes)]
            on = [
                each
                for each in on
                if each in rules or (_BUILDER in module.code and "loader" in each.triggers)
            ]
            try:
                found = under_configs(found, facts, probe, on, check)
            except Exception as error:
                found.append(
                    fault(path, f"Reading its configs met a bug in dplint: {error!r:.300}")
                )
        facts.release()
        yield from found
