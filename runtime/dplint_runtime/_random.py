"""Seeding, saving and borrowing the random generators of torch, NumPy and Python."""

import copy
import ctypes
import hashlib
import random
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from dplint_runtime._state import Maybe, damaged

_GLOBALS: dict[str, Any] = {"torch": torch.default_generator, "python": random}
_GENERATOR_TYPES: tuple[type, ...] = (torch.Generator, random.Random)
try:
    import numpy as np
except ImportError:  # torch runs without NumPy
    pass
else:
    _GLOBALS["numpy"] = np.random
    _GENERATOR_TYPES += (np.random.Generator, np.random.RandomState)

_HAS_NUMPY = "numpy" in _GLOBALS
_SEEDS = struct.Struct("<QI4xQ")  # in a digest
_PYTHONS: Any = random._inst
_seed_torch = torch.default_generator.manual_seed
_seed_python = super(random.Random, _PYTHONS).seed  # without its checks of the type

_MT19937_BYTES = 4 * 625  # 624 words and the place in them

RandomState = dict[str, Any]
RANDOM_STATE_SCHEMA = {
    "torch": torch.Tensor,
    "python": tuple | list,
    "numpy": Maybe(dict),
    "cuda": Maybe(torch.Tensor),
}


def _digest(key: tuple[int | str, ...]) -> bytes:
    # Saved positions mean what they do through this hash: changing it needs a new format version.
    return hashlib.blake2b(repr(key).encode(), digest_size=24).digest()


def derive_seed(*key: int | str) -> int:
    """A 63-bit seed that depends on every part of `key`."""
    return int.from_bytes(_digest(key)[:8], "little") & (2**63 - 1)


def seed_globals(*key: int | str) -> None:
    """Seed the three global CPU generators from `key`."""
    for_torch, for_numpy, for_python = _SEEDS.unpack(_digest(key))
    # Each takes other bits, since all are Mersenne Twisters and equal seeds would correlate them.
    # torch.manual_seed would also reseed every GPU, and takes a hundred times as long.
    _seed_torch(for_torch & (2**63 - 1))
    _seed_python(for_python)
    _PYTHONS.gauss_next = None
    if _HAS_NUMPY:
        np.random.seed(for_numpy)


def seeder(*key: int | str) -> Callable[[int, int], None]:
    """`seed_globals` for keys that go on with two integers, without hashing `key` each time."""
    begin, unpack = hashlib.blake2b(repr(key)[:-1].encode(), digest_size=24).copy, _SEEDS.unpack
    seed_numpy: Any = np.random.seed if _HAS_NUMPY else int
    if _numpy_bits():  # without the function's look at the kind of generator
        seed_numpy = np.random.mtrand._rand.seed

    def seed(first: int, second: int) -> None:
        whole = begin()
        whole.update(b", %d, %d)" % (first, second))
        for_torch, for_numpy, for_python = unpack(whole.digest())
        _seed_torch(for_torch & (2**63 - 1))
        _seed_python(for_python)
        _PYTHONS.gauss_next = None
        seed_numpy(for_numpy)

    return seed


def is_generator(value: object) -> bool:
    return isinstance(value, _GENERATOR_TYPES) and not isinstance(value, random.SystemRandom)


def get_state(generator: Any) -> Any:
    """The state of any generator, in types that `torch.load(weights_only=True)` accepts."""
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        return _without_arrays(generator.get_state(legacy=False))
    return _without_arrays(generator.bit_generator.state)


def _without_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(state.cpu())  # `map_location` may have moved it
    elif hasattr(generator, "setstate"):
        version, words, gaussian = state
        generator.setstate((version, tuple(words), gaussian))
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def peek_seed(generator: Any) -> int:
    """A seed that follows from the generator's state, which does not advance."""
    if isinstance(generator, torch.Generator):
        twin = torch.Generator(generator.device)
        twin.set_state(generator.get_state())
        return int(torch.empty((), dtype=torch.int64, device=twin.device).random_(generator=twin))
    return derive_seed(copy.deepcopy(generator).random().hex())


