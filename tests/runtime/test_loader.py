"""auto_dataloader in one process."""

import copy
import io
import multiprocessing
import pickle
import random
from itertools import count, islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rt_data import Buckets, DeclaredShard, Noisy, Stream, flat, ids, noise, rows, seed_all
from rt_loader_job import KINDS, LENGTH, resumable
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
)

from dplint_runtime import auto_dataloader
from dplint_runtime._loader.inert import is_inert

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}


def through_disk(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@settings(deadline=None, max_examples=40, database=None)
@given(st.integers(0, 12), st.none() | st.integers(1, 5), st.booleans())
def test_unshuffled_it_gives_what_a_plain_loader_gives(length, batch_size, drop_last):
    options = {"batch_size": batch_size, "drop_last": drop_last and batch_size is not None}
    data = [torch.tensor(index) for index in range(length)]
    ours, plain = auto_dataloader(data, **options), DataLoader(data, **options)
    assert isinstance(ours, DataLoader)
    assert (ours.dataset, ours.batch_size) == (data, batch_size)
    assert len(ours) == len(iter(ours)) == len(plain)
    assert [batch.tolist() for batch in ours] == [batch.tolist() for batch in plain]


@pytest.mark.parametrize("kind", KINDS)
def test_each_pass_is_a_new_epoch_and_set_epoch_is_honoured(kind):
    loader = resumable(kind, seed=1)
    epochs = [rows(loader) for _ in range(4)]
    assert len({tuple(row[0] for row in flat(epoch)) for epoch in epochs}) == 4
    assert len({value for row in flat(flat(epochs)) for value in row[1:]}) == 4 * LENGTH * 3
    for target in (loader, loader.sampler):
        target.set_epoch(2)
        next(iter(loader))  # a look at one batch must not defeat the call that follows
        target.set_epoch(2)
        assert [rows(loader), rows(loader)] == epochs[2:]


def test_an_epoch_set_before_the_loader_is_built_is_honoured():
    sampler = DistributedSampler(range(12), 1, 0)
    sampler.set_epoch(5)
    expected = list(sampler)
    assert ids(auto_dataloader(Noisy(12), sampler=sampler)) == expected


def test_set_epoch_reaches_a_stream_in_persistent_workers():
    class Epochs(IterableDataset):
        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter([self.epoch] * 2)

    stream = Epochs()
    loader = auto_dataloader(stream, batch_size=None, persistent_workers=True, **FORKED)
    assert [list(loader), list(loader)] == [[0, 0], [1, 1]]
    stream.set_epoch(7)
    assert list(loader) == [7, 7]


def test_the_samplers_show_the_coming_pass():
    loader = resumable("shuffled")
    shown = list(loader.batch_sampler)
    assert list(loader.sampler) == flat(shown) == ids(loader)
    assert (loader.sampler.rank, loader.sampler.num_replicas, len(loader.sampler)) == (0, 1, LENGTH)
    loader = resumable("batch sampler")
    assert (len(loader.batch_sampler), flat(loader.batch_sampler)) == (len(loader), ids(loader))


@pytest.mark.parametrize("source", ["torch", "generator", "sampler", "seed"])
def test_where_the_seed_comes_from(source):
    def order(seed):
        torch.manual_seed(seed if source == "torch" else random.SystemRandom().getrandbits(32))
        generator = torch.Generator().manual_seed(seed)
        options = {
            "torch": {"shuffle": True},
            "generator": {"shuffle": True, "generator": generator},
            "sampler": {"sampler": RandomSampler(range(30), generator=generator)},
            "seed": {"shuffle": True, "seed": seed},
        }[source]
        found = rows(auto_dataloader(Noisy(30), **options))
        assert torch.equal(generator.get_state(), torch.Generator().manual_seed(seed).get_state())
        return found

    assert order(1) == order(1) != order(2)


@pytest.mark.parametrize("source", ["torch", "generator"])
@pytest.mark.parametrize("drawn_before", [0, 1, 623, 624])
def test_loaders_built_in_a_row_are_independent_and_reproducible(source, drawn_before):
    def build(count):
        torch.manual_seed(0)
        torch.rand(drawn_before)
        options = {"generator": torch.Generator().manual_seed(0)} if source == "generator" else {}
        loaders = [auto_dataloader(Noisy(12), shuffle=True, **options) for _ in range(count)]
        return [flat(rows(loader)) for loader in loaders], torch.rand(2000).tolist()

    passes, drawn_after = build(3)
    assert len({tuple(row[0] for row in each) for each in passes}) == 3
    assert len({row[1:] for row in flat(passes)}) == 36
    assert build(3)[0] == passes
    assert drawn_after == build(0)[1]


def test_loaders_leave_every_bit_of_the_global_generator_as_it_was():
    before = torch.manual_seed(0).get_state()
    loaders = [auto_dataloader(Noisy(12), shuffle=True) for _ in range(2)]
    assert torch.equal(torch.get_rng_state(), before)
    orders = [ids(loader) for loader in loaders] + [ids(auto_dataloader(Noisy(12), shuffle=True))]
    assert torch.equal(torch.get_rng_state(), before)
    assert len(set(map(tuple, orders))) == 3


def test_a_run_that_starts_over_from_a_saved_generator_gets_the_same_loader():
    def run():
        loader = auto_dataloader(Noisy(12), shuffle=True)
        torch.rand(1)
        return ids(loader)

    before = torch.manual_seed(0).get_state()
    first = run()
    torch.set_rng_state(before)
    assert run() == first


@pytest.mark.filterwarnings("error:This loader repeats")
def test_a_loader_that_repeats_the_order_of_an_earlier_one_says_so():
    def build(**options):
        return auto_dataloader(Noisy(12), generator=generator, **options)

    generator = torch.Generator().manual_seed(0)
    first = ids(build(shuffle=True))
    with pytest.warns(UserWarning, match="repeats the order.*set_epoch"):
        assert ids(build(shuffle=True)) == first
    assert ids(build()) == list(range(12))
    for epoch in range(2):
        loader = build(shuffle=True)
        loader.set_epoch(epoch)
        assert (ids(loader) == first) == (epoch == 0)


@pytest.mark.filterwarnings("ignore:This loader repeats")
@pytest.mark.parametrize("in_sampler", [False, True])
def test_loaders_that_are_rebuilt_for_each_epoch_repeat_an_order_once_at_most(in_sampler):
    def build():
        sampler = RandomSampler(range(30), num_samples=9, generator=generator)
        options = {"sampler": sampler} if in_sampler else {"shuffle": True, "generator": generator}
        return auto_dataloader(Noisy(30), **options)

    generator = torch.Generator().manual_seed(0)
    orders = [ids(build()) for _ in range(5)]
    assert len(set(map(tuple, orders))) == 4
    loader, resumed = build(), build()
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert rows(resumed) == rows(batches)
    drawn = torch.rand(2000, generator=generator)
    assert torch.equal(drawn, torch.rand(2000, generator=generator.manual_seed(0)))
    for _ in range(3):
        generator.manual_seed(0)
        assert ids(build()) == orders[0]


def test_a_repeated_order_from_a_generator_that_holds_no_mark_is_refused_the_second_time():
    sampler = Buckets(12)
    sampler.generator = np.random.default_rng(0)
    first = ids(auto_dataloader(Noisy(12), batch_sampler=sampler))
    with pytest.warns(UserWarning, match="repeats the order"):
        ids(auto_dataloader(Noisy(12), batch_sampler=sampler))
    loader = auto_dataloader(Noisy(12), batch_sampler=sampler)
    with pytest.raises(RuntimeError, match=r"repeats the order.*set_epoch"):
        ids(loader)
    loader.set_epoch(0)
    assert ids(loader) == first


@pytest.mark.filterwarnings("ignore:This loader repeats")
@pytest.mark.parametrize("seed", [0, 1, 2**40])
def test_a_generator_that_is_seeded_again_gives_the_same_loader(seed):
    generator = torch.Generator()
    drawn = int(torch.empty((), dtype=torch.int64).random_(generator=generator.manual_seed(seed)))
    loaders = [
        auto_dataloader(Noisy(12), shuffle=True, generator=generator.manual_seed(seed))
        for _ in range(2)
    ]
    assert [loader.state_dict()["seed"] for loader in loaders] == [drawn] * 2  # as first released
    assert rows(loaders[0]) == rows(loaders[1])


@pytest.mark.filterwarnings("ignore:This loader repeats")
def test_samplers_that_share_a_generator_differ_until_it_is_seeded_again():
    def build():
        return auto_dataloader(Noisy(12), sampler=RandomSampler(range(12), generator=generator))

    generator = torch.Generator().manual_seed(0)
    first, second = map(ids, [build(), build()])
    generator.manual_seed(0)
    assert ids(build()) == first != second


def test_a_profiler_sees_a_loader_without_workers():
    loader = auto_dataloader(Noisy(6), batch_size=2, seed=0)
    with torch.autograd.profiler.profile() as profile:
        profiled = rows(loader)
    assert any("DataLoader" in event.name for event in profile.function_events)
    loader.set_epoch(0)
    assert rows(loader) == profiled


@pytest.mark.parametrize("data", [Noisy(12), Stream(12)])
def test_a_changed_batch_size_is_honoured_at_once(data):
    loader = auto_dataloader(data, batch_size=2)
    batches = iter(loader)
    first = next(batches)
    loader.batch_sampler.batch_size = 4
    rest = list(batches)
    assert (list(map(len, rest)), sorted(ids([first, *rest]))) == ([4, 4, 2], list(range(12)))
    loader.batch_sampler.batch_size, loader.batch_sampler.drop_last = 5, True
    assert [len(batch) for batch in loader] == [5, 5]


class Columns(Dataset):
    def __init__(self, x):
        self.x = x

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        return self.x[index], index


TABLE = TensorDataset(
    torch.rand(9, 2, 3), torch.arange(9), torch.rand(9, 0), torch.arange(9) % 2 == 0
)


@pytest.mark.parametrize("options", [{}, FORKED])
@pytest.mark.parametrize(
    "data",
    [
        TABLE,
        Subset(Subset(TABLE, torch.tensor([8, 1, 3, 2, 0])), np.array([4, 0, 1, 2])),
        Subset(TABLE, [-1, 2, 2]),
        TABLE + TABLE,
        TensorDataset(torch.rand(3, 9).T),
        torch.rand(9, 2),
        Columns(np.arange(9.0)),
    ],
)
def test_arrays_come_as_from_a_plain_loader(data, options):
    ours, plain = (
        list(make(data, batch_size=4, **options)) for make in (auto_dataloader, DataLoader)
    )
    assert list(map(type, ours)) == list(map(type, plain))
    torch.testing.assert_close(ours, plain, rtol=0, atol=0)


class Converts(Columns):
    def __getitem__(self, index):
        return torch.from_numpy(self.x[index].astype(np.float32)).view(-1), int(index)


class FieldNamedLikeADraw(Columns):
    def __getitem__(self, index):
        return torch.rand(()) * self.rand


class MethodNamedLikeAConversion(Columns):
    def float(self):
        return torch.rand(())

    def __getitem__(self, index):
        return self.float()


class DrawsThroughAnAlias(MethodNamedLikeAConversion):
    def __getitem__(self, index):
        other = self
        return other.float()


class DrawsInAComprehension(Columns):
    def __getitem__(self, index):
        return torch.tensor([random.random() for _ in self.x])


def test_only_a_sample_that_is_indexed_and_converted_goes_unseeded():
    assert is_inert(Converts(np.zeros((3, 2))))
    for kind in (
        FieldNamedLikeADraw,
        MethodNamedLikeAConversion,
        DrawsThroughAnAlias,
        DrawsInAComprehension,
    ):
        data = kind(np.zeros(3))
        data.rand = 1.0
        passes = [torch.cat(list(auto_dataloader(data, seed=0))).tolist() for _ in range(2)]
        assert passes[0] == passes[1], kind


@pytest.mark.parametrize("wrap", [Columns, TensorDataset, lambda x: Subset(Columns(x), range(4))])
def test_a_column_that_draws_is_seeded_all_the_same(wrap):
    class Column(Noisy):
        def size(self, _):
            return len(self)

    def first(seed):
        seed_all(seed)
        return rows(batch[0] for batch in auto_dataloader(wrap(Column(4)), batch_size=2, seed=0))

    assert first(1) == first(2)


@pytest.mark.parametrize("options", [{}, FORKED])
@pytest.mark.parametrize("kind", KINDS)
def test_the_global_generators_are_left_alone(kind, options):
    seed_all(3)
    expected = [noise() for _ in range(len(rows(resumable(kind))))]
    seed_all(3)
    assert [noise() for _ in resumable(kind, **options)] == expected


@settings(deadline=None, max_examples=30, database=None)
@given(st.lists(st.lists(st.sampled_from(["normal", "random"]), max_size=2), max_size=8))
def test_numpy_is_left_alone_whatever_is_drawn_between_batches(steps):
    def draws(batches):
        np.random.seed(0)
        pairs = zip(batches, steps, strict=True)
        return [getattr(np.random, name)() for _, names in pairs for name in names]

    assert draws(auto_dataloader(Noisy(len(steps)))) == draws(steps)


@pytest.mark.parametrize("make", [random.Random, np.random.default_rng, np.random.RandomState])
def test_a_sampler_with_a_generator_of_another_library_resumes(make):
    class Draws:
        def __init__(self):
            self.generator = make(0)

        def __iter__(self):
            return (int(self.generator.random() * 50) for _ in range(200))

    sampler = Draws()
    loader = auto_dataloader(Noisy(50), sampler=sampler, batch_size=10)
    first, batches = rows(loader), iter(loader)
    list(islice(batches, 11))
    resumed = auto_dataloader(Noisy(50), sampler=Draws(), batch_size=10)
    resumed.load_state_dict(loader.state_dict())
    assert rows(resumed) == rows(batches) != first[11:]
    assert sampler.generator.random() == make(0).random()


def test_an_endless_sampler_works_and_has_no_length():
    loader = auto_dataloader(Noisy(3), sampler=(index % 3 for index in count()), batch_size=2)
    assert ids(islice(loader, 3)) == [0, 1, 2, 0, 1, 2]
    with pytest.raises(TypeError):
        len(loader)


@pytest.mark.parametrize("kind", KINDS)
def test_it_resumes_from_every_batch(kind):
    loader = resumable(kind, **FORKED)
    states, batches = [], []
    for _ in range(2):
        states.append((loader.state_dict(), len(batches), len(batches)))
        start = len(batches)
        for batch in rows_as_they_come(loader):
            batches.append(batch)
            states.append((loader.state_dict(), start, len(batches)))
    each = len(batches) // 2
    for state, start, position in states:
        seed_all(position)
        resumed = resumable(kind)
        resumed.load_state_dict(through_disk(state))
        assert {**resumed.state_dict(), "num_workers": 2} == state
        assert rows(resumed) == batches[position : start + each]
        if start == 0:
            assert rows(resumed) == batches[each:]


def rows_as_they_come(loader):
    return (rows([batch])[0] for batch in loader)


def test_it_resumes_with_another_batch_size_and_again_after_that():
    def make(size):
        return auto_dataloader(Noisy(30), batch_size=size, shuffle=True, seed=size)

    seen, loader = [], make(4)
    for size in (7, 3):
        seen += flat(rows(islice(loader, 2)))
        state, loader = loader.state_dict(), make(size)
        loader.load_state_dict(state)
    assert seen + flat(rows(loader)) == flat(rows(make(4)))


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_skipped_samples_are_not_loaded(kind):
    loader, resumed = resumable(kind), resumable(kind)
    used = ids(islice(loader, 4))
    resumed.load_state_dict(loader.state_dict())
    rows(resumed)
    assert sorted(used + resumed.dataset.loaded) == list(range(LENGTH))


def test_set_epoch_after_loading_keeps_the_position_in_that_epoch_only():
    loader = resumable("shuffled")
    loader.set_epoch(3)
    next(iter(loader))
    state = loader.state_dict()
    for epoch, batches in ((3, 5), (4, 6)):
        loader.load_state_dict(state)
        loader.set_epoch(epoch)
        assert len(list(loader)) == batches
    loader.load_state_dict(state)
    with pytest.warns(UserWarning, match="discards the position loaded in epoch 3"):
        loader.set_epoch(0)


def test_a_stream_that_shards_itself_resumes_with_its_workers():
    def make(batch_size=2, **options):
        return auto_dataloader(DeclaredShard(13), batch_size=batch_size, seed=0, **options)

    loader, resumed = make(**FORKED), make(**FORKED)
    batches = iter(loader)
    used = ids(islice(batches, 3))
    resumed.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="2 workers"):
        make().load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="batch size 3"):
        make(3, **FORKED).load_state_dict(loader.state_dict())
    rest = rows(batches)
    assert rows(resumed) == rest
    assert sorted(used + [row[0] for row in flat(rest)]) == list(range(13))


