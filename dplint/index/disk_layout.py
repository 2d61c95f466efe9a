"""The layout of the disk, with a note of each question, so that a stale result can be told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from os import sep
from pathlib import Path
from typing import Any

from dplint.index.graph import Listing
from dplint.source.discovery import files_under
from dplint.source.disk import is_file, is_folder
from dplint.source.roots import import_base, sibling_projects

Probes = dict[tuple[str, str], object]
_UNLISTED = (".json", ".toml")
_MOST_IN_A_FOLDER = 1000
"""More JSON files than this are samples or their labels."""


class DiskLayout:
    """An import can also lead to a file that git ignores, or out of the project."""

    def __init__(
        self, root: Path, listing: Callable[[], Listing], files: Callable[[], Iterable[str]]
    ) -> None:
        self._files = files
        self._root, self._listing = str(root), listing
        self._answers: Probes = {}
        self.unreported: Probes = {}
        """Each question is noted only the first time, and so holds for all files of the project."""

    def ask(self, kind: str, subject: str) -> Any:
        """The answer is plain data."""
        match kind:
            case "file":
                return is_file(subject) or self._listing().has_file(subject)
            case "folder":
                return is_folder(subject)
            case "code":
                return any(Path(subject).rglob("*.py"))
            case "base":
                return str(import_base(Path(subject)))
            case "holders":
                return sorted(self._listing().folders_holding(subject))
            case "folders":
                return sorted(
                    {each.rpartition(sep)[0] for each in self._files() if each.endswith(".py")}
                )
            case "ending" if subject in _UNLISTED:
                found = list(files_under(Path(self._root), (subject,)))
                counts = Counter(each.parent for each in found)
                return sorted(
                    str(each) for each in found if counts[each.parent] <= _MOST_IN_A_FOLDER
                )
            case "ending":
                return [each for each in self._files() if each.endswith(subject)]
        return list(map(str, sibling_projects(Path(subject))))

    def _probe(self, kind: str, subject: str) -> Any:
        question = kind, subject
        if question not in self._answers:
            self._answers[question] = self.unreported[question] = self.ask(kind, subject)
        return self._answers[question]

    def has_file(self, path: str) -> bool:
        return bool(self._probe("file", path))

    def has_folder(self, path: str) -> bool:
        return bool(self._probe("folder", path))

    def has_code(self, folder: str) -> bool:
        return bool(self._probe("code", folder))

    def import_base(self, folder: str) -> str:
        return str(self._probe("base", folder))

    def folders_holding(self, name: str) -> list[str]:
        return list(self._probe("holders", name))

    def code_folders(self) -> list[str]:
        return list(self._probe("folders", ""))

    def files_ending(self, suffixes: Iterable[str]) -> list[str]:
        return [file for each in suffixes for file in self._probe("ending", each)]

    def sibling_projects(self) -> list[str]:
        return list(self._probe("siblings", self._root))
