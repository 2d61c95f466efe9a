"""Where a stream runs the model being trained, after it has handed out an item."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.loops.trained_models import TrainedModels
from dplint.libraries import loops as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.library import is_a
from dplint.pipeline.data.models import lightning_module
from dplint.semantics.arguments import argument_values, given_to
from dplint.semantics.calls import callees, evident_callees, invoke
from dplint.semantics.control import Step
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.names import definitions
from dplint.semantics.reach import reach
from dplint.semantics.tree import code, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Frame, Generator, Instance, Opaque, Site, Value


class Query(NamedTuple):
    """A call that runs the trained model, or if it is not `certain`, hands it to unseen code."""

    call: Site
    certain: bool


def lightning_modules(places: list[Site]) -> Iterator[Instance]:
    yield from filter(None, (lightning_module(site.frame) for site in places))
    for call in (each for each in places if each.name == "fit"):
        given = argument_values(call, "model", 0)
        yield from (
            v for v in given if isinstance(v, Instance) and is_a(v, libraries.LIGHTNING_MODULES)
        )


def unsized_query(value: Value, place: Site) -> Query | None:
    if isinstance(value, Generator):
        return _repeated_query([value.frame], [], [place])
    if not isinstance(value, Instance | Opaque) or (stream := Dataset(value)).method("__len__"):
        return None
    return stream_query(stream, [place]) if stream.is_stream or callables_of(stream) else None


def callables_of(stream: Dataset) -> list[Frame]:
    """What a library's stream calls for its items."""
    made = stream.made
    if not isinstance(made, Opaque) or not known.GENERATOR_STREAMS.made(made.name):
        return []
    given = (value for each in given_to(made.site)[:1] for value in each.values())
    return [frame for each in given for frame in invoke(each, made.site)]


def generators_of(stream: Dataset) -> list[Frame]:
    return [*stream.generators, *callables_of(stream)]


def stream_query(stream: Dataset, places: list[Site]) -> Query | None:
    steppers = [frame for frame in stream.entries if frame.scope.name == "__next__"]
    steppers += (
        f for f in stream.entries if any(type(e) is cst.GeneratorExp for e in f.scope.returned)
    )
    return _repeated_query(generators_of(stream), steppers, places)


def trained_near(places: list[Site], frames: list[Frame]) -> TrainedModels:
    places = [*places, *(frame.at(frame.scope.node) for frame in frames)]
    models = TrainedModels(places)
    for module in lightning_modules(places):
        models.add_lightning_module(module)
    return models


def _repeated_query(
    generators: list[Frame], steppers: list[Frame], places: list[Site]
) -> Query | None:
    """A call of the trained model that can run after an item has been handed out."""
    frames = [*generators, *steppers]
    models = trained_near(places, frames) if frames else None
    if not models or any(map(replays, frames)):
        return None
    calls = [call for frame in frames for call in _calls_between_items(frame)]
    for is_query, certain in ((models.is_queried_by, True), (models.may_be_run_by, False)):
        for call in calls:
            inner = (each for frame in reach(callees(call), depth=4) for each in frame.calls())
            if any(map(is_query, chain([call], inner))):
                return Query(call, certain)
    return None


def _calls_between_items(frame: Frame) -> list[Site]:
    scope = frame.scope
    if scope.name == "__next__":
        return frame.calls()
    lazy = [each.elt for each in scope.returned if isinstance(each, cst.GeneratorExp)]
    later = _steps_after_yield(frame)
    return [
        c
        for c in frame.calls()
        if scope.step_of(c.node) in later or any(scope.is_inside(c.node, each) for each in lazy)
    ]


def _steps_after_yield(frame: Frame) -> set[Step]:
    scope, later = frame.scope, set()
    for node in scope.all(cst.Yield):
        ending = {loop for loop in scope.loops_around(node) if _is_last_round(frame.at(node), loop)}
        if step := scope.step_of(node):
            later |= set(scope.flow.after(step, ending.__contains__))
    return later


def _is_last_round(site: Site, loop: cst.CSTNode) -> bool:
    """Whether the site is guarded by `i == n - 1` in `for i in range(n)`."""
    if not (isinstance(loop, cst.For) and isinstance(loop.iter, cst.Call) and loop.iter.args):
        return False
    counter, bound = code(loop.target), code(loop.iter.args[-1].value)
    spellings = {f"{counter}{sign}{bound}-1" for sign in ("==", ">=")}
    spellings |= {f"{counter}+1{sign}{bound}" for sign in ("==", ">=")}
    for test, outcome in site.scope.guards_of(site.node):
        named = [value.node for each in definitions(site.at(test)) for value in assigned(each)]
        texts = (re.sub(r"[\s()]", "", code(each)) for each in named or [test])
        if outcome and all(text in {re.sub(r"[\s()]", "", s) for s in spellings} for text in texts):
            return True
    return False


def replays(frame: Frame) -> bool:
    """Whether the items are drawn from a memory that outlives updates, so age does not matter."""
    own_calls = [call for each in reach([frame], depth=2) for call in each.calls()]
    for site in sources(frame.outputs(), into_calls=False):
        node = site.node
        if hints.REPLAY.search(last_name(node)):
            return True
        if isinstance(node, cst.Call) and _draws_at_random(site):
            parts = [receiver(node), *(part for each in node.args for part in walk(each.value))]
            if any(part and _is_memory(part, own_calls) for part in parts):
                return True
    return False


def _draws_at_random(call: Site) -> bool:
    helpers = (frame.scope for frame in evident_callees(call))
    return bool(hints.DRAWS_FROM_MEMORY.search(call.name)) or any(
        each.may_mention(hints.DRAWS_FROM_MEMORY) for each in helpers
    )


def _is_memory(node: cst.CSTNode, calls: list[Site]) -> bool:
    if not dotted(node):
        return False
    name = last_name(node)
    methods = [c.name for c in calls if last_name(receiver(c.node) or c.node) == name]
    filled = any(map(hints.STORES_IN_MEMORY.match, methods)) or hints.MEMORY.search(words(node))
    is_replaced = "." in dotted(node) and any(dotted(node) in c.scope.bindings for c in calls)
    return bool(filled) and not is_replaced and not any(map(hints.EMPTIES_MEMORY.match, methods))
