"""A run that is resumed from any checkpoint ends with the weights of one that never stopped."""

import copy
from itertools import chain

import numpy as np
import pytest
import torch
from ignite.engine import Engine, Events
from rt_data import Noisy, noise, rows, seed_all
from rt_training import FORKED, RUNS, Training, curriculum, own_generator, single
from torch.utils.data import DataLoader

from dplint_runtime import DeviceLoader, VariableEpochEngine, auto_dataloader, repeat

pytestmark = [
    pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler"),
    pytest.mark.xdist_group("resume"),  # One process runs the shared jobs.
]
OTHER_EVENTS = [
    Events.EPOCH_STARTED,
    Events.GET_BATCH_STARTED,
    Events.DATALOADER_STOP_ITERATION,
    Events.GET_BATCH_COMPLETED,
    Events.ITERATION_STARTED,
    Events.EPOCH_COMPLETED,
    Events.COMPLETED,
]


@pytest.fixture(scope="module")
def endings(run_group, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    straight = {}
    for name, arguments in RUNS.items():
        straight[name] = Training(seed=0).run(arguments())
        training = Training(seed=0)
        events = [] if "curriculum" in name or "workers" in name else OTHER_EVENTS
        for event in [Events.ITERATION_COMPLETED, *events]:
            training.save_on(event, folder / name, event.name)
        assert training.run(arguments()) == straight[name], "saving must not change the run"
    return straight, run_group("rt_training:resume_each", 1, "fork", folder)[0]


@pytest.mark.parametrize("name", RUNS)
def test_a_new_process_ends_with_identical_weights_from_every_checkpoint(endings, name):
    straight, resumed = endings
    mine = {file: ending for (run, file), ending in resumed.items() if run == name}
    iterations = 96 if "curriculum" in name else straight[name][1]
    assert sum(file.startswith("ITERATION_COMPLETED") for file in mine) == iterations
    assert [file for file, ending in mine.items() if ending != straight[name]] == []


class Recording:
    """Notes each batch with a draw from the global generators, and the state after each."""

    def __init__(self, seed=0):
        seed_all(seed)
        self.seen, self.states = [], []
        self.engine = VariableEpochEngine(self.step)

    def step(self, engine, batch):
        self.seen.append((engine.state.epoch, torch.as_tensor(batch).tolist(), noise()))

    def save_on(self, event):
        def save():
            self.states.append((len(self.seen), copy.deepcopy(self.engine.state_dict())))

        self.engine.add_event_handler(event, save)


def assert_resumes(arguments, prepare=lambda engine: None, event=None):
    original = Recording()
    prepare(original.engine)
    original.save_on(event or Events.ITERATION_COMPLETED | Events.EPOCH_COMPLETED)
    original.engine.run(**arguments())
    assert original.states
    for done, state in original.states:
        resumed = Recording(seed=done + 1)
        prepare(resumed.engine)
        resumed.engine.load_state_dict(state)
        resumed.engine.run(**arguments())
        assert resumed.seen == original.seen[done:], done
    return original


both_loaders = pytest.mark.parametrize("make", [auto_dataloader, DataLoader])


@both_loaders
def test_with_an_evaluator_that_reads_the_training_loader(make):
    def evaluate_sometimes(engine):
        event = Events.EPOCH_COMPLETED | Events.ITERATION_COMPLETED(every=3)
        engine.add_event_handler(event, lambda: list(engine.state.dataloader))

    assert_resumes(lambda: single(make), evaluate_sometimes)


@both_loaders
def test_with_an_epoch_that_was_told_to_end(make):
    def end_early(engine):
        engine.add_event_handler(Events.ITERATION_COMPLETED(once=6), engine.terminate_epoch)

    assert len(assert_resumes(lambda: single(make), end_early).seen) == 10


def test_with_set_data_if_the_run_starts_on_the_current_epochs_loader():
    def follow_the_curriculum(engine):
        @engine.on(Events.STARTED | Events.EPOCH_STARTED)
        def _():
            engine.set_data(DataLoader(Noisy(2 + engine.state.epoch), shuffle=True))

    assert (
        len(assert_resumes(lambda: {"data": [0], "max_epochs": 3}, follow_the_curriculum).seen)
        == 12
    )


def test_with_a_handler_that_names_the_loaders_epoch():
    def name_epochs(engine):
        @engine.on(Events.EPOCH_STARTED)
        def _():
            engine.state.dataloader.set_epoch(10 * engine.state.epoch)

    events = Events.EPOCH_STARTED | Events.ITERATION_COMPLETED
    seen = assert_resumes(lambda: single(auto_dataloader, seed=0), name_epochs, events).seen
    loader = single(auto_dataloader, seed=0)["data"]
    loader.set_epoch(30)
    assert [batch for _, batch, _ in seen[8:]] == [batch.tolist() for batch in loader]


def zipped(first, second):
    return map(torch.cat, zip(first, second, strict=False))


HIDING = {
    "zip": lambda first, second: lambda _: zipped(first, second),
    "chain": lambda first, second: lambda _: chain(first, second),
    "several passes": lambda first, second: lambda _: zipped(second, repeat(first)),
    "built anew": lambda *_: lambda _: (batch for batch in single(auto_dataloader)["data"]),
}


@pytest.mark.parametrize("options", [{}, {"epoch_length": 2}])
@pytest.mark.parametrize("hide", HIDING)
def test_with_auto_dataloaders_that_the_data_hides(hide, options):
    def arguments():
        first = auto_dataloader(Noisy(4), batch_size=2, shuffle=True)
        noise()
        second = auto_dataloader(Noisy(10), batch_size=2, shuffle=True)
        return {"data": HIDING[hide](first, second), "max_epochs": 3, **options}

    events = Events.ITERATION_STARTED | Events.ITERATION_COMPLETED | Events.EPOCH_COMPLETED
    seen = assert_resumes(arguments, event=events).seen
    assert len({str(batch) for _, batch, _ in seen}) == len(seen)


def test_hidden_loaders_that_shuffle_alike_stay_in_step():
    run = Recording()
    pair = [
        auto_dataloader(range(9), batch_size=9, shuffle=True, generator=own_generator())
        for _ in range(2)
    ]
    run.engine.run(lambda _: map(torch.stack, zip(*pair, strict=True)), max_epochs=3)
    assert [first == second for _, (first, second), _ in run.seen] == [True] * 3


class Doubling:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return (2 * batch for batch in self.loader)

    def __getattr__(self, name):
        return getattr(self.loader, name)


class DoublingDeviceLoader(DeviceLoader):
    def __iter__(self):
        return (2 * batch for batch in super().__iter__())


@pytest.mark.parametrize("wrap", [Doubling, lambda loader: DoublingDeviceLoader(loader, "cpu")])
def test_the_callers_wrapper_is_not_bypassed(wrap):
    def arguments():
        return {"data": wrap(single(auto_dataloader, seed=0)["data"]), "max_epochs": 2}

    loader = single(auto_dataloader, seed=0)["data"]
    expected = [(2 * batch).tolist() for batch in chain(loader, loader)]
    assert [batch for _, batch, _ in assert_resumes(arguments).seen] == expected


def test_with_a_loader_that_has_a_state_of_its_own():
    class Counting:
        def __init__(self):
            self.next = 0

        def __iter__(self):
            while True:
                self.next += 1
                if self.next % 4 == 0:
                    return
                yield self.next

        def state_dict(self):
            return {"next": self.next}

        def load_state_dict(self, state):
            self.next = state["next"]

    events = Events.ITERATION_STARTED | Events.ITERATION_COMPLETED | Events.EPOCH_COMPLETED
    assert_resumes(lambda: {"data": Counting(), "max_epochs": 3}, event=events)


def test_persistent_plain_workers_keep_their_order_and_warn_of_the_rest():
    made = []  # workers that are left to the cycle collector take seconds to end

    def arguments():
        options = {"shuffle": True, "persistent_workers": True, **FORKED}
        made.append(single(DataLoader, list(range(6)), **options))
        return made[-1]

    with pytest.warns(UserWarning, match="random augmentation does not"):
        assert_resumes(arguments)
    for run in made:
        run["data"]._iterator = None


@both_loaders
def test_a_run_that_is_stopped_and_resumed_at_every_iteration(make):
    straight = Recording()
    straight.engine.run(**curriculum(make, [2, 4, 3]))
    seen, state = [], None
    for attempt in range(10):
        run = Recording(seed=attempt)
        run.engine.add_event_handler(Events.ITERATION_COMPLETED, run.engine.terminate)
        if state:
            run.engine.load_state_dict(state)
        run.engine.run(**curriculum(make, [2, 4, 3]))
        seen, state = seen + run.seen, run.engine.state_dict()
    assert seen == straight.seen


@both_loaders
def test_state_saved_after_a_failed_step_tries_that_step_again(make):
    straight = Recording()
    straight.engine.run(**single(make))

    def fail(engine, batch):
        if engine.state.iteration == 6:
            raise KeyboardInterrupt
        noise()

    seed_all(0)
    broken = VariableEpochEngine(fail)
    with pytest.raises(KeyboardInterrupt):
        broken.run(**single(make))
    state = broken.state_dict()
    resumed = Recording(seed=1)
    resumed.engine.load_state_dict(state)
    assert resumed.engine.run(**single(make)).iteration == 12
    assert resumed.seen == straight.seen[5:]


@both_loaders
@pytest.mark.parametrize(
    ("event", "done"), [(Events.STARTED, 0), (Events.ITERATION_COMPLETED(once=10), 10)]
)
def test_a_handler_may_load_state(make, event, done):
    original = assert_resumes(lambda: single(make), event=Events.ITERATION_COMPLETED(once=6))
    again = Recording()
    pending = [original.states[0][1]]
    again.engine.add_event_handler(
        event, lambda: pending and again.engine.load_state_dict(pending.pop())
    )
    again.engine.run(**single(make))
    assert again.seen == original.seen[:done] + original.seen[6:]


def test_a_resumed_epoch_is_not_started_twice_but_is_completed():
    original = Recording()
    original.save_on(Events.ITERATION_COMPLETED(once=3))
    original.engine.run([0, 1, 2], max_epochs=2)
    engine, events = Recording().engine, []
    for event in (Events.STARTED, Events.EPOCH_STARTED, Events.EPOCH_COMPLETED):
        engine.add_event_handler(event, lambda _, e: events.append((e, engine.state.epoch)), event)
    engine.load_state_dict(original.states[0][1])
    engine.run([0, 1, 2])
    assert [(event.name, epoch) for event, epoch in events] == [
        ("STARTED", 1),
        ("EPOCH_COMPLETED", 1),
        ("EPOCH_STARTED", 2),
        ("EPOCH_COMPLETED", 2),
    ]


@pytest.mark.parametrize("name", ["auto", "auto, repeat"])
def test_resuming_an_auto_dataloader_loads_no_skipped_sample(name):
    original = Recording()
    original.save_on(Events.ITERATION_COMPLETED(once=7))
    original.engine.run(**RUNS[name]())
    resumed, again = Recording(), RUNS[name]()
    resumed.engine.load_state_dict(original.states[0][1])
    resumed.engine.run(**again)
    loader = again["data"].loader.loader if "repeat" in name else again["data"]
    assert len(loader.dataset.loaded) == sum(len(batch) for _, batch, _ in resumed.seen) > 0


@pytest.mark.parametrize(
    ("saved_with", "wrong", "cause"),
    [
        (DataLoader, lambda: DataLoader(Noisy(8), 2), "dataset of length 7, but this one has .* 8"),
        (auto_dataloader, lambda: auto_dataloader(Noisy(8)), "dataset of length 7"),
        (DataLoader, lambda: DataLoader(Noisy(7), 3), "loader of length 4"),
        (DataLoader, lambda: auto_dataloader(Noisy(7), batch_size=2), "another kind"),
        (DataLoader, lambda: iter([0]), "ends after 1"),
    ],
)
def test_other_data_is_refused_and_the_right_data_still_works(saved_with, wrong, cause):
    original = Recording()
    original.save_on(Events.ITERATION_COMPLETED(once=6))
    original.engine.run(**single(saved_with))
    resumed = Recording(seed=1)
    resumed.engine.load_state_dict(original.states[0][1])
    generator = torch.get_rng_state()
    with pytest.raises(ValueError, match=cause):
        resumed.engine.run(wrong())
    assert torch.equal(torch.get_rng_state(), generator)
    resumed.engine.run(**single(saved_with))
    assert resumed.seen == original.seen[6:]


@pytest.mark.parametrize("iteration", [4, 6])
@pytest.mark.parametrize("make", [list, lambda data: auto_dataloader(data, batch_size=None)])
def test_a_stock_engines_state_loads(make, iteration):
    stock = Engine(lambda engine, batch: None)
    stock.add_event_handler(Events.ITERATION_COMPLETED(once=iteration), stock.terminate)
    stock.run(range(6), max_epochs=2)
    ours = Recording()
    ours.engine.load_state_dict(stock.state_dict())
    state = ours.engine.run(make(range(6)))
    assert [batch for _, batch, _ in ours.seen] == [*range(6), *range(6)][iteration:]
    assert (state.epoch, state.iteration) == (2, 12)


def test_a_stock_state_by_epoch_or_with_a_fixed_length_loads():
    ours = Recording()
    ours.engine.load_state_dict({"epoch": 2, "epoch_length": 5, "max_epochs": 3})
    assert ours.engine.run([0, 1]).iteration == 12
    ours.engine.load_state_dict({"iteration": 7, "epoch_length": 5, "max_epochs": 2})
    assert ours.engine.run([0, 1], epoch_length=5).iteration == 10


def test_each_run_over_an_auto_dataloader_is_a_new_epoch():
    run, loader = Recording(), auto_dataloader(Noisy(8), batch_size=8, shuffle=True, seed=0)
    for _ in range(3):
        run.engine.run(loader)
    loader.set_epoch(0)
    expected = [rows(loader)[0] for _ in range(3)]
    assert [list(map(tuple, batch)) for _, batch, _ in run.seen] == expected


def test_going_back_in_one_process_keeps_the_gaussian_that_numpy_had_in_store():
    """NumPy makes them in pairs, and handing out the second does not move its bit generator."""
    seed_all(0)
    draws, states = [], []
    engine = VariableEpochEngine(lambda engine, batch: draws.append(np.random.randn()))
    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: states.append(engine.state_dict()))
    loader = auto_dataloader([0, 1])
    engine.run(loader)
    engine.load_state_dict(states[0])
    engine.run(loader)
    assert draws[2:] == [draws[1]]
