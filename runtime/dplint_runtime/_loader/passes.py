"""The iterator over one epoch."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from dplint_runtime._callers import is_in_runtimes_loop, lightning_training_fetch
from dplint_runtime._device import move
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.plan import Loaded

if TYPE_CHECKING:
    from dplint_runtime._loader.loader import AutoDataLoader

Transport = Callable[[Iterator[Loaded]], Iterable[Loaded]]

# Set by an engine while it fetches, to hear of loaders that its data keeps out of its sight.
before_pass: ContextVar[Callable[[Any], None] | None] = ContextVar("before_pass", default=None)


class Pass:
    """Starts at the first `next`, because Lightning calls `set_epoch` after `iter`.

    The position counts batches handed out, however far workers and `transport` have read ahead.
    What the loader saves also leaves out the batch that Lightning holds for an unsized loader.
    """

    position: Position
    before_last_batch: Position

    def __init__(self, loader: "AutoDataLoader", transport: Transport = iter) -> None:
        self._loader = loader
        self._transport = transport
        self._ticket: int | None = None
        self._batches: Iterator[Loaded] | None = None
        self._has_been_asked = False

    def start(self) -> None:
        cursor = self._loader._cursor
        fetch = lightning_training_fetch()
        self._one_is_unused = fetch is not None and fetch.reads_ahead
        if fetch and fetch.reads_ahead:
            # Lightning names the epoch only after it has taken the first batch.
            cursor.set_epoch(max(fetch.epoch, cursor.upcoming.epoch))
        if listener := before_pass.get():
            listener(self._loader)
        self._ticket, self.position, self._peers, batches = self._loader._begin_pass()
        self.before_last_batch = self.position
        self._batches = iter(self._transport(batches))

    def close(self) -> None:
        """Let the workers go, and keep the position."""
        self._batches = None

    def __iter__(self) -> "Pass":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if self._ticket is None:
            self.start()
        if self._batches is None or self._ticket is None:
            raise StopIteration
        cursor = self._loader._cursor
        is_current = cursor.is_current(self._ticket)
        if not is_current and self._loader.persistent_workers:
            self._loader._refuse_if_workers_taken(self._ticket)
        is_first, self._has_been_asked = not self._has_been_asked, True
        if not is_first:
            self._peers.keep_in_step()
        loaded = next(self._batches, None)
        if is_current and (loaded is None or not is_first or is_in_runtimes_loop()):
            cursor.note_no_peek()
        if loaded is None:
            if is_first:
                self._peers.keep_in_step()
            self.close()
            if is_current:
                cursor.leave_pass()
            self._peers.finish()
            raise StopIteration
        self.before_last_batch = before = self.position
        self.position = Position(before.seed, before.epoch, *loaded[1:], before.uses_adapter)
        if is_current:
            cursor.advance(self.before_last_batch if self._one_is_unused else self.position)
        device = self._loader._device
        return loaded.batch if device is None else move(loaded.batch, device)
