"""What one pass checks with the other ranks: the same start, the same data, the same end."""

import pickle
import weakref
from contextlib import suppress
from typing import Any

import torch.distributed as dist
from torch.utils.data import get_worker_info

from dplint_runtime._loader import notes
from dplint_runtime._loader.cursor import Position
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.rendezvous import ANY_MARK, Rendezvous, Start, Tally, are_alike
from dplint_runtime._loader.same_samples import UNDECIDED, Marks, is_undecided, other_samples
from dplint_runtime._store import job_store
from dplint_runtime._world import World, current_world, gather

_MOST_BYTES_SHARED = 2**17
_SLOTS = 3  # a rank may be one batch ahead, and Lightning saves one behind

_OTHER_EPOCHS = (
    "The ranks are at different places in this auto_dataloader, so their shares would overlap: "
    "epoch {0[1]} after {0[2]} places here, and epoch {1[1]} after {1[2]} on another rank{2}. Call "
    "set_epoch or load_state_dict with the same value on every rank before the pass."
)
_DRIFTED = (
    "The ranks read this auto_dataloader at different places in the code, and one of them has made "
    "a pass more, so their shares overlap: epoch {0} here went with epoch {1} on another rank. "
    "Call set_epoch with the same value on every rank before each pass."
)
_ALONE = (
    "Rank 0 has read this auto_dataloader to its end while rank 1 has not begun. That pass gave "
    "only rank 0's share, 1/{} of the data. Unless the other ranks are merely late, use a plain "
    "DataLoader to read all of it on one rank."
)
_COLLATE_SPLITS = (
    "collate_fn keeps another part of a batch on each rank, but auto_dataloader has already split "
    "the data, so the other parts would be lost. Let it keep the whole batch. If it loses nothing, "
    "set `shards_itself = False` on the dataset."
)
_OTHER_DATA = (
    "The {0} gives different items on different ranks, so splitting it would lose some. If it "
    "already splits by rank{1}, set `shards_itself = True` on it and it is used as it is. If not, "
    "make it the same on all ranks: seed it alike, or let it draw from the global generators."
)
OTHER_STREAM = _OTHER_DATA.format("stream", " and by worker") + (
    " If only its augmentation differs, set `shards_itself = False` on it. If it keeps its place "
    "and one rank has peeked at it, peek at a copy."
)

