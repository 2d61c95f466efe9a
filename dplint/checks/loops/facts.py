"""The questions about how a loader is passed over."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.loops import (
    cycles,
    declared_lengths,
    engine_runs,
    exhaustion,
    overlaps,
    restarts,
    rollouts,
    step_counts,
)
from dplint.checks.loops.fixes import iterators, no_prefetch, variable_epochs
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.facts import FileFacts


class LoopRewrites:
    use_variable_epoch_engine = staticmethod(variable_epochs.use_variable_epoch_engine)
    fetch_on_time = staticmethod(no_prefetch.fetch_on_time)
    drop_fake_length = staticmethod(no_prefetch.drop_fake_length)
    repeat_instead_of_cycle = staticmethod(iterators.repeat_instead_of_cycle)
    keep_one_iterator = staticmethod(iterators.keep_one_iterator)
    build_in_the_loop = staticmethod(iterators.build_in_the_loop)


class LoopFacts(FileFacts):
    def engine_data_changes(self) -> Iterator[engine_runs.DataChange]:
        return engine_runs.data_changes(self._analysis)

    def stale_step_counts(self) -> Iterator[step_counts.StaleCount]:
        return step_counts.stale_counts(self._analysis)

    def early_fetches(self) -> Iterator[rollouts.EarlyFetch]:
        """The streams that run the trained model, and are read before the previous update."""
        yield from filter(None, map(rollouts.early_fetch, self.loaders))
        yield from rollouts.early_fetches_without_loader(self._analysis)

    def fake_lengths(self) -> Iterator[declared_lengths.FakeLength]:
        return declared_lengths.fake_lengths(self._analysis)

    def cycled_loaders(self) -> Iterator[cycles.CycledLoader]:
        return cycles.cycled_loaders(self._analysis)

    def restarts(self) -> Iterator[restarts.Restart]:
        """Where the file begins a new pass over a loader for the batch of every step."""
        return restarts.restarts(self._analysis)

    def spent_iterators(self) -> Iterator[exhaustion.SpentIterator]:
        """The iterators that the file's epoch loops, or its loaders, use up in the first epoch."""
        yield from exhaustion.spent_iterators(self._analysis)
        yield from exhaustion.spent_under_lightning(self._analysis)
        yield from filter(None, map(exhaustion.spent_sampler, self.loaders))

    def overlapping_passes(self, loader: Loader) -> Iterator[overlaps.Overlap]:
        return overlaps.overlaps(loader)
