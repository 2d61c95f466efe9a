"""Streams in one process: the real libraries, workers, errors, and resuming through their state."""

import io
import json
import os
import random
import warnings
from itertools import islice
from pathlib import Path

import pytest
import torch
import webdataset as wds
from rt_data import Stream, augmented, flat, ids, indices, rows
from rt_libraries import Resumable, collate_hf, hf, noisy_hf, pipe, web, web_pipeline, write_tars
from rt_saved_runs import CASES, build, rounded
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader

from dplint_runtime import auto_dataloader, shard

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
SAVED_RUNS = json.loads((Path(__file__).parent / "fixtures" / "loader_v1.json").read_text())


def forked(workers):
    return {"num_workers": workers, "multiprocessing_context": "fork" if workers else None}


def through_disk(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.fixture(scope="module")
def tars(tmp_path_factory):
    return write_tars(tmp_path_factory.mktemp("tars"), 23, 4)


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize("case", CASES)
def test_state_of_the_first_release_goes_on_with_the_same_samples_and_noise(case, tmp_path):
    saved, loader, again = SAVED_RUNS[case], build(case, tmp_path), build(case, tmp_path)
    loader.load_state_dict(saved["state"])
    batches = iter(loader)
    first = rounded(islice(batches, 1))
    again.load_state_dict(through_disk(loader.state_dict()))
    assert first + rounded(batches) == first + rounded(again) == saved["rest"]
    assert rounded(loader) == rounded(again) == saved["next"]


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize(
    "case", [case for case in CASES if case not in ("webdataset", "detshuffle")]
)
def test_a_seed_gives_what_it_gave_in_the_first_release(case, tmp_path):
    is_now_split = case in ("datasets", "data pipe")
    loader = build(case, tmp_path, seed=11, **forked(1) if is_now_split else {})
    loader.set_epoch(1)
    assert rounded(loader) == SAVED_RUNS[case]["used"] + SAVED_RUNS[case]["rest"]


LIBRARIES = {
    "datasets": lambda _: hf(23, 4),
    "datasets in shard": lambda _: shard(hf(23, 4, arrow=True)),
    "webdataset": lambda tars: web(tars, shuffle=True),
    "shuffle, then split": lambda tars: web_pipeline(tars, wds.shuffle(9), wds.split_by_worker),
    "detshuffle": lambda tars: web_pipeline(tars, wds.detshuffle(9), wds.split_by_worker),
    "data pipe": lambda _: pipe(23),
}


def with_worker(samples):
    numbers = [each["id"] if isinstance(each, dict) else int(each[0]) for each in samples]
    return get_worker_info().id, numbers


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("kind", LIBRARIES)
def test_a_librarys_stream_uses_all_workers_and_follows_the_epoch(kind, persistent, tars):
    options = {"collate_fn": with_worker, "persistent_workers": persistent, **forked(3)}
    loader = auto_dataloader(LIBRARIES[kind](tars), batch_size=4, seed=0, **options)
    epochs = [list(loader) for _ in range(3)]
    for epoch in epochs:
        workers, batches = zip(*epoch, strict=True)
        assert (set(workers), sorted(flat(batches))) == ({0, 1, 2}, list(range(23)))
    assert epochs[0] != epochs[1] or epochs[0] != epochs[2]
    loader.set_epoch(1)
    assert list(loader) == epochs[1]


def test_a_librarys_stream_can_be_sent_to_a_spawned_worker():
    options = {"num_workers": 1, "multiprocessing_context": "spawn", "persistent_workers": True}
    ours = auto_dataloader(hf(12, 4), collate_fn=collate_hf, **options)
    forks = auto_dataloader(hf(12, 4), collate_fn=collate_hf, **forked(1))
    assert [ids(ours), ids(ours)] == [ids(forks), ids(forks)]


def test_shard_does_not_split_a_librarys_stream_again():
    loader = DataLoader(shard(hf(23, 4)), 4, collate_fn=collate_hf, **forked(2))
    assert sorted(ids(loader)) == list(range(23))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: Stream(23), "Only 1 of the 5 workers.*shards_itself"),
        (lambda tars: web_pipeline(tars), "Only 1 of the 5 workers"),
        (web, "Only 4 of the 5 workers.*4 of the stream's shards"),
    ],
)
def test_workers_that_cannot_be_used_are_reported_once(make, message, tars):
    loader = auto_dataloader(make(tars), batch_size=4, **forked(5))
    with pytest.warns(UserWarning, match=message) as caught:
        assert sorted(ids(loader)) == sorted(ids(loader)) == list(range(23))
    assert sum("can be used" in str(each.message) for each in caught) == 1


