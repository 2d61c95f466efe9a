from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for spent in facts.spent_iterators():
        places = (spent.made, spent.consumer, spent.loop, *spent.made.stack())
        for place in list(filter(facts.is_here, places))[:1]:
            remedy = (
                "Make the iterator inside the epoch loop, after calling the `set_epoch` of any "
                "distributed sampler"
            )
            if facts.framework_of(*facts.loaders) in (Framework.ACCELERATE, Framework.FABRIC):
                remedy = "Make the iterator inside the epoch loop"  # They set each pass's epoch.
            if spent.consumer == spent.loop:
                remedy = (
                    "Give Lightning the loaders themselves, which it can pass over again: in place "
                    'of `zip`, as `CombinedLoader(loaders, "min_size")`'
                )
            yield Report(
                place,
                Severity.of(proved=spent.certain),
                "An iterator that is made once is passed over in every epoch, so it is used up "
                "after the first and the others get no batches",
                remedy,
                [
                    (spent.made, "the iterator is made here"),
                    (spent.consumer, "it is used up here"),
                    (spent.loop, "the pass is repeated here"),
                ],
                partial(facts.rewrites.build_in_the_loop, spent),
            )
    for loader in facts.loaders:
        for overlap in facts.overlapping_passes(loader):
            yield Report(
                overlap.second if facts.is_here(overlap.second) else loader.site,
                Severity.of(proved=overlap.certain),
                "A second pass begins over a loader with persistent workers while one is under "
                "way. Both share one iterator, so the first skips or repeats batches",
                "Build a second loader for the second pass",
                [
                    (loader.site, "the loader is built here"),
                    (overlap.first, "the first pass is read here"),
                    (overlap.second, "the second begins here"),
                ],
            )


RULE = Rule(
    code="DPL506",
    name="iterator-exhausted",
    summary="An iterator is used up in the first epoch and passed over again.",
    harm="""
        A loader can be passed over again, but `zip`, `enumerate`, `iter`, `map`, rich's `track`
        and generators cannot. Three epochs get 16, 0 and 0 batches, with no error. A loader with
        persistent workers has one iterator, so a second pass over it resets one that is under way.
    """,
    reported="""
        dplint reports an iterator that can be read only once, if it is made before a loop and every
        round of that loop reads it to its end. The reading may happen in a function that the loop
        calls. It also reports:

        - an iterator of that kind that Lightning's `train_dataloader` returns,
        - a generator that is a loader's sampler, and
        - two passes at once over a loader with persistent workers.

        The finding is a warning if it depends on a branch or a setting, and otherwise an error.
    """,
    fine="""
        You may renew the iterator in the loop, or read it a part at a time with `islice`, `range`,
        `next` or `break`. An endless iterator is never used up, and `tqdm(loader)` can be read
        again.
    """,
    fix="""
        It moves the assignment into the loop, if both are in one function and the iterator has no
        other use. That is safe if it is made of loaders over map-style data alone, and the pass
        takes from no other iterator.
    """,
    bad="""
        from torch.utils.data import DataLoader

        pairs = zip(DataLoader(source, batch_size=16), DataLoader(target, batch_size=16))
        for epoch in range(10):
            for first, second in pairs:
                model(first, second).backward()
    """,
    good="""
        from torch.utils.data import DataLoader

        loaders = DataLoader(source, batch_size=16), DataLoader(target, batch_size=16)
        for epoch in range(10):
            for first, second in zip(*loaders):
                model(first, second).backward()
    """,
    triggers=("loader", "epoch", ".backward("),
    check=check,
)
