from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for loader in facts.loaders_without_workers():
        yield Report(
            loader.site,
            Severity.ADVICE,
            "This loader has no workers, so the model waits while each batch is loaded",
            "Pass `num_workers`, and keep it if the steps get faster. Each worker needs its own "
            "open files, its own random numbers and its own share of a stream",
        )


RULE = Rule(
    code="DPL901",
    name="no-workers",
    summary="A loader loads every sample in the training process.",
    harm="""
        Loading and computing take turns. Without workers 64 of 64 samples are loaded in the
        training process, and with 2 workers none is. What that saves depends on the cost of a
        sample, so this is advice, and runs only when it is selected.
    """,
    reported="""
        dplint reports a loader whose `num_workers` is left out or is always 0.
    """,
    fine="""
        Tensors and lists that are already in memory need no workers, and nor does MONAI's
        `ThreadDataLoader`. Workers would break a dataset that runs a model or yields device
        tensors.

        dplint does not report a loader whose arguments it cannot see, as with `**options`, or code
        in tests.
    """,
    bad="""
        from torch.utils.data import DataLoader

        loader = DataLoader(images, batch_size=16)
    """,
    good="""
        from torch.utils.data import DataLoader

        loader = DataLoader(images, batch_size=16, num_workers=4)
    """,
    triggers=("loader", "batch_size", "shuffle"),
    only_advice=True,
    check=check,
)
