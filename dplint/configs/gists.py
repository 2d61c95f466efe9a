"""What is left of a config's text when only some keys matter.

Files with one gist have the same values at those keys, so only one of them has to be parsed.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from dplint.configs.nodes import Node

_COMMENT = re.compile(r"\s*(#(?!.*@package).*)?")
_ONE_LINE_ENTRY = re.compile(r"""\s*["']?[\w.\-]+["']?(: |\s*=)\s*[^\s#&|>][^&]*""")
_COUNT = re.compile(r"(?<=[:=] )([2-9]|[1-9][0-9]+)(?=\s*(?:[,}#]|$))")
_WORD = re.compile(r"[\w\-]+")


class Gists:
    def __init__(self, keys: Iterable[Hashable]) -> None:
        self._words = {word for key in keys for word in _WORD.findall(str(key))}
        self._lines: dict[str, str] = {}
        # Most lines go in one quick pass: those with one other key, and a word or a number.
        kept = "|".join(map(re.escape, sorted(self._words)))
        self._simple = re.compile(rf"\n *(?!(?:{kept}):)\w+: [\w./\-]+(?=\n)")

    def of(self, text: str) -> str:
        known = self._lines
        return "".join(
            [
                known[each] if each in known else self._kept(each)
                for each in self._simple.sub("", text).split("\n")
            ]
        )

    def _kept(self, line: str) -> str:
        is_closed = line.count("{") + line.count("[") == line.count("}") + line.count("]")
        keys = line if "," in line or "{" in line else re.split("[:=]", line)[0]
        is_entry = is_closed and _ONE_LINE_ENTRY.fullmatch(line)
        is_other = is_entry and self._words.isdisjoint(_WORD.findall(keys))
        kept = "" if is_other or _COMMENT.fullmatch(line) else _COUNT.sub("2", line) + "\n"
        return self._lines.setdefault(line, kept)


def kind_of(node: Node | None) -> Hashable:
    """What no check tells apart is one kind: counts above one, fractions, and paths."""
    if node is None:
        return None
    value = node.value
    if not node.is_scalar or isinstance(value, float) or (isinstance(value, str) and "/" in value):
        return type(value).__name__
    if type(value) is not int:
        return (repr(value),)
    return min(value, 2)
