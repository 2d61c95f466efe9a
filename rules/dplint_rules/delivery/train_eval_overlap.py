from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.leaks():
        message = f"{seen.common} of {seen.evaluated} evaluation samples"
        if seen.across_restart:
            message += " were trained on before the checkpoint that was loaded"
            remedy = "Split with a generator that has a fixed seed, or save the split's indices"
        elif seen.by_content:
            message += " are equal to samples that were trained on"
            remedy = "Split the stored samples, and look each up by its index alone"
        else:
            message += " were trained on"
            remedy = "Split once, and give each loader one part of that split"
        yield Sighting(seen.where, Severity.WARNING, message, remedy)


RULE = Rule(
    code="DPL704",
    name="train-eval-overlap",
    summary="A model is evaluated on samples that it was trained on.",
    harm="""
        Two calls of `random_split` give two different splits. The example program takes its
        training set from one and its validation set from the other. It has trained on 12 of its 16
        validation samples, so its score is too good.
    """,
    reported="""
        Only `dplint run` reports this, in three cases:

        - Some of an evaluation loader's samples were trained on, and others were not. Training on
          any rank counts, and so does training before a checkpoint that was loaded.
        - A subset is named for validation or testing, but the whole of its dataset is trained on.
        - The indices were kept apart, but the dataset gives the same samples for both sets.
    """,
    fine="""
        You may score the training set, a part of it, or all of the data. The folds of a
        cross-validation are fine if each has its own optimizer. Samples that are constant, or that
        vary little, are not judged by their contents.
    """,
    watched="""
        It follows each index to the stored sample, through `Subset`, `ConcatDataset` and the
        selections of `datasets`. Between unrelated datasets it compares checksums instead, provided
        that they are streams, or are so small that every sample has a checksum.
    """,
    watch=watch,
)
