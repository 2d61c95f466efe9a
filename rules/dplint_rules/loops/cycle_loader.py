from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity
from dplint_rules.advice import endless_batches

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.cycled_loaders():
        framework = facts.framework_of(*found.source.loaders)
        remedy = f"Use {endless_batches(framework)}"
        if framework is Framework.LIGHTNING:  # It cannot split a loader that is wrapped.
            remedy = "Give Lightning the loader itself, and end the training with `max_steps`"
        yield Report(
            found.call,
            Severity.ADVICE if found.is_harmless else Severity.of(proved=found.certain),
            "`itertools.cycle` keeps every batch of the loader's first pass in memory and replays "
            "them, so the data is never shuffled or augmented again",
            remedy,
            [(each.site, "the loader is built here") for each in found.source.loaders[:1]],
            partial(facts.rewrites.repeat_instead_of_cycle, found),
        )


RULE = Rule(
    code="DPL504",
    name="cycle-loader",
    summary="`itertools.cycle` stores a loader's first pass and replays it.",
    harm="""
        `cycle` passes over its argument once and keeps each item. Over a shuffled loader, 3 epochs
        have 1 order, and the same augmentation. The whole epoch stays in memory, and on the GPU if
        the loader puts its batches there, as one that Accelerate has prepared does.
    """,
    reported="""
        dplint reports `itertools.cycle` of a loader. It follows the loader through `iter`,
        `enumerate`, `zip` and progress bars, and sees `cycle` mapped over several loaders. The
        finding is an error if the loader is seen to shuffle. Otherwise it is a warning, as it is if
        only its name says that the object is a loader.

        A cycle that is made anew in every epoch, as in `for ... in zip(cycle(short), long)`,
        shuffles again each time, so it is a warning. It is only advice if that loop evaluates, or
        if the loader shuffles and its dataset is seen to have no augmentation. So is a cycle over
        an unshuffled `TensorDataset`, whose passes are all alike anyway.
    """,
    fine="""
        You may cycle over anything else, such as a list of loaders or `list(loader)`. A `cycle`
        that your project defines is not reported.
    """,
    fix="""
        The fix calls `dplint_runtime.repeat`, which stores nothing and moves a sampler's epoch on.
        With `--no-runtime` it defines a small generator instead.

        It is safe for torch's own loader over map-style data that nothing changes, in a run that
        never resumes. There is no fix for `cycle` of `enumerate` or `zip`.
    """,
    bad="""
        from itertools import cycle
        from torch.utils.data import DataLoader

        batches = cycle(DataLoader(dataset, batch_size=16, shuffle=True))
        for step in range(10_000):
            model(next(batches)).backward()
    """,
    good="""
        from dplint_runtime import repeat
        from torch.utils.data import DataLoader

        batches = repeat(DataLoader(dataset, batch_size=16, shuffle=True))
        for step in range(10_000):
            model(next(batches)).backward()
    """,
    triggers=("cycle",),
    check=check,
)
