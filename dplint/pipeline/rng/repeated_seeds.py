"""Seeds that give every worker, every epoch or every sample the same random numbers."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.pipeline import naming
from dplint.pipeline.datasets import Dataset, datasets_of
from dplint.pipeline.frameworks import workers as known
from dplint.pipeline.loaders import Loader, loader_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.passes import Role, usage_of
from dplint.pipeline.rng.randomness import (
    SEED_CODE,
    Seeding,
    drawn_generator,
    draws_in,
    generators_at,
    global_package,
    packages_seeded_by,
    runs_before,
    seeding_at,
    seedings_in,
)
from dplint.pipeline.rng.seeds import Varies, uses_old_recipe, variation
from dplint.pipeline.workers.streams import frames_run_by, stream_of
from dplint.pipeline.workers.worker_pools import (
    loader_workers,
    readers_of,
    start_functions,
    workers_of,
)
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.calls import evident_callees, reach
from dplint.semantics.conditions import can_run, conditions_along, conditions_at, truth
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, receiver, walk, words
from dplint.semantics.values import Frame, Instance, Library, Site, may_coincide

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_MOST_FILES = 60
_DRAWS_IN_TEXT = {
    "random": re.compile(r"(?<![.\w])random\.(?!seed)\w+\("),
    "numpy": re.compile(r"\b(np|numpy)\.random\.(?!seed|get_state|default_rng|RandomState)\w+\("),
    "torch": re.compile(r"torch\.rand|\bRandom[A-Z]\w+\(|ColorJitter|Augment\w*\("),
}
_APPLIES_TRANSFORM = re.compile(r"(?i)transform|augment|pipeline|process")
_RESTORES = re.compile(r"fork_rng|set_rng_state|set_?state|isolate_rng")
_EPOCH_LOOP = re.compile(r"for\s[^\n]*(?i:epoch)")
_EPOCH = re.compile(r"(?i)epoch")


class Repeat(enum.Enum):
    WORKERS = "in every worker and every epoch"
    EPOCHS = "in every epoch"
    SAMPLES = "for every sample"


class Place(enum.Enum):
    WORKER_START = enum.auto()
    SAMPLE = enum.auto()
    STREAM = enum.auto()
    EPOCH_LOOP = enum.auto()


class RepeatedSeed(NamedTuple):
    """`sites` lead from the first of `seedings` out to the loader, the dataset or the loop."""

    place: Place
    repeat: Repeat
    seedings: list[Seeding]
    sites: list[Site]
    draw: Site | None
    certain: bool
    is_old_recipe: bool = False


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
        and (Varies.BY_WORKER not in varies or _restarts_workers(loader))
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


def _restarts_workers(loader: Loader) -> bool:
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
    paths = {*project.mentioning("__getitem__"), *project.mentioning("__call__")}
    codes = (project.module(path).code for path in sorted(paths)[:_MOST_FILES])
    return any(_DRAWS_IN_TEXT[each].search(code) for code in codes for each in packages)


def may_seed_samples(analysis: Analysis) -> bool:
    code = analysis.module.code
    return bool(SEED_CODE.search(code)) and ("__getitem__" in code or "__iter__" in code)


def seeds_in_dataset(dataset: Dataset) -> Iterator[RepeatedSeed]:
    made = dataset.made
    if not isinstance(made, Instance) or naming.EVALUATION.search(dataset.name):
        return
    code = frames_run_by(dataset)
    scopes = {frame.scope for frame in code}
    seedings = [each for each in seedings_in(code) if can_run(each.call)]
    yield from _seeds_at_first_sample(dataset, seedings, code)
    for seeding in filter(_always_runs, seedings):
        varies = variation(seeding.seed, scopes)
        draws = [] if Varies.OVER_TIME in varies else _draws_after(seeding, seedings, code)
        if not draws:
            continue
        sites = seeding.call.stack()
        if dataset.is_stream:
            if repeat := _stream_repeat(dataset, varies, draws):
                yield RepeatedSeed(Place.STREAM, repeat, [seeding], sites, draws[0], False)
        elif seeding.packages or _is_meant_to_vary(seeding.call, draws):
            certain = bool(seeding.packages) and len(sites) == 1
            yield RepeatedSeed(Place.SAMPLE, Repeat.SAMPLES, [seeding], sites, draws[0], certain)


def _seeds_at_first_sample(
    dataset: Dataset, seedings: list[Seeding], code: list[Frame]
) -> Iterator[RepeatedSeed]:
    """A worker that seeds itself once, behind a flag, stands in for a `worker_init_fn`."""
    scopes = {frame.scope for frame in code}
    once = {each: variation(each.seed, scopes) for each in seedings if _is_behind_flag(each.call)}
    stale = [each for each in once if each.packages and Varies.OVER_TIME not in once[each]]
    for seeding in stale:
        readers, by_worker = readers_of(dataset), Varies.BY_WORKER in once[seeding]
        used = [each for each in readers.loaders if usage_of(each).role is not Role.EVALUATION]
        repeats = any(not by_worker or _restarts_workers(each) for each in used)
        draws = _draws_after(seeding, seedings, code)
        if draws and (repeats or not readers.loaders) and workers_of(readers, dataset.analysis):
            repeat = Repeat.EPOCHS if by_worker else Repeat.WORKERS
            sites = seeding.call.stack()
            yield RepeatedSeed(Place.WORKER_START, repeat, stale, sites, draws[0], False)
            return


def _is_behind_flag(call: Site) -> bool:
    """In a worker, and under a test of an attribute that the same function then sets."""
    scope = call.scope
    tests = [guard.test for guard in scope.guards_of(call.node)]
    flags = (dotted(node) for test in tests for node in walk(test))
    is_once = any(f.startswith(f"{scope.self_name}.") and f in scope.bindings for f in flags)
    return is_once and scope.may_mention(word_pattern("get_worker_info"))


def _is_meant_to_vary(made: Site, draws: list[Site]) -> bool:
    """A helper with a fixed generator, or a fixed order, most often builds a constant."""
    is_entry = made.frame.site is None or made.scope.name in ("__call__", "forward")
    return is_entry and any(each.name not in known.SHUFFLES for each in draws)


def _always_runs(seeding: Seeding) -> bool:
    """A seed behind a test, such as one for evaluation, is set on purpose."""
    stack = seeding.call.stack()
    return all(
        truth(site.at(test)) is outcome and not naming.EVALUATION.search(words(test))
        for site in stack
        for test, outcome in site.scope.guards_of(site.node)
    ) and not any(re.search("cache", " ".join(site.scope.decorators)) for site in stack)


def _draws_after(seeding: Seeding, all_seedings: list[Seeding], code: list[Frame]) -> list[Site]:
    call, found = seeding.call, []
    rivals = [
        e.call for e in all_seedings if e != seeding and set(e.packages) & set(seeding.packages)
    ]
    for draw in filter(can_run, draws_in(code)):
        if seeding.packages:
            is_fed = global_package(draw) in seeding.packages
            is_fed &= not any(
                runs_before(call, each) and runs_before(each, draw) for each in rivals
            )
        elif generator := drawn_generator(draw):
            owner = receiver(call.node)
            is_fed = any(each.site.node is call.node for each in generators_at(generator))
            is_fed |= owner is not None and call.at(owner).code() == generator.code()
        else:
            continue
        is_stepped = draw.stack()[-1].scope.name == "__next__"
        if is_fed and (is_stepped or runs_before(call, draw)):
            found.append(draw)
    return found


def _stream_repeat(dataset: Dataset, varies: Varies, draws: list[Site]) -> Repeat | None:
    stream, readers = stream_of(dataset), readers_of(dataset)
    assert isinstance(dataset.made, Instance)
    if any(usage_of(each).role is Role.EVALUATION for each in readers.loaders):
        return None
    if Varies.BY_WORKER in varies:
        usages = map(usage_of, readers.loaders)
        is_repeated = any(any(repeated_passes(each)) for each in usages)
        return Repeat.EPOCHS if is_repeated and not stream.is_endless else None
    is_split = stream.is_delegated or any(worker_splits(stream.code)) or readers.wrappers
    if is_split or (stream.sources and not stream.is_endless):
        return None
    return Repeat.WORKERS if workers_of(readers, dataset.made.analysis, 2) else None


def seeds_in_epoch_loops(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(_EPOCH_LOOP) if "seed" in analysis.module.code else ():
        for node in frame.scope.all(cst.For) if frame.scope.may_mention(SEED_CODE) else ():
            header = f"{words(node.target)} {words(node.iter)}"
            if _EPOCH.search(header) and "range" in header:
                yield from filter(None, [_seed_in(frame.at(node))])


def _seed_in(loop: Site) -> RepeatedSeed | None:
    body = cst.ensure_type(loop.node, cst.For).body
    calls = [loop.at(node) for node in walk(body) if isinstance(node, cst.Call)]
    helpers = reach((f for c in calls if "seed" in c.name.lower() for f in evident_callees(c)), 2)
    seedings = [*filter(None, map(seeding_at, calls)), *seedings_in(helpers)]
    seedings = [each for each in seedings if "torch" in each.packages]
    if not seedings or loop.scope.may_mention(_RESTORES):
        return None
    scopes = {loop.scope, *(each.call.scope for each in seedings)} - {loop.scope}
    for each in seedings:
        if each.seed is None or varies_with([each.seed], loop):
            return None
        if Varies.OVER_TIME in variation(each.seed, scopes):
            return None
    sites = [
        site
        for site in seedings[0].call.stack()
        if site.scope in scopes or site.scope is loop.scope
    ]
    if conditions_at(sites[-1]) - conditions_at(loop):
        return None
    used = [loop.at(n) for n in walk(body) if isinstance(n, cst.Name | cst.Attribute)]
    walked = [loop.at(n.iter) for n in walk(body) if isinstance(n, cst.For)]
    named = [site for site in used if naming.LOADER.search(site.name)]
    values = (v for site in sources(walked, into_calls=False) for v in site.evident_values())
    loaders = list(filter(None, map(loader_of, [*values, *(v for s in named for v in s.values())])))
    shuffled = [e for e in loaders if e.switches("shuffle") and not e.sites("generator")]
    if shuffled or (named and not loaders):
        draw = shuffled[0].site if shuffled else None
        return RepeatedSeed(
            Place.EPOCH_LOOP, Repeat.EPOCHS, seedings, [*sites, loop], draw, bool(shuffled)
        )
    return None
