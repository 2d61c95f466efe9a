"""Loaders that are given to `itertools.cycle`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries.devices import TENSOR_DATASETS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.loops.batch_sources import Source, names_loaders, source_at, source_behind
from dplint.pipeline.loops.roles import evaluates, gathers, trains
from dplint.pipeline.loops.rounds import is_named_for_epochs
from dplint.pipeline.randomness.draws import draws_in
from dplint.semantics.arguments import given_to
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import function_values
from dplint.semantics.conditions import can_run
from dplint.semantics.containers import elements
from dplint.semantics.patterns import use_pattern
from dplint.semantics.reach import reach
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Function, Opaque, Site, library_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


class CycledLoader(NamedTuple):
    """`function` names `cycle` in `call`. `cycled` is None where it is mapped over loaders."""

    call: Site
    function: Site
    cycled: Site | None
    source: Source

    @property
    def certain(self) -> bool:
        """Whether a new order is proved to be lost, and not only memory."""
        return self.source.proved and self._is_shuffled and not self._is_made_for_each_pass

    @property
    def is_harmless(self) -> bool:
        """New passes would give the same, or it supplies partners for one that loses nothing."""
        if self.source.loaders and all(map(_repeats_itself, self.source.loaders)):
            return True
        loop = self._pairing_loop
        if loop and not trains(loop) and (evaluates(loop) or gathers(loop)):
            return True
        is_reshuffled = self._is_shuffled and self._is_made_for_each_pass
        return is_reshuffled and not any(map(_may_augment, self.source.loaders))

    @property
    def _is_shuffled(self) -> bool:
        orders = [orders_of(each) for each in self.source.loaders]
        return bool(orders) and all(each & {Order.RANDOM, Order.BY_RANK} for each in orders)

    @property
    def _is_made_for_each_pass(self) -> bool:
        loops = (s.at(each) for s in self.call.stack() for each in s.scope.loops_around(s.node))
        return bool(self._pairing_loop) or any(map(is_named_for_epochs, loops))

    @property
    def _pairing_loop(self) -> Site | None:
        """`for ... in zip(cycle(short), long)`, which makes a new cycle for each pass."""
        around = [parent for parent, _ in self.call.scope.ancestors(self.call.node)]
        loop = next((each for each in around if isinstance(each, cst.For)), None)
        zips = (each for each in around if isinstance(each, cst.Call) and last_name(each) == "zip")
        ends = (given for each in zips for given in given_to(self.call.at(each)))
        has_end = any(each.name != self.function.name and source_behind(each) for each in ends)
        return self.call.at(loop) if loop and loop.iter in around and has_end else None


def _repeats_itself(loader: Loader) -> bool:
    """It takes tensors that lie in memory in their order, so a replay costs only one copy."""
    made = [each.made for each in datasets_of(loader)]
    is_in_memory = all(isinstance(each, Opaque) for each in made) and not _may_augment(loader)
    return (
        is_in_memory and not loader.sites("collate_fn") and orders_of(loader) == {Order.SEQUENTIAL}
    )


def _may_augment(loader: Loader) -> bool:
    """Unless all the code for a batch is in sight, and leaves nothing to chance."""
    datasets = datasets_of(loader)
    if not datasets or not all(map(_is_in_sight, datasets)):
        return True
    code = [*(f for each in datasets for f in each.sample_code), *reach(loader.collate_frames())]
    calls = (call for frame in code for call in frame.calls())
    return any(draws_in(code)) or any(map(_may_transform, calls))


def _is_in_sight(dataset: Dataset) -> bool:
    if isinstance(dataset.made, Opaque):
        return TENSOR_DATASETS.made(dataset.made.name)
    return bool(dataset.entries) and dataset.sample_code.complete


def _may_transform(call: Site) -> bool:
    """It calls an object that it was given or has stored, or is named like an augmentation."""
    is_stored = call.scope.is_self(receiver(call.node) or call.node)
    is_unseen = is_stored and not all(isinstance(each, Function) for each in function_values(call))
    return is_unseen or bool(hints.AUGMENTS.search(call.name))


def cycled_loaders(analysis: Analysis) -> Iterator[CycledLoader]:
    names = analysis.module.names_for("cycle")
    for frame in analysis.frames_matching(use_pattern(*names)):
        reads = (frame.at(n) for name in names for n in frame.scope.reads_by_word.get(name, ()))
        for function in reads:
            is_cycle = all(library_name(each) in libraries.CYCLES for each in function.values())
            if is_cycle and can_run(function) and (found := _surest(function)):
                yield found


def _surest(function: Site) -> CycledLoader | None:
    """One caller that gives a shuffled loader proves the harm, whatever the others give."""
    found = _applied(function)
    if found is None or found.certain or not found.source.loaders:
        return found
    by_caller = map(_applied, filter(can_run, in_each_context(function)))
    sure = next((each for each in by_caller if each and each.certain), None)
    return found._replace(source=sure.source) if sure else found


def _applied(function: Site) -> CycledLoader | None:
    scope = function.scope
    parent = scope.parent_of(function.node)
    node = scope.parent_of(parent) if isinstance(parent, cst.Arg) else parent
    if not isinstance(node, cst.Call) or not node.args:
        return None
    call = function.at(node)
    given = given_to(call)
    if node.func is function.node:
        source = source_behind(given[0])
        return CycledLoader(call, function, given[0], source) if source else None
    if call.name == "map" and len(given) == 2 and given[0] == function:
        source = _source_among(given[1])
        return CycledLoader(call, function, None, source) if source else None
    return None


def _source_among(group: Site) -> Source | None:
    members = [each for each, _ in elements(group.values()) if isinstance(each, Site)]
    if members:
        return next(filter(None, map(source_at, members)), None)
    holder = receiver(group.node) if group.name == "values" else group.node
    return Source() if holder and names_loaders(holder) else None
