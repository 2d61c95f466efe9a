"""The open files and connections that an expression can hold."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import libcst as cst

from dplint.libraries import handles as known
from dplint.libraries.flows import Link, Path, Slot
from dplint.libraries.handles import HandleKind
from dplint.libraries.samples import MEMOIZERS
from dplint.pipeline import hints
from dplint.semantics import limits
from dplint.semantics.analysis import Analysis
from dplint.semantics.arguments import argument_sites, argument_values, given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.bindings import EACH
from dplint.semantics.calls import called_names, evident_callees, is_plainly_named
from dplint.semantics.dependence import sources
from dplint.semantics.inputs import Input
from dplint.semantics.memo import memoized
from dplint.semantics.names import definitions, is_assigned_locally
from dplint.semantics.scopes import Scope
from dplint.semantics.stores import is_global
from dplint.semantics.tree import receiver, subscript_key, words
from dplint.semantics.values import Constant, Site, constants, library_name

_TEXTS = (cst.SimpleString, cst.FormattedStringText)
_VIEWS = {name for kind in known.HANDLE_KINDS for name in kind.views} - {"get"}
_OPENERS = {word for kind in known.HANDLE_KINDS for word in kind.openers.words}
# An opener that is not the subject of `with`, and whose result is not read on the spot.
_OPENING = re.compile(
    r"(?:=|\[|:|return|else|(?<!load)\()\s*(?!Image\.)(?:[\w.]+(?:\([^()]*\))?\.)?"
    rf"(?:{'|'.join(sorted(_OPENERS - {'Dataset', 'load'}))}|(?<=nc\.)Dataset|(?<=4\.)Dataset)"
    r"\((?![^()\n]*\)\.read)"
    r"|[=:] *[\w.]*\(.*\)\.open\((?![^()\n]*\)\.read)"
    r"|(?:self\.\w+ *= *|\[|append\()(?:np|numpy)\.load\((?![^()\n]*\)[.\[])"
)
_LOADING = re.compile(r"\.load\(")
_LOADED_THEN_KEPT = re.compile(
    r"(?m)\b(\w+) *= *(?:np|numpy)\.load\((?s:.*?)(?:self\.\S+ *= *\1 *(?:#|$)|append\(\1\))"
)
_AT_TOP_LEVEL = re.compile(rf"(?m)^\w+ *(?={_OPENING.pattern})")


class Held(NamedTuple):
    """`keeper` is the store that makes the handle last, in the attribute or variable `name`."""

    kind: HandleKind
    opening: Site
    keeper: Site
    name: str


def may_keep_handle(scope: Scope) -> bool:
    """A test of the text alone, with the variables at the top of the scope's module."""
    if scope.may_mention(_OPENING) or scope.module.scope.may_mention(_AT_TOP_LEVEL):
        return True
    return scope.may_mention(_LOADING) and scope.may_mention(_LOADED_THEN_KEPT)


def _opened_by(call: Site) -> HandleKind | None:
    if not (call.name == "open" or is_plainly_named(call)):
        return None
    names = called_names(call)
    is_method = any(name.startswith("pathlib.") for name in names)
    kind = next((each for each in known.HANDLE_KINDS if each.openers.has_any(names)), None)
    if kind is None and _opens_path(call):
        return known.FILE
    given = argument_values(call, "mode", 0 if is_method else 1) if kind else {}
    modes = constants(given)
    if kind is None or any(re.fullmatch(kind.writing, str(mode)) for mode in modes):
        return None
    if Constant("core") in argument_values(call, "driver") or _is_over_bytes(call):
        return None
    if kind is known.LMDB:
        return kind._replace(corrupts=not argument_sites(call, "lock"))
    return kind


def _opens_path(call: Site) -> bool:
    """Only a path's `open` takes the mode first."""
    modes = argument_values(call, "", 0) if call.name == "open" and receiver(call.node) else {}
    return any(Constant(mode) in modes for mode in ("r", "rb", "rt"))


def _is_over_bytes(opening: Site) -> bool:
    given = (*argument_sites(opening, "file", 0), *argument_sites(opening, "fileobj"))
    return any(known.BUFFERS.made(library_name(v)) for site in given for v in site.evident_values())


def file_suffixes(opening: Site) -> set[str]:
    """Those in the strings that the path is made of."""
    parts = sources(argument_sites(opening, "file", 0), into_calls=False)
    texts = (p.node.value for p in parts if isinstance(p.node, _TEXTS))
    return {suffix for text in texts for suffix in re.findall(r"\.\w+", text)}


