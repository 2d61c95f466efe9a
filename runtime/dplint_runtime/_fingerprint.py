"""A cheap way to tell that two processes are looking at different data."""

import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePath
from types import ModuleType
from typing import Any

import torch

_MOST_ITEMS = 64
_MOST_NUMBERS = 4096
_DEPTH = 6


def fingerprint(value: Any, depth: int = _DEPTH) -> int:
    """Equal for equal data in any process. It is 0 for what cannot be looked into."""
    if isinstance(value, bytes | bytearray):
        return zlib.crc32(value)
    if isinstance(value, str | int | float | PurePath):
        return zlib.crc32(repr(value).encode())
    if not depth or isinstance(value, ModuleType):
        return 0
    if isinstance(value, torch.Tensor):
        if not (value.is_cpu or value.is_cuda) or value.layout != torch.strided or value.is_nested:
            return 0
    elif type(value).__module__ != "numpy" or not hasattr(value, "reshape"):
        return _of_parts(value, depth - 1)
    flat = value.reshape(-1)
    # An odd step does not keep to one column or channel.
    return _of_parts(flat[:: len(flat) // _MOST_NUMBERS | 1].tolist(), depth - 1)


def _of_parts(value: Any, depth: int) -> int:
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {int, float, bool}:
            return hash(tuple(number for number in value if number == number)) % 2**32  # no NaN
        marks = tuple(fingerprint(item, depth) for item in value[:_MOST_ITEMS])
        return hash(marks) % 2**32 if any(marks) else 0
    if isinstance(value, Mapping):
        value = islice(value.values(), _MOST_ITEMS)
    elif callable(getattr(type(value), "tobytes", None)):  # such as a PIL image
        return fingerprint(value.tobytes())
    elif callable(getattr(type(value), "to_numpy", None)):  # a data frame, or a column
        with suppress(Exception):
            return fingerprint(value.to_numpy(), depth)
        return 0
    elif not hasattr(value, "__dict__") and isinstance(value, Sequence):  # such as a database row
        return _of_parts(list(islice(value, _MOST_NUMBERS)), depth)
    elif not isinstance(value, set | frozenset):
        slots = getattr(type(value), "__slots__", ())
        fields = {name: getattr(value, name, None) for name in slots}
        if not (fields := {**fields, **getattr(value, "__dict__", {})}):
            return _of_text(value)
        value = fields.values()
    return sum(fingerprint(item, depth) for item in value) % 2**32  # in any order


def _of_text(value: object) -> int:
    """An object of an extension may show its value, unless it shows an address or a device."""
    if value is None or type(value).__module__ in ("torch", "_io"):
        return 0
    with suppress(Exception):
        return 0 if "0x" in (text := repr(value)) else zlib.crc32(text.encode())
    return 0
