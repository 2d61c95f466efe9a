"""The paths that need a GPU."""

import os

import pytest
import torch
from ignite.engine import Events
from rt_data import Noisy, Stream, flat
from rt_launch import SUPPORT, python, results
from torch.utils.data import DataLoader, TensorDataset

from dplint_runtime import DeviceLoader, VariableEpochEngine, auto_dataloader

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("workers", [0, 1])
def test_batches_are_pinned_by_default_and_arrive_whole(workers):
    loader = auto_dataloader(Noisy(8), batch_size=4, num_workers=workers, seed=0)
    pinned = list(loader)
    assert all(batch.is_pinned() for batch in pinned)
    loader.set_epoch(0)
    moved = list(DeviceLoader(loader, "cuda"))
    assert all(batch.is_cuda for batch in moved)
    assert torch.equal(torch.cat(moved).cpu(), torch.cat(pinned))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("data", [Stream(8), TensorDataset(torch.arange(8))])
def test_streams_and_gathered_rows_are_pinned_too(data, workers):
    batches = list(auto_dataloader(data, batch_size=4, num_workers=workers))
    assert [batch[0].is_pinned() for batch in batches] == [True, True]


def test_data_on_the_gpu_raises_only_if_pinning_is_asked_for():
    data = TensorDataset(torch.arange(8, device="cuda"))
    batches = [batch for [batch] in auto_dataloader(data, batch_size=4)]
    assert torch.equal(torch.cat(batches), data.tensors[0])
    with pytest.raises(RuntimeError, match="cannot pin"):
        list(auto_dataloader(data, batch_size=4, pin_memory=True))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "collate",
    [lambda rows: torch.tensor(rows).expand(2, -1), lambda r: torch.tensor(r).to_sparse()],
)
def test_batches_that_cannot_be_pinned_are_those_of_a_dataloader(collate, workers):
    options = {"batch_size": 4, "collate_fn": collate, "num_workers": workers}
    ours, plain = (build(range(8), **options) for build in (auto_dataloader, DataLoader))
    assert [each.to_dense().tolist() for each in ours] == [e.to_dense().tolist() for e in plain]


@pytest.mark.parametrize(("job", "size"), [("under_gloo", 2), ("under_nccl", 1)])
def test_ranks_that_have_used_the_gpu_share_the_data_or_refuse_it(tmp_path, job, size):
    """The checks run in forks, which cannot use the GPU."""
    visible = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0")}
    launch = SUPPORT / "rt_launch.py", "group", f"rt_cuda_job:{job}", size, "spawn", tmp_path
    python(*launch, env={**visible, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"})
    ranks = results(tmp_path, size)
    for case in ranks[0]:
        seen = [rank[case] for rank in ranks]
        if case.startswith("split") and size > 1:
            assert any("rank 0" in str(each) for each in seen), case
        else:
            assert sorted(flat(seen)) == list(range(48)), (case, seen)


def test_the_loader_leaves_the_gpus_generator_alone():
    before = torch.cuda.get_rng_state()
    list(auto_dataloader(Noisy(4), shuffle=True))
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_the_engine_resumes_the_gpus_generator(tmp_path):
    draws, path = [], tmp_path / "state.pt"
    first, second = (
        VariableEpochEngine(
            lambda engine, batch: draws.append(torch.rand((), device="cuda").item())
        )
        for _ in range(2)
    )
    first.add_event_handler(
        Events.ITERATION_COMPLETED(once=2), lambda: torch.save(first.state_dict(), path)
    )
    first.run(range(4))
    second.load_state_dict(torch.load(path, map_location="cuda", weights_only=True))
    second.run(range(4))
    assert draws[4:] == draws[2:4]
