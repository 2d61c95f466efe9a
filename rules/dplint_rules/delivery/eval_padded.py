from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.padded_evaluations():
        remedy = "Give each rank `range(rank, len(dataset), world_size)`, or drop the repeats"
        if seen.where.framework is Framework.ACCELERATE:
            remedy = "Collect the results with `accelerator.gather_for_metrics`"
        yield Sighting(
            seen.where,
            Severity.ADVICE,
            f"{seen.ranks} ranks evaluated {seen.delivered} samples of a set of {seen.size}",
            remedy,
        )


RULE = Rule(
    code="DPL706",
    name="eval-padded",
    summary="Ranks pad an evaluation set with repeated samples.",
    harm="""
        A `DistributedSampler` gives each rank the same number of samples, by repeating some. 2
        ranks score 10 samples of a set of 9, so the metric depends on the number of ranks.
    """,
    reported="""
        Only `dplint run` reports this. A whole evaluation pass whose ranks together deliver a few
        samples more than the dataset has. It is advice, since the job may drop the repeats later.
    """,
    fine="""
        Accelerate's `gather_for_metrics`, which drops them. A set that divides evenly. Each rank
        scoring all of the set.
    """,
    only_advice=True,
    watched="""
        The number of samples that all ranks delivered, against the dataset's length.
    """,
    watch=watch,
)
