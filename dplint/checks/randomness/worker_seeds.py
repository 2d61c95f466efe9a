"""A `worker_init_fn` that sets the same seed in every worker, or in every epoch."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import filterfalse
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.launches.opt_ins import is_opt_in
from dplint.pipeline.loops.endless import CUTS, has_endless_pass
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.options.option_cases import option_cases
from dplint.pipeline.options.settings import branches_to
from dplint.pipeline.randomness.draws import (
    Seeding,
    drawn_generator,
    draws_in,
    global_package,
    is_fallback,
    packages_seeded_by,
    seedings_in,
)
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, uses_old_recipe, variation
from dplint.pipeline.workers.worker_lives import persistence
from dplint.pipeline.workers.worker_pools import (
    is_unknown,
    loader_workers,
    program_frames,
)
from dplint.pipeline.workers.worker_starts import start_functions
from dplint.semantics.calls import called_names, evident_callees, is_plainly_named
from dplint.semantics.classes import library_bases, method
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.dependence import earlier_values, sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.values import Constant, Frame, Instance, Library, Site, may_coincide

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def seeds_at_worker_start(loader: Loader) -> Iterator[RepeatedSeed]:
    """The first that repeats, and after it one that also makes the workers draw alike."""
    given, workers = loader.sites("worker_init_fn"), loader_workers(loader)
    if not given or not workers:
        return
    roots = start_functions(loader)
    code = reach(roots)
    if not code.complete:
        return
    scopes, starts = {frame.scope for frame in code}, {frame.scope for frame in roots}
    seedings = [each for each in seedings_in(code) if can_run(each.call)]
    judged = [(each, variation(each.seed, scopes, starts)) for each in seedings]
    for value in loader.values("worker_init_fn"):
        if isinstance(value, Library) and (packages := packages_seeded_by(value.name)):
            judged.append((Seeding(given[0], None, packages), Varies.BY_WORKER))
    fresh = [each for each, varies in judged if Varies.OVER_TIME in varies]
    stale = [
        (each, varies)
        for each, varies in judged
        if each not in fresh
        and _has_effect(each, fresh)
        and (Varies.BY_WORKER not in varies or restarts_workers(loader))
    ]
    if not stale or usage_of(loader).role is Role.EVALUATION:
        return
    first = None
    for seeding, varies in stale:
        by_worker = Varies.BY_WORKER in varies
        if first and by_worker:
            continue
        draw, may_draw = _draw_under(loader, seeding)
        if (draw or (may_draw and not first)) and not _is_overwritten(seeding, loader):
            is_repeated = not by_worker or any(repeated_passes(usage_of(loader)))
            yield RepeatedSeed(
                Place.WORKER_START,
                Repeat.EPOCHS if by_worker else Repeat.WORKERS,
                [each for each, _ in stale],
                [*(s for s in seeding.call.stack() if s.scope in scopes), given[0]],
                draw,
                bool(draw and workers.certain and is_repeated),
                seeding.seed is not None and uses_old_recipe(seeding.seed),
                _is_given_on_request(loader) or (not is_repeated and _is_optional(loader)),
            )
            if not by_worker:
                return
            first = seeding


def _is_given_on_request(loader: Loader) -> bool:
    given = [
        each for each in option_cases(loader, "worker_init_fn") if each.value != Constant(None)
    ]
    return bool(given) and all(is_opt_in(branches_to(each.site, loader.site)) for each in given)


def _is_optional(loader: Loader) -> bool:
    """It is given only to runs that have a seed, and Lightning does not run its epochs."""
    given = (
        site for each in loader.sites("worker_init_fn") for site in [each, *earlier_values(each)]
    )
    tests = (site.at(site.node.test) for site in given if isinstance(site.node, cst.IfExp))
    is_asked = any(hints.HAS_SEED.fullmatch(each.code().replace(" not ", " ")) for each in tests)
    return is_asked and not usage_of(loader).lightning


def _has_effect(seeding: Seeding, fresh: list[Seeding]) -> bool:
    if not seeding.packages:
        return _is_stored(seeding.call)
    conditions = conditions_along(seeding.call)
    rivals = (each for each in fresh if may_coincide(conditions_along(each.call), conditions))
    return bool(set(seeding.packages).difference(*(each.packages for each in rivals)))


def _is_overwritten(seeding: Seeding, loader: Loader) -> bool:
    """Each dataset seeds the same generators anew, when a worker asks for its first sample."""
    datasets = [each for each in datasets_of(loader) if seeding.packages and each.sample_code]
    for dataset in datasets:
        own = (e for e in seedings_in(dataset.sample_code) if is_behind_flag(e.call))
        if set(seeding.packages).difference(*(e.packages for e in own if can_run(e.call))):
            return False
    return bool(datasets)


def is_behind_flag(call: Site) -> bool:
    """In a worker, and under a test of an attribute that the same function then sets."""
    scope = call.scope
    tests = [guard.test for guard in scope.guards_of(call.node)]
    flags = (dotted(node) for test in tests for node in walk(test))
    is_once = any(f.startswith(f"{scope.self_name}.") and f in scope.bindings for f in flags)
    return is_once and not scope.reads_by_word.keys().isdisjoint(known.WORKER_INFO.words)


def _is_stored(call: Site) -> bool:
    """A generator that is put into the worker's dataset, or reseeded there."""
    step = call.scope.step_of(call.node)
    holder = step.targets[0].target if isinstance(step, cst.Assign) else receiver(call.node)
    return isinstance(holder, cst.Attribute) and any(
        s.name == "dataset" for s in sources([call.at(holder.value)])
    )


