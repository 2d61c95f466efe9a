"""How the ranks come to be in the same pass, although one of them may also read a loader alone.

A collective would hang on a pass that not all ranks make, so they meet in the job's store. Ranks
make the same pass if they begin it at the same place in the code, after the same collectives.
"""

import json
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import torch.distributed as dist

from dplint_runtime._callers import call_site
from dplint_runtime._store import job_store, wait_until

PATIENCE_SECONDS = 5.0
_ABSTAINS, _DISSENTS = 2**20, 2**40  # one counter holds all three counts of a vote
_MOST_LOGGED = 64
ANY_MARK = -1  # from a rank that cannot compare its data


class Start(NamedTuple):
    point: list[int]  # seed, epoch and places consumed
    is_named: bool  # by `set_epoch` or a loaded state
    is_imposed: bool = False  # by a rank that may be ahead, and has waited for the others in vain


class Tally(NamedTuple):
    all_have: bool
    any_has: bool
    marks_agree: bool


def are_alike(*marks: int) -> bool:
    return len(set(marks) - {ANY_MARK}) <= 1


def count_collectives() -> int:
    """On the default group. It is the same on all ranks at the same point of a program."""
    try:
        return int(dist.group.WORLD._get_sequence_number_for_group())  # type: ignore[union-attr]
    except (AttributeError, RuntimeError):  # a backend that does not count
        return 0


class _History:
    """This process's passes over one loader."""

    def __init__(self) -> None:
        self.collectives = -1
        self.begun: Counter[int] = Counter()  # by site, since the last collective
        self.in_step: Counter[int] = Counter()  # by the collectives at their start
        self.ever_begun: Counter[int] = Counter()  # by site
        self.ever_in_step: Counter[int] = Counter()  # by site, unless their epoch was named
        self.epochs_told = 0  # up to the latest that rank 1 has begun
        self.apart: list[list[int]] = []  # whole passes since then that not all ranks began there
        self.latest: Rendezvous | None = None
        self.waited_in_vain: set[tuple[str, int]] = set()


_histories: weakref.WeakKeyDictionary[Any, dict[int, _History]] = weakref.WeakKeyDictionary()
_read_alone_at: set[int] = set()  # by site, since the loader may be built anew for each pass


