"""Which library calls name a device, put data on one, work there, or bring data back."""

from __future__ import annotations

import re

from dplint.libraries.names import Names

DEVICE_TYPES = ("cuda", "mps", "xpu", "xla", "npu", "hpu", "mlu", "mtia", "meta")
DEVICES = Names("torch:device")
CURRENT_DEVICES = Names(
    *("torch:current_device", "torch:current_accelerator", "torch:current_device_index"),
    "torch_xla:xla_device",
)
DEVICE_PARTS = ("type", "index")
"""Either attribute of a device can stand for it."""
ENVIRONMENT = Names("os:getenv", "os:environ", "os:environ.get")
AVAILABILITY = "is_available"

# To the device

DEVICE_METHODS = ("cuda", "xpu", "npu", "mlu", "mtia")
MOVES = ("to", *DEVICE_METHODS)
DEVICE_ARGUMENTS = ("device", "map_location")
DEVICE_TENSOR_TYPES = "torch.cuda."
FORMATTERS = ("with_format", "set_format")
"""Those of Hugging Face's datasets, which take a device."""
TENSOR_LIBRARIES = Names("torch|torchvision|torchaudio|torchcodec|kornia|monai|safetensors:*")
TENSOR_METHODS = re.compile(r"to|new_\w+|(with|set)_format|\w*[tT]ensor\w*")
TENSORS = Names("torch:Tensor")
TENSOR_DATASETS = Names("torch:TensorDataset")
NOT_TRANSFERS = Names("torch:Generator", "torch:autocast", "torch:Stream", "torch:synchronize")

# On the device

KEEP_THE_DEVICE = Names("torch:*")
"""Their result lies where their arguments do."""
MODEL_METHODS = ("encode", "forward")
MODEL_MODES = ("eval", "train")
DEVICE_LIBRARIES = Names("nvdiffrast|cupy|kvikio|cvcuda|nvidia|tinycudann|gsplat|pointnet2_ops:*")
"""They work on a GPU or not at all."""
DEVICE_CONTEXTS = (".cuda.Device", ".cuda.device", ".cuda.stream", ".cuda.Stream")
"""How the calls end with which torch and CuPy choose a device or a stream for a block."""
DEVICE_DECODERS = Names("torchvision:decode_jpeg", "torchcodec:*")
"""Given a device, they decode there."""
HEAVY_LIBRARIES = Names("kornia|pytorch3d|kaolin|torch_cluster|warp|smplx:*")
HEAVY_FUNCTIONS = frozenset(
    {"conv1d", "conv2d", "conv3d", "grid_sample", "cdist", "svd", "eigh", "solve", "odeint"}
    | {"stft", "fft", "fft2", "fftn", "rfft", "rfft2", "rfftn", "ifft", "ifft2", "ifftn"}
)
"""Work that is worth a transfer, by the last part of a function's or a method's name."""
RESAMPLING = re.compile(
    r"(?i)(torch|torchvision|torchaudio|monai)\..*"
    r"(resize|interpolate|resample|rotat|affine|perspective|elastic|blur|jitter|spectrogram)[^.]*"
)
"""Work that workers could do as well, but that a loader without any may leave to the device."""
FILLERS = Names("torch:zeros", "torch:ones", "torch:full", "torch:empty")
GENERATE_DATA = Names("torch|numpy|math|random|builtins:*")
READ_DATA = frozenset({"load", "loadtxt", "genfromtxt", "fromfile", "memmap", "open", "next"})
"""Those among them that give stored data."""
TAKE_A_SEED = frozenset({"manual_seed", "default_rng", "RandomState", "Random"})

# Back

BRING_BACK = frozenset({"cpu", "numpy", "item", "tolist"})
HOST_VALUES = Names("builtins:int", "builtins:float", "numpy:*")
IS_ON_GPU = (".is_cuda", ".get_device() >= 0", ".get_device() > -1")
IS_ON_CPU = (".get_device() == -1", ".get_device() < 0")
HOST_MEMBERS = frozenset({"device", "is_cuda", "tokenizer", "image_processor", "feature_extractor"})
"""They hold no data on the device, whether of a tensor or of a Hugging Face pipeline."""
TENSOR_MEMBERS = frozenset({"detach", "numpy", "ndim", "requires_grad"})
"""A model or a config has none of these."""

# Processes

WORKER_INFO = "get_worker_info"
