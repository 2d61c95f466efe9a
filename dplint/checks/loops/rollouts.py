"""Streams that make their data with the model being trained, and what fetches them too early."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.models import TrainedModels, lightning_module
from dplint.pipeline.jobs.lightning import cuts_epochs
from dplint.pipeline.loops.passes import lightning_handover, usage_of
from dplint.pipeline.loops.roles import Role
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import callees, evident_callees
from dplint.semantics.control import Step
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.flow import Act, Use
from dplint.semantics.names import definitions
from dplint.semantics.reach import reach
from dplint.semantics.tree import code, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Frame, Generator, Instance, Site, Value

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_LIGHTNING_CODE = re.compile(r"train_dataloader\b|\.fit\(")
_DRAWS = re.compile(r"sample|choice|randint|randperm|integers")
_STORES = re.compile(r"append|add|push|store|extend|insert|remember")
_EMPTIES = re.compile(r"clear|reset")


class Fetcher(enum.Enum):
    WORKERS = enum.auto()
    LIGHTNING = enum.auto()
    ACCELERATE = enum.auto()


class EarlyFetch(NamedTuple):
    """`fetcher`, set up at `cause`, asks for data that `query` then makes with old weights."""

    site: Site
    fetcher: Fetcher
    cause: Site
    query: Site
    certain: bool
    loader: Loader | None = None
    lightning: Site | None = None
    prepared: Site | None = None


def early_fetch(loader: Loader) -> EarlyFetch | None:
    streams = [each for each in datasets_of(loader) if each.is_stream]
    if not streams:
        return None
    usage = usage_of(loader)
    prepared = usage.handed_to(libraries.ACCELERATE_PREPARE)
    places = [*loader.site.stack(), *(site for use in usage.uses for site in use.site.stack())]
    query = next(filter(None, (_stream_query(stream, places) for stream in streams)), None)
    if query is None or (usage.role is Role.EVALUATION and not usage.lightning):
        return None
    workers = loader.switches("num_workers")
    always = loader.is_always_on("num_workers")
    is_sized = streams[0].method("__len__") or (usage.lightning and cuts_epochs(usage.lightning))
    lightning = None if is_sized else usage.lightning
    causes = {
        Fetcher.WORKERS: workers[0].site if workers and always else None,
        Fetcher.LIGHTNING: lightning,
        Fetcher.ACCELERATE: prepared,
    }
    for fetcher, cause in causes.items():
        if cause:
            return EarlyFetch(loader.site, fetcher, cause, query, True, loader, lightning, prepared)
    if not workers:
        return None
    return EarlyFetch(loader.site, Fetcher.WORKERS, workers[0].site, query, False, loader)


def early_fetches_without_loader(analysis: Analysis) -> Iterator[EarlyFetch]:
    """Lightning also looks ahead in a stream or a generator that it is given as it is."""
    for frame in analysis.frames_matching(_LIGHTNING_CODE):
        for handover, site, values in _given_to_lightning(frame):
            query = next(filter(None, (_unsized_query(value, site) for value in values)), None)
            if query and not cuts_epochs(handover):
                yield EarlyFetch(site, Fetcher.LIGHTNING, handover, query, True, None, handover)


def _given_to_lightning(frame: Frame) -> Iterator[tuple[Site, Site, Iterable[Value]]]:
    for site in frame.outputs() if frame.scope.name == "train_dataloader" else ():
        if lightning_handover([Use(Act.RETURNED, site)]):
            yield site, site, [Generator(frame)] if frame.scope.all(cst.Yield) else site.values()
    for call in frame.calls():
        if call.name == "fit" and lightning_handover([Use(Act.PASSED, call)]):
            yield from ((call, s, s.values()) for s in argument_sites(call, "train_dataloaders", 1))


def _unsized_query(value: Value, place: Site) -> Site | None:
    if isinstance(value, Generator):
        return _repeated_query([value.frame], [], [place])
    if isinstance(value, Instance) and (stream := Dataset(value)).is_stream:
        return None if stream.method("__len__") else _stream_query(stream, [place])
    return None


def _stream_query(stream: Dataset, places: list[Site]) -> Site | None:
    steppers = [frame for frame in stream.entries if frame.scope.name == "__next__"]
    steppers += (
        f for f in stream.entries if any(type(e) is cst.GeneratorExp for e in f.scope.returned)
    )
    return _repeated_query(stream.generators, steppers, places)


def _repeated_query(
    generators: list[Frame], steppers: list[Frame], places: list[Site]
) -> Site | None:
    """A call of the trained model that can run after an item has been handed out."""
    frames = [*generators, *steppers]
    models = TrainedModels([*places, *(frame.at(frame.scope.node) for frame in frames)])
    for module in filter(None, map(lightning_module, [*frames, *(site.frame for site in places)])):
        models.add_lightning_module(module)
    if not models or any(map(_replays, frames)):
        return None
    for frame in frames:
        for call in _calls_between_items(frame):
            if _queries(call, models):
                return call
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


def _queries(call: Site, models: TrainedModels) -> bool:
    if models.is_queried_by(call):
        return True
    frames = reach(callees(call), depth=4)
    return any(models.is_queried_by(inner) for frame in frames for inner in frame.calls())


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


def _replays(frame: Frame) -> bool:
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
    return bool(_DRAWS.search(call.name)) or any(each.may_mention(_DRAWS) for each in helpers)


def _is_memory(node: cst.CSTNode, calls: list[Site]) -> bool:
    if not dotted(node):
        return False
    name = last_name(node)
    methods = [c.name for c in calls if last_name(receiver(c.node) or c.node) == name]
    filled = any(map(_STORES.match, methods)) or re.search(r"(?i)buffer|memory", words(node))
    return bool(filled) and not any(map(_EMPTIES.match, methods))
