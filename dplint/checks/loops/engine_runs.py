"""Where an Ignite engine gets other data while it keeps the epoch length of the old."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.checks.loops.lengths import Length, compare, over_loop
from dplint.pipeline.loops.engines import engines_of
from dplint.semantics.arguments import argument_sites
from dplint.semantics.callers import contexts
from dplint.semantics.dependence import varies_with
from dplint.semantics.tree import dotted, last_name, receiver, walk, words
from dplint.semantics.values import Constant, Instance, Opaque, Site, is_always, may_be_same

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_ENGINE_CODE = re.compile(r"\.\s*(?:run|set_data)\s*\(|\.epoch_length\b")
_RESETS = re.compile(r"\.state\.max_epochs$|\.state$")


class Change(enum.Enum):
    CONTINUED = enum.auto()
    SET_DATA = enum.auto()
    SET_BY_HAND = enum.auto()


class DataChange(NamedTuple):
    """`first_run` fixed the length, where that is another place."""

    change: Change
    site: Site
    first_run: Site | None
    certain: bool
    engines: Sequence[Instance | Opaque] = ()
    set_by_hand: Sequence[Site] = ()


class _Use(NamedTuple):
    site: Site
    engines: list[Instance | Opaque]

    def shares_engine(self, other: _Use) -> bool:
        pairs = ((one.site, two.site) for one in self.engines for two in other.engines)
        return any(one and two and may_be_same(one, two) for one, two in pairs)


def data_changes(analysis: Analysis) -> Iterator[DataChange]:
    runs, swaps, by_hand = _uses(analysis)
    for use in (*by_hand, *swaps, *runs):
        own_runs = [each for each in runs if use.shares_engine(each)]
        lengths = [each.site for each in by_hand if use.shares_engine(each)]
        found: Iterable[DataChange] = ()
        if use in by_hand:
            found = [DataChange(Change.SET_BY_HAND, use.site, None, False)] * _changes_length(
                use, own_runs
            )
        elif not lengths and not any(map(_has_explicit_length, own_runs)):
            found = _swapped(use, own_runs) if use in swaps else _continued(use, runs)
        yield from (each._replace(engines=use.engines, set_by_hand=lengths) for each in found)


def _uses(analysis: Analysis) -> tuple[list[_Use], list[_Use], list[_Use]]:
    found: dict[str, list[_Use]] = {"run": [], "set_data": [], "epoch_length": []}
    for frame in analysis.frames_matching(_ENGINE_CODE):
        calls = (c for c in frame.scope.all(cst.Call) if last_name(c) in ("run", "set_data"))
        owned: list[tuple[cst.CSTNode, cst.CSTNode | None]] = [(c, receiver(c)) for c in calls]
        for variable, group in frame.scope.bindings.items():
            if variable.endswith(".state.epoch_length"):
                kept = (each for each in group if each.value and dotted(each.value) != "None")
                owned += ((each.target, _owner(_owner(each.target))) for each in kept)
        for node, owner in owned:
            if owner and (engines_of(frame.at(owner)) or _is_plainly_engine(frame.at(node), owner)):
                for context in contexts(frame):
                    found[last_name(node)].append(
                        _Use(context.at(node), engines_of(context.at(owner)))
                    )
    return found["run"], found["set_data"], found["epoch_length"]


def _owner(attribute: cst.CSTNode) -> cst.CSTNode:
    return cst.ensure_type(attribute, cst.Attribute).value


def _is_plainly_engine(site: Site, owner: cst.CSTNode) -> bool:
    """No other class has a `state.epoch_length`, so an unknown argument that does is an engine."""
    values = site.at(owner).values()
    unknown = all(
        isinstance(v, Opaque) and isinstance(v.site.node, cst.Param) and not v.name for v in values
    )
    return (
        unknown and site.name == "epoch_length" and "dplint_runtime" not in site.scope.module.code
    )


def _changes_length(use: _Use, runs: list[_Use]) -> bool:
    """A number, or a length set before the only run, is as explicit as `epoch_length=`."""
    step = use.site.scope.step_of(use.site.node)
    is_set_up = isinstance(step, cst.Assign) and isinstance(step.value, cst.Integer)
    is_set_up |= len(runs) == 1 and _steps_between(use.site, runs[0].site) is not None
    is_handler = "on" in use.site.scope.decorators
    return not is_set_up or is_handler or bool(use.site.scope.loops_around(use.site.node))


def _has_explicit_length(run: _Use) -> bool:
    given = argument_sites(run.site, "epoch_length", 2)
    return any(not is_always(site.values(), None) for site in given)


def _data(call: Site) -> Site | None:
    return next(iter(argument_sites(call, "data", 0)), None)


def _swapped(swap: _Use, runs: list[_Use]) -> Iterator[DataChange]:
    new = _data(swap.site)
    if new is None:
        return
    if not runs:
        yield DataChange(Change.SET_DATA, swap.site, None, False)
    for run in runs:
        old = _data(run.site)
        length = compare(old, new) if old else Length.SAME
        if length is not Length.SAME:
            yield DataChange(Change.SET_DATA, swap.site, run.site, length is Length.DIFFERS)


def _continued(run: _Use, runs: list[_Use]) -> Iterator[DataChange]:
    """A finished engine starts afresh, unless it is given a higher `max_epochs`."""
    data, limits = _data(run.site), argument_sites(run.site, "max_epochs", 1)
    if data is None or not limits:
        return
    for site in run.site.stack():
        for loop in map(site.at, site.scope.loops_around(site.node)):
            grows = varies_with(limits, loop) or "state" in words(limits[0].node).split()
            length = over_loop(data, loop) if grows else Length.SAME
            if length is not Length.SAME and not _is_reset(run, list(walk(loop.node)), loop):
                yield DataChange(Change.CONTINUED, run.site, None, length is Length.DIFFERS)
    for earlier in runs:
        between = _steps_between(earlier.site, run.site) if run.shares_engine(earlier) else None
        old = _data(earlier.site)
        if between is None or old is None or _is_reset(run, *between):
            continue
        higher, length = _is_higher(limits[0], earlier.site), compare(old, data)
        if higher is not False and length is not Length.SAME:
            certain = bool(higher) and length is Length.DIFFERS
            yield DataChange(Change.CONTINUED, run.site, earlier.site, certain)


def _steps_between(first: Site, second: Site) -> tuple[list[cst.CSTNode], Site] | None:
    """The nodes between two calls, in the function that makes both, if they run in this order."""
    for one, two in zip(reversed(first.stack()), reversed(second.stack()), strict=False):
        if one.scope is not two.scope:
            return None
        if one.node is not two.node:
            scope = one.scope
            start, end = scope.step_of(one.node), scope.step_of(two.node)
            if start is None or end not in set(scope.flow.after(start)):
                return None
            nodes = scope.nodes[scope.order[one.node] : scope.order[two.node]]
            return (nodes, one) if nodes else None
    return None


def _is_reset(run: _Use, nodes: list[cst.CSTNode], place: Site) -> bool:
    """Whether the nodes make a new engine or clear the state of this one."""
    made = {site.node for each in run.engines if each.site for site in each.site.stack()}
    if not made.isdisjoint(nodes):
        return True
    for scope, among in ((place.scope, nodes), (run.site.scope, run.site.scope.nodes)):
        for variable, group in scope.bindings.items():
            clears = _RESETS.search(variable) or variable.endswith(".state.epoch_length")
            if clears and any(each.target in among for each in group):
                return True
        if scope is run.site.scope:
            break
    return False


def _is_higher(limit: Site, earlier: Site) -> bool | None:
    before = argument_sites(earlier, "max_epochs", 1)
    old, new = _number(before[0]) if before else 1, _number(limit)
    if old is not None and new is not None:
        return new > old
    is_same = before and before[0].code() == limit.code() and before[0].frame is limit.frame
    return False if is_same else None


def _number(site: Site) -> int | None:
    first, *others = site.values()
    number = first.value if isinstance(first, Constant) and not others else None
    return number if isinstance(number, int) else None
