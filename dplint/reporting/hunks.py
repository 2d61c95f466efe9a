"""The hunks of a unified diff, kept small in long files whose lines repeat."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

# Matching on every line takes quadratic time or worse.
_MOST_LINES_REMATCHED = 1000

_Opcode = tuple[Literal["replace", "delete", "insert", "equal"], int, int, int, int]


class _Matcher(SequenceMatcher[str]):
    """For speed, difflib starts no match at a frequent line.

    It therefore replaces all that lies between two changes if only such lines do. Those
    stretches are matched again without the shortcut.
    """

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_opcodes(self) -> list[_Opcode]:
        return [finer for each in super().get_opcodes() for finer in self._rematched(each)]

    def _rematched(self, opcode: _Opcode) -> list[_Opcode]:
        tag, old_start, old_end, new_start, new_end = opcode
        old, new = self._old[old_start:old_end], self._new[new_start:new_end]
        if tag != "replace" or max(len(old), len(new)) > _MOST_LINES_REMATCHED:
            return [opcode]
        return [
            (tag, old_start + i1, old_start + i2, new_start + j1, new_start + j2)
            for tag, i1, i2, j1, j2 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        ]


def hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The lines that follow the two file names."""
    for group in _Matcher(old, new).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    """An empty range is named by the line before it."""
    if end - start == 1:
        return f"{end}"
    return f"{start + 1},{end - start}" if end > start else f"{start},0"