def generator_like(generator: Any, seed: int) -> Any:
    """A new generator of the same library."""
    if isinstance(generator, torch.Generator):
        return torch.Generator(generator.device).manual_seed(seed)
    if isinstance(generator, random.Random):
        return random.Random(seed)
    if isinstance(generator, np.random.RandomState):
        return np.random.RandomState(np.random.MT19937(seed))
    return np.random.default_rng(seed)


_last_numpy_state: tuple[bytes, Any] = (b"", None)


def _numpy_bits() -> Any:
    """NumPy's global bit generator, if it is of the kind whose memory can be read."""
    bits = _HAS_NUMPY and getattr(np.random, "get_bit_generator", lambda: None)()
    return bits if bits and type(bits) is np.random.MT19937 else None


def _memory_of(bits: Any) -> bytes:
    return ctypes.string_at(bits.ctypes.state_address, _MT19937_BYTES)


def _numpy_global_state() -> Any:
    """NumPy takes 60 µs to tell its state, so ask only if that may have changed since last time."""
    global _last_numpy_state
    if not (bits := _numpy_bits()):
        return get_state(np.random)
    memory = _memory_of(bits)
    last_memory, state = _last_numpy_state
    # A Gaussian that is kept for the next draw can be used up without a trace in that memory.
    if memory != last_memory or state.get("has_gauss", True):
        state = get_state(np.random)
        _last_numpy_state = memory, state
    return state


def capture(*, cuda: bool = False) -> RandomState:
    """The state of the global generators; with `cuda`, also of the GPU in use."""
    state: RandomState = {
        "torch": torch.default_generator.get_state(),
        "python": random.getstate(),
        "numpy": _numpy_global_state() if _HAS_NUMPY else None,
        "cuda": None,
    }
    if cuda and torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        state["cuda"] = torch.cuda.get_rng_state()
    return state


def seed_and_capture(*key: int | str) -> RandomState:
    """A generator that was just seeded keeps no Gaussian, so NumPy's memory tells all."""
    global _last_numpy_state
    seed_globals(*key)
    if bits := _numpy_bits():
        memory = _memory_of(bits)
        *words, place = memoryview(memory).cast("I").tolist()
        state = {"bit_generator": "MT19937", "state": {"key": words, "pos": place}}
        _last_numpy_state = memory, {**state, "has_gauss": 0, "gauss": 0.0}
    return capture()


def are_equal(one: RandomState, other: RandomState) -> bool:
    is_torchs_equal = torch.equal(one["torch"], other["torch"])
    return is_torchs_equal and all(one[name] == other[name] for name in ("python", "numpy"))


def restore(state: RandomState | None) -> None:
    global _last_numpy_state
    if state is None:
        return
    for name, generator in _GLOBALS.items():
        if state[name] is not None:
            set_state(generator, state[name])
    if state["numpy"] and (bits := _numpy_bits()):
        _last_numpy_state = _memory_of(bits), state["numpy"]
    if state["cuda"] is not None and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"].cpu())


def check_restorable(state: RandomState | None, kind: str) -> None:
    """Raise if a generator would reject `state`. Every generator ends up as it was."""
    before = capture()
    try:
        restore(state and {**state, "cuda": None})
    except (LookupError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(kind, f"a random generator rejects its state ({error})") from error
    finally:
        restore(before)


class PrivateRandomness:
    """A random sequence of its own for code that draws from the global generators.

    Without a key, that code seeds them itself.
    """

    def __init__(self, *key: int | str) -> None:
        self._key = key
        self._state: RandomState | None = None
        self._is_paused = False

    def pause(self) -> RandomState:
        """Inside the block, after its last draw: the state that the next block goes on from."""
        self._state, self._is_paused = capture(), True
        return self._state

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Continue the sequence inside the block, then give the caller's states back."""
        callers = capture()
        try:
            if self._state is None and self._key:
                seed_globals(*self._key)
            restore(self._state)
            yield
        finally:
            if not self._is_paused:
                self.pause()
            self._is_paused = False
            restore(callers)
