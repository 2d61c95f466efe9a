"""Which files of a project import which, and so which can run in one process."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from os import sep

from dplint.index.finder import PACKAGE_FILE, ModuleFinder, importable
from dplint.index.statements import (
    ANY_MODULE,
    HAS_TESTS,
    LOOKS_UP,
    NAMED_ELSEWHERE,
    ON_PATH,
    REGISTERS,
    STAR,
    Statement,
    added_to_path,
    statements,
)

CONFIG_SUFFIXES = (".yaml", ".yml")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing)/(.*/)?(test_|conftest)|(^|/)tests/")


class Listing:
    """The layout of a project as its list of files shows it, with no look at the disk."""

    def __init__(self, root: str, files: Iterable[str]) -> None:
        self._files = {each for each in files if each.endswith(".py")}
        self._folders = {root}
        self._holders: dict[str, list[str]] = {}
        self.names = {root.rpartition(sep)[2]}
        """All that the first part of an import can be, if it is the project's."""
        for file in self._files:
            folder, name = importable(file)
            self.names.add(name)
            if folder + PACKAGE_FILE not in self._files:
                self._holders.setdefault(name, []).append(folder)
            folder = file.rpartition(sep)[0]
            while folder and folder not in self._folders:
                self._folders.add(folder)
                folder, _, name = folder.rpartition(sep)
                self.names.add(name)

    def has_file(self, path: str) -> bool:
        return path in self._files

    def has_folder(self, path: str) -> bool:
        return path in self._folders

    def has_code(self, folder: str) -> bool:
        return folder in self._folders

    def import_base(self, folder: str) -> str:
        while folder + PACKAGE_FILE in self._files:
            folder = folder.rpartition(sep)[0]
        return folder

    def folders_holding(self, name: str) -> list[str]:
        return list(dict.fromkeys(self._holders.get(name, ())))

    def sibling_projects(self) -> list[str]:
        return []


