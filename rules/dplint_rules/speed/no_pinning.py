from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity
from dplint_rules.advice import move_batches

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def _remedy(framework: Framework) -> str:
    if framework is Framework.ACCELERATE:
        return (
            "Pass `pin_memory=True`, and give the `Accelerator` "
            "`dataloader_config=DataLoaderConfiguration(non_blocking=True)`"
        )
    if framework.moves_batches:
        return f"Pass `pin_memory=True`, and {move_batches(framework)}"
    return "Pass `pin_memory=True`, and move the batches with `non_blocking=True`"


def check(facts: Facts) -> Iterator[Report]:
    for loader, loop in facts.unpinned_loaders():
        yield Report(
            loader.site,
            Severity.ADVICE,
            "This loader's batches go to a device from memory that is not pinned, so the copy "
            "cannot overlap with computing",
            _remedy(facts.framework_of(loader)),
            [(loop, "the batches go to the device here")],
        )


RULE = Rule(
    code="DPL902",
    name="no-pinning",
    summary="Batches are copied to a GPU from memory that is not pinned.",
    harm="""
        A copy to the GPU can overlap with computing only if it comes from pinned memory. In the
        example program, the loader pins 0 of 8 batches, and 8 of 8 with `pin_memory=True`. What
        that saves depends on your job, so this rule gives advice, and runs only when you select it.

        The example needs no GPU: it tells torch that there is one, and counts the batches that the
        loader asks to pin. It measures no time. On a GPU, a test sees torch pin each batch with the
        option, and none without it.
    """,
    reported="""
        dplint reports a loader whose `pin_memory` is left out or is always false, if a loop over it
        moves something to a device, or if Lightning trains on it.
    """,
    fine="""
        Pinning does not help if the batches stay on the CPU. It cannot work if the dataset runs a
        model or yields device tensors. `auto_dataloader` pins by default.

        dplint does not report a loader whose arguments it cannot see, as with `**options`, or code
        in tests.
    """,
    bad="""
        from torch.utils.data import DataLoader

        for batch in DataLoader(images, batch_size=16):
            model(batch.cuda())
    """,
    good="""
        from torch.utils.data import DataLoader

        for batch in DataLoader(images, batch_size=16, pin_memory=True):
            model(batch.cuda(non_blocking=True))
    """,
    triggers=("loader", "batch_size", "shuffle"),
    only_advice=True,
    check=check,
)
