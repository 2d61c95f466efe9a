"""All that a function leads to, within a budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import (
    EVERYDAY_METHODS,
    evident_callees,
    implicit_calls,
    invoke,
    is_undefined_method,
    with_room,
)
from dplint.semantics.conditions import can_run
from dplint.semantics.decorators import changes_calls, wrapped_scope, wrappers_of
from dplint.semantics.found import Found
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import is_fixed_global
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import last_name, receiver, root_of
from dplint.semantics.values import (
    Frame,
    Function,
    Instance,
    Library,
    Site,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_NEAR = 2
_MAPS = ("map", "starmap", "imap")


@memoized(nothing)
def entered_from(frame: Frame) -> list[Frame]:
    """The frames that a frame enters: by calls, by `self[...]`, by properties and by `map`."""
    found, misses = [], _misses(frame.analysis)
    for call in map(frame.at, _calls_that_may_enter(frame.analysis.root_frame, frame.scope)):
        if misses[call.node] < limits.FAR_CALLS:
            found += (entered := evident_callees(call))
            misses[call.node] += not entered and _is_on_passing_data(call)
        for mapped in given_to(call)[:1] if call.name in _MAPS else ():
            found += (each for value in mapped.values() for each in invoke(value, call))
    wrapped = wrapped_scope(frame)
    if wrapped and not changes_calls(frame.scope):  # Its caller has entered the function itself.
        found = [each for each in found if each.scope is not wrapped]
    return found + implicit_calls(frame) + _wrapper_frames(frame)


@memoized(nothing)
def _misses(_: Analysis) -> Counter[cst.CSTNode]:
    """For how many callers each `labels.get(...)` has turned out to be a library's."""
    return Counter()


def _is_on_passing_data(call: Site) -> bool:
    owner = receiver(call.node)
    is_own = owner is None or call.scope.is_self(root_of(owner)) or last_name(owner) == "super"
    return call.name in EVERYDAY_METHODS and not is_own


def _wrapper_frames(frame: Frame) -> list[Frame]:
    """What runs around a decorated function that was entered without its wrappers."""
    wrappers = wrappers_of(Function(frame.scope, frame.outer or frame, frame.receiver))
    if not wrappers or (frame.site and wrapped_scope(frame.site.frame) is frame.scope):
        return []
    return invoke(wrappers[0], frame.site, frame.arguments)


@memoized(nothing, exact=True)
def _calls_that_may_enter(root: Frame, scope: Scope) -> list[cst.CSTNode]:
    """Most calls are of builtins and libraries, which can be told once for all callers."""
    calls = map(root.analysis.any_call_of(scope).at, scope.calls)
    return [call.node for call in calls if call.name in _MAPS or not _leaves_project(call)]


def _leaves_project(call: Site) -> bool:
    if is_undefined_method(call):
        return True
    function = cst.ensure_type(call.node, cst.Call).func
    root = root_of(function)
    if not isinstance(root, cst.Name) or not is_fixed_global(call.scope, root):
        return False
    return all(type(each) is Library for each in call.at(function).values())


def reach(roots: Iterable[Frame], depth: int | None = None) -> Found[Frame]:
    """The roots and what they enter, nearest first, leaving out branches that cannot run.

    What lies beyond a given `depth` is not asked for, and so is not missing.
    """
    pending, found = [(frame, 0) for frame in roots], Found[Frame]()
    seen: set[object] = set()
    entries: Counter[Scope] = Counter()
    for frame, distance in pending:
        # A helper is entered once for each call in the code, not for each route to that call.
        key = (frame.scope, frame.receiver, frame.site.node if frame.site else None)
        is_known = distance > _NEAR and entries[frame.scope] >= limits.FAR_CALLS
        if key in seen or (is_known and not _is_called_by_an_owner(frame)):
            continue
        if distance and frame.site and not can_run(frame.site):
            continue
        # One wrapper serves many functions, which are entered only through it.
        entries[frame.scope] += not (wrapped_scope(frame) and changes_calls(frame.scope))
        if len(seen) == limits.REACH_FRAMES:
            return Found(found, complete=False)
        seen.add(key)
        found.append(frame)
        if distance < (limits.REACH_DEPTH if depth is None else depth):
            pending += ((each, distance + 1) for each in entered_from(frame))
        elif depth is None and found.complete:
            found.complete = not _calls_that_may_enter(frame.analysis.root_frame, frame.scope)
    return found


def whole_reach(roots: Iterable[Frame]) -> Found[Frame]:
    """Like `reach` at any depth, but each function only for its first caller and for each class.

    Ask this before reporting that the code lacks something.
    """
    pending, found = [*roots], dict[object, Frame]()
    for frame in pending:
        owner = frame.receiver
        key = frame.scope, owner.cls if isinstance(owner, Instance) else None
        if key in found:
            continue
        if len(found) == limits.WHOLE_REACH_FRAMES:
            return Found(found.values(), complete=False)
        found[key] = frame
        pending += (f for f in entered_from(with_room(frame)) if not f.site or can_run(f.site))
    return Found(found.values())


def _is_called_by_an_owner(frame: Frame) -> bool:
    """By a method of its own object, or of the object that the chain of calls starts from."""
    caller = frame.site.frame.receiver if frame.site else None
    return caller is not None and caller in (frame.receiver, [*frame.stack()][-1].receiver)
