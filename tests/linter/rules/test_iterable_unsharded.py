LINES = """
        class Lines(IterableDataset):{}
            def __init__(self, paths):
                self.paths = paths
            def __iter__(self):
                for path in self.paths:
                    yield from open(path)
"""
ERROR, WARNING, FINE = (LINES.format(mark) for mark in ("  # error", "  # warning", ""))
NUMBERED = """
        class Rows(IterableDataset):{}
            def start(self):
                info = torch.utils.data.get_worker_info()
                self.place = self.node * info.num_workers + info.id
            def __iter__(self):
                self.start()
                print(f"reader {{self.place}}")
                yield from {}
        DataLoader(Rows(), num_workers=2)
"""

CASES = {
    "a kept id that is only shown": NUMBERED.format("  # error", "open('rows')"),
    "one that seeds an order": NUMBERED.format("  # error", "self.rows.shuffle(seed=self.place)"),
    "one that names a file": NUMBERED.format("", "open(f'rows{self.place}')"),
    "one that takes a share": NUMBERED.format("", "self.rows[self.place :: 8]"),
    "one that is read by its name": NUMBERED.format("", "self.rows[getattr(self, 'place') :: 8]"),
    "one that seeds unknown code": NUMBERED.format("", "self.rows.make(seed=self.place)"),
    "rows that are drawn once, as the stream is built": """
        class Rows(IterableDataset):  # error
            def __init__(self):
                self.x, self.y = torch.randn(64, 4), torch.randint(2, (64,))
            def __iter__(self):
                yield from zip(self.x, self.y)
        DataLoader(Rows(), num_workers=2)
    """,
    "rows that are drawn for each pass": """
        class Rows(IterableDataset):
            def __iter__(self):
                self.x = torch.randn(64, 4)
                yield from self.x
        DataLoader(Rows(), num_workers=2)
    """,
    "a stream that is given the class of a distributed sampler": """
        class Clips(IterableDataset):
            def __init__(self, rows, kind):
                self.rows, self.order = rows, kind(rows)
            def __iter__(self):
                for index in self.order:
                    yield self.rows[index]
        model = DDP(net)
        for batch in DataLoader(Clips(rows, DistributedSampler)):
            model(batch).backward()
    """,
    "a stream that shuffles, in a loader that is seeded by the rank": """
        class Files(IterableDataset):
            def __iter__(self):
                random.shuffle(self.files)
                for file in self.files:
                    yield torch.load(file)
        model, source = DDP(net), torch.Generator().manual_seed(dist.get_rank())
        for batch in DataLoader(Files(), generator=source):
            model(batch).backward()
    """,
    "an endless stream whose own generator ignores the rank": """
        class Files(IterableDataset):  # warning
            def __iter__(self):
                rng, files = random.Random(42), sorted(os.listdir("."))
                while True:
                    rng.shuffle(files)
                    for shard in files:
                        yield torch.load(shard)
        model = DDP(net)
        for batch in DataLoader(Files()):
            model(batch).backward()
    """,
    "an endless stream whose own generator has the rank": """
        class Files(IterableDataset):
            def __iter__(self):
                rng, files = random.Random(42 + dist.get_rank()), sorted(os.listdir("."))
                while True:
                    rng.shuffle(files)
                    for shard in files:
                        yield torch.load(shard)
        model = DDP(net)
        for batch in DataLoader(Files()):
            model(batch).backward()
    """,
    "an endless stream whose own generator has no seed": """
        class Files(IterableDataset):
            def __iter__(self):
                rng, files = random.Random(), sorted(os.listdir("."))
                while True:
                    rng.shuffle(files)
                    for shard in files:
                        yield torch.load(shard)
        model = DDP(net)
        for batch in DataLoader(Files()):
            model(batch).backward()
    """,
    "an endless stream whose own generator is read through a partial": """
        class Files(IterableDataset):  # warning
            def __iter__(self):
                rng, files = random.Random(42), sorted(os.listdir("."))
                while True:
                    rng.shuffle(files)
                    for shard in files:
                        yield torch.load(shard)
        model = DDP(net)
        import functools
        class Task:
            @staticmethod
            def batches(size):
                for batch in DataLoader(Files(), batch_size=size):
                    yield batch
        make = functools.partial(Task.batches, size=4)
        feed = make()
        while True:
            model(next(feed)).backward()
    """,
    "an object that is read into a list": """
        class Rows(IterableDataset):
            def __iter__(self):
                yield from self.rows
        rows = list(Rows())
        loader = DataLoader(rows, num_workers=2)
    """,
    "a share that ignores the worker's id": """
        class Strided(IterableDataset):  # warning
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                for path in self.paths[:: info.num_workers]:
                    yield load(path)
        class Skipping(IterableDataset):  # warning
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                worker = info.id
                return itertools.islice(self.paths, 0, None, info.num_workers)
        class Sampled(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                random.shuffle(self.paths)
                yield from self.paths[:: info.num_workers]
    """,
    "the rank is only logged": """
        class Logged(IterableDataset):  # warning
            def __iter__(self):
                print("reading on rank", dist.get_rank())
                yield from open(self.path)
        model = DDP(model)
        for batch in DataLoader(Logged()):
            model(batch).backward()
    """,
    "a pipeline on several ranks": """
        import webdataset as wds
        def mine(urls):
            yield from itertools.islice(urls, dist.get_rank(), None, dist.get_world_size())
        model = DDP(model)
        whole = wds.DataPipeline(wds.SimpleShardList(urls), wds.split_by_worker)
        split = wds.DataPipeline(wds.SimpleShardList(urls), wds.split_by_node)
        own = wds.DataPipeline(wds.SimpleShardList(urls), mine)
        for batch in DataLoader(whole, num_workers=2):  # warning
            model(batch).backward()
        for batch in DataLoader(split):
            model(batch).backward()
        for batch in DataLoader(own):
            model(batch).backward()
    """,
    "a callback that is told what to read": """
        class Read(IterableDataset):  # warning
            def __init__(self, reader, path):
                self.reader, self.path = reader, path
            def __iter__(self):
                yield from self.reader(self.path)
        class Made(IterableDataset):
            def __init__(self, maker, size):
                self.maker, self.size = maker, size
            def __iter__(self):
                yield from self.maker(self.size)
        def build(given):
            DataLoader(Read(given, "rows.txt"), num_workers=2)
            DataLoader(Made(given, 8), num_workers=2)
    """,
    "workers": ERROR
    + """
        DataLoader(Lines(paths), num_workers=4)
    """,
    "an open number of workers": WARNING
    + """
        DataLoader(Lines(paths), num_workers=args.workers)
    """,
    "no loader in sight": WARNING,
    "at most one worker": FINE
    + """
        DataLoader(Lines(paths))
        DataLoader(Lines(paths), num_workers=1)
    """,
    "read without a loader": FINE
    + """
        for line in Lines(paths):
            print(line)
    """,
    "chained, through a factory in another file": ERROR
    + """
        # file: train.py
        from main import Lines
        def load(data, workers=2):
            return DataLoader(data, num_workers=workers)
        load(torch.utils.data.ChainDataset([Lines(a), Lines(b)]))
    """,
    "ways to walk data": """
        import csv
        class Returned(IterableDataset):  # warning
            def __iter__(self):
                return map(parse, iter(self.rows))
        class Counted(IterableDataset):  # warning
            def batch(self, number):
                return self.rows[number * 4 : number * 4 + 4]
            def __iter__(self):
                random.shuffle(self.rows)
                for number in range(self.batches):
                    yield self.batch(number)
        class Stepped(IterableDataset):  # warning
            def __iter__(self):
                self.at = 0
                return self
            def __next__(self):
                if self.at == len(self.rows):
                    raise StopIteration
                self.at += 1
                return self.rows[self.at - 1]
        class Piecewise(IterableDataset):  # warning
            def __iter__(self):
                with open(self.path) as file:
                    while line := file.readline():
                        yield line
        class Helped(IterableDataset):  # warning
            def rows(self):
                yield from csv.reader(open(self.path))
            def __iter__(self):
                return (parse(row) for row in self.rows())
        class Cycled(IterableDataset):  # warning
            def __iter__(self):
                return itertools.cycle(self.rows)
    """,
    "its own loader": """
        class Module(IterableDataset):  # error
            def __iter__(self):
                yield from self.rows
            def train_dataloader(self):
                return DataLoader(self, num_workers=2)
    """,
    "a local heir adds the base": """
        class Examples:
            def __iter__(self):
                yield from self.examples
        def for_torch():
            class TorchExamples(Examples, IterableDataset):  # warning
                pass
            return TorchExamples()
    """,
    "worker info in the constructor, or only for a seed": """
        class Early(IterableDataset):  # warning
            def __init__(self, rows):
                info = torch.utils.data.get_worker_info()
                self.rows = rows[info.id :: info.num_workers] if info else rows
            def __iter__(self):
                return iter(self.rows)
        class Seeded(IterableDataset):  # warning
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                worker = info.id if info is not None else 0
                random.Random(worker).shuffle(self.rows)
                yield from self.rows
    """,
    "split in itself, a helper or a reader": """
        from dplint_runtime import shard
        def share():
            info = torch.utils.data.get_worker_info()
            return (info.id, info.num_workers) if info else (0, 1)
        class Helped(IterableDataset):
            def __iter__(self):
                first, step = share()
                yield from self.rows[first::step]
        class Reader:
            def __iter__(self):
                first, step = share()
                yield from self.rows[first::step]
        class Outer(IterableDataset):
            def __init__(self):
                self.inner = Reader()
            def __iter__(self):
                for row in self.inner:
                    yield row
        class Sharded(IterableDataset):
            def __iter__(self):
                yield from shard(self.rows)
    """,
    "split by a wrapper": FINE
    + """
        class Dealt(IterableDataset):
            def __init__(self, inner):
                self.inner = inner
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                return itertools.islice(self.inner, info.id, None, info.num_workers)
        DataLoader(Dealt(Lines(paths)), num_workers=4)
    """,
    "a wrapper that does not split": ERROR
    + """
        class Upper(IterableDataset):
            def __init__(self, inner):
                self.inner = inner
            def __iter__(self):
                for line in self.inner:
                    yield line.upper()
        DataLoader(Upper(Lines(paths)), num_workers=4)
    """,
    "split as the worker starts": FINE
    + """
        def start(worker_id):
            info = torch.utils.data.get_worker_info()
            info.dataset.paths = info.dataset.paths[worker_id :: info.num_workers]
        DataLoader(Lines(paths), num_workers=4, worker_init_fn=start)
    """,
    "only seeded as the worker starts": ERROR
    + """
        def start(worker_id):
            torch.utils.data.get_worker_info().dataset.rng.seed(worker_id)
        DataLoader(Lines(paths), num_workers=4, worker_init_fn=start)
    """,
    "the runtime splits it": FINE
    + """
        from dplint_runtime import auto_dataloader, shard
        auto_dataloader(Lines(paths), num_workers=4)
        DataLoader(shard(Lines(paths)), num_workers=4)
    """,
    "made up or drawn at random": """
        class Simulated(IterableDataset):
            def __iter__(self):
                for _ in range(self.length):
                    yield self.simulate()
        class Picked(IterableDataset):
            def __iter__(self):
                for step in range(self.length):
                    yield self.rows[random.randrange(len(self.rows))]
        class Resampled(IterableDataset):
            def __iter__(self):
                for index in np.random.choice(100, 10):
                    yield self.rows[index]
        class Endless(IterableDataset):
            def __iter__(self):
                while True:
                    random.shuffle(self.rows)
                    yield from self.rows
    """,
    "other streams, loaders and queues": """
        import webdataset
        from datasets import load_dataset
        class Streamed(IterableDataset):
            def __init__(self):
                self.rows = load_dataset("c4", streaming=True)["train"].shuffle()
            def __iter__(self):
                yield from self.rows
        class Tars(IterableDataset):
            def __iter__(self):
                yield from webdataset.WebDataset(self.urls).decode()
        class Wrapper(IterableDataset):
            def __init__(self, dataset):
                self.dataset = dataset
            def __iter__(self):
                yield from self.dataset
        class Prefetcher(IterableDataset):
            def __iter__(self):
                yield from DataLoader(self.rows)
        class Fed(IterableDataset):
            def __iter__(self):
                return iter(self.queue.get, None)
    """,
    "a Hugging Face table": """
        from datasets import load_dataset
        class Table(IterableDataset):  # warning
            def __init__(self):
                self.dataset = load_dataset("imdb", split="train")
            def __iter__(self):
                yield from self.dataset
    """,
    "the Trainer's workers": ERROR
    + """
        from transformers import Trainer, TrainingArguments
        Trainer(model, TrainingArguments(dataloader_num_workers=4), train_dataset=Lines(paths))
    """,
    "the Trainer has none by default": FINE
    + """
        from transformers import Trainer, TrainingArguments
        Trainer(model, TrainingArguments("out"), train_dataset=Lines(paths))
    """,
    "ranks": WARNING
    + """
        model = DDP(model)
        for batch in DataLoader(Lines(paths)):
            model(batch).backward()
    """,
    "the first rank saves every so many steps": WARNING
    + """
        model = DDP(model)
        for step, batch in enumerate(DataLoader(Lines(paths))):
            model(batch).backward()
            if step % 100 == 0 and dist.get_rank() == 0:
                save(model)
    """,
    "ranks take turns": FINE
    + """
        model = DDP(model)
        for step, batch in enumerate(DataLoader(Lines(paths))):
            if step < 0 or step % dist.get_world_size() != dist.get_rank():
                continue
            model(batch).backward()
    """,
    "ranks are given different paths": FINE
    + """
        model = DDP(model)
        for batch in DataLoader(Lines(paths[dist.get_rank() :: dist.get_world_size()])):
            model(batch).backward()
    """,
    "Accelerate splits by rank": FINE
    + """
        from accelerate import Accelerator
        model = DDP(model)
        for batch in Accelerator().prepare(DataLoader(Lines(paths))):
            model(batch).backward()
    """,
    "Lightning does not": WARNING
    + """
        import lightning as L
        L.Trainer(strategy="ddp").fit(model, DataLoader(Lines(paths)))
    """,
    "library pipelines": """
        import webdataset as wds
        from torchdata.datapipes.iter import IterableWrapper
        DataLoader(IterableWrapper(rows).shuffle().map(parse), num_workers=2)  # error
        DataLoader(IterableWrapper(rows).sharding_filter().map(parse), num_workers=2)
        DataLoader(wds.DataPipeline(wds.SimpleShardList(urls), decode), num_workers=2)  # error
        stages = [wds.SimpleShardList(urls)]
        stages.extend([wds.split_by_worker, decode])
        DataLoader(wds.DataPipeline(*stages), num_workers=2)
    """,
    "split in a closure that a thread runs": """
        class Packed(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                def share():
                    return self.rows[info.id :: info.num_workers]
                for row in self.prefetched:
                    yield row
    """,
    "an unknown dataset, where nothing could split itself": """
        class Packed(IterableDataset):  # warning
            def __init__(self, dataset):
                self.dataset = dataset
            def __iter__(self):
                yield from self.dataset
        def load(rows):
            return DataLoader(Packed(rows), num_workers=4)
    """,
    "endless for only one of its sources": """
        class Looped:
            def __iter__(self):
                while True:
                    yield random.choice(self.rows)
        class Once:
            def __iter__(self):
                yield from self.rows
        class Rows(IterableDataset):  # warning
            def __iter__(self):
                yield from Looped() if self.loop else Once()
    """,
    "a library that is imported at run time": """
        import importlib
        class Tars(IterableDataset):
            def __init__(self, urls):
                self.rows = importlib.import_module("webdataset").WebDataset(urls).decode()
            def __iter__(self):
                return iter(self.rows)
    """,
    "table that is turned into a stream": """
        import datasets
        class Rows(IterableDataset):
            def __init__(self):
                table = datasets.load_dataset("csv", split="train")
                self.rows = table.to_iterable_dataset()
            def __iter__(self):
                yield from self.rows
        DataLoader(Rows(), num_workers=4)
    """,
    "counter that is spelled out": """
        class Batches(IterableDataset):  # error
            def __iter__(self):
                return self
            def __next__(self):
                if self.at >= len(self.rows):
                    raise StopIteration
                self.at = self.at + 8
                return self.rows[self.at - 8 : self.at]
        DataLoader(Batches(), num_workers=4)
    """,
    "records of a binary file": """
        import pickle
        class Pickles(IterableDataset):  # warning
            def __iter__(self):
                with open(self.path, "rb") as file:
                    while True:
                        try:
                            yield pickle.load(file)
                        except EOFError:
                            break
        class Blocks(IterableDataset):  # warning
            def __iter__(self):
                file = open(self.path, "rb")
                while block := file.read(1024):
                    yield block
        class RandomBlocks(IterableDataset):
            def __iter__(self):
                file = open(self.path, "rb")
                for _ in range(100):
                    file.seek(random.randrange(self.size))
                    yield file.read(1024)
    """,
    "first stage in a list for a pipeline": """
        import webdataset as wds
        class Urls(IterableDataset):
            def __iter__(self):
                yield from self.urls
        stages = [Urls(), wds.split_by_worker]
        DataLoader(wds.DataPipeline(*stages), num_workers=4)
    """,
    "an unknown iterator, beside a file that cannot give it": """
        class Rows(IterableDataset):  # warning
            def __init__(self, reader):
                self.reader = reader
            def __iter__(self):
                yield from self.reader
        def load(reader):
            return DataLoader(Rows(reader), num_workers=4)
        # file: other.py
        import webdataset
        tars = webdataset.WebDataset(urls)
    """,
    "libraries' ways to read all rows": """
        import datasets, ray, webdataset as wds
        class Batched(IterableDataset):  # warning
            def __init__(self):
                self.rows = datasets.load_dataset("c4", streaming=True).rename_column("a", "b")
            def __iter__(self):
                batches = self.rows.iter(batch_size=4)
                for batch in batches:
                    yield from batch["b"]
        class Rays(IterableDataset):  # warning
            def __iter__(self):
                return iter(ray.data.read_parquet(self.path).iter_rows())
        class ByNode(IterableDataset):  # warning
            def __iter__(self):
                yield from wds.DataPipeline(wds.SimpleShardList(self.urls), wds.split_by_node)
        class ByWorker(IterableDataset):
            def __iter__(self):
                yield from wds.DataPipeline(wds.SimpleShardList(self.urls), wds.split_by_worker)
    """,
    "WebDataset, split by node only": """
        import webdataset as wds
        by_node = wds.DataPipeline(wds.SimpleShardList(urls), wds.split_by_node)
        DataLoader(by_node, num_workers=2)  # error
        DataLoader(wds.WebDataset(urls, workersplitter=None).decode(), num_workers=2)  # error
        DataLoader(wds.WebDataset(urls, nodesplitter=wds.split_by_node), num_workers=2)
        def mine(urls):
            info = torch.utils.data.get_worker_info()
            return itertools.islice(urls, info.id, None, info.num_workers)
        DataLoader(wds.DataPipeline(wds.SimpleShardList(urls), mine), num_workers=2)
    """,
    "a Hugging Face stream knows nothing of ranks": """
        from datasets import load_dataset
        from datasets.distributed import split_dataset_by_node
        class Whole(IterableDataset):  # warning
            def __iter__(self):
                yield from load_dataset("c4", streaming=True)
        class Part(IterableDataset):
            def __init__(self, rows):
                self.rows = rows
            def __iter__(self):
                yield from self.rows
        model = DDP(model)
        for batch in DataLoader(Whole(), num_workers=2):
            model(batch).backward()
        rows = split_dataset_by_node(load_dataset("c4", streaming=True), me, everyone)
        for batch in DataLoader(Part(rows), num_workers=2):
            model(batch).backward()
    """,
    "it fills what it then reads": """
        class Played(IterableDataset):
            def __init__(self, game):
                self.game, self.states, self.scores = game, [], []
            def __iter__(self):
                for _ in range(8):
                    state, score = self.game.step(random.random())
                    self.states.append(state)
                    self.scores.append(score)
                yield from zip(self.states, self.scores)
        class Drawn(IterableDataset):
            def __iter__(self):
                points = torch.randn(100, 3)
                return zip(points, points.sum(1))
        class Parsed(IterableDataset):  # warning
            def __init__(self, paths):
                self.paths = paths
            def __iter__(self):
                rows = []
                for path in self.paths:
                    rows.append(parse(path))
                random.shuffle(rows)
                return iter(rows)
        class Extended(IterableDataset):  # warning
            def __iter__(self):
                rows = list(self.rows)
                rows.append(END)
                return iter(rows)
    """,
    "split on one branch only": """
        def share():
            info = torch.utils.data.get_worker_info()
            return (info.id, info.num_workers) if info else (0, 1)
        class Half(IterableDataset):  # warning
            def __iter__(self):
                first, step = share()
                if self.mixed:
                    yield from self.mixed_rows[first::step]
                else:
                    yield from self.rows
        class Off(IterableDataset):  # error
            def __init__(self, rows, split=False):
                self.rows, self.split = rows, split
            def __iter__(self):
                rows = self.rows
                if self.split:
                    first, step = share()
                    rows = rows[first::step]
                return iter(rows)
        class Alone(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                if info is None:
                    return iter(self.rows)
                return iter(self.rows[info.id :: info.num_workers])
        class Refusing(IterableDataset):
            def __iter__(self):
                if torch.utils.data.get_worker_info() is not None:
                    raise RuntimeError
                yield from self.rows
        class Unused(IterableDataset):  # warning
            def __iter__(self):
                first, step = share()
                mine = self.rows[first::step]
                yield from self.rows
        class Named(IterableDataset):
            def __iter__(self):
                rows = self.rows
                if (info := torch.utils.data.get_worker_info()) is not None:
                    rows = itertools.islice(rows, info.id, None, info.num_workers)
                yield from rows
        class Both(IterableDataset):
            def mine(self, rows):
                first, step = share()
                return rows[first::step]
            def __iter__(self):
                if self.mixed:
                    yield from self.mine(self.mixed_rows)
                else:
                    yield from self.mine(self.rows)
        DataLoader(Half(), num_workers=2), DataLoader(Off(rows), num_workers=2)
    """,
    "endless, and random only in a transform": """
        def jitter(row):
            return row + random.random()
        class Rows(IterableDataset):  # warning
            def __iter__(self):
                while True:
                    for row in self.rows:
                        yield jitter(row)
    """,
    "heirs that read the same source": FINE.replace("Dataset):", "Dataset):  # warning")
    + """
        class Upper(Lines):
            pass
        class Lower(Lines):
            pass
    """,
    "the source or the split is an heir's": """
        class Base(IterableDataset):
            def paths(self):
                raise NotImplementedError
            def mine(self, path):
                raise NotImplementedError
            def __iter__(self):
                for path in self.all_paths:
                    if self.mine(path):
                        yield path
        class Dealt(Base):
            def mine(self, path):
                info = torch.utils.data.get_worker_info()
                return hash(path) % info.num_workers == info.id
        class Walker(IterableDataset):  # error
            def __iter__(self):
                return self.rows()
        # file: tables.py
        # bare
        from main import Walker
        class Table(Walker):
            def rows(self):
                yield from open("rows")
        # file: train.py
        from tables import Table
        DataLoader(Table(), num_workers=2)
    """,
    "a method that the worker calls as it starts": """
        class Rows(IterableDataset):
            def keep_share(self):
                info = torch.utils.data.get_worker_info()
                self.rows = self.rows[info.id :: info.num_workers]
            def __iter__(self):
                return iter(self.rows)
        def start(_):
            torch.utils.data.get_worker_info().dataset.keep_share()
        DataLoader(Rows(), num_workers=2, worker_init_fn=start)
    """,
    "Fabric does not split by rank": WARNING
    + """
        import lightning as L
        fabric = L.Fabric(devices=4, strategy="ddp")
        model, optimizer = fabric.setup(model, optimizer)
        for batch in fabric.setup_dataloaders(DataLoader(Lines(paths))):
            fabric.backward(model(batch))
    """,
    "no workers, unless the caller overrides that": FINE
    + """
        from transformers import Trainer, TrainingArguments
        def fit(**overrides):
            settings = {"dataloader_num_workers": 0, **overrides}
            Trainer(model, TrainingArguments(**settings), train_dataset=Lines(paths))
        def load(**overrides):
            options = dict(num_workers=0)
            options.update(overrides)
            return DataLoader(Lines(paths), **options)
    """,
    "a rank that is kept and not used": """
        class Files(IterableDataset):  # warning
            def __init__(self, rank):
                self.paths = os.listdir("a")
                self.rank = rank
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                yield from self.paths[info.id :: info.num_workers]
        dist.init_process_group("gloo")
        model = DDP(nn.Linear(2, 2))
        for batch in DataLoader(Files(rank=dist.get_rank()), num_workers=2):
            model(batch).backward()
    """,
    "a stream that a training project never uses": """
        from data import Rows
        for batch in DataLoader(Rows(), num_workers=4):
            model(batch).backward()
        # file: data.py
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        class Lines(IterableDataset):  # advice
            def __iter__(self):
                yield from open("train.txt")
        class Words(IterableDataset):  # warning
            def __iter__(self):
                yield from open("words.txt")
        # file: run.yaml
        dataset: Words
    """,
    "text that only has the name of an unused stream": """
        from data import Rows
        "Lines"
        title, other = "Lines", "webdataset.Lines"
        for batch in DataLoader(Rows(), num_workers=4):
            model.eval()(batch).backward()
        # file: data.py
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        class Lines(IterableDataset):  # advice
            def __iter__(self):
                yield from open("train.txt")
        # file: run.yaml
        Lines: 4  # Lines
        note: Lines of text
        # file: other/plot.py
        shape = globals()["Lines"]
        # file: other/plot.yaml
        shape: Lines
    """,
    "streams that are looked up by name": """
        import data
        print("Lines")
        kinds = ["Words", "data.Pages"]
        for batch in DataLoader(data.Rows(), num_workers=4):
            model(batch).backward()
        kind = getattr(data, sys.argv[1])
        # file: data.py
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        class Lines(IterableDataset):  # advice
            def __iter__(self):
                yield from open("train.txt")
        class Words(IterableDataset):  # warning
            def __iter__(self):
                yield from open("words.txt")
        class Pages(IterableDataset):  # warning
            def __iter__(self):
                yield from open("pages.txt")
        class Books(IterableDataset):  # warning
            def __iter__(self):
                yield from open("books.txt")
        # file: configs/books.py
        dataset = dict(type="Books")
    """,
    "a pipeline that may resample its shards": """
        import webdataset as wds
        def load(urls, resampled=True):
            shards = wds.ResampledShards(urls) if resampled else wds.SimpleShardList(urls)
            return DataLoader(wds.DataPipeline(shards, wds.tarfile_to_samples()), num_workers=4)
    """,
    "the share goes to a function that is named as a generator": """
        def pair_generator(rows):
            for index in range(len(rows)):
                yield rows[index]
        class Pairs(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                share = self.rows.select(range(info.id, len(self.rows), info.num_workers))
                yield from pair_generator(share)
        DataLoader(Pairs(), num_workers=2)
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL202", case)
