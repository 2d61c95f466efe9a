"""Whether a sampler is told the epoch before each pass over it."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.pipeline import frameworks
from dplint.pipeline.library import passed_sites
from dplint.pipeline.loaders import Loader, loader_of
from dplint.pipeline.passes import Role, Usage, usage_of
from dplint.pipeline.samplers import EpochSampler, epoch_samplers
from dplint.semantics.arguments import argument_sites, argument_values, arguments_of
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names, reach
from dplint.semantics.conditions import conditions_at
from dplint.semantics.dependence import varies_with
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.tree import code, dotted, last_name, receiver
from dplint.semantics.values import (
    Constant,
    Opaque,
    Site,
    Value,
    may_be_same,
    memoized,
    nothing,
    origin,
)

if TYPE_CHECKING:
    from dplint.semantics.scopes import Module
    from dplint.semantics.values import Frame

_SETTER_CODE = re.compile(r"\.\s*set_epoch\b|sampler\s*\.epoch\s*\+?=(?!=)")
_ONE_RANK = re.compile(
    r"(?i)rank\S* (== 0|in [\[(](-1, 0|0, -1)[\])]|<= 0)$|is_(main|master|primary)"
)
_MANAGES = re.compile(r"prepare|setup|fit|train")
_RUNS_HOOKS = re.compile(r"hook|callback|event|trigger")
_INDIRECT_SETTER = re.compile(r"getattr\([^\n]*set_epoch")


class Fault(enum.Enum):
    NEVER = enum.auto()
    CONSTANT = enum.auto()
    ONCE = enum.auto()
    LATE = enum.auto()
    ONE_RANK = enum.auto()


class StaleEpoch(NamedTuple):
    """`loop` repeats the pass that begins at `start`. `setter` is the call that does not help."""

    sampler: EpochSampler
    start: Site
    loop: Site
    fault: Fault
    setter: Site | None
    certain: bool


def stale_epochs(loader: Loader) -> Iterator[StaleEpoch]:
    for sampler in epoch_samplers(loader):
        usage = usage_of(loader)
        is_managed = usage.lightning or any(map(_may_set_epochs, usage.handovers))
        if usage.role is Role.EVALUATION or is_managed or _escapes(sampler, usage):
            continue
        for stack, level, loop in _repeated_passes(usage, sampler):
            setters = [
                each for each in _setters(sampler, stack) if _may_receive(each, sampler, stack)
            ]
            faults = [_fault(setter, stack[level], loop) for setter in setters]
            if None in faults or any(
                _INDIRECT_SETTER.search(m.source.text) for m in _modules(stack)
            ):
                continue
            certain = sampler.always_shuffles and usage.role is Role.TRAINING
            fault, setter = (faults[0], setters[0]) if setters else (Fault.NEVER, None)
            yield StaleEpoch(sampler, stack[0], loop, fault or Fault.NEVER, setter, certain)
            break


def _may_set_epochs(handover: Site) -> bool:
    """An unknown wrapper affects the loader that it returns, which is not the one followed."""
    returns = isinstance(handover.scope.parent_of(handover.node), cst.Return)
    return not returns or bool(_MANAGES.search(handover.name))


def _escapes(sampler: EpochSampler, usage: Usage) -> bool:
    """Whether code out of sight receives the sampler, and so may set its epoch."""

    def forward(holder: Holder, call: Site) -> Iterator[Use]:
        known = frameworks.BYSTANDERS | frameworks.BATCH_SAMPLERS
        harmless = known.has_any(called_names(call)) or call.name == "__init__"
        if not (holder.path or harmless or any(map(loader_of, call.values()))):
            yield Use(Act.PASSED, call)

    touched = (use.site for use in usage.uses if use.act is Act.TOUCHED)
    starts = [site for site in touched if site.name in ("sampler", "batch_sampler")]
    if sampler.made is usage.loader.made:
        # The loader made its own sampler, so whoever asks for it cannot be followed by value.
        return bool(starts)
    uses = (use for start in (sampler.site, *starts) for use in follow(start, forward))
    return any(use.act is Act.PASSED for use in uses)


def _repeated_passes(usage: Usage, sampler: EpochSampler) -> Iterator[tuple[list[Site], int, Site]]:
    """The calls that lead to a start, and the innermost loop among them with its level."""
    for start in usage.starts:
        if isinstance(start.node, cst.Call) and start.name == "run":
            epochs = argument_values(start, "max_epochs", 1)
            if epochs and list(epochs) != [Constant(1)]:
                yield [start], 0, start
            continue
        if _is_peek(start):
            continue
        for stack in call_stacks(start):
            loops = (
                (level, site.at(loop))
                for level, site in enumerate(stack)
                for loop in site.scope.loops_around(site.node)
            )
            for level, loop in loops:
                if _repeats_order(loop, stack, usage.loader, sampler):
                    yield stack, level, loop
                    break


def _is_peek(start: Site) -> bool:
    """`next(iter(loader))`."""
    argument = start.scope.parent_of(start.node)
    call = start.scope.parent_of(argument) if isinstance(argument, cst.Arg) else None
    return call is not None and last_name(call) == "next"


def _repeats_order(loop: Site, stack: list[Site], loader: Loader, sampler: EpochSampler) -> bool:
    node = loop.node
    if isinstance(node, cst.For):
        counts = (
            argument_values(loop.at(node.iter), "stop", 0)
            if last_name(node.iter) == "range"
            else {}
        )
        if list(counts) == [Constant(1)] and len(arguments_of(loop.at(node.iter))) == 1:
            return False
        # A loop over several loaders passes over each of them once.
        passed = getattr(stack[0].node, "iter", stack[0].node)
        if last_name(node.iter) not in ("range", "trange", "count", "tqdm") and varies_with(
            [stack[0].at(passed)], loop
        ):
            return False
    made_inside = any(
        site.scope is loop.scope and site.scope.is_inside(site.node, node)
        for site in sampler.site.stack()
    )
    given = [*passed_sites(arguments_of(sampler.site)), *loader.sites("dataset")]
    return not (made_inside and (argument_sites(sampler.site, "seed") or varies_with(given, loop)))


def _modules(stack: list[Site]) -> list[Module]:
    return list(dict.fromkeys(site.scope.module for site in stack))


def _setters(sampler: EpochSampler, stack: list[Site]) -> Iterator[Site]:
    analysis = sampler.site.analysis
    for path in analysis.project.mentioning(
        "set_epoch", *_modules([*stack, *sampler.site.stack()])
    ):
        yield from _setters_in(analysis.any_call_of(analysis.project.module(path).scope))


@memoized(nothing)
def _setters_in(module: Frame) -> list[Site]:
    found = []
    for frame in module.analysis.frames_matching(_SETTER_CODE, module.scope.module):
        for node in frame.scope.all(cst.Attribute):
            assigns = node.attr.value == "epoch" and dotted(node) in frame.scope.bindings
            if node.attr.value == "set_epoch" or (assigns and "sampler" in dotted(node)):
                found.append(frame.at(node))
    return found


def _may_receive(setter: Site, sampler: EpochSampler, stack: list[Site]) -> bool:
    """An object that cannot be identified counts if the code around the loop can reach the call."""
    owner = setter.at(cst.ensure_type(setter.node, cst.Attribute).value)
    if owner.name == "super":
        return False
    owners = owner.values()
    if any(_is(value, sampler) for value in owners):
        return True
    if not any(isinstance(each, Opaque) and not _is_identified(each) for each in owners):
        return False
    around = [*stack, *sampler.site.stack()]
    if setter.scope.module in _modules(around):
        return True
    if hook := setter.scope.owner:
        is_known = any(hook.name in module.code for module in _modules(around))
        if is_known or any(
            site.scope.may_mention(_RUNS_HOOKS) for site in stack if site.scope.parent
        ):
            return True
    return any(f.scope is setter.scope for f in reach([site.frame for site in stack], depth=2))


def _is_identified(value: Opaque) -> bool:
    made = isinstance(value.site.node, cst.Call) and value.name.rpartition(".")[2][:1].isupper()
    return made and value.name.startswith("torch.")


def _is(value: Value, sampler: EpochSampler) -> bool:
    made = origin(value)
    return made is not None and may_be_same(made, sampler.site)


def _fault(setter: Site, start: Site, loop: Site) -> Fault | None:
    """What is wrong with a call of `set_epoch`, if the code shows anything to be."""
    scope = setter.scope
    call = scope.parent_of(setter.node)
    if not isinstance(call, cst.Call) or receiver(call) is None or not call.args:
        return None
    if any(outcome and _ONE_RANK.search(test) for test, outcome in conditions_at(setter)):
        return Fault.ONE_RANK
    epoch = call.args[0].value
    in_loop = scope is loop.scope and scope.is_inside(call, loop.node)
    values = list(setter.at(epoch).values())
    is_constant = len(values) == 1 and isinstance(values[0], Constant)
    if is_constant and (in_loop or isinstance(epoch, cst.Integer)):
        return Fault.CONSTANT if in_loop or scope is not loop.scope else Fault.ONCE
    if scope is not loop.scope or loop == start:
        return None
    if not in_loop:
        is_alone = not scope.loops_around(call) and not any(
            outer.scope.loops_around(outer.node) for stack in call_stacks(loop) for outer in stack
        )
        return Fault.ONCE if is_alone else None
    counter = getattr(loop.node, "target", None)
    after = scope.order[call] > scope.order[start.node] and counter and code(epoch) == code(counter)
    return (
        Fault.LATE
        if after and isinstance(start.node, cst.For | cst.Call) and _counts_from_zero(loop)
        else None
    )


def _counts_from_zero(loop: Site) -> bool:
    """A late call repeats an order only if it sets the epoch that the sampler starts with."""
    counted = getattr(loop.node, "iter", None)
    bounds = passed_sites(arguments_of(loop.at(counted))) if counted else []
    return len(bounds) < 2 or Constant(1) not in bounds[0].values()
