"""Step counts that were worked out before the loader or its batch size changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.checks.loops.lengths import loaders_at
from dplint.checks.loops.resizes import Resize, resizes, updated_attributes
from dplint.libraries.loops import SET_UP_ONCE
from dplint.pipeline import hints
from dplint.pipeline.loops.rounds import holds_a_pass, is_pass
from dplint.semantics.arguments import argument_sites
from dplint.semantics.attributes import stores
from dplint.semantics.calls import called_names, method_frame, own_frames
from dplint.semantics.classes import methods_matching
from dplint.semantics.dependence import sources
from dplint.semantics.patterns import store_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, dotted, last_name, walk
from dplint.semantics.values import Frame, Instance, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_COUNT_CODE = re.compile(r"len(?<!\wlen)\s*\(|batch_size")
# The last is for `schedulers["cosine"](...)`, as searches do not see strings.
_USER_CODE = re.compile(r"chedul|CHEDUL|LR\b|islice|next|break|/\s*len\s*\(|\][\s)]*\(")
_BY_LENGTH = re.compile(r"/\s*len\s*\(")
_DIVISIONS = (cst.Divide, cst.FloorDivide)


class StaleCount(NamedTuple):
    """`user`, a scheduler or a loop, goes on with the count from `measured` after `change`."""

    user: Site
    is_scheduler: bool
    measured: Site
    change: Site
    counts_epochs: bool = False
    """The loop makes as many passes as fit into a number of steps."""


class _User(NamedTuple):
    site: Site
    counts: list[Site]
    is_scheduler: bool = False
    counts_epochs: bool = False


def stale_counts(analysis: Analysis) -> Iterator[StaleCount]:
    for frame in analysis.frames_matching(_USER_CODE):
        if not (frame.scope.owner or frame.scope).may_mention(_COUNT_CODE):
            continue
        for user in _count_users(frame):
            measures = list(filter(_measured, sources(user.counts, into_calls=False)))
            if user.counts_epochs:
                measures = list(filter(_divides_steps, measures))
            if measures and (not user.counts_epochs or _repeats_a_pass(user.site)):
                found = (_stale(user, measures, each) for each in resizes(frame))
                yield from list(filter(None, found))[:1] or _stale_since_set_up(user, measures)


def _count_users(frame: Frame) -> Iterator[_User]:
    scope = frame.scope
    for call in frame.calls():
        given = cst.ensure_type(call.node, cst.Call).args
        keyed = [a.value for a in given if a.keyword and hints.STEP_COUNT.search(a.keyword.value)]
        if hints.SCHEDULER.search(call.name) or (keyed and _is_librarys_scheduler(call)):
            yield _User(call, [call.at(n) for n in keyed or (a.value for a in given[1:])], True)
        elif call.name == "islice" and len(given) == 2:
            yield _User(call, [call.at(given[1].value)])
    for loop in scope.all(cst.For):
        counted = [each for each in walk(loop.iter) if last_name(each) in ("range", "trange")]
        takes = (n for n in walk(loop.body) if isinstance(n, cst.Call) and last_name(n) == "next")
        if counted and any(scope.loops_around(call)[0] is loop for call in takes):
            yield _User(frame.at(loop.iter), [frame.at(loop.iter)])
        elif counted and scope.may_mention(_BY_LENGTH):
            yield _User(frame.at(loop.iter), [frame.at(loop.iter)], counts_epochs=True)
    for way_out in scope.all(cst.Break):
        loop_node, guards = scope.loops_around(way_out)[:1], scope.guards_of(way_out)[-1:]
        for test in (each.test for each in guards if isinstance(each.test, cst.Comparison)):
            if any(scope.is_inside(test, n) and is_pass(frame.at(n)) for n in loop_node):
                yield _User(frame.at(test), [frame.at(test)])


def _divides_steps(measure: Site) -> bool:
    """The `len(loader)` of `steps // len(loader)`."""
    division = measure.scope.parent_of(measure.node)
    if not isinstance(division, cst.BinaryOperation) or measure.name != "len":
        return False
    return isinstance(division.operator, _DIVISIONS) and division.right is measure.node


def _repeats_a_pass(bounds: Site) -> bool:
    loop = bounds.scope.parent_of(bounds.node)
    return loop is not None and holds_a_pass(bounds.at(loop))


def _is_librarys_scheduler(call: Site) -> bool:
    return any(map(hints.SCHEDULER.search, called_names(call)))


def _measured(site: Site) -> Site | None:
    """What a count is taken from: the loader in `len(loader)`, or the batch size in a division."""
    node = site.node
    if isinstance(node, cst.Call) and last_name(node) == "len" and node.args:
        return site.at(node.args[0].value)
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, _DIVISIONS):
        return site.at(node.right)
    return None


def _of(measures: list[Site], resize: Resize) -> list[Site]:
    return [m for m in measures if (s := _measured(m)) and dotted(s.node) in resize.variables]


def _stale(user: _User, all_measures: list[Site], resize: Resize) -> StaleCount | None:
    """The function that uses the count also changes the loader."""
    site, scope = user.site, user.site.scope
    change, used_at = scope.step_of(resize.site.node), scope.step_of(site.node)
    measures = _of(all_measures, resize)
    if change is None or used_at is None or not measures:
        return None
    later = set(scope.flow.after(change))
    rebuilt = {scope.step_of(b.target) for b in scope.bindings.get(resize.holder, ())} - {change}
    in_use = set(scope.flow.after(change, rebuilt.__contains__))
    if user.is_scheduler:
        name = dotted(assigned_by(used_at) or used_at)
        remade = any(scope.step_of(each.target) in later for each in scope.bindings.get(name, ()))
        if remade or not any(scope.step_of(read) in in_use for read in scope.reads.get(name, ())):
            return None
        if _is_remade(site):
            return None
    elif used_at not in in_use:
        return None
    if any(each.frame is not site.frame or scope.step_of(each.node) in later for each in measures):
        return None
    return StaleCount(site, user.is_scheduler, measures[0], resize.site, user.counts_epochs)


def _stale_since_set_up(user: _User, measures: list[Site]) -> Iterator[StaleCount]:
    """An object takes the count once, and one of its other methods changes the loader."""
    owner = user.site.frame.receiver
    if not isinstance(owner, Instance) or (user.is_scheduler and _is_remade(user.site)):
        return
    entries = filter(None, (method_frame(owner, name) for name in SET_UP_ONCE))
    set_up = {frame.scope for entry in entries for frame in own_frames(entry)}
    retaken = {each.code() for each in measures if each.scope not in set_up}
    for measure in (each for each in measures if each.code() not in retaken):
        for change, runs in _later_changes(owner, measure, set_up):
            if measure.scope not in runs:
                yield StaleCount(user.site, user.is_scheduler, measure, change, user.counts_epochs)
                return


def _later_changes(
    owner: Instance, measure: Site, set_up: set[Scope]
) -> Iterator[tuple[Site, set[Scope]]]:
    """Each change of what was measured, with all that the object's methods run beside it."""
    subject = _measured(measure)
    assert subject is not None
    changes: list[Site] = []
    if subject.is_own_attribute:
        for frame in methods_matching(owner, store_pattern(subject.name)):
            changes += (r.site for r in resizes(frame) if _of([measure], r.of_attributes()))
    if not changes and not (subject.is_own_attribute and loaders_at(subject)):
        sizes = [site for each in loaders_at(subject) for site in each.sites("batch_size")]
        changes += updated_attributes(sizes or [subject] * _sizes_batches(owner, subject)).values()
    for change in (each for each in changes if each.scope not in set_up):
        users = methods_matching(owner, re.compile(re.escape(change.scope.name)))
        yield change, {each.scope for user in users for each in own_frames(user)}


def _sizes_batches(owner: Instance, size: Site) -> bool:
    """Whether the object builds a loader with this attribute as its batch size."""
    calls = (c for frame in methods_matching(owner, _COUNT_CODE) for c in frame.calls())
    given = (each for call in calls for each in argument_sites(call, "batch_size"))
    return size.is_own_attribute and any(dotted(each.node) == dotted(size.node) for each in given)


def _is_remade(scheduler: Site) -> bool:
    """Whether another method puts a new one in the attribute that holds it."""
    owner, target = scheduler.frame.receiver, assigned_by(scheduler.scope.step_of(scheduler.node))
    if not isinstance(owner, Instance) or not isinstance(target, cst.Attribute):
        return False
    others = (each for each in stores(owner, target.attr.value) if each.value)
    return any(
        e.frame.scope is not scheduler.scope and e.frame.scope.name != "__init__" for e in others
    )
