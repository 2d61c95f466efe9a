"""The seed of a loader that is given none: new for each loader, while no generator advances.

Drawing one would change what the program draws next, and would part the ranks' generators wherever
one rank builds a loader of its own.
"""

from collections import deque
from typing import Any, NamedTuple

import torch

from dplint_runtime._parts import own_generators
from dplint_runtime._random import derive_seed, peek_seed

_WORDS_START = 3  # in the state of torch's CPU generator, as 64-bit numbers
_SPARE_BITS = 2**31 - 1
_MOST_COUNTED = 2**16
_MOST_REMEMBERED = 64


class _Unread(NamedTuple):
    """One of the caller's generators, whose loaders have made no pass yet."""

    generator: Any  # held, or its id could be used again
    seed: int
    uses: int
    state: torch.Tensor | None  # before any count was put into it


class _Built(NamedTuple):
    """The loaders that were built from the latest state of the global generator."""

    seeding: object  # held, and compared by identity
    seed: int
    loaders: int


_unread: dict[int, _Unread] = {}
_built: _Built | None = None
_read: deque[tuple[Any, int]] = deque(maxlen=_MOST_REMEMBERED)  # generators, and seeds from them


def choose_seed(generator: Any, sampler: object) -> tuple[int, str]:
    """The seed, and where it came from."""
    for own in _generators(generator, sampler):
        return _from_callers(own), "generator"
    return _from_global(), "torch"


def note_pass(generator: Any, sampler: object) -> None:
    """Ends the count, so that the caller's generators are as they were to the last bit."""
    global _built
    if _built and _built.seed != peek_seed(torch.default_generator):
        _built = None  # only `set_rng_state` can bring that state back, to start over
    for own in _generators(generator, sampler):
        unread = _unread.pop(id(own), None)
        if unread and unread.state is not None and _draws_alike(unread.state, own.get_state()):
            own.set_state(unread.state)


def was_read_before(generator: Any, sampler: object, seed: int) -> bool:
    """Whether another loader has had this seed from the caller's generator, and has been read.

    The generator's state is the same whether or not it was seeded again in between.
    """
    for own in _generators(generator, sampler)[:1]:
        if any(known is own and given == seed for known, given in _read):
            return True
        if own is not torch.default_generator:
            _read.append((own, seed))
    return False


def _generators(generator: Any, sampler: object) -> list[Any]:
    of_sampler = [getattr(holder, name) for holder, name in own_generators(sampler)]
    return of_sampler if generator is None else [generator]


def _from_global() -> int:
    global _built
    generator = torch.default_generator
    seed = peek_seed(generator)
    try:
        seeding = _latest_seeding()
    except LookupError:
        return _nth(seed, _count_in_state(generator) or 0)
    earlier = _built.loaders if _built and _built.seeding is seeding and _built.seed == seed else 0
    _built = _Built(seeding, seed, earlier + 1)
    return _nth(seed, earlier)


def _latest_seeding() -> object:
    """New after each `torch.manual_seed`, which leaves a note for devices that have not started."""
    for device in (torch.xpu, torch.cuda):
        tracker = getattr(device, "_lazy_seed_tracker", None)
        if tracker and hasattr(tracker, "manual_seed_all_cb") and not device.is_initialized():
            return tracker.manual_seed_all_cb
    raise LookupError


def _from_callers(generator: Any) -> int:
    if generator is torch.default_generator:
        return _from_global()
    seed, unread = peek_seed(generator), _unread.pop(id(generator), None)
    is_cpus = isinstance(generator, torch.Generator) and generator.device.type == "cpu"
    if unread is None or unread.seed != seed:
        unread = _Unread(generator, seed, 0, generator.get_state() if is_cpus else None)
    _unread[id(generator)] = unread._replace(uses=unread.uses + 1)
    if len(_unread) > _MOST_REMEMBERED:
        del _unread[next(iter(_unread))]
    earlier = _count_in_state(generator) if is_cpus else None
    return _nth(seed, unread.uses if earlier is None else earlier)


def _nth(seed: int, earlier: int) -> int:
    return derive_seed(seed, earlier) if earlier else seed


def _count_in_state(generator: torch.Generator) -> int | None:
    """Seeding a generator again leaves no trace outside its state, so the count must be inside.

    A Mersenne Twister never reads the low 31 bits of its first word again, so they hold it.
    """
    seed, state = peek_seed(generator), generator.get_state()
    words = state.view(torch.int64)[_WORDS_START:]
    first, key = int(words[0]), derive_seed(seed)  # any draw changes the key, and ends the count
    count = (first ^ key) & _SPARE_BITS
    is_just_seeded = first == generator.initial_seed() % 2**32
    earlier = 0 if is_just_seeded or count >= _MOST_COUNTED else count
    words[0] = first & ~_SPARE_BITS | (key ^ (earlier + 1)) & _SPARE_BITS
    if not _draws_alike(state, generator.get_state()):
        return None  # a release of torch with another layout
    generator.set_state(state)
    return earlier


def _draws_alike(*states: torch.Tensor) -> bool:
    twins = (torch.Generator().set_state(state) for state in states)
    return torch.equal(*(torch.randint(2**62, (1000,), generator=g, device="cpu") for g in twins))
