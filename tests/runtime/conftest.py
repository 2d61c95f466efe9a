import gc
import multiprocessing
import sys
from pathlib import Path

import pytest

# Spawned processes must be able to import what they run, which rules out the test modules.
SUPPORT = Path(__file__).parent / "support"
sys.path.insert(0, str(SUPPORT))


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Workers forked from a process that has used OpenMP threads can hang."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _end_workers():
    """The cycle collector waits five seconds for each worker of a pass that a test has left."""
    others = set(multiprocessing.active_children())
    gc.disable()
    yield
    for worker in set(multiprocessing.active_children()) - others:
        worker.terminate()
        worker.join()
    gc.enable()


@pytest.fixture(scope="session")
def run_group(run_job):
    def run(target, size, method, folder):
        """What `module:function(job)` returned on each rank of a gloo group."""
        from rt_launch import results

        run_job(SUPPORT / "rt_launch.py", "group", target, str(size), method, folder)
        return results(folder, size)

    return run


@pytest.fixture(scope="session")
def torchrun(run_job):
    def run(*command, nodes=1, exit_code=0):
        """The output of a script on two ranks for each node."""
        arguments = "torchrun", str(nodes), str(exit_code), *command
        return run_job(SUPPORT / "rt_launch.py", *arguments, stderr="stdout")

    return run
