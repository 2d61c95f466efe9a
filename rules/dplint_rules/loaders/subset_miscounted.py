from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.subset_miscounts():
        remedy = "Divide by `len(loader.sampler)`"
        # The `sampler` of a prepared loader is a new one, over the whole dataset.
        if facts.framework_of(found.loader) is Framework.ACCELERATE:
            remedy = "Count the samples in the loop, and divide by that"
        yield Report(
            found.division if facts.is_here(found.division) else found.length,
            Severity.of(proved=found.certain),
            "A sum over the sampler's subset is divided by the size of the whole dataset, so the "
            "result is too small",
            remedy,
            [
                (found.length, "this counts the whole dataset"),
                (found.division, "the sum is divided here"),
                (found.sampler, "the loader gives only these samples"),
                (found.loader.site, "the loader is built here"),
            ],
            partial(facts.rewrites.count_by_sampler, found),
        )


RULE = Rule(
    code="DPL604",
    name="subset-miscounted",
    summary="A sum over a subset is divided by the size of the whole dataset.",
    harm="""
        A sampler does not change `loader.dataset`. With a fifth of the data held out by a
        `SubsetRandomSampler`, a perfect model gets an accuracy of 0.2.
    """,
    reported="""
        dplint reports a value that is added up over a loader with a `SubsetRandomSampler`, and then
        divided by `len(loader.dataset)`. It also knows that dataset's length under another name,
        such as an attribute that a base class sets. The finding is an error if the loader always
        has that sampler, and otherwise a warning.
    """,
    fine="""
        The division is right if the loader's dataset is a `Subset` or a part from `random_split`,
        or if the sampler covers all indices. It is also right for a total over all folds or over
        several subsets, and for a count of samples, such as `len(y)` or `(y >= 0).sum()`, which
        gives their share of the whole.

        A `DistributedSampler` is not reported, since its sums are usually added up over the ranks.
    """,
    fix="""
        It divides by `len(loader.sampler)`, which for a loader with no sampler is the size of the
        dataset. That is safe if the result is only shown, or compared with others like it, since
        any further factor may correct it already. There is no fix if a stream or a distributed
        loader comes the same way.
    """,
    bad="""
        from torch.utils.data import DataLoader, SubsetRandomSampler

        loader = DataLoader(dataset, sampler=SubsetRandomSampler(held_out))
        correct = 0
        for x, y in loader:
            correct += (model(x) == y).sum()
        accuracy = correct / len(loader.dataset)
    """,
    good="""
        from torch.utils.data import DataLoader, SubsetRandomSampler

        loader = DataLoader(dataset, sampler=SubsetRandomSampler(held_out))
        correct = 0
        for x, y in loader:
            correct += (model(x) == y).sum()
        accuracy = correct / len(loader.sampler)
    """,
    triggers=(".dataset)", "subsetrandomsampler"),
    check=check,
)
