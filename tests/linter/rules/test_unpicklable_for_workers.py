CASES = {
    "other ways to spawn": """
        import torch.multiprocessing as mp
        def by_context():
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # error
        def by_launcher(rank):
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # error
        def forked(rank):
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # advice
        def join(rank, work):
            work(rank)
        def launch(work):
            mp.start_processes(join, args=(work,), nprocs=2)
        if __name__ == "__main__":
            mp.get_context("spawn").Process(target=by_context).start()
            launch(by_launcher)
            mp.start_processes(forked, nprocs=2, start_method="fork")
    """,
    "Lightning spawns, and a branch keeps a lambda": """
        import lightning as L
        class Kept(Dataset):
            def __init__(self, is_raw):
                if is_raw:
                    self.parse = lambda row: row
                else:
                    self.parse = float
        class Data(L.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(Kept(args.raw), num_workers=2)  # error
        if __name__ == "__main__":
            L.Trainer(strategy="ddp_spawn").fit(model, Data())
    """,
    "advice where the platform decides": """
        from torchvision import datasets, transforms
        def load():
            def start(worker_id):
                pass
            DataLoader(data, num_workers=2, worker_init_fn=start)  # advice
            scale = transforms.Compose([transforms.Lambda(lambda x: x / 255)])
            DataLoader(datasets.MNIST(".", transform=scale), num_workers=2)  # advice
            class Local(Dataset):
                pass
            DataLoader(Local(), num_workers=args.workers)  # advice
    """,
    "kept by the dataset": """
        class Kept(Dataset):
            def __init__(self):
                self.parse = lambda row: row
        class Used(Dataset):
            def __init__(self, key):
                self.rows = sorted(rows, key=key)
        class Dropped(Kept):
            def __getstate__(self):
                return {}
        DataLoader(Kept(), num_workers=2)  # advice
        DataLoader(Used(lambda row: row), num_workers=2)
        DataLoader(Dropped(), num_workers=2)
    """,
    "spawn is chosen": """
        def load(workers):
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # error
            DataLoader(data, num_workers=workers, collate_fn=lambda batch: batch)  # warning
        if __name__ == "__main__":
            torch.multiprocessing.set_start_method("spawn")
            load(args.workers)
    """,
    "inside a spawned process": """
        def train(rank):
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # error
        if __name__ == "__main__":
            torch.multiprocessing.spawn(train, nprocs=2)
    """,
    "spawned from another file": """
        from learner import train
        if __name__ == "__main__":
            torch.multiprocessing.spawn(train, nprocs=2)
        # file: learner.py
        def load(data):
            return DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # error
        def alone():
            load([1])
        def train(rank):
            load([2])
        def inspect():
            DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # advice
    """,
    "fork, no workers, and what can be pickled": """
        from functools import partial
        def pad(batch, value):
            return batch
        DataLoader(data, num_workers=2, collate_fn=lambda b: b, multiprocessing_context="fork")
        DataLoader(data, num_workers=0, collate_fn=lambda batch: batch)
        DataLoader(data, num_workers=2, collate_fn=partial(pad, value=0))
    """,
    "no guard": """
        for batch in DataLoader(data, num_workers=2):  # advice
            pass
    """,
    "a guard": """
        loader = DataLoader(data, num_workers=2)
        if __name__ == "__main__":
            for batch in loader:
                pass
    """,
    "workers that only a dict names": """
        torch.multiprocessing.set_start_method("spawn")
        options = {"num_workers": 4, "worker_init_fn": lambda worker: None}  # error
        DataLoader(data, **options)
    """,
    "a loader that only one option builds": """
        if __name__ == "__main__":
            torch.multiprocessing.set_start_method("spawn")
            if args.dataset == "depth":
                DataLoader(data, num_workers=1, collate_fn=lambda rows: rows)  # warning
    """,
    "ranks that are only rehearsed on the CPU": """
        import lightning
        loader = DataLoader(data, num_workers=2, collate_fn=lambda batch: batch)  # advice
        lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp_spawn").fit(model, loader)
    """,
    "a context for the workers, in a typed dict": """
        from typing import TypedDict
        class Options(TypedDict):
            num_workers: int
        options = Options(
            num_workers=args.workers,
            worker_init_fn=lambda _: None,  # warning
            multiprocessing_context="forkserver" if args.workers > 0 else None,
        )
        DataLoader(data, **options)
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL207", case)


def test_a_required_python_that_does_not_fork(workspace):
    workspace.write("pyproject.toml", '[project]\nrequires-python = ">=3.14"\n')
    workspace.verify("DPL207", "DataLoader(data, num_workers=2, collate_fn=lambda b: b)  # warning")
