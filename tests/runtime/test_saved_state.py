"""The saved format: version 1 stays readable, and bad state is refused without a trace."""

import copy
import io
import random

import numpy as np
import pytest
import torch
from ignite.engine import Engine, Events
from rt_data import Noisy, Stream, ids, noise, rows, seed_all
from rt_training import Training, single
from torch.utils.data import DataLoader

from dplint_runtime import VariableEpochEngine, auto_dataloader, create_supervised_trainer

# Never edit these two: every later release must go on from them in the same way.
LOADER_V1 = {
    "format_version": 1,
    "kind": "loader",
    "order": "shuffled",
    "dataset_length": 8,
    "seed": 1234,
    "epoch": 2,
    "consumed": 4,
    "checksum": None,
    "world_size": 2,
    "num_workers": 3,
    "batch_size": 1,
}
ENGINE_V1 = {
    "format_version": 1,
    "kind": "engine",
    "epoch": 3,
    "iteration": 11,
    "epoch_length": 4,
    "max_epochs": 3,
    "epoch_iteration": 2,
    "phase": "between iterations",
    "fixed_epoch_length": False,
    "terminate_epoch": False,
    "data_ran_out": False,
    "loader_seed": None,
    "loader_epoch": 3,
    "world_size": 1,
    "ranks": {
        0: {
            "initial_seed": 7,
            "random": {
                "torch": torch.Generator().manual_seed(7).get_state(),
                "python": (3, (*range(1, 625), 624), None),
                "numpy": {
                    "bit_generator": "MT19937",
                    "state": {"key": list(range(1, 625)), "pos": 624},
                    "has_gauss": 1,
                    "gauss": 0.25,
                },
                "cuda": None,
            },
            "random_before_factory": None,
            "lengths": {"loader": None, "dataset": 8},
            "settings": None,
            "finished_state": None,
            "batch": None,
            "pass": {
                "auto": LOADER_V1,
                "taken": 2,
                "random": None,
                "settings": None,
                "state": None,
                "taken_before_state": 0,
            },
        }
    },
}
REST_OF_V1 = [5, 3, 0, 4]
FIRST_NOISE_OF_V1 = (0.77524447, 0.64405729, 0.55439733)


def shuffled(length=8):
    return auto_dataloader(Noisy(length), batch_size=2, shuffle=True)


def test_a_version_1_loader_state_goes_on_with_the_same_samples_and_noise():
    loader = shuffled()
    loader.load_state_dict(LOADER_V1)
    rest = rows(loader)
    assert [row[0] for batch in rest for row in batch] == REST_OF_V1
    assert rest[0][0][1:] == pytest.approx(FIRST_NOISE_OF_V1)


def test_a_version_1_engine_state_goes_on_with_the_same_samples_and_generators():
    batches = []
    engine = VariableEpochEngine(lambda _, batch: batches.append(batch))
    engine.load_state_dict(ENGINE_V1)
    assert engine.run(shuffled()).iteration == 13
    assert ids(batches) == REST_OF_V1
    saved = ENGINE_V1["ranks"][0]["random"]
    assert torch.equal(torch.get_rng_state(), saved["torch"])
    assert (random.getstate(), np.random.normal()) == (saved["python"], 0.25)


def as_bytes(state):
    file = io.BytesIO()
    torch.save(state, file)
    return file.getvalue()


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    return value.tolist() if isinstance(value, torch.Tensor) else value


def stopped_trainer(make, iteration):
    training = Training(seed=0)
    stop = Events.ITERATION_COMPLETED(once=iteration)
    training.trainer.add_event_handler(stop, training.trainer.terminate)
    training.run(single(make))
    return training.trainer


def started_loader(epoch):
    loader = shuffled()
    loader.set_epoch(epoch)
    next(iter(loader))
    return loader


SUBJECTS = {
    "loader": started_loader,
    "engine, auto": lambda at: stopped_trainer(auto_dataloader, at),
    "engine, plain": lambda at: stopped_trainer(DataLoader, at),
}


@pytest.fixture(params=SUBJECTS)
def subject(request):
    """A good state, and a check that a bad one is refused and changes nothing."""
    state, target = SUBJECTS[request.param](5).state_dict(), SUBJECTS[request.param](2)

    def refuses(bad, cause, error=ValueError):
        before = comparable(target.state_dict())
        with pytest.raises(error, match=cause):
            target.load_state_dict(bad)
        assert comparable(target.state_dict()) == before

    return state, refuses


def test_state_has_a_version_and_loads_with_weights_only(subject):
    state, _ = subject
    assert state["format_version"] == 1
    loaded = torch.load(io.BytesIO(as_bytes(state)), weights_only=True)
    assert comparable(loaded) == comparable(state)


def paths_in(state, prefix=()):
    for key, value in state.items():
        yield (*prefix, key)
        if isinstance(value, dict) and key != "numpy":
            yield from paths_in(value, (*prefix, key))


def edited(state, path, *replacement):
    state = holder = copy.deepcopy(state)
    for key in path[:-1]:
        holder = holder[key]
    del holder[path[-1]]
    if replacement:
        holder[path[-1]] = replacement[0]
    return state


