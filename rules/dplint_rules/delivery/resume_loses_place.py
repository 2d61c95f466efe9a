from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.watching.observations import Observations

_STATEFUL = "a loader that has a `state_dict`, such as `auto_dataloader` or `StatefulDataLoader`"
_REMEDIES = {
    Framework.LIGHTNING: f"Use {_STATEFUL}, which Lightning saves, or save at the ends of epochs",
    Framework.ACCELERATE: "Set the loader's epoch and read the rest of it through "
    "`accelerator.skip_first_batches`, with `use_seedable_sampler=True`",
    Framework.HF_TRAINER: "Leave `ignore_data_skip` off, and let the order follow from the epoch",
}


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.lost_places():
        saved = f"The checkpoint was saved after {seen.saved_at} batches"
        messages = {
            "restarts": f"{saved}, and the resumed job trained on {seen.count} of them again",
            "skips": f"{saved}, and the resumed job skipped {seen.count} more",
            "reshuffles": f"{saved}, and the resumed job went on in another order: {seen.count} "
            f"of {seen.of} samples that followed had been trained on in that epoch",
            "stays short": f"The resumed epoch rightly skipped {seen.saved_at} batches, but so did "
            f"the next, which gave {seen.count} of {seen.of} samples",
        }
        remedy = f"Restore the order and skip the batches that were done, or use {_STATEFUL}"
        remedy = _REMEDIES.get(seen.where.framework, remedy)
        if seen.how == "stays short":
            remedy = "Apply the offset to the first pass only"
        yield Sighting(seen.where, Severity.WARNING, messages[seen.how], remedy)


RULE = Rule(
    code="DPL705",
    name="resume-loses-place",
    summary="After a checkpoint is loaded, the data replays or skips.",
    harm="""
        A checkpoint holds the step count, but a new loader starts from its first batch. The example
        program is stopped halfway through an epoch and resumed for the other half. It trains on 32
        of 64 samples, twice.
    """,
    reported="""
        Only `dplint run` reports this. It reports a job that resumes from a checkpoint saved in the
        middle of an epoch, and then does one of these:

        - It starts that epoch again.
        - It draws a new order, which repeats samples that were already done.
        - It skips more batches than were done.
        - It skips the right number of batches, but does so in later epochs too.

        A job counts as resuming if it restores an optimizer, or if a counter in its next checkpoint
        goes on from the loaded one.
    """,
    fine="""
        It is fine to resume at the end of an epoch, to load weights for fine-tuning, or to roll
        back within a running job. A sampler that draws with replacement, or that never ends, may
        draw anew.

        The position may be off by up to 2 batches, since a framework may have read that far ahead.
        A job that resumes with another batch size or another number of ranks is not judged.
    """,
    watched="""
        It notes where each training loader stood at the last 32 calls of `torch.save`, and compares
        that with the first batches that are trained on after `torch.load`. Lightning, Accelerate
        and the Hugging Face Trainer also save through `torch.save`. The save and the load must
        happen in one run, or in runs with the same `--events` folder.
    """,
    watch=watch,
)
