"""The calls that may decide whether a loader's workers are forked or started afresh."""

from __future__ import annotations

from collections.abc import Iterator

from dplint import libraries
from dplint.libraries.workers import START_METHOD_SETTERS
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics.arguments import argument_values
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names
from dplint.semantics.patterns import word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.values import Function, Site

_SETS_METHOD = word_pattern(*START_METHOD_SETTERS.words)


def spawns_of(loader: Loader) -> Iterator[Site]:
    """Those that start the loader's process, which starts its own children in the same way."""
    words = libraries.SPAWNERS.words
    calls = (call for frame in program_frames(loader.analysis, *words) for call in frame.calls())
    for call in (each for each in calls if each.name in words):
        if libraries.SPAWNERS.has_any(called_names(call)):
            targets, leading = argument_values(call, "fn", 0), _leading_to(loader.site)
            if any(isinstance(each, Function) and each.scope in leading for each in targets):
                yield call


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
