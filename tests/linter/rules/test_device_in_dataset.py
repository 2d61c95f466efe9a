def each_in_a_dataset(*samples):
    """A dataset gets one finding, so each sample has a class of its own."""
    return "".join(
        f"""
        class Data{number}(Dataset):
            def __init__(self, args, cfg, device):
                self.args, self.cfg, self.device = args, cfg, device
            def __getitem__(self, i):
                return {sample}"""
        for number, sample in enumerate(samples)
    )


CASES = {
    "a backend that nothing selects": """
        class Graphs(Dataset):
            def __init__(self, backend="plain"):
                self.backend = backend
            def __getitem__(self, index):
                if self.backend == "fast":
                    return self.rows[index].cuda()  # advice
        class Meshes(Dataset):
            def __init__(self, engine="plain"):
                self.engine = engine
            def __getitem__(self, index):
                if self.engine == "quick":
                    return self.rows[index].cuda()  # warning
        DataLoader(Graphs(**options)), DataLoader(Meshes(**options))
        # file: meshes.yaml
        engine: quick
    """,
    "helpers that go where a tensor is": """
        def padded(points):
            device = torch.device("cuda" if points.get_device() != -1 else "cpu")
            return torch.cat([points, torch.ones(1, device=device)])
        def noise(points):
            drawn = torch.rand(3)
            return drawn.cuda() if points.is_cuda else drawn
        def moved(tensor, device):
            try:
                return tensor.cuda(device)
            except RuntimeError:
                return tensor.to(device)
        class Clouds(Dataset):
            def __getitem__(self, index):
                points = self.rows[index].float()
                return padded(points), noise(points), moved(self.origin, points.device)
    """,
    "every call of one helper, far below __getitem__": """
        def upload(array, device):
            return torch.as_tensor(array, device=device)
        class Volumes(Dataset):
            def __getitem__(self, index):
                return self.transform(index)
            def transform(self, index):
                return self.load(index)
            def load(self, index):
                image = upload(self.images[index], "cpu")
                mask = upload(self.masks[index], "cpu")
                return image, mask, upload(self.depths[index], "cuda")  # error
    """,
    "every spelling of a transfer": each_in_a_dataset(
        "self.x[i].cuda()  # error",
        "self.x[i].xpu()  # error",
        'self.x[i].to("cuda:1", torch.half)  # error',
        'torch.tensor(self.y[i], device=torch.device("mps"))  # error',
        'torch.load(self.files[i], map_location=f"cuda:{self.n}")  # error',
        'self.x[i].to("cuda:%d" % self.n)  # error',
        'self.x[i].to("cuda:{}".format(self.n))  # error',
        "torch.cuda.FloatTensor(self.x[i])  # error",
        "self.x[i].type(torch.cuda.LongTensor)  # error",
        "self.x[i].to(device=0)  # error",
        "self.x[i].to(torch.accelerator.current_accelerator().type)  # error",
        "self.x[i].to(torch.accelerator.current_device_index())  # error",
        "self.x[i].to(self.x[i].device.type)",
    ),
    "device from the environment": each_in_a_dataset(
        'self.x[i].to(torch.device(os.environ["BACKEND"]))  # warning',
        'self.x[i].to(torch.device(os.getenv("KIND", "cpu").lower(), 0))  # warning',
        """self.x[i].to(torch.device(f"{os.environ.get('KIND')}:0"))  # warning""",
        'self.x[i].to(os.environ["DEVICE"])  # warning',
        'self.x[i].to(getattr(torch, os.environ["PRECISION"]))',
    ),
    "stored device that defaults to the gpu": """
        class Data(Dataset):
            def __init__(self, where=torch.device("cuda" if torch.cuda.is_available() else "cpu")):
                self.where = where
            def __getitem__(self, i):
                return self.x[i].to(self.where)  # error
    """,
    "device from the caller or the settings": each_in_a_dataset(
        "self.x[i].to(self.device)  # warning",
        "self.x[i].to(self.args.device)  # warning",
        'self.x[i].to(self.cfg["device"])  # warning',
    ),
    "behind a flag": """
        class Data(Dataset):
            def __init__(self, on_gpu=False):
                self.on_gpu = on_gpu
            def __getitem__(self, i):
                if self.on_gpu:
                    return self.x[i].cuda()  # warning
                return self.x[i]
    """,
    "flag that every caller leaves off": """
        class Data(Dataset):
            def __init__(self, on_gpu=False):
                self.on_gpu = on_gpu
            def __getitem__(self, i):
                return self.x[i].cuda() if self.on_gpu else self.x[i]
        data = Data()
    """,
    "cpu default that another file overrides": """
        class Data(Dataset):
            def __init__(self, device="cpu"):
                self.device = device
            def __getitem__(self, i):
                return self.x[i].to(self.device)  # error
        # file: train.py
        from main import Data as Renamed
        options = {"device": "cuda"}
        data = Renamed(**options)
    """,
    "cpu default that nobody overrides": """
        class Data(Dataset):
            def __init__(self, device="cpu", other=None):
                self.device, self.other = device, other
            def __getitem__(self, i):
                return self.x[i].to(self.device), torch.ones(1, device=self.other)
    """,
    "every caller passes the cpu": """
        class Data(Dataset):
            def __init__(self, device="cuda"):
                self.device = device
            def __getitem__(self, i):
                return self.x[i].to(self.device)
        data = Data(torch.device("cpu"))
    """,
    "setter that is called": """
        class Data(Dataset):
            device = "cpu"
            def to(self, device):
                self.device = device
            def __getitem__(self, i):
                return self.x[i].to(self.device)  # warning
        data = Data()
        data.to("cuda")
    """,
    "setter that is never called": """
        class Data(Dataset):
            device = "cpu"
            def to(self, device):
                self.device = device
            def __getitem__(self, i):
                return self.x[i].to(self.device)
    """,
    "dtypes and the device of a tensor at hand": """
        class Data(Dataset):
            def __init__(self, kind):
                self.kind = kind
            @property
            def precision(self):
                return torch.float32 if self.is_image else torch.long
            def __getitem__(self, i):
                x = self.x[i].to(self.precision).to(torch.half).to(self.kind).to("cpu")
                noise = torch.randn(3, device=x.device).to(x).to(x.device())
                return x.to(memory_format=torch.channels_last) + noise
    """,
    "helper in a base class in another package": """
        from lib import Base
        class Data(Base):
            pass
        # file: lib/__init__.py
        # bare
        from .base import *
        # file: lib/base.py
        from .. import nothing
        from lib.tools import finish
        class Base(Dataset):
            def __getitem__(self, i):
                return self.fetch(i)
            def fetch(self, i):
                return finish(self.x[i])
        # file: lib/tools.py
        DEVICE = "cuda"
        def finish(x):
            return x.to(DEVICE)  # error
        def unused(x):
            return x.to(DEVICE)
    """,
    "subclass in a file that names no trigger": """
        class Base(Dataset):
            def __getitem__(self, i):
                return self.fetch(i)
        # file: child.py
        # bare
        from main import Base
        class Child(Base):
            def fetch(self, i):
                return self.x[i].cuda()  # error
    """,
    "helper that is told the device": """
        def convert(x, device=None):
            return torch.as_tensor(x, device=device)
        class Data(Dataset):
            def __getitem__(self, i):
                label = convert(self.y[i])
                return convert(self.x[i], "cuda"), label  # error
    """,
    "transform objects in a list": """
        from steps import Chain, Scale, Upload
        class Data(Dataset):
            def __init__(self):
                steps = [Scale()]
                steps += [Upload()]
                self.transform = Chain(steps)
            def __getitem__(self, i):
                return self.transform(self.x[i])
        # file: steps.py
        class Chain:
            def __init__(self, steps):
                self.steps = steps
            def __call__(self, x):
                for step in self.steps:
                    x = step(x)
                return x
        class Scale:
            def __call__(self, x):
                return x / 255
        class Upload(nn.Module):
            def forward(self, x):
                return x.cuda()  # error
        class Unused:
            def __call__(self, x):
                return x.cuda()
    """,
    "transform of a library dataset": """
        from torchvision import datasets, transforms as T
        pipeline = T.Compose([T.ToTensor(), T.Lambda(lambda x: x.cuda())])  # error
        data = datasets.MNIST("data", transform=pipeline)
    """,
    "graph dataset": """
        from torch_geometric.data import Dataset as Graphs
        class Data(Graphs):
            def get(self, i):
                return self.graphs[i].to("cuda")  # error
    """,
    "plain class given to a loader": """
        class Pairs:
            def __len__(self):
                return 8
            def __getitem__(self, i):
                return self.x[i].cuda()  # error
        class Table:
            def __len__(self):
                return 8
            def __getitem__(self, i):
                return self.x[i].cuda()
        # file: train.py
        from main import Pairs, Table
        part, _ = random_split(Pairs(), [6, 2])
        loader, table = DataLoader(part), Table()
    """,
    "stream": """
        class Data(IterableDataset):
            def __iter__(self):
                order = torch.randperm(8, device="cuda")
                for i in order:
                    yield self.x[i].cuda()  # error
    """,
    "preloading": """
        class Eager(Dataset):
            def __init__(self, x):
                self.x = x.cuda()
            def __getitem__(self, i):
                return self.x[i]
        class Lazy(Dataset):
            def __getitem__(self, i):
                if self.x is None:
                    self.x = torch.load(self.path).cuda()
                return self.x[i]
    """,
    "prefetcher": """
        class Prefetcher(IterableDataset):
            def __init__(self, source):
                self.source = source
            def __iter__(self):
                for batch in self.source:
                    yield batch.cuda(non_blocking=True)
        batches = Prefetcher(DataLoader(data))
    """,
    "rollout on the model's device": """
        class Rollout(IterableDataset):
            def __iter__(self):
                while True:
                    yield self.policy(torch.tensor(self.state, device="cuda")).cpu()
    """,
    "constructor forces the cpu": """
        def load(path, args):
            return torch.load(path).to(args.data_device)
        class Data(Dataset):
            def __init__(self, args):
                self.args = args
                self.args.data_device = "cpu"
            def __getitem__(self, i):
                return load(self.paths[i], self.args)
    """,
    "subclass forces the cpu": """
        class Base(Dataset):
            def __init__(self):
                self.device = "cuda"
        class Data(Base):
            def __init__(self):
                super().__init__()
                self.device = "cpu"
            def __getitem__(self, i):
                return self.x[i].to(self.device)
    """,
    "dataclass field": """
        from dataclasses import dataclass
        @dataclass
        class Data(Dataset):
            x: list
            where: str = "cuda"
            def __getitem__(self, i):
                return self.x[i].to(self.where)  # error
    """,
    "aliases and a shadowed base": """
        # file: aliased.py
        # bare
        import torch.utils.data as tud
        from torch.utils.data import Dataset
        class One(tud.dataset.Dataset[int]):
            def __getitem__(self, i):
                return self.x[i].cuda()  # error
        class Dataset(Dataset):
            def __getitems__(self, indices):
                return [self.x[i].cuda() for i in indices]  # error
        # file: own.py
        # bare
        class Dataset:
            pass
        class Rows(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()
    """,
    "class inside a function": """
        def main(rank):
            class Data(Dataset):
                def __getitem__(self, i):
                    return self.x[i].to(rank)  # warning
        torch.multiprocessing.spawn(main)
    """,
    "a parameter that its function uses as a gpu": """
        def main(first, second, third):
            torch.cuda.set_device(first)
            model = DDP(net, device_ids=[second])
            class Data(Dataset):
                def __getitem__(self, i):
                    return self.x[i].to(first)  # warning
            class Other(Dataset):
                def __getitem__(self, i):
                    return self.x[i].to(second)  # warning
            class Cast(Dataset):
                def __getitem__(self, i):
                    return self.x[i].to(third)
    """,
    "a parameter that only its name tells from a dtype": """
        def main(rank):
            class Data(Dataset):
                def __getitem__(self, i):
                    return self.x[i].to(rank)  # warning
    """,
    "a device that is not a gpu, a cached property, whole batches": """
        class Sensors(Dataset):
            def __init__(self, device):
                self.device = device
            @functools.cached_property
            def table(self):
                return torch.load("table").cuda()
            def __getitem__(self, i):
                return self.table[i], "{device}.wav".format(device=self.device)
        class Batches(IterableDataset):
            def __iter__(self):
                for at in range(0, 64, self.batch_size):
                    yield self.x[at : at + self.batch_size].cuda()
    """,
    "transform that is assigned later": """
        from torchvision import datasets
        data = datasets.MNIST("data")
        data.transform = lambda x: x.cuda()  # error
    """,
    "device of one of the project's objects": """
        from pydantic import BaseModel
        class State(BaseModel):
            pass
        class Data(Dataset):
            def __init__(self, device=None):
                self.device = device
            def __getitem__(self, i):
                return self.x[i].to(self.device)  # warning
        def build(values):
            state = State(**values)
            return Data(device=state.device)
    """,
    "hooks of library transforms": """
        from torchvision.transforms import v2
        class Halve(v2.Transform):
            def transform(self, value, params):
                return (value / 2).cuda()  # error
        class Older(v2.Transform):
            def _transform(self, value, params):
                return value.cuda()  # error
        class NoHook:
            def transform(self, value):
                return value.cuda()
        class Data(Dataset):
            def __init__(self, *steps):
                self.steps = v2.Compose([v2.Resize(64), *steps])
            def __getitem__(self, i):
                return self.steps(self.x[i])
        class Other(Data):
            pass
        Data(Halve(), NoHook()), Other(Older())
    """,
    "simulators": """
        class Batches(Dataset):
            def __getitem__(self, i):
                start = torch.rand(self.cfg.batch_size, device="cuda")  # advice
                return start + self.offsets[i].cuda()
        class Noise(IterableDataset):
            def __iter__(self):
                while True:
                    yield torch.tensor(np.random.rand(self.n) * self.dt).cuda()  # advice
        class Gathered(Dataset):
            def __getitem__(self, i):
                return torch.rand(3, device="cuda")  # error
        class Noisy(Dataset):
            def __getitem__(self, i):
                return (self.x[i] + torch.rand(3)).cuda()  # error
        class Lines(IterableDataset):
            def __iter__(self):
                for row in self.rows:
                    yield torch.tensor(row).cuda()  # error
        DataLoader(Gathered(), batch_size=8)
    """,
    "no loader gathers the samples": """
        class Frames(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()  # advice
        class Scene(Frames):
            pass
        class Whole(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()  # advice
        class Both(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()  # error
        class Inspected(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()  # error
        scene, both = Scene(), Both()
        for t in range(9):
            track(scene[t], both[t])
        DataLoader(Whole(), batch_size=None), DataLoader(both, batch_size=4)
        print(Inspected()[0])
    """,
    "work on the device": """
        import nvdiffrast.torch as raster
        from torchvision.io import decode_jpeg
        class Decodes(Dataset):
            def __getitem__(self, i):
                return decode_jpeg(self.x[i], device="cuda"), self.y[i].cuda()  # advice
        class Renders(Dataset):
            def __getitem__(self, i):
                return raster.rasterize(self.context, self.x[i].cuda())  # advice
        class Sorts(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda().sort().values.cpu()  # advice
        class Encodes(Dataset):
            def __getitem__(self, i):
                return self.vae.encode(self.x[i].cuda())  # advice
        class OnRequest(Dataset):
            def __getitem__(self, i):
                if self.fast:
                    return decode_jpeg(self.x[i], device="cuda")  # advice
                return self.y[i].cuda()  # warning
        class WorksFirst(Dataset):
            def __getitem__(self, i):
                return torch.fft.fft(self.vae.encode(self.x[i].numpy())).cuda()  # error
        class Transforms(Dataset):
            def __getitem__(self, i):
                return self.transform(self.x[i].cuda())  # error
    """,
    "caches": """
        class Eager(Dataset):
            def __init__(self, n):
                self.ready = {}
                self.ready = {i: self.fetch(i) for i in range(n)}
            def fetch(self, i):
                if i in self.ready:
                    return self.ready[i]
                return self.x[i].cuda()  # advice
            def __getitem__(self, i):
                return self.fetch(i)
        class Lazy(Dataset):
            def __getitem__(self, i):
                if i not in self.ready:
                    self.ready[i] = self.x[i].cuda()  # advice
                return self.ready[i]
        class OnTheHost(Dataset):
            def __getitem__(self, i):
                if i not in self.ready:
                    self.ready[i] = load(i)
                return self.ready[i].cuda()  # error
    """,
    "rollout whose policy a subclass supplies": """
        class Rollout(IterableDataset):
            def choose(self, state):
                raise NotImplementedError
            def __iter__(self):
                for _ in range(9):
                    state = torch.as_tensor(self.world.look()).cuda()  # advice
                    yield state, self.choose(state)
        DataLoader(Rollout(), batch_size=4)
    """,
    "data that lies on the device": """
        class Rays(Dataset):
            def __init__(self, images):
                self.images = images.cuda()
            def __getitem__(self, i):
                return self.images[i], torch.tensor(i, device="cuda")  # advice
        class Streams(Dataset):
            def __getitem__(self, i):
                with torch.cuda.stream(self.side):
                    return self.x[i].cuda()  # advice
        class Counts(Dataset):
            def __getitem__(self, i):
                label = self.y[i].cuda()  # error
                return label, self.names[label.item()]
    """,
    "other caches, and a simulator that is seeded by the index": """
        import functools
        class Looked(Dataset):
            def __getitem__(self, i):
                hit = self.memo.get(i)
                if hit is None:
                    hit = self.memo[i] = self.x[i].cuda()  # advice
                return hit
        class Tried(Dataset):
            def __getitem__(self, i):
                try:
                    return self.memo[i]
                except KeyError:
                    self.memo[i] = self.x[i].cuda()  # advice
                return self.memo[i]
        class Memoized(Dataset):
            @functools.cache
            def __getitem__(self, i):
                return self.x[i].cuda()  # advice
        class Seeded(Dataset):
            def __getitem__(self, i):
                return torch.tensor(np.random.default_rng(i).random(9)).cuda()  # advice
    """,
    "a subclass of one of torchvision's transforms": """
        from torchvision import datasets
        from torchvision.transforms import v2
        class Scale(v2.Normalize):
            def transform(self, value, params):
                return super().transform(value.cuda(), params)  # error
        datasets.ImageFolder("photos", transform=v2.Compose([Scale([0], [1])]))
    """,
    "a section of the settings, the local rank, and a tensor's own device": """
        class Section(Dataset):
            def __getitem__(self, i):
                return torch.tensor(self.x[i], device=self.cfg.train.device)  # warning
        class Ranked(Dataset):
            def __getitem__(self, i):
                return self.x[i].to(int(os.environ["LOCAL_RANK"]))  # warning
        class Returned(Dataset):
            def __getitem__(self, i):
                params = self.x[i]
                return torch.from_numpy(params.detach().cpu().numpy()).to(params.device)
        class Reader:
            def __init__(self):
                self.device = "cuda"
        def swap(data):
            if isinstance(data, torch.Tensor):
                device = data.device
                return swapped(data.cpu()).to(device).requires_grad_(data.requires_grad)
            return data
        class Swapped(Dataset):
            def __getitem__(self, i):
                return swap(Reader())
    """,
    "a transform that is given by position": """
        from torchvision import datasets, transforms
        datasets.ImageFolder("a", transforms.Lambda(lambda x: x.cuda()))  # error
    """,
    "a placeholder beside data that lies on the GPU": """
        class Goals(Dataset):
            def __getitem__(self, index):
                goal = self.goals[index]
                if len(goal) == 0:
                    goal = torch.zeros(4).cuda()  # advice
                return self.states[index], goal
        DataLoader(Goals(), batch_size=8)
    """,
    "a setting that the code only ever makes the CPU": """
        class Features(Dataset):
            def __getitem__(self, index):
                device = self.conf.device
                if not device:
                    device = "cpu"
                return self.rows[index].to(device)  # advice
    """,
    "an augmentation that is drawn by chance and computed on the device": """
        class Blurred(Dataset):
            def __getitem__(self, index):
                image = self.images[index].cuda()  # advice
                if random.random() < 0.5:
                    blur = nn.Conv2d(3, 3, 5)
                    image = blur(image)
                return image
        DataLoader(Blurred(), batch_size=4)
    """,
    "work on request, with a loader that is set up for it": """
        class Spectra(Dataset):
            def __getitem__(self, index):
                wave = self.waves[index].cuda()  # advice
                if self.as_spectrum:
                    wave = torch.stft(wave, 512)
                return wave
        class Waves(Dataset):
            def __getitem__(self, index):
                return self.waves[index].cuda()  # error
        DataLoader(Spectra(), batch_size=4, num_workers=0)
        DataLoader(Waves(), batch_size=4, num_workers=0)
    """,
    "resampling on the GPU in place of workers": """
        from torchvision import transforms
        from torchvision.transforms import functional as F
        class Resized(Dataset):
            def __getitem__(self, index):
                return F.resize(self.images[index].cuda(), 512)  # advice
        class Composed(Dataset):
            def __init__(self):
                self.change = transforms.Compose([transforms.RandomRotation(30)])
            def __getitem__(self, index):
                return self.change(self.images[index].cuda())  # advice
        class WithWorkers(Dataset):
            def __getitem__(self, index):
                return F.resize(self.images[index].cuda(), 512)  # error
        class ResizedFirst(Dataset):
            def __getitem__(self, index):
                return F.resize(self.images[index], 512).cuda()  # error
        class Scaled(Dataset):
            def __getitem__(self, index):
                return F.normalize(self.images[index].cuda(), 0.5, 0.2)  # error
        DataLoader(Resized(), 8), DataLoader(Composed(), 8), DataLoader(ResizedFirst(), 8)
        DataLoader(WithWorkers(), 8, num_workers=2), DataLoader(Scaled(), 8)
    """,
    "a body model that a variable picks": """
        import smplx
        class Bodies(Dataset):
            def __init__(self):
                self.male, self.female = smplx.SMPL("m"), smplx.SMPL("f")
            def __getitem__(self, index):
                body = self.male if self.is_male[index] else self.female
                return body(betas=self.betas[index].cuda()).vertices  # advice
        DataLoader(Bodies(), 8)
    """,
}
BY_NAME = {"a parameter that only its name tells from a dtype"}


def test_case(workspace, case):
    workspace.verify("DPL101", case)


def test_one_finding_lists_the_transfers_that_are_not_suppressed(workspace):
    text = """
        from torch.utils.data import Dataset
        class Data(Dataset):
            def __getitem__(self, i):
                a = self.a[i].cuda()  # dplint: ignore[DPL101]
                b = self.b[i].cuda()
                c = self.c[i].cuda()  # dplint: ignore[DPL101]
                return a, b, c, self.d[i].cuda()
    """
    workspace.write("a.py", text)
    (finding,) = workspace.findings()
    assert finding["location"]["row"] == 6
    assert [each["location"]["row"] for each in finding["related"]] == [8]
