"""Which files lie under a folder: those that git tracks or would add."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from dplint.source import git
from dplint.source.disk import exists, is_file
from dplint.source.gitignore import Ignores
from dplint.source.roots import marked_root

PYTHON_SUFFIXES = (".py", ".ipynb")
_NEVER_WALKED = frozenset(
    {
        *(".git", ".hg", ".svn", ".bzr", ".eggs", ".tox", ".nox", ".direnv", ".pixi"),
        *(".venv", "venv", "site-packages", "dist-packages", "__pypackages__", "node_modules"),
        *("__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
        *(".virtual_documents", "__MACOSX", ".dplint_cache"),
    }
)
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})

Exclusion = Callable[[Path, bool], bool]
"""Is told a path, and whether that is a folder."""


class _Listing:
    """What git does not ignore. The disk decides what exists, since a tracked file may be gone."""

    def __init__(self, top: Path, names: Iterable[str]) -> None:
        prefix = str(top).removesuffix(os.sep) + os.sep
        self._entries = {_key(prefix + name.rstrip("/")) for name in names}
        self._folders: set[str] = set()
        for path in self._entries:
            while (path := path.rpartition(os.sep)[0]) and path not in self._folders:
                self._folders.add(path)

    def hides(self, path: str, is_folder: bool) -> bool:
        return _key(path) not in self._entries and _key(path) not in self._folders

    def looked_into(self, folder: Path) -> bool:
        return _key(str(folder)) in self._folders


def _key(path: str) -> str:
    """Outside Linux, the disk may spell a name otherwise than git's index does."""
    if sys.platform == "linux":
        return path
    from unicodedata import normalize

    return normalize("NFC", path).lower().replace("/", os.sep)


_remembered: dict[tuple[Path, Path], _Listing | None] | None = None


@contextmanager
def git_asked_once() -> Iterator[None]:
    """For a command during which no files appear."""
    global _remembered
    _remembered = {}
    try:
        yield
    finally:
        _remembered = None


def python_files(
    folder: Path, exclusions_in: Callable[[Path], Sequence[Exclusion]] = lambda folder: ()
) -> Iterator[Path]:
    return files_under(folder, PYTHON_SUFFIXES, exclusions_in)


def files_under(
    folder: Path,
    suffixes: tuple[str, ...],
    exclusions_in: Callable[[Path], Sequence[Exclusion]] = lambda folder: (),
) -> Iterator[Path]:
    """Walk `folder`, skipping what git ignores, environments and linked folders.

    A folder that cannot be listed is yielded itself, so that it is reported and not lost.
    """
    pending = [(folder, _judge_from_above(folder))]
    while pending:
        current, judge = pending.pop()
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError:
            yield current
            continue
        names = {entry.name for entry in entries}
        if current != folder and names & _ENVIRONMENT_MARKS:
            continue
        if ".git" in names:
            judge = _listing(current, current) or Ignores().plus(current, ".git/info/exclude")
        elif isinstance(judge, _Listing) and not judge.looked_into(current):
            judge = Ignores()  # A submodule that was copied without its repository.
        if isinstance(judge, Ignores) and ".gitignore" in names:
            judge = judge.plus(current)
        exclusions = exclusions_in(current)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = entry.name not in _NEVER_WALKED if is_folder else _is_wanted(entry, suffixes)
            if not wanted or judge.hides(entry.path, is_folder):
                continue
            path = current / entry.name
            if exclusions and any(is_excluded(path, is_folder) for is_excluded in exclusions):
                continue
            if is_folder:
                pending.append((path, judge))
            else:
                yield path


def is_in_environment(relative: Path) -> bool:
    return not _NEVER_WALKED.isdisjoint(relative.parts[:-1])


def _is_wanted(entry: os.DirEntry[str], suffixes: tuple[str, ...]) -> bool:
    if not entry.name.endswith(suffixes):
        return False
    # A dangling link is kept so that it is reported; a pipe is not, as reading it would hang.
    return entry.is_file(follow_symlinks=False) or is_file(entry) or not exists(entry)


def _judge_from_above(folder: Path) -> _Listing | Ignores:
    way = [folder, *folder.parents]
    repository = next((path for path in way if exists(path / ".git")), None)
    top = repository or marked_root(folder) or folder
    if top == folder:
        return Ignores()
    ignores = Ignores().plus(top, ".git/info/exclude")
    for step in reversed(way[: way.index(top)]):
        ignores = ignores.plus(step.parent)
        if ignores.hides(str(step), True):
            return Ignores()  # Whoever names an ignored folder wants it checked.
    listing = _listing(top, folder) if repository else None
    return listing if listing and listing.looked_into(folder) else ignores


def _listing(top: Path, folder: Path) -> _Listing | None:
    known = {} if _remembered is None else _remembered
    for above in (folder, *folder.parents):
        if (top, above) in known:
            return known[top, above]
    try:
        known[top, folder] = _Listing(top, git.unignored(top, folder, sorted(_NEVER_WALKED)))
    except git.GitError as error:
        known[top, folder] = None
        if exists(top / ".gitignore"):
            _say_once(f"dplint: warning: .gitignore may hide tracked files, because {error}")
    return known[top, folder]


@cache
def _say_once(line: str) -> None:
    print(line, file=sys.stderr)


def is_valid_pattern(pattern: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return False
    return True
