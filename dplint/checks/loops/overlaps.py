"""Two passes at once over a loader with persistent workers, which has one iterator for both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.loops.peeks import taken_from
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.batch_sources import source_at
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.rounds import lies_in, runs_in
from dplint.semantics.callers import call_stacks
from dplint.semantics.conditions import conditions_along, conditions_at
from dplint.semantics.tree import walk
from dplint.semantics.values import Site, is_made_at, may_coincide, origin


class Overlap(NamedTuple):
    """The pass that begins at `second` resets the one that `first` is still reading."""

    first: Site
    second: Site
    certain: bool


def overlaps(loader: Loader) -> Iterator[Overlap]:
    persistent = loader.switches("persistent_workers")
    workers = loader.switches("num_workers") if persistent else []
    if not workers:
        return
    always = all(each.value for each in (*persistent, *workers))
    usage = usage_of(loader)
    starts = [each for each in usage.starts if _mentions(each, loader)]
    for start in starts:
        if start.name == "zip" and _mentions(start, loader) > 1:
            yield Overlap(start, start, always)
    for consumer in usage.consumers:
        loop = _loop_of(consumer, loader)
        if loop is None or runs_in(loader.site, loop):
            continue
        for start in starts:
            if _interrupts(start, consumer, loop):
                is_plain = conditions_along(start) <= conditions_along(consumer)
                yield Overlap(consumer, start, always and is_plain)


def _mentions(start: Site, loader: Loader) -> int:
    """How often the start of a pass names this loader and no other."""
    node = start.node.iter if isinstance(start.node, cst.For) else start.node
    given = [each.value for each in node.args] if isinstance(node, cst.Call) else [node]
    found = (source_at(start.at(each)) for each in given)
    return sum(
        bool(each and each.proved and each.restarts)
        and all(is_made_at(one.made, loader.site) for one in getattr(each, "loaders", ()))
        for each in found
    )


def _loop_of(consumer: Site, loader: Loader) -> Site | None:
    """The loop during which a pass stays open."""
    node, scope = consumer.node, consumer.scope
    if isinstance(node, cst.For):
        calls = (consumer.at(each) for each in walk(node.iter) if isinstance(each, cst.Call))
        return consumer if any(_mentions(each, loader) for each in (consumer, *calls)) else None
    taken, loops = taken_from(node), scope.loops_around(node)
    if taken is None or not loops:
        return None
    made = [origin(each) for each in consumer.at(taken).values()]
    outside = (each for each in made if each and not runs_in(each, consumer.at(loops[0])))
    return consumer.at(loops[0]) if any(_mentions(each, loader) for each in outside) else None


def _interrupts(start: Site, consumer: Site, loop: Site) -> bool:
    taken = taken_from(consumer.node)
    if taken and any(is_made_at(each, start) for each in consumer.at(taken).values()):
        return False  # The reader's own restart.
    steps = (each for stack in call_stacks(start) for each in stack if lies_in(each, loop))
    here = conditions_at(consumer)
    return any(_goes_on(each, loop) and may_coincide(conditions_at(each), here) for each in steps)


def _goes_on(step: Site, loop: Site) -> bool:
    """Whether the loop can take another round after the step, with no `break` between."""
    scope, statement = step.scope, step.scope.step_of(step.node)
    later = scope.flow.after(statement or step.node, lambda s: not scope.is_inside(s, loop.node))
    return loop.node in later
