"""`auto_dataloader`: from the caller's arguments to a loader."""

from typing import Any, cast

import torch

from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.loader import AutoDataLoader
from dplint_runtime._loader.seeds import choose_seed
from dplint_runtime._parts import optional_integer
from dplint_runtime._warn import warn
from dplint_runtime._world import current_world


def auto_dataloader(
    dataset: Any,
    *,
    scale: bool = True,
    even_batches: bool = True,
    seed: int | None = None,
    **dataloader_kwargs: Any,
) -> AutoDataLoader:
    """A `DataLoader` that gives each rank its share of `dataset` and can resume mid-epoch.

    In a distributed job the other ranks wait for rank 0 to make this call, and take its seed.

    Args:
        dataset: the whole dataset, map-style or iterable.
        scale: `batch_size` is global and `num_workers` is per node. If False, both are per process.
        even_batches: every rank gets the same number of batches. If False, every sample is seen
            exactly once instead.
        seed: decides the order and the random augmentation. By default it follows from
            `generator`, the sampler's generator or torch's global one, none of which advances.
            Loaders that are built one after the other get different ones.
        dataloader_kwargs: as for `torch.utils.data.DataLoader`.
    """
    options = dataloader_kwargs
    on_xla = current_world().runner == "xla"
    if on_xla and options.get("pin_memory"):
        warn("XLA does not use pinned memory, so pin_memory is turned off.")
        options["pin_memory"] = False
    pins_unasked = "pin_memory" not in options and not on_xla and torch.cuda.is_available()
    options.setdefault("pin_memory", pins_unasked)
    if not options.get("in_order", True):
        warn("in_order=False is ignored: batches out of order would leave no position to save.")
        options["in_order"] = True

    sharding = Sharding(
        *_choose_seed(seed, options),
        even_batches=even_batches,
        global_batch_size=options.get("batch_size") if scale else None,
        workers_per_node=options.get("num_workers") if scale else None,
        pins_unasked=pins_unasked,
    )
    loader = AutoDataLoader(dataset, sharding=sharding, **options)
    if on_xla:
        from dplint_runtime._loader.xla import XlaLoader

        return cast(AutoDataLoader, XlaLoader(loader))
    return loader


def _choose_seed(seed: int | None, options: dict[str, Any]) -> tuple[int, str, int]:
    """The seed, where it came from, and how often that is known to have been used."""
    if (seed := optional_integer("seed", seed)) is not None:
        return seed % 2**63, "argument", 0
    sampler = options.get("sampler")
    if sampler is None:
        sampler = options.get("batch_sampler")
    return choose_seed(options.get("generator"), sampler)
