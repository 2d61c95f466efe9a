"""Where data loaders are built, and the arguments that they can be given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import options
from dplint.semantics.arguments import argument, argument_values, arguments_of
from dplint.semantics.attributes import stores, stores_by_maker
from dplint.semantics.callers import constructions, in_each_context
from dplint.semantics.calls import (
    called_names,
    callees,
    function_values,
    invoke,
    is_plainly_named,
    setup_frames,
)
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run, conditions_along, conditions_of, truth_of
from dplint.semantics.containers import lookup
from dplint.semantics.control import Guard
from dplint.semantics.memo import memoized, nothing, shared
from dplint.semantics.patterns import followed_by, word_pattern
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import last_name, receiver, words
from dplint.semantics.values import (
    Choice,
    Class,
    Conditions,
    Constant,
    Frame,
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

_LOADER_CODE = r"oader\w*\s*\(|OADER\w*\s*\(|=\s*[\w.]*DataLoader\b|ataset\(|" + followed_by(
    r"\s*=", "num_workers", "pin_memory", "shuffle", "sampler"
)
_LOADER_KEYWORDS = frozenset({"num_workers", "pin_memory", "collate_fn", "drop_last", "sampler"})
_PARTIAL_LOADER = re.compile(r"partial\(\s*[\w.]*Loader")
_PARTIAL_NAME = re.compile(rf"\b(\w+)\s*=\s*(?:\w+\.)?{_PARTIAL_LOADER.pattern}")
_LOADER_HEIR = re.compile(r"class\s+\w+[^:(]*\([^:]*Loader")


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
        _, order, seeds = next(s for s in options.LOADER_SIGNATURES if self.kind in s.names)
        found = argument(self.arguments, name, order.index(name) if name in order else None)
        is_decided_elsewhere = (
            (name == "dataset" and name not in order)
            or (name == "sampler" and seeds and self.sites(seeds))
            or (name in ("num_workers", "pin_memory") and self.kind in options.DECLARED_LOADERS)
        )
        if is_decided_elsewhere:
            return [Choice(Missing.UNKNOWN) if c.source is Missing.ABSENT else c for c in found]
        return found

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

    def collate_frames(self) -> list[Frame]:
        return [frame for each in self.collate_functions() for frame in invoke(each, self.site)]

    def is_always_on(self, name: str) -> bool:
        return all(isinstance(each, Constant) and each.value for each in self.values(name))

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
                for value, extra in source.values().items():
                    if truth_of(value) is not False:
                        known = value.value if isinstance(value, Constant) else None
                        found.append(Switch(source, known, holds | extra))
        here = conditions_along(self.site)
        return [each._replace(conditions=each.conditions | here) for each in found]


def _loader_kind(names: list[str]) -> str:
    kinds = (name for name in names for each in options.LOADER_SIGNATURES if name in each.names)
    return next((kind for kind in kinds if kind not in options.RUNTIME_LOADERS), "")


def loader_of(value: Value) -> Loader | None:
    if isinstance(value, Instance):
        return _built(value, value.site, value.cls, value.arguments) if value.site else None
    if not isinstance(value, Opaque) or not isinstance(value.site.node, cst.Call):
        return None
    if options.PARTIALS.made(value.name.removesuffix("()")):
        return _from_partial(value)
    kind = _loader_kind([value.name[:-2]]) if value.name.endswith("()") else ""
    return Loader(value, value.site, kind, arguments_of(value.site)) if kind else None


def _built(
    made: Instance | Opaque, site: Site, cls: Value, given: tuple[Site, ...]
) -> Loader | None:
    if not (kind := _loader_kind(_names(cls))):
        return None
    arguments = base_arguments(Instance(cls, site, given)) if isinstance(cls, Class) else given
    return None if arguments is None else Loader(made, site, kind, arguments)


def _from_partial(made: Opaque) -> Loader | None:
    given = arguments_of(made.site)
    overridden = set(map(_keyword, given)) - {""}
    for partial in filter(None, map(_partial_call, function_values(made.site))):
        fixed = (each for each in arguments_of(partial)[1:] if _keyword(each) not in overridden)
        arguments = (*fixed, *given)
        for cls in argument_values(partial, "func", 0):
            if loader := _built(made, made.site, cls, arguments):
                return loader
    return None


def _partial_call(value: Value) -> Site | None:
    return value.site if isinstance(value, Opaque) and options.PARTIALS.made(value.name) else None


def _keyword(site: Site) -> str:
    keyword = cst.ensure_type(site.node, cst.Arg).keyword
    return keyword.value if keyword else ""


def base_arguments(instance: Instance) -> tuple[Site, ...] | None:
    """What the constructor of an object's library base receives, if it is seen to be called."""
    frames = setup_frames(instance)
    for call in (call for frame in frames for call in frame.calls()):
        owner = receiver(call.node)
        if owner and call.name == "__init__" and not callees(call):
            return arguments_of(call)[last_name(owner) != "super" :]
    return None if frames else instance.arguments


