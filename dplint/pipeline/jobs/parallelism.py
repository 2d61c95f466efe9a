"""Where a job makes its training data-parallel."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import loops as known
from dplint.pipeline import hints
from dplint.pipeline.data.constructions import construction_of
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.preparers import model_preparer_of, prepared
from dplint.pipeline.jobs.trainers import is_alone
from dplint.semantics.arguments import (
    argument_sites,
    argument_values,
    given_to,
)
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import (
    called_names,
    evident_callees,
    function_values,
    is_plainly_named,
    setup_frames,
)
from dplint.semantics.classes import library_bases, methods_matching
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import sources
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.searches import matching
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.values import (
    Class,
    Constant,
    Frame,
    Instance,
    Opaque,
    Site,
    Value,
    is_made_at,
    origin,
)
from dplint.source.reading import is_notebook

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_PREPARES = word_pattern(*(w for each in known.PREPARERS for w in each.model_calls.words))
_GRADIENT = re.compile(r"\.grad\b")
_REDUCTION = word_pattern(*known.REDUCTIONS.words)


def may_be_parallel(analysis: Analysis) -> bool:
    return analysis.mentions_any(known.PARALLEL_WORDS)


def parallel_model(loop: Site) -> Site | None:
    """Where the model that the loop calls was wrapped."""
    calls = [loop.at(node) for node in walk(loop.node) if isinstance(node, cst.Call)]
    steps = (frame for call in calls for frame in evident_callees(call))
    for call in chain(calls, (inner for frame in steps for inner in frame.calls())):
        for value in function_values(call):
            if isinstance(value, Opaque) and known.PARALLEL_WRAPPERS.made(value.name):
                return value.site
            if isinstance(value, Instance) and value.site and _is_own_wrapper(value.cls):
                return value.site
    return None


def _is_own_wrapper(cls: Class) -> bool:
    """The project's subclass of a wrapper, or a model of its own that averages gradients."""
    if known.PARALLEL_WRAPPERS.has_any(library_bases(cls)):
        return True
    reducers = methods_matching(Instance(cls), _REDUCTION) if is_model(Instance(cls)) else ()
    return any(any(_gradient_averages(each)) for each in reducers)


def parallel_calls(frames: list[Frame]) -> Iterator[Site]:
    for frame in frames:
        if any(word in frame.scope.module.code for word in known.PARALLEL_WORDS):
            for call in filter(is_plainly_named, frame.calls()):
                if _makes_parallel(call) and can_run(call):
                    yield call
        if frame.scope.may_mention(_GRADIENT) and frame.scope.may_mention(_REDUCTION):
            yield from _gradient_averages(frame)


def _gradient_averages(frame: Frame) -> Iterator[Site]:
    """`all_reduce` of gradients, by hand, also in a hook that the function defines."""
    for scope in matching(frame.scope, _REDUCTION) if frame.scope.is_function else ():
        for call in frame.analysis.any_call_of(scope, within=frame).calls():
            if call.name in known.REDUCTIONS.words and known.REDUCTIONS.has_any(called_names(call)):
                given = sources(given_to(call)[:1], into_calls=False)
                names = {each.name for each in given if isinstance(each.node, cst.Attribute)}
                if "grad" in names and not any("norm" in each for each in names):
                    yield call


def _makes_parallel(call: Site) -> bool:
    names = called_names(call)
    if known.PARALLEL_ENGINES.has_any(names):
        # With a model-parallel unit, several ranks must have the same data.
        return not argument_sites(call, "mpu")
    if any(n.endswith(known.OWN_WRAPPER_ENDING) or n in known.PARALLEL_WRAPPERS for n in names):
        return True
    return any(isinstance(each, Class) and _is_own_wrapper(each) for each in function_values(call))


