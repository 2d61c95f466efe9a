"""What becomes of a loader: which loops consume it, who is handed it, and whether it trains."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import libcst as cst

from dplint.pipeline import frameworks, naming
from dplint.pipeline.distributed.preparers import prepared, preparer_of
from dplint.pipeline.frameworks.loops import ONLOOKERS, RESTARTING_ITERATORS, Preparer
from dplint.pipeline.frameworks.names import Names
from dplint.pipeline.loaders import Loader, held_as
from dplint.pipeline.loops.engines import engines_of
from dplint.pipeline.namesakes import namesake_reads, received_by_namesake
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names, callees, reach
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import varies_with
from dplint.semantics.flow import Act, Holder, Use, follow, iterated
from dplint.semantics.tree import assigned_by, last_name, receiver, walk, words
from dplint.semantics.values import Instance, Site, memoized, shared

_NO_GRADIENTS = re.compile(r"no_grad|inference_mode")
_SHOWS_PROGRESS = re.compile(r"(?i)log|progress|bar|track|meter|tqdm|prefetch|background")
_MAY_TRAIN = re.compile(r"(?i)loss|optim|step|train|update|learn|fit|hook|engine|agent|algo|run")
LOGGING = re.compile(r"info|debug|warning|print|log|format|write")


class Role(enum.Enum):
    TRAINING = enum.auto()
    EVALUATION = enum.auto()
    UNKNOWN = enum.auto()


@dataclass(frozen=True)
class Usage:
    loader: Loader
    uses: tuple[Use, ...]

    def _sites(self, act: Act) -> list[Site]:
        return [use.site for use in self.uses if use.act is act]

    @property
    def starts(self) -> list[Site]:
        """Where a pass over the loader begins."""
        return self._sites(Act.STARTED)

    @property
    def consumers(self) -> list[Site]:
        return self._sites(Act.CONSUMED)

    @property
    def handovers(self) -> list[Site]:
        """The calls that receive the loader and may do anything with it, such as shard it."""
        return self._sites(Act.PASSED)

    @cached_property
    def preparations(self) -> dict[Site, Preparer]:
        """The handovers to a framework whose ways are known."""
        return {call: found for call in self.handovers if (found := preparer_of(call))}

    def handed_to(self, names: Names) -> Site | None:
        return next((call for call in self.handovers if names.has_any(called_names(call))), None)

    @cached_property
    def lightning(self) -> Site | None:
        """Where Lightning's Trainer receives the loader for training."""
        return lightning_handover(self.uses)

    @cached_property
    def training_loop(self) -> Site | None:
        """A consumer whose batches update a model."""
        return _training_loop(self.loader) if self.uses else None

    @property
    def only_gathers(self) -> bool:
        """Whether every pass collects something, such as statistics or features, and no more."""
        return (
            bool(self.consumers) and not self.training_loop and all(map(_gathers, self.consumers))
        )

    def may_train_from(self, start: Site) -> bool:
        """False if the function that begins this pass is seen to evaluate or gather with it."""
        near = [each for each in self.consumers if each.scope is start.scope]
        return not near or any(_trains(c) or not (_gathers(c) or _evaluates(c)) for c in near)

    @cached_property
    def role(self) -> Role:
        named = _role_by_name(self.loader)
        if named is Role.EVALUATION:
            return named
        if self.training_loop:
            return Role.TRAINING
        if self.consumers and all(map(_evaluates, self.consumers)):
            return Role.EVALUATION
        return named


@memoized(lambda loader: Usage(loader, ()))
def usage_of(loader: Loader) -> Usage:
    return Usage(loader, _uses_of(loader))


@shared
def _uses_of(loader: Loader) -> tuple[Use, ...]:
    uses = follow(loader.site, through_library)
    if all(use.act is Act.TOUCHED for use in uses):
        uses += (
            use for read in namesake_reads(loader.site) for use in follow(read, through_library)
        )
    return tuple(uses)


@shared
def _training_loop(loader: Loader) -> Site | None:
    return next(filter(_trains, Usage(loader, _uses_of(loader)).consumers), None)


