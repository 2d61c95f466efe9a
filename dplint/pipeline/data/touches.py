"""The code that handles a dataset from outside, directly or as `loader.dataset`."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import loader_of
from dplint.semantics import limits
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Act, Holder, follow
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.tree import dotted
from dplint.semantics.values import Site


@memoized(nothing)
def touches_of(dataset: Dataset) -> list[Site]:
    """The expressions that read or write one of its attributes or entries."""
    uses = (
        follow(dataset.made.site, _into_wrappers, limits.FORWARD_STEPS) if dataset.made.site else ()
    )
    return [site for act, site in uses if act is Act.TOUCHED]


def _into_wrappers(holder: Holder, call: Site) -> Iterator[Holder]:
    names = called_names(call)
    if libraries.DATASET_SPLITTERS.has_any(names):
        yield from (Holder(call, (position, ".dataset")) for position in range(3))
    elif libraries.DATASET_WRAPPERS.has_any(names):
        yield Holder(call, (".dataset",))
    else:
        base = call.frame.receiver if call.name == "__init__" else None
        for loader in filter(None, map(loader_of, [base] if base else call.values())):
            if base or holder.site in loader.sites("dataset"):
                yield holder.moved(loader.site, ".dataset")


def members_through(touch: Site) -> Iterator[Site]:
    """`a.dataset.b` for `a.dataset`, also by way of a local variable or a further `.dataset`."""
    if touch.name != "dataset":
        return
    scope, step = touch.scope, touch.scope.step_of(touch.node)
    holders = [touch.node]
    if isinstance(step, cst.Assign) and step.value is touch.node:
        holders = scope.reads.get(dotted(step.targets[0].target), [])
    for parent in map(scope.parent_of, holders):
        if isinstance(parent, cst.Attribute):
            yield touch.at(parent)
            if parent.value is touch.node:
                yield from members_through(touch.at(parent))