def handles_in(site: Site) -> Iterator[Held]:
    """The handles that the expression reads through, of those that something keeps."""
    for step, kind in _openings(site):
        route = list(step.route())
        views = [each.later.site for each in route if each.later and _is_viewed(each.later.site)]
        if all(each.name in kind.views for each in views) and _is_member(step, kind):
            for keeper, name in islice(filter(None, map(_keeper, route)), 1):
                yield Held(kind, step.site, keeper, name)


def may_be_handle(site: Site, held: Held) -> bool:
    """Whether it can be the handle itself. Past a limit, it may."""
    trace = trace_back([site], Link.VIEW, _inputs)
    openings = (each for each in trace if each.site.node is held.opening.node and not each.path)
    routes = ([each.later.site for each in step.route() if each.later] for step in openings)
    return any(not any(map(_is_viewed, each)) for each in routes) or not trace.complete


def _openings(site: Site) -> list[tuple[Step, HandleKind]]:
    """The reads of one dataset share most of their past, so what led nowhere is not tried again."""
    barren = _barren(site.analysis)
    trace = trace_back(
        [site], Link.VIEW, lambda step: () if (step.site, step.path) in barren else _inputs(step)
    )
    steps = list(islice(trace, limits.STEPS_TO_A_HANDLE))
    calls = (each for each in steps if isinstance(each.site.node, cst.Call))
    found = [(each, kind) for each in calls if (kind := _opened_by(each.site))]
    if not found:
        # The far steps of a trace that was cut short have not been looked behind.
        near = steps[: len(steps) // 2] if len(steps) == limits.STEPS_TO_A_HANDLE else steps
        barren.update((each.site, each.path) for each in near)
    return found


@memoized(lambda _: set())
def _barren(_: Analysis) -> set[tuple[Site, Path]]:
    return set()


def _inputs(step: Step) -> Iterable[Input]:
    site, node = step.site, step.site.node
    if isinstance(node, cst.Call):
        if _opened_by(site):
            return ()
        if _is_viewed(site) and (owner := receiver(node)):
            return [Input(site.at(owner), Link.VIEW)]
        if site.name in known.HANDLE_WRAPPERS.words and not step.path:
            return [Input(each, Link.VIEW) for each in given_to(site)[:1]]
        if known.STORE_READERS.has_any(called_names(site) if is_plainly_named(site) else ()):
            # Any member of the group reads through the store.
            return [Input(each, put=step.path) for each in argument_sites(site, "store", 0)]
    # A view of an array is data that has been read.
    return (each for each in usual_inputs(step) if each.link is not Link.VIEW)


def _is_viewed(site: Site) -> bool:
    is_method = site.name in _VIEWS and receiver(site.node) is not None
    return is_method and not evident_callees(site) and not _opened_by(site)


def _is_member(opening: Step, kind: HandleKind) -> bool:
    """Whether the keys after the opening lead to a group or a column, and not into the data."""
    path = opening.path
    if not path or kind is not known.HDF5:
        return not path
    if isinstance(path[0], str) and path[0].startswith("."):
        return path[0] == ".root" and all(isinstance(each, str) for each in path)
    picks = (each.site for each in opening.route() if isinstance(each.site.node, cst.Subscript))
    keys = (s.at(k) for s in picks if (k := subscript_key(cst.ensure_type(s.node, cst.Subscript))))
    is_plain = all(
        key in (Slot.ANY, Slot.VALUE) or (isinstance(key, str) and key[:1] != ".") for key in path
    )
    return is_plain and (Slot.ANY not in path[1:] or all(map(_is_name, islice(keys, 1, len(path)))))


def _keeper(step: Step) -> tuple[Site, str] | None:
    """The store by which the step's value outlives the call, and the name that it has there."""
    site, store = step.site, step.store
    if step.later is None:
        return None
    read = step.later.site
    if store is None:
        is_cached = MEMOIZERS.intersection(site.scope.decorators) and read.scope is not site.scope
        return (site, site.scope.name) if is_cached else None
    if isinstance(read.node, cst.Attribute):
        return None if is_assigned_locally(read) else (store, read.name)
    return (store, read.name) if any(map(is_global, definitions(read))) else None


def _is_name(key: Site) -> bool:
    """Whether a key picks a member of an HDF5 group, where a number would read data."""
    if isinstance(key.node, cst.BaseString) or key.name in ("str", "format"):
        return True
    loops = (each.binding for each in definitions(key) if each.binding.path == (EACH,))
    over_keys = any(each.value and "keys" in words(each.value) for each in loops)
    return over_keys or bool(hints.MEMBER_NAME.search(key.name))
