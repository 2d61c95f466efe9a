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
_BODY = re.compile(r"\n(?:async +)?(?:def|class) +(\w+).*(?:\n(?=[ \t)\n]).*)*")
_CALL = re.compile(r"\b(?:((?:def|class)\s+\w+)|\w+\()")
_EXPORTS = re.compile(r"__all__[^\])]*")
_SEARCHED = re.compile(r"getattr\(\s*(?:\w+\.)*(\w+)\s*,")
_ALIAS = re.compile(r" as\s+(\w+)")
_GLOBAL = re.compile(r"global .*")
_IN_BASES = re.compile(r"class\s+(\w+)[^:(]*\([^:]*\Z")
_IN_VALUE = re.compile(r"(\w+)(?: *:[^=\n]*)? *= *(?:[\w.]*partial\(\s*|\(\s*|.*\belse )?[\w.]*\Z")
_IN_TABLE = re.compile(r"(\w+)(?: *:[^=\n]*)? *= *\{[^{}]*: *[\w.]*\Z")
_HEADER_LENGTH = 200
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


def defined_names(code: str) -> bytes:
    """The names of functions and classes, and of the attributes that are set on `self`."""
    names = (name for pattern in _DEFINITIONS for name in re.findall(pattern, code))
    return vocabulary(" ".join(names).encode())


def top_level_words(code: str) -> bytes:
    """Among them are all the names that the module binds."""
    outside = _BODY.sub(r"\n\1", f"\n{code}")
    return vocabulary(" ".join((_CALL.sub(r" \1 ", outside), *_GLOBAL.findall(code))).encode())


def exported_words(text: str) -> bytes:
    return vocabulary(" ".join(_EXPORTS.findall(text)).encode())


def named_after(code: str, name: str) -> str:
    """The classes that may inherit from `name`, a colon, and the variables that may hold it."""
    heirs, holders = [], []
    word = rf"{re.escape(name)}(?<!\w{re.escape(name)})"
    aliases = (rf"\b{each}" for each in re.findall(rf"{word}\s+as\s+(\w+)", code))
    for use in re.finditer(rf"(?:{'|'.join((word, *aliases))})(?![\w(.])", code):
        before = max(use.start() - _HEADER_LENGTH, 0), use.start()
        if header := _IN_BASES.search(code, *before):
            heirs.append(header[1])
        elif assignment := _IN_VALUE.search(code, *before) or _IN_TABLE.search(code, *before):
            holders.append(assignment[1])
    return f"{' '.join(heirs)}:{' '.join(holders)}" if heirs or holders else ""


def searched_names(code: str) -> str:
    """What `getattr` is used on, also before `as`. `*` stands for a search of any `__dict__`."""
    names = set(_SEARCHED.findall(code))
    aliases = (each for each in _ALIAS.finditer(code) if each[1] in names) if names else ()
    before = [code[max(each.start() - _HEADER_LENGTH, 0) : each.start()] for each in aliases]
    names.update(re.split(r"\W", each.rstrip())[-1] for each in before)
    return " ".join(sorted(names) + ["*"] * (".__dict__[" in code))


def is_named_in(text: str, name: str, *, is_config: bool) -> bool:
    """By a string such as "Images" or "data.Images", other than in `__all__`."""
    quote = r"""["']|(?<!\w)(?!\.)|(?<=\w)(?![\w.])""" if is_config else r"""["']"""
    pattern = rf"(?:{quote})(?:[\w.]+[.:])?{re.escape(name)}(?:{quote})"
    return bool(re.search(pattern, _EXPORTS.sub("", text)))


def found_in(data: bytes, parts: Iterable[bytes]) -> set[bytes]:
    """Those of the lower-case `parts` that `data` holds, in any case."""
    return set(filter(data.lower().__contains__, parts))
