"""A whole training script gets safe fixes, until it does something not known to be harmless.

A case replaces a text of the script, and gives words of the assumption that the fix then names.
"""

from pathlib import Path

import pytest

SCRIPT = """\
import argparse, itertools, logging, os, time
import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset, DistributedSampler
from tqdm import tqdm
HELD = 0
#top
class Rows(Dataset):
    def __init__(self):
        self.x, self.y = torch.rand(64, 8), torch.randint(4, (64,))
        #init
    def __len__(self):
        return len(self.x)
    def __getitem__(self, i):
        return self.x[i], self.y[i]
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.1))
        self.head = nn.Linear(16, 4)
    def forward(self, x):
        #forward
        return self.head(F.relu(self.body(x.view(x.size(0), -1))))
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    began = time.time()
    torch.manual_seed(0)
    data, model = Rows(), Net().to(device)
    #wrap
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    criterion = nn.CrossEntropyLoss()
    loader = DataLoader(data, batch_size=8, shuffle=True)
    #before
    for epoch in range(args.epochs):
        total = hits = seen = 0
        #epoch
        for step, (x, y) in enumerate(tqdm(loader)):
            x, y = x.to(device), y.to(device)
            optimizer.zero_grad()
            out = model(x)
            loss = criterion(out, y)
            loss.backward()
            optimizer.step()
            total += loss.item()
            hits += (out.argmax(1) == y).sum().item()
            seen += len(y)
            #step
            if step % 10 == 0:
                print(f"{epoch} {step} {loss.item():.3f}")
        print(total / len(loader), hits / seen)
    os.makedirs("runs", exist_ok=True)
    torch.save(model.state_dict(), os.path.join("runs", "model.pt"))
    logging.getLogger(__name__).info("took %.1f s", time.time() - began)
    #after
if __name__ == "__main__":
    main()
"""
PARALLEL = ("#wrap", 'dist.init_process_group("gloo")\n    model = DDP(model)')
NOISY = ("self.x[i],", "self.x[i] + self.rng.normal(),")
BUGS = {
    "DPL201": [
        ("#init", "self.at = -1\n        #init"),
        (
            "return self.x[i], self.y[i]",
            "self.at += 1\n        return self.x[self.at], self.y[self.at]",
        ),
    ],
    "DPL205": [("return self.x[i],", "x = self.x[i]\n        x /= 2\n        return x,")],
    "DPL301": [
        ("#init", "self.rng = np.random.default_rng()"),
        NOISY,
        ("shuffle=True", "num_workers=2"),
    ],
    "DPL302": [("#epoch", "torch.manual_seed(1)")],
    "DPL401": [PARALLEL],
    "DPL402": [PARALLEL, ("shuffle=True", "sampler=DistributedSampler(data)")],
    "DPL403": [
        PARALLEL,
        ("shuffle=True", "sampler=DistributedSampler(data, seed=dist.get_rank())"),
    ],
    "DPL504": [("enumerate(tqdm(loader))", "zip(range(9), itertools.cycle(loader))")],
    "DPL505": [
        (
            "step, (x, y) in enumerate(tqdm(loader)):",
            "step in range(9):\n            x, y = next(iter(loader))",
        ),
        ("shuffle=True", "shuffle=True, drop_last=True"),
    ],
    "DPL506": [
        ("#before", "batches = enumerate(loader)\n    #before"),
        ("in enumerate(tqdm(loader))", "in batches"),
    ],
    "DPL604": [
        ("shuffle=True", "sampler=torch.utils.data.SubsetRandomSampler(range(20))"),
        ("hits / seen", "hits / len(loader.dataset)"),
    ],
}
BY_PLACE, UNKNOWN_WORD, HIDDEN = "by their place", "as they are now", "brings in no code"
FACT, RUNS = "report a fact about the samples", "need not get the same batches"
SLICED = "itertools.islice(itertools.cycle(loader), {})"
PREVIEW = "next(iter(DataLoader(range(2))))"
HELPER = "def seed_all(seed):\n        torch.manual_seed(seed)\n        {}"
NEIGHBOURS = [
    # What is shown of a batch
    ("DPL401", "seen += len(y)", "seen += (y > 0).sum().item()", FACT),
    ("DPL201", "#step", "print(x.mean().item())", FACT),
    ("DPL201", "#step", "print(out.argmax(1).tolist())", FACT),
    ("DPL201", "#step", "print(out)", FACT),
    ("DPL402", "#step", "print(sum(y.tolist()))", FACT),
    ("DPL402", "#step", "if dist.get_rank() == 0: print(y.tolist())", FACT),
    ("DPL505", "optimizer.step()", "", FACT),
    ("DPL401", "seen += len(y)", "for label in y.tolist(): seen += label", FACT),
    ("DPL201", "#step", "part = 0; part += x.sum().item(); print(part)", FACT),
    ("DPL402", "optimizer.step()", "if args.learn: optimizer.step()", FACT),
    ("DPL504", "itertools.cycle(loader)", SLICED.format("0, None, 2"), "pick the same samples"),
    ("DPL506", "print(total /", "model(data.x).sum().backward(); print(total /", "no gradients"),
    ("DPL401", "#before", "layers = nn.Sequential(); layers.append(nn.ReLU())", UNKNOWN_WORD),
    ("DPL205", "#after", "torch.save({'rows': data}, 'rows.pt')", UNKNOWN_WORD),
    ("DPL401", "#before", f"if dist.get_rank() == 0: {PREVIEW}", "other data than the rest"),
    ("DPL402", "criterion(out, y)", "(out - 1).sum().abs().mean()", BY_PLACE),
    # What a number stands for
    ("DPL401", "batch_size=8", "batch_size=len(data)", "fewer samples than `len(data)`"),
    # Loops that are no epochs
    ("DPL402", "#epoch", "optimizer = [optimizer, optimizer][epoch]", RUNS),
    ("DPL504", "print(total /", "if epoch: optimizer.step()\n        print(total /", "two passes"),
    ("DPL402", "range(args.epochs)", "(0.1, 0.2)", RUNS),
    ("DPL402", "#epoch", "optimizer = torch.optim.SGD(model.parameters(), lr=epoch)", RUNS),
    ("DPL505", "step in range(9)", "step in [1, 2]", RUNS),
    ("DPL301", "#step", "if epoch == 0: seen += len(y)", "compare two passes"),
    # What a step does with its batch
    ("DPL402", "#step", "print((out @ out.t()).sum())", BY_PLACE),
    ("DPL402", "#step", "first, second = x", BY_PLACE),
    ("DPL402", "#step", "x[0].sum().backward()", BY_PLACE),
    ("DPL402", "#step", "(out - out.mean(0)).sum().backward()", BY_PLACE),
    ("DPL402", "#step", "(out - out.mean()).sum().backward()", "`out.mean()` does not belong"),
    ("DPL402", "#step", "F.softmax(y, dim=-1)", BY_PLACE),
    (
        "DPL402",
        "#step",
        "print(sum(y.tolist()[::2]))\n            z = y.tolist()[0]",
        "same places",
    ),
    ("DPL402", "#step", "loss = criterion(out, last); last = y", "same places"),
    ("DPL402", "#step", "(loss * step).backward()", "`step` does not belong"),
    ("DPL402", "#forward", "x = x.view(-1, 16)", BY_PLACE),
    ("DPL402", "#forward", "self.calls = 1", BY_PLACE),
    ("DPL201", "#forward", "self.state = x; x = x + self.state", "same places"),
    ("DPL201", "loss.backward()", "", "may come in another order"),
    ("DPL401", "seen += len(y)", "seen += 8", "shorter than `8`"),
    ("DPL402", "    main()", "    main()\n    main()", "need not get the same batches"),
    ("DPL402", "#step", "((out.sum() - y.sum()) ** 2).backward()", BY_PLACE),
    ("DPL402", "#step", "total = total * 31 + y.sum()", "same places"),
    ("DPL402", "#step", "total += step * y.sum()", "`step` does not belong"),
    ("DPL402", "#step", "memo = args.memo; memo['last'] = y.sum()", "same places"),
    ("DPL401", "#step", "w = 0 if dist.get_rank() else 1; loss * w", "`w` does not belong"),
    ("DPL402", "#step", "if time.time() - began > 9: print(step)", UNKNOWN_WORD),
    ("DPL401", "manual_seed(0)", "manual_seed(int(began))", "is the same on all ranks"),
    ("DPL402", "manual_seed(0)", "manual_seed(int(began))", UNKNOWN_WORD),
    # Branches by position
    ("DPL402", "#step", "if step < 3: optimizer.step()", "by a batch's position"),
    ("DPL402", "#step", "if step == 0: print(loss.item())", "by a batch's position"),
    ("DPL504", "#step", "if step % 8: criterion(out, y).backward()", "by a batch's position"),
    ("DPL302", "#step", "z = x\n            if step > 5: model(z)", "by a batch's position"),
    ("DPL401", "#step", "if step % 6 == 5: print(model(data.x))", "samples in a pass"),
    (
        "DPL401",
        "#step",
        "def log_model(): torch.save(model.state_dict(), 'm')\n"
        "            if step % 6 == 5: log_model()",
        "samples in a pass",
    ),
    # Rows that are stored side by side
    ("DPL201", "torch.rand(64, 8)", "torch.arange(64.0)", "side by side"),
    ("DPL201", "#step", "(out.unsqueeze(1) - out).sum().backward()", "side by side"),
    ("DPL201", "batch_size=8", "batch_size=1", "number of a stored row"),
    ("DPL401", ", shuffle=True", "", "side by side"),
    ("DPL201", "nn.Linear(8, 16)", "nn.Conv1d(8, 16, 1)", "side by side"),
    ("DPL201", "self.x[self.at],", "self.x[self.at][0],", "side by side"),
    # Totals
    ("DPL401", "loss.backward()", "(loss / len(data)).backward()", "shorter than `len(data)`"),
    ("DPL604", "total = hits = seen = 0", "total = seen = 0; hits = 40", "make up for"),
    ("DPL604", "range(20)", "range(HELD)", "some samples to divide by"),
    ("DPL604", "#step", "print(len(loader.dataset) - hits)", "count the whole dataset"),
    ("DPL401", "hits / seen", "'{} of {}'.format(hits, len(data))", "number of samples in a pass"),
    ("DPL401", "#step", "n = len(data); print(hits, n)", "number of samples in a pass"),
    ("DPL604", "batch_size=8", "batch_size=8, drop_last=True", "`drop_last` leaves out none"),
    ("DPL604", "#step", "if step == 1: break", "`step == 1` leaves out none"),
    # Samples
    ("DPL504", "return self.x[i],", "x = self.x[i].float(); x /= 2; return x,", "`x /= 2`"),
    ("DPL506", "return self.x[i],", "x = self.x[i]; z = x; z -= 1; return x,", "`z -= 1`"),
    ("DPL506", "self.x[i],", "torch.as_tensor(self.x[i]).div_(2),", "later samples do not"),
    ("DPL205", "#init", "a = self.y; self.x = a.float(); self.y = a.float()", "see the change"),
    ("DPL201", "torch.rand(64, 8)", "[torch.rand(n // 8) for n in range(64)]", "the same shape"),
    ("DPL402", "self.x[i],", "self.x[i][: self.y[i]],", "the same shape"),
    ("DPL402", "batch_size=8", "batch_size=8, collate_fn=torch.stack", BY_PLACE),
    ("DPL201", "#before", "torch.utils.data.random_split(data, [8, 56])", "their true index"),
    ("DPL201", "#before", "other = DataLoader(data)", "where another loader stopped"),
    ("DPL205", "x /= 2", "x ^= 1", "from read to read"),
    ("DPL205", "return x,", "return x * torch.randn(8),", "from read to read"),
    ("DPL504", "self.y[i]", "float(nn.Linear(8, 1)(self.x[i]))", "whenever it runs"),
    ("DPL505", "shuffle=True, ", "", "overfit its first batch"),
    ("DPL205", "torch.rand(64, 8)", "list(torch.rand(64, 8))", "has no other name"),
    ("DPL506", "enumerate(loader)", "enumerate(map(tuple, loader))", "the same data again"),
    ("DPL506", "nn.Dropout(0.1)", "nn.Dropout(0.1, inplace=True)", UNKNOWN_WORD),
    # Random numbers
    ("DPL301", "criterion(out, y)", "criterion(out, x[:, :4])", "as a label is"),
    ("DPL302", "manual_seed(1)", "manual_seed(0xFFFFFFFF)", "as a seed must be"),
    ("DPL301", "self.y[i]", "self.rng.integers(4)", "as a label is"),
    ("DPL301", "self.y[i]", "self.y[i] + self.rng.normal()", "as a label is"),
    ("DPL301", "(x, y) in", "(y, x) in", "as a label is"),
    ("DPL504", "self.x[i],", "torch.randn(8),", "as a label is"),
    ("DPL302", *PARALLEL, "the ranks need not draw the same"),
    ("DPL302", "manual_seed(1)", "manual_seed(args.epochs)", "no text from outside"),
    ("DPL504", "#after", "print(torch.rand(1))", "other random numbers"),
    ("DPL401", "#before", "other = DataLoader(range(8), shuffle=True)", "other random numbers"),
    ("DPL302", "total = hits", "print(model(data.x)); total = hits", "same dropout"),
    ("DPL301", "#epoch", "torch.manual_seed(1)", "not meant to decide"),
    # Ranks
    ("DPL401", "#init", "self.words = list(set('ab'))", "same order on all ranks"),
    ("DPL402", "#step", "nn.Embedding(64, 2)(y).sum().backward()", "kept alike on all ranks"),
    ("DPL403", "model = DDP(model)", "", "kept alike on all ranks"),
    ("DPL401", "torch.rand(64, 8)", "torch.full((64, 8), int(os.environ['ME']))", "of its own"),
    ("DPL402", "Sampler(data)", "Sampler(data, 4 * dist.get_world_size())", "no share is left out"),
    ("DPL403", "#epoch", "loader.sampler.set_epoch(epoch + dist.get_rank())", "same on all ranks"),
    ("DPL403", "#epoch", "loader.sampler.set_epoch(data.epoch)", "same on all ranks"),
    ("DPL504", "shuffle=True", "sampler=DistributedSampler(data, 8, 1)", "kept alike on all ranks"),
    ("DPL505", "shuffle=True", "sampler=DistributedSampler(data, 8, 1)", "kept alike on all ranks"),
    (
        "DPL403",
        "Sampler(data, ",
        "Sampler(data, dist.get_world_size(), int(os.environ['LOCAL_RANK']), ",
        "a share of its own",
    ),
    ("DPL402", "Sampler(data)", "Sampler(data, dist.get_world_size(HELD))", "no share is left out"),
    ("DPL402", "#after", "print(y.sum().item())", "same places"),
    # Words and decisions
    ("DPL402", "nn.ReLU()", "nn.BatchNorm1d(16)", UNKNOWN_WORD),
    ("DPL402", "nn.ReLU()", "nn.Softmax(0)", UNKNOWN_WORD),
    ("DPL402", "CrossEntropyLoss()", "CrossEntropyLoss(reduction='none')", UNKNOWN_WORD),
    ("DPL402", "#before", "model.register_forward_hook(print)", UNKNOWN_WORD),
    ("DPL402", "#after", "assert model(data.x).sum() > 0", UNKNOWN_WORD),
    ("DPL402", "#after", "print([each.sum() for each in model.parameters()])", UNKNOWN_WORD),
    ("DPL205", "#after", "try: main()\n    except ValueError: pass", UNKNOWN_WORD),
    # Code out of sight
    ("DPL402", "#top", "import importlib", HIDDEN),
    ("DPL402", "#top", "def record(f): return f\n@record\ndef other(): pass", HIDDEN),
    ("DPL402", "#top", "class Base:\n    def __init_subclass__(cls): pass", HIDDEN),
    ("DPL402", "#before", "getattr(nn, args.layer)", "`getattr(nn, args.layer)`"),
    ("DPL402", "#before", "Net.forward = print", HIDDEN),
    ("DPL402", "#before", "sizes = vars(args)", HIDDEN),
]


