"""The results of one project that are still good.

A result depends on the files that were read for it, on which files of its program hold the words
that were searched for, and on where imports lead. An edit drops only those that it can affect.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from dplint.index.files import Answers, Extent, FileIndex, Lookups
from dplint.index.graph import ImportGraph
from dplint.index.statements import STAR
from dplint.reporting.results import FileResult
from dplint.workspace.cache import codec
from dplint.workspace.tasks import Task

_NOTHING_FOUND = FileResult()


class _Entry(NamedTuple):
    """`selection` is a place in the table of selections. `files` leaves out the entry's own."""

    selection: int
    result: Any
    files: list[str]
    anchors: list[str]
    searches: dict[str, list[str]]
    """The terms, by an `Extent` and its anchor, written together."""


class KeptResults:
    """Files are named by their path from the root, which keeps `stored` small."""

    def __init__(self, index: FileIndex, stored: dict[str, Any]) -> None:
        self._prefix = str(index.root / "_")[:-1]
        self._selections: list[list[str]] = stored.get("selections", [])
        self._holders: dict[str, Answers] = stored.get("holders", {})
        self._probes: dict[str, dict[str, object]] = stored.get("probes", {})
        self.imports = {self.path(name): each for name, each in stored.get("imports", {}).items()}
        # A file that is only searched for findings in others is checked by fewer rules.
        self._entries: list[dict[str, _Entry]] = [
            {name: _Entry._make(entry) for name, entry in group.items()}
            for group in stored.get("entries", ({}, {}))
        ]

    def stored(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        return {
            "selections": self._selections,
            "entries": self._entries,
            "holders": self._holders,
            "probes": self._probes,
            "imports": {self.name(file): each for file, each in self.imports.items()},
        }

    def name(self, path: object) -> str:
        text = str(path)
        return text[len(self._prefix) :] if text.startswith(self._prefix) else f"\0{text}"

    def path(self, name: str) -> str:
        return name[1:] if name.startswith("\0") else self._prefix + name

    def result(self, task: Task) -> FileResult | None:
        name = self.name(task.path)
        for is_target in (True,) if task.is_target else (False, True):
            entry = self._entries[is_target].get(name)
            if entry and _serves(self._selections[entry.selection], task):
                result: FileResult = codec.decode(entry.result) or _NOTHING_FOUND
                return result if task.is_target else result._replace(comments=())
        return None

    def add(self, task: Task, result: FileResult, lookups: Lookups) -> None:
        self.imports |= lookups.imports
        for (kind, path), answer in lookups.probes.items():
            self._probes.setdefault(kind, {})[path] = answer
        name = self.name(task.path)
        files = sorted({*map(self.name, lookups.files)} - {name})
        if any(each.is_fault for each in result.findings) or not self._can_watch(files):
            return
        for term, holders in lookups.terms.items():
            known = self._holders.setdefault(term, {})
            known.update(zip(map(self.name, holders), holders.values(), strict=True))
        if (selection := sorted(task.codes)) not in self._selections:
            self._selections.append(selection)
        self._entries[task.is_target][name] = _Entry(
            self._selections.index(selection),
            None if result == _NOTHING_FOUND else codec.encode(result),
            files,
            list(map(self.name, lookups.anchors)),
            {
                extent.value + (anchor and self.name(anchor)): list(terms)
                for (extent, anchor), terms in lookups.searches.items()
            },
        )

    def _can_watch(self, names: list[str]) -> bool:
        return True

    def check_layout(self, index: FileIndex) -> None:
        """Forgets everything if an import may now lead to another file."""
        asked = ((kind, *each) for kind, group in self._probes.items() for each in group.items())
        if any(index.layout.ask(kind, subject) != answer for kind, subject, answer in asked):
            self._entries, self._holders, self._probes = [{}, {}], {}, {}

    def forget_affected_by(self, changed: set[str], index: FileIndex) -> None:
        """`changed` are the files that were edited, or came or went. `index` is up to date."""
        names = set(map(self.name, changed))
        relinked = self._relinked(changed, index)
        terms = {term for file in changed for term in self._gained_or_lost(file, index)}
        covering = self._covering(changed, index) if terms else set()
        self._entries = [
            {
                name: entry
                for name, entry in group.items()
                if name not in names
                and names.isdisjoint(entry.files)
                and relinked.isdisjoint(entry.anchors)
                and all(
                    terms.isdisjoint(entry.searches[each])
                    for each in entry.searches.keys() & covering
                )
            }
            for group in self._entries
        ]

    def _covering(self, changed: set[str], index: FileIndex) -> set[str]:
        """The extents that hold one of the files. What others hold was never asked of these."""
        found = {Extent.EVERYTHING.value}
        if self.imports:
            graph = index.graph
            strays = (each for each in changed if not graph.importers(each))
            for extent, anchors in (
                (Extent.USERS, graph.used_by(changed)),
                (Extent.PROGRAM, graph.affected_by(changed)),
                (Extent.STRAYS, graph.affected_by(graph.beside(strays))),
            ):
                found.update(extent.value + self.name(each) for each in anchors)
        return found

    def _relinked(self, changed: set[str], index: FileIndex) -> set[str]:
        """The files whose users or programs may be others now."""
        earlier = self.imports
        now = {file: index.imports_of(file) for file in changed & index.paths.keys()}
        differing = {file for file in changed if earlier.get(file) != now.get(file)}
        if not earlier or not differing:
            return set()
        self.imports = {f: each for f, each in earlier.items() if f not in differing} | now
        before, after = ImportGraph(str(index.root), earlier), index.graph
        if any(before.is_test(each) != after.is_test(each) for each in now.keys() & earlier.keys()):
            self._entries = [{}, {}]  # Every search leaves tests out, also one of all files.
        edges = before.edges | after.edges
        files = {each for each in edges if before.edges.get(each) != after.edges.get(each)}
        files |= {each for each in differing if STAR in earlier.get(each, "") + now.get(each, "")}
        others = {
            each
            for file in files
            for graph in (before, after)
            for each in graph.edges.get(file, ())
        }
        strays = (each for each in others if not (before.importers(each) and after.importers(each)))
        files |= after.beside(strays)
        return set(map(self.name, before.affected_by(files) | after.affected_by(files)))

    def _gained_or_lost(self, file: str, index: FileIndex) -> Iterable[str]:
        name, is_member = self.name(file), file in index.paths
        for term, holders in self._holders.items():
            held = holders.pop(name, 0)
            if answer := (is_member and index.has(file, term)) or 0:
                holders[name] = answer
            if answer != held:
                yield term


def _serves(selection: list[str], task: Task) -> bool:
    return task.codes.issubset(selection) and (
        len(selection) == len(task.codes) or not task.is_target
    )
