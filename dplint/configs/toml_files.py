"""Reads TOML. Its parser tells no lines, so the keys are looked for in the text."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any

from dplint.configs.nodes import MOST_LEVELS, KeyPath, Mark, Node, Place, holding, refusal, too_deep
from dplint.settings.config import parsed_toml

_LINE = re.compile(r"""[ \t]*(?P<whole>(?P<table>\[\[?)?(?P<key>[\w.\-"' \t]+)[\]=][^#]*)""")
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]{{1,200}}){{{MOST_LEVELS}}}")
"""The parser's memory grows with the square of the number of a key's parts."""


def read_toml(text: str, file: Path) -> Node:
    if _LONG_KEY.search(text):
        raise too_deep(None)
    try:
        return _node(parsed_toml(text), (), _places(text, file), Place(file))
    except ValueError as error:
        raise refusal(f"It is not valid: {error}", None) from error


def _node(value: Any, path: KeyPath, places: dict[KeyPath, Place], outer: Place) -> Node:
    place = places.get(path, outer)
    if len(path) > MOST_LEVELS:
        raise too_deep(place)
    if isinstance(value, dict):
        return holding({k: _node(v, (*path, k), places, place) for k, v in value.items()}, place)
    if isinstance(value, list):
        return holding([_node(v, (*path, k), places, place) for k, v in enumerate(value)], place)
    return Node(value if isinstance(value, str | int | float) else Mark.UNKNOWN, place)


def _places(text: str, file: Path) -> dict[KeyPath, Place]:
    found: dict[KeyPath, Place] = {}
    table: KeyPath = ()
    repeats: Counter[KeyPath] = Counter()
    for row, line in enumerate(text.split("\n"), 1):
        if match := _LINE.match(line):
            path: KeyPath = tuple(part.strip("\"' \t") for part in match["key"].split("."))
            if match["table"] == "[[":
                repeats[path] += 1
                path = (*path, repeats[path] - 1)
            table, path = (path, path) if match["table"] else (table, table + path)
            column = match.start("whole") + 1
            found.setdefault(path, Place(file, row, column, column + len(match["whole"].rstrip())))
    return found
