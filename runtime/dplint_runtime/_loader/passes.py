"""The iterator over one epoch."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from dplint_runtime._callers import lightning_training_fetch
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.plan import Loaded
from dplint_runtime._loader.stream import StreamPlan
from dplint_runtime._warn import warn
from dplint_runtime._world import current_world, gather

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
        self._must_compare = True

    def start(self) -> None:
        plan, cursor = self._loader._plan, self._loader._cursor
        fetch = lightning_training_fetch()
        self._one_is_unused = fetch is not None and fetch.reads_ahead
        if fetch and fetch.reads_ahead:
            # Lightning names the epoch only after it has taken the first batch.
            cursor.set_epoch(max(fetch.epoch, cursor.upcoming.epoch))
        if listener := before_pass.get():
            listener(self._loader)
        self._ticket, self.position, batches = self._loader._begin_pass()
        self.before_last_batch = self.position
        self._world = current_world()
        self._is_stream = isinstance(plan, StreamPlan)
        self._votes = self._is_stream and plan.sharding.even_batches and self._world.size > 1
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
        loaded = next(self._batches, None)
        if self._votes and not self._all_ranks_have(loaded):
            loaded = None
        if loaded is None:
            self.close()
            if is_current:
                cursor.leave_pass()
            raise StopIteration
        seed, epoch, _, _ = self.before_last_batch = self.position
        mark = None if self._is_stream else loaded.checksum
        self.position = Position(seed, epoch, loaded.consumed, mark)
        if is_current:
            cursor.advance(self.before_last_batch if self._one_is_unused else self.position)
        return loaded.batch

    def _all_ranks_have(self, loaded: Loaded | None) -> bool:
        """A rank that went on alone would wait for ever in its next collective."""
        ballot = [0, 0] if loaded is None else [1, loaded.checksum or 0]
        answers, marks = zip(*gather(self._world, ballot), strict=True)
        if self._must_compare and all(answers) and len(set(marks)) > 1:
            warn(
                "The stream starts with different data on different ranks. If it splits itself "
                "by rank, it is now split twice and most of it is skipped: set "
                "`shards_itself = True` on it."
            )
        self._must_compare = False
        return all(answers)
