"""A cheap way to tell that two processes are looking at different data."""

import zlib
from collections.abc import Mapping
from itertools import islice
from typing import Any

import torch

_MOST_ITEMS = 64


def checksum(value: object) -> int:
    """Equal for equal data in any process. Unknown types count as equal, to avoid false alarms."""
    return zlib.crc32(repr(_summary(value)).encode())


def _summary(value: Any) -> object:
    if isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, Mapping):
        return sorted(repr(_summary(item)) for item in islice(value.values(), _MOST_ITEMS))
    if isinstance(value, list | tuple):
        return [_summary(item) for item in value[:_MOST_ITEMS]]
    if isinstance(value, torch.Tensor):
        if not value.is_cpu or value.layout != torch.strided or value.is_nested:
            return None
    elif type(value).__module__ != "numpy" or not hasattr(value, "reshape"):
        return None
    flat = value.reshape(-1)
    return _summary(flat[:: max(len(flat) // _MOST_ITEMS, 1)].tolist())
