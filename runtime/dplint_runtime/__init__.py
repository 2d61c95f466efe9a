"""Correct building blocks for PyTorch data pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dplint_runtime._device import DeviceLoader
from dplint_runtime._fetcher import NoPrefetchFetcher
from dplint_runtime._loader.auto import auto_dataloader
from dplint_runtime._repeat import repeat
from dplint_runtime._shard import shard

__all__ = [
    "DeviceLoader",
    "NoPrefetchFetcher",
    "ProgressBar",
    "VariableEpochEngine",
    "auto_dataloader",
    "create_supervised_trainer",
    "repeat",
    "shard",
]

_NEEDS_IGNITE = {
    "ProgressBar": "progress",
    "VariableEpochEngine": "engine",
    "create_supervised_trainer": "supervised",
}

if TYPE_CHECKING:
    from dplint_runtime._engine.engine import VariableEpochEngine
    from dplint_runtime._engine.progress import ProgressBar
    from dplint_runtime._engine.supervised import create_supervised_trainer
else:

    def __getattr__(name: str) -> Any:
        if name not in _NEEDS_IGNITE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            import_module("ignite")
        except ModuleNotFoundError as error:
            raise ImportError(f"{name} needs Ignite: pip install pytorch-ignite") from error
        return getattr(import_module(f"{__name__}._engine.{_NEEDS_IGNITE[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
