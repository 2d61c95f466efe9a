"""When an evaluation loader drops its last batch on purpose, or loses nothing by it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries.loops import MODEL_PICKERS, VALIDATION_HOOK, VALIDATION_STEP
from dplint.libraries.options import COLLECTING_METHODS, JOINING_CALLS, SHAPING_CALLS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import draws_own_samples
from dplint.pipeline.data.loaders import Loader, held_as, loaders_in
from dplint.pipeline.data.samplers import Order, orders_of, rank_sampler, samplers_of
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.loops.roles import trains
from dplint.pipeline.loops.wrappers import through_library
from dplint.pipeline.options.scenarios import Case, Scenario
from dplint.pipeline.options.settings import setting_name
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import callees, evident_callees
from dplint.semantics.conditions import can_run
from dplint.semantics.flow import Act, follow
from dplint.semantics.reach import reach
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Site, constants

_DIVIDES_BY_DATASET = re.compile(r"/=?\s*(float\()?len\([\w.]*(data|set)(?!_?loader\w*\))\w*\)")
_OF_A_LOSS = re.compile(f"{hints.LOSS.pattern}|weight|lambda")
_TESTING = re.compile("(?i)test")
_METERS = ("add", "update")
_REACHES = (cst.GreaterThan, cst.GreaterThanEqual, cst.Equal)


def is_meant(usage: Usage, sampler: Site | None) -> bool:
    """`sampler` is the one that drops, if the loader itself does not."""
    if sampler and all(map(rank_sampler, sampler.values())):
        return True  # It drops less than one sample for each rank, and would otherwise pad.
    consumers = usage.consumers
    if _is_left_over(usage) or _only_lends_dataset(usage) or _is_estimate(usage):
        return True
    if consumers and all(map(_is_cut_short, consumers)):
        return True
    return any(map(_needs_full_batches, consumers))


def shows_no_score(usage: Usage) -> bool:
    """Whether the passes in sight work out a loss, and neither score nor keep predictions."""
    returns = (site for act, site in usage.uses if act is Act.RETURNED)
    if not usage.consumers and any(each.scope.name == VALIDATION_HOOK for each in returns):
        frames = program_frames(usage.loader.analysis, VALIDATION_STEP)
        steps = [each for each in frames if each.scope.name == VALIDATION_STEP]
        passes = [each.at(each.scope.node) for each in steps]
    else:
        passes = [each for each in usage.consumers if each.name != "next" and not trains(each)]
    is_seen = all(isinstance(each.node, cst.For | cst.FunctionDef) for each in passes)
    return bool(passes) and is_seen and all(map(_has_only_a_loss, passes))


def _has_only_a_loss(region: Site) -> bool:
    """With the helpers that it calls, it names a loss and no score, and collects nothing else."""
    nodes = list(region.scope.nodes if region.node is region.scope.node else walk(region.node))
    calls = [region.at(each) for each in nodes if isinstance(each, cst.Call)]
    helpers = (frame.scope for call in calls for frame in evident_callees(call))
    inner = [node for each in helpers if each.name != "forward" for node in each.nodes]
    names = [words(e) if type(e) is cst.SimpleString else last_name(e) for e in (*nodes, *inner)]
    has_score = any(hints.SCORE.search(each) and not _OF_A_LOSS.search(each) for each in names)
    if has_score or not any(map(hints.LOSS.search, names)):
        return False
    fresh = (each for each in nodes if isinstance(each, cst.Assign) and not _grows(each))
    made = {dotted(each.targets[0].target) for each in fresh} - {""}
    return not any(_collects(each, made) and not hints.LOSS.search(words(each)) for each in nodes)


def _collects(node: cst.CSTNode, made: set[str]) -> bool:
    """Whether it keeps a part of a batch for later. `made` are assigned for each batch."""
    if isinstance(node, cst.Assign):
        return _grows(node) and dotted(node.targets[0].target) not in made
    if isinstance(node, cst.Call) and node.args and last_name(node) in COLLECTING_METHODS:
        is_average = isinstance(receiver(node), cst.Subscript) and last_name(node) in _METERS
        return not is_average and dotted(receiver(node) or node) not in made
    return isinstance(node, cst.Yield)


def _grows(node: cst.Assign) -> bool:
    target, value = node.targets[0].target, node.value
    return last_name(value) in JOINING_CALLS and any(map(target.deep_equals, walk(value)))


def keeps_tail_for_test(usage: Usage) -> bool:
    """The same file keeps the tail for testing, which gives the results that are reported.

    A default shows no such decision, and so does not excuse a score that picks the model.
    """
    loader = usage.loader
    tests = (each for each in loaders_in(loader.analysis) if "test" in _names_of(each).lower())
    plain = (e for e in tests if not any(each.star for each in getattr(e.site.node, "args", ())))
    if any(not each.sites("drop_last") for each in plain) and not _picks_model(usage):
        return True
    for frame in loader.analysis.frames_matching(_TESTING, loader.site.scope.module):
        for off in (each for each in frame.scope.all(cst.Name) if each.value == "False"):
            given, step = frame.scope.parent_of(off) or off, frame.scope.step_of(off)
            names = f"{frame.scope.name} {words(assigned_by(step) or off)}"
            is_option = isinstance(given, cst.Arg | cst.Assign | cst.DictElement)
            if is_option and "drop_last" in words(given) and "test" in names.lower():
                return True
    return False


def _picks_model(usage: Usage) -> bool:
    """The code that asks for a pass keeps the best score, or has a library do so."""
    callers = (site for each in usage.consumers for stack in call_stacks(each) for site in stack)
    scopes = {each.scope for each in (*callers, *usage.loader.site.stack())}
    names = {last_name(node) for each in scopes for node in each.nodes}
    names.update(e.keyword.value for each in scopes for e in each.all(cst.Arg) if e.keyword)
    return not names.isdisjoint(MODEL_PICKERS) or any(
        hints.BEST.search(each) and hints.SCORE.search(each) for each in names
    )


def is_for_loss(cause: Case) -> bool:
    """Whether `drop_last` is turned on for some losses only, which then need full batches."""
    tests = (test for test, _ in cause.site.scope.guards_of(cause.site.node))
    is_own = not isinstance(cause.site.scope.parent_of(cause.site.node), cst.Arg)
    return is_own and any(hints.KIND_OF_LOSS.search(cause.site.at(t).code()) for t in tests)


def _is_estimate(usage: Usage) -> bool:
    """A loss over samples in random order is noisy for the lack of the last, but not wrong."""
    calls = (n for each in usage.consumers for n in walk(each.node) if isinstance(n, cst.Call))
    if divides_by_dataset(usage):
        return False
    is_scored = any(hints.METRIC.search(last_name(each)) for each in calls)
    return draws_own_samples(usage.loader) or (
        not is_scored and _validates_in_random_order(usage.loader)
    )


def only_validates(usage: Usage, scenario: Scenario) -> bool:
    """Such a score guides training, and may never be reported as a result."""
    splits = (f"{subject} {test.operand}" for subject, test in scenario if test.outcome)
    names = " ".join([_names_of(usage.loader), *splits])
    loops = (words(each.node) for each in usage.consumers if not trains(each))
    is_watched = "eval" in names and any(map(hints.LOSS.search, loops))
    is_named = hints.VALIDATION.search(names) or is_watched
    return bool(is_named) and "test" not in names.lower()


def divides_by_dataset(usage: Usage) -> bool:
    return any(each.scope.may_mention(_DIVIDES_BY_DATASET) for each in usage.consumers)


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


def _only_lends_dataset(usage: Usage) -> bool:
    """Samples are picked from `loader.dataset`, and no pass over the loader begins."""
    found = [follow(each, through_library) for each in _held_out_entries(usage.loader)]
    uses = [use for each in found for use in each] if found else usage.uses
    if not usage.complete or not all(each.complete for each in found):
        return False
    if found and usage.loader.site.frame.site:  # It is judged for the callers in sight.
        uses = [e for e in uses if (e.act, e.site.scope) != (Act.RETURNED, usage.loader.site.scope)]
    return all(act is Act.TOUCHED for act, _ in uses) and any(
        site.name == "dataset" and isinstance(site.scope.parent_of(site.node), cst.Subscript)
        for _, site in uses
    )


def _held_out_entries(loader: Loader) -> list[Site]:
    """`loaders["val"]`, where a comprehension builds all splits and each is taken by its name."""
    scope, node = loader.site.scope, loader.site.node
    table = scope.parent_of(node)
    variable = assigned_by(scope.parent_of(table)) if isinstance(table, cst.DictComp) else None
    if not isinstance(variable, cst.Name) or not scope.is_function:
        return []
    entries = [scope.parent_of(each) or each for each in scope.reads.get(variable.value, ())]
    frame = loader.analysis.any_call_of(scope)
    named = {frame.at(each): setting_name(frame.at(each)) for each in entries}
    if not all(isinstance(each.node, cst.Subscript) and name for each, name in named.items()):
        return []
    return [each for each, name in named.items() if not hints.TRAINING.search(name)]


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