def script(code, *more):
    text = SCRIPT
    for old, new in (*BUGS[code], *more):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def fix_of(workspace, code):
    return workspace.findings("--select", code, "train.py")[0]["fix"]


@pytest.mark.parametrize("code", BUGS)
def test_the_script_gets_a_safe_fix(workspace, code):
    workspace.write("train.py", script(code))
    fix = fix_of(workspace, code)
    assert fix["applicability"] == "safe", fix["message"]


@pytest.mark.parametrize(("code", "old", "new", "words"), NEIGHBOURS)
def test_a_neighbour_is_named(workspace, code, old, new, words):
    workspace.write("train.py", script(code, (old, new)))
    fix = fix_of(workspace, code)
    assert fix["applicability"] == "unsafe"
    assert words in fix["message"]


@pytest.mark.parametrize(
    ("start", "step", "end"),
    [
        ("whole = 0", "whole += loss.item()", "whole /= len(loader)"),
        ("whole = []", "whole.append(loss.item())", "print(sum(whole) / len(data))"),
        ("whole = 0", "whole += (out.argmax(1) == y).sum()", "print(f'{whole}/{len(data)}')"),
    ],
)
def test_a_total_of_all_epochs_that_counts_on_one_pass(workspace, start, step, end):
    edits = [("#before", start), ("#step", step)]
    workspace.write("train.py", script("DPL506", *edits, ("#after", "print(whole)")))
    assert fix_of(workspace, "DPL506")["applicability"] == "safe"
    workspace.write("train.py", script("DPL506", *edits, ("#after", end)))
    assert "does not count on a single pass" in fix_of(workspace, "DPL506")["message"]