@shared
def loaders_in(analysis: Analysis) -> list[Loader]:
    """Each loader that the file builds, once for each chain of calls that leads there."""
    return list(_find_loaders(analysis))


def _find_loaders(analysis: Analysis) -> Iterator[Loader]:
    module = analysis.module
    names = [alias for name, alias in module.aliases if name.endswith("Loader")]
    names += [*_partial_names(analysis.root_frame), *analysis.project.declared.words]
    aliases = "|" + followed_by(r"\s*\(", *names) if names else ""
    for frame in analysis.frames_matching(re.compile(_LOADER_CODE + aliases)):
        for call in filter(_may_build_loader, frame.calls()):
            for site in in_each_context(call):
                if can_run(site):
                    found = filter(None, map(loader_of, site.values()))
                    yield from (loader for loader in found if loader.site == site)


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


def runtime_loaders(analysis: Analysis) -> Iterator[Loader]:
    """Those of `dplint_runtime`. They take torch's arguments, but shard and seed by themselves."""
    names = analysis.module.names_for(*options.RUNTIME_LOADERS.words)
    for frame in analysis.frames_matching(word_pattern(*names)):
        for call in (each for each in frame.calls() if each.name in names):
            for kind in (name for name in called_names(call) if name in options.RUNTIME_LOADERS):
                for site in filter(can_run, in_each_context(call)):
                    yield Loader(Opaque(site, f"{kind}()"), site, kind, arguments_of(site))


def unbuilt_loaders(analysis: Analysis) -> Iterator[Loader]:
    """The file's loader classes that no code is seen to build, each at its call of the base."""
    for cls in map(analysis.class_of, classes_matching(analysis.module.scope, _LOADER_HEIR)):
        kind = _loader_kind(library_bases(cls))
        arguments = base_arguments(Instance(cls)) if kind else None
        if arguments and not constructions(cls):
            first = arguments[0]
            call = first.at(first.scope.parent_of(first.node) or first.node)
            yield Loader(Instance(cls), call, kind, arguments)


def _may_build_loader(call: Site) -> bool:
    is_likely = "loader" in call.name.lower() or not _LOADER_KEYWORDS.isdisjoint(
        map(_keyword, arguments_of(call))
    )
    if not is_likely and not is_plainly_named(call) and not _is_own_partial(call):
        return False
    for value in function_values(call):
        partial = _partial_call(value)
        classes = argument_values(partial, "func", 0) if partial else [value]
        if any(_loader_kind(_names(each)) for each in classes):
            return True
    return False


def _is_own_partial(call: Site) -> bool:
    """`self.make(...)`, after `self.make = partial(DataLoader, ...)`."""
    return call.name in _partial_names(call.analysis.root_frame)


@memoized(nothing, exact=True)
def _partial_names(root: Frame) -> list[str]:
    code = root.scope.module.code
    return _PARTIAL_NAME.findall(code) if _PARTIAL_LOADER.search(code) else []


def _names(value: Value) -> list[str]:
    return library_bases(value) if isinstance(value, Class) else [library_name(value)]
