"""Whether the sample that a dataset returns follows from the index that it was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.samples import picks
from dplint.checks.samples.decisions import Decisions
from dplint.checks.samples.early_stops import is_for_stream
from dplint.checks.samples.index_traces import Source, Trace
from dplint.libraries.flows import Link
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_in, objects_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.jobs.guessed import is_guessed
from dplint.pipeline.workers.worker_lives import fewest_workers
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.dependence import sources
from dplint.semantics.inputs import Input, inputs
from dplint.semantics.tree import assigned_by, dotted, subscript_key, walk
from dplint.semantics.values import Instance, Site

_NEXT = ("next", "__next__")
_HUGE = re.compile(r"(int\()?(\d[\d_]{8,}|1e([89]|\d\d)|10 ?\*\* ?([89]|\d\d)|sys\.maxsize)\)?")


class IgnoredIndex(NamedTuple):
    """`returned` holds what `pick` chose without the index. `cause` is the draw or the cursor.

    With `is_part`, the rest of the sample does follow the index.
    """

    source: Source
    parameter: Site
    returned: Site
    pick: Site
    cause: Site | None
    is_part: bool
    is_meant: bool


def ignored_index(dataset: Dataset) -> list[IgnoredIndex]:
    frame = dataset.indexer
    if frame is None or dataset.is_stream or len(frame.scope.positional) != 2:
        return []
    decisions = Decisions(frame, dataset)
    index, found = decisions.index, []
    for returned in frame.returned():
        whole = decisions.returned(Step(returned))
        is_part = whole.source is Source.INDEX
        for source, pick, cause in _parts(returned, decisions, dataset) if is_part else [whole]:
            is_meant = bool(
                pick and source is Source.RANDOM and _is_meant(cause or pick, pick, dataset)
            )
            is_meant |= source is not Source.FIXED and (
                _is_endless(dataset) or is_for_stream(returned)
            )
            is_meant |= bool(pick and pick.name in _NEXT and _adapts_stream(pick, dataset))
            is_meant |= source is Source.QUEUE and is_guessed(dataset)
            if pick and not (is_part and is_meant):
                found.append(IgnoredIndex(source, index, returned, pick, cause, is_part, is_meant))
    return found if decisions.complete else []


def _adapts_stream(pick: Site, dataset: Dataset) -> bool:
    """It gives a length to a stream, which has no index, and no workers are seen to copy it."""
    objects = objects_of(dataset.made.cls) if isinstance(dataset.made, Instance) else []
    loaders = [loader for each in objects for loader in readers_of(each).loaders]
    if any(fewest_workers(each) > 1 for each in loaders):
        return False
    if loaders and all(map(_reads_in_turn, loaders)):
        return True
    passes = (each for each in sources([pick], into_calls=False) if each.name == "iter")
    walked = (site for each in passes if isinstance(each.node, cst.Call) for site in given_to(each))
    return any(each.is_stream for site in walked for each in datasets_in(site.values()))


def _reads_in_turn(loader: Loader) -> bool:
    return orders_of(loader) == {Order.SEQUENTIAL} and not loader.switches("num_workers")


def _is_endless(dataset: Dataset) -> bool:
    """A length such as `int(1e10)` says that the index stands for no sample."""
    length = dataset.method("__len__")
    return any(_HUGE.fullmatch(each.code()) for each in (length.returned() if length else ()))


def _parts(returned: Site, decisions: Decisions, dataset: Dataset) -> Iterator[Trace]:
    """The index in one element of a tuple or a dict does not excuse the others.

    A later element may well be a partner for the first, from a pool of its own or drawn at random.
    """
    trace = trace_back([returned], inputs_of=_in_sample_code)
    for whole in (each for each in trace if not each.path):
        keys = dict.fromkeys(each.put[:1] for each in inputs(whole.site) if _is_element(each))
        for position, key in enumerate(keys):
            part = decisions.returned(Step(returned, key))
            if part.pick is None or part.source is Source.FIXED:
                continue
            if part.source is Source.RANDOM and not dataset.method("__len__"):
                continue
            data = _attributes(part.pick)
            entries = map(part.pick.at, part.pick.scope.all(cst.Subscript))
            is_paired = any(_is_indexed(each, data, decisions) for each in entries)
            is_counted = part.source is Source.CURSOR and _counts(dataset, data | _period(part))
            if not is_paired and (is_counted or not position):
                yield part


def _in_sample_code(step: Step) -> list[Input]:
    return [] if isinstance(step.site.node, cst.Attribute) else list(usual_inputs(step))


def _is_element(source: Input) -> bool:
    return bool(source.put) and isinstance(source.put[0], int | str)


def _is_indexed(entry: Site, data: set[str], decisions: Decisions) -> bool:
    whole = entry.at(cst.ensure_type(entry.node, cst.Subscript).value)
    is_same = whole.is_own_attribute and whole.name in data
    return is_same and decisions.of(entry).source is Source.INDEX


def _period(cursor: Trace) -> set[str]:
    """What the statement that moves the cursor wraps it by."""
    moved = cursor.cause
    step = moved.scope.step_of(moved.node) if moved else None
    return _attributes(moved.at(step)) if moved and step else set()


def _attributes(site: Site) -> set[str]:
    """The names of the dataset's attributes that an expression is made of or measures."""
    parts = (
        site.at(each) for each in walk(site.node) if isinstance(each, cst.Name | cst.Attribute)
    )
    along = Link.CONTENTS | Link.SIZE | Link.ELEMENTWISE
    found = {
        e.site.name
        for e in trace_back(parts, along, picks.as_far_as_attributes)
        if e.site.is_own_attribute
    }
    return found | {"__len__"} if f"len({site.scope.self_name})" in site.code() else found


