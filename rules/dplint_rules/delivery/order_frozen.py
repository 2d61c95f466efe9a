from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting
from dplint_rules.advice import each_epoch

if TYPE_CHECKING:
    from dplint.watching.observations import Observations

_SHUFFLE = "Let the sampler shuffle, or pass `shuffle=True` to a loader that has none"


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.frozen_orders():
        message = f"All {seen.epochs} training epochs had the same shuffled order"
        remedy = "Shuffle anew at the start of each pass, with a seed that includes the epoch"
        if not seen.was_shuffled:
            message = f"All {seen.epochs} training epochs had the same order, with no shuffle"
            remedy = "Shuffle the stream" if seen.is_stream else _SHUFFLE
        elif seen.told is not None:
            message += f", since the stream was at epoch {seen.told} in each"
            remedy = f"Call the dataset's `set_epoch(epoch)` {each_epoch(seen.where.framework)}"
        severity = Severity.WARNING if seen.was_shuffled else Severity.ADVICE
        yield Sighting(seen.where, severity, message, remedy)


RULE = Rule(
    code="DPL703",
    name="order-frozen",
    summary="Every training epoch has the same order.",
    harm="""
        A sampler that shuffles once, in its constructor, looks shuffled in any one epoch. But in
        the example program 3 epochs have 1 order, so each sample always meets the same others in
        its batch.
    """,
    reported="""
        Only `dplint run` reports this. It warns when successive training epochs all repeat an order
        that a sampler, a batch sampler or a stream had shuffled. That includes a shuffled Hugging
        Face stream whose `set_epoch` is never called.

        If the order was never shuffled, the finding is advice. A distributed sampler that is not
        told the epoch is reported as DPL402 instead.
    """,
    fine="""
        Evaluation may repeat its order. A job with one epoch or one batch is not judged, and nor is
        one with so few batches that a new shuffle may well give the same order. Epochs that train
        different optimizers are not compared.
    """,
    watched="""
        It compares the first 1,024 indices of each epoch, or checksums of a stream's first samples.
        The order counts as shuffled if the sampler or the stream has `shuffle=True`, or has code
        that shuffles.
    """,
    watch=watch,
)
