"""A stream's own `state_dict`, taken after each batch and loaded to resume."""

import functools
import inspect
import pickle
from contextlib import suppress
from typing import Any

import torch

from dplint_runtime._state import Maybe

# Where one worker is. Its snapshot is pickled until someone asks for the loader's state.
WORKER_SCHEMA = {"place": int, "ended": bool, "snapshot": Maybe(dict)}
PROGRESS_SCHEMA = {"turn": int, "workers": [WORKER_SCHEMA]}


def is_stateful(part: Any) -> bool:
    if isinstance(part, torch.nn.Module) or not callable(getattr(part, "load_state_dict", None)):
        return False
    method: Any = getattr(part, "state_dict", None)
    if inspect.ismethod(method) and inspect.isfunction(method.__func__):
        return _method_takes_nothing(method.__func__)
    return _takes(method)


@functools.lru_cache(maxsize=256)
def _method_takes_nothing(function: Any) -> bool:
    return _takes(function, "self")


def _takes(function: Any, *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def stateful_parts(stream: Any, iterator: Any) -> dict[str, Any]:
    """As for torchdata's `StatefulDataLoader`, either may hold the state."""
    parts = {"stream": stream} if iterator is stream else {"stream": stream, "iterator": iterator}
    return {name: part for name, part in parts.items() if is_stateful(part)}


def take(parts: dict[str, Any], **more: Any) -> bytes | None:
    """None if it cannot be had, so that resuming reads up to the place instead."""
    try:
        return pickle.dumps({name: part.state_dict() for name, part in parts.items()} | more)
    except (AttributeError, NotImplementedError, TypeError, pickle.PicklingError):
        return None


def of_idle(stream: Any) -> bytes | None:
    with suppress(Exception):  # it may have no state before it is opened
        return take({"stream": stream})
    return None


def unpacked(snapshot: bytes | dict[str, Any]) -> dict[str, Any]:
    """A copy of its own, which a stream may keep and change."""
    found = pickle.loads(snapshot if isinstance(snapshot, bytes) else pickle.dumps(snapshot))
    if isinstance(found.get("one_before"), bytes):
        found["one_before"] = pickle.loads(found["one_before"])
    return found  # type: ignore[no-any-return]


def savable(progress: dict[str, Any]) -> dict[str, Any]:
    workers = [
        {**worker, "snapshot": worker["snapshot"] and unpacked(worker["snapshot"])}
        for worker in progress["workers"]
    ]
    return {**progress, "workers": workers}
