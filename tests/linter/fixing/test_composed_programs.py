"""Programs are composed of a bug and its ordinary neighbours, and run before and after a plain fix.

Each prints `name value` lines. Those named `own` show the bug, and no others may change.
"""

import json
import os
import random
from collections import defaultdict
from textwrap import dedent, indent

import pytest

pytest.importorskip("torch")

SKELETON = """\
import itertools
import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset

class Rows({base}):
    def __init__(self):
        self.x = torch.arange(16.0).unsqueeze(1)
        self.width = 1
{init}
{methods}

def seed_worker(worker):
    np.random.seed(7 + worker)

def main(first):
    torch.manual_seed(0)
    model = {model}
    data = Rows()
    loader = DataLoader(data, batch_size=2{options})
{before}
    for epoch in range({start}, 3):
{epoch}
        for {loop}:
{take}
            model(x[:, :1]).sum().backward()
            print("own", {own})
{step}
{after}

main(0)
{again}
"""
TABLE = """
    def __len__(self):
        return len(self.x)
    def __getitem__(self, i):
        {}
        return x, f"{{i}} {{self.width}}"
"""
PLAIN = {
    "base": "Dataset",
    "methods": TABLE.format("x = self.x[i]"),
    "model": "torch.nn.Linear(1, 1)",
    "start": "0",
    "loop": "step, (x, names) in enumerate(loader)",
    "own": "x.flatten().tolist()",
}
PARALLEL = "torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))"
BUGS = {
    "DPL101": {
        "methods": TABLE.format('x = self.x[i].to("meta")'),
        "model": 'torch.nn.Linear(1, 1, device="meta")',
        "own": "len(x)",
        "step": 'print("device", x.device)',
    },
    "DPL201": {
        "init": "self.at = 0",
        "methods": TABLE.format(
            "x = self.x[self.at]\n        self.at = (self.at + 1) % len(self.x)"
        ).replace("{i} ", "row "),
        "options": ", shuffle=True",
    },
    "DPL202": {
        "base": "IterableDataset",
        "methods": """
            def __iter__(self):
                {stream}
                for x in self.x:
                    yield x, f"{{{label}}} {{self.width}}"
                    {advance}
        """,
        "options": ", num_workers=2",
    },
    "DPL205": {"methods": TABLE.format("x = self.x[i]\n        {alias}\n        x *= 2")},
    "DPL301": {
        "init": "self.rng = np.random.default_rng()",
        "methods": TABLE.format("x = self.x[i] + self.rng.random()"),
        "options": ", num_workers=2",
        "own": "(x % 1).flatten().tolist()",
    },
    "DPL302": {
        "methods": TABLE.format("x = self.x[i] + np.random.rand()"),
        "options": ", num_workers=2, worker_init_fn=seed_worker",
    },
    "DPL401": {"model": PARALLEL, "options": ", shuffle=True"},
    "DPL402": {"model": PARALLEL, "options": ", sampler=DistributedSampler(data)"},
    "DPL504": {
        "options": ", shuffle=True",
        "before": "batches = itertools.cycle(loader)",
        "loop": "step in range(8)",
        "take": "x, names = next(batches)",
    },
    "DPL505": {
        "options": ", drop_last=True",
        "loop": "step in range(8)",
        "take": "x, names = next(iter(loader))",
    },
}
ON_RANKS = ("DPL401", "DPL402")
RANK = "(dist.get_rank() if dist.is_initialized() else 0)"

