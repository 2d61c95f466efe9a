"""Transforms and collate functions that set a fixed global seed before they draw."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.checks.randomness.dataset_seeds import draws_after, is_transforms_own, is_unasked
from dplint.pipeline import hints
from dplint.pipeline.loops.passes import only_evaluates
from dplint.pipeline.randomness.draws import DRAW_CODE, SEED_CODE, seedings_in
from dplint.pipeline.randomness.repeated_seeds import Place, Repeat, RepeatedSeed
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.worker_code import worker_code_with
from dplint.semantics.values import Frame

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def seeds_in_transforms(analysis: Analysis) -> Iterator[RepeatedSeed]:
    for frame in analysis.frames_matching(SEED_CODE):
        if frame.scope.may_mention(DRAW_CODE) and any(map(is_transforms_own, seedings_in([frame]))):
            yield from filter(None, [_fixed_seed(frame)])


def _fixed_seed(function: Frame) -> RepeatedSeed | None:
    for code in worker_code_with([function]):
        dataset = code.dataset
        if only_evaluates(code.readers.loaders) or (
            dataset and (dataset.is_stream or hints.EVALUATION.search(dataset.name))
        ):
            continue
        scopes = {frame.scope for frame in code.frames}
        for frame in (each for each in code.frames if each.scope is function.scope):
            seedings = seedings_in([frame])
            for seeding in filter(is_transforms_own, seedings):
                draws = draws_after(seeding, seedings, [frame])
                draw = next((each for each in draws if is_unasked(seeding, each)), None)
                if draw and Varies.OVER_TIME not in variation(seeding.seed, scopes):
                    sites = [seeding.call]
                    return RepeatedSeed(Place.SAMPLE, Repeat.SAMPLES, [seeding], sites, draw, False)
    return None
