"""A `worker_init_fn` that sets the same seed in every worker, or in every epoch."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import libcst as cst

from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.randomness.draws import (
    Seeding,
    drawn_generator,
    draws_in,
    global_package,
    packages_seeded_by,
    seedings_in,
)
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, uses_old_recipe, variation
from dplint.pipeline.workers.streams import stream_of
from dplint.pipeline.workers.worker_pools import (
    loader_workers,
    start_functions,
)
from dplint.semantics import limits
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import receiver
from dplint.semantics.values import Instance, Library, Site, may_coincide

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_DRAWS_IN_TEXT = {
    "random": re.compile(r"(?<![.\w])random\.(?!seed)\w+\("),
    "numpy": re.compile(r"\b(np|numpy)\.random\.(?!seed|get_state|default_rng|RandomState)\w+\("),
    "torch": re.compile(r"torch\.rand|\bRandom[A-Z]\w+\(|ColorJitter|Augment\w*\("),
}
_APPLIES_TRANSFORM = re.compile(r"(?i)transform|augment|pipeline|process")


def seeds_at_worker_start(loader: Loader) -> RepeatedSeed | None:
    given, workers = loader.sites("worker_init_fn"), loader_workers(loader)
    if not given or not workers:
        return None
    roots = start_functions(loader)
    code = list(reach(roots))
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
        return None
    for seeding, varies in stale:
        draw, may_draw = _draw_under(loader, seeding)
        if draw or may_draw:
            by_worker = Varies.BY_WORKER in varies
            is_repeated = not by_worker or any(repeated_passes(usage_of(loader)))
            return RepeatedSeed(
                Place.WORKER_START,
                Repeat.EPOCHS if by_worker else Repeat.WORKERS,
                [each for each, _ in stale],
                [*(s for s in seeding.call.stack() if s.scope in scopes), given[0]],
                draw,
                bool(draw and workers.certain and is_repeated),
                seeding.seed is not None and uses_old_recipe(seeding.seed),
            )
    return None


def _has_effect(seeding: Seeding, fresh: list[Seeding]) -> bool:
    if not seeding.packages:
        return _is_stored(seeding.call)
    conditions = conditions_along(seeding.call)
    rivals = (each for each in fresh if may_coincide(conditions_along(each.call), conditions))
    return bool(set(seeding.packages).difference(*(each.packages for each in rivals)))


def _is_stored(call: Site) -> bool:
    """A generator that is put into the worker's dataset, or reseeded there."""
    step = call.scope.step_of(call.node)
    holder = step.targets[0].target if isinstance(step, cst.Assign) else receiver(call.node)
    return isinstance(holder, cst.Attribute) and any(
        s.name == "dataset" for s in sources([call.at(holder.value)])
    )


def restarts_workers(loader: Loader) -> bool:
    if any(each.site != loader.site for each in loader.switches("persistent_workers")):
        return False
    if isinstance(loader.made, Instance) and re.search(
        r"(?i)infinite|multiepoch|repeat", loader.site.name
    ):
        return False
    samplers = (
        site.name
        for name in ("sampler", "batch_sampler")
        for site in sources(loader.sites(name), into_calls=False)
    )
    if any(re.search(r"(?i)infinite|endless|iteration", name) for name in samplers):
        return False
    return not any(each.is_stream and stream_of(each).is_endless for each in datasets_of(loader))


def _draw_under(loader: Loader, seeding: Seeding) -> tuple[Site | None, bool]:
    """A draw from the seeded generator in the loader's workers, or whether one may be hidden."""
    datasets = datasets_of(loader)
    collate = loader.collate_frames()
    code = [*(frame for each in datasets for frame in each.sample_code), *reach(collate)]
    for call in filter(can_run, draws_in(code)):
        if global_package(call) in seeding.packages or (
            not seeding.packages and drawn_generator(call)
        ):
            return call, True
    if not seeding.packages:
        return None, True
    calls = (call for frame in code for call in frame.calls())
    is_hidden = not datasets or any(
        not isinstance(d.made, Instance) and not d.made.name for d in datasets
    )
    is_hidden = is_hidden or any(
        _APPLIES_TRANSFORM.search(c.name) and not evident_callees(c) for c in calls
    )
    if "torch" in seeding.packages:
        for site in sources(loader.sites("dataset")):
            if isinstance(site.node, cst.Call) and _DRAWS_IN_TEXT["torch"].match(f"{site.name}("):
                return site, True
    return None, is_hidden and _project_draws(loader.analysis, seeding.packages)


def _project_draws(analysis: Analysis, packages: tuple[str, ...]) -> bool:
    """Whether a file with a dataset or a transform draws from one of the packages."""
    project = analysis.project
    paths = {*analysis.mentioning("__getitem__"), *analysis.mentioning("__call__")}
    codes = (project.module(path).code for path in sorted(paths)[: limits.FILES])
    return any(_DRAWS_IN_TEXT[each].search(code) for code in codes for each in packages)
