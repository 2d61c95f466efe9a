"""A look at one batch costs no epoch, and no part of one."""

import pytest
from rt_sharing_job import KeepsPlace

from dplint_runtime import auto_dataloader, repeat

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


def resumed_after(batches):
    first, second = (auto_dataloader(range(8), shuffle=True, seed=0) for _ in range(2))
    for _ in zip(range(batches), first, strict=False):
        pass
    second.load_state_dict(first.state_dict())
    return second


def test_one_batch_that_may_be_a_last_step_ends_the_resumed_epoch_with_a_warning():
    loader = resumed_after(3)
    for _ in loader:
        break
    with pytest.warns(UserWarning, match="the rest of that epoch is skipped"):
        assert len(list(loader)) == 8


def test_a_last_step_whose_state_is_saved_is_no_peek():
    loader = resumed_after(3)
    next(iter(loader))
    loader.state_dict()
    assert len(list(loader)) == 8


@pytest.mark.filterwarnings("error")
def test_the_last_step_of_an_endless_loop_is_no_peek():
    loader = resumed_after(3)
    next(repeat(loader))
    assert len(list(loader)) == 8


def test_single_batches_from_two_places_in_a_loop_move_on():
    loader, seen = auto_dataloader(KeepsPlace(range(99)), batch_size=None), []
    for _ in range(4):
        seen.append(next(iter(loader)))
        seen.append(next(iter(loader)))
    assert seen == list(range(8))


@pytest.mark.parametrize("names_epochs", [False, True])
def test_a_peek_at_the_top_of_each_epoch_resumes_from_between_two(names_epochs):
    def epochs(loader, first):
        for epoch in range(first, 3):
            if names_epochs:
                loader.set_epoch(epoch)
            next(iter(loader))
            yield list(loader), loader.state_dict()

    first, second = (auto_dataloader(range(9), shuffle=True, seed=0) for _ in range(2))
    whole = list(epochs(first, 0))
    second.load_state_dict(whole[0][1])
    assert list(epochs(second, 1)) == whole[1:]


def test_loading_a_state_undoes_a_peek_through_persistent_workers():
    def build():
        options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
        return auto_dataloader(KeepsPlace(range(12)), batch_size=None, **options)

    saved, resumed = build(), build()
    list(saved)
    next(iter(resumed))
    resumed.load_state_dict(saved.state_dict())
    assert list(resumed) == list(range(12))
