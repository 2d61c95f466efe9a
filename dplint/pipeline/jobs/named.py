"""Whether a job may get at a definition by its name, in a string or in one of its configs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import libcst as cst

from dplint.configs.nodes import Node
from dplint.libraries.configs import CONFIG_FOLDER
from dplint.pipeline import hints
from dplint.semantics.analysis import Analysis
from dplint.semantics.mentions import namespace_reads
from dplint.semantics.programs import frames_with
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, last_name
from dplint.semantics.values import Site
from dplint.source.config_text import is_data

_CALLED = ("globals", "locals", "getmembers", "__subclasses__", "import_module", "__import__")
# Each with a pattern for its use. `model.eval()` and a bare `vars(args)` look nothing up.
_LOOKUPS = {
    **{word: rf"\b{word}\(" for word in _CALLED},
    "eval": r"(?<![\w.])eval\(",
    "vars": r"\bvars\(.*\)\[",
    "modules": r"sys\.modules\[",
}


def is_named_by_text(definition: Scope, analysis: Analysis) -> bool:
    """A bare name in the code counts only where something looks names up in that module."""
    project, home = analysis.project, definition.module.path
    # The module, or a package that may hand its names on.
    leading = {home.stem, *home.parent.parts[len(project.index.root.parts) - 1 :]}
    for file in project.naming(definition.name):
        if is_data(file) or CONFIG_FOLDER.search(_in_project(file, analysis)):
            is_config, is_near = True, _is_config_of(file, home, analysis)
        else:
            is_config, is_near = False, str(file) in project.index.program(home)
        for text in _texts(file, definition.name, analysis) if is_near else ():
            *path, name = re.split("[.:]", text)
            if name != definition.name or (path and path[-1] not in leading):
                continue
            if path or is_config or _is_searched(definition, analysis):
                return True
    return False


def _in_project(file: Path, analysis: Analysis) -> str:
    return file.as_posix()[len(str(analysis.project.index.root)) :]


def _is_config_of(file: Path, home: Path, analysis: Analysis) -> bool:
    """It belongs to the nearest folder above it that has other code than configs."""
    project = analysis.project
    with_code, own = project.program_folders(None), project.program_folders(home)
    holders = (each for each in file.parents if each in with_code)
    others = (
        e for e in holders if e in own or not CONFIG_FOLDER.search(_in_project(e / "_", analysis))
    )
    holder = next(others, None)
    return holder is None or holder in own or holder in home.parents


def _texts(file: Path, name: str, analysis: Analysis) -> Iterator[str]:
    """The values of a config, or the strings that code keeps or passes on."""
    if is_data(file):
        files = analysis.project.config_files
        yield from _values(files.own(file, (dict, list)), set())
        yield from [name] * (file in files.refused)
        return
    asker = analysis.root_frame.at(analysis.module.scope.node)
    for frame in frames_with((name,), asker, analysis.project.module(file)):
        strings = (each for each in frame.scope.all(cst.SimpleString) if name in each.value)
        yield from (each.raw_value for each in strings if not _is_only_shown(frame.at(each)))


def _values(node: Node, seen: set[int]) -> Iterator[str]:
    if node.is_scalar:
        yield from node.texts()
    elif id(node) not in seen:  # Anchors share nodes.
        seen.add(id(node))
        for inner in filter(None, map(node.get, node.keys())):
            yield from _values(inner, seen)


def _is_only_shown(string: Site) -> bool:
    """As a docstring, in a message or in `__all__`."""
    for parent, child in string.scope.ancestors(string.node):
        is_logged = isinstance(parent, cst.Call) and hints.MESSAGE.search(last_name(parent))
        is_listed = last_name(assigned_by(parent) or parent) == "__all__"
        is_alone = isinstance(parent, cst.Expr) and child is string.node
        if is_logged or is_listed or is_alone or isinstance(parent, cst.Raise):
            return True
    return False


def _is_searched(definition: Scope, analysis: Analysis) -> bool:
    """Whether the module or its users look a name up, or import by one."""
    home = definition.module
    if namespace_reads(definition, analysis.root_frame):
        return True
    for word, call in _LOOKUPS.items():
        users = map(analysis.project.module, analysis.users_mentioning(word, home))
        if any(re.search(call, each.code) for each in users):
            return True
    return False
