STAGED = """
        class Staged(Dataset):
            def __init__(self):
                self.epoch, self.note, self.items = 0, "", []
            def set_epoch(self, epoch):
                self.epoch = epoch
            def __getitem__(self, i):
                return self.items[i], self.epoch
"""
CASES = {
    "a cache of statistics, and a tally that is read first": """
        class Measured(Dataset):
            def __init__(self):
                self.peaks, self.failed = {}, []
            def __getitem__(self, i):
                if i not in self.peaks:
                    self.peaks[i] = self.rows[i].max().item()
                if self.labels[i] is None:
                    self.failed.append(i)
                return self.rows[i] / self.peaks[i]
        data = Measured()
        print(data.failed)
        for batch in DataLoader(data, num_workers=2):
            pass
    """,
    "one tally in two places": """
        class Checked(Dataset):
            def __init__(self):
                self.failed = []
            def __getitem__(self, i):
                if self.rows[i] is None:
                    self.failed.append(i)  # warning
                if self.labels[i] is None:
                    self.failed.append(-i)
                return self.rows[i]
        data = Checked()
        for batch in DataLoader(data, num_workers=2):
            pass
        print(data.failed)
    """,
    "changed between epochs": STAGED
    + """
        def train(loader, data):
            for epoch in range(3):
                data.set_epoch(epoch)  # error
                random.shuffle(loader.dataset.items)  # error
                data.note = "not read for a sample"
                for batch in loader:
                    pass
        data = Staged()
        data.set_epoch(5)
        train(DataLoader(data, num_workers=2, persistent_workers=True), data)
    """,
    "the workers are left open": STAGED
    + """
        def main(args):
            loader = DataLoader(Staged(), num_workers=args.n, persistent_workers=args.n > 0)
            for epoch in range(3):
                loader.dataset.epoch += 1  # warning
                for batch in loader:
                    pass
    """,
    "fresh workers, or none": STAGED
    + """
        data = Staged()
        short, none = DataLoader(data, num_workers=2), DataLoader(data)
        for epoch in range(3):
            data.set_epoch(epoch)
            rebuilt = DataLoader(data, num_workers=2, persistent_workers=True)
            for a, b, c in zip(short, none, rebuilt):
                pass
    """,
    "shared memory, and a sampler's epoch": """
        import multiprocessing as mp
        class Shared(Dataset):
            def __init__(self):
                self.epoch, self.size = mp.Value("i", 0), torch.zeros(1).share_memory_()
            def set_epoch(self, epoch):
                self.epoch.value = epoch
                self.size += 1
            def __getitem__(self, i):
                return self.epoch.value, self.size
        loader = DataLoader(Shared(), num_workers=2, persistent_workers=True)
        for epoch in range(3):
            loader.dataset.set_epoch(epoch)
            loader.sampler.set_epoch(epoch)
            for batch in loader:
                pass
    """,
    "a loader that keeps its iterator": STAGED
    + """
        class Endless(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)
                self.iterator = super().__iter__()
            def reset(self):
                self.iterator = self._get_iterator()
        stale, fresh = Endless(Staged(), num_workers=2), Endless(Staged(), num_workers=2)
        for epoch in range(3):
            stale.dataset.set_epoch(epoch)  # error
            fresh.dataset.set_epoch(epoch)
            fresh.reset()
            for batch in zip(stale, fresh):
                pass
    """,
    "a dataset from a registry": STAGED
    + """
        def main(build):
            data = build("staged")
            loader = DataLoader(data, num_workers=2, persistent_workers=True)
            for epoch in range(3):
                data.set_epoch(epoch)  # warning
                data.describe()
                for batch in loader:
                    pass
    """,
    "Lightning's hooks": STAGED
    + """
        import lightning as L
        class Model(L.LightningModule):
            def train_dataloader(self):
                return DataLoader(Staged(), num_workers=2, persistent_workers=True)
            def on_train_epoch_start(self):
                self.trainer.train_dataloader.dataset.set_epoch(self.current_epoch)  # warning
    """,
    "changed by the sampler": STAGED
    + """
        class LateSampler(Sampler):
            def __iter__(self):
                if isinstance(self.dataset, Staged):
                    self.dataset.set_epoch(self.epoch)  # warning
                yield from range(4)
        class EarlyBatchSampler(Sampler):
            def __iter__(self):
                self.dataset.set_epoch(self.epoch)
                return iter([[0, 1]])
    """,
    "a library's set_epoch": """
        # file: library/__init__.py
        from .streams import ShuffledDataset
        # file: library/streams.py
        class ShuffledDataset(IterableDataset):
            def set_epoch(self, epoch):
                self.epoch = epoch  # warning
            def __iter__(self):
                yield from random.Random(self.epoch).sample(self.items, 4)
        class PrivateDataset(IterableDataset):
            def set_epoch(self, epoch):
                self.epoch = epoch
            def __iter__(self):
                yield self.epoch
    """,
    "a cache": """
        from functools import lru_cache
        class Cached(Dataset):
            def __init__(self):
                self.cache, self.shards = {}, {}
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = self.load(i)  # warning
                shard = i // 100
                if shard not in self.shards:
                    self.shards[shard] = self.load(shard)
                return self.cache[i], self.shards[shard]
        class Memoized(Dataset):
            @lru_cache(maxsize=None)
            def load(self, at):  # warning
                return at
            def __getitem__(self, i):
                return self.load(i)
        class Kept(Dataset):
            def __init__(self):
                self.cache = {}
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = self.load(i)
                return self.cache[i]
        DataLoader(Cached(), num_workers=2), DataLoader(Memoized(), num_workers=2)
        DataLoader(Kept(), num_workers=2, persistent_workers=True), DataLoader(Kept())
    """,
    "a cache in workers that an endless sampler keeps": """
        class Cached(Dataset):
            def __init__(self):
                self.cache = {}
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = self.load(i)
                return self.cache[i]
        class Drawing:
            def __iter__(self):
                return self
            def __next__(self):
                return random.randrange(9)
        class Rounds:
            def __iter__(self):
                while True:
                    yield from range(9)
        DataLoader(Cached(), num_workers=2, sampler=Drawing())
        DataLoader(Cached(), num_workers=2, sampler=Rounds())
    """,
    "counters": """
        class Tally(Dataset):
            def __init__(self):
                self.seen, self.failures = [], 0
            def __getitem__(self, i):
                self.seen.append(i)  # error
                self.failures += 1
                if self.failures > 50:
                    raise OSError
                return i
        class Reshuffled(IterableDataset):
            def __init__(self):
                self.epoch = 0
            def __iter__(self):
                self.epoch += 1  # error
                yield from random.Random(self.epoch).sample(self.items, 4)
        tally = Tally()
        DataLoader(tally, num_workers=2), DataLoader(Reshuffled(), num_workers=2)
        print(tally.seen)
    """,
    "a plain loader where the dataset changes": STAGED
    + """
        class Endless(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)
                self.iterator = super().__iter__()
        def build(data, weighted):
            loader = DataLoader if weighted else Endless
            return loader(data, num_workers=2)
        def main(args):
            data = Staged()
            loader = build(data, args.weighted)
            for epoch in range(3):
                if args.weighted:
                    data.items = draw()
                for batch in loader:
                    pass
    """,
    "between two batches": STAGED
    + """
        dataset = Staged()
        loader = DataLoader(dataset, num_workers=2)
        for step, batch in enumerate(loader):
            dataset.epoch = step  # warning
            if step == 9:
                dataset.set_epoch(0)
                break
    """,
    "passed on by the loader": STAGED
    + """
        class Relay(DataLoader):
            def set_epoch(self, epoch):
                self.dataset.set_epoch(epoch)  # warning
        def build(data):
            return Relay(data, num_workers=2, persistent_workers=True)
    """,
    "left to a framework": """
        class Mixed(Dataset):
            def set_epoch(self, epoch):
                self.epoch = epoch  # warning
            def __getitem__(self, i):
                return self.items[hash((self.epoch, i)) % 8]
        class Advancing(IterableDataset):
            def set_epoch(self, epoch):
                self.passes = epoch
            def __iter__(self):
                self.passes += 1
                yield self.passes
        def build():
            options = dict(num_workers=2, persistent_workers=True)
            return DataLoader(Mixed(), **options), DataLoader(Advancing(), **options)
    """,
    "a cache in a list, or by path": """
        class Cached(Dataset):
            def __init__(self, paths):
                self.paths, self.images, self.masks = paths, [None] * len(paths), {}
            def __getitem__(self, i):
                if self.images[i] is None:
                    self.images[i] = load(i)  # warning
                path = self.paths[i]
                if path not in self.masks:
                    self.masks[path] = load(path)  # warning
                return self.images[i], self.masks[path]
        DataLoader(Cached([]), num_workers=2)
    """,
    "two stages, and a loader that is built again": STAGED
    + """
        def stages(data):
            loader = DataLoader(data, num_workers=2, persistent_workers=True)
            for batch in loader:
                pass
            data.epoch = 1  # error
            for batch in loader:
                pass
        def rebuilt(data):
            loader = DataLoader(data, num_workers=2, persistent_workers=True)
            for epoch in range(3):
                if epoch == 2:
                    data.epoch = 1
                    loader = DataLoader(data, num_workers=2, persistent_workers=True)
                for batch in loader:
                    pass
        stages(Staged()), rebuilt(Staged())
    """,
    "a setter of the transform": """
        class Crop:
            def set_size(self, size):
                self.size = size
        class Data(Dataset):
            def __init__(self):
                self.crop = Crop()
            def __getitem__(self, i):
                return self.crop(i)
        data = Data()
        loader = DataLoader(data, num_workers=2, persistent_workers=True)
        for epoch in range(3):
            data.crop.set_size(epoch)  # error
            for batch in loader:
                pass
    """,
    "cache by path, or in several parts": """
        class Base(Dataset):
            def __init__(self):
                self.cache = {}
        class Joined(Base):
            def __getitem__(self, i):
                path = os.path.join(self.root, self.files[i])
                if path not in self.cache:
                    self.cache[path] = load(path)  # warning
                return self.cache[path]
        class Labelled(Base):
            def __getitem__(self, i):
                path, label = self.samples[i]
                if path not in self.cache:
                    self.cache[path] = load(path)  # warning
                return self.cache[path], label
        class Parts(Base):
            def __getitem__(self, i):
                if not self.has(i):
                    self.cache["x"][i] = load(i)  # warning
                    self.cache["y"][i] = label(i)
                return self.cache["x"][i], self.cache["y"][i]
        class Shards(Base):
            def __getitem__(self, i):
                path, row = self.samples[i]
                if path not in self.cache:
                    self.cache[path] = load(path)
                return self.cache[path][row]
        for data in (Joined(), Labelled(), Parts(), Shards()):
            DataLoader(data, num_workers=2)
    """,
    "shuffle at one index": """
        class Data(Dataset):
            def __getitem__(self, i):
                if i == 0:
                    random.shuffle(self.files)  # warning
                return load(self.files[i])
        class Partners(Dataset):
            def __getitem__(self, i):
                if i == 0:
                    random.shuffle(self.noises)
                return self.files[i], self.noises[0]
        class OneWorker(Dataset):
            def __getitem__(self, i):
                if i == 0:
                    random.shuffle(self.files)
                return load(self.files[i])
        DataLoader(Data(), num_workers=2)
        DataLoader(Partners(), num_workers=2)
        DataLoader(OneWorker(), num_workers=1)
    """,
    "a refresh every so many steps": STAGED
    + """
        data = Staged()
        batches = DataLoader(data, num_workers=2)
        for epoch in range(3):
            for step, batch in enumerate(batches):
                if step % 1000 == 0:
                    data.items = draw()  # advice
                model(batch).backward()
    """,
    "a cache under other names of the sample": """
        from functools import lru_cache
        @lru_cache(maxsize=None)
        def decode(path):  # warning
            return load(path)
        class Base(Dataset):
            def __init__(self, paths):
                self.cache, self.rows = {}, [{"path": each} for each in paths]
        class Repeated(Base):
            def __getitem__(self, i):
                at = i % len(self.rows)
                return self.cache.setdefault(at, load(at))  # warning
        class Field(Base):
            def __getitem__(self, i):
                path = f"{self.root}/{self.rows[i]['id']}.npy"
                if path not in self.cache:
                    self.cache[path] = load(path)  # warning
                return self.cache[path]
        class InTheRow(Base):
            def __getitem__(self, i):
                row = self.rows[i]
                if "image" not in row:
                    row["image"] = load(row["path"])  # warning
                return row["image"]
        class Memoized(Base):
            def __getitem__(self, i):
                return decode(self.paths[i])
        class Speakers(Base):
            def __getitem__(self, i):
                key = self.rows[i]["speaker_id"]
                if key not in self.cache:
                    self.cache[key] = load(key)
                return self.cache[key]
        class Clips(Base):
            def __getitem__(self, i):
                row = self.rows[i]
                if row["path"] not in self.cache:
                    self.cache[row["path"]] = load(row["path"])
                whole = self.cache[row["path"]]
                return whole[row["start"] : row["end"]]
        DataLoader(Repeated([]), num_workers=2), DataLoader(Field([]), num_workers=2)
        DataLoader(InTheRow([]), num_workers=2), DataLoader(Memoized([]), num_workers=2)
        DataLoader(Speakers([]), num_workers=2), DataLoader(Clips([]), num_workers=2)
    """,
    "a cache, and a loader of a dataset that cannot be seen": """
        class Cached(Dataset):
            def __init__(self):
                self.cache = {}
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = load(i)  # warning
                return self.cache[i]
        def main(build):
            return DataLoader(build("cached"), num_workers=2)
    """,
    "an entry, a transform and a collate object": """
        class Scale:
            def __call__(self, x):
                return x * self.factor
        class Mixed(Dataset):
            def __init__(self, transform):
                self.parts, self.transform = {"a": {"skip": 1}}, transform
            def set_skip(self, skip):
                for part in self.parts.values():
                    part["skip"] = skip
            def __getitem__(self, i):
                return self.transform(load(i, self.parts["a"]))
        def main():
            whole = Scale()
            scale = Scale()
            data = Mixed(scale)
            loader = DataLoader(data, num_workers=2, persistent_workers=True, collate_fn=whole)
            for epoch in range(3):
                data.set_skip(epoch)  # error
                scale.factor = epoch  # error
                whole.factor = epoch  # error
                scale.note = epoch
                for batch in loader:
                    pass
    """,
    "caches that are full, small, or of readers": """
        from functools import lru_cache
        @lru_cache(maxsize=8)
        def recent(path):
            return load(path)
        class Full(Dataset):
            def __init__(self):
                self.cache = {}
                for i in range(8):
                    self[i]
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = load(i)
                return self.cache[i], recent(self.paths[i])
        class Archives(Dataset):
            def __init__(self):
                self.cache = {}
            def archive(self, path):
                if path not in self.cache:
                    self.cache[path] = load(path)
                return self.cache[path]
            def __getitem__(self, i):
                row = self.rows[i]
                return self.archive(row["path"]).read(row["member"])
        DataLoader(Full(), num_workers=2), DataLoader(Archives(), num_workers=2)
    """,
    "a path that is converted is no cache": """
        from pathlib import Path
        class Texts(Dataset):
            def __init__(self, files):
                self.files = files
            def __getitem__(self, index):
                if type(self.files[index]) is str:
                    self.files[index] = Path(self.files[index])
                return self.files[index].read_text()
        DataLoader(Texts(files), num_workers=4)
    """,
    "a cache of the last few samples": """
        import functools
        class Images(Dataset):
            @functools.lru_cache(maxsize=16)
            def __getitem__(self, index):
                return load(self.paths[index])
        loader = DataLoader(Images(), num_workers=2)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL204", case)
