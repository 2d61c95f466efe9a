"""The modules of a project, and which of them an import means. Nothing is ever imported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, partial
from os import sep
from pathlib import Path
from typing import TYPE_CHECKING

from dplint.index.files import FileIndex, Where
from dplint.index.finder import PACKAGE_FILE
from dplint.index.statements import STAR, added_to_path, statements
from dplint.index.vocabulary import named_after
from dplint.semantics.modules import Module
from dplint.semantics.tree import forget_nodes
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.source.config_text import is_data
from dplint.source.limits import require_shallow
from dplint.source.text import Source, UnreadableError

if TYPE_CHECKING:
    from dplint.configs.files import ConfigFiles


class Project:
    """`libraries` are packages known by name, even where the project holds a copy of one."""

    def __init__(
        self, index: FileIndex, libraries: frozenset[str], declared: Declared = NOTHING_DECLARED
    ) -> None:
        self.index = index
        self.declared = declared
        self.unreadable: dict[Path, UnreadableError] = {}
        self.characters_parsed = 0
        self._parsed_in: Counter[Path] = Counter()
        self.harmless_settings: set[Hashable] = set()
        """Those in which a check has found nothing, where no code had a say."""
        self._libraries = libraries
        self._modules: dict[Path, Module] = {}

    def module(self, path: Path) -> Module:
        """A file that cannot be read counts as empty, and is noted in `unreadable`."""
        self.index.lookups.files.add(path)
        if path not in self._modules:
            count = partial(self._count, path)
            try:
                module = Module(path, self.index.source(path), count)
                require_shallow(module.source, module.code)
            except UnreadableError as error:
                module, self.unreadable[path] = Module(path, Source(""), count), error
            self._modules[path] = module
            count(len(module.code) // 16)  # The text and its outline take memory too.
        return self._modules[path]

    def _count(self, path: Path, characters: int) -> None:
        self._parsed_in[path] += characters
        self.characters_parsed += characters

    def forget(self, path: Path) -> None:
        """After an edit. A tree refers to no other file, so the others stay as they are."""
        self.unreadable.pop(path, None)
        vars(self).pop("config_files", None)
        if module := self._modules.pop(path, None):
            self.characters_parsed -= self._parsed_in.pop(path, 0)
            module.release()
            forget_nodes()

    def unread_configs(self) -> dict[Path, UnreadableError]:
        """Of those used since the last call, which the present result now depends on."""
        if "config_files" not in vars(self):
            return {}
        files = self.config_files
        used, files.used = files.used, set()
        self.index.lookups.files |= used
        return {path: files.refused[path] for path in sorted(used & files.refused.keys())}

    def release(self) -> None:
        """The project is of no more use after this."""
        for module in self._modules.values():
            module.release()
        forget_nodes()

    def paths(self, files: Iterable[str]) -> list[Path]:
        """Tests show misuse too, so they are left out."""
        index = self.index
        return [index.path(each) for each in files if not index.graph.is_test(each)]

    def anywhere(self, word: str) -> list[Path]:
        """The code and the YAML files that have `word`, if only in a string or a comment."""
        return self.paths(self.index.having(word, Where.TEXT, self.index.everything))

    def setting_to(self, name: str, key: str = "") -> list[Path]:
        """The files that give `name` as a value, as in `type="name"`, to what ends in `key`."""
        before = rf"""{key}["']?\s*[=:]""" if key else r"(?:(?<![=!])[=:]|\belse\b)"
        pattern = rf"""{before}\s*["']?(?:\w+\.)*{name}\b(?!\s*[(.:])"""
        return self.paths(self.index.having(name, Where.TEXT, self.index.everything, pattern))

    def naming(self, name: str) -> list[Path]:
        """The files in which a string or a config's value is `name`, or a path that ends in it."""
        return self.paths(self.index.having(name, Where.STRING, self.index.everything))

    def configs(self, suffixes: tuple[str, ...]) -> list[Path]:
        """The files with these endings, outside the tests."""
        return self.paths(self.index.layout.files_ending(suffixes))

    def configs_with(self, word: str) -> list[Path]:
        """The YAML files that have `word`."""
        return self.paths(self.index.having(word, Where.CONFIG, self.index.configs))

    def program_with(self, word: str, home: Module, pattern: str = "") -> list[Path]:
        """The files that can run with `home`, have `word`, if only in a string, and match."""
        found = self.index.having(word, Where.TEXT, self.index.program(home.path), pattern)
        return [each for each in self.paths(found) if not is_data(each)]

    def named_after(self, name: str, home: Module) -> tuple[list[str], list[str]]:
        """The program's classes that may inherit from `name`, and variables that may hold it."""
        found = self.index.having(name, Where.BASE, self.index.program(home.path))
        answers = [named_after(home.code, name) if name in home.code else ""]
        answers += (str(each) for file, each in found.items() if not self.index.graph.is_test(file))
        parts = [each.split(":") for each in answers if each]
        heirs, holders = (" ".join(each[side] for each in parts).split() for side in (0, 1))
        return heirs, holders

    def program_folders(self, home: Path | None) -> set[Path]:
        """Those with code of the file's program, or with any code."""
        if home is None:
            return set(map(Path, self.index.layout.code_folders()))
        files = self.index.program(home)
        return set(map(Path, {each.rpartition(sep)[0] for each in files if each.endswith(".py")}))

    @cached_property
    def config_files(self) -> ConfigFiles:
        from dplint.configs.files import ConfigFiles  # PyYAML is slow to load.

        index = self.index  # Holding the project would make a cycle.

        def read(path: Path) -> bytes | None:
            is_there = str(path) in index.paths or index.layout.has_file(str(path))
            return index.read(path) if is_there else None

        return ConfigFiles(index.root, read, self.declared.config_overrides)

    def locate(self, importer: Module, name: str, level: int) -> Path | None:
        """The file or package folder that an import means, or None for a library."""
        return self._locate(importer.path, name, level)

    def _locate(self, importer: Path, name: str, level: int) -> Path | None:
        if not level and name.partition(".")[0] in self._libraries:
            return None
        added = () if level else added_to_path(self.index.imports_of(str(importer)))
        found = self.index.finder.find(str(importer.parent), name, level, added)
        is_itself = found == str(importer) and not found.endswith(PACKAGE_FILE)
        return self.index.path(found) if found and not is_itself else None

    def star_sources(self, path: Path) -> list[tuple[str, Path | None]]:
        """Each star import as it is written, with its file if that is the project's."""
        written = self.index.imports_of(str(path))
        found = statements(written) if STAR in written else ()
        return [
            (name, self._locate(path, name, level)) for level, name, each in found if STAR in each
        ]

    def starred(self, path: Path, name: str) -> Iterator[tuple[str, Path | None]]:
        """The star imports that may bring `name`, the last first.

        A package may gather thousands of modules so, which are passed through without being read.
        That holds only within the program of a listed file, where a change of imports is noticed.
        """
        pending, seen, index = self.star_sources(path), {path}, self.index
        is_searched = str(path) in index.paths and any(other for _, other in pending)
        program = index.program(path) if is_searched else frozenset[str]()
        holders = index.having(name, Where.TOP_LEVEL, program) if program else ()
        while pending:
            source, other = pending.pop()
            if other is None or str(other) in holders or str(other) not in program:
                yield source, other
            elif other not in seen:
                seen.add(other)
                pending += self.star_sources(other)

    def submodule(self, package: Path, name: str) -> Path | None:
        found = self.index.finder.descend(str(package).removesuffix(PACKAGE_FILE), name)
        return self.index.path(found) if found else None
