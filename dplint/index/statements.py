"""What a file imports, told from its text.

The answer is one short string, which the cache stores for each file. Each line is a module as it
is written, then the members that are taken from it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dplint.source.outline import code_only, without_text

STAR = "*"
ANY_MODULE = "**"
"""Stands for the members of a package that is imported by a name with an unknown end."""
NAMED_ELSEWHERE = "?"
"""Stands for the members of whatever module a config names."""
REGISTERS, LOOKS_UP = "@", "<"
"""Before the name of a registry, in the place of a module."""
HAS_TESTS = "!"
"""In the place of a module, for a file that a test runner would find something in."""
ON_PATH = "+"
"""In the place of a module, before the end of a folder's path that the file adds to `sys.path`."""

_REGISTERING = re.compile(r"@([A-Z]\w*)\.register")
_LOOKING_UP = re.compile(r"\b([A-Z][A-Z_]+)(?:\.(?:build|get)\(|\s*[,)])")
_IMPORT = re.compile(r"import\b(?<![\w.]import)(?:\s*\(([^)]*)\)|([^\n;]*))")
_FROM = re.compile(r"\bfrom\b\s*([\w. ]+?)\s*$")
_BY_STRING = re.compile(r"(?:import_module|__import__|spec_from_file_location|load_source)\s*\(")
_BY_CONFIG = re.compile(r"instantiate\b|LightningCLI\b|utils\.(?:call|get_class)\b|locate\(")
_TEST_CODE = re.compile(r"TestCase\b|import pytest\b|from pytest\b|def test_\w*\(\)|class Test\w*:")
_EXTENDS_PATH = re.compile(r"sys\.path(?:\.(?:append|insert|extend)\(|\s*\+=)")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?![\w.(])")
_QUOTED = re.compile(r"""["']([^"'\n]*)["']""")
_FOLDER = re.compile(r"(?<![\w{-])\w[\w.-]*")
_LITERAL = re.compile(r"""\s*[fr]?(["'])([\w.]*)(\1\s*[,)])?""")
_DOTTED_VALUE = re.compile(r"""(?m):[ \t]+["']?([A-Za-z_]\w*(?:\.\w+)+)["']?[ \t]*(?:[#,}\r]|$)""")


class Statement(NamedTuple):
    level: int
    module: str
    members: list[str]


def imports_in(text: str) -> str:
    code = without_text(text)
    lines: list[str] = []
    for found in _IMPORT.finditer(code):
        names = [
            each.split()[0] for each in (found[1] or found[2] or "").split(",") if each.strip()
        ]
        source = _FROM.search(code, code.rfind("\n", 0, found.start()) + 1, found.start())
        lines += [" ".join([source[1].replace(" ", ""), *names])] if source else names
    if "import_" in code or "spec_from" in code or "load_source" in code:
        lines += (_by_string(text, each.end()) for each in _BY_STRING.finditer(code_only(text)))
    lines += (REGISTERS + name for name in _REGISTERING.findall(code))
    if "REGISTRY" in code or "registry" in code or "build_from_cfg" in code:
        lines += (LOOKS_UP + name for name in _LOOKING_UP.findall(code))
    if _BY_CONFIG.search(code):
        lines.append(f". {NAMED_ELSEWHERE}")
    if ("test" in code or "Test" in code) and _TEST_CODE.search(code):
        lines.append(HAS_TESTS)
    if "sys.path" in code:
        lines += (ON_PATH + each for each in _path_extensions(text) if each)
    return "\n".join(dict.fromkeys(lines))


def _path_extensions(text: str) -> Iterator[str]:
    """The folders that are named in each such line, or where one of its variables is assigned."""
    code = code_only(text)
    for found in _EXTENDS_PATH.finditer(code):
        lines = [_rest_of_line(text, code, found.end())]
        for name in _NAME.findall(code, found.end(), found.end() + len(lines[0])):
            assignments = re.compile(rf"(?m)^[ \t]*{name} *=").finditer(code, 0, found.start())
            lines[:0] = [_rest_of_line(text, code, each.end()) for each in assignments][-1:]
        yield "/".join(_FOLDER.findall(" ".join(_QUOTED.findall("\n".join(lines)))))


def _rest_of_line(text: str, code: str, start: int) -> str:
    """Up to its comment."""
    end = code.find("\n", start)
    line = text[start : end if end >= 0 else None]
    return line.partition("#")[0]


def added_to_path(imports: str) -> tuple[str, ...]:
    lines = imports.split("\n") if ON_PATH in imports else ()
    return tuple(each[1:] for each in lines if each.startswith(ON_PATH))


def _by_string(text: str, start: int) -> str:
    literal = _LITERAL.match(text, start)
    if literal and literal[3]:
        return literal[2]
    if literal and "." in literal[2]:
        return f"{literal[2].rpartition('.')[0] or '.'} {ANY_MODULE}"
    # The name is worked out: from a config, or from a listing of the file's own folder.
    return f". {NAMED_ELSEWHERE} {ANY_MODULE}"


def names_in_config(text: str) -> str:
    """The dotted names among the values of a YAML file, such as that of a `_target_`."""
    return "\n".join(dict.fromkeys(_DOTTED_VALUE.findall(text)))


def statements(imports: str) -> Iterator[Statement]:
    for written, *members in map(str.split, filter(None, imports.split("\n"))):
        module = written.lstrip(".")
        yield Statement(len(written) - len(module), module, members)
