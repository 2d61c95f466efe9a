"""Step counts that were worked out before the loader or its batch size changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.checks.loops.lengths import Length, compare, loaders_at
from dplint.pipeline import hints
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.semantics.attributes import stores
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.classes import methods_matching
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import Frame, Instance, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_COUNT_CODE = re.compile(r"len(?<!\wlen)\s*\(|batch_size")
# The last is for `schedulers["cosine"](...)`, as searches do not see strings.
_USER_CODE = re.compile(r"chedul|CHEDUL|LR\b|islice|next|\][\s)]*\(")
_COUNT_KEYWORD = re.compile(r"steps|iters|T_max|T_0")
_RESIZES = ("ConcatDataset", "Subset")


class StaleCount(NamedTuple):
    """`user`, a scheduler or a loop, goes on with the count from `measured` after `change`."""

    user: Site
    is_scheduler: bool
    measured: Site
    change: Site


class _Resize(NamedTuple):
    """From `site` on, a count that was read from one of `variables` is out of date."""

    site: Site
    holder: str
    variables: frozenset[str]


def stale_counts(analysis: Analysis) -> Iterator[StaleCount]:
    for frame in analysis.frames_matching(_USER_CODE):
        if not all(map(frame.scope.may_mention, (_COUNT_CODE, hints.LOADER))):
            continue
        users = list(_count_users(frame))
        resizes = list(_resizes(frame)) if users else []
        for user, counts in users:
            found = (_stale(user, counts, resize) for resize in resizes)
            yield from list(filter(None, found))[:1]
        if frame.scope.name == "__init__" and users and isinstance(frame.receiver, Instance):
            yield from _stale_since_construction(frame.receiver, users)


def _stale_since_construction(
    owner: Instance, users: list[tuple[Site, list[Site]]]
) -> Iterator[StaleCount]:
    """A scheduler that the constructor makes, and a loader that another method resizes."""
    for user, counts in users:
        step = user.scope.step_of(user.node)
        name = last_name(step.targets[0].target) if isinstance(step, cst.Assign) else ""
        for frame in methods_matching(owner, hints.LOADER) if len(stores(owner, name)) == 1 else ():
            for resize in _resizes(frame) if frame.scope is not user.scope else ():
                stored = resize._replace(
                    variables=frozenset(v for v in resize.variables if "." in v)
                )
                measures = (
                    s for s in sources(counts, into_calls=False) if _measures(s, user.frame, stored)
                )
                yield from (StaleCount(user, True, each, resize.site) for each in measures)


def _count_users(frame: Frame) -> Iterator[tuple[Site, list[Site]]]:
    scope = frame.scope
    for call in scope.all(cst.Call):
        name = last_name(call)
        keyed = [a.value for a in call.args if a.keyword and _COUNT_KEYWORD.search(a.keyword.value)]
        if hints.SCHEDULER.search(name) and isinstance(scope.parent_of(call), cst.Assign):
            yield (
                frame.at(call),
                [frame.at(each) for each in keyed or (a.value for a in call.args[1:])],
            )
        elif name == "islice" and len(call.args) == 2:
            yield frame.at(call), [frame.at(call.args[1].value)]
    for loop in scope.all(cst.For):
        counted = [each for each in walk(loop.iter) if last_name(each) in ("range", "trange")]
        takes = (n for n in walk(loop.body) if isinstance(n, cst.Call) and last_name(n) == "next")
        if counted and any(scope.loops_around(call)[0] is loop for call in takes):
            yield frame.at(loop.iter), [frame.at(loop.iter)]


def _resizes(frame: Frame) -> Iterator[_Resize]:
    scope = frame.scope
    for variable, group in scope.bindings.items():
        for binding in group:
            repeated = len(group) > 1 or scope.loops_around(binding.target)
            call = binding.value if isinstance(binding.value, cst.Call) else None
            if repeated and call and hints.LOADER.search(f"{variable} {words(call)}"):
                yield from _resizes_by(variable, binding, frame)


def _resizes_by(variable: str, binding: Binding, frame: Frame) -> Iterator[_Resize]:
    assert binding.value is not None
    scope, built = frame.scope, frame.at(binding.value)
    calls = (frame.at(each) for each in walk(binding.value) if isinstance(each, cst.Call))
    loaders = next(filter(None, map(loaders_at, calls)), [])
    sizes = [site for loader in loaders for site in loader.sites("batch_size")]
    datasets = [site for loader in loaders for site in loader.sites("dataset")]
    if loaders and all(usage_of(each).role is Role.EVALUATION for each in loaders):
        return
    for loop in map(frame.at, scope.loops_around(binding.target)):
        if varies_with(sizes, loop):
            yield _Resize(built, variable, frozenset({variable, *_changed_in(loop, sizes)}))
        elif varies_with(datasets, loop) and _is_resized(datasets):
            yield _Resize(built, variable, frozenset({variable, *_changed_in(loop, datasets)}))
    step = scope.step_of(binding.target)
    for earlier in scope.reaching(variable, step)[0] if step and loaders else ():
        if earlier is not binding and earlier.value and earlier.kind is Kind.ASSIGNMENT:
            old = frame.at(earlier.value)
            if loaders_at(old) and compare(old, built) is not Length.SAME:
                resized = _is_resized(datasets) or not _same_sizes(old, sizes)
                yield from [_Resize(built, variable, frozenset({variable}))] * resized


def _same_sizes(old: Site, sizes: list[Site]) -> bool:
    before = [site for loader in loaders_at(old) for site in loader.sites("batch_size")]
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


def _stale(user: Site, counts: list[Site], resize: _Resize) -> StaleCount | None:
    scope = user.scope
    change, used_at = scope.step_of(resize.site.node), scope.step_of(user.node)
    if change is None or used_at is None:
        return None
    later = set(scope.flow.after(change))
    rebuilt = {scope.step_of(b.target) for b in scope.bindings.get(resize.holder, ())} - {change}
    in_use = set(scope.flow.after(change, rebuilt.__contains__))
    is_scheduler = isinstance(used_at, cst.Assign) and last_name(user.node) != "islice"
    if is_scheduler:
        name = dotted(cst.ensure_type(used_at, cst.Assign).targets[0].target)
        remade = any(scope.step_of(each.target) in later for each in scope.bindings.get(name, ()))
        if remade or not any(scope.step_of(read) in in_use for read in scope.reads.get(name, ())):
            return None
    elif used_at not in in_use:
        return None
    measures = [
        site for site in sources(counts, into_calls=False) if _measures(site, user.frame, resize)
    ]
    steps = [scope.step_of(site.node) for site in measures]
    if not measures or any(step in later for step in steps):
        return None
    return StaleCount(user, is_scheduler, measures[0], resize.site)


def _measures(site: Site, frame: Frame, resize: _Resize) -> bool:
    """`len(loader)`, or a division by the batch size."""
    node = site.node
    if site.frame is not frame:
        return False
    if isinstance(node, cst.Call) and last_name(node) == "len" and node.args:
        return dotted(node.args[0].value) in resize.variables
    if not isinstance(node, cst.BinaryOperation):
        return False
    divides = isinstance(node.operator, cst.Divide | cst.FloorDivide)
    return divides and dotted(node.right) in resize.variables
