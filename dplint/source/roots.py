"""Which project a file belongs to. The answer depends on the disk alone, not on the command."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from os.path import expanduser
from pathlib import Path

from dplint.source.disk import exists, is_file, is_folder
from dplint.source.reading import read_bytes
from dplint.source.text import UnreadableError

_ROOT_MARKS = ("pyproject.toml", "dplint.toml", ".git", ".hg")
_WEAK_ROOT_MARKS = ("setup.py", "setup.cfg", "requirements.txt")
_MOST_NEIGHBOURS_READ = 200
_MOST_UNMARKED_LEVELS = 3


@cache
def project_root(folder: Path) -> Path:
    """The root of the project that the files in `folder` belong to."""
    return marked_root(folder) or _unmarked_root(import_base(folder))


def marked_root(folder: Path) -> Path | None:
    return _nearest_with(folder, _ROOT_MARKS) or _nearest_with(folder, _WEAK_ROOT_MARKS)


@cache
def _nearest_with(folder: Path, marks: tuple[str, ...]) -> Path | None:
    if folder.name in ("site-packages", "dist-packages") or _is_shared(folder):
        return None
    if any(exists(f"{folder}/{mark}") for mark in marks):
        return folder
    return _nearest_with(folder.parent, marks)


@cache
def sibling_projects(root: Path) -> list[Path]:
    """The other projects of the repository that `root` is one part of, and its top."""
    tops = (each for each in root.parents if not _is_shared(each) and _is_marked(each))
    top = None if exists(root / ".git") else next(tops, None)
    if top is None:
        return []
    with suppress(OSError):
        near = sorted({*root.parent.glob("*"), *top.glob("[!.]*"), *top.glob("[!.]*/[!.]*")})
        return [top, *(each for each in near if each != root and _is_marked(each))]
    return [top]


def forget_roots() -> None:
    """After files have come or gone."""
    neighbours = (sibling_projects, _is_imported_by_a_neighbour, _imports_itself)
    for each in (project_root, _nearest_with, import_base, *neighbours):
        each.cache_clear()


def _is_marked(folder: Path) -> bool:
    return any(exists(folder / mark) for mark in (*_ROOT_MARKS, "setup.py"))


@cache
def import_base(folder: Path) -> Path:
    """The nearest folder, from `folder` upwards, that is not a package."""
    while is_file(folder / "__init__.py") and folder.parent != folder:
        folder = folder.parent
    return folder


def _is_shared(folder: Path) -> bool:
    """A repository of dotfiles does not make a home folder one project."""
    return folder.parent == folder or str(folder) == expanduser("~")  # noqa: PTH111


def _is_open_to_all(folder: Path) -> bool:
    """Such as /tmp, which the sticky bit marks. Its folders have nothing to do with each other."""
    with suppress(OSError):
        return bool(folder.stat().st_mode & stat.S_ISVTX)
    return False


def _unmarked_root(base: Path) -> Path:
    """Without a mark, a folder belongs with the neighbours that import it."""
    root = base
    for folder in islice((base, *base.parents), _MOST_UNMARKED_LEVELS):
        if _is_shared(folder.parent) or _is_open_to_all(folder.parent):
            break
        if folder.name == "src" or _is_imported_by_a_neighbour(folder) or _imports_itself(folder):
            root = folder.parent
    return root


@cache
def _is_imported_by_a_neighbour(folder: Path) -> bool:
    if not folder.name.isidentifier():
        return False
    importing = re.compile(rb"(?m)^\s*(?:from|import)\s+%b\b" % folder.name.encode())
    neighbours = chain(folder.parent.glob("*.py"), folder.parent.glob("*/*.py"))
    return any(map(importing.search, _contents(neighbours)))


@cache
def _imports_itself(folder: Path) -> bool:
    """A namespace package whose parts, a level down, import each other by their full names."""
    if not folder.name.isidentifier():
        return False
    importing = re.compile(rb"(?m)^[ \t]*(?:from|import) +%b\.(\w+)" % folder.name.encode())
    parts = (part for data in _contents(folder.glob("*/*.py")) for part in importing.findall(data))
    return any(is_folder(folder / part.decode()) for part in parts)


def _contents(files: Iterable[Path]) -> Iterator[bytes]:
    with suppress(OSError):
        for file in islice(files, _MOST_NEIGHBOURS_READ):
            with suppress(UnreadableError):
                yield read_bytes(file)