class ImportGraph:
    """`imports` has, for each file, what `imports_in` or `names_in_config` found there.

    An import that may mean several files leads to all of them, so a search misses none.
    """

    def __init__(self, root: str, imports: Mapping[str, str]) -> None:
        self._root, self._imports = root, imports
        self._listing = Listing(root, imports)
        self._finder = ModuleFinder(root, self._listing)
        self._programs: dict[frozenset[str], frozenset[str]] = {}
        self._users: dict[str, frozenset[str]] = {}
        self._strays: dict[frozenset[str], frozenset[str]] = {}
        self._alike: dict[frozenset[str], frozenset[str]] = {}
        self.edges = {
            file: self.imported_by(file, written)
            for file, written in imports.items()
            if not file.endswith(CONFIG_SUFFIXES)
        }

    def is_test(self, file: str) -> bool:
        return file in self._tests

    def importers(self, file: str) -> list[str]:
        """Tests show misuse too, and would join all programs into one, so they are left out."""
        return self._importers.get(file, [])

    def star_importers(self, file: str) -> Iterator[str]:
        for other in self.importers(file):
            starred = (each for each in statements(self._imports[other]) if STAR in each.members)
            folder, added = other.rpartition(sep)[0], added_to_path(self._imports[other])
            if any(file in self._meant_by(each, folder, added) for each in starred):
                yield other

    def users(self, file: str) -> frozenset[str]:
        """A file, and all that import it, directly or not."""
        if file not in self._users:
            self._users[file] = self._closure([file], self._importers, self._users)
        return self._users[file]

    def program(self, file: str) -> frozenset[str]:
        """The users of a file, and all that they import, directly or not."""
        users = self.users(file)
        if users not in self._programs:
            self._programs[users] = self._closure(users, self._runs)
        return self._programs[users]

    def strays(self, program: frozenset[str]) -> frozenset[str]:
        """The files in the folders of a program that nothing imports."""
        if program not in self._strays:
            found = (each for each in self.beside(program) - program if not self.importers(each))
            self._strays[program] = frozenset(found)
        return self._strays[program]

    def beside(self, files: Iterable[str]) -> set[str]:
        """The code in the same folders."""
        folders = {each.rpartition(sep)[0] for each in files}
        return {each for folder in folders for each in self._by_folder.get(folder, ())}

    def affected_by(self, files: Iterable[str]) -> frozenset[str]:
        """Those whose program holds one of `files`."""
        users = self._closure(files, self._run_by)
        return users | self._closure(users - self._tests, self._runs)

    def used_by(self, files: set[str]) -> frozenset[str]:
        """Those among whose users is one of `files`."""
        return self._closure(files - self._tests, self.edges) | files

    def imported_by(self, file: str, imports: str) -> list[str]:
        folder, found, foreign = file.rpartition(sep)[0], set[str](), set[str]()
        added = added_to_path(imports)
        for statement in statements(imports):
            meant = list(self._meant_by(statement, folder, added))
            found.update(meant)
            foreign.update(() if meant else statement.members)
            # A library's registry leads to the files that fill it, with no import between them.
            if statement.module.startswith(LOOKS_UP) and statement.module[1:] in foreign:
                found.update(self._registering.get(statement.module[1:], ()))
        return sorted(each for each in found if each in self._imports and each != file)

    def leads_to(self, file: str, written: str) -> list[str]:
        """The files that one of a file's imports may mean."""
        added = (ON_PATH + each for each in added_to_path(self._imports[file]))
        return self.imported_by(file, "\n".join((written, *added)))

    def _meant_by(self, statement: Statement, folder: str, added: tuple[str, ...]) -> Iterator[str]:
        level, module, members = statement
        if NAMED_ELSEWHERE in members:
            yield from (each for name in self._configured for each in self._holding(name, folder))
        if not members and not level:
            yield from self._holding(module, folder, added)
        for path in self._find(module, level, folder, added) if members else ():
            if members[0] != NAMED_ELSEWHERE:
                yield path
            package = path.removesuffix(PACKAGE_FILE)
            if ANY_MODULE in members and (module or package != path):
                yield from (each for each in self._imports if each.startswith(package + sep))
            if not package.endswith(".py"):
                yield from filter(None, (self._finder.descend(package, each) for each in members))

    def _holding(self, name: str, folder: str, added: tuple[str, ...] = ()) -> Iterator[str]:
        """`import a.b` gives access to both `a` and `a.b`."""
        while name:
            yield from self._find(name, 0, folder, added)
            name = name.rpartition(".")[0]

    def _find(self, name: str, level: int, folder: str, added: tuple[str, ...]) -> list[str]:
        top = name.partition(".")[0]
        if not level and (top not in self._listing.names or name in sys.stdlib_module_names):
            return []
        if found := self._finder.find(folder, name, level, added):
            return [found]
        holders = [] if level else self._finder.nearest_holders(folder, top)
        return list(filter(None, (self._finder.descend(each, name) for each in holders)))

    def _closure(
        self,
        files: Iterable[str],
        steps: Mapping[str, list[str]],
        known: Mapping[str, frozenset[str]] | None = None,
    ) -> frozenset[str]:
        """`known` has the closures of single files, which need not be walked again."""
        found: set[str] = set()
        new = set(files)
        while new:
            if known:
                found.update(*{known[each] for each in new if each in known})
                new -= found
            found |= new
            new = set().union(*filter(None, map(steps.get, new))) - found
        closure = frozenset(found)
        return self._alike.setdefault(closure, closure)

    @cached_property
    def _tests(self) -> set[str]:
        """A name such as `train_test.py` may only mean evaluation, so there the code decides."""
        return {
            file
            for file, written in self._imports.items()
            if _TEST_FOLDER.search(self._relative(file))
            or (file.endswith("_test.py") and HAS_TESTS in written)
        }

    def _relative(self, file: str) -> str:
        return file[len(self._root) :].replace(sep, "/")

    @cached_property
    def _runs(self) -> dict[str, list[str]]:
        """Importing a module also runs the package that holds it."""
        packages = ((file, importable(file)[0] + PACKAGE_FILE) for file in self.edges)
        return {
            file: [*self.edges[file], *[each] * (each in self.edges)] for file, each in packages
        }

    @cached_property
    def _run_by(self) -> dict[str, list[str]]:
        return _reversed(self._runs.items())

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file in self.edges:
            found.setdefault(file.rpartition(sep)[0], []).append(file)
        return found

    @cached_property
    def _registering(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file, written in self._imports.items():
            for line in written.split("\n") if REGISTERS in written else ():
                if line.startswith(REGISTERS) and not self.is_test(file):
                    found.setdefault(line[1:], []).append(file)
        return found

    @cached_property
    def _configured(self) -> set[str]:
        configs = (text for file, text in self._imports.items() if file.endswith(CONFIG_SUFFIXES))
        names = {name for text in configs for name in text.split()}
        return {name for name in names if name.partition(".")[0] in self._listing.names}

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        return _reversed(each for each in self.edges.items() if each[0] not in self._tests)


def _reversed(edges: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for file, others in edges:
        for other in others:
            found.setdefault(other, []).append(file)
    return found
