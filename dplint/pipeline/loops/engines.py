"""Which expressions hold an Ignite engine."""

from __future__ import annotations

import re

import libcst as cst

from dplint import libraries
from dplint.libraries.loops import IGNITE_EVENTS_FIRED_ONCE
from dplint.pipeline.data.library import is_a
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.classes import method
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import Frame, Instance, Opaque, Site, Value

_ATTACHES = re.compile(r"add_event_handler")


@memoized(nothing)
def engines_of(site: Site) -> list[Instance | Opaque]:
    """The engines that run by Ignite's own loop, also as the first parameter of a handler."""
    found: list[Instance | Opaque] = []
    for value in site.values():
        if isinstance(value, Opaque) and (owners := _handled_engines(value.site)):
            found += (each for owner in owners for each in engines_of(owner))
        elif isinstance(value, Instance | Opaque) and _is_engine(value):
            found.append(value)
    return found


def _is_engine(value: Value) -> bool:
    own_loop = isinstance(value, Instance) and (
        method(value, "run") or method(value, "_internal_run")
    )
    return not own_loop and is_a(value, libraries.IGNITE_ENGINES)


def _handled_engines(parameter: Site) -> list[Site]:
    """The engines to which the parameter's function is attached as a handler."""
    if parameter.node not in parameter.scope.positional[:1]:
        return []
    calls = _attachments(parameter.frame)
    return [call.at(owner) for call in calls if (owner := receiver(call.node))]


def is_handler_run_once(function: Frame) -> bool:
    """Whether the function is attached to an engine, and only for events that happen once."""
    events = [each for call in _attachments(function) for each in given_to(call)[:1]]
    return bool(events) and all(
        (each.name in IGNITE_EVENTS_FIRED_ONCE and dotted(each.node))
        or argument_sites(each, "once")
        for each in events
    )


def _attachments(function: Frame) -> list[Site]:
    """The calls of `on` and `add_event_handler` that make the function a handler."""
    scope = function.scope
    if function.outer is None:
        return []
    decorators = (each.decorator for each in getattr(scope.node, "decorators", ()))
    found = [function.at(each) for each in decorators if last_name(each) == "on"]
    for frame in function.analysis.frames_matching(_ATTACHES, scope.module):
        for call in frame.scope.all(cst.Call):
            given = [each.value for each in call.args]
            attached = scope.node in given or scope.name in map(dotted, given)
            if attached and last_name(call) == "add_event_handler":
                found.append(frame.at(call))
    return found
