"""The questions about what a dataset does for each sample."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.samples import buffers, early_stops, indexing, mutations, splits
from dplint.checks.samples.fixes import cursor, out_of_place, own_dataset
from dplint.pipeline.data import datasets
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.facts import FileFacts, once_each
from dplint.pipeline.workers.worker_pools import program_frames, readers_of
from dplint.semantics.classes import subclasses
from dplint.semantics.values import Instance


class SampleRewrites:
    use_index = staticmethod(cursor.use_index)
    spare_sample = staticmethod(out_of_place.spare_sample)
    copy_buffer = staticmethod(out_of_place.copy_buffer)
    copy_dataset = staticmethod(own_dataset.copy_dataset)


class SampleFacts(FileFacts):
    def ignored_indices(self) -> Iterator[tuple[Dataset, indexing.IgnoredIndex]]:
        """The returns of a map-style dataset that give stored data not chosen by the index."""
        found = []
        for cls in self._classes:
            dataset = Dataset(Instance(cls))
            ignored = indexing.ignored_index(dataset)
            if ignored and datasets.serves_as_dataset(cls):
                found += [(dataset, each) for each in ignored]
        return once_each(
            found,
            lambda each: each[1].pick if self.is_here(each[1].pick) else each[1].returned,
            lambda each: not each[1].is_meant,
        )

    def sample_mutations(self) -> Iterator[tuple[Dataset, mutations.Mutation]]:
        """The changes to stored samples that add up from epoch to epoch."""
        return self._of_datasets(mutations.mutations, lambda each: each.site)

    def reused_buffers(self) -> Iterator[tuple[Dataset, buffers.ReusedBuffer]]:
        return self._of_datasets(buffers.reused_buffers, lambda each: each.returned)

    def early_stops(self) -> Iterator[tuple[Dataset, early_stops.EarlyStop]]:
        """Where `StopIteration` can escape from a map-style dataset."""
        return self._of_datasets(early_stops.early_stops, lambda each: each.site)

    def may_go_unread(self, dataset: Dataset) -> bool:
        """Other files of its program build loaders, and none is seen to read its class."""
        if not isinstance(dataset.made, Instance):
            return False
        cls = dataset.made.cls
        frames = program_frames(self._analysis, "DataLoader")
        calls = (
            c for each in frames if each.scope.module is not cls.scope.module for c in each.calls()
        )
        if not any(each.name.endswith("DataLoader") for each in calls):
            return False
        made = (each for heir in (cls, *subclasses(cls)) for each in datasets.objects_of(heir))
        readers = map(readers_of, made)
        return not any(r.loaders or r.trainers or r.wrappers or r.handovers for r in readers)

    def shared_settings(self) -> Iterator[splits.SharedSetting]:
        """The settings made through one of the subsets that the file splits a dataset into."""
        found = splits.shared_settings(self._analysis)
        return iter({each.settings[-1].target.node: each for each in found}.values())
