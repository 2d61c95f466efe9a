"""The seed of a loader that is given none: new for each loader, while no generator advances.

Drawing one would change what the program draws next, and would part the ranks' generators wherever
one rank builds a loader of its own.
"""

from collections import deque
from typing import Any, NamedTuple

import torch

from dplint_runtime._parts import own_generators
from dplint_runtime._random import derive_seed, peek_seed
from dplint_runtime._warn import warn

_WORDS_START = 3  # in the state of torch's CPU generator, as 64-bit numbers
_SPARE_BITS = 2**31 - 1
_MOST_COUNTED = 2**16
_MOST_REPEATS = 2**20
_MOST_REMEMBERED = 64
_READ = 2**30  # in the spare bits, added to a count of the loaders that have been read

_REPEATS = (
    "This loader repeats the order of an earlier one, since their generator does not advance. "
    "Call `loader.set_epoch(epoch)` on it, with 0 if the repeat is meant."
)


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


def choose_seed(generator: Any, sampler: object) -> tuple[int, str, int]:
    """The seed, where it came from, and how often that is known to have been used."""
    for own in _generators(generator, sampler):
        seed, unread = _from_callers(own), _unread.get(id(own))
        repeats = 0
        if unread and unread.state is not None:
            repeats = _spare_bits(torch.Generator().set_state(unread.state)) - _READ
        return seed, "generator", repeats if 0 < repeats < _MOST_REPEATS else 0
    return _from_global(), "torch", 0


def note_pass(generator: Any, sampler: object) -> None:
    """Ends the count, so that the caller's generators are as they were to the last bit."""
    global _built
    if _built and _built.seed != peek_seed(torch.default_generator):
        _built = None  # only `set_rng_state` can bring that state back, to start over
    for own in _generators(generator, sampler):
        unread = _unread.pop(id(own), None)
        if unread and unread.state is not None and _draws_alike(unread.state, own.get_state()):
            own.set_state(unread.state)


def count_repeats(generator: Any, sampler: object, seed: int, known: int) -> int:
    """How many loaders have been read with this seed since the caller's generator was seeded.

    The first repeat cannot be told from a generator that was seeded again on purpose, so it counts
    as none. It leaves a mark in the generator, which seeding wipes out, and that decides the next.
    """
    own, *_ = *_generators(generator, sampler), torch.default_generator
    if own is torch.default_generator:
        return 0
    earlier = sum(each is own and given == seed for each, given in _read)
    _read.append((own, seed))
    if not (known or earlier):
        return 0
    if not _set_spare_bits(own, _READ + known + 1) and earlier > 1:
        raise RuntimeError(_REPEATS)
    if not known:
        warn(_REPEATS)
    return known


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
    is_cpus = _is_cpus(generator)
    if unread is None or unread.seed != seed:
        unread = _Unread(generator, seed, 0, None)
    if is_cpus and (unread.state is None or _spare_bits(generator) >= _MOST_COUNTED):
        unread = unread._replace(state=generator.get_state())  # it may have been seeded again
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
    count = _spare_bits(generator)
    earlier = count if count < _MOST_COUNTED else 0
    return earlier if _set_spare_bits(generator, earlier + 1) else None


def _is_cpus(generator: Any) -> bool:
    return isinstance(generator, torch.Generator) and generator.device.type == "cpu"


def _spare_bits(generator: Any) -> int:
    """The number that was put there. All ones, or some other large number, if none was."""
    if not _is_cpus(generator):
        return _SPARE_BITS
    first = int(generator.get_state().view(torch.int64)[_WORDS_START])
    if first == generator.initial_seed() % 2**32:  # just seeded
        return _SPARE_BITS
    return (first ^ derive_seed(peek_seed(generator))) & _SPARE_BITS


def _set_spare_bits(generator: Any, number: int) -> bool:
    if not _is_cpus(generator):
        return False
    state = generator.get_state()
    words = state.view(torch.int64)[_WORDS_START:]
    key = derive_seed(peek_seed(generator))  # any draw changes the key, and ends the count
    words[0] = int(words[0]) & ~_SPARE_BITS | (key ^ number) & _SPARE_BITS
    if not _draws_alike(state, generator.get_state()):
        return False  # a release of torch with another layout
    generator.set_state(state)
    return True


def _draws_alike(*states: torch.Tensor) -> bool:
    twins = (torch.Generator().set_state(state) for state in states)
    return torch.equal(*(torch.randint(2**62, (1000,), generator=g, device="cpu") for g in twins))
