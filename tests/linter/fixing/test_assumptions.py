"""A plain program gets a safe fix. With a neighbour that the fix could harm, it does not.

A neighbour replaces a text of the plain program. Its expected words are those of the assumption,
or after `!` those of the reason that there is no fix.
"""

from textwrap import dedent

import pytest

HEADER = """\
import itertools, random, sys
import numpy as np
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import SubsetRandomSampler, TensorDataset, random_split
found = []
"""
TABLE = """
    class Rows(Dataset):
        def __init__(self):
            self.x = torch.rand(8, 2)
            #init
        def __len__(self):
            return len(self.x)
        def __getitem__(self, i):
            {}
        #method
    data, model = Rows(), torch.nn.Linear(2, 1)
"""
TRAIN = """
    loader = DataLoader(data, 2{})
    #before
    for epoch in range(3):
        #epoch
        for step, x in enumerate(loader):
            loss = model(x).sum()
            loss.backward()
            #step
    #after
"""
ROWS = TABLE.format("return self.x[i]")
LIGHTNING = """
    import lightning
    class Games(IterableDataset):
        def __init__(self, net):
            self.net = net
        #length
        def __iter__(self):
            for _ in range(8):
                yield self.net(torch.rand(1))
    class Agent(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Linear(1, 1)
        def train_dataloader(self):
            return DataLoader(Games(self.net))
        def configure_optimizers(self):
            #hook
            return torch.optim.SGD(self.parameters())
    lightning.Trainer(max_epochs=2).fit(Agent())
"""
PLAIN = {
    "DPL101": TABLE.format("return self.x[i].to(self.device)").replace("#init", "self.device = 0")
    + TRAIN.format(""),
    "DPL201": TABLE.format(
        "x = self.x[self.at]\n"
        "            self.at = (self.at + 1) % len(self.x)\n            return x"
    ).replace("#init", "self.at = 0")
    + TRAIN.format(""),
    "DPL202": """
    class Lines(IterableDataset):
        def __iter__(self):
            with open("rows") as file:
                #first
                for line in file:
                    row = line.split()
                    #item
                    yield torch.tensor(float(row[0]))
    data, model = Lines(), torch.nn.Linear(2, 1)
    """
    + TRAIN.format(", num_workers=2"),
    "DPL205": TABLE.format(
        "x = self.x[i]\n            #alias\n            x /= 2\n            return x"
    )
    + TRAIN.format(""),
    "DPL301": TABLE.format("return self.x[i] + self.rng.normal()").replace(
        "#init", "self.rng = np.random.default_rng()\n            #init"
    )
    + TRAIN.format(", num_workers=2"),
    "DPL302": ROWS
    + TRAIN.format(", shuffle=True").replace("#epoch", "torch.manual_seed(1)\n        #epoch"),
    "DPL401": "\n    torch.manual_seed(0)"
    + ROWS
    + "    model = DDP(model)\n"
    + TRAIN.format(", shuffle=True"),
    "DPL402": ROWS + TRAIN.format(", sampler=DistributedSampler(data)"),
    "DPL403": "\n    torch.manual_seed(0)"
    + ROWS
    + TRAIN.format(", sampler=DistributedSampler(data, seed=dist.get_rank())"),
    "DPL501": """
    from ignite.engine import Engine, Events
    trainer = Engine(lambda engine, batch: None)
    @trainer.on(Events.EPOCH_COMPLETED)
    def switch(engine):
        engine.set_data(DataLoader(range(8), 1))
        #handler
    trainer.run(DataLoader(range(8), 4), max_epochs=2)
    #after
    """,
    "DPL502": LIGHTNING,
    "DPL503": LIGHTNING.replace("#length", "def __len__(self):\n            return 10**9"),
    "DPL504": ROWS
    + TRAIN.format(", shuffle=True").replace(
        "enumerate(loader)", "zip(range(9), itertools.cycle(loader))"
    ),
    "DPL505": ROWS
    + TRAIN.format(", drop_last=True").replace(
        "step, x in enumerate(loader):", "step in range(9):\n            x = next(iter(loader))"
    ),
    "DPL506": ROWS
    + TRAIN.format("")
    .replace("enumerate(loader)", "pairs")
    .replace("#before", "pairs = enumerate(loader)"),
    "DPL601": """
    options = dict(num_workers=args.workers, persistent_workers=True)
    DataLoader(rows, **options)
    #after
    """,
    "DPL603": TABLE.format("return self.transform(self.x[i])")
    + """
    train, val = random_split(data, [6, 2])
    train.dataset.transform = torch.neg
    val.dataset.transform = torch.abs
    DataLoader(train), DataLoader(val)
    #after
    """,
    "DPL604": """
    def score(loader):
        hits = 0
        for x in loader:
            hits += x.sum().item()
        return hits / len(loader.dataset)
    result = score(DataLoader(torch.ones(9), sampler=SubsetRandomSampler([1])))
    print(f"{100 * result}%")
    #after
    """,
}
NET = "class Net(torch.nn.Module):\n    def forward(self, x):\n        {}\nmodel = DDP(Net())"
FALLBACK = "def build(): DataLoader(rows, **options)\ntry: build()\nexcept ValueError: rows = None"
VALIDATION = "    def validation_step(self, x): torch.rand(1)\n    def train_dataloader"
NEIGHBOURS = [
    ("DPL101", "#after", 'data.device = "cpu"', "!changes the device later"),
    (
        "DPL101",
        "#after",
        "isinstance(loader, DataLoader)",
        "`isinstance(loader, DataLoader)` works",
    ),
    ("DPL101", ".to(self.device)", "[::2].to(self.device).view(-1)", "a contiguous tensor"),
    ("DPL603", "torch.neg", "lambda x: 1 - x", "has never run"),
    ("DPL101", "#after", "len(iter(loader))", "works on a `DeviceLoader`"),
    ("DPL101", "#after", "torch.save(data, 'x')", "does not need samples on the device"),
    ("DPL101", "#after", "[x for x in loader.dataset]", "!takes samples from the dataset"),
    ("DPL101", "#after", "KINDS = {'rows': Rows}", "is built only where"),
    ("DPL101", "#after", "globals()['data']", "is built only where"),
    ("DPL101", "#method", "def first(self): return self[0], 1", "`self[0]` is one tensor"),
    ("DPL201", "% len(self.x)", "% self.unlocked", "!run through all of the samples"),
    ("DPL201", "#after", "data[None]", "by their true index"),
    ("DPL201", "data, 2", "data, 2, sampler=range(99)", "`range(99)` can begin"),
    ("DPL202", "#item", "count += 1", "`count` does not count items"),
    ("DPL202", "#item", "row += next(file).split()", "`next(file)`"),
    ("DPL202", "#item", "self.seen.add(line)", "`self.seen.add(line)`"),
    ("DPL202", "#item", "if line == 'END': return", "may end one worker's share alone"),
    ("DPL202", "#item", "for more in file: row += more", "`file` is not read further"),
    ("DPL202", "#first", "yield torch.zeros(())", "every worker may give"),
    ("DPL202", "#step", "print(labels[step])", "by a batch's position"),
    ("DPL202", "in file:", "in random.sample(file.readlines(), 9)[1:]:", "!samples of its own"),
    ("DPL202", "#after", "list(zip(data, labels))", "does not split the stream as well"),
    ("DPL205", "#alias", "self.last = torch.from_numpy(x)", "a deep copy"),
    ("DPL205", "#alias", "keep(x)", "`keep(x)` does not have to see the change"),
    ("DPL205", "#after", "data.x.mean()", "does not have to see the change"),
    ("DPL301", "#init", "self.rng.bit_generator.state = saved", "the generator's state"),
    ("DPL301", "#after", "DataLoader(Rows(), num_workers=1)", "the same numbers in every epoch"),
    ("DPL301", "return self.x[i] +", "self.last = self.x[i] +", "later samples do not depend"),
    ("DPL302", "#epoch", "random_split(data, [6, 2])", "!would hold out other samples"),
    ("DPL302", "#epoch", "noise = torch.randn(2)", "`torch.randn(2)` need not be the same"),
    ("DPL302", "#after", "torch.randperm(8)", "may get other random numbers"),
    ("DPL401", "#after", "if dist.get_rank() == 0: [x for x in loader]", "!one rank reads"),
    ("DPL401", "#before", "if dist.get_rank() == 0: next(iter(loader))", "runs on all ranks"),
    ("DPL401", "#step", "if loss < 1: break", "all ranks still decide alike"),
    ("DPL401", "#step", "total += loss; print(total / 8)", "`total / 8` does not count on"),
    ("DPL401", "#step", "total += loss; total / len(loader.dataset)", "!the whole dataset"),
    ("DPL401", "#step", "schedule.step(); schedule = make()", "`make()`|number of steps"),
    ("DPL401", "#after", "len(loader) // dist.get_world_size()", "the present number of steps"),
    ("DPL401", "range(3)", "range(args.start, 3)", "never goes on from a later epoch"),
    ("DPL401", "#epoch", "torch.manual_seed(epoch)", "the order of the samples"),
    ("DPL401", "model = DDP(model)", "if args.many: model = DDP(model)", "a run in one process"),
    ("DPL401", "DDP(model)", "DDP(model, process_group=part)", "`part` holds all ranks"),
    ("DPL401", "class Rows(Dataset)", "import lib\nclass Rows(lib.Base)", "in some other way"),
    ("DPL401", "class Rows(", "import deeplake\nclass Rows(deeplake.Dataset, ", "!splits"),
    ("DPL402", "#before", "cached = [x for x in loader]", "does not rely on the order"),
    ("DPL402", "#step", "loss + teacher[step]", "by a batch's position"),
    ("DPL402", "#step", "bank[x] = loss; model(bank)", "the same samples at the same places"),
    ("DPL402", "#after", "list(loader.sampler)", "does not rely on the order"),
    ("DPL403", "seed=", "num_replicas=4, rank=0, seed=", "a share of its own"),
    ("DPL501", "EPOCH_COMPLETED", "ITERATION_COMPLETED(every=3)", "!in the middle of an epoch"),
    ("DPL501", "#handler", "engine.state.iteration // engine.state.epoch_length", "one length"),
    ("DPL501", "#after", "print(2 * 8 // 4)", "the present length of a pass"),
    ("DPL501", "#after", "trainer.state_dict()", "`trainer.state_dict()`"),
    ("DPL502", "#hook", "self.trainer.train_dataloader.dataset", "the loader itself"),
    ("DPL502", "#hook", "self.trainer.is_last_batch", "!would stay false"),
    ("DPL503", "#hook", "len(self.train_dataloader().dataset)", "`self.train_dataloader()`"),
    ("DPL502", "max_epochs=2", "val_check_interval=0.5", "val_check_interval"),
    ("DPL503", "#hook", "self.trainer.estimated_stepping_batches", "!needs a length"),
    ("DPL504", "#epoch", "data.x = data.x * 2", "does not change what the loader gives"),
    ("DPL504", "#method", "def set_epoch(self, epoch): pass", "`Rows.set_epoch`"),
    ("DPL504", "#before", "loader = accelerator.prepare(loader)", "begun again|is a loader"),
    ("DPL504", "#step", "loss + teacher[step % 4]", "by a batch's position"),
    ("DPL505", "#step", "data.x = data.x * 2", "!changes the data from step to step"),
    ("DPL505", "#step", "torch.manual_seed(step)", "to decide the batches"),
    ("DPL505", "drop_last", "num_workers=1, drop_last", "nothing that the workers read"),
    (
        "DPL506",
        "pairs = enumerate(loader)",
        "pairs = zip(loader, rows())",
        "`rows()`|once for each",
    ),
    ("DPL601", "#after", "DataLoader(rows, **{**options, 'num_workers': 1})", "!another value"),
    ("DPL601", "#after", "adjust(options)", "`adjust(options)` does not change"),
    ("DPL603", "#method", "def __getattr__(self, name): pass", "!has `__getattr__`"),
    ("DPL603", "#after", "for size in (1, 2): data.size = size", "!no longer reach the subsets"),
    ("DPL603", "#after", "DataLoader(data)", "share one dataset"),
    ("DPL603", "#init", "self.read = self.__len__", "need not follow the copy"),
    ("DPL604", "#after", "result / fraction", "make up for the wrong count"),
    ("DPL604", "#after", "total += result", "make up for the wrong count"),
    ("DPL201", "#step", "found.append(loss)\nprint(torch.cat(found) == rows)", "the same places"),
    ("DPL201", "#step", "if step == 2: break", "pick the same samples"),
    ("DPL202", "num_workers=2", "num_workers=2, drop_last=True", "drop the last batch"),
    ("DPL202", "#after", "print(seen / loader.num_workers)", "count on the repeats"),
    ("DPL202", "in file:", "in {each for each in file}:", "in the same order"),
    ("DPL205", "x /= 2", "if i not in self.done: x /= 2", "made only once"),
    ("DPL205", "#init", "self.targets = self.x; print(self.targets[0])", "see the change"),
    ("DPL301", "#method", "def __getattr__(self, name): pass", "get in the way"),
    ("DPL302", "#step", "if step % 9 == 0: torch.rand(1)", "need not be the same"),
    ("DPL401", "#step", "open('log', 'a').write(f'{loss}')", "this rank's samples|same places"),
    ("DPL401", "#step", "torch.nn.Linear(2, 2)(x).backward()", "alike on all ranks"),
    ("DPL401", "#before", "model.load_state_dict(saved)", "resumes"),
    ("DPL401", "shuffle=True", "drop_last=True", "many batches long"),
    ("DPL402", "#step", "loss + next(targets)", "`next(targets)`"),
    ("DPL402", "#step", "if step < 2: continue", "by a batch's position"),
    ("DPL402", "enumerate(loader)", "zip(range(2), loader)", "line up with the batches"),
    (
        "DPL501",
        "EPOCH_COMPLETED)",
        "EPOCH_COMPLETED)\n@trainer.on(Events.ITERATION_STARTED(every=4))",
        "!middle",
    ),
    ("DPL503", "#hook", "len(Games(self.net))", "does not need the length"),
    ("DPL504", "range(9)", "DataLoader(data, sampler=DistributedSampler(data))", "line up"),
    (
        "DPL505",
        "return self.x[i]",
        "return self.x.tolist() + self.rest.pop()",
        "later samples do not depend",
    ),
    ("DPL505", "#before", "torch.set_rng_state(saved)", "resumes"),
    ("DPL506", "#step", "next(labels)", "`next(labels)`"),
    ("DPL603", "#init", "atexit.register(close, self)", "get in the way"),
    ("DPL101", "return self.x[i]", "open('rows').readinto(self.x); return self.x[i]", "readinto"),
    ("DPL201", "#step", "model(x[::2]) - model(x[1::2])", "pair the rows"),
    ("DPL202", "#step", "x.view(-1, 2)", "pair the rows"),
    ("DPL202", "#item", "a, b = itertools.islice(file, 2)", "carries nothing"),
    ("DPL205", "#init", "self.all = self.x; self.x = self.all.view(8, 2); keep(self.all)", "keep"),
    ("DPL302", "#after", "torch.nn.functional.dropout(data.x)", "other random numbers"),
    ("DPL401", "#step", "loss - torch.ones(2)", "a batch of one size"),
    ("DPL401", "#step", "optimizer.param_groups[0]['lr'] -= 0.1", "number of steps"),
    ("DPL402", "#step", "found.append(x); torch.stack(found).std(0)", "the same places"),
    ("DPL402", "#before", "stage(DistributedSampler(range(8)))", "that each rank has now"),
    ("DPL403", "seed=", "seed=torch.initial_seed() + ", "is the same on all ranks"),
    (
        "DPL503",
        "max_epochs=2",
        "callbacks=[lightning.pytorch.callbacks.GradientAccumulationScheduler({})]",
        "its last batch",
    ),
    ("DPL504", "#step", "x.add_(1)", "`x.add_(1)`"),
    ("DPL504", "#epoch", "import shutil; shutil.rmtree('rows')", "`shutil.rmtree`"),
    ("DPL505", "#step", "loss - data.x", "belong to particular samples"),
    ("DPL506", "enumerate(loader)", "enumerate(loader); del loader", "!changes before the pass"),
    ("DPL603", "#after", "torch.utils.data.ConcatDataset([data, more])", "share one dataset"),
    ("DPL604", "#after", "import math; math.fsum([result])", "make up for the wrong count"),
    (
        "DPL604",
        "    hits = 0",
        "    import accelerate; hits, loader = 0, accelerate.Accelerator().prepare(loader)",
        "leaves the loader its sampler",
    ),
    ("DPL201", "#after", "model(x)", "`model(x)` does not expect the same samples"),
    ("DPL202", "#after", "torch.nn.BatchNorm1d(2)", "`torch.nn.BatchNorm1d`"),
    ("DPL202", "#step", "x + torch.randn(2)", "a batch of one size"),
    ("DPL202", "num_workers=2", "num_workers=2, collate_fn=lambda b: torch.cat(b)[1:]", "pair the"),
    ("DPL302", "#step", "held = torch.rand(2) < 0.2", "need not be the same in every epoch"),
    ("DPL401", "torch.manual_seed(0)", "", "`torch.rand(8, 2)` is the same on all ranks"),
    ("DPL401", "model = DDP", "data, _ = np.split(np.random.rand(8), 2); model = DDP", "all ranks"),
    ("DPL202", "#step", "x / x.std()", "depend on their company"),
    ("DPL401", "model = DDP(model)", NET.format("x[::2] - x[1::2]"), "pair the rows"),
    ("DPL401", "model = DDP(model)", NET.format("self.bias.copy_(x)"), "`self.bias.copy_(x)`"),
    ("DPL402", "#before", NET.format("if x.any(): return x"), "`x.any()`"),
    ("DPL504", "#after", "random_split(data, [6, 2])", "may get other random numbers"),
    ("DPL505", "#after", "assert loss < 0.01", "`assert loss < 0.01`"),
    ("DPL506", "#step", "hits += loss; print(hits / 8)", "a single pass"),
    ("DPL603", "#after", "DataLoader(train)", "share one dataset"),
    ("DPL401", "#step", "x.argmax()", "pair the rows"),
    ("DPL401", "#step", "torch.nn.BCELoss()(x.squeeze(), x)", "`x.squeeze()`"),
    ("DPL401", "#step", "hits += loss; print(f'{hits}/{len(data)}')", "number of samples"),
    ("DPL401", "#after", "print(20 / len(loader))", "the present number of steps"),
    ("DPL402", "#step", "if x.sum() == 0: continue", "all ranks still decide alike"),
    ("DPL501", "#after", "import torch.nn as n; n.BatchNorm1d(2)", "`n.BatchNorm1d`"),
    (
        "DPL502",
        "(torch.rand(1))\n",
        "(torch.rand(1))\n        self.net.done = True\n",
        "next batch",
    ),
    ("DPL506", "#step", "torch.optim.lr_scheduler.StepLR(o, len(loader)).step()", "of steps"),
    ("DPL604", "x.sum().item()", "x.sum().item(); hits += len(x)", "make up for the wrong count"),
    ("DPL604", "#after", "assert result > 2 * other()", "make up for the wrong count"),
    ("DPL604", "#after", "assert result > 0.1", "make up for the wrong count"),
    ("DPL604", "x.sum().item()", "x.sum().item() * 9", "make up for the wrong count"),
    ("DPL604", "hits += x.sum", "y = x * 9; hits += y.sum", "make up for the wrong count"),
    ("DPL202", "float(row[0])", "float(row[0]) + random.random()", "a version of its own"),
    ("DPL202", "#after", "print(sum(x.sum() for x in loader) / 2)", "number of samples"),
    ("DPL202", "float(row[0])", "list(range(len(row)))", "the same shape"),
    ("DPL603", "torch.neg", "lambda x: x[:1]", "has never run"),
    ("DPL101", "device = 0", "device = torch.load('options')['device']", "never None"),
    ("DPL401", "#init", "random.seed(0); random.shuffle(self.x)", "same order on all ranks"),
    ("DPL401", "#init", "seed_all(0); random.shuffle(self.x)", "same order on all ranks"),
    ("DPL401", "#init", "random.seed(0); np.random.shuffle(self.x)", "!nothing seeds"),
    ("DPL101", "#after", "import hydra", "brings in no code"),
    ("DPL601", "DataLoader(rows, **options)", FALLBACK, "in place of the loader"),
    ("DPL503", "fit(Agent())", "fit(Agent(), val_dataloaders=itertools.count())", "to an end"),
    ("DPL501", "trainer.run(", "torch.nn.Linear(4, 1); trainer.run(", "for one row"),
    ("DPL501", "None)", "torch.ones(1).backward()); optimizer.step()", "the gradients of"),
    ("DPL603", "    def __len__", "    table = np.zeros(8)\n    def __len__", "has never run"),
    ("DPL503", "    def train_dataloader", VALIDATION, "may follow a validation"),
    # Memory that is shared behind a copy, a container or an argument's position
    *(
        ("DPL504", "return self.x[i]", f"{body}; return self.x[i]", "later samples do not depend")
        for body in (
            "row = list(self.x[i]); row[0] /= 2",
            "row = [self.x[i]]; row[0] /= 2",
            "row = {}; row['x'] = self.x[i]; row['x'] /= 2",
            "a, b = self.x[i].split(1); a /= 2",
            "a = self.x[i] if i else self.x[0]; a /= 2",
            "import copy; a = copy.copy(self.x[i]); a /= 2",
        )
    ),
    ("DPL504", "#step", "flat = data.x.view(-1); flat *= 2", "change what the loader gives"),
    (
        "DPL101",
        "return self.x[i]",
        "row = np.multiply(i, 2, self.x); return self.x[i]",
        "several samples share",
    ),
    ("DPL101", "torch.rand(8, 2)", "torch.load('records')", "`self.x[i]` is a tensor"),
    ("DPL101", "#after", "min(random_split(data, [4, 4]), key=len)[0]", "!takes samples"),
    ("DPL101", "#after", "loader.sampler.data_source[0]", "need samples on the device"),
    # Code that a fix lets run, or moves
    *(
        (
            "DPL503",
            "    def train_dataloader",
            VALIDATION.replace("torch.rand(1)", body),
            "may follow",
        )
        for body in ("x /= 255", "y = x.div_(2)", "y = self.net(x).backward()")
    ),
    (
        "DPL502",
        "for _ in range(8):",
        "self.net.eval()\n        for _ in range(8):",
        "eval()` having",
    ),
    ("DPL603", "torch.neg", "lambda x: x * 255", "has never run"),
    ("DPL202", "data, model =", "            print(line)\ndata, model =", "last item of a share"),
]


