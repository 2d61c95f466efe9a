"""Whether anything splits the data of a data-parallel job by rank."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import libcst as cst

from dplint.checks.distributed.rank_uses import may_split_by_rank
from dplint.libraries import loops as known
from dplint.libraries.drivers import SPLITTING, Framework
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.preparers import splits
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.jobs.parallelism import (
    has_one_rank,
    is_left_off,
    job_frames,
    may_be_parallel,
    parallel_calls,
    parallel_model,
    prepared_model,
)
from dplint.pipeline.jobs.trainers import (
    lightning_without_sampler,
    runs_in_several_processes,
    unprepared_for_trainer,
)
from dplint.pipeline.loops.passes import Usage, usage_of
from dplint.pipeline.loops.roles import Role
from dplint.semantics.arguments import (
    argument_sites,
    argument_values,
    given_to,
    passed_sites,
)
from dplint.semantics.bindings import Binding
from dplint.semantics.calls import called_names, is_plainly_named
from dplint.semantics.conditions import conditions_along, conditions_at, truth_of
from dplint.semantics.dependence import sources
from dplint.semantics.tree import dotted, last_name, subscript_key, walk, words
from dplint.semantics.values import (
    ALWAYS,
    Conditions,
    Frame,
    Instance,
    Library,
    ModuleValue,
    Opaque,
    Site,
    library_name,
    may_coincide,
)

_MAY_BE_SPLIT = frozenset({Order.BY_RANK, Order.UNKNOWN})
_TESTS_FOR_ONE_PROCESS = re.compile(r"== -?[01]$|<|is None$| in ")
_TAKES_TURNS = re.compile(r"(?i)%.*(world_?size|num_replicas|num_processes)")


class Unsharded(NamedTuple):
    """`parallel` makes `loop` data-parallel, and every rank takes the loader's whole dataset."""

    parallel: Site
    loop: Site
    certain: bool
    remedy: str = ""
    """The framework's own way to split the loader, if it has one."""


def unsharded(loader: Loader) -> Unsharded | None:
    words = (*known.PARALLEL_WORDS, *known.FRAMEWORK_WORDS)
    if not loader.analysis.mentions_any(words) or _is_for_one_process(loader):
        return None
    orders = orders_of(loader)
    if orders & _MAY_BE_SPLIT:
        return None
    usage = usage_of(loader)
    found = _under_a_trainer(usage) or _in_own_loop(usage)
    if found is None:
        return None
    loop = found.loop
    frames = job_frames(loader.site, loop)
    if has_one_rank(frames) or is_left_off(found.parallel, loader.site, frames):
        return None
    if not may_coincide(conditions_along(found.parallel), _in_use(loader, loop)):
        return None
    datasets = datasets_of(loader)
    # Only a map-style dataset can be shuffled. Any other unknown object may be a stream.
    doubtful = [] if Order.RANDOM in orders else [d.made for d in datasets if _is_unknown(d)]
    if (
        any(isinstance(each, Opaque) and each.name for each in doubtful)
        or _splits_data(loader, datasets)
        or _splits_batches(usage, loop)
        or (Order.RANDOM in orders and _seeds_by_rank(loader, frames))
    ):
        return None
    return found._replace(certain=found.certain and not doubtful)


def _under_a_trainer(usage: Usage) -> Unsharded | None:
    if handover := usage.lightning:
        trainer = lightning_without_sampler(handover) if {*usage.handovers} <= {handover} else None
        remedy = SPLITTING[Framework.LIGHTNING]
        return Unsharded(trainer, handover, False, remedy) if trainer else None
    handover = unprepared_for_trainer(usage)
    if handover and runs_in_several_processes(handover):
        return Unsharded(handover, handover, False, SPLITTING[Framework.HF_UNPREPARED])
    return None


def _in_own_loop(usage: Usage) -> Unsharded | None:
    loop = _own_training_loop(usage)
    if loop is None:
        return None
    may_wrap = may_be_parallel(loop.analysis)
    if may_wrap and (model := parallel_model(loop)):
        return Unsharded(model, loop, usage.training_loop is not None)
    for call, preparer in usage.preparations.items():
        return Unsharded(call, loop, False, SPLITTING[Framework(preparer.title)])
    if usage.training_loop and (preparation := prepared_model(loop)):
        return Unsharded(preparation, loop, False, SPLITTING[Framework.ACCELERATE])
    parallel = next(parallel_calls(job_frames(usage.loader.site, loop) if may_wrap else []), None)
    return Unsharded(parallel, loop, False) if parallel else None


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
    idle = {call for call, each in usage.preparations.items() if splits(call, each) is False}
    if {*usage.handovers} - idle or usage.lightning:
        return None
    if not usage.consumers or usage.role is Role.EVALUATION or usage.only_gathers:
        return None
    loop = usage.training_loop or usage.consumers[0]
    shuffles = Order.RANDOM in orders_of(usage.loader)
    return loop if usage.role is Role.TRAINING or (shuffles and parallel_model(loop)) else None