@pytest.mark.parametrize(("code", "number"), [("DPL401", "fewer"), ("DPL506", "more")])
def test_one_update_for_a_whole_pass(workspace, code, number):
    moved = [("optimizer.step()", ""), ("print(total /", "optimizer.step(); print(total /")]
    workspace.write("train.py", script(code, *moved))
    assert f"gradients of {number} batches" in fix_of(workspace, code)["message"]


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("DPL403", "#epoch", "loader.sampler.set_epoch(epoch + 1)"),
        ("DPL402", "Sampler(data)", "Sampler(data, dist.get_world_size(), dist.get_rank())"),
        ("DPL401", "print(total /", "print(f'{epoch}/{args.epochs}', dist.get_rank(), total /"),
        ("DPL402", "#step", "print(y.tolist())"),
        *((code, "#after", "print(f'{loss.item():.3f}')") for code in ("DPL201", "DPL401")),
        ("DPL402", "print(total /", "print(float(loss), total /"),
        ("DPL403", "Sampler(data, ", "Sampler(data, dist.get_world_size(), dist.get_rank(), "),
        ("DPL401", "range(args.epochs)", "range(1, args.epochs + 1)"),
        ("DPL401", "hits / seen", "f'{100 * hits / seen:.1f}%'"),
        ("DPL506", "nn.ReLU()", "nn.ReLU(inplace=True)"),
        ("DPL401", "tqdm(loader)", "tqdm(loader, total=len(loader))"),
        ("DPL402", "range(args.epochs)", "range(1, args.epochs + 1)"),
        ("DPL201", "seen += len(y)", "seen += y.sum().item()"),
        ("DPL604", "print(total /", "print(hits, len(loader.dataset), total /"),
        ("DPL504", "return self.x[i],", "x = self.x[i].clone(); x /= 2; return x,"),
    ],
)
def test_a_harmless_neighbour(workspace, code, old, new):
    workspace.write("train.py", script(code, (old, new)))
    fix = fix_of(workspace, code)
    assert fix["applicability"] == "safe", fix["message"]


def test_losses_may_be_listed_for_their_mean(workspace):
    edits = [("#epoch", "losses = []"), ("#step", "losses.append(loss.item())")]
    edits.append(("total / len(loader)", "sum(losses) / len(losses)"))
    workspace.write("train.py", script("DPL401", *edits))
    assert fix_of(workspace, "DPL401")["applicability"] == "safe"


def test_many_assumptions_are_cut_short_but_in_json(workspace):
    step = "first, second = x; print(hits / 64, torch.rand(1)); seen += 8"
    step += "\n            if step == 3: break"
    workspace.write("train.py", script("DPL401", ("#step", step)))
    count = fix_of(workspace, "DPL401")["message"].count("This assumes that")
    assert count > 3
    for flags in ([], ["--unsafe-fixes"]):
        shown = " ".join(workspace.run("fix", "--select", "DPL401", *flags).stdout.split())
        assert f"{count - 2} more conditions hold" in shown
    assert shown.count("This assumes that") == 3


