"""Sums over a part of a dataset that are divided by the size of the whole."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries.flows import Link
from dplint.libraries.ordinary import CONVERSIONS
from dplint.pipeline.data.library import is_a
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.bindings import EACH
from dplint.semantics.callers import contexts
from dplint.semantics.calls import evident_callees
from dplint.semantics.classes import methods_matching, subclasses
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import assigned, varies_with
from dplint.semantics.inputs import Input
from dplint.semantics.names import definitions
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import receiver, walk
from dplint.semantics.values import Constant, Frame, Instance, Site, Value, origin

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_DIVISION = re.compile(r"/")
_STORED_SIZE = re.compile(r"\.(\w+) *= *len\([\w.]+\.dataset\)")
_MEASURES_SUBSET = re.compile(r"(?i)\.dataset\)|SubsetRandomSampler")


class Miscount(NamedTuple):
    """`length` is the call of `len`, and `looped` the loader as the summing loop names it."""

    division: Site
    length: Site
    loader: Loader
    looped: Site
    sampler: Site
    certain: bool


def miscounts(analysis: Analysis) -> Iterator[Miscount]:
    if not analysis.mentions_any(libraries.SUBSET_SAMPLERS.words):
        return
    for frame in (*analysis.frames_matching(_DIVISION), *_heirs_dividing(analysis)):
        for node, total, divisor in _divisions(frame):
            if _lengths(frame.at(divisor)):
                for context in contexts(frame):
                    yield from _miscounts(context.at(node), context.at(total), context.at(divisor))


def _heirs_dividing(analysis: Analysis) -> Iterator[Frame]:
    """The methods that divide by a size which a base class here stores, in files that hide it."""
    for scope in classes_matching(analysis.module.scope, _STORED_SIZE):
        names = "|".join(_STORED_SIZE.findall(analysis.module.code))
        division = re.compile(rf"/=?\s*\w+\.(?:{names})\b")
        for heir in subclasses(analysis.class_of(scope)):
            if not _MEASURES_SUBSET.search(heir.scope.module.code):
                found = methods_matching(Instance(heir), division)
                yield from (each for each in found if each.scope.parent is heir.scope)


def _divisions(frame: Frame) -> Iterator[tuple[cst.CSTNode, cst.CSTNode, cst.CSTNode]]:
    for operation in frame.scope.all(cst.BinaryOperation):
        if isinstance(operation.operator, cst.Divide):
            yield operation, operation.left, operation.right
    for update in frame.scope.all(cst.AugAssign):
        if isinstance(update.operator, cst.DivideAssign):
            yield update, update.target, update.value


def _lengths(number: Site) -> list[Site]:
    """The calls of `len` that a number is the result of, if it can be nothing else."""
    trace = trace_back([number], Link.COPY)
    found = [each.site for each in trace.ends if not _is_unmatched(each)]
    are_lengths = all(each.name == "len" and len(given_to(each)) == 1 for each in found)
    return list(dict.fromkeys(found)) if are_lengths and trace.complete else []


def _is_unmatched(end: Step) -> bool:
    """An entry of the empty table that is filled later."""
    return bool(end.path) and isinstance(end.site.node, cst.Dict | cst.List)


def _miscounts(division: Site, total: Site, divisor: Site) -> Iterator[Miscount]:
    if not can_run(division):
        return
    lengths = _lengths(divisor)
    # A count of the samples, which only their sizes go into, is the subset's share of the whole.
    summed = trace_back([total], Link.DATA, _around_models)
    loops = [each for each in summed if _is_looped_over(each.site)]
    found = []
    for step in loops:
        looped, values = step.site, step.site.values()
        for loader in filter(None, map(loader_of, values)):
            samplers = loader.values("sampler")
            subsets = [site for each in samplers if (site := _subset_sampler(each))]
            wrong = [each for each in lengths if subsets and _measures_dataset(each, loader)]
            # Another of the divisors may be the one that goes with this loader.
            if wrong and (wrong == lengths or _is_table_of_datasets(divisor, lengths)):
                if _spans_folds(step, loader, division):
                    return
                certain = len(values) == len(samplers) == len(lengths) == 1
                found.append(Miscount(division, wrong[0], loader, looped, subsets[0], certain))
    # The sums over several subsets may add up to the whole.
    if len({each.looped for each in found}) == 1 or len({each.sampler for each in found}) == 1:
        yield from found


def _around_models(step: Step) -> Iterable[Input]:
    is_call = isinstance(step.site.node, cst.Call)
    if is_call and any(each.scope.name == "forward" for each in evident_callees(step.site)):
        return [Input(each, Link.COMPUTED) for each in given_to(step.site)]
    return () if _selects_samples(step.site) else usual_inputs(step)


def _selects_samples(site: Site) -> bool:
    """As `y >= 0` does. Its sum is a number of samples, like a size, and no model's result."""
    node = site.node
    if not isinstance(node, cst.Comparison):
        return False
    others = (site.at(each.comparator) for each in node.comparisons)
    are_fixed = all(isinstance(value, Constant) for each in others for value in each.values())
    return are_fixed and _is_field(site.at(node.left))


