"""Modules that a project of scripts has left lying about, and that no job runs."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from os import sep
from pathlib import Path

from dplint.index.files import FileIndex
from dplint.reporting.findings import Finding
from dplint.rule import Severity
from dplint.source.roots import project_root
from dplint.source.text import UnreadableError
from dplint.workspace.set_aside import SCRIPT, as_advice, set_aside, text_of

_BOILERPLATE = (b"import ", b"from ", b"#")
_SHARE_OF_A_COPY = 0.8
_PACKAGING = re.compile(r"(?m)^\[(project|build-system|tool\.poetry)\]")
_MAY_RUN = re.compile(
    rb"(?m)__main__|^(?:for|while|with)\b|^try:(?!\s+(?:import|from) )|^[\w.]+\(|^@\S*(?i:regist)"
)


def unless_stray(finding: Finding, index_of: Callable[[Path], FileIndex]) -> Finding:
    """Advice in a module that nothing imports, if the project has no other use for it."""
    path = finding.place.path
    if finding.severity is Severity.ADVICE or finding.is_fault or path.suffix != ".py":
        return finding
    index = index_of(project_root(path.parent))
    graph = index.graph
    if SCRIPT.fullmatch(path.name) or str(path) not in graph.edges or graph.importers(str(path)):
        return finding
    with suppress(UnreadableError):
        if any(_is_copy(index.read(path), index.read(each)) for each in _twins(path, index)):
            return as_advice(finding, "Nothing imports this copy of another module")
        if _is_passed_over(path, index):
            return as_advice(finding, "The project's scripts import the modules beside it only")
    return finding


def _twins(path: Path, index: FileIndex) -> list[Path]:
    graph, is_own = index.graph, not set_aside(path.parent)
    alike = (Path(each) for each in graph.edges if each.endswith(sep + path.name))
    return [e for e in alike if graph.importers(str(e)) or (is_own and set_aside(e.parent))]


def _is_copy(code: bytes, original: bytes) -> bool:
    stripped = (each.strip() for each in code.splitlines())
    lines = {each for each in stripped if each and not each.startswith(_BOILERPLATE)}
    shared = lines & {each.strip() for each in original.splitlines()}
    return b"__main__" not in code and len(shared) >= _SHARE_OF_A_COPY * len(lines)


def _is_passed_over(path: Path, index: FileIndex) -> bool:
    """A package's users may import any module, and a config or a string may name it."""
    graph, root = index.graph, project_root(path.parent)
    if path.parent == root or path.name == "__init__.py" or _MAY_RUN.search(index.read(path)):
        return False
    if (root / "setup.py").exists() or _PACKAGING.search(text_of(root / "pyproject.toml")):
        return False
    users = {user for each in graph.beside([str(path)]) for user in graph.users(each)}
    if not any(SCRIPT.fullmatch(e.name) and e.parent != path.parent for e in map(Path, users)):
        return False
    stem = re.escape(path.stem.encode())
    in_code = re.compile(rb"""["'][\w./]*\b%b\b[\w.]*["']""" % stem)
    in_config = re.compile(rb"\b%b\b" % stem)
    searched = [(in_code, each) for each in graph.edges]
    searched += ((in_config, each) for each in index.configs)
    return not any(pattern.search(index.read(Path(each))) for pattern, each in searched)
