import gc
import multiprocessing
import sys
from pathlib import Path

import pytest

# Spawned processes must be able to import what they run, which rules out the test modules.
sys.path.insert(0, str(Path(__file__).parent / "support"))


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
