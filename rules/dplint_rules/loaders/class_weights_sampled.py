from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.sampled_class_weights():
        yield Report(
            found.weights,
            Severity.of(proved=found.certain),
            "The sampler is given one weight for each class, so it draws only the first few "
            "samples of the dataset, one for each weight",
            "Give it one weight for each sample, as in `class_weights[labels]`",
            [
                (found.source, "this has one item for each class"),
                (found.loader, "the sampler's numbers are used as indices here"),
            ],
        )


RULE = Rule(
    code="DPL605",
    name="class-weights-sampled",
    summary="`WeightedRandomSampler` is given a weight for each class and not for each sample.",
    harm="""
        The sampler draws positions in its list of weights and knows nothing of classes. With 2
        classes, 2 of 64 samples are ever drawn, and nothing raises.
    """,
    reported="""
        dplint reports weights that are computed item by item from counts of classes. Those can come
        from `bincount`, `unique`, `Counter`, `value_counts`, `compute_class_weight` or a loop over
        the classes. The finding is an error if what is counted is named like labels, and the
        sampler is seen to reach a loader.

        It is a warning if the counts are known only by a name such as `class_counts`, if they are a
        sum over the rows of the labels, or if the weights are a short list in the code and the
        sampler makes many more draws than the list has items.
    """,
    fine="""
        Weights are fine, whatever their name, if they are indexed by the labels or built in a loop
        over the samples. You may also read the sampler directly, to pick a class or a source.
    """,
    bad="""
        import torch
        from torch.utils.data import DataLoader, WeightedRandomSampler

        weights = 1 / torch.bincount(labels)
        loader = DataLoader(dataset, sampler=WeightedRandomSampler(weights, len(dataset)))
    """,
    good="""
        import torch
        from torch.utils.data import DataLoader, WeightedRandomSampler

        weights = 1 / torch.bincount(labels)
        loader = DataLoader(dataset, sampler=WeightedRandomSampler(weights[labels], len(dataset)))
    """,
    triggers=("weightedrandomsampler",),
    check=check,
)
