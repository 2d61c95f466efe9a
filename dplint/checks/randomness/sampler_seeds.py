"""Samplers that set the same seed for every pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.checks.randomness.dataset_seeds import (
    draws_after,
    is_changed_from_outside,
    is_unasked,
    trains_again,
)
from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset, has_dataset_base, objects_of
from dplint.pipeline.data.samplers import samplers_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.randomness.draws import (
    SEED_CODE,
    Seeding,
    draws_in,
    generators_at,
    given_generator,
    seedings_in,
)
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.arguments import argument_values
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import own_frames
from dplint.semantics.conditions import can_run
from dplint.semantics.control import is_endless
from dplint.semantics.values import Frame, Instance, Site, constants, is_always

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_SEED_CODE = re.compile(f"{SEED_CODE.pattern}|random_state")


def seeds_in_samplers(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(_SEED_CODE):
        made = frame.receiver
        if frame.scope.name == "__iter__" and isinstance(made, Instance):
            is_sampler = not has_dataset_base(made.cls) and _seedings(own_frames(frame))
            for sampler in _objects_by_caller(made) if is_sampler else ():
                # One object may be told to start anew for validation, and another not.
                start = sampler.method("__iter__")
                if start and (found := _fixed_seed(start)) and _orders_epochs(sampler):
                    yield found


def _objects_by_caller(sampler: Instance) -> Iterator[Dataset]:
    for each in objects_of(sampler.cls):
        sites = in_each_context(each.made.site) if each.made.site else ()
        made = [v for site in sites for v in site.values() if isinstance(v, Instance)]
        yield from [Dataset(v) for v in made if v.cls.scope is sampler.cls.scope] or [each]


def _fixed_seed(start: Frame) -> RepeatedSeed | None:
    code = own_frames(start)
    seedings, scopes = _seedings(code), {each.scope for each in code}
    if any(is_endless(loop) for each in scopes for loop in each.all(cst.While)):
        return None
    if any(Varies.OVER_TIME in variation(each.seed, scopes) for each in seedings):
        return None
    for seeding in (each for each in seedings if can_run(each.call)):
        is_draw = seeding.call.name in known.ORDERINGS
        for draw in [seeding.call] if is_draw else draws_after(seeding, seedings, code):
            if is_unasked(seeding, draw, is_stream=True):
                sites = seeding.call.stack()
                return RepeatedSeed(Place.SAMPLER, Repeat.EPOCHS, [seeding], sites, draw, False)
    return None


def _seedings(code: list[Frame]) -> list[Seeding]:
    """With the shuffles that are given a number to seed themselves, unless another follows."""
    shuffles = [each for each in draws_in(code) if _is_shuffle(each)]
    seeded = [Seeding(each, seed, ()) for each in shuffles if (seed := _number_given_to(each))]
    return [*seedings_in(code), *(seeded if len(seeded) == len(shuffles) else ())]


def _is_shuffle(draw: Site) -> bool:
    is_whole = draw.name == "sample" and is_always(argument_values(draw, "frac"), 1)
    return is_whole or draw.name in known.SHUFFLES


def _number_given_to(shuffle: Site) -> Site | None:
    """As to scikit-learn's or pandas' `random_state`, which may also be a generator."""
    given = given_generator(shuffle)
    numbers = constants(given.values()) if given and not generators_at(given) else []
    return given if numbers and None not in numbers else None


def _orders_epochs(sampler: Dataset) -> bool:
    """One object serves several passes of training. A new one may be given a new seed."""
    loaders = list(filter(samplers_of, readers_of(sampler).loaders))
    is_repeated = trains_again(loaders) or any(usage_of(each).lightning for each in loaders)
    return is_repeated and not is_changed_from_outside(sampler)
