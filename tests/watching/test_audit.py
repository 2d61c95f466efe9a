import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset, Sampler

from dplint_runtime import DeviceLoader, auto_dataloader
from dplint_runtime._probe.auditing import watching
from dplint_runtime.testing import audit

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def _one_thread():
    """Workers forked from a process that has used OpenMP threads can hang."""
    torch.set_num_threads(1)


class Noisy(Dataset):
    def __init__(self, rng):
        self.rng, self.level = rng, 0

    def __len__(self):
        return 32

    def __getitem__(self, index):
        return index + self.rng.random() * self.level


class Curriculum(Noisy):
    def set_epoch(self, epoch):
        self.level = epoch


def test_a_bug_fails_the_test_with_the_report():
    loader = DataLoader(Noisy(random.Random()), 4, num_workers=2)
    with pytest.raises(AssertionError, match=r"(?s)DPL301.*Workers 0 and 1.*test_audit.py.*of 32"):
        audit(loader)
    audit(loader, training=False)
    audit(loader, ignore=["rng-duplicated"])


def test_correct_loaders_pass_and_torch_is_left_as_it_was():
    before = DataLoader.__init__, torch.autograd.backward, list(sys.meta_path)
    dataset = Curriculum(random)
    audit(DataLoader(dataset, 4, sampler=DistributedSampler(dataset, 2, 0), num_workers=1))
    audit(DeviceLoader(auto_dataloader(dataset, batch_size=4), "cpu"), epochs=3, max_batches=None)
    assert before == (DataLoader.__init__, torch.autograd.backward, sys.meta_path)


def test_persistent_workers_that_were_running_are_kept():
    loader = DataLoader(Curriculum(random), 4, num_workers=1, persistent_workers=True)
    running = iter(loader)
    with pytest.raises(AssertionError, match="DPL204"):
        audit(loader)
    assert len(list(running)) == 8
    assert iter(loader) is running


def test_spawned_workers_are_watched():
    samples = torch.empty(8, 2, device="meta")
    with pytest.raises(AssertionError, match=r"DPL102.*Worker 0"):
        audit(DataLoader(samples, 4, num_workers=1, multiprocessing_context="spawn"), epochs=1)


def test_what_cannot_be_audited_does_not_pass():
    with pytest.raises(RuntimeError, match="no DataLoader was seen"):
        audit([1, 2, 3])
    with pytest.raises(RuntimeError, match="unknown rule"):
        audit(DataLoader([1]), ignore=["DPL777"])
    with pytest.raises(ValueError, match="at least 1"):
        audit(DataLoader([1]), epochs=0)
    with pytest.raises(AttributeError, match="random"):
        audit(DataLoader(Noisy(None)))


class Counting(Sampler):
    """Its state is its position, which it is meant to use once."""

    def __init__(self, forgets=False, keeps=False):
        self.forgets, self.keeps, self.start, self.done = forgets, keeps, 0, 0

    def __len__(self):
        return 32

    def __iter__(self):
        start, self.start = self.start, self.start * self.keeps
        for index in range(start, 32):
            self.done = index + 1
            yield index

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.start = 0 if self.forgets else state["done"]


def test_resuming():
    data = torch.rand(32, 2)
    audit(auto_dataloader(data, batch_size=2, shuffle=True), resume=True)
    audit(DataLoader(data, 2, sampler=Counting()), resume=True)
    with pytest.raises(AssertionError, match=r"(?s)DPL705.*trained on 8 of"):
        audit(DataLoader(data, 2, sampler=Counting(forgets=True)), resume=True)
    with pytest.raises(AssertionError, match=r"(?s)DPL705.*gave 16\s+of 32"):
        audit(DataLoader(data, 2, sampler=Counting(keeps=True)), resume=True)
    with pytest.raises(AssertionError, match="cannot resume"):
        audit(DataLoader(data, 2), resume=True)
    with pytest.raises(ValueError, match="needs 8 batches"):
        audit(DataLoader(data, 8), resume=True)


def test_the_example_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "run.md").read_text()
    [example], names = re.findall(r"(?s)```python\n(.*?)```", manual), {}
    exec(example, names)
    assert names["test_the_training_loader"]() is None


def test_the_state_that_a_stream_sends_at_its_end_is_no_batch(tmp_path):
    class Stateful(IterableDataset):
        def __iter__(self):
            return iter(range(28))

        def state_dict(self):
            return {}

        def load_state_dict(self, state):
            pass

    with watching(str(tmp_path), training=True):
        list(auto_dataloader(Stateful(), batch_size=4))
    command = [sys.executable, "-m", "dplint", "run", "--from-events", tmp_path]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert re.search(r"Stateful +train +1 +0 +4 +1 +7 +28 ", shown.stdout + shown.stderr)
