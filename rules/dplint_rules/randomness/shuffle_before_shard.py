from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations

_REMEDY = (
    "Take the share first and shuffle that, or shuffle with a seed that all workers have, "
    "such as `random.Random(seed + epoch)`"
)


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.early_shuffles():
        yield Report(
            facts.nearest_here([*found.shuffle.stack(), *found.split.stack()]),
            Severity.of(proved=found.workers.certain),
            "Each worker shuffles in its own way before it takes its share, so the shares overlap: "
            "some samples repeat and others are never seen",
            _REMEDY,
            [
                (found.shuffle, "the order is drawn here"),
                (found.split, "the share is taken here"),
                (found.workers.site, "the workers are started here"),
            ],
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_samples():
        if seen.after_shuffle:
            yield Sighting(
                seen.where,
                Severity.ERROR,
                f"The {seen.among} shuffled with different random numbers, and their shares "
                f"overlap: {seen.distinct} of {seen.delivered} samples in an epoch were distinct",
                _REMEDY.replace("workers", seen.among),
            )


RULE = Rule(
    code="DPL303",
    name="shuffle-before-shard",
    summary="Workers shuffle a stream differently, and then split it by position.",
    harm="""
        torch gives every worker a different seed. Shares of different orders overlap: with 4
        workers, an epoch holds 46 of 64 samples.
    """,
    reported="""
        dplint reports a stream that is shuffled differently in each worker, and then split by a
        slice, `islice`, `%` or `shard`. The shuffles differ if the generator is a global one, has
        no seed, or is seeded by worker. The finding is an error if a loader is seen to have 2 or
        more workers, and otherwise a warning.
    """,
    fine="""
        You may shuffle after the split. You may shuffle before it with a seed that all workers
        share, or with a generator that was made before they started. The order does not matter if
        you split by a key of each item, or if an endless stream draws its share again and again.
    """,
    bad="""
        import random

        from torch.utils.data import IterableDataset, get_worker_info


        class Files(IterableDataset):
            def __iter__(self):
                info = get_worker_info()
                random.shuffle(self.paths)
                yield from self.paths[info.id :: info.num_workers]
    """,
    good="""
        import random

        from torch.utils.data import IterableDataset, get_worker_info


        class Files(IterableDataset):
            def __iter__(self):
                info = get_worker_info()
                share = self.paths[info.id :: info.num_workers]
                random.shuffle(share)
                yield from share
    """,
    triggers=("__iter__",),
    check=check,
    watched="""
        It sees workers or ranks that draw from differently seeded generators at the start of a
        stream, and whose samples overlap by the end of it.
    """,
    watch=watch,
)
