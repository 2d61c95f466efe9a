"""Ranks that share one GPU, and have used it before they build their loaders."""

from itertools import islice

import torch
import torch.distributed as dist
from rt_data import Noisy, Stream, ids
from torch.utils.data import Dataset

from dplint_runtime import DeviceLoader, auto_dataloader

LENGTH = 48
FORKED = {"num_workers": 4, "multiprocessing_context": "fork"}


class Rows(Dataset):
    def __init__(self, numbers, move):
        self.rows = move(torch.tensor(numbers, dtype=torch.float64)[:, None].repeat(1, 4))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index] + 0


class Offset(Noisy):
    def __init__(self, length, offset):
        super().__init__(length)
        self.offset = offset

    def __getitem__(self, index):
        return super().__getitem__(index + self.offset)


def read(data, **options):
    try:
        return ids(DeviceLoader(auto_dataloader(data, batch_size=8, **options), "cuda"))
    except ValueError as error:
        return str(error)
    finally:
        dist.barrier()


def resumed(data):
    first, second = (auto_dataloader(data, batch_size=8, **FORKED) for _ in range(2))
    begun = ids(islice(first, 2))
    second.load_state_dict(first.state_dict())
    return begun + ids(second)


def cases(job):
    torch.ones(1, device="cuda")
    whole, share = range(LENGTH), LENGTH // job.size
    return {
        "dataset": read(Noisy(LENGTH), shuffle=True),
        "dataset with workers": read(Noisy(LENGTH), shuffle=True, **FORKED),
        "stream": read(Stream(LENGTH)),
        "stream with workers": read(Stream(LENGTH), **FORKED),
        "rows on the GPU": read(Rows(whole, torch.Tensor.cuda), shuffle=True),
        "pinned rows": read(Rows(whole, torch.Tensor.pin_memory), shuffle=True),
        "resumed dataset": resumed(Noisy(LENGTH)),
        "resumed stream": resumed(Stream(LENGTH)),
        "split by an offset": read(Offset(share, share * job.rank)),
        "split on the GPU": read(Rows(whole[job.rank :: job.size], torch.Tensor.cuda)),
    }


def under_gloo(job):
    job.join()
    return cases(job)


def under_nccl(job):
    job.join("nccl")
    return cases(job)
