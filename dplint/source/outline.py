"""A file's top-level definitions and methods, found without parsing.

libcst parses about 20,000 lines a second, so a definition is parsed only when a question
leads to it. The outline says where each one lies.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from operator import attrgetter

_NOT_CODE = re.compile(
    r"""
      \#[^\n]*
    | \"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*\"\"\"
    | '''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*"
    | '[^'\\\n]*(?:\\.[^'\\\n]*)*'
    | \\\n
    """,
    re.VERBOSE | re.DOTALL,
)
_LONE_BACKSLASH = re.compile(r"(?m)^[ \t]*\\$")
_FORMATTED = re.compile(r"[fF][rR]?$")
_FIELD_WITH_CALL = re.compile(r"\{[^{}(\n]*\([^{}\n]*\}")
_NOT_OF_A_CALL = re.compile(r"[^\w.(),=]")
_OPEN_OR_CLOSE = bytes.maketrans(b"[{", b"((")
NO_BRACKET = bytes(byte for byte in range(256) if byte not in b"([{}])")
_BARE_DECORATOR = re.compile(r"@(?:\w+\.)*(\w+)")
_FIRST_PARAMETER = re.compile(r"\(\s*(\w+)\s*[,:)]")
_DEFINITION = re.compile(r"([ \t]*)(?:async\s+)?(def|class)\s+([^\s(:\[]+)")


class Block:
    """Whole lines that hold one definition with its decorators, or a whole file.

    `code` is the result of `code_only` for the file. `header` is the start of the definition.
    """

    def __init__(self, code: str, start: int, end: int, header: re.Match[str] | None) -> None:
        self.code, self.start, self.end = code, start, end
        self._header = header
        self.indent, self.keyword, self.name = header.groups() if header else ("", "module", "")
        self._mentions: dict[str, bool] = {}
        self._searches: dict[str, tuple[bool, list[int]]] = {}

    @cached_property
    def children(self) -> list[Block]:
        """Text that may have misled the scan stays in one piece."""
        code = self.code
        if self._header is None:
            trusted = not any(mark in code for mark in "\"'\f") and _depth(code) == 0
            return _definitions(code, 0, self.end, "") if trusted else []
        if self.keyword != "class":
            return []
        lines = _logical_lines(code, self._header.start(), self.end, _indents(r"[ \t]*"))
        first = next(lines, None)
        return _definitions(code, first.start() + 1, self.end, first[0][1:]) if first else []

    @property
    def decorators(self) -> list[str] | None:
        """The last word of each. None unless all are bare names."""
        before = self.code[self.start : self._header.start() if self._header else 0].split()
        found = [match[1] for each in before if (match := _BARE_DECORATOR.fullmatch(each))]
        return found if len(found) == len(before) else None

    @property
    def first_parameter(self) -> str | None:
        """The name of a function's first, if it is positional and plainly written."""
        match = self._header and _FIRST_PARAMETER.match(self.code, self._header.end())
        return match[1] if match else None

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        found = self._mentions.get(pattern.pattern)
        if found is None:
            found = pattern.search(self.code, self.start, self.end) is not None
            self._mentions[pattern.pattern] = found
        return found

    def search(self, pattern: re.Pattern[str]) -> tuple[bool, list[int]]:
        """Whether there is a match outside the children, and the children in which one starts."""
        if pattern.pattern not in self._searches:
            self._searches[pattern.pattern] = self._search(pattern)
        return self._searches[pattern.pattern]

    def _search(self, pattern: re.Pattern[str]) -> tuple[bool, list[int]]:
        children = self.children
        if not children:
            return self.mentions(pattern), []
        is_own, found, position = False, [], self.start
        while position < self.end and (match := pattern.search(self.code, position, self.end)):
            at = bisect_right(children, match.start(), key=attrgetter("end"))
            child = children[at] if at < len(children) else None
            if child and child.start <= match.start():
                found.append(at)
                position = child.end
            else:
                position = child.start if child else self.end
                is_own = is_own or bool(pattern.search(self.code, match.start(), position))
        return is_own, found


def outline(code: str) -> Block:
    return Block(code, 0, len(code), None)


def comments(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _NOT_CODE.finditer(text) if match[0][0] == "#")


def code_only(text: str) -> str:
    """The text at the same offsets, with comments blanked and each string turned into `0`.

    The calls inside an f-string stay.
    """
    return _NOT_CODE.sub(_blank, text)


def without_text(text: str) -> str:
    """Quicker than `code_only`, where the offsets do not matter."""
    return _NOT_CODE.sub(" ", text)


def without_lone_backslashes(text: str) -> str:
    """A backslash that has a line to itself, before a statement, makes a blank line."""
    if "\\\n" not in text or not _LONE_BACKSLASH.search(text):
        return text
    return _NOT_CODE.sub(lambda match: " \n" if _is_lone_backslash(match) else match[0], text)


def _is_lone_backslash(match: re.Match[str]) -> bool:
    if match[0][0] != "\\":
        return False
    text = match.string
    line = text.rfind("\n", 0, match.start()) + 1
    return not text[line : match.start()].strip() and not text.endswith("\\\n", 0, line)


def in_code(text: str, parts: Iterable[str]) -> set[str]:
    """Those of the lower-case `parts` that stand outside comments and strings, in any case."""
    lowered = text.lower()
    present = [part for part in parts if part in lowered]
    code = without_text(lowered) if present else ""
    return {part for part in present if part in code}


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] in "#\\":
        return " \n" if _is_lone_backslash(match) else " " * len(text)
    blanked, start = "0".ljust(len(text)), match.start()
    if "(" in text and _FORMATTED.search(match.string, max(start - 2, 0), start):
        for field in _FIELD_WITH_CALL.finditer(text):
            if field[0].count("(") == field[0].count(")"):
                kept = _NOT_OF_A_CALL.sub(" ", field[0])
                blanked = blanked[: field.start()] + kept + blanked[field.end() :]
    return blanked


def _definitions(code: str, start: int, end: int, indent: str) -> list[Block]:
    lines = _logical_lines(code, start, end, _indents(re.escape(indent)))
    starts = [line.start() + 1 for line in lines]
    if code[start + len(indent) : start + len(indent) + 1].strip():
        starts.insert(0, start)
    found, first_decorator = [], None
    for here, following in pairwise([*starts, end]):
        if code[here + len(indent)] == "@":
            first_decorator = here if first_decorator is None else first_decorator
            continue
        if header := _DEFINITION.match(code, here):
            begin = here if first_decorator is None else first_decorator
            found.append(Block(code, begin, following, header))
        first_decorator = None
    return found


def _logical_lines(
    code: str, start: int, end: int, indents: re.Pattern[str]
) -> Iterator[re.Match[str]]:
    """The line feed and the indent before each statement that starts after `start`."""
    depth, counted = 0, start
    for line in indents.finditer(code, start, end):
        depth += _depth(code[counted : line.start()])
        counted = line.start()
        if depth == 0:
            yield line


@cache
def _indents(indent: str) -> re.Pattern[str]:
    return re.compile(rf"\n{indent}(?=\S)")  # `^` would be tried at every character.


def _depth(code: str) -> int:
    brackets = code.encode("utf-8", "replace").translate(_OPEN_OR_CLOSE, NO_BRACKET)
    return 2 * brackets.count(b"(") - len(brackets)
