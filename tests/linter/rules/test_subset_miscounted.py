SUBSET = "DataLoader(data, sampler=SubsetRandomSampler(rows))"


def scored(result, mark="", loader=SUBSET):
    return f"""
        data = TensorDataset(x, y)
        loader = {loader}
        correct = 0
        for step, (x, y) in enumerate(loader):
            correct += (model(x) == y).sum()
        {result}  {mark}
    """


WHOLE = "correct / len(loader.dataset)"
CASES = {
    "plain": scored(WHOLE, "# error"),
    "in place": scored("correct /= float(len(loader.dataset))", "# error"),
    "the dataset by its own name": scored("100 * correct / len(data)", "# error"),
    "through a variable": scored("size = len(loader.dataset); correct / size", "# error"),
    "the sampler's length": scored("correct / len(loader.sampler)"),
    "the number of batches": scored("correct / len(loader)"),
    "another dataset": scored("correct / len(other)"),
    "the subset's share": scored("len(loader.sampler) / len(loader.dataset)"),
    "no sampler": scored(WHOLE, "", "DataLoader(Subset(data, rows))"),
    "distributed": scored(WHOLE, "", "DataLoader(data, sampler=DistributedSampler(data))"),
    "every index": scored(WHOLE, "", SUBSET.replace("rows", "list(range(len(data)))")),
    "a slice": scored(WHOLE, "# error", SUBSET.replace("rows", "list(range(len(data)))[:9]")),
    "on one branch": scored(WHOLE, "# warning", f"{SUBSET} if args.small else DataLoader(data)"),
    "a function in another file, for several loaders": f"""
        from scoring import score
        score(DataLoader(data)), score({SUBSET})
        # file: scoring.py
        def score(loader):
            losses = []
            for batch in loader:
                losses.append(model(batch))
            return sum(losses) / len(loader.dataset)  # error
    """,
    "summed in a helper": f"""
        def run(loader):
            total = 0
            for batch in loader:
                total += model(batch)
            return total, 0
        loader = {SUBSET}
        total, _ = run(loader)
        total / len(loader.dataset)  # error
    """,
    "the sum is over another loader": f"""
        small, whole = {SUBSET}, DataLoader(data)
        total = sum(model(batch) for batch in whole)
        total / len(small.dataset)
    """,
    "by phase": f"""
        loaders = {{"train": {SUBSET}, "val": {SUBSET}}}
        for phase in ("train", "val"):
            total = 0
            for batch in loaders[phase]:
                total += model(batch)
            total / len(loaders[phase].dataset)  # warning
    """,
    "the share of the pool that was seen": f"""
        data = TensorDataset(x, y)
        seen, kept = 0, []
        loader = {SUBSET}
        for step, (x, y) in enumerate(loader):
            seen += y.size(0)
            kept.extend(x[model(x) > 0.9])
            print(step * len(x) / len(loader.dataset))
        seen / len(data), len(kept) / len(data)
    """,
    "a total over all folds": f"""
        data = TensorDataset(x, y)
        def score(loader):
            return sum((model(x) == y).sum() for x, y in loader)
        total = other = 0
        for _, rows in folds.split(data):
            loader = {SUBSET}
            correct = 0
            for x, y in loader:
                correct += (model(x) == y).sum()
            correct / len(loader.dataset)  # error
            total += correct
            other += score(loader)
        total / len(data), other / len(data)
    """,
    "a total over a list of loaders, and over two": f"""
        data = TensorDataset(x, y)
        def score(loader):
            return sum((model(x) == y).sum() for x, y in loader)
        total = 0
        for loader in [{SUBSET} for rows in folds]:
            total += score(loader)
        total / len(data)
        first = {SUBSET}
        second = {SUBSET}
        (score(first) + score(second)) / len(data)
    """,
    "a total over epochs, through a progress bar and a model": f"""
        from tqdm import tqdm
        class Net(nn.Module):
            def forward(self, x):
                return self.layer(self.other)
        net, loader, total = Net(), {SUBSET}, 0
        for epoch in range(3):
            bar = tqdm(loader)
            for x in bar:
                total += net(x).item() * len(x)
        total / len(loader.dataset) / 3  # error
    """,
    "the divisor follows the sampler": scored(
        "correct / (len(rows) if args.small else len(loader.dataset))"
    ),
    "and is chosen in a branch": scored(
        "size = len(loader.dataset)\n        if args.small: size = args.n\n        correct / size"
    ),
    "loaders from a file named like a test": """
        from data_test import build
        loader = build()
        total = 0
        for batch in loader:
            total += model(batch)
        print(total / len(loader.dataset))  # error
        # file: data_test.py
        def build():
            return DataLoader(data, sampler=SubsetRandomSampler(part))
    """,
    "a size that a base class in another file stores": """
        from learner import Learner
        Learner(DataLoader(data, sampler=SubsetRandomSampler(held_out))).validate()
        # file: base.py
        class Base:
            def __init__(self, loader):
                self.loader = loader
                self.count = len(self.loader.dataset)  # error
        # file: learner.py
        # bare
        from base import Base
        class Learner(Base):
            def validate(self):
                loss = 0
                for x, y in self.loader:
                    loss += self.criterion(self.model(x), y)
                return loss / self.count
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL604", case)
