"""Evaluation that is not what it seems: on samples that were trained on, or augmented ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from dplint.watching import records
from dplint.watching.ledger import Account, Epoch
from dplint.watching.likeness import FEWEST_SAMPLES
from dplint.watching.loaders import Loader, Pass, Role
from dplint.watching.places import File
from dplint.watching.resuming import logs_of, origins
from dplint.watching.samples import by_index
from dplint.watching.sketches import Sketch
from dplint.watching.where import Where

_MOST = 0.9
_NOTABLE_CONTENTS = 0.1
_FEWEST_VALUES = 32
_HELD_OUT = re.compile(r"(?i)(?<![a-z])(val|valid|validation|test|dev)(?![a-z])")


@dataclass(frozen=True)
class Leak:
    where: Where
    common: int
    evaluated: int
    by_content: bool = False
    across_restart: bool = False


@dataclass(frozen=True)
class Training:
    """The passes of one loader, on all ranks, that a model has learnt from."""

    account: Account
    passes: list[Pass]

    @property
    def stored(self) -> Sketch:
        return Sketch.sum(each.stored for each in self.passes)


def last_evaluation(account: Account) -> Epoch | None:
    """Earlier ones may come before a new model's first step, as a sanity check does."""
    if account.role is not Role.EVALUATION or not account.epochs:
        return None
    return account.epochs[-1]


def trainings(accounts: list[Account], loader: Loader, run: int, until: float) -> list[Training]:
    """What one optimizer in the process of `loader` had been given by then. Folds differ in it."""
    found = []
    for account in accounts:
        epochs = [
            epoch
            for epoch in account.epochs
            for member, each in zip(epoch.loaders, epoch.passes, strict=True)
            if member.log is loader.log and each.role is Role.TRAINING and each.about.began < until
            if _is_of_run(each, run)
        ]
        if epochs:
            found.append(
                Training(account, [p for each in epochs for p in _one_models(each, loader)])
            )
    return found


def _is_of_run(epoch: Pass, run: int) -> bool:
    """Several optimizers can take turns in one pass."""
    return epoch.use.optimizer <= run <= max(epoch.use.last_optimizer, epoch.use.optimizer)


def _one_models(epoch: Epoch, loader: Loader) -> list[Pass]:
    peers = {loader.rank}.union(
        *(each.ranks for each in loader.replicas if loader.rank in each.ranks)
    )
    return [each for each in epoch.passes if each.about.rank in peers]


def leaks(accounts: list[Account], earlier: list[Account]) -> Iterator[Leak]:
    for account in accounts:
        if (epoch := last_evaluation(account)) is None:
            continue
        loader, first = epoch.loaders[0], epoch.passes[0]
        evaluated = Sketch.sum(each.stored for each in _one_models(epoch, loader))
        if _is_pool(account, evaluated, accounts):
            continue
        present = trainings(accounts, loader, first.about.run, first.about.began)
        found = (
            _by_index(account, evaluated, present, accounts)
            if _is_trained_last(loader, first, present)
            else None
        )
        found = found or _before_restart(account, epoch, evaluated, earlier + accounts)
        if found := found or _by_content(account, epoch, evaluated, present):
            yield found


def _is_pool(account: Account, evaluated: Sketch, accounts: list[Account]) -> bool:
    """It was held out at first, and samples are then taken from it, as for pseudo-labels."""
    loader, last = account.epochs[-1].loaders[0], account.epochs[-1].passes[0].about
    for scored in (each.about for each in loader.epochs[:-1] if each.about.run == last.run):
        trained = trainings(accounts, loader, scored.run, scored.began)
        if trained and scored.restores == last.restores and all(map(_has_reached_all, trained)):
            is_apart = not any(evaluated.common(each.stored) for each in trained)
            return is_apart and len(trained) < len(
                trainings(accounts, loader, last.run, last.began)
            )
    return False


def _is_trained_last(loader: Loader, scored: Pass, trained: list[Training]) -> bool:
    """Weights that were loaded after the last training may be those of an earlier run."""
    began = max((p.about.began for each in trained for p in each.passes), default=0)
    restores = (r for r in loader.log.all(records.Restore) if began < r.at < scored.about.began)
    return not any(origins(each, [loader.log]) for each in restores)


