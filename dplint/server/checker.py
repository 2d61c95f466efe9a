"""The questions that a worker answers. Settings and baselines are read anew for each."""

from __future__ import annotations

import gc
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dplint.configs.files import parsed
from dplint.fixing.offers import offered
from dplint.fixing.rounds import counts, rewritten, setback, touched_by
from dplint.index.files import FileIndex
from dplint.reporting.baseline import Baseline
from dplint.reporting.findings import Finding
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.server.channel import Step
from dplint.server.choices import CHANGED, Choice, chosen_fix
from dplint.settings.config import Configs, Patterns
from dplint.settings.selection import Selection
from dplint.source.config_text import config_source, is_data
from dplint.source.edits import NoFixError
from dplint.source.reading import read_bytes, source_of
from dplint.source.roots import forget_roots, project_root
from dplint.source.syntax import require_valid_syntax
from dplint.source.text import Source, Span, UnreadableError
from dplint.workspace.targets import TargetFinder, Targets, absolute
from dplint.workspace.tasks import Task
from dplint.workspace.workspace import Key, Outcome, Workspace

# Each new file has the project listed again, so after a switch of branch a new start is quicker.
_MOST_CHANGES_WORTH_FOLLOWING = 50


class Checked(NamedTuple):
    findings: list[Finding]
    is_whole: bool
    """If not, the findings that start from other files may be missing."""
    unlisted: set[Path]
    """The files that findings depend on and a walk of the project misses, as git ignores them."""


class _Projects(Workspace):
    def index(self, key: Key) -> FileIndex:
        """A look at an open file of another project keeps the trees of the one being edited."""
        return self._checkers[key].index if key in self._checkers else super().index(key)


class Checker:
    """`avoided` names the files on which a worker has been lost. No rule starts from those."""

    def __init__(self, announce: Callable[[Step], None]) -> None:
        self._announce = announce
        self._workspace = _Projects()
        self._unlisted: set[Path] = set()
        self._unsaved: dict[Path, bytes] = {}

    def update(self, changes: Mapping[Path, bytes | None]) -> None:
        latest = {**self._unsaved, **changes}
        self._unsaved = {path: data for path, data in latest.items() if data is not None}
        if len(changes) > _MOST_CHANGES_WORTH_FOLLOWING:
            forget_roots()
            self._workspace = _Projects(self._unsaved)
            gc.collect()
        else:
            for path, data in changes.items():
                self._workspace.update(path, data)

    def broken_parts(self, path: Path, data: bytes) -> set[int]:
        """The cells that do not parse, counted from 0. Any other file is one such part."""
        self._announce(Step(path))
        try:
            if is_data(path):
                parsed(path, config_source(data).text)
                return set()
            source = source_of(path, data)
            if not source.cells:
                require_valid_syntax(source)
        except UnreadableError:
            return {0}
        spans = (Span(error.position, error.position) for error in source.failures)
        return {(source.in_cell(span)[0] or 1) - 1 for span in spans}

    def surroundings(self, path: Path) -> tuple[Path, Path | None]:
        """The root of the file's project, and its baseline."""
        return project_root(path.parent), Configs().for_folder(path.parent).baseline

    def check(self, path: Path, avoided: Collection[Path], is_alone: bool) -> Checked:
        """With `is_alone`, no time is spent on the rules that start from other files."""
        finder, put_off = _finder(), list[Path]()

        def is_due(origin: Path) -> bool:
            if is_alone and origin != path and origin not in avoided:
                put_off.append(origin)
                return False
            return origin not in avoided

        findings = self._findings(finder.find((), [path]), is_due)
        if put_off:  # A comment may hide one of the findings that are missing.
            findings = [each for each in findings if each.code != UNUSED_SUPPRESSION]
        if file := finder.configs.for_folder(path.parent).baseline:
            findings = Baseline(absolute(file)).unknown(findings)
        return Checked([_offered(each, finder) for each in findings], not put_off, self._unlisted)

    def rewrite(
        self, finding: Finding, choice: Choice, avoided: Collection[Path]
    ) -> dict[Path, tuple[bytes, bytes]]:
        """Each file before and after the fix, which has passed the checks of `dplint fix`."""
        finder = _finder()
        try:
            fix = chosen_fix(finding, choice, self._source)
            chosen = finding._replace(fix=fix)
            targets = finder.find((), {*touched_by(chosen), *finding.via})
            before = self._findings(targets, lambda origin: origin not in avoided)
            present = (_offered(each, finder) for each in before)
            if _gist(finding) not in map(_gist, present):
                raise NoFixError(CHANGED)
            old = {path: self._read(path) for path in fix.paths}
            new = rewritten(fix, old.__getitem__)
        except UnreadableError as error:
            raise NoFixError(str(error)) from error
        with self._trying(new):
            after = self._findings(targets, lambda origin: origin not in avoided)
        if why := setback(chosen, counts(before), counts(after)):
            raise NoFixError(why)
        return {path: (old[path], new[path]) for path in new}

    def _findings(self, targets: Targets, is_due: Callable[[Path], bool]) -> list[Finding]:
        def run(tasks: Iterable[Task]) -> Iterator[tuple[Task, Outcome]]:
            return ((task, self._run(task)) for task in tasks if is_due(task.path))

        return self._workspace.findings(targets, run)

    def _run(self, task: Task) -> Outcome:
        self._announce(Step(task.path))
        outcome = self._workspace.run(task, lambda code: self._announce(Step(task.path, code)))
        if lookups := outcome[1]:
            listed = self._workspace.index((task.root, task.declared)).paths
            sought = (Path(name) for kind, name in lookups.probes if kind == "file")
            needed = (*lookups.files, *filter(is_data, sought))
            self._unlisted.update(each for each in needed if str(each) not in listed)
        return outcome

    def _read(self, path: Path) -> bytes:
        return self._unsaved[path] if path in self._unsaved else read_bytes(path)

    def _source(self, path: Path) -> Source:
        return source_of(path, self._read(path))

    @contextmanager
    def _trying(self, contents: dict[Path, bytes]) -> Iterator[None]:
        for path, data in contents.items():
            self._workspace.update(path, data)
        try:
            yield
        finally:
            for path in contents:
                self._workspace.update(path, self._unsaved.get(path))


def _finder() -> TargetFinder:
    """An editor opens whatever the user looks at, so exclusion is forced."""
    return TargetFinder(Configs(), Selection(), Patterns(Path()), True)


def _gist(finding: Finding) -> tuple[object, ...]:
    """The message may differ with the files from which the finding is reached."""
    return finding.code, finding.place, finding.fix


def _offered(finding: Finding, finder: TargetFinder) -> Finding:
    paths = finder.find((), touched_by(finding)) if finding.fix else {}
    return offered(finding, paths, finder.configs.allow_runtime)
