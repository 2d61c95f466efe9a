"""Whether a loader feeds data-parallel training, and whether anything splits its data by rank."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import libcst as cst

from dplint.pipeline import frameworks, naming
from dplint.pipeline.datasets import datasets_in
from dplint.pipeline.library import flattened, passed_sites
from dplint.pipeline.loaders import Loader, loader_of
from dplint.pipeline.passes import Role, Usage, usage_of
from dplint.pipeline.ranks import depends_on_rank
from dplint.pipeline.samplers import Order, orders_of
from dplint.semantics.arguments import arguments_of
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import (
    called_names,
    function_values,
    is_plainly_named,
    reach,
    setup_frames,
)
from dplint.semantics.classes import class_mentions
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.tree import last_name, walk, words
from dplint.semantics.values import Frame, Instance, Opaque, Site, may_coincide

_PARALLEL_NAMES = ("DistributedDataParallel", "FullyShardedDataParallel", "ShardedDataParallel")
_PARALLEL_WORDS = (*_PARALLEL_NAMES, "fully_shard", "DistributedOptimizer", "launch_from_torch")
_SEEDS = re.compile(r"(?i)seed")


class Unsharded(NamedTuple):
    """`parallel` makes `loop` data-parallel, and every rank takes the loader's whole dataset."""

    parallel: Site
    loop: Site
    certain: bool


def unsharded(loader: Loader) -> Unsharded | None:
    project = loader.analysis.project
    if not any(project.mentioning(word) for word in _PARALLEL_WORDS) and not any(
        word in loader.analysis.module.code for word in _PARALLEL_WORDS
    ):
        return None
    orders = orders_of(loader)
    if orders & {Order.BY_RANK, Order.UNKNOWN} or _is_single_process_branch(loader):
        return None
    usage = usage_of(loader)
    if usage.handovers or usage.lightning or not usage.consumers or usage.role is Role.EVALUATION:
        return None
    loop = usage.training_loop or usage.consumers[0]
    trained = _parallel_model(loop)
    if usage.role is Role.UNKNOWN and not (trained and Order.RANDOM in orders):
        return None
    frames = _job_frames(loader, loop)
    parallel = trained or next(_parallel_calls(frames), None)
    if parallel is None or not may_coincide(_conditions(parallel), _conditions(loader.site)):
        return None
    slices = (start for start in usage.starts if start.name == "islice")
    if depends_on_rank(site for each in slices for site in passed_sites(arguments_of(each))[1:]):
        return None
    if _splits_data(loader, orders) or _splits_batches(loop) or _has_sharded_twin(usage):
        return None
    if Order.RANDOM in orders and _seeds_by_rank(loader, frames):
        return None
    return Unsharded(parallel, loop, trained is not None and usage.training_loop is not None)


def _conditions(site: Site) -> frozenset[tuple[str, bool]]:
    return frozenset().union(*map(conditions_at, site.stack()))


def _is_single_process_branch(loader: Loader) -> bool:
    """Built where a test on the kind of job has failed, or on one rank alone."""
    stack = loader.site.stack()
    factories = len(list(takewhile(lambda site: site.scope.returned, stack[:-1])))
    for test, outcome in frozenset().union(*map(conditions_at, stack[: factories + 1])):
        if naming.DISTRIBUTED.search(test):
            means_several = not re.search(r"== -?[01]$|<|is None$| in ", test)
            if outcome != means_several:
                return True
    return False


def _job_frames(loader: Loader, loop: Site) -> list[Frame]:
    """The functions that lead to the loader and to the loop, and what they call."""
    stacks = [loader.site.stack(), *_agreeing_stacks(loop, loader)]
    frames = dict.fromkeys(site.frame for stack in stacks for site in stack)
    for frame in list(frames):
        if isinstance(frame.receiver, Instance):
            frames.update(dict.fromkeys(setup_frames(frame.receiver)))
        if frame.outer and not frame.outer.scope.is_class:
            frames[frame.outer] = None
    return list(reach(frames, depth=2))


