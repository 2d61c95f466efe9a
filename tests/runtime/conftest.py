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
