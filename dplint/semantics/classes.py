"""Classes through their bases, and their subclasses anywhere in the project."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.found import Found, cut_short
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import heir_pattern
from dplint.semantics.ranking import ranked_classes
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import (
    classes_matching,
    members_matching,
    stored_attributes,
)
from dplint.semantics.tree import last_name
from dplint.semantics.values import Class, Frame, Function, Instance, Site, Value, library_name


def body_frame(cls: Class) -> Frame:
    return cls.outer.analysis.frame(*cls)


@memoized(nothing, exact=True)
def _bases(cls: Class) -> list[Class | str]:
    library, declared = cls.analysis.library, cls.analysis.project.declared
    found: list[Class | str] = []
    for base in getattr(cls.scope.node, "bases", ()):
        node = base.value.value if isinstance(base.value, cst.Subscript) else base.value
        for value in Site(node, body_frame(cls)).values():
            found.append(
                value if isinstance(value, Class) else library_name(value) or last_name(node)
            )
            found += library.declared_bases(value, declared)
    return [*found, *library.declared_bases(cls, declared)]


@memoized(nothing, exact=True)
def lineage(cls: Class) -> list[Class]:
    """The class and its bases in the project, in the order in which members are looked up."""
    inherited = [each for base in _bases(cls) if isinstance(base, Class) for each in lineage(base)]
    return list(dict.fromkeys(reversed([cls, *inherited])))[::-1]


def library_bases(cls: Class) -> list[str]:
    """The dotted names of the other bases. One that cannot be resolved gives its bare name."""
    return [base for each in lineage(cls) for base in _bases(each) if isinstance(base, str)]


def inherits(cls: Class, base: Scope) -> bool:
    return any(each.scope is base for each in lineage(cls))


def method(instance: Instance, name: str, after: Scope | None = None) -> Function | None:
    """The project's definition of a method, bound to `instance`."""
    for cls in lookup_order(instance.cls, after):
        if scope := cls.scope.method(name):
            return Function(scope, body_frame(cls), receiver_for(scope, instance))
    return None


def lookup_order(cls: Class, after: Scope | None) -> list[Class]:
    order = lineage(cls)
    scopes = [each.scope for each in order] if after else []
    return order[scopes.index(after) + 1 :] if after in scopes else order


def receiver_for(scope: Scope, instance: Instance) -> Value | None:
    if scope.owner is None:
        return None
    return instance.cls if "classmethod" in scope.decorators else instance


def methods_matching(instance: Instance, pattern: re.Pattern[str]) -> Iterator[Frame]:
    """The methods of an object, overridden ones too, whose code may match `pattern`."""
    for cls in lineage(instance.cls):
        for scope in members_matching(cls.scope, pattern):
            yield cls.analysis.frame(scope, body_frame(cls), receiver_for(scope, instance))


def class_mentions(cls: Class, pattern: re.Pattern[str]) -> bool:
    return any(each.scope.may_mention(pattern) for each in lineage(cls))


def may_store(cls: Class, name: str, *, in_others: bool = False) -> bool:
    """Whether the code of the class assigns such an attribute: of any object, or not of `self`."""
    for each in lineage(cls):  # noqa: SIM110 (twice as fast)
        if name in stored_attributes(each.scope, in_others):
            return True
    return False


@memoized(cut_short, exact=True)
def subclasses(cls: Class) -> Found[Class]:
    """Every class of the project that inherits from `cls`, directly or not."""
    analysis, found = cls.analysis, []
    for path in analysis.users_mentioning(cls.scope.name, cls.scope.module):
        module = analysis.project.module(path)
        names = module.names_for(cls.scope.name)
        header = heir_pattern(*names)
        for scope in classes_matching(module.scope, header):
            if scope is not cls.scope:
                child = analysis.class_of(scope)
                if any(isinstance(b, Class) and b.scope is cls.scope for b in _bases(child)):
                    found += [child, *subclasses(child)]
    return Found(ranked_classes(list(dict.fromkeys(found))))


def family_of(cls: Class) -> Found[Class]:
    """The class, and as many of its subclasses as are worth following."""
    users = cls.analysis.users_mentioning(cls.scope.name, cls.scope.module)
    if len(users) > limits.FILES_WITH_A_NAME:
        return Found([cls], complete=False)
    heirs = subclasses(cls).at_most(limits.SUBCLASSES)
    return Found([cls, *heirs], heirs.complete)
