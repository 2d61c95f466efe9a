"""Random numbers that repeat across workers or epochs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from dplint.watching.likeness import same_sequence
from dplint.watching.loaders import Loader, Pass, Reader, Role
from dplint.watching.records import Batch, Draw
from dplint.watching.where import Where

_MOVES_COMPARED = 2


@dataclass(frozen=True)
class RepeatedDraws:
    """Either `workers` drew alike, or successive epochs did, or both, or else every batch does."""

    where: Where
    generator: str
    is_global: bool
    is_inherited: bool  # the workers began with their parent's state, and did not seed it
    workers: tuple[int, ...]
    every_epoch: bool
    is_certain: bool

    @property
    def subject(self) -> str:
        return (
            f"the global `{self.generator}` generator" if self.is_global else f"`{self.generator}`"
        )


def repeated_draws(loader: Loader) -> Iterator[RepeatedDraws]:
    epochs = loader.training_epochs or _short_training(loader)
    found = {draw.generator: draw for each in epochs for draw in _draws(each)}
    is_stream = loader.about.stream
    pairs = list(loader.successive_epochs())
    if pairs and all(each.use.optimizer for each in pairs[-1]):
        pairs = pairs[-1:]  # a seed in the evaluation spares the first epoch
    for name, draw in found.items():
        alike = (_alike_workers(each, name, is_stream) for each in epochs)
        workers = next(filter(None, alike), ())
        every_epoch = bool(pairs) and all(_epochs_alike(*pair, name, is_stream) for pair in pairs)
        is_stuck = not is_stream and any(_is_stuck(each, name) for each in epochs)
        if workers or every_epoch or is_stuck:
            yield RepeatedDraws(
                loader.where(in_dataset=True),
                name,
                draw.owner == "global",
                not is_stuck and any(_is_inherited(each, name) for each in epochs),
                workers,
                every_epoch,
                bool(workers or every_epoch) and any(e.role is Role.TRAINING for e in epochs),
            )


def _short_training(loader: Loader) -> list[Pass]:
    """Workers have read ahead even if the job was stopped after a batch or two."""
    return [each for each in loader.passes if each.role is not Role.EVALUATION]


def _draws(epoch: Pass) -> Iterator[Draw]:
    return (draw for batch in epoch.examined for draw in batch.draws or ())


def _moves(reader: Reader, name: str) -> list[tuple[Batch, Draw]]:
    draws = ((batch, draw) for batch in reader.examined for draw in batch.draws or ())
    return [(b, draw) for b, draw in draws if draw.generator == name and draw.before != draw.after]


def _draw_alike(first: Reader, second: Reader, name: str, differ: Literal["index", "any"]) -> bool:
    """One state was drawn from in both. Seeding by the index also leaves equal states behind."""
    if len(_moves(first, name)) < min(len(first.examined), 2):
        return False  # it only set something up
    pairs = zip(_moves(first, name)[:_MOVES_COMPARED], _moves(second, name), strict=False)
    for number, ((batch, draw), (other_batch, other)) in enumerate(pairs):
        has_other_work = differ == "any" or batch.indices[-1:] != other_batch.indices[-1:]
        ends_alike = number == 0 and draw.after == other.after and has_other_work
        if draw.before == other.before and ((draw.continued and other.continued) or ends_alike):
            return True
    return False


def _serves_samples(reader: Reader, name: str) -> bool:
    """A shuffle before sharding draws once. Augmentation draws for every batch."""
    return len(_moves(reader, name)) == len(reader.examined) > 1


def _alike_workers(epoch: Pass, name: str, is_stream: bool) -> tuple[int, ...]:
    found: set[int] = set()
    for first, second in combinations(epoch.readers, 2):
        if not _draw_alike(first, second, name, "any" if is_stream else "index"):
            continue
        # Workers may share a seed to agree on an order, which they then split.
        is_repeated = not is_stream or (
            _serves_samples(first, name)
            and (
                _moves(first, name)[0][1].owner == "transform"
                or same_sequence(first.samples, second.samples)
            )
        )
        if is_repeated:
            found |= {first.worker or 0, second.worker or 0}
    return tuple(sorted(found))


def explains_repeats(epoch: Pass, *, is_stream: bool) -> bool:
    """Whether equal samples in its workers come from equal random numbers."""
    return any(_alike_workers(epoch, name, is_stream) for name in _generators(epoch))


def repeats_between(first: Pass, second: Pass) -> bool:
    return any(_epochs_alike(first, second, name, False) for name in _generators(first))


def _generators(epoch: Pass) -> set[str]:
    return {draw.generator for draw in _draws(epoch)}


def _epochs_alike(first: Pass, second: Pass, name: str, is_stream: bool) -> bool:
    for reader, later in zip(first.readers, second.readers, strict=False):
        if _draw_alike(reader, later, name, "index"):
            start = _moves(reader, name)[0][1]
            # A stream's own generator, or a seed that it sets, may be there to fix an order.
            is_for_samples = start.owner != "dataset" and start.continued
            if not is_stream or (is_for_samples and _serves_samples(reader, name)):
                return True
    return False


def _is_stuck(epoch: Pass, name: str) -> bool:
    """Every batch leaves it in the same state, so each sample seeds it with the same number."""
    states = [draw.after for draw in _draws(epoch) if draw.generator == name]
    has_gone_far = epoch.is_shuffled or epoch.use.ended  # neighbours may share a seed on purpose
    return (
        has_gone_far
        and len(states) == len(epoch.examined) > 2
        and len(set(states)) == 1
        and _is_reseeded(epoch, name)
    )


def _is_reseeded(epoch: Pass, name: str) -> bool:
    """As opposed to drawn from once, to set something up."""
    return any(not draw.continued for r in epoch.readers for _, draw in _moves(r, name))


def _is_inherited(epoch: Pass, name: str) -> bool:
    start = epoch.about.generators.get(name)
    moves = (_moves(reader, name) for reader in epoch.readers if reader.worker is not None)
    return any(each and each[0][1].before == start for each in moves)
