"""Whether a sampler is told the epoch before each pass over it."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import libcst as cst

from dplint.checks.distributed.epoch_setters import (
    is_set_out_of_sight,
    setters_of,
)
from dplint.checks.distributed.settled_numbers import is_settled_when_built
from dplint.libraries.loops import LIGHTNING_HOOKS_RUN_ONCE, RAY
from dplint.libraries.ranks import EPOCH_STREAM_WORDS, EPOCH_STREAMS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.preparers import splits
from dplint.pipeline.data.ranks import Only, runs_only_on
from dplint.pipeline.data.samplers import EpochSampler, Order, epoch_samplers, orders_of
from dplint.pipeline.jobs.trainers import (
    is_built_on_accelerate,
    lightning_trainers,
    reloads,
    told,
    unprepared_for_trainer,
)
from dplint.pipeline.loops.engines import is_handler_run_once
from dplint.pipeline.loops.passes import Usage, usage_of
from dplint.pipeline.loops.repetition import RepeatedPass, repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.callers import call_stacks
from dplint.semantics.dependence import sources, terms_of, varies_with
from dplint.semantics.names import definitions
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted
from dplint.semantics.values import Constant, Opaque, Site, is_always


class Fault(enum.Enum):
    NEVER = enum.auto()
    CONSTANT = enum.auto()
    ONCE = enum.auto()
    LATE = enum.auto()
    ONE_RANK = enum.auto()


class StaleEpoch(NamedTuple):
    """`setter` is the call that does not help."""

    sampler: EpochSampler
    repeated: RepeatedPass
    fault: Fault
    setter: Site | None
    certain: bool

    @property
    def has_fix(self) -> bool:
        """A constant call on the way from the loop to the pass would undo a new one in the loop."""
        inner = {each.scope for each in self.repeated.stack} - {self.repeated.loop.scope}
        return not (self.fault is Fault.CONSTANT and self.setter and self.setter.scope in inner)


def stale_epochs(loader: Loader) -> Iterator[StaleEpoch]:
    for sampler in (*epoch_samplers(loader), *_added_samplers(loader), *_streams(loader)):
        usage = usage_of(loader)
        if (
            usage.role is Role.EVALUATION
            or not usage.complete
            or is_set_out_of_sight(sampler, usage)
        ):
            continue
        yield from islice(stale_passes(sampler, loader), 1)


def stale_passes(sampler: EpochSampler, loader: Loader) -> Iterator[StaleEpoch]:
    """One is enough for a finding, and a fix must mend them all."""
    usage, judged = usage_of(loader), set()
    certain = sampler.always_shuffles and usage.training_loop is not None
    for repeated in chain(repeated_passes(usage), _passes_by_trainer(usage)):
        # Only the innermost loop that repeats an order has to set the epoch.
        if tuple(repeated.stack) in judged or _is_made_anew(sampler, loader, repeated.loop):
            continue
        judged.add(tuple(repeated.stack))
        found = _unhelpful(sampler, repeated, usage)
        if found and usage.may_train_from(repeated.start):
            yield StaleEpoch(sampler, repeated, *found, certain)


def _added_samplers(loader: Loader) -> Iterator[EpochSampler]:
    """The sampler that Ray Train gives a shuffled loader, and whose epoch it leaves unset."""
    if not loader.analysis.mentions_any(RAY.calls.words) or orders_of(loader) != {Order.RANDOM}:
        return
    for call, preparer in usage_of(loader).preparations.items():
        if not preparer.sets_epoch and splits(call, preparer):
            yield EpochSampler(loader.made, call, always_shuffles=False)


def _streams(loader: Loader) -> Iterator[EpochSampler]:
    """The shuffled streams of Hugging Face's datasets, which need the epoch as a sampler does."""
    if not loader.analysis.mentions_any(EPOCH_STREAM_WORDS):
        return
    for stream in datasets_of(loader):
        made = stream.made
        if not isinstance(made, Opaque) or stream.stream_kind not in EPOCH_STREAMS:
            continue
        if any(each.name == "shuffle" and each.is_called for each in sources([made.site])):
            yield EpochSampler(made, made.site, always_shuffles=False, is_stream=True)


def _passes_by_trainer(usage: Usage) -> Iterator[RepeatedPass]:
    if handover := usage.lightning:
        limits = [told(each, "max_epochs") for each in lightning_trainers(handover)]
        repeats = not reloads(handover) and not (limits and all(is_always(n, 1) for n in limits))
    else:
        handover = unprepared_for_trainer(usage)
        repeats = bool(handover and is_built_on_accelerate(handover))
    if handover and repeats:
        yield RepeatedPass([handover], handover, handover)


def _is_made_anew(sampler: EpochSampler, loader: Loader, loop: Site) -> bool:
    """Whether each round makes the sampler with another seed, or for other data."""
    stack = sampler.site.stack()
    if not any(s.is_inside(loop) for s in stack):
        return False
    given = [*given_to(sampler.site), *loader.sites("dataset")]
    seeds = (value for site in argument_sites(sampler.site, "seed") for value in site.values())
    return varies_with(given, loop) or not all(isinstance(each, Constant) for each in seeds)