class Rendezvous:
    """One pass, as the store knows it. Errors of the store mean that its rank has finished."""

    def __init__(self, loader_id: int, in_background: bool) -> None:
        histories = _histories.setdefault(dist.group.WORLD, {})
        self._history = history = histories.setdefault(loader_id, _History())
        self._size = dist.get_world_size()
        self._in_background = in_background
        self._collectives = 0 if in_background else count_collectives()
        if self._collectives != history.collectives:
            history.collectives, history.begun, history.apart = self._collectives, Counter(), []
        self._is_first = not history.begun
        self._site = call_site(in_libraries=False)  # one rank may have a progress bar
        history.begun[self._site] += 1
        history.ever_begun[self._site] += 1
        # Gloo also counts `send` and `recv`, so the ranks' counts may part for good.
        nth = history.ever_begun[self._site]
        self._at_site = f"dplint/pass/{loader_id}/site/{self._site}/{nth}"
        self._is_named = False
        self._loader = f"dplint/loader/{loader_id}"
        self._nth = history.begun[self._site]
        self._interval = f"dplint/pass/{loader_id}/{self._collectives}"
        self._key = f"{self._interval}/{self._site}/{self._nth}"
        self._point: list[int] = []
        self._met: bool | None = None
        self._votes = 0
        self.is_in_step = False  # collectives run between its batches, so all ranks must be in it

    def _all_have_begun(self) -> bool:
        return self.is_in_step or not job_store().check([self._key])  # the last one deletes it

    def _wait(self, topic: str, is_ready: Callable[[], bool]) -> bool:
        """Not again at a site where that was in vain, until it would not have been."""
        in_vain, name = self._history.waited_in_vain, (topic, self._site)
        was_ready = wait_until(is_ready, 0 if name in in_vain else PATIENCE_SECONDS)
        (in_vain.discard if was_ready else in_vain.add)(name)
        return was_ready

    def _first_offer(self, key: str, offer: object) -> Any:
        store = job_store()
        first = json.loads(store.compare_set(key, "", json.dumps(offer)))
        if store.add(f"{key}/readers", 1) == self._size:
            store.delete_key(f"{key}/readers")
            store.delete_key(key)
        return first

    def agree_on(self, mine: Start) -> Start:
        """Where the other ranks begin. A pass that they did not make is taken back."""
        previous, self._history.latest = self._history.latest, self
        self._is_named = mine.is_named
        # The first pass since a collective is also the same on ranks that are at different sites.
        keys = [self._interval] * (self._is_first and not mine.is_named) + [self._key]
        with suppress(dist.DistError):
            may_be_ahead = previous is not None and not previous._all_have_begun()
            if previous and may_be_ahead and not mine.is_named:

                def is_settled() -> bool:
                    is_offered = any(job_store().check([key]) for key in keys)
                    return is_offered or previous._all_have_begun()

                if not self._wait("start", is_settled):
                    mine = mine._replace(is_imposed=True)
            for key in keys:
                theirs = Start(*self._first_offer(key, mine))
                # Gloo also counts `send`, so a rank that lags in the count may find an old offer.
                is_old = previous and previous.is_in_step and theirs.point <= previous._point
                if theirs.point != mine.point and (theirs.is_imposed or not is_old):
                    mine = theirs
            if dist.get_rank() == 1 and (more := mine.point[1] + 1 - self._history.epochs_told) > 0:
                self._history.epochs_told = job_store().add(f"{self._loader}/epochs", more)
        self._point = mine.point
        return mine

    def notice_collectives(self) -> list[int] | None:
        """Once they run between batches: where another rank began the pass that they belong to."""
        if self.is_in_step or self._in_background:
            return None
        if (now := count_collectives()) == self._collectives:
            return None
        self.is_in_step = True
        counts = self._history.in_step
        counts[self._collectives] += 1
        keys = [f"{self._interval}/step/{now}/{counts[self._collectives]}"]
        if not self._is_named:
            self._history.ever_in_step[self._site] += 1
            keys.append(f"{self._at_site}/step/{self._history.ever_in_step[self._site]}")
        with suppress(dist.DistError):
            points = [list(self._first_offer(key, self._point)) for key in keys]
            return next((point for point in points if point != self._point), None)
        return None

    def epoch_at_other_site(self) -> int | None:
        """At the end: another epoch that a rank read in step with this one, in code of its own.

        Two such loops keep one order if each one's n-th pass is the same epoch.
        """
        with suppress(dist.DistError):
            if self._is_named or self._in_background or self._all_have_begun():
                return None
            log, epoch = self._history.apart, self._point[1]
            log[:] = [*log[-_MOST_LOGGED:], [self._site, epoch, epoch - self._nth]]
            note = json.dumps([self._collectives, log])
            job_store().set(f"{self._loader}/apart/{dist.get_rank()}", note)
            if self._other_epoch() is not None:  # the other rank may only be slow
                self._wait("end", lambda: self._other_epoch() is None)
                return self._other_epoch()
        return None

    def _other_epoch(self) -> int | None:
        store, epoch = job_store(), self._point[1]
        if self._all_have_begun():
            return None
        for rank in range(self._size):
            if not store.check([key := f"{self._loader}/apart/{rank}"]):
                continue
            collectives, log = json.loads(store.get(key))
            if collectives != self._collectives or any(site == self._site for site, *_ in log):
                continue
            if own_loops := [entry for site, *entry in log if site not in self._history.ever_begun]:
                _, lead = max((e for e in own_loops if e[0] <= epoch), default=own_loops[0])
                if lead + self._nth != epoch:
                    return int(lead + self._nth)
        return None

    def was_rank_zeros_alone(self) -> bool:
        """At the end. Any other rank may well be ahead, while rank 0 saves a checkpoint."""
        if dist.get_rank() or self.is_in_step or self._site in _read_alone_at:
            return False
        with suppress(dist.DistError):
            key, epoch = f"{self._loader}/epochs", self._point[1]
            if not wait_until(lambda: job_store().add(key, 0) > epoch, PATIENCE_SECONDS):
                _read_alone_at.add(self._site)
        return self._site in _read_alone_at

    def _sample_keys(self) -> list[str]:
        return [f"{place}/samples/{self._point}" for place in (self._interval, self._at_site)]

    def leave_samples(self, marks: Any) -> None:
        with suppress(dist.DistError):
            for key in self._sample_keys():
                job_store().set(key, json.dumps(marks))

    def rank_zeros_samples(self, *, wait: bool) -> Any:
        """What rank 0 left in this pass, or None. Each rank gets it once for each loader."""
        store = job_store()

        def left() -> list[str]:
            return [key for key in self._sample_keys() if store.check([key])]

        with suppress(dist.DistError):
            if wait:
                self._wait("samples", lambda: bool(left()))
            for key in left():
                marks = json.loads(store.get(key))
                store.add(f"{self._loader}/compared", 1)
                return marks
        return None

    def all_have_samples(self) -> bool:
        with suppress(dist.DistError):
            return bool(job_store().add(f"{self._loader}/compared", 0) >= self._size - 1)
        return True

    def _meet(self) -> bool:
        if self._met is None:
            have_begun = self._wait("meeting", self._all_have_begun)
            self._met = bool(self._first_offer(f"{self._key}/met", have_begun))
        return self._met

    def vote(self, has_batch: bool, mark: int) -> Tally | None:
        """Waits for all ranks, or gives None if they do not all make this pass."""
        self._votes += 1
        with suppress(dist.DistError):
            if self._meet():
                return self._count_votes(has_batch, mark)
            if self._votes == 1:  # they may be making it at another site
                for place in (self._interval, self._at_site):
                    if self._first_offer(f"{place}/apart/{self._point}", mark) != mark:
                        return Tally(True, True, False)
        return None

    def _count_votes(self, has_batch: bool, mark: int) -> Tally:
        store, key = job_store(), f"{self._key}/vote/{self._votes}"
        dissents = mark and not are_alike(self._first_offer(f"{key}/mark", mark), mark)
        total = store.add(key, 1 + _ABSTAINS * (not has_batch) + _DISSENTS * bool(dissents))
        if total % _ABSTAINS == self._size:
            store.delete_key(f"{self._key}/vote/{self._votes - 1}")
        else:
            seconds = store.timeout.total_seconds()
            if not wait_until(lambda: store.add(key, 0) % _ABSTAINS == self._size, seconds):
                raise RuntimeError(
                    "Timed out waiting for the other ranks' next batch. All of them began this "
                    "pass over an auto_dataloader, so all must read it equally far."
                )
            total = store.add(key, 0)
        without = total % _DISSENTS // _ABSTAINS
        return Tally(without == 0, without < self._size, total < _DISSENTS)

    def is_as_elsewhere(self, topic: str, mark: int) -> bool:
        """As on the first rank to speak of that topic in this epoch. Waits for none."""
        with suppress(dist.DistError):
            return bool(self._first_offer(f"{self._key}/{self._point}/{topic}", mark) == mark)
        return True

    def is_also_elsewhere(self, mark: int) -> bool:
        """Whether another rank has shown that mark for this loader. Waits for none."""
        with suppress(dist.DistError):
            rank = str(dist.get_rank())
            first = job_store().compare_set(f"{self._loader}/gave/{mark}", "", rank)
            return bool(first != rank.encode())
        return False

    def marks_agree(self, step: int | str, mark: int) -> bool:
        """With the first rank to get to that step. Waits for none."""
        with suppress(dist.DistError):
            key = f"{self._key}/mark/{step}"
            return not self._met or are_alike(self._first_offer(key, mark), mark)
        return True
