"""The words of a file, in a form that is many times quicker to search than the file."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dplint.source.outline import code_only

# Only ASCII is the same in every encoding, so other words are found by a part of them.
_WORD_BYTES = bytes(
    byte if byte < 128 and (chr(byte).isalnum() or chr(byte) == "_") else 32 for byte in range(256)
)
_DEFINITIONS = (r"def +(\w+)", r"class +(\w+)", r"self\.(\w+) *[=:]")
_KEY = re.compile(r"""["'](\w+)["']\s*[]:]""")


def vocabulary(data: bytes) -> bytes:
    """Each word once, between spaces."""
    return b" ".join((b"", *set(data.translate(_WORD_BYTES).split()), b""))


def code_vocabulary(text: str) -> bytes:
    """Without comments and strings, but with the keys of dicts, which stand for keywords."""
    code = code_only(text)
    keys = (each[1] for each in _KEY.finditer(text) if code[each.start()] == "0")
    return vocabulary(" ".join((code, *keys)).encode())


def search_key(text: str) -> bytes:
    """The longest part of `text` that a vocabulary can hold."""
    return max(text.encode().translate(_WORD_BYTES).split(), key=len, default=b"")


def has_word(words: bytes, word: str) -> bool:
    key = search_key(word)
    return not key or b" %b " % key in words


def defined_names(code: str) -> set[str]:
    """The names of functions and classes, and of the attributes that are set on `self`."""
    return set().union(*(re.findall(pattern, code) for pattern in _DEFINITIONS))


def is_named_in(text: str, name: str, *, is_config: bool) -> bool:
    """By a string such as "Images" or "data.Images", other than in `__all__`."""
    quote = r"""["']|(?<!\w)(?!\.)|(?<=\w)(?![\w.])""" if is_config else r"""["']"""
    pattern = rf"(?:{quote})(?:[\w.]+[.:])?{re.escape(name)}(?:{quote})"
    return bool(re.search(pattern, re.sub(r"__all__[^\])]*", "", text)))


def found_in(data: bytes, parts: Iterable[bytes]) -> set[bytes]:
    """Those of the lower-case `parts` that `data` holds, in any case."""
    return set(filter(data.lower().__contains__, parts))
