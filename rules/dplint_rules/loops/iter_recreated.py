from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity
from dplint_rules.advice import endless_batches

if TYPE_CHECKING:
    from dplint.checks.facts import Facts

_SAME = "so every step gets the same batch and the rest of the data is never read"
_OPEN = (
    "so the steps get the same batch, or with shuffling miss samples, and any workers start again "
    "each time"
)


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.restarts():
        yield Report(
            found.peek.take,
            Severity.of(proved=found.certain),
            "A new pass over the loader begins for each step and gives only its first batch, "
            + (_SAME if found.repeats_one_batch else _OPEN),
            "Call `next` on one iterator that is made before the loop: "
            + endless_batches(facts.framework_of(*found.source.loaders)),
            [
                (found.loop, "the steps are taken here"),
                *((each.site, "the loader is built here") for each in found.source.loaders[:1]),
            ],
            partial(facts.rewrites.keep_one_iterator, found),
        )


RULE = Rule(
    code="DPL505",
    name="iter-recreated",
    summary="A new iterator over a loader is made for every step.",
    harm="""
        `iter(loader)` begins a new pass. Without shuffling, 16 steps of 4 see 4 of 64 samples. With
        shuffling the batches are independent draws, so an epoch's worth of steps misses about a
        third of the data. Workers start again for each step, and what they prefetch is thrown away.
    """,
    reported="""
        dplint reports `next(iter(loader))`, however it is spelled, if it runs in every round of a
        loop that trains, evaluates or collects batches. The call may also be in a getter that the
        loop calls, in `training_step`, or in the fallback for a spent iterator that is never
        renewed.

        The finding is an error if the loader does not shuffle and the batch is seen to update a
        model. Otherwise it is a warning.
    """,
    fine="""
        You may look at one batch during set-up, once an epoch, or every so many steps. You may also
        start again when the iterator runs out. Dicts are not reported, and nor are iterators and
        loaders that keep their place.

        A new iterator does no harm if the loader is built for that step, or if its one batch holds
        all the data. Without workers, dplint also accepts it for a random stream, and for a
        shuffled loader in a loop that does not train.
    """,
    fix="""
        The fix makes one `dplint_runtime.repeat(loader)` before the loop, or with `--no-runtime` a
        small generator. It is safe under the same conditions as the fix of DPL504, if the loader
        also has no workers and has `drop_last=True`. Without `drop_last`, the loop would now meet
        the short batch at the end of a pass. It is unsafe if an optimizer steps on the same batch
        each time, which may be a test that the model can overfit.

        There is no fix for a getter, or for a loop that changes the data as it goes.
    """,
    bad="""
        from torch.utils.data import DataLoader

        loader = DataLoader(dataset, batch_size=16)
        for step in range(10_000):
            batch = next(iter(loader))
            model(batch).backward()
    """,
    good="""
        from dplint_runtime import repeat
        from torch.utils.data import DataLoader

        batches = repeat(DataLoader(dataset, batch_size=16))
        for step in range(10_000):
            batch = next(batches)
            model(batch).backward()
    """,
    triggers=("next(iter(", "next(enumerate(", "__iter__()", ").next()", "= iter(", "loader"),
    check=check,
)
