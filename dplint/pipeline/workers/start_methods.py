"""The calls that may decide whether a loader's workers are forked or started afresh."""

from __future__ import annotations

from collections.abc import Iterator

from dplint import libraries
from dplint.libraries.workers import PROCESS_STARTERS, START_METHOD_SETTERS
from dplint.pipeline.data.library import passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics.arguments import argument_values, arguments_of
from dplint.semantics.callers import call_stacks, in_each_context
from dplint.semantics.calls import called_names
from dplint.semantics.patterns import word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import receiver
from dplint.semantics.values import Constant, Function, Opaque, Site, is_always

_SETS_METHOD = word_pattern(*START_METHOD_SETTERS.words)


def spawns_of(loader: Loader) -> Iterator[Site]:
    """Those that start the loader's process, which starts its own children in the same way."""
    words = (*libraries.SPAWNERS.words, *PROCESS_STARTERS.words, "get_context")
    calls = (call for frame in program_frames(loader.analysis, *words) for call in frame.calls())
    for call in filter(_spawns, calls):
        leading = _leading_to(loader.site)
        # A launcher spawns a function of its own, and hands it the one to run.
        given = (v for each in in_each_context(call) for v in passed_values(arguments_of(each)))
        if any(isinstance(each, Function) and each.scope in leading for each in given):
            yield call


def _spawns(call: Site) -> bool:
    owner = receiver(call.node)
    if call.name == "Process" and owner:
        contexts = call.at(owner).values()
        return bool(contexts) and all(
            isinstance(each, Opaque)
            and each.name.endswith(".get_context()")
            and is_always(argument_values(each.site, "method", 0), "spawn")
            for each in contexts
        )
    starters = libraries.SPAWNERS | PROCESS_STARTERS
    if call.name not in starters.words or not starters.has_any(called_names(call)):
        return False
    return all(each == Constant("spawn") for each in argument_values(call, "start_method", 5))


def start_method_setters(loader: Loader) -> Iterator[Site]:
    """The calls of `set_start_method` in the files whose code leads to the loader."""
    analysis = loader.analysis
    if not analysis.mentions_any(tuple(START_METHOD_SETTERS.words)):
        return
    for module in dict.fromkeys(scope.module for scope in _leading_to(loader.site)):
        frames = analysis.frames_matching(_SETS_METHOD, module)
        for call in (each for frame in frames for each in frame.calls()):
            if _SETS_METHOD.match(call.name) and START_METHOD_SETTERS.has_any(called_names(call)):
                yield call


def _leading_to(site: Site) -> list[Scope]:
    return [each.scope for stack in call_stacks(site) for each in stack]