def _is_for_one_process(loader: Loader) -> bool:
    """Built where a test on the kind of job has failed, or on one rank alone."""
    stack = loader.site.stack()
    factories = len(list(takewhile(lambda site: site.scope.returned, stack[:-1])))
    for test, outcome in frozenset().union(*map(conditions_at, stack[: factories + 1])):
        if hints.DISTRIBUTED.search(test) and outcome == bool(_TESTS_FOR_ONE_PROCESS.search(test)):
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
    if not isinstance(made, Opaque) or made.name.startswith(("torch.", "torchvision.")):
        return False
    if made.name.partition("(")[0] not in known.TABLE_READERS:
        return True
    calls = (each for each in sources([made.site]) if each.name in known.TABLE_READERS.words)
    asked = (argument_values(call, "streaming") for call in calls)
    return "to_iterable" in made.name or any(truth_of(v) is not False for a in asked for v in a)


def _splits_data(loader: Loader, datasets: list[Dataset]) -> bool:
    """Streams count, because a sampler is no remedy for them."""
    classes = (each.made.cls for each in datasets if isinstance(each.made, Instance))
    return (
        any(each.is_stream for each in datasets)
        or any(map(_is_noise, datasets))
        or any(map(_is_sharding_call, sources(loader.sites("dataset"), skip=_is_beside_the_data)))
        or any(map(may_split_by_rank, classes))
        or depends_on_rank([*loader.sites("dataset"), *_changes_to(loader.sites("dataset"))])
    )


def _is_sharding_call(site: Site) -> bool:
    is_named = isinstance(site.node, cst.Call) and is_plainly_named(site)
    return is_named and known.MAY_SHARD_BY_RANK.has_any(called_names(site))


def _is_noise(dataset: Dataset) -> bool:
    """Random tensors, as in a benchmark: there is no data to lose."""
    given = passed_sites(dataset.arguments) if isinstance(dataset.made, Opaque) else []
    names = (library_name(value) for each in given[:1] for value in each.values())
    return any(map(known.NOISE.made, names))


def _changes_to(datasets: list[Site]) -> Iterator[Site]:
    """What goes into `data.rows = ...` and `data.split(...)`."""
    for site in sources(datasets, into_calls=False, skip=_is_beside_the_data):
        is_variable = isinstance(site.node, cst.Name) and not site.scope.is_self(site.node)
        changes = (
            site.scope.changes.get(dotted(site.node), ()) if is_variable or site in datasets else ()
        )
        if not changes or hints.SETTINGS.fullmatch(site.name) or _is_module(site):
            continue
        for change in changes:
            given = [change.value] if isinstance(change, Binding) else change.args
            yield from (site.at(each) for each in given if each)


def _is_module(site: Site) -> bool:
    """`torch.cuda.set_device(rank)` changes no data, though `torch` is a part of most."""
    return all(isinstance(each, Library | ModuleValue) for each in site.evident_values())


def _is_beside_the_data(node: cst.CSTNode) -> bool:
    """The job's settings and its device know the rank, and are no part of the data."""
    name = node.keyword.value if isinstance(node, cst.Arg) and node.keyword else dotted(node)
    return name == "device" or bool(hints.SETTINGS.fullmatch(name))


def _splits_batches(usage: Usage, loop: Site) -> bool:
    slices = (start for start in usage.starts if start.name == "islice")
    if depends_on_rank(site for each in slices for site in given_to(each)[1:]):
        return True
    return any(_takes_a_share(loop.at(node)) for node in walk(loop.node))


def _takes_a_share(site: Site) -> bool:
    node = site.node
    if isinstance(node, cst.Subscript):
        is_setting = isinstance(subscript_key(node), cst.SimpleString)
        is_stored = isinstance(site.scope.parent_of(node), cst.AssignTarget | cst.AugAssign)
        is_aside = is_setting or is_stored or hints.DEVICE.search(last_name(node.value))
        return not is_aside and any(hints.RANK.search(words(each)) for each in node.slice)
    if isinstance(node, cst.Comparison):
        return bool(_TAKES_TURNS.search(site.code()))
    return isinstance(node, cst.Call) and last_name(node) == "scatter"


def _seeds_by_rank(loader: Loader, frames: list[Frame]) -> bool:
    """Ranks that are seeded apart shuffle apart, which is a way to sample and not a slip."""
    calls = [call for frame in frames for call in frame.calls() if "seed" in call.name.lower()]
    if any(argument_sites(call, "device_specific") for call in calls):
        return True
    seeds = (site for call in calls for site in given_to(call))
    return depends_on_rank([*loader.sites("generator"), *seeds])
