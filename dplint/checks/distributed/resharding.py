"""Loaders that are split by rank already, and are given to a framework that splits them again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import loops as known
from dplint.libraries.loops import PREPARERS, Preparer
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_in
from dplint.pipeline.data.library import flattened, is_a
from dplint.pipeline.data.loaders import Loader, loader_of, loaders_in
from dplint.pipeline.data.preparers import prepared, preparer_of, splits
from dplint.pipeline.data.ranks import is_rank
from dplint.pipeline.data.samplers import given_samplers, rank_sampler, sampler_option, samplers_of
from dplint.pipeline.jobs.trainers import lightning_with_sampler
from dplint.pipeline.launches.unchosen import needs_more_devices
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.options.cases import taking
from dplint.pipeline.options.option_cases import option_cases
from dplint.pipeline.options.scenarios import together
from dplint.pipeline.options.settings import branches_to
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import called_names, method_frame, setup_frames
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.containers import key_of, lookup
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import subscript_key
from dplint.semantics.values import (
    Collection,
    Conditions,
    Constant,
    Frame,
    Instance,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    is_always,
    library_name,
    may_coincide,
    origin,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_PREPARE_CODE = re.compile(
    "|".join(rf"\b{word}\s*\(" for each in PREPARERS for word in each.calls.words)
)
_SPLITS_NOTHING = re.compile(r"\.(?:num_processes|batch_sampler)\s*=(?!=)")


class SecondSplit(NamedTuple):
    """`given`, an argument of the preparer's call, was split by rank at `split`.

    With no `preparer`, it is the loader's own sampler that splits again.
    """

    given: Site
    preparer: Preparer | None
    loader: Site
    split: Site
    certain: bool

    @property
    def is_hypothetical(self) -> bool:
        """The configs keep the sampler off, and leave the devices to the framework."""
        return needs_more_devices(self.split)


def second_splits(analysis: Analysis) -> Iterator[SecondSplit]:
    for frame in analysis.frames_matching(_PREPARE_CODE):
        for call in frame.calls():
            preparer = preparer_of(call)
            if preparer and not _is_undone(frame):
                sites = in_each_context(call)
                yield from (each for site in sites for each in _split_by(site, preparer))
    for loader in loaders_in(analysis):
        yield from _split_by_sampler(loader)
        if not analysis.mentions_any(libraries.LIGHTNING_PACKAGES):
            continue
        for split, _, _ in _first_splits(loader.made, known.LIGHTNING):
            handover = usage_of(loader).lightning
            if handover and lightning_with_sampler(handover, added=True):
                yield SecondSplit(loader.site, known.LIGHTNING, loader.site, split, False)


def _split_by_sampler(loader: Loader) -> Iterator[SecondSplit]:
    for sampler, when in given_samplers(loader).items():
        made, row = origin(sampler), rank_sampler(sampler)
        if not (made and row and row.is_torchs):
            continue
        counts = [s for s, _ in sampler_option(sampler, "num_replicas") if isinstance(s, Site)]
        if all(_is_from(each, hints.RANK_COUNT) for each in counts):
            for split in _shares_in(loader):
                if may_coincide(conditions_along(split), when | conditions_along(made)):
                    yield SecondSplit(made, None, loader.site, split, False)


def _shares_in(loader: Loader) -> Iterator[Site]:
    """Where the code that builds the dataset gives it only the rank's part."""
    return filter(_takes_a_share, sources(loader.sites("dataset"), into_calls=False))


def _is_undone(frame: Frame) -> bool:
    """Whether the function reaches into the prepared loader to take the second split out."""
    stored = (name for name in frame.scope.bindings if not name.startswith("self."))
    return frame.scope.may_mention(_SPLITS_NOTHING) and any(
        name.endswith((".num_processes", ".batch_sampler")) for name in stored
    )


def _split_by(call: Site, preparer: Preparer) -> Iterator[SecondSplit]:
    if not can_run(call) or not splits(call, preparer) or _is_for_one_process(call):
        return
    here = conditions_along(call)
    for given in prepared(call):
        for value, conditions in _before(call, given).items():
            for loader in flattened({value: conditions}):
                made = origin(loader)
                for split, when, proved in _first_splits(loader, preparer):
                    holds = conditions | when | conditions_along(split)
                    if made and may_coincide(holds, here) and _goes_with(split, loader, call):
                        yield SecondSplit(given, preparer, made, split, proved and holds <= here)


def _before(call: Site, given: Site) -> Values:
    """What an argument is before `loaders[key] = prepare(loaders[key])` replaces it."""
    node = given.node
    key = subscript_key(node) if isinstance(node, cst.Subscript) else None
    if key is None or not isinstance(node, cst.Subscript):
        return given.values()
    step = call.at(call.scope.step_of(call.node) or call.node)
    holders: Values = {}
    for value, conditions in given.at(node.value).values().items():
        if isinstance(value, Collection):
            earlier = (e for e in value.entries if not (e.site and e.site.is_inside(step)))
            holders[value._replace(entries=tuple(earlier))] = conditions
    return chosen(lookup(holders, key_of(given.at(key))), given) or given.values()


