"""What dplint assumes about arrays and subsets, as data."""

from __future__ import annotations

from dplint.libraries.names import Names

SHARED_STORAGE = Names(
    *(f"multiprocessing|torch:{name}" for name in ("Value", "Array", "RawValue", "RawArray")),
    *("multiprocessing|torch:Manager", "multiprocessing|torch:Queue", "numpy:memmap"),
    *("multiprocessing:SharedMemory", "multiprocessing:ShareableList", "diskcache|redis:*"),
)
PLAIN_CONTAINERS = Names(
    "collections:defaultdict", "collections:Counter", "collections:deque", "cachetools:*"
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
ALIASING_FUNCTIONS = Names(
    *("torch:from_numpy", "torch:as_tensor", "numpy:asarray", "numpy:expand_dims"),
    *("numpy|torch:transpose", "numpy|torch:squeeze", "numpy|torch:reshape", "torch:unsqueeze"),
)
ALIASING_METHODS = frozenset(
    {"view", "reshape", "permute", "transpose", "squeeze", "unsqueeze", "detach", "numpy", "t"}
)
IN_PLACE_ARITHMETIC = frozenset({"add_", "sub_", "mul_", "div_", "pow_", "neg_", "log_", "exp_"})

DATA_ATTRIBUTES = ("data", "targets")
"""Where the datasets of libraries keep their samples."""
