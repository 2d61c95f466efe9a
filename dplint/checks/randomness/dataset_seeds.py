"""Datasets that set the same seed for every sample, or for every pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.checks.randomness.worker_seeds import (
    is_behind_flag,
    is_cut_into_epochs,
    restarts_workers,
)
from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import change_through
from dplint.pipeline.data.touches import touches_of
from dplint.pipeline.loops.passes import only_evaluates, usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.randomness.draws import (
    SEED_CODE,
    Seeding,
    drawn_generator,
    draws_in,
    generators_at,
    given_generator,
    global_package,
    runs_before,
    seedings_in,
)
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.streams import frames_run_by, stream_of
from dplint.pipeline.workers.worker_pools import (
    readers_of,
    workers_of,
)
from dplint.pipeline.workers.worker_shares import has_own_share
from dplint.pipeline.workers.worker_starts import start_code, takes_dataset
from dplint.semantics.conditions import can_run, conditions_along, conditions_of, truth
from dplint.semantics.control import Guard
from dplint.semantics.dependence import sources
from dplint.semantics.flow import Act
from dplint.semantics.names import free_reads
from dplint.semantics.tree import assigned_by, dotted, receiver, walk
from dplint.semantics.values import Frame, Instance, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def may_seed_samples(analysis: Analysis) -> bool:
    return bool(SEED_CODE.search(analysis.module.code))


def seeds_in_dataset(dataset: Dataset) -> Iterator[RepeatedSeed]:
    made = dataset.made
    if not isinstance(made, Instance) or hints.EVALUATION.search(dataset.name):
        return
    code = frames_run_by(dataset)
    scopes = {frame.scope for frame in code}
    seedings = [each for each in seedings_in(code) if can_run(each.call)]
    yield from _seeds_at_first_sample(dataset, seedings, code)
    for seeding in seedings:
        if not dataset.is_stream and is_transforms_own(seeding):
            continue
        varies = variation(seeding.seed, scopes)
        # The workers of a stream differ only by their seeds, so the epoch does not part them.
        is_fresh = Varies.OVER_TIME in varies and not (
            dataset.is_stream and varies is Varies.OVER_TIME
        )
        draws = [] if is_fresh else draws_after(seeding, seedings, code)
        draws = [e for e in draws if is_unasked(seeding, e, is_stream=dataset.is_stream)]
        if not draws:
            continue
        sites = seeding.call.stack()
        if dataset.is_stream:
            if repeat := _stream_repeat(dataset, varies, draws):
                yield RepeatedSeed(Place.STREAM, repeat, [seeding], sites, draws[0], False)
        elif only_evaluates(readers_of(dataset).loaders):
            continue
        elif seeding.packages or _is_meant_to_vary(seeding.call, draws):
            certain = bool(seeding.packages) and len(sites) == 1 and not _open_tests(seeding)
            yield RepeatedSeed(Place.SAMPLE, Repeat.SAMPLES, [seeding], sites, draws[0], certain)


def _seeds_at_first_sample(
    dataset: Dataset, seedings: list[Seeding], code: list[Frame]
) -> Iterator[RepeatedSeed]:
    """A worker that seeds itself once, behind a flag, stands in for a `worker_init_fn`."""
    scopes = {frame.scope for frame in code}
    once = {each: variation(each.seed, scopes) for each in seedings if is_behind_flag(each.call)}
    stale = [each for each in once if each.packages and Varies.OVER_TIME not in once[each]]
    for seeding in stale:
        readers, by_worker = readers_of(dataset), Varies.BY_WORKER in once[seeding]
        used = [each for each in readers.loaders if usage_of(each).role is not Role.EVALUATION]
        repeats = any(not by_worker or restarts_workers(each) for each in used)
        draws = draws_after(seeding, seedings, code)
        if draws and (repeats or not readers.loaders) and workers_of(readers, dataset.analysis):
            repeat = Repeat.EPOCHS if by_worker else Repeat.WORKERS
            sites = seeding.call.stack()
            yield RepeatedSeed(Place.WORKER_START, repeat, stale, sites, draws[0], False)
            return


def _is_meant_to_vary(made: Site, draws: list[Site]) -> bool:
    """A helper with a fixed generator, or a fixed order, most often builds a constant."""
    is_entry = made.frame.site is None or made.scope.name in ("__call__", "forward")
    return is_entry and any(each.name not in known.SHUFFLES for each in draws)


def is_transforms_own(seeding: Seeding) -> bool:
    """A transform or a collate function both seeds and draws, and so answers for it by itself."""
    frame = seeding.call.frame
    if not seeding.packages or not hints.SAMPLE_FUNCTION.search(frame.scope.name):
        return False
    return any(global_package(each) in seeding.packages for each in draws_in([frame]))


def is_unasked(seeding: Seeding, draw: Site, *, is_stream: bool = False) -> bool:
    """A seed behind a test is set on purpose, unless the test is whether to draw at all."""
    stack = seeding.call.stack()
    guards = (guard for site in stack for guard in site.scope.guards_of(site.node))
    if any(hints.EVALUATION.search(text) and holds for text, holds in conditions_of(guards)):
        return False
    tests = (e for e in _open_tests(seeding) if not (is_stream and _tests_seed(e.test, seeding)))
    for text, holds in conditions_of(tests):
        is_usual = holds or hints.EVALUATION.search(text) or re.search(" [<>]=? ", text)
        if not is_usual or hints.ASKS_TO_REPEAT.search(text):
            return False
        if (text, holds) not in conditions_along(draw):
            return False
    return not any("cache" in name for site in stack for name in site.scope.decorators)


def _open_tests(seeding: Seeding) -> list[Guard]:
    return [
        guard
        for site in seeding.call.stack()
        for guard in site.scope.guards_of(site.node)
        if truth(site.at(guard.test)) is not guard.outcome
    ]


def _tests_seed(test: cst.CSTNode, seeding: Seeding) -> bool:
    """`if self.seed is not None`. Whoever gives a stream a seed wants no copies of it."""
    tested = dotted(test.left) if isinstance(test, cst.Comparison) else ""
    return bool(tested and seeding.seed and tested in map(dotted, walk(seeding.seed.node)))


def draws_after(seeding: Seeding, all_seedings: list[Seeding], code: list[Frame]) -> list[Site]:
    call, found = seeding.call, []
    rivals = [
        e.call for e in all_seedings if e != seeding and set(e.packages) & set(seeding.packages)
    ]
    for draw in filter(can_run, draws_in(code)):
        if seeding.packages:
            is_fed = global_package(draw) in seeding.packages or _is_given_result(draw, call)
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


def _is_given_result(draw: Site, seeding: Site) -> bool:
    """`torch.manual_seed` returns the global generator."""
    given, held = given_generator(draw), assigned_by(seeding.scope.parent_of(seeding.node))
    return bool(given and held and given.code() == seeding.at(held).code())


def _stream_repeat(dataset: Dataset, varies: Varies, draws: list[Site]) -> Repeat | None:
    stream, readers = stream_of(dataset), readers_of(dataset)
    assert isinstance(dataset.made, Instance)
    if any(usage_of(each).role is Role.EVALUATION for each in readers.loaders):
        return None
    if Varies.BY_WORKER in varies:
        if stream.is_endless:
            return Repeat.EPOCHS if any(map(is_cut_into_epochs, readers.loaders)) else None
        usages = map(usage_of, readers.loaders)
        return Repeat.EPOCHS if any(any(repeated_passes(each)) for each in usages) else None
    if varies is Varies.NEVER and not stream.is_endless and trains_again(readers.loaders):
        return None if is_changed_from_outside(dataset) else Repeat.EPOCHS
    is_split = stream.reads_stream or has_own_share(stream.code) or readers.wrappers
    if is_split or (stream.sources and not stream.is_endless):
        return None
    if any(map(takes_dataset, start_code(readers, dataset.analysis))):
        return None
    scopes = {frame.scope for frame in stream.code}
    rivals = (each for each in seedings_in(stream.code) if _may_pick(each, draws))
    others = (variation(each.seed, scopes) for each in rivals)
    if any(each & (Varies.BY_WORKER | Varies.BY_CHANCE) for each in others):
        return None
    return Repeat.WORKERS if workers_of(readers, dataset.made.analysis, 2) else None


def _may_pick(seeding: Seeding, fixed: list[Site]) -> bool:
    """False for a local generator that is idle, or only alters what the `fixed` draws pick."""
    call, scope = seeding.call, seeding.call.scope
    held = assigned_by(scope.parent_of(call.node))
    if seeding.packages or not isinstance(held, cst.Name):
        return True
    reads = [*map(call.at, scope.reads.get(held.value, ())), *free_reads(held.value, call.frame)]
    if reads and not any(map(_picks, fixed)):
        return True
    members = (each.at(each.scope.parent_of(each.node) or each.node) for each in reads)
    uses = (each.at(each.scope.parent_of(each.node) or each.node) for each in members)
    return any(
        type(each.node) is not cst.Call or each.name not in known.DRAWS or _picks(each)
        for each in uses
    )


def _picks(draw: Site) -> bool:
    """It chooses among items, or gives a key."""
    keys = (draw.at(each.value) for each in draw.scope.all(cst.Index))
    return draw.name in known.ORDERINGS or draw in sources(keys, into_calls=False)


def is_changed_from_outside(owner: Dataset) -> bool:
    """An assignment such as `sampler.seed = epoch` is not among the object's own."""
    uses = (use for each in readers_of(owner).loaders for use in usage_of(each).uses)
    held = (site for act, site in uses if act is Act.TOUCHED)
    return any(map(change_through, (*touches_of(owner), *held)))


def trains_again(loaders: list[Loader]) -> bool:
    """An epoch loop passes over one of them, and does not build it anew."""
    for usage in map(usage_of, loaders):
        passes = repeated_passes(usage) if usage.training_loop else ()
        loops = (each.loop for each in passes if usage.may_train_from(each.start))
        built = usage.loader.site.stack()
        if any(not any(site.is_inside(loop) for site in built) for loop in loops):
            return True
    return False
