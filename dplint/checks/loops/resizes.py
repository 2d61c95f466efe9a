"""Where a training loader is replaced by one with another number of batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.loops.lengths import Length, compare, loaders_at
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.semantics import limits
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import own_calls
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import definitions
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted, last_name, walk
from dplint.semantics.values import Frame, Site

_RESIZES = ("ConcatDataset", "Subset")


class Resize(NamedTuple):
    """From `site` on, a count that was read from one of `variables` is out of date."""

    site: Site
    holder: str
    variables: frozenset[str]

    def of_attributes(self) -> Resize:
        return self._replace(variables=frozenset(each for each in self.variables if "." in each))


@memoized(nothing)
def resizes(frame: Frame, depth: int = limits.NEAR_CALLS) -> list[Resize]:
    """By the function itself, and by the methods of its object that it calls."""
    found: list[Resize] = []
    scope = frame.scope
    for variable, group in scope.bindings.items():
        for binding in group:
            is_kept = variable.startswith(f"{scope.self_name}.") and scope.name != "__init__"
            is_repeated = len(group) > 1 or scope.loops_around(binding.target) or is_kept
            if variable.endswith(".batch_sampler.batch_size"):
                holder = variable.removesuffix(".batch_sampler.batch_size")
                found.append(Resize(frame.at(binding.target), holder, frozenset({holder})))
            elif is_repeated and isinstance(binding.value, cst.Call):
                found += _resizes_by(variable, binding, frame.at(binding.value))
    for call, callee in own_calls(frame) if depth else ():
        found += (each.of_attributes()._replace(site=call) for each in resizes(callee, depth - 1))
    return found


def _resizes_by(variable: str, binding: Binding, built: Site) -> Iterator[Resize]:
    scope = built.scope
    calls = (built.at(each) for each in walk(built.node) if isinstance(each, cst.Call))
    loaders = next((loaders_at(each) for each in calls if _is_loader(each)), [])
    if all(usage_of(each).role is Role.EVALUATION for each in loaders):
        return
    sizes, datasets = _given(loaders, "batch_size"), _given(loaders, "dataset")
    loops = (site.at(n) for site in built.stack() for n in site.scope.loops_around(site.node))
    for loop in loops:
        if varies_with(sizes, loop):
            yield Resize(built, variable, frozenset({variable, *_changed_in(loop, sizes)}))
        elif varies_with(datasets, loop) and _is_resized(datasets):
            yield Resize(built, variable, frozenset({variable, *_changed_in(loop, datasets)}))
    if changed := set(updated_attributes(sizes)):
        yield Resize(built, variable, frozenset({variable, *changed}))
    step = scope.step_of(binding.target)
    live = scope.reaching(variable, step)[0] if step else ()
    olds = [built.at(e.value) for e in live if e.value and e.kind is Kind.ASSIGNMENT]
    if not olds:
        stored = stored_definitions(built.at(binding.target))
        olds = [each.value for each in stored if each.value and each.frame.scope.name == "__init__"]
    for old in olds:
        if (
            old.node is not built.node
            and loaders_at(old)
            and compare(old, built) is not Length.SAME
        ):
            # A count may have been worked out from the old batch size, and not from the loader.
            before = [] if _same_sizes(old, sizes) else _given(loaders_at(old), "batch_size")
            names = {dotted(each.node) for each in before if each.scope is scope} - {""}
            if _is_resized(datasets) or not _same_sizes(old, sizes):
                yield Resize(built, variable, frozenset({variable, *names}))


def _is_loader(call: Site) -> bool:
    return any(map(loader_of, call.evident_values()))


def _given(loaders: list[Loader], name: str) -> list[Site]:
    return [site for loader in loaders for site in loader.sites(name)]


def updated_attributes(starts: list[Site]) -> dict[str, Site]:
    """The attributes behind the values that a method works out from themselves, and where."""
    found = {}
    for site in sources(starts, into_calls=False):
        for each in stored_definitions(site) if site.is_own_attribute else ():
            binding = each.binding
            reads = map(dotted, walk(binding.value)) if binding.value else ()
            is_update = binding.kind is Kind.AUGMENTED or dotted(binding.target) in reads
            if is_update and each.frame.scope.name != "__init__":
                found[dotted(site.node)] = each.target
    return found


def _same_sizes(old: Site, sizes: list[Site]) -> bool:
    before = _given(loaders_at(old), "batch_size")
    return len(before) == len(sizes) and all(
        compare(one, other) is Length.SAME for one, other in zip(before, sizes, strict=True)
    )


def _is_resized(datasets: list[Site]) -> bool:
    """A dataset that is merely rebuilt, say with new negatives, usually keeps its length."""
    nodes = (site.node for site in sources(datasets, into_calls=False))
    return any(isinstance(n, cst.Slice) or last_name(n) in _RESIZES for n in nodes)


def _changed_in(loop: Site, starts: list[Site]) -> Iterator[str]:
    for site in sources(starts, into_calls=False):
        found = definitions(site) if site.frame is loop.frame else ()
        if any(loop.scope.is_inside(each.binding.target, loop.node) for each in found):
            yield dotted(site.node)
