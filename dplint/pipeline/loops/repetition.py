"""Which loops pass over a loader more than once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries.loops import RESTARTING_ITERATORS
from dplint.pipeline.loops.passes import Usage
from dplint.semantics.arguments import argument_values, arguments_of
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import varies_with
from dplint.semantics.tree import last_name, subscript_key, walk
from dplint.semantics.values import Site, is_always

_COUNTERS = ("range", "trange", "count", "tqdm")


class RepeatedPass(NamedTuple):
    """`stack` leads to the start of a pass. `step` is the part of it that lies in `loop`."""

    stack: list[Site]
    step: Site
    loop: Site

    @property
    def start(self) -> Site:
        return self.stack[0]

    @property
    def is_counted(self) -> bool:
        """False where steps are counted, and a pass begins again only if the data runs out."""
        return not is_endless(self.loop.node) and not self.step.scope.is_in_handler(self.step.node)


def repeated_passes(usage: Usage) -> Iterator[RepeatedPass]:
    """For each way to reach each start, the loops around it, innermost first."""
    for start in usage.starts:
        if isinstance(start.node, cst.Call) and start.name == "run":
            epochs = argument_values(start, "max_epochs", 1)
            if epochs and not is_always(epochs, 1):
                yield RepeatedPass([start], start, start)
        elif RESTARTING_ITERATORS.has_any(called_names(start)):
            yield RepeatedPass([start], start, start)
        elif not _is_peek(start):
            for stack in call_stacks(start):
                for step in stack:
                    loops = map(step.at, step.scope.loops_around(step.node))
                    yield from (
                        RepeatedPass(stack, step, each) for each in loops if _repeats(each, start)
                    )


def _is_peek(start: Site) -> bool:
    """`next(iter(loader))`."""
    argument = start.scope.parent_of(start.node)
    call = start.scope.parent_of(argument) if isinstance(argument, cst.Arg) else None
    return call is not None and last_name(call) == "next"


def _repeats(loop: Site, start: Site) -> bool:
    if not isinstance(loop.node, cst.For):
        return True
    counted = loop.at(loop.node.iter)
    if counted.name not in _COUNTERS:
        # A loop over several loaders passes over each of them once.
        return not varies_with([start.at(getattr(start.node, "iter", start.node))], loop)
    return runs_again(loop) and not _is_picked_by(start, loop.node)


def _is_picked_by(start: Site, loop: cst.For) -> bool:
    """`loaders[i]`, in a loop that counts `i`."""
    parts = walk(getattr(start.node, "iter", start.node))
    keys = (subscript_key(each) for each in parts if isinstance(each, cst.Subscript))
    return start.scope.is_inside(start.node, loop) and any(
        key and key.deep_equals(loop.target) for key in keys
    )


def runs_again(loop: Site) -> bool:
    """False for a loop over `range(1)`."""
    counted = loop.at(cst.ensure_type(loop.node, cst.For).iter)
    is_once = is_always(argument_values(counted, "stop", 0), 1)
    return not (is_once and len(arguments_of(counted)) == 1)
