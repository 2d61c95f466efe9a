CASES = {
    "a new progress bar around the old iterator": """
        from tqdm import tqdm
        loader = DataLoader(data)
        batches = enumerate(loader)  # error
        for epoch in range(3):
            bar = tqdm(batches)
            for step, batch in bar:
                model(batch).backward()
            fresh = tqdm(enumerate(loader))
            for step, batch in fresh:
                model(batch).backward()
    """,
    "kinds": """
        def on_device(loader):
            for batch in loader:
                yield batch.cuda()
        loader = DataLoader(data)
        a = zip(loader, loader)  # error
        b = enumerate(loader)  # error
        c = iter(loader)  # error
        d = map(augment, loader)  # error
        e = (batch.cuda() for batch in loader)  # error
        f = on_device(loader)  # error
        g = tqdm(enumerate(loader))  # error
        h = zip(itertools.cycle(loader), loader)  # error
        for epoch in range(3):
            for x in a: pass
            for x in b: pass
            for x in enumerate(c): pass
            for x in tqdm(d): pass
            for x in e: pass
            for x in f: pass
            for x in g: pass
            for x in h: pass
    """,
    "passed to the epoch's function": """
        from engine import train
        pairs = zip(DataLoader(a), DataLoader(b))  # error
        for epoch in range(3):
            train(pairs)
        # file: engine.py
        def train(batches):
            for i, batch in enumerate(batches):
                model(batch).backward()
    """,
    "from a factory, kept on an object": """
        def build():
            return zip(DataLoader(a), DataLoader(b))  # error
        class Trainer:
            def __init__(self):
                self.pairs = build()
            def run_epoch(self):
                for pair in self.pairs:
                    model(pair).backward()
            def fit(self):
                for epoch in range(3):
                    self.run_epoch()
    """,
    "on one branch": """
        loader = DataLoader(a)
        if args.paired:
            loader = zip(loader, DataLoader(b))  # warning
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "batches without a loader": """
        def minibatches(x):
            for start in range(0, len(x), 16):
                yield x[start : start + 16]
        batches = minibatches(x)  # error
        lines = iter(file)
        for epoch in range(3):
            for batch in batches:
                model(batch).backward()
            for line in lines:
                print(line)
    """,
    "a break that ends the run": """
        batches, step = enumerate(DataLoader(data)), 0  # warning
        while step < 1000:
            for i, batch in batches:
                step += 1
                if step >= 1000:
                    break
    """,
    "a generator as the sampler": """
        def buckets():
            for start in range(0, 64, 4):
                yield list(range(start, start + 4))
        once = DataLoader(data, batch_sampler=buckets())  # warning
        kept = DataLoader(data, batch_sampler=list(buckets()))
        for epoch in range(3):
            for batch in once: pass
            for batch in kept: pass
            for batch in DataLoader(data, batch_sampler=buckets()): pass
    """,
    "renewed": """
        loader = DataLoader(data)
        bar, late, kept = tqdm(loader), enumerate(loader), list(zip(loader, loader))
        for epoch in range(3):
            early = enumerate(loader)
            for batch in bar: pass
            for batch in early: pass
            for batch in late: pass
            for batch in kept: pass
            late = enumerate(loader)
        class Trainer:
            def __init__(self):
                self.batches = iter(self.loader)
            def reset(self):
                self.batches = iter(self.loader)
            def fit(self):
                for epoch in range(3):
                    self.reset()
                    for batch in self.batches: pass
    """,
    "a part at a time": """
        batches, endless = iter(DataLoader(data)), itertools.cycle(DataLoader(data))
        step = 0
        for epoch in range(3):
            for batch in itertools.islice(batches, 4): pass
            for _, batch in zip(range(4), batches): pass
            for i, batch in enumerate(batches):
                if i == 4:
                    break
            for batch in batches:
                step += 1
                if step % 4 == 0:
                    break
            for batch in endless:
                model(batch).backward()
    """,
    "one round, or another iterator in each": """
        once, each = iter(DataLoader(a)), [iter(DataLoader(a)), iter(DataLoader(b))]
        for epoch in range(1):
            for batch in once: pass
        for epoch in range(2):
            for batch in each[epoch]: pass
    """,
    "two passes with persistent workers": """
        def evaluate(loader):
            for batch in loader:  # warning
                model(batch)
        loader = DataLoader(data, num_workers=2, persistent_workers=True)
        for step, batch in enumerate(loader):
            if step % 10 == 0:
                evaluate(loader)
        for a, b in zip(loader, loader):  # error
            pass
        for batch in loader:
            other = next(iter(loader))  # error
    """,
    "passes that do not meet": """
        def evaluate(loader):
            for batch in loader:
                model(batch)
        kept = DataLoader(data, num_workers=2, persistent_workers=True)
        other = DataLoader(data, num_workers=2, persistent_workers=True)
        plain = DataLoader(data, num_workers=2)
        for epoch in range(3):
            for batch in kept:
                evaluate(other)
                if done():
                    evaluate(kept)
                    break
            evaluate(kept)
        for batch in plain:
            evaluate(plain)
        batches = iter(kept)
        for step in range(100):
            try:
                batch = next(batches)
            except StopIteration:
                batches = iter(kept)
    """,
    "zipped in the loop, or read until it stops": """
        first, second = DataLoader(a), DataLoader(b)
        source = iter(first)  # warning
        target = iter(second)  # warning
        batches = iter(first)  # warning
        for epoch in range(3):
            for x, y in zip(source, target):
                model(x, y).backward()
            while True:
                try:
                    batch = next(batches)
                except StopIteration:
                    break
    """,
    "Lightning asks for the loader once": """
        import lightning as L
        class Pairs(L.LightningDataModule):
            def train_dataloader(self):
                return zip(DataLoader(a), DataLoader(b))  # warning
        class Endless(L.LightningDataModule):
            def train_dataloader(self):
                return enumerate(itertools.cycle(DataLoader(a)))
    """,
    "Lightning is told to ask again": """
        import lightning as L
        class Pairs(L.LightningDataModule):
            def train_dataloader(self):
                return zip(DataLoader(a), DataLoader(b))
        L.Trainer(reload_dataloaders_every_n_epochs=1).fit(model, Pairs())
    """,
    "an iterator that a closure or a retry renews": """
        def forever(loader):
            for epoch in itertools.count():
                yield from loader
        def train(loader):
            batches = iter(loader)
            def rewind():
                nonlocal batches
                batches = iter(loader)
            for epoch in range(3):
                rewind()
                for batch in batches: pass
        def steps(loader):
            batches = forever(loader)
            for epoch in range(3):
                for mine, other in zip(loader, batches): pass
    """,
    "comprehensions": """
        loader = DataLoader(data)
        a = zip(loader, loader)  # error
        b = iter(loader)  # error
        c = iter(loader)
        for epoch in range(3):
            losses = [step(pair) for pair in a]
            score = sum(model(batch) for batch in b)
            first_large = next(batch for batch in c if len(batch) > 2)
    """,
    "a progress bar that is a generator": """
        from rich.progress import track
        loader = DataLoader(data)
        bar = track(loader)  # error
        for epoch in range(3):
            for batch in bar: pass
            for batch in track(loader): pass
    """,
    "in an endless generator": """
        from feeding import forever
        batches = forever(DataLoader(data))
        # file: feeding.py
        # bare
        def learn(loss):
            loss.backward()
        def forever(source):
            once = iter(source)  # warning
            while True:
                for each in once:
                    yield each
    """,
    "zipped with a count of the whole pass": """
        loader = DataLoader(data)
        batches = iter(loader)  # error
        some = iter(loader)
        for epoch in range(10):
            for step, batch in zip(range(len(loader)), batches):
                model(batch).backward()
            for step, batch in zip(range(2), some):
                model(batch).backward()
    """,
    "an endless sampler": """
        class Batches(Sampler):
            def __iter__(self):
                while True:
                    yield torch.randperm(8).tolist()
        batches = iter(DataLoader(data, batch_sampler=Batches()))
        for epoch in range(3):
            for batch in batches:
                model(batch).backward()
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL506", case)
