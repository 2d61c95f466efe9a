"""The samplers with which libraries split data by rank."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

from dplint.libraries.names import Names


class RankSampler(NamedTuple):
    """`order` names its positional parameters."""

    names: Names
    order: tuple[str, ...]
    needs_epoch: bool = True
    """Unless `shuffle` is off, it shuffles by the number that `set_epoch` gives it."""
    is_torchs: bool = True
    """It inherits from torch's `DistributedSampler`, so Lightning and Fabric leave it alone."""


_SHARE = ("num_replicas", "rank")
RANK_SAMPLERS = (
    RankSampler(
        Names("torch:DistributedSampler", "torchdata:StatefulDistributedSampler"),
        ("dataset", *_SHARE, "shuffle", "seed"),
    ),
    RankSampler(
        Names("monai:DistributedSampler"), ("dataset", "even_divisible", *_SHARE, "shuffle")
    ),
    RankSampler(
        Names("monai:DistributedWeightedRandomSampler"),
        ("dataset", "weights", "num_samples_per_rank", "generator", "even_divisible", *_SHARE),
    ),
    RankSampler(Names("ignite:DistributedProxySampler"), ("sampler", *_SHARE)),
    RankSampler(Names("transformers:DistributedSamplerWithLoop"), ("dataset", "batch_size")),
    RankSampler(
        Names("transformers:DistributedLengthGroupedSampler"),
        ("batch_size", "dataset", *_SHARE, "seed"),
    ),
    RankSampler(Names("timm:RepeatAugSampler"), ("dataset", *_SHARE, "shuffle"), is_torchs=False),
    RankSampler(Names("timm:OrderedDistributedSampler"), ("dataset", *_SHARE), False, False),
    RankSampler(Names("mmengine:DefaultSampler"), ("dataset", "shuffle", "seed"), is_torchs=False),
    RankSampler(Names("mmengine:InfiniteSampler"), ("dataset", "shuffle", "seed"), False, False),
)
ANY_RANK_SAMPLER = reduce(or_, (each.names for each in RANK_SAMPLERS))
GLOBAL_RANK_GETTERS = Names("torch:get_rank")
DEVICE_PICKERS = ("set_device", "device_ids")
"""The function of `torch.cuda`, and the keyword of `DistributedDataParallel`."""

EPOCH_STREAMS = Names("datasets:*")
"""Their streams are not split by rank, and shuffle by the number that `set_epoch` gives them."""
EPOCH_STREAM_WORDS = ("streaming", "to_iterable_dataset", "from_generator")
SETTINGS_PARSERS = ("parse_args", "parse_known_args")
NODE_WORDS = (
    *("node", "nodes", "nnodes", "num_nodes", "n_nodes", "node_rank", "num_machines", "submitit"),
    *("NODE_RANK", "SLURM_PROCID", "SLURM_NNODES", "SLURM_LOCALID"),
)
"""A project with none of these is not seen to run on several machines."""
ARRAY_SPLITTERS = Names("sklearn:train_test_split")
"""They shuffle by their `random_state`."""
