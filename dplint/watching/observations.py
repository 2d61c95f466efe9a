"""What rules may ask about a job that ran. Each answer holds its evidence as numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from dplint.watching import loops, randomness, samples, shares, state, streams, undistributed
from dplint.watching.job import Job

T = TypeVar("T")
Found = TypeVar("Found")


def _each(check: Callable[[T], Iterator[Found]], among: Iterable[T]) -> list[Found]:
    return [found for one in among for found in check(one)]


class Observations:
    def __init__(self, job: Job) -> None:
        self._logs, self._loaders, self._teams = job.logs, job.loaders, job.teams

    def device_samples(self) -> list[samples.OnDevice]:
        return _each(samples.device_samples, self._loaders)

    def device_batches(self) -> list[samples.OnDevice]:
        """Those that leave a worker, or are to be pinned."""
        return _each(samples.device_batches, self._loaders)

    def ignored_indices(self) -> list[samples.IgnoredIndex]:
        return _each(samples.ignored_indices, self._loaders)

    def repeated_streams(self) -> list[streams.RepeatedStream]:
        by_workers = _each(streams.repeated_by_workers, self._loaders)
        return by_workers + _each(streams.repeated_by_ranks, self._teams)

    def cut_epochs(self) -> list[samples.CutEpoch]:
        return _each(samples.cut_epochs, self._loaders)

    def unseen_changes(self) -> list[state.UnseenChange]:
        return _each(state.unseen_changes, self._loaders)

    def lost_caches(self) -> list[state.LostCache]:
        return _each(state.lost_caches, self._loaders)

    def mutated_stores(self) -> list[state.MutatedStore]:
        return _each(state.mutated_stores, self._loaders)

    def reused_buffers(self) -> list[state.ReusedBuffer]:
        return _each(state.reused_buffers, self._loaders)

    def repeated_draws(self) -> list[randomness.RepeatedDraws]:
        return _each(randomness.repeated_draws, self._loaders)

    def undistributed_loaders(self) -> list[undistributed.SharedData]:
        return list(undistributed.undistributed_loaders(self._teams))

    def repeated_orders(self) -> list[shares.RepeatedOrder]:
        return _each(shares.repeated_orders, self._loaders)

    def disagreements(self) -> list[shares.Disagreement]:
        by_samplers = _each(shares.disagreements, self._teams)
        return by_samplers + _each(shares.overlapping_subsets, self._teams)

    def double_shardings(self) -> list[shares.DoubleSharding]:
        return _each(shares.double_shardings, self._teams)

    def subsets_sharded_again(self) -> list[shares.ShardedSubset]:
        return _each(shares.subsets_sharded_again, self._teams)

    def early_ends(self) -> list[loops.EarlyEnd]:
        return _each(loops.early_ends, self._logs)

    def stale_batches(self) -> list[loops.StaleBatches]:
        in_loaders = _each(loops.stale_in_loader, self._loaders)
        return in_loaders + _each(loops.stale_in_lightning, self._logs)

    @staticmethod
    def named(noun: str, numbers: Iterable[int]) -> str:
        """As in "workers 0, 1 and 2"."""
        *others, last = numbers
        if len(others) > 3 and [*others, last] == list(range(others[0], last + 1)):
            return f"{noun} {others[0]} to {last}"
        return f"{noun} {', '.join(map(str, others))} and {last}"
