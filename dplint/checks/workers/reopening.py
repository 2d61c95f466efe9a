"""Whether each worker replaces a handle that it has inherited."""

from __future__ import annotations

import re

import libcst as cst

from dplint.checks.workers.handles import Held
from dplint.libraries import samples as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.storage import Store, binding_of
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.pipeline.workers.worker_starts import start_code
from dplint.semantics.classes import class_mentions
from dplint.semantics.control import Guard
from dplint.semantics.patterns import store_pattern, word_pattern
from dplint.semantics.searches import matching
from dplint.semantics.tree import dotted, words
from dplint.semantics.values import Instance, Site

_COUNT = re.compile(r"(?i)count|cnt|\blen\b|length|total|rows")
_PROCESS_CHECK = word_pattern(*known.PROCESS_CHECKS)


def is_reopened(held: Held, dataset: Dataset) -> bool:
    """Whether each worker replaces the handle that it inherits."""
    assert held.keeper
    keeper, owner = held.keeper, held.keeper.site.frame.receiver
    if isinstance(owner, Instance):
        if class_mentions(owner.cls, _PROCESS_CHECK):
            return True
    elif keeper.site.scope.module.scope.may_mention(_PROCESS_CHECK):
        return True
    for frame in dataset.sample_code:
        stores = (
            frame.at(n) for n in frame.scope.all(cst.Attribute) if n.attr.value == keeper.name
        )
        if any(binding_of(each) and _replaces(each) for each in stores):
            return True
    return _is_reopened_at_start(keeper, dataset)


def _replaces(store: Site) -> bool:
    """Not if it waits for the attribute to be empty, or for a read to reach the end."""
    scope = store.scope
    tests = (words(g.test) for site in store.stack() for g in site.scope.guards_of(site.node))
    earlier = (
        n
        for n in scope.reads.get(dotted(store.node), ())
        if scope.order[n] < scope.order[store.node]
    )
    is_rewind = any(isinstance(scope.step_of(node), cst.Assign | cst.For) for node in earlier)
    is_rewind = is_rewind or any(map(_compares_counts, scope.guards_of(store.node)))
    return store.name not in " ".join(tests).split() and not is_rewind


def _compares_counts(guard: Guard) -> bool:
    text = words(guard.test)
    return (
        isinstance(guard.test, cst.Comparison)
        and bool(_COUNT.search(text))
        and "worker" not in text
    )


def _is_reopened_at_start(keeper: Store, dataset: Dataset) -> bool:
    assignment = store_pattern(keeper.name)
    setters = {each.name for each in matching(keeper.site.scope.module.scope, assignment)}
    return any(
        frame.scope.may_mention(assignment) or any(call.name in setters for call in frame.calls())
        for frame in start_code(readers_of(dataset), dataset.analysis)
    )
