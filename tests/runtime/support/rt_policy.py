"""A model that makes its own data. Each batch carries the weight that made it."""

import torch


class Policy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.made_with, self.used_with = [], []

    def episode(self, length):
        for _ in range(length):
            yield self.weight.detach().clone()

    def forward(self, batch):
        self.made_with.append(batch.item())
        self.used_with.append(self.weight.item())
        return -self.weight

    @property
    def stale(self):
        """How many batches came from other weights than those that they trained."""
        return sum(a != b for a, b in zip(self.made_with, self.used_with, strict=True))


class Rollouts(torch.utils.data.IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return self.make()
