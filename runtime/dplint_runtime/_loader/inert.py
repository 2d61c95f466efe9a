"""Code that cannot draw a random number, and so needs no seeding, which costs more than it does."""

import dis
import functools
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import torch
from torch.utils.data import (
    ConcatDataset,
    Subset,
    TensorDataset,
    default_collate,
    default_convert,
    get_worker_info,
)

# Attributes of torch, NumPy and their arrays.
_CONVERSIONS = {
    *("array", "as_tensor", "asarray", "from_numpy", "tensor", "FloatTensor", "LongTensor"),
    *("astype", "bool", "double", "float", "half", "int", "item", "long", "numpy", "tolist"),
    *("bfloat16", "float16", "float32", "float64", "int32", "int64", "uint8"),
    *("T", "flatten", "permute", "reshape", "shape", "squeeze", "transpose", "unsqueeze", "view"),
    *("clone", "contiguous", "copy", "detach"),
}


def is_inert_collate(collate: object) -> bool:
    return collate is default_collate or collate is default_convert


def is_inert(dataset: Any) -> bool:
    getitem = getattr(type(dataset), "__getitem__", None)
    if type(dataset) in (list, tuple) or _is_plain_data(dataset):
        return True
    if getitem is TensorDataset.__getitem__:
        return all(map(_is_plain_data, dataset.tensors))
    if getitem is Subset.__getitem__:
        has_plain_indices = type(dataset.indices) is list or _is_plain_data(dataset.indices)
        return has_plain_indices and is_inert(dataset.dataset)
    if getitem is ConcatDataset.__getitem__:
        return len(dataset.datasets) < 100 and all(map(is_inert, dataset.datasets))
    if type(getitem) is not FunctionType or getitem.__defaults__ or getitem.__kwdefaults__:
        return False
    # Such as `return torch.from_numpy(self.x[i]).float(), self.y[i]`.
    names, fields = _names_in(getitem.__code__), getattr(dataset, "__dict__", {})
    return (
        names is not None
        and all(_is_plain_data(fields.get(name)) for name in names.of_self)
        and not any(hasattr(type(dataset), name) for name in names.of_self)
        and all(_is_harmless_global(getitem, name) for name in names.of_module)
    )


class _Names(NamedTuple):
    of_self: set[str]
    of_module: set[str]


@functools.cache
def _names_in(code: CodeType) -> _Names | None:
    """None if the code does more with what they name than to index and convert it."""
    has_inner_code = any(isinstance(each, CodeType) for each in code.co_consts)
    if code.co_freevars or has_inner_code or not code.co_argcount:
        return None
    names, is_after_self = _Names(set(), set()), False
    for op in dis.get_instructions(code):
        if op.opcode in dis.hasname:
            is_attribute = op.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if op.opname == "LOAD_GLOBAL" and not is_after_self:
                names.of_module.add(op.argval)
            elif is_attribute and is_after_self:
                if op.is_jump_target:
                    return None
                names.of_self.add(op.argval)
            elif not is_attribute or op.argval not in _CONVERSIONS:
                return None
        elif is_after_self:
            return None  # it hands the dataset on, whose methods may have any name
        loaded = op.argval if isinstance(op.argval, tuple) else (op.argval,)  # one or two at once
        if "FAST" in op.opname and code.co_varnames[0] in loaded[:-1]:
            return None
        is_after_self = "FAST" in op.opname and loaded[-1] == code.co_varnames[0]
    return names


def _is_harmless_global(function: FunctionType, name: str) -> bool:
    if name not in function.__globals__:
        return name in ("int", "float")
    value = function.__globals__[name]
    return type(value) is ModuleType and value.__name__ in ("torch", "numpy")


def _is_plain_data(value: Any) -> bool:
    kind = type(value)
    if (kind.__module__, kind.__name__) in (("numpy", "ndarray"), ("numpy", "memmap")):
        return not value.dtype.hasobject
    return kind in (torch.Tensor, range, int, float)


def gathered(dataset: Any, indices: list[Any]) -> Any:
    """What `default_collate` would make of those rows of tensors, in one indexing. Or None."""
    while type(dataset).__getitem__ is Subset.__getitem__:
        if not _are_integers(indices):
            return None
        if type(dataset.indices) is torch.Tensor:
            indices = dataset.indices[indices].tolist()
        else:
            indices = list(map(dataset.indices.__getitem__, indices))
        dataset = dataset.dataset
    is_one = type(dataset) is torch.Tensor
    if not is_one and type(dataset).__getitem__ is not TensorDataset.__getitem__:
        return None
    tensors = [dataset] if is_one else dataset.tensors
    if not all(map(_is_dense, tensors)) or not _are_integers(indices):
        return None
    index = torch.tensor(indices, dtype=torch.int64, device="cpu")
    if index.min() < 0:
        return None
    columns = [_rows(tensor, index) for tensor in tensors]
    return columns[0] if is_one else columns


def _is_dense(tensor: torch.Tensor) -> bool:
    is_strided = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    return is_strided and tensor.is_cpu and tensor.is_contiguous() and not tensor.requires_grad


def _are_integers(indices: list[Any]) -> bool:
    return all(
        kind is int or (kind.__module__ == "numpy" and kind.__name__.startswith("int"))
        for kind in set(map(type, indices))
    )


def _rows(tensor: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    if get_worker_info() is None:
        return tensor.index_select(0, index)
    # Straight into shared memory, as `default_collate` does, or sending it would copy it.
    shape = len(index), *tensor.shape[1:]
    storage = torch.UntypedStorage._new_shared(len(index) * tensor[0].nbytes)  # type: ignore[no-untyped-call]
    out = tensor.new_empty(0).set_(storage).resize_(shape)
    return torch.index_select(tensor, 0, index, out=out)
