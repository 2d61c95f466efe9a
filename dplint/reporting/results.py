"""What checking one file gave, as plain data that can pass between processes or be stored."""

from __future__ import annotations

from typing import NamedTuple

from dplint.reporting.findings import Finding, Place
from dplint.source.edits import Edit


class Suppressed(NamedTuple):
    """A finding that comments hide, and where those comments are."""

    code: str
    place: Place
    comments: tuple[Place, ...]


class Doubt(NamedTuple):
    """A selector in a comment, which is needless unless the comment hides one of `codes`.

    There are no `codes` where it is mistyped, and `mistake` then says what is wrong.
    """

    selector: str
    codes: frozenset[str]
    mistake: str = ""


class Comment(NamedTuple):
    """A suppression comment, with what it takes to judge it and to edit it."""

    place: Place
    word: str
    selectors: tuple[str, ...]
    doubts: tuple[Doubt, ...]
    removal: Edit


class FileResult(NamedTuple):
    """`findings` and `suppressed` start from the file and may lie in any other."""

    findings: tuple[Finding, ...] = ()
    suppressed: tuple[Suppressed, ...] = ()
    comments: tuple[Comment, ...] = ()
    unread: tuple[tuple[Place, str], ...] = ()
    """The configs whose values were left unknown, and why."""
