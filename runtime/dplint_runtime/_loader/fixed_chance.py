"""Runs the caller's code with the same random numbers in any process, and then puts them back."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import Any

from torch.utils.data import get_worker_info

from dplint_runtime._loader.workers import edit_worker_info
from dplint_runtime._random import (
    capture,
    generator_like,
    get_state,
    is_generator,
    restore,
    seed_globals,
    set_state,
)

_MOST_OBJECTS = 5000
_MOST_ENTRIES = 256
_WITHOUT_GENERATORS = {"torch", "numpy", __name__.partition(".")[0], *sys.stdlib_module_names}


@contextmanager
def fixed_chance(root: object) -> Iterator[Callable[[], None]]:
    """Gives a function that seeds the global generators, and those within reach of `root`."""
    with ExitStack() as undo:
        undo.callback(restore, capture(cuda=True))
        seedings: list[Callable[[], None]] = [partial(seed_globals, "trial")]
        for part in _reachable(root):
            with suppress(Exception):  # the caller's objects may refuse anything
                if is_generator(part):
                    undo.callback(set_state, part, get_state(part))
                    seedings.append(partial(set_state, part, _seeded_state(part)))
                elif not isinstance(part, type | ModuleType):
                    for name, value in vars(part).items():
                        if type(value) is int and "seed" in name.lower():
                            _replace(vars(part), name, 0, undo)
        if info := get_worker_info():
            undo.callback(edit_worker_info, seed=info.seed)
            edit_worker_info(seed=0)
        numpys = getattr(sys.modules.get("numpy.random.bit_generator"), "__dict__", {})
        if "randbits" in numpys:  # where `default_rng()` gets its seed
            _replace(numpys, "randbits", lambda _: 0, undo)

        def seed() -> None:
            for each in seedings:
                each()

        yield seed


def _replace(fields: dict[str, Any], name: str, value: object, undo: ExitStack) -> None:
    undo.callback(fields.__setitem__, name, fields[name])
    fields[name] = value


def _seeded_state(generator: Any) -> Any:
    if hasattr(generator, "bit_generator"):
        return type(generator.bit_generator)(0).state
    return get_state(generator_like(generator, 0))


def _reachable(root: object) -> list[Any]:
    """The nearest first, through attributes, closures and the globals that its code names."""
    found = {id(root): root}
    waiting = [root]
    for holder in waiting:
        with suppress(Exception):
            for part in _held_by(holder):
                if id(part) not in found and type(part) not in (int, float, str, bytes):
                    found[id(part)] = part
                    waiting.append(part)
        if len(waiting) > _MOST_OBJECTS:
            break
    return waiting


def _held_by(holder: Any) -> Iterable[Any]:
    kind = type(holder)
    if issubclass(kind, ModuleType | FrameType):
        return ()
    if issubclass(kind, type | FunctionType) and _is_foreign(holder.__module__):
        return ()
    if issubclass(kind, type):
        return *vars(holder).values(), *holder.__bases__
    if kind is FunctionType:
        return _used_by(holder)
    if issubclass(kind, dict | list | tuple | set) and len(holder) > _MOST_ENTRIES:
        return ()
    return gc.get_referents(holder)[:_MOST_ENTRIES]


def _used_by(function: FunctionType) -> list[Any]:
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if type(each) is type(code)]
    names = [name for code in codes for name in code.co_names]
    used = [function.__globals__.get(name) for name in names]
    for module in [each for each in used if type(each) is ModuleType]:
        if not _is_foreign(module.__name__):
            used += map(vars(module).get, names)
    return [*used, function.__closure__, function.__defaults__, function.__kwdefaults__]


def _is_foreign(module: str) -> bool:
    return module.partition(".")[0] in _WITHOUT_GENERATORS
