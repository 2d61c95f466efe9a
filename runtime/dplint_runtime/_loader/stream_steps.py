"""The steps that a stream's workers send, as this rank's batches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.peers import Peers, share_progress
from dplint_runtime._loader.plan import Loaded
from dplint_runtime._loader.same_stream import SameStream
from dplint_runtime._loader.splitting import Signs, SplitCheck
from dplint_runtime._loader.stream_reader import Step
from dplint_runtime._parts import is_whole
from dplint_runtime._warn import warn

if TYPE_CHECKING:
    from dplint_runtime._loader.stream import StreamPlan

_MARKS = 2**32

_MOVED_ALONE = (
    "One rank has read from this stream alone, and the stream keeps its place, so that rank's "
    "share is now shorter and the others would lose samples too. Peek at a copy of the stream."
)
_READ_AHEAD = (
    "The last pass was left before its end, and the stream's state could not be shown to take it "
    "back there. If it goes on where its persistent workers stopped, the batches that they had "
    "read ahead are skipped. To keep them, go on with the same iterator."
)
_PLACE_LOST = (
    "The state was saved in an earlier epoch, and the stream begins as it does in a new run, so it "
    "may repeat earlier samples or orders. If it keeps its place, resume in the saved epoch, with "
    "the same workers and each rank's own state. If not, let its order follow from `set_epoch`."
)


class Beginning(NamedTuple):
    """Of a pass, after its first step."""

    epoch: int
    item: int | None
    state: bytes | None


class StreamSteps:
    """Counts steps, or places if one worker deals. Unlike a generator, it outlives an error."""

    def __init__(
        self,
        plan: "StreamPlan",
        results: Iterator[Loaded | None],
        start: Position,
        workers: list[dict[str, Any]],
        peers: Peers,
        *,
        follows_saved_pass: bool,
    ) -> None:
        self._plan = plan
        self._layout, self._sharding = plan.layout, plan.sharding
        self._counts_places = plan.counts_places
        self._results = results
        self._start = start
        self._workers = workers
        self._peers = peers
        self._owner = peers.world.rank if plan.layout.by_rank else 0  # whose stream it is
        self._splitting = SplitCheck(peers, plan.sharding, is_first_epoch=not start.epoch)
        self._same = SameStream(
            peers, plan.sharding, plan.split().stride, plan.rehearse, is_resumed=start.consumed > 0
        )
        self._is_compared = not self._layout.by_rank and not is_whole(plan.dataset)
        # If the workers begin at the start of their streams, what was consumed is dropped here.
        self._consumed = start.consumed if any(worker["place"] for worker in workers) else 0
        self._checksum = start.checksum
        self._collated: tuple[int, int] | None = None
        self._has_begun = bool(start.consumed)
        self._follows_saved_pass = follows_saved_pass
        self._is_kept = plan.keeps_its_place
        self._ends: dict[int, dict[str, Any]] = {}  # of the workers, after their last items
        self._repeats_epoch = False  # from a later place, as after a peek that was taken back
        self._has_checked_order = self._has_compared = self._may_be_ahead = False

    def __iter__(self) -> "StreamSteps":
        return self

    def __next__(self) -> Loaded:
        while True:
            try:
                loaded = self._next_step()
            except Exception:
                self._may_be_ahead = self._has_compared  # this rank alone may have lost a step
                raise
            is_replayed = loaded is not None and loaded.consumed <= self._start.consumed
            if is_replayed:
                continue
            if self._is_kept:
                self._note_leftover(loaded, self._consumed + (loaded is None))
            if not self._all_go_on(loaded) or loaded is None:
                raise StopIteration
            collated, self._collated = self._collated, None
            self._peers.check_collated(collated)  # after the vote, for which the others wait
            if loaded.details[0]:
                return loaded._replace(details=loaded.details[1])

    def _next_step(self) -> Loaded | None:
        silent = 0
        while silent < self._layout.workers:  # they answer in turn
            loaded = next(self._results)
            silent = silent + 1 if loaded is None else 0
            if loaded is None or loaded.details is None:
                continue
            step = Step(*loaded.details)
            if step.signs:
                self._splitting.check(Signs(*step.signs))
            if step.rows:
                self._same.note(step.rows)
                self._collated = self._collated or step.collated
            worker = {"place": loaded.consumed, "ended": step.ended, "snapshot": step.snapshot}
            worker |= {"went_on": True} if step.went_on else {}
            if step.is_end:
                self._ends[step.worker] = worker
                continue
            self._workers = list(self._workers)
            self._workers[step.worker] = worker
            self._note_beginning(loaded.checksum, step)
            if not step.has_batch and self._layout.by_rank:
                continue  # what `drop_last` leaves out
            self._consumed = loaded.consumed if self._counts_places else self._consumed + 1
            if step.worker == 0:
                self._check_order(loaded.checksum)
            progress = self._progress((step.worker + 1) % self._layout.workers)
            details = step.has_batch, progress
            return Loaded(loaded.batch, self._consumed, self._checksum, details)
        self._note_beginning(None, None)
        return None

    def _progress(self, turn: int) -> dict[int, Any]:
        return {self._owner: {"turn": turn, "workers": self._workers}}

    def _note_beginning(self, item: int | None, step: Step | None) -> None:
        if self._has_begun:
            return
        self._has_begun, epoch = True, self._start.epoch
        is_in_doubt = step is not None and step.went_on is None
        if left := self._plan.goes_on_at(Beginning(epoch, item, step.snapshot if step else None)):
            self._repeats_epoch = left.epoch == epoch
        if is_in_doubt and (left or self._follows_saved_pass):
            self._sharding.warn_once(_READ_AHEAD if left else _PLACE_LOST)

    def _note_leftover(self, loaded: Loaded | None, consumed: int) -> None:
        """The end counts as one more step, so that the ranks can find each other's."""
        if loaded is None:
            self._workers = [self._ends.get(n, each) for n, each in enumerate(self._workers)]
        progress = loaded.details[1] if loaded else self._progress(0)
        self._plan.leftover.note(self._start._replace(consumed=consumed, progress=progress))
        if loaded is None:
            self._plan.note_end()

    def _check_order(self, first_mark: int | None) -> None:
        """A stream that is read again up to the saved place must begin as it did."""
        if first_mark is None or self._has_checked_order:
            return
        self._has_checked_order = True
        # The state may be another rank's, so the checksum says whose stream it is of.
        first_mark += self._owner * _MARKS
        saved = self._checksum if self._start.consumed else None
        if saved is not None and saved // _MARKS == self._owner and saved != first_mark:
            warn(
                "The stream begins with another item than when the state was saved, so the rest of "
                "this epoch may repeat or miss samples. Its order must follow from the epoch and "
                "from the global generators, or it needs state_dict and load_state_dict."
            )
        self._checksum = first_mark

    def _all_go_on(self, loaded: Loaded | None) -> bool:
        peers, is_dealt = self._peers, not self._layout.by_rank
        if peers.world.size == 1:
            return True
        progress = loaded.details[1] if loaded else None
        has_batch, has_voted = loaded is not None, self._has_compared
        self._has_compared = True
        if not self._sharding.even_batches:
            if self._is_compared:
                self._same.compare(has_batch, abstains=self._may_be_ahead)
            return True
        if not is_dealt and any(worker["snapshot"] for worker in self._workers):
            if self._is_kept:
                share_progress(self._sharding, peers.world, self._plan.leftover.position)
            elif loaded:
                position = self._start._replace(consumed=loaded.consumed, progress=progress)
                share_progress(self._sharding, peers.world, position)
        if self._is_compared:
            tally = self._same.vote(has_batch, abstains=self._may_be_ahead)
        else:
            tally = peers.vote(has_batch, 0 if has_voted else 1 + self._repeats_epoch)
            if not tally.marks_agree:
                raise RuntimeError(_MOVED_ALONE)
        is_first = self._consumed == has_batch and not self._start.consumed
        if tally.any_has and not tally.all_have and is_first:
            raise RuntimeError(
                "The stream gives some rank no batch at all, so none could train. It may have "
                "fewer shards than there are ranks. To let ranks differ, pass even_batches=False."
            )
        if loaded and not tally.all_have:
            self._sharding.warn_once(
                "Another rank's stream has ended, so the rest of this rank's is left out of the "
                "epoch. Make the shares equally long, or evaluate with even_batches=False."
            )
            self._read_to_the_end()
        return tally.all_have

    def _read_to_the_end(self) -> None:
        """A stream that keeps its place would begin the next pass there. It may also be endless."""
        if not self._is_kept:
            return
        last = self._consumed
        for _ in range(last):
            self._note_leftover(loaded := self._next_step(), last)
            if loaded is None:
                return
