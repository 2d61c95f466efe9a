"""What libraries do about workers, ranks and random numbers."""

from __future__ import annotations

import re

from dplint.libraries import LIGHTNING_PACKAGES
from dplint.libraries.names import Names

_LIGHTNING = "|".join(LIGHTNING_PACKAGES)

BY_TEXT = ("builtins.eval", "builtins.getattr", "builtins.globals", "sys.modules", "importlib.")
"""How the names begin of what is looked up by a text."""

# Streams

SHARDING_WRAPPERS = Names(
    *("dplint_runtime:shard", "dplint_runtime:auto_dataloader"),
    *("webdataset:split_by_worker", "torch|torchdata:ShardingFilter"),
    *("monai:IterableDataset", "monai:ShuffleBuffer", "declared:sharding_wrapper"),
)
"""They split the stream that they are given among the workers."""
PIPE_SHARDERS = frozenset({"sharding_filter", "sharding_round_robin_dispatch"})
LOADER_SIGNS = ("DataLoader", "dataloader", "data_loader", "loader", "num_workers", "Trainer")
WORKER_INFO = Names("torch:get_worker_info")
STREAM_LIBRARIES = Names("webdataset|streaming|litdata|petastorm|deeplake|tensorflow:*")
"""What they make splits itself, or is for the user to split in ways of their own."""
STREAM_CLASSES = frozenset({"WebDataset", "StreamingDataset"})
"""They are known by name too, since optional libraries are often imported at run time."""
STREAM_TYPES = re.compile(r"Iterable(Dataset|Wrapper)|DataPipe|datapipes|Loader")
STREAM_MAKERS = (*sorted(STREAM_CLASSES), "DataPipeline", "to_iterable_dataset", "load_dataset")
WORKER_SPLITTER = "workersplitter"
"""With `None` for it, a `WebDataset` does not split by worker."""
HUGGING_FACE = Names("datasets:*")
"""Its streams deal out their shards by worker, also inside another dataset, but not by rank."""
HUGGING_FACE_TABLES = Names("datasets:load_dataset", "datasets:load_from_disk")
TABLE_TO_STREAM = "to_iterable_dataset"
UNSPLIT_READS = frozenset({"iter", "iter_rows", "iter_batches", "iter_torch_batches"})
"""These methods of datasets and Ray give all rows in every worker."""
COMMON_READERS = Names("ray:streaming_split", "ray:Queue", "multiprocessing|torch:Queue")
"""Each item goes to one of those who read them."""
RANK_SHARDERS = frozenset({"shard", "split_dataset_by_node", "get_dataset_shard", "split_by_node"})
PIPE_BASES = Names("torch|torchdata:IterDataPipe", "webdataset:PipelineStage")
RESAMPLED_SHARDS = ("ResampledShards", "ResampledShardList")
SHARD_LISTS = Names("webdataset:SimpleShardList")
"""They give every rank all shards."""
UNSPLIT_PIPES = Names(
    *("torch|torchdata:IterableWrapper", "torch|torchdata:FileLister"),
    *("torchdata:FSSpecFileLister", "torchdata:S3FileLister", "webdataset:SimpleShardList"),
)
"""The first stages of pipelines in which a later stage has to do the splitting."""
STREAM_WRAPPERS = Names(
    *(f"builtins:{name}" for name in ("iter", "enumerate", "zip", "map", "filter", "list")),
    *("builtins:sorted", "builtins:reversed", "builtins:tuple"),
    "itertools|more_itertools|tqdm|toolz:*",
)
PROGRESS_BARS = ("tqdm", "track")
COUNTERS = ("range", "trange", "count")
CHUNKERS = ("array_split", "chunk", "tensor_split")
FUNCTION_FIRST = ("map", "filter", "starmap", "takewhile", "dropwhile", "filterfalse")
JOINS = ("zip", "zip_longest", "chain", "map")
"""The wrappers that read all their arguments, and not only the first."""
EMPTY_CONTAINERS = ("deque", "list")
SEQUENTIAL_READS = frozenset(
    {"next", "readline", "readlines", "read", "fetchone", "fetchmany", "get_chunk", "popleft"}
)

# Random numbers. A global generator is called by its package: `random`, `numpy` or `torch`.

