NOISY = """
        class Noisy(Dataset):
            def __init__(self):
                self.rng = np.random.default_rng(0){}
            def __getitem__(self, index):
                return self.rows[index] + self.rng.normal()
"""
ERROR, WARNING, FINE = (NOISY.format(mark) for mark in ("  # error", "  # warning", ""))

CASES = {
    "a transform of one of many parts that the dataset walks": """
        class Pick:
            def __init__(self):
                self.source = np.random.RandomState()  # error
            def __call__(self, rows):
                return rows[self.source.randint(3)]
        class Part:
            def __init__(self, step):
                self.step = step
            def load(self, index):
                return self.step(index)
        class Parts(Dataset):
            def __init__(self, parts):
                self.parts = parts
            def __getitem__(self, index):
                sample = {}
                for name, part in self.parts.items():
                    sample[name] = part.load(index)
                return sample
        parts = {"picked": Part(Pick())}
"""
    + "".join(f"        parts[{n}] = Part(abs)\n" for n in range(40))
    + """
        loader = DataLoader(Parts(parts), num_workers=4)
    """,
    "workers": ERROR
    + """
        DataLoader(Noisy(), num_workers=2)
    """,
    "no loader in sight": WARNING,
    "no workers": FINE
    + """
        DataLoader(Noisy())
    """,
    "the global generators": """
        class Noisy(Dataset):
            def __getitem__(self, index):
                return np.random.rand() + random.random() + torch.rand(1)
        DataLoader(Noisy(), num_workers=2)
    """,
    "in a module, a class, a default and an argument": """
        from dataclasses import dataclass, field
        RNG = random.Random(0)  # warning
        def jitter(x, rng=np.random.RandomState(0)):  # warning
            return x + rng.rand()
        class Mixin:
            shared = np.random.RandomState()  # warning
            def flip(self):
                return self.shared.rand() < 0.5
        class Noisy(Mixin, Dataset):
            def __init__(self, generator):
                self.generator = generator
            def __getitem__(self, index):
                return RNG.random(), jitter(1), self.flip(), torch.rand(1, generator=self.generator)
        def make():
            return Noisy(torch.Generator().manual_seed(0))  # warning
        @dataclass
        class Fields(Dataset):
            rng: object = field(default_factory=np.random.default_rng)  # warning
            def __getitem__(self, index):
                return self.rng.random()
    """,
    "in a helper of another file": """
        class Hider:
            def __init__(self):
                info = torch.utils.data.get_worker_info()
                self.rng = np.random.default_rng(info.id if info else 0)  # error
            def hide(self, tokens):
                return tokens[self.rng.permutation(len(tokens))]
        # file: words.py
        from main import Hider
        class Words(Dataset):
            def __init__(self):
                self.hider = Hider()
            def __getitem__(self, index):
                return self.hider.hide(self.rows[index])
        DataLoader(Words(), num_workers=2)
    """,
    "in a transform of a library's dataset": """
        from torchvision import datasets, transforms
        class Cut:
            def __init__(self):
                self.rng = random.Random()  # error
            def __call__(self, image):
                return image[self.rng.randrange(8) :]
        images = datasets.MNIST(".", transform=transforms.Compose([Cut()]))
        DataLoader(images, num_workers=2)
    """,
    "in a collate function": """
        class Mix:
            def __init__(self):
                self.rng = np.random.RandomState(0)  # error
            def __call__(self, batch):
                return batch * self.rng.beta(1, 1)
        DataLoader(data, collate_fn=Mix(), num_workers=2)
    """,
    "a transform by name, and classes that are none": """
        class NoiseTransform:
            def __init__(self, seed):
                self.set_seed(seed)
            def set_seed(self, seed):
                self.rng = np.random.default_rng(seed)  # warning
            def __call__(self, x):
                return x + self.rng.normal()
        class Policy:
            def __init__(self):
                self.rng = np.random.default_rng()
            def __call__(self, state):
                return self.rng.integers(4)
        class Shuffled(Sampler):
            def __init__(self):
                self.rng = np.random.default_rng()
            def __iter__(self):
                return iter(self.rng.permutation(10))
    """,
    "reseeded only on request": """
        class Noisy(Dataset):
            def __init__(self, seed=None):
                self.seed = seed
                self.rng = np.random.RandomState()  # warning
            def noise(self, seed):
                if seed is not None:
                    self.rng.seed(seed)
                return self.rng.rand()
            def __getitem__(self, index):
                return self.noise(self.seed)
    """,
    "reseeded and restored only on request": """
        import contextlib
        @contextlib.contextmanager
        def borrowed(rng, key):
            if key is None:
                yield
            else:
                before = rng.get_state()
                rng.seed(key)
                yield
                rng.set_state(before)
        class Noisy(Dataset):
            def __init__(self, key=None):
                self.key, self.rng = key, np.random.RandomState()  # warning
            def __getitem__(self, index):
                with borrowed(self.rng, self.key):
                    return self.rng.rand()
    """,
    "seeded, for evaluation only": NOISY.format("  # advice")
    + """
        val_loader = DataLoader(Noisy(), num_workers=2)
    """,
    "for evaluation and for training": ERROR
    + """
        val_loader = DataLoader(Noisy(), num_workers=2)
        train_loader = DataLoader(Noisy(), num_workers=2)
    """,
    "two generators of one constructor": """
        class Noisy(Dataset):
            def __init__(self):
                self.first = np.random.default_rng()  # warning
                self.second = random.Random()
            def __getitem__(self, index):
                return self.first.normal() + self.second.random()
    """,
    "drawn from only while it is built": """
        class Split(Dataset):
            def __init__(self):
                self.rng = np.random.default_rng(0)
                self.order = self.reorder()
            def reorder(self):
                return self.rng.permutation(10)
            def __getitem__(self, index):
                return self.rows[self.order[index]]
    """,
    "made or reseeded in the worker": """
        class Lazy(Dataset):
            rng = None
            def __getitem__(self, index):
                if self.rng is None:
                    self.rng = np.random.default_rng()
                return self.rng.random()
        class Reseeded(Dataset):
            def __init__(self):
                self.rng = random.Random()
            def __getitem__(self, index):
                self.rng.seed(self.epoch * 1000 + index)
                return self.rng.random()
        class System(Dataset):
            def __init__(self):
                self.rng = random.SystemRandom()
            def __getitem__(self, index):
                return self.rng.random()
    """,
    "replaced as the worker starts": FINE
    + """
        def start(_):
            info = torch.utils.data.get_worker_info()
            info.dataset.rng = np.random.default_rng(info.seed)
        DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
    """,
    "reseeded by a function that no loader in sight is given": FINE
    + """
        # file: start.py
        import main
        def worker_init_fn(worker_id):
            info = torch.utils.data.get_worker_info()
            info.dataset.reseed(info.seed)
    """,
    "only the global generators are seeded": ERROR
    + """
        import lightning
        lightning.seed_everything(0, workers=True)
        def start(_):
            np.random.seed(torch.initial_seed() % 2**32)
        DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
    """,
    "an order that the workers share": """
        class Files(IterableDataset):
            def __init__(self):
                self.rng = random.Random(0)
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                self.rng.shuffle(self.paths)
                yield from self.paths[info.id :: info.num_workers]
    """,
    "an endless stream": """
        class Picks(IterableDataset):
            def __init__(self):
                self.rng = random.Random(0)  # warning
            def __iter__(self):
                while True:
                    yield self.rng.choice(self.rows)
    """,
    "MONAI": """
        import monai
        from monai.transforms import Compose, RandFlip
        scans = monai.data.Dataset(files, Compose([RandFlip()]))
        DataLoader(scans, num_workers=2)  # warning
        DataLoader(scans, num_workers=2, worker_init_fn=monai.data.worker_init_fn)
        monai.data.DataLoader(scans, num_workers=2)
    """,
    "halves of a dataset that are joined at run time": """
        class Files(Dataset):
            def __init__(self):
                self.noise = np.random.RandomState(1)  # warning
        class Samples(Dataset):
            def __getitem__(self, index):
                return self.noise.rand()
    """,
    "given by name to a transform that is chosen at run time": """
        class FlipTransform:
            def __init__(self, state):
                self.state = state
            def __call__(self, x):
                return x if self.state.rand() < 0.5 else -x
        def build(name, options):
            options["state"] = np.random.RandomState(0)  # warning
            return globals()[name](**options)
        FlipTransform(np.random.RandomState(0))(1)
    """,
    "a shuffle buffer over another stream": """
        class Mixed(IterableDataset):
            def __init__(self, dataset):
                self.dataset, self.rng = dataset, random.Random(0)
            def __iter__(self):
                buffer = []
                for row in self.dataset:
                    buffer.append(row)
                    yield buffer.pop(self.rng.randrange(len(buffer)))
    """,
    "default that every caller replaces": """
        def shift(x, rng=np.random.default_rng()):
            return x + rng.normal()
        class Data(Dataset):
            def __getitem__(self, i):
                return shift(self.x[i], rng=np.random.default_rng())
        DataLoader(Data(), num_workers=4)
    """,
    "mixin with many heirs": """
        class Seeded:
            def __init__(self):
                self.rng = np.random.default_rng()  # error
        class A(Seeded): pass
        class B(Seeded): pass
        class C(Seeded): pass
        class D(Seeded): pass
        class E(Seeded): pass
        class F(Seeded): pass
        class G(Seeded): pass
        class H(Seeded): pass
        class I(Seeded): pass
        class Data(Seeded, Dataset):
            def __getitem__(self, i):
                return self.x[i] + self.rng.normal()
        DataLoader(Data(), num_workers=4)
    """,
    "imgaug": """
        import imgaug
        from imgaug import augmenters as iaa
        class Data(Dataset):
            def __init__(self):
                self.flip = iaa.Sequential([iaa.Fliplr(0.5)])
            def __getitem__(self, i):
                return self.flip.to_deterministic().augment_image(self.x[i])
        class BuiltInWorker(Dataset):
            def __getitem__(self, i):
                return iaa.Fliplr(0.5)(image=self.x[i])
        class Resized(Dataset):
            def __init__(self):
                self.resize = iaa.Sequential([iaa.Resize(32)])
            def __getitem__(self, i):
                return self.resize(image=self.x[i])
        def start(worker):
            imgaug.seed(torch.initial_seed() % 2**31)
        DataLoader(Data(), num_workers=4)  # warning
        DataLoader(Data())
        DataLoader(Data(), num_workers=4, worker_init_fn=start)
        def rebuild(worker):
            torch.utils.data.get_worker_info().dataset.__init__()
        DataLoader(Data(), num_workers=4, worker_init_fn=rebuild)
        DataLoader(BuiltInWorker(), num_workers=4)
        DataLoader(Resized(), num_workers=4)
    """,
    "in a function that a transform calls, built in other files": """
        NOISE = np.random.default_rng()  # error
        def shake(x):
            return x + NOISE.normal()
        # file: steps.py
        from torchvision.transforms import Compose
        from main import shake
        class Shake:
            def __call__(self, x):
                return shake(x)
        def build():
            return Compose([Shake()])
        # file: rows.py
        class Rows(Dataset):
            def __init__(self, change):
                self.change = change
            def __getitem__(self, i):
                return self.change(self.rows[i])
        # file: train.py
        from rows import Rows
        from steps import build
        DataLoader(Rows(build()), num_workers=2)
    """,
    "a default that only the main process leaves in place": """
        def noise(size, rng=np.random.default_rng()):
            return rng.normal(size=size)
        def jitter(size, rng=np.random.default_rng()):  # error
            return rng.normal(size=size)
        class Data(Dataset):
            def __getitem__(self, i):
                return noise(3, rng=np.random.default_rng(i)) + jitter(3)
        DataLoader(Data(), num_workers=4)
        print(noise(3))
    """,
    "a project that trains without any loader": """
        # file: pairs.py
        # bare
        import random
        from torch.utils.data import DataLoader, Dataset
        class Pairs(Dataset):
            def __init__(self):
                self.rng = random.Random(0)
            def __getitem__(self, index):
                return self.rng.choice(self.rows[index])
        def train(model, pairs):
            for index in range(100):
                model(pairs[index]).backward()
        # file: settings.yaml
        epochs: 3  # It needs no num_workers.
    """,
    "only to replace a sample that failed": """
        class Retried(Dataset):
            def __init__(self):
                self.rng = random.Random(42)  # advice
            def __getitem__(self, index):
                while True:
                    sample = self.read(index)
                    if sample is not None:
                        return sample
                    index = self.rng.randrange(len(self))
        class Caught(Dataset):
            def __init__(self):
                self.rng = random.Random(42)  # advice
            def __getitem__(self, index):
                try:
                    return self.read(index)
                except OSError:
                    return self[self.rng.randrange(len(self))]
        class Rejected(Dataset):
            def __init__(self):
                self.rng = random.Random(42)  # error
            def __getitem__(self, index):
                while True:
                    start = self.rng.randrange(100)
                    if self.is_loud(index, start):
                        return self.read(index, start)
        DataLoader(Retried(), num_workers=2), DataLoader(Caught(), num_workers=2)
        DataLoader(Rejected(), num_workers=2)
    """,
}
BY_NAME = {
    "a transform by name, and classes that are none",
    "given by name to a transform that is chosen at run time",
}


def test_case(workspace, case):
    workspace.verify("DPL301", case)
