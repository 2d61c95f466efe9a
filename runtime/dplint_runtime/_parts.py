"""Questions about what the caller hands in: loaders, samplers and numbers of any make."""

import operator
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from dplint_runtime._random import is_generator


def length_of(sized: Any) -> int | None:
    """`len`, or None: a loader has `__len__` even when its stream has not."""
    try:
        return len(sized)
    except (TypeError, NotImplementedError):
        return None


def is_iterable(value: object) -> bool:
    """Whether `iter` would accept it. Trying could start workers or use up a pass."""
    return hasattr(type(value), "__iter__") or hasattr(type(value), "__getitem__")


def going_on(iterator: Iterator[Any]) -> Iterator[Any]:
    """Safe to slice: `islice` calls `__iter__`, in which some iterators begin again."""
    return map(next, repeat(iterator))


def optional_integer(name: str, value: Any) -> int | None:
    """An argument as a plain `int`. NumPy's integers count as such, and booleans do not."""
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer or None, not {value!r}.")
    return operator.index(value)


def with_samplers(root: object) -> list[Any]:
    """`root`, then every sampler and batch sampler nested in it, each once."""
    found = [] if root is None else [root]
    for holder in found:
        for name in ("batch_sampler", "sampler"):
            inner = getattr(holder, name, None)
            if inner is not None and all(inner is not known for known in found):
                found.append(inner)
    return found


def epoch_takers(root: object) -> list[Any]:
    return [part for part in with_samplers(root) if callable(getattr(part, "set_epoch", None))]


def epoch_takers_with_dataset(loader: object) -> list[Any]:
    return epoch_takers(loader) + epoch_takers(getattr(loader, "dataset", None))


def is_auto(loader: object) -> bool:
    """Whether it is from `auto_dataloader`. A wrapper that forwards attributes to one is not."""
    return hasattr(type(loader), "_open_pass")


def own_generators(root: object) -> Iterator[tuple[Any, str]]:
    """The holder and attribute name of each random generator in `root` and its samplers."""
    for holder in with_samplers(root):
        for name, value in getattr(holder, "__dict__", {}).items():
            if is_generator(value):
                yield holder, name


def shards_itself(part: object) -> bool:
    return getattr(part, "shards_itself", False) is True


def is_whole(part: object) -> bool:
    """The caller vouches that it is not split, where the loader could not tell."""
    return getattr(part, "shards_itself", None) is False