@pytest.mark.parametrize(
    ("code", "edits", "words"),
    [
        (
            "DPL401",
            [
                ("#before", "counts = torch.zeros(4)"),
                ("#step", "counts[y] += 1"),
                ("#after", "print(counts, counts.sum())"),
            ],
            "may hold only this rank's samples",
        ),
        (
            "DPL504",
            [
                ("#before", "losses = []"),
                ("#step", "losses.append(loss.item())"),
                ("#after", "print(losses[:2], losses[16:18])"),
            ],
            "same places",
        ),
        (
            "DPL504",
            [("#before", "fixed = nn.Linear(8, 4)"), ("#step", "print(criterion(fixed(x), y))")],
            FACT,
        ),
        (
            "DPL504",
            [
                ("#before", "batches = itertools.cycle(loader)"),
                ("step, (x, y) in zip(range(9), itertools.cycle(loader))", "step in range(9)"),
                ("x, y = x.to(device), y.to(device)", "x, y = next(batches)"),
                ("#step", "x, y = next(batches)"),
            ],
            "may swap batches",
        ),
        (
            "DPL201",
            [
                ("#before", "steps = 0"),
                ("#step", "steps += 1\n            if steps % 2 == 0: break"),
            ],
            "pick the same samples",
        ),
        (
            "DPL302",
            [
                ("#before", HELPER.format("return f'{seed}.pt'")),
                ("torch.manual_seed(1)", "torch.save(model.state_dict(), seed_all(1))"),
            ],
            "may get another seed too",
        ),
        (
            "DPL401",
            [("torch.rand(64, 8)", "torch.arange(64.0)"), ("x.view(x.size(0), -1)", "x")],
            "for one row",
        ),
        (
            "DPL401",
            [("#top", "def mean(total): return total / 8"), ("#step", "mean(loss).backward()")],
            "shorter than `8`",
        ),
        (
            "DPL505",
            [
                ("shuffle=True, ", ""),
                ("#before", "data.loader = loader\n    def renew(): data.loader = loader"),
                ("#epoch", "renew()"),
                ("iter(loader)", "iter(data.loader)"),
            ],
            "may begin at the first batch",
        ),
    ],
)
def test_neighbours_in_several_places_are_named(workspace, code, edits, words):
    workspace.write("train.py", script(code, *edits))
    assert words in fix_of(workspace, code)["message"]


def test_long_code_is_quoted_up_to_a_whole_argument(workspace):
    call = "np.interp(x, left=(optimizer, 'a, b'), right=model, period_of_all=optimizer)"
    workspace.write("train.py", script("DPL402", ("#step", call)))
    quote = "`np.interp(x, left=(optimizer, 'a, b'), right=model, ...)`"
    assert quote in fix_of(workspace, "DPL402")["message"]


SPLIT = """\
import torch
class Rows(torch.utils.data.Dataset):
    def __init__(self):
        self.x, self.transform = torch.arange(8), None
    def __len__(self):
        return 8
    def __getitem__(self, i):
        return self.transform(self.x[i])
def augment(x):
    {}
def scale(x):
    return x / 255
train, val = torch.utils.data.random_split(Rows(), [6, 2])
train.dataset.transform = augment
val.dataset.transform = scale
"""


@pytest.mark.parametrize(
    ("body", "applicability"),
    [
        ("return 1 - x / 255", "safe"),
        ("return 255 - x", "unsafe"),
        ("return 255 / x", "unsafe"),
        ("return x * 255 / 1", "unsafe"),
        ("return x * x / 255", "unsafe"),
        ("x /= 2; return x", "unsafe"),
        ("return x / 255 + OFFSET", "unsafe"),
        ("x / 255", "unsafe"),
    ],
)
def test_a_transform_that_has_never_run(workspace, body, applicability):
    workspace.write("train.py", SPLIT.format(body))
    assert fix_of(workspace, "DPL603")["applicability"] == applicability


@pytest.mark.parametrize(
    ("sampler", "applicability"),
    [
        ("torch.utils.data.SubsetRandomSampler(range(9))", "safe"),
        ("DistributedSampler(data)", "safe"),
        ("DistributedSampler(data, shuffle=False)", "unsafe"),
        ("list(range(9))", "unsafe"),
    ],
)
def test_shuffling_is_left_only_to_a_sampler_that_shuffles(workspace, sampler, applicability):
    options = f"rows = {sampler}\n    DataLoader(data, shuffle=True, sampler=rows)"
    workspace.write("train.py", SCRIPT.replace("#before", options))
    assert fix_of(workspace, "DPL601")["applicability"] == applicability


@pytest.mark.parametrize(
    ("launcher", "config", "applicability"),
    [
        ("run.py", "", "unsafe"),
        ("tools/run.py", "train.main", "unsafe"),
        ("tools/run.py", "", "safe"),
    ],
)
def test_a_file_that_loads_code_by_name(workspace, launcher, config, applicability):
    workspace.write("train.py", script("DPL402"))
    workspace.write(launcher, "import runpy, sys\nrunpy.run_path(sys.argv[1])\n")
    workspace.write("job.json", f'{{"entry": "{config}"}}')
    assert fix_of(workspace, "DPL402")["applicability"] == applicability


def test_an_option_for_workers_is_switched_off_where_there_are_none(workspace):
    options = "num_workers=0, persistent_workers=True"
    path = workspace.write("train.py", SCRIPT.replace("shuffle=True", options))
    assert workspace.run("fix", "--select", "DPL601").exit_code == 0
    assert "num_workers=0, persistent_workers=False)" in path.read_text()


def test_validation_data_with_a_virtual_length(workspace):
    many = "class Many(torch.utils.data.Dataset):\n    def __len__(self): return 10**8\n"
    many += "    def __getitem__(self, i): return i\nclass Agent"
    text = (Path(__file__).parents[3] / "examples" / "bugs" / "fake_length.py").read_text()
    workspace.write("train.py", text.replace("class Agent", many).replace("[0]", "Many()"))
    assert "`10**8` is the real number" in fix_of(workspace, "DPL503")["message"]


def test_a_search_that_is_cut_short(workspace, monkeypatch):
    monkeypatch.setattr("dplint.semantics.limits.BACKWARD_STEPS", 2)
    workspace.write("train.py", script("DPL301"))
    assert "too many to follow" in fix_of(workspace, "DPL301")["message"]


SHORT_PASS, ON_ALL_RANKS = "present number of samples", "on all ranks"
STORED_ORDER, BUDGET, NO_EFFECT = "side by side", "present length of a pass", "have no effect"
LIST_SEED = "key = [42, worker_id]; np.random.seed(key)"
STREAM = [
    ("Dataset, Dist", "IterableDataset as Dataset, Dist"),
    ("    def __len__(self):\n        return len(self.x)\n", ""),
    (
        "__getitem__(self, i):\n        return",
        "__iter__(self):\n        for i in range(64):\n            yield",
    ),
    ("shuffle=True", "num_workers=2"),
    ("total / len(loader), ", ""),
]
IMAGES = [("torch.rand(64, 8)", "torch.rand(64, 8, 1)"), ("x.view(x.size(0), -1)", "x")]
NOISE = ("self.x[i],", "self.x[i] + torch.randn(8),")


