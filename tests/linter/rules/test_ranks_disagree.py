CASES = {
    "the rank beside a term that the ranks agree on": """
        sampler = DistributedSampler(data)
        def fit(steps, size):
            for step in range(steps):
                sampler.set_epoch(step // size + 1000 * dist.get_rank())  # warning
                sampler.set_epoch(step // size + dist.get_rank() // size)
        def resume(first, last):
            for epoch in range(last - first):
                own = epoch * 100 + dist.get_rank()
                sampler.set_epoch(own)  # warning
        def count():
            for epoch in range(1, 9):
                sampler.set_epoch(epoch + dist.get_rank() - 1)  # warning
        def agree(seed):
            own = seed + dist.get_rank()
            for epoch in range(9):
                sampler.set_epoch(own - dist.get_rank() + epoch)
    """,
    "a list that each rank shuffles in its own way, and then slices": """
        class Files(IterableDataset):
            def __init__(self, paths, rank, ranks):
                self.paths, self.rank, self.ranks = paths, rank, ranks
            def __iter__(self):
                yield from self.paths[self.rank :: self.ranks]
        def stream(rank, ranks):
            paths = sorted(os.listdir("data"))
            random.seed(7 + rank)
            random.shuffle(paths)  # warning
            return Files(paths, rank, ranks)
        def share(paths, rank, ranks):
            random.Random(rank).shuffle(paths)  # warning
            return paths[rank::ranks]
    """,
    "a list that the ranks shuffle alike, after the slice or for no slice": """
        def alike(paths, rank, ranks):
            random.seed(rank)
            random.seed(7)
            random.shuffle(paths)
            return paths[rank::ranks]
        def after(paths, rank, ranks):
            paths = paths[rank::ranks]
            random.Random(rank).shuffle(paths)
            return paths
        def whole(paths, rank):
            random.Random(rank).shuffle(paths)
            return paths[10:]
        def sent(paths, rank, ranks):
            random.Random(rank).shuffle(paths)
            dist.broadcast_object_list(paths)
            return paths[rank::ranks]
    """,
    "a seed in a variable, unless it is sent to all": """
        import time
        def own():
            seed = int(time.time())
            return DistributedSampler(data, seed=seed)  # warning
        def sent():
            seed = torch.tensor(int(time.time()))
            dist.broadcast(seed, 0)
            return DistributedSampler(data, seed=seed)
    """,
    "torch's own seed, after it has taken the rank": """
        def main():
            torch.manual_seed(7 + dist.get_rank())
            DistributedSampler(data, seed=torch.initial_seed() - dist.get_rank())
            return DistributedSampler(data, seed=torch.initial_seed())  # warning
    """,
    "an epoch that takes the rank": """
        shuffled, plain = DistributedSampler(data), DistributedSampler(data, shuffle=False)
        for epoch in range(3):
            shuffled.set_epoch(epoch + dist.get_rank())  # warning
            plain.set_epoch(epoch + dist.get_rank())
            data.set_epoch(epoch + dist.get_rank())
    """,
    "rank 0 for every process": """
        DistributedSampler(data, num_replicas=dist.get_world_size(), rank=0)  # warning
        DistributedSampler(data, num_replicas=1, rank=0)
        def forgotten(world_size, rank=0):
            return DistributedSampler(data, world_size, rank)  # warning
        def alone(world_size=1, rank=0):
            return DistributedSampler(data, world_size, rank)
        forgotten(dist.get_world_size())
        alone(), alone(dist.get_world_size(), dist.get_rank())
    """,
    "scikit-learn's split": """
        from sklearn.model_selection import train_test_split
        model = DDP(model)
        train_test_split(rows, random_state=7 + dist.get_rank())  # warning
        train_test_split(rows, random_state=7)
        train_test_split(rows[dist.get_rank() :: 4], random_state=dist.get_rank())
    """,
    "a seed that each rank picks": """
        import time
        random.seed(dist.get_rank())
        np.random.seed(0)
        DistributedSampler(data, seed=int(time.time()))  # warning
        DistributedSampler(data, seed=random.randrange(100))  # warning
        DistributedSampler(data, seed=np.random.randint(100))
        DistributedSampler(data, seed=broadcast(int(time.time())))
    """,
    "Fabric's own method seeds by rank": """
        import lightning as L
        fabric = L.Fabric(devices=4)
        fabric.seed_everything(1 + fabric.global_rank)
        first, second = random_split(data, [9, 1])  # warning
        model, optimizer = fabric.setup(net, optimizer)
    """,
    "seeded by rank": """
        def order(data, seed):
            return DistributedSampler(data, seed=seed)  # error
        seed = args.seed + dist.get_rank()
        order(data, seed)
        DistributedSampler(data, seed=rank, shuffle=args.shuffle)  # warning
    """,
    "one seed": """
        DistributedSampler(data, rank=rank, seed=args.seed)
        DistributedSampler(data, seed=args.seed * world_size)
        DistributedSampler(data, seed=rank, shuffle=False)
        DistributedSampler(data, seed=broadcast(rank + 5))
    """,
    "the local rank": """
        here = int(os.environ["LOCAL_RANK"])
        DistributedSampler(data, num_replicas=dist.get_world_size(), rank=here)  # warning
        DistributedSampler(data, num_replicas=torch.cuda.device_count(), rank=here)
        DistributedSampler(data, rank=args.node * args.gpus + here)
        DistributedSampler(data, rank=int(os.environ["RANK"]))
    """,
    "a job for one node": """
        dist.init_process_group("nccl", rank=args.local_rank, world_size=4)
        DistributedSampler(data, num_replicas=4, rank=args.local_rank)
    """,
    "an unseeded split": """
        def main():
            train, held_out = random_split(data, [0.8, 0.2])  # error
            model = DDP(Net())
        main()
    """,
    "a split after one global seed": """
        def seed_all(seed):
            torch.manual_seed(seed)
        def split():
            return random_split(data, [0.8, 0.2])
        seed_all(args.seed)
        split()
        model = DDP(Net())
    """,
    "a split after a seed by rank": """
        torch.manual_seed(args.seed + dist.get_rank())
        random_split(data, [0.8, 0.2])  # warning
        random_split(data, [0.8, 0.2], generator=torch.Generator().manual_seed(rank))  # error
        random_split(data, [0.8, 0.2], generator=torch.Generator().manual_seed(0))
        model = DDP(Net())
    """,
    "a split in one process": """
        random_split(data, [0.8, 0.2])
    """,
    "a split under Lightning": """
        import lightning as L
        class Data(L.LightningDataModule):
            def setup(self, stage):
                self.train, self.val = random_split(self.rows, [0.8, 0.2])  # error
        L.Trainer(devices=2).fit(model, Data())
    """,
    "ranks that Lightning spawns share what was made before": """
        import lightning as L
        class Data(L.LightningDataModule):
            def __init__(self):
                self.early = random_split(rows, [0.8, 0.2])
            def setup(self, stage):
                self.late = random_split(rows, [0.8, 0.2])  # error
        random_split(data, [0.8, 0.2])
        L.Trainer(devices=2, strategy="ddp_spawn").fit(model, Data())
    """,
    "an unseeded split under Accelerate": """
        from accelerate import Accelerator
        random_split(data, [0.8, 0.2])  # warning
        Accelerator().prepare(model)
    """,
    "seeded splits under Accelerate": """
        from accelerate import Accelerator
        from accelerate.utils import set_seed
        def apart():
            set_seed(0, device_specific=True)
            random_split(data, [0.8, 0.2])  # warning
            Accelerator().prepare(model)
        def alike():
            set_seed(0)
            random_split(data, [0.8, 0.2])
            Accelerator().prepare(model)
    """,
    "the rank that `spawn` gives, and another library's positions": """
        from mmengine.dataset import DefaultSampler
        def work(index):
            DistributedSampler(data, seed=index)  # error
            DefaultSampler(data, True, index)  # error
            DefaultSampler(data, False, index)
        torch.multiprocessing.spawn(work, nprocs=2)
    """,
    "a GPU picked by the global rank": """
        torch.cuda.set_device(dist.get_rank())
        DistributedSampler(data, rank=int(os.environ["LOCAL_RANK"]))
    """,
    "DDP on the GPU of the global rank": """
        DDP(model, device_ids=[dist.get_rank()])
        DistributedSampler(data, rank=int(os.environ["LOCAL_RANK"]))
    """,
    "the local rank with no word of several machines": """
        DistributedSampler(data, rank=int(os.environ["LOCAL_RANK"]))  # advice
    """,
    "a sampler that cuts a permutation of its own": """
        class Apart(Sampler):
            def __iter__(self):
                generator = torch.Generator()
                generator.manual_seed(self.epoch + dist.get_rank())
                order = torch.randperm(self.size, generator=generator).tolist()  # warning
                return iter(order[dist.get_rank() :: self.replicas])
        class Alike(Sampler):
            def __iter__(self):
                generator = torch.Generator()
                generator.manual_seed(self.epoch)
                order = torch.randperm(self.size, generator=generator).tolist()
                return iter(order[dist.get_rank() :: self.replicas])
        class CutFirst(Sampler):
            def __iter__(self):
                generator = torch.Generator()
                generator.manual_seed(self.epoch + dist.get_rank())
                share = self.rows[dist.get_rank() :: self.replicas]
                return iter(share[torch.randperm(len(share), generator=generator)])
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL403", case)
