def stream(length, body="yield from self.episode()", mark="", use=None):
    return f"""
        import lightning
        class Stream(IterableDataset):
            def __len__(self):
                return {length}  {mark}
            def __iter__(self):
                {body}
        {"lightning.Trainer().fit(module, DataLoader(Stream()))" if use is None else use}
    """


CASES = {
    "maxsize": stream("sys.maxsize", mark="# error"),
    "power of ten": stream("10**9", mark="# error"),
    "float": stream("int(1e12)", mark="# error"),
    "a million for ten steps": stream("1_000_000", "for i in range(10): yield i", "# error"),
    "no loader in sight": stream("2**31 - 1", mark="# warning", use=""),
    "a real size": stream("1281167"),
    "a million rows in a file": stream("1_000_000", "yield from open(self.path)"),
    "measured": stream("len(self.rows)"),
    "endless": stream("10**9", "while True: yield 1"),
    "endless by count": stream("10**9", "for i in itertools.count(): yield i"),
    "counts to its length": stream("10**9", "for i in range(len(self)): yield i"),
    "counts to the same constant": stream("10**9", "for i in range(10**9): yield i"),
    "plain loop": stream("10**9", use="for batch in DataLoader(Stream()): pass"),
    "no lightning": stream("10**9", use="").replace("import lightning", ""),
    "constant from the caller, in a data module": """
        class Stream(IterableDataset):
            def __init__(self, length):
                self.length = length
            def __len__(self):
                return self.length  # error
            def __iter__(self):
                while not self.done:
                    yield self.step()
        # file: module.py
        import pytorch_lightning as pl
        from main import Stream
        HUGE = 10**10
        class Module(pl.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(Stream(HUGE), batch_size=None)
    """,
    "map-style": """
        import lightning
        class Noise(Dataset):
            def __len__(self):
                return 10**9
            def __getitem__(self, index):
                return torch.randn(1)
    """,
    "cut by the trainer": stream(
        "10**9", use="lightning.Trainer(limit_train_batches=8).fit(module, DataLoader(Stream()))"
    ),
    "a real size above a billion": stream("2_322_161_808"),
    "endless inside a wrapper": stream("10**9", "for i in enumerate(itertools.cycle(x)): yield i"),
}


def test_case(workspace, case):
    workspace.verify("DPL503", case)
