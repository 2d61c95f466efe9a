"""The words of an ordinary program. Any other word in a program makes its fixes unsafe.

Add one only if it cannot make code depend on which samples share a batch, on their order, on the
number of steps or on the state of a random generator, or if a proof looks at each use of it.
"""

from __future__ import annotations

from dplint.libraries.names import Names
from dplint.libraries.rows import functions


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Code that stays in sight

PACKAGES = _words(
    "__future__ abc argparse collections contextlib copy csv dataclasses datetime enum functools"
    " glob gzip io itertools json logging math os pathlib random re shutil statistics string sys"
    " time typing warnings torch torchvision torchaudio numpy scipy pandas PIL cv2 skimage h5py"
    " einops tqdm matplotlib sklearn ignite lightning pytorch_lightning dplint_runtime"
)
"""They run no code of the project's by its name."""
LOOKUPS = functions(
    "builtins",
    "getattr setattr delattr vars dir globals locals eval exec compile __import__ type",
) | Names(
    "sys:modules", "sys:_getframe", "torch:hub.load", "lightning|pytorch_lightning:LightningCLI"
)
"""The members of those packages that do."""
CODE_LOADERS = ("importlib", "runpy", "pkgutil", "pydoc", "__import__", "exec", "eval")
"""With these a file can run another that it does not import."""
SETTINGS_FILES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".sh")
SPECIAL_NAMES = _words(
    "__init__ __name__ __file__ __len__ __iter__ __next__ __version__"
    " __getitem__ __call__ __repr__ __str__ __enter__ __exit__ __post_init__ __torch_function__"
)
DECORATORS = (
    functions("builtins", "staticmethod classmethod property")
    | functions("torch", "no_grad inference_mode")
    | Names("abc:abstractmethod", "dataclasses:dataclass", "ignite:Engine().on")
    | Names("ignite|dplint_runtime:create_supervised_trainer().on")
    | Names("dplint_runtime:VariableEpochEngine().on")
)

# Code that does not depend on its batches

