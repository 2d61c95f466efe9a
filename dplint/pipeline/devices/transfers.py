"""The transfers to a device that happen per sample, or inside a loader's workers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import devices as known
from dplint.libraries.workers import PICKLING_START_METHODS, START_METHOD_SETTERS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_in, datasets_of
from dplint.pipeline.data.hf_trainers import Trainer
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import Loader, Switch
from dplint.pipeline.data.storage import own_accesses
from dplint.pipeline.devices.caches import is_done_beforehand, is_preloading
from dplint.pipeline.devices.devices import Transfer, moves_model, transfer_at, transfers_in
from dplint.pipeline.devices.placement import means_cpu
from dplint.pipeline.devices.residence import transfer_behind
from dplint.pipeline.workers.start_methods import spawns_of
from dplint.semantics.analysis import Analysis
from dplint.semantics.attributes import stores
from dplint.semantics.callers import constructions
from dplint.semantics.calls import called_names
from dplint.semantics.classes import class_mentions, lineage, subclasses
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.dependence import sources
from dplint.semantics.memo import memoized
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.tree import last_name, walk, words
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Conditions,
    Constant,
    Frame,
    Instance,
    Site,
    may_coincide,
)

_START_METHOD_CODE = word_pattern(*START_METHOD_SETTERS.words, *libraries.SPAWNERS.words)
_NAMES_DEVICE = re.compile("|".join(("device", *known.DEVICE_METHODS)))
_FRESH_PROCESS = re.compile("|".join(PICKLING_START_METHODS))


class Clash(NamedTuple):
    """Device tensors meet a loader option, `num_workers` or `pin_memory`, that cannot take them."""

    option: str
    switch: Switch
    transfer: Transfer
    certain: bool

    def entry(self, loader: Loader) -> Site | None:
        """The call in the dataset or the collate function that leads to the transfer."""
        inner = [site for site in self.transfer.site.stack() if site not in loader.site.stack()]
        return inner[-1] if inner else None


def sample_transfers(dataset: Dataset) -> list[Transfer]:
    found = [
        transfer
        for frame in dataset.sample_code
        for transfer in transfers_in(frame)
        if not moves_model(transfer)
        and not is_preloading(transfer)
        and not (dataset.is_stream and _moves_a_batch(transfer))
    ]
    # A prefetcher moves batches, and a rollout must run where its model is.
    if found and dataset.is_stream and (dataset.forwards_batches or any(dataset.model_calls())):
        return []
    return found


def _moves_a_batch(transfer: Transfer) -> bool:
    parts = [node for node in walk(transfer.site.node) if isinstance(node, cst.Slice | cst.Call)]
    gathered = (each for each in parts if isinstance(each, cst.Slice) or last_name(each) == "stack")
    return any(hints.BATCH.search(words(each)) for each in gathered)


def relatives(dataset: Dataset, transfers: list[Transfer]) -> list[Dataset]:
    """Every object that is built of a class that has the transfers in its per-sample code."""
    if not isinstance(dataset.made, Instance):
        return [dataset]
    top = highest_holder(dataset.made.cls, transfers)
    return [Dataset(each) for cls in (top, *subclasses(top)) for each in constructions(cls)]


def highest_holder(cls: Class, transfers: list[Transfer]) -> Class:
    homes = {site.scope.parent for each in transfers for site in each.site.stack()}
    return next((each for each in reversed(lineage(cls)) if each.scope in homes), cls)


def _producers(loader: Loader) -> tuple[list[Dataset], list[Frame]]:
    collate = loader.collate_frames()
    return datasets_of(loader), collate


def device_data(loader: Loader) -> Transfer | None:
    """A transfer whose result comes out of the loader."""
    datasets, collate = _producers(loader)
    roots = [*collate, *(frame for dataset in datasets for frame in dataset.entries)]
    samples = tuple(site for frame in roots for site in frame.outputs())
    return _in_samples(loader.analysis, samples) or transfer_behind(loader.sites("dataset"))


@memoized(lambda *_: None)
def _in_samples(_: Analysis, samples: tuple[Site, ...]) -> Transfer | None:
    """Many loaders read the same datasets."""
    return transfer_behind(samples)


def device_clash(loader: Loader) -> Clash | None:
    workers, pinning = loader.switches("num_workers"), loader.switches("pin_memory")
    if isinstance(loader, Trainer):
        # Its settings are mostly out of sight, and mostly left at no workers and pinning.
        workers = [each for each in workers if each.site != loader.site]
    else:
        # Pinning is rare enough beside device data that an unknown value is taken to be off.
        pinning = [each for each in pinning if each.site != loader.site]
    if not workers and not pinning:
        return None
    datasets, collate = _producers(loader)
    handed_out = [held] if (held := device_data(loader)) else []
    made = [each for frame in reach(collate) for each in transfers_in(frame)]
    for dataset in datasets:
        own = (each for frame in dataset.sample_code for each in transfers_in(frame))
        made += (each for each in own if not is_done_beforehand(each, dataset))
    made += handed_out
    made += (each for dataset in datasets for _, each in kept_on_device(dataset))
    in_workers = [each for each in made if not _minds_workers(each)]
    clashes = [*_clashes("pin_memory", pinning, handed_out, loader)]
    if in_workers and not starts_fresh_workers(loader):
        clashes[:0] = _clashes("num_workers", workers, in_workers, loader)
    found = max(clashes, key=lambda each: (each.certain, not each.transfer.is_guess), default=None)
    return _among_choices(found, loader) if found else None


def _among_choices(clash: Clash, loader: Loader) -> Clash:
    """The loader gets one of several datasets, and some of them keep to the CPU."""
    choices = [datasets_in(flattened({each: ALWAYS})) for each in loader.values("dataset")]
    on_device = [
        any(any(transfers_in(frame)) for each in choice for frame in each.sample_code)
        for choice in choices
    ]
    if all(on_device) or not any(on_device):
        return clash
    # An option that is set by asking about the dataset is set for those that can take it.
    asked = [word_pattern(each.name) for each in loader.sites("dataset") if each.name]
    is_matched = any(each.search(test) for each in asked for test, _ in clash.switch.conditions)
    is_other = is_matched or any(map(_is_picked_by_name, _makers(loader)))
    transfer = clash.transfer._replace(certain=False, is_guess=clash.transfer.is_guess or is_other)
    return clash._replace(transfer=transfer, certain=False)


def _makers(loader: Loader) -> list[Site]:
    given = loader.sites("dataset")
    return [*given, *(d.value for each in given for d in definitions(each) if d.value)]


def _is_picked_by_name(call: Site) -> bool:
    """`get_dataset("coco")` gives one class. If the values show several, most are wrong."""
    keys = [each.value for each in call.node.args] if isinstance(call.node, cst.Call) else []
    if len(keys) != 1 or not isinstance(keys[0], cst.SimpleString):
        return False
    classes = {each.cls.scope for each in call.values() if isinstance(each, Instance)}
    return len(classes) > 1 and not hints.MODE.search(keys[0].raw_value)


def kept_on_device(dataset: Dataset) -> Iterator[tuple[Site, Transfer]]:
    """A model or a table that the constructor puts on the device, each with a sample's use."""
    made = dataset.made
    if not isinstance(made, Instance) or not class_mentions(made.cls, _NAMES_DEVICE):
        return
    used = {
        access.name: access
        for frame in dataset.sample_code
        if frame.receiver == made
        for access in own_accesses(frame)
        if _is_called_or_indexed(access) and can_run(access)
    }
    for name, access in used.items():
        given = [each.value for each in stores(made, name) if each.value]
        calls = [each for each in given if isinstance(each.node, cst.Call)]
        found = list(filter(None, map(transfer_at, calls)))
        if found and len(found) == len(given):
            yield access, found[0]._replace(certain=False)


