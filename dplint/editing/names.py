"""Names for new code, which neither hide a name of the program nor reach its other files."""

from __future__ import annotations

import re

from dplint.semantics.modules import Module
from dplint.semantics.programs import importers
from dplint.semantics.values import Site
from dplint.source.edits import NoFixError

_BUILTIN_CALL = re.compile(r"(?<![\w.])(getattr|hasattr|hash|len|next|type)\(")
# It exports classes, and functions whose names no fix takes for anything else.
_KNOWN_STAR = re.compile(r"from\s+torch\.utils\.data\s+import\s*\*")


def is_taken(name: str, module: Module) -> bool:
    return bool(re.search(rf"{name}\b(?<![\w.]{name})", module.code))  # Fast: starts with a word.


def is_bound_once(variable: str, use: Site) -> bool:
    """At the top level of the file, and in no function or class around `use`."""
    scope = use.scope
    while scope.parent and variable not in scope.bindings:
        scope = scope.parent
    return not scope.parent and len(scope.bindings.get(variable, ())) == 1


def require_builtins(place: Site, new: str, old: str) -> None:
    """The program must not have taken the name of a builtin that only the new code calls."""
    scope = place.scope
    for name in {*_BUILTIN_CALL.findall(new)} - {*_BUILTIN_CALL.findall(old)}:
        is_bound = name in scope.hiding_globals or name in scope.module.scope.bindings
        stars = (path for _, path in place.analysis.project.star_sources(scope.module.path) if path)
        modules = (place.analysis.project.module(path) for path in stars if path.suffix == ".py")
        if is_bound or any(name in each.scope.bindings for each in modules):
            raise NoFixError(f"the program has its own `{name}`, where the new code needs Python's")


def fresh_name(wanted: str, place: Site, *, is_global: bool = False) -> str:
    """A name that the file does not have yet."""
    name = private_if_starred(wanted, place) if is_global or not place.scope.parent else wanted
    while is_taken(name, place.scope.module):
        name += "_"
    return name


def private_if_starred(name: str, place: Site) -> str:
    """No star import brings or exports a name that starts with an underscore."""
    project, module = place.analysis.project, place.scope.module
    is_exported = "__all__" not in module.code and any(importers(project, module, by_star=True))
    return f"_{name}" if is_exported or may_be_brought(name, place) else name


def may_be_brought(name: str, place: Site) -> bool:
    """By a star import of the file."""
    if name.startswith("_"):
        return False
    project, modules = place.analysis.project, [place.scope.module]
    for each in modules:
        paths = [path for _, path in project.star_sources(each.path)]
        if paths.count(None) > len(_KNOWN_STAR.findall(each.code)):
            return True
        found = (project.module(path) for path in paths if path and path.suffix == ".py")
        modules += (other for other in found if other not in modules)
    return any(is_taken(name, each) or each.path in project.unreadable for each in modules[1:])