def _leak(account: Account, trained: list[Training], common: int, evaluated: int) -> Leak:
    where = account.first.where(in_dataset=False)
    made = trained[0].account.first.about.stack[:1]
    lines = where.lines + tuple((line, "the training loader is made here") for line in made)
    return Leak(replace(where, lines=tuple(dict(reversed(lines)).items())[::-1]), common, evaluated)


def _by_index(
    account: Account, evaluated: Sketch, trained: list[Training], accounts: list[Account]
) -> Leak | None:
    """Scoring the training set, a part of it, or all data is meant. A partial overlap is not."""
    learnt = Sketch.sum(each.stored for each in trained)
    level = max(evaluated.level, learnt.level)
    mine, theirs = evaluated.at(level).keys(), learnt.at(level).keys()
    if len(mine & theirs) < 2 or theirs <= mine or _takes_all(account.epochs[-1].passes[0]):
        return None
    if _is_another_models(evaluated, trained, accounts):
        return None
    # What training has not reached yet may be its own all the same.
    is_partial = all(map(_has_reached_all, trained)) and len(mine - theirs) > _dropped(trained)
    if is_partial or _was_to_be_held_out(account, trained):
        return _leak(account, trained, evaluated.common(learnt), evaluated.distinct)
    return None


def _stores(epoch: Pass) -> set[int]:
    return set(epoch.about.selection.stores) if epoch.about.selection else set()


def _takes_all(epoch: Pass) -> bool:
    selection, sampling = epoch.about.selection, epoch.about.sampling
    return bool(selection and selection.is_plain and sampling and sampling.kind == "whole")


def _has_reached_all(training: Training) -> bool:
    whole = [each for each in training.passes if each.is_complete]
    sampling = whole[0].about.sampling if whole else None
    if sampling is None or len({each.about.rank for each in whole}) < whole[0].about.ranks:
        return False
    if sampling.kind == "whole" or training.stored.distinct >= (whole[0].size or 0) > 0:
        return True
    return sampling.kind != "draws" and not sampling.drops and _is_steady(whole)


def _is_steady(passes: list[Pass]) -> bool:
    """A sampler may choose another subset for each epoch."""
    own = [each.indices for each in passes if each.about.rank == passes[0].about.rank]
    return len(own) > 1 and all(a.common(b) == a.distinct for a, b in pairwise(own))


def _dropped(trained: list[Training]) -> int:
    """The most samples of the training sets that their loaders can have left out."""
    firsts = (each.passes[0] for each in trained)
    return sum(
        (p.batch_size or 1) * p.about.ranks - 1
        for p in firsts
        if p.about.sampling and p.about.sampling.drops
    )


def _is_another_models(evaluated: Sketch, trained: list[Training], accounts: list[Account]) -> bool:
    """It is held out from an earlier fold's training, and is scored after all folds."""
    own = {id(each.account) for each in trained}
    stores = {store for each in trained for store in _stores(each.passes[0])}
    log = trained[0].account.first.log
    others = (
        a for a in accounts if id(a) not in own and a.role is Role.TRAINING and a.first.log is log
    )
    passes = (each for account in others for each in account.epochs[0].passes[:1])
    return any(_stores(p) & stores and not evaluated.common(p.stored) for p in passes)


def _was_to_be_held_out(account: Account, trained: list[Training]) -> bool:
    """A subset that is called validation was split off, but the whole is trained on."""
    made = account.first.about.stack[:1]
    if not all(_takes_all(each.passes[0]) for each in trained) or not made:
        return False
    file = File(Path(made[0][0]))
    rows = file.header_rows(made[0][1])
    text = "\n".join(file.source.lines[rows.start - 1 : rows.stop - 1])
    return bool(_HELD_OUT.search(text)) and "train" not in text.lower()


