def stream(body):
    lines = "".join(f"        {line.strip()}\n" for line in body.strip().split("\n"))
    return (
        "from dplint_runtime import shard\n"
        "class Rows(IterableDataset):\n"
        "    def __iter__(self):\n"
        "        info = torch.utils.data.get_worker_info()\n"
        "        worker, workers = info.id, info.num_workers\n" + lines.replace("> ", "    ")
    )


CASES = {
    "an endless stream that takes its share once": stream("""
        random.shuffle(self.rows)  # warning
        share = self.rows[worker::workers]
        while True:
        > yield from share
    """),
    "an endless stream that takes a new share each time": stream("""
        while True:
        > random.shuffle(self.rows)
        > yield from self.rows[worker::workers]
    """),
    "a slice": stream("""
        random.shuffle(self.rows)  # error
        yield from self.rows[worker::workers]
    """)
    + "DataLoader(Rows(), num_workers=2)",
    "a permutation and a range": stream("""
        order = torch.randperm(100)  # warning
        size = 100 // workers
        for position in range(worker * size, worker * size + size):
        > yield self.rows[order[position]]
    """),
    "taking turns": stream("""
        rows = np.random.default_rng().permutation(self.rows)  # warning
        for position, row in enumerate(rows):
        > if position % workers == worker:
        > > yield row
    """),
    "seeded by worker": stream("""
        rng = random.Random(self.seed + worker)
        rng.shuffle(self.rows)  # warning
        return itertools.islice(self.rows, worker, None, workers)
    """),
    "the runtime's shard": stream("""
        np.random.shuffle(self.rows)  # warning
        return shard(self.rows)
    """),
    "in another method": """
        class Rows(IterableDataset):
            def reset(self):
                random.shuffle(self.rows)  # warning
            def __iter__(self):
                self.reset()
                info = torch.utils.data.get_worker_info()
                yield from np.array_split(self.rows, info.num_workers)[info.id]
    """,
    "split first": stream("""
        rows = self.rows[worker::workers]
        random.shuffle(rows)
        yield from rows
    """),
    "a shared seed": stream("""
        random.Random(self.seed + self.epoch).shuffle(self.rows)
        yield from self.rows[worker::workers]
    """),
    "a shared global seed": stream("""
        np.random.seed(self.epoch)
        np.random.shuffle(self.rows)
        yield from self.rows[worker::workers]
    """),
    "the base seed": stream("""
        generator = torch.Generator()
        generator.manual_seed(info.seed - info.id)
        yield from torch.randperm(100, generator=generator)[worker::workers]
    """),
    "split by a key": stream("""
        random.shuffle(self.rows)
        for row in self.rows:
        > if row % workers == worker:
        > > yield row
    """),
    "one worker": stream("""
        random.shuffle(self.rows)
        yield from self.rows[worker::workers]
    """)
    + "DataLoader(Rows(), num_workers=1)",
    "shuffled for training and split for testing": stream("""
        if self.stage in ("train", "val"):
        > random.shuffle(self.rows)
        if self.stage == "test":
        > self.rows = self.rows[worker::workers]
        yield from self.rows
    """),
    "each worker picks its own few": stream("""
        yield from torch.randperm(100)[: 100 // workers]
    """),
    "a batch whose size depends on the workers": stream("""
        batch = np.random.permutation(self.size // workers)
        for position in range(len(batch)):
        > yield batch[position]
    """),
    "one stage shuffles and another splits": """
        class Chunks(IterableDataset):
            def __iter__(self):
                if self.stage in ("train", "val"):
                    random.shuffle(self.chunks)
                info = torch.utils.data.get_worker_info()
                chunks = self.chunks
                if self.stage == "test" and info is not None:
                    chunks = chunks[info.id :: info.num_workers]
                yield from chunks
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL303", case)
