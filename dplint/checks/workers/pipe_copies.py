"""Pipelines of torchdata or WebDataset that every worker reads in full."""

from __future__ import annotations

from typing import NamedTuple

from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.stream_origins import unsplit_pipe
from dplint.pipeline.workers.streams import frames_run_by
from dplint.pipeline.workers.worker_pools import (
    Workers,
    loader_workers,
)
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.analysis import Analysis
from dplint.semantics.dependence import sources
from dplint.semantics.values import Instance, Site


class CopiedPipe(NamedTuple):
    loader: Site
    start: Site
    workers: Workers


def may_use_pipes(analysis: Analysis) -> bool:
    return analysis.mentions_any([*known.UNSPLIT_PIPES.words, known.WORKER_SPLITTER])


def copied_pipe(loader: Loader) -> CopiedPipe | None:
    """A torchdata or WebDataset pipeline with no stage that splits it."""
    workers, stages = loader_workers(loader, 2), sources(loader.sites("dataset"))
    if not workers or loader.sites("worker_init_fn") or not stages.complete:
        return None
    start = unsplit_pipe(list(stages))
    own = (frames_run_by(each) for each in datasets_of(loader) if isinstance(each.made, Instance))
    if not start or any(any(worker_splits(code)) for code in own):
        return None
    return CopiedPipe(loader.site, start, workers)
