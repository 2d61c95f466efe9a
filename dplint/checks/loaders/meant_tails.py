"""When an evaluation loader drops its last batch on purpose, or loses nothing by it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.libraries.loops import LIGHTNING_LOGGERS, VALIDATION_HOOK, VALIDATION_STEP
from dplint.libraries.options import COLLECTING_METHODS, JOINING_CALLS, SHAPING_CALLS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader, held_as
from dplint.pipeline.data.samplers import Order, orders_of, rank_sampler, samplers_of
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.options.scenarios import Case, Scenario
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import callees, own_frames
from dplint.semantics.conditions import can_run
from dplint.semantics.flow import Act
from dplint.semantics.reach import reach
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Frame, Site, constants

_DIVIDES_BY_DATASET = re.compile(r"/=?\s*(float\()?len\([\w.]*(data|set)\w*\)")
_REACHES = (cst.GreaterThan, cst.GreaterThanEqual, cst.Equal)


def is_meant(usage: Usage, sampler: Site | None) -> bool:
    """`sampler` is the one that drops, if the loader itself does not."""
    if sampler and all(map(rank_sampler, sampler.values())):
        return True  # It drops less than one sample for each rank, and would otherwise pad.
    consumers = usage.consumers
    if _is_left_over(usage) or _is_estimate(usage):
        return True
    if consumers and all(map(_is_cut_short, consumers)):
        return True
    return any(map(_needs_full_batches, consumers))


def only_averages_loss(usage: Usage) -> bool:
    """Whether all passes are in sight, and none keeps more of a batch than its loss."""
    returns = (site for act, site in usage.uses if act is Act.RETURNED)
    if not usage.consumers and any(each.scope.name == VALIDATION_HOOK for each in returns):
        frames = program_frames(usage.loader.analysis, VALIDATION_STEP)
        steps = [each for each in frames if each.scope.name == VALIDATION_STEP]
        return bool(steps) and all(map(_logs_only_loss, steps))
    is_seen = usage.complete and all(
        use.act not in (Act.PASSED, Act.RETURNED) for use in usage.uses
    )
    return is_seen and bool(usage.consumers) and all(map(_keeps_only_loss, usage.consumers))


def _logs_only_loss(step: Frame) -> bool:
    """Of Lightning's hook, with the methods that it calls."""
    frames = own_frames(step)
    nodes = [node for each in frames for node in each.scope.nodes]
    made = {name for each in frames for name in each.scope.bindings if "." not in name}
    kept = [e for e in nodes if isinstance(e, cst.Call) and last_name(e) in LIGHTNING_LOGGERS]
    kept += (e for e in nodes if isinstance(e, cst.Call) and _outlasts_batch(e, made))
    return _are_losses(kept, nodes)


def _are_losses(kept: Sequence[cst.CSTNode], code: list[cst.CSTNode]) -> bool:
    names = (each for each in code if isinstance(each, cst.Name | cst.SimpleString))
    if any(hints.SCORE.search(words(each)) for each in names):
        return False
    return bool(kept) and all(hints.LOSS.search(words(each)) for each in kept)


def _keeps_only_loss(loop: Site) -> bool:
    if not isinstance(loop.node, cst.For):
        return False
    nodes = list(walk(loop.node.body))
    made = {dotted(each.targets[0].target) for each in nodes if isinstance(each, cst.Assign)} - {""}
    return _are_losses([each for each in nodes if _outlasts_batch(each, made)], nodes)


def _outlasts_batch(node: cst.CSTNode, made: set[str]) -> bool:
    """Whether it adds to something other than a count. `made` are assigned for each batch."""
    if isinstance(node, cst.AugAssign):
        return not _is_count(node.value)
    if isinstance(node, cst.Assign):
        target, value = node.targets[0].target, node.value
        is_sum = isinstance(value, cst.BinaryOperation) or last_name(value) in JOINING_CALLS
        return is_sum and any(map(target.deep_equals, walk(value)))
    if isinstance(node, cst.Call) and last_name(node) in COLLECTING_METHODS:
        return dotted(receiver(node) or node) not in made
    return isinstance(node, cst.Yield)


def _is_count(step: cst.BaseExpression) -> bool:
    """`1`, `len(batch)`, `x.size(0)` or `x.shape[0]`."""
    measure = step.value if isinstance(step, cst.Subscript) else step
    name = last_name(measure)
    is_size = name in ("len", "size", "shape", "numel") or hints.BATCH_SIZE.search(name)
    return isinstance(step, cst.BaseNumber) or bool(is_size)


def is_for_loss(cause: Case) -> bool:
    """Whether `drop_last` is turned on for some losses only, which then need full batches."""
    tests = (test for test, _ in cause.site.scope.guards_of(cause.site.node))
    is_own = not isinstance(cause.site.scope.parent_of(cause.site.node), cst.Arg)
    return is_own and any(hints.KIND_OF_LOSS.search(cause.site.at(t).code()) for t in tests)


