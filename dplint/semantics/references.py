"""Every call of a function or a class. Unlike `callers`, it counts whatever may be one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import is_property
from dplint.semantics.classes import inherits, library_bases, subclasses
from dplint.semantics.memo import memoized
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.scopes import Scope
from dplint.semantics.values import (
    Class,
    Frame,
    Function,
    Instance,
    Library,
    ModuleValue,
    Opaque,
    Site,
    Value,
)

_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "abstractmethod", "override", "dataclass"}
    | {"no_grad", "inference_mode", "enable_grad", "autocast", "record", "main", "command"}
    | {"option", "argument"}
)
_PLAIN_BASES = ("builtins.", "abc.", "typing.")
_STARTERS = frozenset({"spawn", "launch", "Process", "start_processes", "Fire", "run"})
_BY_STRING = re.compile(r"\b(?:globals|locals|eval|exec)\s*\((?<!\.eval\()")


class References(NamedTuple):
    """`others` hand the function or the class on. `is_open` tells of calls out of sight."""

    calls: list[Site]
    others: list[Site]
    is_open: bool

    @property
    def is_complete(self) -> bool:
        return not (self.others or self.is_open)


def anywhere(site: Site) -> Site:
    """The site as every caller runs it, which is what an edit changes."""
    return site.analysis.any_call_of(site.scope).at(site.node)


def is_wrapped(scope: Scope) -> bool:
    """By a decorator that may keep it, or change what goes in and out."""
    return not _PLAIN_DECORATORS.issuperset(scope.decorators)


def references(frame: Frame) -> References:
    return _references(frame.analysis.any_call_of(frame.scope))


@memoized(lambda _: References([], [], True))
def _references(frame: Frame) -> References:
    scope, here = frame.scope, frame.at(frame.scope.node)
    if isinstance(scope.node, cst.Lambda):
        assert frame.outer
        return References([], [frame.outer.at(scope.node)], False)
    owner = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    if owner and scope.name == "__init__":
        return constructor_references(owner)
    program, calls, others = program_of(here), [], []
    is_method = bool(scope.parent and scope.parent.is_class)
    is_read = is_property(Function(scope, frame))
    for read in reads_named(scope.name, here, program.modules if is_method else program.users):
        if any(_may_be(value, scope, read) for value in read.values()) or (
            is_read and isinstance(read.node, cst.Attribute)
        ):
            parent = read.scope.parent_of(read.node)
            if is_read or (parent and read.is_called):
                calls.append(read if is_read or not parent else read.at(parent))
            elif not _only_names_a_type(read):
                others.append(read)
    bases = library_bases(owner) if owner else []
    is_hook = not calls and not all(each.startswith(_PLAIN_BASES) for each in bases)
    is_hook |= is_method and scope.name.endswith(("__", "_dataloader"))
    is_open = is_hook or is_wrapped(scope) or not program.is_complete or _is_looked_up(here)
    return References(calls, others, is_open)


def constructor_references(cls: Class) -> References:
    """Of the class and its subclasses."""
    found = [references(cls.analysis.any_call_of(each.scope)) for each in (cls, *subclasses(cls))]
    return References(
        [call for each in found for call in each.calls],
        [other for each in found for other in each.others],
        any(each.is_open for each in found),
    )


def _may_be(value: Value, scope: Scope, read: Site) -> bool:
    if isinstance(value, Function | Class):
        owner = getattr(value, "receiver", None)
        if value.scope is not scope and isinstance(owner, Instance) and not owner.site:
            # `self.method` in a base class runs the override too.
            heirs = subclasses(owner.cls)
            return bool(scope.parent) and any(inherits(h, scope.parent or scope) for h in heirs)
        return value.scope is scope
    if isinstance(value, Library):
        return value.name.endswith(f"{scope.module.path.stem}.{scope.name}")
    if not isinstance(value, Opaque) or not isinstance(read.node, cst.Attribute):
        return False
    is_method = bool(scope.parent and scope.parent.is_class)
    return value.name.startswith(("builtins.", "importlib.")) or (is_method and not value.name)


def _only_names_a_type(read: Site) -> bool:
    """A base class, or the type in `isinstance` and `super`."""
    for parent, _ in read.scope.ancestors(read.node):
        if isinstance(parent, cst.ClassDef | cst.Call):
            return isinstance(parent, cst.ClassDef) or read.at(parent).name in (
                *("isinstance", "issubclass", "super", "__init__"),
            )
    return False


def _is_looked_up(definition: Site) -> bool:
    """By a string: one that names it, or any that is used on its module."""
    scope, project = definition.scope, definition.analysis.project
    if scope.is_class and project.naming(scope.name):
        return True
    if scope.parent is not scope.module.scope:
        return False
    users = program_of(definition).users
    for read in reads_named("getattr", definition, users):
        parent = read.scope.parent_of(read.node)
        given = given_to(read.at(parent))[:1] if parent and read.is_called else []
        if any(isinstance(value, ModuleValue) for each in given for value in each.values()):
            return True
    return is_opened_by_string(definition)


def is_opened_by_string(site: Site) -> bool:
    """Whether the file reaches its own variables through `globals()` or the like."""
    return bool(_BY_STRING.search(site.scope.module.code))


def routes(site: Site) -> list[list[Site]] | None:
    """Each chain of calls that leads to the site, innermost first. None if some are unknown."""
    found: list[list[Site]] = []
    for route in _routes([anywhere(site)]):
        if route is None or len(found) == limits.ROUTES:
            return None
        found.append(route)
    return found


def _routes(route: list[Site]) -> Iterator[list[Site] | None]:
    frame = route[-1].frame
    if not frame.scope.is_function:
        yield route
        return
    known = references(frame)
    is_handed_on = not all(map(_is_started, known.others))
    if known.is_open or is_handed_on or len(route) == limits.ROUTE_LENGTH:
        yield None
    elif not known.calls:
        yield route
    for call in (each for each in known.calls if each not in route):
        yield from _routes([*route, call]) if len(route) < limits.ROUTE_LENGTH else ()


def _is_started(read: Site) -> bool:
    """Given to a launcher, which runs it once in each process."""
    argument = read.scope.parent_of(read.node)
    call = read.scope.parent_of(argument) if isinstance(argument, cst.Arg) else None
    return call is not None and read.at(call).name in _STARTERS
