"""The fixes for streams, generators, seeds and ranks. Each case is an edit of one program."""

import runpy
from textwrap import dedent

import pytest

DataLoader = pytest.importorskip("torch.utils.data").DataLoader

HEADER = """\
import random
import numpy as np
import torch
import torch.distributed as dist
from dplint_runtime import shard
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset, random_split
"""
CODES = ("--select", "DPL202,DPL204,DPL301,DPL302,DPL403")
STREAM = """
    class Rows(IterableDataset):
        def __iter__(self):
            {}
    loader = DataLoader(Rows(), num_workers=2)
"""
NOISY = """
    class Noisy(Dataset):
        def __getitem__(self, index):
            return np.random.rand()
    torch.manual_seed(0)
    loader = DataLoader(Noisy(), num_workers=2, worker_init_fn=lambda worker: {})
"""
CACHED = """
    class Cached(Dataset):
        def __init__(self):
            self.cache, self.size = {{}}, 1
        def __len__(self):
            return 2
        def __getitem__(self, index):
            is_miss = index not in self.cache
            if index not in self.cache:
                self.cache[index] = torch.ones(index)
            return is_miss, self.size
    {}
"""
EDITS = {
    "a lost cache, in each of its loaders": (
        "unsafe",
        CACHED.format(
            "a = DataLoader(Cached(), num_workers=args.n)\n"
            "    b = DataLoader(Cached(), num_workers=args.n)"
        ),
        ("args.n)", "args.n, persistent_workers=args.n > 0)"),
    ),
    "the worker's id alone": (
        "unsafe",
        NOISY.format("np.random.seed(worker)"),
        ("seed(worker)", "seed(torch.initial_seed() % 2**32)"),
    ),
    "the old recipe": (
        "unsafe",
        NOISY.format("np.random.seed(np.random.get_state()[1][0] + worker)"),
        ("np.random.get_state()[1][0] + worker", "torch.initial_seed() % 2**32"),
    ),
    "a returned iterator": (
        "safe",
        STREAM.format("return iter(open('rows'))"),
        ("iter(open('rows'))", "shard(iter(open('rows')))"),
    ),
    "a folder's order": (
        "unsafe",
        STREAM.format("yield from self.folder.iterdir()"),
        ("self.folder.iterdir()", "shard(self.folder.iterdir())"),
    ),
    "a constant seed": (
        "safe",
        NOISY.format("np.random.seed(7)"),
        ("seed(7)", "seed(torch.initial_seed() % 2**32)"),
    ),
    "a seed by worker keeps its parts": (
        "unsafe",
        NOISY.format("np.random.seed(rank * 2 + worker)"),
        ("rank * 2 + worker", "hash((rank * 2 + worker, torch.initial_seed())) % 2**32"),
    ),
    "a seed for every sample": (
        "unsafe",
        """
        class Noisy(Dataset):
            def __getitem__(self, index):
                random.seed(0)
                return random.random()
        """,
        ("        random.seed(0)\n", ""),
    ),
    "a seed in the epoch loop": (
        "safe",
        """
        for epoch in range(3):
            torch.manual_seed(args.seed)
            for batch in DataLoader(data, shuffle=True):
                pass
        """,
        ("args.seed", "args.seed + epoch"),
    ),
    "a sampler's seed": (
        "safe",
        "DistributedSampler(data, seed=args.seed + 1000 * rank)\n",
        (" + 1000 * rank", ""),
    ),
    "the local rank": (
        "unsafe",
        "DistributedSampler(data, rank=args.local_rank)\n",
        ("args.local_rank", "dist.get_rank()"),
    ),
    "a split": (
        "unsafe",
        "random_split(data, [8, 2])\ntorch.nn.parallel.DistributedDataParallel(model)\n",
        ("2])", "2], generator=torch.Generator().manual_seed(0))"),
    ),
}
DECLINED = {
    "would miss the change": CACHED.format(
        "loader = DataLoader(Cached(), num_workers=2)\n"
        "    for epoch in range(2): loader.dataset.size = epoch; list(loader)"
    ),
    "built anew": CACHED.format(
        "data = Cached()\n    for epoch in range(2): list(DataLoader(data, num_workers=2))"
    ),
    "seeds the main process": """
        def set_seed(seed):
            torch.manual_seed(seed)
        class Noisy(Dataset):
            def __getitem__(self, index):
                return torch.rand(1)
        set_seed(0)
        loader = DataLoader(Noisy(), num_workers=2, worker_init_fn=set_seed)
    """,
    "shuffled first": STREAM.format("random.shuffle(self.rows); yield from self.rows"),
    "several things": STREAM.format("yield from self.rows; yield from self.more"),
    "samples of its own": STREAM.format("yield from self.rows[random.randint(0, 3) :]"),
    "not an attribute": """
        RNG = random.Random()
        class Noisy(Dataset):
            def __getitem__(self, index):
                return RNG.random()
    """,
    "mixed into the seed": "seed = 42 + dist.get_rank()\nDistributedSampler(data, seed=seed)\n",
}
GENERATORS = {
    "random.Random(0)": "self.rng.random()",
    "np.random.RandomState(0)": "self.rng.rand()",
    "np.random.default_rng(0)": "self.rng.random()",
    "np.random.Generator(np.random.Philox(0))": "self.rng.random()",
    "torch.Generator().manual_seed(0)": "torch.rand((), generator=self.rng, dtype=float)",
}