def _is_called_or_indexed(access: Site) -> bool:
    return access.is_called or isinstance(access.scope.parent_of(access.node), cst.Subscript)


def _minds_workers(transfer: Transfer) -> bool:
    """The device, or whether to move at all, is chosen by asking if this is a worker."""
    site = transfer.site
    given = [site.at(each.value) for each in getattr(site.node, "args", ())]
    devices = [each for each in given if site.name == "to" or hints.DEVICE.search(each.name)]
    tests = (site.at(guard.test) for guard in site.scope.guards_of(site.node))
    is_asked = site.analysis.mentioning(known.WORKER_INFO)
    inputs = sources([*devices, *tests]) if is_asked else ()
    return any(each.name == known.WORKER_INFO for each in inputs)


def _clashes(
    option: str, switches: list[Switch], transfers: list[Transfer], loader: Loader
) -> Iterator[Clash]:
    for switch in switches:
        for transfer in transfers:
            when = transfer.conditions | _when_built(transfer)
            if may_coincide(switch.conditions, when) and not means_cpu(switch.conditions):
                always = loader.is_always_on(option) and switch.site != loader.site
                yield Clash(option, switch, transfer, transfer.certain and always)


def _when_built(transfer: Transfer) -> Conditions:
    """The conditions under which the object was made whose method leads to the transfer."""
    owner = transfer.site.stack()[-1].frame.receiver
    return conditions_along(owner.site) if isinstance(owner, Instance) and owner.site else ALWAYS


def starts_fresh_workers(loader: Loader) -> bool:
    """CUDA can start in a worker that is spawned and not forked."""
    for site in loader.sites("multiprocessing_context"):
        texts = (str(value.value) for value in site.values() if isinstance(value, Constant))
        if _FRESH_PROCESS.search(" ".join([words(site.node), *texts])):
            return True
    modules = dict.fromkeys(site.scope.module for site in loader.site.stack())
    analysis, top = loader.analysis, loader.site.stack()[-1].scope
    if top.parent:  # Its caller is out of sight, and may be any script that imports it.
        users = (
            p for w in START_METHOD_SETTERS.words for p in analysis.users_mentioning(w, top.module)
        )
        modules |= dict.fromkeys(map(analysis.project.module, users))
    frames = (f for m in modules for f in analysis.frames_matching(_START_METHOD_CODE, m))
    return any(map(_chooses_spawn, frames)) or any(spawns_of(loader))


def _chooses_spawn(frame: Frame) -> bool:
    return any(
        (call.name in START_METHOD_SETTERS.words and _FRESH_PROCESS.search(words(call.node)))
        or (
            call.name in libraries.SPAWNERS.words and libraries.SPAWNERS.has_any(called_names(call))
        )
        for call in frame.calls()
    )
