"""Epoch loops that set the same seed in every round."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.randomness.draws import SEED_CODE, seeding_at, seedings_in
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import conditions_at
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.reach import reach
from dplint.semantics.tree import walk, words
from dplint.semantics.values import Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def seeds_in_epoch_loops(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(SEED_CODE):
        for loop in map(frame.at, frame.scope.all(cst.For)):
            if "range" in words(cst.ensure_type(loop.node, cst.For).iter):
                yield from filter(None, [_seed_in(loop)])


def _counts_epochs(loop: Site, calls: list[Site], loaders: list[Loader]) -> bool:
    """Each round trains the same model for one pass. A loop over trials makes a new model."""
    node = cst.ensure_type(loop.node, cst.For)
    header = f"{words(node.target)} {words(node.iter)}"
    if hints.EPOCH_LOOP.search(header) or hints.TRIAL_LOOP.search(header):
        return bool(hints.EPOCH_LOOP.search(header))
    passes = filter(None, (usage_of(each).training_loop for each in loaders))
    around = (each.scope.loops_around(each.node) for each in passes if each.is_inside(loop))
    made = (value for call in calls for value in call.evident_values())
    return any(each[0] is node for each in around) and not any(map(is_model, made))


def _seed_in(loop: Site) -> RepeatedSeed | None:
    body = cst.ensure_type(loop.node, cst.For).body
    calls = [loop.at(node) for node in walk(body) if isinstance(node, cst.Call)]
    helpers = reach(
        (f for c in calls if SEED_CODE.search(c.name.lower()) for f in evident_callees(c)), 2
    )
    seedings = [*filter(None, map(seeding_at, calls)), *seedings_in(helpers)]
    seedings = [each for each in seedings if "torch" in each.packages]
    if not seedings or any(call.name in known.RESTORES for call in loop.frame.calls()):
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
    named = [site for site in used if hints.LOADER.search(site.name)]
    values = (v for site in sources(walked, into_calls=False) for v in site.evident_values())
    loaders = list(filter(None, map(loader_of, [*values, *(v for s in named for v in s.values())])))
    shuffled = [e for e in loaders if e.switches("shuffle") and not e.sites("generator")]
    if (shuffled or (named and not loaders)) and _counts_epochs(loop, calls, loaders):
        draw = shuffled[0].site if shuffled else None
        return RepeatedSeed(
            Place.EPOCH_LOOP, Repeat.EPOCHS, seedings, [*sites, loop], draw, bool(shuffled)
        )
    return None
