"""Small projects written as text, and ways to check them."""

import json
import pickle
import re
import subprocess
import sys
from contextlib import nullcontext
from textwrap import dedent
from unittest import mock

import pytest
from click.testing import CliRunner

from dplint.cli import main
from dplint.process.deep_stack import on_deep_stack

HEADER = """\
import copy, itertools, os, random, sys
import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, Sampler
from torch.utils.data import SubsetRandomSampler, WeightedRandomSampler, random_split
"""
BUGGY = """\
from torch.utils.data import Dataset


class Images(Dataset):
    def __getitem__(self, index):
        return self.images[index].cuda()
"""


# These test the analysis, and a fork of the large pytest process costs more than a case.
WITHOUT_WORKERS = {
    *("rules", "fixing", "test_advice.py", "test_declarations.py", "test_docs.py"),
    "test_liveness.py",
}


def in_this_process(work, groups, processes):
    """Stands in for the pool. The results are copied as if they came through its pipes."""
    jobs = [job for group in groups for job in group]
    results = on_deep_stack(lambda: [work(job, lambda step: None) for job in jobs])
    return zip(jobs, pickle.loads(pickle.dumps(results)), strict=True)


class Workspace:
    buggy = BUGGY

    def __init__(self, root, *, has_workers=True):
        self.root = root
        self.has_workers = has_workers

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    def run(self, *arguments, **options):
        no_workers = mock.patch("dplint.workspace.pool.in_workers", in_this_process)
        with nullcontext() if self.has_workers else no_workers:
            return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "dplint", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    def findings(self, *arguments, **options):
        result = self.run("check", "--output-format", "json", *arguments, **options)
        assert result.exit_code in (0, 1), result.output
        return json.loads(result.stdout)

    def places(self, *arguments, **options):
        """`(file, row, code)` of each finding."""
        return [
            (self.relative(each["filename"]), each["location"]["row"], each["code"])
            for each in self.findings(*arguments, **options)
        ]

    def relative(self, filename):
        return str(type(self.root)(filename).relative_to(self.root))

    @staticmethod
    def files_of(text):
        parts = re.split(r"(?m)^# file: (.+)\n", dedent(text))
        return {
            name: body if body.startswith("# bare") or not name.endswith(".py") else HEADER + body
            for name, body in zip(["main.py", *parts[1::2]], parts[0::2], strict=True)
        }

    @staticmethod
    def marks(code, files):
        return [
            (name, row, code, marked[1])
            for name, content in files.items()
            for row, line in enumerate(content.split("\n"), 1)
            if (marked := re.search(r"# (error|warning|advice)$", line))
        ]

    def verify(self, code, text):
        """Lines that end in `# error`, `# warning` or `# advice` are so reported, and no others.

        `# file: NAME` starts another file. Each is also checked alone, with the same result.
        """
        files = self.files_of(text)
        names = [self.write(name, content) for name, content in files.items()]
        expected = self.marks(code, files)
        whole = self.findings("--select", code)
        found = [
            (self.relative(f["filename"]), f["location"]["row"], f["code"], f["severity"])
            for f in whole
        ]
        assert sorted(found) == sorted(expected), [each["message"] for each in whole]
        for path in names:
            alone = self.findings("--select", code, str(path))
            assert alone == [each for each in whole if each["filename"] == str(path)]


@pytest.fixture
def bare_workspace(tmp_path, monkeypatch, request):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Workspace(root, has_workers=WITHOUT_WORKERS.isdisjoint(request.path.parts[-2:]))


@pytest.fixture
def workspace(bare_workspace):
    bare_workspace.write("pyproject.toml", "")
    return bare_workspace


def pytest_generate_tests(metafunc):
    """A test that takes `case` runs once for each entry of its module's `CASES`."""
    if "case" in metafunc.fixturenames:
        cases = metafunc.module.CASES
        metafunc.parametrize("case", cases.values(), ids=list(cases))
