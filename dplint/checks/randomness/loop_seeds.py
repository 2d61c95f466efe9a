"""Epoch loops that set the same seed in every round."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.libraries.samples import EPOCH_HOOKS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.samplers import samplers_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.repetition import runs_again
from dplint.pipeline.loops.roles import Role, trains
from dplint.pipeline.randomness.draws import (
    SEED_CODE,
    Seeding,
    draws_in,
    global_package,
    seeding_at,
    seedings_in,
)
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.worker_lives import may_persist
from dplint.pipeline.workers.worker_pools import loader_workers
from dplint.semantics.arguments import argument_sites, given_to, passed_sites
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names, evident_callees, setup_frames
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.reach import reach
from dplint.semantics.tree import receiver, walk, words
from dplint.semantics.values import Instance, Opaque, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def seeds_in_epoch_loops(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(SEED_CODE):
        calls = (each for each in frame.calls() if SEED_CODE.search(each.name.lower()))
        for call in calls:
            if frame.scope.name in EPOCH_HOOKS:
                yield from _seed_in_hook(call)
            found = (_seed_in(loop, route) for loop, route in _loops_over(call))
            yield from filter(None, [next(filter(None, found), None)])


def _loops_over(call: Site) -> Iterator[tuple[Site, list[Site]]]:
    """The loops that make the call in every round, each with the calls that lead there."""
    scope = call.scope
    # A function that walks batches may be one epoch's. Others are not worth a search.
    is_searched = scope.is_function and scope.all(cst.For) and not scope.loops_around(call.node)
    for stack in call_stacks(call, 1) if is_searched else [[call]]:
        for length, site in enumerate(stack, 1):
            loops = map(site.at, site.scope.loops_around(site.node))
            yield from ((e, stack[:length]) for e in loops if not _tests(site) - conditions_at(e))
            if _tests(site):
                break


def _tests(site: Site) -> set[tuple[str, bool]]:
    """Whoever gives a seed, and so passes `if seed is not None`, still wants epochs to differ."""
    return {each for each in conditions_at(site) if not hints.HAS_SEED.fullmatch(each[0])}


def _seedings_by(call: Site) -> list[Seeding]:
    own = seeding_at(call)
    found = [own] if own else seedings_in(reach(evident_callees(call), 2))
    return [
        each for each in found if "torch" in each.packages or (each is own and not each.packages)
    ]


def _is_fixed(seeding: Seeding, route: list[Site]) -> bool:
    scopes = {each.scope for each in seeding.call.stack()} - {each.scope for each in route}
    is_restored = any(call.name in known.RESTORES for each in route for call in each.frame.calls())
    return not is_restored and Varies.OVER_TIME not in variation(seeding.seed, scopes)


def _seed_in_hook(call: Site) -> Iterator[RepeatedSeed]:
    seedings = [each for each in _seedings_by(call) if each.packages]
    if seedings and not _tests(call) and all(_is_fixed(each, [call]) for each in seedings):
        yield RepeatedSeed(Place.EPOCH_HOOK, Repeat.EPOCHS, seedings, [call], None, False)


def _counts_epochs(loop: Site, calls: list[Site], loaders: list[Loader]) -> bool:
    """Each round trains the same model for one pass. A loop over trials makes a new model."""
    node = loop.node
    parts = (getattr(node, each) for each in ("target", "iter", "test") if hasattr(node, each))
    header = " ".join(map(words, parts))
    if hints.EPOCH_LOOP.search(header) or hints.TRIAL_LOOP.search(header):
        return bool(hints.EPOCH_LOOP.search(header))
    passes = (each for loader in loaders for each in usage_of(loader).consumers if trains(each))
    around = ([n for s in each.stack() for n in s.scope.loops_around(s.node)] for each in passes)
    made = (value for call in calls for value in call.evident_values())
    return any(each and each[0] is node for each in around) and not any(map(is_model, made))


def _counts(loop: Site) -> bool:
    if not isinstance(loop.node, cst.For):
        return isinstance(loop.node, cst.While)
    walked = sources([loop.at(loop.node.iter)], into_calls=False, skip=_is_bound)
    return any(each.name in known.COUNTERS for each in walked) and runs_again(loop)


def _is_bound(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Attribute | cst.Subscript | cst.BinaryOperation)


def _seed_in(loop: Site, route: list[Site]) -> RepeatedSeed | None:
    seedings = _seedings_by(route[0]) if _counts(loop) and all(map(can_run, route)) else []
    if not seedings or not all(_is_fixed(each, route) for each in seedings):
        return None
    body = list(walk(getattr(loop.node, "body", loop.node)))
    calls = [loop.at(node) for node in body if isinstance(node, cst.Call)]
    # Of several seeds in a round, any may be the last.
    others = (e for c in calls if SEED_CODE.search(c.name.lower()) for e in _seedings_by(c))
    rivals = [each for each in others if each.packages == seedings[0].packages]
    if any(not each.seed or varies_with([each.seed], loop) for each in (*seedings, *rivals)):
        return None
    used = (loop.at(n) for n in body if isinstance(n, cst.Name | cst.Attribute))
    named = [site for site in used if hints.LOADER.search(site.name)]
    walked = [loop.at(n.iter) for n in body if isinstance(n, cst.For)]
    if route[1:]:
        walked += given_to(route[-1])
        calls += route[0].frame.calls()
    values = (v for site in sources(walked, into_calls=False) for v in site.evident_values())
    loaders = list(filter(None, map(loader_of, [*values, *(v for s in named for v in s.values())])))
    shuffled = [each for each in loaders if _is_ordered_by(each, seedings[0])]
    trained = [each for each in named if not hints.EVALUATION.search(each.name)]
    is_hidden = bool(trained and not loaders and seedings[0].packages)
    drawn = (_draw_in_workers(each) for each in loaders if seedings[0].packages)
    draw = shuffled[0].site if shuffled else next(filter(None, drawn), None)
    if not (draw or is_hidden) or not _counts_epochs(loop, calls, loaders):
        return None
    inner = seedings[0].call.stack()
    sites = [*inner[: inner.index(route[0])], *route, loop]
    certain = bool(shuffled) and len(route) == 1
    return RepeatedSeed(Place.EPOCH_LOOP, Repeat.EPOCHS, seedings, sites, draw, certain)


def _draw_in_workers(loader: Loader) -> Site | None:
    """New workers take their seeds from torch's generator, and seed the other packages too."""
    if loader.sites("generator") or loader.sites("worker_init_fn") or may_persist(loader):
        return None
    if not loader_workers(loader) or not usage_of(loader).training_loop:
        return None
    datasets = datasets_of(loader)
    code = [frame for each in datasets for frame in each.sample_code]
    if seedings_in(code):
        return None
    own = filter(global_package, filter(can_run, draws_in(code)))
    return next(chain(own, *map(_random_transforms, datasets)), None)


