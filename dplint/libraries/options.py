"""What libraries do with the arguments of a loader."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

from dplint.libraries import (
    SELF_SPLITTING_STREAMS,
    SHARDING_LOADERS,
    TORCH_LOADER_ORDER,
    TORCH_LOADERS,
)
from dplint.libraries.names import Names


class Signature(NamedTuple):
    """`order` starts the positional parameters. `seeds` is the one that picks what is loaded.

    `withheld` are the keywords that it takes and does not hand on to torch's loader.
    """

    names: Names
    order: tuple[str, ...]
    seeds: str = ""
    withheld: tuple[str, ...] = ()


def _of(package: str, names: str) -> Names:
    return Names(*(f"{package}:{name}" for name in names.split()))


def _graph(names: str, order: tuple[str, ...], seeds: str = "") -> Signature:
    return Signature(_of("torch_geometric", names), order, seeds, withheld=("collate_fn",))


def _sampling(names: str, seeds: str, position: int) -> Signature:
    """PyG's samplers of one graph. It is not their dataset, and may be on a GPU with workers."""
    return _graph(names, (*[""] * position, seeds), seeds)


DECLARED_LOADERS = Names("declared:loader_factory")
RUNTIME_LOADERS = Names("dplint_runtime:auto_dataloader")
THREAD_LOADERS = Names("monai:ThreadDataLoader")
PINNING_LOADERS = SHARDING_LOADERS | RUNTIME_LOADERS
"""They pin by default when there is a GPU."""
PARTIALS = Names("functools:partial")

LOADER_SIGNATURES = (
    Signature(
        TORCH_LOADERS
        | DECLARED_LOADERS
        | Names("torchdata:StatefulDataLoader", "webdataset:WebLoader")
        | Names("streaming:StreamingDataLoader"),
        (*TORCH_LOADER_ORDER, "timeout", "worker_init_fn", "multiprocessing_context", "generator"),
    ),
    _graph("DataLoader DataListLoader DenseDataLoader", TORCH_LOADER_ORDER[:3]),
    _graph("ClusterLoader", ()),
    _sampling("NeighborLoader HGTLoader NodeLoader", "input_nodes", 2),
    _sampling("LinkNeighborLoader LinkLoader", "edge_label_index", 2),
    _sampling("loader.NeighborSampler data.NeighborSampler", "node_idx", 2),
    _sampling("ShaDowKHopSampler", "node_idx", 3),
    Signature(Names("monai:DataLoader"), ("dataset", "num_workers")),
    Signature(THREAD_LOADERS | SHARDING_LOADERS | RUNTIME_LOADERS, ("dataset",)),
    Signature(Names("litdata:StreamingDataLoader"), ("dataset",), "", ("shuffle", "drop_last")),
)
LOADERS = reduce(or_, (each.names for each in LOADER_SIGNATURES))
LOADER_KEYWORDS = ("num_workers", "pin_memory", "collate_fn", "drop_last", "sampler", "shuffle")

# The Trainers of transformers and TRL, which build a loader from their arguments

_TRAINER_ORDER = ("args", "data_collator", "train_dataset")
_TRL = "SFT DPO GRPO KTO ORPO CPO Reward RLOO GKD OnlineDPO".split()  # noqa: SIM905
TRAINER_SIGNATURES = (
    Signature(
        _of("transformers", "Trainer Seq2SeqTrainer") | _of("trl", "SFTTrainer RewardTrainer"),
        ("model", *_TRAINER_ORDER),
    ),
    Signature(_of("trl", "DPOTrainer"), ("model", "ref_model", *_TRAINER_ORDER)),
    Signature(Names(*(f"trl:{name}Trainer" for name in _TRL)), ("model",)),
)
HF_TRAINERS = reduce(or_, (each.names for each in TRAINER_SIGNATURES))
TRAINER_SETTINGS = _of("transformers", "TrainingArguments Seq2SeqTrainingArguments") | Names(
    *(f"trl:{name}Config" for name in _TRL)
)
TRAINER_ARGUMENTS = {"dataset": "train_dataset", "collate_fn": "data_collator"}
TRAINER_OPTION_PREFIX = "dataloader_"
"""The loader's other options are among the settings, as in `dataloader_num_workers`."""
TRAINER_DEFAULTS_ON = ("pin_memory",)
TRAINER_HELD_OUT, TRAINER_METRICS = "eval_dataset", "compute_metrics"
"""The loader for evaluation gets the same options as that for training."""
TRAINER_LOADER_HOOK = "get_train_dataloader"

