"""The stored results of one project, less those that a change has made stale.

A result depends on the files that were read for it, on which files hold the words that were
searched for, and on where imports lead. An edit drops only the results that it can affect.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from dplint.index.files import PROBES, FileIndex, Lookups, importable
from dplint.index.vocabulary import defined_names, has_word
from dplint.reporting.results import FileResult
from dplint.workspace.cache import codec
from dplint.workspace.cache.states import State, changed_since, state_of
from dplint.workspace.cache.storage import CacheFile
from dplint.workspace.tasks import Task

_NOTHING_FOUND = FileResult()


class _Entry(NamedTuple):
    """`selection` is a place in the table of selections. `files` leaves out the entry's own."""

    selection: int
    result: Any
    files: list[str]
    words: list[str]
    names: list[str]


class ProjectCache:
    """Files are named by their path from the root, which keeps the cache small."""

    def __init__(self, file: CacheFile, index: FileIndex, targets: Iterable[Path]) -> None:
        self._file, self._index = file, index
        self._prefix = str(index.root / "_")[:-1]
        self._started = time.time_ns()
        stored = file.load() or {}
        self._selections: list[list[str]] = stored.get("selections", [])
        self._words: dict[str, list[str]] = stored.get("words", {})
        self._names: dict[str, str | None] = stored.get("names", {})
        self._probes: dict[str, dict[str, object]] = stored.get("probes", {})
        self._module_names: set[str] = set(stored.get("module_names", ()))
        # A file that is only searched for findings in others is checked by fewer rules.
        self._entries: list[dict[str, _Entry]] = [
            {name: _Entry._make(entry) for name, entry in group.items()}
            for group in stored.get("entries", ({}, {}))
        ]
        earlier = {name: State._make(each) for name, each in stored.get("states", {}).items()}
        self._members = set(map(self._name, index.files))
        outsiders = {*stored.get("outsiders", ()), *map(self._name, targets)} - self._members
        self._states = {
            name: state_of(self._path(name), earlier.get(name))
            for name in self._members | outsiders
        }
        self._unchecked = {n for n, s in self._states.items() if not s.stamp or s != earlier.get(n)}
        moved = self._members ^ (earlier.keys() - stored.get("outsiders", ()))
        edited = (n for n in self._unchecked if n not in earlier or self._differs(n, earlier[n]))
        self._is_dirty = bool(moved) or self._states != earlier
        if self._imports_may_differ(moved):
            self._forget_all()
        elif changed := {*moved, *edited}:
            self._forget_affected_by(changed)

    def result(self, task: Task) -> FileResult | None:
        name = self._name(task.path)
        for is_target in (True,) if task.is_target else (False, True):
            entry = self._entries[is_target].get(name)
            if entry and self._serves(self._selections[entry.selection], task):
                result: FileResult = codec.decode(entry.result) or _NOTHING_FOUND
                return result if task.is_target else result._replace(comments=())
        return None

    def add(self, task: Task, result: FileResult, lookups: Lookups) -> None:
        self._is_dirty = True
        self._module_names |= lookups.module_names
        for (kind, path), answer in lookups.probes.items():
            self._probes.setdefault(kind, {})[path] = answer
        name = self._name(task.path)
        files = sorted({*map(self._name, lookups.files)} - {name})
        if any(each.is_fault for each in result.findings) or not all(map(self._track, files)):
            return
        for word, paths in lookups.words.items():
            if word not in self._words:
                self._words[word] = list(map(self._name, paths))
        self._names |= {key: self._name(p) if p else None for key, p in lookups.names.items()}
        if (selection := sorted(task.codes)) not in self._selections:
            self._selections.append(selection)
        self._entries[task.is_target][name] = _Entry(
            self._selections.index(selection),
            None if result == _NOTHING_FOUND else codec.encode(result),
            files,
            list(lookups.words),
            list(lookups.names),
        )

    def save(self) -> None:
        """Nothing is saved if a file was edited during the run: who read which version?"""
        if not self._is_dirty:
            return
        if any(self._differs(n, state_of(self._path(n), s)) for n, s in self._states.items()):
            return
        self._file.save(
            {
                "states": self._states,
                "outsiders": sorted(self._states.keys() - self._members),
                "selections": self._selections,
                "entries": self._entries,
                "words": self._words,
                "names": self._names,
                "probes": self._probes,
                "module_names": sorted(self._module_names),
            }
        )

    def _name(self, path: Path) -> str:
        text = str(path)
        return text[len(self._prefix) :] if text.startswith(self._prefix) else f"\0{text}"

    def _path(self, name: str) -> str:
        return name[1:] if name.startswith("\0") else self._prefix + name

    def _differs(self, name: str, other: State) -> bool:
        return self._states[name].content != other.content

    @staticmethod
    def _serves(selection: list[str], task: Task) -> bool:
        return task.codes.issubset(selection) and (
            len(selection) == len(task.codes) or not task.is_target
        )

    def _track(self, name: str) -> bool:
        """Watch a file that an import led to. False if it may have changed since it was read."""
        if name not in self._states:
            path = self._path(name)
            try:
                if changed_since(Path(path).stat(), self._started):
                    return False
            except OSError:
                return False
            self._states[name] = state_of(path)
        return True

    def _imports_may_differ(self, moved: set[str]) -> bool:
        return any(
            importable(Path(self._path(n))).stem in self._module_names for n in moved
        ) or any(
            PROBES[kind](path) != answer
            for kind, answers in self._probes.items()
            for path, answer in answers.items()
        )

    def _forget_all(self) -> None:
        self._is_dirty = True
        self._entries = [{}, {}]
        self._words, self._names, self._probes, self._module_names = {}, {}, {}, set()

    def _forget_affected_by(self, changed: set[str]) -> None:
        words: set[str] = set()
        names: set[str] = set()
        for name in changed if self._words or self._names else ():
            path, is_member = Path(self._path(name)), name in self._members
            now = self._index.vocabulary(path) if is_member else b""
            words |= {
                word
                for word, holders in self._words.items()
                if (name in holders) != (is_member and has_word(now, word))
            }
            defined = defined_names(self._index.searchable(path)) if is_member else set()
            names |= {
                key
                for key, definer in self._names.items()
                if definer == (None if key.encode() in defined else name)
            }
        self._words = {word: each for word, each in self._words.items() if word not in words}
        self._names = {key: each for key, each in self._names.items() if key not in names}
        self._entries = [
            {
                name: entry
                for name, entry in group.items()
                if name not in changed
                and changed.isdisjoint(entry.files)
                and words.isdisjoint(entry.words)
                and names.isdisjoint(entry.names)
            }
            for group in self._entries
        ]