def _random_transforms(dataset: Dataset) -> Iterator[Site]:
    """A library's, which the dataset is given or makes for itself."""
    made = dataset.made
    own = [*setup_frames(made), *dataset.sample_code] if isinstance(made, Instance) else []
    for site in chain(
        (c for f in own for c in f.calls()), sources(passed_sites(dataset.arguments))
    ):
        is_named = site.name in known.RANDOM_TRANSFORMS.words and isinstance(site.node, cst.Call)
        if is_named and known.RANDOM_TRANSFORMS.has_any(called_names(site)) and can_run(site):
            yield site


def _is_ordered_by(loader: Loader, seeding: Seeding) -> bool:
    given = [loader.sites("generator")] if loader.switches("shuffle") else []
    samplers = (each for each in samplers_of(loader) if isinstance(each, Opaque))
    given += (
        argument_sites(each.site, "generator")
        for each in samplers
        if libraries.RANDOM_SAMPLERS.made(each.name)
    )
    if not given or usage_of(loader).role is Role.EVALUATION:
        return False
    if seeding.packages:
        return not all(given)
    owner = seeding.call.at(receiver(seeding.call.node) or seeding.call.node)
    made = {*owner.values(), *seeding.call.values()}
    return any(made.intersection(site.values()) for each in given for site in each)
