"""Which process of how many this is, and the little that the processes tell each other."""

import json
import multiprocessing
import os
import sys
import weakref
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

import torch
import torch.distributed as dist
from torch.utils.data import get_worker_info

_NOT_IGNITES = ("serial", "native-dist")


class World(NamedTuple):
    rank: int = 0
    size: int = 1
    runner: Literal["none", "torch", "xla", "ignite"] = "none"


def current_world() -> World:
    """The job as it is now. Never waits for another process."""
    if dist.is_available() and dist.is_initialized():
        on_xla = dist.get_backend() == "xla"
        return World(dist.get_rank(), dist.get_world_size(), "xla" if on_xla else "torch")
    if get_worker_info() is not None and (inherited := _inherited_world()):
        return inherited
    # A library that has not been imported cannot be running the job.
    if "torch_xla" in sys.modules:
        # Not through Ignite, which asks with functions that torch-xla has since removed.
        runtime = import_module("torch_xla.runtime")
        return World(runtime.global_ordinal(), runtime.world_size(), "xla")
    idist = sys.modules.get("ignite.distributed")
    # Ignite remembers a torch.distributed group after it has been destroyed.
    if idist and _may_run_job(idist) and idist.model_name() not in _NOT_IGNITES:
        return World(idist.get_rank(), idist.get_world_size(), "ignite")
    return World()


def _may_run_job(idist: Any) -> bool:
    """Asking Ignite has it look for a job each time, and Horovod's is the one left to find."""
    model = getattr(idist.utils, "_model", None)
    return "horovod" in sys.modules or getattr(model, "name", None) not in _NOT_IGNITES


def gather(world: World, numbers: Sequence[int]) -> list[list[int]]:
    """Every rank's numbers, in rank order. All ranks must call this together."""
    if world.size == 1:
        return [list(numbers)]
    if world.runner == "xla":
        rendezvous = import_module("torch_xla.core.xla_model").rendezvous
        return [json.loads(row) for row in rendezvous("dplint", json.dumps(numbers).encode())]
    mine = torch.tensor(numbers, dtype=torch.int64, device="cpu")
    if world.runner == "ignite":
        rows = sys.modules["ignite.distributed"].all_gather(mine).reshape(world.size, -1)
    else:
        rows = [torch.empty_like(mine) for _ in range(world.size)]
        dist.all_gather(rows, mine, group=_cpu_group())
    return [row.tolist() for row in rows]


_cpu_groups: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _cpu_group() -> Any:
    """A group for CPU tensors. Going through NCCL would make the host wait for the GPU."""
    default = dist.group.WORLD
    if "gloo" in dist.get_backend_config():
        return default
    if default not in _cpu_groups:
        _cpu_groups[default] = dist.new_group(backend="gloo")
    return _cpu_groups[default]


class _Heirloom:
    """Tells a spawned loader worker, which has no process group, the rank that started it.

    multiprocessing pickles a process's `_config` for each child at the moment it starts it.
    """

    def __init__(self, world: World | None = None) -> None:
        self.world = world
        self.heir = os.getpid()  # a fork inherits the object too, but it is not meant for it

    def __reduce__(self) -> tuple[type, tuple[World | None]]:
        # Asking XLA would start its runtime, after which it can no longer launch its processes.
        xla = sys.modules.get("torch_xla")
        can_ask = xla is None or xla._XLAC._xla_runtime_is_initialized()
        return _Heirloom, (current_world() if can_ask else None,)


def _process_config() -> dict[str, Any]:
    return getattr(multiprocessing.current_process(), "_config", {})


def _inherited_world() -> World | None:
    heirloom: _Heirloom | None = _process_config().get(__name__)
    if heirloom and heirloom.heir != os.getpid():
        return None  # forked, so the parent's libraries still answer
    if heirloom and heirloom.world:
        return heirloom.world
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:  # the parent never imported us
        return World(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    return None


_process_config().setdefault(__name__, _Heirloom())