def _goes_with(sampler: Site, made: Value, call: Site) -> bool:
    """False for `if sampler is None: prepare(loader)`, which the conditions' text cannot tell."""
    loader = loader_of(made)
    given = option_cases(loader, "sampler") if loader else []
    scenarios = [each.scenario for each in given if each.value and origin(each.value) == sampler]
    ways = (taking(branches_to(each)) for each in (sampler, call))
    return not scenarios or bool(together(scenarios, *ways))


def _is_for_one_process(call: Site) -> bool:
    return is_always(argument_values(call, "num_processes"), 1)


def _first_splits(value: Value, preparer: Preparer) -> Iterator[tuple[Site, Conditions, bool]]:
    """Each place that splits the loader, when it does, and whether that is proved."""
    if isinstance(value, Opaque) and known.RANK_SHARDED_LOADERS.made(value.name):
        if not preparer.looks_first:
            yield value.site, frozenset(), True
        return
    loader = loader_of(value)
    # Ray Train puts its own sampler in the place of the loader's.
    if loader is None or loader.kind in known.UNPREPARED_LOADERS or preparer is known.RAY:
        return
    given = given_samplers(loader)
    for sampler in _kept_samplers(loader) if preparer.looks_first else samplers_of(loader):
        made, is_stock = origin(sampler), rank_sampler(sampler) is not None
        if made is None or _has_one_replica(sampler, made):
            continue
        is_share = (
            _rank_split_in(sampler) if isinstance(sampler, Instance) else _takes_a_share(made)
        )
        if is_stock or is_share:
            yield made, given.get(sampler, frozenset()), is_stock and not preparer.looks_first
    if not preparer.looks_first:
        yield from ((each, frozenset(), False) for each in _dataset_splits(loader))
    elif loader.always_shuffles:  # So it is no stream, and gets a sampler.
        yield from ((each, frozenset(), False) for each in _shares_in(loader))


def _kept_samplers(loader: Loader) -> list[Value]:
    """Those that Lightning and Fabric split. They replace the sampler inside a batch sampler."""
    direct = loader.values("sampler")
    if any(row.is_torchs for row in filter(None, map(rank_sampler, direct))):
        return []
    return [
        *direct,
        *(v for v in loader.values("batch_sampler") if is_a(v, libraries.BATCH_SAMPLERS)),
    ]


def _has_one_replica(sampler: Value, made: Site) -> bool:
    counts = chosen(sampler_option(sampler, "num_replicas"), made)
    return is_always(counts or argument_values(made, "num_replicas"), 1)


def _dataset_splits(loader: Loader) -> Iterator[Site]:
    for site in sources(loader.sites("dataset"), into_calls=True):
        if site.name in known.RANK_SPLITTERS.words:
            if known.RANK_SPLITTERS.has_any(map(library_name, site.values())) and can_run(site):
                yield site
        elif _takes_a_share(site):
            yield site
    for dataset in datasets_in(loader.values("dataset")):
        if dataset.splits_itself and dataset.made.site:
            yield dataset.made.site
        elif dataset.is_stream and isinstance(dataset.made, Instance):
            yield from filter(None, [_rank_split_in(dataset.made)])


def _rank_split_in(made: Instance) -> Site | None:
    """Where a sampler or a stream keeps only its rank's share."""
    iterate = method_frame(made, "__iter__")
    frames = [*setup_frames(made), *reach([iterate], depth=2)] if iterate else []
    sites = (frame.at(node) for frame in frames for node in frame.scope.nodes)
    return next(filter(_takes_a_share, sites), None)


def _takes_a_share(site: Site) -> bool:
    """`rows[rank::world_size]` in any spelling, `i % world_size == rank`, or a library's call."""
    node = site.node
    parts: list[cst.CSTNode | None]
    if isinstance(node, cst.Slice):
        parts = [node.lower, node.step]
    elif isinstance(node, cst.Comparison) and isinstance(node.left, cst.BinaryOperation):
        is_turn = isinstance(node.left.operator, cst.Modulo)
        parts = [node.comparisons[0].comparator, node.left.right if is_turn else None]
    elif isinstance(node, cst.Call) and site.name in known.RANK_SHARDED_DATASETS.words:
        if known.RANK_SHARDED_DATASETS.has_any(called_names(site)):
            return can_run(site) and not is_always(argument_values(site, "world_size", 2), 1)
        parts = [node, node]
    elif isinstance(node, cst.Call) and site.name == "shard":
        given = (argument_sites(site, "index", 1), argument_sites(site, "num_shards", 0))
        parts = [each[0].node if each and each[0].frame is site.frame else None for each in given]
    elif isinstance(node, cst.Call) and site.name == "islice" and len(node.args) == 4:
        parts = [node.args[1].value, node.args[3].value]
    elif isinstance(node, cst.Call) and site.name in ("range", "arange") and len(node.args) == 3:
        parts = [node.args[0].value, node.args[2].value]
    else:
        return False
    index, count = parts
    if index is None or count is None:
        return False
    return (
        _is_from(site.at(index), hints.SOME_RANK)
        and _is_from(site.at(count), hints.RANK_COUNT)
        and can_run(site)
    )


def _is_from(site: Site, word: re.Pattern[str]) -> bool:
    """A parameter that is left at a default such as `rank=0` is no rank."""
    if all(isinstance(each, Constant) for each in site.values()):
        return False
    return any(is_rank(each, word) for each in sources([site], into_calls=False))
