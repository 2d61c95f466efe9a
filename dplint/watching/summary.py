"""The ledger as JSON, for `--summary-file`. A version can gain keys, and never loses one."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dplint.reporting.findings import Finding
from dplint.watching.job import Job
from dplint.watching.ledger import Account, Counts, Epoch
from dplint.watching.sketches import AtLeast, Estimate
from dplint.watching.table import labels

VERSION = 1


def summary(
    job: Job,
    findings: Sequence[Finding],
    blind_spots: list[str],
    unchecked: dict[str, str],
    cut_short: list[str],
) -> str:
    document = {
        "version": VERSION,
        "findings": Counter(each.code for each in findings),
        "warnings": blind_spots,
        "unchecked": unchecked,
        "cut_short": cut_short,
        "loaders": list(map(_loader, labels(job), job.accounts)),
    }
    return json.dumps(document, indent=2) + "\n"


def _loader(label: str, account: Account) -> dict[str, Any]:
    shown = account.fullest.passes[0] if account.fullest else None
    return {
        "label": label,
        "dataset": account.first.about.dataset,
        "role": account.role.name.lower(),
        "ranks": account.first.ranks,
        "workers": shown and shown.about.workers,
        "batch_size": shown and shown.batch_size,
        "passes": max(each.totals.epochs for each in account.team),
        "batches": sum(each.totals.batches for each in account.team),
        "waiting": account.waiting and round(account.waiting, 4),
        "epochs": list(map(_epoch, account.epochs)),
    }


def _epoch(epoch: Epoch) -> dict[str, Any]:
    return {
        "epoch": epoch.number,
        "complete": epoch.is_whole,
        "counted_by": "content" if epoch.by_content else "index",
        "size": epoch.size,
        **_counts(epoch.counts),
        "missed": epoch.counts.missed,
        "ranks": [{"rank": p.about.rank, **_counts(epoch.counts_of(p))} for p in epoch.passes],
    }


def _counts(counts: Counts) -> dict[str, Any]:
    kinds = {type(counts.delivered), type(counts.distinct)}
    return {
        "batches": counts.batches,
        "delivered": counts.delivered,
        "distinct": counts.distinct,
        "repeated": counts.repeated,
        "precision": "lower bound"
        if AtLeast in kinds
        else "estimate"
        if Estimate in kinds
        else "exact",
    }
