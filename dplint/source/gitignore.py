"""Reads `.gitignore` where git cannot be asked.

git matches a pattern against one entry at a time. pathspec also lets it match all that lies under
that entry, which gives wrong answers for a list of what is allowed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dplint.source.reading import read_bytes
from dplint.source.text import UnreadableError

_TOKEN = r"(?s)(?<![^/])\*{2,}(?:/|\Z)|\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|."
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool
    only_folders: bool


class Ignores(NamedTuple):
    """The patterns of a folder and of those above it. The last that matches decides."""

    files: tuple[tuple[str, tuple[_Pattern, ...]], ...] = ()

    def plus(self, folder: Path, name: str = ".gitignore") -> Ignores:
        try:
            text = read_bytes(folder / name).decode("utf-8-sig", "surrogateescape")
        except UnreadableError:
            return self
        prefix = str(folder).removesuffix(os.sep) + os.sep
        return Ignores(((prefix, tuple(_patterns(text))[::-1]), *self.files))

    def hides(self, path: str, is_folder: bool) -> bool:
        """No folder above `path` may be hidden."""
        for prefix, patterns in self.files:
            inside = path.removeprefix(prefix).replace(os.sep, "/")
            for regex, ignores, only_folders in patterns:
                if (is_folder or not only_folders) and regex.fullmatch(inside):
                    return ignores
        return False


def _patterns(text: str) -> Iterator[_Pattern]:
    for line in text.split("\n"):
        line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
        glob = line.removeprefix("!").removesuffix("/")
        if not glob or line.startswith("#"):
            continue
        tokens = re.findall(_TOKEN, glob.removeprefix("/") if "/" in glob else f"**/{glob}")
        with suppress(re.error, KeyError):  # To git, a malformed pattern matches nothing.
            regex = re.compile("".join(map(_regex, tokens)), re.DOTALL)
            yield _Pattern(regex, not line.startswith("!"), line.endswith("/"))


def _regex(token: str) -> str:
    if token in ("[", "\\"):
        raise re.error("nothing follows")
    if token.startswith("["):
        is_negated = token[1] in "!^"
        members = re.sub(r"\[:(\w+):\]|\\?([^-])", _member, token[1 + is_negated : -1])
        return f"(?!/)[{'^' * is_negated}{members}]"
    if token.startswith("**"):
        return "(?:.*/)?" if token.endswith("/") else ".*"
    return {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token[-1]))


def _member(found: re.Match[str]) -> str:
    return _CLASSES[found[1]] if found[1] else re.escape(found[2])
