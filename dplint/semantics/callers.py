"""Who calls a function or makes an object, anywhere in the project."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of
from dplint.semantics.calls import callees, invoke, is_property, setup_frames
from dplint.semantics.classes import (
    family_of,
    inherits,
    lineage,
    method,
)
from dplint.semantics.conditions import can_run
from dplint.semantics.found import Found, cut_short
from dplint.semantics.memo import memoized
from dplint.semantics.patterns import use_pattern
from dplint.semantics.ranking import ranked_calls, ranked_modules
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import matching
from dplint.semantics.tree import dotted
from dplint.semantics.values import Class, Frame, Function, Instance, Site


class Callers(NamedTuple):
    """`complete` is false where the function may also be called in ways that were not found.

    `frames.complete` is false only where that is for a limit.
    """

    frames: Found[Frame]
    complete: bool


def _unsearched(_: Frame) -> Callers:
    return Callers(cut_short(), False)


def callers(frame: Frame) -> Callers:
    """A frame that stands for every caller, as each of its callers runs it."""
    scope = frame.scope
    is_constructor = scope.name == "__init__" and isinstance(frame.receiver, Instance)
    is_implicit = scope.name.startswith("<") or scope.name.endswith("__")
    if not is_constructor and (not scope.is_function or is_implicit or scope.is_setter):
        return Callers(Found(), False)
    return frame.analysis.search(lambda: _callers(frame)) or _unsearched(frame)


@memoized(_unsearched)
def _callers(frame: Frame) -> Callers:
    scope = frame.scope
    if scope.name == "__init__" and isinstance(frame.receiver, Instance):
        return _constructor_callers(frame.scope, frame.receiver.cls)
    references, found, uncalled = _references(frame), [], []
    for reference in (_as_seen_by_subclass(each, frame) for each in references):
        entered = _entered_by(reference, frame)
        if entered is None:
            uncalled.append(reference)
        found += entered or []
    kept = Found(ranked_calls(found), references.complete).at_most(limits.CALLERS)
    handed_on = (getattr(v, "scope", None) is scope for each in uncalled for v in each.values())
    return Callers(kept, kept.complete and bool(found) and not any(handed_on))


def _references(frame: Frame) -> Found[Site]:
    scope, analysis = frame.scope, frame.analysis
    if scope.parent and scope.parent.is_function:
        return Found(_mentions(scope.name, scope.parent, frame))
    if not scope.parent or not scope.parent.is_class:
        return _mentions_in(analysis.users_mentioning(scope.name, scope.module), scope.name, frame)
    # A method can be called on an object that was passed in, with no import of its class.
    paths = analysis.mentioning(scope.name, scope.module)
    if len(paths) <= limits.FILES_FOR_A_METHOD:
        return _mentions_in(paths, scope.name, frame)
    # A common name such as `train`: look only where the class is known.
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    homes = [each.scope.module for each in lineage(cls)] if cls else [scope.module]
    nearby = set(analysis.mentioning((cls.scope if cls else scope.parent).name, *homes))
    found = _mentions_in([path for path in paths if path in nearby], scope.name, frame)
    return Found(found, found.complete and nearby.issuperset(paths))


def _mentions_in(paths: list[Path], name: str, asker: Frame) -> Found[Site]:
    modules = Found(map(asker.analysis.project.module, paths))
    if len(modules) > limits.FILES_WITH_CALLERS:
        modules = Found(ranked_modules(modules, name)).at_most(limits.FILES_WITH_CALLERS)
    sites = (site for module in modules for site in _mentions(name, module.scope, asker))
    return Found(sites, modules.complete)


def _mentions(name: str, within: Scope, asker: Frame) -> Iterator[Site]:
    names = within.module.names_for(name)
    pattern = use_pattern(*names)
    for scope in matching(within, pattern):
        nodes = (node for each in names for node in scope.reads_by_word.get(each, ()))
        yield from map(asker.analysis.any_call_of(scope).at, nodes)


def _entered_by(reference: Site, frame: Frame) -> list[Frame] | None:
    """None if the reference is not called, and so may hand the function on."""
    is_own = dotted(reference.node) == f"{reference.scope.self_name}.{frame.scope.name}"
    if is_own and not _same_class(reference.frame, frame):
        return []
    function = Function(frame.scope, frame.outer or frame)
    if is_property(function):
        node = reference.node
        owners = reference.at(node.value).values() if isinstance(node, cst.Attribute) else {}
        getters = (method(o, frame.scope.name) for o in owners if isinstance(o, Instance))
        entered = [each for getter in getters if getter for each in invoke(getter, reference)]
    elif calls := _calls_of(reference):
        entered = [each for call in calls for each in callees(call)]
    else:
        return None
    return [each for each in entered if each.scope is frame.scope and _same_class(each, frame)]


def _calls_of(reference: Site, depth: int = 2) -> list[Site]:
    """The call of the reference, of a variable that it is assigned to, or of a returned one."""
    scope, node = reference.scope, reference.node
    parent = scope.parent_of(node)
    if isinstance(parent, cst.Call) and parent.func is node:
        return [reference.at(parent)]
    step = scope.step_of(node)
    if depth and isinstance(step, cst.Return) and isinstance(parent, cst.Return | cst.IfExp):
        # A selector, as in `get_builder(kind)(args)`.
        selections = (each.site for each in callers(reference.frame).frames if each.site)
        return [call for each in selections for call in _calls_of(each, depth - 1)]
    if not isinstance(step, cst.Assign) or isinstance(parent, cst.Arg | cst.Attribute):
        return []
    alias = dotted(step.targets[0].target)
    return [reference.at(c) for c in scope.all(cst.Call) if alias and dotted(c.func) == alias]


def _as_seen_by_subclass(reference: Site, frame: Frame) -> Site:
    """`self.hook()` in a base class also calls the hook of a subclass."""
    base, own = reference.frame.receiver, frame.receiver
    if (
        isinstance(base, Instance)
        and isinstance(own, Instance)
        and inherits(own.cls, base.cls.scope)
    ):
        caller = frame.analysis.frame(reference.scope, reference.frame.outer, own)
        return caller.at(reference.node)
    return reference


def _same_class(entered: Frame, frame: Frame) -> bool:
    found, wanted = entered.receiver, frame.receiver
    if not (isinstance(found, Instance) and isinstance(wanted, Instance)):
        return True
    if wanted.site and found.site and wanted.site.node is not found.site.node:
        return False
    return inherits(found.cls, wanted.cls.scope)


def _constructor_callers(scope: Scope, cls: Class) -> Callers:
    family = family_of(cls)
    made = [constructions(member) for member in family]
    instances = [
        each
        for member, own in zip(family, made, strict=True)
        for each in [*own] or [Instance(member)]
    ]
    frames = [f for each in instances for f in setup_frames(each) if f.scope is scope and f.site]
    is_whole = family.complete and all(each.complete for each in made)
    kept = Found(ranked_calls(frames), is_whole).at_most(limits.CALLERS)
    return Callers(kept, kept.complete and bool(made[0]))


@memoized(cut_short, exact=True)
def constructions(cls: Class) -> Found[Instance]:
    """The objects of exactly this class that the project's code makes, the unusual ones first."""
    name, found = cls.scope.name, []
    references = _mentions_in(
        cls.analysis.users_mentioning(name, cls.scope.module), name, cls.outer
    )
    for reference in references:
        calls = _calls_of(reference)
        for made in reference.values() if calls else ():
            if isinstance(made, Class) and made.scope is cls.scope:
                found += [Instance(made, call, arguments_of(call)) for call in calls]
    ranked = ranked_calls(list(dict.fromkeys(found)))
    return Found(ranked, references.complete).at_most(limits.CALLERS)


