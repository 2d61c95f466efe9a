"""Completes or undoes a fix that was killed while it wrote its files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dplint.errors import SetupError
from dplint.fixing.journal import Journal, journals_near
from dplint.fixing.locking import locked
from dplint.fixing.replacement import VERSIONS, Replacement, Version
from dplint.process.interruption import signals_held
from dplint.reporting.excerpts import shown_path
from dplint.source.disk import lexists


def recover(files: Iterable[Path]) -> Iterator[str]:
    """Says what was done about each interrupted fix, and refuses one that it cannot settle."""
    for journal in journals_near(files):
        try:
            yield from _recover(journal)
        except OSError as error:
            cause = f"cannot recover the interrupted fix in {shown_path(journal.path)}"
            raise SetupError(f"{cause}: {error.strerror}") from error


def settle(replacements: Sequence[Replacement], journals: Sequence[Journal]) -> Version | None:
    """Brings all files to one version, or returns None if edits rule out both.

    Undoing comes first, as the fix is then worked out anew for the code as it now is.
    """
    now = [(each, each.version()) for each in replacements]
    if all(version != "old" for _, version in now):
        return "new"
    folders = {each.folder for each in journals}
    for goal in VERSIONS:
        others = [each for each, version in now if version != goal]
        if all(each.path.parent in folders and each.can_become(goal) for each in others):
            for each in others:
                each.become(goal)
            return goal
    return None


def close(journals: Sequence[Journal]) -> None:
    """No plan may outlive a version that it needs, and the project's own journal goes last."""
    for journal in journals:
        journal.drop_plan()
    for journal in reversed(journals):
        journal.remove()


def _recover(first: Journal) -> list[str]:
    with locked([first.folder]):
        record = first.record()
    folders = sorted({first.folder, *(record.folders if record else ())})
    with locked(folders), signals_held():
        if not lexists(first.path) or first.record() != record:
            return []  # Another run had it, or has dealt with it.
        if first.is_foreign:
            raise SetupError(
                f"{shown_path(first.path)} tells of an interrupted fix, but was not written here "
                "by you, so dplint does not act on it; review the change yourself and delete it"
            )
        journals = [
            each
            for each in map(Journal, folders)
            if lexists(each.path) and not each.is_foreign
            if (theirs := each.record()) is None or (record and theirs.fix_id == record.fix_id)
        ]
        replacements = next(filter(None, map(_planned, journals)), [])
        version = settle(replacements, journals)
        names = ", ".join(shown_path(each.path) for each in replacements)
        if version is None:
            raise SetupError(
                f"an interrupted fix of {names} can be neither completed nor undone, since files "
                "have changed; review the change yourself and delete "
                + ", ".join(shown_path(each.path) for each in journals)
            )
        close(journals)
    if not replacements:
        return ["removed what an interrupted fix left behind; no file was half fixed"]
    return [f"{'completed' if version == 'new' else 'undid'} an interrupted fix of {names}"]


def _planned(journal: Journal) -> list[Replacement]:
    return [Replacement(journal.absolute(name), *rest) for name, *rest in journal.plan()]
