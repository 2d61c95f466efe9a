"""The files that can run in one process with a given file, and every read of a name in them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dplint.index.graph import CONFIG_SUFFIXES
from dplint.semantics import limits
from dplint.semantics.memo import memoized
from dplint.semantics.modules import Module
from dplint.semantics.project import Project
from dplint.semantics.searches import matching
from dplint.semantics.values import Frame, Site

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
    project, path = top.analysis.project, top.scope.module.path
    index = project.index
    members = index.program(path)
    files = [each for each in sorted(members) if not each.endswith(CONFIG_SUFFIXES)]
    using = index.users(path) if str(path) in index.paths else members
    # The nearest first, so that a program that is too large still shows what it can.
    files.sort(key=lambda each: each not in using)
    paths = dict.fromkeys([path, *project.paths(files)[: limits.PROGRAM_FILES]])
    modules = list(map(project.module, paths))
    users = [each for each in modules if each.path == path or str(each.path) in using]
    is_readable = not any(each in project.unreadable for each in paths)
    return Program(users, modules, is_readable and len(files) <= limits.PROGRAM_FILES)


def importers(project: Project, module: Module, *, by_star: bool = False) -> Iterator[Module]:
    project.index.users(module.path)  # Notes that the answer rests on the graph.
    graph, file = project.index.graph, str(module.path)
    found = graph.star_importers(file) if by_star else graph.importers(file)
    return map(project.module, project.paths(found))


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
