"""The version of saved state, and the checks that run before any of it is used."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Maybe:
    """In a schema: None, or a value that fits `schema`."""

    schema: Any


def header(kind: str) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "kind": kind}


def check_state(state: object, kind: str, schema: Mapping[str, Any]) -> None:
    """Raise, with the cause, unless `state` is a whole state of this kind in a known format."""
    if not isinstance(state, Mapping):
        raise TypeError(f"Saved {kind} state must be a dictionary, not {type(state).__name__}.")
    check_fields(state, {"format_version": int}, kind)
    version = state["format_version"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"Saved {kind} state has format version {version}, which is newer than this release "
            f"of dplint_runtime reads ({FORMAT_VERSION}). Upgrade dplint to load it."
        )
    if version < 1:
        raise damaged(kind, f"there is no format version {version}")
    check_fields(state, {"kind": str}, kind)
    if state["kind"] != kind:
        raise ValueError(f"Expected saved {kind} state, but this is {state['kind']} state.")
    check_fields(state, schema, kind)


def check_fields(value: Any, schema: Any, kind: str, path: str = "") -> None:
    """Match `value` to a schema: a type, a set of values, `Maybe`, `[item]` or a dictionary.

    Every `int` in saved state is a count or a seed, so none may be negative.
    """
    if type(value) is schema and (schema is not int or value >= 0):
        return
    if isinstance(schema, Maybe):
        if value is not None:
            check_fields(value, schema.schema, kind, path)
    elif isinstance(schema, dict):
        if type(value) is not dict:
            check_fields(value, Mapping, kind, path)
        for key, field in schema.items():
            name = f"{path}.{key}" if path else key
            if key not in value:
                raise damaged(kind, f"{name!r} is missing")
            check_fields(value[key], field, kind, name)
    elif isinstance(schema, list):
        check_fields(value, list, kind, path)
        for index, item in enumerate(value):
            check_fields(item, schema[0], kind, f"{path}[{index}]")
    elif not _fits(value, schema):
        raise damaged(kind, f"{path!r} cannot be {value!r:.60}")


def _fits(value: Any, schema: Any) -> bool:
    if isinstance(schema, set):
        return isinstance(value, str | bool) and value in schema
    if schema is int:
        return type(value) is int and value >= 0
    return isinstance(value, schema)


def savable_copy(value: Any) -> Any:
    """A copy that `torch.load(weights_only=True)` accepts, or None if it would not."""

    def copy(part: Any) -> Any:
        if type(part) is torch.Tensor:
            return part.detach().clone()
        if type(part) in (list, tuple):
            return type(part)(map(copy, part))
        if type(part) is dict:
            return {copy(key): copy(item) for key, item in part.items()}
        if part is None or type(part) in (bool, int, float, str):
            return part
        raise TypeError

    try:
        return copy(value)
    except TypeError:
        return None


def damaged(kind: str, cause: str) -> ValueError:
    return ValueError(f"Saved {kind} state is truncated or damaged: {cause}.")
