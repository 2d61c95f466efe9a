from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts

_TRAINER_REMEDY = "Turn it off, since the `Trainer` gives it to the loaders of all splits"


def check(facts: Facts) -> Iterator[Report]:
    for tails in facts.dropped_tails():
        first = max(tails, key=lambda tail: (not tail.is_meant, tail.certain))
        drops = "leaves" if first.certain else "can leave"
        option = first.loader.keyword("drop_last")
        is_own = option == "drop_last"
        fix = partial(facts.rewrites.keep_last_batch, tails, facts.configured_loaders)
        yield Report(
            facts.argument_site(first.loader, "drop_last"),
            Severity.ADVICE if first.is_meant else Severity.of(proved=first.certain),
            f"`{option}` {drops} the last samples out of evaluation, so the metric is not that "
            "of the whole set",
            "Turn `drop_last` on for training only" if is_own else _TRAINER_REMEDY,
            [
                *((tail.cause.site, "`drop_last` is turned on here") for tail in tails),
                *((call, "the loader is asked for here") for call in first.loader.site.stack()[1:]),
                (first.evaluation, "it serves evaluation here"),
            ],
            fix if is_own else None,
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
        dplint reports `drop_last` on a validation or test loader, or on its sampler. That includes
        one function or loop that builds the loaders of all splits. The finding is an error if
        `drop_last` is always on and dplint sees the evaluation loop, and otherwise a warning. A
        loader that is named for validation gets a warning, unless a sum over it is divided by the
        length of the dataset. One named `eval` counts as such if its loop computes a loss.

        `dataloader_drop_last` is a warning if the Hugging Face `Trainer` has an `eval_dataset` and
        `compute_metrics`, and advice if it only has the first.

        It is only advice where little is lost or the drop is needed:

        - The loop stops after a fixed number of batches anyway.
        - It is named for validation, and its loop or `validation_step` works out a loss, and
          neither names a score, such as an accuracy, nor collects predictions. That holds whatever
          the loss is divided by, since every epoch's is off by the same factor.
        - It is named for validation, and the same file has a test loader that keeps its tail. If
          that is only by default, a score that picks the best model is still a warning.
        - It is no test loader, its order is random, and its loop computes no accuracy or the like.
        - The dataset draws its samples without the index.
        - The model or the loss shapes a tensor by the batch size of the settings.
        - `drop_last` is turned on only for some kinds of loss.
        - The batch size is a setting, and is 1 in every config.
        - A `DistributedSampler` drops the few samples that it would otherwise pad.
        - A function returns the loader with its dataset, and the caller reads only the dataset.
        - Samples are picked from `loader.dataset`, and nothing passes over the loader.
    """,
    fine="""
        You may drop the last batch of training or calibration data. Nothing is lost if the batch
        size is 1 or that of the whole dataset, if the stream is endless, or if you only take
        batches with `next` or leave the loop after the first. You may also score the tail
        separately, through a `Subset` of `loader.dataset`.

        dplint does not report a `drop_last` setting that the user has to turn on, or code in tests.
    """,
    fix="""
        It turns a plain `True` into `False`. If a training loader gets the same value, the fix
        writes the test that tells the splits apart: the loader's `shuffle`, or `split == "train"`
        for a parameter of the function. It is unsafe, since the model may need full batches.
        There is none if the loop stacks its batches, or reshapes them by the loader's `batch_size`.
    """,
    bad="""
        from torch.utils.data import DataLoader

        test_loader = DataLoader(test_set, batch_size=32, drop_last=True)
    """,
    good="""
        from torch.utils.data import DataLoader

        test_loader = DataLoader(test_set, batch_size=32, drop_last=False)
    """,
    triggers=("loader", "train_dataset", "drop_last"),
    topics=(Topic.OPTIONS,),
    check=check,
)
