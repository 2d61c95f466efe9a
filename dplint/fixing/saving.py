"""Writes fixed files so that each fix lands whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dplint.fixing.journal import Journal, Record, journal_folders
from dplint.fixing.locking import locked
from dplint.fixing.recovery import close, settle
from dplint.fixing.replacement import Replacement
from dplint.fixing.rounds import Outcome
from dplint.process.interruption import signals_held
from dplint.source.disk import lexists

_HALF_DONE = "; run `dplint fix` again, which completes or undoes the fix"
_Versions = tuple[bytes, bytes]


class SaveError(Exception):
    """The files of one group are as they were, or else a journal says that they may not be."""


def groups(outcome: Outcome) -> list[set[Path]]:
    """The changed files, joined wherever one fix changes several."""
    found: list[set[Path]] = []
    for paths in (each.fix.paths for each in outcome.fixed if each.fix):
        joined = paths.union(*(group for group in found if group & paths))
        found = [*(group for group in found if not group & paths), joined]
    return found


def save(paths: Iterable[Path], outcome: Outcome) -> None:
    paths = sorted(paths)
    files: dict[Path, _Versions] = {}
    for path in paths:
        versions = outcome.originals[path], outcome.contents[path]
        if files.setdefault(path.resolve(), versions) != versions:
            raise SaveError(f"cannot write {path}: the fix also changes it under another name")
    needed = {each.parent for each in files}
    folders = [each for each in journal_folders(paths) if each in needed or _is_writable(each)]
    with _writing(paths[0]), locked(folders), signals_held():
        for journal in map(Journal, folders):
            if lexists(journal.path):
                raise SaveError(f"cannot write {paths[0]}: another fix was interrupted meanwhile")
        if due := {path: each for path, each in files.items() if _is_due(path, *each)}:
            _replace(due, folders)


def _is_due(path: Path, old: bytes, new: bytes) -> bool:
    """It may have been fixed already, through a link or by another run."""
    with _writing(path):
        if not path.stat().st_mode & stat.S_IWUSR or not _is_writable(path):
            raise SaveError(f"cannot write {path}: it is read-only")
        if (data := path.read_bytes()) not in (old, new):
            raise _changed(path)
    return data != new


def _replace(files: dict[Path, _Versions], folders: list[Path]) -> None:
    """Both versions are staged first, so that going back needs no space on the disk."""
    replacements = [Replacement.of(path, *versions) for path, versions in files.items()]
    record = Record(os.urandom(8).hex(), tuple(folders))
    journals: list[Journal] = []
    has_replaced = False
    try:
        for journal in map(Journal, folders):
            with _writing(journal.path):
                journals.append(journal)
                try:
                    journal.begin(record)
                except FileExistsError:  # Without locks, another run can have come first.
                    journals.pop()
                    raise
        for each, (old, new) in zip(replacements, files.values(), strict=True):
            with _writing(each.path):
                each.stage("old", old)
                each.stage("new", new)
        for journal in journals:
            journal.write_plan([[journal.relative(path), *rest] for path, *rest in replacements])
        for each in replacements:
            with _writing(each.path):
                if not each.is_exactly("old"):
                    raise _changed(each.path)
                each.become("new")
                has_replaced = True
    except BaseException:
        with _writing(journals[0].path if journals else folders[0], _HALF_DONE):
            if has_replaced and settle(replacements, journals) is None:
                raise
            close(journals)
        raise
    with _writing(journals[0].path, _HALF_DONE):
        close(journals)


@contextmanager
def _writing(path: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror}{advice}") from error


def _changed(path: Path) -> SaveError:
    return SaveError(f"cannot write {path}: it has changed since it was read")


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK)