# Each with the bugs whose own harm it would print.
NEIGHBOURS = {
    "logging": (
        {"step": 'if step % 4 == 0:\n    print("own", "step", step, len(x))'},
        (),
    ),
    "a mean over the dataset": (
        {"epoch": "total = 0", "step": "total += len(x)", "after": 'print("mean", total / 16)'},
        ("DPL202",),
    ),
    "a second loader": (
        {
            "after": "ordered = DataLoader(loader.dataset, batch_size=4)\n"
            'print("second", [(len(rows), rows.device) for rows, _ in ordered])'
        },
        (),
    ),
    "an alias": (
        {
            "before": "also = {'train': loader}",
            "after": 'print("batches", len(list(also["train"])))',
        },
        ("DPL202",),
    ),
    "an export on rank 0": (
        {"after": f'if {RANK} == 0:\n    print("export", sum(len(rows) for rows, _ in loader))'},
        ("DPL202",),
    ),
    "a peek on rank 0": (
        {"before": f'if {RANK} == 0:\n    print("peek", len(next(iter(loader))))'},
        (),
    ),
    "a cache by position": (
        {
            "before": "cached = [batch[1] for batch in loader]",
            "step": 'print("aligned", cached[step] == names)',
        },
        ("DPL401", "DPL504", "DPL505"),
    ),
    "a later change": (
        {"epoch": "data.width = epoch", "step": 'print("width", epoch, names[0].split()[1])'},
        (),
    ),
    "a resume": (
        {
            "start": "first",
            "epoch": "torch.manual_seed(epoch)\norder = []",
            "step": "order += names",
            "after": "return order",
            "again": 'print("resumes", main(2) == main(0))',
        },
        ("DPL504",),
    ),
    "an evaluation": (
        {
            "before": "held_out = DataLoader(data, 4, num_workers=1, worker_init_fn=seed_worker)",
            "after": "with torch.no_grad():\n"
            "    runs = {str([rows for rows, _ in held_out]) for _ in range(2)}\n"
            'print("validations", len(runs))',
        },
        (),
    ),
    "labels by a counter": (
        {
            "stream": "n = 0",
            "label": "n",
            "advance": "n += 1",
            "step": 'print("labels", [int(each.split()[0]) for each in names] == x[:, 0].tolist())',
        },
        tuple(code for code in BUGS if code != "DPL202"),
    ),
    "a view taken earlier": (
        {"alias": "view = x[:]", "step": 'print("view", x.sum().item() if epoch == 0 else 0)'},
        tuple(code for code in BUGS if code != "DPL205"),
    ),
}
DEPTHS = {"methods": 1, "before": 1, "after": 1, "init": 2, "epoch": 2, "take": 3, "step": 3}
RUNNER = """
import contextlib, datetime, io, json, os, runpy, sys
import torch, torch.distributed as dist
move = torch.Tensor.to
def counted_move(tensor, *arguments, **options):
    if not tensor.is_meta and "meta" in map(str, arguments):
        print("own transfer")
    return move(tensor, *arguments, **options)
torch.Tensor.to = counted_move
if "RANK" in os.environ:
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=100))
printed = {}
for path in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        runpy.run_path(path)
    printed[path] = out.getvalue().splitlines()
with open(f"printed{os.environ.get('RANK', 0)}.json", "w") as file:
    json.dump(printed, file)
"""


def compose(code, neighbours):
    parts = defaultdict(str, PLAIN | BUGS[code])
    for name in neighbours:
        for slot, text in NEIGHBOURS[name][0].items():
            parts[slot] = f"{parts[slot]}\n{text}" if slot in DEPTHS else text
    inner = {slot: parts[slot] for slot in ("stream", "advance", "alias")}
    methods = parts["methods"].replace("{label}", parts["label"] or "int(x)")
    for slot, text in inner.items():
        methods = methods.replace(f"{{{slot}}}", text)
    parts["methods"] = methods.replace("{{", "{").replace("}}", "}")
    if parts["alias"]:
        parts["methods"] = parts["methods"].replace("return x,", "return view,")
    for slot, depth in DEPTHS.items():
        parts[slot] = indent(dedent(parts[slot]).strip("\n"), "    " * depth)
    return SKELETON.format_map(parts)


def programs(seed):
    """Each bug alone, with each neighbour, and with a few of them drawn together."""
    rng = random.Random(seed)
    for code in BUGS:
        fitting = [name for name, (_, unfit) in NEIGHBOURS.items() if code not in unfit]
        groups = [[], *([name] for name in fitting), *(rng.sample(fitting, 3) for _ in range(2))]
        for number, group in enumerate(groups):
            yield f"{code}_{number}.py", compose(code, sorted(group, key="a resume".__eq__))


def outputs(run_job, folder, names):
    """The lines that each program printed on each rank."""
    printed = defaultdict(list)
    for ranks in (1, 2):
        chosen = [name for name in names if (name[:6] in ON_RANKS) == (ranks == 2)]
        run_job(folder.parent / "runner.py", *chosen, ranks=ranks, folder=folder)
        for rank in range(ranks):
            for name, lines in json.loads((folder / f"printed{rank}.json").read_text()).items():
                printed[name] += (f"{line} on {rank}" for line in lines)
    return printed


def test_a_plain_fix_changes_only_the_number_of_its_bug(workspace, run_job):
    texts = dict(programs(seed=int(os.environ.get("DPLINT_TEST_SEED", "0"))))
    for name, text in texts.items():
        workspace.write(f"fixed/{name}", text)
        workspace.write(f"given/{name}", text)
    workspace.write("runner.py", RUNNER)
    workspace.write("fixed/dplint.toml", "")
    workspace.run("fix", "fixed", "--ignore", "DPL204")
    root = workspace.root
    changed = [name for name, text in texts.items() if (root / "fixed" / name).read_text() != text]
    assert {f"{code}_{number}.py" for code in BUGS for number in (0, 1)} <= {*changed}
    assert len(changed) < len(texts)

    before, after = (outputs(run_job, root / each, changed) for each in ("given", "fixed"))
    for name in changed:
        own = [[line for line in side[name] if line.startswith("own")] for side in (before, after)]
        rest = [{*side[name]} - {*lines} for side, lines in zip((before, after), own, strict=True)]
        assert rest[0] == rest[1], texts[name]
        assert len({(len(lines), len({*lines})) for lines in own}) == 2, texts[name]
