"""NoPrefetchFetcher outside Lightning's Trainer."""

from itertools import count

import pytest
import torch
from accelerate import Accelerator
from ignite.engine import Engine, Events
from lightning.fabric import Fabric
from rt_policy import Policy, Rollouts
from torch.utils.data import DataLoader

from dplint_runtime import (
    DeviceLoader,
    NoPrefetchFetcher,
    VariableEpochEngine,
    auto_dataloader,
    repeat,
)

SOURCES = {
    "callable": lambda make: make,
    "iterable": Rollouts,
    "loader": lambda make: DataLoader(Rollouts(make), batch_size=None),
    "auto_dataloader": lambda make: auto_dataloader(Rollouts(make), batch_size=None),
}


def update(model, optimizer, batch, backward=torch.Tensor.backward):
    optimizer.zero_grad()
    backward(model(batch))
    optimizer.step()


def plain_loop(model, optimizer, data):
    for _ in range(2):
        for batch in data:
            update(model, optimizer, batch)


def ignite(model, optimizer, data, engine_class=Engine):
    engine = engine_class(lambda _, batch: update(model, optimizer, batch))
    seen = []
    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: seen.append(engine.state.batch))
    engine.run(data, max_epochs=2)
    assert [batch.item() for batch in seen] == model.made_with


def variable_engine(model, optimizer, data):
    ignite(model, optimizer, data, VariableEpochEngine)


def fabric(model, optimizer, data):
    fabric = Fabric(accelerator="cpu")
    model, optimizer = fabric.setup(model, optimizer)
    for _ in range(2):
        for batch in DeviceLoader(data, fabric.device):
            update(model, optimizer, batch, fabric.backward)


def accelerate(model, optimizer, data):
    accelerator = Accelerator(cpu=True)
    model, optimizer, data = accelerator.prepare(model, optimizer, data)
    for _ in range(2):
        for batch in DeviceLoader(data, accelerator.device):
            update(model, optimizer, batch, accelerator.backward)


def train(loop, wrap):
    model = Policy()
    loop(model, torch.optim.SGD(model.parameters(), lr=1), wrap(lambda: model.episode(4)))
    assert model.weight.item() == 8
    return model


@pytest.mark.parametrize("steps", [None, 4])
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("loop", [plain_loop, ignite, variable_engine, fabric, accelerate])
def test_no_batch_is_stale(loop, source, steps):
    assert train(loop, lambda make: NoPrefetchFetcher(SOURCES[source](make), steps)).stale == 0


def test_the_measure_sees_accelerates_look_ahead():
    assert train(accelerate, lambda make: DataLoader(Rollouts(make))).stale == 6


def test_a_loader_set_up_by_fabric_can_be_the_source():
    setup = Fabric(accelerator="cpu").setup_dataloaders
    assert train(fabric, lambda make: NoPrefetchFetcher(setup(SOURCES["loader"](make)))).stale == 0


def test_steps_cuts_a_pass_without_making_one_more_batch_and_closes_it():
    log = []

    def endless():
        try:
            for number in count():
                log.append(number)
                yield number
        finally:
            log.append("closed")

    made = []
    fetcher = NoPrefetchFetcher(lambda: made.append(endless()) or made[-1], steps=2)
    batches = iter(fetcher)
    assert (len(fetcher), log) == (2, [])
    assert list(batches) == list(fetcher) == [0, 1]
    assert log == [0, 1, "closed"] * 2


def test_an_iterator_goes_on_from_pass_to_pass():
    fetcher = NoPrefetchFetcher((number for number in count()), steps=2)
    assert [list(fetcher), list(fetcher)] == [[0, 1], [2, 3]]


def test_a_source_that_ends_before_steps_raises_after_its_last_batch():
    seen = []
    with pytest.raises(RuntimeError, match="after 2 batches, but steps=3"):
        seen.extend(NoPrefetchFetcher([0, 1], steps=3))
    assert seen == [0, 1]


def test_a_spent_generator_raises():
    fetcher = NoPrefetchFetcher(number for number in range(2))
    assert list(fetcher) == [0, 1]
    with pytest.raises(RuntimeError, match="used up"):
        list(fetcher)


def test_only_a_certain_length_is_passed_on():
    class Boastful(Rollouts):
        def __len__(self):
            return 10**9

    assert len(NoPrefetchFetcher(DataLoader(range(6), batch_size=2))) == 3
    for source in (Boastful(None), DataLoader(Boastful(None))):
        with pytest.raises(TypeError, match="no length"):
            len(NoPrefetchFetcher(source))


@pytest.mark.parametrize(
    "wrap", [lambda it: it, iter, repeat, lambda it: DeviceLoader(it, "cpu"), lambda it: lambda: it]
)
def test_workers_are_refused_with_the_reason(wrap):
    loader = DataLoader(range(4), num_workers=1, multiprocessing_context="fork")
    with pytest.raises(ValueError, match=r"stale.*Workers make batches ahead"):
        list(NoPrefetchFetcher(wrap(loader)))


def test_a_fetcher_inside_a_worker_is_refused():
    stream = Rollouts(NoPrefetchFetcher([1]).__iter__)
    with pytest.raises(ValueError, match="inside a loader worker"):
        list(DataLoader(stream, num_workers=1, multiprocessing_context="fork"))


def test_a_loader_prepared_by_accelerate_is_refused():
    with pytest.raises(ValueError, match="prepared by Accelerate"):
        NoPrefetchFetcher(Accelerator(cpu=True).prepare(DataLoader(range(4))))


@pytest.mark.parametrize(
    ("source", "steps", "error", "cause"),
    [
        (3, None, TypeError, "not int"),
        (lambda: None, None, TypeError, "must return an iterable"),
        ([1], 0, ValueError, "at least 1"),
        ([1], 1.0, TypeError, "must be an integer"),
    ],
)
def test_bad_arguments_name_the_cause(source, steps, error, cause):
    with pytest.raises(error, match=cause):
        list(NoPrefetchFetcher(source, steps))
