"""What libraries do with a loader: who passes over it, who shards it, who sets its epoch."""

from __future__ import annotations

import re
from typing import NamedTuple

from dplint.libraries import ACCELERATE_PREPARE, BYSTANDERS, DATA_PARALLEL, LIGHTNING_PACKAGES
from dplint.libraries.names import Names

_LIGHTNING = "|".join(LIGHTNING_PACKAGES)

# Sources of batches

OTHER_LOADERS = Names(
    *("torch|torch_geometric|monai|dgl|dplint_runtime:DataLoader", "torchdata:StatefulDataLoader"),
    *("torch_geometric:NeighborLoader", "torch_geometric:LinkNeighborLoader"),
    *("torch_geometric:HGTLoader", "torch_geometric:ClusterLoader", "dgl:GraphDataLoader"),
    *(f"torch_geometric:GraphSAINT{kind}Sampler" for kind in ("Node", "Edge", "RandomWalk")),
    *("torch_geometric:RandomNodeLoader", "torch_geometric:TemporalDataLoader"),
    *("monai:ThreadDataLoader", "webdataset:WebLoader", "ffcv:Loader", "timm:create_loader"),
    *("torchtext:Iterator", "torchtext:BucketIterator", "torchtext:BPTTIterator"),
    "dplint_runtime:auto_dataloader",
)
"""Each begins a new pass for `iter`, as torch's loader does. Their arguments are not read."""
LOADER_GROUPS = Names(
    *("torchtext:Iterator.splits", "torchtext:BucketIterator.splits"),
    *("torchtext:BPTTIterator.splits", "torchtext:iters"),
)
"""They return a tuple of loaders."""
RESTARTING_ITERATORS = Names("deepspeed:RepeatingLoader")
"""They begin a new pass whenever one ends, and do not set the epoch."""

INSPECTORS = BYSTANDERS | Names(
    "copy|pickle|pprint|inspect|sys|numpy:*", "torch:save", "torch:update_bn"
)
"""They may copy, store or read a loader, and leave the loader itself as it was."""

# Frameworks that take a loader over


class Preparer(NamedTuple):
    """A call that returns the loaders it is given, split by rank.

    `switch` is the keyword that turns the splitting off. One that `looks_first` leaves alone a
    stream, and a loader whose `sampler` is a `DistributedSampler`.
    """

    title: str
    calls: Names
    switch: str
    looks_first: bool
    sets_epoch: bool
    model_calls: Names = Names()
    """They make a model data-parallel."""
    members: tuple[str, ...] = ()
    owner: str = ""
    """What its object is asked for and is commonly called, for code that hides its class."""


ACCELERATE = Preparer(
    "Accelerate",
    ACCELERATE_PREPARE,
    "",
    looks_first=False,
    sets_epoch=True,
    model_calls=Names("accelerate:prepare", "accelerate:prepare_model"),
    members=("backward", "process_index", "is_main_process", "unwrap_model", "wait_for_everyone"),
    owner="accelerator",
)
FABRIC = Preparer(
    "Fabric",
    Names(f"{_LIGHTNING}:setup_dataloaders"),
    "use_distributed_sampler",
    looks_first=True,
    sets_epoch=True,
    model_calls=Names(f"{_LIGHTNING}:Fabric().setup", f"{_LIGHTNING}:Fabric().setup_module"),
    members=("setup_dataloaders", "setup_optimizers", "is_global_zero"),
    owner="fabric",
)
RAY = Preparer("Ray Train", Names("ray:prepare_data_loader"), "add_dist_sampler", True, False)
PREPARERS = (ACCELERATE, FABRIC, RAY)
LIGHTNING = Preparer("Lightning", Names(), "use_distributed_sampler", True, True)
"""Its Trainer treats a loader as Fabric does. Neither sets the epoch of a batch sampler itself."""
FABRICS = Names(f"{_LIGHTNING}:Fabric")
UNPREPARED_LOADERS = Names("webdataset:WebLoader")
"""They do not inherit from torch's, so Accelerate returns them untouched."""

