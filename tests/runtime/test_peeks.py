"""A look at one batch costs no epoch, and no part of one."""

import pytest
from rt_sharing_job import KeepsPlace

from dplint_runtime import auto_dataloader

EPOCHS, STEPS = 3, 4


def train(peeks, names_epochs, state=None):
    """Each batch, with the state after it."""

    def peek(when):
        if when in peeks:
            next(iter(loader))

    loader, steps = auto_dataloader(range(2 * STEPS), batch_size=2, shuffle=True, seed=0), []
    peek("before loading")
    if state:
        loader.load_state_dict(state)
    peek("after loading")
    for epoch in range(state["epoch"] if state else 0, EPOCHS):
        if names_epochs:
            loader.set_epoch(epoch)
        steps += [(batch.tolist(), loader.state_dict()) for batch in loader]
        peek("after each epoch")
    return steps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names_epochs", [False, True])
@pytest.mark.parametrize(
    "peeks", [["before loading"], ["after loading"], ["before loading", "after each epoch"]]
)
def test_a_resumed_run_goes_on_as_one_that_was_not_stopped(peeks, names_epochs):
    steps = train(peeks, names_epochs)
    assert [state["epoch"] for _, state in steps] == sorted([*range(EPOCHS)] * STEPS)
    for done, (_, state) in enumerate(steps, 1):
        if "after loading" in peeks and done % STEPS == 0:
            with pytest.raises(StopIteration):  # Nothing is left of that epoch to look at.
                train(peeks, names_epochs, state)
        else:
            assert train(peeks, names_epochs, state) == steps[done:], done


def test_epochs_of_one_batch_are_no_peeks():
    loader = auto_dataloader(range(99), shuffle=True, seed=0)
    seen = [(int(next(iter(loader))), loader.state_dict()["epoch"]) for _ in range(3)]
    assert len({sample for sample, _ in seen}) == 3
    assert [epoch for _, epoch in seen] == [0, 1, 2]


def test_a_peek_still_uses_up_an_order():
    peeked, plain = (auto_dataloader(range(9), shuffle=True, seed=0) for _ in range(2))
    next(iter(peeked))
    plain.set_epoch(1)
    assert list(peeked) == list(plain)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stream_that_keeps_its_place_gives_the_peeked_items_again(workers):
    lasting = {"persistent_workers": True, "multiprocessing_context": "fork"} if workers else {}
    loader = auto_dataloader(KeepsPlace(range(9)), batch_size=None, num_workers=workers, **lasting)
    for epoch in range(2):
        next(iter(loader))
        loader.set_epoch(epoch)
        assert list(loader) == list(range(9))


def test_a_place_that_the_caller_loads_after_a_peek_is_kept():
    stream = KeepsPlace(range(9))
    loader = auto_dataloader(stream, batch_size=None)
    next(iter(loader))
    stream.load_state_dict({"place": 6})
    assert list(loader) == [6, 7, 8]
