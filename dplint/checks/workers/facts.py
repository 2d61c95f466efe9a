"""The questions about what each worker makes of its copy of a dataset."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.workers import (
    exported_epochs,
    pickling,
    pipe_copies,
    sampler_changes,
    shared_handles,
    stream_copies,
    worker_results,
    worker_state,
)
from dplint.checks.workers.fixes import keep_workers, shard_stream
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.facts import FileFacts, once_each


class WorkerRewrites:
    keep_workers = staticmethod(keep_workers.keep_workers)
    shard_stream = staticmethod(shard_stream.shard_stream)


class WorkerFacts(FileFacts):
    def shared_handles(self) -> Iterator[tuple[Dataset, shared_handles.SharedHandle]]:
        """The handles that the main process opens, and per-sample code reads through."""
        return self._of_datasets(shared_handles.shared_handles, lambda each: each.opening)

    def unseen_changes(self) -> Iterator[worker_state.UnseenChange]:
        """The changes to a dataset that are made when its workers already have their copies."""
        between = map(worker_state.changes_behind, self.loaders)
        found = sorted((c for each in between for c in each), key=lambda each: each.certain)
        yield from {each.site.node: each for each in found}.values()
        yield from sampler_changes.changes_by_samplers(self._analysis)
        yield from exported_epochs.epochs_left_to_callers(self._analysis)

    def lost_results(self) -> Iterator[tuple[Dataset, worker_results.LostResult]]:
        """What workers write into their copies of a dataset, though it is needed later."""
        return self._of_datasets(worker_results.lost_results, lambda each: each.change.site)

    def copied_streams(self) -> Iterator[stream_copies.CopiedStream]:
        """The file's stream classes that every worker or every rank reads in full."""
        found = stream_copies.copied_streams(self._streams(), self._analysis)
        return once_each(found, lambda each: each.declared, lambda each: each.certain)

    def copied_pipes(self) -> Iterator[pipe_copies.CopiedPipe]:
        """The library pipelines with no stage that splits them, under the file's loaders."""
        loaders = self.loaders if pipe_copies.may_use_pipes(self._analysis) else []
        found = filter(None, map(pipe_copies.copied_pipe, loaders))
        return once_each(found, lambda each: each.loader, lambda each: each.certain)

    def unsendables(self) -> Iterator[tuple[Loader, pickling.Unsendable]]:
        """What stops the file's loaders from starting workers other than by a fork."""
        found = ((loader, each) for loader in self.loaders for each in pickling.unsendables(loader))
        return once_each(
            found,
            lambda each: each[1].argument or each[1].site,
            lambda each: each[1].method.pickles,
        )
