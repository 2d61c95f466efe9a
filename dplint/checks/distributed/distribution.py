"""Whether anything splits the data of a data-parallel job by rank."""

from __future__ import annotations

import enum
from itertools import takewhile
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.distributed.data_shares import (
    is_unknown,
    may_be_told_its_share,
    splits_batches,
    splits_data,
)
from dplint.libraries import loops as known
from dplint.libraries.drivers import SPLITTING, Framework
from dplint.libraries.names import Names
from dplint.libraries.ranks import EPOCH_STREAMS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of, draws_own_samples
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.preparers import model_preparer_of, splits
from dplint.pipeline.data.ranks import depends_on_rank, runs_only_on
from dplint.pipeline.data.samplers import Order, given_samplers, order_of, orders_of, with_wrapped
from dplint.pipeline.jobs.jobs import parallel_trainer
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
    is_passed_over,
    lightning_with_sampler,
    runs_in_several_processes,
    unprepared_for_trainer,
)
from dplint.pipeline.launches.delegates import delegating_hook, is_delegate
from dplint.pipeline.launches.opt_ins import is_never_on
from dplint.pipeline.loops.passes import Usage, usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.options.cases import taking
from dplint.pipeline.options.option_cases import option_cases
from dplint.pipeline.options.scenarios import subjects
from dplint.pipeline.options.settings import Branch, branches_to, is_later
from dplint.semantics.arguments import (
    argument_sites,
    given_to,
)
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import conditions_along, conditions_at, truth
from dplint.semantics.dependence import sources
from dplint.semantics.tree import dotted, last_name, words
from dplint.semantics.values import (
    ALWAYS,
    Conditions,
    Constant,
    Frame,
    Opaque,
    Site,
    Value,
    is_always,
    library_name,
    may_coincide,
    origin,
)

_MAY_BE_SPLIT = frozenset({Order.BY_RANK, Order.UNKNOWN})
_STAND_INS = Names("torch:RandomSampler", "torch:SequentialSampler")


class Kind(enum.Enum):
    ALIKE = enum.auto()
    ONE_BRANCH = enum.auto()
    STREAM = enum.auto()
    LONG_EPOCHS = enum.auto()
    """Ranks shuffle apart, in a job that counts epochs and reckons with its number of ranks."""
    SAMPLED_APART = enum.auto()


class Unsharded(NamedTuple):
    """`parallel` makes `loop` data-parallel, and every rank takes the loader's whole dataset."""

    parallel: Site
    loop: Site
    certain: bool
    remedy: str = ""
    """The framework's own way to split the loader, if it has one."""
    kind: Kind = Kind.ALIKE


def unsharded(loader: Loader) -> Unsharded | None:
    words = (*known.PARALLEL_WORDS, *known.FRAMEWORK_WORDS, *libraries.LIGHTNING_PACKAGES)
    if not loader.analysis.mentions_any(words):
        return None
    orders = orders_of(loader)
    if Order.UNKNOWN in orders and _refuses_samplers(loader) and _lightning_hook(usage_of(loader)):
        orders = {Order.RANDOM}
    unsplit = _unsplit_choice(loader) if orders & _MAY_BE_SPLIT else ALWAYS
    if unsplit is None:
        unsplit = ALWAYS if _is_configured_without(loader) else _lightning_without_sampler(loader)
        orders = {Order.RANDOM if loader.switches("shuffle") else Order.SEQUENTIAL}
    if unsplit is None or _is_for_one_process(loader):
        return None
    usage, datasets = usage_of(loader), datasets_of(loader)
    is_stream = any(each.stream_kind in EPOCH_STREAMS for each in datasets[:1])
    found = _under_a_trainer(usage, is_stream) or _in_own_loop(usage, is_stream)
    if found is None or not usage.complete:
        return None
    loop = found.loop
    frames = job_frames(loader.site, loop)
    if has_one_rank(found.parallel, frames) or is_left_off(found.parallel, loader.site, frames):
        return None
    if loader.analysis.configs.is_launched and not _is_launched_in_parallel(loader, found.parallel):
        return None
    if not may_coincide(conditions_along(found.parallel), _in_use(loader, loop) | unsplit):
        return None
    if (
        splits_data(loader)
        or splits_batches(usage, loop)
        or may_be_told_its_share(loader, usage, loop)
    ):
        return None
    if is_stream:
        return found._replace(certain=False, kind=Kind.STREAM)
    # Only a map-style dataset can be shuffled. Any other unknown object may be a stream.
    doubtful = [] if Order.RANDOM in orders else [d.made for d in datasets if is_unknown(d)]
    if any(isinstance(each, Opaque) and each.name for each in doubtful):
        return None
    is_random = Order.RANDOM in orders or doubtful or draws_own_samples(loader)
    if is_random and (kind := _seeded_apart(usage, frames)):
        return found._replace(certain=False, kind=kind)
    if unsplit:
        return found._replace(certain=False, kind=Kind.ONE_BRANCH)
    is_sure = found.certain and not doubtful and not _is_chosen_apart(loader, found.parallel)
    return found._replace(certain=is_sure)


