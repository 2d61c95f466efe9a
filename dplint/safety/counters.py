"""The variables that count the rounds of a loop."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.safety.effects import carried_reads
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import EACH, Binding
from dplint.semantics.holders import variable_reads
from dplint.semantics.tree import walk
from dplint.semantics.values import Constant, Site, origin

COUNTING = ("range", "trange", "count")


def counter_reads(loop: Site) -> Iterator[Site]:
    """The reads of each variable that counts the rounds of the loop."""
    node, scope = loop.node, loop.scope
    if isinstance(node, cst.CompFor):
        is_counted = loop.at(node.iter).name in ("enumerate", "zip")
        first = next(iter(getattr(node.target, "elements", ())), None)
        reads = scope.reads.get(loop.at(first.value).name, ()) if first and is_counted else ()
        yield from map(loop.at, reads)
    if not isinstance(node, cst.For | cst.While):
        return
    for name, group in scope.bindings.items():
        for binding in (each for each in group if each.value is getattr(node, "iter", node)):
            if is_counter(binding, loop):
                yield from variable_reads(name, binding, loop)
    for read in carried_reads(loop):
        first = (loop.at(b.value) for b in scope.bindings[read.name] if b.value and not b.path)
        outside = (each for each in first if not each.is_inside(loop))
        starts = [v.value for each in outside for v in each.values() if isinstance(v, Constant)]
        yield from [read] * (
            any(type(each) is int for each in starts) and _steps_evenly(read, loop)
        )


def is_counter(binding: Binding, place: Site) -> bool:
    """Whether a loop's variable is the number of the round."""
    return binding.value is not None and _counts(place.at(binding.value), binding.path)


def is_counting(iterated: Site) -> bool:
    return _counts(iterated, (EACH,))


def _counts(iterated: Site, path: tuple[int | str, ...]) -> bool:
    """Whether the part of each item that `path` leads to is a number in a row."""
    made = [origin(each) or iterated for each in iterated.values()]
    for call in made:
        given = given_to(call)
        if call.name in COUNTING:
            return True
        if is_progress_bar(call) and _counts(given[0], path):
            return True
        if path[1:] and isinstance(at := path[1], int) and given:
            if call.name == "enumerate" and (at == 0 or _counts(given[0], (EACH, *path[2:]))):
                return True
            if call.name == "zip" and given[at:] and _counts(given[at], (EACH, *path[2:])):
                return True
    return False


def _steps_evenly(read: Site, loop: Site) -> bool:
    """It goes up by a number or by a size, and so is no sum of results."""
    inside = (
        b for b in loop.scope.bindings[read.name] if loop.scope.is_inside(b.target, loop.node)
    )
    names = {loop.at(n).name for b in inside if b.value for n in walk(b.value)}
    return names.isdisjoint(("item", "sum", "mean", "loss"))