class ByWorker(IterableDataset):
    """Gives `part(number of the worker)`."""

    def __init__(self, part):
        self.part = part

    def __iter__(self):
        return iter(self.part(get_worker_info().id))


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize(
    "part",
    [
        lambda worker: range(worker, 12, 2),
        lambda worker: (number for number in range(12) if number % 2 == worker),
        [range(6), range(6, 12)].__getitem__,
    ],
)
def test_a_stream_with_a_number_of_workers_of_its_own_is_refused_until_it_is_declared(part):
    data = ByWorker(part)
    with pytest.raises(RuntimeError, match=r"only the first worker's part.*shards_itself"):
        list(auto_dataloader(data, batch_size=None, **forked(2)))
    data.shards_itself = True
    assert sorted(auto_dataloader(data, batch_size=None, **forked(2))) == list(range(12))


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize(
    "part",
    [
        lambda worker: random.Random(worker).sample(range(12), 12),
        lambda worker: range(0 if worker else 12),
        lambda worker: range(worker, 12, get_worker_info().dataset.workers),
    ],
)
def test_a_stream_may_use_its_workers_number_if_one_worker_gets_everything(part):
    def count_workers(_):
        get_worker_info().dataset.workers = get_worker_info().num_workers

    for init in [count_workers] + [None] * ("workers" not in part.__code__.co_names):
        loader = auto_dataloader(ByWorker(part), batch_size=None, worker_init_fn=init, **forked(2))
        assert sorted(loader) == list(range(12))


class Declared(IterableDataset):
    shards_itself = True

    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items())


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (lambda: range(24), "workers give the same items"),
        (lambda: ((random.random(), n * n % 61 % 7) for n in range(64)), "give the same"),
        (lambda: random.Random(get_worker_info().seed).sample(range(24), 24), "give the same"),
        (lambda: random.Random(get_worker_info().id).sample(range(24), 24), "give the same"),
        (lambda: shard(random.sample(range(24), 24)), "same items in different orders"),
        (lambda: shard(torch.randperm(24)), "same items in different orders"),
    ],
)
def test_a_stream_that_fails_to_split_itself_is_refused(items, cause):
    with pytest.raises(RuntimeError, match=cause):
        list(auto_dataloader(Declared(items), batch_size=3, **forked(2)))