GENERATORS = Names(
    *("numpy:default_rng", "numpy:RandomState", "numpy:Generator"),
    *("random:Random", "torch:Generator", "sklearn:check_random_state"),
)
GLOBAL_GENERATORS = ("random", "numpy", "torch")
SEEDS_ONE = Names("random:seed", "numpy:random.seed", "torch:manual_seed")
SEEDS_ALL = Names(
    *(f"{_LIGHTNING}:seed_everything", "torch_geometric:seed_everything"),
    *("transformers|accelerate:set_seed", "monai:set_determinism", "ignite:manual_seed"),
    *("transformers:enable_full_determinism", "ray:enable_reproducibility"),
)
SEEDING_METHODS = Names(f"{_LIGHTNING}:Fabric().seed_everything")
"""These seed all global generators too."""
RANDOM_TRANSFORMS = Names(
    *(
        f"torchvision:{name}"
        for name in (
            *("RandomCrop", "RandomResizedCrop", "RandomHorizontalFlip", "RandomVerticalFlip"),
            *("RandomRotation", "RandomAffine", "RandomPerspective", "RandomErasing"),
            *("RandomApply", "RandomGrayscale", "ColorJitter", "RandAugment", "AutoAugment"),
        )
    )
)
"""They draw from a global generator for each sample."""
SEEDING_WORDS = (*SEEDS_ALL.words, "set_random_seed", "LightningCLI")
"""A project with none of these words never seeds torch."""
RESEEDS = frozenset({"seed", "manual_seed", "set_state", "setstate"})
RESTORES = frozenset({"fork_rng", "set_rng_state", "set_state", "setstate", "isolate_rng"})
SETTLED_CALLS = re.compile(
    r"int|abs|hash|sum|max|min|len|str|tuple|list|u?int\d+|array|getattr|get|getenv|item"
    r"|get_worker_info|is_initialized|is_available|SeedSequence|PCG64|MT19937|Philox|.*rank|.*size"
    r"|generate_state|spawn|enumerate|range|float|round|encode|from_bytes|md5|sha\d+|(hex)?digest"
)
"""They give the same in every worker and epoch, for the same arguments."""
TORCH_AUGMENTATIONS = re.compile(r"(torchvision|kornia)\..*(Random[A-Z]|ColorJitter|Augment)\w*$")
"""They draw from torch's global generator."""
SHUFFLES = frozenset({"shuffle", "permutation", "permuted", "randperm"})
PICKS = frozenset({"choice", "choices", "sample", "multinomial"})
ORDERINGS = SHUFFLES | PICKS
DRAWS = (
    ORDERINGS
    | {"random", "rand", "randn", "randint", "integers", "randrange", "getrandbits", "bytes"}
    | {"uniform", "normal", "gauss", "normalvariate", "standard_normal", "multivariate_normal"}
    | {"random_sample", "random_integers", "ranf", "binomial", "bernoulli", "poisson", "beta"}
    | {"betavariate", "gamma", "exponential", "expovariate", "geometric", "dirichlet", "laplace"}
    | {"lognormal", "triangular", "zipf", "rand_like", "randn_like", "randint_like", "rvs"}
    | {"uniform_", "normal_", "random_", "bernoulli_"}
)
RESAMPLES = DRAWS - SHUFFLES - {"sample"}
"""What they give is not the stored data in another order."""
GENERATOR_ARGUMENTS = ("generator", "random_state", "rng")
ENTROPY = Names("time|datetime|secrets|uuid:*", "os:urandom", "os:getpid", "torch:seed")
RESEEDING_LOADERS = Names("monai:DataLoader", "monai:ThreadDataLoader")
"""Without a `worker_init_fn` of the user's, they call `set_random_state` in each worker."""
RANDOMIZABLE = re.compile(r"monai\.transforms\.(\w+\.)*Rand\w+$")
"""These transforms, and their heirs, own a generator."""
RANDOMIZABLE_SETTER = "set_random_state"
AUGMENTERS = re.compile(r"imgaug\.augmenters\.(\w+\.)?[A-Z]\w+\(\)")
"""They share imgaug's global generator, which is made when the first of them is."""
RANDOM_AUGMENTERS = re.compile(
    r"Flip(lr|ud)|Sometimes|SomeOf|OneOf|Affine|Rot\w+|Add\w*|Multiply\w*|Sharpen|Crop(AndPad)?"
    r"|\w*(Blur|Dropout|Contrast|Transform|Transformation)"
)
AUGMENTER_METHODS = ("augment", "augment_image", "augment_images", "to_deterministic")
AUGMENTER_SEEDERS = Names("imgaug:seed")
AUGMENTER_RESEEDS = ("seed_", "reseed")

# Processes

PROCESS_CHECKS = Names("os:getpid", "multiprocessing|torch:current_process") | WORKER_INFO
FORK_HOOKS = Names("os:register_at_fork")
PICKLING_HOOKS = ("__getstate__", "__reduce__", "__reduce_ex__")
RELOAD_OPTION = "reload_dataloaders_every_n_epochs"
PICKLING_START_METHODS = ("spawn", "forkserver")
START_METHOD_SETTERS = Names("torch|multiprocessing:set_start_method")
PROCESS_STARTERS = Names("torch:multiprocessing.start_processes")
SPAWNING_STRATEGY = "spawn"
"""A part of the names of Lightning's strategies that spawn the ranks."""
FIRST_PYTHON_WITHOUT_FORK = (3, 14)
