"""Where data loaders are built, and the arguments that they can be given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.pipeline import frameworks
from dplint.semantics.arguments import argument, arguments_of
from dplint.semantics.attributes import stores, stores_by_maker
from dplint.semantics.callers import contexts
from dplint.semantics.calls import callees, function_values, is_plainly_named, setup_frames
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run, conditions_along, conditions_of, truth_of
from dplint.semantics.control import Guard
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import (
    Choice,
    Class,
    Conditions,
    Constant,
    Instance,
    Missing,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    library_name,
    union,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_LOADER_CODE = (
    r"(?i:loader)\w*\s*\(|=\s*[\w.]*DataLoader\b|ataset\("
    r"|\b(?:num_workers|pin_memory|shuffle|sampler)\s*="
)


class Switch(NamedTuple):
    """One way in which an option can be on. `value` is None where the code leaves it open."""

    site: Site
    value: object
    conditions: Conditions


@dataclass(frozen=True)
class Loader:
    """`arguments` are those that the library's class receives, after any subclass."""

    made: Instance | Opaque
    site: Site
    kind: str
    arguments: tuple[Site, ...]

    @property
    def analysis(self) -> Analysis:
        return self.site.analysis

    def choices(self, name: str) -> list[Choice]:
        order = next(order for kinds, order in frameworks.LOADER_PARAMETERS if self.kind in kinds)
        return argument(self.arguments, name, order.index(name) if name in order else None)

    def sites(self, name: str) -> list[Site]:
        return [source for source, _ in self.choices(name) if isinstance(source, Site)]

    def values(self, name: str) -> Values:
        return chosen(self.choices(name), self.site)

    def attribute(self, name: str, site: Site) -> Values:
        given = chosen(self.choices(name), site)
        if name == "batch_sampler":
            # The batch sampler that torch makes wraps the sampler, and stands for it here.
            return given or chosen(self.choices("sampler"), site)
        return given

    def collate_functions(self) -> Values:
        made = self.made
        found = (
            stores(made, "collate_fn")
            if isinstance(made, Instance)
            else stores_by_maker(made, "collate_fn")
        )
        later = (each.value for each in found)
        return union([self.values("collate_fn"), *(site.values() for site in later if site)])

    def switches(self, name: str) -> list[Switch]:
        """The ways in which an option that is off by default can be on."""
        found = []
        for source, conditions in self.choices(name):
            if source is Missing.UNKNOWN:
                found.append(Switch(self.site, None, conditions))
            elif isinstance(source, Site) and isinstance(source.node, cst.BaseExpression):
                holds = conditions | conditions_of([Guard(source.node, True)])
                for value, extra in source.values().items():
                    if truth_of(value) is not False:
                        known = value.value if isinstance(value, Constant) else None
                        found.append(Switch(source, known, holds | extra))
        here = conditions_along(self.site)
        return [each._replace(conditions=each.conditions | here) for each in found]


def _loader_kind(names: list[str]) -> str:
    kinds = (name for name in names for known, _ in frameworks.LOADER_PARAMETERS if name in known)
    return next(kinds, "")


def loader_of(value: Value) -> Loader | None:
    if isinstance(value, Opaque):
        built = isinstance(value.site.node, cst.Call) and value.name.endswith("()")
        kind = _loader_kind([value.name[:-2]]) if built else ""
        return Loader(value, value.site, kind, arguments_of(value.site)) if kind else None
    if (
        isinstance(value, Instance)
        and value.site
        and (kind := _loader_kind(library_bases(value.cls)))
    ):
        arguments = base_arguments(value)
        return None if arguments is None else Loader(value, value.site, kind, arguments)
    return None


def base_arguments(instance: Instance) -> tuple[Site, ...] | None:
    """What the constructor of an object's library base receives, if it is seen to be called."""
    frames = setup_frames(instance)
    for call in (call for frame in frames for call in frame.calls()):
        owner = receiver(call.node)
        if owner and call.name == "__init__" and not callees(call):
            return arguments_of(call)[last_name(owner) != "super" :]
    return None if frames else instance.arguments


def find_loaders(analysis: Analysis) -> Iterator[Loader]:
    """Each loader that the file builds, once for each chain of calls that leads there."""
    aliases = "".join(rf"|\b{name}\s*\(" for name in analysis.module.names_for("DataLoader"))
    for frame in analysis.frames_matching(re.compile(_LOADER_CODE + aliases)):
        for call in filter(_may_build_loader, frame.calls()):
            for site in (context.at(call.node) for context in contexts(frame)):
                if can_run(site):
                    found = filter(None, map(loader_of, site.values()))
                    yield from (loader for loader in found if loader.site == site)


def _may_build_loader(call: Site) -> bool:
    function = cst.ensure_type(call.node, cst.Call).func
    if "loader" not in last_name(function).lower() and not is_plainly_named(call):
        return False
    return any(_loader_kind(_names(value)) for value in function_values(call))


def _names(value: Value) -> list[str]:
    return library_bases(value) if isinstance(value, Class) else [library_name(value)]
