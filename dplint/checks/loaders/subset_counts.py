"""Sums over a part of a dataset that are divided by the size of the whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.pipeline.data.library import is_a
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.callers import contexts
from dplint.semantics.conditions import can_run
from dplint.semantics.containers import key_of, lookup
from dplint.semantics.dependence import earlier_values, sources
from dplint.semantics.tree import subscript_key
from dplint.semantics.values import Frame, Instance, Site, Value, origin

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_DIVISION = re.compile(r"/")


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
    for frame in analysis.frames_matching(_DIVISION):
        for node, total, divisor in _divisions(frame):
            if next(_lengths(frame.at(divisor)), None):
                for context in contexts(frame):
                    yield from _miscounts(context.at(node), context.at(total), context.at(divisor))


def _divisions(frame: Frame) -> Iterator[tuple[cst.CSTNode, cst.CSTNode, cst.CSTNode]]:
    for operation in frame.scope.all(cst.BinaryOperation):
        if isinstance(operation.operator, cst.Divide):
            yield operation, operation.left, operation.right
    for update in frame.scope.all(cst.AugAssign):
        if isinstance(update.operator, cst.DivideAssign):
            yield update, update.target, update.value


def _lengths(site: Site, depth: int = limits.WRAPPING) -> Iterator[Site]:
    """The calls of `len` that a number can be the result of."""
    node = site.node
    earlier: list[Site] = []
    if isinstance(node, cst.Call) and len(node.args) == 1 and site.name in ("len", "float"):
        if site.name == "len":
            yield site
            return
        earlier = given_to(site)
    elif isinstance(node, cst.Name | cst.Attribute):
        earlier = earlier_values(site)
    elif isinstance(node, cst.Subscript) and (key := subscript_key(node)):
        entries = lookup(site.at(node.value).evident_values(), key_of(site.at(key)))
        earlier = [source for source, _ in entries if isinstance(source, Site)]
    found = [list(_lengths(each, depth - 1)) for each in earlier if depth]
    if all(found):
        yield from (length for group in found for length in group)


def _miscounts(division: Site, total: Site, divisor: Site) -> Iterator[Miscount]:
    if not can_run(division):
        return
    lengths = list(_lengths(divisor))
    for looped in filter(_is_looped_over, sources([total])):
        values = looped.values()
        for loader in filter(None, map(loader_of, values)):
            samplers = loader.values("sampler")
            subsets = [site for each in samplers if (site := _subset_sampler(each))]
            wrong = [each for each in lengths if subsets and _measures_dataset(each, loader)]
            # Another of the divisors may be the one that goes with this loader.
            if wrong and (wrong == lengths or _is_table_of_datasets(divisor, lengths)):
                certain = len(values) == len(samplers) == len(lengths) == 1
                yield Miscount(division, wrong[0], loader, looped, subsets[0], certain)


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


def _is_every_index(site: Site, depth: int = limits.WRAPPING) -> bool:
    """`range(len(dataset))` and the like, as a way to shuffle."""
    given = given_to(site)
    if site.name in ("range", "arange", "randperm", "permutation") and len(given) == 1:
        return next(_lengths(given[0]), None) is not None
    if site.name != "list" or not given:
        given = earlier_values(site)
    return bool(depth and given) and all(_is_every_index(each, depth - 1) for each in given)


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
