"""One file of a project, as text that is parsed piece by piece."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from dplint.semantics.scopes import Scope
from dplint.source.outline import code_only, outline
from dplint.source.text import Source

_FUNCTION = re.compile(r"def (\w+)")
_ALIAS = re.compile(r" as\s+(\w+)")


class Module:
    """`on_parse` is told the length of each piece of text that is parsed."""

    def __init__(self, path: Path, source: Source, on_parse: Callable[[int], None]) -> None:
        self.path = path
        self.source = source
        self.code = code_only(source.text)
        self.on_parse = on_parse
        self.scopes: list[Scope] = []

    def release(self) -> None:
        """Take the cycles apart, so that the trees are freed without a search for garbage."""
        for each in (*self.scopes, self):
            vars(each).clear()

    @cached_property
    def scope(self) -> Scope:
        return Scope(self, None, outline(self.code))

    @cached_property
    def function_names(self) -> set[str]:
        return set(_FUNCTION.findall(self.code))

    def names_for(self, name: str) -> tuple[str, ...]:
        """`name`, and the aliases under which the module may import it."""
        return (name, *(alias for original, alias in self.aliases if original == name))

    @cached_property
    def aliases(self) -> list[tuple[str, str]]:
        found = _ALIAS.finditer(self.code)
        before = ((self.code[max(each.start() - 80, 0) : each.start()], each[1]) for each in found)
        return [(re.split(r"\W", text.rstrip())[-1], alias) for text, alias in before]

    def __repr__(self) -> str:
        return self.path.name
