"""One script for any number of processes, stopped in the middle of an epoch and resumed.

    python examples/runtime/distributed_loader.py
    torchrun --nproc-per-node 2 examples/runtime/distributed_loader.py

Both print the same lines.
"""

import os
from itertools import islice

import torch
import torch.distributed as dist

from dplint_runtime import auto_dataloader


class Jittered(torch.utils.data.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        return 100 * index + torch.randint(100, ())


def make_loader():
    return auto_dataloader(Jittered(), batch_size=12, shuffle=True, seed=0)


def show(label, batch):
    """Print the sum of the global batch, of which this process holds a part."""
    total = batch.sum()
    if dist.is_initialized():
        dist.all_reduce(total)
    if not dist.is_initialized() or dist.get_rank() == 0:
        print(f"{label}: {total}")


def main():
    if "WORLD_SIZE" in os.environ:
        dist.init_process_group("gloo")

    for batch in make_loader():
        show("in one go", batch)

    loader = make_loader()
    for batch in islice(loader, 2):
        show("with a restart", batch)
    state = loader.state_dict()

    loader = make_loader()
    loader.load_state_dict(state)
    for batch in loader:
        show("with a restart", batch)

    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
