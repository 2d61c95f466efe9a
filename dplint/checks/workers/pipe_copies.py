"""Pipelines of torchdata or WebDataset that every worker, or every rank, reads in full."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from dplint.checks.workers.stream_copies import parallel_reader
from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import is_aside
from dplint.pipeline.workers.stream_origins import unsplit_pipe
from dplint.pipeline.workers.streams import frames_run_by
from dplint.pipeline.workers.worker_pools import (
    Workers,
    loader_workers,
)
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.analysis import Analysis
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import sources
from dplint.semantics.tree import last_name
from dplint.semantics.values import Function, Instance, Site


class CopiedPipe(NamedTuple):
    """`workers` read it in full, or else the ranks of the job that `parallel` starts."""

    loader: Site
    start: Site
    workers: Workers | None
    parallel: Site | None = None

    @property
    def certain(self) -> bool:
        return bool(self.workers and self.workers.certain)


def may_use_pipes(analysis: Analysis) -> bool:
    return analysis.mentions_any([*known.UNSPLIT_PIPES.words, known.WORKER_SPLITTER])


def copied_pipe(loader: Loader) -> CopiedPipe | None:
    """A torchdata or WebDataset pipeline with no stage that splits it."""
    found = _copied_to_workers(loader) or _copied_to_ranks(loader)
    return None if found and _may_resample(found.start) else found


def _may_resample(start: Site) -> bool:
    """`ResampledShards(urls) if training else SimpleShardList(urls)` draws shards for training."""
    choice = start.scope.parent_of(start.node)
    branches = (choice.body, choice.orelse) if isinstance(choice, cst.IfExp) else ()
    return any(last_name(each) in known.RESAMPLED_SHARDS for each in branches)


def _copied_to_ranks(loader: Loader) -> CopiedPipe | None:
    stages = sources(loader.sites("dataset"), skip=is_aside)
    start = next((s for s in stages if known.SHARD_LISTS.has_any(called_names(s))), None)
    if not start or not stages.complete or any(hints.RANK_SHARE.search(s.name) for s in stages):
        return None
    # A stage of the project's own may do the split.
    own = (v for each in stages for v in each.evident_values())
    scopes = (
        v.scope if isinstance(v, Function) else v.cls.scope
        for v in own
        if isinstance(v, Function | Instance)
    )
    if any(each.may_mention(hints.RANK_SHARE) for each in scopes):
        return None
    parallel = parallel_reader(loader)
    return CopiedPipe(loader.site, start, None, parallel) if parallel else None


def _copied_to_workers(loader: Loader) -> CopiedPipe | None:
    workers, stages = loader_workers(loader, 2), sources(loader.sites("dataset"))
    if not workers or loader.sites("worker_init_fn") or not stages.complete:
        return None
    start = unsplit_pipe(list(stages))
    own = (frames_run_by(each) for each in datasets_of(loader) if isinstance(each.made, Instance))
    if not start or any(any(worker_splits(code)) for code in own):
        return None
    return CopiedPipe(loader.site, start, workers)
