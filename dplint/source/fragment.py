"""One block of the outline as a libcst tree, and the places of its nodes in the file."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from functools import cached_property

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from dplint.source import nodes
from dplint.source.outline import Block, without_lone_backslashes
from dplint.source.text import Position, Source, Span, UnreadableError

nodes.speed_up()


def parse(text: str) -> cst.Module:
    if "\f" in text:  # It starts the indent anew, which libcst does not know.
        text = re.sub(r"(?m)^[ \t\f]*\f", "", text)
    try:
        return cst.parse_module(without_lone_backslashes(text))
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError) as error:
        cause = getattr(error, "message", str(error)).split("\n")[0]
        row = re.search(r"(?:at|line) (\d+)(?::\d+)?: ", cause)
        raise UnreadableError(
            f"libcst cannot parse this code: {cause[row.end() if row else 0 :]}",
            Position(int(row[1]) if row else 1, 1),
        ) from error


class Fragment:
    """A block parsed alone. Each definition inside it is left as an empty function."""

    def __init__(self, source: Source, block: Block) -> None:
        self._source = source
        self._text = "if 1:\n" if block.indent else ""
        self._piece_starts: list[int] = []
        self._piece_origins: list[int] = []
        pieces, length, cursor = [self._text], len(self._text), block.start
        for child in (*block.children, None):
            kept = source.text[cursor : child.start if child else block.end]
            stub = f"{child.indent}def {child.name}():0\n" if child else "\n"
            self._piece_starts.append(length)
            self._piece_origins.append(cursor)
            pieces += (kept, stub)
            length += len(kept) + len(stub)
            cursor = child.end if child else cursor
        self._text = "".join(pieces)
        try:
            with nodes.unvalidated():
                self._tree = parse(self._text)
        except UnreadableError as error:
            lines = self._text.split("\n")[: error.position.row - 1]
            offset = min(sum(len(line) + 1 for line in lines), len(self._text) - 2)
            error.position = source.position(max(self._origin(offset), block.start))
            raise
        self.root: cst.CSTNode = self._tree if block.keyword == "module" else self._tree.body[0]
        if block.indent:
            self.root = cst.ensure_type(self.root, cst.If).body.body[0]

    def span(self, node: cst.CSTNode) -> Span:
        # libcst measures the code it would print, whose white space can differ from the file's.
        # Counting visible characters gives the same answer in both.
        printed = self._ranges[node]
        first = self._visible_before(printed.start)
        last = max(self._visible_before(printed.end) - 1, first)
        return Span(self._position(first, 0), self._position(last, 1))

    def _visible_before(self, position: CodePosition) -> int:
        printed, visible = self._printed
        return bisect_left(visible, printed.offset(Position(position.line, position.column + 1)))

    def _position(self, nth_visible: int, shift: int) -> Position:
        offset = self._visible[min(nth_visible, len(self._visible) - 1)]
        return self._source.position(self._origin(offset) + shift)

    def _origin(self, offset: int) -> int:
        piece = max(bisect_right(self._piece_starts, offset) - 1, 0)
        return self._piece_origins[piece] + offset - self._piece_starts[piece]

    @cached_property
    def _ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self._tree, unsafe_skip_copy=True).resolve(PositionProvider)

    @cached_property
    def _printed(self) -> tuple[Source, list[int]]:
        code = self._tree.code
        return Source(code), _visible_offsets(code)

    @cached_property
    def _visible(self) -> list[int]:
        return _visible_offsets(self._text)


def _visible_offsets(text: str) -> list[int]:
    return [match.start() for match in re.finditer(r"[^\s\\]", text)]