# The checks of `DataLoader.__init__`, and the one on `timeout` when a pass starts

DEFAULTS: dict[str, int | None] = {
    **dict.fromkeys(("sampler", "batch_sampler", "prefetch_factor", "multiprocessing_context")),
    **dict.fromkeys(("shuffle", "drop_last", "persistent_workers", "pin_memory"), False),
    "batch_size": 1,
    "num_workers": 0,
    "timeout": 0,
}
CLASHES = (
    ("shuffle", "sampler"),
    *((name, "batch_sampler") for name in ("shuffle", "sampler", "batch_size", "drop_last")),
    *((name, "dataset") for name in ("shuffle", "sampler", "batch_sampler")),
    ("drop_last", "batch_size"),
    ("persistent_workers", "num_workers"),
    ("prefetch_factor", "num_workers"),
    ("multiprocessing_context", "num_workers"),
    ("timeout", "num_workers"),
)
"""The first may not be set with a sampler, a stream, no batch size or no workers."""

UNSHUFFLED_STREAMS = Names(
    "torch|monai:IterableDataset",
    "torch:ChainDataset",
    "monai:CSVIterableDataset",
    "monai:GridPatchDataset",
    "monai:PatchDataset",
    "monai:ShuffleBuffer",
)
"""Data pipes are not among them: they take `shuffle`."""
LIBRARY_STREAMS = (
    UNSHUFFLED_STREAMS
    | SELF_SPLITTING_STREAMS
    | Names("webdataset:WebDataset", "webdataset:DataPipeline", "datasets:to_iterable_dataset")
    | Names("datasets:IterableDataset", "datasets:IterableDataset.from_generator")
)
STREAMING_ON_REQUEST = Names("datasets:load_dataset")
SPLIT_TABLES = Names("datasets:*")
"""Indexed with the name of a split, their streams give a stream."""
STREAM_FUNCTIONS = _of("datasets", "interleave_datasets concatenate_datasets split_dataset_by_node")
"""They give a stream if their first argument is one, or a list of them."""
STREAM_METHODS = frozenset(
    {"map", "filter", "shuffle", "take", "skip", "repeat", "shard", "reshard", "batch", "decode"}
    | {"with_format", "cast", "cast_column", "add_column", "rename_column", "rename_columns"}
    | {"remove_columns", "select_columns", "to_tuple", "map_tuple", "map_dict", "select", "rename"}
    | {"batched", "unbatched", "listed", "unlisted", "slice", "rsample", "rename_keys", "compose"}
    | {"extract_keys", "with_epoch", "with_length"}
)
"""Called on a stream of Hugging Face or WebDataset, they give another."""

# Samplers and data

SHAPING_CALLS = frozenset({"view", "reshape", "expand", "zeros", "ones", "eye", "arange", "diag"})
"""Of torch and NumPy. Given a fixed batch size, they do not fit a smaller last batch."""
COLLECTING_METHODS = frozenset({"append", "extend", "update", "add", "add_batch", "write"})
"""Of lists, meters, metrics and files."""
JOINING_CALLS = frozenset({"cat", "concat", "concatenate", "vstack", "hstack", "append"})
WEIGHTED_SAMPLERS = Names("torch:WeightedRandomSampler")
IN_MEMORY = Names(
    *("torch:TensorDataset", "torch:tensor", "torch:from_numpy", "torch:arange", "torch:randn"),
    *("torch:rand", "numpy:array", "numpy:arange", "builtins:range", "builtins:zip"),
)
