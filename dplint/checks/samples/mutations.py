"""Per-sample code that changes the stored sample."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries import samples as known
from dplint.pipeline.data.aliases import Alias, aliases, holds_arrays, is_in_memory
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import own_changes
from dplint.pipeline.workers.worker_lives import fewest_workers, may_persist, persistence
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.dependence import sources
from dplint.semantics.tree import code, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Frame, Site, may_coincide

_GROW = ("append", "extend", "insert")
_COMPOUNDS = re.compile(r"(?i)transform|augment|noise|jitter|flip|rotate|crop|^rand(?!int)")
_ARRAY_MEMBERS = known.ALIASING_METHODS | {"shape", "size", "mean", "std", "max", "min", "float"}


class Mutation(NamedTuple):
    """`site` changes `changed`, which is the part of the stored data that `alias` tells of."""

    site: Site
    changed: Site
    alias: Alias
    certain: bool


def mutations(dataset: Dataset) -> Iterator[Mutation]:
    for frame in dataset.sample_code:
        for site, changed, needs_array in _changes_in_place(frame):
            for alias in aliases(changed):
                if not _is_sample(alias, site, dataset) or not _compounds(site):
                    continue
                if (needs_array or alias.is_sliced) and not _is_array(changed, alias, site):
                    continue
                loaders = readers_of(dataset).loaders
                if not loaders or any(map(_may_keep_changes, loaders)):
                    certain = any(map(_keeps_changes, loaders)) and not alias.conditions
                    yield Mutation(site, changed, alias, certain and not conditions_along(site))
                break


def _changes_in_place(frame: Frame) -> Iterator[tuple[Site, Site, bool]]:
    """Each change with its object, and whether it would leave a number or a string alone."""
    scope = frame.scope
    for binding in scope.all_bindings:
        target = binding.target
        if isinstance(target, cst.Subscript | cst.Attribute) and not scope.is_self(target.value):
            yield frame.at(scope.step_of(target) or target), frame.at(target.value), False
        elif binding.kind is Kind.AUGMENTED and isinstance(target, cst.Name):
            is_list = isinstance(binding.value, cst.List) or _is_repeated_list(binding)
            yield frame.at(scope.step_of(target) or target), frame.at(target), not is_list
    for call in frame.calls():
        owner = receiver(call.node)
        if owner and (call.name in known.IN_PLACE_ARITHMETIC or call.name in (*_GROW, "pop")):
            yield call, call.at(owner), False


def _is_repeated_list(binding: Binding) -> bool:
    return isinstance(getattr(binding.value, "left", None), cst.List)


def _is_sample(alias: Alias, change: Site, dataset: Dataset) -> bool:
    store = alias.store
    if not alias.depth or store.frame.receiver != dataset.made or not can_run(change):
        return False
    if not may_coincide(alias.conditions, conditions_along(change)):
        return False
    # `self.counts[label][0] += 1` is meant to last.
    root = next(n for n in walk(change.node) if isinstance(n, cst.Name | cst.Attribute))
    is_direct = dotted(root) == dotted(store.node) and store.frame is change.frame
    if is_direct and not _is_transformed(change):
        return False
    # What per-sample code assigns anew, such as the batch at hand, is not kept for another epoch.
    changes = (each for frame in dataset.sample_code for each in own_changes(frame))
    return is_in_memory(store) and not any(
        each.name == store.name and not each.in_place for each in changes
    )


def _is_transformed(change: Site) -> bool:
    return isinstance(change.node, cst.Assign) and "transform" in words(change.node.value)


def _compounds(change: Site) -> bool:
    """Whether doing it a second time changes the data further."""
    node = change.node
    if isinstance(node, cst.Call):
        return change.name != "pop" or len(node.args) < 2
    if isinstance(node, cst.AugAssign):
        is_padding = "len" in words(node.value).split() and _has_list(node.value)
        return not is_padding and not _normalises(change, node.target, node.value)
    if not isinstance(node, cst.Assign):
        return False
    target = node.targets[0].target
    if not isinstance(target, cst.Subscript | cst.Attribute):
        return False
    inputs = list(sources([change.at(node.value)], into_calls=False, skip=_is_own_attribute))
    inputs = [each for each in inputs if each.frame is change.frame]
    if not any(
        code(each.node) == code(target) for each in inputs if type(each.node) is type(target)
    ):
        return isinstance(target, cst.Subscript) and _is_random_region(change, target)
    if _normalises(change, target, node.value):
        return False
    calls = (each for each in inputs if isinstance(each.node, cst.Call))
    return isinstance(node.value, cst.BinaryOperation) or any(
        _COMPOUNDS.search(each.name) for each in calls
    )


def _is_own_attribute(node: cst.CSTNode) -> bool:
    return dotted(node).startswith("self.")


def _has_list(node: cst.CSTNode) -> bool:
    return any(isinstance(each, cst.List) for each in walk(node))


def _normalises(change: Site, target: cst.CSTNode, value: cst.CSTNode) -> bool:
    """`x -= x.mean()` and `x /= x.max()` do nothing the second time."""
    variable = next(dotted(each) for each in walk(target) if dotted(each))
    for site in sources([change.at(value)], into_calls=False, skip=_is_own_attribute):
        is_statistic = site.name in ("mean", "max", "min", "std", "norm", "sum", "amax", "amin")
        if is_statistic and variable in map(dotted, walk(site.node)):
            return True
    return False


def _is_random_region(change: Site, target: cst.Subscript) -> bool:
    """Masks that are drawn anew add up."""
    keys = sources(map(change.at, target.slice), into_calls=False, skip=_is_own_attribute)
    calls = (each for each in keys if isinstance(each.node, cst.Call))
    return any(each.frame is change.frame and "rand" in words(each.node) for each in calls)


def _is_array(changed: Site, alias: Alias, change: Site) -> bool:
    if alias.is_array or change.name in known.IN_PLACE_ARITHMETIC:
        return True
    if alias.is_sliced:
        return change.name not in (*_GROW, "pop") and holds_arrays(alias.store)
    scope = changed.scope
    for read in scope.reads.get(dotted(changed.node), ()):
        parent = scope.parent_of(read)
        outer = scope.parent_of(parent) if parent else None
        is_sliced = isinstance(parent, cst.Subscript) and len(parent.slice) > 1
        is_asked = isinstance(parent, cst.Attribute) and parent.attr.value in _ARRAY_MEMBERS
        is_wrapped = isinstance(parent, cst.Arg) and outer and last_name(outer) == "from_numpy"
        if (is_sliced or is_asked or is_wrapped) and aliases(changed.at(read)):
            return True
    return _has_rows(alias)


def _has_rows(alias: Alias) -> bool:
    """The stored data is a tensor, or an array that is built with several axes."""
    for value in alias.store.values():
        made = getattr(value, "site", None)
        name = getattr(value, "name", "")
        if made and alias.depth == 1 and isinstance(made.node, cst.Call):
            shapes = (getattr(each.value, "elements", ()) for each in made.node.args[:1])
            is_shaped = made.name in ("zeros", "ones", "full", "empty") and any(
                len(each) > 1 for each in shapes
            )
            if name.startswith("torch.") or is_shaped or made.name in ("stack", "vstack"):
                return True
    return False


def _may_keep_changes(loader: Loader) -> bool:
    """Workers that end with the epoch take their changed copies with them."""
    return not fewest_workers(loader) or may_persist(loader)


def _keeps_changes(loader: Loader) -> bool:
    kept = persistence(loader)
    return not loader.switches("num_workers") or bool(kept and kept.certain)
