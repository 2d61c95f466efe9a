from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.uneven_ranks():
        (short, long), (ended, reached) = seen.ranks, seen.batches
        yield Sighting(
            seen.where,
            Severity.ERROR,
            f"Rank {short} ran out of data after {ended} batches, while rank {long} went on to "
            f"batch {reached}, whose step waits for all ranks",
            "Give every rank the same number of batches, or let all stop when the first runs out",
        )


RULE = Rule(
    code="DPL707",
    name="uneven-ranks",
    summary="Data-parallel ranks get different numbers of batches.",
    harm="""
        Each step waits for the gradients of all ranks. In the example program, one rank has 4
        batches and the other has 6. The second rank waits in its fifth step until the timeout, and
        the job dies after 4 of its 6 steps.
    """,
    reported="""
        Only `dplint run` reports this. It reports a rank of a `DistributedDataParallel` or FSDP
        group whose data ended while another rank began a further step. You also get the finding if
        you kill the job while it hangs.
    """,
    fine="""
        The ranks may differ if you use `join()`, or if they vote to end the epoch together. So may
        a loop that counts steps and starts its loader again. Further batches under `no_sync` wait
        for no other rank.
    """,
    watched="""
        At every step, it records how many steps that average gradients each rank has begun, and
        whether that rank's loader has ended.
    """,
    watch=watch,
)
