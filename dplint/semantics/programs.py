"""The files that can run in one process with a given file, and every read of a name in them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dplint.index.files import importable
from dplint.semantics import limits
from dplint.semantics.memo import memoized
from dplint.semantics.modules import Module
from dplint.semantics.project import Project
from dplint.semantics.searches import matching
from dplint.semantics.tree import by_node
from dplint.semantics.values import Frame, Site

_IMPORT = re.compile(r"(?:\bfrom\s+(\.*)([\w.]*)\s+)?\bimport\b(?:\s*\(([^)]*)\)|([^\n;]*))")
_ANY_CODE = re.compile("")


class Program(NamedTuple):
    """`users` are a file and all that import it. `modules` adds whatever those import."""

    users: list[Module]
    modules: list[Module]
    is_complete: bool

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        """A program that is too large to search may mention anything."""
        return not self.is_complete or any(pattern.search(each.code) for each in self.modules)


def program_of(site: Site) -> Program:
    return _program(site.analysis.any_call_of(site.scope.module.scope))


@memoized(lambda _: Program([], [], False), exact=True)
def _program(top: Frame) -> Program:
    project = top.analysis.project
    users = [top.scope.module]
    for module in users:
        if len(users) <= limits.PROGRAM_FILES:
            users += (each for each in importers(project, module) if each not in users)
    modules = users.copy()
    for module in modules:
        paths = (path for path, _, _ in _imports(project, module) if path and path.suffix == ".py")
        if len(modules) <= limits.PROGRAM_FILES:
            modules += (each for each in map(project.module, paths) if each not in modules)
    is_readable = not any(each.path in project.unreadable for each in modules)
    return Program(users, modules, is_readable and len(modules) <= limits.PROGRAM_FILES)


def importers(project: Project, module: Module, *, by_star: bool = False) -> Iterator[Module]:
    """An import that cannot be placed, as after a change to `sys.path`, counts by its name."""
    name = importable(module.path).stem
    siblings = project.mentioning("from") if module.path.name == "__init__.py" else ()
    inside = (each for each in siblings if each.is_relative_to(module.path.parent))
    for other in map(project.module, dict.fromkeys([*project.mentioning(name), *inside])):
        for path, written, is_star in _imports(project, other):
            is_meant = path == module.path or (path is None and written == name)
            if other is not module and is_meant and (is_star or not by_star):
                yield other
                break
        else:
            yield from [other] * (other.path in project.unreadable)


def star_sources(project: Project, module: Module) -> list[tuple[Path | None, str]]:
    """The file of each star import, if it is the project's, and the last part of its name."""
    return [(path, name) for path, name, is_star in _imports(project, module) if is_star]


def _imports(project: Project, module: Module) -> Iterator[tuple[Path | None, str, bool]]:
    for level, source, members in _import_statements(module):
        path = project.locate(module, source, level)
        yield path, source.rpartition(".")[2], members == ["*"]
        for member in members if path and (path.suffix != ".py" or path.stem == "__init__") else ():
            if path and (inner := project.submodule(path, member)):
                yield inner, member, False


@by_node
def _import_statements(module: Module) -> list[tuple[int, str, list[str]]]:
    found: list[tuple[int, str, list[str]]] = []
    for dots, source, enclosed, listed in _IMPORT.findall(module.code):
        names = [each.split()[0] for each in (enclosed or listed).split(",") if each.strip()]
        found += [(len(dots), source, names)] if dots or source else [(0, n, []) for n in names]
    return found


def frames_in(program: Program, asker: Site, pattern: re.Pattern[str]) -> Iterator[Frame]:
    for module in program.modules:
        yield from asker.analysis.frames_matching(pattern, module)


def reads_named(name: str, asker: Site, modules: list[Module]) -> Iterator[Site]:
    """Each read of `name` and of `something.name`, whatever it stands for."""
    for module in (each for each in modules if name in each.source.text):
        names = module.names_for(name)
        for frame in frames_with(names, asker, module):
            found = frame.scope.reads_by_word
            yield from (frame.at(node) for each in names for node in found.get(each, ()))


def frames_with(words: tuple[str, ...], asker: Site, module: Module) -> Iterator[Frame]:
    """Those that may hold one of the words, also inside an f-string, which searches pass over."""
    pattern = re.compile("|".join(map(re.escape, words)))
    is_hidden = len(pattern.findall(module.source.text)) > len(pattern.findall(module.code))
    for scope in matching(module.scope, _ANY_CODE if is_hidden else pattern):
        if pattern.search(module.source.text, scope.block.start, scope.block.end):
            yield asker.analysis.any_call_of(scope)
