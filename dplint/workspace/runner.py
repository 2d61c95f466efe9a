"""Checks many files: from the cache where it can, and on all cores where that pays."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from itertools import filterfalse, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex
from dplint.process.deep_stack import on_deep_stack
from dplint.reporting.findings import Finding, Place, fault
from dplint.reporting.results import FileResult
from dplint.settings.registry import installed_rules
from dplint.source.config_text import is_data
from dplint.source.disk import size_of
from dplint.source.roots import import_base
from dplint.workspace.checker import triggers_of
from dplint.workspace.targets import Targets
from dplint.workspace.tasks import Task, may_mention
from dplint.workspace.workspace import Key, Outcome, Workspace

if TYPE_CHECKING:
    from dplint.workspace.cache.project import ProjectCache

_FEWEST_FILES_PER_PROCESS = 32
_FEWEST_ANALYSES_PER_PROCESS = 4
_BYTES_PER_ANALYSIS = 8000

Progress = Callable[[int, int], None]
"""Told how many files are done, and how many there are."""


class _SingleUse(Workspace):
    """For one command. Its results are kept on disk, or not at all."""

    def __init__(self, unsaved: Mapping[Path, bytes] | None, *, cached: bool) -> None:
        super().__init__(unsaved)
        self._cached = cached and not unsaved
        self.caches: list[ProjectCache] = []

    def is_plain(self, task: Task) -> bool:
        """Whether no rule will run on the file, so that there is no crash to guard against."""
        index = self.index((task.root, task.declared))
        return not may_mention(index, task.path, triggers_of(task.codes, task.declared))

    def _results_for(self, key: Key, targets: Targets) -> ProjectCache | None:
        if not self._cached or (
            len(targets) < _FEWEST_FILES_PER_PROCESS and needs_no_rule(targets)
        ):
            return None
        from dplint.workspace.cache.project import ProjectCache
        from dplint.workspace.cache.storage import CacheFile

        file = CacheFile(key[0], repr(key[1]))
        if not file.is_usable:
            return None
        self.caches.append(ProjectCache(file, self.index(key), targets))
        return self.caches[-1]


def check(
    targets: Targets,
    unsaved: Mapping[Path, bytes] | None = None,
    progress: Progress = lambda done, total: None,
    processes: int | None = None,
    *,
    cached: bool = False,
    on_unread: Callable[[Place, str], None] = lambda place, cause: None,
) -> list[Finding]:
    """`on_unread` is told of each config that was refused."""
    workspace = _SingleUse(unsaved, cached=cached)

    def run(tasks: list[Task]) -> Iterator[tuple[Task, Outcome]]:
        for done, outcome in enumerate(_outcomes(tasks, workspace, processes), 1):
            yield outcome
            progress(done, len(tasks))

    findings = workspace.findings(targets, run)
    for place, cause in workspace.unread:
        on_unread(place, cause)
    for each in workspace.caches:
        each.save()
    return findings


def needs_no_rule(targets: Targets) -> bool:
    """Whether no rule can start from the targets or report in them."""
    for path, wanted in targets.items():
        if is_data(path):
            return False
        index = FileIndex(path.parent, {})
        words = [word for code in wanted.codes for word in installed_rules()[code].reports_in]
        if may_mention(index, path, [*words, *triggers_of(wanted.codes, wanted.declared)]):
            return False
    return True


def _outcomes(
    tasks: list[Task], workspace: _SingleUse, processes: int | None
) -> Iterator[tuple[Task, Outcome]]:
    cores, by_count = _cores(), len(tasks) // _FEWEST_FILES_PER_PROCESS
    enough = 1 if by_count >= cores else cores * _FEWEST_ANALYSES_PER_PROCESS
    analysed = islice(filterfalse(workspace.is_plain, tasks), enough)
    # After an edit few files are left, and those that read much of the project are long ones.
    analyses = sum(1 + size_of(each.path) // _BYTES_PER_ANALYSIS for each in analysed)
    processes = processes or min(cores, max(by_count, analyses // _FEWEST_ANALYSES_PER_PROCESS, 1))
    if analyses:
        # Loaded before the workers are forked, it is loaded once.
        import_module("dplint.workspace.launches")
    elif processes == 1:
        yield from on_deep_stack(lambda: [(task, workspace.run(task)) for task in tasks])
        return
    from dplint.workspace.pool import Lost, in_workers

    projects = (_in_order(list(group)) for _, group in groupby(tasks, lambda task: task.root))
    gc.freeze()  # The workers need not search what they inherit for garbage.
    try:
        for task, outcome in in_workers(workspace.run, projects, processes):
            if isinstance(outcome, Lost):
                cause = f"{outcome.step or 'The parser'} {outcome.cause} on this file"
                outcome = FileResult((fault(task.path, cause),)), None
            yield task, outcome
    finally:
        gc.unfreeze()


def _in_order(tasks: list[Task]) -> list[Task]:
    """Package by package, since their files need the same trees, and in each the largest first.

    A large file that is begun last would keep one process busy after the others are done.
    """
    return sorted(tasks, key=lambda task: (import_base(task.path.parent), -size_of(task.path)))


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows can wait for no more.
