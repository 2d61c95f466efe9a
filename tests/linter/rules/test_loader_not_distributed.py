TRAIN = """
        def train(model, loader):
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
"""
CASES = {
    "plain loaders and samplers": TRAIN
    + """
        model = DDP(net)
        train(model, DataLoader(data, shuffle=True))  # error
        train(model, DataLoader(TensorDataset(x)))  # error
        train(model, DataLoader(data, sampler=WeightedRandomSampler(weights, 8)))  # error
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
    "ranks seeded apart": TRAIN
    + """
        torch.manual_seed(7 + dist.get_rank())
        train(DDP(net), DataLoader(data, shuffle=True))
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
}


def test_case(workspace, case):
    workspace.verify("DPL401", case)
