"""Pipelines of torchdata or WebDataset that every worker reads in full."""

from __future__ import annotations

import re
from typing import NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.streams import frames_run_by
from dplint.pipeline.workers.worker_pools import (
    Workers,
    loader_workers,
)
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.analysis import Analysis
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import sources
from dplint.semantics.values import Instance, Site


class CopiedPipe(NamedTuple):
    loader: Site
    start: Site
    workers: Workers


def may_use_pipes(analysis: Analysis) -> bool:
    return any(map(analysis.mentioning, known.UNSPLIT_PIPES.words))


def copied_pipe(loader: Loader) -> CopiedPipe | None:
    """A torchdata or WebDataset pipeline with no stage that splits it."""
    workers, given = loader_workers(loader, 2), loader.sites("dataset")
    stages = list(sources(given)) if workers and not loader.sites("worker_init_fn") else []
    starts = [s for s in stages if known.UNSPLIT_PIPES.has_any(called_names(s))]
    if not workers or not starts:
        return None
    named = (each for each in stages if isinstance(each.node, cst.Name | cst.Attribute))
    if any(re.search(r"(?i)sharding|split_by|worker", each.name) for each in named):
        return None
    own = (frames_run_by(each) for each in datasets_of(loader) if isinstance(each.made, Instance))
    return (
        None
        if any(any(worker_splits(code)) for code in own)
        else CopiedPipe(loader.site, starts[0], workers)
    )