def restarts_workers(loader: Loader) -> bool:
    if persistence(loader):
        return False
    return not has_endless_pass(loader) or is_cut_into_epochs(loader)


def is_cut_into_epochs(loader: Loader) -> bool:
    """A loop takes some batches again and again, each time from new workers."""
    starts = (each.start for each in repeated_passes(usage_of(loader)))
    return not persistence(loader) and any(each.name in CUTS for each in starts)


def _draw_under(loader: Loader, seeding: Seeding) -> tuple[Site | None, bool]:
    """A draw from the seeded generator in the loader's workers, or whether one may be hidden."""
    datasets = datasets_of(loader)
    collate = loader.collate_frames()
    code = [*(frame for each in datasets for frame in each.sample_code), *reach(collate)]
    for call in filter(can_run, filterfalse(is_fallback, draws_in(code))):
        if global_package(call) in seeding.packages or (
            not seeding.packages and drawn_generator(call)
        ):
            return call, True
    if not seeding.packages:
        return None, True
    calls = (call for frame in code for call in frame.calls())
    is_hidden = not datasets or any(is_unknown(each.made) for each in datasets)
    is_hidden = is_hidden or any(
        hints.TRANSFORM_CALL.search(c.name) and not evident_callees(c) for c in calls
    )
    if "torch" in seeding.packages:
        for site in filter(_is_torch_augmentation, sources(loader.sites("dataset"))):
            return site, True
    return None, is_hidden and _program_draws(loader.analysis, seeding.packages)


def _is_torch_augmentation(site: Site) -> bool:
    is_named = isinstance(site.node, cst.Call) and is_plainly_named(site)
    return is_named and any(map(known.TORCH_AUGMENTATIONS.match, called_names(site)))


def _program_draws(analysis: Analysis, packages: tuple[str, ...]) -> bool:
    """Whether any dataset or transform of the program draws from one of the packages."""
    # A dataset that cannot be seen is often one that nothing imports but a config.
    drawing = program_frames(analysis, *sorted(known.DRAWS), strays=True)
    frames = filter(_may_run_for_samples, drawing)
    draws = filterfalse(is_fallback, draws_in(frames))
    return any(global_package(call) in packages for call in draws)


def _may_run_for_samples(frame: Frame) -> bool:
    """A sampler draws in the main process."""
    made = frame.receiver
    if not isinstance(made, Instance) or any(
        b.endswith("Sampler") for b in library_bases(made.cls)
    ):
        return False
    return any(method(made, name) for name in ("__getitem__", "__iter__", "__call__"))
