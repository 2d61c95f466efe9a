def agent(play, loader="DataLoader(Source(self.play))", mark="", setup="pass"):
    body = "\n".join(" " * 16 + line for line in play.split("\n"))
    return f"""
        import pytorch_lightning as pl
        from tools import Actor, Source
        class Agent(pl.LightningModule):
            def __init__(self):
                self.net = nn.Linear(1, 1)
                self.actor = Actor(self.net)
                {setup}
            def forward(self, x):
                return self.net(x)
            def play(self):
{body}
            def train_dataloader(self):
                return {loader}  {mark}
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)
        # file: tools.py
        class Source(IterableDataset):
            def __init__(self, generate):
                self.generate = generate
            def __iter__(self):
                return self.generate()
        class Actor:
            def __init__(self, brain):
                self.brain = brain
            def __call__(self, x):
                return self.brain(x).argmax()
    """


ROLLOUT = """
        class Rollout(IterableDataset):
            def __init__(self, brain):
                self.brain = brain
            def __iter__(self):
                for _ in range(100):
                    yield self.brain(observe())
        net = nn.Linear(1, 1)
        optimizer = torch.optim.Adam(net.parameters())
"""
CASES = {
    "bound generator in a generic wrapper": agent("while True:\n  yield self(1)", mark="# error"),
    "through an object that holds the network": agent(
        "while True:\n  action = self.actor(1)\n  for i in range(4):\n    yield action",
        mark="# error",
    ),
    "bare generator": agent("while True:\n  yield self.net(1)", "self.play()", "# error"),
    "actions sampled from the policy": agent(
        "while True:\n  choices = self.net(1)\n  yield choices.sample()", mark="# error"
    ),
    "replay buffer": agent(
        "while True:\n  self.past.append(self.actor(1))\n  yield self.past.sample(8)"
    ),
    "one rollout per epoch": agent("steps = [self(i) for i in range(8)]\nyield from steps"),
    "yield in the last round only": agent(
        "for i in range(self.n):\n  self.steps.append(self(i))\n  last = i == (self.n - 1)\n"
        "  if last:\n    yield from self.steps"
    ),
    "frozen part": agent(
        "while True:\n  yield self.teacher(1)",
        setup="self.teacher = nn.Linear(1, 1); self.teacher.requires_grad_(False)",
    ),
    "copy of the network": agent(
        "while True:\n  yield self.target(1)", setup="self.target = copy.deepcopy(self.net)"
    ),
    "no model in the stream": agent("while True:\n  yield self.env.step(1)"),
    "workers": ROLLOUT
    + """
        DataLoader(Rollout(net), num_workers=1)  # error
        DataLoader(Rollout(net), num_workers=args.workers)  # warning
        DataLoader(Rollout(nn.Linear(1, 1)), num_workers=1)
        for batch in DataLoader(Rollout(net)):
            optimizer.step()
    """,
    "accelerate": ROLLOUT
    + """
        from accelerate import Accelerator
        loader = DataLoader(Rollout(net))  # error
        net, loader = Accelerator().prepare(net, loader)
    """,
    "lightning's fit, with and without a length": ROLLOUT
    + """
        import lightning
        from dplint_runtime import NoPrefetchFetcher
        class Sized(Rollout):
            def __len__(self):
                return 100
        trainer = lightning.Trainer()
        trainer.fit(module, DataLoader(Rollout(net)))  # error
        trainer.fit(module, Rollout(net))  # error
        trainer.fit(module, DataLoader(Sized(net)))
        trainer.fit(module, NoPrefetchFetcher(DataLoader(Rollout(net)), steps=100))
        lightning.Fabric().setup_dataloaders(DataLoader(Rollout(net)))
    """,
    "stream that is given the lightning module": """
        import lightning as L
        class Games(IterableDataset):
            def __init__(self, owner):
                self.owner = owner
            def __iter__(self):
                return self
            def __next__(self):
                return self.owner.head(observe())
        class Agent(L.LightningModule):
            def __init__(self):
                self.head = build_head()
            def train_dataloader(self):
                return DataLoader(Games(self))  # error
            def configure_optimizers(self):
                return torch.optim.Adam(self.head.parameters())
    """,
    "a number of batches for each epoch": ROLLOUT
    + """
        import lightning
        lightning.Trainer(limit_train_batches=8).fit(module, DataLoader(Rollout(net)))
    """,
    "layer with no weights": agent(
        "for row in self.rows:\n  yield self.pool(row)", setup="self.pool = nn.AvgPool2d(2)"
    ),
    "generator expression": ROLLOUT
    + """
        class Lazy(Rollout):
            def __iter__(self):
                return (self.brain(state) for state in states)
        DataLoader(Lazy(net), num_workers=1)  # error
    """,
    "the policy and the optimizer are in a subclass": """
        import lightning
        from pl_bolts.datamodules import ExperienceSourceDataset
        class Base(lightning.LightningModule):
            def play(self):
                while True:
                    yield self.choose(observe())
            def build(self):
                return DataLoader(ExperienceSourceDataset(self.play))  # error
            def train_dataloader(self):
                return self.build()
        class Bare(Base):
            def train_dataloader(self):
                return self.play()  # error
        class Scripted(lightning.LightningModule):
            def play(self):
                while True:
                    yield self.choose(observe())
            def train_dataloader(self):
                return self.play()
        # file: heirs.py
        from main import Bare, Base, Scripted
        class Head:
            def __init__(self):
                self.head = nn.Linear(1, 1)
            def choose(self, state):
                return self.head(state)
            def configure_optimizers(self):
                return self.make(params=self.head.parameters())
        class First(Head, Base): pass
        class Second(Head, Bare): pass
        class Third(Scripted):
            def choose(self, state):
                return 0
    """,
    "the generator itself is in a subclass": """
        import lightning
        class Calling(IterableDataset):
            def __init__(self, generate, **options):
                self.generate, self.options = generate, options
            def __iter__(self):
                return self.generate(**self.options)
        class Base(lightning.LightningModule):
            def __init__(self):
                self.head = nn.Linear(1, 1)
            def episode(self):
                return [self.head(observe()) for _ in range(8)]
            def build(self, **options):
                return DataLoader(Calling(self.batches, **options))  # error
        class Heir(Base):
            def batches(self, count):
                for _ in range(count):
                    yield from self.episode()
            def train_dataloader(self):
                return self.build(count=4)
    """,
    "a module with no optimizer in sight calls itself": """
        import lightning
        class Learner(lightning.LightningModule):
            def train_dataloader(self):
                while True:
                    yield self(observe())  # error
    """,
    "a library runs the policy": agent(
        "while True:\n  yield self.env.rollout(8, policy=self.net)", mark="# warning"
    ),
    "a library's agent holds the policy": agent(
        "while True:\n  yield self.player(1)",
        mark="# warning",
        setup="import pl_bolts; self.player = pl_bolts.PolicyAgent(self.net)",
    ),
    "the network is only looked at": agent("while True:\n  print(self.net)\n  yield 1"),
    "a memory that is replaced after each rollout": agent(
        "while True:\n  self.memory = collect(self.actor(1))\n  yield self.memory.sample(8)",
        mark="# error",
    ),
    "the step takes its own batches": """
        import lightning
        class Agent(lightning.LightningModule):
            def train_dataloader(self):
                while True:
                    yield self(observe())
            def training_step(self, dataloader_iter):
                return self(next(dataloader_iter))
    """,
    "workers keep the weights that they began with": ROLLOUT
    + """
        class Games(Dataset):
            def __init__(self, brain):
                self.brain = brain
            def __getitem__(self, index):
                return self.brain(observe())
        class Once(Rollout):
            def __iter__(self):
                yield from [self.brain(state) for state in states]
        DataLoader(Games(net), num_workers=2)  # warning
        DataLoader(Games(net))
        DataLoader(Games(nn.Linear(1, 1)), num_workers=2)
        DataLoader(Once(net), num_workers=2, persistent_workers=True)  # warning
        DataLoader(Once(net), num_workers=2)
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL502", case)
