"""What the user can choose to do about a finding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dplint.reporting.findings import Finding
from dplint.reporting.suppressions import IGNORE
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.rule import UNREADABLE_FILE
from dplint.source.config_text import is_data
from dplint.source.edits import Edit, Fix, NoFixError
from dplint.source.outline import code_only
from dplint.source.text import Position, Source, Span

Choice = Literal["fix", "plain fix", "suppress"]
CHANGED = "the code has changed since it was checked"
_WITHOUT_COMMENTS = (".json",)


class Offer(NamedTuple):
    choice: Choice
    title: str
    is_preferred: bool = False
    """An editor may apply this one without showing its title."""


def offers(finding: Finding) -> Iterator[Offer]:
    code, fix = finding.code, finding.fix
    if fix and not finding.why_unfixed:
        yield Offer("fix", _title(code, fix), not fix.guesses)
        if fix.plain:
            yield Offer("plain fix", _title(code, fix.plain))
    has_comments = finding.place.path.suffix not in _WITHOUT_COMMENTS
    if has_comments and code not in (UNREADABLE_FILE, UNUSED_SUPPRESSION):
        yield Offer("suppress", f"{code}: Suppress this finding")


def _title(code: str, fix: Fix) -> str:
    action = fix.message + " (imports dplint_runtime)" * bool(fix.runtime_names)
    if fix.guesses:
        return f"{code} (unsafe): {action}, assuming that {'; '.join(fix.guesses)}"
    return f"{code}: {action}"


def chosen_fix(finding: Finding, choice: Choice, source: Source) -> Fix:
    """`source` is that of the finding's file."""
    if choice == "suppress":
        return _suppression(finding, source)
    fix = finding.fix.plain if finding.fix and choice == "plain fix" else finding.fix
    if fix is None:
        raise NoFixError(finding.why_unfixed)
    return fix


def _suppression(finding: Finding, source: Source) -> Fix:
    """On a line of its own, where no formatter can part it from the finding."""
    path, (start, _), _, cell = finding.place
    row = start.row + next((each.row - 1 for each in source.cells if each.number == cell), 0)
    if row > len(source.lines):
        raise NoFixError(CHANGED)
    if not is_data(path):
        # No comment can stand inside a string or after a backslash.
        offset = code_only(source.text).rfind("\n", 0, source.offset(Position(row, 1))) + 1
        row = source.position(offset).row
    line, here = source.saved_lines[row - 1], Position(row, 1)
    comment = f"{line.removesuffix(line.lstrip())}# dplint: {IGNORE}[{finding.code}]\n"
    return Fix("Suppress this finding", (Edit.within(path, source, Span(here, here), comment),))
