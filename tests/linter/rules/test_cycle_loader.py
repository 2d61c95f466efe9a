CASES = {
    "tensors in memory, in their order": """
        rows = torch.utils.data.TensorDataset(inputs, labels)
        a = itertools.cycle(iter(DataLoader(rows, batch_size=8)))  # advice
        b = itertools.cycle(DataLoader(rows, shuffle=True))  # error
        c = itertools.cycle(DataLoader(rows, collate_fn=mix))  # warning
    """,
    "spellings": """
        from itertools import cycle, cycle as forever
        shuffled, plain = DataLoader(data, shuffle=True), DataLoader(data)
        a = itertools.cycle(shuffled)  # error
        b = forever(plain)  # warning
        c = cycle(iter(shuffled))  # error
        d = cycle(enumerate(tqdm(shuffled)))  # error
        e = zip(cycle(shuffled), plain)  # error
        f = cycle(zip(shuffled, plain))  # error
        g = list(map(cycle, [shuffled, shuffled]))  # error
        h = [cycle(each) for each in (plain, plain)]  # warning
    """,
    "star import": """
        from itertools import *
        batches = cycle(DataLoader(data, shuffle=True))  # error
    """,
    "prepared": """
        from accelerate import Accelerator
        from lightning import Fabric
        model, one = Accelerator().prepare(model, DataLoader(data, shuffle=True))
        itertools.cycle(one)  # error
        a, b = Fabric().setup_dataloaders(DataLoader(data, shuffle=True), DataLoader(data))
        itertools.cycle(a)  # error
        itertools.cycle(b)  # warning
    """,
    "from another file": """
        from build import queues
        source, target = queues()
        pairs = zip(source, itertools.cycle(target))  # error
        # file: build.py
        def queues():
            return DataLoader(a), DataLoader(b, sampler=DistributedSampler(b))
    """,
    "known only by name or annotation": """
        from itertools import cycle
        class Mixer:
            def __init__(self, loaders):
                self.loaders = loaders
            def __iter__(self):
                cycles = [cycle(each) for each in self.loaders.values()]  # warning
                first = cycle(self.loaders["train"])  # warning
                return zip(cycle(self.loaders.keys()), cycle(cycles), cycle(self.loaders))
        def train(train_dl, queue: DataLoader, loader_names, downloader, handle):
            cycle(train_dl)  # warning
            cycle(queue)  # warning
            cycle(loader_names), cycle(downloader), cycle(handle)
        data = registry.get_dataloader()
        cycle(data)  # warning
    """,
    "subclasses, wrappers and other libraries": """
        from torch_geometric.loader import NeighborLoader
        class Fast(DataLoader):
            pass
        class OnDevice:
            def __init__(self, inner):
                self.inner = inner
            def __iter__(self):
                for batch in self.inner:
                    yield batch.cuda()
        itertools.cycle(Fast(data, shuffle=True))  # error
        itertools.cycle(OnDevice(DataLoader(data)))  # warning
        itertools.cycle(NeighborLoader(graph, [10]))  # warning
    """,
    "other iterables": """
        loader = DataLoader(data)
        itertools.cycle(list(loader)), itertools.cycle([loader, loader])
        itertools.cycle(range(len(loader))), itertools.cycle("rgb")
        color_loader = ["red", "green"]
        itertools.cycle(color_loader)
        itertools.chain.from_iterable(itertools.repeat(loader))
    """,
    "a cycle of the project's own": """
        from itertools import cycle
        def cycle(loader):
            while True:
                yield from loader
        cycle(DataLoader(data))
        # file: user.py
        from main import cycle
        cycle(DataLoader(data))
    """,
    "beside a longer loader": """
        short, long = DataLoader(a, shuffle=True), DataLoader(b, shuffle=True)
        for first, second in zip(itertools.cycle(short), long):  # warning
            model(first, second).backward()
        with torch.no_grad():
            for first, second in zip(itertools.cycle(short), long):  # advice
                model(first, second)
    """,
    "made anew in every epoch": """
        class Features(Dataset):
            def __getitem__(self, index):
                return torch.tensor(self.rows[index])
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] + torch.randn(3)
        class Changed(Dataset):
            def __getitem__(self, index):
                return self.steps(self.rows[index])
        plain, ordered = DataLoader(Features(), shuffle=True), DataLoader(Features())
        noisy, changed = DataLoader(Noisy(), shuffle=True), DataLoader(Changed(), shuffle=True)
        once = itertools.cycle(plain)  # error
        for epoch in range(9):
            a = itertools.cycle(plain)  # advice
            b = itertools.cycle(ordered)  # warning
            c = itertools.cycle(noisy)  # warning
            d = itertools.cycle(changed)  # warning
        for fold in range(3):
            e = itertools.cycle(plain)  # error
    """,
}
BY_NAME = {"made anew in every epoch"}


def test_case(workspace, case):
    workspace.verify("DPL504", case)
