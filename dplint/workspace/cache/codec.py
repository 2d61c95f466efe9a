"""Results as JSON values. Only the listed classes can come back, so stored data cannot run code."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dplint.reporting import findings, results
from dplint.rule import Severity
from dplint.source import edits, text

_RECORDS = {
    name: kind
    for module in (edits, findings, results, text)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and hasattr(kind, "_fields")
}
_WRAPPERS = {"Path": Path, "Severity": Severity}
_COLLECTIONS = {"tuple": tuple, "frozenset": frozenset}


def encode(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Path):
        return ["Path", str(value)]
    if isinstance(value, Severity):
        return ["Severity", value.value]
    return [type(value).__name__, *map(encode, value)]


def decode(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    name, parts = data[0], map(decode, data[1:])
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](parts)
    return (_WRAPPERS.get(name) or _RECORDS[name])(*parts)
