"""Each case is a program with `«before|after»` where the fix changes it."""

import re
from textwrap import dedent

import pytest

TORCH = "from torch.utils.data import *\n"
SAMPLER = "sampler = DistributedSampler(data) if args.distributed else None\n"
SCORE = """
def score(loader):
    correct = sum(model(batch) for batch in loader)
    return correct / len({})
score(DataLoader(data, sampler=SubsetRandomSampler(rows)))
"""

SAFE = {
    "shuffle": SAMPLER + "DataLoader(data, shuffle=«True|sampler is None», sampler=sampler)",
    "by position": SAMPLER + "DataLoader(data, 8, «True|sampler is None», sampler)",
    "a test stays": SAMPLER
    + "DataLoader(data, 8, «mode == 'train'|(mode == 'train') and sampler is None», sampler)",
    "always a sampler": "DataLoader(data, shuffle=«True|False», sampler=RandomSampler(data))",
    "workers": """
        DataLoader(
            data,
            num_workers=args.n // 2,
            persistent_workers=«True|(args.n // 2) > 0»,  # faster epochs
            prefetch_factor=«4|4 if (args.n // 2) > 0 else None»,
        )
    """,
    "in a dict": """
        options = {"num_workers": args.n, "timeout": «60|60 if args.n > 0 else 0»}
        DataLoader(a, **options), DataLoader(b, **options)
    """,
    "the sampler's length": SCORE.format("loader.«dataset|sampler»")
    + "score(DataLoader(TensorDataset(x)))",
    "the dataset's own name": """
        data = TensorDataset(x)
        loader = DataLoader(data, sampler=SubsetRandomSampler(rows))
        sum(model(batch) for batch in loader) / len(«data|loader.sampler»)
    """,
}
UNSAFE = {
    "the last batch": "val_loader = DataLoader(data, 8, drop_last=«True|False»)",
    "in the branch for testing": """
        def provide(flag):
            if flag == "test":
                drop_last = «True|False»
            else:
                drop_last = True
            return DataLoader(data, 8, drop_last=drop_last)
        train_loader = provide("train")
        test_loader = provide("test")
    """,
    "a choice that is left with one side": """
        def provide(split):
            return DataLoader(data, 8, drop_last=«True if split == 1 else False|False»)
        val_loader = provide(1)
    """,
    "a flag that turns shuffling off": """
        def provide(data, validation=False):
            return DataLoader(data, 8, shuffle=not validation, drop_last=«True|not validation»)
        train_loader = provide(a)
        val_loader = provide(b, validation=True)
    """,
    "validation shares the branch of training": """
        def provide(flag):
            if flag == "test":
                drop_last = «True|False»
            else:
                drop_last = «True|flag == "train"»
            return DataLoader(data, 8, drop_last=drop_last)
        train_loader = provide("train")
        val_loader = provide("val")
        test_loader = provide("test")
    """,
    "a loop over the splits": """
        loaders = {
            x: DataLoader(data[x], 8, shuffle=x == "train", drop_last=«True|x == "train"»)
            for x in ["train", "val"]
        }
    """,
    "a dict for each branch": """
        if args.train:
            options = dict(num_workers=args.n, persistent_workers=«True|args.n > 0»)
        else:
            options = dict(num_workers=0)
        DataLoader(data, **options)
    """,
    "an unknown loader": SCORE.format("loader.«dataset|sampler»") + "score(other)",
}
DECLINED = {
    "a stream must order": "DataLoader(ChainDataset(parts), shuffle=True)",
    "cannot be told": "DataLoader(data, 8, batch_sampler=BatchSampler(order, 8, False))",
    "for you to choose": "DataLoader(data, persistent_workers=True)",
    "computed twice": """
        def pick():
            return RandomSampler(data) if args.random else None
        DataLoader(data, shuffle=True, sampler=pick())
    """,
    "not written side by side": """
        options = dict(shuffle=True)
        DataLoader(data, sampler=RandomSampler(data), **options)
    """,
    "not for evaluation": """
        options = dict(batch_size=8, drop_last=True)
        train_loader = DataLoader(a, **options)
        val_loader = DataLoader(b, **options)
    """,
    "also serves a loader": """
        def provide(data):
            return DataLoader(data, 8, shuffle=args.shuffle, drop_last=True)
        train_loader = provide(a)
        val_loader = provide(b)
    """,
    "not a plain `True`": "val_loader = DataLoader(data, 8, drop_last=args.compile)",
    "may repeat others": "val = DataLoader(a, sampler=DistributedSampler(a, drop_last=True))",
    "split by rank": SCORE.format("loader.dataset")
    + "score(DataLoader(data, sampler=DistributedSampler(data)))",
}


def version(case, side):
    return TORCH + re.sub(r"«(.*?)\|(.*?)»", lambda found: found[side], dedent(case)) + "\n"


def fix(workspace, *flags):
    return workspace.run("fix", "--select", "DPL6", "--output-format", "concise", *flags)


@pytest.mark.parametrize("name", SAFE)
def test_safe(workspace, name):
    path = workspace.write("main.py", version(SAFE[name], 1))
    result = fix(workspace)
    assert (path.read_text(), result.exit_code) == (version(SAFE[name], 2), 0), result.output


@pytest.mark.parametrize("name", UNSAFE)
def test_unsafe(workspace, name):
    path = workspace.write("main.py", version(UNSAFE[name], 1))
    assert fix(workspace).exit_code == 1
    assert path.read_text() == version(UNSAFE[name], 1)
    result = fix(workspace, "--unsafe-fixes")
    assert (path.read_text(), result.exit_code) == (version(UNSAFE[name], 2), 0), result.output


@pytest.mark.parametrize("reason", DECLINED)
def test_declined(workspace, reason):
    path = workspace.write("main.py", version(DECLINED[reason], 1))
    result = fix(workspace, "--unsafe-fixes")
    assert (path.read_text(), result.exit_code) == (version(DECLINED[reason], 1), 1)
    assert reason in result.stdout
