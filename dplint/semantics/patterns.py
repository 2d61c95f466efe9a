"""Searches that tell, without parsing, whether code may use a name.

Each starts with literal text, which `re` finds many times faster than a word boundary.
"""

from __future__ import annotations

import re
from functools import cache

# `\w` and `\b` know nothing of combining marks, which names may hold.
_NAME = r"[\w\x80-\U0010ffff]+"
_END = r"(?!\w)"
_STORE = r"\s*(?:[,:)][^=\n]*|[-+*/|]+)?=(?!=)"
ANY_STORE = re.compile(rf"\.({_NAME})(?={_STORE})")


def followed_by(ending: str, *names: str) -> str:
    """The text of a pattern for any of the words, and then `ending`."""
    return "|".join(rf"{name}(?<!\w{name}){ending}" for name in map(re.escape, names))


@cache
def word_pattern(*names: str) -> re.Pattern[str]:
    return re.compile(followed_by(_END, *names))


@cache
def use_pattern(*names: str) -> re.Pattern[str]:
    """Leaves out the definition of a name, and most imports of it."""
    before = (r"\w", "def ", "class ", "import ")
    uses = (
        name + _END + "".join(f"(?<!{b}{name})" for b in before) for name in map(re.escape, names)
    )
    return re.compile("|".join(uses))


@cache
def attribute_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"\.{re.escape(name)}{_END}")


@cache
def own_call_pattern(self_name: str) -> re.Pattern[str]:
    """`self.method(...)`, or a call of a base's method."""
    return re.compile(rf"{re.escape(self_name)}[\s)]*\.\s*{_NAME}[\s)]*\(|super|\.\s*__init__")


@cache
def store_pattern(name: str) -> re.Pattern[str]:
    """An assignment to an attribute, also an annotated, augmented or unpacking one."""
    return re.compile(rf"\.{re.escape(name)}{_STORE}")


@cache
def filling_pattern(name: str) -> re.Pattern[str]:
    """A store into a dict, or into one inside it."""
    return re.compile(
        followed_by(r"(?:\[[^=\n]*\]\s*=(?!=)|[^=\n]*\.(?:setdefault|update)\()", name)
    )


@cache
def heir_pattern(*names: str) -> re.Pattern[str]:
    """The header of a class that has one of the names among its bases."""
    return re.compile(rf"class\s+\w+[^:(]*\([^:]*\b(?:{'|'.join(map(re.escape, names))}){_END}")
