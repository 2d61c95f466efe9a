"""The loader for XLA devices. Imported only in a job that runs on them."""

from collections.abc import Iterator
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from dplint_runtime._loader.loader import AutoDataLoader
from dplint_runtime._loader.passes import Pass
from dplint_runtime._loader.plan import Loaded

_parallel: Any = import_module("torch_xla.distributed.parallel_loader")
_UPLOADED_TOGETHER = 4


class XlaLoader(_parallel.MpDeviceLoader):  # type: ignore[misc]
    """An `MpDeviceLoader` that answers as its loader does: `.sampler`, `state_dict` and so on."""

    def __init__(self, loader: AutoDataLoader) -> None:
        super().__init__(loader, import_module("torch_xla").device())

    def __iter__(self) -> Pass:
        return self._open_pass()

    def _open_pass(self) -> Pass:
        loader: AutoDataLoader = self._loader
        return loader._open_pass(self._upload)

    def _upload(self, batches: Iterator[Loaded]) -> Iterator[Loaded]:
        """Upload inside the pass, so that what is read ahead is not counted as used.

        Batches are loaded on this thread. On the uploader's own, an error would end the epoch in
        silence, and seeding a sample would disturb the training step's generators.
        """
        waiting: SimpleQueue[Loaded | None] = SimpleQueue()
        failure: Exception | None = None

        def load() -> Iterator[None]:
            nonlocal failure
            try:
                for loaded in batches:
                    waiting.put(loaded)
                    yield
            except Exception as error:
                failure = error
            waiting.put(None)

        loading = load()
        uploader = _parallel.ParallelLoader(
            _until_none(waiting), [self._device], device_prefetch_size=_UPLOADED_TOGETHER
        )
        try:
            for _ in range(2 * _UPLOADED_TOGETHER):
                next(loading, None)
            for uploaded in uploader.per_device_loader(self._device):
                yield Loaded(*uploaded)  # the upload makes a list of it
                next(loading, None)
        finally:
            waiting.put(None)
            uploader.close()
        if failure:
            raise failure

    def __getattr__(self, name: str) -> Any:
        if name == "_loader" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._loader, name)


def _until_none(queue: SimpleQueue[Loaded | None]) -> Iterator[Loaded]:
    while (loaded := queue.get()) is not None:
        yield loaded
