"""Watches and changes what `get_worker_info()` gives."""

from types import SimpleNamespace
from typing import Any, cast

from torch.utils.data import get_worker_info
from torch.utils.data._utils import worker as torch_worker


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


def edit_worker_info(**fields: Any) -> None:
    """Change what `get_worker_info()` says in this worker, if this is one."""
    info: Any = get_worker_info()
    while type(info) is WatchedInfo:
        info = info._info
    if info:
        for name, value in fields.items():
            object.__setattr__(info, name, value)  # it is frozen


def pose_as_worker(dataset: Any) -> None:
    """For a fork of the main process. It becomes worker 0 of 1."""
    info = SimpleNamespace(id=0, num_workers=1, seed=0, dataset=dataset, rng=None)
    torch_worker._worker_info = cast(Any, info)
