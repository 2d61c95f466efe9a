"""Who calls a function or makes an object, anywhere in the project."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

import libcst as cst

from dplint.libraries.registries import SUPPLYING_DECORATORS
from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of
from dplint.semantics.calls import (
    EVERYDAY_METHODS,
    callees,
    evident_callees,
    invoke,
    is_property,
    setup_frames,
)
from dplint.semantics.classes import (
    family_of,
    inherits,
    lineage,
    method,
)
from dplint.semantics.conditions import can_run
from dplint.semantics.decorators import wrapped_scope
from dplint.semantics.found import Found, cut_short
from dplint.semantics.indirect import calls_after, is_handed_on
from dplint.semantics.memo import memoized
from dplint.semantics.mentions import (
    mentions,
    mentions_by_users,
    mentions_in,
    namespace_reads,
    reads_of_registry,
)
from dplint.semantics.ranking import ranked_calls, ranked_reads
from dplint.semantics.registrations import registries_holding
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import dotted
from dplint.semantics.values import Class, Frame, Function, Instance, Site

_ALIASING = (cst.Assign, cst.AnnAssign, cst.Return, cst.IfExp)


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
    if len(references) > limits.REFERENCES:
        references = Found(ranked_reads(references), references.complete).at_most(limits.REFERENCES)
    for reference in (_as_seen_by_subclass(each, frame) for each in references):
        entered = _entered_by(reference, frame)
        if entered is None:
            uncalled.append(reference)
        found += entered or []
    uncalled = [each for each in uncalled if _may_be(each, scope)]
    looked_up = _lookups(Function(scope, frame.outer or frame))
    calls = calls_after([*filter(is_handed_on, uncalled), *looked_up], scope, _caller_frames)
    reaching = (call for call in calls if _may_enter(call, frame))
    indirect = [each for call in reaching for s in _telling(call) for each in _frames_of(s, frame)]
    is_whole = references.complete and looked_up.complete and calls.complete
    kept = _kept([*dict.fromkeys(found + indirect)], is_whole)
    parents = (each.scope.parent_of(each.node) for each in uncalled)
    is_supplied = not SUPPLYING_DECORATORS.isdisjoint(scope.decorators)
    is_lost = is_supplied or not all(indirect and isinstance(each, _ALIASING) for each in parents)
    is_registered = bool(indirect and len(looked_up))
    return Callers(
        kept, is_whole and kept.complete and bool(kept) and not (is_lost or is_registered)
    )


def _kept(frames: list[Frame], is_whole: bool) -> Found[Frame]:
    ranked = ranked_calls(frames) if len(frames) > limits.CALLERS else frames
    return Found(ranked, is_whole).at_most(limits.CALLERS)


def _caller_frames(frame: Frame) -> Found[Frame]:
    return callers(frame).frames


def _may_be(reference: Site, scope: Scope) -> bool:
    return any(getattr(each, "scope", None) is scope for each in reference.evident_values())


def _lookups(definition: Class | Function) -> Found[Site]:
    """The reads of the registries and the modules in which a string may find the definition."""
    scope, outer = definition.scope, definition.outer
    if outer.scope.parent:
        return Found()
    found = namespace_reads(scope, outer)
    for registry in registries_holding(definition):
        paths = outer.analysis.registry_users(registry.word, registry.home)
        found += reads_of_registry(paths, registry.word, outer)
    return found


def _may_enter(call: Site, frame: Frame) -> bool:
    return _may_be(call.at(cst.ensure_type(call.node, cst.Call).func), frame.scope)


def _telling(call: Site) -> list[Site]:
    """The call as each of its callers runs it, if what it gives may depend on them."""
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    if all(len(each.evident_values()) == 1 for each in (function, call)):
        return [call]
    return [frame.at(call.node) for frame in contexts(call.frame, 1)]


def _references(frame: Frame) -> Found[Site]:
    scope, analysis = frame.scope, frame.analysis
    if scope.parent and scope.parent.is_function:
        return Found(mentions(scope.name, scope.parent, frame))
    if not scope.parent or not scope.parent.is_class:
        return mentions_by_users(scope.name, scope.module, frame)
    if (
        scope.name in EVERYDAY_METHODS
        and isinstance(made := frame.receiver, Instance)
        and made.site
    ):
        # Nearly every `append` is a list's. An object's own is called where it is put together.
        near = ((f, f.scope.reads_by_word.get(scope.name, ())) for f in made.site.frame.stack())
        return Found((each.at(node) for each, nodes in near for node in nodes), complete=False)
    # A method can be called on an object that was passed in, with no import of its class.
    paths = analysis.mentioning(scope.name, scope.module)
    if len(paths) <= limits.FILES_FOR_A_METHOD:
        return mentions_in(paths, scope.name, frame)
    # A common name such as `train`: look only where the class is known.
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    homes = [each.scope.module for each in lineage(cls)] if cls else [scope.module]
    nearby = set(analysis.mentioning((cls.scope if cls else scope.parent).name, *homes))
    found = mentions_in([path for path in paths if path in nearby], scope.name, frame)
    return Found(found, found.complete and nearby.issuperset(paths))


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
        return [each for each in entered if _runs(each, frame)]
    parent = reference.scope.parent_of(reference.node)
    return _frames_of(reference.at(parent), frame) if parent and reference.is_called else None


def _frames_of(call: Site, frame: Frame) -> list[Frame]:
    """The function as the call runs it, also through its wrappers."""
    entered = [*callees(call)]
    for each in entered:
        if wrapped_scope(each) is frame.scope:
            entered += (inner for site in each.calls() for inner in evident_callees(site))
    return [each for each in entered if _runs(each, frame)]


def _runs(entered: Frame, frame: Frame) -> bool:
    return entered.scope is frame.scope and _same_class(entered, frame)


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
    kept = _kept(frames, is_whole)
    return Callers(kept, kept.complete and bool(made[0]))


def constructions(cls: Class) -> Found[Instance]:
    """The objects of exactly this class that the project's code makes, the unusual ones first."""
    named, holders = _named_constructions(cls)
    if not holders:
        return named
    searched = cls.analysis.search(lambda: _all_constructions(cls))
    return _all_constructions(cls) if searched is None else searched


