from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.memory_copies():
        yield Sighting(
            seen.where,
            Severity.WARNING,
            f"Workers gained {seen.copied} MiB of private memory in one pass by reading "
            f"`{seen.store}`, which holds about {seen.held} MiB of Python objects",
            "Keep the data in NumPy arrays or tensors, or pickled in one buffer",
        )


RULE = Rule(
    code="DPL208",
    name="worker-memory-copy",
    summary="Forked workers copy a dataset of Python objects by reading it.",
    harm="""
        Reading a Python object changes its reference count, so a forked worker copies each page of
        memory that it reads. In the example program, each of 2 workers gains more than 20 MiB in
        one epoch from a list of 6,000 annotations. With millions of annotations, the machine runs
        out of memory.
    """,
    reported="""
        Only `dplint run` reports this. It reports a dataset that holds 32 MiB or more of Python
        objects, if its workers together gain at least 48 MiB of private memory in one pass. The
        gain must also be at least a quarter of the size of those objects.
    """,
    fine="""
        Data in arrays, tensors, Arrow tables or one buffer is not copied. Small datasets and
        loaders without workers are not reported.
    """,
    watched="""
        It reads each worker's private memory from `/proc/self/smaps_rollup`, so it works only on
        Linux. It estimates the size of the objects from a few entries.
    """,
    watch=watch,
)