def findings(workspace, code, text):
    workspace.write("main.py", HEADER + text)
    found = workspace.findings("--select", code)
    assert found
    return found


@pytest.mark.parametrize("code", PLAIN)
def test_the_plain_program_gets_a_safe_fix(workspace, code):
    [finding] = findings(workspace, code, dedent(PLAIN[code]))
    assert finding["fix"]["applicability"] == "safe", finding["fix"]["message"]
    assert workspace.run("fix", "--select", code).exit_code == 0


def test_a_count_that_is_shown_beside_the_mean_changes_with_it(workspace):
    shown = "print(hits, len(loader.dataset), hits / len(loader.dataset))"
    plain = dedent(PLAIN["DPL604"]).replace("return hits / len(loader.dataset)", shown)
    findings(workspace, "DPL604", plain)
    workspace.run("fix")
    assert shown.replace("dataset", "sampler") in (workspace.root / "main.py").read_text()


@pytest.mark.parametrize(
    ("code", "old", "new", "written"),
    [
        (
            "DPL101",
            "#after",
            "for k, part in enumerate(random_split(data, [4, 4])): DataLoader(part)",
            "DeviceLoader(DataLoader(part), ",
        ),
        ("DPL301", "return self.x[i]", "import numpy as np; return self.x[i]", "generator.state ="),
        ("DPL301", "return self.x[i]", "f = lambda: worker; return self.x[i]", "this_worker ="),
        ("DPL402", "#after", "    loader.sampler.set_epoch(0)", "set_epoch(epoch + 1)"),
    ],
)
def test_new_code_suits_the_place_where_it_lands(workspace, code, old, new, written):
    plain = dedent(PLAIN[code]).replace("self.device", "DEVICE").replace("DEVICE = 0", "")
    findings(workspace, code, "DEVICE = 'cuda'" + plain.replace(old, new, 1))
    workspace.run("fix", "--select", code)
    assert written in (workspace.root / "main.py").read_text()


