CASES = {
    "samplers": """
        from accelerate import Accelerator
        from ignite.distributed import auto_dataloader
        class Strided(Sampler):
            def __init__(self, rank, world_size):
                self.rank, self.world_size = rank, world_size
            def __iter__(self):
                return iter(self.order[self.rank :: self.world_size])
        accelerator = Accelerator()
        a = DataLoader(data, sampler=DistributedSampler(data))
        b = DataLoader(data, batch_sampler=BatchSampler(DistributedSampler(data), 4, False))
        c = DataLoader(data, sampler=Strided(dist.get_rank(), dist.get_world_size()))
        model, a = accelerator.prepare(model, a)  # error
        b = accelerator.prepare_data_loader(b)  # error
        c = accelerator.prepare(c)  # warning
        d = accelerator.prepare(auto_dataloader(data))  # error
        accelerator.prepare(DataLoader(data, sampler=Strided(0, 1)))
        accelerator.prepare(DataLoader(data, sampler=DistributedSampler(data, 1, 0)))
        accelerator.prepare(DataLoader(data, shuffle=True))
    """,
    "a rank's part under a sampler that splits": """
        import datasets
        def main(path, streams):
            rank, world_size = dist.get_rank(), dist.get_world_size()
            part = Subset(data, range(rank, len(data), world_size))
            DataLoader(part, sampler=DistributedSampler(part))  # warning
            DataLoader(part, sampler=DistributedSampler(part, 1, 0))
            DataLoader(part, shuffle=True)
            table = datasets.load_from_disk(path).shard(world_size, rank)
            DataLoader(table, sampler=DistributedSampler(table))  # warning
            rows = data[rank::world_size] if streams else data
            DataLoader(rows, sampler=None if streams else DistributedSampler(rows))
    """,
    "a rank's indices or part under Lightning": """
        import lightning as L
        class Indices(L.LightningDataModule):
            def train_dataloader(self):
                own = range(self.trainer.global_rank, 100, self.trainer.world_size)
                return DataLoader(self.rows, sampler=own)  # warning
        class Part(L.LightningDataModule):
            def train_dataloader(self):
                own = self.rows[self.trainer.global_rank :: self.trainer.world_size]
                return DataLoader(own, shuffle=True)  # warning
        class Stream(L.LightningDataModule):
            def train_dataloader(self):
                own = self.files[self.trainer.global_rank :: self.trainer.world_size]
                return DataLoader(read(own))
        trainer = L.Trainer(devices=2)
        trainer.fit(model, Indices()), trainer.fit(model, Part()), trainer.fit(model, Stream())
    """,
    "the runtime's loader, which Accelerate leaves as it is": """
        import ignite.distributed as idist
        from accelerate import Accelerator
        from dplint_runtime import auto_dataloader, shard
        class Lines(IterableDataset):
            def __iter__(self):
                yield from shard(self.lines)
        accelerator = Accelerator()
        model, a = accelerator.prepare(model, auto_dataloader(data))
        b = accelerator.prepare_data_loader(auto_dataloader(data, shuffle=True))
        c = accelerator.prepare(auto_dataloader(data, sampler=DistributedSampler(data)))
        d = accelerator.prepare(auto_dataloader(Lines()))
        e = accelerator.prepare(DataLoader(Lines()))  # warning
        f = accelerator.prepare(idist.auto_dataloader(data))  # error
    """,
    "from a factory, inside a Trainer": """
        from transformers import Trainer
        from build import build
        class Mine(Trainer):
            def get_train_dataloader(self):
                return self.accelerator.prepare(build(self.args.world_size > 1))  # warning
        # file: build.py
        def build(distributed):
            return DataLoader(data, sampler=DistributedSampler(data) if distributed else None)
    """,
    "data that is split by rank": """
        from datasets.distributed import split_dataset_by_node
        class ByRank(IterableDataset):
            def __iter__(self):
                for i, row in enumerate(self.rows):
                    if i % dist.get_world_size() == dist.get_rank():
                        yield row
        class ByWorker(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                random.seed(dist.get_rank())
                return iter(self.rows[info.id :: info.num_workers])
        def run(accelerator, rows):
            rank, size = accelerator.process_index, accelerator.num_processes
            accelerator.prepare(DataLoader(ByRank()))  # warning
            accelerator.prepare(DataLoader(split_dataset_by_node(rows, rank, size)))  # warning
            accelerator.prepare(DataLoader(Files(rows[rank::size])))  # warning
            accelerator.prepare(DataLoader(ByWorker()))
            accelerator.prepare(DataLoader(Files(rows, seed=rank)))
    """,
    "the sampler's loader is not prepared": """
        def run(accelerator, args):
            sampler = None if args.accelerate else DistributedSampler(data)
            loader = DataLoader(data, sampler=sampler)
            if args.accelerate:
                loader = accelerator.prepare(loader)
            own = DataLoader(data, sampler=DistributedSampler(data))
            accelerator.prepare(model, optimizer)
            pipeline.prepare(own)
    """,
    "the second split is taken out": """
        def run(accelerator):
            loader = accelerator.prepare(DataLoader(data, sampler=DistributedSampler(data)))
            loader.batch_sampler.num_processes = 1
    """,
    "Fabric and Ray Train look at the sampler": """
        from lightning import Fabric
        from ray.train.torch import prepare_data_loader
        class Strided(Sampler):
            def __iter__(self):
                return iter(self.order[dist.get_rank() :: dist.get_world_size()])
        stock = DataLoader(data, sampler=DistributedSampler(data))
        own = DataLoader(data, sampler=Strided())
        Fabric().setup_dataloaders(stock)
        Fabric().setup_dataloaders(own)  # warning
        Fabric().setup_dataloaders(own, use_distributed_sampler=False)
        prepare_data_loader(stock), prepare_data_loader(own)
    """,
    "prepared only where there is no sampler": """
        sampler = DistributedSampler(data) if args.by_hand else None
        loader = DataLoader(data, sampler=sampler)
        if sampler is None:
            loader = accelerator.prepare(loader)
    """,
    "a strided subset": """
        share = range(accelerator.process_index, len(data), accelerator.num_processes)
        accelerator.prepare(DataLoader(Subset(data, share)))  # warning
        accelerator.prepare(DataLoader(Subset(data, range(0, len(data), 10))))
    """,
    "Lightning looks at the sampler too": """
        import lightning as L
        from timm.data.distributed_sampler import RepeatAugSampler
        class Strided(Sampler):
            def __iter__(self):
                return iter(self.order[dist.get_rank() :: dist.get_world_size()])
        L.Trainer(devices=2).fit(model, DataLoader(data, sampler=Strided()))  # warning
        L.Trainer(devices=2).fit(model, DataLoader(data, sampler=RepeatAugSampler(data)))  # warning
        L.Trainer(devices=2).fit(model, DataLoader(data, sampler=DistributedSampler(data)))
        L.Trainer(use_distributed_sampler=False).fit(model, DataLoader(data, sampler=Strided()))
        L.Trainer(**settings).fit(model, DataLoader(data, sampler=Strided()))
        L.Trainer(devices=1).fit(model, DataLoader(data, sampler=Strided()))
    """,
    "the sampler inside a batch sampler is replaced": """
        from lightning import Fabric
        class Pairs(BatchSampler):
            pass
        pairs = Pairs(DistributedSampler(data), 2, False)
        Fabric().setup_dataloaders(DataLoader(data, batch_sampler=pairs))
    """,
    "libraries' streams": """
        import streaming, webdataset as wds
        from accelerate import Accelerator
        shards = wds.WebDataset(urls, nodesplitter=wds.split_by_node)
        Accelerator().prepare(wds.WebLoader(shards))
        Accelerator().prepare(DataLoader(shards))  # warning
        Accelerator().prepare(DataLoader(streaming.StreamingDataset(local="rows")))  # warning
    """,
    "prepared in its place in a dict": """
        from accelerate import Accelerator
        loaders = {"train": DataLoader(data, sampler=DistributedSampler(data))}
        loaders["train"] = Accelerator().prepare(loaders["train"])  # error
    """,
    "every config gives one GPU": """
        from accelerate import Accelerator
        def train(cfg):
            sampler = DistributedSampler(data) if cfg.NUM_GPUS > 1 else None
            loader = DataLoader(data, sampler=sampler)
            Accelerator().prepare(loader)  # advice
        # file: configs/usual.yaml
        NUM_GPUS: 1
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL404", case)
