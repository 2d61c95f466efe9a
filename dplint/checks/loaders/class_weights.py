"""Weighted samplers that are given one weight for each class."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.loaders import loader_of
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import called_names, callees
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import assigned
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition
from dplint.semantics.patterns import word_pattern
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import COMPREHENSIONS, dotted, receiver, subscript_key, words
from dplint.semantics.values import Library, Site, constants

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_CLASS_COUNT = re.compile(r"(?i)(^|_)(n|nb|no|num|number)_?(of_)?(class(es)?|labels|categories)$")
_LABELS = re.compile(r"(?i)label|class|target|categor|(?<![a-z])ys?(?![a-z])")
_CLASS_SIZES = re.compile(
    r"(?i)(class|cls)_(sample_)?(counts?|sizes|freq|num_list)|(num|samples|items|count)s?_per_(class|cls)"
)
_CLASSES = re.compile(r"(?i)class_?names|class_to_idx")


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
                is_guess = is_written_out or _CLASS_SIZES.search(dotted(source.node))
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
    elif "sampler" in call.name.lower():
        yield holder.moved(call)
    else:
        yield Use(Act.TOUCHED, call)


@memoized(nothing)
def _per_class(site: Site) -> list[Site]:
    """The expressions that give the sequence at `site` one item for each class."""
    node = site.node
    if isinstance(node, cst.List | cst.Tuple):
        is_plain = not any(isinstance(each, cst.StarredElement) for each in node.elements)
        return [site] * (is_plain and len(node.elements) > 1)
    if isinstance(node, COMPREHENSIONS):
        return [] if node.for_in.inner_for_in else _over_classes(site.at(node.for_in.iter))
    if isinstance(node, cst.IfExp):
        return _per_class(site.at(node.body)) + _per_class(site.at(node.orelse))
    if isinstance(node, cst.BinaryOperation):
        return _of_operation(site, node)
    if isinstance(node, cst.Call):
        return _of_call(site)
    if isinstance(node, cst.Subscript):
        # The counts, in `unique(labels, return_counts=True)[1]`.
        owner, is_part = site.at(node.value), isinstance(subscript_key(node), cst.Integer)
        return [owner] * (is_part and _returns_counts(owner))
    if isinstance(node, cst.Attribute) and site.name == "values":
        return _per_class(site.at(node.value))
    made = stored_definitions(site)
    if not any(map(assigned, made)):
        # Only the name of counts is trusted: `class_weights` often has one for each sample.
        return [site] * bool(_CLASS_SIZES.search(site.name))
    return [each for found in made for each in _of_definition(found, site)]


def _is_about_labels(source: Site) -> bool:
    return bool(_LABELS.search(words(source.node)))


def _returns_counts(call: Site) -> bool:
    given = words(call.node) if isinstance(call.node, cst.Call) and call.name == "unique" else ""
    return "return_counts" in given and "return_inverse" not in given


def _of_definition(definition: Definition, use: Site) -> list[Site]:
    binding, value = definition.binding, definition.value
    if EACH in binding.path:
        return []
    if binding.path and value and value.name == "unique":
        last = len([each for each in words(value.node).split() if each.startswith("return_")])
        return [value] * ("return_counts" in words(value.node) and binding.path == (last,))
    if binding.kind is Kind.AUGMENTED:
        update = definition.frame.scope.parent_of(binding.target)
        grows = isinstance(getattr(update, "operator", None), cst.AddAssign)
        return [] if grows else _per_class(definition.target)
    growth = [
        definition.frame.at(change)
        for change in definition.frame.scope.changes.get(dotted(binding.target), ())
        if isinstance(change, cst.Call) and use.at(change).name in ("append", "extend")
    ]
    if not growth:
        given = assigned(definition)
        return [
            each for site in given if site != value or not binding.path for each in _per_class(site)
        ]
    loops = growth[0].scope.loops_around(growth[0].node)
    if (
        len(growth) == len(loops) == 1
        and growth[0].name == "append"
        and isinstance(loops[0], cst.For)
    ):
        return _over_classes(growth[0].at(loops[0].iter))
    return []


def _over_classes(items: Site) -> list[Site]:
    is_named = _CLASSES.fullmatch(items.name) or (
        items.name == "classes"
        and isinstance(items.node, cst.Attribute)
        and not stored_definitions(items)
    )
    return [items] if is_named else _per_class(items)


def _of_operation(site: Site, node: cst.BinaryOperation) -> list[Site]:
    left, right = site.at(node.left), site.at(node.right)
    if isinstance(node.left, cst.List) or isinstance(node.right, cst.List):
        repeats = isinstance(node.operator, cst.Multiply)
        return [site] * (repeats and (_is_class_count(left) or _is_class_count(right)))
    if isinstance(node.operator, cst.MatrixMultiply):
        return []
    found = _per_class(left) + _per_class(right)
    if isinstance(node.operator, cst.Add | cst.Multiply):
        # Plain lists would be joined or repeated.
        return [each for each in found if not isinstance(each.node, cst.List | cst.Tuple)]
    return found


def _is_class_count(site: Site) -> bool:
    given = given_to(site)
    if site.name == "len" and len(given) == 1:
        found = _over_classes(given[0])
        return any(not isinstance(each.node, cst.List | cst.Tuple) for each in found)
    return bool(_CLASS_COUNT.search(site.name))


def _of_call(call: Site) -> list[Site]:
    if frames := callees(call):
        returned = (node for frame in frames for node in frame.returned())
        return [each for site in filter(can_run, returned) for each in _per_class(site)]
    given, owner = given_to(call), receiver(call.node)
    if call.name in options.PER_CLASS_FUNCTIONS:
        # A dataset may well have one sample for each of the distinct patients or files.
        counts = call.name not in ("unique", "set") or _is_about_labels(call)
        return [call] * (counts and "return_" not in words(call.node))
    if owner and call.name in ("size", "count") and not given:
        grouped = call.at(owner.value if isinstance(owner, cst.Subscript) else owner)
        keys = given_to(grouped) if grouped.name == "groupby" else []
        return [call] * any(map(_is_about_labels, keys))
    if call.name in options.SIZED_ARRAYS:
        return [call] * any(map(_is_class_count, given[:1]))
    if call.name not in options.LENGTH_KEEPERS:
        return []
    if owner and not all(isinstance(each, Library) for each in call.at(owner).values()):
        return _per_class(call.at(owner))
    return [each for site in given[:1] for each in _per_class(site)]
