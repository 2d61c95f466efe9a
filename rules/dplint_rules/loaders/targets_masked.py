from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.masked_targets():
        if seen.ends:
            message = (
                f"{seen.ends} of the first {seen.rows} samples end in a token that is also the "
                "padding and so is never a target: the model does not learn to stop"
            )
            remedy = "Pad with a token of its own, or mask the labels by the attention mask"
        else:
            message = f"{seen.masked} of the first {seen.rows} samples have no label but -100"
            remedy = "Check the truncation and the masking of prompts, or filter such samples out"
        yield Sighting(seen.where, Severity.WARNING, message, remedy)


RULE = Rule(
    code="DPL606",
    name="targets-masked",
    summary="A language model's labels leave out what it is meant to learn.",
    harm="""
        If you pad with the end token, a collator that masks every padding token also masks the end
        token. In the example program, the end token is a target in 0 of 64 samples, so the model
        never learns to stop. Similarly, a sample whose answer was truncated away has no target at
        all.
    """,
    reported="""
        Only `dplint run` reports this. It looks at training batches that have a `labels` tensor,
        and reports two cases:

        - In 2% of the rows or more, every label is -100.
        - At least half of the rows end in a real token that is also the padding token, and that is
          never a target.
    """,
    fine="""
        Masked-language modelling is not judged. Nor is evaluation, or a batch with several kinds of
        labels.
    """,
    watched="""
        It reads `labels`, `input_ids` and `attention_mask` in the first batches of each worker, and
        keeps only counts.
    """,
    watch=watch,
)
