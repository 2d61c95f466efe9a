from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.augmented_evaluations():
        yield Sighting(
            seen.where,
            Severity.WARNING,
            f"{seen.changed} of {seen.compared} evaluation samples changed between two passes, "
            "since they are made by the same random code as the training samples",
            "Build a second dataset without augmentation, and take the held-out indices from that",
        )


RULE = Rule(
    code="DPL708",
    name="eval-augmented",
    summary="Evaluation samples pass through the training set's random transform.",
    harm="""
        The parts that `random_split` returns share one dataset, and so they share its augmentation.
        In the example program, 3 validation passes over the same weights give 3 different scores,
        so the best checkpoint is picked by noise.
    """,
    reported="""
        Only `dplint run` reports this. It reports a loader of held-out samples that gives different
        contents for the same index in its next pass. The loader must have the same transform
        object, or the same dataset object, as a training loader.
    """,
    fine="""
        Test-time augmentation is fine if it has a transform of its own. So is a dataset that you
        switch to another mode for evaluation. Scoring the training set is not reported, and nor is
        randomness in the collate function.
    """,
    watched="""
        It compares checksums of the first samples of two evaluation passes, and notes whether a
        random generator moved while they were made.
    """,
    watch=watch,
)
