"""The engine in real process groups, as two torchrun nodes, and after SIGKILL."""

import pytest
import torch
from ignite.engine import Events
from rt_data import flat, indices, rows
from rt_engine_job import LENGTHS, auto
from rt_launch import SUPPORT, results

from dplint_runtime import VariableEpochEngine

pytestmark = pytest.mark.xdist_group("engine_distributed")  # One process runs the shared jobs.

STOP = 3


@pytest.fixture(scope="module")
def alone():
    """One process's batches, and its state inside the second epoch."""
    torch.manual_seed(0)
    batches, states = [], []
    engine = VariableEpochEngine(lambda _, batch: batches.append(batch) or torch.rand(()))
    saving = Events.ITERATION_COMPLETED(once=STOP)
    engine.add_event_handler(saving, lambda: states.append(engine.state_dict()))
    engine.run(**auto())
    return rows(batches), states[0]


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((size, method), marks=[pytest.mark.slow] * (method == "spawn" and size != 2))
        for method in ("fork", "spawn")
        for size in (1, 2, 3)
    ],
    ids=lambda group: "{}-{}".format(*group),
)
def ranks(request, run_group, alone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    torch.save(alone[1], folder / "alone.pt")
    return run_group("rt_engine_job:resume_everywhere", *request.param, folder)


@pytest.mark.parametrize("loader", ["auto", "plain"])
def test_ddp_resumes_from_every_iteration_with_identical_weights(ranks, loader):
    for found in ranks:
        straight, endings = found[loader]
        assert endings == [straight] * sum(LENGTHS)


def test_another_world_size_goes_on_with_the_same_global_batches(ranks, alone):
    steps = zip(*(found["resized"] for found in ranks), strict=True)
    assert [sorted(flat(step)) for step in steps] == [sorted(batch) for batch in alone[0][STOP:]]


def test_rank_zero_collects_a_large_state_from_every_rank(ranks):
    assert ranks[0]["large"] == {rank: 1_200_000 * (rank + 1) for rank in range(len(ranks))}


def test_a_rank_without_a_batch_still_completes(ranks):
    assert [found["no batch"] for found in ranks] == [1, 0, 0][: len(ranks)]


def test_saving_on_rank_zero_alone_warns_once_and_does_not_hang(ranks):
    expected = [(int(len(ranks) > 1), True)] + [(0, True)] * (len(ranks) - 1)
    assert [found["rank 0 alone"] for found in ranks] == expected


def test_a_rank_that_was_late_once_is_in_the_next_checkpoint(ranks):
    assert ranks[0]["late once"] == [[0], list(range(len(ranks)))]


def test_the_fetcher_is_not_stale_under_ddp(ranks):
    assert [found["on policy"] for found in ranks] == [[True] * 4] * len(ranks)


def test_two_torchrun_nodes_share_the_data_and_resume_exactly_after_sigkill(torchrun, tmp_path):
    script = SUPPORT / "rt_engine_job.py"
    output = torchrun(script, tmp_path, "die", nodes=2, exit_code=1)
    assert "SIGKILL" in output, output
    sizes, workers, batches, straight = zip(*results(tmp_path, 4), strict=True)
    assert (set(sizes), set(workers)) == ({2}, {1})
    assert sorted(flat(indices(flat(batches)))) == list(range(24))

    torchrun(script, tmp_path, "resume", nodes=2)
    assert results(tmp_path, 4) == [(4, ending) for ending in straight]