def _unhelpful(
    sampler: EpochSampler, repeated: RepeatedPass, usage: Usage
) -> tuple[Fault, Site | None] | None:
    faults: list[tuple[Fault, Site | None]] = []
    for setter in setters_of(sampler, repeated.stack, usage):
        fault = _fault(setter, repeated, usage)
        if fault is None:
            return None
        faults.append((fault, setter))
    # A call before the loop is right for the first pass, so one inside it is more to blame.
    return min(faults, key=lambda each: each[0] is Fault.ONCE, default=(Fault.NEVER, None))


def _fault(setter: Site, repeated: RepeatedPass, usage: Usage) -> Fault | None:
    """What is wrong with a call of `set_epoch`, if the code shows anything to be."""
    scope, loop = setter.scope, repeated.loop
    call = scope.parent_of(setter.node)
    if not isinstance(call, cst.Call) or not call.args or setter.name != "set_epoch":
        return None
    if Only.ONE_RANK in runs_only_on(setter):
        return Fault.ONE_RANK
    epoch = setter.at(call.args[0].value)
    if scope is not loop.scope or loop == repeated.step:
        if all(_is_fixed_anywhere(each, loop, usage) for each in terms_of(epoch)):
            return Fault.CONSTANT
        return Fault.ONCE if _runs_once(setter, repeated, usage) else None
    if not scope.is_inside(call, loop.node):
        outer = (site for stack in call_stacks(loop) for site in stack[1:])
        is_repeated = any(each.scope.loops_around(each.node) for each in (setter, *outer))
        return None if is_repeated and not isinstance(epoch.node, cst.Integer) else Fault.ONCE
    is_fixed = all(
        _is_fixed_during(each, loop) or _is_fixed_anywhere(each, loop, usage)
        for each in terms_of(epoch)
    )
    if is_fixed or _is_for_one_round(setter, loop):
        return Fault.CONSTANT
    # With no workers, an iterator draws its order only when its first batch is asked for.
    drawn = (
        []
        if usage.loader.switches("num_workers")
        else [c for c in usage.consumers if c.scope is scope]
    )
    is_after = all(scope.order[call] > scope.order[each.node] for each in (repeated.step, *drawn))
    return Fault.LATE if is_after and _starts_at_zero(epoch, loop) else None


def _runs_once(setter: Site, repeated: RepeatedPass, usage: Usage) -> bool:
    """For a call in another function than the loop's."""
    scope = setter.scope
    if scope.loops_around(setter.node):
        return False
    if usage.lightning:
        return scope.name in LIGHTNING_HOOKS_RUN_ONCE
    if repeated.start.name == "run":
        outer = (site for stack in call_stacks(repeated.start) for site in stack)
        is_repeated = any(each.scope.loops_around(each.node) for each in outer)
        return not is_repeated and is_handler_run_once(setter.frame)
    built = usage.loader.site.stack()
    is_set_up = any(each.scope is scope for each in built[:-1]) and built[-1].scope.parent is None
    stacks = call_stacks(setter) if is_set_up else ()
    return is_set_up and not any(s.scope.loops_around(s.node) for stack in stacks for s in stack)


def _is_for_one_round(setter: Site, loop: Site) -> bool:
    """Under a test such as `epoch == 0`."""
    counter = dotted(loop.node.target) if isinstance(loop.node, cst.For) else ""
    for test, outcome in setter.scope.guards_of(setter.node) if counter else ():
        if outcome and isinstance(test, cst.Comparison) and dotted(test.left) == counter:
            operator, other = test.comparisons[0].operator, test.comparisons[0].comparator
            if isinstance(operator, cst.Equal) and _is_fixed_during(setter.at(other), loop):
                return True
    return False


def _is_fixed_anywhere(epoch: Site, loop: Site, usage: Usage) -> bool:
    if not isinstance(epoch.node, cst.Attribute):
        return isinstance(epoch.node, cst.Integer)
    is_built_once = not any(each.is_inside(loop) for each in usage.loader.site.stack())
    return _is_fixed_setting(epoch, loop) or (is_built_once and is_settled_when_built(epoch))


def _is_fixed_setting(epoch: Site, loop: Site) -> bool:
    """`args.start_epoch` and the like, if only a constructor or code outside the loop sets it."""
    stores = loop.scope.bindings.get(dotted(epoch.node), ())
    setters = (each.frame.scope for each in stored_definitions(epoch))
    return (
        bool(hints.EPOCH_SETTING.search(epoch.name))
        and not any(loop.scope.is_inside(each.target, loop.node) for each in stores)
        and all(each.name == "__init__" or each is loop.scope for each in setters)
    )


def _is_fixed_during(epoch: Site, loop: Site) -> bool:
    if [type(value) for value in epoch.values()] == [Constant]:
        return True
    variable, scope = dotted(epoch.node), loop.scope
    if any(scope.is_inside(each.target, loop.node) for each in scope.bindings.get(variable, ())):
        return False
    if "." in variable or isinstance(epoch.node, cst.Subscript):
        return _is_fixed_setting(epoch, loop)
    return bool(variable) and all(each.frame.scope is scope for each in definitions(epoch))


def _starts_at_zero(epoch: Site, loop: Site) -> bool:
    """A late call repeats an order only if it sets the epoch that the sampler starts with."""
    if not isinstance(loop.node, cst.For) or epoch.code() != loop.at(loop.node.target).code():
        return False
    bounds = given_to(loop.at(loop.node.iter))
    return len(bounds) < 2 or Constant(1) not in bounds[0].values()