PARSED_TRAINERS = Names(f"{_LIGHTNING}:Trainer.from_argparse_args")
"""Lightning 1's. Its keywords are the Trainer's."""
MODEL_PICKERS = ("score_function", "save_best_model_by_val_score")
"""By these, Ignite keeps a model or stops training according to a validation's score."""
TRAINING_CODE = re.compile(r"\.(?:backward|fit)\(|Trainer\(|LightningCLI\(|Runner\.from_cfg\(")
"""A file with one of these may train a model."""
DEVICE_COUNTS = ("devices", "gpus", "num_nodes")
STRATEGY_ARGUMENTS = ("strategy", "accelerator", "distributed_backend")
"""Lightning 1 took a strategy's name under each of these."""
PARALLEL_STRATEGIES = re.compile(r"(?i)ddp|fsdp|deepspeed")
SPAWNING_STRATEGIES = re.compile(r"(?i)spawn|fork|notebook")
"""The ranks start inside `fit`, each with a copy of what was made before."""
LIGHTNING_DATA_HOOKS = ("setup", "train_dataloader", "val_dataloader")
LIGHTNING_SAMPLER_SWITCHES = ("use_distributed_sampler", "replace_sampler_ddp")
"""With either off the Trainer adds no sampler. It still sets the epoch of the loader's own."""
LIGHTNING_RELOADS = ("reload_dataloaders_every_n_epochs", "reload_dataloaders_every_epoch")
VALIDATION_HOOK, VALIDATION_STEP = "val_dataloader", "validation_step"
LIGHTNING_HOOKS_RUN_ONCE = ("setup", "on_fit_start", "on_train_start")
IGNITE_EVENTS_FIRED_ONCE = ("STARTED", "COMPLETED")
HF_LOADER_HOOK = "get_train_dataloader"

# Models and their updates

WEIGHT_GETTERS = ("parameters", "named_parameters")
OPTIMIZERS = re.compile(
    r"(?i)\.optim\w*\.(?!lr_sched)|^(bitsandbytes|torch_optimizer)\.|GradScaler"
)
"""In the dotted names of the library classes whose `step` updates a model."""
SET_UP_ONCE = ("__init__", "configure_optimizers")
GENERATOR_STREAMS = Names("pl_bolts:ExperienceSourceDataset")
"""Unsized streams that call their first argument for each pass."""
BATCH_ITERATOR_PARAMETER = "dataloader_iter"
"""A Lightning `training_step` with this parameter takes its own batches, with none read ahead."""

# What makes training data-parallel, and leaves the data to its caller

PARALLEL_WRAPPERS = DATA_PARALLEL | Names("ray:prepare_model", "ignite:auto_model")
OWN_WRAPPER_ENDING = "DistributedDataParallel"
"""How smaller libraries name their versions of torch's wrapper."""
PARALLEL_ENGINES = Names("deepspeed:initialize")
"""They split only the dataset that they are given as `training_data`."""
REDUCTIONS = Names("torch:all_reduce")
PARALLEL_WORDS = (*PARALLEL_WRAPPERS.words, *REDUCTIONS.words, "deepspeed")
PREPARER_WORDS = ("accelerate", "accelerator", "Fabric", "fabric")
FRAMEWORK_WORDS = (*LIGHTNING_SAMPLER_SWITCHES, HF_LOADER_HOOK, *PREPARER_WORDS)
NOISE = Names("torch:randn", "torch:rand", "torch:randint")
PROCESS_GROUPS = Names("torch:init_process_group")

# What splits data by rank

TABLE_READERS = Names("datasets:load_dataset", "datasets:load_from_disk")
"""Unless `streaming` is asked for, they give the whole of a map-style dataset."""
RANK_SHARDED_LOADERS = Names("ignite:auto_dataloader")
"""The runtime's is not among them: it tells Accelerate that it is prepared already."""
RANK_SHARDED_DATASETS = Names("datasets:split_dataset_by_node", "dplint_runtime:shard")
MAY_SHARD_BY_RANK = RANK_SHARDED_DATASETS | Names("declared:sharding_wrapper")
"""A project's config does not say whether its wrapper splits by rank or only by worker."""
RANK_SPLITTERS = Names("webdataset:split_by_node")
"""Functions that split a stream by rank when they are given to it."""
