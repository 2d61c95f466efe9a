"""Where the items of an iterable come from."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import libcst as cst

from dplint.libraries import workers as known
from dplint.libraries.flows import Link, Slot
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.inputs import Input
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import (
    Collection,
    Library,
    Site,
)


def passed_through(step: Step) -> Iterable[Input]:
    """What an iterable takes its items from, one for one."""
    site, node = step.site, step.site.node
    if isinstance(node, cst.Call) and not step.path:
        if site.name in known.RESAMPLES:
            return ()
        if known.STREAM_WRAPPERS.has_any(called_names(site)) or site.name in known.PROGRESS_BARS:
            given = given_to(site)[site.name in known.FUNCTION_FIRST :]
            given = given if site.name in known.JOINS else given[:1]
            return [Input(each, Link.ITEMS) for each in given]
        if any(each.scope.all(cst.Yield) for each in evident_callees(site)):
            return ()
    elif isinstance(node, cst.GeneratorExp | cst.ListComp) and not step.path:
        walked = site.at(node.for_in.iter)
        return () if counts(walked) else [Input(walked, Link.ITEMS)]
    # What a container holds is of interest only where the items themselves are read.
    return (each for each in usual_inputs(step) if len(each.put) <= len(step.path))


def counts(walked: Site) -> bool:
    node = walked.node
    if isinstance(node, cst.Call) and walked.name in known.PROGRESS_BARS and node.args:
        return counts(walked.at(node.args[0].value))
    return isinstance(node, cst.Call) and walked.name in known.COUNTERS


def is_sequential_read(node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Call) or last_name(node) not in known.SEQUENTIAL_READS:
        return False
    owner = receiver(node)
    if owner is None:
        return last_name(node) == "next" and bool(node.args)
    # `soundfile.read(path)` and `file.read()` take one whole thing.
    return last_name(node) != "read" or bool(hints.VIDEO.search(last_name(owner)))


def is_draw(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and last_name(node) in known.DRAWS


def is_own_making(source: Site, dataset: Dataset) -> bool:
    """Whether the stream draws or gathers what it then reads, and not from stored data."""
    scopes = {frame.scope for frame in dataset.sample_code}
    trace = trace_back([Step(source, (Slot.ITEM,))], Link.DATA)
    added = (each.store for each in trace if each.store and isinstance(each.store.node, cst.Call))
    drawn = (each.site for each in trace if _is_drawn(each.site))
    if not any(each.scope in scopes for each in chain(added, drawn)):
        return False
    return trace.complete and not any(map(_is_walked_data, trace))


def _is_drawn(site: Site) -> bool:
    """A draw from a global generator, or what a method makes of one."""
    owner = receiver(site.node)
    if site.name in known.DRAWS - known.ORDERINGS:
        return owner is not None and isinstance(next(iter(site.at(owner).values())), Library)
    ends = trace_back([site.at(owner)]).ends if owner else []
    return bool(ends) and all(
        is_draw(e.site.node) and e.site.name not in known.ORDERINGS for e in ends
    )


def _is_walked_data(step: Step) -> bool:
    site = step.site
    if is_sequential_read(site.node) or site.name in ("open", "range"):
        return True
    if {Slot.ITEM, Slot.ANY}.isdisjoint(step.path) or site.name in known.EMPTY_CONTAINERS:
        return False
    return not (
        any(isinstance(each, Collection) for each in site.evident_values())
        or any(each.link in Link.CONTENTS for each in usual_inputs(step))
        or _is_drawn(site)
    )
