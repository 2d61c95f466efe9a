"""Weighted samplers that are given one weight for each class."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import options
from dplint.libraries import samples as known
from dplint.libraries.flows import Link
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import loader_of
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.backward import Step, Trace, trace_back, usual_inputs
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.conditions import can_run
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.inputs import Input
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import COMPREHENSIONS, assigned_by, code, dotted, receiver, walk
from dplint.semantics.values import Site, constants

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_AS_LONG = (Link.CONTENTS | Link.ELEMENTWISE) ^ Link.SLICE


class ClassWeights(NamedTuple):
    """`source` is what makes them as many as the classes."""

    weights: Site
    source: Site
    loader: Site | None
    certain: bool


def class_weights(analysis: Analysis) -> Iterator[ClassWeights]:
    names = analysis.module.names_for(*options.WEIGHTED_SAMPLERS.words)
    for frame in analysis.frames_matching(word_pattern(*names)):
        for call in (each for each in frame.calls() if each.name in names):
            if options.WEIGHTED_SAMPLERS.has_any(called_names(call)):
                for sampler in filter(can_run, in_each_context(call)):
                    yield from _class_weights(sampler)


def _class_weights(sampler: Site) -> Iterator[ClassWeights]:
    for weights in argument_sites(sampler, "weights", 0):
        for source in _per_class(weights)[:1]:
            is_written_out = isinstance(source.node, cst.List | cst.Tuple)
            uses = follow(sampler, _towards_loader)
            loader = next((use.site for use in uses if use.act is Act.PASSED), None)
            # A sampler that is read directly may well be there to pick classes.
            is_for_loader = loader or {use.act for use in uses} == {Act.RETURNED}
            if is_for_loader and (not is_written_out or _draws_many(sampler, weights, source)):
                is_named = source.name == "sum" or hints.CLASS_SIZES.search(dotted(source.node))
                is_guess = is_written_out or is_named
                is_sure = _is_about_labels(source) and len(stored_definitions(weights)) <= 1
                yield ClassWeights(
                    weights, source, loader, bool(loader and is_sure and not is_guess)
                )


def _draws_many(sampler: Site, weights: Site, written: Site) -> bool:
    """A few weights may be for as few samples, unless the epoch is far longer."""
    length = len(getattr(written.node, "elements", ()))
    for count in argument_sites(sampler, "num_samples", 1):
        numbers = constants(count.values())
        if count.code() == f"len({weights.code()})" or any(
            isinstance(each, int) and each <= 4 * length for each in numbers
        ):
            return False
    return True


def _towards_loader(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    if any(map(loader_of, call.values())):
        yield Use(Act.PASSED, call)
    elif any("sampler" in name.lower() for name in called_names(call)):
        yield holder.moved(call)
    else:
        yield Use(Act.TOUCHED, call)


def _per_class(sequence: Site) -> list[Site]:
    """The expressions that give the sequence one item for each class."""
    return [each.site for each in _as_long_as(sequence) if _has_one_per_class(each)]


def _as_long_as(sequence: Site) -> Trace:
    return trace_back([sequence], _AS_LONG, _decide_length)


def _decide_length(step: Step) -> Iterable[Input]:
    site, node = step.site, step.site.node
    if step.path:
        return (each for each in usual_inputs(step) if each.link is Link.SAME)
    if isinstance(node, COMPREHENSIONS):
        return [] if node.for_in.inner_for_in else [Input(site.at(node.for_in.iter))]
    if isinstance(node, cst.Call) and site.name in known.DISTINCT_VALUES:
        return []
    if isinstance(node, cst.Call) and site.name in known.ITEM_FOR_ITEM:
        return [Input(each.site) for each in usual_inputs(step) if each.put]
    found = [each for each in usual_inputs(step) if not _is_joined(each)]
    growth = [each.store for each in found if each.put and each.store and not _is_entry(each.store)]
    if not growth:
        return found
    others = [each for each in found if not isinstance(each.site.node, cst.List)]
    loops = growth[0].scope.loops_around(growth[0].node)
    is_one_each = len(growth) == len(loops) == 1 and growth[0].name == "append"
    if is_one_each and others != found and isinstance(loops[0], cst.For):
        return [*others, Input(growth[0].at(loops[0].iter))]
    return others


def _is_joined(source: Input) -> bool:
    """`+=` may lengthen a list."""
    update = source.store.scope.parent_of(source.store.node) if source.store else None
    return isinstance(update, cst.AugAssign) and isinstance(update.operator, cst.AddAssign)


def _is_entry(store: Site) -> bool:
    return isinstance(store.node, cst.Subscript | cst.Attribute)


def _has_one_per_class(step: Step) -> bool:
    site, node = step.site, step.site.node
    if isinstance(node, cst.Call) and not evident_callees(site):
        return _counts_classes(step, node)
    if step.path:
        return False
    if isinstance(node, cst.List | cst.Tuple):
        # Plain lists would be joined or repeated.
        signs = (getattr(each.site.node, "operator", None) for each in step.route())
        return len(node.elements) > 1 and not any(
            isinstance(each, cst.Add | cst.Multiply | cst.StarredElement)
            for each in (*signs, *node.elements)
        )
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Multiply):
        sides = [site.at(node.left), site.at(node.right)]
        return any(isinstance(s.node, cst.List) for s in sides) and any(
            _is_class_count(each, is_tally=_is_counted_into(site)) for each in sides
        )
    # Only the name of counts is trusted: `class_weights` often has one for each sample.
    is_named = hints.CLASS_SIZES.search(site.name) or hints.CLASSES.fullmatch(site.name)
    return bool(is_named) and not stored_definitions(site) and not isinstance(node, cst.Call)


def _counts_classes(step: Step, node: cst.Call) -> bool:
    call, given, owner = step.site, given_to(step.site), receiver(node)
    keywords = [each.keyword.value for each in node.args if each.keyword]
    extras = [each for each in keywords if each.startswith("return_")]
    if step.path or extras:
        return call.name == "unique" and "return_counts" in extras and step.path == (len(extras),)
    if call.name in known.DISTINCT_VALUES:
        # A dataset may well have one sample for each of the distinct patients or files.
        return _is_about_labels(call) or _is_tallied(step)
    if call.name == "sum" and _sums_rows(call):
        summed = [*given[:1], *map(call.at, filter(None, [owner]))]
        steps = trace_back(summed, Link.CONTENTS)
        return any(hints.ONE_HOT.fullmatch(_public_name(e.site)) for e in steps)
    if owner and call.name in ("size", "count") and not given:
        grouped = call.at(owner.value if isinstance(owner, cst.Subscript) else owner)
        return grouped.name == "groupby" and any(map(_is_about_labels, given_to(grouped)))
    if call.name in known.SIZED_ARRAYS and given:
        return _is_class_count(given[0], is_tally=_is_counted_into(call))
    return call.name in known.CLASS_COUNTERS


def _is_counted_into(array: Site) -> bool:
    """It is followed by `counts[label] += 1`."""
    held = assigned_by(array.scope.parent_of(array.node))
    return held is not None and any(
        isinstance(each.target, cst.Subscript)
        and each.target.value.deep_equals(held)
        and isinstance(each.operator, cst.AddAssign)
        and code(each.value) in ("1", "1.", "1.0")
        for each in array.scope.all(cst.AugAssign)
    )


def _sums_rows(call: Site) -> bool:
    axes = [*argument_sites(call, "axis"), *argument_sites(call, "dim"), *given_to(call)[-1:]]
    return any(each.code() == "0" for each in axes)


def _is_tallied(distinct: Step) -> bool:
    """As in `[(y == c).sum() for c in unique(y)]`."""
    counted = {dotted(each.node) for each in given_to(distinct.site)} - {""}
    tallies = (e.site.node.elt for e in distinct.route() if isinstance(e.site.node, cst.ListComp))
    return any(dotted(part) in counted for each in tallies for part in walk(each))


def _is_class_count(number: Site, *, is_tally: bool) -> bool:
    """`classes` may hold each sample's class, but then its length sizes no tally."""
    for step in trace_back([number], Link.COPY):
        site, given = step.site, given_to(step.site)
        if site.name == "len" and len(given) == 1:
            if is_tally and hints.CLASSES.fullmatch(_public_name(given[0])):
                return True
            return any(not isinstance(e.node, cst.List | cst.Tuple) for e in _per_class(given[0]))
        if hints.CLASS_COUNT.search(_public_name(site)):
            return True
    return False


def _is_about_labels(source: Site) -> bool:
    parts = (source.at(each) for each in walk(source.node) if isinstance(each, cst.BaseExpression))
    names = (_public_name(each.site) for each in trace_back(parts, Link.CONTENTS))
    return any(map(hints.LABELS.search, names))


def _public_name(site: Site) -> str:
    """A variable's own name says nothing, if the code tells where its value comes from."""
    if isinstance(site.node, cst.SimpleString):
        return site.node.raw_value
    variable = site.node.value if isinstance(site.node, cst.Subscript) else site.node
    is_local = isinstance(variable, cst.Name) and site.name == variable.value
    return "" if is_local and definitions(site.at(variable)) else site.name
