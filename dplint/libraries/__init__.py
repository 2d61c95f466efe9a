"""All that dplint assumes about libraries, as data: here what many subjects share."""

from __future__ import annotations

from dplint.libraries.names import Names

_LIGHTNING = "lightning|pytorch_lightning|lightning_fabric"

LIBRARIES = frozenset(
    {"torch", "torchvision", "numpy", "ignite", "accelerate", "dplint_runtime", "tqdm"}
    | {*_LIGHTNING.split("|")}
)

# What stands for the callables that a project declares
DECLARED_LOADER = "declared.loader_factory"
DECLARED_SHARDER = "declared.sharding_wrapper"

# Datasets

STREAM_BASES = Names(
    "torch:IterableDataset", "torch|torchdata:IterDataPipe", "monai:IterableDataset"
)
SELF_SPLITTING_STREAMS = Names(
    *("litdata|lightning|streaming:StreamingDataset", "streaming:StreamingVisionDataset"),
    *("litdata:CombinedStreamingDataset", "litdata:ParallelStreamingDataset"),
    *(f"streaming:Streaming{name}" for name in ("C4", "Pile", "CIFAR10", "ImageNet", "COCO")),
)
"""They split by rank and by worker."""
SELF_SPLITTING_HOOKS = ("__getitem__", "get_item")
"""They call these methods of a subclass for each sample."""
GRAPH_DATASET_BASES = Names("torch_geometric:Dataset", "torch_geometric:InMemoryDataset")
DATASET_BASES = (
    STREAM_BASES
    | SELF_SPLITTING_STREAMS
    | GRAPH_DATASET_BASES
    | Names("torch:Dataset", "torch:Subset", "torch|torchdata:MapDataPipe")
)
DATASET_PACKAGES = ("torchvision.datasets.", "torchaudio.datasets.", "torch_geometric.datasets.")
DATASET_WRAPPERS = Names(
    *("torch:Subset", "torch:ConcatDataset", "torch:ChainDataset", "torch:StackDataset")
)
SUBSETS = Names("torch:Subset")
DATASET_SPLITTERS = Names("torch:random_split")
TRANSFORM_ARGUMENTS = ("transform", "target_transform", "transforms")
TRANSFORM_POSITIONS = {("ImageFolder", "transform"): 1}
TRANSFORM_WRAPPERS = Names(
    "torchvision|albumentations|monai|torch_geometric|kornia:*", "torch:Sequential"
)

# Loaders and samplers

TORCH_LOADER_ORDER = (
    *("dataset", "batch_size", "shuffle", "sampler", "batch_sampler"),
    *("num_workers", "collate_fn", "pin_memory", "drop_last"),
)
TORCH_LOADERS = Names("torch:DataLoader")
SHARDING_LOADERS = Names("ignite:auto_dataloader")
DISTRIBUTED_SAMPLERS = Names(
    "torch|monai:DistributedSampler", "torchdata:StatefulDistributedSampler"
)
BATCH_SAMPLERS = Names("torch:BatchSampler")
RANDOM_SAMPLERS = Names(
    "torch:RandomSampler", "torch:WeightedRandomSampler", "torch:SubsetRandomSampler"
)
NUM_SAMPLES_POSITIONS = {"WeightedRandomSampler": 1, "RandomSampler": 2}
SUBSET_SAMPLERS = Names("torch:SubsetRandomSampler")
PLAIN_SAMPLERS = RANDOM_SAMPLERS | Names("torch:SequentialSampler")
SAMPLER_BASES = Names("torch:Sampler", "builtins:object", "typing:Generic", "abc:ABC")

# What happens to a loader that is given to a library

ITERATORS = Names(
    *(f"builtins:{name}" for name in ("iter", "enumerate", "zip", "map", "filter")),
    *(f"itertools:{name}" for name in ("islice", "chain", "zip_longest", "from_iterable")),
    "tqdm:tenumerate",
    "rich:track",
)
REITERABLE_WRAPPERS = Names(
    *("tqdm:tqdm", "tqdm:tqdm_notebook", "fastprogress:progress_bar"),
    *("dplint_runtime:DeviceLoader", "torch_xla:MpDeviceLoader"),
)
COLLECTORS = Names(*(f"builtins:{name}" for name in ("list", "tuple", "set", "sorted", "sum")))
"""They pass over the whole of their argument on the spot."""
CYCLES = Names("itertools:cycle")
ENDLESS_ITERATORS = CYCLES | Names("itertools:repeat", "itertools:count", "dplint_runtime:repeat")
BYSTANDERS = Names("builtins|logging|loguru|math|warnings:*")
"""They neither shard a loader nor set its epoch, and do not return it."""
TUPLE_WRAPPERS = Names("colossalai:initialize", "deepspeed:initialize")
"""They return the loader they were given, unchanged, among other things."""
ACCELERATE_PREPARE = Names("accelerate:prepare", "accelerate:prepare_data_loader")
LIGHTNING_TRAINERS = Names(f"{_LIGHTNING}:Trainer")
"""It gives a stream no sampler, so each rank reads all of it."""
LIGHTNING_FIT = Names(f"{_LIGHTNING}:Trainer().fit")
LIGHTNING_PACKAGES = tuple(_LIGHTNING.split("|"))

# Training

LIGHTNING_MODULES = Names(f"{_LIGHTNING}:LightningModule")
LIGHTNING_DATA = LIGHTNING_MODULES | Names(f"{_LIGHTNING}:LightningDataModule")
LIGHTNING_SETUP_HOOKS = ("setup", "prepare_data")
MODULE_BASES = LIGHTNING_MODULES | Names("torch:Module", "transformers:PreTrainedModel")
MODULE_METHODS_RETURNING_SELF = frozenset(
    {"to", "cuda", "cpu", "train", "eval", "float", "half", "share_memory", "requires_grad_"}
)
MODEL_WRAPPERS = Names("torch:DistributedDataParallel", "torch:DataParallel", "torch:compile")
DATA_PARALLEL = Names(
    "torch|apex:DistributedDataParallel",
    "torch|fairscale:FullyShardedDataParallel",
    "torch:fully_shard",
    "torch:_composable.replicate",
    "torch:_composable.replicate.replicate",
    "fairscale:ShardedDataParallel",
    "horovod:DistributedOptimizer",
    "colossalai:launch_from_torch",
)
IGNITE_ENGINES = Names(
    "ignite:Engine", "ignite:DeterministicEngine", "ignite:create_supervised_trainer"
)

# Processes

SPAWNERS = Names("torch:multiprocessing.spawn")