# By id. Each rank has since loaded other samples, which a cache or a buffer in it may show.
_found_alike: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Peers:
    """The other ranks of one pass. In a single process it has nothing to do."""

    def __init__(self, sharding: Sharding, *, must_start_alike: bool, splits: bool) -> None:
        self.world = World() if get_worker_info() else current_world()
        has_store = self.world.size > 1 and self.world.runner == "torch"
        self._in_background = has_store and sharding.is_read_in_background
        self._rendezvous = (
            Rendezvous(sharding.loader_id, self._in_background) if has_store else None
        )
        self._must_start_alike, self._splits = must_start_alike, splits
        self._point: list[int] = []
        self._requests = self._steps = self._mark = self._first_mark = 0
        self._source = "sampler"
        self._sharding = sharding
        self._samples: Marks | None = None  # until they have been compared
        self._dataset: Any = None

    def agree_on(self, start: Position, *, is_named: bool) -> Position:
        self._point = mine = [start.seed or 0, start.epoch, start.consumed]
        if self._rendezvous:
            agreed = self._rendezvous.agree_on(Start(mine, is_named))
            gives_way = not is_named or (agreed.is_imposed and not start.consumed)
            if agreed.point != mine and gives_way:
                self._point = agreed.point
                seed, epoch, consumed = agreed.point
                return Position(seed, epoch, consumed, uses_adapter=start.uses_adapter)
            self._check_start(agreed.point)
        return start

    def _check_start(self, theirs: list[int]) -> None:
        if self._must_start_alike and theirs != self._point:
            seed = " with another seed" * (theirs[0] != self._point[0])
            raise RuntimeError(_OTHER_EPOCHS.format(self._point, theirs, seed))

    def keep_in_step(self) -> None:
        """Between batches, and at the end of a pass that has none."""
        self._requests = requests = self._requests + 1
        if self._rendezvous:
            if theirs := self._rendezvous.notice_collectives():
                self._check_start(theirs)
            if self._samples and requests & (requests - 1) == 0:
                self._compare_samples(self._rendezvous, wait=False)
        elif self.world.size > 1 and requests == 1:  # it takes a collective, so let a peek by
            for *point, mark in gather(self.world, [*self._point, self._first_mark]):
                self._check_start(point)
                self._check_marks(mark == self._first_mark)
            [rank_zeros] = notes.rank_zeros(self.world, [self._samples], site=0, likeness=0)
            self._check_samples(rank_zeros or [])

    def finish(self) -> None:
        """When the pass has been read to its end."""
        if not self._rendezvous:
            return
        if self._samples:
            self._compare_samples(self._rendezvous, wait=True)
        if (
            self._must_start_alike
            and (theirs := self._rendezvous.epoch_at_other_site()) is not None
        ):
            raise RuntimeError(_DRIFTED.format(self._point[1], theirs))
        if self._splits and self._rendezvous.was_rank_zeros_alone():
            self._sharding.warn_once(_ALONE.format(self.world.size))

    def lacks_samples(self) -> bool:
        """Whether this pass must load the samples that the ranks compare."""
        if self._rendezvous and not self.world.rank and self._rendezvous.all_have_samples():
            self._sharding.summaries = None
        return self.world.size > 1 and self._sharding.summaries is not None

    def note_samples(self, dataset: Any, marks: Marks) -> None:
        self._dataset, self._samples = dataset, marks
        if self._rendezvous and not self.world.rank:
            self._rendezvous.leave_samples(marks)

    def _compare_samples(self, rendezvous: Rendezvous, *, wait: bool) -> None:
        if not self.world.rank:
            self._check_samples([], is_final=False)
        elif (rank_zeros := rendezvous.rank_zeros_samples(wait=wait)) is not None:
            self._check_samples(rank_zeros)

    def _check_samples(self, rank_zeros: Marks, *, is_final: bool = True) -> None:
        sharding, mine, self._samples = self._sharding, self._samples, None
        if not (mine and sharding.summaries):
            return
        # A table that is the same on all ranks, such as a list of files, speaks for the samples.
        has_table = any(len(set(rows)) > 1 for rows in sharding.summaries[0]["tables"].values())
        objection = other_samples(mine, rank_zeros)
        if objection and id(self._dataset) not in _found_alike:
            sharding.other_items = objection
        elif objection or (is_undecided(mine) and not has_table):
            sharding.warn_once(UNDECIDED)
        elif is_final:
            with suppress(TypeError):
                _found_alike[id(self._dataset)] = self._dataset
        if is_final:
            sharding.summaries = None
        if sharding.other_items:
            raise ValueError(sharding.other_items)

    def check_collated(self, marks: tuple[int, int] | None) -> None:
        if marks and not self.is_as_elsewhere(f"collated/{marks[0]}", marks[1]):
            raise ValueError(_COLLATE_SPLITS)

    def _check_marks(self, agree: bool) -> None:
        if not agree:
            is_stream = self._source == "stream"
            raise RuntimeError(OTHER_STREAM if is_stream else _OTHER_DATA.format(self._source, ""))

    def compare(self, source: str, mark: int, *, is_last: bool) -> None:
        """Raise unless all ranks have had the same marks, which are compared ever more rarely."""
        self._source = source
        self._steps = steps = self._steps + 1
        self._mark = mark if mark == ANY_MARK else hash((self._mark, mark)) % 2**32 + 1
        if steps == 1:
            self._first_mark = self._mark
            tally = self._rendezvous and self._rendezvous.vote(True, self._mark)
            self._check_marks(not tally or tally.marks_agree)
        elif self._rendezvous and (is_last or steps & (steps - 1) == 0):
            self._check_marks(self._rendezvous.marks_agree("end" if is_last else steps, self._mark))

    def is_as_elsewhere(self, topic: str, mark: int) -> bool:
        return not self._rendezvous or self._rendezvous.is_as_elsewhere(topic, mark)

    def vote(self, has_batch: bool, mark: int) -> Tally:
        """On a stream's next batch. A rank that went on alone would hang in its next collective."""
        if self._rendezvous and not (self._rendezvous.is_in_step or self._in_background):
            return self.vote_in_store(has_batch, mark)
        answers, marks = zip(*gather(self.world, [has_batch, mark]), strict=True)
        return Tally(all(answers), any(answers), are_alike(*marks))

    def vote_in_store(self, has_batch: bool, mark: int) -> Tally:
        """For ranks that need not keep in step, and so may not run a collective."""
        tally = self._rendezvous.vote(has_batch, mark) if self._rendezvous else None
        return tally or Tally(has_batch, has_batch, True)

    def is_also_elsewhere(self, mark: int) -> bool:
        return bool(self._rendezvous and self._rendezvous.is_also_elsewhere(mark))


def _slot(sharding: Sharding, rank: int, position: Position) -> str:
    return f"dplint/progress/{sharding.loader_id}/{rank}/{position.consumed % _SLOTS}"


def share_progress(sharding: Sharding, world: World, position: Position) -> None:
    """Leave this rank's place in its stream where a rank that saves alone can find it."""
    note = pickle.dumps((position[:3], position.progress))
    if world.runner == "torch" and len(note) <= _MOST_BYTES_SHARED:
        with suppress(dist.DistError):
            job_store().set(_slot(sharding, world.rank, position), note)


def shared_progress(sharding: Sharding, position: Position) -> dict[int, Any]:
    """What the ranks left for that position."""
    world = current_world()
    found: dict[int, Any] = {}
    if world.runner != "torch":
        return found
    with suppress(dist.DistError):
        for rank in range(world.size):
            if job_store().check([key := _slot(sharding, rank, position)]):
                point, progress = pickle.loads(job_store().get(key))
                found.update(progress if point == position[:3] else {})
    return found
