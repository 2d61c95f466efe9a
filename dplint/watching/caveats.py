"""What a run could not show, since a report without findings would otherwise look clean."""

from __future__ import annotations

from pathlib import Path

from dplint.watching import records
from dplint.watching.job import Job

_UNWRITABLE_MARK = "unwritable"
_WHY_NO_EVENTS = (
    " The job may have ended before it loaded torch, or run in a container or under `python -I` or"
    " `python -E`, where the probe cannot enter."
)
NOT_FULLY_CHECKED = "There are no findings, but the job was not fully checked."


def blind_spots(job: Job, events: Path) -> list[str]:
    """Why no findings would not mean a clean run."""
    causes = [fault.cause for log in job.logs for fault in log.all(records.Fault)]
    if any(events.rglob(_UNWRITABLE_MARK)) or any(log.unreadable_rows for log in job.logs):
        causes.append("some events were not written in full; is the disk full?")
    if causes:
        return [f"the probe failed, so the job ran partly or wholly unwatched: {causes[0]}"]
    if not any(loader.totals.batches for loader in job.loaders):
        what = "no DataLoader gave a batch" if job.loaders else "no DataLoader was seen"
        return [f"{what}, so none was checked.{'' if job.logs else _WHY_NO_EVENTS}"]
    return []


def remarks(job: Job) -> list[str]:
    """What the run was too short or too partial to show."""
    found = []
    if job.loaders and all(len(loader.epochs) < 2 for loader in job.loaders):
        found.append("No loader began a second epoch, so what repeats across epochs is unchecked.")
    seen = {loader.rank for loader in job.loaders}
    ranks = max((loader.ranks for loader in job.loaders), default=0)
    if len(seen) < ranks:
        found.append(
            f"{len(seen)} of {ranks} ranks were seen to read data. To compare nodes, collect "
            "their `--events` folders in one and give it to `--from-events`."
        )
    return found
