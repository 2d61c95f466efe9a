"""Which project a file belongs to. The answer depends on the disk alone, not on the command."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path

_ROOT_MARKS = ("pyproject.toml", "dplint.toml", ".git", ".hg")
_WEAK_ROOT_MARKS = ("setup.py", "setup.cfg", "requirements.txt")
_MOST_NEIGHBOURS_READ = 200
_MOST_UNMARKED_LEVELS = 3


@cache
def project_root(folder: Path) -> Path:
    """The root of the project that the files in `folder` belong to."""
    ancestors = [folder, *folder.parents]
    for marks in (_ROOT_MARKS, _WEAK_ROOT_MARKS):
        for candidate in ancestors:
            if candidate.name in ("site-packages", "dist-packages") or _is_shared(candidate):
                break
            if any((candidate / mark).exists() for mark in marks):
                return candidate
    return _unmarked_root(import_base(folder))


@cache
def import_base(folder: Path) -> Path:
    """The nearest folder, from `folder` upwards, that is not a package."""
    while (folder / "__init__.py").is_file() and folder.parent != folder:
        folder = folder.parent
    return folder


def _is_shared(folder: Path) -> bool:
    """A repository of dotfiles does not make a home folder one project."""
    return folder.parent == folder or folder == Path("~").expanduser()


def _unmarked_root(base: Path) -> Path:
    """Without a mark, a folder belongs with the neighbours that import it."""
    root = base
    for folder in islice((base, *base.parents), _MOST_UNMARKED_LEVELS):
        if _is_shared(folder.parent):
            break
        if folder.name == "src" or _is_imported_by_a_neighbour(folder):
            root = folder.parent
    return root


@cache
def _is_imported_by_a_neighbour(folder: Path) -> bool:
    if not folder.name.isidentifier():
        return False
    importing = re.compile(rb"(?m)^\s*(?:from|import)\s+%b\b" % folder.name.encode())
    neighbours = chain(folder.parent.glob("*.py"), folder.parent.glob("*/*.py"))
    for file in islice(neighbours, _MOST_NEIGHBOURS_READ):
        with suppress(OSError):
            if file.is_file() and importing.search(file.read_bytes()):
                return True
    return False
