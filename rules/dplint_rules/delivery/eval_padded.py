from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations

_OWN_SHARE = "`range(rank, len(dataset), world_size)`"
_UNSPLIT = (
    f"Evaluate on one device, or give each rank {_OWN_SHARE} and pass "
    "`use_distributed_sampler=False`, without which that share is split again"
)
_REMEDIES = {
    Framework.ACCELERATE: "Collect the results with `accelerator.gather_for_metrics`",
    Framework.HF_TRAINER: "Score in `compute_metrics`, for which the Trainer drops the repeats",
    Framework.LIGHTNING: _UNSPLIT,
    Framework.FABRIC: _UNSPLIT,
}


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.padded_evaluations():
        yield Sighting(
            seen.where,
            Severity.ADVICE,
            f"{seen.ranks} ranks evaluated {seen.delivered} samples of a set of {seen.size}",
            _REMEDIES.get(
                seen.where.framework, f"Give each rank {_OWN_SHARE}, or drop the repeats"
            ),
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