ELEMENTWISE = _words("abs neg relu gelu silu sigmoid tanh exp log sqrt square pow clamp eq sin cos")
"""Functions and methods that compute each entry of a tensor by itself."""
CONVERSIONS = _words("to cuda cpu float double half long int contiguous clone detach")
ALONG_AN_AXIS = _words("argmax softmax log_softmax sum mean squeeze unsqueeze flatten")
"""They leave the rows of a batch apart if they are given a later axis than the first."""
TOTALS = _words("sum mean max min item tolist")
LOSSES = _words(
    "cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss binary_cross_entropy"
    " binary_cross_entropy_with_logits"
)
IMAGE_FUNCTIONS = _words("max_pool2d avg_pool2d adaptive_avg_pool2d")
LAYERS = functions(
    "torch",
    "Module Sequential Identity Linear Conv1d Conv2d Embedding LayerNorm Dropout ReLU"
    " LeakyReLU GELU SiLU Tanh Sigmoid MaxPool2d AvgPool2d AdaptiveAvgPool2d CrossEntropyLoss"
    " NLLLoss MSELoss L1Loss SmoothL1Loss BCELoss BCEWithLogitsLoss DistributedDataParallel"
    " Conv3d ConvTranspose1d ConvTranspose2d RMSNorm Dropout2d ELU PReLU Softplus Mish Hardswish"
    " MaxPool1d AvgPool1d AdaptiveAvgPool1d AdaptiveMaxPool2d Upsample HuberLoss",
)
"""They treat each row by itself, keep nothing of it, and take a batch of one row."""
IDEMPOTENT = _words("relu ReLU")
"""Only these may work in place, since what they change may be the stored data."""
POSITIONS = (
    dict.fromkeys(_words("SiLU Mish Hardswish CrossEntropyLoss NLLLoss MSELoss L1Loss"), 0)
    | dict.fromkeys(_words("SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss"), 0)
    | dict.fromkeys(_words("Dropout Dropout2d LeakyReLU ELU silu relu random standard_normal"), 1)
    | dict.fromkeys(LOSSES | _words("Normalize Embedding sum mean"), 2)
)
"""How many arguments may go by position. Later ones mean `inplace`, `out`, weights or the like."""
DROPOUTS = _words("Dropout Dropout2d")
"""The layers that draw."""
LAYERS_WITH_AN_AXIS = functions("torch", "Flatten Softmax LogSoftmax")
EVEN_DATASETS = functions("torchvision", "MNIST FashionMNIST KMNIST CIFAR10 CIFAR100 SVHN")
"""All their samples have one shape."""
AXES_OF_NEW_ARRAYS = {"arange": 1, "linspace": 1, "range": 1, "eye": 2}
OF_SIZES = dict.fromkeys(_words("rand randn zeros ones view reshape"), True) | dict.fromkeys(
    _words("full randint normal standard_normal uniform random"), False
)
"""They are told the sizes of their result: as a tuple, or where True also one by one."""
SAME_ROWS = _words("tensor as_tensor from_numpy array list iter stack shard islice")
PARTS_OF_DATA = ("Subset", "random_split")
ADD_AXES = ("Embedding", "view", "reshape", "unsqueeze")
MERGE_AXES = ("Flatten", "flatten", "view", "reshape")
LAYER_AXES = {"Linear": 1, "LayerNorm": 1, "RMSNorm": 1} | {
    f"{kind}{count}d": count + 1 for kind in ("Conv", "ConvTranspose") for count in (1, 2, 3)
}
"""The axes that each row must have, or the layer takes the batch for one row."""
NOISE = _words("normal standard_normal randn randn_like rand rand_like random uniform gauss")
WEIGHT_TAKERS = functions("torch", "SGD Adam AdamW RMSprop Adagrad Adadelta save")
"""Only these may be given a model's `parameters()` or `state_dict()`."""
ITERATING = _words(
    "enumerate zip map iter list tuple set dict sorted sum max min array stack cat tqdm cycle"
    " islice"
)
"""They pass over what they are given."""
MAPPED = _words("int float str len iter cycle repeat")
"""Only these may be given to `map`, where the proofs see no call."""

ARRAY_METHODS = (
    CONVERSIONS | ELEMENTWISE | ALONG_AN_AXIS | _words("view reshape mul div permute copy")
)
"""Of a tensor or an array, they give another."""
RESERVED = (
    (ITERATING | SAME_ROWS | NOISE | TOTALS | ARRAY_METHODS | DROPOUTS).union(LAYER_AXES)
    | _words("len range trange count chain filter next print round backward zero_grad")
) - {"log"}
"""The proofs know these by their spelling, so the project may not give them another meaning."""

CLOCKS = functions("time", "time perf_counter monotonic")
SEEDINGS = _words("seed manual_seed default_rng RandomState Random DistributedSampler set_epoch")
"""None of these may be given the time, which differs from rank to rank."""
_HOUSEKEEPING = (
    functions("os", "join basename dirname splitext abspath expanduser makedirs getenv cpu_count")
    | functions("logging", "getLogger basicConfig info debug warning INFO DEBUG WARNING")
    | CLOCKS
    | functions("sys", "argv stdout stderr")
    | functions("torch", "set_num_threads cuda.device_count cuda.synchronize")
    | Names("json:dumps", "pathlib:Path", "typing:*")
)
"""Paths, logs, clocks and annotations. A branch on any of them is still refused."""

