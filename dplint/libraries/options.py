"""What libraries do with the arguments of a loader."""

from __future__ import annotations

from typing import NamedTuple

from dplint.libraries import SHARDING_LOADERS, TORCH_LOADER_ORDER, TORCH_LOADERS
from dplint.libraries.names import Names


class Signature(NamedTuple):
    """`order` starts the positional parameters. `seeds` is the one that picks what is loaded."""

    names: Names
    order: tuple[str, ...]
    seeds: str = ""


def _graph(names: str) -> Names:
    return Names(*(f"torch_geometric:{name}" for name in names.split()))


def _sampling(names: str, seeds: str, position: int) -> Signature:
    """PyG's samplers of one graph. It is not their dataset, and may be on a GPU with workers."""
    return Signature(_graph(names), (*[""] * position, seeds), seeds)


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
        | Names("torchdata:StatefulDataLoader", "webdataset:WebLoader"),
        (*TORCH_LOADER_ORDER, "timeout", "worker_init_fn", "multiprocessing_context", "generator"),
    ),
    Signature(_graph("DataLoader DataListLoader DenseDataLoader"), TORCH_LOADER_ORDER[:3]),
    Signature(_graph("ClusterLoader"), ()),
    _sampling("NeighborLoader HGTLoader NodeLoader", "input_nodes", 2),
    _sampling("LinkNeighborLoader LinkLoader", "edge_label_index", 2),
    _sampling("loader.NeighborSampler data.NeighborSampler", "node_idx", 2),
    _sampling("ShaDowKHopSampler", "node_idx", 3),
    Signature(Names("monai:DataLoader"), ("dataset", "num_workers")),
    Signature(THREAD_LOADERS | SHARDING_LOADERS | RUNTIME_LOADERS, ("dataset",)),
)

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
LIBRARY_STREAMS = UNSHUFFLED_STREAMS | Names(
    *("webdataset:WebDataset", "webdataset:DataPipeline", "datasets:to_iterable_dataset"),
    "datasets:IterableDataset.from_generator",
)
STREAMING_ON_REQUEST = Names("datasets:load_dataset")
STREAM_METHODS = frozenset(
    {"map", "filter", "shuffle", "take", "skip", "with_format", "remove_columns", "select_columns"}
    | {"decode", "to_tuple", "map_tuple", "map_dict", "batched", "with_epoch", "with_length"}
)
"""Called on a stream of Hugging Face or WebDataset, they give another."""

# Samplers and data

WEIGHTED_SAMPLERS = Names("torch:WeightedRandomSampler")
IN_MEMORY = Names(
    *("torch:TensorDataset", "torch:tensor", "torch:from_numpy", "torch:arange", "torch:randn"),
    *("torch:rand", "numpy:array", "numpy:arange", "builtins:range", "builtins:zip"),
)

# Arrays, by the last part of a function's or a method's name

PER_CLASS_FUNCTIONS = frozenset(
    {"bincount", "unique", "value_counts", "Counter", "compute_class_weight", "set"}
)
SIZED_ARRAYS = frozenset({"zeros", "ones", "full", "empty", "range", "arange"})
LENGTH_KEEPERS = frozenset(
    {"tensor", "Tensor", "FloatTensor", "DoubleTensor", "as_tensor", "from_numpy", "array"}
    | {"asarray", "list", "tuple", "sorted", "enumerate", "float", "double", "astype", "type", "to"}
    | {"cpu", "cuda", "numpy", "tolist", "to_list", "to_numpy", "clone", "copy", "detach", "values"}
    | {"items", "keys", "sort_index", "to_dict", "dict", "sqrt", "log", "log1p", "exp", "pow"}
    | {"power", "reciprocal", "clamp", "clip", "softmax", "round", "float32", "float64"}
)
