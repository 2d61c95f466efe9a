"""The designs in which a dataset uses the device on purpose, or at no cost."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import devices as known
from dplint.libraries.flows import Link
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, towards_loader
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.models import has_weights
from dplint.pipeline.devices.caches import fills_cache, is_done_beforehand
from dplint.pipeline.devices.devices import Transfer, library_names
from dplint.pipeline.devices.residence import brings_back, runs_model, transfer_behind
from dplint.pipeline.devices.transfers import kept_on_device, relatives
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.calls import evident_callees, function_values
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.flow import Act, follow
from dplint.semantics.inputs import Input
from dplint.semantics.tree import dotted, receiver, subscript_key
from dplint.semantics.values import (
    ALWAYS,
    Conditions,
    Constant,
    Function,
    Opaque,
    Site,
    Value,
    is_always,
    library_name,
)


class Purpose(enum.Enum):
    """The value completes "That looks intended, since"."""

    CACHE = "it fills a cache there, once for each sample"
    WORK = "it decodes, computes or keeps its data there"
    PADDING = "it only makes a placeholder there, to match data that is there already"
    WHOLE_BATCHES = "each of its items is a whole batch"
    SIMULATION = "it makes its data there, and no loader is seen to read it"
    BY_HAND = "the code takes its samples without a loader"


def purposes(dataset: Dataset, transfers: list[Transfer]) -> list[Purpose | None]:
    """For each transfer. None where taking it out would simply be better."""
    if all(map(_is_placeholder, transfers)):
        return [Purpose.PADDING] * len(transfers)
    work = [conditions_along(each) for each in _device_work(dataset, transfers)]
    is_by_chance = any(hints.BY_CHANCE.search(test) for when in work for test, _ in when)
    is_design = is_by_chance or (work and any(map(_forgoes_workers, readers_of(dataset).loaders)))
    if is_design or _resamples_in_place_of_workers(dataset):
        work = [ALWAYS]  # It is part of the design, even if only some samples need it.
    found = [_own_purpose(each, dataset, work) for each in transfers]
    shared = None if all(found) else _way_of_reading(dataset, transfers)
    return [each or shared for each in found]


def _forgoes_workers(loader: Loader) -> bool:
    return bool(loader.sites("num_workers")) and is_always(loader.values("num_workers"), 0)


def _resamples_in_place_of_workers(dataset: Dataset) -> bool:
    calls = (call for frame in dataset.sample_code for call in frame.calls())
    resampling = (each for each in calls if _resamples(each) and can_run(each))
    if not any(transfer_behind(given_to(each)) for each in resampling):
        return False
    return not any(each.switches("num_workers") for each in readers_of(dataset).loaders)


def _resamples(call: Site) -> bool:
    """By a library's function or transform, which may be one step of a `Compose`."""
    is_stored = call.scope.is_self(receiver(call.node) or call.node)
    called = list(function_values(call)) if is_stored else []
    steps = (step for each in called for step in call.analysis.library.delegates(each))
    names = [*library_names(call), *map(library_name, (*called, *steps))]
    return any(map(known.RESAMPLING.fullmatch, names))


def _is_placeholder(transfer: Transfer) -> bool:
    """`torch.zeros(n).cuda()`, on a branch for samples that lack a part."""
    move = transfer.move
    made = move.at(receiver(move.node) or move.node) if move.name in known.MOVES else move
    is_filler = isinstance(made.node, cst.Call) and known.FILLERS.has_any(library_names(made))
    return is_filler and bool(move.scope.guards_of(move.node))


def _own_purpose(transfer: Transfer, dataset: Dataset, work: list[Conditions]) -> Purpose | None:
    if fills_cache(transfer) or is_done_beforehand(transfer, dataset):
        return Purpose.CACHE
    # Work that is done only on request does not explain a transfer that is always made.
    is_needed = any(not when or when & transfer.conditions for when in work)
    return Purpose.WORK if is_needed else None


def _device_work(dataset: Dataset, transfers: list[Transfer]) -> Iterator[Site]:
    """The calls for whose sake the data may be on the device."""
    for transfer in transfers:
        if known.DEVICE_DECODERS.has_any(library_names(transfer.move)):
            yield transfer.move
    yield from (use for use, _ in kept_on_device(dataset))
    for call in (each for frame in dataset.sample_code for each in frame.calls()):
        names = library_names(call)
        if known.DEVICE_LIBRARIES.has_any(names) or _manages_device(call):
            yield from filter(can_run, [call])
        elif _is_work(call, names, dataset):
            owner = receiver(call.node)
            if behind := transfer_behind([*given_to(call), *map(call.at, filter(None, [owner]))]):
                yield behind.site if brings_back(call) else call


