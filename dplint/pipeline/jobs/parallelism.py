"""Where a job makes its training data-parallel."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import loops as known
from dplint.pipeline.data.preparers import prepared, preparer_of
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
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import sources
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.searches import matching
from dplint.semantics.tree import dotted, walk
from dplint.semantics.values import Class, Constant, Frame, Instance, Opaque, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_JOINS_GROUP = re.compile(
    r"(?i)process_group|(?:init|set_?up)\w*(?:dist|ddp)|(?:dist|ddp)\w*(?:init|set_?up)|launch|spawn"
)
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
    """The project's subclass of a wrapper, or its own version of one."""
    is_named = cls.scope.name.endswith(known.OWN_WRAPPER_ENDING)
    return is_named or known.PARALLEL_WRAPPERS.has_any(library_bases(cls))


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
                given = list(sources(given_to(call)[:1], into_calls=False))
                names = {each.name for each in given}
                if "grad" in names and not any("norm" in each for each in names):
                    yield call


def _makes_parallel(call: Site) -> bool:
    names = called_names(call)
    if known.PARALLEL_ENGINES.has_any(names):
        # With a model-parallel unit, several ranks must have the same data.
        return not argument_sites(call, "mpu")
    if call.name.endswith(known.OWN_WRAPPER_ENDING) or known.PARALLEL_WRAPPERS.has_any(names):
        return True
    return any(isinstance(each, Class) and _is_own_wrapper(each) for each in function_values(call))


def has_one_rank(frames: list[Frame]) -> bool:
    """Whether every process group that the job starts has a literal `world_size=1`."""
    calls = (call for frame in frames for call in frame.calls())
    named = (call for call in calls if call.name in known.PROCESS_GROUPS.words and can_run(call))
    sizes = [list(argument_values(call, "world_size")) for call in named]
    return bool(sizes) and all(each == [Constant(1)] for each in sizes)


def is_left_off(parallel: Site, built: Site, frames: list[Frame]) -> bool:
    """Whether shared code wraps the model on request, for a script that starts no process group."""
    stack = built.stack()
    is_script = stack[-1].scope.parent is None
    home = parallel.scope.module
    is_shared = all(each.scope.module is not home for each in stack)
    if not (is_script and is_shared and parallel.scope.guards_of(parallel.node)):
        return False
    starts = (_JOINS_GROUP.search(call.name) for frame in frames for call in frame.calls())
    joining = (built.analysis.mentioning(word, home)[1:] for word in known.PROCESS_GROUPS.words)
    is_own = any(word in home.code for word in known.PROCESS_GROUPS.words)
    return (is_own or any(joining)) and not any(starts)


def prepared_model(loop: Site) -> Site | None:
    """Where Accelerate prepares, in the loop's own function, the model that the loop calls."""
    called = {dotted(node.func) for node in walk(loop.node) if isinstance(node, cst.Call)} - {""}
    for call in loop.frame.calls():
        given = prepared(call) if preparer_of(call) is known.ACCELERATE else ()
        if any(dotted(each.node) in called for each in given) and can_run(call):
            return call
    return None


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
    return shared or (stacks if len(stacks) == 1 else [loop.stack()])
