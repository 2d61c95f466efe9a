"""Runs a function on every rank of a real gloo group, in processes of their own."""

import contextlib
import importlib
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
TIMEOUT = 280


def start(*arguments, cwd=None, env=None):
    paths = [str(SUPPORT), *filter(None, [os.environ.get("PYTHONPATH")])]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    extra = {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **extra, "PYTHONPATH": os.pathsep.join(paths), **(env or {})},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def stop(process):
    """End the process and whatever it has started."""
    if process.poll() is None:
        process.terminate()  # torchrun's workers have sessions of their own, so let it end them
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(30)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def finish(process, succeeds=True):
    try:
        output, _ = process.communicate(timeout=TIMEOUT)
    finally:
        stop(process)
    assert (process.returncode == 0) == succeeds, output
    return output


def python(*arguments, **options):
    return finish(start(*arguments, **options))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*arguments, nodes=1, per_node=2, **options):
    """One running launcher for each node, all on this machine."""
    meeting = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    shape = ["--nnodes", nodes, "--nproc-per-node", per_node]
    launcher = ["-m", "torch.distributed.run", *meeting, *shape]
    return [start(*launcher, "--node-rank", node, *arguments, **options) for node in range(nodes)]


def finish_all(launchers, succeeds=True):
    try:
        return "".join(finish(launcher, succeeds) for launcher in launchers)
    finally:
        for launcher in launchers:
            stop(launcher)


def results(folder, world_size):
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(world_size)]


def report(folder, rank, result):
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(result))


def run_group(target, world_size, method, folder):
    """What `module:function(job)` returned on each rank."""
    (folder / "store").unlink(missing_ok=True)
    python(__file__, target, world_size, method, folder)
    return results(folder, world_size)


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


if __name__ == "__main__":
    import torch.multiprocessing

    target, size, method, folder = sys.argv[1], int(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    if method == "fork":
        _load(target)  # so that the ranks import nothing
    torch.multiprocessing.start_processes(
        _rank_main, (target, size, method, folder), nprocs=size, start_method=method
    )
