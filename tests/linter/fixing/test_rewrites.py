"""In a case, `-` marks a line that the fix removes and `+` one that it adds.

A case with a reason is left unchanged, for that reason.
"""

import re
from textwrap import dedent

import pytest

TORCH = """\
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import TensorDataset, random_split
"""
DATA = """
    class Data(Dataset):
        def __getitem__(self, i):
            return self.x[i].cuda()
"""
LIGHTNING = """
    import lightning as L
    class Games(IterableDataset):
        def __init__(self, net):
            self.net = net
        def __iter__(self):
            while True:
                yield self.net(1)
    net = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(net.parameters())
"""
SAFE = {
    "the indent of the file, and not of its first inner block": """
    def main(args):  # noqa
        if args.many:
            sampler = DistributedSampler(data)
        else:
            sampler = None
        loader = DataLoader(data, sampler=sampler)
        for epoch in range(args.start, 3):
   +        if sampler is not None:
   +            sampler.set_epoch(epoch)
            for batch in loader:
                unknown(batch).backward()
    """,
    "dtype stays": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __init__(self, device):
            self.device = device
        def __getitem__(self, i):
   -        x = self.x[i].to(self.device, torch.half)
   -        y = torch.tensor(self.y[i], device=self.device, dtype=torch.long)
   +        x = self.x[i].to(torch.half)
   +        y = torch.tensor(self.y[i], dtype=torch.long)
            return {"x": x / 255, "y": y, "name": f"{i}"}
    def main(where):
   -    for batch in DataLoader(Data(where), num_workers=2):
   +    for batch in DeviceLoader(DataLoader(Data(where), num_workers=2), where):
            pass
    main("cuda")
    """,
    "across files, with splits": """
    GPU = torch.device("cuda")
    class Data(Dataset):
        def __getitem__(self, i):
            x = self.x[i]
   -        x = x.to(GPU)
            return x
    # file: train.py
   +from dplint_runtime import DeviceLoader
   -from main import Data
   +from main import Data, GPU
    first, second = random_split(Data(), [6, 2])
   -loaders = DataLoader(first), DataLoader(second)
   +loaders = DeviceLoader(DataLoader(first), GPU), DeviceLoader(DataLoader(second), GPU)
    """,
    "tensor dataset": """
   +from dplint_runtime import DeviceLoader
   -data = TensorDataset(x.cuda(), y.cuda())
   -loader = DataLoader(data, pin_memory=True)
   +data = TensorDataset(x, y)
   +loader = DeviceLoader(DataLoader(data, pin_memory=True), "cuda")
    """,
    "cursor that wraps": """
    class Data(Dataset):
        def __init__(self):
            self.cache = [load(i) for i in range(8)]
   -        self.at = 0  # the next sample
        def __len__(self):
            return len(self.cache)
        def __getitem__(self, i):
   -        if self.at >= len(self.cache):
   -            self.at = 0
   -        item = self.cache[self.at]
   -        self.at += 1
   +        item = self.cache[i]
            return item
    """,
    "positional loader arguments, one to a line": """
   +from dplint_runtime import auto_dataloader
    model = torch.nn.parallel.DistributedDataParallel(net)
    assert DataLoader
   -loader = DataLoader(
   +loader = auto_dataloader(
        TensorDataset(x),
   -    8,  # per GPU
   +    batch_size=8,  # per GPU
        shuffle=True,
   +    scale=False,
    )
    for batch in loader:
        model(batch).backward()
    """,
    "sampler that may be None": """
    def main(args):
        sampler = DistributedSampler(data) if args.many else None
        loader = DataLoader(data, sampler=sampler)
        for epoch in range(3):
   +        if sampler is not None:
   +            sampler.set_epoch(epoch)
            # One pass.
            for batch in loader:
                pass
    """,
    "sampler known through its loader": """
    def build(many):
        return DataLoader(data, sampler=DistributedSampler(data) if many else None)
    def train(loader):
        for batch in loader:
            pass
    def main(args):
        loader = build(args.many)
        for epoch in range(3):
   +        if hasattr(loader.sampler, "set_epoch"):
   +            loader.sampler.set_epoch(epoch)
            train(loader)
    """,
    "no counter": """
    def forever(loader):
        while True:
   +        loader.sampler.set_epoch(loader.sampler.epoch + 1)
            yield from loader
    batches = forever(DataLoader(data, sampler=DistributedSampler(data)))
    """,
    "constant epoch": """
    sampler = DistributedSampler(data)
    for epoch in range(3):
   -    sampler.set_epoch(0)
   +    sampler.set_epoch(epoch)
        for batch in DataLoader(data, sampler=sampler):
            pass
    """,
    "supervised trainer, whose name is taken": """
   -from ignite.engine import Events, create_supervised_trainer
   +from ignite.engine import Events
   +from dplint_runtime import create_supervised_trainer as dplint_create_supervised_trainer
   -trainer = create_supervised_trainer(model, optimizer, loss)
   +trainer = dplint_create_supervised_trainer(model, optimizer, loss)
    @trainer.on(Events.EPOCH_COMPLETED)
    def switch():
        trainer.set_data(large)
   -    trainer.state.epoch_length = len(large)
    trainer.run(small, max_epochs=4)
    """,
    "callback joins the trainer's": LIGHTNING.replace(
        "as L\n",
        "as L\n   +from dplint_runtime import NoPrefetchFetcher\n"
        "   +from dplint_runtime.lightning import NoPrefetchCallback\n",
    )
    + """
   -trainer = L.Trainer(callbacks=[saver])
   -trainer.fit(module, DataLoader(Games(net)))
   +trainer = L.Trainer(callbacks=[saver, NoPrefetchCallback()])
   +trainer.fit(module, NoPrefetchFetcher(DataLoader(Games(net))))
    """,
}
ADVICE = {"a random pick that is tried again": "DPL201"}
UNSAFE = {
    "tensors that the constructor moves": """
    class Data(Dataset):
        def __init__(self, device):
            self.x = torch.load("x").to(device)
        def __getitem__(self, i):
            return self.x[i]
    data = Data("cuda")
   -first = DataLoader(data, 8, num_workers=2, persistent_workers=True, shuffle=True)
   -second = DataLoader(data, pin_memory=True, num_workers=0)
   +first = DataLoader(data, 8, shuffle=True)
   +second = DataLoader(data, num_workers=0)
    """,
    "tensors that are moved beforehand, and used elsewhere": """
    x = torch.load("x").cuda()
   -loader = DataLoader(TensorDataset(x), pin_memory=True)
   +loader = DataLoader(TensorDataset(x))
    model(x)
    """,
    "one of several datasets that an option picks": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __getitem__(self, i):
   -        return self.x[i].cuda()
   +        return self.x[i]
    data = Data() if args.implicit else TensorDataset(x)
   -for batch in DataLoader(data, num_workers=2):
   +for batch in DeviceLoader(DataLoader(data, num_workers=2), "cuda"):
        model(batch)
    """,
    "a format with a device in each branch": """
   +from dplint_runtime import DeviceLoader
    data = load()
    if only_inputs:
   -    data.set_format("torch", columns=["x"], device="cuda")
   +    data.set_format("torch", columns=["x"])
    else:
   -    data.set_format("torch", device="cuda")
   -first = DataLoader(data, num_workers=2)
   -second = DataLoader(data)
   +    data.set_format("torch")
   +first = DeviceLoader(DataLoader(data, num_workers=2), "cuda")
   +second = DeviceLoader(DataLoader(data), "cuda")
    """,
    "a helper that the transform's constructor calls too": """
   +from dplint_runtime import DeviceLoader
    class Crop:
        def __init__(self):
            self.usual = self.grid(8)
        def grid(self, n):
   -        return torch.linspace(0, 1, n, device="cuda")
   +        return torch.linspace(0, 1, n)
        def __call__(self, x):
            return x, self.grid(len(x))
    class Data(Dataset):
        def __init__(self, transform):
            self.transform = transform
        def __getitem__(self, i):
            return self.transform(self.x[i])
   -loader = DataLoader(Data(Crop()), num_workers=2)
   +loader = DeviceLoader(DataLoader(Data(Crop()), num_workers=2), "cuda")
    """,
    "a loader that a subclass puts in place of its base's": """
    class Base:
        def __init__(self):
            self.build()
        def build(self):
            self.loader = DataLoader(data, sampler=torch.utils.data.RandomSampler(data))
        def train(self):
            for self.epoch in range(9):
                self.run()
        def run(self):
   +        if hasattr(self.loader.sampler, "set_epoch"):
   +            self.loader.sampler.set_epoch(self.loader.sampler.epoch + 1)
            for batch in self.loader:
                model(batch).backward()
    # file: train.py
    from main import Base
    class Parallel(Base):
        def build(self):
            self.loader = DataLoader(data, sampler=DistributedSampler(data))
    Parallel().train()
    """,
    "a sampler that two loops pass over": """
    sampler = DistributedSampler(data)
    loader = DataLoader(data, sampler=sampler)
    for epoch in range(2):
   +    sampler.set_epoch(epoch)
        for batch in loader:
            warm(batch).backward()
    for epoch in range(2, 9):
   +    sampler.set_epoch(epoch)
        for batch in loader:
            model(batch).backward()
        for batch in loader:
            critic(batch).backward()
    """,
    "ignite handler": """
   -from ignite.engine import Engine
   +from ignite.engine import Engine, Events
    trainer, sampler = Engine(step), DistributedSampler(data)
   +trainer.add_event_handler(
   +    Events.EPOCH_STARTED, lambda engine: sampler.set_epoch(engine.state.epoch - 1)
   +)
    trainer.run(DataLoader(data, sampler=sampler), max_epochs=3)
    """,
    "no loader is in sight": """
    class Data(Dataset):
        def __init__(self, device="cuda"):
            self.device = device
        def __getitem__(self, i):
   -        return torch.tensor(self.x[i], device=self.device)
   +        return torch.tensor(self.x[i])
    """,
    "a sample is also taken by hand": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __getitem__(self, i):
   -        return self.x[i].cuda()
   +        return self.x[i]
    data = Data()
   -model(data[0]), print(data[0].shape)
   -loader = DataLoader(data)
   +model(data[0].cuda()), print(data[0].shape)
   +loader = DeviceLoader(DataLoader(data), "cuda")
    """,
    "arithmetic follows, also in place": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __getitem__(self, i):
   -        x = self.x[i].cuda()
   +        x = self.x[i].clone()
            x -= x.mean()
            return x
   -loader = DataLoader(Data())
   +loader = DeviceLoader(DataLoader(Data()), "cuda")
    """,
    "a transform with a device": """
    from torchvision import datasets, transforms
   +from dplint_runtime import DeviceLoader
    class Upload:
        def __init__(self, device):
            self.device = device
        def __call__(self, x):
   -        return x.to(self.device)
   +        return x
    where = torch.device("cuda")
    steps = transforms.Compose([transforms.ToTensor(), Upload(where)])
   -loader = DataLoader(datasets.MNIST("x", transform=steps))
   +loader = DeviceLoader(DataLoader(datasets.MNIST("x", transform=steps)), where)
    """,
    "a collate function that is told the device": """
   +from dplint_runtime import DeviceLoader
    from functools import partial
    def collate(batch, device):
   -    x = torch.stack(batch).to(device)
   +    x = torch.stack(batch)
        return x, x > 0
    gpu = "cuda"
   -a = DataLoader(x, num_workers=2, collate_fn=partial(collate, device=gpu))
   +a = DeviceLoader(DataLoader(x, num_workers=2, collate_fn=partial(collate, device=gpu)), gpu)
    """,
    "a collate function in a lambda": """
   +from dplint_runtime import DeviceLoader
    def pad(batch, device):
        return torch.stack(batch).to(device)
   -a = DataLoader(x, pin_memory=True, collate_fn=lambda b: pad(b, "cuda"))
   +a = DeviceLoader(DataLoader(x, pin_memory=True, collate_fn=lambda b: pad(b, "cpu")), "cuda")
    """,
    "a cursor that wraps in the key": """
    class Data(Dataset):
        def __init__(self, rows):
            self.rows = rows
   -        self.at = 0
        def __len__(self):
            return len(self.rows)
        def __getitem__(self, i):
   -        row = self.rows[self.at % len(self.rows)]
   -        self.at += 1
   +        row = self.rows[i]
            return row
    """,
    "a cursor that overwrites the index": """
    class Data(Dataset):
        def __init__(self, rows):
            self.rows = rows
   -        self.at = 0
        def __len__(self):
            return len(self.rows)
        def __getitem__(self, i):
   -        i = self.at % len(self.rows)
   -        self.at += 1
            return self.rows[i]
    """,
    "a random pick": """
   -import random
    class Data(Dataset):
        def __len__(self):
            return len(self.x)
        def __getitem__(self, i):
   -        return random.choice(self.x)
   +        return self.x[i]
    loader = DataLoader(Data(), shuffle=True)
    """,
    "a random pick that is tried again": """
    import random
    class Data(Dataset):
        def __len__(self):
            return len(self.x)
        def __getitem__(self, i):
   +        is_retry = False
            while True:
   -            i = random.randint(0, len(self.x) - 1)
   +            if is_retry:
   +                i = random.randint(0, len(self.x) - 1)
   +            is_retry = True
                if self.x[i]:
                    return self.x[i]
    """,
    "accelerate prepares the loader too": """
    from accelerate import Accelerator
    accelerator, loader = Accelerator(), DataLoader(TensorDataset(x), shuffle=True)
    model = accelerator.prepare(model)
   +loader = accelerator.prepare(loader)
    for batch in loader:
        accelerator.backward(model(batch))
    """,
    "lightning adds its sampler": """
    import lightning
   -trainer = lightning.Trainer(devices=2, use_distributed_sampler=False)
   +trainer = lightning.Trainer(devices=2, use_distributed_sampler=True)
    trainer.fit(module, DataLoader(TensorDataset(x)))
    """,
    "the Trainer's own loader": """
    from transformers import Trainer, TrainingArguments
    class Mine(Trainer):
        def get_train_dataloader(self):
   -        return DataLoader(TensorDataset(x))
   +        return self.accelerator.prepare(DataLoader(TensorDataset(x)))
    Mine(args=TrainingArguments(deepspeed="zero.json")).train()
    """,
    "a field stays on the cpu": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __getitem__(self, i):
   -        return self.x[i].cuda(), self.lengths[i]
   +        return self.x[i], self.lengths[i]
   -loader = DataLoader(Data())
   +loader = DeviceLoader(DataLoader(Data()), "cuda")
    """,
    "a look at one sample": """
   +from dplint_runtime import DeviceLoader
    class Data(Dataset):
        def __getitem__(self, i):
   -        return self.x[i].cuda(), self.y[i].cuda()
   +        return self.x[i], self.y[i]
    def build(sample):
        return torch.nn.Linear(len(sample[0]), 1)
    data = Data()
    model = build(data[0])
   -loader = DataLoader(data)
   +loader = DeviceLoader(DataLoader(data), "cuda")
    """,
    "lightning moves the batches": """
    import lightning
    class Data(Dataset):
        def __getitem__(self, i):
   -        return self.x[i].cuda()
   +        return self.x[i]
    lightning.Trainer().fit(module, DataLoader(Data()))
    """,
    "workers": LIGHTNING
    + """
   -loader = DataLoader(Games(net), num_workers=2, batch_size=4, persistent_workers=True)
   +loader = DataLoader(Games(net), batch_size=4)
    """,
    "accelerate": LIGHTNING
    + """
    from accelerate import Accelerator
   +from dplint_runtime import DeviceLoader, NoPrefetchFetcher
    accelerator, loader = Accelerator(), DataLoader(Games(net))
   -net, loader, optimizer = accelerator.prepare(net, loader, optimizer)
   +net, optimizer = accelerator.prepare(net, optimizer)
   +loader = DeviceLoader(NoPrefetchFetcher(loader), accelerator.device)
    """,
}
DECLINED = {
    "a loader for data on the CPU": """
    def build(data):
        return DataLoader(data, num_workers=2)
    x = x.cuda()
    build(TensorDataset(x))
    build(TensorDataset(y))
    """,
    "expects to run in a worker": """
    class Data(Dataset):
        def __init__(self):
            self.x = torch.load("x").cuda()
        def __getitem__(self, i):
            return self.x[i], torch.utils.data.get_worker_info().id
    loader = DataLoader(Data(), num_workers=2)
    """,
    "`num_workers` is not set by a keyword": """
    options = dict(num_workers=2)
    x = x.cuda()
    loader = DataLoader(TensorDataset(x), **options)
    """,
    "and must move them, is out of sight": """
    class Data(Dataset):
        def __getitem__(self, i):
            return self.x[i].cuda()
    # file: train.py
    import main
    def begin(tracker):
        tracker.frames = main.Data()
        tracker.model.eval()
    """,
    "must move them": """
    class Data(Dataset):
        def __getitem__(self, i):
            return self.render(self.x[i].cuda()) + 1
    """,
    "nothing seeds `random.shuffle(paths)`": """
    import random
    torch.manual_seed(0)
    paths = sorted(listing)
    random.shuffle(paths)
    loader = DataLoader([load(each) for each in paths[:90]], shuffle=True)
    model = torch.nn.parallel.DistributedDataParallel(net)
    for batch in loader:
        model(batch).backward()
    """,
    "nothing seeds `random.shuffle(self.paths)`": """
    import random
    class Lines(IterableDataset):
        def __init__(self):
            self.paths = ["a", "b"]
            random.shuffle(self.paths)
        def __iter__(self):
            yield from self.paths
    model = torch.nn.parallel.DistributedDataParallel(net)
    for batch in DataLoader(Lines(), num_workers=2):
        model(batch).backward()
    """,
    "other code than a loader takes samples": DATA.replace("cuda()", "cuda(), i")
    + """
    data = Data()
    model(data[0])
    loader = DataLoader(data)
    """,
    "given to `Learner`": DATA + "    Learner(DataLoader(Data()))\n",
    "also builds a loader for other data": DATA
    + """
    def build(data):
        return DataLoader(data)
    build(Data()), build(TensorDataset(x))
    """,
    "goes on to compute": DATA.replace("cuda()", "cuda() - MEAN")
    + "    MEAN = torch.ones(1).cuda()\n    DataLoader(Data())\n",
    "the device may be None": DATA.replace("cuda()", 'to("cuda" if gpu else None)')
    + "    DataLoader(Data())\n",
    "other code calls `upload`": """
    def upload(x):
        return x.cuda()
    class Data(Dataset):
        def __getitem__(self, i):
            return upload(self.x[i])
    DataLoader(Data()), upload(weights)
    """,
    "`collate` is also used elsewhere": """
    def collate(batch):
        return torch.stack(batch).cuda()
    DataLoader(data, num_workers=2, collate_fn=collate), model(collate(examples))
    """,
    "not filled in index order": """
    class Data(Dataset):
        def __init__(self, sampler):
            self.cache = []
            self.at = 0
            for i in sampler:
                self.cache.append(load(i))
        def __getitem__(self, i):
            item = self.cache[self.at]
            self.at += 1
            return item
    """,
    "also used for something else": """
    class Data(Dataset):
        def __getitem__(self, i):
            item = self.cache[self.at]
            self.at += 1
            return item
        def progress(self):
            return self.at / len(self.cache)
    """,
    "must not be sharded": """
    def build():
        return DataLoader(TensorDataset(x))
    model = torch.nn.parallel.DistributedDataParallel(net)
    for batch in build():
        model(batch).backward()
    with torch.no_grad():
        for batch in build():
            model(batch)
    """,
    "shares its line": """
    sampler = DistributedSampler(data)
    for epoch in range(3): batches = iter(DataLoader(data, sampler=sampler))
    """,
}


def versions(case, keep):
    lines = [line for line in case.split("\n") if line[3:4] in (keep, " ")]
    text = dedent("\n".join(f"    {line[4:]}" for line in lines)) + "\n"
    parts = re.split(r"(?m)^# file: (.+)\n", text)
    names = ["main.py", *parts[1::2]]
    return {name: TORCH + body for name, body in zip(names, parts[0::2], strict=True)}


def written(workspace, case):
    before = versions(case, "-")
    for name, text in before.items():
        workspace.write(name, text)
    return before


def on_disk(workspace):
    return {path.name: path.read_text() for path in workspace.root.glob("*.py")}


@pytest.mark.parametrize("name", SAFE)
def test_safe(workspace, name):
    written(workspace, SAFE[name])
    assert {each["fix"]["applicability"] for each in workspace.findings()} == {"safe"}
    result = workspace.run("fix")
    assert on_disk(workspace) == versions(SAFE[name], "+"), result.output
    assert result.exit_code == 0


@pytest.mark.parametrize("name", UNSAFE)
def test_unsafe(workspace, name):
    before = written(workspace, UNSAFE[name])
    fix = ("fix", "--select", ADVICE[name]) if name in ADVICE else ("fix",)
    assert "--unsafe-fixes accepts" in workspace.run(*fix, "--output-format", "concise").stdout
    assert on_disk(workspace) == before
    result = workspace.run(*fix, "--unsafe-fixes")
    assert on_disk(workspace) == versions(UNSAFE[name], "+"), result.output
    assert "This assumes that" in result.stdout


@pytest.mark.parametrize("reason", DECLINED)
def test_declined(workspace, reason):
    before = written(workspace, DECLINED[reason])
    result = workspace.run("fix", "--unsafe-fixes", "--output-format", "concise")
    assert (result.exit_code, on_disk(workspace)) == (1, before)
    assert reason in result.stdout


def test_a_finding_is_fixed_in_all_the_places_that_it_stands_for(workspace):
    case = """
    import random
    class Data(Dataset):
        def __init__(self):
            self.a = random.Random(0)
            self.b = random.Random(1)
        def __getitem__(self, i):
            return self.a.random() + self.b.random()
    loader = DataLoader(Data(), num_workers=2)
    """
    written(workspace, case)
    assert [bool(each["fix"]) for each in workspace.findings()] == [True]
    result = workspace.run("fix", "--unsafe-fixes")
    assert re.findall(r"Fixed DPL301 at main.py:(\d+)", result.stdout) == ["7", "8"]
    assert workspace.findings() == []


def test_a_package_of_datasets_leaves_moving_the_samples_to_its_users(workspace):
    workspace.write(
        "rows.py",
        """
        import torch
        class Rows(torch.utils.data.Dataset):
            def __getitem__(self, i):
                return self.scale(torch.tensor(self.x[i], device="cuda"))
        """,
    )
    workspace.write("api.py", "from rows import Rows")
    [finding] = workspace.findings("--select", "DPL101")
    assert "moves them itself" in finding["fix"]["message"]