def test_a_sampler_that_cannot_be_replayed_is_reported():
    class InPlace(list):
        def __iter__(self):
            random.shuffle(self)
            return super().__iter__()

    loader, resumed = (auto_dataloader(Noisy(20), sampler=InPlace(range(20))) for _ in range(2))
    list(loader)
    next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    with pytest.warns(UserWarning, match="another order"):
        list(resumed)


def test_a_subset_is_seeded_by_sample_and_a_bulk_dataset_is_read_in_bulk():
    def subset(size):
        return flat(rows(auto_dataloader(Subset(Noisy(9), range(8)), batch_size=size, seed=0)))

    class Bulk(Noisy):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    assert subset(2) == subset(8)
    assert torch.cat(list(auto_dataloader(Bulk(5), batch_size=3))).tolist() == [3, 3, 3, 2, 2]


@pytest.mark.parametrize("data", [Noisy(12), Stream(12)])
def test_a_random_collate_function_does_not_depend_on_workers(data):
    def draws(**options):
        return list(auto_dataloader(data, collate_fn=lambda _: tuple(noise()), seed=0, **options))

    assert draws() == draws(**FORKED)
    assert len(set(draws())) == 12


def test_workers_see_the_callers_dataset_and_init_function():
    class Tagged(Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return self.tag

    def tag(worker_id):
        get_worker_info().dataset.tag = worker_id

    loader = auto_dataloader(Tagged(), batch_size=None, worker_init_fn=tag, **FORKED)
    assert list(loader) == [0, 1, 0, 1]


def test_a_stream_that_is_never_the_same_twice_loses_nothing_to_workers():
    class Unseeded(IterableDataset):
        def __iter__(self):
            info = get_worker_info()
            part = range(info.id, 40, info.num_workers)
            return iter(random.SystemRandom().sample(part, len(part)))

    assert sorted(auto_dataloader(Unseeded(), batch_size=None, **FORKED)) == list(range(40))


def test_the_callers_sampler_can_be_read_and_changed_through_the_loader():
    loader = auto_dataloader(Noisy(3), sampler=WeightedRandomSampler([1, 0, 0], 2))
    assert loader.sampler.replacement
    loader.sampler.weights = torch.tensor([0.0, 0.0, 1.0])
    loader.sampler.num_samples = 3
    assert ids(loader) == [2, 2, 2]
    loader = auto_dataloader(range(4), batch_sampler=BatchSampler(range(4), 1, False))
    loader.batch_sampler.batch_size += 1
    assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3]]


