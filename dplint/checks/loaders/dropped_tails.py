"""Evaluation loaders that leave out their last samples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.loaders.held_out import around_evaluation, evaluations_of, is_training
from dplint.checks.loaders.meant_tails import (
    divides_by_dataset,
    is_for_loss,
    is_meant,
    keeps_tail_for_test,
    only_validates,
    shows_no_score,
)
from dplint.libraries.options import TRAINER_HELD_OUT, TRAINER_METRICS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_in
from dplint.pipeline.data.hf_trainers import Trainer
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.samplers import given_samplers, samplers_of
from dplint.pipeline.launches.entries import configured_values
from dplint.pipeline.loops.passes import Usage, usage_of
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.options.cases import cases, of_choices
from dplint.pipeline.options.namesakes import spread_namesakes, with_namesakes
from dplint.pipeline.options.option_cases import is_in_test, option_cases, scenarios_building
from dplint.pipeline.options.scenarios import (
    ANYWAY,
    TRUE,
    Basis,
    Case,
    Scenario,
    equals,
    passing,
    subjects,
    together,
)
from dplint.semantics.arguments import argument, argument_sites, arguments_of
from dplint.semantics.calls import called_names
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources
from dplint.semantics.flow import Act
from dplint.semantics.tree import walk
from dplint.semantics.values import Constant, Opaque, Site, library_name, origin


class DroppedTail(NamedTuple):
    """`sampler` is the one that drops, if the loader itself does not."""

    loader: Loader
    cause: Case
    sampler: Site | None
    evaluation: Site | None
    certain: bool
    is_shared: bool
    is_meant: bool


def dropped_tails(loader: Loader) -> Iterator[DroppedTail]:
    found = [(case, sampler) for case, sampler in dropping(loader) if not _is_asked_for(case)]
    if not found or any(map(is_in_test, loader.site.stack())):
        return
    usage = usage_of(loader)
    evaluations = list(evaluations_of(usage))
    if not evaluations or _is_never_finished(usage) or _scores_tail_elsewhere(usage):
        return
    built = scenarios_building(loader)
    around = around_evaluation(loader)
    batched = _with_a_tail(option_cases(loader, "batch_size"), loader.sites("batch_size"))
    for scenario, reason in evaluations:
        for case, sampler in found:
            sizes = _sampler_batches(sampler) if sampler else batched
            ways = together([scenario], [case.scenario], built, sizes)
            if not all(is_training(way - around, loader) for way in ways):
                is_used = usage.role is Role.EVALUATION and bool(usage.consumers)
                is_fixed = case.basis is Basis.FIXED and not subjects(case.scenario)
                where = reason or next(iter(usage.consumers), None)
                validates = only_validates(usage, scenario)
                is_miscounted = divides_by_dataset(usage)
                certain = is_used and is_fixed and (is_miscounted or not validates)
                meant = is_meant(usage, sampler) or is_for_loss(case) or _has_single_samples(loader)
                if validates and not meant:
                    is_watched = not is_miscounted and keeps_tail_for_test(usage)
                    meant = is_watched or shows_no_score(usage)
                yield DroppedTail(loader, case, sampler, where, certain, bool(reason), meant)


def dropped_by_trainer(trainer: Trainer) -> Iterator[DroppedTail]:
    """Without a function for metrics, its evaluation only averages the loss."""
    found = [case for case, _ in dropping(trainer) if not _is_asked_for(case)]
    if found and trainer.is_given(TRAINER_HELD_OUT) and not is_in_test(trainer.site):
        is_meant = not trainer.is_given(TRAINER_METRICS)
        yield DroppedTail(trainer, found[0], None, trainer.site, False, True, is_meant)


def _has_single_samples(loader: Loader) -> bool:
    """Whether the batch size is a setting, and 1 in every config that has it."""
    sizes = option_cases(loader, "batch_size")
    if any(each.basis not in (Basis.SETTING, Basis.DEFAULT) for each in sizes):
        return False
    given = [configured_values(each.site) for each in sizes if each.basis is Basis.SETTING]
    return bool(given) and all(each == {1} for each in given)


def _with_a_tail(sizes: list[Case], written: list[Site]) -> list[Scenario]:
    """Batches of one sample leave nothing over, and nor does one batch of them all."""
    found = passing([each for each in sizes if each.value != Constant(None)], equals(1).negated())
    lengths = [c for c in found if c.site.name == "len" and not hints.DEVICE.search(c.site.code())]
    parts = sources(written, into_calls=False, skip=lambda node: isinstance(node, cst.Arg))
    is_scaled = lengths and any(isinstance(each.node, cst.BinaryOperation) for each in parts)
    return [each.scenario for each in found if is_scaled or each not in lengths]


def _sampler_batches(sampler: Site) -> list[Scenario]:
    position = 1 if libraries.BATCH_SAMPLERS.has_any(called_names(sampler)) else None
    written = argument_sites(sampler, "batch_size", position)
    sizes = [case for each in written for case in cases(each)]
    return _with_a_tail(sizes, written) if written else [ANYWAY]


def dropping(loader: Loader) -> list[tuple[Case, Site | None]]:
    """The ways in which `drop_last` is on, for the loader or for one of its samplers."""
    found: list[tuple[Case, Site | None]] = []
    if loader.sites("drop_last"):
        given = with_namesakes(option_cases(loader, "drop_last"))
    else:
        given = spread_namesakes(loader, "drop_last")
    found += ((case, None) for case in passing(given, TRUE))
    for sampler in [*samplers_of(loader), *given_samplers(loader)]:
        made = origin(sampler)
        if made is None or (isinstance(sampler, Opaque) and not sampler.name):
            continue
        is_batcher = libraries.BATCH_SAMPLERS.made(library_name(sampler))
        choices = argument(arguments_of(made), "drop_last", 2 if is_batcher else None)
        if any(isinstance(source, Site) for source, _ in choices):
            chosen = [
                case.scenario
                for name in ("sampler", "batch_sampler")
                for case in option_cases(loader, name)
                if case.value and origin(case.value) == made
            ]
            given = passing(with_namesakes(of_choices(choices, made)), TRUE)
            found += ((each, made) for case in given for each in case.under(chosen))
    return [each for each in dict.fromkeys(found) if each[0].basis is not Basis.UNKNOWN]


def _is_asked_for(case: Case) -> bool:
    """A `drop_last` setting that is handed through does what its user asks."""
    return case.basis is not Basis.DEFAULT and any(
        map(hints.ASKS_TO_DROP.search, subjects(case.scenario))
    )


def _is_never_finished(usage: Usage) -> bool:
    """A loader that is only asked for single batches, or whose stream is endless, has no last."""
    if usage.consumers and all(map(_takes_one_batch, usage.consumers)):
        return True
    streams = (each for each in datasets_in(usage.loader.values("dataset")) if each.is_stream)
    scopes = (frame.scope for stream in streams for frame in stream.generators[:1])
    return any(
        is_endless(loop) and not any(isinstance(n, cst.Break | cst.Return) for n in walk(loop))
        for scope in scopes
        for loop in scope.all(cst.While)
    )


def _takes_one_batch(consumer: Site) -> bool:
    """By `next`, or in a loop that ends with its first round."""
    loop, scope = consumer.node, consumer.scope
    if not isinstance(loop, cst.For):
        return consumer.name in ("next", "__next__")
    last = loop.body.body[-1]
    end = last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last
    skips = (each for each in walk(loop.body) if isinstance(each, cst.Continue))
    return isinstance(end, cst.Break | cst.Return) and not any(
        scope.loops_around(each)[0] is loop for each in skips
    )


def _scores_tail_elsewhere(usage: Usage) -> bool:
    """Whether a `Subset` is made of `loader.dataset`."""
    touched = (site for act, site in usage.uses if act is Act.TOUCHED and site.name == "dataset")
    return any(
        site in sources(argument_sites(call, "dataset", 0), into_calls=False)
        for site in touched
        for call in site.frame.calls()
        if call.name in libraries.SUBSETS.words and libraries.SUBSETS.has_any(called_names(call))
    )