def has_one_rank(parallel: Site, frames: list[Frame]) -> bool:
    """Every process group has a literal `world_size=1`, or a notebook wraps with none."""
    calls = [call for frame in frames for call in frame.calls()]
    named = (call for call in calls if call.name in known.PROCESS_GROUPS.words and can_run(call))
    if sizes := [list(argument_values(call, "world_size")) for call in named]:
        return all(each == [Constant(1)] for each in sizes)
    names = called_names(parallel) if is_notebook(parallel.scope.module.path) else []
    is_by_hand = any(each.endswith(known.OWN_WRAPPER_ENDING) for each in names)
    return is_by_hand and not any(hints.JOINS_GROUP.search(each.name) for each in calls)


def is_left_off(parallel: Site, built: Site, frames: list[Frame]) -> bool:
    """Whether shared code wraps the model on request, for a script that starts no process group."""
    stack = built.stack()
    is_script = stack[-1].scope.parent is None
    home = parallel.scope.module
    is_shared = all(each.scope.module is not home for each in stack)
    if not (is_script and is_shared and parallel.scope.guards_of(parallel.node)):
        return False
    starts = (hints.JOINS_GROUP.search(call.name) for frame in frames for call in frame.calls())
    joining = (built.analysis.mentioning(word, home)[1:] for word in known.PROCESS_GROUPS.words)
    is_own = any(word in home.code for word in known.PROCESS_GROUPS.words)
    return (is_own or any(joining)) and not any(starts)


def model_preparations(frames: list[Frame]) -> Iterator[Site]:
    """Where Accelerate or Fabric takes a model over, unless it is told to use one device."""
    calls = (c for frame in frames if frame.scope.may_mention(_PREPARES) for c in frame.calls())
    for call in filter(model_preparer_of, calls):
        owners = call.at(receiver(call.node) or call.node).values()
        fabrics = filter(None, (construction_of(each, known.FABRICS) for each in owners))
        if can_run(call) and not any(map(is_alone, fabrics)):
            yield call


def prepared_model(loop: Site, frames: list[Frame]) -> Site | None:
    """Where the model is prepared that the loop calls, or whose framework runs its backward."""
    around = loop.scope.loops_around(loop.node) if isinstance(loop.node, cst.Call) else []
    nodes = [each for each in walk([loop.node, *around][-1]) if isinstance(each, cst.Call)]
    calls, called = list(map(loop.at, nodes)), {dotted(node.func) for node in nodes} - {""}
    drivers = (c.at(owner) for c in calls if c.name == "backward" and (owner := receiver(c.node)))
    frameworks = {value for each in drivers for value in each.values()}
    for call in model_preparations([loop.frame, *frames]):
        is_called = call.scope is loop.scope and any(
            dotted(e.node) in called for e in prepared(call)
        )
        if is_called or _shares_origin(frameworks, call.at(receiver(call.node) or call.node)):
            return call
    return None


def _shares_origin(values: set[Value], site: Site) -> bool:
    made = filter(None, map(origin, site.values()))
    return any(is_made_at(value, each) for each in made for value in values)


def job_frames(built: Site, loop: Site) -> list[Frame]:
    """The functions that lead to where a loader is built and to its loop, and what they call."""
    stacks = [built.stack(), *_stacks_in_same_job(loop, built)]
    frames = [site.frame for stack in stacks for site in stack]
    for frame in frames.copy():
        if isinstance(frame.receiver, Instance):
            frames += setup_frames(frame.receiver)
        if frame.outer and not frame.outer.scope.is_class:
            frames.append(frame.outer)
    return list(reach(frames, depth=3))


def _stacks_in_same_job(loop: Site, built: Site) -> list[list[Site]]:
    """A loop that several scripts share belongs here to the script that built the loader."""
    stacks = list(call_stacks(loop))
    homes = {site.scope.module for site in built.stack()}
    shared = [stack for stack in stacks if stack[-1].scope.module in homes]
    scripts = {stack[-1].scope.module for stack in stacks}
    return shared or (stacks if len(scripts) == 1 else [loop.stack()])
