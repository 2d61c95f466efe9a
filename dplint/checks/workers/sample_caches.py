"""Caches with one entry for each sample, which a worker fills and never asks for again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import samples as known
from dplint.libraries.flows import Link
from dplint.pipeline import hints
from dplint.pipeline.data.aliases import Stuff, aliases, stuff_of
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.storage import (
    Change,
    binding_of,
    change_through,
    is_cached_for_good,
    own_accesses,
)
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import evident_callees, setup_frames
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import sources
from dplint.semantics.inputs import Input
from dplint.semantics.names import definitions
from dplint.semantics.reach import reach
from dplint.semantics.tree import code, last_name, receiver, root_of, subscript_key, walk, words
from dplint.semantics.values import Frame, Instance, Site
from dplint.semantics.variables import parameter_sources

_FEWEST_CACHED = 1000


def memoized_loads(dataset: Dataset, frames: list[Frame]) -> Iterator[Change]:
    """`frames` are the dataset's own, which may also call a memoized function of their module."""
    callers = (each for each in frames if "cache" in each.scope.module.code)
    called = (f for frame in callers for call in frame.calls() for f in evident_callees(call))
    for frame in dict.fromkeys([*frames, *filter(is_cached_for_good, called)]):
        keys = frame.scope.positional[bool(frame.scope.self_name) :]
        is_memoized = known.MEMOIZERS & {*frame.scope.decorators} and len(keys) == 1
        if (
            not is_memoized
            or _is_small_cache(frame)
            or not _names_sample(frame.at(keys[0]), dataset)
        ):
            continue
        if not frame.site or not _is_picked_from(frame.site, dataset):
            yield Change(frame.at(keys[0]), frame.scope.name, True)


def _is_small_cache(function: Frame) -> bool:
    """It holds the last few results, and would save little in the next epoch either."""
    decorators = getattr(function.scope.node, "decorators", ())
    caches = (each for each in decorators if last_name(each.decorator) in known.MEMOIZERS)
    sizes = (given.value for each in caches for given in getattr(each.decorator, "args", ())[:1])
    return any(isinstance(n, cst.Integer) and n.evaluated_value < _FEWEST_CACHED for n in sizes)


def fields_kept(frames: list[Frame]) -> Iterator[Change]:
    """`if "image" not in row: row["image"] = load(...)`, where the dataset keeps the row."""
    for frame in frames:
        for binding in frame.scope.bindings.get("[]", ()):
            target, value = binding.target, binding.value
            if not isinstance(target, cst.Subscript) or not isinstance(target.value, cst.Name):
                continue
            key = subscript_key(target)
            if not isinstance(key, cst.SimpleString) or not isinstance(value, cst.Call):
                continue
            tests = (code(each.test) for each in frame.scope.guards_of(target))
            is_on_miss = any(key.value in each and target.value.value in each for each in tests)
            if is_on_miss and hints.LOOKS_UP.search(words(value)) and can_run(frame.at(target)):
                for alias in aliases(frame.at(target.value))[:1]:
                    if alias.path and Stuff.OBJECT in stuff_of(alias):
                        yield Change(frame.at(target), alias.store.name, True)


def fills_cache(change: Change, dataset: Dataset, made: Instance) -> bool:
    """One entry for each index, which an epoch asks for once. The constructor does not fill it."""
    site, key = change.site, _key_of(change.site)
    if key is None or not _names_sample(key, dataset) or _is_cheap_to_miss(site):
        return False
    if any(each.scope is site.scope for each in reach(setup_frames(made)[:1], limits.NEAR_CALLS)):
        return False
    built = [access for frame in setup_frames(made) for access in own_accesses(frame)]
    is_filled = any(each.name == site.scope.name for each in built) or any(
        each.name == change.name and (found := change_through(each)) and found.in_place
        for each in built
    )
    return not is_filled and not _is_picked_from(site, dataset)


def _is_cheap_to_miss(store: Site) -> bool:
    """A miss only measures a sample that is at hand, or converts a path or a number."""
    scope = store.scope
    block = next(p for p, _ in scope.ancestors(store.node) if isinstance(p, cst.BaseSuite))
    names = {last_name(each) for each in walk(block) if isinstance(each, cst.Call)}
    is_branch = isinstance(scope.parent_of(block), cst.If | cst.Else)
    return is_branch and bool(names) and names <= {*known.STATISTICS, *known.SCALARS, "Path"}


def _key_of(store: Site) -> Site | None:
    """That of an entry which is stored only if it is missing."""
    if isinstance(store.node, cst.Call):
        given = given_to(store) if store.name == "setdefault" else []
        return given[0] if len(given) == 2 and isinstance(given[1].node, cst.Call) else None
    key = subscript_key(store.node) if isinstance(store.node, cst.Subscript) else None
    binding = binding_of(store)
    tests = (guard.test for each in store.stack() for guard in each.scope.guards_of(each.node))
    is_on_miss = any(tests) or store.scope.is_in_handler(store.node)
    return (
        store.at(key)
        if key and binding and binding.kind is Kind.ASSIGNMENT and is_on_miss
        else None
    )


def _is_index(site: Site, dataset: Dataset) -> bool:
    return dataset.indexer is not None and site.node in dataset.indexer.scope.positional[1:2]


