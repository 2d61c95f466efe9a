"""The vocabulary of the analysis: places in running code, and the values they can hold."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.semantics.tree import code, last_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis
    from dplint.semantics.scopes import Scope


new = tuple.__new__  # Twice as fast as calling a named tuple's class.


@dataclass(eq=False, slots=True)
class Frame:
    """A scope as run by one caller, at `site`. Without a site it stands for every caller.

    Frames are made by `Analysis.frame`, so equal frames are the same object.
    """

    analysis: Analysis
    scope: Scope
    outer: Frame | None
    receiver: Value | None
    site: Site | None
    arguments: tuple[Site, ...]

    def stack(self) -> Iterator[Frame]:
        """This frame and its known callers, innermost first."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.site.frame if frame.site else None

    def at(self, node: cst.CSTNode) -> Site:
        return new(Site, (node, self))

    def calls(self) -> list[Site]:
        """The calls in the body, without those in decorators and defaults."""
        return [new(Site, (call, self)) for call in self.scope.calls]

    def returned(self) -> list[Site]:
        return [new(Site, (node, self)) for node in self.scope.returned]

    def outputs(self) -> list[Site]:
        """What the function returns or yields."""
        yielded = (each.value for each in self.scope.all(cst.Yield) if each.value)
        return [*self.returned(), *map(self.at, yielded)]

    def __repr__(self) -> str:
        return f"{self.scope}" + (f" < {self.site.frame}" if self.site else "")


class Site(NamedTuple):
    """A node as evaluated in one frame."""

    node: cst.CSTNode
    frame: Frame

    @property
    def scope(self) -> Scope:
        return self.frame.scope

    @property
    def analysis(self) -> Analysis:
        return self.frame.analysis

    @property
    def name(self) -> str:
        return last_name(self.node)

    @property
    def is_called(self) -> bool:
        parent = self.scope.parent_of(self.node)
        return isinstance(parent, cst.Call) and parent.func is self.node

    @property
    def is_own_attribute(self) -> bool:
        return isinstance(self.node, cst.Attribute) and self.scope.is_self(self.node.value)

    def is_inside(self, other: Site) -> bool:
        return self.scope is other.scope and self.scope.is_inside(self.node, other.node)

    def at(self, node: cst.CSTNode) -> Site:
        return new(Site, (node, self.frame))

    def values(self) -> Values:
        return self.frame.analysis.evaluate(self)

    def evident_values(self) -> Values:
        """The values, if they are quickly found. For questions that are asked of all code."""
        return self.frame.analysis.evaluate_quickly(self)

    def code(self) -> str:
        return code(self.node)

    def stack(self) -> list[Site]:
        """This site and the known calls that led to it, innermost first."""
        return [self, *(frame.site for frame in self.frame.stack() if frame.site)]

    def __repr__(self) -> str:
        return f"<{type(self.node).__name__} in {self.frame}>"


# Values are hashed millions of times, which tuples do fastest. Tuples of different classes can be
# equal, so a last field tells apart those whose other fields could be.


class Constant(NamedTuple):
    value: Hashable
    tag: str = "constant"


class Library(NamedTuple):
    """Something imported from outside the project, such as `torch.nn.Linear`."""

    name: str


class Opaque(NamedTuple):
    """Whatever the expression at `site` gives. This is how "unknown" is spelled.

    `name` tells how it was reached from a library, as in `torch.Generator().seed()`, if it was.
    """

    site: Site
    name: str = ""


class ModuleValue(NamedTuple):
    path: Path


class Class(NamedTuple):
    scope: Scope
    outer: Frame

    @property
    def analysis(self) -> Analysis:
        return self.outer.analysis


class Instance(NamedTuple):
    """An object of a project class, made at `site`. Without a site it stands for all of them."""

    cls: Class
    site: Site | None = None
    arguments: tuple[Site, ...] = ()

    @property
    def analysis(self) -> Analysis:
        return self.cls.outer.analysis


class Function(NamedTuple):
    """`arguments` are those that `functools.partial` has fixed. Decorators get it `is_bare`."""

    scope: Scope
    outer: Frame
    receiver: Value | None = None
    arguments: tuple[Site, ...] = ()
    is_bare: bool = False


