"""Whether anything splits the data of a data-parallel job by rank."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import libcst as cst

from dplint.pipeline import naming
from dplint.pipeline.datasets import Dataset, datasets_in
from dplint.pipeline.library import flattened, passed_sites
from dplint.pipeline.loaders import Loader, loader_of
from dplint.pipeline.parallelism import job_frames, may_be_parallel, parallel_calls, parallel_model
from dplint.pipeline.passes import Role, Usage, usage_of
from dplint.pipeline.ranks import depends_on_rank
from dplint.pipeline.samplers import Order, orders_of
from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import Binding
from dplint.semantics.classes import class_mentions
from dplint.semantics.conditions import conditions_along, conditions_at
from dplint.semantics.dependence import sources
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import ALWAYS, Conditions, Frame, Instance, Opaque, Site, may_coincide

_MAY_BE_SPLIT = frozenset({Order.BY_RANK, Order.UNKNOWN})
_TESTS_FOR_ONE_PROCESS = re.compile(r"== -?[01]$|<|is None$| in ")
_TAKES_TURNS = re.compile(r"(?i)%.*(world_?size|num_replicas|num_processes)")


class Unsharded(NamedTuple):
    """`parallel` makes `loop` data-parallel, and every rank takes the loader's whole dataset."""

    parallel: Site
    loop: Site
    certain: bool


def unsharded(loader: Loader) -> Unsharded | None:
    if not may_be_parallel(loader.analysis) or _is_for_one_process(loader):
        return None
    orders, usage = orders_of(loader), usage_of(loader)
    loop = None if orders & _MAY_BE_SPLIT else _own_training_loop(usage)
    if loop is None:
        return None
    frames, model = job_frames(loader.site, loop), parallel_model(loop)
    parallel = model or next(parallel_calls(frames), None)
    if not parallel or not may_coincide(conditions_along(parallel), _in_use(loader, loop)):
        return None
    datasets = datasets_in(flattened(loader.values("dataset")))
    # Only a map-style dataset can be shuffled. Any other unknown object may be a stream.
    doubtful = [] if Order.RANDOM in orders else [d.made for d in datasets if _is_unknown(d)]
    if (
        any(isinstance(each, Opaque) and each.name for each in doubtful)
        or _splits_data(loader, datasets)
        or _splits_batches(usage, loop)
        or (Order.RANDOM in orders and _seeds_by_rank(loader, frames))
    ):
        return None
    return Unsharded(parallel, loop, bool(model and usage.training_loop and not doubtful))


def _in_use(loader: Loader, loop: Site) -> Conditions:
    """The conditions under which the loader is built, and not replaced before the loop."""
    header = loop.at(getattr(loop.node, "iter", loop.node))
    holders = (
        site for site in sources([header], into_calls=False) if isinstance(site.node, cst.Name)
    )
    kept = (site.evident_values().get(loader.made, ALWAYS) for site in holders)
    return conditions_along(loader.site).union(*kept)


def _own_training_loop(usage: Usage) -> Site | None:
    """None if a library is handed the loader, since it may shard it."""
    if usage.handovers or usage.lightning or not usage.consumers or usage.role is Role.EVALUATION:
        return None
    loop = usage.training_loop or usage.consumers[0]
    shuffles = Order.RANDOM in orders_of(usage.loader)
    return loop if usage.role is Role.TRAINING or (shuffles and parallel_model(loop)) else None


def _is_for_one_process(loader: Loader) -> bool:
    """Built where a test on the kind of job has failed, or on one rank alone."""
    stack = loader.site.stack()
    factories = len(list(takewhile(lambda site: site.scope.returned, stack[:-1])))
    for test, outcome in frozenset().union(*map(conditions_at, stack[: factories + 1])):
        if naming.DISTRIBUTED.search(test) and outcome == bool(_TESTS_FOR_ONE_PROCESS.search(test)):
            return True
    return _has_sharded_twin(loader.site)


def _has_sharded_twin(built: Site) -> bool:
    """Whether another branch builds a loader for the same use, and shards that one."""
    conditions = conditions_at(built)
    for call in built.frame.calls() if conditions else ():
        if _use_of(call) == _use_of(built) and not may_coincide(conditions_at(call), conditions):
            twins = filter(None, map(loader_of, call.values()))
            if any(orders_of(twin) & _MAY_BE_SPLIT for twin in twins):
                return True
    return False


def _use_of(call: Site) -> tuple[type, list[str]]:
    parent = call.scope.parent_of(call.node)
    return type(parent), [words(each) for each in getattr(parent, "targets", ())]


def _is_unknown(dataset: Dataset) -> bool:
    made = dataset.made
    return isinstance(made, Opaque) and not made.name.startswith(("torch.", "torchvision."))


def _splits_data(loader: Loader, datasets: list[Dataset]) -> bool:
    """Streams count, because a sampler is no remedy for them."""
    classes = (each.made.cls for each in datasets if isinstance(each.made, Instance))
    return (
        any(each.is_stream for each in datasets)
        or any(class_mentions(cls, naming.RANK) for cls in classes)
        or depends_on_rank([*loader.sites("dataset"), *_changes_to(loader.sites("dataset"))])
    )


def _changes_to(datasets: list[Site]) -> Iterator[Site]:
    """What goes into `data.rows = ...` and `data.split(...)`."""
    for site in sources(datasets, into_calls=False):
        is_variable = isinstance(site.node, cst.Name) and not site.scope.is_self(site.node)
        changes = (
            site.scope.changes.get(dotted(site.node), ()) if is_variable or site in datasets else ()
        )
        for change in () if naming.SETTINGS.fullmatch(site.name) else changes:
            given = [change.value] if isinstance(change, Binding) else change.args
            yield from (site.at(each) for each in given if each)


def _splits_batches(usage: Usage, loop: Site) -> bool:
    slices = (start for start in usage.starts if start.name == "islice")
    if depends_on_rank(site for each in slices for site in passed_sites(arguments_of(each))[1:]):
        return True
    return any(_takes_a_share(loop.at(node)) for node in walk(loop.node))


def _takes_a_share(site: Site) -> bool:
    node = site.node
    if isinstance(node, cst.Subscript):
        return any(naming.RANK.search(words(each)) for each in node.slice)
    if isinstance(node, cst.Comparison):
        return bool(_TAKES_TURNS.search(site.code()))
    return isinstance(node, cst.Call) and last_name(node) == "scatter"


def _seeds_by_rank(loader: Loader, frames: list[Frame]) -> bool:
    """Ranks that are seeded apart shuffle apart, which is a way to sample and not a slip."""
    calls = (call for frame in frames for call in frame.calls() if "seed" in call.name.lower())
    seeds = (site for call in calls for site in passed_sites(arguments_of(call)))
    return depends_on_rank([*loader.sites("generator"), *seeds])
