"""The questions about what is moved to an accelerator, and by which process."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.devices.fixes import device_batches
from dplint.pipeline.data import datasets
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices import transfers
from dplint.pipeline.devices.devices import Transfer
from dplint.pipeline.devices.purposes import Purpose, purposes
from dplint.pipeline.facts import FileFacts


class DeviceRewrites:
    move_batches_of = staticmethod(device_batches.move_batches_of)
    resolve_clash = staticmethod(device_batches.resolve_clash)


class DeviceFacts(FileFacts):
    def sample_transfers(self) -> Iterator[tuple[Dataset, Transfer, Purpose | None]]:
        """The transfers that a dataset makes for every sample, in the order of its code."""
        for dataset in (*self.datasets, *datasets.library_datasets(self._analysis)):
            if found := transfers.sample_transfers(dataset):
                for transfer, purpose in zip(found, purposes(dataset, found), strict=True):
                    yield dataset, transfer, purpose

    def device_clash(self, loader: Loader) -> transfers.Clash | None:
        """How device tensors meet the loader's workers or its pinning, if they do."""
        return transfers.device_clash(loader)
