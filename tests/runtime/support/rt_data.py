"""Datasets and samplers whose output shows where it came from."""

import random

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, Sampler, get_worker_info

from dplint_runtime import shard


def seed_all(seed):
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def noise():
    return [torch.rand(()).item(), np.random.normal(), random.gauss(0, 1)]


def augmented(index):
    return torch.tensor([index, *noise()], dtype=torch.float64)


def rows(batches):
    """Each batch as a list of (index, noise, noise, noise)."""
    return [[tuple(row) for row in batch.reshape(-1, 4).tolist()] for batch in batches]


def flat(batches):
    return [item for batch in batches for item in batch]


def indices(batches):
    return [[int(row[0]) for row in batch] for batch in batches]


def ids(loader):
    return flat(indices(rows(loader)))


class Noisy(Dataset):
    def __init__(self, length):
        self.length = length
        self.loaded = []

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.loaded.append(index)
        return augmented(index)


class Stream(IterableDataset):
    """Knows nothing of ranks or workers, and shuffles with the global generator."""

    def __init__(self, length):
        self.length = length

    def __iter__(self):
        return map(augmented, random.sample(range(self.length), self.length))


class SizedStream(Stream):
    def __len__(self):
        return self.length


class SplitsByWorker(Stream):
    def __iter__(self):
        info = get_worker_info()
        start, step = (info.id, info.num_workers) if info else (0, 1)
        return map(augmented, range(start, self.length, step))


class UsesShard(Stream):
    def __iter__(self):
        return map(augmented, shard(range(self.length)))


class DeclaredShard(UsesShard):
    shards_itself = True


class OwnPart(IterableDataset):
    shards_itself = True

    def __init__(self, part):
        self.part = part

    def __len__(self):
        return len(self.part)

    def __iter__(self):
        return map(augmented, self.part)


class Buckets(Sampler):
    """Batches of 1, 2, 3, 1, ... indices in random order, yielded in one refilled list."""

    def __init__(self, length):
        self.sizes = []
        while sum(self.sizes) < length:
            self.sizes.append(min(len(self.sizes) % 3 + 1, length - sum(self.sizes)))

    def __len__(self):
        return len(self.sizes)

    def __iter__(self):
        order = iter(np.random.permutation(sum(self.sizes)).tolist())
        batch = []
        for size in self.sizes:
            batch[:] = [next(order) for _ in range(size)]
            yield batch