def test_a_stream_split_by_its_init_function_loses_nothing():
    class Range(IterableDataset):
        def __iter__(self):
            return iter(self.part)

    def split(worker_id):
        info = get_worker_info()
        info.dataset.part = range(worker_id, 9, info.num_workers)

    loader = auto_dataloader(Range(), batch_size=None, worker_init_fn=split, **FORKED)
    assert list(loader) == list(range(9))


@pytest.mark.parametrize("options", [{}, FORKED])
def test_an_error_in_one_batch_reaches_the_caller_and_the_pass_goes_on(options):
    class Faulty(Noisy):
        def __getitem__(self, index):
            if index == 1:
                raise OSError("unreadable")
            return super().__getitem__(index)

    batches = iter(auto_dataloader(Faulty(4), **options))
    next(batches)
    with pytest.raises(OSError, match="unreadable"):
        next(batches)
    assert ids(batches) == [2, 3]


@pytest.mark.parametrize("kind", ["shuffled", "stream"])
def test_workers_end_with_the_pass_or_with_a_persistent_loader(kind):
    before = set(multiprocessing.active_children())
    loader = resumable(kind, **FORKED)
    batches = iter(loader)
    list(batches)
    next(iter(loader))
    assert set(multiprocessing.active_children()) <= before
    loader = resumable(kind, persistent_workers=True, **FORKED)
    list(loader)
    kept = set(multiprocessing.active_children()) - before
    list(loader)
    assert len(kept) == (1 if kind == "stream" else 2)
    assert set(multiprocessing.active_children()) - before == kept
    del loader
    assert set(multiprocessing.active_children()) <= before


