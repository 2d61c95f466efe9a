"""A stream that keeps its place goes on after the last batch that the loop was given."""

import multiprocessing
import random
import socket
from itertools import islice

import pytest
from ignite.engine import Events
from rt_data import flat
from rt_sharing_job import BeginsAnew, KeepsPlace

from dplint_runtime import VariableEpochEngine, auto_dataloader, shard

LASTING = {"persistent_workers": True, "multiprocessing_context": "fork"}
pytestmark = pytest.mark.filterwarnings("error:The last pass was left", "error:The state was saved")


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


class Seeded(KeepsPlace):
    seed = 7

    def __iter__(self):
        self.items = random.Random(self.seed).sample(sorted(self.items), len(self.items))
        return super().__iter__()

    def state_dict(self):
        return {"place": self.place, "seed": self.seed}

    def load_state_dict(self, state):
        vars(self).update(state)


class CountsEpochs(Seeded):
    def __iter__(self):
        yield from super().__iter__()
        self.seed += 1


class SharesItsEpoch(KeepsPlace):
    """As a stream of `datasets` does."""

    def __init__(self, items):
        super().__init__(items)
        self.epoch = multiprocessing.Value("i")

    def set_epoch(self, epoch):
        self.epoch.value = epoch


class Sticky(KeepsPlace):
    """Begins every pass at the place that was loaded."""

    start = 0

    def __iter__(self):
        self.place = self.start
        return super().__iter__()

    def load_state_dict(self, state):
        self.start = state["place"]


