"""What is known to be harmless. A fix is safe only among code that these tables describe."""

from __future__ import annotations

import re

from dplint.libraries.names import Names
from dplint.libraries.rows import functions


def _builtins(names: str) -> Names:
    return Names(*(f"builtins:{name}" for name in names.split()))


# Calls

COMPUTING = Names(
    "builtins|math|operator|re|json|csv|ast|base64|struct|string|unicodedata|hashlib|gzip|io:*",
    "os|pathlib|copy|itertools|functools|collections|statistics|pickle|codecs|tqdm|contextlib:*",
    "torch|torchvision|torchaudio|numpy|scipy|pandas|PIL|cv2|skimage|imageio|einops|h5py:*",
    "librosa|soundfile|albumentations|transformers|tokenizers|tiktoken|sentencepiece|yaml:*",
    "random|time:*",
)
"""Their results follow from their arguments, which they leave alone, but for those below."""
CHANGING = _builtins("next setattr delattr") | Names(
    *("numpy:copyto", "numpy:put", "numpy:fill_diagonal", "operator:setitem", "pickle:load"),
    *("random|numpy:shuffle", "heapq|bisect:*"),
)
"""They change their first argument."""
UNFORESEEABLE = _builtins("exec eval input id hash globals locals vars") | Names(
    *(f"os:{name}" for name in ("remove", "unlink", "rename", "replace", "system", "urandom")),
    *("os:getpid", "torch:get_worker_info", "torch:get_rank", "torch:load_state_dict"),
)
CHANGING_METHODS = frozenset(
    {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "clear", "remove"}
    | {"pop", "popleft", "popitem", "discard", "sort", "reverse", "rotate", "fill", "resize"}
    | {"read", "readline", "readlines", "seek", "write", "writerow", "put", "send", "close"}
    | {"next", "__next__", "fetchone", "fetchmany", "unlink", "partial_fit", "fit"}
)
OUTPUTS = frozenset(
    {"write", "writelines", "writerow", "writerows", "write_text", "write_bytes", "dump", "tofile"}
    | {"save", "savez", "savetxt", "savez_compressed", "to_csv", "to_parquet", "imwrite", "execute"}
)
READING_METHODS = frozenset(
    {*dir(str), *dir(bytes), "get", "keys", "values", "items", "copy", "tolist", "item", "numpy"}
    | {"to", "cpu", "cuda", "clone", "detach", "float", "double", "half", "long", "int", "astype"}
    | {"size", "dim", "numel", "view", "reshape", "flatten", "squeeze", "unsqueeze", "permute"}
    | {"sum", "mean", "std", "min", "max", "any", "all", "argmax", "abs", "pow", "unique", "open"}
    | {"read_text", "read_bytes", "exists", "tokenize", "to_numpy", "iterrows", "itertuples"}
)
_NEW = "add sub mul div pow abs exp log sqrt clamp sum mean"
_FILLED = "tensor array stack cat concatenate zeros ones full empty arange linspace eye"
_FILLED += " zeros_like ones_like full_like rand randn randint rand_like randn_like normal"
NEW_RESULTS = (
    functions("torch|numpy", f"{_NEW} {_FILLED} clone copy load")
    | _builtins("len int float bool str bytes abs round sum range open hash print isinstance")
    | Names("copy:deepcopy", "json|pickle:load", "json|pickle:loads", "cv2|imageio:imread")
    | Names("PIL:open", "math|random:*")
)
"""The result of any other function may share its memory with what the function was given."""
NEW_FROM_METHODS = frozenset(
    {*_NEW.split(), "clone", "tolist", "item", "size", "strip", "lstrip", "rstrip", "lower"}
    | {"upper", "format", "join", "decode", "encode", "normal", "standard_normal", "uniform"}
)
"""The same for the methods of tensors, arrays and texts."""
SHALLOW_COPIES = _builtins("list tuple dict set sorted")
SHALLOW_METHODS = ("copy", "split", "splitlines")
"""These give a new container, whose entries may be the old ones or views of them."""
MAKE_ARRAYS = functions(
    "torch|numpy",
    f"{_NEW} {_FILLED} as_tensor from_numpy randperm Tensor FloatTensor LongTensor pad_sequence",
)
MAKE_INTEGERS = _builtins("int len") | functions("torch", "get_rank get_world_size initial_seed")
TRAINING_METHODS = frozenset(
    {"backward", "zero_grad", "step", "scale", "unscale_", "train", "eval", "parameters"}
    | {"clip_grad_norm_", "clip_grad_value_", "state_dict", "get_last_lr", "requires_grad_"}
)
RANDOM_CLASSES = re.compile(r"Rand|Jitter|Augment|Noise|Dropout|^albumentations")
RANDOM_CALLS = re.compile(
    r"random_split|train_test_split|reset_parameters|set_rng_state|initial_seed"
)
RANDOM_FUNCTIONS = re.compile(r"(?i)rand|dropout|noise|rrelu|gumbel|bernoulli|lowrank|\.init\.")
STATEFUL = Names(
    *("builtins|io|gzip|bz2|lzma|codecs:open", "io:BytesIO", "io:StringIO", "csv|itertools:*"),
    *(f"builtins:{name}" for name in ("iter", "zip", "map", "filter", "enumerate")),
)
"""Their results move on when anything reads them."""
REPORTS = re.compile(
    r"p?print|log(_\w+)?|debug|info|warn(ing)?"
    r"|add_(scalars?|images?|histogram|text)|set_(description|postfix)(_str)?|plot"
)
SUMMARIES = frozenset(
    {"float", "int", "bool", "round", "abs", "sum", "len", "max", "min", "str", "format", "tuple"}
    | {"list", "set", "sorted", "mean", "median", "std", "tensor", "array", "stack", "cat", "exp"}
    | {"sqrt", "join", "all_reduce", "reduce", "range", "dict"}
)
FILLS = ("append", "extend", "add", "update", "clear")
LISTINGS = frozenset(
    {"tuple", "list", "set", "dict", "sorted", "str", "format", "join", "int", "float", "round"}
    | {"tensor", "array", "stack", "cat", "tolist", "item", "values", "items"}
)
"""Their results hold what they were given, and no summary of it."""
SUMMARY_MEMBERS = SUMMARIES | {
    "item",
    "tolist",
    "numpy",
    "cpu",
    "detach",
    "values",
    "items",
    "shape",
}

