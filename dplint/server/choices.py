"""What the user can choose to do about a finding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from dplint.configs.files import parsed
from dplint.configs.nodes import Node
from dplint.reporting.findings import Finding, Place
from dplint.reporting.suppressions import IGNORE
from dplint.reporting.unused import UNUSED_SUPPRESSION
from dplint.rule import UNREADABLE_FILE
from dplint.source.config_text import is_data
from dplint.source.edits import Edit, Fix, NoFixError
from dplint.source.outline import code_only
from dplint.source.text import Position, Source, Span, UnreadableError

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
    if _place_for_a_comment(finding) and code not in (UNREADABLE_FILE, UNUSED_SUPPRESSION):
        yield Offer("suppress", f"{code}: Suppress this finding")


def _title(code: str, fix: Fix) -> str:
    action = fix.message + " (imports dplint_runtime)" * bool(fix.runtime_names)
    if fix.guesses:
        return f"{code} (unsafe): {action}, assuming that {'; '.join(fix.shown_guesses)}"
    return f"{code}: {action}"


def chosen_fix(finding: Finding, choice: Choice, read: Callable[[Path], Source]) -> Fix:
    if choice == "suppress" and (place := _place_for_a_comment(finding)):
        comment = f"# dplint: {IGNORE}[{finding.code}]"
        return Fix("Suppress this finding", (_commented(place, read(place.path), comment),))
    fix = finding.fix.plain if finding.fix and choice == "plain fix" else finding.fix
    if fix is None:
        raise NoFixError(finding.why_unfixed)
    return fix


def _place_for_a_comment(finding: Finding) -> Place | None:
    """For a finding in JSON, it is the code where the setting takes effect."""
    if finding.place.path.suffix not in _WITHOUT_COMMENTS:
        return finding.place
    return next((place for place, _ in finding.related if not is_data(place.path)), None)


def _commented(place: Place, source: Source, comment: str) -> Edit:
    """On a line of its own, where no formatter can part it from the finding."""
    path, (start, _), _, cell = place
    row = start.row + next((each.row - 1 for each in source.cells if each.number == cell), 0)
    if row > len(source.lines):
        raise NoFixError(CHANGED)
    if not is_data(path):
        # No comment can stand inside a string or after a backslash.
        offset = code_only(source.text).rfind("\n", 0, source.offset(Position(row, 1))) + 1
        row = source.position(offset).row
    line, here = source.saved_lines[row - 1], Position(row, 1)
    above = here, f"{line.removesuffix(line.lstrip())}{comment}\n"
    behind = Position(row, len(line) + 1), f"  {comment}"
    for at, text in (above, behind):
        if not is_data(path) or _keeps_values(path, source, at, text):
            return Edit.within(path, source, Span(at, at), text)
    raise NoFixError("a comment there would become part of a value")


def _keeps_values(path: Path, source: Source, at: Position, comment: str) -> bool:
    old, offset = source.text, source.offset(at)
    with suppress(UnreadableError):
        new = old[:offset] + comment + old[offset:]
        return _values(parsed(path, old)) == _values(parsed(path, new))
    return False


def _values(node: Node) -> object:
    children = ((key, node.get(key)) for key in node.keys())  # noqa: SIM118
    return repr(node.value) if node.is_scalar else [(k, n and _values(n)) for k, n in children]