def test_an_unshuffled_loader_keeps_its_place_between_epochs(workspace):
    findings(workspace, "DPL505", dedent(PLAIN["DPL505"]))
    workspace.run("fix")
    assert "\nloader_iter = repeat(loader)\nfor epoch" in (workspace.root / "main.py").read_text()


@pytest.mark.parametrize(("code", "old", "new", "words"), NEIGHBOURS)
def test_a_neighbour_is_named(workspace, code, old, new, words):
    plain = dedent(PLAIN[code])
    assert old in plain
    fix = findings(workspace, code, plain.replace(old, new, 1))[0]["fix"]
    assert (fix is None) == words.startswith("!"), fix
    result = workspace.run("fix", "--select", code, "--output-format", "concise")
    # The terminal shows only the first of many assumptions.
    reasons = fix["message"].split(". This assumes that ")[1:] if fix else [result.stdout]
    assert reasons[0] in result.stdout
    assert any(w in each for each in reasons for w in words.removeprefix("!").split("|")), reasons
    assert "Fixed" not in result.stdout


@pytest.mark.parametrize(("given", "is_safe"), [("RANK", True), ("LOCAL_RANK", False)])
def test_a_namesake_of_the_jobs_rank_must_have_its_value(workspace, given, is_safe):
    setup = f"""
    import os
    def setup():
        rank = int(os.environ["RANK"])
        dist.init_process_group("gloo", rank=rank)
    setup()
    rank = int(os.environ["{given}"])"""
    program = dedent(setup + PLAIN["DPL403"]).replace("seed=dist", "rank=rank, seed=dist")
    fix = findings(workspace, "DPL403", program)[0]["fix"]
    assert ("a share of its own" not in fix["message"]) == is_safe


def test_runs_that_only_share_a_launcher_keep_all_their_data(workspace):
    seeded = "import os\ntorch.manual_seed(int(os.environ['RANK']))"
    findings(workspace, "DPL202", seeded + dedent(PLAIN["DPL202"]))
    workspace.run("fix", "--unsafe-fixes")
    assert "islice(file, first, None, " in (workspace.root / "main.py").read_text()