def _is_chosen_apart(loader: Loader, parallel: Site) -> bool:
    """Whether a builder picks it by a setting, so that runs on several ranks may pick another."""
    job = {each.scope for each in parallel.stack()}
    taken = (test for test, _ in branches_to(loader.site, parallel) if isinstance(test, Site))
    tests = (each for each in taken if each.scope not in job)
    return any(truth(each) is None and not hints.MODE.search(words(each.node)) for each in tests)


def _refuses_samplers(loader: Loader) -> bool:
    """With `shuffle` on, torch would raise for any that `**options` held."""
    given = loader.sites("shuffle")
    if len(given) != 1 or loader.sites("sampler") or loader.sites("batch_sampler"):
        return False
    if loader.kind in libraries.SHARDING_LOADERS or not is_always(given[0].values(), True):
        return False
    for call in loader.site.stack():
        arguments = getattr(call.node, "args", ())
        if any(each.value is given[0].node for each in arguments):
            return True  # A keyword cannot be given twice.
        if any(each.star and dotted(each.value) in call.scope.changes for each in arguments):
            return False
    return False


def _is_configured_without(loader: Loader) -> bool:
    """A config turns the sampler off by a test like `cfg["split"]`, which values leave open."""
    if not loader.analysis.configs.is_launched or loader.sites("batch_sampler"):
        return False
    return {each.value for each in option_cases(loader, "sampler")} == {Constant(None)}


def _is_launched_in_parallel(loader: Loader, parallel: Site) -> bool:
    """With `distributed: false`, a job has one process unless it always wraps its model."""
    if not taking([*branches_to(parallel), *branches_to(loader.site)]):
        return False
    calls = (call for site in loader.site.stack() for call in site.frame.calls())
    gates = (
        branch for call in calls if call.name.endswith("Sampler") for branch in branches_to(call)
    )
    is_declined = any(
        _asks_about_job(each) and each.outcome and not taking([each]) for each in gates
    )
    return not is_declined or all("__name__" in test for test, _ in conditions_along(parallel))


def _asks_about_job(branch: Branch) -> bool:
    return isinstance(branch.test, Site) and bool(hints.KIND_OF_JOB.search(words(branch.test.node)))


def _unsplit_choice(loader: Loader) -> Conditions | None:
    """When the loader gets a sampler that does not split, whatever the job's size."""
    given = {
        value: conditions | conditions_along(made)
        for value, conditions in given_samplers(loader).items()
        if (made := origin(value))
    }
    splitting = [each for each in given if _MAY_BE_SPLIT & {*map(order_of, with_wrapped(each))}]
    for sampler, when in given.items():
        made = origin(sampler)
        if sampler in splitting or not made or not _has_a_purpose(sampler) or runs_only_on(made):
            continue
        if splitting and all(_is_other_choice(when, given[each]) for each in splitting):
            return when
    return None