def test_state_that_lacks_any_field_is_refused(subject):
    state, refuses = subject
    for path in paths_in(state):
        name = "ranks" if path[-1] == 0 else path[-1]
        refuses(edited(state, path), f"truncated or damaged: .*{name}")


def test_state_cut_off_at_any_point_is_refused(subject):
    state, refuses = subject
    keys = [key for key in state if key != "gradients"]  # what follows it is another engine's whole
    for count in range(len(keys) - 1):
        refuses({key: state[key] for key in keys[:count]}, "truncated or damaged")


def test_other_bad_state_is_refused(subject):
    state, refuses = subject
    refuses({"format_version": 2}, "version 2, which is newer")
    refuses({**state, "format_version": 0}, "no format version 0")
    refuses({**state, "epoch": -1}, "'epoch' cannot be -1")
    refuses({**state, "epoch": "3"}, "'epoch' cannot be '3'")
    refuses(LOADER_V1 if state["kind"] == "engine" else ENGINE_V1, "Expected saved")
    refuses(None, "must be a dictionary", TypeError)


@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("torch", lambda state: state[:100].clone()),
        ("python", lambda state: (3, state[1][:100], None)),
        ("numpy", lambda state: {**state, "state": {"key": [1, 2], "pos": 0}}),
    ],
)
def test_a_truncated_generator_state_is_refused_and_no_generator_moves(name, cut):
    path = ("ranks", 0, "random", name)
    bad = edited(ENGINE_V1, path, cut(ENGINE_V1["ranks"][0]["random"][name]))
    engine = VariableEpochEngine(lambda engine, batch: None)
    seed_all(0)
    expected = noise()
    seed_all(0)
    with pytest.raises(ValueError, match="generator rejects its state"):
        engine.load_state_dict(bad)
    assert (engine.state.iteration, noise()) == (0, expected)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: shuffled(9), "dataset of length 8, but this one has length 9"),
        (lambda: auto_dataloader(Stream(8)), "this one has length None"),
        (lambda: auto_dataloader(Noisy(8)), "order 'shuffled'.*'sequential'"),
    ],
)
def test_state_from_other_data_is_refused(make, cause):
    loader = make()
    before = loader.state_dict()
    with pytest.raises(ValueError, match=cause):
        loader.load_state_dict(LOADER_V1)
    assert loader.state_dict() == before


def test_a_sampler_that_shards_itself_refuses_a_position_from_another_world_size():
    class Own(list):
        shards_itself = True

    loader = auto_dataloader(Noisy(8), sampler=Own(range(8)))
    with pytest.raises(ValueError, match="saved mid-epoch by 2 ranks"):
        loader.load_state_dict({**LOADER_V1, "order": "sharded sampler"})
    loader.load_state_dict({**LOADER_V1, "order": "sharded sampler", "consumed": 0})
    assert ids(loader) == list(range(8))


def linear_trainer(**options):
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    return create_supervised_trainer(model, optimizer, torch.nn.MSELoss(), **options)


def test_gradients_of_another_model_are_refused():
    trainer = linear_trainer()
    with pytest.raises(ValueError, match="gradients do not fit"):
        trainer.load_state_dict(stopped_trainer(DataLoader, 5).state_dict())
    assert trainer.state.iteration == 0


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_the_gradient_scaler_is_saved():
    scalers = [torch.amp.GradScaler("cpu", 4.0, growth_interval=1) for _ in range(2)]
    first, second = (linear_trainer(amp_mode="amp", scaler=scaler) for scaler in scalers)
    first.run([(torch.ones(1), torch.ones(1))] * 2)
    second.load_state_dict(first.state_dict())
    assert scalers[1].get_scale() == 16


def test_a_batch_of_the_callers_own_type_does_not_spoil_weights_only():
    states = []
    engine = VariableEpochEngine(lambda engine, batch: None)
    engine.add_event_handler(Events.ITERATION_STARTED, lambda: states.append(engine.state_dict()))
    engine.run([Noisy(1)])
    assert torch.load(io.BytesIO(as_bytes(states[0])), weights_only=True)["iteration"] == 1


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_a_truncated_gradient_scaler_is_refused_before_anything_changes():
    scalers = [torch.amp.GradScaler("cpu", scale) for scale in (4.0, 2.0)]
    first, second = (linear_trainer(amp_mode="amp", scaler=scaler) for scaler in scalers)
    first.run([(torch.ones(1), torch.ones(1))])
    with pytest.raises(ValueError, match=r"grad_scaler\.growth_interval' is missing"):
        second.load_state_dict(edited(first.state_dict(), ("grad_scaler", "growth_interval")))
    assert (second.state.iteration, scalers[1].get_scale()) == (0, 2)


@pytest.mark.parametrize("make", [linear_trainer, lambda: Engine(lambda engine, batch: None)])
@pytest.mark.parametrize("key", ["phase", "world_size", "gradients"])
def test_a_user_key_may_have_the_name_of_one_of_our_fields(make, key):
    first, second = make(), linear_trainer()
    for engine in (first, second):
        engine.state_dict_user_keys.append(key)
    setattr(first.state, key, "mine")
    first.run([(torch.ones(1), torch.ones(1))])
    for state in (first.state_dict, second.state_dict):
        second.load_state_dict(state())
        assert getattr(second.state, key) == "mine"
