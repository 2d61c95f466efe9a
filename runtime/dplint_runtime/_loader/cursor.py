"""Where a loader is: its epoch, and how far into it."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

from dplint_runtime._callers import is_in_next_of_iter
from dplint_runtime._epochs import watch_epochs
from dplint_runtime._state import Maybe
from dplint_runtime._warn import warn


class Position(NamedTuple):
    """A point in the order that all ranks share, so it means the same in a job of any size."""

    seed: int | None = None  # None: the one that the ranks agree on
    epoch: int = 0
    consumed: int = 0
    checksum: int | None = None  # of the first things that the caller's sampler gave
    progress: dict[int, Any] | None = None  # of each worker of a stream, by rank
    # False in a run that was saved before its library's stream was recognised, to keep its order.
    uses_adapter: bool = False

    def at_epoch(self, epoch: int) -> "Position":
        return Position(self.seed, epoch, uses_adapter=self.uses_adapter)


POSITION_SCHEMA = {"seed": int, "epoch": int, "consumed": int, "checksum": Maybe(int)}
_REST_SKIPPED = (
    "The last pass took one batch from the loaded position and was left, so the rest of that epoch "
    "is skipped. If it was only a peek, make it before load_state_dict."
)


class Cursor:
    """Knows where the next pass starts, and which position to save.

    A peek is a pass that is asked for one batch, at another place in the code than the next pass.
    It uses up an order, but it is no round of the caller's loop over epochs.
    """

    def __init__(self, epoch_takers: Iterable[Any]) -> None:
        self._upcoming = self._latest = Position(uses_adapter=True)
        self._loaded: Position | None = None
        self._is_loaded = False
        self.requested = False  # the caller has named the upcoming epoch
        self._passes = 0
        self.peeks = 0  # among the epochs so far, since the caller last named one
        self._short_passes = 0  # in a row, which are peeks if the next is at a new site
        self._short_pass_resumed = self._is_plain_peek = False
        self._short_sites: set[int] = set()  # since the last pass that was no peek
        self._watches = list(filter(None, map(watch_epochs, epoch_takers)))
        self._calls_seen = [0] * len(self._watches)

    @property
    def upcoming(self) -> Position:
        self._notice_requests()
        return self._upcoming

    @property
    def latest(self) -> Position:
        self._notice_requests()
        return self._latest

    def _notice_requests(self) -> None:
        for index, watch in enumerate(self._watches):
            if watch.calls != self._calls_seen[index]:
                self._calls_seen[index] = watch.calls
                self._request(watch.epoch)

    def set_epoch(self, epoch: int) -> None:
        self._notice_requests()
        self._request(epoch)

    def _request(self, epoch: int) -> None:
        epoch = operator.index(epoch)
        if epoch < 0:
            raise ValueError(f"The epoch cannot be negative, but is {epoch}.")
        self._take_back_resumed_peek()
        upcoming = self._upcoming
        is_resuming = self._is_loaded and upcoming.consumed > 0
        saved_epoch = upcoming.epoch - self.peeks * is_resuming
        if upcoming.consumed and epoch < saved_epoch:
            warn(f"set_epoch({epoch}) discards the position loaded in epoch {saved_epoch}.")
        if epoch != saved_epoch:  # naming the epoch being resumed keeps the position in it
            self._upcoming = upcoming.at_epoch(epoch)
        if epoch != saved_epoch or not is_resuming:
            self.peeks = 0
        self._short_passes = 0
        self._latest = self._upcoming
        self.requested = True

    def suggest(self, seed: int | None, epoch: int) -> None:
        """Set the next pass's seed, and its epoch unless the caller has asked for one."""
        self.peeks = self._short_passes = 0  # an engine counts its own epochs
        if self.upcoming.epoch != epoch and not self.requested:
            self._upcoming = self._upcoming.at_epoch(epoch)
        if seed is not None:
            self._upcoming = self._upcoming._replace(seed=seed)

    def leave_out_adapter(self) -> None:
        self._upcoming = self.upcoming._replace(uses_adapter=False)

    def load(self, position: Position, peeks: int = 0) -> None:
        self._notice_requests()
        self.peeks, self._short_passes = peeks, 0
        self._upcoming = self._latest = self._loaded = position
        self.requested, self._is_loaded = False, True
        self._passes += 1

    def leave_pass(self) -> None:
        self._latest = self.upcoming

    @property
    def is_named(self) -> bool:
        """The caller has said where the next pass starts."""
        self._notice_requests()
        return self.requested or self._is_loaded

    def _take_back_resumed_peek(self) -> None:
        """Any other single batch may be the last step of the resumed loop."""
        if self._short_passes and self._is_plain_peek and self._loaded:
            self._upcoming, self._is_loaded, self._short_passes = self._loaded, True, 0

    def approach(self, site: int) -> None:
        """Before a pass begins at that place in the code."""
        self._notice_requests()
        # A loop may take single batches at several places, and train on them.
        if self._short_sites and site not in self._short_sites:
            self._take_back_resumed_peek()
            if self._short_passes and self._short_pass_resumed:
                warn(_REST_SKIPPED)
            self.peeks, self._short_passes = self.peeks + self._short_passes, 0
        self._short_sites.add(site)

    def note_saved(self) -> None:
        """Whoever saves the position after a batch has used that batch."""
        self._short_pass_resumed = self._is_plain_peek = False

    def note_no_peek(self) -> None:
        self._short_passes = 0
        self._short_sites.clear()

    def begin_pass(self, start: Position) -> tuple[int, Position]:
        """A ticket for the new pass, and its start with all that is known about it."""
        if self._loaded and self._loaded[:3] == start[:3] and start.consumed:
            start = self._loaded  # a peek by this rank alone has been taken back
        self.peeks = max(self.peeks - max(self._upcoming.epoch - start.epoch, 0), 0)
        self._short_passes += 1
        self._short_pass_resumed = start is self._loaded and start.consumed > 0
        self._is_plain_peek = self._short_pass_resumed and is_in_next_of_iter()
        self._latest = start
        self._upcoming = start.at_epoch(start.epoch + 1)
        self.requested = self._is_loaded = False
        self._passes += 1
        return self._passes, start

    def is_current(self, ticket: int) -> bool:
        return ticket == self._passes

    def advance(self, position: Position) -> None:
        # Lightning names the epoch after it has started the pass. That is not a wish to repeat it.
        if self.upcoming.epoch == position.epoch:
            self._upcoming = self._upcoming.at_epoch(position.epoch + 1)
            self.requested = self._is_loaded = False
        self._latest = position
