"""One module as text: its definitions, its imports, and where it has a name."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from dplint.libraries.loops import TRAINING_CODE
from dplint.source.outline import Block, code_only, outline

_IMPORT = re.compile(
    r"(?:from\b([ \t.]*(?:\w[\w.]*[ \t]+)?))?import\b(?<!\wimport)(?:\s*\(([^)]*)\)|([^\n;]*))"
)
_MAIN = re.compile(r"(?m)^if\b.*\b__name__ *==.*(?:\n(?!\S).*)*")
_ACTS = re.compile(
    r"(?m)\b__name__ *(?:==|in\b)|^(?:for|while|with|_base_)\b|^try:(?!\s+(?:import|from) )"
    r"|^(?!sys\.path|warnings\.|cv2\.|matplotlib\.|[\w.]*seed\()[\w.]+\(|^@\S*(?i:regist)"
)
_DATA_CLASS = re.compile(r"def __getitem__|class \w*(?:Dataset|Loader)")
_WORKS = re.compile(r"\b(?:main|run|train\w*|save\w*|dump|parse_args)\(|\bargv\b")
_EXPORTS = re.compile(r"__all__[^\])]*")
_SHOWN = re.compile(r"\Z|\s*(?:print|raise|assert|log\w*\.\w+)\b")
_STRING = re.compile(r"""(["'])((?:[\w./]+:)?[\w./]+)\1""")
_READS_ITSELF = re.compile(r"\b(?:globals\(|locals\(\)[.\[]|sys\.modules\[)|(?<![\w.])eval\(")


class Import(NamedTuple):
    """`member` is empty for `import module`. `bound` is what the code then calls it."""

    module: str
    member: str
    bound: str
    offset: int


class ModuleText:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def code(self) -> str:
        return code_only(self.text)

    @cached_property
    def definitions(self) -> list[Block]:
        return outline(self.code).children

    @cached_property
    def imports(self) -> list[Import]:
        found = []
        for statement in _IMPORT.finditer(self.code):
            source = "".join((statement[1] or "").split())
            for words in map(str.split, (statement[2] or statement[3] or "").split(",")):
                if words:
                    names = (source, words[0]) if source else (words[0], "")
                    found.append(Import(*names, words[-1], statement.start()))
        return found

    @cached_property
    def demo(self) -> range:
        """Under `if __name__ == "__main__"`, in a module that only provides data."""
        block = _MAIN.search(self.code)
        if not block or _WORKS.search(block[0]) or not _DATA_CLASS.search(self.code):
            return range(0)
        return range(0) if self.trains or ".eval(" in self.code else range(*block.span())

    @cached_property
    def trains(self) -> bool:
        return bool(TRAINING_CODE.search(self.text) and TRAINING_CODE.search(self.code))

    @cached_property
    def acts(self) -> bool:
        """Whether it does more than define things, as a script does."""
        return any(each.start() not in self.demo for each in _ACTS.finditer(self.code))

    @cached_property
    def reads_itself(self) -> bool:
        """Whether it may look up its own names by strings."""
        return bool(_READS_ITSELF.search(self.code))

    def uses(self, name: str, *, as_attribute: bool = False) -> Iterator[re.Match[str]]:
        """Where the code has the name, other than to import or define it."""
        if name in self.text:
            word = re.escape(name)
            before = rf"(?<=\.{word})" if as_attribute else rf"(?<![\w.]{word})"
            pattern = rf"{word}{before}(?<!def {word})(?<!class {word})(?!\w)"
            yield from re.finditer(pattern, self._without_imports)

    def strings(self, word: str) -> Iterator[tuple[int, str]]:
        """Those that are a name or a path with `word`, and that the code keeps or passes on."""
        if word not in self.text:
            return
        exports = [range(*each.span()) for each in _EXPORTS.finditer(self.code)]
        for found in _STRING.finditer(self.text):
            at = found.start()
            if word in found[2] and self.code[at] == "0" and not any(at in e for e in exports):
                line = self.code[self.code.rfind("\n", 0, at) + 1 : at]
                if not _SHOWN.match(line):
                    yield at, found[2]

    def offset_of(self, row: int) -> int:
        return sum(len(each) + 1 for each in self.text.split("\n")[: row - 1])

    @cached_property
    def _without_imports(self) -> str:
        return _IMPORT.sub(lambda each: " " * len(each[0]), self.code)


def block_at(blocks: list[Block], offset: int) -> Block | None:
    at = bisect_right(blocks, offset, key=attrgetter("end"))
    return blocks[at] if at < len(blocks) and blocks[at].start <= offset else None


def bases_of(block: Block) -> range:
    """Where a class lists them."""
    header = re.compile(r"class\s+\w+\s*(\([^:]*)?").search(block.code, block.start, block.end)
    return range(*header.span(1)) if header and block.keyword == "class" else range(0)
