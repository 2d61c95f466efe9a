"""Checks that left out part of a job for its size, so that the job cannot be called clean."""

from __future__ import annotations

from collections.abc import Iterator, Set

from dplint.watching import records
from dplint.watching.evaluation import is_too_long_to_compare
from dplint.watching.job import Job
from dplint.watching.ledger import Account
from dplint.watching.loaders import Role
from dplint.watching.pairs import MOST_RANKS_COMPARED
from dplint.watching.table import labels


def cut_short(job: Job, codes: Set[str]) -> list[str]:
    """A sentence for each limit that one of these rules met."""
    found = []
    for label, account in zip(labels(job), job.accounts, strict=True):
        for affected, cause in _limits_met(account, job):
            if named := ", ".join(code for code in affected.split() if code in codes):
                found.append(f"{label} was not fully checked for {named}, since {cause}.")
        crowds = {each.id for member in account.team for each in member.log.all(records.Crowd)}
        if any(member.about.id in crowds for member in account.team):
            found.append(f"{label} stands for several loaders, and only the first was checked.")
    return found


def _limits_met(account: Account, job: Job) -> Iterator[tuple[str, str]]:
    passes = [each for epoch in account.epochs for each in epoch.passes]
    if account.role is not Role.EVALUATION:
        if len(account.team) > MOST_RANKS_COMPARED:
            cause = f"only its first {MOST_RANKS_COMPARED} ranks were compared in pairs"
            yield "DPL202 DPL401 DPL403", cause
        if any(member.about.is_subset_unread for member in account.team):
            yield "DPL403 DPL404", "its subset is too large to compare between ranks"
        readers = [[r for p in epoch.passes for r in p.readers] for epoch in account.epochs]
        if any(len(row) > 1 and any(r.end and not r.contents for r in row) for row in readers):
            yield "DPL303 DPL702", "counting its whole stream would have slowed the job"
        if any(each.about.has_more_parts for each in passes):
            yield "DPL204 DPL205 DPL301", "its dataset holds too many objects to search"
    if {Role.TRAINING, Role.EVALUATION} <= {each.role for each in job.accounts}:
        if any(each.about.selection and each.about.selection.is_cut_short for each in passes):
            yield "DPL704", "its dataset joins or selects too much to follow an index through it"
        elif is_too_long_to_compare(account, job.accounts):
            yield (
                "DPL704",
                "there were too many samples to compare by content with those trained on",
            )
