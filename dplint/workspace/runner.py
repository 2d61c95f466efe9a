"""Checks many files: from the cache where it can, and on all cores where that pays."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from itertools import filterfalse, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex, Lookups
from dplint.process.deep_stack import on_deep_stack
from dplint.reporting.findings import Finding, Place, fault, merged
from dplint.reporting.results import FileResult
from dplint.reporting.unused import unused_suppressions
from dplint.settings.declared import Declared
from dplint.settings.registry import installed_rules
from dplint.source.disk import size_of
from dplint.source.roots import project_root
from dplint.workspace.checker import ProjectChecker, triggers_of
from dplint.workspace.targets import Targets, Wanted
from dplint.workspace.tasks import Task, by_project, may_mention, tasks_for

if TYPE_CHECKING:
    from dplint.workspace.cache.project import ProjectCache

_FEWEST_FILES_PER_PROCESS = 32
_FEWEST_ANALYSES_PER_PROCESS = 4

Progress = Callable[[int, int], None]
"""Told how many files are done, and how many there are."""

_Outcome = tuple[FileResult, Lookups | None]


class _Checker:
    """Holds one project at a time, which bounds the memory."""

    def __init__(self, unsaved: Mapping[Path, bytes], *, tells_lookups: bool) -> None:
        self._unsaved, self._tells_lookups = unsaved, tells_lookups
        self._held: ProjectChecker | None = None

    def of(self, root: Path, declared: Declared) -> ProjectChecker:
        project = self._held
        if project is None or (project.index.root, project.declared) != (root, declared):
            if project:
                project.forget_trees()
            project = self._held = ProjectChecker(root, self._unsaved, declared)
        return project

    def check(self, task: Task, announce: Callable[[str], None] = lambda code: None) -> _Outcome:
        root, declared, path, codes, is_target = task
        project = self.of(root, declared)
        lookups = project.index.lookups = Lookups()
        try:
            result = project.check(path, codes, is_target=is_target, announce=announce)
        except Exception as error:
            result = FileResult((fault(path, f"Reading this file met a bug in dplint: {error!r}"),))
        return result, lookups if self._tells_lookups else None

    def is_plain(self, task: Task) -> bool:
        """Whether no rule will run on the file, so that there is no crash to guard against."""
        index = self.of(task.root, task.declared).index
        return not may_mention(index, task.path, triggers_of(task.codes, task.declared))


def check(
    targets: Targets,
    unsaved: Mapping[Path, bytes] | None = None,
    progress: Progress = lambda done, total: None,
    processes: int | None = None,
    *,
    cached: bool = False,
) -> list[Finding]:
    checker = _Checker(unsaved or {}, tells_lookups=cached)
    results: list[FileResult] = []
    pending: list[Task] = []
    caches: dict[tuple[Path, Declared], ProjectCache] = {}
    for project, group in by_project(targets).items():
        index = checker.of(*project).index
        tasks = tasks_for(group, index, project[1])
        is_quick = len(tasks) < _FEWEST_FILES_PER_PROCESS and all(map(checker.is_plain, tasks))
        cache = (
            _open_cache(index, project[1], group) if cached and not (unsaved or is_quick) else None
        )
        for task in tasks:
            if (known := cache.result(task) if cache else None) is None:
                pending.append(task)
            else:
                results.append(_within_project(known, task.root))
        if cache:
            caches[project] = cache
    for done, (task, (result, lookups)) in enumerate(_outcomes(pending, checker, processes), 1):
        results.append(_within_project(result, task.root))
        if lookups and (cache := caches.get((task.root, task.declared))):
            cache.add(task, result, lookups)
        progress(done, len(pending))
    for cache in caches.values():
        cache.save()
    found = [each for result in results for each in result.findings]
    found += unused_suppressions(results, lambda path: targets[path].codes)
    return merged(each for each in found if targets.get(each.place.path, Wanted()).includes(each))


def needs_no_rule(targets: Targets) -> bool:
    """Whether no rule can start from the targets or report in them."""
    for path, wanted in targets.items():
        index = FileIndex(path.parent, {})
        words = [word for code in wanted.codes for word in installed_rules()[code].reports_in]
        if may_mention(index, path, [*words, *triggers_of(wanted.codes, wanted.declared)]):
            return False
    return True


def _open_cache(index: FileIndex, declared: Declared, targets: Targets) -> ProjectCache | None:
    from dplint.workspace.cache.project import ProjectCache
    from dplint.workspace.cache.storage import CacheFile

    file = CacheFile(index.root, repr(declared))
    return ProjectCache(file, index, targets) if file.is_usable else None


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


def _outcomes(
    tasks: list[Task], checker: _Checker, processes: int | None
) -> Iterator[tuple[Task, _Outcome]]:
    cores, by_count = _cores(), len(tasks) // _FEWEST_FILES_PER_PROCESS
    enough = 1 if by_count >= cores else cores * _FEWEST_ANALYSES_PER_PROCESS
    analyses = len(list(islice(filterfalse(checker.is_plain, tasks), enough)))
    processes = processes or min(cores, max(by_count, analyses // _FEWEST_ANALYSES_PER_PROCESS, 1))
    if analyses:
        # Loaded before the workers are forked, it is loaded once.
        import_module("dplint.checks.facts")
        import_module("dplint.reporting.locating")
    elif processes == 1:
        yield from on_deep_stack(lambda: [(task, checker.check(task)) for task in tasks])
        return
    from dplint.workspace.pool import Lost, in_workers

    # A large file that is begun last would keep one process busy after the others are done.
    groups = groupby(tasks, lambda task: task.root)
    projects = (sorted(group, key=lambda task: -size_of(task.path)) for _, group in groups)
    gc.freeze()  # The workers need not search what they inherit for garbage.
    try:
        for task, outcome in in_workers(checker.check, projects, processes):
            if isinstance(outcome, Lost):
                cause = f"{outcome.step or 'The parser'} {outcome.cause} on this file"
                outcome = FileResult((fault(task.path, cause),)), None
            yield task, outcome
    finally:
        gc.unfreeze()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows can wait for no more.
