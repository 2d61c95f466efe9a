"""What libraries do about workers, ranks and random numbers."""

from __future__ import annotations

import re

from dplint.libraries import LIGHTNING_PACKAGES
from dplint.libraries.names import Names

_LIGHTNING = "|".join(LIGHTNING_PACKAGES)

# Streams

SHARDING_WRAPPERS = Names(
    *("dplint_runtime:shard", "dplint_runtime:auto_dataloader"),
    *("webdataset:split_by_worker", "torch|torchdata:ShardingFilter"),
    *("monai:IterableDataset", "monai:ShuffleBuffer", "declared:sharding_wrapper"),
)
"""They split the stream that they are given among the workers."""
PIPE_SHARDERS = frozenset({"sharding_filter", "sharding_round_robin_dispatch"})
SELF_SHARDING_STREAMS = Names("webdataset|streaming|litdata|ray|petastorm|deeplake|tensorflow:*")
STREAM_CLASSES = frozenset({"WebDataset", "StreamingDataset"})
"""They are known by name too, since optional libraries are often imported at run time."""
SPLITTING_WORDS = ("get_worker_info", "sharding_filter", "webdataset", "dplint_runtime")
TABLE_TO_STREAM = "to_iterable_dataset"
STREAMING_WORDS = ("streaming", TABLE_TO_STREAM, "from_generator", "litdata")
"""A project with none of these words has no stream that splits itself."""
HUGGING_FACE = Names("datasets:*")
"""Its streams deal out their shards by worker, also inside another dataset. Its tables do not."""
HUGGING_FACE_TABLES = Names("datasets:load_dataset", "datasets:load_from_disk")
PIPE_BASES = Names("torch|torchdata:IterDataPipe", "webdataset:PipelineStage")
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
SEQUENTIAL_READS = frozenset(
    {"next", "readline", "readlines", "read", "fetchone", "fetchmany", "get_chunk", "popleft"}
)
TRAINERS = Names(
    *("transformers:Trainer", "transformers:Seq2SeqTrainer", "trl:SFTTrainer"),
)
"""They split a stream by rank, and load it with `dataloader_num_workers`, by default 0."""
TRAINER_COLLATE = "data_collator"
TRAINER_PINNING = "dataloader_pin_memory"
TRAINER_SETTINGS = Names(
    "transformers:TrainingArguments", "transformers:Seq2SeqTrainingArguments", "trl:SFTConfig"
)

# Random numbers. A global generator is called by its package: `random`, `numpy` or `torch`.

GENERATORS = Names(
    *("numpy:default_rng", "numpy:RandomState", "numpy:Generator"),
    *("random:Random", "torch:Generator"),
)
GLOBAL_GENERATORS = ("random", "numpy", "torch")
SEEDS_ONE = Names("random:seed", "numpy:random.seed", "torch:manual_seed")
SEEDS_ALL = Names(
    *(f"{_LIGHTNING}:seed_everything", "torch_geometric:seed_everything"),
    *("transformers|accelerate:set_seed", "monai:set_determinism", "ignite:manual_seed"),
)
SEEDING_WORDS = (*SEEDS_ALL.words, "set_random_seed", "LightningCLI")
"""A project with none of these words never seeds torch."""
RESEEDS = frozenset({"seed", "manual_seed", "set_state", "setstate"})
SHUFFLES = frozenset({"shuffle", "permutation", "permuted", "randperm"})
PICKS = frozenset({"choice", "choices", "sample", "multinomial"})
DRAWS = (
    SHUFFLES
    | PICKS
    | {"random", "rand", "randn", "randint", "integers", "randrange", "getrandbits", "bytes"}
    | {"uniform", "normal", "gauss", "normalvariate", "standard_normal", "multivariate_normal"}
    | {"random_sample", "random_integers", "ranf", "binomial", "bernoulli", "poisson", "beta"}
    | {"betavariate", "gamma", "exponential", "expovariate", "geometric", "dirichlet", "laplace"}
    | {"lognormal", "triangular", "zipf", "rand_like", "randn_like", "randint_like", "rvs"}
    | {"uniform_", "normal_", "random_", "bernoulli_"}
)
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
IMGAUG_SEEDING = re.compile(r"\b(ia|imgaug|iarandom)\.(random\.)?seed\(|\.(seed_|reseed)\(")

# Processes

PICKLING_START_METHODS = ("spawn", "forkserver")
START_METHOD_SETTERS = Names("torch|multiprocessing:set_start_method")
FIRST_PYTHON_WITHOUT_FORK = (3, 14)
