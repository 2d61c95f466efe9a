"""Folders of copied or retired code, whose scripts are no entry points of the project."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dplint.source.disk import exists
from dplint.source.reading import read_bytes
from dplint.source.roots import marked_root, project_root
from dplint.source.text import UnreadableError

_FOLDER = re.compile(
    r"(?i)_*((third|3rd)[-_ ]?part(y|ies|ys)?|extern(als?)?|external[-_](libs?|code|repos?)"
    r"|vendor(s|ed)?|dependenc(y|ies)|deps|sub[-_]?modules"
    r"|unused?|deprecated|obsolete|legacy|old|backups?|archived?)_*"
)
_SUBMODULE = re.compile(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')
_PAPER = re.compile(r"(?i)arxiv\.org/\w+/(\d+\.\d+)|@(?:inproceedings|article)\s*\{\s*([^,\s]+)")
_ORIGIN = re.compile(r"(?im)^\W*(?:(?:copied|taken) )?from:? \S*github\.com/[\w-]+/([\w-]+)")
_LICENCES = ("LICENSE", "LICENSE.md", "LICENSE.txt", "LICENCE", "COPYING")
SCRIPT = re.compile(r"(?i)(train|main|run)\w*\.py")


class SetAside(NamedTuple):
    """`root` is that of the project that holds the folder. A copy may have a root of its own."""

    folder: Path
    root: Path


def set_aside(folder: Path) -> SetAside | None:
    """The innermost such folder, from `folder` upwards."""
    inner, root = folder, project_root(folder)
    while True:
        submodules = _submodules(root)
        while inner != root and inner != inner.parent:
            is_marked = _FOLDER.fullmatch(inner.name) or inner in submodules
            if is_marked or _is_another_work(inner, root):
                return SetAside(inner, root)
            inner = inner.parent
        if (outer := marked_root(root.parent)) is None:
            return None
        root = outer


def _submodules(root: Path) -> list[Path]:
    return [root / each for each in _SUBMODULE.findall(text_of(root / ".gitmodules"))]


def text_of(path: Path) -> str:
    with suppress(UnreadableError):
        return read_bytes(path).decode("utf-8", "replace")
    return ""


def _is_another_work(folder: Path, root: Path) -> bool:
    """A collection of projects has no scripts above them, and neither has a library."""
    above = (each for each in folder.parents if each.is_relative_to(root))
    scripts = (file for each in above for file in each.glob("*.py") if SCRIPT.fullmatch(file.name))
    return _has_foreign_readme(folder, root) and any(scripts)


def stands_alone(folder: Path, root: Path) -> bool:
    """It has the marks of a work of its own, which a part of the project may have too."""
    if _has_foreign_readme(folder, root):
        return True
    readme, own = text_of(folder / "README.md"), text_of(root / "README.md")
    if not set(_PAPER.findall(readme)).isdisjoint(_PAPER.findall(own)):
        return False
    licence = _licence(folder)
    return bool(licence and licence != _licence(root)) or bool(
        readme and exists(folder / "setup.py")
    )


def _licence(folder: Path) -> list[str]:
    return [word for name in _LICENCES for word in text_of(folder / name).split()]


def _has_foreign_readme(folder: Path, root: Path) -> bool:
    """It says where the folder was copied from, or bears its name and cites only other papers."""
    readme, name = text_of(folder / "README.md"), re.sub("-(main|master)$", "", folder.name.lower())
    if name in map(str.lower, _ORIGIN.findall(readme)):
        return True
    title = re.search(r"(?m)^#+ +\W*([\w-]+)", readme)
    if not title or title[1].lower() != name:
        return False
    cited, own = set(_PAPER.findall(readme)), set(_PAPER.findall(text_of(root / "README.md")))
    return bool(cited and own) and cited.isdisjoint(own)