def seeded_by(seed):
    helper = f"def seed_all(seed): torch.manual_seed({seed})"
    return [("torch.manual_seed(1)", "seed_all(1)"), ("#top", helper)]


@pytest.mark.parametrize(
    ("code", "edits", "applicability"),
    [
        ("DPL302", seeded_by("(seed + 1) % 2**32"), "safe"),
        ("DPL302", seeded_by("seed // 1000"), None),
        ("DPL302", [NOISE], "safe"),
        ("DPL402", [NOISE], "safe"),
        ("DPL201", [*IMAGES, ("nn.Linear(8, 16)", "nn.Conv1d(8, 16, 1)")], "safe"),
        ("DPL403", [("seed=", "seed=args.seed + ")], "safe"),
        ("DPL401", [("#top", "os.environ['MASTER_ADDR'] = '127.0.0.1'")], "safe"),
        ("DPL506", [("print(total /", "total = total / seen; print(total, total /")], "safe"),
    ],
)
def test_the_bounds_of_a_plain_shape(workspace, code, edits, applicability):
    workspace.write("train.py", script(code, *edits))
    fix = fix_of(workspace, code)
    assert (fix and fix["applicability"]) == applicability, fix


@pytest.mark.parametrize(
    ("test", "count"), [("y >= 0", 0), ("out.argmax(1) == 0", 1), ("x == y", 1)]
)
def test_a_count_of_some_samples_is_a_share_of_the_dataset(workspace, test, count):
    workspace.write("train.py", script("DPL604", ("out.argmax(1) == y", test)))
    assert len(workspace.findings("--select", "DPL604", "train.py")) == count


