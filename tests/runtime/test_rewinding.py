"""What persistent workers read ahead in a pass that is left comes in the next one."""

import multiprocessing
import random
from itertools import islice

import pytest
from rt_sharing_job import BeginsAnew, KeepsPlace

from dplint_runtime import auto_dataloader, shard

LASTING = {"persistent_workers": True, "multiprocessing_context": "fork"}
pytestmark = pytest.mark.filterwarnings("error:The last pass was left")


class WithEpochs(KeepsPlace):
    def set_epoch(self, epoch):
        self.epoch = epoch


class ResetByEpoch(KeepsPlace):
    def set_epoch(self, epoch):
        self.place = 0


class ResumesOnce(KeepsPlace):
    """Begins anew, and in another order, unless it has just been loaded."""

    passes, is_loaded = 0, False

    def __iter__(self):
        if not self.is_loaded:
            self.place, self.passes = 0, self.passes + 1
            self.items = random.Random(self.passes).sample(sorted(self.items), len(self.items))
        self.is_loaded = False
        return super().__iter__()

    def load_state_dict(self, state):
        self.place, self.is_loaded = state["place"], True


class ByFile(ResumesOnce):
    """Its state does not move within the first five items."""

    def state_dict(self):
        return {"place": self.place // 5 * 5}


class StartsOverAtItsEnd(ResumesOnce):
    def load_state_dict(self, state):
        self.place, self.is_loaded = state["place"] % len(self.items), True


class ResetWhenLeft(KeepsPlace):
    def __iter__(self):
        try:
            yield from super().__iter__()
        finally:
            self.place = 0


class Draws(KeepsPlace):
    def __iter__(self):
        return (item + random.random() for item in super().__iter__())


class ReadOnce(KeepsPlace):
    def __iter__(self):
        yield from super().__iter__()
        self.place = len(self.items)


class ByWorker(KeepsPlace):
    def __iter__(self):
        mine = list(shard(self.items))
        while self.place < len(mine):
            self.place += 1
            yield mine[self.place - 1]


def passes(stream, lengths, batch_size=1, **options):
    loader = auto_dataloader(stream, batch_size=batch_size, **options)
    return [[int(item) for batch in islice(loader, n) for item in batch] for n in lengths]


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("kind", [KeepsPlace, WithEpochs, Draws, ReadOnce])
def test_a_stream_that_keeps_its_place_skips_nothing(kind, batch_size):
    items = range(10 * batch_size)
    seen = passes(kind(items), [1, 3, 1, 4, None], batch_size, num_workers=1, **LASTING)
    assert [item for each in seen for item in each] == list(items)


@pytest.mark.parametrize("length", [1, 4, 8, 9])
@pytest.mark.parametrize(
    "kind", [ResetByEpoch, BeginsAnew, ResumesOnce, ByFile, StartsOverAtItsEnd, ResetWhenLeft]
)
def test_a_stream_that_begins_anew_still_does(kind, length):
    lengths = [length, 6, 1, None]
    seen = passes(kind(range(10)), lengths, num_workers=1, **LASTING)
    assert sorted(seen[-1]) == list(range(10))
    assert seen == passes(kind(range(10)), lengths)


@pytest.mark.parametrize("lengths", [[1, None], [3, 1, 1, 4, None], [10, None]])
def test_each_worker_goes_back_to_its_own_last_batch(lengths):
    seen = passes(ByWorker(range(24)), lengths, 2, num_workers=3, **LASTING)
    assert sorted(item for each in seen for item in each) == list(range(24))


@pytest.mark.parametrize("length", [9, 10])
def test_an_epoch_that_is_left_at_its_very_end_is_followed_by_a_whole_one(length):
    seen = passes(KeepsPlace(range(10)), [length] * 3, num_workers=1, **LASTING)
    assert seen == [list(range(length))] * 3


def test_a_stream_that_cannot_be_tried_in_a_fork_gets_a_warning():
    class Counted(KeepsPlace):
        reads = multiprocessing.RawValue("i")

        def __iter__(self):
            self.reads.value += 1
            return super().__iter__()

    with pytest.warns(UserWarning, match="had read ahead are skipped"):
        passes(Counted(range(12)), [1, None], num_workers=1, **LASTING)