class ByShard(KeepsPlace):
    """Begins anew. Its state is the shard that it reads, and stays at the last."""

    start = 0

    def __iter__(self):
        first, self.start = self.start, 0
        for place in range(first, len(self.items) // 4):
            self.place = place
            yield from self.items[4 * place :][:4]

    def load_state_dict(self, state):
        self.start = state["place"]


class CountsLate(Sticky):
    def __iter__(self):
        self.place = self.start
        for item in self.items[self.start :]:
            yield item
            self.place += 1


class CountsAll(ResumesOnce):
    """Its state counts on from pass to pass, and its items are never the same twice."""

    given = 0

    def __iter__(self):
        own = random.SystemRandom()
        for item in super().__iter__():
            self.given += 1
            yield item + own.random()

    def state_dict(self):
        return {"place": self.given}


class Rotates(ResumesOnce):
    def __iter__(self):
        self.place, self.is_loaded = self.place * self.is_loaded, False
        if not self.place:
            self.items = [*self.items[5:], *self.items[:5]]
        return KeepsPlace.__iter__(self)


class RestartsOnceDone(KeepsPlace):
    def __iter__(self):
        if self.place > len(self.items):
            self.place = 0
        yield from super().__iter__()
        self.place = len(self.items) + 1

    def load_state_dict(self, state):
        self.place = min(state["place"], len(self.items))


def passes(stream, lengths, batch_size=1, **options):
    loader = auto_dataloader(stream, batch_size=batch_size, **options)
    return [[int(item) for batch in islice(loader, n) for item in batch] for n in lengths]


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("kind", [KeepsPlace, WithEpochs, Draws, ReadOnce, Seeded, SharesItsEpoch])
def test_a_stream_that_keeps_its_place_skips_nothing(kind, batch_size):
    items = range(10 * batch_size)
    seen = passes(kind(items), [1, 3, 1, 4, None], batch_size, num_workers=1, **LASTING)
    assert flat(seen) == flat(passes(kind(items), [None], batch_size))
    assert sorted(flat(seen)) == list(items)


@pytest.mark.parametrize("length", [1, 4, 8, 9])
@pytest.mark.parametrize(
    "kind",
    [ResetByEpoch, BeginsAnew, ResumesOnce, ByFile, StartsOverAtItsEnd, ResetWhenLeft, Rotates],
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


def test_a_stream_that_its_state_does_not_take_back_gets_a_warning():
    class KeepsItsIterator(KeepsPlace):
        live = None

        def __iter__(self):
            self.live = self.live or iter(self.items[self.place :])
            for item in self.live:
                self.place += 1
                yield item

    with pytest.warns(UserWarning, match="had read ahead are skipped"):
        passes(KeepsItsIterator(range(12)), [1, None], num_workers=1, **LASTING)


def test_a_count_in_the_state_is_no_proof_that_the_stream_keeps_its_place():
    with pytest.warns(UserWarning, match="could not be shown"):
        seen = passes(CountsAll(range(40)), [2, None], num_workers=1, **LASTING)
    assert sorted(seen[1]) == list(range(40))


def build(kind, workers):
    options = {"num_workers": workers, **LASTING} if workers else {}
    return auto_dataloader(kind(range(20)), batch_size=None, seed=0, **options)


def epochs(loader, first, last, steps):
    seen = []
    for epoch in range(first, last):
        loader.set_epoch(epoch)
        seen.append(list(islice(loader, steps)))
    return seen


@pytest.mark.parametrize("names_next_epoch", [False, True])
@pytest.mark.parametrize(
    ("kind", "workers", "steps"),
    [
        *((kind, n, 4) for kind in (KeepsPlace, Seeded, Sticky, ResetByEpoch) for n in (0, 1)),
        *((CountsEpochs, n, steps) for n in (0, 1) for steps in (9, None)),
        *(
            (kind, n, steps)
            for kind in (ByShard, CountsLate)
            for n in (0, 1)
            for steps in (6, None)
        ),
        *((KeepsPlace, n, steps) for n in (0, 1) for steps in (19, 20)),
        (RestartsOnceDone, 1, None),
        (ByWorker, 2, 3),
    ],
)
def test_a_run_that_was_saved_between_epochs_goes_on_alike(kind, workers, steps, names_next_epoch):
    whole, resumed = build(kind, workers), build(kind, workers)
    epochs(whole, 0, 2, steps)
    if names_next_epoch:
        whole.set_epoch(2)
    resumed.load_state_dict(whole.state_dict())
    assert epochs(resumed, 2, 5, steps) == epochs(whole, 2, 5, steps)


def test_an_engine_that_ends_its_epochs_early_resumes_between_two():
    def engine(seen):
        made = VariableEpochEngine(lambda _, item: seen.append(item))
        made.add_event_handler(Events.ITERATION_COMPLETED(every=3), made.terminate_epoch)
        return made

    seen = []
    first, second = engine(seen), engine(seen)
    first.run(build(KeepsPlace, 0), max_epochs=2)
    second.load_state_dict(first.state_dict())
    second.run(build(KeepsPlace, 0), max_epochs=4)
    assert seen == list(range(12))


def test_a_state_holds_the_place_of_a_worker_that_has_given_nothing_yet():
    whole, resumed = build(ByWorker, 2), build(ByWorker, 2)
    list(islice(whole, 6))
    next(rest := iter(whole))
    resumed.load_state_dict(whole.state_dict())
    assert list(resumed) == list(rest)


def test_a_resumed_pass_that_is_left_near_the_end_keeps_its_tail():
    saved, resumed = build(KeepsPlace, 1), build(KeepsPlace, 1)
    assert [len(list(islice(saved, steps))) for steps in (8, 8)] == [8, 8]
    resumed.load_state_dict(saved.state_dict())
    assert [list(islice(resumed, 3)), list(resumed)] == [[16, 17, 18], [19]]


@pytest.mark.parametrize("workers", [0, 1])
def test_an_order_that_follows_from_earlier_passes_is_not_lost_in_silence(workers):
    class Counted(ResumesOnce):
        def state_dict(self):
            return {"place": self.place, "passes": self.passes}

        def load_state_dict(self, state):
            vars(self).update(state, is_loaded=True)

    saved, resumed = build(Counted, workers), build(Counted, workers)
    epochs(saved, 0, 2, 4)
    resumed.load_state_dict(saved.state_dict())
    with pytest.warns(UserWarning, match="may repeat earlier samples or orders"):
        assert sorted(flat(epochs(resumed, 2, 3, None))) == list(range(20))


def test_no_trial_takes_items_from_a_server():
    class Remote(KeepsPlace):
        def __iter__(self):
            socket.create_connection(server.getsockname(), timeout=5).close()
            return super().__iter__()

    with socket.create_server(("127.0.0.1", 0)) as server:
        saved, resumed = build(Remote, 0), build(Remote, 0)
        epochs(saved, 0, 1, 4)
        resumed.load_state_dict(saved.state_dict())
        with pytest.warns(UserWarning, match="as it does in a new run"):
            epochs(resumed, 1, 2, 4)
        server.setblocking(False)
        for _ in (saved, resumed):
            server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_earlier_epoch_discards_the_loaded_place():
    saved, resumed = build(KeepsPlace, 0), build(KeepsPlace, 0)
    epochs(saved, 0, 2, 4)
    resumed.load_state_dict(saved.state_dict())
    with pytest.warns(UserWarning, match="discards the position"):
        assert epochs(resumed, 0, 1, 2) == [[0, 1]]


def test_a_state_may_be_loaded_into_a_loader_that_has_been_read():
    loader = build(Sticky, 0)
    list(islice(rest := iter(loader), 6))
    state = loader.state_dict()
    list(islice(rest, 8))
    loader.load_state_dict(state)
    assert [len(list(loader)) for _ in range(3)] == [14, 20, 20]


def test_a_place_that_other_workers_cannot_take_up_is_reported():
    saved, resumed = build(ByWorker, 2), build(ByWorker, 1)
    epochs(saved, 0, 1, 4)
    saved.set_epoch(1)
    resumed.load_state_dict(saved.state_dict())
    with pytest.warns(UserWarning, match="as it does in a new run"):
        next(iter(resumed))
