from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


def check(facts: Facts) -> Iterator[Report]:
    for dataset, mutation in facts.sample_mutations():
        yield Report(
            facts.first_here(mutation.site.stack()) or mutation.site,
            Severity.of(proved=mutation.certain),
            f"This changes the sample that `{dataset.name}` keeps in "
            f"`{mutation.alias.store.name}`, so each epoch starts from the last one's result",
            "Compute a new object, or copy the sample first",
            [
                (mutation.site, "changed in place here"),
                (mutation.alias.taken, "this is the stored sample, not a copy"),
            ],
            partial(facts.rewrites.spare_sample, mutation),
            cause=mutation.alias.taken.node,
        )
    for dataset, reused in facts.reused_buffers():
        yield Report(
            reused.returned,
            Severity.ADVICE if reused.may_be_batch else Severity.of(proved=reused.certain),
            f"`{dataset.name}` hands out one buffer for every sample, so a batch holds its last "
            "sample over and over",
            "Make a new object for each sample",
            [(reused.written, "overwritten for the next sample here")],
            partial(facts.rewrites.copy_buffer, reused),
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.mutated_stores():
        yield Sighting(
            seen.where,
            Severity.ERROR,
            f"Fetching sample {seen.index} changed its entry in `{seen.store}`, and fetching it "
            f"again changed it further, as with {seen.entries} of the entries that were watched",
            "Copy the sample before changing it",
        )
    for reused in job.reused_buffers():
        yield Sighting(
            reused.where,
            Severity.ERROR,
            f"The {reused.batch_size} samples of each batch shared one object, which the dataset "
            "refills, so they all had the values of the last",
            "Return a new object for each sample",
        )


RULE = Rule(
    code="DPL205",
    name="sample-mutated",
    summary="Per-sample code changes the stored sample in place.",
    harm="""
        Indexing a list, an array or a tensor gives the stored object or a view of it. A change in
        place is then applied again in every epoch: a pixel of 255 that is halved reads 127.5, 63.8
        and 31.9 in three epochs.
    """,
    reported="""
        dplint reports a change that adds up from epoch to epoch, if it is made to data that the
        dataset keeps in memory. Examples are `x /= 255`, `x.mul_(2)`, `tokens.append(eos)`,
        `tokens.reverse()`, a random mask, and `sample["image"] = transform(sample["image"])`. It
        follows the sample through helpers, transforms, views, `from_numpy`, and a `.float()` that
        has nothing to convert. It also reports one buffer that is refilled and handed out for every
        sample.

        The finding is an error if the change always happens, and the loader has either no workers
        or persistent ones. Otherwise it is a warning. Several changes to one sample give one
        finding.
    """,
    fine="""
        You may change a copy, a number, the result of indexing by a list or a mask, or data that
        was just read from a file or another dataset. A change is also fine if it does nothing the
        second time, or if the workers end with the epoch and take it with them. That
        does not excuse windows that overlap, or data that one epoch goes through several times.
        Centring or scaling by a window's own statistics is reported too if the windows overlap.

        A work buffer is not reported, and nor is a list that is rotated, a count of visits, or a
        sign or an order that is flipped at random. dplint takes a store for a work buffer if it
        starts empty, or if per-sample code also empties or overwrites it.

        A stream that yields a list and then clears it gets only advice, unless a loader is seen to
        batch those lists.
    """,
    fix="""
        It turns `x /= 255` into `x = x / 255` and `x.mul_(2)` into `x = x.mul(2)`. That is safe if
        the sample is always scaled by a plain number and then returned, and no other name or reader
        of the stored data could see it. Other forms get a deep copy of the sample or the buffer,
        which is unsafe because it may be slow.
    """,
    bad="""
        import torch
        from torch.utils.data import Dataset


        class Images(Dataset):
            def __init__(self, images):
                self.images = torch.stack(images)

            def __getitem__(self, index):
                image = self.images[index]
                image /= 255
                return image
    """,
    good="""
        import torch
        from torch.utils.data import Dataset


        class Images(Dataset):
            def __init__(self, images):
                self.images = torch.stack(images)

            def __getitem__(self, index):
                return self.images[index] / 255
    """,
    triggers=("dataset", "datapipe", "__getitem__"),
    check=check,
    watched="""
        It sees a stored entry that one fetch changes, and that a later fetch changes further. It
        also sees a batch whose samples are all one object, which is then refilled for the next
        batch.
    """,
    watch=watch,
)