@memoized(lambda frame, *_: [frame])
def contexts(frame: Frame, depth: int = limits.CALLER_DEPTH) -> list[Frame]:
    """The frame once for each chain of calls that leads to it, and as it is for unknown ones."""
    if frame.site or not depth:
        return [frame]
    known = callers(frame)
    # In turns, so that the chains through one caller cannot crowd out the other callers.
    chains = zip_longest(*(_rerooted(called, depth) for called in known.frames))
    rerooted = (each for turn in chains for each in turn if each)
    found = [each for each in rerooted if each.site and can_run(each.site)]
    is_whole = known.complete and 0 < len(found) <= limits.CALLERS
    return found if is_whole else [*found[: limits.CALLERS], frame]


def in_each_context(site: Site) -> list[Site]:
    return [frame.at(site.node) for frame in contexts(site.frame)]


def _rerooted(called: Frame, depth: int) -> list[Frame]:
    site = called.site
    if site is None:
        return contexts(called, depth - 1)
    if not isinstance(site.node, cst.Call):
        return [called]
    again = (callees(outer.at(site.node)) for outer in _rerooted(site.frame, depth))
    same = [f for frames in again for f in frames if f.scope is called.scope]
    return same or [called]


def call_stacks(site: Site, depth: int = limits.CALLER_DEPTH) -> Iterator[list[Site]]:
    """The site, followed by each chain of calls that can lead to it."""
    known = site.stack()
    outer = [each.site for each in callers(known[-1].frame).frames if each.site] if depth else []
    if not outer:
        yield known
    # In turns, as in `contexts`.
    chains = zip_longest(*(call_stacks(caller, depth - 1) for caller in outer))
    yield from islice((known + rest for turn in chains for rest in turn if rest), limits.CALLERS)
