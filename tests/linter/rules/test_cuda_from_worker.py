ON_GPU = """
        class Data(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda()
"""
CASES = {
    "the tokenizer of a pipeline on the GPU": """
        from functools import partial
        def collate(rows, encode):
            return rows, encode
        pipe = make_pipeline().to("cuda")
        DataLoader(data, num_workers=2, collate_fn=partial(collate, encode=pipe.tokenizer))
    """,
    "one entry of a dict whose tensors are moved": """
        def moved(batch):
            return {k: v.cuda() if torch.is_tensor(v) else v for k, v in batch.items()}
        def collect(batches):
            kept = []
            for batch in batches:
                kept.append(moved(batch)["notes"])
            return DataLoader(kept, num_workers=2)  # advice
    """,
    "all of a dict whose tensors are moved": """
        def moved(batch):
            return {k: v.cuda() if torch.is_tensor(v) else v for k, v in batch.items()}
        DataLoader([moved(each) for each in batches], num_workers=2)  # warning
    """,
    "a script that asks for spawn, and finds the class by name": """
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.rows[index].cuda()
        class Job:
            def feed(self):
                return DataLoader(Rows(), num_workers=2)
        # file: start.py
        import main
        torch.multiprocessing.set_start_method("spawn")
        launch(vars(main)[input()])
    """,
    "workers and pinning": """
        DataLoader(TensorDataset(x.cuda()), num_workers=4)  # error
        DataLoader(TensorDataset(x.cuda()), 8, False, None, None, 2)  # error
        DataLoader(TensorDataset(x.cuda()), pin_memory=True)  # error
        DataLoader(TensorDataset(x.cuda()), num_workers=args.workers)  # warning
        DataLoader(TensorDataset(x.cuda()), **options)  # warning
        DataLoader(TensorDataset(x.cuda()))
        DataLoader(TensorDataset(x.cuda()), num_workers=0, pin_memory=False)
        DataLoader(TensorDataset(x.cuda()), **{"batch_size": 2})
    """,
    "options built up in a dict": ON_GPU
    + """
        options = dict(batch_size=2)
        if torch.cuda.is_available():
            options.update({"num_workers": 1})
        DataLoader(Data(), **options)  # error
    """,
    "workers only on the cpu": """
        device = "cuda" if args.cuda else "cpu"
        data = TensorDataset(x.to(device))
        DataLoader(data, num_workers=0 if args.cuda else 4)
        DataLoader(data, pin_memory=device == "cpu")
        workers = 4
        if device != "cpu":
            workers = 0
        DataLoader(data, num_workers=workers)
    """,
    "one flag decides both": """
        class Data(Dataset):
            def __init__(self, preload):
                self.x = torch.load("x")
                if preload:
                    self.x = self.x.cuda()
            def __getitem__(self, i):
                return self.x[i]
        def build(preload):
            return DataLoader(Data(preload), num_workers=0 if preload else 4)
    """,
    "preloaded": """
        class Data(Dataset):
            def __init__(self, rows):
                self.rows = []
                for row in rows:
                    self.rows.append(row.to("cuda"))
            def __getitem__(self, i):
                return {"x": self.rows[i].float()}
        DataLoader(Subset(Data(rows), [0, 1]), num_workers=2)  # error
        x = x.cuda()
        train, _ = random_split(TensorDataset(x, y), [6, 2])
        DataLoader(train, pin_memory=True)  # error
        DataLoader(TensorDataset(x.cpu(), y), pin_memory=True)
    """,
    "features made on the gpu and brought back": """
        class Data(Dataset):
            def __init__(self, x):
                self.encoder = build().cuda()
                self.features = self.encoder(x.cuda()).cpu()
                self.mean = x.cuda().mean()
            def __getitem__(self, i):
                return self.features[i]
        DataLoader(Data(x), num_workers=2, pin_memory=True)
    """,
    "a round trip breaks workers but not pinning": """
        class Data(Dataset):
            def __getitem__(self, i):
                return self.x[i].cuda().fft().cpu()
        DataLoader(Data(), num_workers=2)  # error
        DataLoader(Data(), pin_memory=True)
    """,
    "collate functions of every kind": """
        from functools import partial
        def stack(batch, device):
            return torch.stack(batch).to(device)
        class Collator:
            def __call__(self, batch):
                return self.encode(batch)
            def encode(self, batch):
                return torch.stack(batch).cuda()
        DataLoader(data, num_workers=2, collate_fn=Collator())  # error
        class Encoder:
            def encode(self, batch):
                return torch.stack(batch).cuda()
        DataLoader(data, num_workers=2, collate_fn=Encoder().encode)  # error
        DataLoader(data, num_workers=2, collate_fn=lambda b: stack(b, "cuda"))  # error
        DataLoader(data, num_workers=2, collate_fn=partial(stack, device="cuda"))  # error
        DataLoader(data, num_workers=2, collate_fn=partial(stack, device="cpu"))
        DataLoader(data, collate_fn=Collator())
        late = DataLoader(data, num_workers=2)  # error
        late.collate_fn = lambda batch: torch.stack(batch).cuda()
    """,
    "factory in another file": ON_GPU
    + """
        from build import build, quiet
        build(Data(), workers=4)
        quiet(Data(), 0)
        quiet(TensorDataset(x), 4)
        # file: build.py
        def build(data, workers=0):
            return DataLoader(data, num_workers=workers)  # error
        def quiet(data, workers):
            return DataLoader(data, num_workers=workers)
    """,
    "loader subclass": ON_GPU
    + """
        class Feed(DataLoader):
            def __init__(self, *args, label="", **kwargs):
                super().__init__(*args, **kwargs)
        Feed(Data(), label="a", num_workers=2)  # error
        Feed(Data(), label="a", shuffle=True)
    """,
    "data module": ON_GPU
    + """
        import lightning as L
        class Module(L.LightningDataModule):
            def __init__(self, workers):
                self.save_hyperparameters()
            def setup(self, stage):
                self.train = Data()
            def train_dataloader(self):
                return DataLoader(self.train, num_workers=self.hparams.workers)  # error
        Module(workers=3)
    """,
    "hugging face format": """
        from datasets import load_dataset
        data = load_dataset("rows").with_format("torch", device="cuda")
        DataLoader(data, num_workers=2)  # error
        other = load_dataset("rows")
        other.set_format("torch", device=args.device)
        DataLoader(other, num_workers=2)  # warning
    """,
    "in a process that another file spawns": ON_GPU
    + """
        def train(rank):
            DataLoader(Data(), num_workers=2)
        # file: launch.py
        from main import train
        torch.multiprocessing.spawn(train, nprocs=2)
    """,
    "spawned workers": ON_GPU
    + """
        DataLoader(Data(), num_workers=2, multiprocessing_context="spawn")
        DataLoader(Data(), num_workers=2, multiprocessing_context="spawn", pin_memory=True)  # error
        # file: other.py
        from main import Data
        torch.multiprocessing.set_start_method("spawn")
        DataLoader(Data(), num_workers=2)
    """,
    "a setting read from a model on the gpu": """
        model = build().to("cuda").eval()
        class Data(Dataset):
            def __getitem__(self, i):
                return resize(self.x[i]) * model.config.scale
        DataLoader(Data(), num_workers=2)
    """,
    "subclass that sets workers or collation itself": """
        class Eager(DataLoader):
            def __init__(self, data):
                super().__init__(data, num_workers=8)
        class Stacking(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)
                self.collate_fn = lambda batch: torch.stack(batch).cuda()
        Eager(TensorDataset(x.cuda()))  # error
        Stacking(data, num_workers=2)  # error
    """,
    "moved before or after the loader by a method": """
        class Batch:
            def __init__(self, x):
                self.x = x
            def upload(self):
                self.x = self.x.cuda()
        class Data(Dataset):
            def __getitem__(self, i):
                return Batch(self.rows[i]).x
        class Preloads(Dataset):
            def upload(self):
                self.rows = self.rows.cuda()
            def __getitem__(self, i):
                return self.rows[i]
        DataLoader(Data(), num_workers=2)
        data = Preloads()
        data.upload()
        DataLoader(data, num_workers=2)  # error
    """,
    "a device that is the CPU in a worker": """
        def local_device():
            in_worker = torch.utils.data.get_worker_info() is not None
            return "cpu" if in_worker else "cuda"
        class Data(Dataset):
            def __getitem__(self, i):
                return self.x[i].to(local_device())
        DataLoader(Data(), num_workers=2)
    """,
    "workers counted in CPUs": """
        def build(opt):
            DataLoader(TensorDataset(x.cuda()), num_workers=opt.n_cpu)  # warning
            DataLoader(TensorDataset(x.cuda()), num_workers=opt["num_cpu_cores"])  # warning
            DataLoader(TensorDataset(x.cuda()), num_workers=os.cpu_count())  # warning
            DataLoader(TensorDataset(x.cuda()), num_workers=4 if opt.use_cpu else 0)
    """,
    "a library dataset's data is moved": """
        from torchvision import datasets
        early = datasets.MNIST("data")
        early.data = early.data.to("cuda")
        DataLoader(early, num_workers=2)  # error
        other = datasets.MNIST("data")
        other.mean = other.data.cuda().mean()
        DataLoader(other, num_workers=2)
    """,
    "model or its outputs kept on the device": """
        from facenet_pytorch import MTCNN
        class Faces(Dataset):
            def __init__(self):
                self.detect = MTCNN(device="cuda")
            def __getitem__(self, i):
                return self.detect(self.images[i])
        class Latents(Dataset):
            def __init__(self, vae, images):
                self.items = [vae.encode(each.cuda()) for each in images]
            def __getitem__(self, i):
                return self.items[i]
        class Precomputed(Dataset):
            def __init__(self, model, images):
                self.model = model.cuda()
                self.items = [self.model(each.cuda()).cpu() for each in images]
            def __getitem__(self, i):
                return self.items[i]
        def build(model, images):
            DataLoader(Faces(), num_workers=2)  # warning
            DataLoader(Latents(model, images), num_workers=2)  # error
            DataLoader(Precomputed(model, images), num_workers=2)
    """,
    "a Trainer's collator": """
        from transformers import Trainer
        def on_gpu(rows):
            return tokenizer(rows, return_tensors="pt").to("cuda")
        def on_cpu(rows):
            return embed(torch.stack(rows).cuda()).cpu()
        Trainer(model, data_collator=on_gpu)  # warning
        Trainer(model, data_collator=on_cpu)
    """,
    "a Trainer that does not pin": """
        from transformers import Trainer, TrainingArguments
        settings = TrainingArguments(dataloader_pin_memory=False)
        Trainer(model, settings, data_collator=lambda rows: torch.stack(rows).cuda())
    """,
    "strings of a moved batch": """
        class Captions(Dataset):
            def __init__(self, batch):
                batch["scale"] = torch.ones(2).cuda()
                self.rows = [batch["text"], batch["tokens"].split("_")]
            def __getitem__(self, i):
                return self.rows[i]
        DataLoader(Captions(next(batches)), num_workers=2)
    """,
    "one finding for the loaders that meet one transfer": ON_GPU
    + """
        DataLoader(Data(), num_workers=args.workers)
        DataLoader(Data(), num_workers=2)  # error
        DataLoader(Data(), pin_memory=True)
    """,
    "Trainers of every kind": """
        import transformers, trl
        class Quiet(transformers.Trainer):
            def __init__(self, label, **options):
                super().__init__(**options)
        class Own(transformers.Trainer):
            def get_train_dataloader(self):
                return DataLoader(self.train_dataset)
        busy = transformers.TrainingArguments("out", dataloader_num_workers=4)
        Quiet("a", args=busy, data_collator=lambda rows: torch.stack(rows).cuda())  # error
        parts = dict(model=model, train_dataset=TensorDataset(x.cuda()))
        transformers.Trainer(**parts)  # warning
        trl.DPOTrainer(model, None, busy, lambda rows: torch.stack(rows).cuda())  # error
        Own(model, train_dataset=TensorDataset(x.cuda()))
        calm = trl.SFTConfig("out")
        calm.dataloader_pin_memory = False
        trl.SFTTrainer(model, calm, train_dataset=TensorDataset(x.cuda()))
    """,
    "a cache that the constructor fills": """
        class Data(Dataset):
            def __init__(self, n):
                self.ready = {}
                for i in range(n):
                    self.ready[i] = self.fetch(i)
            def fetch(self, i):
                if i in self.ready:
                    return self.ready[i]
                return self.x[i].cuda().sort().values.cpu()
            def __getitem__(self, i):
                return self.fetch(i)
        class Lazy(Data):
            def __init__(self):
                self.ready = {}
        DataLoader(Data(8), num_workers=2)
        DataLoader(Lazy(), num_workers=2)  # warning
    """,
    "the part of a pair that stays on the CPU": """
        def load():
            return x.cuda(), y
        moved, kept = load()
        DataLoader(TensorDataset(kept), pin_memory=True)
        DataLoader(TensorDataset(moved), pin_memory=True)  # error
    """,
    "what only a subclass supplies": """
        import lightning as L
        class Base(L.LightningDataModule):
            workers = 0
            def rows(self):
                raise NotImplementedError
            def train_dataloader(self):
                return DataLoader(self.rows(), num_workers=self.workers)  # error
        class Fast(Base):
            workers = 4
            def rows(self):
                return TensorDataset(x.cuda())
    """,
    "PyG discards a collate function": """
        from torch_geometric import loader
        loader.DataLoader(data, num_workers=2, collate_fn=lambda rows: torch.stack(rows).cuda())
    """,
    "a dataset class that is out of sight": """
        from absent import MelDataset
        DataLoader(MelDataset(files, device="cuda"), pin_memory=True)  # advice
    """,
    "a list whose name is used again": """
        def on_host(parts):
            rows = []
            for part in parts:
                rows.append(part.cuda())
            rows = torch.stack(rows).cpu()
            return rows
        def on_device(parts):
            rows = []
            for part in parts:
                rows.append(part.cuda())
            rows = torch.stack(rows)
            return rows
        DataLoader(TensorDataset(on_host(x)), num_workers=2)
        DataLoader(TensorDataset(on_device(x)), num_workers=2)  # error
    """,
    "one of several datasets": """
        class OnDevice(Dataset):
            def __getitem__(self, index):
                return self.rows[index].cuda()
        class OnHost(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        def build(name):
            return OnDevice() if is_listed(name) else OnHost()
        def by_setting(args):
            DataLoader(build(args.kind), num_workers=2)  # warning
    """,
    "one of several datasets, asked for by name": """
        class OnDevice(Dataset):
            def __getitem__(self, index):
                return self.rows[index].cuda()
        class OnHost(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        def build(name):
            return OnDevice() if is_listed(name) else OnHost()
        DataLoader(build("backgrounds"), num_workers=2)  # advice
    """,
    "workers only for some of several datasets": """
        class OnDevice(Dataset):
            def __getitem__(self, index):
                return self.rows[index].cuda()
        class OnHost(Dataset):
            def __getitem__(self, index):
                return self.rows[index]
        data = OnDevice() if is_listed(kind) else OnHost()
        workers = 2 if "host" in data.name else 0
        DataLoader(data, num_workers=workers)  # advice
    """,
    "one flag picks the dataset and the workers": """
        class Flows(Dataset):
            def __getitem__(self, index):
                return self.frames[index].cuda()
        def build(opt):
            if opt.is_train is True:
                return Plain()
            elif opt.kind == "kitti" and opt.is_train is False:
                return Flows()
        DataLoader(build(opt), num_workers=4 if opt.is_train is True else 0)
        DataLoader(build(opt), num_workers=4 if opt.is_train else 0)
        DataLoader(build(opt), num_workers=0 if opt.is_train else 4)  # warning
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL102", case)
