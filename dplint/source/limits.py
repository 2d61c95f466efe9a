"""How large and how deep a file may be. Past these, the parser could run out of stack."""

from __future__ import annotations

import re
from itertools import accumulate

from dplint.source.outline import NO_BRACKET, code_only
from dplint.source.text import Source, UnreadableError

MOST_CODE_BYTES = 10 * 10**6
MOST_NOTEBOOK_BYTES = 500 * 10**6
MOST_BRACKETS = 200  # As in CPython.
MOST_INDENTS = 100  # As in CPython, where the margin counts as one.
MOST_OPERATORS = 20_000
MOST_BRANCHES = 2_500

_OPERATOR = r"[-+*/%@&|^~.]|<<|>>|\b(?:and|or|not|if|for|lambda|await)\b"
_TOKEN = rf"{_OPERATOR}|[\n,;()\[\]{{}}]"
_LINE = re.compile(r"([ \t\f]*)(\S\w*)")
_STEPS = bytes(1 if byte in b"([{" else 255 for byte in range(256))
_NO_OPERATOR = bytes(byte for byte in range(256) if byte not in b"-+*/%@&|^~.<>([{")
_OPERATOR_WORDS = (b"and", b"or", b"not", b"if", b"lambda", b"await")


def require_size(size: int, limit: int = MOST_CODE_BYTES) -> None:
    if size > limit:
        raise UnreadableError(f"The file is over the size limit of {limit // 10**6} MB")


def require_shallow(source: Source, code: str | None = None) -> None:
    """`code` is the result of `code_only`, if the caller has it."""
    code = code_only(source.text) if code is None else code
    if _may_be_deep(code) and (excess := _first_excess(code)):
        offset, cause = excess
        raise UnreadableError(cause, source.position(offset))


def _may_be_deep(code: str) -> bool:
    """Nearly every file is cleared here, at a fraction of the cost of `_first_excess`."""
    data = code.encode("utf-8", "replace")
    # No expression reaches past a `def`.
    stretches = (each for each in re.split(rb"def (?<!\wdef )", data) if len(each) > MOST_OPERATORS)
    steps = memoryview(data.translate(_STEPS, NO_BRACKET)).cast("b")
    return (
        any(_most_operators(each) > MOST_OPERATORS for each in stretches)
        or max(accumulate(steps), default=0) > MOST_BRACKETS
        or code.count("elif") >= MOST_BRANCHES
        or re.search(rf"\n[ \t]{{{MOST_INDENTS},}}[^\s0]", code) is not None
    )


def _most_operators(code: bytes) -> int:
    return len(code.translate(None, _NO_OPERATOR)) + sum(map(code.count, _OPERATOR_WORDS))


class _Block:
    def __init__(self, indent: int) -> None:
        self.indent, self.branches = indent, 0


def _first_excess(code: str) -> tuple[int, str] | None:
    operators = [0]  # Of the open expression, outside and then inside each open bracket.
    blocks = [_Block(0)]
    for token in re.finditer(_TOKEN, code):
        text = token[0]
        if text in "([{":
            operators[-1] += 1
            operators.append(operators[-1])
        elif text in ")]}":
            del operators[max(len(operators) - 1, 1) :]
        elif text in ",;":
            operators[-1] = operators[-2] if len(operators) > 1 else 0
        elif text != "\n":
            operators[-1] += 1
        elif len(operators) == 1:
            operators[0] = 0
            if (line := _LINE.match(code, token.end())) and (cause := _enter(line, blocks)):
                return line.start(2), cause
        if len(operators) > MOST_BRACKETS + 1:
            return token.start(), f"Brackets nest past the limit of {MOST_BRACKETS} levels"
        if operators[-1] > MOST_OPERATORS:
            return token.start(), f"An expression is over the limit of {MOST_OPERATORS:,} operators"
    return None


def _enter(line: re.Match[str], blocks: list[_Block]) -> str:
    """Note a new statement, and say which limit it passes, if any."""
    indent = len(line[1].rpartition("\f")[2].expandtabs())
    while blocks[-1].indent > indent:
        blocks.pop()
    if blocks[-1].indent < indent:
        blocks.append(_Block(indent))
    blocks[-1].branches = blocks[-1].branches + 1 if line[2] == "elif" else 1
    if len(blocks) > MOST_INDENTS:
        return f"Blocks nest past the limit of {MOST_INDENTS} levels"
    if blocks[-1].branches > MOST_BRANCHES:
        return f"An `if` is over the limit of {MOST_BRANCHES:,} branches"
    return ""