def _is_field(site: Site, depth: int = limits.PROOF_DEPTH) -> bool:
    """A part of a batch as the loader gave it, but for its type and its device."""
    if owner := receiver(site.node):
        return site.name in CONVERSIONS and _is_field(site.at(owner), depth)
    found = definitions(site)
    return bool(found and depth) and all(
        any(loader_of(v) for n in walk(each.value.node) for v in each.value.at(n).values())
        if each.value and EACH in each.binding.path
        else bool(given := assigned(each)) and all(_is_field(e, depth - 1) for e in given)
        for each in found
    )


def _spans_folds(looped: Step, loader: Loader, division: Site) -> bool:
    """The sum goes on through a loop that takes another subset in each round."""
    for place in looped.site.stack():
        for loop in map(place.at, place.scope.loops_around(place.node)):
            if any(each.is_inside(loop) for each in division.stack()):
                break
            is_made_there = any(each.is_inside(loop) for each in loader.site.stack())
            if is_made_there or varies_with([looped.site], loop):
                return True
    return False


def _is_table_of_datasets(divisor: Site, lengths: list[Site]) -> bool:
    is_table = isinstance(divisor.node, cst.Subscript)
    return is_table and all(_measured(each).name == "dataset" for each in lengths)


def _is_looped_over(site: Site) -> bool:
    if not isinstance(site.node, cst.Name | cst.Attribute | cst.Subscript):
        return False
    for parent, child in site.scope.ancestors(site.node):
        if isinstance(parent, cst.For | cst.CompFor):
            return child is parent.iter
        if isinstance(parent, cst.Attribute | cst.Subscript):
            return False
        if isinstance(parent, cst.Assign):
            return "tqdm" in site.at(parent.value).name
    return False


def _subset_sampler(value: Value) -> Site | None:
    made = origin(value)
    is_same_named = (
        isinstance(value, Instance) and value.cls.scope.name in libraries.SUBSET_SAMPLERS.words
    )
    if made is None or not (is_same_named or is_a(value, libraries.SUBSET_SAMPLERS)):
        return None
    return None if any(map(_is_every_index, argument_sites(made, "indices", 0))) else made


def _is_every_index(indices: Site) -> bool:
    """`range(len(dataset))` and the like, as a way to shuffle."""
    ends = trace_back([indices], Link.ITEMS | Link.COPY).ends
    return bool(ends) and all(
        each.site.name in ("range", "arange", "randperm", "permutation")
        and not each.path
        and len(given := given_to(each.site)) == 1
        and _lengths(given[0])
        for each in ends
    )


def _measured(length: Site) -> Site:
    return given_to(length)[0]


def _measures_dataset(length: Site, loader: Loader) -> bool:
    measured = _measured(length)
    is_same = not measured.values().keys().isdisjoint(loader.values("dataset"))
    return is_same or (measured.name == "dataset" and holder_of(measured, loader) is not None)


def holder_of(attribute: Site, loader: Loader) -> Site | None:
    """`a` in `a.dataset`, if that can be the loader."""
    owner = (
        attribute.at(attribute.node.value) if isinstance(attribute.node, cst.Attribute) else None
    )
    return owner if owner and loader.made in owner.values() else None