# Data

TABLES = Names(
    *(f"torch:{name}" for name in ("tensor", "as_tensor", "from_numpy", "arange", "linspace")),
    *(f"torch:{name}" for name in ("zeros", "ones", "full", "eye", "rand", "randn", "randint")),
    *(f"torch:{name}" for name in ("stack", "cat", "randperm", "Tensor", "TensorDataset")),
    *("torch:FloatTensor", "torch:LongTensor", "builtins:range", "numpy:*"),
)
"""They give samples by index, as do their own methods' results."""
TABLE_PACKAGES = ("torchvision.datasets.", "torchaudio.datasets.")
OUTPUT_ARGUMENTS = ("out", "output", "dst")
"""NumPy and torch, SciPy and OpenCV fill the array that is given there."""
ORDINARY_HOOKS = tuple(f"__{n}__" for n in ("init", "len", "getitem", "iter", "call"))
IMMUTABLE = Names("torch:device", "pathlib:Path", "re:compile", "os:path.join")
PLAIN_BASES = Names("torch:Dataset", "builtins:object", "typing:Generic", "abc:ABC")
STREAM_BASES = Names("torch:IterableDataset")
FILE_READERS = _builtins("open") | Names(
    "io|gzip|bz2|lzma|codecs|pathlib:open", "csv:reader", "csv:DictReader"
)
"""They read a file from its start, for the process that calls them."""
LOADED_DATA = TABLES | Names("json:*", "torch|pickle:load", "pandas:*", "pathlib:Path")
ORDERLY = _builtins("iter enumerate zip list tuple sorted reversed range") | Names(
    "itertools:islice", "itertools:chain", "itertools:product", "tqdm:tqdm"
)
"""They hand on items in an order that follows from their arguments."""
UNORDERED = ("set", "frozenset", "listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk")
DRAINS = _builtins("list tuple sum max min sorted set any all")
"""They take all items of what they are given."""
METADATA = ("shape", "size", "dtype", "ndim", "dim")
LOADER_SETTINGS = ("batch_size", "num_workers", "drop_last", "pin_memory")
PROGRESS_METHODS = re.compile(r"set_\w+|update|close|refresh|write")

# Jobs

STARTS_RANKS = re.compile(
    r"init_process_group|init_device_mesh|init_dist|Accelerator|PartialState|Fabric|Trainer\b"
    r"|deepspeed|horovod|torch_xla|ignite\.distributed|\bidist\b|colossalai|ray\.train"
    r"|DistributedDataParallel\(|LightningCLI"
)
RESTORES = ("load_state_dict", "set_rng_state", "load_state", "set_state", "setstate")
ENGINE_STATE = ("epoch", "iteration", "output", "metrics", "batch", "max_epochs")
EPOCH_EVENTS = ("STARTED", "EPOCH_STARTED", "EPOCH_COMPLETED", "COMPLETED")
TRAINER_MEMBERS = frozenset(
    {"fit", "validate", "test", "predict", "save_checkpoint", "global_step", "current_epoch"}
    | {"max_epochs", "optimizers", "logger", "callback_metrics", "logged_metrics", "should_stop"}
    | {"checkpoint_callback", "is_global_zero", "log_dir", "sanity_checking"}
)
"""Those of Lightning's Trainer that do not depend on its training loader."""
TRAINER_CALLBACKS = re.compile(r"Checkpoint|Progress|Summary|Monitor|EarlyStop|Timer|NoPrefetch")
TRAINER_LENGTHS = ("num_training_batches", "estimated_stepping_batches")
TRAINER_OPTIONS = frozenset(
    {"max_epochs", "min_epochs", "max_steps", "accelerator", "devices", "precision", "callbacks"}
    | {"logger", "barebones", "enable_progress_bar", "enable_checkpointing", "default_root_dir"}
    | {"enable_model_summary", "log_every_n_steps", "num_sanity_val_steps", "gradient_clip_val"}
    | {"deterministic", "benchmark", "limit_val_batches", "check_val_every_n_epoch"}
)
