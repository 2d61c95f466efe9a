"""Loaders that know nothing of ranks, and so give each rank the same samples."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from dplint.libraries.drivers import Framework
from dplint.watching.likeness import same_order
from dplint.watching.loaders import Loader
from dplint.watching.pairs import DDP, pairs_in, used_passes
from dplint.watching.where import Where


@dataclass(frozen=True)
class SharedData:
    where: Where
    ranks: tuple[int, int]
    wrapper: str
    samples: int
    in_order: bool
    is_certain: bool
    is_trial: bool
    splitter: Framework


def undistributed_loaders(teams: list[list[Loader]]) -> Iterator[SharedData]:
    passes = (each for team in teams for each in used_passes(team[0]))
    has_training_data = any(each.is_shuffled or each.shares for each in passes)
    for team in teams:
        yield from _undistributed(team, has_training_data)


def _undistributed(team: list[Loader], has_training_data: bool) -> Iterator[SharedData]:
    for pair in pairs_in(team):
        loader, first, second = pair.loader, pair.first, pair.second
        # With no model to tell by, a loader in order beside a shuffled one is for evaluation.
        is_tried = (
            pair.is_trial and not first.shares and (first.is_shuffled or not has_training_data)
        )
        if loader.about.stream or not (pair.is_training_replicas or is_tried):
            continue
        if pair.loop_shares_work:
            continue
        if first.share:
            continue  # it knows of the ranks, and may repeat samples among them on purpose
        count = same_order(first.order, second.order)
        in_order = count > 0
        # Ranks that were seeded apart read everything in orders of their own on purpose.
        reads_all = not first.about.seeded and pair.overlap >= 0.9 * (first.size or math.inf)
        if (in_order or reads_all) and (same := pair.same_data):
            wrapper = pair.wrapper or "process"
            is_certain = in_order and same == "samples" and wrapper == DDP and not is_tried
            where, samples = loader.where(in_dataset=False), pair.overlap or count
            yield SharedData(
                where, pair.ranks, wrapper, samples, in_order, is_certain, is_tried, loader.splitter
            )
            return
