"""Which expressions hold an Ignite engine."""

from __future__ import annotations

import re

import libcst as cst

from dplint import libraries
from dplint.pipeline.data.library import is_a
from dplint.semantics.classes import method
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import Instance, Opaque, Site, Value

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
    scope, outer = parameter.scope, parameter.frame.outer
    if parameter.node not in scope.positional[:1] or outer is None:
        return []
    decorators = (each.decorator for each in getattr(scope.node, "decorators", ()))
    owners = [
        parameter.at(o) for each in decorators if last_name(each) == "on" and (o := receiver(each))
    ]
    for frame in parameter.analysis.frames_matching(_ATTACHES, scope.module):
        for call in frame.scope.all(cst.Call):
            owner, given = receiver(call), [each.value for each in call.args]
            attached = scope.node in given or scope.name in map(dotted, given)
            if owner and attached and last_name(call) == "add_event_handler":
                owners.append(frame.at(owner))
    return owners
