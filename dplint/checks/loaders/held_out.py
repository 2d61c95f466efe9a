"""The scenarios in which a loader serves evaluation, also where one call builds every split."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, held_as
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.options.cases import cases, taking
from dplint.pipeline.options.option_cases import call_of
from dplint.pipeline.options.scenarios import (
    ANYWAY,
    TRUE,
    Case,
    Scenario,
    equals,
    passing,
)
from dplint.pipeline.options.settings import branches_to
from dplint.semantics.arguments import argument_values
from dplint.semantics.tree import last_name, walk
from dplint.semantics.values import Constant, Site, constants, is_always, origin


def evaluations_of(usage: Usage) -> Iterator[tuple[Scenario, Site | None]]:
    """The scenarios in which the loader is for evaluation, with the switch that says so."""
    if usage.role is Role.EVALUATION or (usage.role is Role.UNKNOWN and _is_held_out(usage)):
        if not _only_trains(usage) and not _has_other_purpose(usage.loader):
            yield ANYWAY, None
        return
    for selector, is_loop in _selectors(usage.loader):
        if is_loop or usage.role is Role.UNKNOWN:
            yield from ((each.scenario, each.site) for each in _evaluating(selector))


def _is_held_out(usage: Usage) -> bool:
    """Further signs of evaluation, for a loader whose own name and loop give none."""
    loader = usage.loader
    takers = [each.name for each in usage.handovers]
    for call in loader.site.stack()[:2]:
        given = call.scope.parent_of(call.node)
        if isinstance(given, cst.Arg) and given.keyword:
            takers = [given.keyword.value]
    made = [origin(each) for each in loader.values("dataset")]
    return (
        (bool(takers) and all(map(_names_evaluation, takers)))
        or (bool(made) and all(each and _asks_for_held_out(each) for each in made))
        or _is_for_hook(loader)
    )


def _names_evaluation(name: str) -> bool:
    return bool(hints.EVALUATION.search(name)) and not hints.TRAINING.search(name)


def _asks_for_held_out(dataset: Site) -> bool:
    """`MNIST(root, train=False)` or `ImageNet(root, split="val")`."""
    splits = constants(argument_values(dataset, "split"))
    is_named = len(splits) == 1 and hints.EVALUATION_SPLIT.fullmatch(str(splits[0]))
    return bool(is_named) or is_always(argument_values(dataset, "train"), False)


def _is_for_hook(loader: Loader) -> bool:
    """Whether a function such as `val_dataloader` has another one build the loader."""
    names = (call.scope.name for call in loader.site.stack()[1:3])
    return any(hints.LOADER.search(name) and _names_evaluation(name) for name in names)


def _has_other_purpose(loader: Loader) -> bool:
    """Training data is also read without gradients, for statistics or calibration."""
    stack = loader.site.stack()
    if any(hints.CALIBRATION.search(call.scope.name) for call in stack):
        return True
    given = (site for site, is_loop in _selectors(loader) if not is_loop)
    if any({case.value for case in cases(site)} == {Constant("train")} for site in given):
        return True
    names = [
        *(held_as(loader, call) for call in stack),
        *(each.name for each in loader.sites("dataset")),
    ]
    telling = (n for n in names if hints.TRAINING.search(n) or hints.EVALUATION.search(n))
    nearest = next(telling, "")
    return bool(nearest) and not hints.EVALUATION.search(nearest)


def _only_trains(usage: Usage) -> bool:
    """Held-out data that updates something, as in architecture search."""
    loop = usage.training_loop
    if loop is None or len({each.node for each in usage.consumers}) > 1:
        return False
    return not any(call.name in ("eval", "set_grad_enabled") for call in loop.frame.calls())


def _selectors(loader: Loader) -> Iterator[tuple[Site, bool]]:
    """The variables that choose the split: those of loops around the call, and parameters."""
    for call in call_of(loader).stack()[:3]:
        loops = call.scope.loops_around(call.node)
        clauses = (getattr(loop, "for_in", loop) for loop in loops)
        targets = [each.target for each in clauses if isinstance(each, cst.For | cst.CompFor)]
        looped = {last_name(node) for target in targets for node in walk(target)} - {""}
        for name in sorted(looped):
            reads = call.scope.reads.get(name, [])
            inside = (each for each in reads if call.scope.is_inside(each, loops[-1]))
            yield from [(call.at(each), True) for each in inside if _is_read(call.at(each))][:1]
        for parameter in call.scope.all(cst.Param):
            name = parameter.name.value
            is_named = any(
                pattern.fullmatch(name)
                for pattern in (hints.SPLIT_CHOICE, hints.TRAINING_FLAG, hints.EVALUATION_FLAG)
            )
            if is_named or any(
                map(hints.EVALUATION_SPLIT.fullmatch, _compared_with(call.at(parameter)))
            ):
                yield call.at(parameter), False


def _is_read(site: Site) -> bool:
    """The variables of a comprehension are listed among the reads."""
    clauses = (p for p, _ in site.scope.ancestors(site.node) if isinstance(p, cst.CompFor))
    return next(clauses, None) is None


def _evaluating(selector: Site) -> list[Case]:
    name, found = selector.name, cases(selector)
    if hints.TRAINING_FLAG.fullmatch(name) or hints.EVALUATION_FLAG.fullmatch(name):
        flags = passing(found, TRUE._replace(outcome=not hints.TRAINING_FLAG.fullmatch(name)))
        return [each for each in flags if each.value in (None, Constant(True), Constant(False))]
    splits = [each.value.value for each in found if isinstance(each.value, Constant)]
    if any(each.value is None for each in found):
        splits += _compared_with(selector)
    named = (
        each for each in splits if isinstance(each, str) and hints.EVALUATION_SPLIT.fullmatch(each)
    )
    return [case for split in dict.fromkeys(named) for case in passing(found, equals(split))]


def _compared_with(selector: Site) -> list[str]:
    """The splits that the function tells apart. If it knows of training alone, there is another."""
    scope = selector.scope
    users = map(scope.parent_of, scope.reads.get(selector.name, ()))
    tests = (scope.parent_of(e) if isinstance(e, cst.ComparisonTarget) else e for e in users)
    parts = (part for test in tests if isinstance(test, cst.Comparison) for part in walk(test))
    found = [part.raw_value for part in parts if isinstance(part, cst.SimpleString)]
    return ["val"] if found and all(map(hints.TRAINING.search, found)) else found


def around_evaluation(loader: Loader) -> Scenario:
    """What is assumed where the loader gets a name such as `val_loader`.

    A run that trains also validates, so `if mode == "train":` there says nothing of this loader.
    """
    named = (call for call in loader.site.stack() if _names_evaluation(held_as(loader, call)))
    return ANYWAY.union(*(way for call in named for way in taking(branches_to(call))))


def is_training(scenario: Scenario, loader: Loader) -> bool:
    """Whether it assumes `phase == "train"` or `is_train`, or rules out the loader's own split."""
    for subject, test in scenario:
        if not isinstance(subject, str):
            continue
        asks = hints.TRAINING_FLAG.fullmatch(subject) or hints.ASKS_FOR_TRAINING.search(subject)
        named = test.operand if isinstance(test.operand, tuple) else (test.operand,)
        splits = [each for each in named if isinstance(each, str)]
        held_out = [each for each in splits if hints.EVALUATION.search(each)]
        if test.outcome:
            if (asks and test == TRUE) or (
                any(map(hints.TRAINING.search, splits)) and not held_out
            ):
                return True
        elif len(held_out) > 1 or any(_is_named_after(loader, each) for each in held_out):
            return True
    return False


def _is_named_after(loader: Loader, split: str) -> bool:
    """`val` stands for `valid` and `validation` too."""
    names = (held_as(loader, call).lower() for call in loader.site.stack())
    return any(re.search(rf"(?<![a-z]){re.escape(split[:3].lower())}", name) for name in names)
