"""Runs a fetcher in torch's own machinery: workers, pinning, timeouts and error reports."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch.utils.data import DataLoader, get_worker_info
from torch.utils.data._utils import fetch
from torch.utils.data._utils import worker as torch_worker

from dplint_runtime._adapters.base import Adapter
from dplint_runtime._loader.rehearsal import in_a_fork, setup_mark
from dplint_runtime._parts import is_whole
from dplint_runtime._random import RandomState, capture, derive_seed, seed_globals
from dplint_runtime._world import current_world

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

    def __init__(self, settings: DataLoader[Any], fetcher: Any, seed: int, epoch: int) -> None:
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
        self._loader: DataLoader[Any] = DataLoader(
            fetcher,
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_unchanged,
            worker_init_fn=_StartWorker(settings.worker_init_fn, shared_seed, settings.num_workers),
            generator=generator,
            **options,
        )

    def run(self, tasks: Iterator[Any]) -> Iterator[Any]:
        self._tasks.current = tasks
        return iter(self._loader)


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

        def as_second_worker() -> int:
            edit_worker_info(id=1)
            init(1)
            return setup_mark(stream, init)

        is_doubted = not layout.by_rank and self._workers_asked > 1 and not is_whole(stream)
        seconds = in_a_fork(as_second_worker) if is_doubted else None
        with WatchedInfo():
            init(worker_id)
        WatchedInfo.setup = setup_mark(stream, init)
        WatchedInfo.is_set_up_by_id = seconds not in (None, WatchedInfo.setup)


class WatchedInfo:
    """As a context, it is what `get_worker_info()` gives, and notes which fields are read."""

    knows_count = False  # some code in this worker has read `num_workers`
    setup = 0  # the mark of what `worker_init_fn` left behind
    is_set_up_by_id = False  # it leaves something else in a worker that is not started

    def __init__(self) -> None:
        self.asked: set[str] = set()
        self._info: Any = get_worker_info()

    def __enter__(self) -> None:
        if self._info:
            torch_worker._worker_info = cast(Any, self)

    def __exit__(self, *_: object) -> None:
        if self._info:
            torch_worker._worker_info = self._info

    def __getattr__(self, name: str) -> Any:
        self.asked.add(name)
        WatchedInfo.knows_count |= name == "num_workers"
        return getattr(self._info, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._info)

    def __repr__(self) -> str:
        return repr(self._info)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._info.__reduce_ex__(protocol)


def callers_randomness() -> RandomState | None:
    """What to `restore` after seeding. A worker's generators belong to nobody else."""
    return None if get_worker_info() else capture()


def edit_worker_info(**fields: Any) -> None:
    """Change what `get_worker_info()` says in this worker, if this is one."""
    info: Any = get_worker_info()
    while type(info) is WatchedInfo:
        info = info._info
    if info:
        for name, value in fields.items():
            object.__setattr__(info, name, value)  # it is frozen
