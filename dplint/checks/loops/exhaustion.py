"""Iterators that are made once and passed over in every epoch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.loops.peeks import taken_from
from dplint.pipeline.data.loaders import Loader, loader_of, loaders_in
from dplint.pipeline.jobs.trainers import reloads
from dplint.pipeline.loops.batch_sources import (
    OneShot,
    Source,
    is_progress_bar,
    one_shot,
    source_behind,
)
from dplint.pipeline.loops.endless import has_endless_pass
from dplint.pipeline.loops.passes import lightning_handover, usage_of
from dplint.pipeline.loops.repetition import repeated_passes, runs_again
from dplint.pipeline.loops.rounds import (
    header_of,
    is_named_for_epochs,
    own_updates,
    parts_of,
    runs_in,
)
from dplint.pipeline.options.settings import is_later
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.callers import callers
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import varies_with
from dplint.semantics.flow import Act, Use
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.searches import matching
from dplint.semantics.tree import COMPREHENSIONS, code, dotted, last_name, walk
from dplint.semantics.values import (
    Conditions,
    Generator,
    Site,
    Value,
    library_name,
    may_coincide,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_EPOCH_LOOP_CODE = re.compile(
    r"for [^\n]*(?i:epoch)|while [^\n]*(?i:epoch)|\.backward\(|oader|OADER|yield"
)
_LOOP_CODE = re.compile(r"for [^\n]*(?:range|count)\(|for [^\n]*(?i:epoch)|while ")
_COUNTERS = ("range", "trange", "count")
_WHOLE_PASS = ("enumerate", "iter", "tenumerate")
_TAKE_ALL = ("sum", "list", "tuple", "max", "min", "sorted")


class SpentIterator(NamedTuple):
    """`consumer` uses up, in the first round of `loop`, the iterator that `made` gives."""

    made: Site
    consumer: Site
    loop: Site
    certain: bool


def spent_iterators(analysis: Analysis) -> Iterator[SpentIterator]:
    seen = set()
    for frame in analysis.frames_matching(_LOOP_CODE):
        if not frame.scope.may_mention(_EPOCH_LOOP_CODE) and not loaders_in(analysis):
            continue
        # Inner loops first: the innermost one that repeats the pass is the one to name.
        loops = [n for n in reversed(frame.scope.nodes) if isinstance(n, cst.For | cst.While)]
        for loop in filter(_counts_rounds, map(frame.at, loops)):
            for consumer in _loops_within(loop, limits.NEAR_CALLS * _may_count_epochs(loop)):
                for found in _spent_by(consumer, loop):
                    if found.made.node not in seen and _goes_round(loop):
                        seen.add(found.made.node)
                        yield found


def spent_under_lightning(analysis: Analysis) -> Iterator[SpentIterator]:
    """Lightning calls `train_dataloader` once, unless it is told to reload."""
    for frame in analysis.frames_matching(word_pattern("train_dataloader")):
        hook = frame.scope
        for returned in map(frame.at, hook.returned if hook.name == "train_dataloader" else ()):
            is_hook = lightning_handover([Use(Act.RETURNED, returned)])
            if not is_hook or reloads(returned):
                continue
            finite = (each for each in returned.values() if not _is_endless(each))
            for iterator in filter(_source_of, filter(None, map(one_shot, finite))):
                yield SpentIterator(iterator.site, returned, returned, False)


def spent_sampler(loader: Loader) -> SpentIterator | None:
    """A loader whose sampler is an iterator is itself good for one pass."""
    for site in (*loader.sites("sampler"), *loader.sites("batch_sampler")):
        for iterator in filter(None, (one_shot(v) for v in site.values() if not _is_endless(v))):
            for repeated in repeated_passes(usage_of(loader)):
                start, loop = repeated.start, repeated.loop
                if not runs_in(iterator.site, loop) and not _exits(start):
                    return SpentIterator(iterator.site, start, loop, False)
    return None


def _goes_round(loop: Site) -> bool:
    """Costly, since the count often comes from a caller."""
    return not isinstance(loop.node, cst.For) or runs_again(loop)


def _counts_rounds(loop: Site) -> bool:
    node = loop.node
    if not isinstance(node, cst.For):
        return True
    counts = any(last_name(each) in _COUNTERS for each in walk(node.iter))
    return counts or is_named_for_epochs(loop)


def _may_count_epochs(loop: Site) -> bool:
    """Only then are its calls looked into. A loop that updates the model itself counts steps."""
    is_outermost = isinstance(loop.node, cst.For) and not loop.scope.loops_around(loop.node)
    return is_named_for_epochs(loop) or (is_outermost and not any(own_updates(loop, depth=0)))


def _loops_within(region: Site, depth: int) -> Iterator[Site]:
    for site in parts_of(region):
        if isinstance(site.node, cst.For) or is_endless(site.node) or _is_eager(site):
            yield site
        elif isinstance(site.node, cst.Call) and depth and _may_lead_to_a_pass(site):
            for frame in evident_callees(site):
                yield from _loops_within(frame.at(frame.scope.node), depth - 1)


def _is_eager(site: Site) -> bool:
    """A comprehension that runs to its end where it stands."""
    if not isinstance(site.node, cst.GeneratorExp):
        return isinstance(site.node, COMPREHENSIONS)
    given = site.scope.parent_of(site.node)
    call = site.scope.parent_of(given) if isinstance(given, cst.Arg) else None
    return call is not None and last_name(call) in _TAKE_ALL


def _may_lead_to_a_pass(call: Site) -> bool:
    """Calls inside a loop over batches are steps, and there are many of them."""
    loops = call.scope.loops_around(call.node)
    return (not loops or is_named_for_epochs(call.at(loops[0])) or len(loops) == 1) and can_run(
        call
    )


def _spent_by(consumer: Site, loop: Site) -> Iterator[SpentIterator]:
    is_for = not isinstance(consumer.node, cst.While)
    header = consumer.at(header_of(consumer)[-1]) if is_for else None
    drained = _drained(header, loop) if header else _read_to_the_end(consumer)
    exits = _exits(consumer) if is_for else []
    for held in drained:
        for value, when, iterator in _made_before(held, loop):
            here = conditions_along(consumer)
            if _is_endless(value) or not may_coincide(when, here) or not can_run(consumer):
                continue
            source = _source_of(iterator)
            if exits and not (
                source and source.loaders and all(_ends_the_run(e, loop) for e in exits)
            ):
                continue
            if source or (len(drained) == 1 and any(own_updates(consumer))):
                is_plain = is_for and len(drained) == len(held.values()) == 1 and here <= when
                is_counted = isinstance(loop.node, cst.For) and not _exits(loop) and not exits
                yield SpentIterator(iterator.site, consumer, loop, is_plain and is_counted)


def _source_of(iterator: OneShot) -> Source | None:
    return next(filter(None, map(source_behind, iterator.inputs)), None)


def _made_before(held: Site, loop: Site) -> list[tuple[Value, Conditions, OneShot]]:
    """The iterators that a variable may hold, unless the loop can put another there."""
    if not isinstance(held.node, cst.Name | cst.Attribute | cst.Subscript):
        return []
    found = [(v, when, each) for v, when in held.values().items() if (each := one_shot(v))]
    if not found or varies_with([held], loop):
        return []
    if _is_rebound_from_inside(held):
        return []
    return [] if any(_may_be_made_in(each, loop) for _, _, each in found) else found


def _is_rebound_from_inside(held: Site) -> bool:
    """By an inner function that declares the variable `nonlocal`."""
    inner = matching(held.scope, word_pattern("nonlocal"))
    return any(dotted(held.node) in each.shared_names for each in inner)


def _drained(site: Site, loop: Site) -> list[Site]:
    """`a` and `b` in `tqdm(enumerate(zip(a, b)))`, but not `a` in `zip(range(4), a)`."""
    site = _wrapper_in(loop, site) or site
    given = given_to(site)
    if _passes_over_all(site):
        return _drained(given[0], loop)
    data = [each for each in given if not _counts_a_whole_pass(each, given)]
    if site.name == "zip" and not any(each.name in (*_COUNTERS, "islice") for each in data):
        return [inner for each in data for inner in _drained(each, loop)]
    return [site]


def _counts_a_whole_pass(counter: Site, beside: list[Site]) -> bool:
    """`count()`, or `range(len(loader))` beside an iterator over that loader."""
    if not isinstance(counter.node, cst.Call) or counter.name not in _COUNTERS:
        return False
    iterators = filter(None, (one_shot(value) for each in beside for value in each.values()))
    lengths = {f"len({each.code()})" for iterator in iterators for each in iterator.inputs}
    bounds = [each.code() for each in given_to(counter)]
    return counter.name == "count" or (len(bounds) == 1 and bounds[0] in lengths)


def _passes_over_all(call: Site) -> bool:
    return bool(given_to(call)) and (call.name in _WHOLE_PASS or is_progress_bar(call))


def _wrapper_in(loop: Site, variable: Site) -> Site | None:
    """What each round assigns, as in `bar = tqdm(batches)`. The wrapper is new, its input not."""
    found = definitions(variable) if isinstance(variable.node, cst.Name) else []
    if len(found) != 1 or found[0].binding.kind is not Kind.ASSIGNMENT or found[0].binding.path:
        return None
    value = found[0].value
    is_earlier = value and value.frame is variable.frame and is_later(variable, value)
    is_wrapper = value and is_earlier and not variable.is_inside(value) and _passes_over_all(value)
    return value if value and is_wrapper and runs_in(value, loop) else None


def _read_to_the_end(loop: Site) -> list[Site]:
    """What `while True` takes from until `StopIteration` ends it."""
    scope = loop.scope
    for statement in scope.all(cst.Try) if len(_exits(loop)) == 1 else ():
        handled = (node for each in statement.handlers for node in walk(each))
        if scope.loops_around(statement)[:1] == [loop.node] and _exits(loop)[0].node in handled:
            return [loop.at(each) for each in map(taken_from, walk(statement.body)) if each]
    return []


def _may_be_made_in(iterator: OneShot, loop: Site) -> bool:
    top = iterator.site.stack()[-1].frame
    is_elsewhere = top.scope is not loop.scope and top.scope.owner and top.scope.name != "__init__"
    # A method with no caller in sight may be a hook that runs every epoch.
    return runs_in(iterator.site, loop) or bool(is_elsewhere and not callers(top).frames)


def _is_endless(value: Value, depth: int = 3) -> bool:
    if isinstance(value, Generator):
        # Any loop around a pass may go on for as long as the run does.
        scope = value.frame.scope
        forwards = [*scope.all(cst.For), *scope.all(cst.From)]
        passes = (n for n in forwards if source_behind(value.frame.at(_iterable_of(n))))
        return any(map(is_endless, scope.all(cst.While))) or any(map(scope.loops_around, passes))
    if libraries.ENDLESS_ITERATORS.made(library_name(value)):
        return True
    if loader := loader_of(value):
        return has_endless_pass(loader)
    iterator = one_shot(value)
    inputs = iterator.inputs if iterator and depth else []
    return bool(inputs) and all(any(_is_endless(v, depth - 1) for v in e.values()) for e in inputs)


def _iterable_of(forwarder: cst.CSTNode) -> cst.CSTNode:
    return (
        forwarder.iter
        if isinstance(forwarder, cst.For)
        else cst.ensure_type(forwarder, cst.From).item
    )


def _exits(loop: Site) -> list[Site]:
    """The statements that leave a loop early."""
    scope = loop.scope
    return [
        loop.at(node)
        for node in walk(loop.node)
        if isinstance(node, cst.Return)
        or (isinstance(node, cst.Break) and scope.loops_around(node)[:1] == [loop.node])
    ]


def _ends_the_run(way_out: Site, loop: Site) -> bool:
    """`if step >= max_steps: break`, as opposed to a break that the next epoch resumes from."""
    scope = way_out.scope
    if scope is not loop.scope:
        return False
    tests = [test for test, _ in scope.guards_of(way_out.node) if scope.is_inside(test, loop.node)]
    names = (dotted(node) for test in tests[-1:] for node in walk(test))
    bound = (each for name in names for each in scope.bindings.get(name, ()))
    changing = [each for each in bound if scope.is_inside(each.target, loop.node)]
    only_grows = bool(changing) and all(each.kind is Kind.AUGMENTED for each in changing)
    return only_grows and "%" not in code(tests[-1])
