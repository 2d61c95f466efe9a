"""The files of one project, what they import, and which of them have a word.

All that the analysis learns from the disk goes through here and is noted, so that a stored result
can be told from a stale one.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import Path

from dplint.index.disk_layout import DiskLayout, Probes
from dplint.index.finder import ModuleFinder
from dplint.index.graph import CONFIG_SUFFIXES, ImportGraph, Listing
from dplint.index.statements import imports_in, names_in_config
from dplint.index.vocabulary import (
    code_vocabulary,
    defined_names,
    exported_words,
    has_word,
    is_named_in,
    named_after,
    search_key,
    searched_names,
    top_level_words,
    vocabulary,
)
from dplint.source.discovery import PYTHON_SUFFIXES, files_under
from dplint.source.outline import code_only, without_text
from dplint.source.reading import is_notebook, read_bytes, source_of
from dplint.source.text import Source, UnreadableError

# Up to this many files are searched one by one. More are worth a table of their words.
_FEW_FILES = 48


class Where(str, Enum):
    """Where in a file a word has to stand."""

    TEXT = "t"
    CONFIG = "y"
    CODE = "c"
    DEFINITION = "d"
    TOP_LEVEL = "m"
    STRING = "s"
    BASE = "b"
    """Or as the value of a variable. The answer is that of `named_after`."""
    LOOKUP = "l"
    """The word is `getattr` or `__dict__`, and the answer that of `searched_names`."""


class Extent(str, Enum):
    """Which files a search covers, seen from one."""

    USERS = "u"
    PROGRAM = "p"
    STRAYS = "s"
    EVERYTHING = "e"


Answers = dict[str, int | str]
"""The files that have a term, each with 1 or with what it has to say about the word."""


class Lookups:
    """What was looked up for one file's result."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.anchors: set[str] = set()
        """The files whose users or programs were searched."""
        self.terms: dict[str, Answers] = {}
        """For each `Where` and word, written together, the files that were found to have it."""
        self.extents: dict[int, tuple[Extent, str]] = {}
        """How each set of files that was handed out follows from which anchor, by its `id`."""
        self.searches: dict[tuple[Extent, str], set[str]] = {}
        """The terms that were searched for there."""
        self.probes: Probes = {}
        self.imports: dict[str, str] = {}
        """Like the probes, these are noted only the first time, and serve the whole project."""