ENGINE = """\
import torch
from ignite.engine import Engine
from torch.utils.data import DataLoader, Dataset
class Rows(Dataset):
    def __init__(self):
        self.x, self.y = torch.rand(64, 8), torch.rand(64, 1)
    def __len__(self):
        return len(self.x)
    def __getitem__(self, i):
        return self.x[i], self.y[i]
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
def update(engine, batch):
    x, y = batch
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()
data, trainer = Rows(), Engine(update)
for epoch, size in enumerate([32, 8], start=1):
    trainer.run(DataLoader(data, batch_size=size), max_epochs=epoch)
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", None),
        ("len(self.x)", "10**9", "`10**9` is the real number of samples"),
        ("torch.rand(64, 8)", "model(torch.rand(64, 8))", "no autograd graph"),
        ("return self.x[i]", "self.x[i] /= 2; return self.x[i]", "later samples do not depend"),
        ("self.x[i],", "self.x[i][:i],", "the same shape"),
        ("batch_size=size", "batch_sampler=[[0]] * size", "any number of passes"),
        ("    trainer.run", "    data.x = data.x[:8]\n    trainer.run", "what the loader gives"),
        ("    def __len", "    def set_epoch(self, n): pass\n    def __len", "`Rows.set_epoch`"),
        ("torch.rand(64, 8)", "torch.arange(64.0)", "for one row"),
        ("DataLoader(data, batch_size=size)", "[1] * size", "can take every item"),
    ],
)
def test_the_data_of_an_engine_whose_epochs_become_whole(workspace, old, new, words):
    assert old in ENGINE
    workspace.write("train.py", ENGINE.replace(old, new, 1))
    fix = fix_of(workspace, "DPL501")
    assert words in fix["message"] if words else fix["applicability"] == "safe", fix["message"]


@pytest.mark.parametrize(
    ("code", "edits", "words"),
    [
        # A shorter pass, or a shorter batch
        ("DPL401", [("total / len(loader)", "total / step")], SHORT_PASS),
        ("DPL401", [("#step", "if step % 3 == 2: print(total); seen = 0")], SHORT_PASS),
        ("DPL401", [("#after", "if seen != 64: print('samples are missing')")], SHORT_PASS),
        ("DPL401", [("tqdm(loader)", "tqdm(loader, total=len(data) // 8)")], SHORT_PASS),
        ("DPL401", [("#step", "print(y.tolist()[3])")], "shorter than `y.tolist()[3]`"),
        ("DPL401", [("#step", "print(loss.item() / (len(y) - 1))")], "`(len(y) - 1)`"),
        ("DPL401", [("nn.ReLU()", "nn.LayerNorm([8, 16])")], UNKNOWN_WORD),
        # What differs from rank to rank
        ("DPL401", [("self.y[i]", "self.y[i] + int(os.environ['RANK'])")], "data of its own"),
        ("DPL402", [("range(args.epochs)", "range(dist.get_rank(), 6, 2)")], ON_ALL_RANKS),
        ("DPL402", [("range(args.epochs)", "itertools.count(0.5)")], "same integer"),
        (
            "DPL403",
            [("default=3", "default=np.random.randint(9)"), ("seed=", "seed=args.epochs + ")],
            ON_ALL_RANKS,
        ),
        ("DPL506", [PARALLEL, ("range(args.epochs)", "range(2 + dist.get_rank())")], ON_ALL_RANKS),
        # Numbers that depend on which rows share a batch
        ("DPL201", [("seen += len(y)", "seen += abs(y.sum().item())")], FACT),
        ("DPL201", [("seen += len(y)", "seen += y.max().item()")], FACT),
        ("DPL201", [("seen += len(y)", "seen += y.sum() * y.sum()")], FACT),
        ("DPL201", [("#before", "n = torch.zeros(4)"), ("#step", "n[y] += 1")], STORED_ORDER),
        ("DPL201", [("criterion(out, y)", "criterion(out[:, 0], y)")], STORED_ORDER),
        ("DPL201", [("seen += len(y)", "seen += y.mean().item()")], FACT),
        ("DPL201", [("criterion(out, y)", "criterion(out.view(len(x)), y)")], STORED_ORDER),
        ("DPL201", [("criterion(out, y)", "criterion(out.sum(1), y)")], STORED_ORDER),
        # Numbers that stand for the old pass
        ("DPL401", [("range(args.epochs)", "range(24 * 8 // len(data))")], BUDGET),
        ("DPL401", [("#after", "print(len(data) / (time.time() - began))")], BUDGET),
        (
            "DPL401",
            [("#before", "per_epoch = 64"), ("hits / seen", "hits, per_epoch")],
            SHORT_PASS,
        ),
        ("DPL401", [("range(args.epochs)", "range(0, 32, 8)")], BUDGET),
        ("DPL401", [("hits / seen", "hits / 100")], SHORT_PASS),
        ("DPL401", [("hits / seen", "f'{hits}/64'")], SHORT_PASS),
        ("DPL401", [("total += loss.item()", "total += loss.item() * 100")], "shorter than `100`"),
        # Code that the fix drops, or runs earlier
        ("DPL402", [("#epoch", "loader.sampler.set_epoch(args.epochs)")], NO_EFFECT),
        ("DPL403", [("seed=", "seed=args.epochs * ")], NO_EFFECT),
        ("DPL505", [("loader = Data", "if args.epochs: loader = Data")], "the loader exists"),
        ("DPL504", [("shuffle=True", "shuffle=True, drop_last=True")], "where `cycle` ends"),
        ("DPL201", [("self.y[self.at]", "self.y[i]")], "another sample than the index"),
        ("DPL506", [("#step", "torch.save(model.state_dict(), f'{step}.pt')")], "position"),
        ("DPL506", [("#step", "print(step)")], "may start again in each epoch"),
        ("DPL506", [("#epoch", "model.half()")], UNKNOWN_WORD),
        ("DPL403", [("seed=", "seed=100 * args.epochs + ")], ON_ALL_RANKS),
        ("DPL401", [("#before", "print(len(data) / len(loader))")], BUDGET),
        (
            "DPL401",
            [("#top", "def share(hits, seen=64): print(hits / seen)"), ("#after", "share(hits)")],
            SHORT_PASS,
        ),
        # Code that runs with no call in sight
        (
            "DPL302",
            [
                ("#top", "class Noise(nn.Module):\n    def forward(self, x): return torch.rand(1)"),
                ("#before", "noise = nn.Sequential(Noise())"),
                ("print(total /", "noise(torch.ones(1)); print(total /"),
            ],
            "need not be the same in every epoch",
        ),
        ("DPL402", [("#top", "class Shown:\n    def __repr__(self): return 'x'")], UNKNOWN_WORD),
        # What a rank prepares for its own samples
        ("DPL402", [("#before", "own = DistributedSampler(range(64))")], "each rank has now"),
        ("DPL402", [("#top", "table = torch.zeros(8); table[HELD] = 1")], UNKNOWN_WORD),
        ("DPL403", [("manual_seed(0)", "manual_seed(dist.get_rank())")], ON_ALL_RANKS),
        ("DPL401", [("criterion(out,", "criterion(nn.PReLU()(out),")], "kept alike on all ranks"),
        # Words whose meaning is not read
        ("DPL302", [("#after", "for row in data: print(row)")], UNKNOWN_WORD),
        ("DPL302", [("#after", "print(list(data))")], UNKNOWN_WORD),
        ("DPL302", [("#after", "print(list(map(torch.rand, range(3))))")], UNKNOWN_WORD),
        ("DPL401", [("#before", "print(hash('name'))")], UNKNOWN_WORD),
        ("DPL401", [("#init", "self.ids = list({}.keys() - {}.keys())")], UNKNOWN_WORD),
        ("DPL506", [("nn.ReLU()", "nn.LeakyReLU(0.2, True)")], UNKNOWN_WORD),
        ("DPL401", [("#top", "Drop = nn.Dropout"), ("nn.Dropout(", "Drop(")], UNKNOWN_WORD),
        ("DPL506", [("#top", "def tqdm(batches): return batches")], UNKNOWN_WORD),
        ("DPL401", [("nn.ReLU()", "nn.GroupNorm(16, 16)")], UNKNOWN_WORD),
        ("DPL401", [("CrossEntropyLoss()", "CrossEntropyLoss(torch.eye(4)[0])")], UNKNOWN_WORD),
        ("DPL401", [("#top", "NO_LABEL = -100")], UNKNOWN_WORD),
        ("DPL402", [("#step", "F.log_softmax(out, dim=0).sum().backward()")], BY_PLACE),
        # Numbers that may become zero, or stand for the old length
        ("DPL401", [("step % 10", "step % int(0.1 * len(loader))")], "present number of steps"),
        ("DPL401", [("#after", "print(list(range(len(loader)))[5])")], "present number of steps"),
        ("DPL401", [("#after", "print(total / hits)")], SHORT_PASS),
        ("DPL402", [("#step", "print(1 / hits)")], "`1 / hits`"),
        ("DPL401", [("#init", "print(3 * 16)")], BUDGET),
        ("DPL201", [("(64,)", "(32,)")], "`self.y` is as long as `self.x`"),
        ("DPL604", [("#after", "print(len(data) - 1)")], "whole dataset"),
        ("DPL506", [("print(total /", "model.eval(); print(total /")], "before the next pass"),
        (
            "DPL205",
            [
                ("#top", "import copy; TABLE = torch.rand(64, 8)"),
                ("self.y = torch.rand(64, 8)", "self.y = copy.copy(TABLE)"),
                ("#after", "print(TABLE.mean())"),
            ],
            "see the change",
        ),
        # Seeds that do not reach the draw
        ("DPL401", [("#init", "self.x += np.random.default_rng().normal()")], ON_ALL_RANKS),
        (
            "DPL401",
            [("data, model =", "if dist.get_rank() == 0: torch.rand(1)\n    data, model =")],
            "one rank other data",
        ),
        (
            "DPL302",
            [
                ("torch.manual_seed(1)", ""),
                ("print(total /", "torch.manual_seed(1); print(total /"),
            ],
            "ahead of every pass",
        ),
        # Other ways to a seed or to a total
        ("DPL604", [("print(total /", "print(20, len(loader.dataset), total /")], "whole dataset"),
        ("DPL302", [("#step", "torch.manual_seed(step)")], "does not undo the new seed"),
        ("DPL302", [("#after", "print(torch.initial_seed())")], "other random numbers"),
        ("DPL604", [("print(total /", "hits.mul_(5); print(total /")], "make up for the wrong"),
        ("DPL604", [("hits += (", "if step < 2: hits += (")], "`step < 2` leaves out none"),
        ("DPL604", [("tqdm(loader)", "list(loader)")], "`list(loader)` leaves out none"),
        ("DPL604", [("out.argmax(1) == y", "x == y")], "a share of the whole dataset"),
        ("DPL302", seeded_by("seed % 2"), "another result for each seed"),
        ("DPL302", seeded_by("min(seed, 1)"), "another result for each seed"),
        ("DPL401", [("manual_seed(0)", "manual_seed(np.random.randint(9))")], ON_ALL_RANKS),
        ("DPL403", [("manual_seed(0)", "manual_seed(np.random.randint(9))")], ON_ALL_RANKS),
        ("DPL403", [("seed=", "seed=args.node_seed + ")], ON_ALL_RANKS),
        # What the passes that never ran will meet
        (
            "DPL506",
            [("#before", "whole = 0"), ("#step", "whole += 1"), ("seen)", "seen); whole = 'a'")],
            "that the next pass can use",
        ),
        ("DPL506", [("#init", "self.x = nn.Linear(8, 8)(self.x)")], "no autograd graph"),
        # The axes that reach a layer
        ("DPL201", [("(x, y) in", "(y, x) in")], STORED_ORDER),
        (
            "DPL201",
            [*IMAGES, ("nn.Linear(8, 16)", "nn.Flatten(), nn.Conv1d(8, 16, 1)")],
            "`nn.Flatten()` does not need rows",
        ),
        # Labels that are drawn
        *(
            (code, [("self.y[i]", "self.y[i] + torch.randn(1)")], "as a label is")
            for code in ("DPL402", "DPL403")
        ),
        *(
            (code, [NOISE, ("return self.head(", "return x[:, :4] - self.head(")], "as a label is")
            for code in ("DPL302", "DPL504")
        ),
        # What is kept from step to step, or beside the batches
        (
            "DPL401",
            [
                ("#before", "curve = torch.zeros(8)"),
                ("#epoch", "losses = []"),
                ("#step", "losses.append(loss.item())"),
                ("print(total /", "curve += torch.tensor(losses); print(total /"),
            ],
            "`curve += torch.tensor(losses)` does not expect",
        ),
        ("DPL402", [("#before", "kept = {}; kept['rows'] = data.x.sum()")], UNKNOWN_WORD),
        (
            "DPL504",
            [
                ("#before", "other = DataLoader(data, batch_size=8)"),
                ("step, (x, y) in zip(range(9),", "step, _, (x, y) in zip(range(9), other,"),
            ],
            "`other` does not have to line up",
        ),
        # Two objects from one factory
        (
            "DPL504",
            [
                ("#top", "def load(rows): return DataLoader(rows, batch_size=8, shuffle=True)"),
                ("= DataLoader(data, batch_size=8, shuffle=True)", "= load(data)"),
                ("#before", "other = load(Rows())"),
            ],
            "the other loaders that",
        ),
        (
            "DPL402",
            [
                ("sampler=DistributedSampler(data)", "sampler=share(data)"),
                ("#top", "def share(rows): return DistributedSampler(rows)"),
                ("#before", "own = share(range(64))"),
            ],
            "each rank has now",
        ),
    ],
)
def test_what_a_fix_moves_is_not_counted_on(workspace, code, edits, words):
    workspace.write("train.py", script(code, *edits))
    fix = fix_of(workspace, code)
    assert fix["applicability"] == "unsafe"
    assert words in fix["message"]


@pytest.mark.parametrize(("place", "applicability"), [(-1, "safe"), (10, "unsafe")])
def test_a_shorter_stream_still_has_a_last_loss(workspace, place, applicability):
    edits = [("#before", "losses = []"), ("#step", "losses.append(loss.item())")]
    text = SCRIPT
    for old, new in (*STREAM, *edits, ("#after", f"print(losses[{place}])")):
        assert old in text
        text = text.replace(old, new, 1)
    workspace.write("train.py", text)
    assert fix_of(workspace, "DPL202")["applicability"] == applicability


@pytest.mark.parametrize(
    ("example", "code", "old", "new", "words"),
    [
        ("fake_length", "DPL503", "self.validations += 1", "self.policy.half()", "half()"),
        (
            "fixed_epoch_length",
            "DPL501",
            "    trainer =",
            "    import torch; torch.distributed.init_process_group()\n    trainer =",
            "all ranks get data of one length",
        ),
        *(
            ("prefetch_on_policy", "DPL502", old, new, "a later step's value")
            for old, new in [
                ("rand(1))", "rand(1)) + [3, 2][self.global_step]"),
                ("rand(1))", "rand(1)) + [3, 2][self.staleness]"),
                ("self.policy(action)", "self.policy(action * [3, 2][made_at])"),
            ]
        ),
        *(
            ("split_shares_transform", "DPL603", "self.transform(index + 1)", new, words)
            for new, words in [
                ("index + 1", None),
                ("self.transform(1)\n    def __init__(self): self.transform(0)", "need the new"),
            ]
        ),
        ("index_ignored", "DPL201", "    def __init__", "    cursor = 0\n    def __init__", None),
        (
            "device_in_dataset",
            "DPL101",
            "index):\n",
            "index):\n        torch.mul(self.a, 2, self.b)\n",
            "that several samples share",
        ),
        (
            "device_in_dataset",
            "DPL101",
            "index):\n",
            "index):\n        return torch.load(index, map_location=DEVICE)\n    def f(index):\n",
            "holds only tensors",
        ),
        (
            "device_in_dataset",
            "DPL101",
            "index):\n",
            "index):\n        row = torch.blur(self.a, output=self.b)\n",
            "later samples do not depend",
        ),
        ("seed_repeats", "DPL302", "42 + worker_id", "'run' + str(worker_id)", "whose hash"),
        ("seed_repeats", "DPL302", "np.random.seed(42 + worker_id)", LIST_SEED, None),
        ("fixed_epoch_length", "DPL501", "lambda engine, batch: None", "print", "step function"),
        ("split_shares_transform", "DPL603", "index + 1", "[[1, 2]][index]", "takes the rows of"),
        (
            "device_in_dataset",
            "DPL101",
            "(Images(),",
            "(torch.utils.data.ConcatDataset([Images(), torch.rand(8, 3, 8, 8)]),",
            None,
        ),
        (
            "loader_arguments_conflict",
            "DPL601",
            "shuffle=True, sampler=sampler",
            "num_workers=(n := 0), prefetch_factor=2",
            None,
        ),
    ],
)
def test_an_example_with_one_change(workspace, example, code, old, new, words):
    text = (Path(__file__).parents[3] / "examples" / "bugs" / f"{example}.py").read_text()
    assert old in text
    workspace.write("train.py", text.replace(old, new, 1))
    fix = fix_of(workspace, code)
    assert words in fix["message"] if words else fix is None


@pytest.mark.parametrize(
    ("later", "applicability"),
    [
        ("print(X.mean())", "safe"),
        ("X[0].zero_()", "unsafe"),
        ("for row in X: row /= 2", "unsafe"),
        ("torch.mul(X, 2, out=X)", "unsafe"),
        ("torch.nn.ReLU(True)(X)", "unsafe"),
    ],
)
def test_a_tensor_that_only_the_transfer_copied(workspace, later, applicability):
    built = "DataLoader(TensorDataset(X.to('cuda')), pin_memory=True)"
    imports = "import torch\nfrom torch.utils.data import DataLoader, TensorDataset"
    workspace.write("train.py", f"{imports}\nX = torch.randn(8, 2)\nloader = {built}\n{later}\n")
    assert fix_of(workspace, "DPL102")["applicability"] == applicability


def test_a_step_that_an_engine_runs_is_not_taken_on_trust(workspace):
    run = "engine = Engine(lambda engine, batch: None)\n    engine.run(loader, max_epochs=2)"
    text = script("DPL402", ("#top", "from ignite.engine import Engine"))
    workspace.write("train.py", text.partition("#before")[0] + f"{run}\nmain()\n")
    assert (
        "`engine.run(loader, max_epochs=2)` does not rely" in fix_of(workspace, "DPL402")["message"]
    )


def test_a_loader_that_also_serves_a_twin_on_the_cpu_is_not_wrapped(workspace):
    twins = """\