def test_two_passes_cannot_share_persistent_workers():
    loader = resumable("shuffled", persistent_workers=True, **FORKED)
    with pytest.raises(RuntimeError, match="taken its persistent workers"):
        list(zip(loader, loader, strict=True))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_is_independent(kind, clone):
    loader = resumable(kind, seed=0)
    first = rows(loader)
    twin = clone(loader)
    twin.sampler.set_epoch(0)
    assert rows(twin) == first
    assert rows(loader) == rows(twin) != first


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"seed": 1.5}, TypeError, "seed must be an integer"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"shuffle": True, "sampler": [0]}, ValueError, "mutually exclusive"),
        ({"batchsize": 2}, TypeError, "batchsize"),
    ],
)
def test_bad_arguments_name_the_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        auto_dataloader(Noisy(4), **options)


def test_out_of_order_delivery_is_declined():
    with pytest.warns(UserWarning, match="in_order=False is ignored") as caught:
        loader = auto_dataloader(Noisy(8), in_order=False, **FORKED)
    assert caught[0].filename == __file__
    assert ids(loader) == list(range(8))


def test_a_launcher_without_a_process_group_warns(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.warns(UserWarning, match="no process group"):
        list(auto_dataloader(Noisy(2)))


def test_pin_memory_follows_cuda():
    assert auto_dataloader(Noisy(2)).pin_memory == torch.cuda.is_available()
    assert auto_dataloader(Noisy(2), pin_memory=True).pin_memory
    assert not auto_dataloader(Noisy(2), pin_memory=False).pin_memory


def test_batches_come_as_they_are_if_torch_does_not_pin_by_default_after_all(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(torch.cuda, "is_available", lambda: True)
        loader = auto_dataloader(range(4), batch_size=2)
    assert loader.pin_memory
    assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3]]
