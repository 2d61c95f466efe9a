from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import SPLITTING
from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_samples():
        if seen.after_shuffle:
            continue  # DPL303
        counts = f"{seen.delivered} samples in an epoch, of which {seen.distinct} were distinct"
        if seen.in_order:
            message = f"All ranks drew the same indices in the same order: {counts}"
            remedy = "Let each rank keep its own share of the draw, or seed the draw by rank"
            if seen.where.framework in SPLITTING:  # It would split a rank's own share again.
                remedy = SPLITTING[seen.where.framework]
        else:
            message = f"The shares of the {seen.among} overlap: they delivered {counts}"
            remedy = f"Let all {seen.among} agree on one order before each takes its share of it"
        yield Sighting(seen.where, Severity.WARNING, message, remedy)


RULE = Rule(
    code="DPL702",
    name="samples-repeated",
    summary="Ranks or workers deliver the same samples in one epoch.",
    harm="""
        If each rank shuffles the indices in its own way before it takes its share, the shares
        overlap. In the example program, an epoch of 64 samples on 2 ranks holds only 44 distinct
        ones, and nothing looks wrong on either rank.
    """,
    reported="""
        Only `dplint run` reports this. It reports data-parallel ranks that were meant to take
        different shares, but whose shares overlap by more than a tenth of the epoch. It also
        reports workers or ranks whose parts of a stream overlap, although none of them repeats
        itself.

        If another rule names the cause, only that rule is reported.
    """,
    fine="""
        Samples may repeat on purpose: as padding that evens out the shares, under repeated
        augmentation, in independent draws by weight or with replacement, or within one rank, as
        when you oversample. A stream may resample its shards, or have values that recur by nature.
        Tensor-parallel ranks may read the same data.
    """,
    watched="""
        It compares the indices of each rank. For a stream that is read to its end, it compares
        checksums of all samples, so it misses repeats that were augmented differently.
    """,
    watch=watch,
)
