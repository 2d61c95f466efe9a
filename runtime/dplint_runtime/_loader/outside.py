"""What a dataset's `__getitem__` reads from outside the dataset, such as a global or its rank."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any

from dplint_runtime._world import current_world

_RANK = "get_rank()"


def outside_values(dataset: Any) -> Iterator[tuple[str, Any]]:
    for function in _loading_methods(type(dataset)).values():
        yield from _read_by(function).items()


def replace_outside_values(copy: Any, values: Mapping[str, Any]) -> set[str]:
    """Gives a copy of a dataset methods that see other values. Returns the names replaced."""
    methods = {}
    names: set[str] = set()
    for name, function in _loading_methods(type(copy)).items():
        own = _read_by(function)
        if others := {key: type(own[key])(values[key]) for key in own.keys() & values.keys()}:
            methods[name] = _seeing(function, others)
            names.update(others)
    if methods:
        copy.__class__ = type(type(copy).__name__, (type(copy),), methods)
    return names


def _loading_methods(kind: type) -> dict[str, FunctionType]:
    """`__getitem__`, and the methods that it leads to."""
    found, names = {}, ["__getitem__"]
    for name in names:
        method = next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)
        if isinstance(method, FunctionType) and name not in found:
            found[name] = method
            names += method.__code__.co_names
    return found


def _read_by(function: FunctionType) -> dict[str, Any]:
    code, module = function.__code__, function.__globals__
    found = {name: module[name] for name in code.co_names if name in module}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            found[name] = cell.cell_contents
    if "get_rank" in code.co_names:
        found[_RANK] = current_world().rank
    return found


def _seeing(function: FunctionType, values: dict[str, Any]) -> FunctionType:
    if _RANK in values:
        rank = values[_RANK]
        for name, value in _read_by(function).items():
            values.setdefault(name, _on_rank(rank, name, value))
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(CellType(values[name]) if name in values else cell for name, cell in cells)
    module = {**function.__globals__, **values}
    twin = FunctionType(function.__code__, module, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _on_rank(rank: int, name: str, value: Any) -> Any:
    if name == "get_rank":
        return lambda *_, **__: rank
    return _ModuleOnRank(value, rank) if isinstance(value, ModuleType) else value


class _ModuleOnRank:
    def __init__(self, module: ModuleType, rank: int) -> None:
        self.__module, self.__rank = module, rank

    def __getattr__(self, name: str) -> Any:
        return _on_rank(self.__rank, name, getattr(self.__module, name))