def _is_meant(draw: Site, pick: Site, dataset: Dataset) -> bool:
    """A draw is a slip only where it plainly stands in for the index: once, always, and over the
    very samples that the length counts.
    """
    if hints.OWN_EXPERIENCE.search(dataset.name):
        return True
    if any(each.scope.loops_around(each.node) for each in (*draw.stack(), *pick.stack())):
        return True
    chosen = [*draw.stack(), *([] if _replaces_index(draw, dataset) else pick.stack())]
    if any(each.scope.guards_of(each.node) for each in chosen):
        return True
    sizes = (each for name in ("size", "k") for each in argument_sites(draw, name))
    counts = [*sizes, *given_to(draw)[1:2] * (draw.name in ("choice", "sample"))]
    if any(each.code().strip("(,)[]") != "1" for each in counts):
        return True
    return not _counts(dataset, _attributes(draw) | _attributes(pick) | _columns_beside(pick))


def _replaces_index(draw: Site, dataset: Dataset) -> bool:
    """Then no branch that follows can use the loader's."""
    target = assigned_by(draw.scope.step_of(draw.node))
    is_own = dataset.indexer and draw.scope is dataset.indexer.scope
    return bool(is_own and target and dotted(target) == draw.scope.positional[1].name.value)


def _columns_beside(pick: Site) -> set[str]:
    """The attributes that are looked up by the same variable, and so are as long."""
    key = subscript_key(pick.node) if isinstance(pick.node, cst.Subscript) else None
    entries = pick.scope.all(cst.Subscript) if isinstance(key, cst.Name) else ()
    alike = (
        pick.at(e.value) for e in entries if key and dotted(subscript_key(e) or e) == dotted(key)
    )
    return {each.name for each in alike if each.is_own_attribute}


def _counts(dataset: Dataset, names: set[str]) -> bool:
    """Whether the length is always that of these attributes, and no setting such as an epoch's."""
    length = dataset.method("__len__") or dataset.method("len")
    if length is None or "__len__" in names:
        return True

    def is_named(step: Step) -> bool:
        return step.site.is_own_attribute and step.site.name in names

    def measured(step: Step) -> list[Input]:
        return [] if is_named(step) else list(usual_inputs(step))

    trace = trace_back(length.returned(), Link.CONTENTS | Link.SIZE, measured)
    return all(map(is_named, trace.ends)) and trace.complete