class FileIndex:
    """`unsaved` holds contents that stand in for the disk's, such as standard input."""

    def __init__(self, root: Path, unsaved: Mapping[Path, bytes]) -> None:
        self.root = root
        self.lookups = Lookups()
        self.imports: dict[str, str] = {}
        """What each file imports, as far as it has been read. The cache fills this in."""
        self._unreported: dict[str, str] = {}
        self._unsaved = unsaved
        self._graph: ImportGraph | None = None
        self._notebooks: dict[Path, Source] = {}
        self.forget_words()
        self._forget_layout()

    def _forget_layout(self) -> None:
        self.layout = DiskLayout(self.root, self._listed, lambda: self.paths)
        self.finder = ModuleFinder(str(self.root), self.layout)

    def list_again(self) -> set[str]:
        """After files may have come or gone. Returns those that did."""
        earlier = vars(self).pop("paths", None)
        for name in ("everything", "configs", "_listing"):
            vars(self).pop(name, None)
        self._forget_layout()
        moved = set() if earlier is None else earlier.keys() ^ self.paths.keys()
        if moved:
            self._graph = None
        return moved

    def take_lookups(self) -> Lookups:
        """What was looked up since the last call."""
        lookups, self.lookups = self.lookups, Lookups()
        lookups.probes, self.layout.unreported = self.layout.unreported, {}
        lookups.imports, self._unreported = self._unreported, {}
        return lookups

    def forget_words(self) -> None:
        self._vocabularies: dict[str, bytes] = {}
        self._kinds_of_words: dict[str, dict[str, bytes]] = {}
        self._answers: dict[str, dict[str, int | str]] = {}
        self._found: dict[tuple[frozenset[str], str], Answers] = {}
        self._table: dict[bytes, list[str]] = defaultdict(list)
        self._tabled: set[str] = set()
        self._tabled_groups: set[frozenset[str]] = set()

    def forget(self, path: Path) -> None:
        """After an edit to a file."""
        file = str(path)
        self._notebooks.pop(path, None)
        self._found.clear()
        self._unreported.pop(file, None)
        self._kinds_of_words.pop(file, None)
        self._answers.pop(file, None)
        earlier = self._vocabularies.pop(file, b"")
        if file in self._tabled:
            self._tabled.remove(file)
            self._tabled_groups.clear()
            for word in earlier.split():
                self._table[word].remove(file)
        if file in self.imports and self.imports.pop(file) != self.imports_of(file):
            self._graph = None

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
        if not self.layout.has_file(str(path)):
            return b""
        self.lookups.files.add(path)
        return self.searchable(path)

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The project's code and YAML files, by their names."""
        suffixes = (*PYTHON_SUFFIXES, *CONFIG_SUFFIXES)
        unsaved = (path for path in self._unsaved if path.is_relative_to(self.root))
        found = {str(path): path for path in (*files_under(self.root, suffixes), *unsaved)}
        return {name: found[name] for name in sorted(found)}

    @cached_property
    def everything(self) -> frozenset[str]:
        return frozenset(self.paths)

    @cached_property
    def configs(self) -> frozenset[str]:
        return frozenset(each for each in self.paths if each.endswith(CONFIG_SUFFIXES))

    @property
    def graph(self) -> ImportGraph:
        if self._graph is None:
            imports = {file: self.imports_of(file) for file in self.paths}
            self._graph = ImportGraph(str(self.root), imports)
        return self._graph

    def imports_of(self, file: str) -> str:
        if file not in self.imports:
            scan = names_in_config if file.endswith(CONFIG_SUFFIXES) else imports_in
            self.imports[file] = scan(self.text(file))
            if file in self.paths:
                self._unreported[file] = self.imports[file]
        return self.imports[file]

    def users(self, path: Path) -> frozenset[str]:
        """The file, and all that import it, directly or not."""
        return self._noted(self.graph.users(str(path)), Extent.USERS, path)

    def program(self, path: Path) -> frozenset[str]:
        """The files that can run in one process with this one."""
        file = str(path)
        if file in self.paths:
            return self._noted(self.graph.program(file), Extent.PROGRAM, path)
        # One that git ignores, or that lies outside, runs with whatever may import it.
        self.having("", Where.TEXT, self.everything)  # Notes that any new file matters.
        return self.everything

    def strays(self, path: Path) -> frozenset[str]:
        program = self.program(path)
        strays = self.graph.strays(program)
        return strays if program is self.everything else self._noted(strays, Extent.STRAYS, path)

    def _noted(self, files: frozenset[str], extent: Extent, anchor: Path) -> frozenset[str]:
        self.lookups.anchors.add(str(anchor))
        self.lookups.extents[id(files)] = extent, str(anchor)
        return files

    def having(self, word: str, where: Where, among: frozenset[str], pattern: str = "") -> Answers:
        """`among` comes from `users`, `program` or `strays`, or else any file may matter.

        A file's text must also match `pattern`. A result depends on the rest of a file only once
        that is opened, so narrow a search here.
        """
        term = where.value + word + f"\n{pattern}" * bool(pattern)
        found = self._found.get((among, term))
        if found is None:
            answers = ((file, self.has(file, term)) for file in sorted(self._likely(word, among)))
            found = self._found[among, term] = {file: each for file, each in answers if each}
        extent = None if among is self.everything else self.lookups.extents.get(id(among))
        self.lookups.searches.setdefault(extent or (Extent.EVERYTHING, ""), set()).add(term)
        self.lookups.terms.setdefault(term, {}).update(found)
        return found

    def has(self, file: str, term: str) -> int | str:
        where, (word, _, pattern) = term[0], term[1:].partition("\n")
        if not pattern and where not in (Where.STRING, Where.BASE, Where.LOOKUP):
            return int(has_word(self._words(file, where), word))
        if not has_word(self.vocabulary(file), word):
            return 0
        answers = self._answers.setdefault(file, {})
        if term not in answers:
            text, is_config = self.text(file), file.endswith(CONFIG_SUFFIXES)
            if pattern:
                answers[term] = int(bool(re.search(pattern, text) and self.has(file, where + word)))
            elif where == Where.STRING:
                answers[term] = int(is_named_in(text, word, is_config=is_config))
            elif is_config:
                answers[term] = 0
            elif where == Where.LOOKUP:
                answers[term] = searched_names(without_text(text))
            else:
                answers[term] = named_after(code_only(text), word)
        return answers[term]

    def _words(self, file: str, where: str) -> bytes:
        if where == Where.TEXT:
            return self.vocabulary(file)
        if file.endswith(CONFIG_SUFFIXES) != (where == Where.CONFIG):
            return b""
        if where == Where.CONFIG:
            return self.vocabulary(file)
        known = self._kinds_of_words.setdefault(file, {})
        if where not in known:
            known[where] = self._scan(self.text(file), where)
        return known[where]

    @staticmethod
    def _scan(text: str, where: str) -> bytes:
        if where == Where.CODE:
            return code_vocabulary(text)
        if where == Where.DEFINITION:
            return defined_names(without_text(text))
        # A package's `__all__` may name a submodule that its code does not.
        return top_level_words(without_text(text)) + exported_words(text)

    def vocabulary(self, file: str) -> bytes:
        if file not in self._vocabularies:
            self._vocabularies[file] = vocabulary(self.searchable(self.path(file)))
        return self._vocabularies[file]

    def path(self, file: str) -> Path:
        return vars(self).get("paths", {}).get(file) or Path(file)

    def text(self, file: str) -> str:
        """A file that cannot be decoded still shows its imports."""
        text = self.searchable(self.path(file)).decode("utf-8-sig", "replace")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def _likely(self, word: str, among: frozenset[str]) -> Iterable[str]:
        if not (key := search_key(word)):
            return among
        if len(among) <= _FEW_FILES:
            spaced = b" %b " % key
            return [file for file in among if spaced in self.vocabulary(file)]
        if among not in self._tabled_groups:
            self._tabled_groups.add(among)
            for file in among - self._tabled:
                self._tabled.add(file)
                for each in self.vocabulary(file).split():
                    self._table[each].append(file)
        return among.intersection(self._table.get(key, ()))

    def _listed(self) -> Listing:
        return self._listing

    @cached_property
    def _listing(self) -> Listing:
        return Listing(str(self.root), self.paths)
