"""The questions that a rule can ask about one file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from dplint.pipeline import (
    datasets,
    declared_lengths,
    distribution,
    engine_runs,
    epochs,
    indexing,
    rollouts,
    step_counts,
    transfers,
)
from dplint.pipeline.datasets import Dataset
from dplint.pipeline.devices import Transfer
from dplint.pipeline.library import TorchLibrary
from dplint.pipeline.loaders import Loader, find_loaders
from dplint.pipeline.rewrites import (
    auto_loader,
    cursor,
    device_batches,
    no_prefetch,
    set_epoch,
    variable_epochs,
)
from dplint.semantics.analysis import Analysis
from dplint.semantics.project import Project
from dplint.semantics.scopes import Module
from dplint.semantics.values import Class, Instance, Site


class Rewrites:
    """The fixes that a rule can offer for the facts that it was given."""

    move_batches_of = staticmethod(device_batches.move_batches_of)
    resolve_clash = staticmethod(device_batches.resolve_clash)
    use_index = staticmethod(cursor.use_index)
    use_auto_dataloader = staticmethod(auto_loader.use_auto_dataloader)
    insert_set_epoch = staticmethod(set_epoch.insert_set_epoch)
    use_variable_epoch_engine = staticmethod(variable_epochs.use_variable_epoch_engine)
    fetch_on_time = staticmethod(no_prefetch.fetch_on_time)
    drop_fake_length = staticmethod(no_prefetch.drop_fake_length)


class Facts:
    """Each answer starts from this file, and follows the code wherever in the project it leads."""

    rewrites = Rewrites

    def __init__(self, project: Project, module: Module) -> None:
        self._analysis = Analysis(project, module, TorchLibrary())

    def is_here(self, site: Site) -> bool:
        return site.scope.module is self._analysis.module

    @cached_property
    def loaders(self) -> list[Loader]:
        return list(find_loaders(self._analysis))

    @cached_property
    def _classes(self) -> list[Class]:
        return list(datasets.dataset_classes(self._analysis))

    def sample_transfers(self) -> Iterator[tuple[Dataset, Transfer]]:
        """The transfers to an accelerator that a dataset makes for every sample."""
        for cls in filter(datasets.is_dataset_class, self._classes):
            for dataset in datasets.objects_of(cls):
                yield from ((dataset, each) for each in transfers.sample_transfers(dataset))
        for dataset in datasets.library_datasets(self._analysis):
            yield from ((dataset, each) for each in transfers.sample_transfers(dataset))

    def device_clash(self, loader: Loader) -> transfers.Clash | None:
        """How device tensors meet the loader's workers or its pinning, if they do."""
        return transfers.device_clash(loader)

    def ignored_indices(self) -> Iterator[tuple[Dataset, indexing.IgnoredIndex]]:
        """The returns of a map-style dataset that give stored data not chosen by the index."""
        for cls in self._classes:
            dataset = Dataset(Instance(cls))
            found = list(indexing.ignored_index(dataset))
            if found and datasets.serves_as_dataset(cls):
                yield from ((dataset, each) for each in found)

    def unsharded(self, loader: Loader) -> distribution.Unsharded | None:
        """The data-parallel training that takes the loader whole on every rank, if any does."""
        return distribution.unsharded(loader)

    def stale_epochs(self, loader: Loader) -> Iterator[epochs.StaleEpoch]:
        """The loader's samplers that are passed over again without being told the epoch."""
        return epochs.stale_epochs(loader)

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