@pytest.mark.parametrize("name", EDITS)
def test_edit(workspace, name):
    applicability, program, (old, new) = EDITS[name]
    before = HEADER + dedent(program)
    path = workspace.write("main.py", before)
    assert [each["fix"]["applicability"] for each in workspace.findings(*CODES)] == [applicability]
    assert workspace.run("fix", "--unsafe-fixes", *CODES).exit_code == 0
    assert path.read_text() == before.replace(old, new)


def test_a_generator_that_is_chosen_into_a_variable_is_reseeded(workspace):
    program = """
        class Noisy(Dataset):
            def __init__(self):
                self.rng = random.Random(0)
            def __getitem__(self, index):
                rng = self.rng if self.training else random.Random(index)
                return rng.random()
        loader = DataLoader(Noisy(), num_workers=2)
    """
    path = workspace.write("main.py", HEADER + dedent(program))
    assert workspace.run("fix", "--unsafe-fixes", *CODES).exit_code == 0
    assert "self.rng.seed(worker.seed + " in path.read_text()


def test_workers_that_stay_keep_their_cache(workspace):
    program = CACHED.format("loader = DataLoader(Cached(), num_workers=1)")
    path = workspace.write("main.py", HEADER + dedent(program))

    def misses():
        made = runpy.run_path(str(path))["loader"]
        made.multiprocessing_context = "fork"
        return [sum(int(is_miss) for is_miss, _ in made) for _ in range(2)]

    assert misses() == [2, 2]
    assert workspace.run("fix", "--unsafe-fixes", *CODES).exit_code == 0
    assert misses() == [2, 0]


@pytest.mark.parametrize("reason", DECLINED)
def test_declined(workspace, reason):
    before = HEADER + dedent(DECLINED[reason])
    path = workspace.write("main.py", before)
    result = workspace.run("fix", "--unsafe-fixes", "--output-format", "concise", *CODES)
    assert (result.exit_code, path.read_text()) == (1, before)
    assert reason in result.stdout


@pytest.mark.parametrize("made", GENERATORS)
def test_each_kind_of_generator_is_reseeded(workspace, made):
    program = f"""
        class Noisy(Dataset):
            def __init__(self):
                self.rng = {made}
            def __len__(self):
                return 8
            def __getitem__(self, index):
                "A docstring."
                return {GENERATORS[made]}
    """
    path = workspace.write("main.py", HEADER + dedent(program))

    def distinct_draws():
        dataset = runpy.run_path(str(path))["Noisy"]()
        loader = DataLoader(dataset, num_workers=2, multiprocessing_context="fork")
        return len({batch.item() for _ in range(2) for batch in loader})

    assert distinct_draws() == 4
    assert workspace.run("fix", "--unsafe-fixes", *CODES).exit_code == 0
    assert distinct_draws() == 16


def test_methods_that_draw_share_one_reseeding(workspace):
    program = """
        class Noisy(Dataset):
            def __init__(self):
                self.rng = np.random.default_rng()
            def __len__(self):
                return 8
            def shift(self):
                return self.rng.random()
            def scale(self):
                return self.rng.random()
            def __getitem__(self, index):
                return self.shift() * self.scale()
        loader = DataLoader(Noisy(), num_workers=2, multiprocessing_context="fork")
    """
    path = workspace.write("main.py", HEADER + dedent(program))
    assert workspace.run("fix", *CODES).exit_code == 0
    assert path.read_text().count("get_worker_info()") == 1
    loader = runpy.run_path(str(path))["loader"]
    assert len({batch.item() for _ in range(2) for batch in loader}) == 16