def _manages_device(call: Site) -> bool:
    return dotted(cst.ensure_type(call.node, cst.Call).func).endswith(known.DEVICE_CONTEXTS)


def _is_work(call: Site, names: list[str], dataset: Dataset) -> bool:
    if call.name in known.HEAVY_FUNCTIONS or (brings_back(call) and call.name != "item"):
        return True
    if names:
        layers = (each.removesuffix("()").rpartition(".")[2].lower() for each in names)
        return known.HEAVY_LIBRARIES.has_any(names) or not known.HEAVY_FUNCTIONS.isdisjoint(layers)
    is_held = call.scope.is_self(receiver(call.node) or call.node) or _calls_a_variable(call)
    called = function_values(call) if is_held else ()
    if any(map(has_weights, called)) or known.HEAVY_LIBRARIES.has_any(map(library_name, called)):
        return True
    if dataset.is_stream and called and all(_is_left_open(each, call) for each in called):
        return True  # A rollout, whose policy a subclass supplies.
    is_unseen = all(isinstance(each, Opaque) and not each.name for each in called)
    return is_unseen and runs_model(call) and not evident_callees(call)


def _calls_a_variable(call: Site) -> bool:
    return receiver(call.node) is None and call.name in call.scope.bindings


def _is_left_open(member: Value, call: Site) -> bool:
    """An abstract method, or one that a model lacks."""
    if not isinstance(member, Function):
        return call.frame.receiver is not None and is_model(call.frame.receiver)
    scope = member.scope
    is_empty = not any([scope.returned, scope.all(cst.Yield), scope.all(cst.Assign)])
    return is_empty and bool(scope.all(cst.Raise) or not scope.calls)


def _way_of_reading(dataset: Dataset, transfers: list[Transfer]) -> Purpose | None:
    """The harm is that of a loader which gathers the samples. Without one there may be none."""
    is_loaded = is_handed_on = is_read_by_hand = False
    for each in relatives(dataset, transfers):
        readers = readers_of(each)
        if readers.trainers or not all(map(_passes_items_through, readers.loaders)):
            return None
        is_loaded |= bool(readers.loaders)
        is_handed_on |= bool(readers.handovers or readers.wrappers) and not readers.loaders
        is_read_by_hand |= readers.is_private or _is_indexed_by_hand(each)
    if is_loaded and not is_handed_on:
        return Purpose.WHOLE_BATCHES
    steps = trace_back((each.move for each in transfers), Link.ANY, _but_seeds)
    if any(hints.BATCH_SIZE.search(each.site.name) for each in steps):
        return Purpose.WHOLE_BATCHES
    if steps.complete and not any(_is_stored_data(each, dataset) for each in steps):
        return Purpose.SIMULATION
    return Purpose.BY_HAND if is_read_by_hand and not is_handed_on else None


def _but_seeds(step: Step) -> Iterable[Input]:
    """Samples that are seeded by their index are still made on the spot."""
    is_call = isinstance(step.site.node, cst.Call)
    return () if is_call and step.site.name in known.TAKE_A_SEED else usual_inputs(step)


def _passes_items_through(loader: Loader) -> bool:
    sizes = loader.values("batch_size")
    return bool(sizes) and all(each in (Constant(None), Constant(1)) for each in sizes)


def _is_indexed_by_hand(dataset: Dataset) -> bool:
    """`data[0]` is only a look at a sample."""
    made = dataset.made.site
    uses = follow(made, towards_loader, limits.FORWARD_STEPS) if made else ()
    nodes = (site.node for act, site in uses if act is Act.TOUCHED)
    keys = (subscript_key(each) for each in nodes if isinstance(each, cst.Subscript))
    return any(key and not isinstance(key, cst.BaseNumber | cst.UnaryOperation) for key in keys)


def _is_stored_data(step: Step, dataset: Dataset) -> bool:
    """Whether a transfer's input is picked or read here, and not made from settings and chance."""
    site = step.site
    if site.frame not in dataset.sample_code and site.frame not in dataset.entries:
        return False
    if isinstance(site.node, cst.Param):
        return True
    if isinstance(site.node, cst.Call) and not evident_callees(site):
        names = library_names(site)
        is_method = (
            receiver(site.node) and not names and not site.at(site.node.func).is_own_attribute
        )
        return site.name in known.READ_DATA or not (is_method or known.GENERATE_DATA.has_any(names))
    return site.is_own_attribute and any(not isinstance(key, str | int) for key in step.path)