import torch
class Images(torch.utils.data.Dataset):
    def __init__(self, device):
        self.images, self.device = torch.rand(8, 4), device
    def __getitem__(self, index):
        return self.images[index].to(self.device)
def load(dataset):
    return torch.utils.data.DataLoader(dataset, batch_size=8)
for x in load(Images("cuda")):
    print(x)
for x in load(Images("cpu")):
    print(x.numpy())
"""
    workspace.write("train.py", twins)
    assert fix_of(workspace, "DPL101") is None


def test_a_divisor_is_not_taken_from_a_variable_that_two_loaders_share(workspace):
    scores = """\
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset
data = TensorDataset(rows)
loader, hits = DataLoader(data, sampler=SubsetRandomSampler(range(80))), 0
for x, y in loader:
    hits += (model(x) == y).sum().item()
loader = DataLoader(data, sampler=SubsetRandomSampler(range(80, 100)))
print(hits / len(data))
"""
    workspace.write("train.py", scores)
    assert fix_of(workspace, "DPL604") is None


def test_a_total_that_an_earlier_call_began(workspace):
    meter = """\
from torch.utils.data import DataLoader, SubsetRandomSampler
class Meter:
    def __init__(self):
        self.hits = 0
    def score(self, model, loader):
        for x, y in loader:
            self.hits += (model(x) == y).sum().item()
        return self.hits / len(loader.dataset)