def _names_sample(key: Site, dataset: Dataset) -> bool:
    """The index, or what it picks that is the sample's alone, such as its path."""
    if _is_index(key, dataset):
        return True
    if hints.GROUP_OF_SAMPLES.search(key.name):
        return False
    parts = _varying_parts(key)
    return bool(parts) and all(_names_sample(each, dataset) for each in parts)


def _varying_parts(key: Site) -> list[Site]:
    node = key.node
    if isinstance(node, cst.Param):
        given = [source for source, _ in parameter_sources(key)] if key.frame.site else []
        return [each for each in given if isinstance(each, Site) and each != key]
    if isinstance(node, cst.Subscript | cst.Attribute):
        return _entry_parts(key, node)
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Modulo):
        # A dataset that is repeated to lengthen its epoch.
        return [key.at(node.left)] if last_name(node.right) == "len" else []
    if isinstance(node, cst.Call | cst.BinaryOperation | cst.FormattedString):
        return _path_parts(key)
    found = definitions(key)
    if len(found) != 1 or found[0].binding.kind is Kind.AUGMENTED or key.scope.loops_around(node):
        return []
    value, path = found[0].value, found[0].binding.path
    if path:
        is_name = path == (0,) or hints.SAMPLE_NAME.search(key.name)
        return [value] if value and is_name and _are_labels(value, key.name) else []
    return [value or found[0].target]


def _entry_parts(key: Site, node: cst.Subscript | cst.Attribute) -> list[Site]:
    inner = subscript_key(node) if isinstance(node, cst.Subscript) else node.attr
    if isinstance(node, cst.Attribute) or isinstance(inner, cst.SimpleString):
        field = words(inner) if inner else ""
        is_name = hints.SAMPLE_NAME.search(field) and not hints.GROUP_OF_SAMPLES.search(field)
        return [key.at(node.value)] if is_name else []
    if isinstance(inner, cst.Integer):
        return [key.at(node.value)] if inner.value == "0" else []
    is_stored = key.scope.is_self(root_of(node.value)) and not hints.GROUP_OF_SAMPLES.search(
        words(node.value)
    )
    return [key.at(inner)] if inner and is_stored else []


def _path_parts(path: Site) -> list[Site]:
    """The last piece of a path or a name that is not a setting or a text."""
    node = path.node
    pieces: list[cst.CSTNode] = []
    if isinstance(node, cst.Call) and path.name in ("join", "str", "int", "format", "Path"):
        pieces += (each.value for each in node.args)
    elif isinstance(node, cst.FormattedString):
        pieces += (e.expression for e in node.parts if isinstance(e, cst.FormattedStringExpression))
    elif isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add | cst.Divide):
        pieces += (node.left, node.right)
    sites = (path.at(each) for each in pieces if not isinstance(each, cst.SimpleString))
    return [each for each in sites if not each.is_own_attribute][-1:]


def _are_labels(record: Site, name: str) -> bool:
    """Of `path, label = self.samples[i]`. With an offset instead, samples share the path."""
    step = record.scope.step_of(record.node)
    names = words(step.targets[0].target).split() if isinstance(step, cst.Assign) else []
    reads = (n for each in names if each != name for n in record.scope.reads.get(each, ()))
    return bool(names) and all(_is_handed_on(record.at(each)) for each in reads)


def _is_handed_on(label: Site) -> bool:
    """It goes into the sample by itself, and picks no part of anything."""
    for parent, _ in label.scope.ancestors(label.node):
        if isinstance(parent, cst.Subscript | cst.BinaryOperation):
            return False
        if isinstance(parent, cst.Call) and sum(not each.keyword for each in parent.args) > 1:
            return False
    return True


def _is_picked_from(entry: Site, dataset: Dataset) -> bool:
    """The index also chooses a part of the entry, which then is a shard that samples share."""
    is_default = entry.name == "setdefault"
    name = last_name(receiver(entry.node) or entry.node) if is_default else entry.name
    for whole, keys in (pick for frame in dataset.sample_code for pick in _picks(frame, dataset)):
        reads = sources(keys, into_calls=False, skip=_is_measured)
        if not any(_is_index(e.target, dataset) for each in reads for e in definitions(each)):
            continue
        entries = (e.site for e in trace_back([whole], Link.ALIAS, _up_to_attributes))
        if any(isinstance(e.node, cst.Subscript | cst.Call) and e.name == name for e in entries):
            return True
    return False


def _up_to_attributes(step: Step) -> Iterable[Input]:
    return () if step.site.is_own_attribute else usual_inputs(step)


def _picks(frame: Frame, dataset: Dataset) -> Iterator[tuple[Site, list[Site]]]:
    """What the dataset's methods index or ask, other than its attributes, each with the keys."""
    if frame.receiver != dataset.made:
        return
    for node in frame.scope.all(cst.Subscript):
        if not _is_own(frame.at(node.value)):
            yield frame.at(node.value), [*map(frame.at, node.slice)]
    for call in frame.calls():
        owner = receiver(call.node)
        if owner and not frame.scope.is_self(owner) and not _is_own(frame.at(owner)):
            yield frame.at(owner), given_to(call)


def _is_own(site: Site) -> bool:
    """`self.cache`, or `self.cache["x"]` where it has several parts."""
    node = site.node
    if isinstance(node, cst.Subscript) and isinstance(subscript_key(node), cst.SimpleString):
        return site.at(node.value).is_own_attribute
    return site.is_own_attribute


def _is_measured(node: cst.CSTNode) -> bool:
    return last_name(node) in ("len", "shape", "size")
