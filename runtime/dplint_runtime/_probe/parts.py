"""What a dataset is made of, found by a bounded walk that runs none of its code."""

from __future__ import annotations

import functools
import gc
import inspect
import logging
import types
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from . import sites
from .checksums import SCALARS, fields, is_array

MOST_PARTS = 1500
_DEPTH = 10
_SHORT = 40
_FIRST_OF_MANY = 2
_CONTAINERS = (list, tuple, deque, dict, set)
_NOT_ENTERED = (logging.Logger, DataLoader, torch.optim.Optimizer, types.CodeType, set)


class Part(NamedTuple):
    path: str  # as in `dataset.transform.rng`
    value: Any
    holder: Any  # the nearest object above it that is not a container
    names: tuple[str, ...] | None  # the attributes on the way; None if it is reached through code


def parts_of(**roots: Any) -> list[Part]:
    """Nearest first, in the same order in every process."""
    found = [Part(name, value, None, ()) for name, value in roots.items()]
    depths = [0] * len(found)
    seen = {id(value) for value in roots.values()}
    for at, part in enumerate(found):
        if depths[at] == _DEPTH or type(part.value) in SCALARS:
            continue
        for child in _children(part):
            if len(found) == MOST_PARTS:
                return found
            if type(child.value) in SCALARS:
                if child.names is None:
                    continue
            elif id(child.value) in seen:
                continue
            seen.add(id(child.value))
            found.append(child)
            depths.append(depths[at] + 1)
    return found


def is_a(value: object, kinds: Any) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), kinds)


def size_of(value: Any) -> int | None:
    """The length of a built-in container or of an array."""
    if is_array(value):
        is_regular = not getattr(value, "is_nested", False) and value.shape
        return int(value.shape[0]) if is_regular else None
    return next((kind.__len__(value) for kind in _CONTAINERS if is_a(value, kind)), None)


def is_container(value: object) -> bool:
    return is_a(value, _CONTAINERS)


def _children(part: Part) -> Iterator[Part]:
    path, value, _, names = part
    if is_array(value) or is_a(value, _NOT_ENTERED):
        return
    if is_container(value):
        yield from _items(part)
    elif is_a(value, types.MethodType):
        yield Part(f"{path}.__self__", value.__self__, None, names)
        yield Part(path, value.__func__, value.__self__, None)
    elif is_a(value, types.BuiltinMethodType):
        yield Part(f"{path}.__self__", value.__self__, part.holder, None)
    elif is_a(value, functools.partial):
        for name in ("func", "args", "keywords"):
            yield Part(f"{path}.{name}", getattr(value, name), value, None)
    elif is_a(value, types.FunctionType):
        yield from _used_by(value)
    elif is_a(value, (types.GeneratorType, types.FrameType)):
        # Reading `f_locals` would keep the locals alive for longer.
        for number, local in enumerate(gc.get_referents(value)):
            is_namespace = type(local) is dict and "__name__" in local
            is_caller = is_a(local, types.FrameType) and is_a(value, types.FrameType)
            if not is_namespace and not is_caller:
                yield Part(f"{path}.<local {number}>", local, value, None)
    elif is_a(value, type):
        yield from _class_members(path, value)
    elif not is_a(value, types.ModuleType):
        yield from _attributes(part)


def _items(part: Part) -> Iterator[Part]:
    value = part.value
    count = _SHORT if (size_of(value) or 0) <= _SHORT else _FIRST_OF_MANY
    kind: Any = next(kind for kind in _CONTAINERS if is_a(value, kind))
    items = dict.values(value) if kind is dict else kind.__iter__(value)
    # A dict's keys may be data, which events do not hold, so its values are numbered too.
    listed = f"{part.path}.values()" if kind is dict else part.path
    for number, item in enumerate(list(islice(items, count))):
        if type(item) not in SCALARS:
            yield Part(f"{listed}[{number}]", item, part.holder, part.names)


def _attributes(part: Part) -> Iterator[Part]:
    path, value, _, names = part
    attributes = dict(fields(value))
    if is_a(value, torch.nn.Module):
        attributes = {k: v for k, v in attributes.items() if k not in _module_fields()}
        attributes.update(fields(value).get("_modules", {}))
    for name, inner in attributes.items():
        yield Part(f"{path}.{name}", inner, value, None if names is None else (*names, str(name)))
    yield Part(type(value).__name__, type(value), value, None)


@functools.cache
def _module_fields() -> frozenset[str]:
    return frozenset(vars(torch.nn.Module()))


def own_bases(kind: type) -> list[type]:
    skipped = ("builtins", "typing", "abc", "collections.abc", "torch.nn.modules.module")
    return [base for base in kind.__mro__ if base.__module__ not in skipped]


def _class_members(path: str, kind: type) -> Iterator[Part]:
    for base in own_bases(kind):
        for name, member in list(vars(base).items()):
            function = function_of(member)
            if function is not None:
                if sites.is_users(function.__code__.co_filename):
                    yield Part(f"{path}.{name}", function, kind, None)
            elif not name.startswith(("__", "_abc")) and not hasattr(type(member), "__get__"):
                yield Part(f"{path}.{name}", member, kind, None)


def function_of(member: Any) -> types.FunctionType | None:
    if is_a(member, (staticmethod, classmethod)):
        member = member.__func__
    elif is_a(member, property):
        member = member.fget
    if not is_a(member, types.FunctionType):
        return None
    inner = inspect.unwrap(member)
    return inner if is_a(inner, types.FunctionType) else member  # type: ignore[no-any-return]


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def _used_by(function: types.FunctionType) -> Iterator[Part]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):  # noqa: B905
        for content in gc.get_referents(cell):  # none if the cell is empty
            yield Part(name, content, function, None)
    if not sites.is_users(code.co_filename):
        return
    for number, default in enumerate(function.__defaults__ or ()):
        yield Part(f"{function.__name__}.__defaults__[{number}]", default, function, None)
    names = sorted({name for each in codes_in(code) for name in each.co_names})
    for name in names:
        value = function.__globals__.get(name)
        if is_a(value, types.ModuleType):
            members = fields(value)
            if sites.is_users(members.get("__file__") or "<frozen>"):
                yield from (Part(f"{name}.{n}", members.get(n), function, None) for n in names)
        elif not is_a(value, type) or _has_users_code(value):
            yield Part(name, value, function, None)


def _has_users_code(kind: Any) -> bool:
    functions = filter(None, map(function_of, list(vars(kind).values())))
    return any(sites.is_users(function.__code__.co_filename) for function in functions)


def users_code(parts: list[Part]) -> list[sites.Site]:
    """Where the user's functions among the parts are."""
    codes = (part.value.__code__ for part in parts if is_a(part.value, types.FunctionType))
    return sorted({sites.of_code(code) for code in codes if sites.is_users(code.co_filename)})
