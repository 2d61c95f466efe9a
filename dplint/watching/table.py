"""The table that ends a report: a row for each loader, over all ranks."""

from __future__ import annotations

from itertools import islice, zip_longest
from pathlib import Path

from wcwidth import wcswidth

from dplint.reporting.excerpts import printable, shown_path
from dplint.watching.job import Job
from dplint.watching.loaders import Loader, Pass, count_covered
from dplint.watching.records import Line
from dplint.watching.samples import ignored_indices

_HEADINGS = ("Loader", "Dataset", "Ranks", "Epochs", "Batches", "Distinct samples", "Waiting")
_TEXT_COLUMNS = 2


def table(job: Job) -> str:
    rows = [_HEADINGS, *(_row(team, job) for team in job.teams)]
    widths = [max(map(wcswidth, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for number, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - wcswidth(cell))
            cells.append(cell + gap if number < _TEXT_COLUMNS else gap + cell)
        lines.append("  ".join(cells))
    return "\n".join(lines)


def _row(team: list[Loader], job: Job) -> tuple[str, ...]:
    first = team[0]
    waited = sum(loader.totals.waited for loader in team)
    spent = waited + sum(loader.totals.worked for loader in team)
    return (
        _made_at(first.about.stack, [other[0].about.stack for other in job.teams]),
        printable(first.about.dataset),
        f"{len(team)}" if len(team) == first.ranks else f"{len(team)} of {first.ranks}",
        f"{max(loader.totals.epochs for loader in team):,}",
        f"{sum(loader.totals.batches for loader in team):,}",
        _distinct(team),
        f"{waited / spent:.0%}" if spent else "-",
    )


def _made_at(stack: list[Line], stacks: list[list[Line]]) -> str:
    """Loaders from one factory are told apart by the call that leads to it."""
    shown = stack[:1]
    alike = [other for other in stacks if other[:1] == shown and other != stack]
    callers = (at for n, at in enumerate(stack) if any(each[n : n + 1] != [at] for each in alike))
    shown += islice(callers, 1)
    return " from ".join(f"{shown_path(Path(file))}:{row}" for file, row in shown) or "?"


def _distinct(team: list[Loader]) -> str:
    """In the fullest of the recorded epochs."""
    by_content = any(loader.about.stream or any(ignored_indices(loader)) for loader in team)
    best, size = (0, False), None
    for row in zip_longest(*(loader.epochs or loader.passes for loader in team)):
        epoch = [each for each in row if each]
        best = max(best, _count_samples(epoch) if by_content else _count_indices(epoch))
        size = max(filter(None, [size, *(each.size for each in epoch)]), default=None)
    count, has_more = best
    return f"{count:,}{'+' * has_more} of {'?' if size is None else f'{size:,}'}"


def _count_indices(epoch: list[Pass]) -> tuple[int, bool]:
    """The count, and whether it is a lower bound."""
    keys = {index for each in epoch for index in each.order if index < 0}
    has_more = bool(keys) and any(each.use.samples > len(each.order) for each in epoch)
    return count_covered(epoch) + len(keys), has_more


def _count_samples(epoch: list[Pass]) -> tuple[int, bool]:
    samples: set[int] = set()
    has_more = False
    for each in epoch:
        # Workers take turns, and have made more than was delivered.
        made = [batch for reader in each.readers for batch in reader.head]
        delivered = sorted(made, key=lambda batch: batch.number)[: each.use.batches]
        samples.update(sample for batch in delivered for sample in batch.samples)
        has_more |= len(delivered) < each.use.batches
    return len(samples), has_more