def _lightning_without_sampler(loader: Loader) -> Conditions | None:
    """When it gets none, if it takes an option for that which nothing in the project turns on.

    Such code leaves the split to Lightning.
    """
    if Constant(None) not in loader.values("sampler") or loader.sites("batch_sampler"):
        return None
    given = [each for each in option_cases(loader, "sampler") if each.value != Constant(None)]
    hook = usage_of(loader).lightning if given else None
    if not hook:
        return None
    for case in (each for each in given if not _is_from_hooks_caller(each.site, hook)):
        names = subjects(case.scenario)
        if not names or not all(name.isidentifier() for name in names):
            return None
        if any(hints.KIND_OF_JOB.search(n) or hints.MODE.search(n) for n in names):
            return None
        if not all(is_never_on(name, loader.site) for name in names):
            return None
    return loader.values("sampler")[Constant(None)]


def _is_from_hooks_caller(parameter: Site, hook: Site) -> bool:
    """Whether only an argument of the hook could fill it. Lightning gives the hook none."""
    if not isinstance(parameter.node, cst.Param) or hook.name == "fit" or hook.frame.site:
        return False
    call = parameter.frame.site
    if call is None or call.frame is not hook.frame:
        return parameter.frame is hook.frame
    own = {each.name.value for each in hook.scope.all(cst.Param) if each.star}
    spread = [each.value for each in getattr(call.node, "args", ()) if each.star]
    is_plain = all(
        dotted(each) in own and dotted(each) not in hook.scope.changes for each in spread
    )
    return bool(spread) and is_plain


def _has_a_purpose(sampler: Value) -> bool:
    """Unlike the plain order that stands in for a `DistributedSampler` in one process."""
    return any(not _STAND_INS.made(library_name(each)) for each in with_wrapped(sampler))


def _is_other_choice(first: Conditions, second: Conditions) -> bool:
    """Whether an option that is on picks the first, and no test of the job tells them apart."""
    tests = {test: outcome for test, outcome in first if (test, not outcome) in second}
    return any(tests.values()) and not any(map(hints.KIND_OF_JOB.search, tests))


def _lightning_hook(usage: Usage) -> Site | None:
    return usage.lightning or delegating_hook(usage)


def _under_a_trainer(usage: Usage, is_stream: bool) -> Unsharded | None:
    if handover := _lightning_hook(usage):
        is_for_validation = handover.name == "fit" and usage.role is Role.EVALUATION
        if is_for_validation or not {*usage.handovers} <= {handover}:
            return None
        trainer = lightning_with_sampler(handover, added=False)
        if is_stream and (parallel := parallel_trainer(handover)):
            trainer = parallel.site
        if not trainer or is_passed_over(handover, trainer):
            return None
        if not usage.lightning and not is_delegate(usage, handover):
            return None
        return Unsharded(trainer, handover, False, SPLITTING[Framework.LIGHTNING])
    handover = unprepared_for_trainer(usage)
    if handover and runs_in_several_processes(handover):
        return Unsharded(handover, handover, False, SPLITTING[Framework.HF_UNPREPARED])
    return None


def _in_own_loop(usage: Usage, is_stream: bool) -> Unsharded | None:
    loop = _own_training_loop(usage, is_stream)
    if loop is None:
        return None
    may_wrap = may_be_parallel(loop.analysis)
    if may_wrap and (model := parallel_model(loop)):
        return Unsharded(model, loop, usage.training_loop is not None)
    frames = job_frames(usage.loader.site, loop)
    preparation = prepared_model(loop, frames) if usage.training_loop else None
    for call, preparer in usage.preparations.items():
        if preparation or splits(call, preparer) is False:
            return Unsharded(call, loop, False, SPLITTING[Framework(preparer.title)])
    if preparation and (framework := model_preparer_of(preparation)):
        return Unsharded(preparation, loop, False, SPLITTING[Framework(framework.title)])
    calls = parallel_calls(frames if may_wrap else [])
    parallel = next((each for each in calls if not _has_own_loader(each, usage.loader)), None)
    return Unsharded(parallel, loop, False) if parallel else None


