"""Starts real gloo groups and torchrun. As a script, it is what the nursery runs for that."""

import contextlib
import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

SUPPORT = Path(__file__).parent
REPOSITORY = SUPPORT.parents[2]
TIMEOUT = 240  # after which the nursery ends a job


def python(*arguments, env=None):
    """A new interpreter, for a test of what gets imported. Gives its output."""
    paths = [str(SUPPORT), *filter(None, [os.environ.get("PYTHONPATH")])]
    extra = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", **(env or {})}
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **extra, "PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=TIMEOUT)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output
    return output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def results(folder, world_size):
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(world_size)]


def report(folder, rank, result):
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(result))


class Job:
    def __init__(self, rank, size, method, folder):
        self.rank, self.size, self.method, self.folder = rank, size, method, folder

    def join(self, backend="gloo"):
        import torch.distributed as dist

        dist.init_process_group(
            backend,
            init_method=f"file://{self.folder / 'store'}",
            rank=self.rank,
            world_size=self.size,
            timeout=timedelta(seconds=TIMEOUT - 40),
        )


def _load(target):
    module, function = target.split(":")
    return getattr(importlib.import_module(module), function)


def _rank_main(rank, target, size, method, folder):
    import torch.distributed as dist

    report(folder, rank, _load(target)(Job(rank, size, method, folder)))
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


def group(target, size, method, folder):
    import torch.multiprocessing

    if method == "fork":
        _load(target)  # so that the ranks import nothing
    gc.freeze()
    arguments = target, int(size), method, Path(folder)
    torch.multiprocessing.start_processes(_rank_main, arguments, int(size), start_method=method)


def torchrun(nodes, exit_code, *command):
    """One launcher for each node, all on this machine. Each forks two ranks."""
    from torch.distributed.run import main

    options = ["--master-addr", "127.0.0.1", "--master-port", str(free_port()), "--nnodes", nodes]
    options += ["--nproc-per-node", "2", "--start-method", "fork", "--run-path"]
    launchers = [
        multiprocessing.get_context("fork").Process(
            target=main, args=[[*options, "--node-rank", str(node), *command]]
        )
        for node in range(int(nodes))
    ]
    for launcher in launchers:
        launcher.start()
    try:
        for launcher in launchers:
            launcher.join(TIMEOUT - 20)
            assert launcher.exitcode == int(exit_code)
    finally:
        for launcher in launchers:
            launcher.terminate()


if __name__ == "__main__":
    {"group": group, "torchrun": torchrun}[sys.argv[1]](*sys.argv[2:])
