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
        A `DistributedSampler` repeats some samples, so that each rank gets the same number. In the
        example program, 2 ranks score 10 samples of a set of 9, so the metric depends on the number
        of ranks.
    """,
    reported="""
        Only `dplint run` reports this. It reports a whole evaluation pass in which the ranks
        together deliver a few more samples than the dataset has. The finding is advice, because
        your job may drop the repeats later.
    """,
    fine="""
        Nothing is reported if the set divides evenly among the ranks, if each rank scores all of
        it, or if you collect the results with Accelerate's `gather_for_metrics`, which drops the
        repeats.
    """,
    only_advice=True,
    watched="""
        It compares the number of samples that all ranks delivered with the dataset's length.
    """,
    watch=watch,
)