def _is_estimate(usage: Usage) -> bool:
    """A loss over samples in random order is noisy for the lack of the last, but not wrong."""
    calls = (n for each in usage.consumers for n in walk(each.node) if isinstance(n, cst.Call))
    if _divides_by_dataset(usage):
        return False
    is_scored = any(hints.METRIC.search(last_name(each)) for each in calls)
    return _ignores_index(usage.loader) or (
        not is_scored and _validates_in_random_order(usage.loader)
    )


def only_validates(usage: Usage, scenario: Scenario) -> bool:
    """Such a score guides training, and may never be reported as a result."""
    splits = (f"{subject} {test.operand}" for subject, test in scenario if test.outcome)
    names = " ".join([_names_of(usage.loader), *splits])
    is_named = hints.VALIDATION.search(names) and "test" not in names.lower()
    return bool(is_named) and not _divides_by_dataset(usage)


def _divides_by_dataset(usage: Usage) -> bool:
    return any(each.scope.may_mention(_DIVIDES_BY_DATASET) for each in usage.consumers)


def _ignores_index(loader: Loader) -> bool:
    """The dataset draws its own samples, so the last are like any others."""
    scopes = [each.indexer and each.indexer.scope for each in datasets_of(loader)[:1]]
    return any(
        each and each.returned and all(last_name(p) not in each.reads for p in each.positional[1:])
        for each in scopes
    )


def _names_of(loader: Loader) -> str:
    stack = loader.site.stack()
    return " ".join([*(held_as(loader, call) for call in stack), loader.site.scope.name])


def _is_left_over(usage: Usage) -> bool:
    """Nothing reads it, as in `loader, dataset = build()` where only the dataset is wanted."""
    if not usage.complete or any(use.act is not Act.TOUCHED for use in usage.uses):
        return False
    calls = usage.loader.site.stack()[1:2]
    targets = (assigned_by(each.scope.parent_of(each.node)) for each in calls)
    return any(isinstance(each, cst.Tuple) for each in targets) and _returns_dataset(usage.loader)


def _returns_dataset(loader: Loader) -> bool:
    given = {dotted(each.node) for each in loader.sites("dataset")} - {""}
    tuples = (each for each in loader.site.scope.returned if isinstance(each, cst.Tuple))
    return any(dotted(part.value) in given for each in tuples for part in each.elements)


def _validates_in_random_order(loader: Loader) -> bool:
    """Each pass then leaves out other samples. A test score should not vary so."""
    is_shuffled = loader.is_always_on("shuffle") or samplers_of(loader)
    if not is_shuffled or orders_of(loader) != {Order.RANDOM}:
        return False
    return "test" not in _names_of(loader).lower()


def _is_cut_short(loop: Site) -> bool:
    """Whether the loop stops after some number of batches anyway."""
    scope, node = loop.scope, loop.node
    if not isinstance(node, cst.For):
        return False
    bound = (each for each in scope.all_bindings if each.kind is Kind.AUGMENTED)
    counters = {dotted(each.target) for each in bound if scope.is_inside(each.target, node)}
    counters |= set(words(node.target).split())
    for stop in (each for each in scope.all(cst.Break) if scope.loops_around(each)[:1] == [node]):
        tests = [test for test, _ in scope.guards_of(stop) if scope.is_inside(test, node)]
        text = " ".join(map(words, tests))
        limits = (limit for test in tests for limit in _limits_in(loop.at(test), counters))
        is_capped = any(_is_always_set(each, text) for each in limits)
        if is_capped and not hints.TRIAL_RUN.search(text) and can_run(loop.at(stop)):
            return True
    return False


def _limits_in(test: Site, counters: set[str]) -> Iterator[Site]:
    for node in walk(test.node):
        if isinstance(node, cst.Comparison) and counters.intersection(words(node.left).split()):
            target = node.comparisons[0]
            yield from [test.at(target.comparator)] * isinstance(target.operator, _REACHES)


def _is_always_set(limit: Site, tests: str) -> bool:
    """Unlike in `if limit and step >= limit`, or with a default such as -1."""
    is_optional = tests.split().count(limit.name) > 1 or "len" in words(limit.node).split()
    known = constants(limit.values())
    return not is_optional and all(isinstance(each, int) and each > 0 for each in known)


def _needs_full_batches(loop: Site) -> bool:
    """Whether the loop leads to a tensor whose shape is the batch size of the settings."""
    calls = [loop.at(each) for each in walk(loop.node) if isinstance(each, cst.Call)]
    frames = reach((frame for call in calls for frame in callees(call)), depth=2)
    calls += (call for frame in frames for call in frame.calls())
    sizes = (size for call in calls if call.name in SHAPING_CALLS for size in given_to(call))
    return any(_is_set_batch_size(size.at(node)) for size in sizes for node in walk(size.node))


def _is_set_batch_size(site: Site) -> bool:
    node = site.node
    if not isinstance(node, cst.Attribute) or not hints.BATCH_SIZE.fullmatch(site.name):
        return False
    is_setting = site.is_own_attribute or hints.SETTINGS.fullmatch(last_name(node.value))
    return bool(is_setting) and dotted(node) not in site.scope.bindings
