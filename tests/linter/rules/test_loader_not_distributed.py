TRAIN = """
        def train(model, loader):
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
"""
CASES = {
    "a buffer that each rank fills": TRAIN
    + """
        train(DDP(net), DataLoader(agent.replay_buffer, shuffle=True))
    """,
    "a hook that passes on keywords, of which Lightning gives none": """
        import lightning as L
        class Data(L.LightningDataModule):
            def build(self, stage, sampler=None):
                return DataLoader(self.rows, shuffle=True, sampler=sampler)  # warning
            def train_dataloader(self, **options):
                return self.build("train", **options)
        L.Trainer(strategy="ddp", use_distributed_sampler=False).fit(model, Data())
    """,
    "a hook that the constructor assigns": """
        import lightning as L
        class Data(L.LightningDataModule):
            def __init__(self):
                self.train_dataloader = self._feed
            def _feed(self):
                return DataLoader(self.rows, shuffle=True)  # warning
        L.Trainer(strategy="ddp", use_distributed_sampler=False).fit(model, Data())
    """,
    "random data after one seed": TRAIN
    + """
        torch.manual_seed(0)
        train(DDP(net), DataLoader(TensorDataset(torch.randn(64, 8))))  # error
    """,
    "random data after a seed for each rank": TRAIN
    + """
        torch.manual_seed(dist.get_rank())
        train(DDP(net), DataLoader(TensorDataset(torch.rand(64, 8))))
    """,
    "random data from a seeded generator": TRAIN
    + """
        source = torch.Generator().manual_seed(0)
        train(DDP(net), DataLoader(TensorDataset(torch.rand(64, generator=source))))  # error
    """,
    "an entry point for one process beside one for several": """
        def load(split=False):
            return DataLoader(data, sampler=DistributedSampler(data) if split else None)
        def fit(model, loader):
            for batch in loader:
                model(batch).backward()
        def alone():
            fit(net, load())
        def together(rank):
            fit(DDP(net), load(split=True))
        def main():
            if torch.cuda.device_count() > 1:
                torch.multiprocessing.spawn(together)
            else:
                alone()
    """,
    "the second loader of fit": """
        import lightning as L
        train_loader = DataLoader(data, shuffle=True)  # warning
        val_loader = DataLoader(held_out)
        L.Trainer(devices=2, use_distributed_sampler=False).fit(net, train_loader, val_loader)
    """,
    "plain loaders and samplers": TRAIN
    + """
        model = DDP(net)
        train(model, DataLoader(data, shuffle=True))  # error
        train(model, DataLoader(TensorDataset(x)))  # error
        train(model, DataLoader(data, sampler=WeightedRandomSampler(weights, 8)))  # error
        share = len(data) // dist.get_world_size()
        train(model, DataLoader(data, sampler=WeightedRandomSampler(weights, share)))
        per_step = 8 * dist.get_world_size()
        steps = 25000 // per_step
        train(model, DataLoader(data, sampler=WeightedRandomSampler(weights, 8 * steps)))  # error
        pairs = BatchSampler(RandomSampler(data), 2, False)
        train(model, DataLoader(data, batch_sampler=pairs))  # error
        train(model, DataLoader(data, sampler=DistributedSampler(data)))
        train(model, DataLoader(data, sampler=sampler_from_elsewhere))
        train(model, DataLoader(data, shuffle=True, **options))
    """,
    "not distributed": TRAIN
    + """
        train(nn.DataParallel(net), DataLoader(data, shuffle=True))
    """,
    "across files": """
        from build import build
        from loop import Trainer
        from torch.distributed.fsdp import FullyShardedDataParallel
        loaders = build(data)
        Trainer(FullyShardedDataParallel(net), loaders["train"], loaders["val"]).fit()
        # file: build.py
        def build(data):
            first = DataLoader(data, shuffle=True)  # error
            second = DataLoader(data, shuffle=True)
            return {"train": first, "val": second}
        # file: loop.py
        class Trainer:
            def __init__(self, model, batches, held_out):
                self.model, self.batches, self.held_out = model, batches, held_out
            def fit(self):
                for i, batch in enumerate(self.batches):
                    self.model(batch).backward()
                self.score()
            @torch.no_grad()
            def score(self):
                for batch in self.held_out:
                    self.model(batch)
    """,
    "a sibling script is the distributed one": TRAIN
    + """
        # file: single.py
        from main import train
        train(net, DataLoader(data, shuffle=True))
        # file: multi.py
        from main import train
        train(DDP(net), DataLoader(data, sampler=DistributedSampler(data)))
    """,
    "model out of sight": """
        def main():
            wrapped = DDP(net)
            for batch in DataLoader(data, shuffle=True):  # warning
                compute(wrapped, batch).backward()
    """,
    "spawned worker": """
        def work(rank, count):
            model = DDP(net) if count > 1 else net
            for batch in DataLoader(Data(device=rank), shuffle=True):  # error
                model(batch).backward()
        if count > 1:
            torch.multiprocessing.spawn(work, args=(count,))
        else:
            work(0, 1)
    """,
    "project samplers": TRAIN
    + """
        class Balanced(Sampler):
            def __iter__(self):
                return iter(torch.randperm(8))
        class Plain(Sampler):
            def __iter__(self):
                return iter(range(dist.get_rank(), 8, dist.get_world_size()))
        model = DDP(net)
        train(model, DataLoader(data, sampler=Balanced()))  # error
        train(model, DataLoader(data, sampler=Plain()))
    """,
    "branch for one process": TRAIN
    + """
        def by_sampler(args):
            sampler = DistributedSampler(data) if args.many else None
            train(DDP(net), DataLoader(data, sampler=sampler, shuffle=sampler is None))
        def by_loader(args):
            if args.many:
                loader = DataLoader(data, sampler=DistributedSampler(data))
            else:
                loader = DataLoader(data, shuffle=True)
            train(DDP(net), loader)
        def by_rank(args):
            if args.local_rank == -1:
                train(wrap(net), DataLoader(data, shuffle=True))
        def wrap(net):
            return DDP(net)
    """,
    "data split by rank": TRAIN
    + """
        class Stream(IterableDataset):
            def __iter__(self):
                yield from self.rows
        def main(rank, count):
            model = DDP(net)
            mine = range(rank, 64, count)
            train(model, DataLoader(Subset(data, mine), shuffle=True))
            train(model, DataLoader(data, sampler=SubsetRandomSampler(mine)))
            train(model, DataLoader(Stream()))
            for batch in DataLoader(data, shuffle=True):
                model(batch.chunk(count)[rank]).backward()
            for batch in itertools.islice(DataLoader(data, shuffle=True), rank, None, count):
                model(batch).backward()
    """,
    "a part that a parameter picks": TRAIN
    + """
        def main(k, parts, size):
            model = DDP(net)
            train(model, DataLoader(TensorDataset(x[k::parts]), shuffle=True))
            train(model, DataLoader(TensorDataset(x[k * size : (k + 1) * size]), shuffle=True))
            mine = [each for at, each in enumerate(x) if at % parts == k]
            train(model, DataLoader(mine, shuffle=True))
            train(model, DataLoader(TensorDataset(x[k:size]), shuffle=True))  # error
        def fold(k, parts):
            train(DDP(net), DataLoader(TensorDataset(x[k::parts]), shuffle=True))  # error
        fold(1, 5)
    """,
    "ranks seeded apart": TRAIN
    + """
        torch.manual_seed(7 + dist.get_rank())
        train(DDP(net), DataLoader(data, shuffle=True))  # advice
    """,
    "ranks seeded apart, in a job that reckons with their number": TRAIN
    + """
        torch.manual_seed(7 + dist.get_rank())
        rate = 0.1 * dist.get_world_size()
        model = DDP(net)
        train(model, DataLoader(data, shuffle=True))  # warning
        train(model, DataLoader(data, sampler=WeightedRandomSampler(weights, 8)))  # advice
        batches = iter(DataLoader(data, shuffle=True))  # advice
        for step in range(100):
            model(next(batches)).backward()
    """,
    "a split on one branch only": TRAIN
    + """
        def by_sampler(args):
            if args.balanced:
                order = WeightedRandomSampler(weights, 8)
            else:
                order = DistributedSampler(data) if args.distributed else None
            train(DDP(net), DataLoader(data, sampler=order))  # warning
        def by_loader(args):
            if args.balanced:
                loader = DataLoader(data, sampler=WeightedRandomSampler(weights, 8))  # error
            else:
                loader = DataLoader(data, sampler=DistributedSampler(data))
            train(DDP(net), loader)
        def for_one_process(args):
            if dist.get_world_size() > 1:
                order = DistributedSampler(data)
            elif args.balanced:
                order = WeightedRandomSampler(weights, 8)
            train(DDP(net), DataLoader(data, sampler=order))
        def replaced(args):
            order = WeightedRandomSampler(weights, 8) if args.balanced else None
            if args.many:
                order = DistributedSampler(data)
            train(DDP(net), DataLoader(data, sampler=order))
    """,
    "the test for one process is kept in a variable": TRAIN
    + """
        alone = dist.get_world_size() == 1
        model = DDP(net)
        if alone:
            train(model, DataLoader(data, shuffle=True))
        if not alone:
            train(model, DataLoader(data, shuffle=True))  # error
    """,
    "Fabric sets up only the model": """
        from lightning import Fabric
        def run(driver, model, loader):
            for batch in loader:
                driver.backward(model(batch))
        def forgotten():
            driver = Fabric(devices=4)
            model, optimizer = driver.setup(net, optimizer)
            run(driver, model, DataLoader(data, shuffle=True))  # warning
            run(driver, model, driver.setup_dataloaders(DataLoader(data, shuffle=True)))
        def alone():
            driver = Fabric(devices=1)
            run(driver, driver.setup(net), DataLoader(data, shuffle=True))
    """,
    "frameworks that shard": TRAIN
    + """
        import accelerate, lightning, ray.train.torch
        import ignite.distributed as idist
        model = DDP(net)
        _, loader = accelerate.Accelerator().prepare(net, DataLoader(data, shuffle=True))
        train(model, loader)
        train(model, lightning.Fabric().setup_dataloaders(DataLoader(data, shuffle=True)))
        train(model, ray.train.torch.prepare_data_loader(DataLoader(data, shuffle=True)))
        train(model, idist.auto_dataloader(data, shuffle=True))
        lightning.Trainer().fit(model, DataLoader(data, shuffle=True))
    """,
    "evaluation": """
        model = DDP(net)
        def run(loader, learn):
            for batch in loader:
                loss = model(batch)
                if learn:
                    loss.backward()
        run(DataLoader(data, sampler=DistributedSampler(data)), True)
        run(DataLoader(TensorDataset(x)), False)
        val_loader = DataLoader(data, shuffle=True)
        for batch in val_loader:
            model(batch)
    """,
    "replaced when the model is wrapped": """
        loader = DataLoader(data, shuffle=True)
        if args.many:
            model = DDP(model)
            loader = DataLoader(data, sampler=DistributedSampler(data))
        for batch in loader:
            model(batch).backward()
    """,
    "split in place": TRAIN
    + """
        first, second = TensorDataset(x), TensorDataset(x)
        first.tensors = first.tensors[dist.get_rank() :: 2]
        second.keep_part(dist.get_rank())
        train(DDP(net), DataLoader(first))
        train(DDP(net), DataLoader(second))
    """,
    "one rank": TRAIN
    + """
        dist.init_process_group("gloo", rank=0, world_size=1)
        train(DDP(net), DataLoader(data, shuffle=True))
    """,
    "Lightning is told to add no sampler": """
        import lightning as L
        off = L.Trainer(strategy="ddp", use_distributed_sampler=False)
        off.fit(model, DataLoader(data, shuffle=True))  # warning
        off.fit(model, DataLoader(data, sampler=DistributedSampler(data)))
        L.Trainer(strategy="ddp").fit(model, DataLoader(data, shuffle=True))
        alone = L.Trainer(devices=1, use_distributed_sampler=False)
        alone.fit(model, DataLoader(data, shuffle=True))
        # file: run.py
        import pytorch_lightning as pl
        from modules import Data
        pl.Trainer(replace_sampler_ddp=False).fit(model, datamodule=Data())
        # file: modules.py
        import pytorch_lightning as pl
        class Data(pl.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(self.rows, shuffle=True)  # warning
        class Unused(pl.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(self.rows, shuffle=True)
    """,
    "Fabric and Ray Train are told to add no sampler": TRAIN
    + """
        import lightning, ray.train.torch
        first = DataLoader(data, shuffle=True)  # warning
        train(net, lightning.Fabric().setup_dataloaders(first, use_distributed_sampler=False))
        model = ray.train.torch.prepare_model(net)
        second = DataLoader(data, shuffle=True)  # error
        train(model, ray.train.torch.prepare_data_loader(second, add_dist_sampler=False))
        train(model, DataLoader(data, shuffle=True))  # error
        train(model, ray.train.torch.prepare_data_loader(DataLoader(data, shuffle=True)))
    """,
    "Accelerate prepares only the model": """
        def forgotten(accelerator, model):
            loader = DataLoader(data, shuffle=True)  # warning
            model, optimizer = accelerator.prepare(model, optimizer)
            for batch in loader:
                accelerator.backward(model(batch))
        def given(accelerator, model):
            model, loader = accelerator.prepare(model, DataLoader(data, shuffle=True))
            for batch in loader:
                accelerator.backward(model(batch))
        def seeded_apart(accelerator, model):
            set_seed(0, device_specific=True)
            model = accelerator.prepare(model)
            for batch in DataLoader(data, shuffle=True):  # advice
                accelerator.backward(model(batch))
    """,
    "a Hugging Face Trainer builds its own loader": """
        from transformers import Trainer
        class Bare(Trainer):
            def get_train_dataloader(self):
                return DataLoader(self.train_dataset, shuffle=True)  # warning
        class Prepared(Trainer):
            def get_train_dataloader(self):
                return self.accelerator.prepare(DataLoader(self.train_dataset, shuffle=True))
        # file: alone.py
        # bare
        from torch.utils.data import DataLoader
        from transformers import Trainer
        class OneProcess(Trainer):
            def get_train_dataloader(self):
                return DataLoader(self.train_dataset, shuffle=True)
    """,
    "DeepSpeed": TRAIN
    + """
        import deepspeed
        def own_loader():
            engine, *_ = deepspeed.initialize(model=net)
            train(engine, DataLoader(data, shuffle=True))  # warning
        def repeating():
            engine, *_ = deepspeed.initialize(model=net)
            batches = deepspeed.utils.RepeatingLoader(DataLoader(data, shuffle=True))  # warning
            for step in range(100):
                engine.backward(engine(next(batches)))
        def its_loader():
            engine, _, loader, _ = deepspeed.initialize(model=net, training_data=data)
            train(engine, loader)
        def model_parallel():
            engine, *_ = deepspeed.initialize(model=net, mpu=units)
            train(engine, DataLoader(data, shuffle=True))
    """,
    "FSDP by function, and torchdata": TRAIN
    + """
        from torch.distributed.fsdp import fully_shard
        from torchdata.stateful_dataloader import StatefulDataLoader
        from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler
        fully_shard(net)
        train(net, StatefulDataLoader(data, shuffle=True))  # warning
        train(net, StatefulDataLoader(data, sampler=StatefulDistributedSampler(data)))
    """,
    "the rank is in the settings and the device, not in the data": """
        def main(rank):
            device = torch.device("cuda:{}".format(rank))
            parser.add_argument("--local_rank")
            opt = load(parser.parse_args())
            section = opt["data"]
            model = DDP(net)
            for batch in DataLoader(Data(section, device=device), shuffle=True):  # error
                model(batch).backward()
                if opt["rank"] == 0:
                    save(model)
    """,
    "only one of two scripts joins a group": """
        def wrap(net, settings):
            if settings["parallel"]:
                net = DDP(net)
            return net
        # file: alone.py
        from main import wrap
        model = wrap(net, load())
        for batch in DataLoader(data, shuffle=True):
            model(batch).backward()
        # file: joined.py
        from main import wrap
        dist.init_process_group()
        model = wrap(net, load())
        for batch in DataLoader(data, shuffle=True):  # warning
            model(batch).backward()
    """,
    "gradients are averaged by hand": """
        def average(model):
            for parameter in model.parameters():
                dist.all_reduce(parameter.grad.data)
        def report(model):
            dist.all_reduce(model.weight.grad.norm())
        def together():
            for batch in DataLoader(data, shuffle=True):  # warning
                model(batch).backward()
                average(model)
        def apart():
            for batch in DataLoader(data, shuffle=True):
                model(batch).backward()
                report(model)
    """,
    "a benchmark on random tensors": TRAIN
    + """
        train(DDP(net), DataLoader(TensorDataset(torch.randn(64, 8))))
    """,
    "a library that is also told the rank": TRAIN
    + """
        torch.cuda.set_device(rank)
        rows = torch.load("rows.pt")
        train(DDP(net), DataLoader(TensorDataset(rows), shuffle=True))  # error
    """,
    "the project's own wrappers": TRAIN
    + """
        class Transparent(DDP):
            pass
        class Averaged(nn.Module):
            def average(self):
                for parameter in self.parameters():
                    dist.all_reduce(parameter.grad)
        train(Transparent(net), DataLoader(data, shuffle=True))  # error
        train(Averaged(net), DataLoader(data, shuffle=True))  # error
    """,
    "the rank picks a device and a place for the loss": """
        model = DDP(net)
        for batch in DataLoader(data, shuffle=True):  # error
            losses[rank] = model(batch.to(gpus[rank]))
            losses.sum().backward()
    """,
    "a dataset of sharded loaders": TRAIN
    + """
        class Mixture(Dataset):
            def __init__(self, parts):
                self.parts = [iter(DataLoader(p, sampler=DistributedSampler(p))) for p in parts]
            def __getitem__(self, index):
                return next(self.parts[index % len(self.parts)])
        train(DDP(net), DataLoader(Mixture(parts), batch_size=None, shuffle=True))
    """,
    "a pass over the training data that counts labels": """
        model = DDP(net)
        train_loader = DataLoader(train_set)
        for _, labels in train_loader:
            counts += np.bincount(labels)
    """,
    "another library's wrapper": TRAIN
    + """
        from mmcv.parallel import MMDistributedDataParallel
        train(MMDistributedDataParallel(net), DataLoader(data, shuffle=True))  # warning
    """,
    "a dataset that needs the rank only to keep quiet": TRAIN
    + """
        class Quiet(Dataset):
            def __init__(self, rows):
                if dist.get_rank() == 0:
                    print("loaded", len(rows))
                logger.info("rank %d is ready", dist.get_rank())
            def __getitem__(self, index):
                return self.rows[index]
        class Halved(Quiet):
            def __init__(self, rows):
                if dist.get_rank() == 0:
                    print("the first half")
                    self.rows = rows[: len(rows) // 2]
        train(DDP(net), DataLoader(Quiet(rows), shuffle=True))  # error
        train(DDP(net), DataLoader(Halved(rows), shuffle=True))
    """,
    "only one of two datasets takes a share": TRAIN
    + """
        class Whole(Dataset):
            pass
        class Part(Dataset):
            def __init__(self):
                self.rows = load()[dist.get_rank() :: 2]
        train(DDP(net), DataLoader(Part() if args.large else Whole(), shuffle=True))  # error
        train(DDP(net), DataLoader(Part(), shuffle=True))
    """,
    "a Hugging Face table": TRAIN
    + """
        from datasets import load_dataset
        train(DDP(net), DataLoader(load_dataset("wikitext", split="train").map(encode)))  # error
    """,
    "a Hugging Face stream": TRAIN
    + """
        import lightning
        from datasets import load_dataset
        from datasets.distributed import split_dataset_by_node
        rows = load_dataset("c4", streaming=True).map(encode)
        train(DDP(net), DataLoader(rows))  # warning
        train(DDP(net), DataLoader(split_dataset_by_node(rows, place, count)))
        train(DDP(net), DataLoader(rows.shard(8, dist.get_rank())))
        lightning.Trainer(devices=2).fit(net, DataLoader(rows))  # warning
        lightning.Trainer().fit(net, DataLoader(rows))
    """,
    "streams that split themselves": TRAIN
    + """
        from litdata import StreamingDataset
        class Rows(StreamingDataset):
            def __getitem__(self, index):
                return super().__getitem__(index)["x"]
        train(DDP(net), DataLoader(Rows(folder)))
        train(DDP(net), DataLoader(StreamingDataset(folder)))
    """,
    "one process of each node logs": """
        model = DDP(model)
        for batch in DataLoader(data, shuffle=True):  # error
            model(batch).backward()
            if args.rank % gpus == 0:
                print(batch)
    """,
    "only the other split is sharded": """
        def build(mode):
            if mode == "train":
                loader = DataLoader(data, shuffle=True)  # error
            else:
                loader = DataLoader(data, sampler=DistributedSampler(data))
            return loader
        model = DDP(model)
        for batch in build("train"):
            model(batch).backward()
    """,
    "steps under Accelerate": """
        from accelerate import Accelerator
        accelerator = Accelerator()
        model = accelerator.prepare(model)
        batches = iter(DataLoader(data, shuffle=True))  # warning
        for step in range(9):
            accelerator.backward(model(next(batches)))
    """,
    "a parsed Trainer beside one that tests": """
        import pytorch_lightning as pl
        class Leaves(pl.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(data, shuffle=True)  # warning
        trainer = pl.Trainer.from_argparse_args(args, replace_sampler_ddp=False)
        trainer.fit(model, Leaves.from_argparse_args(args))
        pl.Trainer().test(model)
    """,
    "a sampler whose helper saves on one rank": """
        def save_on_first(rows):
            if dist.get_rank() == 0:
                torch.save(rows, "groups.pt")
        class Groups(Sampler):
            def __init__(self, rows):
                self.rows = rows
                save_on_first(rows)
            def __iter__(self):
                return iter(torch.randperm(len(self.rows)).tolist())
        model = DDP(model)
        loader = DataLoader(TensorDataset(x), sampler=Groups(x))  # error
        for batch in loader:
            model(batch).backward()
    """,
    "Lightning adds no sampler, and the own one is behind an option": """
        import lightning as L
        from elsewhere import DistributedSamplerWrapper
        class Data(L.LightningDataModule):
            def __init__(self, weights):
                self.weights = weights
            def train_dataloader(self):
                sampler = DistributedSamplerWrapper(self.weights) if self.weights.enable else None
                return DataLoader(self.rows, shuffle=sampler is None, sampler=sampler)  # warning
        class ByLength(L.LightningDataModule):
            def train_dataloader(self):
                sampler = DistributedSamplerWrapper(self.rows) if self.options.buckets else None
                return DataLoader(self.rows, shuffle=sampler is None, sampler=sampler)
        trainer = L.Trainer(strategy="ddp", use_distributed_sampler=False)
        trainer.fit(model, Data(weights))
        trainer.fit(model, ByLength())
        # file: run.yaml
        buckets: true
    """,
    "a data module that only lends its dataset to another": """
        import lightning as L
        class Part(L.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(self.rows, shuffle=True)
        class Whole(L.LightningDataModule):
            def __init__(self):
                self.rows = Part().rows
            def train_dataloader(self):
                return DataLoader(self.rows, sampler=DistributedSampler(self.rows))
        trainer = L.Trainer(strategy="ddp", use_distributed_sampler=False)
        trainer.fit(model, datamodule=Whole())
    """,
    "replaced on the branch for several GPUs": """
        loader = DataLoader(data, shuffle=True)
        if len(args.gpu_ids) > 1:
            loader = DataLoader(data, sampler=DistributedSampler(data))
        if torch.cuda.device_count() > 1:
            model = DDP(model)
        for batch in loader:
            model(batch).backward()
    """,
    "a builder that picks the loader by a setting": TRAIN
    + """
        def build(args):
            if args.small:
                return DataLoader(data, shuffle=True)  # warning
            return elsewhere()
        def build_always():
            return DataLoader(data, shuffle=True)  # error
        def first(args):
            train(DDP(net), build(args))
        def second():
            train(DDP(net), build_always())
    """,
    "a dataset that draws its own samples": """
        from clips import Clips
        torch.manual_seed(7 + dist.get_rank())
        model, size = DDP(net), dist.get_world_size()
        loader = DataLoader(Clips(), 8)  # advice
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
        # file: alike.py
        from clips import Clips
        torch.manual_seed(7)
        model = DDP(net)
        for batch in DataLoader(Clips(), 8):  # error
            model(batch).backward()
        # file: clips.py
        class Clips(Dataset):
            def __getitem__(self, index):
                return self.clips[np.random.randint(len(self.clips))]
    """,
}
CASES["data split by the rank that spawn passes"] = (
    CASES["data split by rank"] + "    torch.multiprocessing.spawn(main, (2,))\n"
)


def test_case(workspace, case):
    workspace.verify("DPL401", case)


def test_a_declared_wrapper_splits_the_data(workspace):
    case = """
        from inhouse import mine
        model = DDP(net)
        for batch in DataLoader(mine(data), shuffle=True):  # error
            model(batch).backward()
    """
    workspace.verify("DPL401", case)
    workspace.write("pyproject.toml", '[tool.dplint]\nsharding-wrappers = ["inhouse.mine"]\n')
    workspace.verify("DPL401", case.replace("  # error", ""))
