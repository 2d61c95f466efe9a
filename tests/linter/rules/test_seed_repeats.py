NOISY = """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] + np.random.normal()
        def train(start, **options):
            loader = DataLoader(Noisy(), num_workers=4, worker_init_fn=start, **options)
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
"""
PICKED = """
        class Picked(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                own = np.random.RandomState(7 + info.id)
                shared = np.random.RandomState(7){}
                while True:
                    rows = self.sets[shared.choice(3, p=self.weights[info.num_workers])]
                    yield {}
        DataLoader(Picked(), num_workers=4)
"""

CASES = {
    "the worker's id replaces a default": NOISY
    + """
        def start(seed=88):
            np.random.seed(seed)
        train(start, persistent_workers=True)
    """,
    "a default after the worker's id": NOISY
    + """
        def start(number=0, seed=88):
            np.random.seed(seed)  # error
        train(start, persistent_workers=True)
    """,
    "the worker's own generator is idle": PICKED.format("  # warning", "rows[shared.randint(9)]"),
    "it only adds noise": PICKED.format("  # warning", "rows[shared.randint(9)] + own.normal()"),
    "it picks the row": PICKED.format("", "rows[own.randint(9)]"),
    "it is handed to a helper": PICKED.format("", "pick(rows, own)"),
    "a seed for all workers, after one for all epochs": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] * random.random() + np.random.normal()
        def start(worker):
            random.seed(7 + worker)  # error
            np.random.seed(7)  # error
            torch.manual_seed(7)
        loader = DataLoader(Noisy(), num_workers=4, worker_init_fn=start)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "settings that the main function makes global": NOISY
    + """
        def start(worker):
            np.random.seed(options.seed + worker)  # error
        def main(given):
            global options
            options = given
            train(start)
        main(read_settings())
    """,
    "a global that a loop sets through a function": NOISY
    + """
        def start(worker):
            np.random.seed(base + worker)
        def rebase(given):
            global base
            base = given
        while more():
            rebase(fetch())
            train(start)
    """,
    "a sampler's shuffle that is given a number": """
        from sklearn.utils import shuffle
        class Order(Sampler):
            def __init__(self):
                self.state = np.random.RandomState(0)
            def __iter__(self):
                return iter(shuffle(self.rows, random_state=3))  # warning
        loader = DataLoader(data, sampler=Order())
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a sampler's shuffle that is given a generator": """
        from sklearn.utils import shuffle
        class Order(Sampler):
            def __init__(self):
                self.state = np.random.RandomState(0)
            def __iter__(self):
                return iter(shuffle(self.rows, random_state=self.state))
        loader = DataLoader(data, sampler=Order())
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a sampler's fixed shuffle before a fresh one": """
        from sklearn.utils import shuffle
        class Order(Sampler):
            def __init__(self):
                self.state = np.random.RandomState(0)
            def __iter__(self):
                return iter(shuffle(shuffle(self.rows, random_state=3)))
        loader = DataLoader(data, sampler=Order())
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a function for runs with a seed, with and without epochs in sight": """
        from functools import partial
        class Noisy(Dataset):
            def __getitem__(self, index):
                return np.random.rand()
        def unseen(worker, seed):
            np.random.seed(seed + worker)  # advice
        def seen(worker, seed):
            np.random.seed(seed + worker)  # error
        def build(seed):
            start = partial(unseen, seed=seed) if seed is not None else None
            runner.run(DataLoader(Noisy(), num_workers=2, worker_init_fn=start))
        def train(seed):
            start = partial(seen, seed=seed) if seed is not None else None
            loader = DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
    """,
    "a helper in the loop, global settings and a library's random transform": """
        # file: tools.py
        def fix_seeds(value):
            torch.manual_seed(value)
        # file: main.py
        import argparse
        from torchvision import datasets, transforms
        from tools import fix_seeds
        def main():
            global args
            args = argparse.ArgumentParser().parse_args()
            data = datasets.ImageFolder("a", transform=transforms.RandomCrop(8))
            loader = DataLoader(data, num_workers=4)
            for epoch in range(3):
                fix_seeds(args.seed)  # warning
                for batch in loader:
                    model(batch).backward()
        def centred():
            data = datasets.ImageFolder("a", transform=transforms.CenterCrop(8))
            loader = DataLoader(data, num_workers=4)
            for epoch in range(3):
                fix_seeds(0)
                for batch in loader:
                    model(batch).backward()
    """,
    "a constant": NOISY
    + """
        def start(worker_id):
            np.random.seed(0)  # error
        train(start, persistent_workers=True)
    """,
    "the worker's id": NOISY
    + """
        from functools import partial
        def seed_all(seed):
            np.random.seed(seed)  # error
        def start(worker, seed, rank):
            seed_all(seed + rank * 4 + worker)
        train(partial(start, seed=args.seed, rank=dist.get_rank()))
        train(lambda worker: np.random.seed(42 + worker))  # error
    """,
    "the old recipe": NOISY
    + """
        def start(worker_id):
            np.random.seed(np.random.get_state()[1][0] + worker_id)  # error
        train(start)
    """,
    "NumPy's own function": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return np.random.normal()
        DataLoader(Noisy(), num_workers=4, worker_init_fn=np.random.seed)  # warning
    """,
    "fresh seeds": NOISY
    + """
        import time
        train(lambda worker: np.random.seed(torch.initial_seed() % 2**32))
        train(lambda worker: np.random.seed(torch.utils.data.get_worker_info().seed % 2**32))
        train(lambda worker: np.random.seed(worker + int(time.time())))
        train(lambda worker: np.random.seed(random.randrange(2**32)))
        train(lambda worker: np.random.seed())
        for epoch in range(3):
            train(lambda worker: np.random.seed(epoch * 4 + worker))
    """,
    "no worker_init_fn": NOISY
    + """
        train(None)
    """,
    "a generator that is not drawn from": NOISY
    + """
        train(lambda worker: random.seed(worker))
    """,
    "persistent workers": NOISY
    + """
        train(lambda worker: np.random.seed(worker), persistent_workers=True)
    """,
    "an endless stream": """
        class Endless(IterableDataset):
            def __iter__(self):
                while True:
                    yield np.random.rand()
        DataLoader(Endless(), num_workers=2, worker_init_fn=lambda worker: np.random.seed(worker))
    """,
    "evaluation and no workers": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return np.random.normal()
        def start(worker_id):
            np.random.seed(0)
        val_loader = DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
        loader = DataLoader(Noisy(), worker_init_fn=start)
    """,
    "the function is in another file": """
        from seeds import start
        def load(data):
            return DataLoader(data, num_workers=2, worker_init_fn=start)
        # file: other.py
        from seeds import start
        def load_more(data):
            return DataLoader(data, num_workers=4, worker_init_fn=start)
        # file: seeds.py
        def start(worker_id):
            random.seed(worker_id)  # warning
        class Flip:
            def __call__(self, image):
                return image[::-1] if random.random() < 0.5 else image
    """,
    "one function for a script with proof and one without": """
        from seeds import Noisy, start
        loader = DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
        # file: other.py
        from seeds import start
        def load(data):
            return DataLoader(data, num_workers=4, worker_init_fn=start)
        # file: seeds.py
        class Noisy(Dataset):
            def __getitem__(self, index):
                return np.random.normal()
        def start(worker_id):
            np.random.seed(0)  # error
    """,
    "for every sample": """
        class Fixed(Dataset):
            def __getitem__(self, index):
                np.random.seed(self.seed)  # error
                return self.rows[index] + np.random.normal()
        class Local(Dataset):
            def __getitem__(self, index):
                rng = np.random.default_rng(0)  # warning
                return self.rows[index] + rng.normal()
    """,
    "by sample, by epoch or on purpose": """
        class Indexed(Dataset):
            def set_epoch(self, number):
                self.offset = number
            def __getitem__(self, index):
                random.seed(index + self.offset)
                return random.random()
        class Named(Dataset):
            def __getitem__(self, index):
                return random.Random(hash(self.names[index])).random()
        class Paired(Dataset):
            def __getitem__(self, index):
                seed = np.random.randint(2**31)
                torch.manual_seed(seed)
                return torch.rand(1)
        class Optional(Dataset):
            def __getitem__(self, index):
                if not self.training:
                    random.seed(0)
                return random.random()
    """,
    "in a stream": """
        class Alike(IterableDataset):
            def __iter__(self):
                rng = random.Random(self.seed)  # warning
                while True:
                    yield rng.choice(self.rows)
        class Apart(IterableDataset):
            def __iter__(self):
                rng = random.Random(self.seed + torch.utils.data.get_worker_info().id)
                while True:
                    yield rng.choice(self.rows)
        class Shared(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                random.Random(self.seed).shuffle(self.rows)
                yield from self.rows[info.id :: info.num_workers]
    """,
    "in the epoch loop": """
        loader = DataLoader(data, shuffle=True)
        for epoch in range(3):
            torch.manual_seed(args.seed)  # error
            for batch in loader:
                model(batch).backward()
        for epoch in range(3):
            torch.manual_seed(args.seed + epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "a loop over runs, which only its name tells from one over epochs": """
        loader = DataLoader(data, shuffle=True)
        for run in range(3):
            torch.manual_seed(0)
            for batch in loader:
                model(batch).backward()
    """,
    "once in each worker, at its first sample": """
        class Flow(Dataset):
            is_seeded = False
            def __getitem__(self, index):
                if not self.is_seeded:
                    info = torch.utils.data.get_worker_info()
                    if info is not None:
                        np.random.seed(info.id)  # warning
                        self.is_seeded = True
                return self.frames[index] + np.random.normal()
        class Fresh(Dataset):
            is_seeded = False
            def __getitem__(self, index):
                if not self.is_seeded:
                    np.random.seed(torch.utils.data.get_worker_info().seed % 2**32)
                    self.is_seeded = True
                return self.frames[index] + np.random.normal()
        class Lasting(Dataset):
            is_seeded = False
            def __getitem__(self, index):
                if not self.is_seeded:
                    np.random.seed(torch.utils.data.get_worker_info().id)
                    self.is_seeded = True
                return self.frames[index] + np.random.normal()
        loader = DataLoader(Lasting(), num_workers=4, persistent_workers=True)
        others = DataLoader(Flow(), num_workers=4), DataLoader(Fresh(), num_workers=4)
    """,
    "fresh on another branch only": NOISY
    + """
        def start(worker_id):
            if args.streaming:
                np.random.seed(torch.initial_seed() % 2**32)
            else:
                np.random.seed(worker_id)  # error
        train(start)
    """,
    "an endless stream whose seed is the same in all workers": """
        class ByEpoch(IterableDataset):
            def set_epoch(self, epoch):
                self.epoch = epoch
            def __iter__(self):
                rng = random.Random(self.seed + self.epoch)  # warning
                while True:
                    yield rng.choice(self.rows)
        class IfGiven(IterableDataset):
            def __iter__(self):
                if self.seed is not None:
                    random.seed(self.seed)  # warning
                while True:
                    random.shuffle(self.rows)
                    yield from self.rows
        class ByClock(IterableDataset):
            def __iter__(self):
                rng = random.Random(self.epoch + os.getpid())
                while True:
                    yield rng.choice(self.rows)
    """,
    "an endless stream that is started again in every epoch": """
        class Picks(IterableDataset):
            def __iter__(self):
                rng = random.Random(torch.utils.data.get_worker_info().id)  # warning
                while True:
                    yield rng.choice(self.rows)
        loader = DataLoader(Picks(), num_workers=2)
        for epoch in range(3):
            for batch in itertools.islice(loader, 100):
                model(batch).backward()
    """,
    "an endless sampler": NOISY
    + """
        class Forever(Sampler):
            def __iter__(self):
                while True:
                    yield from range(8)
        train(lambda worker: np.random.seed(worker), sampler=Forever())
    """,
    "a library's function in the epoch loop, and a loop that makes a new model": """
        from transformers import enable_full_determinism
        loader = DataLoader(data, shuffle=True)
        for turn in range(3):
            enable_full_determinism(0)  # error
            for batch in loader:
                model(batch).backward()
        for turn in range(3):
            torch.manual_seed(0)
            model = nn.Linear(2, 2)
            for batch in loader:
                model(batch).backward()
    """,
    "through a sequence of seeds and a helper with a loop": NOISY
    + """
        def fold(words):
            total = 0
            for place, word in enumerate(words):
                total = total + int(word) * 2**place
            return total
        def start(worker_id):
            child = np.random.SeedSequence([42, worker_id]).spawn(1)[0]
            np.random.seed(fold(child.generate_state(2)))  # error
        train(start)
    """,
    "a sampler that ends with the shorter of two streams": NOISY
    + """
        def forever():
            while True:
                yield 0
        class Pairs(Sampler):
            def __iter__(self):
                return zip(range(8), forever())
        train(lambda worker: np.random.seed(worker), batch_sampler=Pairs())  # error
    """,
    "behind the test that the draw is behind": """
        class Augmented(Dataset):
            def __getitem__(self, index):
                if self.augment:
                    random.seed(0)  # warning
                    return random.random()
        class Steady(Dataset):
            def __getitem__(self, index):
                if self.split == "train":
                    return random.random()
                else:
                    random.seed(0)
                    return random.random()
        class Asked(Dataset):
            def __getitem__(self, index):
                if self.frozen:
                    random.seed(0)
                return random.random()
    """,
    "in a transform and a collate function": """
        from steps import Noise, collate
        class Data(Dataset):
            def __init__(self):
                self.transform = Noise()
            def __getitem__(self, index):
                return self.transform(self.rows[index])
        DataLoader(Data(), collate_fn=collate)
        # file: steps.py
        class Noise:
            def __call__(self, row):
                np.random.seed(3)  # warning
                return row + np.random.normal()
        def collate(rows):
            random.seed(0)  # warning
            return random.sample(rows, 2)
    """,
    "in a sampler and a stream that are read in every epoch": """
        class Fixed(Sampler):
            def __iter__(self):
                generator = torch.Generator()
                generator.manual_seed(7)  # warning
                return iter(torch.randperm(8, generator=generator).tolist())
        class Moving(Sampler):
            def __iter__(self):
                self.passes += 1
                return iter(np.random.default_rng(self.passes).permutation(8))
        class Rows(IterableDataset):
            def __iter__(self):
                yield from np.random.default_rng(7).permutation(self.rows)  # warning
        def train(loader):
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
        train(DataLoader(data, sampler=Fixed()))
        train(DataLoader(data, sampler=Moving()))
        train(DataLoader(Rows()))
    """,
    "other shapes of the epoch loop": """
        def train_once(loader):
            torch.manual_seed(0)  # warning
            for batch in loader:
                model(batch).backward()
        loader = DataLoader(data, sampler=RandomSampler(data))
        epochs = range(3)
        for epoch in epochs:
            train_once(loader)
        while step < 900:
            if args.seed is not None:
                torch.manual_seed(args.seed)  # error
            for batch in loader:
                model(batch).backward()
    """,
    "the loader's generator in the epoch loop": """
        generator, other = torch.Generator(), torch.Generator()
        loader = DataLoader(data, shuffle=True, generator=generator)
        for epoch in range(3):
            generator.manual_seed(0)  # error
            other.manual_seed(0)
            for batch in loader:
                model(batch).backward()
    """,
    "in an epoch hook": """
        import lightning as L
        class Model(L.LightningModule):
            def on_train_epoch_start(self):
                L.seed_everything(0)  # warning
            def on_train_epoch_end(self):
                L.seed_everything(self.current_epoch)
    """,
    "a sweep over checkpoints, and a sampler that is told its seed": """
        class Told(Sampler):
            def __iter__(self):
                return iter(np.random.default_rng(self.seed).permutation(8))
        def score(test_loader):
            for epoch in range(3):
                torch.manual_seed(0)
                measure(test_loader)
        loader = DataLoader(data, sampler=Told())
        for epoch in range(3):
            loader.sampler.seed = epoch
            for batch in loader:
                model(batch).backward()
    """,
    "a dataset that is looked up by a text": """
        def load(name):
            data = eval(name)()
            return DataLoader(data, num_workers=2, worker_init_fn=random.seed)  # warning
        # file: feeders.py
        class Feeder(Dataset):
            def __getitem__(self, index):
                return random.random()
    """,
    "a start function behind a flag that is off": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] + np.random.normal()
        def seed_worker(worker_id):
            np.random.seed(worker_id)  # advice
        class Data:
            def __init__(self, seeds_workers=False):
                self.seeds_workers = seeds_workers
            def loader(self):
                start = seed_worker if self.seeds_workers else None
                return DataLoader(Noisy(), num_workers=4, worker_init_fn=start)
        # file: configs/run.yaml
        data:
          seeds_workers: false
    """,
    "a start function behind a flag that a config turns on": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] + np.random.normal()
        def seed_worker(worker_id):
            np.random.seed(worker_id)  # warning
        class Data:
            def __init__(self, seeds_workers=False):
                self.seeds_workers = seeds_workers
            def loader(self):
                start = seed_worker if self.seeds_workers else None
                return DataLoader(Noisy(), num_workers=4, worker_init_fn=start)
        # file: configs/run.yaml
        data:
          seeds_workers: true
    """,
    "a sampler that is told to start anew": """
        import lightning as L
        class Pairs(Sampler):
            def __init__(self, again=False):
                self.again = again
                self.generator = torch.manual_seed(66)
            def __iter__(self):
                if self.again:
                    self.generator = torch.manual_seed(66)  # warning
                return iter(torch.randperm(100, generator=self.generator).tolist())
        class Fixed(Pairs):
            def __iter__(self):
                if self.again:
                    self.generator = torch.manual_seed(66)
                return iter(torch.randperm(100, generator=self.generator).tolist())
        class Data(L.LightningDataModule):
            def pairs(self, again=False):
                return Pairs(again=again)
            def train_dataloader(self):
                return DataLoader(self.rows, sampler=self.pairs(again=True))
        class OtherData(L.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(self.rows, sampler=Fixed())
            def val_dataloader(self):
                return DataLoader(self.rows, sampler=Fixed(again=True))
    """,
    "a seed in the epoch loop that only workers follow": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.rows[index] + np.random.normal()
        sampler = DistributedSampler(Noisy())
        loader = DataLoader(Noisy(), sampler=sampler, num_workers=4)
        for epoch in range(10):
            torch.manual_seed(0)  # warning
            sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "only the validation passes over a stream again": """
        class Mixed(IterableDataset):
            def __iter__(self):
                rng = random.Random(0)
                for _ in range(self.size):
                    yield next(rng.choice(self.streams))
        def validate(loader):
            with torch.no_grad():
                for batch in loader:
                    model(batch)
        loader = DataLoader(Mixed())
        for batch in loader:
            model(batch).backward()
            validate(loader)
    """,
    "a worker's seed that the dataset overwrites": """
        class Noisy(Dataset):
            def __init__(self):
                self.is_seeded = False
            def __getitem__(self, index):
                if not self.is_seeded:
                    np.random.seed(torch.utils.data.get_worker_info().seed % 2**32)
                    self.is_seeded = True
                return np.random.rand() + random.random()
        def seed_numpy(worker):
            np.random.seed(7)
        def seed_python(worker):
            random.seed(7)  # error
        DataLoader(Noisy(), num_workers=2, worker_init_fn=seed_numpy)
        DataLoader(Noisy(), num_workers=2, worker_init_fn=seed_python)
    """,
    "only a sampler and a fallback draw": """
        def start(worker_id):
            np.random.seed(7 + worker_id)
        class Balanced(Sampler):
            def __iter__(self):
                return iter(np.random.permutation(9))
        class Rows(Dataset):
            def __getitem__(self, index):
                try:
                    return self.transform(self.rows[index])
                except OSError:
                    return self[np.random.randint(len(self))]
        loader = DataLoader(Rows(), sampler=Balanced(), num_workers=2, worker_init_fn=start)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "one seeding at the first sample, for heirs that draw differently": """
        class Flows(Dataset):
            is_seeded = False
            def __getitem__(self, index):
                if not self.is_seeded:
                    info = torch.utils.data.get_worker_info()
                    np.random.seed(info.id)  # warning
                    random.seed(info.id)
                    self.is_seeded = True
                return self.change(self.rows[index])
        class Noisy(Flows):
            def change(self, row):
                return row + np.random.rand()
        class Scaled(Flows):
            def change(self, row):
                return row * random.random()
        DataLoader(Noisy(), num_workers=2), DataLoader(Scaled(), num_workers=2)
    """,
}
BY_NAME = {"a loop over runs, which only its name tells from one over epochs"}


def test_case(workspace, case):
    workspace.verify("DPL302", case)
