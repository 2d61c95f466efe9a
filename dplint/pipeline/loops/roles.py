"""Whether a loop, or a loader by its name, is for training or for evaluation."""

from __future__ import annotations

import enum
import re

import libcst as cst

from dplint.libraries.loops import OPTIMIZERS
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, held_as
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names, callees
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.reach import reach
from dplint.semantics.tree import last_name, receiver, walk, words
from dplint.semantics.values import Site, library_name

_NO_GRADIENTS = re.compile(r"no_grad|inference_mode")


class Role(enum.Enum):
    TRAINING = enum.auto()
    EVALUATION = enum.auto()
    UNKNOWN = enum.auto()


def trains(consumer: Site) -> bool:
    node = consumer.node
    if isinstance(node, cst.Call) and last_name(node) == "run":
        return not hints.EVALUATION.search(words(node.func))
    if without_gradients(consumer):
        return False
    if isinstance(node, cst.For):
        return _updates(consumer.at(node.body))
    if not isinstance(node, cst.Call):
        return False
    return any(_updates(_step_around(stack)) for stack in call_stacks(consumer))


def gathers(consumer: Site) -> bool:
    loops = consumer.scope.loops_around(consumer.node)
    loop = loops[0] if loops and isinstance(consumer.node, cst.Call) else consumer.node
    body = getattr(loop, "body", None)
    nodes = list(walk(body)) if body else []
    calls = (consumer.at(each) for each in nodes if isinstance(each, cst.Call))
    if any(hints.MAY_TRAIN.search(call.name) or is_update(call) for call in calls):
        return False
    is_forwarding = any(isinstance(each, cst.Yield | cst.Return) for each in nodes)
    return not is_forwarding and any(
        isinstance(each, cst.AugAssign) or last_name(each) in ("append", "extend") for each in nodes
    )


def _step_around(stack: list[Site]) -> Site:
    """The innermost loop around a call of `next`, or else the function that makes it."""
    for site in stack:
        for loop in site.scope.loops_around(site.node):
            if any(isinstance(each, cst.Call) and is_update(site.at(each)) for each in walk(loop)):
                return site.at(loop)
    looped = (site.at(loop) for site in stack for loop in site.scope.loops_around(site.node))
    return next(looped, stack[0].at(getattr(stack[0].scope.node, "body", stack[0].node)))


def _updates(region: Site) -> bool:
    if not isinstance(region.node, cst.CSTNode):
        return False
    calls = [region.at(node) for node in walk(region.node) if isinstance(node, cst.Call)]
    if any(is_update(call) and can_run(call) for call in calls):
        return True
    frames = reach((frame for call in calls if can_run(call) for frame in callees(call)), depth=2)
    return any(is_update(c) and can_run(c) for frame in frames for c in frame.calls())


def is_update(call: Site) -> bool:
    owner = receiver(call.node)
    if call.name != "step" or owner is None:
        return bool(hints.UPDATE.search(call.name))
    made = (library_name(each) for each in call.at(owner).evident_values())
    return bool(hints.OPTIMIZER.search(words(owner))) or any(map(OPTIMIZERS.search, made))


def makes_optimizer(call: Site) -> bool:
    is_class = call.name[:1].isupper() and any(map(OPTIMIZERS.search, called_names(call)))
    return is_class or bool(hints.OPTIMIZER.search(call.name))


def without_gradients(site: Site) -> bool:
    for caller in site.stack():
        blocks = (parent for parent, _ in caller.scope.ancestors(caller.node))
        items = (
            words(item) for block in blocks if isinstance(block, cst.With) for item in block.items
        )
        if _NO_GRADIENTS.search(" ".join([*items, *caller.scope.decorators])):
            return True
    return False


def evaluates(consumer: Site) -> bool:
    names = " ".join(site.scope.name for site in consumer.stack()[:2])
    if without_gradients(consumer) or _role_of(names) is Role.EVALUATION:
        return True
    if isinstance(consumer.node, cst.For) and _NO_GRADIENTS.search(words(consumer.node.body)):
        return True
    calls = (consumer.at(n) for n in walk(consumer.node) if isinstance(n, cst.Call))
    updates = list(filter(is_update, calls))
    if updates and not any(map(can_run, updates)):
        return True
    switches = (call for call in consumer.frame.calls() if call.name in ("train", "eval"))
    modes = {call.name == "eval" or call.code().endswith("(False)") for call in switches}
    return modes == {True}


def is_for_other_splits(site: Site) -> bool:
    """A test such as `"train" in split` has failed, and none has picked other training."""
    conditions = conditions_along(site)
    failed = (hints.IS_TRAINING.search(test) for test, holds in conditions if not holds)
    picks = [test for test, holds in conditions if holds and not hints.EVALUATION.search(test)]
    splits = (each[1] or each[2] for each in failed if each)
    return any(all(split not in test.split() for test in picks) for split in splits)


def role_by_name(loader: Loader) -> Role:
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
        clues += [*(_name_of_data(each.value) for each in arguments[:1]), *map(words, strings)]
        clues += [site.scope.name] * (site == loader.site)
    return next((role for role in map(_role_of, clues) if role is not Role.UNKNOWN), Role.UNKNOWN)


def _name_of_data(node: cst.CSTNode) -> str:
    """Python's `eval(name)()` says nothing of evaluation."""
    while isinstance(node, cst.Call):
        if isinstance(node := node.func, cst.Name) and node.value == "eval":
            return ""
    return last_name(node)


def _role_of(text: str) -> Role:
    training, evaluation = hints.TRAINING.search(text), hints.EVALUATION.search(text)
    if bool(training) == bool(evaluation):
        return Role.UNKNOWN
    return Role.TRAINING if training else Role.EVALUATION
