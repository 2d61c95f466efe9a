"""What the ranks of a job must agree on before they can share a dataset."""

import os
import socket
import zlib
from dataclasses import dataclass, field

import torch

from dplint_runtime._random import peek_seed
from dplint_runtime._warn import warn
from dplint_runtime._world import World, current_world, gather

_UNKNOWN = -1


@dataclass
class Sharding:
    """One loader's settings. Lightning hands them on when it rebuilds the loader.

    The job may start after the loader is built, as it does inside `Trainer.fit`, so nothing here
    is worked out once and for all.
    """

    seed: int
    seed_origin: str  # "argument", "generator" or "torch"
    even_batches: bool
    global_batch_size: int | None  # None: not to be divided
    workers_per_node: int | None

    ranks_on_node: int = 1
    ranks_seeded_alike: bool = True
    shortest_dataset: int | None = None  # set only if the ranks' datasets differ in length
    _agreed_in: World = field(default_factory=World)
    _torch_seed: int = field(default_factory=lambda: peek_seed(torch.default_generator))

    def agree(self, dataset_length: int | None, *, expect_one_dataset: bool) -> None:
        """Once per job, and on all ranks together: take rank 0's seed and compare notes."""
        world = current_world()
        if world == self._agreed_in:
            return
        host = zlib.crc32(socket.gethostname().encode())
        local_rank = int(os.environ.get("LOCAL_RANK", _UNKNOWN))
        length = _UNKNOWN if dataset_length is None else dataset_length
        rows = gather(world, [self.seed, self._torch_seed, length, host, local_rank])
        seeds, torch_seeds, lengths, hosts, local_ranks = zip(*rows, strict=True)

        self._agreed_in = world
        self.seed = seeds[0]
        self.ranks_seeded_alike = len(set(torch_seeds)) == 1
        self.shortest_dataset = max(min(lengths), 0) if len(set(lengths)) > 1 else None
        if world.size > 1 and "LOCAL_WORLD_SIZE" in os.environ:
            self.ranks_on_node = int(os.environ["LOCAL_WORLD_SIZE"])
        elif _UNKNOWN not in local_ranks:
            self.ranks_on_node = min(max(local_ranks) + 1, world.size)
        else:
            self.ranks_on_node = hosts.count(host)

        if self.seed_origin == "argument" and len(set(seeds)) > 1:
            warn("`seed` differs between ranks, so their shards would overlap. Using rank 0's.")
        if expect_one_dataset and self.shortest_dataset is not None:
            warn(
                f"The dataset's length differs between ranks ({min(lengths)} to {max(lengths)}). "
                "auto_dataloader splits it, so every rank must be given the whole dataset."
            )


def divide_batch(global_size: int, ranks: int) -> int:
    """Ignite's rule: round down, but leave a batch alone that is smaller than the job."""
    return global_size // ranks or global_size


def divide_workers(per_node: int, ranks: int) -> int:
    """Ignite's rule: round up, but leave a count alone that is below one per rank."""
    return -(-per_node // ranks) if per_node >= ranks else per_node


def warn_if_job_never_started() -> None:
    launched = os.environ.get("WORLD_SIZE", "1")
    if launched.isdigit() and int(launched) > 1 and current_world().runner == "none":
        warn(
            f"WORLD_SIZE is {launched} but there is no process group, so every process loads the "
            "whole dataset. Call torch.distributed.init_process_group() before iterating."
        )
