"""Where data loaders are built, and the arguments that they can be given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.constructions import (
    base_arguments,
    builds_of,
    construction_of,
    kind_of,
    names_for,
)
from dplint.semantics.arguments import argument
from dplint.semantics.attributes import stores, stores_by_maker
from dplint.semantics.callers import constructions
from dplint.semantics.calls import (
    invoke,
)
from dplint.semantics.conditions import conditions_along, conditions_of, truth_of
from dplint.semantics.containers import key_of, lookup
from dplint.semantics.control import Guard
from dplint.semantics.memo import shared
from dplint.semantics.patterns import heir_pattern
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import assigned_by, subscript_key, words
from dplint.semantics.values import (
    Choice,
    Conditions,
    Constant,
    Frame,
    Instance,
    Key,
    Missing,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    union,
)
from dplint.semantics.variables import for_kept_callers

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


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
        _, order, seeds, withheld = next(
            each for each in options.LOADER_SIGNATURES if self.kind in each.names
        )
        if name in withheld:
            return [Choice(Missing.ABSENT)]
        found = argument(self.arguments, name, order.index(name) if name in order else None)
        found = [Choice(Missing.UNKNOWN) if _has_any_key(c.source) else c for c in found]
        is_decided_elsewhere = (
            (name == "dataset" and name not in order)
            or (name == "sampler" and seeds and self.sites(seeds))
            or (name in ("num_workers", "pin_memory") and self.kind in options.DECLARED_LOADERS)
        )
        if is_decided_elsewhere:
            return [Choice(Missing.UNKNOWN) if c.source is Missing.ABSENT else c for c in found]
        return found

    def keyword(self, name: str) -> str:
        """What the user calls one of torch's options."""
        return name

    def sites(self, name: str) -> list[Site]:
        return [source for source, _ in self.choices(name) if isinstance(source, Site)]

    def values(self, name: str) -> Values:
        return _option_values(name, chosen(self.choices(name), self.site))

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

    def collate_frames(self) -> list[Frame]:
        return [frame for each in self.collate_functions() for frame in invoke(each, self.site)]

    def is_always_on(self, name: str) -> bool:
        return all(isinstance(each, Constant) and each.value for each in self.values(name))

    @property
    def always_shuffles(self) -> bool:
        return bool(self.sites("shuffle")) and self.is_always_on("shuffle")

    @property
    def has_thread_workers(self) -> bool:
        """Whether the workers may be threads, which share the memory of the main process."""
        asked = self.sites("use_thread_workers") if self.kind in options.THREAD_LOADERS else []
        return any(truth_of(value) is not False for site in asked for value in site.values())

    def switches(self, name: str) -> list[Switch]:
        """The ways in which an option that is off by default can be on."""
        found: list[Switch] = []
        if name == "num_workers" and self.has_thread_workers:
            return found
        for source, conditions in self.choices(name):
            if source is Missing.UNKNOWN:
                found.append(Switch(self.site, None, conditions))
            elif isinstance(source, Site) and isinstance(source.node, cst.BaseExpression):
                holds = conditions | conditions_of([Guard(source.node, True)])
                for value, extra in _option_values(name, source.values()).items():
                    if truth_of(value) is not False:
                        known = value.value if isinstance(value, Constant) else None
                        found.append(Switch(source, known, holds | extra))
        here = conditions_along(self.site)
        return [each._replace(conditions=each.conditions | here) for each in found]


def _has_any_key(entry: Site | Missing) -> bool:
    """`options[key] = other[key]`, as in a merge, stands for no option in particular."""
    if not isinstance(entry, Site) or not isinstance(entry.node, cst.Subscript | cst.Name):
        return False
    target = assigned_by(entry.scope.parent_of(entry.node))
    key = subscript_key(target) if isinstance(target, cst.Subscript) else None
    return key is not None and key_of(entry.at(key)) is Key.ANY


def _option_values(name: str, values: Values) -> Values:
    """The workers of the many users that are seen are no less certain for there being more."""
    kept = for_kept_callers(values) if name == "num_workers" else values
    return kept if kept is not values and any(map(truth_of, kept)) else values


def loader_of(value: Value) -> Loader | None:
    built = construction_of(value, options.LOADERS)
    return Loader(*built) if built and built.kind not in options.RUNTIME_LOADERS else None


@shared
def loaders_in(analysis: Analysis) -> list[Loader]:
    """Each loader that the file builds, once for each chain of calls that leads there."""
    return [each for each in _all_loaders(analysis) if each.kind not in options.RUNTIME_LOADERS]


def runtime_loaders(analysis: Analysis) -> list[Loader]:
    """Those of `dplint_runtime`. They take torch's arguments, but shard and seed by themselves."""
    return [each for each in _all_loaders(analysis) if each.kind in options.RUNTIME_LOADERS]


@shared
def _all_loaders(analysis: Analysis) -> list[Loader]:
    return [Loader(*each) for each in builds_of(analysis, options.LOADERS, options.LOADER_KEYWORDS)]


def held_as(loader: Loader, call: Site) -> str:
    """What a call on the loader's stack is assigned to. Of a tuple, only the loader's part."""
    parent = call.scope.parent_of(call.node)
    if not isinstance(parent, cst.Assign):
        return ""
    target = parent.targets[0].target
    if not isinstance(target, cst.Tuple | cst.List):
        return words(target)
    parts = (
        element
        for position, element in enumerate(target.elements)
        if loader.made in chosen(lookup(call.values(), position), call)
    )
    return " ".join(map(words, parts))


def unbuilt_loaders(analysis: Analysis) -> Iterator[Loader]:
    """The file's loader classes that no code builds by name, each at its call of the base."""
    header = heir_pattern(*names_for(analysis, options.LOADERS))
    for cls in map(analysis.class_of, classes_matching(analysis.module.scope, header)):
        kind = kind_of(cls, options.LOADERS)
        arguments = base_arguments(Instance(cls)) if kind else None
        built = constructions(cls) if arguments else []
        if arguments and all(map(_is_looked_up, built)):
            for made in built or [Instance(cls)]:
                if given := base_arguments(made):
                    call = given[0].at(given[0].scope.parent_of(given[0].node) or given[0].node)
                    yield Loader(made, call, kind, given)


def _is_looked_up(made: Instance) -> bool:
    """As by `getattr(module, name)(**settings)`, where no word tells of a loader."""
    call = made.site.node if made.site else None
    if not isinstance(call, cst.Call) or not isinstance(call.func, cst.Call | cst.Subscript):
        return False
    if any(each.made == made for each in _all_loaders(made.analysis)):
        return False
    return not any(a.keyword and a.keyword.value in options.LOADER_KEYWORDS for a in call.args)