class Generator(NamedTuple):
    frame: Frame


class Super(NamedTuple):
    instance: Instance
    after: Scope


class _Marker(enum.Enum):
    __hash__ = object.__hash__


class Key(_Marker):
    """Keys of entries that are not literal."""

    ANY = enum.auto()
    SPREAD = enum.auto()


Conditions = frozenset[tuple[str, bool]]
"""The tests, as text, and their outcomes under which a value is chosen."""

ALWAYS: Conditions = frozenset()


class Entry(NamedTuple):
    """With `Key.SPREAD` all the entries of `site` are meant; without a site, unknown ones."""

    key: Hashable
    site: Site | None
    conditions: Conditions = ALWAYS


class Collection(NamedTuple):
    """`table` is where it was made, if other code may register more entries in it."""

    entries: tuple[Entry, ...]
    is_mapping: bool = False
    table: Site | None = None
    holds_defaults: bool = False
    """A file or the command line may override whatever the code stores in it."""
    withheld: tuple[tuple[Site, str], ...] = ()
    """The keys that a spread does not bring here, as parameters or a filter have taken them."""


Value = (
    Constant
    | Library
    | Opaque
    | ModuleValue
    | Class
    | Instance
    | Function
    | Generator
    | Super
    | Collection
)
Values = dict[Value, Conditions]
"""The alternatives. Shared through caches, so never changed once returned."""


class Missing(_Marker):
    ABSENT = enum.auto()
    UNKNOWN = enum.auto()


class Choice(NamedTuple):
    """One expression that may supply an argument or an entry."""

    source: Site | Missing
    conditions: Conditions = ALWAYS


def only(value: Value) -> Values:
    return {value: ALWAYS}


def unknown_at(site: Site) -> Values:
    return {new(Opaque, (site, "")): ALWAYS}


def merge(alternatives: Iterable[tuple[Values, Conditions]]) -> Values:
    merged: Values = {}
    is_borrowed = False
    for values, extra in alternatives:
        if not merged and not extra:
            merged, is_borrowed = values, True
            continue
        if is_borrowed:
            merged, is_borrowed = merged.copy(), False
        for value, conditions in values.items():
            both = conditions | extra if extra else conditions
            earlier = merged.setdefault(value, both)
            if earlier is not both:
                merged[value] = earlier & both
    return merged


def union(alternatives: Iterable[Values]) -> Values:
    return merge(zip(alternatives, repeat(ALWAYS)))


def chosen(choices: Iterable[Choice], unknown: Site) -> Values:
    """The values of the choices that are there. Unknown ones become `Opaque(unknown)`."""
    found = []
    for source, conditions in choices:
        if isinstance(source, Site):
            found.append((source.values(), conditions))
        elif source is Missing.UNKNOWN:
            found.append((unknown_at(unknown), conditions))
    return merge(found)


def is_always(values: Values, constant: Hashable) -> bool:
    return list(values) == [Constant(constant)]


def constants(values: Iterable[Value]) -> list[Hashable]:
    return [each.value for each in values if isinstance(each, Constant)]


def names_a_class(name: str) -> bool:
    """By its capital, which is all that is known of a library's."""
    return name.rpartition(".")[2][:1].isupper()


def library_name(value: Value) -> str:
    return value.name if isinstance(value, Library | Opaque) else ""


def origin(value: Value) -> Site | None:
    """Where an object was made."""
    return value.site if isinstance(value, Instance | Opaque) else None


def may_coincide(first: Conditions, second: Conditions) -> bool:
    return not any((test, not outcome) in second for test, outcome in first)


def may_be_same(first: Site, second: Site) -> bool:
    """Whether two sites are one node, reached by calls that agree as far as both are known."""
    pairs = zip(first.stack(), second.stack(), strict=False)
    return all(left.node is right.node for left, right in pairs)


def is_made_at(value: Value, site: Site) -> bool:
    made = origin(value)
    return made is not None and may_be_same(made, site)
