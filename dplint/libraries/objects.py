"""What the objects of libraries keep, give back and call."""

from __future__ import annotations

import re
from typing import NamedTuple

from dplint.libraries import (
    ACCELERATE_PREPARE,
    BATCH_SAMPLERS,
    DATASET_SPLITTERS,
    MODEL_WRAPPERS,
    TRANSFORM_WRAPPERS,
)
from dplint.libraries.names import Names

RETURN_THEIR_ARGUMENTS = ACCELERATE_PREPARE
"""One by itself, and several in a tuple."""
RETURN_PARTS = DATASET_SPLITTERS
"""Each part stands for their first argument."""


class Kept(NamedTuple):
    """The objects keep their argument at `position` in an attribute of the parameter's name."""

    names: Names
    position: int


KEPT = {"sampler": Kept(BATCH_SAMPLERS, 0), "module": Kept(MODEL_WRAPPERS, 0)}
KEPT_BY_LOADERS = ("sampler", "batch_sampler", "dataset")
KEEPS_ARGUMENTS = "save_hyperparameters"
KEPT_ARGUMENTS = "hparams"
"""Where Lightning's `save_hyperparameters` keeps all arguments of a constructor."""


class Hooks(NamedTuple):
    """Calling an object of a subclass runs these of its methods."""

    bases: Names
    methods: tuple[str, ...]
    former: tuple[str, ...] = ()
    """Their names in earlier releases."""


FORWARD = "forward"
"""The hook of a module, and of any object whose base is not listed."""
HOOKS = (
    Hooks(
        Names("torchvision:v2.Transform", "torchvision:*"),
        ("transform", "make_params"),
        ("_transform", "_get_params"),
    ),
    Hooks(Names("mmcv:BaseTransform"), ("transform",)),
    Hooks(
        Names("albumentations:ImageOnlyTransform", "albumentations:DualTransform"),
        ("apply", "get_params"),
    ),
)
CALL_THEIR_ARGUMENTS = TRANSFORM_WRAPPERS | MODEL_WRAPPERS

LAYER_PACKAGE = "torch.nn."
BARE_MODULE = "torch.nn.Module"
LAYER_LISTS = Names("torch:Sequential")
WITH_WEIGHTS = re.compile(
    r"Linear|Conv|Embed|Norm\b|Norm\d|RNN|LSTM|GRU|Transformer|Attention|Parameter|MLP|[nN]et"
    r"|PReLU"
)
"""Parts of the names of the layers that have weights."""
NOT_LAYERS = Names("torch:Parameter", "torch:UninitializedParameter")
