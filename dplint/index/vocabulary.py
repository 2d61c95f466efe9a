"""The words of a file, in a form that is many times quicker to search than the file."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Only ASCII is the same in every encoding, so other words are found by a part of them.
_WORD_BYTES = bytes(
    byte if byte < 128 and (chr(byte).isalnum() or chr(byte) == "_") else 32 for byte in range(256)
)
_DEFINITIONS = (rb"def +(\w+)", rb"class +(\w+)", rb"self\.(\w+) *[=:]")


def vocabulary(data: bytes) -> bytes:
    """Each word once, between spaces."""
    return b" ".join((b"", *set(data.translate(_WORD_BYTES).split()), b""))


def search_key(text: str) -> bytes:
    """The longest part of `text` that a vocabulary can hold."""
    return max(text.encode().translate(_WORD_BYTES).split(), key=len, default=b"")


def has_word(words: bytes, word: str) -> bool:
    key = search_key(word)
    return not key or b" %b " % key in words


def defined_names(data: bytes) -> set[bytes]:
    """The names of functions and classes, and of the attributes that are set on `self`."""
    return set().union(*(re.findall(pattern, data) for pattern in _DEFINITIONS))


def found_in(data: bytes, parts: Iterable[bytes]) -> set[bytes]:
    """Those of the lower-case `parts` that `data` holds, in any case."""
    return set(filter(data.lower().__contains__, parts))
