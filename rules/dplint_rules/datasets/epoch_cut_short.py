from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


def check(facts: Facts) -> Iterator[Report]:
    for dataset, stop in facts.early_stops():
        cause = "`StopIteration` leaves" if stop.is_raised else "If `next` finds nothing, it stops"
        yield Report(
            facts.first_here(stop.site.stack()) or stop.site,
            Severity.of(proved=stop.is_raised and not facts.may_go_unread(dataset)),
            f"{cause} `{dataset.name}.__getitem__`, and the loader ends the epoch early without "
            "an error",
            "Raise another exception" if stop.is_raised else "Give `next` a default, and check it",
            [(stop.site, "raised here")],
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.cut_epochs():
        after = f"{seen.batches} batches"
        if seen.samples is not None and seen.size is not None:
            after = f"{seen.samples} of {seen.size} samples"
        yield Sighting(
            seen.where,
            Severity.ERROR,
            f"`StopIteration` escaped while a batch was made, and ended the epoch after {after}",
            "Give `next` a default, or raise another error",
        )


RULE = Rule(
    code="DPL206",
    name="epoch-cut-short",
    summary="`StopIteration` can escape from `__getitem__`.",
    harm="""
        The loop over a loader takes `StopIteration` for the end of the data, wherever it was
        raised. One sample that raises it ends the epoch at 8 of 64 samples, with no error.
    """,
    reported="""
        dplint looks at a map-style dataset and at everything that it calls. A `raise StopIteration`
        there is an error, or a warning if other files of the program build loaders and none of
        them is seen to read it. A call of `next` without a default is a warning, if it is made on a
        search or on a stored iterator that has an end, and lies at most a few calls below the
        dataset.
    """,
    fine="""
        It is fine to give `next` a default, to catch the exception, or to use an endless iterator.
        Inside a generator, Python turns the exception into a `RuntimeError`, so it cannot go
        unnoticed.

        dplint also leaves alone `next(iter(mapping))` for a first entry, a search among options
        that the code spells out, a search for the range that holds a number, a search for a fixed
        kind of part in a library's object, and a `StopIteration` for an index past the end,
        also where a helper answers `None` for an index that lies in none of its ranges.
    """,
    bad="""
        from torch.utils.data import Dataset


        class Captions(Dataset):
            def __getitem__(self, index):
                return next(each for each in self.captions if each.image == index)
    """,
    good="""
        from torch.utils.data import Dataset


        class Captions(Dataset):
            def __getitem__(self, index):
                return next((each for each in self.captions if each.image == index), "")
    """,
    triggers=("dataset", "datapipe", "__getitem__"),
    check=check,
    watched="""
        It sees a `StopIteration` that ends an epoch while the sampler still has indices.
    """,
    watch=watch,
)