def _agreeing_stacks(loop: Site, loader: Loader) -> Iterator[list[Site]]:
    """A loop that several scripts share belongs here to the script that built the loader."""
    stacks = list(call_stacks(loop))
    homes = {site.scope.module for site in loader.site.stack()}
    shared = [stack for stack in stacks if stack[-1].scope.module in homes]
    return iter(shared or (stacks if len(stacks) == 1 else [loop.stack()]))


def _parallel_calls(frames: list[Frame]) -> Iterator[Site]:
    for frame in frames:
        module = frame.scope.module
        present = (word for word in _PARALLEL_WORDS if word in module.code)
        names = {name for word in present for name in module.names_for(word)}
        for call in frame.calls() if names else ():
            named = call.name in names or is_plainly_named(call)
            if named and frameworks.DATA_PARALLEL.has_any(called_names(call)) and can_run(call):
                yield call


def _parallel_model(loop: Site) -> Site | None:
    """Where the model that the loop calls was wrapped."""
    for node in walk(loop.node):
        for value in function_values(loop.at(node)) if isinstance(node, cst.Call) else ():
            if isinstance(value, Opaque) and frameworks.DATA_PARALLEL.made(value.name):
                return value.site
    return None


def _splits_data(loader: Loader, orders: set[Order]) -> bool:
    """Whether the dataset differs by rank, or cannot be told not to."""
    datasets = datasets_in(flattened(loader.values("dataset")))
    for dataset in datasets:
        made = dataset.made
        if dataset.is_stream or (
            isinstance(made, Instance) and class_mentions(made.cls, naming.RANK)
        ):
            return True
        # Only a map-style dataset can be shuffled; any other unknown object may be a stream.
        is_unknown = isinstance(made, Opaque) and not made.name.startswith(
            ("torch.", "torchvision.")
        )
        if is_unknown and Order.RANDOM not in orders:
            return True
    return depends_on_rank(loader.sites("dataset"))


def _splits_batches(loop: Site) -> bool:
    for node in walk(loop.node):
        if isinstance(node, cst.Subscript) and any(
            naming.RANK.search(words(e)) for e in node.slice
        ):
            return True
        if isinstance(node, cst.Comparison) and "%" in loop.at(node).code():
            if re.search(r"world_?size|num_replicas|num_processes", words(node), re.IGNORECASE):
                return True
        elif isinstance(node, cst.Call) and last_name(node) == "scatter":
            return True
    return False


def _has_sharded_twin(usage: Usage) -> bool:
    """Whether another branch of the same function builds the loader for distributed runs."""
    site = usage.loader.site
    parent = site.scope.parent_of(site.node)
    targets = [words(each) for each in getattr(parent, "targets", ())]
    for call in site.frame.calls():
        other = site.scope.parent_of(call.node)
        same_use = type(other) is type(parent) and isinstance(
            other, cst.Assign | cst.Return | cst.IfExp
        )
        if same_use and [words(each) for each in getattr(other, "targets", ())] == targets:
            twins = filter(None, map(loader_of, call.values()))
            exclusive = not may_coincide(conditions_at(call), conditions_at(site))
            if (
                exclusive
                and can_run(call)
                and any(orders_of(t) & {Order.BY_RANK, Order.UNKNOWN} for t in twins)
            ):
                return True
    return False


def _seeds_by_rank(loader: Loader, frames: list[Frame]) -> bool:
    """Ranks that are seeded apart shuffle apart, which is a way to sample and not a slip."""
    seeds = list(loader.sites("generator"))
    for frame in frames:
        for call in frame.calls():
            if _SEEDS.search(call.name):
                seeds += (call.at(each.value) for each in cst.ensure_type(call.node, cst.Call).args)
    return depends_on_rank(seeds)
