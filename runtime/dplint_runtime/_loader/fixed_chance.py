"""Gives the caller's code the same random numbers in any process. There is no way back."""

import gc
import os
import random
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import Any

import torch

from dplint_runtime._loader.worker_info import edit_worker_info
from dplint_runtime._random import generator_like, get_state, is_generator, set_state

_MOST_OBJECTS = 5000
_MOST_ENTRIES = 256
_WITHOUT_GENERATORS = {"torch", "numpy", __name__.partition(".")[0], *sys.stdlib_module_names}


def fix_chance(root: object) -> Callable[[], None]:
    """For a fork. Gives a function that seeds the global generators, and those `root` reaches."""
    entropy = random.Random()
    seedings: list[Callable[[], object]] = [
        partial(seed, 0)
        for seed in (entropy.seed, random.seed, torch.default_generator.manual_seed)
    ]
    for part in _reachable(root):
        with suppress(Exception):  # the caller's objects may refuse anything
            if is_generator(part):
                seedings.append(partial(set_state, part, _seeded_state(part)))
            elif not isinstance(part, type | ModuleType):
                for name, value in vars(part).items():
                    if type(value) is int and "seed" in name.lower():
                        vars(part)[name] = 0
    edit_worker_info(seed=0)
    vars(os)["urandom"] = vars(random)["_urandom"] = entropy.randbytes
    if numpy := sys.modules.get("numpy"):
        seedings.append(partial(numpy.random.seed, 0))
        _ignore_numpys_seeds(numpy)
    _ignore_seeds()

    def seed() -> None:
        for each in seedings:
            each()

    return seed


def _ignore_seeds() -> None:
    """Augmentation that is seeded from the rank is no split."""

    class Generator(torch.Generator):
        def manual_seed(self, seed: int) -> Any:
            return super().manual_seed(0)

    seed = random.Random.seed
    random.Random.seed = lambda self, *_, **__: seed(self, 0)  # type: ignore[method-assign]
    vars(random)["seed"] = _do_nothing
    vars(torch).update(Generator=Generator, manual_seed=lambda seed: torch.default_generator)


def _ignore_numpys_seeds(numpy: Any) -> None:
    class RandomState(numpy.random.RandomState):  # type: ignore[misc]
        def __init__(self, seed: object = None) -> None:
            super().__init__(0)

    vars(numpy.random).update(RandomState=RandomState, seed=_do_nothing)
    # Every newer generator's seed, given or not, goes through this.
    numpy.random.bit_generator._coerce_to_uint32_array = lambda _: numpy.zeros(1, "uint32")


def _do_nothing(*_: object, **__: object) -> None:
    pass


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
