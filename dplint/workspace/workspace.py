"""Projects in memory, which take edits and check again only what those touch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex, Lookups
from dplint.reporting.findings import Finding, Place, fault, merged
from dplint.reporting.results import FileResult
from dplint.reporting.unused import unused_suppressions
from dplint.settings.declared import Declared
from dplint.source.disk import is_file
from dplint.source.roots import forget_roots, project_root
from dplint.workspace.checker import ProjectChecker
from dplint.workspace.targets import Targets, is_shown
from dplint.workspace.tasks import Task, by_project, tasks_for
from dplint.workspace.unreached import weighed

if TYPE_CHECKING:
    from dplint.workspace.results import KeptResults

Key = tuple[Path, Declared]
"""Tells a project: its root, and what its config declares."""
Outcome = tuple[FileResult, Lookups | None]
Announce = Callable[[str], None]
"""Is told the code of each rule before it runs. To stop a check, it raises a `BaseException`."""


class Workspace:
    """Trees take most of the memory, so only one project has them at a time."""

    def __init__(self, unsaved: Mapping[Path, bytes] | None = None) -> None:
        self._unsaved = dict(unsaved or {})
        self._checkers: dict[Key, ProjectChecker] = {}
        self._kept: dict[Key, KeptResults | None] = {}
        self._current: Key | None = None
        self.unread: list[tuple[Place, str]] = []
        """The configs that the last check refused, and why."""

    def update(self, path: Path, data: bytes | None) -> None:
        """`data` stands in for the file. With None, the disk has news of the path.

        Tell of each file under each of its names: a folder or a link's target stands for no other.
        """
        was_unsaved = self._unsaved.pop(path, None) is not None
        if data is not None:
            self._unsaved[path] = data
        if data is None or not was_unsaved:
            forget_roots()
        for key, checker in self._checkers.items():
            index, kept = checker.index, self._kept.get(key)
            # Opening or closing a file that git ignores brings it into the project or takes it out.
            is_listed = str(path) in index.paths
            if data is None:
                is_edit = is_listed and is_file(path) and not was_unsaved
            else:
                is_edit = is_listed or was_unsaved
            changed = {str(path)} if is_edit else {str(path), *index.list_again()}
            for file in changed:
                checker.forget(Path(file))
            if kept:
                if not is_edit:
                    kept.check_layout(index)
                kept.forget_affected_by(changed, index)

    def check(self, targets: Targets, announce: Announce = lambda code: None) -> list[Finding]:
        """In this process, which needs a deep stack."""
        return self.findings(
            targets, lambda tasks: ((each, self.run(each, announce)) for each in tasks)
        )

    def findings(
        self, targets: Targets, run: Callable[[list[Task]], Iterable[tuple[Task, Outcome]]]
    ) -> list[Finding]:
        """`run` has `self.run` do the tasks whose results are not known, in whatever process."""
        results: list[FileResult] = []
        pending: list[Task] = []
        for key, group in by_project(targets).items():
            if key not in self._kept:
                self._kept[key] = self._results_for(key, group)
            kept = self._kept[key]
            for task in tasks_for(group, self.index(key), key[1]):
                if (known := kept.result(task) if kept else None) is None:
                    pending.append(task)
                else:
                    results.append(_within_project(known, task.root))
        for task, (result, lookups) in run(pending):
            results.append(_within_project(result, task.root))
            if lookups and (kept := self._kept[task.root, task.declared]):
                kept.add(task, result, lookups)
        found = [each for result in results for each in result.findings]
        found += unused_suppressions(results, lambda path: targets[path].codes)
        self.unread = sorted({each for result in results for each in result.unread})
        found = list(weighed(found, targets, self.index))
        return merged(each for each in found if is_shown(each, targets))

    def run(self, task: Task, announce: Announce = lambda code: None) -> Outcome:
        root, declared, path, codes, is_target = task
        checker = self._checker((root, declared))
        try:
            result = checker.check(path, codes, is_target=is_target, announce=announce)
        except Exception as error:
            result = FileResult((fault(path, f"Reading this file met a bug in dplint: {error!r}"),))
        lookups = checker.index.take_lookups()
        return result, lookups if self._kept.get((root, declared)) else None

    def index(self, key: Key) -> FileIndex:
        return self._checker(key).index

    def _checker(self, key: Key) -> ProjectChecker:
        if key != self._current:
            if self._current:
                self._leave(self._current)
            self._current = key
            if key not in self._checkers:
                self._checkers[key] = ProjectChecker(key[0], self._unsaved, key[1])
        return self._checkers[key]

    def _leave(self, key: Key) -> None:
        self._checkers[key].forget_trees()
        self._checkers[key].index.forget_words()

    def _results_for(self, key: Key, targets: Targets) -> KeptResults | None:
        from dplint.workspace.results import KeptResults

        index = self.index(key)
        index.paths  # noqa: B018 (an update has to know which files there were)
        return KeptResults(index, {})


def _within_project(result: FileResult, root: Path) -> FileResult:
    """A file of another project is judged by what that project holds."""

    def is_ours(place: Place) -> bool:
        return project_root(place.path.parent) == root

    if not result.findings and not result.suppressed:
        return result
    return result._replace(
        findings=tuple(each for each in result.findings if is_ours(each.place)),
        suppressed=tuple(each for each in result.suppressed if is_ours(each.place)),
    )
