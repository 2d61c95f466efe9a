"""Applies fixes in memory, round after round, keeping only those that check out."""

from __future__ import annotations

import ast
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dplint.fixing.history import History
from dplint.fixing.offers import offered
from dplint.fixing.splicing import applied
from dplint.process.deep_stack import on_deep_stack
from dplint.reporting.findings import Finding, FindingFilter
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.source.edits import Fix, NoFixError
from dplint.source.reading import read_bytes, source_of
from dplint.source.text import UnreadableError
from dplint.workspace import runner
from dplint.workspace.targets import Targets

_Identity = tuple[Path, str, tuple[str, ...]]
_Counts = Counter[tuple[Path, str]]  # of findings, by file and code


@dataclass
class Outcome:
    """`fixed` holds each applied fix's finding, at its place in the original."""

    originals: dict[Path, bytes] = field(default_factory=dict)
    contents: dict[Path, bytes] = field(default_factory=dict)
    fixed: list[Finding] = field(default_factory=list)
    left: list[Finding] = field(default_factory=list)
    history: History = field(default_factory=History)

    @property
    def left_in_originals(self) -> list[Finding]:
        return [self.history.original(f)._replace(why_unfixed=f.why_unfixed) for f in self.left]


class Fixer:
    """`unaccepted` drops the findings that a baseline holds, which are left as they are."""

    def __init__(
        self,
        targets: Targets,
        *,
        unsafe: bool,
        allows_runtime: Callable[[Path], bool],
        unaccepted: FindingFilter = list,
    ) -> None:
        self._targets = targets
        self._unsafe = unsafe
        self._allows_runtime = allows_runtime
        self._unaccepted = unaccepted
        self._outcome = Outcome()
        self._suspects: set[_Identity] = set()
        self._failed: dict[_Identity, str] = {}

    def run(self, progress: runner.Progress) -> Outcome:
        outcome = self._outcome
        findings = self._offered(runner.check(self._targets, progress=progress))
        outcome.history = History(findings)
        # Every round removes a finding, casts doubt on a fix or gives one up, so this ends.
        while chosen := self._choose(self._unaccepted(findings)):
            findings = self._attempt(chosen, findings)
        left = self._unaccepted(findings)
        outcome.left = [each._replace(why_unfixed=self._obstacle(each)) for each in left]
        return outcome

    def _offered(self, findings: list[Finding]) -> list[Finding]:
        return [offered(each, self._targets, self._allows_runtime) for each in findings]

    def _obstacle(self, finding: Finding) -> str:
        fix = finding.fix
        if fix is None or finding.why_unfixed:
            return finding.why_unfixed or "there is no fix for this kind of finding"
        if fix.guesses and not self._unsafe:
            return (
                f"it rests on a guess, which --unsafe-fixes accepts: {'; '.join(fix.shown_guesses)}"
            )
        return self._failed.get(_identity(finding), "")

    def _choose(self, findings: list[Finding]) -> list[Finding]:
        """One change of code for each file, so that edits cannot collide, or all its comments.

        A fix that failed in company is tried last, and alone.
        """
        fixable = [each for each in findings if not self._obstacle(each)]
        trusted = [each for each in fixable if _identity(each) not in self._suspects]
        taken: set[Path] = set()
        chosen = []
        for finding in trusted:
            if finding.code != UNUSED_SUPPRESSION and taken.isdisjoint(touched_by(finding)):
                taken |= touched_by(finding)
                chosen.append(finding)
        comments = (each for each in trusted if each.code == UNUSED_SUPPRESSION)
        chosen += (each for each in comments if each.place.path not in taken)
        return chosen or fixable[:1]

    def _attempt(self, chosen: list[Finding], before: list[Finding]) -> list[Finding]:
        """Keeps all of the fixes or none, and returns the findings that there are then."""
        outcome, contents, after = self._outcome, dict(self._outcome.contents), before
        problems: dict[Finding, str] = {}
        by_file: dict[Path, list[Finding]] = {}
        for finding in chosen:
            by_file.setdefault(finding.place.path, []).append(finding)
        for group in by_file.values():
            try:
                fix = Fix.joined([each.fix for each in group if each.fix])
                contents |= rewritten(fix, self._read)
            except (NoFixError, UnreadableError) as error:
                problems |= dict.fromkeys(group, str(error))
        if not problems:
            paths = {*contents, *(path for f in before for path in (f.place.path, *f.via))}
            again = {path: self._targets[path] for path in paths & self._targets.keys()}
            after = self._offered(runner.check(again, contents))
            old, new = counts(before), counts(after)
            problems = {each: why for each in chosen if (why := setback(each, old, new))}
        if not problems:
            outcome.contents = contents
            outcome.fixed += (f._replace(place=outcome.history.original(f).place) for f in chosen)
            outcome.history.add_round(chosen)
            return after
        for finding, why in problems.items():
            self._suspects.add(_identity(finding))
            if len(chosen) == 1:
                self._failed[_identity(finding)] = why
        return before

    def _read(self, path: Path) -> bytes:
        outcome = self._outcome
        if path not in outcome.originals:
            outcome.originals[path] = read_bytes(path)
        return outcome.contents.get(path, outcome.originals[path])


def rewritten(fix: Fix, read: Callable[[Path], bytes]) -> dict[Path, bytes]:
    """The new contents of each file that the fix changes."""
    contents = {}
    for path in fix.paths:
        old = read(path)
        contents[path] = applied(old, [edit for edit in fix.edits if edit.path == path])
        if _compiles(path, old) and not _compiles(path, contents[path]):
            raise NoFixError("the changed file would not compile")
    return contents


def touched_by(finding: Finding) -> set[Path]:
    return {finding.place.path, *(finding.fix.paths if finding.fix else ())}


def _identity(finding: Finding) -> _Identity:
    """Stays the same when other fixes move the lines."""
    return finding.place.path, finding.code, finding.place.lines


def setback(finding: Finding, old: _Counts, new: _Counts) -> str:
    """Why the fix of `finding` cannot be kept, or nothing if it can."""
    for path, code in new - old:
        # A fix can leave a comment with nothing to hide, which the next round removes.
        if path in touched_by(finding) and code != UNUSED_SUPPRESSION:
            return f"the changed code would be reported as {code}"
    key = (finding.place.path, finding.code)
    return "the changed code would still have the finding" if new[key] >= old[key] else ""


def counts(findings: Iterable[Finding]) -> _Counts:
    """With the places that a finding stands for, which are fixed one after another."""
    return Counter((f.place.path, f.code) for f in findings for _ in (f.place, *f.stands_for))


def _compiles(path: Path, data: bytes) -> bool:
    def compile_source() -> None:
        source = source_of(path, data)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if source.cells else 0
        compile(source.text, "<source>", "exec", flags, dont_inherit=True)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            on_deep_stack(compile_source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
