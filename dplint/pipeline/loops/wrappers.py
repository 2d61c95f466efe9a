"""What a call that leaves the project does with a loader: wrap it, read it or keep it."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries.loops import INSPECTORS, RESTARTING_ITERATORS
from dplint.pipeline import hints
from dplint.pipeline.data.preparers import prepared, preparer_of
from dplint.pipeline.loops.by_name import received_by_name
from dplint.pipeline.loops.engines import engines_of
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import varies_with
from dplint.semantics.flow import Act, Holder, Use, iterated
from dplint.semantics.tree import assigned_by, last_name, receiver, words
from dplint.semantics.values import Key, Site


def through_library(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    names, name = called_names(call), call.name
    if holder.path:
        if not isinstance(holder.path[0], str) or not holder.path[0].startswith("."):
            yield from _through_with_container(holder, call, names)
    elif libraries.ITERATORS.has_any(names) or RESTARTING_ITERATORS.has_any(names):
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif preparer_of(call):
        yield Use(Act.PASSED, call)
        given = prepared(call)
        if holder.site in given:
            yield holder.moved(call, *[given.index(holder.site)] * (len(given) > 1))
    elif "builtins.next" in names:
        yield Use(Act.CONSUMED, call)
    elif libraries.REITERABLE_WRAPPERS.has_any(names) or "tqdm" in name.lower():
        yield holder.moved(call)
    elif libraries.CYCLES.has_any(names):
        yield Holder(call, (), True)
    elif name == "run" and engines_of(call.at(receiver(call.node) or call.node)):
        yield from iterated(holder, call, consumed=True)
    elif libraries.TUPLE_WRAPPERS.has_any(names):
        yield from _under_its_own_name(holder, call)
    elif received := received_by_name(holder, call):
        yield from received
    elif _is_unseen_epoch(call):
        yield from iterated(holder, call, consumed=True)
    elif _is_progress_wrapper(call):
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif not INSPECTORS.has_any(names) and not hints.LOGGING.fullmatch(name):
        yield Use(Act.PASSED, call)


def _is_unseen_epoch(call: Site) -> bool:
    """`train(loader)` in a loop. It is out of sight, but it is not told the epoch."""
    loops = call.scope.loops_around(call.node)
    is_function = receiver(call.node) is None and isinstance(
        call.scope.step_of(call.node), cst.Expr
    )
    if not (loops and is_function and hints.TRAINING.search(call.name) and call.name.islower()):
        return False
    return not varies_with([call], call.at(loops[0]))


def _is_progress_wrapper(call: Site) -> bool:
    """An unknown call in the header of a loop, as in `for batch in meter.log_every(loader)`."""
    step = call.scope.step_of(call.node)
    if not isinstance(step, cst.For) or libraries.BYSTANDERS.has_any(called_names(call)):
        return False
    return bool(hints.PROGRESS_BAR.search(words(cst.ensure_type(call.node, cst.Call).func)))


def _through_with_container(holder: Holder, call: Site, names: list[str]) -> Iterator[Holder | Use]:
    argument = holder.site.scope.parent_of(holder.site.node)
    is_listed = isinstance(argument, cst.Arg) and not argument.star
    if {"builtins.list", "builtins.tuple"} & {*names}:
        yield holder.moved(call)
    elif {"builtins.zip", "builtins.enumerate"} & {*names} and is_listed:
        given = cst.ensure_type(call.node, cst.Call).args
        position = given.index(argument) if "builtins.zip" in names else 1
        if not isinstance(holder.path[0], str):  # A dict gives its keys.
            yield from (
                each.moved(call, Key.ANY, position) for each in holder.opened(call, Key.ANY)
            )
    elif "builtins.zip" in names and len(holder.path) == 1:
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif not INSPECTORS.has_any(names) and not hints.LOGGING.fullmatch(call.name):
        yield Use(Act.PASSED, call)


def _under_its_own_name(holder: Holder, call: Site) -> Iterator[Holder]:
    step = call.scope.step_of(call.node)
    target = assigned_by(step)
    for position, element in enumerate(getattr(target, "elements", ())):
        if last_name(element.value) == holder.site.name:
            yield holder.moved(call, position)
