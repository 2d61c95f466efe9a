"""How a stream would begin in another worker, or with the same random numbers on all ranks."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.fixed_chance import fix_chance
from dplint_runtime._loader.forks import allow_more_time, in_a_fork, refuse_connections
from dplint_runtime._loader.records import parts_of
from dplint_runtime._loader.worker_info import WatchedInfo, edit_worker_info, pose_as_worker
from dplint_runtime._shard import split_by_loader

_ENDS = 16
_DEPTH = 4
_FIRST_ITEMS = 8
_LEFT_OUT = re.compile("seed|^__", re.IGNORECASE)


def _first_parts(stream: Any) -> list[list[int]]:
    """For a fork. The marks of each part of the first items, whatever the generators held."""
    fix_chance(stream)()
    rows = []
    for item in islice(stream, _FIRST_ITEMS):
        allow_more_time()
        rows.append(list(map(fingerprint, parts_of(item))))
    return list(map(list, zip(*rows, strict=False)))


def steady_parts(
    stream: Any, init: Callable[[int], None] | None, *, in_worker: bool
) -> list[list[int] | None] | None:
    """What the stream begins with if chance is fixed. A part that still changes is None."""

    def begin() -> list[list[int]]:
        if in_worker:
            pose_as_worker(stream)
            if init:
                init(0)
        split_by_loader.set(True)
        refuse_connections()
        return _first_parts(stream)

    if not (first := in_a_fork(begin)) or not (again := in_a_fork(begin)):
        return None
    return [one if one == other else None for one, other in zip(first, again, strict=False)]


def is_split_by(init: Callable[[int], None], stream: Any) -> bool:
    """Whether `init` would leave the stream of a second worker with other items."""

    def set_up(worker: int) -> int | None:
        edit_worker_info(id=worker)
        with WatchedInfo():
            init(worker)
        return None if WatchedInfo.knows_count else setup_mark(stream, init)

    def first_items(worker: int) -> list[list[int]]:
        set_up(worker)
        return [part for part in _first_parts(stream) if len(set(part)) > 1]  # not its number

    second = in_a_fork(partial(set_up, 1))
    if second is None or in_a_fork(partial(set_up, 0)) in (None, second):
        return False
    items = in_a_fork(partial(first_items, 0))
    return not items or items != in_a_fork(partial(first_items, 1))


def setup_mark(stream: Any, init: Callable[[int], None] | None) -> int:
    """Of the places where `init` can leave word of a worker's part. Seeds do not count."""
    if init is None:
        return 0
    functions = getattr(init, "func", init), type(stream).__iter__
    modules = [getattr(function, "__globals__", {}) for function in functions]
    values = [
        *getattr(stream, "__dict__", {}).items(),
        *os.environ.items(),
        *(item for module in modules for item in list(module.items()) if _is_plain(item[1])),
    ]
    return sum(_mark(name, value) for name, value in values if not _LEFT_OUT.search(name))


def _mark(name: str, value: Any) -> int:
    with suppress(Exception):  # the caller's objects may refuse anything
        if isinstance(value, list | tuple):
            value = [len(value), *value[:_ENDS], *value[-_ENDS:]]
        return fingerprint([name, value], _DEPTH)
    return 0


def _is_plain(value: object) -> bool:
    return type(value) in (int, str, list, tuple, dict, range)
