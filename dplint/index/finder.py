"""Which file an import means. Paths are strings here, as `Path` would take most of the time."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from os import sep
from os.path import commonpath, dirname
from typing import Protocol

PACKAGE_FILE = f"{sep}__init__.py"


class Layout(Protocol):
    """The questions about files that decide an import."""

    def has_file(self, path: str) -> bool: ...

    def has_folder(self, path: str) -> bool: ...

    def has_code(self, folder: str) -> bool: ...

    def import_base(self, folder: str) -> str:
        """The nearest folder, from `folder` upwards, that is not a package."""

    def folders_holding(self, name: str) -> list[str]:
        """The project's folders, themselves no packages, with a module or package of this name."""

    def sibling_projects(self) -> list[str]: ...


class ModuleFinder:
    def __init__(self, root: str, layout: Layout) -> None:
        self._root, self._layout = root, layout
        self._found: dict[tuple[str, str, int, tuple[str, ...]], str | None] = {}

    def find(self, folder: str, name: str, level: int, added: tuple[str, ...] = ()) -> str | None:
        """The file or package folder that an import in `folder` means, or None for a library.

        `added` are the ends of the paths by which the importing file extends `sys.path`.
        """
        key = folder, name, level, added
        if key not in self._found:
            for _ in range(level - 1):
                folder = dirname(folder)  # noqa: PTH120
            found = self.descend(folder, name) if level else self._search(folder, name, added)
            self._found[key] = found
        return self._found[key]

    def descend(self, folder: str, name: str) -> str | None:
        path = sep.join((folder, *name.split("."))) if name else folder  # noqa: PTH118
        if self._layout.has_file(path + PACKAGE_FILE):
            return path + PACKAGE_FILE
        if name and self._layout.has_file(f"{path}.py"):
            return f"{path}.py"
        return path if self._layout.has_folder(path) else None

    def nearest_holders(self, folder: str, name: str) -> list[str]:
        """Scripts extend `sys.path`, most likely by the closest folder that has the module."""
        holders = self._layout.folders_holding(name)
        shared = [len(commonpath((folder, each))) for each in holders]
        most = max(shared, default=0)
        return [each for each, count in zip(holders, shared, strict=True) if count == most]

    def _search(self, folder: str, name: str, added: tuple[str, ...]) -> str | None:
        # `code.data` can only be the project's, though the standard library has a `code`.
        if name in sys.stdlib_module_names:
            return None
        namespace = None
        for base in self._search_path(folder, name.partition(".")[0], added):
            found = self.descend(base, name)
            if found and found.endswith(".py"):
                return found
            # A folder of data named like a library does not hide that library.
            if found and not namespace and self._layout.has_code(found):
                namespace = found
        return namespace

    def _search_path(self, folder: str, top: str, added: tuple[str, ...]) -> Iterator[str]:
        base = self._layout.import_base(folder)
        for path in (base, *_above(base, self._root)):
            yield from (path, f"{path}{sep}src")
        # A script inside a package has its own folder on the path, or adds one above it.
        yield from (folder, *_above(folder, base))
        yield from (path for each in added for path in self._folders_ending(each, folder))
        if len(holders := self.nearest_holders(folder, top)) == 1:
            yield from holders
        parent = dirname(self._root)  # noqa: PTH120
        yield from (parent, f"{parent}{sep}src")
        # In a monorepo the other projects are installed, which gives their packages but no scripts.
        for project in self._layout.sibling_projects():
            bases = (project, f"{project}{sep}src")
            yield from (path for path in bases if self._layout.has_folder(f"{path}{sep}{top}"))

    def _folders_ending(self, written: str, folder: str) -> Iterator[str]:
        """The path may start at the file, at the working folder, or on its author's machine."""
        parts = written.split("/")
        for start in range(len(parts)):
            paths = (sep.join((e, *parts[start:])) for e in (folder, *_above(folder, self._root)))  # noqa: PTH118
            yield from filter(self._layout.has_folder, paths)


def _above(folder: str, top: str) -> Iterator[str]:
    """The folders that hold `folder`, as far as `top`."""
    while folder.startswith(top + sep):
        folder = folder.rpartition(sep)[0]
        yield folder


def importable(file: str) -> tuple[str, str]:
    """The folder from which a Python file is imported, and by which name."""
    folder, _, name = file.removesuffix(PACKAGE_FILE).removesuffix(".py").rpartition(sep)
    return folder, name
