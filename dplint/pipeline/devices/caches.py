"""Transfers in per-sample code that do not happen for every sample in every epoch."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.libraries.samples import MEMOIZERS
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.devices.devices import Transfer
from dplint.pipeline.devices.residence import transfer_behind
from dplint.semantics.calls import setup_frames
from dplint.semantics.conditions import truth
from dplint.semantics.dependence import sources
from dplint.semantics.inputs import put_into
from dplint.semantics.reach import reach
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import Instance, Site


def is_preloading(transfer: Transfer) -> bool:
    """Whether it happens once a pass, or once to fill an attribute."""
    stack = transfer.site.stack()
    if stack[-1].scope.name == "__iter__" and not any(_is_per_item(site) for site in stack):
        return True
    is_cached = any("cached_property" in site.scope.decorators for site in stack)
    return is_cached or any(_fills_attribute_once(site) for site in stack)


def _is_per_item(site: Site) -> bool:
    return (
        bool(site.scope.loops_around(site.node))
        or site.name == "map"
        or (isinstance(site.scope.parent_of(site.node), cst.Yield))
    )


def _fills_attribute_once(site: Site) -> bool:
    step = site.scope.step_of(site.node)
    tests = " ".join(words(guard.test) for guard in site.scope.guards_of(site.node)).split()
    if isinstance(step, cst.Assign):
        target = step.targets[0].target
        is_own = dotted(target).startswith(f"{site.scope.self_name}.")
        return is_own and (last_name(target) in tests or "None" in tests)
    is_statement = isinstance(step, cst.Expr) and step.value is site.node
    return is_statement and bool({"None", "hasattr"} & {*tests})


def fills_cache(transfer: Transfer) -> bool:
    """Whether the moved data is memoized, or goes into the container that was tested for it."""
    for tested in _tested_attributes(transfer):
        if transfer_behind(each.site for each in put_into(dotted(tested.node), tested.frame)):
            return True
    return _is_memoized(transfer)


def is_done_beforehand(transfer: Transfer, dataset: Dataset) -> bool:
    """Whether the constructor runs it for all samples, after which a test skips it."""
    made = dataset.made
    is_skipped = _is_memoized(transfer) or any(_tested_attributes(transfer))
    if not isinstance(made, Instance) or not is_skipped:
        return False
    built = setup_frames(made)
    for frame in reach(built[:1]):
        if frame.scope is transfer.move.scope:
            calls = [each for each in frame.at(transfer.move.node).stack() if each.frame in built]
            filling = [each for each in calls if each.scope.loops_around(each.node)]
            steps = calls[calls.index(filling[0]) :] if filling else []
            tests = (each.at(g.test) for each in steps for g in each.scope.guards_of(each.node))
            if filling and all(truth(each) is not None for each in tests):
                return True
    return False


def _tested_attributes(transfer: Transfer) -> Iterator[Site]:
    """Those that decide whether it runs: by a test, or by a lookup that raises."""
    for site in transfer.move.stack():
        tests: list[cst.CSTNode] = [guard.test for guard in site.scope.guards_of(site.node)]
        for block, part in site.scope.ancestors(site.node):
            if isinstance(block, cst.Try) and part in block.handlers:
                tests += (each for each in walk(block.body) if isinstance(each, cst.Subscript))
        read = sources(map(site.at, tests), into_calls=False)
        yield from (each for each in read if each.is_own_attribute and each.frame is site.frame)


def _is_memoized(transfer: Transfer) -> bool:
    return any(MEMOIZERS & {*site.scope.decorators} for site in transfer.move.stack())
