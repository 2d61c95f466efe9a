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
        The proof runs without a GPU. It tells torch that there is one, and counts the batches
        that the loader asks to pin themselves: 0 of 8, and 8 of 8 with `pin_memory=True`. It pins
        no memory and measures no time. On a GPU, a test sees torch pin each batch with the option
        and none without. That a copy from pinned memory can overlap with computing is not
        measured. This is advice, and runs only when it is selected.
    """,
    reported="""
        A loader whose `pin_memory` is left out or is always false, if a loop over it moves
        something to a device or Lightning trains on it.
    """,
    fine="""
        Arguments that are not known, such as `**options`. Batches that stay on the CPU. Datasets
        that run a model or yield device tensors, which cannot be pinned. `auto_dataloader`, which
        pins by default. Tests.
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
    triggers=("loader",),
    only_advice=True,
    check=check,
)