def _has_own_loader(parallel: Site, loader: Loader) -> bool:
    """Whether it is in another entry point, which asks the same function for a loader."""
    builders = {each.scope for each in loader.site.stack()}
    if parallel.scope in builders:
        return False
    called = (frame for call in parallel.frame.calls() for frame in evident_callees(call))
    return any(each.scope in builders and each.scope.returned for each in called)


def _in_use(loader: Loader, loop: Site) -> Conditions:
    """The conditions under which the loader is built, and not replaced before the loop."""
    header = loop.at(getattr(loop.node, "iter", loop.node))
    holders = (
        site for site in sources([header], into_calls=False) if isinstance(site.node, cst.Name)
    )
    kept = (site.evident_values().get(loader.made, ALWAYS) for site in holders)
    return conditions_along(loader.site).union(*kept)


def _own_training_loop(usage: Usage, is_stream: bool) -> Site | None:
    """None if a library is handed the loader, since it may shard it."""
    idle = {
        call
        for call, each in usage.preparations.items()
        if splits(call, each) is False or (is_stream and each.looks_first)
    }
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
    return any(map(runs_only_on, stack[: factories + 1])) or _has_sharded_twin(loader)


def _has_sharded_twin(loader: Loader) -> bool:
    """Whether another branch builds a loader for the same use, and shards that one."""
    built, conditions = loader.site, conditions_at(loader.site)
    for call in built.frame.calls():
        others = conditions_at(call)
        if others == conditions or _use_of(call) != _use_of(built):
            continue
        if may_coincide(others, conditions) and not _replaces(call, built, others - conditions):
            continue
        is_ruled_out = call.analysis.configs.is_launched and not taking(branches_to(call))
        if is_ruled_out or _is_other_split(conditions, others):
            continue
        if any(
            orders_of(twin) & _MAY_BE_SPLIT for twin in filter(None, map(loader_of, call.values()))
        ):
            is_chosen = any(map(_has_a_purpose, given_samplers(loader)))
            if not (is_chosen and _is_other_choice(conditions, others)):
                return True
    return False


def _replaces(call: Site, built: Site, when: Conditions) -> bool:
    """Whether it takes the variable over, on a branch for several ranks."""
    is_for_job = all(hints.KIND_OF_JOB.search(e) or hints.DEVICE.search(e) for e, _ in when)
    return is_for_job and bool(_use_of(built)[1]) and is_later(call, built)


def _is_other_split(first: Conditions, second: Conditions) -> bool:
    """Whether a test such as `mode == "train"` leads to the first and not to the second."""
    tests = (test for test, outcome in first if outcome and (test, False) in second)
    return any(hints.TRAINING.search(test) and not hints.KIND_OF_JOB.search(test) for test in tests)


def _use_of(call: Site) -> tuple[type, list[str]]:
    parent = call.scope.parent_of(call.node)
    return type(parent), [words(each) for each in getattr(parent, "targets", ())]


def _seeded_apart(usage: Usage, frames: list[Frame]) -> Kind | None:
    """Ranks that are seeded apart shuffle apart, which can be a way to sample and not a slip."""
    calls = [call for frame in frames for call in frame.calls()]
    seedings = [call for call in calls if "seed" in call.name.lower()]
    if depends_on_rank(usage.loader.sites("generator")) or any(
        argument_sites(call, "device_specific") for call in seedings
    ):
        return Kind.SAMPLED_APART
    if not depends_on_rank(site for call in seedings for site in given_to(call)):
        return None
    asked = (each for frame in frames for each in frame.scope.all(cst.Attribute))
    counters = (hints.RANK_COUNT.search(last_name(n)) for n in (*asked, *(c.node for c in calls)))
    has_epochs = any(isinstance(each.loop.node, cst.For) for each in repeated_passes(usage))
    samplers = given_samplers(usage.loader)
    is_plain = not any(map(_has_a_purpose, samplers)) and not draws_own_samples(usage.loader)
    return Kind.LONG_EPOCHS if is_plain and has_epochs and any(counters) else Kind.SAMPLED_APART