def _before_restart(
    account: Account, epoch: Epoch, evaluated: Sketch, accounts: list[Account]
) -> Leak | None:
    loader, first = epoch.loaders[0], epoch.passes[0]
    restores = [each for each in loader.log.all(records.Restore) if each.at < first.about.began]
    if not restores:
        return None
    restore = max(restores, key=lambda each: each.at)
    loaders = [member for each in accounts for member in each.team]
    since = (p for m in loaders if m.log is loader.log for p in m.passes if p.use.backwards)
    # A model that was trained since may be a new one, unless the job is seen to go on.
    if not restore.goes_on and any(restore.at < p.about.began < first.about.began for p in since):
        return None
    for log, checkpoint in origins(restore, logs_of(loaders))[:1]:
        saver = next(each for each in loaders if each.log is log)
        trained = trainings(accounts, saver, checkpoint.run, checkpoint.at)
        if trained and (found := _by_index(account, evaluated, trained, [])):
            return replace(found, across_restart=True)
    return None


def _by_content(
    account: Account, epoch: Epoch, evaluated: Sketch, trained: list[Training]
) -> Leak | None:
    first = epoch.passes[0]
    scored = Sketch.sum(each.contents for each in _one_models(epoch, epoch.loaders[0]))
    if not any(batch.arrays for batch in first.examined) or 2 * scored.distinct <= scored.total:
        return None
    for training in trained:
        one = training.passes[0]
        learnt = Sketch.sum(each.contents for each in training.passes)
        common, is_varied = (
            scored.common(learnt),
            one.contents.repeated <= (1 - _MOST) * one.contents.total,
        )
        if common < max(FEWEST_SAMPLES, _NOTABLE_CONTENTS * scored.distinct):
            continue
        if _stores(first) & _stores(one):
            # The indices were kept apart, but the dataset does not follow them.
            is_picked = one.is_random and learnt.distinct >= _FEWEST_VALUES
            is_leak = not evaluated.common(training.stored) and (is_picked or is_varied)
        else:
            is_all = all(map(_has_all_contents, (one, first)))
            is_partial = common < _MOST * min(scored.distinct, learnt.distinct)
            is_leak = is_all and is_partial and is_varied and _are_comparable(first, one)
        if is_leak:
            return replace(_leak(account, [training], common, scored.distinct), by_content=True)
    return None


def _has_all_contents(epoch: Pass) -> bool:
    return epoch.contents.total >= epoch.delivered


def _are_comparable(scored: Pass, learnt: Pass) -> bool:
    """Whether each gave all of its samples, and gave them as they are stored."""
    is_drawn = bool(learnt.about.sampling and learnt.about.sampling.kind != "whole")
    return not is_drawn and all(p.is_complete and not p.is_random for p in (scored, learnt))


def is_too_long_to_compare(account: Account, accounts: list[Account]) -> bool:
    """Only contents could show that it was trained on, and the probe kept just the first."""
    if (epoch := last_evaluation(account)) is None:
        return False
    first = epoch.passes[0]
    trained = trainings(accounts, epoch.loaders[0], first.about.run, first.about.began)
    return any(batch.arrays for batch in first.examined) and any(
        _are_comparable(first, one) and not all(map(_has_all_contents, (one, first)))
        for one in (each.passes[0] for each in trained)
        if not _stores(first) & _stores(one)
    )


@dataclass(frozen=True)
class Augmented:
    where: Where
    changed: int
    compared: int


def augmented(accounts: list[Account]) -> Iterator[Augmented]:
    learnt = [a.epochs[0].passes[0] for a in accounts if a.role is Role.TRAINING]
    for account in accounts:
        loader = account.first
        passes = loader.epochs if account.role is Role.EVALUATION else []
        for first, second in pairwise(passes):
            before, after = by_index(first), by_index(second)
            both = before.keys() & after.keys() if first.view == second.view else set()
            changed = sum(before[index] != after[index] for index in both)
            is_random = first.is_random and changed >= max(FEWEST_SAMPLES, len(both) / 10)
            if is_random and any(_shares_transform(first, each) for each in learnt):
                yield Augmented(loader.where(in_dataset=False), changed, len(both))
                break


def _shares_transform(scored: Pass, learnt: Pass) -> bool:
    """It has samples of its own, so it does not just score the training set."""
    mine, theirs = scored.about.selection, learnt.about.selection
    if not mine or not theirs or mine.maker != theirs.maker or not learnt.is_random:
        return False
    return not scored.stored.common(learnt.stored)
