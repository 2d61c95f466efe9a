"""The results of one project on disk, less those that a change since then has made stale."""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path

from dplint.index.files import FileIndex, Lookups
from dplint.reporting.results import FileResult
from dplint.workspace.cache.states import State, changed_since, state_of
from dplint.workspace.cache.storage import CacheFile
from dplint.workspace.results import KeptResults
from dplint.workspace.tasks import Task


class ProjectCache(KeptResults):
    def __init__(self, file: CacheFile, index: FileIndex, targets: Iterable[Path]) -> None:
        self._file, self._started = file, time.time_ns()
        stored = file.load() or {}
        super().__init__(index, stored)
        earlier = {name: State._make(each) for name, each in stored.get("states", {}).items()}
        self._members = set(map(self.name, index.paths))
        outsiders = {*stored.get("outsiders", ()), *map(self.name, targets)} - self._members
        self._states = {
            name: state_of(self.path(name), earlier.get(name)) for name in self._members | outsiders
        }
        moved = self._members ^ (earlier.keys() - stored.get("outsiders", ()))
        edited = (n for n in self._states if n not in earlier or self._differs(n, earlier[n]))
        changed = set(map(self.path, {*moved, *edited}))
        self._is_dirty = bool(moved) or self._states != earlier
        index.imports |= {file: each for file, each in self.imports.items() if file not in changed}
        self.check_layout(index)
        if stored and changed:
            self.forget_affected_by(changed, index)

    def add(self, task: Task, result: FileResult, lookups: Lookups) -> None:
        self._is_dirty = True
        super().add(task, result, lookups)

    def save(self) -> None:
        """Nothing is saved if a file was edited during the run: who read which version?"""
        if not self._is_dirty:
            return
        if any(self._differs(n, state_of(self.path(n), s)) for n, s in self._states.items()):
            return
        outsiders = sorted(self._states.keys() - self._members)
        self._file.save({"states": self._states, "outsiders": outsiders, **self.stored()})

    def _differs(self, name: str, other: State) -> bool:
        return self._states[name].content != other.content

    def _can_watch(self, names: list[str]) -> bool:
        """Also the files that an import led to, unless one may have changed since it was read."""
        for name in (each for each in names if each not in self._states):
            path = self.path(name)
            try:
                if changed_since(Path(path).stat(), self._started):
                    return False
            except OSError:
                return False
            self._states[name] = state_of(path)
        return True
