"""Loaders that could be faster with workers or pinned memory, and could use them."""

from __future__ import annotations

import re

from dplint.libraries import options
from dplint.pipeline.data.datasets import datasets_in
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices.transfers import device_data
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.options.option_cases import is_in_test
from dplint.semantics.conditions import truth_of
from dplint.semantics.values import Collection, Missing, Site, Value, library_name

_USES_GPU = re.compile(r"\.cuda\b|\.to\([^)]*(?:device|gpu|rank|cuda)")


def loads_in_main_process(loader: Loader) -> bool:
    if not _is_off(loader, "num_workers") or loader.kind in options.THREAD_LOADERS:
        return False
    if all(map(_is_in_memory, loader.values("dataset"))):
        return False
    return _yields_cpu_data(loader)


def unpinned_transfer(loader: Loader) -> Site | None:
    """The loop that takes the loader's pageable batches to a device."""
    by_default = loader.kind in options.PINNING_LOADERS and not loader.sites("pin_memory")
    if by_default or not _is_off(loader, "pin_memory"):
        return None
    usage = usage_of(loader)
    moves = (each for each in usage.consumers if _USES_GPU.search(each.code()))
    found = next(moves, usage.lightning)
    return found if found and _yields_cpu_data(loader) else None


def _is_off(loader: Loader, option: str) -> bool:
    if any(source is Missing.UNKNOWN for source, _ in loader.choices(option)):
        return False
    is_off = all(truth_of(value) is False for value in loader.values(option))
    return is_off and not is_in_test(loader.site)


def _is_in_memory(value: Value) -> bool:
    """Sending such samples between processes costs more than it saves."""
    return isinstance(value, Collection) or options.IN_MEMORY.made(library_name(value))


def _yields_cpu_data(loader: Loader) -> bool:
    """Samples that are on a device, or made with a model, must be made in the training process."""
    datasets = datasets_in(loader.values("dataset"))
    return not device_data(loader) and not any(any(each.model_calls()) for each in datasets)
