"""The questions about what is moved to an accelerator, and by which process."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.devices import trainer_pinning
from dplint.checks.devices.fixes import device_batches
from dplint.pipeline.data import datasets
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices import transfers
from dplint.pipeline.devices.devices import Transfer
from dplint.pipeline.facts import FileFacts
from dplint.semantics.values import Site


class DeviceRewrites:
    move_batches_of = staticmethod(device_batches.move_batches_of)
    resolve_clash = staticmethod(device_batches.resolve_clash)


class DeviceFacts(FileFacts):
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
