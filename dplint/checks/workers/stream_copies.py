"""Streams that every worker, or every rank, reads in full."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.pipeline.jobs.jobs import parallel_sign
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.randomness.draws import draws_in
from dplint.pipeline.workers.streams import Stream, frames_run_by, is_torch_stream, stream_of
from dplint.pipeline.workers.worker_pools import (
    Readers,
    Workers,
    is_sharding_wrapper,
    readers_of,
    start_code,
    workers_of,
)
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.arguments import passed_sites
from dplint.semantics.calls import is_plainly_named
from dplint.semantics.classes import body_frame, class_mentions
from dplint.semantics.dependence import sources
from dplint.semantics.tree import words
from dplint.semantics.values import Frame, Instance, Site

_NOT_SPLITTING = re.compile(r"(?i)seed|rng|ra?nd|generator|worker_info|^(int|print|hasattr)$")
_SHARE = re.compile(r"(?i)rank|world_?size|replicas|process_index|num_processes|by_node")


class CopiedStream(NamedTuple):
    """`workers` read it in full, or else the ranks of the job that `parallel` starts."""

    stream: Stream
    declared: Site
    readers: Readers
    workers: Workers | None
    parallel: Site | None = None
    splits_by_worker: bool = False


def copied_stream(dataset: Dataset) -> CopiedStream | None:
    made = dataset.made
    if not isinstance(made, Instance) or not is_torch_stream(dataset):
        return None
    stream = stream_of(dataset)
    if stream.is_delegated or not stream.sources or known.PIPE_BASES.has_any(dataset.bases):
        return None
    if stream.is_endless and any(draws_in(stream.code)):
        return None
    readers = readers_of(dataset)
    if any(map(is_sharding_wrapper, readers.handovers)) or (
        readers.handovers and not readers.loaders
    ):
        return None
    code = [*stream.code, *(f for each in readers.wrappers for f in frames_run_by(each))]
    starts = start_code(readers, made.analysis)
    is_split = any(worker_splits(code)) or _deals_out(starts)
    declared = body_frame(made.cls).at(cst.ensure_type(made.cls.scope.node, cst.ClassDef).name)
    if not is_split and (workers := workers_of(readers, made.analysis, 2)):
        if not stream.wraps_unknown:
            return CopiedStream(stream, declared, readers, workers)
        doubtful = workers._replace(certain=False)
        return CopiedStream(stream, declared, readers, doubtful) if workers.site else None
    for loader in readers.loaders:
        if (parallel := parallel_reader(loader)) and not knows_rank(stream, readers, starts):
            return CopiedStream(stream, declared, readers, None, parallel, is_split)
    return None


def _deals_out(starts: list[Frame]) -> bool:
    """A `worker_init_fn` that takes the worker's id to its copy of the dataset, and not to seed."""
    for frame in starts:
        scope = frame.scope
        ids = {"id", "num_workers", *(each.name.value for each in scope.positional[-1:])}
        if "dataset" in scope.reads_by_word and not ids.isdisjoint(scope.reads_by_word):
            stored = [name for name in scope.bindings if "." in name]
            called = [call.name for call in frame.calls() if not _NOT_SPLITTING.search(call.name)]
            if called or not all(map(_NOT_SPLITTING.search, stored)):
                return True
    return False


def knows_rank(stream: Stream, readers: Readers, starts: Iterable[Frame] = ()) -> bool:
    datasets = [stream.dataset, *readers.wrappers]
    classes = (each.made.cls for each in datasets if isinstance(each.made, Instance))
    code = [*stream.code, *starts]
    given = [site for each in datasets for site in passed_sites(each.arguments)]
    given += (site for loader in readers.loaders for site in loader.sites("dataset"))
    return (
        any(class_mentions(cls, _SHARE) for cls in classes)
        or any(_SHARE.search(word) for frame in code for word in frame.scope.reads_by_word)
        or any(c.name == "shard" or _is_wrapper(c) for frame in code for c in frame.calls())
        or depends_on_rank(given)
    )


def _is_wrapper(call: Site) -> bool:
    return is_plainly_named(call) and is_sharding_wrapper(call)


def parallel_reader(loader: Loader) -> Site | None:
    """What makes the job parallel, if it trains on the loader and no library splits that."""
    if not (parallel := parallel_sign(loader.site)):
        return None
    usage = usage_of(loader)
    if usage.lightning:
        return parallel
    loop = usage.training_loop
    if usage.handovers or usage.role is Role.EVALUATION or loop is None:
        return None
    tests = (loop.at(each.test) for each in loop.scope.all(cst.If))
    takes_turns = any("%" in each.code() and _SHARE.search(words(each.node)) for each in tests)
    slices = (s for start in usage.starts if start.name == "islice" for s in sources([start]))
    return None if takes_turns or any(hints.RANK.search(s.name) for s in slices) else parallel
