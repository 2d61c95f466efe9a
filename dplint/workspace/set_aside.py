"""Folders of copied or retired code, whose bugs matter only where the project's own code leads."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dplint.index.files import FileIndex
from dplint.reporting.findings import Finding
from dplint.rule import Severity
from dplint.source.reading import read_bytes
from dplint.source.roots import marked_root, project_root
from dplint.source.text import UnreadableError

_FOLDER = re.compile(
    r"(?i)_*((third|3rd)[-_ ]?part(y|ies|ys)?|extern(als?)?|external[-_](libs?|code|repos?)"
    r"|vendor(s|ed)?|dependenc(y|ies)|deps|sub[-_]?modules"
    r"|unused?|deprecated|obsolete|legacy|old|backups?|archived?)_*"
)
_SUBMODULE = re.compile(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')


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
            if _FOLDER.fullmatch(inner.name) or inner in submodules:
                return SetAside(inner, root)
            inner = inner.parent
        if (outer := marked_root(root.parent)) is None:
            return None
        root = outer


def _submodules(root: Path) -> list[Path]:
    with suppress(UnreadableError):
        text = read_bytes(root / ".gitmodules").decode("utf-8", "replace")
        return [root / each for each in _SUBMODULE.findall(text)]
    return []


def weighed(finding: Finding, aside: SetAside, index_of: Callable[[Path], FileIndex]) -> Finding:
    """Advice, unless the project's own code is, or imports, a file that causes it."""
    if finding.severity is Severity.ADVICE or finding.is_fault:
        return finding
    graph = index_of(aside.root).graph
    causes = [finding.place.path, *finding.via]
    users = [Path(user) for each in causes for user in graph.users(str(each))]
    if _has_own(users) or not _has_own([Path(each) for each in graph.edges]):
        return finding
    reason = f"The project's own code does not use this part of `{aside.folder.name}`"
    return finding._replace(severity=Severity.ADVICE, message=f"{finding.message}. {reason}")


def _has_own(files: list[Path]) -> bool:
    return not all(map(set_aside, {each.parent for each in files}))
