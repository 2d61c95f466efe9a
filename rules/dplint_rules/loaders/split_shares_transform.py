from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for shared in facts.shared_settings():
        *earlier, last = shared.settings
        name, subset = last.target.name, last.subset.code()
        if shared.is_ignored:
            message = f"A `Subset` never looks at its `{name}`, so its samples do not get this one"
            remedy = f"Give `{subset}` its own copy of the dataset, and set `{name}` on that"
        else:
            message = (
                f"All subsets of a split wrap one dataset, so this `{name}` applies to training "
                "and evaluation alike"
            )
            remedy = "Give each subset its own dataset, such as a `copy.copy` of this one"
        yield Report(
            last.target,
            Severity.of(proved=shared.certain),
            message,
            remedy,
            [
                *((each.target, "this is overwritten") for each in earlier),
                (shared.split, "the subset is made here"),
            ],
            partial(facts.rewrites.copy_dataset, shared),
            cause=None if shared.is_ignored else shared.split.node,
        )


RULE = Rule(
    code="DPL603",
    name="split-shares-transform",
    summary="A transform that is set through one subset applies to all of them.",
    harm="""
        `random_split` and `Subset` do not copy the dataset, so the transform that is set last
        holds for every subset. If that is the one for evaluation, 0 of 48 training samples are
        augmented.
    """,
    reported="""
        dplint reports code that sets a transform, an augmentation flag or a mode through
        `subset.dataset`, while another subset wraps the same dataset. The same holds if loaders
        split the dataset with `SubsetRandomSampler`, or if the dataset itself is given one
        transform for each subset. The finding is an error if the setting replaces another value,
        and otherwise a warning.

        `subset.transform = ...` is an error too, because nothing reads that attribute.
    """,
    fine="""
        You may set a transform on a subset that you have deep-copied, or pointed at another
        dataset. It is also fine to give all subsets the same value, or to switch the setting before
        each pass.
    """,
    fix="""
        It gives each subset a shallow copy of the dataset before the setting is made. That is safe
        if every subset is assigned its own value, all values give samples of one shape, the
        dataset's class is plain, and nothing else uses or changes the whole dataset.
    """,
    bad="""
        from torch.utils.data import random_split


        def split(images, augment, resize):
            train, val = random_split(images, [0.8, 0.2])
            train.dataset.transform = augment
            val.dataset.transform = resize
            return train, val
    """,
    good="""
        import copy

        from torch.utils.data import random_split


        def split(images, augment, resize):
            train, val = random_split(images, [0.8, 0.2])
            val.dataset = copy.copy(images)
            train.dataset.transform = augment
            val.dataset.transform = resize
            return train, val
    """,
    triggers=("random_split", "subset(", "subset as", "subsetrandomsampler"),
    reports_in=(".dataset.", ".transform ", ".transform=", ".transforms ="),
    check=check,
)
