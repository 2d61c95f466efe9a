"""Where `StopIteration` can leave `__getitem__`, which a loader takes for the end of the epoch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.samples.picks import is_spelled_out
from dplint.pipeline.data.datasets import Dataset
from dplint.semantics import limits
from dplint.semantics.arguments import passed_for
from dplint.semantics.backward import trace_back
from dplint.semantics.calls import called_names
from dplint.semantics.conditions import can_run
from dplint.semantics.control import is_endless
from dplint.semantics.names import is_assigned_locally
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import Frame, Generator, Site, library_name

_STOP_CODE = re.compile(r"next\(|StopIteration")
_BOUNDS = (cst.GreaterThan, cst.GreaterThanEqual, cst.LessThan, cst.LessThanEqual)
_CATCH_IT = frozenset({"StopIteration", "Exception", "BaseException"})


class EarlyStop(NamedTuple):
    site: Site
    is_raised: bool


def early_stops(dataset: Dataset) -> Iterator[EarlyStop]:
    if dataset.is_stream:
        return
    for frame in dataset.sample_code:
        if frame.scope.may_mention(_STOP_CODE):
            for stop in _stops(frame):
                if can_run(stop.site) and not any(map(_is_contained, stop.site.stack())):
                    yield stop


def _stops(frame: Frame) -> Iterator[EarlyStop]:
    for node in frame.scope.all(cst.Raise):
        if node.exc and last_name(node.exc) == "StopIteration" and not _is_past_end(frame.at(node)):
            yield EarlyStop(frame.at(node), True)
    for call in frame.calls():
        given = cst.ensure_type(call.node, cst.Call).args
        is_bare = call.name == "next" and len(given) == 1 and "builtins.next" in called_names(call)
        if is_bare and not is_for_stream(call) and _can_run_out(call.at(given[0].value)):
            yield EarlyStop(call, False)


def is_for_stream(site: Site) -> bool:
    """Under `isinstance(data, IterableDataset)`, where a wrapper has no index to go by."""
    guards = site.scope.guards_of(site.node)
    return any(outcome and "IterableDataset" in words(test).split() for test, outcome in guards)


def _is_past_end(site: Site) -> bool:
    """A loader never asks for an index beyond the length."""
    guards = site.scope.guards_of(site.node)
    index = {each.name.value for each in site.scope.positional[1:2]}
    return any(
        _limits(test, index) or (holds and _finds_no_range(site.at(test), index))
        for test, holds in guards
    )


def _finds_no_range(test: Site, index: set[str]) -> bool:
    """`part is None`, which a helper answers only where the index is beyond all of its bounds."""
    if not isinstance(test.node, cst.Comparison) or not test.code().endswith(" is None"):
        return False
    ends = (each.site for each in trace_back([test.at(test.node.left)]).ends)
    helpers = {each.frame for each in ends if each.name == "None"}
    return bool(helpers) and all(_goes_by_bounds(each, test.frame, index) for each in helpers)


def _goes_by_bounds(helper: Frame, caller: Frame, index: set[str]) -> bool:
    if not helper.site or helper.site.frame is not caller:
        return False
    scope = helper.scope
    own = {
        each.name.value
        for each in scope.positional
        for given, _ in passed_for(each, helper)
        if isinstance(given, Site) and dotted(given.node) in index
    }
    tests = [guard.test for each in scope.returned for guard in scope.guards_of(each)]
    return bool(tests) and all(_is_bound(each) and _limits(each, own) for each in tests)


def _limits(test: cst.CSTNode, index: set[str]) -> bool:
    compared = (each for each in walk(test) if isinstance(each, cst.Comparison))
    sides = (
        (dotted(each.left), dotted(last.comparator))
        for each in compared
        if isinstance((last := each.comparisons[-1]).operator, _BOUNDS)
        or (
            not isinstance(last.operator, cst.In | cst.NotIn)
            and not isinstance(last.comparator, cst.Integer)
        )
    )
    return any(index & {*each} for each in sides)


def _can_run_out(iterator: Site) -> bool:
    """A search, or an iterator that is kept from sample to sample and has an end."""
    if len(iterator.stack()) > limits.NEAR_CALLS:
        return False  # Deep in a parser or a toolkit, the code takes what it knows to be there.
    for step in trace_back([iterator]):
        site, node = step.site, step.site.node
        is_kept = any(
            isinstance(e.site.node, cst.Attribute) and not is_assigned_locally(e.site)
            for e in step.route()
        )
        if step.path or isinstance(node, cst.Name | cst.Attribute | cst.Param):
            continue
        if _is_finite(site) if is_kept else _is_search(site):
            return True
    return False


def _is_search(site: Site) -> bool:
    """Among a few options that the code spells out, one is taken to match."""
    node = site.node
    if isinstance(node, cst.GeneratorExp):
        among = site.at(node.for_in.iter)
        if not node.for_in.ifs or all(_seeks_range(each.test) for each in node.for_in.ifs):
            return False
        return not (is_spelled_out(among) or _seeks_kind(site, node))
    return isinstance(node, cst.Call) and site.name == "filter"


def _seeks_range(test: cst.BaseExpression) -> bool:
    """`index < end` seeks the range that holds a number, and the ranges cover them all.

    A number that is written out is a threshold, which the data need not reach.
    """
    if not isinstance(test, cst.Comparison) or not _is_bound(test):
        return False
    sides = (test.left, test.comparisons[0].comparator)
    return not any(isinstance(each, cst.Integer | cst.Float) for each in sides)


def _is_bound(test: cst.BaseExpression) -> bool:
    return isinstance(test, cst.Comparison) and isinstance(test.comparisons[0].operator, _BOUNDS)


def _seeks_kind(search: Site, node: cst.GeneratorExp) -> bool:
    """It looks in a library's object for a part that the format has, such as a file's audio."""
    own = {*words(node.for_in.target).split()}
    tests = (part for each in node.for_in.ifs for part in walk(each.test))
    if any(
        dotted(each).partition(".")[0] not in own for each in tests if _is_variable(each, search)
    ):
        return False
    among = node.for_in.iter
    owners = search.at(among.value).values() if isinstance(among, cst.Attribute) else {}
    return bool(owners) and all(map(library_name, owners))


def _is_variable(node: cst.CSTNode, search: Site) -> bool:
    return isinstance(node, cst.Name) and node in search.scope.reads.get(node.value, ())


def _is_finite(made: Site) -> bool:
    node = made.node
    if isinstance(node, cst.Call) and last_name(node) == "iter" and node.args:
        inner = made.at(node.args[0].value).values()
        return not any(
            libraries.ENDLESS_ITERATORS.made(library_name(value))
            or (isinstance(value, Generator) and not _ends(value))
            for value in inner
        )
    if isinstance(node, cst.GeneratorExp) or made.name in ("open", "reader", "DictReader"):
        return True
    return any(isinstance(value, Generator) and _ends(value) for value in made.values())


def _ends(generator: Generator) -> bool:
    scope = generator.frame.scope
    called = (name for call in generator.frame.calls() for name in called_names(call))
    return not any(
        map(is_endless, scope.all(cst.While))
    ) and not libraries.ENDLESS_ITERATORS.has_any(called)


def _is_contained(site: Site) -> bool:
    """It is caught, or a generator turns it into a `RuntimeError`."""
    scope = site.scope
    if scope.all(cst.Yield) or scope.name == "__next__":
        return True
    for parent, child in scope.ancestors(site.node):
        if isinstance(parent, cst.GeneratorExp):
            return True
        if isinstance(parent, cst.Try) and child is parent.body:
            if any(not h.type or _CATCH_IT & {*words(h.type).split()} for h in parent.handlers):
                return True
        elif isinstance(parent, cst.With) and "suppress" in words(parent.items[0]):
            return True
    return False
