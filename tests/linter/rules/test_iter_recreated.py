CASES = {
    "a list of iterators that is never renewed": """
        class Mixer:
            def __init__(self):
                self.loaders = [DataLoader(a, shuffle=True), DataLoader(b, shuffle=True)]
                self.passes = [iter(each) for each in self.loaders]
            def take(self):
                parts = []
                for at, current in enumerate(self.passes):
                    try:
                        parts.append(next(current))
                    except StopIteration:
                        parts.append(next(iter(self.loaders[at])))  # warning
                return parts
        mixer = Mixer()
        for step in range(1000):
            model(mixer.take()).backward()
    """,
    "a spent iterator under a key": """
        class Mixer:
            def __init__(self):
                self.loaders = [DataLoader(a, shuffle=True), DataLoader(b, shuffle=True)]
                self.passes = [iter(each) for each in self.loaders]
            def take(self):
                parts = []
                for at, current in enumerate(self.passes):
                    try:
                        parts.append(next(self.passes[at]))
                    except StopIteration:
                        parts.append(next(iter(self.loaders[at])))  # warning
                return parts
        mixer = Mixer()
        for step in range(1000):
            model(mixer.take()).backward()
    """,
    "a list of iterators that is renewed": """
        class Mixer:
            def __init__(self):
                self.loaders = [DataLoader(a, shuffle=True), DataLoader(b, shuffle=True)]
                self.passes = [iter(each) for each in self.loaders]
            def take(self):
                parts = []
                for at, current in enumerate(self.passes):
                    try:
                        parts.append(next(current))
                    except StopIteration:
                        self.passes[at] = iter(self.loaders[at])
                        parts.append(next(iter(self.loaders[at])))
                return parts
        mixer = Mixer()
        for step in range(1000):
            model(mixer.take()).backward()
    """,
    "spellings": """
        loader = DataLoader(data)
        for step in range(100):
            a = next(iter(loader))  # error
            b = iter(loader).next()  # error
            c = loader.__iter__().__next__()  # error
            _, d = next(enumerate(loader))  # error
            batches = iter(loader)
            e = next(batches)  # error
            model(a, b, c, d, e).backward()
    """,
    "shuffled, inside the pass over another loader": """
        def search(train_queue, valid_queue):
            for x in train_queue:
                if args.second_order:
                    y = next(iter(valid_queue))  # warning
                model(x, y).backward()
        for epoch in range(3):
            search(DataLoader(a), DataLoader(b, shuffle=True))
    """,
    "while, with a way out": """
        loader, step = DataLoader(data), 0
        while True:
            if step > 100:
                break
            model(next(iter(loader))).backward()  # error
            step += 1
    """,
    "steps that are called epochs": """
        loader = DataLoader(data)
        for epoch in range(1000):
            x, y = next(iter(loader))  # error
            loss = criterion(model(x), y)
            loss.backward()
    """,
    "a getter in another file": """
        from corpus import Corpus
        corpus = Corpus()
        for it in range(100):
            model(corpus.batch(), corpus.first()).backward()
        # file: corpus.py
        from torchtext import data
        class Corpus:
            def __init__(self):
                self.train_iter, self.val_iter = data.BucketIterator.splits((a, b))
                self.extra = DataLoader(a, shuffle=True)
            def batch(self):
                return next(iter(self.train_iter)).text  # warning
            def first(self):
                for batch in self.extra:  # warning
                    return batch
            def example(self):
                return next(iter(self.val_iter))
            def next_validation_batch(self):
                return next(iter(self.val_iter))  # warning
    """,
    "a hook": """
        class Model(LightningModule):
            def setup(self):
                self.example = next(iter(self.extra_loader))
            def training_step(self, batch):
                extra = next(iter(self.extra_loader))  # warning
                if self.global_step % 100 == 0:
                    show(next(iter(self.extra_loader)))
    """,
    "one batch from each of several": """
        def train(loaders):
            for step in range(100):
                batches = [next(iter(each)) for each in loaders.values()]  # warning
                model(batches).backward()
        def describe(loaders):
            for name, loader in loaders.items():
                print(next(iter(loader)).shape)
    """,
    "known by what is done with the batch": """
        def train(queue, table, train_iter):
            for step in range(100):
                x, y = next(iter(queue))  # warning
                u, v = next(iter(train_iter))
                key = next(iter(table))
                model(x.cuda(), u.cuda(), key).backward()
    """,
    "evaluation": """
        def evaluate(loader):
            for _ in range(len(loader)):
                score(model(next(iter(loader))))  # warning
        def show(loader):
            for _ in range(3):
                plot(next(iter(loader)))
    """,
    "a spent iterator that is never renewed": """
        loader = DataLoader(data)
        batches = iter(loader)
        for step in range(100):
            try:
                batch = next(batches)
            except StopIteration:
                batch = next(iter(loader))  # warning
            model(batch).backward()
    """,
    "restarts": """
        loader = DataLoader(data)
        batches = iter(loader)
        for step in range(100):
            try:
                batch = next(batches)
            except StopIteration:
                batches = iter(loader)
                batch = next(batches)
            if step % len(loader) == 0:
                others = iter(loader)
            model(batch, next(others)).backward()
        class Feed:
            def next_batch(self):
                if self.batches is None:
                    self.batches = iter(self.loader)
                return next(self.batches)
    """,
    "looks": """
        loader = DataLoader(data)
        shape = next(iter(loader)).shape
        def train_step(loader):
            print(len(next(iter(loader))))
            for batch in loader:
                model(batch).backward()
        for epoch in range(3):
            train_step(loader)
            plot(next(iter(loader)))
        fixed = None
        for step, batch in enumerate(loader):
            model(batch).backward()
            if fixed is None:
                fixed = next(iter(loader))
            if step == 0:
                plot(next(iter(loader)))
            if step % 50:
                continue
            plot(next(iter(loader)))
    """,
    "nothing is lost": """
        class Replay(IterableDataset):
            def __iter__(self):
                while True:
                    yield random.choice(self.memory)
        class Endless(DataLoader):
            def __iter__(self):
                while True:
                    yield next(self.batches)
        def forever(loader):
            while True:
                yield from loader
        replay, endless = DataLoader(Replay()), Endless(data)
        whole, train_loader = DataLoader(data, batch_size=len(data)), forever(DataLoader(data))
        told = DataLoader(data, sampler=order)
        table = {"a": 1}
        for step in range(100):
            task = DataLoader(tasks.draw())
            a, b, c = next(iter(replay)), next(iter(endless)), next(iter(whole))
            d, e, f = next(iter(train_loader)), next(iter(task)), next(iter(table))
            told.sampler.indices = pick()
            model(a, b, c, d, e, f, next(iter(told))).backward()
    """,
    "loops that do not train": """
        def features(loader, count):
            done = 0
            while done < count:
                done += len(model(iter(loader).next()))  # warning
        def cache(queue, count):
            print(len(queue.dataset))
            return [next(iter(queue)) for _ in range(count)]  # warning
        def draws(count):
            loader = DataLoader(data, shuffle=True)
            return [next(iter(loader)) for _ in range(count)]
        def runs(loader, count):
            for i in range(count):
                trainer.fit(model, loader)
                plot(next(iter(loader)))
    """,
    "the dataset is told what to give": """
        class Episodes:
            def next_batch(self):
                self.dataset.offset = random.randrange(100)
                return next(iter(self.loader))
    """,
    "a loader that is looked up by a computed name": """
        class Shelf:
            def __init__(self, first):
                self.first = first
        def fit(part):
            shelf, table = Shelf(DataLoader(data)), Shelf({"a": 1})
            for step in range(100):
                batch = next(iter(getattr(shelf, part)))  # warning
                model(batch, next(iter(getattr(table, part)))).backward()
    """,
    "the loader's own dataset is told what to give": """
        rows = Rows()
        feed = DataLoader(rows)
        for step in range(100):
            rows.offset = step
            model(next(iter(feed))).backward()
    """,
    "in an endless generator": """
        def forever(loader):
            while True:
                yield next(iter(loader))  # warning
        batches = forever(DataLoader(data, shuffle=True, num_workers=4))
    """,
    "a data module's demo": """
        from data import Rows
        for batch in DataLoader(Rows()):
            model(batch).backward()
        # file: data.py
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        if __name__ == "__main__":
            loader = DataLoader(Rows())
            for step in range(1000):
                print(next(iter(loader)))  # advice
    """,
    "a spent iterator, from some epoch on": """
        labelled, other = DataLoader(a, shuffle=True), DataLoader(b, shuffle=True)
        rest = iter(other)
        for epoch in range(9):
            for batch in labelled:
                if epoch > initial_epochs:
                    try:
                        extra = next(rest)
                    except StopIteration:
                        extra = next(iter(other))  # warning
                    model(batch, extra).backward()
    """,
}
BY_NAME = {"one batch from each of several", "a spent iterator, from some epoch on"}


def test_case(workspace, case):
    workspace.verify("DPL505", case)
