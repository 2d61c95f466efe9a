"""The fields of a sample, whatever kind of record it is."""

from collections.abc import Mapping
from typing import Any

from dplint_runtime._loader.noise import is_array

_MOST_FIELDS = 16


def parts_of(sample: Any, depth: int = 4) -> list[Any]:
    fields = _fields(sample) if depth else []
    parts = [part for field in fields[:_MOST_FIELDS] for part in parts_of(field, depth - 1)]
    return [*parts, fields[_MOST_FIELDS:]] if len(fields) > _MOST_FIELDS else parts or [sample]


def _fields(sample: Any) -> list[Any]:
    """A list of numbers is one part, since its length varies."""
    if isinstance(sample, Mapping):
        return [sample[key] for key in sorted(sample, key=str)]
    if isinstance(sample, tuple) or (isinstance(sample, list) and any(map(is_array, sample[:1]))):
        return list(sample)
    holds_its_data = hasattr(sample, "tobytes") or hasattr(sample, "to_numpy") or is_array(sample)
    return [] if holds_its_data else list(getattr(sample, "__dict__", {}).values())
