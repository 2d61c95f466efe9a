"""Samplers that set the same seed for every pass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.checks.randomness.dataset_seeds import (
    draws_after,
    is_changed_from_outside,
    is_unasked,
    trains_again,
)
from dplint.pipeline.data.datasets import has_dataset_base, objects_of
from dplint.pipeline.data.samplers import samplers_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.randomness.draws import SEED_CODE, seedings_in
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.calls import own_frames
from dplint.semantics.control import is_endless
from dplint.semantics.values import Frame, Instance

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def seeds_in_samplers(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(SEED_CODE):
        made = frame.receiver
        if frame.scope.name == "__iter__" and isinstance(made, Instance):
            found = None if has_dataset_base(made.cls) else _fixed_seed(frame)
            if found and _orders_epochs(made):
                yield found


def _fixed_seed(start: Frame) -> RepeatedSeed | None:
    code = own_frames(start)
    seedings, scopes = seedings_in(code), {each.scope for each in code}
    if any(is_endless(loop) for each in scopes for loop in each.all(cst.While)):
        return None
    if any(Varies.OVER_TIME in variation(each.seed, scopes) for each in seedings):
        return None
    for seeding in seedings:
        for draw in draws_after(seeding, seedings, code):
            if is_unasked(seeding, draw, is_stream=True):
                sites = seeding.call.stack()
                return RepeatedSeed(Place.SAMPLER, Repeat.EPOCHS, [seeding], sites, draw, False)
    return None


def _orders_epochs(sampler: Instance) -> bool:
    """One object serves several passes of training. A new one may be given a new seed."""
    objects = (each for each in objects_of(sampler.cls) if not is_changed_from_outside(each))
    given = (loader for each in objects for loader in readers_of(each).loaders)
    loaders = list(filter(samplers_of, given))
    return trains_again(loaders) or any(usage_of(each).lightning for each in loaders)