print(Meter().score(model, DataLoader(data, sampler=SubsetRandomSampler(range(50)))))
"""
    workspace.write("train.py", meter)
    assert "`self.hits` does not make up" in fix_of(workspace, "DPL604")["message"]


@pytest.mark.parametrize(
    "change",
    [
        "picked.append(30)",
        "same = picked; same += [30]",
        "loader = DataLoader(data, sampler=torch.utils.data.SubsetRandomSampler([1]))",
    ],
)
def test_the_sampler_must_be_that_of_the_pass(workspace, change):
    edits = [("    loader = ", "    picked = list(range(20))\n    loader = ")]
    edits += [("Sampler(range(20))", "Sampler(picked)"), ("print(total", f"{change}; print(total")]
    workspace.write("train.py", script("DPL604", *edits))
    assert "as it was in the pass" in fix_of(workspace, "DPL604")["message"]


def test_a_sampler_of_whole_batches_counts_no_samples(workspace):
    workspace.write("train.py", script("DPL604", ("batch_size=8", "batch_size=None")))
    assert fix_of(workspace, "DPL604") is None


@pytest.mark.parametrize(("seed", "is_safe"), [("n + 99", False), ("(n + 99) % 2**32", True)])
def test_a_helper_may_not_add_to_a_seed_that_fills_the_range(workspace, seed, is_safe):
    start = f"def set_seed(n): np.random.seed({seed})\ndef start(worker): set_seed(worker)"
    edits = [("#top", start), ("self.x[i],", "self.x[i] + np.random.normal(),")]
    edits += [("torch.manual_seed(1)", ""), ("shuffle=True", "num_workers=2, worker_init_fn=start")]
    workspace.write("train.py", script("DPL302", *edits))
    assert ("stays below 2**32" not in fix_of(workspace, "DPL302")["message"]) == is_safe


def test_a_keyword_is_no_size(workspace):
    edits = [
        ("rand(64, 8)", "rand(64, 8, dtype=torch.float32)"),
        ("Linear(8, 16)", "Conv1d(8, 8, 1)"),
    ]
    edits.append(("x.view(x.size(0), -1)", "x"))
    workspace.write("train.py", script("DPL201", *edits))
    assert "side by side" in fix_of(workspace, "DPL201")["message"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("zero_grad()", "zero_grad(set_to_none=True)"),
        ("DataLoader(data", "DataLoader(dataset=data"),
        ("torch.rand(64, 8)", "torch.sin(torch.rand(64, 8))"),
        ("torch.randint(4, (64,))", "(torch.rand(64, 8).sum(1) > 4).long()"),
    ],
)
def test_other_spellings_of_the_script_are_safe(workspace, old, new):
    workspace.write("train.py", script("DPL401", (old, new)))
    fix = fix_of(workspace, "DPL401")
    assert fix["applicability"] == "safe", fix["message"]


def test_a_shorter_list_may_lack_an_entry_that_a_variable_names(workspace):
    edits = [("#before", "losses = []"), ("#step", "losses.append(loss.item())")]
    edits.append(("#after", "for k in range(0, 24, 8): print(losses[k], sum(losses))"))
    workspace.write("train.py", script("DPL401", *edits))
    assert "`losses[k]` does not count on" in fix_of(workspace, "DPL401")["message"]


@pytest.mark.parametrize(
    ("step", "end", "has_fix"),
    [
        ("kept.append(y.cpu().numpy())", "np.array(kept)", False),
        ("kept.append(y[:, -2:])", "torch.stack(kept)", False),
        ("x = x.view(args.batch_size, -1)", "", False),
        ("kept.append(y.cpu().numpy())", "np.concatenate(kept)", True),
        ("kept.append(y)", "kept = torch.cat(kept); np.array(kept)", True),
        ("kept.append(y[0])", "torch.stack(kept)", True),
        ("kept.append((model(x) == y).float().mean())", "torch.stack(kept)", True),
        ("x = x.view(len(y), -1)", "", True),
    ],
)
def test_the_last_batch_is_not_given_to_code_that_needs_a_full_one(workspace, step, end, has_fix):
    program = f"""\
import numpy as np, torch
test_loader = torch.utils.data.DataLoader(test_set, args.batch_size, drop_last=True)
def test(model):
    hits, kept = 0, []
    model.eval()
    for x, y in test_loader:
        {step}
        hits += (model(x).argmax(1) == y).sum().item()
    {end}
    return hits / len(test_loader.dataset)
test(net)
"""
    workspace.write("train.py", program)
    assert (fix_of(workspace, "DPL602") is not None) == has_fix


def test_a_sum_of_the_data_over_all_epochs_is_no_sum_over_a_pass(workspace):
    edits = [
        ("#before", "ones = 0"),
        ("#step", "ones += y.sum().item()"),
        ("#after", "print(ones)"),
    ]
    workspace.write("train.py", script("DPL506", *edits))
    assert FACT in fix_of(workspace, "DPL506")["message"]


def test_labels_may_be_a_column_of_the_rows(workspace):
    labels = "self.y = (self.x[:, 0] > 0.5).long()"
    edits = [("self.x, self.y = ", "self.x = "), (", torch.randint(4, (64,))", f"; {labels}")]
    workspace.write("train.py", script("DPL201", *edits))
    assert fix_of(workspace, "DPL201")["applicability"] == "safe"


def test_an_option_that_the_program_reads_back_may_not_be_turned_off(workspace):
    program = """\
from torch.utils.data import DataLoader
loader = DataLoader(rows, num_workers=0, prefetch_factor=4)
print(2 * loader.prefetch_factor)
"""
    workspace.write("train.py", program)
    assert "`loader.prefetch_factor` may be turned off" in fix_of(workspace, "DPL601")["message"]