@pytest.mark.parametrize(
    "items",
    [
        lambda: [0] * 12,
        lambda: shard([number // 2 for number in range(24)]),
        lambda: shard(random.Random(0).sample(range(24), 24)),
        lambda: (n for k in random.sample(range(4), 4) for n in shard([*range(k, 24, 4)])),
    ],
)
def test_a_stream_that_splits_itself_may_repeat_values_and_shuffle(items):
    assert len(list(auto_dataloader(Declared(items), batch_size=None, **forked(2)))) == 24


@pytest.mark.parametrize(
    "items",
    [
        lambda: map(augmented, range(6)),
        lambda: ((step, get_worker_info().dataset.generator.random()) for step in range(6)),
        lambda: random.Random(get_worker_info().id).sample(range(999), 6),
    ],
)
def test_workers_that_only_chance_tells_apart_are_reported_until_that_is_declared(items):
    def seed_generator(worker):
        data.generator = random.Random(worker)

    data = Declared(items)
    options = {"batch_size": None, "worker_init_fn": seed_generator, **forked(2)}
    with pytest.warns(UserWarning, match="once for each worker.*workers_differ"):
        assert len(set(map(str, auto_dataloader(data, **options)))) == 12
    data.workers_differ = True
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*workers_differ")
        assert len(set(map(str, auto_dataloader(data, **options)))) == 12


class Strides(IterableDataset):
    first = 0

    def __iter__(self):
        return map(augmented, range(self.first + int(os.environ.get("PART", 0)), 12, 2))


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize(
    "init",
    [
        lambda worker: setattr(get_worker_info().dataset, "first", worker),
        lambda worker: os.environ.update(PART=str(worker)),
    ],
)
def test_a_split_that_worker_init_fn_hard_codes_is_refused_until_it_is_declared(init):
    def read():
        return sorted(ids(auto_dataloader(data, worker_init_fn=init, **forked(2))))

    data = Strides()
    with pytest.raises(RuntimeError, match=r"worker_init_fn sets.*shards_itself"):
        read()
    data.shards_itself = True
    assert read() == list(range(12))
    data.shards_itself = False
    assert read() == list(range(0, 12, 2))


@pytest.mark.filterwarnings("ignore:Only 1 of")
def test_a_worker_init_fn_that_only_seeds_is_no_split():
    def init(worker):
        stream = get_worker_info().dataset
        stream.seed, stream.generator = worker, random.Random(worker)
        random.seed(worker)

    loader = auto_dataloader(Stream(12), batch_size=4, worker_init_fn=init, **forked(2))
    assert sorted(ids(loader)) == list(range(12))


@pytest.mark.filterwarnings("ignore:Only 1 of")
def test_a_worker_init_fn_that_opens_a_log_is_no_split_and_runs_for_no_other_worker(tmp_path):
    def init(worker):
        get_worker_info().dataset.log = tmp_path / f"{worker}.log"
        get_worker_info().dataset.log.write_text("started")

    loader = auto_dataloader(Stream(12), batch_size=4, worker_init_fn=init, **forked(2))
    assert sorted(ids(loader)) == list(range(12))
    assert [path.name for path in tmp_path.iterdir()] == ["0.log"]


class Faulty(IterableDataset):
    def __init__(self, shards_itself):
        self.shards_itself = shards_itself

    def __iter__(self):
        return map(lambda number: 0 // (number != 5) + number, shard(range(16)))  # noqa: C417


@pytest.mark.parametrize(("declared", "workers"), [(False, 0), (False, 1), (True, 0), (True, 2)])
def test_an_error_that_the_loop_catches_costs_only_its_own_item(declared, workers):
    batches = iter(auto_dataloader(Faulty(declared), batch_size=4, **forked(workers)))
    seen, errors = [], 0
    for _ in range(8):
        try:
            seen += next(batches, torch.empty(0)).tolist()
        except ZeroDivisionError:
            errors += 1
    assert (sorted(seen), errors) == ([n for n in range(16) if n != 5], 1)


class OwnIterator(IterableDataset):
    def __iter__(self):
        self.left = iter(range(100))
        return self

    def __next__(self):
        return next(self.left)


def test_a_stream_or_sampler_that_is_its_own_iterator_is_opened_once():
    stream = auto_dataloader(OwnIterator(), batch_size=10)
    sampled = auto_dataloader(range(100), sampler=OwnIterator(), batch_size=10)
    for loader in (stream, sampled):
        assert torch.cat(list(islice(loader, 11))).tolist() == list(range(100))


class PicksAtRandom(IterableDataset):
    """Its state after an item depends on what was drawn for that item."""

    def __init__(self):
        self.left = []

    def __iter__(self):
        self.left = self.left or list(range(11))
        while self.left:
            yield augmented(self.left.pop(random.randrange(len(self.left))))

    def state_dict(self):
        return {"left": self.left}

    def load_state_dict(self, state):
        self.left = state["left"]


class StateIsNoPosition(Stream):
    def state_dict(self):
        return {"length": self.length}

    def load_state_dict(self, state):
        self.length = state["length"]


class Counter:
    place = 0

    def __next__(self):
        if self.place == 11:
            raise StopIteration
        self.place += 1
        return augmented(self.place - 1)

    def __iter__(self):
        return self

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.place = state["place"]


class StateInIterator(IterableDataset):
    def __iter__(self):
        return Counter()


class KeepsLoadedPlace(IterableDataset):
    place = start = 0

    def __iter__(self):
        for self.place in range(self.start + 1, 12):  # noqa: B020
            yield torch.full((4,), self.place)

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.start = state["place"]


class Wraps(IterableDataset):
    def __init__(self, inner):
        self.inner = inner
        self.state_dict, self.load_state_dict = inner.state_dict, inner.load_state_dict

    def __iter__(self):
        return iter(self.inner)


RESUMABLE = {
    "keeps the loaded place": lambda _: (KeepsLoadedPlace(), {}),
    "wraps datasets": lambda _: (Wraps(noisy_hf(11, 3)), {"collate_fn": collate_hf}),
    "datasets": lambda _: (noisy_hf(11, 3), {"collate_fn": collate_hf}),
    "datasets, arrow": lambda _: (hf(11, 3, arrow=True), {"collate_fn": collate_hf}),
    "webdataset": lambda tars: (web(tars[:2], shuffle=True), {}),
    "data pipe": lambda _: (pipe(11), {}),
    "stateful": lambda _: (Resumable(11, shards_itself=True), {}),
    "state in the iterator": lambda _: (StateInIterator(), {}),
    "state is no position": lambda _: (StateIsNoPosition(11), {}),
}


@pytest.mark.filterwarnings("ignore:Only 1 of", "error:The stream begins")
@pytest.mark.parametrize(("workers", "batch_size"), [(0, 1), (0, 3), (2, 2)])
@pytest.mark.parametrize("kind", RESUMABLE)
def test_a_stream_resumes_exactly_from_every_batch(kind, workers, batch_size, tars):
    def make():
        data, options = RESUMABLE[kind](tars)
        return auto_dataloader(data, batch_size=batch_size, **options, **forked(workers))

    loader, batches, states = make(), [], []
    loader.set_epoch(1)
    for batch in loader:
        batches += rows([batch])
        states.append(through_disk(loader.state_dict()))
    following = rows(loader)
    for used, state in enumerate(states, 1):
        resumed = make()
        resumed.load_state_dict(state)
        assert rows(resumed) == batches[used:], used
        if used in (2, len(states)):
            assert rows(resumed) == following
            resumed.set_epoch(1)
            assert rows(resumed) == batches


class CountsPasses(IterableDataset):
    passes = place = 0

    def __iter__(self):
        while self.place < 5:
            self.place += 1
            yield augmented(10 * self.passes + self.place)
        self.passes, self.place = self.passes + 1, 0

    def state_dict(self):
        return {"passes": self.passes, "place": self.place}

    def load_state_dict(self, state):
        vars(self).update(state)


@pytest.mark.parametrize("make", [CountsPasses, lambda: Resumable(5)])
@pytest.mark.parametrize("batches", [3, None])
def test_a_streams_state_at_the_end_of_a_pass_leads_into_the_next(make, batches):
    loader, resumed = (auto_dataloader(make(), batch_size=2) for _ in range(2))
    list(islice(loader, batches))
    resumed.load_state_dict(through_disk(loader.state_dict()))
    assert batches is None or list(resumed) == []
    assert rows(resumed) == rows(loader) != []


def test_a_stream_whose_state_depends_on_its_draws_loses_no_sample():
    loader, resumed = (auto_dataloader(PicksAtRandom(), batch_size=3) for _ in range(2))
    used = ids(islice(loader, 2))
    resumed.load_state_dict(loader.state_dict())
    assert sorted(used + ids(resumed)) == list(range(11))


@pytest.mark.parametrize("draws", [False, True])
@pytest.mark.parametrize("workers", [0, 3])
def test_a_stateful_stream_does_not_read_what_it_skips(workers, draws):
    def make():
        data = Resumable(100, shards_itself=True, draws=draws)
        return auto_dataloader(data, batch_size=4, **forked(workers))

    loader, second, third = make(), make(), make()
    used = ids(islice(loader, 16))
    second.load_state_dict(loader.state_dict())
    used += ids(islice(second, 1))  # some workers have sent nothing since the first resume
    third.load_state_dict(second.state_dict())
    assert sorted(used + ids(third)) == list(range(100))
    assert third.dataset.reads[used].sum() == draws * max(workers, 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_shuffle_buffer_resumes_as_under_torchdata_and_says_so(workers):
    def rest(make):
        data = [hf(60, 4).shuffle(0, buffer_size=8, max_buffer_input_shards=1) for _ in range(2)]
        options = {"batch_size": 4, "collate_fn": collate_hf, **forked(workers)}
        loader, resumed = (make(each, **options) for each in data)
        list(islice(loader, 5))
        resumed.load_state_dict(loader.state_dict())
        return indices(rows(resumed))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = rest(StatefulDataLoader)
    with pytest.warns(UserWarning, match="leaves out its shuffle buffers"):
        assert rest(auto_dataloader) == expected


@pytest.mark.parametrize(("workers", "by_reading"), [(0, True), (2, False)])
def test_a_shuffle_buffer_resumes_exactly_when_it_is_read_again(workers, by_reading):
    """`datasets` cannot load the state of two workers here, so they too read again."""

    def make():
        data = noisy_hf(24, 4).shuffle(0, buffer_size=5)
        data.resumes_by_reading = by_reading
        return auto_dataloader(data, batch_size=2, collate_fn=collate_hf, **forked(workers))

    loader, resumed = make(), make()
    batches = iter(loader)
    list(islice(batches, 3))
    resumed.load_state_dict(through_disk(loader.state_dict()))
    with warnings.catch_warnings():
        warnings.filterwarnings("error" if by_reading else "ignore", ".*shuffle buffers")
        assert indices(rows(resumed)) == indices(rows(batches))


def test_a_shuffle_buffer_inside_the_callers_stream_is_reported():
    data = [Wraps(hf(12, 1).shuffle(0, buffer_size=4)) for _ in range(2)]
    loader, resumed = map(auto_dataloader, data)
    list(islice(loader, 2))
    resumed.load_state_dict(loader.state_dict())
    with pytest.warns(UserWarning, match="shuffle buffers.*resumes_by_reading"):
        list(resumed)


def test_a_stream_that_cannot_be_replayed_is_reported():
    class Other(Stream):
        def __iter__(self):
            return iter(range(self.length, self.length + 4))

    loader, resumed = auto_dataloader(Other(0)), auto_dataloader(Other(1))
    next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    with pytest.warns(UserWarning, match="begins with another item"):
        list(resumed)


def test_a_position_among_workers_needs_as_many_and_damaged_progress_is_refused():
    loader, other = (auto_dataloader(hf(12, 4), **forked(workers)) for workers in (2, 0))
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(ValueError, match="2 workers"):
        other.load_state_dict(state)
    del state["progress"][0]["turn"]
    with pytest.raises(ValueError, match="turn' is missing"):
        loader.load_state_dict(state)


def test_the_length_of_a_data_pipe_counts_each_workers_last_batch():
    loader = auto_dataloader(pipe(10), batch_size=4, **forked(2))
    assert len(loader) == sum(1 for _ in loader) == 4
