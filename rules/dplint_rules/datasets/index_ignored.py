from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_LOSSES = {
    "CURSOR": "picks the sample with a cursor and not by `{index}`, so shuffling has no effect, "
    "splits leak into each other, and each worker serves the same samples",
    "QUEUE": "takes the next item and not the one at `{index}`, so shuffling has no effect, "
    "splits leak into each other, and each worker serves the same samples",
    "RANDOM": "picks the sample at random and not by `{index}`, so an epoch repeats some samples "
    "and misses about a third, and splits by index leak into each other",
    "FIXED": "does not use the `{index}` that it is given, so every index gives the same sample",
}


def check(facts: Facts) -> Iterator[Report]:
    for dataset, ignored in facts.ignored_indices():
        source, index = ignored.source.name, ignored.parameter.name
        remedy = f"Look the sample up by `{index}`"
        if source != "FIXED":
            remedy += (
                ", and leave the order to the sampler; a true stream is an `IterableDataset` that "
                "gives each worker its share"
            )
        message = f"`{dataset.name}` {_LOSSES[source].format(index=index)}"
        if ignored.is_part:
            message = (
                f"`{dataset.name}` picks this part of the sample without `{index}`, so it does not "
                "go with the parts that use it"
            )
        is_proved = source != "RANDOM" and not ignored.is_part and not facts.may_go_unread(dataset)
        yield Report(
            ignored.pick if facts.is_here(ignored.pick) else ignored.returned,
            Severity.ADVICE if ignored.is_meant else Severity.of(proved=is_proved),
            message,
            remedy,
            [
                (ignored.pick, "the sample is picked here"),
                (ignored.cause, "drawn here" if source == "RANDOM" else "the cursor moves here"),
                (ignored.parameter, "the index that the loader asks for"),
            ],
            partial(facts.rewrites.use_index, ignored, dataset),
            cause=(ignored.parameter.node, source),
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.ignored_indices():
        if seen.shown_by == "workers":
            evidence = f"{job.named('Workers', seen.workers)} returned the same samples"
            counts = f"{seen.asked} indices gave {seen.distinct} distinct samples"
            message = f"{evidence} for different indices: {counts}"
        elif seen.shown_by == "epochs":
            message = (
                f"Two epochs asked for {seen.asked} indices in different orders and got the same "
                "samples in the same order"
            )
        else:
            message = (
                f"{seen.asked} indices gave {seen.distinct} distinct samples, which came under "
                "other indices in the next epoch, as when they are picked at random"
            )
        severity = Severity.of(proved=seen.shown_by != "picks")
        yield Sighting(seen.where, severity, message, "Return the sample that the index names")


RULE = Rule(
    code="DPL201",
    name="index-ignored",
    summary="`__getitem__` returns a sample that does not depend on its index.",
    harm="""
        Samplers, `Subset` and `random_split` choose samples by index, so a dataset that ignores
        it defeats them all. Each worker also has its own copy of a cursor: with 4 workers an
        epoch over 64 samples holds 16 of them, four times each.
    """,
    reported="""
        It is an error if `__getitem__`, or PyG's `get`, returns stored data that it chose by a
        cursor, by `pop` or `next`, or by a fixed key. That also holds if only one branch does so,
        if a helper does it, or if the index is overwritten first. It is a warning if only one
        element of the returned tuple or dict ignores the index. A dataset that stands in for an
        endless stream, with a length such as `int(1e10)`, gets only advice, and so does the branch
        of a wrapper that is given a stream. A dataset that calls `next` is advice too if it reads
        an `IterableDataset` and is not seen to have several workers, or if its loaders have
        neither workers nor a shuffle. So is a class that reads on in turn, if it has no dataset
        among its bases and no loader in sight. The finding is at most a warning if other files of
        the program build loaders, and none of them is seen to read it.

        A random pick is a warning if it simply stands in for the index. It is only advice if it
        looks intended, which it does when:

        - the dataset's length is not that of the data that it draws from,
        - the class is named as a replay buffer,
        - an option switches the draw on, or
        - the draw is made in a loop, or for several items.
    """,
    fine="""
        A dataset may make up its data. It may retry with another sample after a failure, or pick a
        random partner for the sample that it looked up by index. Abstract methods are not reported.
    """,
    fix="""
        If a cursor runs through all samples, the fix uses the index in its place and removes the
        code that keeps the cursor. That is safe if `__len__` measures the same cache, its samples
        have one shape, and one loader with no sampler reads it. There is no fix if the cache is
        filled in another order, or if the cursor has another use.

        If the dataset picks evenly at random among its samples, the fix uses the index too. In a
        retry loop it keeps the random pick for the retries. This fix is always unsafe, and it is
        offered only if the loader shuffles.
    """,
    bad="""
        from torch.utils.data import Dataset


        class Cached(Dataset):
            def __getitem__(self, index):
                sample = self.cache[self.cursor]
                self.cursor += 1
                return sample
    """,
    good="""
        from torch.utils.data import Dataset


        class Cached(Dataset):
            def __getitem__(self, index):
                return self.cache[index]
    """,
    triggers=("dataset", "datapipe", "__getitem__"),
    check=check,
    watched="""
        It sees different indices that give the same samples in the same order, either in every
        worker or in two shuffled epochs. It also warns if two epochs each pick stored arrays at
        random.
    """,
    watch=watch,
)
