"""A fix as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dplint.source.text import Source, Span


class NoFixError(Exception):
    """A finding is left as it is. The message completes "not fixed, because ..."."""


class Splice(NamedTuple):
    """An edit of a file's whole text, which for a notebook joins its cells."""

    span: Span
    content: str


class Edit(NamedTuple):
    """`content` takes the place of `span`. Its lines end in line feeds, whatever the file's do."""

    path: Path
    span: Span
    content: str
    checksum: int
    """Of the text that the edit was made for."""
    cell: int | None = None
    """In a notebook, the rows count from the top of this cell."""

    @classmethod
    def within(cls, path: Path, source: Source, span: Span, content: str) -> Edit:
        cell, span = source.in_cell(span)
        return cls(path, span, content, source.checksum, cell)


class Fix(NamedTuple):
    """A fix is unsafe if it has `guesses`, each of which completes "assuming that ..."."""

    message: str
    edits: tuple[Edit, ...]
    guesses: tuple[str, ...] = ()
    runtime_names: tuple[str, ...] = ()
    """What the new code imports from `dplint_runtime`."""
    plain: Fix | None = None
    """The same without the runtime, where there is such a fix."""

    @property
    def paths(self) -> set[Path]:
        return {edit.path for edit in self.edits}

    @property
    def shown_guesses(self) -> tuple[str, ...]:
        """At most three clauses, of which the last may stand for all the others."""
        if len(self.guesses) <= 3:
            return self.guesses
        rest = f"{len(self.guesses) - 2} more conditions hold, which the JSON output lists"
        return (*self.guesses[:2], rest)

    @classmethod
    def joined(cls, fixes: Sequence[Fix]) -> Fix:
        """One fix that does all that the given ones do."""
        edits = dict.fromkeys(edit for fix in fixes for edit in fix.edits)
        guesses = dict.fromkeys(guess for fix in fixes for guess in fix.guesses)
        names = tuple(dict.fromkeys(name for fix in fixes for name in fix.runtime_names))
        forms = [form for fix in fixes if (form := fix.plain if fix.runtime_names else fix)]
        plain = cls.joined(forms) if names and len(forms) == len(fixes) else None
        return cls(fixes[0].message, in_order(edits), tuple(guesses), names, plain)

    def or_else(self, plain: Callable[[], Fix]) -> Fix:
        try:
            return self._replace(plain=plain())
        except NoFixError:
            return self


def in_order(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """Insertions at one place keep the order in which they were made."""
    ordered = sorted(edits, key=lambda edit: (edit.path, edit.cell or 0, edit.span))
    for first, second in pairwise(ordered):
        if (first.path, first.cell) == (
            second.path,
            second.cell,
        ) and first.span.end > second.span.start:
            raise NoFixError("the changes that it needs overlap")
    return tuple(ordered)
