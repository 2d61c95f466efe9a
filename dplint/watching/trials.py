"""Two short runs of a job, before and after a change, and whether the second is worse."""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dplint.process.interruption import Interrupted
from dplint.reporting.excerpts import location
from dplint.reporting.findings import Finding
from dplint.watching.caveats import blind_spots
from dplint.watching.job import Job, read_job
from dplint.watching.launching import command_for, launch
from dplint.watching.ledger import Account, Epoch
from dplint.watching.locating import findings_in
from dplint.watching.table import labels
from dplint.workspace.targets import TargetFinder

_CHANCE = 0.1  # how much less a count that varies from run to run may be


class Trial(NamedTuple):
    exit_code: int  # 0 if it was stopped in good order
    job: Job
    findings: list[Finding]
    blind_spots: list[str]


def trial(words: Sequence[str], batches: int, finder: TargetFinder) -> Trial:
    with tempfile.TemporaryDirectory(prefix="dplint-") as scratch:
        events = Path(scratch, "events")
        events.mkdir()
        command = command_for(words, Path(scratch), is_module=False)
        outcome = launch(command, events, batches, stdout=sys.__stderr__)
        if outcome.signal:
            raise Signalled(outcome.signal)
        job = read_job(events)
        exit_code = outcome.exit_code if outcome.is_own_code else 0
        return Trial(exit_code, job, findings_in(job, finder)[0], blind_spots(job, events))


class Signalled(Interrupted):
    """The job was told to stop, so it shows nothing, even if it then ended well."""


def _pairs(before: Job, after: Job) -> Iterator[tuple[str, Account, Account | None]]:
    """By file, role and order, since a fix moves rows and may wrap a dataset."""

    def keyed(job: Job) -> dict[object, Account]:
        seen: Counter[object] = Counter()
        found: dict[object, Account] = {}
        for account in (each for each in job.accounts if each.epochs):
            key = tuple(dict(account.first.about.stack[:1])), account.role
            seen[key] += 1
            found[key, seen[key]] = account
        return found

    names, later = dict(zip(before.accounts, labels(before), strict=True)), keyed(after)
    return ((names[each], each, later.get(key)) for key, each in keyed(before).items())


def _distinct(account: Account | None) -> int:
    return account.fullest.counts.distinct if account and account.fullest else 0


def _is_repeatable(epoch: Epoch | None) -> bool:
    sampling = epoch and epoch.passes[0].about.sampling
    is_exact = epoch is not None and epoch.is_whole and type(epoch.counts.distinct) is int
    return bool(is_exact and sampling and sampling.kind == "whole")


def changes(before: Trial, after: Trial) -> Iterator[str]:
    for label, old, new in _pairs(before.job, after.job):
        yield f"{label}: distinct samples {_distinct(old):,} → {_distinct(new):,}"


def objections(before: Trial, after: Trial) -> Iterator[str]:
    if after.exit_code:
        yield f"the job ended with exit code {after.exit_code}"
        return
    yield from after.blind_spots
    known = Counter((each.code, each.place.path) for each in before.findings)
    for each in after.findings:
        known[each.code, each.place.path] -= 1
        if known[each.code, each.place.path] < 0:
            yield f"{each.code} is new at {location(each.place)}: {each.message}"
    # A job that crashed has no coverage to keep.
    for label, old, new in () if before.exit_code else _pairs(before.job, after.job):
        least = _distinct(old) * (1 if _is_repeatable(old.fullest) else 1 - _CHANCE)
        if _distinct(new) < least:
            yield f"the loader at {label} delivered fewer distinct samples"


def doubts(fixed: Sequence[Finding], before: Trial, after: Trial) -> Iterator[str]:
    """About each fix whose finding was not seen to go away."""
    for fix in fixed:
        name = f"{fix.code} at {location(fix.place)}"
        was, now = (
            [f for f in each.findings if (f.code, f.place.path) == (fix.code, fix.place.path)]
            for each in (before, after)
        )
        if all(each.place != fix.place for each in was):
            yield f"Not exercised: the job did not show {name} before the fix."
        elif len(now) >= len(was):
            yield f"Not confirmed: the job still shows {fix.code} after the fix of {name}."
