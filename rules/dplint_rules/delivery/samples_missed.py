from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Rule, Severity, Sighting
from dplint_rules.advice import loader_option

if TYPE_CHECKING:
    from dplint.watching.observations import Observations


def watch(job: Observations) -> Iterator[Sighting]:
    for spent in job.spent_loaders():
        yield Sighting(
            spent.where,
            Severity.WARNING,
            f"The first epoch gave {spent.samples} samples, and the {spent.empty_passes} after it "
            "none",
            "Make a new iterator in each call of `__iter__`, in place of keeping one",
        )
    for seen in job.missed_samples():
        count = f"{seen.missed} of {seen.size} samples"
        if seen.are_the_same:
            message = f"The same {count} were left out in each of {seen.epochs} whole epochs"
        else:
            message = f"A whole epoch left out {count}"
        remedy = "Build the sampler on the loader's own dataset, and let it give every index once"
        if seen.is_tail:
            keep = loader_option(seen.where.framework, "drop_last", False)
            remedy = f"Shuffle, so that the dropped tail changes, or pass {keep}"
        elif seen.promised:
            message += ": the sampler's length is {}, but it gave {} batches".format(*seen.promised)
        severity = Severity.ADVICE if seen.is_slight else Severity.WARNING
        yield Sighting(seen.where, severity, message, remedy)


RULE = Rule(
    code="DPL701",
    name="samples-missed",
    summary="Whole training epochs leave samples out.",
    harm="""
        A sampler that was built on another dataset knows only that dataset's length. In the example
        program, every epoch ends normally after 48 of 64 samples, and the other 16 are never
        trained on.
    """,
    reported="""
        Only `dplint run` reports this. It reports training passes that ran to their end on all
        ranks, and yet left out samples of a map-style dataset. It also reports a loader that gives
        nothing after its first epoch. A stream has to come up empty twice.

        If `drop_last` drops the same samples in every epoch, that is a warning when they are 5% of
        the data or more, and advice when they are fewer.

        A sampler of your own may leave samples out on purpose. It is reported only if the same
        samples are missing in every epoch, and if it either gives fewer batches than its length
        says or repeats other samples in their place. If another rule names the cause, only that
        rule is reported.
    """,
    fine="""
        You may sample with replacement or by weight. You may also choose a part of the data, with a
        subset sampler, a list of indices, or a sampler whose length says how few it gives.
        `drop_last` is fine if it drops different samples each time.

        Evaluation is not judged. Nor is a pass that your loop ends early, or one that is the rest
        of a resumed epoch.
    """,
    watched="""
        It compares the indices that all ranks delivered in each of the first epochs with the
        dataset's length.
    """,
    watch=watch,
)
