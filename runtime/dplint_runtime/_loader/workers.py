"""Runs a fetcher in torch's own machinery: workers, pinning, timeouts and error reports."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, get_worker_info
from torch.utils.data._utils import fetch, pin_memory

from dplint_runtime._adapters.base import Adapter
from dplint_runtime._loader.plan import Loaded
from dplint_runtime._loader.rehearsal import is_split_by, setup_mark
from dplint_runtime._loader.worker_info import WatchedInfo, edit_worker_info
from dplint_runtime._parts import is_whole
from dplint_runtime._random import RandomState, capture, derive_seed, seed_globals
from dplint_runtime._world import current_world

if TYPE_CHECKING:
    from dplint_runtime._loader.loader import AutoDataLoader

_PASSED_ON = (
    "num_workers",
    "pin_memory",
    "pin_memory_device",
    "timeout",
    "multiprocessing_context",
    "prefetch_factor",
    "persistent_workers",
)


class Workers:
    """A plain `DataLoader` whose indices are tasks and whose samples are whole batches."""

    def __init__(self, settings: "AutoDataLoader", fetcher: Any, seed: int, epoch: int) -> None:
        options = {name: getattr(settings, name) for name in _PASSED_ON if hasattr(settings, name)}
        if settings.num_workers and options["prefetch_factor"] is None:
            del options["prefetch_factor"]  # `num_workers` was raised after construction
        self.layout = fetcher.layout
        if self.layout and self.layout.workers < settings.num_workers:
            ahead = settings.num_workers * options.get("prefetch_factor", 2) // self.layout.workers
            options.update(num_workers=self.layout.workers, prefetch_factor=ahead)
        shared_seed = derive_seed("workers", seed, epoch)
        # Without a generator of its own, torch would draw the workers' seed from the caller's.
        generator = torch.Generator(torch.get_default_device())
        generator.manual_seed(derive_seed(shared_seed, current_world().rank))
        self._tasks = _Tasks()
        pins_unasked = settings.pin_memory and settings.sharding.pins_unasked
        self._loader: DataLoader[Any] = DataLoader(
            fetcher,
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_pinned_if_able if pins_unasked else _unchanged,
            worker_init_fn=_StartWorker(settings.worker_init_fn, shared_seed, settings.num_workers),
            generator=generator,
            **options,
        )

    def run(self, tasks: Iterator[Any]) -> Iterator[Any]:
        self._tasks.current = tasks
        results = iter(self._loader)
        return results if self._loader.collate_fn is _unchanged else map(_unwrapped, results)


def needs_torch(settings: DataLoader[Any]) -> bool:
    """Whether its machinery has work to do, or a profiler or the probe is listening there."""
    if settings.num_workers or settings.pin_memory or settings.timeout:
        return True
    is_watched = fetch._MapDatasetFetcher.fetch.__code__.co_filename != fetch.__file__
    return bool(settings.persistent_workers or is_watched or torch._C._autograd._profiler_enabled())


class _Tasks:
    current: Iterator[Any]

    def __iter__(self) -> Iterator[Any]:
        return self.current


def _unchanged(loaded: Any) -> Any:
    return loaded


def _pinned_if_able(loaded: Any) -> Any:
    return loaded if loaded is None or loaded.batch is None else _PinnedIfAble(loaded)


def _unwrapped(result: Any) -> Any:
    """Torch may find no device to pin for, and then leaves a batch as it is."""
    return result.loaded if isinstance(result, _PinnedIfAble) else result


class _PinnedIfAble:
    """Torch raises for a tensor that is on a GPU, sparse or expanded."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded

    def pin_memory(self) -> Loaded:
        try:
            batch = pin_memory.pin_memory(self.loaded.batch)  # type: ignore[no-untyped-call]
        except RuntimeError:
            return self.loaded
        return self.loaded._replace(batch=batch)


class _StartWorker:
    def __init__(
        self, callers_init: Callable[[int], None] | None, shared_seed: int, workers_asked: int
    ) -> None:
        self._workers_asked = workers_asked
        self._callers_init = callers_init
        self._shared_seed = shared_seed

    def __call__(self, worker_id: int) -> None:
        fetcher: Any = get_worker_info().dataset  # type: ignore[union-attr]
        edit_worker_info(dataset=fetcher.dataset)
        if fetcher.layout and not fetcher.layout.by_rank:
            seed = self._shared_seed + worker_id  # every rank must see the same stream
            edit_worker_info(seed=seed)
            seed_globals(seed)
        init, layout, stream = self._callers_init, fetcher.layout, fetcher.dataset
        WatchedInfo.setup, WatchedInfo.is_set_up_by_id = 0, False
        if init is None:
            return
        if layout is None or layout.adapter is not Adapter:
            init(worker_id)
            return
        is_doubted = not layout.by_rank and self._workers_asked > 1 and not is_whole(stream)
        WatchedInfo.is_set_up_by_id = is_doubted and is_split_by(init, stream)
        with WatchedInfo():
            init(worker_id)
        WatchedInfo.setup = setup_mark(stream, init)


def callers_randomness() -> RandomState | None:
    """What to `restore` after seeding. A worker's generators belong to nobody else."""
    return None if get_worker_info() else capture()
