"""What dplint assumes about arrays and subsets, as data."""

from __future__ import annotations

from dplint.libraries.handles import HDF5
from dplint.libraries.names import Names

SHARED_STORAGE = Names(
    *(f"multiprocessing|torch:{name}" for name in ("Value", "Array", "RawValue", "RawArray")),
    *("multiprocessing|torch:Manager", "multiprocessing|torch:Queue", "numpy:memmap"),
    *("multiprocessing:SharedMemory", "multiprocessing:ShareableList", "diskcache|redis:*"),
)
PLAIN_CONTAINERS = Names(
    "collections:defaultdict",
    "collections:Counter",
    "collections:deque",
    "collections:OrderedDict",
    "cachetools:*",
)
MEMOIZERS = frozenset({"lru_cache", "cache", "cached_property"})
EPOCH_HOOKS = frozenset(
    {
        *("on_train_epoch_start", "on_train_epoch_end", "on_epoch_start", "on_epoch_end"),
        *("training_epoch_end", "on_validation_epoch_end", "on_epoch_begin"),
    }
)

IN_MEMORY = Names(
    "numpy:*", "json:load", "json:loads", "pickle:load", "joblib:load", "scipy:loadmat"
) | Names(
    *(f"torch:{name}" for name in ("load", "tensor", "as_tensor", "from_numpy", "stack", "cat")),
    *(f"torch:{name}" for name in ("zeros", "ones", "full", "empty", "rand", "randn", "arange")),
    *("torch:Tensor", "torch:FloatTensor", "torch:LongTensor"),
)
"""They give data in memory, of which indexing gives a part and not a copy."""
SCALERS = Names("sklearn:transform", "sklearn:fit_transform")
"""They give an array with a row for each sample."""
TENSOR_FUNCTIONS = ("torch", "torch.nn.functional", "torch.nn.utils.rnn")
"""The modules whose functions give tensors."""
TENSORS = "tensors"
"""Where a `TensorDataset` keeps its own."""
ON_DISK = HDF5.openers | Names("numpy:memmap", "numpy:open_memmap", "zarr|xarray|datasets|lmdb:*")
"""Indexing them reads a new object."""
IN_PLACE_ARITHMETIC = frozenset({"add_", "sub_", "mul_", "div_", "pow_", "neg_", "log_", "exp_"})
MASKED_FILLS = ("masked_fill_",)
ARITHMETIC = frozenset({"add", "subtract", "sub", "multiply", "mul", "divide", "div", "normalize"})
"""These functions change their first argument if told so by `out` or `inplace`."""

DATA_ATTRIBUTES = ("data", "targets")
"""Where the datasets of libraries keep their samples."""
ARRAY_DATASETS = Names(
    *(f"torchvision:{name}" for name in ("CIFAR10", "CIFAR100", "MNIST", "FashionMNIST", "SVHN"))
)
"""Their `data` is one array or tensor."""

# By the last part of a function's or a method's name

CLASS_COUNTERS = frozenset({"bincount", "value_counts", "Counter", "compute_class_weight"})
DISTINCT_VALUES = frozenset({"unique", "set"})
SIZED_ARRAYS = frozenset({"zeros", "ones", "full", "empty", "range", "arange"})
ITEM_FOR_ITEM = frozenset({"values", "items", "enumerate"})
STATISTICS = frozenset({"mean", "max", "min", "std", "norm", "sum", "amax", "amin"})
SCALARS = frozenset({"int", "float", "str", "len", "item", "randint", "randrange", "format"})
POSITIONS = frozenset({"bisect", "bisect_left", "bisect_right", "divmod", "floor", "index"})
"""They give one position."""
TAKE_NEXT = frozenset(
    {"pop", "popleft", "popitem", "readline", "__next__", "next", "get_nowait", "fetchone"}
)
LISTINGS = frozenset({"listdir", "scandir", "glob", "rglob", "iterdir"})
FILE_LOADERS = frozenset({"load", "open", "imread", "read_image", "loadtxt", "loadmat", "read_csv"})
MAKE_FLOAT32 = frozenset({"float32", "float", "FloatTensor", "Tensor", "rand", "randn"})
DRAWS_BY_WEIGHT = frozenset({"multinomial"})
"""These are given weights and no data, and return a position."""
POSITION_DRAWS = frozenset(
    {"random", "rand", "randint", "randrange", "randbelow", "random_integers", "integers"}
    | {"uniform", "randperm", "permutation", "choice", "choices", "sample", "multinomial"}
)
