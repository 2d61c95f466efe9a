"""Questions about what a dataset does for each sample."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from dplint.pipeline import datasets
from dplint.pipeline.datasets import Dataset
from dplint.pipeline.facts.base import FileFacts
from dplint.pipeline.gpu import trainer_pinning, transfers
from dplint.pipeline.gpu.devices import Transfer
from dplint.pipeline.loaders import Loader
from dplint.pipeline.rewrites import cursor, device_batches, out_of_place, own_dataset
from dplint.pipeline.samples import buffers, early_stops, indexing, mutations, splits
from dplint.pipeline.workers import (
    exported_epochs,
    sampler_changes,
    shared_handles,
    worker_results,
    worker_state,
)
from dplint.semantics.values import Instance, Site

_Fact = TypeVar("_Fact")


class SampleRewrites:
    move_batches_of = staticmethod(device_batches.move_batches_of)
    resolve_clash = staticmethod(device_batches.resolve_clash)
    use_index = staticmethod(cursor.use_index)
    spare_sample = staticmethod(out_of_place.spare_sample)
    copy_buffer = staticmethod(out_of_place.copy_buffer)
    copy_dataset = staticmethod(own_dataset.copy_dataset)


class SampleFacts(FileFacts):
    def sample_transfers(self) -> Iterator[tuple[Dataset, Transfer]]:
        """The transfers to an accelerator that a dataset makes for every sample."""
        for dataset in (*self.datasets, *datasets.library_datasets(self._analysis)):
            yield from ((dataset, each) for each in transfers.sample_transfers(dataset))

    def device_clash(self, loader: Loader) -> transfers.Clash | None:
        """How device tensors meet the loader's workers or its pinning, if they do."""
        return transfers.device_clash(loader)

    def pinning_trainers(self) -> Iterator[tuple[Site, Transfer]]:
        """The library trainers that would pin the device tensors of their collate function."""
        return trainer_pinning.pinning_trainers(self._analysis)

    def ignored_indices(self) -> Iterator[tuple[Dataset, indexing.IgnoredIndex]]:
        """The returns of a map-style dataset that give stored data not chosen by the index."""
        for cls in self._classes:
            dataset = Dataset(Instance(cls))
            found = list(indexing.ignored_index(dataset))
            if found and datasets.serves_as_dataset(cls):
                yield from ((dataset, each) for each in found)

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

    def sample_mutations(self) -> Iterator[tuple[Dataset, mutations.Mutation]]:
        """The changes to stored samples that add up from epoch to epoch."""
        return self._of_datasets(mutations.mutations, lambda each: each.site)

    def reused_buffers(self) -> Iterator[tuple[Dataset, buffers.ReusedBuffer]]:
        return self._of_datasets(buffers.reused_buffers, lambda each: each.returned)

    def early_stops(self) -> Iterator[tuple[Dataset, early_stops.EarlyStop]]:
        """Where `StopIteration` can escape from a map-style dataset."""
        return self._of_datasets(early_stops.early_stops, lambda each: each.site)

    def shared_settings(self) -> Iterator[splits.SharedSetting]:
        """The settings made through one of the subsets that the file splits a dataset into."""
        found = splits.shared_settings(self._analysis)
        return iter({each.settings[-1].target.node: each for each in found}.values())

    def _of_datasets(
        self, find: Callable[[Dataset], Iterable[_Fact]], place: Callable[[_Fact], Site]
    ) -> Iterator[tuple[Dataset, _Fact]]:
        """One fact for each place: a certain one, if any object of the class gives one."""
        best: dict[object, tuple[Dataset, _Fact]] = {}
        for dataset in self.datasets:
            for fact in find(dataset):
                if place(fact).node not in best or getattr(fact, "certain", False):
                    best[place(fact).node] = dataset, fact
        return iter(best.values())