@memoized(lambda _: (cut_short(), []), exact=True)
def _named_constructions(cls: Class) -> tuple[Found[Instance], list[Site]]:
    """Those that call the class by its name, and the other expressions that may hold it."""
    references = mentions_by_users(cls.scope.name, cls.scope.module, cls.outer)
    found, holders = [], _lookups(cls)
    for reference in (each for each in references if each.is_called or is_handed_on(each)):
        call = reference.at(reference.scope.parent_of(reference.node) or reference.node)
        for made in reference.values():
            if isinstance(made, Class) and made.scope is cls.scope:
                if reference.is_called:
                    found.append(Instance(made, call, arguments_of(call)))
                else:
                    holders.append(reference)
    found += cls.analysis.configs.objects_of(cls)
    is_whole = references.complete and holders.complete
    return Found(ranked_calls(found), is_whole).at_most(limits.CALLERS), [*holders]


@memoized(lambda cls: Found(_named_constructions(cls)[0], complete=False))
def _all_constructions(cls: Class) -> Found[Instance]:
    named, holders = _named_constructions(cls)
    calls = calls_after(holders, cls.scope, _caller_frames)

    def made_by(call: Site) -> list[Instance]:
        values = call.analysis.evaluate_locally(call)
        return [v for v in values if isinstance(v, Instance) and v.cls.scope is cls.scope]

    sites = (site for each in calls if made_by(each) for site in _telling(each))
    found = dict.fromkeys([*named, *(made for site in sites for made in made_by(site))])
    is_whole = named.complete and calls.complete
    return Found(ranked_calls([*found]), is_whole).at_most(limits.CALLERS)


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
