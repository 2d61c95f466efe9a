"""The modules of a project, and which of them an import means. Nothing is ever imported."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from dplint.index.files import FileIndex
from dplint.semantics.modules import Module
from dplint.semantics.tree import forget_nodes
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.source.limits import require_shallow
from dplint.source.text import Source, UnreadableError

_TEST_FILE = re.compile(r"(^|/)(tests?|testing)/(.*/)?(test_|conftest)|(^|/)tests/|_test\.py$")


class Project:
    """`libraries` are packages known by name, even where the project holds a copy of one."""

    def __init__(
        self, index: FileIndex, libraries: frozenset[str], declared: Declared = NOTHING_DECLARED
    ) -> None:
        self.index = index
        self.declared = declared
        self.unreadable: dict[Path, UnreadableError] = {}
        self.characters_parsed = 0
        self._libraries = libraries
        self._modules: dict[Path, Module] = {}
        self._locations: dict[tuple[Path, str, int], Path | None] = {}

    def module(self, path: Path) -> Module:
        """A file that cannot be read counts as empty, and is noted in `unreadable`."""
        self.index.lookups.files.add(path)
        if path not in self._modules:
            try:
                module = Module(path, self.index.source(path), self._count)
                require_shallow(module.source, module.code)
            except UnreadableError as error:
                module, self.unreadable[path] = Module(path, Source(""), self._count), error
            self._modules[path] = module
        return self._modules[path]

    def _count(self, characters: int) -> None:
        self.characters_parsed += characters

    def release(self) -> None:
        """The project is of no more use after this."""
        for module in self._modules.values():
            module.release()
        forget_nodes()

    def mentioning(self, word: str, *always: Module) -> list[Path]:
        """The files to search for uses of `word`. Tests show misuse too, so they are left out."""
        found = [path for path in self.index.mentioning(word) if path not in self._tests]
        return list(dict.fromkeys([*(module.path for module in always), *found]))

    def may_define(self, name: str, asker: Module) -> bool:
        """Whether a function, a class or a stored attribute of the project may have this name."""
        return not name.isascii() or self.index.defines(name) or name in asker.function_names

    @cached_property
    def _tests(self) -> set[Path]:
        start = len(str(self.index.root))
        return {path for path in self.index.files if _TEST_FILE.search(path.as_posix()[start:])}

    def locate(self, importer: Module, name: str, level: int) -> Path | None:
        """The file or package folder that an import means, or None for a library."""
        folder = importer.path.parent
        if (folder, name, level) not in self._locations:
            above = importer.path.parents[level - 1 : level]
            relative = next((self._descend(each, name) for each in above), None)
            self._locations[folder, name, level] = relative if level else self._search(folder, name)
        found = self._locations[folder, name, level]
        return None if found == importer.path and found.name != "__init__.py" else found

    def submodule(self, package: Path, name: str) -> Path | None:
        return self._descend(package.parent if package.name == "__init__.py" else package, name)

    def _search(self, folder: Path, name: str) -> Path | None:
        top = name.partition(".")[0]
        # `code.data` can only be the project's, though the standard library has a `code`.
        if top in self._libraries or name in sys.stdlib_module_names:
            return None
        namespace = None
        for base in self._search_path(folder, top):
            found = self._descend(base, name)
            if found and found.suffix == ".py":
                return found
            # A folder of data named like a library does not hide that library.
            if found and not namespace and self.index.probe("code", found):
                namespace = found
        return namespace

    def _search_path(self, folder: Path, top: str) -> Iterator[Path]:
        base = self.index.import_base(folder)
        above = [path for path in base.parents if path.is_relative_to(self.index.root)]
        for path in (base, *above):
            yield from (path, path / "src")
        # A script inside a package has its own folder on the path, or adds one above it.
        yield from (path for path in (folder, *folder.parents) if path.is_relative_to(base))
        # Scripts extend sys.path, so a name that the project holds exactly once is that one.
        if len(holders := self.index.folders_holding(top)) == 1:
            yield from holders
        yield from (self.index.root.parent, self.index.root.parent / "src")
        # In a monorepo the other projects are installed, which gives their packages but no scripts.
        for project in self.index.sibling_projects():
            bases = (project, project / "src")
            yield from (path for path in bases if self.index.is_folder(path / top))

    def _descend(self, folder: Path, name: str) -> Path | None:
        path = folder.joinpath(*name.split("."))
        if self.index.is_file(path / "__init__.py"):
            return path / "__init__.py"
        if name and self.index.is_file(file := path.with_name(f"{path.name}.py")):
            return file
        return path if self.index.is_folder(path) else None
