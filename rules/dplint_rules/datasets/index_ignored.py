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
        is_proved = source != "RANDOM" and not ignored.is_part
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
        Any returning path of `__getitem__`, or of PyG's `get`, that gives stored data chosen by a
        cursor, `pop`, `next` or a fixed key. That includes a single branch, a helper, and an
        index that is overwritten. These are errors. It is a warning if only one element of the
        returned tuple or dict ignores the index.

        A random pick is a warning if it simply stands in for the index. It is advice where it looks
        meant: the length is not that of the data that is drawn from, an option switches the draw
        on, or it is made in a loop or for several items.
    """,
    fine="""
        Synthetic data, abstract methods, a retry with another sample after a failure, and a
        random partner for a sample that was looked up by its index.
    """,
    fix="""
        It replaces a cursor that runs through all samples by the index, and removes the code that
        keeps it. That is safe if `__len__` measures the same cache and nothing relies on the stored
        order. There is no fix if the cache is filled in another order, or if the cursor has another
        use.

        An even random pick among the stored samples becomes the index too, and one in a retry loop
        is kept for the retries. This is always unsafe, and is not offered if the loader does not
        shuffle.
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
        The same samples in the same order for different indices, from every worker or in two
        shuffled epochs. Also, as a warning, two epochs that each pick stored arrays at random.
    """,
    watch=watch,
)
