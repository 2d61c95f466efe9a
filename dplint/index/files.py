"""The files of one project, and which of them mention a word.

All that the analysis learns from the disk goes through here and is noted, so that a stored result
can be told from a stale one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dplint.index.vocabulary import defined_names, search_key, vocabulary
from dplint.source.discovery import python_files
from dplint.source.disk import is_file, is_folder
from dplint.source.reading import is_notebook, read_bytes, source_of
from dplint.source.roots import import_base, sibling_projects
from dplint.source.text import Source, UnreadableError

# Building the table costs about as much as this many searches through every file.
_SEARCHES_BEFORE_TABLE = 20

PROBES: dict[str, Callable[[str], object]] = {
    "file": is_file,
    "folder": is_folder,
    "code": lambda path: any(Path(path).rglob("*.py")),
    "base": lambda path: str(import_base(Path(path))),
    "siblings": lambda path: list(map(str, sibling_projects(Path(path)))),
}
"""The questions that can be asked about the layout of the disk. The answers are plain data."""


class Lookups:
    """What was looked up for one file's result, with the answers."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.words: dict[str, list[Path]] = {}
        self.names: dict[str, Path | None] = {}
        # Each of these is noted only the first time, and so holds for all files of the project.
        self.probes: dict[tuple[str, str], object] = {}
        self.module_names: set[str] = set()


class FileIndex:
    """`unsaved` holds contents that stand in for the disk's, such as standard input."""

    def __init__(self, root: Path, unsaved: Mapping[Path, bytes]) -> None:
        self.root = root
        self.lookups = Lookups()
        self._unsaved = unsaved
        self._found: dict[str, list[Path]] = {}
        self._definers: dict[str, Path | None] = {}
        self._definitions: dict[Path, set[bytes]] = {}
        self._vocabularies: dict[Path, bytes] = {}
        self._notebooks: dict[Path, Source] = {}
        self._probes: dict[tuple[str, str], object] = {}

    def read(self, path: Path) -> bytes:
        return self._unsaved[path] if path in self._unsaved else read_bytes(path)

    def source(self, path: Path) -> Source:
        if not is_notebook(path):
            return source_of(path, self.read(path))
        if path not in self._notebooks:  # Costly to read, and small without its outputs.
            self._notebooks[path] = source_of(path, self.read(path))
        return self._notebooks[path]

    def searchable(self, path: Path) -> bytes:
        """The bytes in which to look for words: of a notebook, only its code."""
        with suppress(UnreadableError):
            return self.source(path).text.encode() if is_notebook(path) else self.read(path)
        return b""

    def settings(self, name: str) -> bytes:
        """A file at the root, such as `pyproject.toml`. Empty if there is none."""
        path = self.root / name
        if not self.is_file(path):
            return b""
        self.lookups.files.add(path)
        return self.searchable(path)

    def vocabulary(self, path: Path) -> bytes:
        if path not in self._vocabularies:
            self._vocabularies[path] = vocabulary(self.searchable(path))
        return self._vocabularies[path]

    def probe(self, kind: str, path: Path) -> object:
        question = kind, str(path)
        if question not in self._probes:
            self._probes[question] = self.lookups.probes[question] = PROBES[kind](question[1])
        return self._probes[question]

    def is_file(self, path: Path) -> bool:
        return bool(self.probe("file", path)) or path in self._unsaved

    def is_folder(self, path: Path) -> bool:
        return bool(self.probe("folder", path))

    def import_base(self, folder: Path) -> Path:
        self.probe("base", folder)
        return import_base(folder)

    def sibling_projects(self) -> list[Path]:
        self.probe("siblings", self.root)
        return sibling_projects(self.root)

    @cached_property
    def files(self) -> list[Path]:
        unsaved = (path for path in self._unsaved if path.is_relative_to(self.root))
        found = {str(path): path for path in (*python_files(self.root), *unsaved)}
        return [found[name] for name in sorted(found)]

    def folders_holding(self, name: str) -> set[Path]:
        """The folders, themselves no packages, with a module or a package of this name."""
        self.lookups.module_names.add(name)
        return {each for each in self._holders.get(name, ()) if self.import_base(each) == each}

    def mentioning(self, word: str) -> list[Path]:
        self.lookups.words[word] = self._mentioning(word)
        return self.lookups.words[word]

    def defines(self, name: str) -> bool:
        """Whether a function, a class or an attribute that is set on `self` has this name."""
        if name not in self._definers:
            key, users = name.encode(), self._mentioning(name)
            self._definers[name] = next((p for p in users if key in self._defined_in(p)), None)
        self.lookups.names[name] = self._definers[name]
        return self._definers[name] is not None

    def _mentioning(self, word: str) -> list[Path]:
        if word not in self._found:
            if not (key := search_key(word)):
                self._found[word] = self.files
            elif len(self._found) < _SEARCHES_BEFORE_TABLE:
                spaced = b" %b " % key
                self._found[word] = [p for p in self.files if spaced in self.vocabulary(p)]
            else:
                self._found[word] = self._table.get(key, [])
        return self._found[word]

    def _defined_in(self, path: Path) -> set[bytes]:
        if path not in self._definitions:
            self._definitions[path] = defined_names(self.searchable(path))
        return self._definitions[path]

    @cached_property
    def _table(self) -> dict[bytes, list[Path]]:
        table = defaultdict(list)
        for path in self.files:
            for word in self.vocabulary(path).split():
                table[word].append(path)
        return table

    @cached_property
    def _holders(self) -> dict[str, set[Path]]:
        holders: dict[str, set[Path]] = {}
        for path in self.files:
            if path.suffix == ".py":
                named = importable(path)
                holders.setdefault(named.stem, set()).add(named.parent)
        return holders


def importable(file: Path) -> Path:
    """The file, or the package that it makes of its folder."""
    return file.parent if file.name == "__init__.py" else file
