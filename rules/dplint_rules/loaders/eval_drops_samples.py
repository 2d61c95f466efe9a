from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for tails in facts.dropped_tails():
        first = max(tails, key=lambda tail: tail.certain)
        drops = "leaves" if first.certain else "can leave"
        yield Report(
            facts.argument_site(first.loader, "drop_last"),
            Severity.of(proved=first.certain),
            f"`drop_last` {drops} the last samples out of evaluation, so the metric is not that "
            "of the whole set",
            "Turn `drop_last` on for training only",
            [
                *((tail.cause.site, "`drop_last` is turned on here") for tail in tails),
                *((call, "the loader is asked for here") for call in first.loader.site.stack()[1:]),
                (first.evaluation, "it serves evaluation here"),
            ],
            partial(facts.rewrites.keep_last_batch, tails, facts.configured_loaders),
            cause=first.cause.site.node,
        )


RULE = Rule(
    code="DPL602",
    name="eval-drops-samples",
    summary="An evaluation loader drops its last batch.",
    harm="""
        The metric leaves out up to a batch of samples, and so changes with the batch size. With
        100 test samples in batches of 32, 96 are scored.
    """,
    reported="""
        `drop_last` on a validation or test loader or on its sampler, also where one function or
        loop builds the loaders of all splits. It is an error if `drop_last` is always on and the
        evaluation loop is in sight, and otherwise a warning.
    """,
    fine="""
        Training and calibration data. A batch size of 1, or of the whole dataset. An endless
        stream, or a loader from which batches are only taken with `next`. A tail that is scored
        apart, through a `Subset` of `loader.dataset`. A `drop_last` setting that the user must turn
        on. Tests.
    """,
    fix="""
        It turns a plain `True` into `False`, unless a training loader gets the same value. It is
        unsafe, since the model may need full batches.
    """,
    bad="""
        from torch.utils.data import DataLoader

        test_loader = DataLoader(test_set, batch_size=32, drop_last=True)
    """,
    good="""
        from torch.utils.data import DataLoader

        test_loader = DataLoader(test_set, batch_size=32, drop_last=False)
    """,
    triggers=("loader", "drop_last"),
    topics=(Topic.OPTIONS,),
    check=check,
)