def lightning_handover(uses: Iterable[Use]) -> Site | None:
    for act, site in uses:
        owner = site.frame.receiver
        if (
            act is Act.RETURNED
            and site.scope.name == "train_dataloader"
            and isinstance(owner, Instance)
        ):
            if frameworks.LIGHTNING_DATA.has_any(library_bases(owner.cls)):
                return site
        elif act is Act.PASSED and frameworks.LIGHTNING_FIT.has_any(called_names(site)):
            return site
    return None


def through_library(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    """What a call that leaves the project does with a loader."""
    names, name = called_names(call), call.name
    if holder.path:
        if not isinstance(holder.path[0], str) or not holder.path[0].startswith("."):
            yield from _through_with_container(holder, call, names)
    elif frameworks.ITERATORS.has_any(names) or RESTARTING_ITERATORS.has_any(names):
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif preparer_of(call):
        yield Use(Act.PASSED, call)
        given = prepared(call)
        if holder.site in given:
            yield holder.moved(call, *[given.index(holder.site)] * (len(given) > 1))
    elif "builtins.next" in names:
        yield Use(Act.CONSUMED, call)
    elif frameworks.REITERABLE_WRAPPERS.has_any(names) or "tqdm" in name.lower():
        yield holder.moved(call)
    elif frameworks.CYCLES.has_any(names):
        yield Holder(call, (), True)
    elif name == "run" and engines_of(call.at(receiver(call.node) or call.node)):
        yield from iterated(holder, call, consumed=True)
    elif frameworks.TUPLE_WRAPPERS.has_any(names):
        yield from _under_its_own_name(holder, call)
    elif received := received_by_namesake(holder, call):
        yield from received
    elif _is_unseen_epoch(call):
        yield from iterated(holder, call, consumed=True)
    elif _is_progress_wrapper(call):
        yield from iterated(holder, call, consumed=False)
        yield Holder(call, (), True)
    elif not ONLOOKERS.has_any(names) and not LOGGING.fullmatch(name):
        yield Use(Act.PASSED, call)


def _is_unseen_epoch(call: Site) -> bool:
    """`train(loader)` in a loop. It is out of sight, but it is not told the epoch."""
    loops = call.scope.loops_around(call.node)
    is_function = receiver(call.node) is None and isinstance(
        call.scope.step_of(call.node), cst.Expr
    )
    if not (loops and is_function and naming.TRAINING.search(call.name) and call.name.islower()):
        return False
    return not varies_with([call], call.at(loops[0]))


def _is_progress_wrapper(call: Site) -> bool:
    """An unknown call in the header of a loop, as in `for batch in meter.log_every(loader)`."""
    step = call.scope.step_of(call.node)
    if not isinstance(step, cst.For) or frameworks.BYSTANDERS.has_any(called_names(call)):
        return False
    return bool(_SHOWS_PROGRESS.search(words(cst.ensure_type(call.node, cst.Call).func)))


def _through_with_container(holder: Holder, call: Site, names: list[str]) -> Iterator[Holder | Use]:
    if {"builtins.list", "builtins.tuple"} & {*names}:
        yield holder.moved(call)
    elif "builtins.zip" in names and len(holder.path) == 1:
        argument = holder.site.scope.parent_of(holder.site.node)
        if isinstance(argument, cst.Arg) and argument.star:
            yield from iterated(holder, call, consumed=False)
            yield Holder(call, (), True)
    elif not ONLOOKERS.has_any(names) and not LOGGING.fullmatch(call.name):
        yield Use(Act.PASSED, call)


def _under_its_own_name(holder: Holder, call: Site) -> Iterator[Holder]:
    step = call.scope.step_of(call.node)
    target = assigned_by(step)
    for position, element in enumerate(getattr(target, "elements", ())):
        if last_name(element.value) == holder.site.name:
            yield holder.moved(call, position)


def _trains(consumer: Site) -> bool:
    node = consumer.node
    if isinstance(node, cst.Call) and last_name(node) == "run":
        return not naming.EVALUATION.search(words(node.func))
    if _without_gradients(consumer):
        return False
    if isinstance(node, cst.For):
        return _updates(consumer.at(node.body))
    if not isinstance(node, cst.Call):
        return False
    return any(_updates(_step_around(stack)) for stack in call_stacks(consumer))


def _gathers(consumer: Site) -> bool:
    loops = consumer.scope.loops_around(consumer.node)
    loop = loops[0] if loops and isinstance(consumer.node, cst.Call) else consumer.node
    body = getattr(loop, "body", None)
    if body is None or _MAY_TRAIN.search(words(body)):
        return False
    nodes = list(walk(body))
    is_relay = any(isinstance(each, cst.Yield | cst.Return) for each in nodes)
    return not is_relay and any(
        isinstance(each, cst.AugAssign) or last_name(each) in ("append", "extend") for each in nodes
    )


def _step_around(stack: list[Site]) -> Site:
    """The innermost loop around a call of `next`, or else the function that makes it."""
    for site in stack:
        for loop in site.scope.loops_around(site.node):
            if any(isinstance(each, cst.Call) and is_update(each) for each in walk(loop)):
                return site.at(loop)
    looped = (site.at(loop) for site in stack for loop in site.scope.loops_around(site.node))
    return next(looped, stack[0].at(getattr(stack[0].scope.node, "body", stack[0].node)))


def _updates(region: Site) -> bool:
    if not isinstance(region.node, cst.CSTNode):
        return False
    calls = [region.at(node) for node in walk(region.node) if isinstance(node, cst.Call)]
    if any(is_update(call.node) and can_run(call) for call in calls):
        return True
    frames = reach((frame for call in calls if can_run(call) for frame in callees(call)), depth=2)
    return any(is_update(c.node) and can_run(c) for frame in frames for c in frame.calls())


def is_update(call: cst.CSTNode) -> bool:
    name, owner = last_name(call), receiver(call)
    steps = name == "step" and owner is not None and naming.OPTIMIZER.search(words(owner))
    return bool(steps or naming.UPDATE.search(name))


def _without_gradients(site: Site) -> bool:
    for caller in site.stack():
        blocks = (parent for parent, _ in caller.scope.ancestors(caller.node))
        items = (
            words(item) for block in blocks if isinstance(block, cst.With) for item in block.items
        )
        if _NO_GRADIENTS.search(" ".join([*items, *caller.scope.decorators])):
            return True
    return False


def _evaluates(consumer: Site) -> bool:
    names = " ".join(site.scope.name for site in consumer.stack()[:2])
    if _without_gradients(consumer) or _role_of(names) is Role.EVALUATION:
        return True
    if isinstance(consumer.node, cst.For) and _NO_GRADIENTS.search(words(consumer.node.body)):
        return True
    updates = [
        consumer.at(n) for n in walk(consumer.node) if isinstance(n, cst.Call) and is_update(n)
    ]
    if updates and not any(map(can_run, updates)):
        return True
    switches = (call for call in consumer.frame.calls() if call.name in ("train", "eval"))
    modes = {call.name == "eval" or call.code().endswith("(False)") for call in switches}
    return modes == {True}


def _role_by_name(loader: Loader) -> Role:
    """The nearest name that tells: of the variable, the dataset, the function or its arguments."""
    clues = []
    for site in loader.site.stack()[:3]:
        parent = site.scope.parent_of(site.node)
        if isinstance(parent, cst.Assign):
            clues.append(held_as(loader, site))
        elif isinstance(parent, cst.DictElement):
            clues.append(words(parent.key))
        arguments = getattr(site.node, "args", ())
        strings = (each.value for each in arguments if isinstance(each.value, cst.SimpleString))
        clues += [*(last_name(each.value) for each in arguments[:1]), *map(words, strings)]
        clues += [site.scope.name] * (site == loader.site)
    return next((role for role in map(_role_of, clues) if role is not Role.UNKNOWN), Role.UNKNOWN)


def _role_of(text: str) -> Role:
    training, evaluation = naming.TRAINING.search(text), naming.EVALUATION.search(text)
    if bool(training) == bool(evaluation):
        return Role.UNKNOWN
    return Role.TRAINING if training else Role.EVALUATION