NAMES = (
    LAYERS
    | _HOUSEKEEPING
    | WEIGHT_TAKERS
    | LAYERS_WITH_AN_AXIS
    | EVEN_DATASETS
    | functions("torch", " ".join(ELEMENTWISE | ALONG_AN_AXIS | LOSSES | IMAGE_FUNCTIONS))
    | functions("torch|numpy|random", " ".join(NOISE))
    | functions(
        "builtins",
        "print len range enumerate zip iter next map list tuple set dict sorted sum max min abs"
        " round int float str bool open super hasattr getattr hash type OSError ValueError"
        " RuntimeError NotImplementedError IndexError KeyError TypeError __name__",
    )
    | functions(
        "torch|numpy",
        "tensor as_tensor from_numpy array arange linspace zeros ones full eye randint stack cat"
        " zeros_like ones_like full_like float float16 bfloat16 float32 float64 half long int32"
        " int64 uint8",
    )
    | functions(
        "torch",
        "Tensor device cuda.is_available cuda.set_device no_grad inference_mode load"
        " manual_seed initial_seed Dataset IterableDataset TensorDataset"
        " DataLoader Subset random_split DistributedSampler SubsetRandomSampler get_worker_info"
        " init_process_group destroy_process_group is_initialized get_rank get_world_size"
        " barrier all_reduce spawn",
    )
    | functions("numpy|random", "seed default_rng RandomState Random")
    | functions(
        "torchvision",
        "ImageFolder Compose ToTensor Normalize Resize CenterCrop RandomCrop RandomHorizontalFlip",
    )
    | functions("itertools", "cycle islice count")
    | functions("math", "sqrt exp log ceil floor pi sin cos")
    | functions("tqdm", "tqdm trange")
    | functions("ignite", "Engine create_supervised_trainer")
    | functions(
        "ignite",
        "Events.STARTED Events.COMPLETED Events.EPOCH_STARTED Events.EPOCH_COMPLETED"
        " Events.ITERATION_COMPLETED",
    )
    | functions("lightning|pytorch_lightning", "LightningModule Trainer")
    | Names("argparse:ArgumentParser", "datetime:timedelta", "copy:copy", "os:environ")
    | Names("dplint_runtime:*")
)
MEMBERS = (
    ELEMENTWISE
    | CONVERSIONS
    | ALONG_AN_AXIS
    | TOTALS
    | NOISE
    | _words(
        "__init__ shape size dtype device view reshape backward parameters train eval step"
        " zero_grad state_dict append extend add update values split strip join format"
        " dataset sampler batch_sampler set_epoch epoch set_description set_postfix add_argument"
        " parse_args run set_data on add_event_handler state iteration epoch_length fit"
        " transform target_transform global_step log next mul div mul_ div_"
        " info debug warning mkdir parent ndim lower upper rstrip lstrip"
    )
    # The fixes write these, and one fix must not make the next unsafe.
    | _words("id num_workers seed integers randint getrandbits bit_generator")
)
SETTINGS = _words("transform target_transform dataset epoch_length")
"""The attributes that code may assign on another object than `self`."""
KEYWORDS = _words(
    "batch_size shuffle sampler num_workers drop_last pin_memory persistent_workers prefetch_factor"
    " worker_init_fn multiprocessing_context num_replicas rank seed scale dim axis size dtype"
    " device non_blocking lr momentum weight_decay bias kernel_size stride padding p in_features"
    " out_features root train download transform mean std backend init_method world_size timeout"
    " seconds device_ids args nprocs start strict total desc end sep flush once max_epochs"
    " accelerator barebones callbacks train_dataloaders val_dataloaders default type help action"
    " description required choices metavar dest exist_ok parents file level format betas eps"
    " nesterov in_channels out_channels label_smoothing leave disable dataset set_to_none"
)
LIGHTNING_HOOKS = _words(
    "__init__ forward training_step validation_step configure_optimizers configure_callbacks"
    " train_dataloader val_dataloader"
)
STEADY_CALLS = _words(
    "int float bool str min max range device is_available is_initialized get_rank get_world_size"
    " get_worker_info parse_args ArgumentParser getattr"
)
"""Their results follow from their arguments and from how the job was started."""
