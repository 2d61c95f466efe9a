import itertools

import pytest

SAMPLER = """
        sampler = DistributedSampler(data) if args.distributed else None
"""
STREAM = """
        class Stream(IterableDataset):
            def __iter__(self):
                yield 1
"""


def call(arguments, mark="", before=""):
    return f"""{before}
        loader = DataLoader({arguments})  {mark}
    """


def sampled(shuffle, mark=""):
    return call(f"data, shuffle={shuffle}, sampler=sampler", mark, SAMPLER)


def persistent(workers, value="True", mark=""):
    return call(f"data, num_workers={workers}, persistent_workers={value}", mark)


CASES = {
    "a batch size that cannot be None": """
        class Base:
            def __init__(self, total=None, share=None):
                size = share if share is not None else total // ranks
                DataLoader(data, batch_size=size, drop_last=True)
                DataLoader(data, batch_size=share, drop_last=True)  # warning
        Base(**a), Base(**b), Base(**c), Base(**d), Base(**e), Base(**f)
    """,
    "the settings of a Hugging Face Trainer": """
        from transformers import Trainer, TrainingArguments
        wrong = TrainingArguments(dataloader_persistent_workers=True)  # error
        Trainer(model, wrong, train_dataset=data)
        right = TrainingArguments(dataloader_persistent_workers=True, dataloader_num_workers=2)
        Trainer(model, right, train_dataset=data)
    """,
    "one dict of options for two calls": """
        options = dict(num_workers=0, persistent_workers=True)
        first = DataLoader(rows, **options)  # error
        second = DataLoader(rows, **options)
    """,
    "an attribute that an heir fills from its settings": """
        class Base:
            def __init__(self):
                self.workers = 0
            def build(self):
                return DataLoader([], num_workers=self.workers, persistent_workers=True)  # warning
        class Filled(Base):
            def __init__(self, settings):
                super().__init__()
                self.__dict__.update(settings)
    """,
    "None for what only another kind of data needs": """
        def load(kind, size, pair_size):
            if kind == "pairs":
                return DataLoader(data, batch_size=pair_size, drop_last=True)
            return DataLoader(data, batch_size=size)
        load(config["kind"], 8, None)
    """,
    "a branch that the choices of an option rule out": """
        import argparse
        def load(kind):
            if kind == "pairs":
                return DataLoader(data, shuffle=True, sampler=RandomSampler(data))
        parser = argparse.ArgumentParser()
        parser.add_argument("--kind", default="rows", choices=["rows", "columns"])
        args = parser.parse_args()
        load(args.kind)
    """,
    "literals": call("data, shuffle=True, sampler=RandomSampler(data)", "# error"),
    "by position": call("data, 8, True, RandomSampler(data)", "# error"),
    "sampler on one branch": sampled("True", "# warning"),
    "shuffle from a setting": sampled("args.shuffle", "# warning"),
    "shuffle for training": sampled("split == 'train'", "# warning"),
    "the tie the wrong way round": sampled("sampler is not None", "# warning"),
    "tied to the sampler": sampled("sampler is None"),
    "tied to its truth": sampled("not sampler"),
    "tied to the flag": sampled("not args.distributed"),
    "tied by a conditional": sampled("False if args.distributed else True"),
    "tied, and a setting": sampled("args.shuffle and sampler is None"),
    "tied in other words": sampled("args.world_size == 1"),
    "tied by another flag": sampled("not args.ddp_training"),
    "tied by a call": sampled("not dist.is_initialized()"),
    "two settings": call("data, shuffle=args.shuffle, sampler=args.sampler"),
    "a sampler that can only be None": call(
        "data, shuffle=True, sampler=args.sampler", "# warning"
    ),
    "unknown options": call("data, shuffle=True, **options"),
    "set together": """
        if args.distributed:
            sampler, shuffle = DistributedSampler(data), False
        else:
            sampler, shuffle = None, True
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "overridden later": """
        shuffle, sampler = True, None
        if args.world_size > 1:
            sampler = DistributedSampler(data)
        if sampler is not None:
            shuffle = False
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "a second sampler forgets the flag": """
        shuffle, sampler = True, None
        if args.distributed:
            shuffle, sampler = False, DistributedSampler(data)
        elif args.balanced:
            sampler = WeightedRandomSampler(weights, 10)
        DataLoader(data, shuffle=shuffle, sampler=sampler)  # warning
    """,
    "a config that is overwritten": """
        sampler = None
        if config["distributed"]:
            sampler = DistributedSampler(data)
            config["shuffle"] = False
        DataLoader(data, shuffle=config["shuffle"], sampler=sampler)
    """,
    "tied in place": f"""{SAMPLER}
        shuffle = args.shuffle
        shuffle &= sampler is None
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "options for a GPU meet a sampler": """
        options = {"batch_size": 8}
        if args.cuda:
            options.update({"pin_memory": True, "shuffle": True})
        DataLoader(data, sampler=RandomSampler(data), **options)  # warning
    """,
    "modes exclude each other": """
        def build(mode):
            sampler = RandomSampler(data) if mode in ("val", "test") else None
            return DataLoader(data, shuffle=mode == "train", sampler=sampler)
    """,
    "set together in a handler": """
        try:
            sampler = DistributedSampler(data)
            shuffle = False
        except RuntimeError:
            sampler = None
            shuffle = True
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "set together by match": """
        match args.order:
            case "weighted":
                sampler, shuffle = WeightedRandomSampler(weights, 10), False
            case _:
                sampler, shuffle = None, True
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "returned together": """
        def order(data):
            if dist.is_initialized():
                return DistributedSampler(data), False
            return None, True
        sampler, shuffle = order(data)
        DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "rows of a table": """
        for shuffle, sampler in [(True, None), (False, RandomSampler(data))]:
            DataLoader(data, shuffle=shuffle, sampler=sampler)
    """,
    "a sampler from a helper in another file": """
        from order import make_sampler
        DataLoader(data, shuffle=True, sampler=make_sampler(data))  # warning
        # file: order.py
        def make_sampler(data):
            if not dist.is_initialized():
                return None
            return DistributedSampler(data)
    """,
    "each caller gives one": """
        def build(shuffle=False, sampler=None):
            return DataLoader(data, shuffle=shuffle, sampler=sampler)
        build(shuffle=True)
        build(sampler=RandomSampler(data))
    """,
    "a caller meets a default": """
        def build(shuffle=True, sampler=None):
            return DataLoader(data, shuffle=shuffle, sampler=sampler)  # error
        build(sampler=RandomSampler(data))
    """,
    "handed through, no callers": """
        def build(shuffle=True, sampler=None, workers=4, persistent=True):
            return DataLoader(
                data, shuffle=shuffle, sampler=sampler, num_workers=workers,
                persistent_workers=persistent,
            )
    """,
    "each object is given one": """
        class Data:
            def __init__(self, shuffle, sampler):
                self.shuffle, self.sampler = shuffle, sampler
            def loader(self):
                return DataLoader(data, shuffle=self.shuffle, sampler=self.sampler)
        Data(True, None), Data(False, RandomSampler(data))
    """,
    "set together in another method": """
        class Data:
            def __init__(self):
                self.shuffle, self.sampler = True, None
            def setup(self):
                self.sampler = RandomSampler(data)
                self.shuffle = False
            def loader(self):
                return DataLoader(data, shuffle=self.shuffle, sampler=self.sampler)
    """,
    "a helper of the constructor turns shuffling off": """
        class Split(DataLoader):
            def __init__(self, share):
                self.shuffle = True
                self.order = self.split(share)
                super().__init__(data, shuffle=self.shuffle, sampler=self.order)
            def split(self, share):
                if share == 0:
                    return None
                self.shuffle = False
                return SubsetRandomSampler(rows)
        Split(args.share)
    """,
    "a dict gains a sampler": """
        options = {"batch_size": 8, "shuffle": True}
        if args.distributed:
            options["sampler"] = DistributedSampler(data)
        DataLoader(data, **options)  # warning
    """,
    "and loses shuffle": """
        options = {"batch_size": 8, "shuffle": True}
        if args.distributed:
            options.update(sampler=DistributedSampler(data), shuffle=False)
        DataLoader(data, **options)
    """,
    "by pop": """
        options = dict(shuffle=True)
        if args.distributed:
            options["sampler"] = DistributedSampler(data)
            options.pop("shuffle")
        DataLoader(data, **options)
    """,
    "a dict that changes afterwards": """
        options = dict(shuffle=False)
        DataLoader(data, sampler=RandomSampler(data), **options)
        options["shuffle"] = True
    """,
    "batch sampler and size": call("data, 8, batch_sampler=BatchSampler(s, 8, False)", "# error"),
    "batch sampler and a size from a setting": call(
        "data, args.size, batch_sampler=BatchSampler(s, 8, False)", "# warning"
    ),
    "batch sampler and defaults": call(
        "data, 1, False, None, batch_sampler=BatchSampler(s, 8, False), drop_last=False"
    ),
    "batch sampler, tied": """
        batches = BatchSampler(s, 8, False) if args.bucket else None
        DataLoader(data, 1 if batches else args.size, batches is None, batch_sampler=batches)
    """,
    "the user's batch sampler, wrapped": """
        batches = BatchSampler(args.batch_sampler) if args.batch_sampler is not None else None
        DataLoader(data, sampler=RandomSampler(data) if args.train else None, batch_sampler=batches)
    """,
    "no batches to drop": call("data, batch_size=None, drop_last=True", "# error"),
    "shuffled stream": call("Stream(), shuffle=True", "# error", STREAM),
    "unshuffled stream": call("Stream(), shuffle=False, sampler=None", "", STREAM),
    "stream with a sampler": call("Stream(), sampler=DistributedSampler(x)", "# error", STREAM),
    "stream on one branch": call(
        "Stream() if args.big else data, shuffle=True", "# warning", STREAM
    ),
    "stream, tied": call("Stream() if args.big else data, shuffle=not args.big", "", STREAM),
    "stream, asked about": f"""{STREAM}
        data = Stream() if args.big else Rows()
        DataLoader(data, shuffle=not isinstance(data, IterableDataset))
        if not isinstance(data, IterableDataset):
            DataLoader(data, shuffle=True)
    """,
    "stream, by the branch's own test": """
        def build(data):
            if isinstance(data, IterableDataset) and ranks == 1:
                return DataLoader(data, shuffle=True)  # error
            return DataLoader(data, shuffle=True)
    """,
    "tied to the sampler, but not to the batch sampler": """
        def build(sampler=None, batch_sampler=None):
            return DataLoader(data, 1, sampler is None, sampler, batch_sampler)  # warning
    """,
    "defaults of a config": persistent("c.get('workers', 0)", "c.get('keep', True)", "# warning"),
    "defaults that agree": persistent("c.get('workers', 4)", "getattr(c, 'keep', True)"),
    "a data pipe takes shuffle": """
        class Pipe(torch.utils.data.IterDataPipe):
            def __iter__(self):
                yield 1
        DataLoader(Pipe(), shuffle=True)
    """,
    "Hugging Face": """
        from datasets import load_dataset
        DataLoader(load_dataset("c4", streaming=True).map(f), shuffle=True)  # error
        DataLoader(load_dataset("c4").map(f), shuffle=True)
    """,
    "persistent with no workers": call("data, persistent_workers=True", "# error"),
    "workers from a setting": persistent("args.workers", mark="# warning"),
    "workers from a key": persistent("int(config['workers'])", mark="# warning"),
    "workers per rank": persistent("args.workers // ranks", mark="# warning"),
    "capped workers": persistent("min(args.workers, os.cpu_count())", mark="# warning"),
    "none when debugging": persistent("0 if args.debug else 4", mark="# warning"),
    "fixed workers": persistent("4"),
    "a worker for each core": persistent("min(8, os.cpu_count() // 2)"),
    "at least one": persistent("max(1, args.workers)"),
    "persistent if there are workers": persistent("args.workers", "args.workers > 0"),
    "by bool": persistent("args.workers", "bool(args.workers)"),
    "by inequality": persistent("config['workers']", "0 != config['workers']"),
    "with the same flag": persistent("0 if args.debug else 4", "not args.debug"),
    "both from settings": persistent("args.workers", "args.persistent"),
    "prefetch": call("data, num_workers=args.workers, prefetch_factor=4", "# warning"),
    "prefetch, tied": call("data, num_workers=n, prefetch_factor=4 if n else None"),
    "prefetch, tied as torch 1 wanted": call(
        "data, num_workers=n, prefetch_factor=args.prefetch if n > 0 else 2", "# warning"
    ),
    "context": call("data, num_workers=0, multiprocessing_context='spawn'", "# error"),
    "timeout": call("data, timeout=60", "# error"),
    "workers asserted": """
        class Data:
            def __init__(self, workers):
                if workers < 1:
                    raise ValueError
                self.workers = workers
            def loader(self):
                return DataLoader(data, num_workers=self.workers, persistent_workers=True)
        def build(n):
            assert n > 0
            return DataLoader(data, num_workers=n, persistent_workers=True)
    """,
    "options added for workers": """
        options = {"num_workers": args.workers}
        if args.workers > 0:
            options["prefetch_factor"] = 4
        extra = {"num_workers": 2, "persistent_workers": True} if args.cuda else {}
        DataLoader(data, **options), DataLoader(data, **extra)
    """,
    "hyperparameters": """
        class Data(lightning.LightningDataModule):
            def __init__(self, workers=0):
                self.save_hyperparameters()
            def train_dataloader(self):
                n = self.hparams.workers
                return DataLoader(data, num_workers=n, persistent_workers=True)  # warning
            def val_dataloader(self):
                n = self.hparams.workers
                return DataLoader(data, num_workers=n, persistent_workers=self.hparams.workers > 0)
    """,
    "expected": """
        import pytest
        with pytest.raises(ValueError):
            DataLoader(data, shuffle=True, sampler=RandomSampler(data))
    """,
    "shuffle among the options for a GPU, in a script": """
        def main():
            options = {"batch_size": 8}
            if torch.cuda.is_available():
                options.update({"pin_memory": True, "shuffle": True})
            DataLoader(data, **options, sampler=DistributedSampler(data))  # warning
        if __name__ == "__main__":
            main()
    """,
    "no workers by default": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--workers", type=int, default=0)
        args = parser.parse_args()
        DataLoader(data, num_workers=args.workers, persistent_workers=True)  # warning
    """,
    "shuffle for a split under any name": """
        if args.distributed:
            sampler = DistributedSampler(data)
            DataLoader(data, shuffle=config.part == "train", sampler=sampler)  # warning
    """,
    "a subclass that is looked up": """
        class Digits(DataLoader):
            def __init__(self, workers):
                super().__init__(data, num_workers=workers, persistent_workers=True)  # error
        {"digits": Digits}[name](0)
    """,
    "no workers for each GPU": """
        def build(workers_per_gpu=0):
            return DataLoader(data, num_workers=gpus * workers_per_gpu, prefetch_factor=4)  # error
        build()
    """,
    "a worker count whose default is not 0": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--workers", type=int, default=8)
        parser.add_argument("--readers", type=int, default=0)
        args = parser.parse_args()
        DataLoader(data, num_workers=args.workers, persistent_workers=True)  # advice
        DataLoader(data, num_workers=args.readers, persistent_workers=True)  # warning
    """,
    "one option picks a stream and another a sampler": """
        class Toy(IterableDataset):
            def __iter__(self):
                yield 1
        if args.kind == "toy":
            data = Toy()
        else:
            data = TensorDataset(x)
        if args.oversample:
            DataLoader(data, sampler=WeightedRandomSampler(weights, 10))  # advice
        if args.distributed:
            DataLoader(data, sampler=DistributedSampler(data))  # warning
    """,
    "torch 1's value for no workers": """
        ahead = 2 if args.workers == 0 else 8
        DataLoader(data, num_workers=args.workers, prefetch_factor=ahead)  # advice
    """,
    "a worker count among the defaults in a dict": """
        USUAL = {"workers": 16}
        def load(config):
            return DataLoader(data, num_workers=config.workers, persistent_workers=True)  # advice
    """,
    "a branch for one kind of data": """
        def build(args):
            if args.dataset == "cifar":
                return DataLoader(data, persistent_workers=True)  # warning
        def build_split(args):
            if args.mode == "train":
                return DataLoader(data, persistent_workers=True)  # error
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL601", case)


@pytest.mark.filterwarnings("ignore")
def test_errors_are_the_calls_that_torch_refuses(workspace):
    torch = pytest.importorskip("torch")
    options = (
        *("shuffle=True", "sampler=[0]", "batch_sampler=[[0]]", "batch_size=2", "batch_size=None"),
        *("drop_last=True", "persistent_workers=True", "prefetch_factor=2", "timeout=5"),
        *("multiprocessing_context='spawn'", "num_workers=0", "pin_memory=True"),
    )
    pairs = [each for each in itertools.combinations(options, 2) if each[0][:10] != each[1][:10]]
    text = "class Stream(IterableDataset):\n    def __iter__(self):\n        yield 1\n"
    names = dict(vars(torch.utils.data))
    exec(text, names)
    for data, pair in itertools.product(("[0]", "Stream()"), pairs):
        line = f"DataLoader({data}, {', '.join(pair)})"
        try:
            iter(eval(line, names))
        except (ValueError, AssertionError):
            line += "  # error"
        text += f"{line}\n"
    path = workspace.write("main.py", f"from torch.utils.data import *\n{text}")
    refused = {row for row, line in enumerate(path.read_text().split("\n"), 1) if "#" in line}
    found = workspace.findings("--select", "DPL601")
    assert {(each["location"]["row"], each["severity"]) for each in found} == {
        (row, "error") for row in refused
    }
    assert 0 < len(refused) < 2 * len(pairs)
