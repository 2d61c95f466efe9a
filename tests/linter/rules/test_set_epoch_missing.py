RESTARTED = """
        order = DistributedSampler(data){}
        loader = DataLoader(data, sampler=order)
        done = 0
        order.set_epoch(done)
        batches = iter(loader)
        for epoch in range(3):
            for step in range(100):
                try:
                    batch = next(batches)
                except StopIteration:
                    {}
                    batches = iter(loader)
                    batch = next(batches)
                model(batch).backward()
"""

GROUPED = """
        def build(data, group=None):
            if whole():
                sampler = DistributedSampler(data)  {0}
            elif group is not None:
                sampler = DistributedSampler(data, num_replicas=group)  {1}
            return DataLoader(data, sampler=sampler), sampler
        def pick(name, group=None):
            builders = {{"a": outer}}
            return builders[name](data, group=group)
        def outer(data, group=None):
            loader, sampler = build(data, group=group)
            return {{"train": {{"loader": loader, "sampler": sampler}}}}
        def train(name):
            made = pick(name)
            loader, sampler = made["train"]["loader"], made["train"]["sampler"]
            for epoch in range(3):
                {2}
                for batch in loader:
                    model(batch).backward()
"""

CASES = {
    "a sampler that the loop's caller rules out": GROUPED.format(
        "", "", "sampler.set_epoch(epoch)"
    ),
    "neither of the two samplers is told": GROUPED.format("# error", "# error", "print()"),
    "a count of passes that stands still": RESTARTED.format("  # warning", "order.set_epoch(done)"),
    "set only before both loops": RESTARTED.format("  # warning", "done += 1"),
    "a count of passes that goes up": RESTARTED.format("", "done += 1; order.set_epoch(done)"),
    "a number that only the constructor sets": """
        class Fitter:
            def __init__(self, saved):
                self.order = DistributedSampler(data)  # error
                self.loader = DataLoader(data, sampler=self.order)
                self.done = -1
                if saved:
                    self.restore(saved)
            def restore(self, saved):
                self.done = saved["done"]
            def one_pass(self):
                self.order.set_epoch(self.done + 1)
                for batch in self.loader:
                    model(batch).backward()
        fitter = Fitter(saved)
        for epoch in range(3):
            fitter.one_pass()
    """,
    "only the dataset is told": """
        order = DistributedSampler(data)  # error
        loader = DataLoader(data, sampler=order)
        for epoch in range(3):
            loader.dataset.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "a number that the loop sets from outside": """
        class Fitter:
            def __init__(self, saved):
                self.order = DistributedSampler(data)
                self.loader = DataLoader(data, sampler=self.order)
                self.done = -1
                if saved:
                    self.restore(saved)
            def restore(self, saved):
                self.done = saved["done"]
            def one_pass(self):
                self.order.set_epoch(self.done + 1)
                for batch in self.loader:
                    model(batch).backward()
        fitter = Fitter(saved)
        for epoch in range(3):
            fitter.one_pass()
            fitter.done = epoch
    """,
    "a number that a method sets for the constructor and the loop": """
        class Fitter:
            def __init__(self, saved):
                self.order = DistributedSampler(data)
                self.loader = DataLoader(data, sampler=self.order)
                self.done = -1
                if saved:
                    self.restore(saved)
            def restore(self, saved):
                self.done = saved["done"]
            def one_pass(self):
                self.order.set_epoch(self.done + 1)
                for batch in self.loader:
                    model(batch).backward()
        fitter = Fitter(saved)
        for epoch in range(3):
            fitter.one_pass()
            fitter.restore({"done": epoch})
    """,
    "a builder that is called by a computed name, and a setter for validation": """
        def build(data):
            train_loader = DataLoader(data, sampler=DistributedSampler(data))  # error
            return train_loader, None
        if __name__ == "__main__":
            print(next(iter(build([])[0])))
        # file: job.py
        import main
        def run(name):
            train_loader, val_sampler = vars(main)[name](data)
            for epoch in range(3):
                val_sampler.set_epoch(epoch)
                for batch in train_loader:
                    model(batch).backward()
    """,
    "a builder that is called by a computed name, with its epoch set": """
        def build(data):
            train_loader = DataLoader(data, sampler=DistributedSampler(data))
            return train_loader
        # file: job.py
        import main
        def run(name):
            train_loader = vars(main)[name](data)
            for epoch in range(3):
                train_loader.sampler.set_epoch(epoch)
                for batch in train_loader:
                    model(batch).backward()
    """,
    "shares of what another sampler draws anew for each pass": """
        class Shares(DistributedSampler):
            def __init__(self, inner):
                super().__init__(range(len(inner)))
                self.inner = inner
            def __iter__(self):
                order = list(self.inner)
                return iter([order[each] for each in super().__iter__()])
        drawn = DataLoader(data, sampler=Shares(RandomSampler(data)))
        fixed = DataLoader(data, sampler=Shares(torch.utils.data.SequentialSampler(data)))  # error
        for epoch in range(3):
            for batch in drawn:
                model(batch).backward()
            for batch in fixed:
                model(batch).backward()
    """,
    "the method is attached to one loader, and not to the other": """
        right = DataLoader(data, sampler=DistributedSampler(data))
        right.set_epoch = right.sampler.set_epoch
        wrong = DataLoader(data, sampler=DistributedSampler(data))  # error
        for epoch in range(3):
            if hasattr(right, "set_epoch"):
                right.set_epoch(epoch)
            if hasattr(wrong, "set_epoch"):
                wrong.sampler.set_epoch(epoch)
            for batch in right:
                model(batch).backward()
            for batch in wrong:
                model(batch).backward()
    """,
    "the loader is asked for the method, and not its sampler": """
        wrong = DataLoader(data, sampler=DistributedSampler(data))  # error
        right = DataLoader(data, sampler=DistributedSampler(data))
        for epoch in range(3):
            if hasattr(wrong, "set_epoch"):
                wrong.sampler.set_epoch(epoch)
            if hasattr(right.sampler, "set_epoch"):
                right.sampler.set_epoch(epoch)
            for batch in wrong:
                model(batch).backward()
            for batch in right:
                model(batch).backward()
    """,
    "an own sampler that seeds a generator and is told not to use it": """
        class Shares(Sampler):
            def __init__(self, shuffle=True):
                self.shuffle, self.epoch, self.rank = shuffle, 0, dist.get_rank()
            def __iter__(self):
                source = torch.Generator().manual_seed(self.epoch)
                order = list(range(8))
                if self.shuffle:
                    order = torch.randperm(8, generator=source).tolist()
                return iter(order[self.rank :: 2])
            def set_epoch(self, epoch):
                self.epoch = epoch
        plain = DataLoader(data, sampler=Shares(shuffle=False))
        mixed = DataLoader(data, sampler=Shares())  # warning
        for epoch in range(3):
            for batch in plain:
                model(batch).backward()
            for batch in mixed:
                model(batch).backward()
    """,
    "a list of loaders, zipped with their names": """
        loaders = []
        for part in parts:
            loaders.append(DataLoader(part, sampler=DistributedSampler(part)))  # error
        for epoch in range(3):
            for name, loader in zip(names, loaders):
                for batch in loader:
                    model(batch).backward()
    """,
    "a list of loaders that are all told the epoch": """
        loaders = [DataLoader(part, sampler=DistributedSampler(part)) for part in parts]
        for epoch in range(3):
            for i, loader in enumerate(loaders):
                loader.sampler.set_epoch(epoch)
                for batch in loader:
                    model(batch).backward()
    """,
    "epoch loop": """
        sampler = DistributedSampler(data)  # error
        loader = DataLoader(data, sampler=sampler)
        for epoch in range(3):
            for i, batch in enumerate(tqdm(loader)):
                model(batch).backward()
    """,
    "unknown shuffle": """
        sampler = DistributedSampler(data, shuffle=args.shuffle)  # warning
        for epoch in range(3):
            for batch in DataLoader(data, sampler=sampler):
                model(batch).backward()
    """,
    "the epoch that a resumed run starts with": """
        def main(args, saved):
            args.start_epoch = saved["epoch"]
            sampler = DistributedSampler(data)  # error
            loader = DataLoader(data, sampler=sampler)
            for epoch in range(args.start_epoch, 9):
                sampler.set_epoch(args.start_epoch)
                for batch in loader:
                    model(batch).backward()
    """,
    "set to zero in each stage": """
        def train(data):
            sampler = DistributedSampler(data)  # error
            loader = DataLoader(data, sampler=sampler)
            sampler.set_epoch(0)
            for epoch in range(9):
                for batch in loader:
                    model(batch).backward()
        for stage in stages:
            train(stage)
    """,
    "endless generator and a factory": """
        def order(data, shuffle):
            return DistributedSampler(data, shuffle=shuffle)  # warning
        def forever(loader):
            while True:
                yield from loader
        batches = forever(DataLoader(data, sampler=order(data, True)))
        for step in range(100):
            model(next(batches)).backward()
    """,
    "restart in a handler, class chosen by a conditional": """
        kind = RandomSampler if args.local_rank == -1 else DistributedSampler
        loader = DataLoader(data, sampler=kind(data))  # warning
        batches = iter(loader)
        for step in range(100):
            try:
                batch = next(batches)
            except StopIteration:
                batches = iter(loader)
                batch = next(batches)
            model(batch).backward()
    """,
    "ignite": """
        from ignite.engine import Engine, Events
        import ignite.distributed as idist
        trainer = Engine(step)
        trainer.run(DataLoader(data, sampler=DistributedSampler(data)), max_epochs=5)  # error
        trainer.run(idist.auto_dataloader(data, batch_size=8), max_epochs=5)  # warning
        # file: handled.py
        from ignite.engine import Engine, Events
        from ignite.contrib.engines import common
        trainer = Engine(step)
        sampler = DistributedSampler(data)
        @trainer.on(Events.EPOCH_STARTED)
        def advance(engine):
            sampler.set_epoch(engine.state.epoch)
        trainer.run(DataLoader(data, sampler=sampler), max_epochs=5)
        other = DataLoader(data, sampler=DistributedSampler(data))
        common.setup_common_training_handlers(trainer, train_sampler=other.sampler)
        trainer.run(other, max_epochs=5)
    """,
    "calls that do not help": """
        def constant():
            sampler = DistributedSampler(data)  # error
            for epoch in range(3):
                sampler.set_epoch(0)
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
        def once(start):
            sampler = DistributedSampler(data)  # error
            sampler.set_epoch(start)
            for epoch in range(start, 3):
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
        def late():
            sampler = DistributedSampler(data)  # error
            for epoch in range(3):
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
                sampler.set_epoch(epoch)
        def one_rank(rank):
            sampler = DistributedSampler(data)  # error
            for epoch in range(3):
                if rank == 0:
                    sampler.set_epoch(epoch)
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
        torch.multiprocessing.spawn(one_rank)
        def other_sampler():
            sampler = DistributedSampler(data)  # error
            other = DistributedSampler(data)
            for epoch in range(3):
                other.set_epoch(epoch)
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
    """,
    "calls that help": """
        def through_loader(args):
            loader = DataLoader(data, sampler=DistributedSampler(data))
            for epoch in range(3):
                if args.local_rank != -1:
                    loader.sampler.set_epoch(epoch)
                for batch in loader:
                    model(batch).backward()
        def through_batch_sampler():
            loader = DataLoader(data, batch_sampler=BatchSampler(DistributedSampler(data), 2, True))
            for epoch in range(3):
                loader.batch_sampler.sampler.set_epoch(epoch)
                for batch in loader:
                    model(batch).backward()
        def through_dict():
            samplers = {name: DistributedSampler(data) for name in names}
            loaders = {name: DataLoader(data, sampler=samplers[name]) for name in names}
            for epoch in range(3):
                for name, loader in loaders.items():
                    samplers[name].set_epoch(epoch)
                    for batch in loader:
                        model(batch).backward()
        def for_the_next_epoch():
            sampler = DistributedSampler(data)
            for epoch in range(3):
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
                sampler.set_epoch(epoch + 1)
        def counted():
            sampler, epoch = DistributedSampler(data), 0
            while True:
                sampler.set_epoch(epoch)
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
                epoch += 1
        def seeded_anew():
            for epoch in range(3):
                for batch in DataLoader(data, sampler=DistributedSampler(data, seed=epoch)):
                    model(batch).backward()
    """,
    "only one of two scripts makes the call": """
        def build():
            return DataLoader(data, sampler=DistributedSampler(data))  # error
        def build_other():
            return DataLoader(data, sampler=DistributedSampler(data))
        # file: forgets.py
        from main import build
        loader = build()
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
        # file: remembers.py
        from main import build, build_other
        from epochs import run
        first, second = build(), build_other()
        for epoch in range(3):
            run(first, epoch)
            run(loader=second, epoch=epoch)
        # file: epochs.py
        def run(loader, epoch):
            loader.sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "trainer class with a factory hook": """
        class Base:
            def __init__(self):
                self.loader = self.build()
            def fit(self):
                for epoch in range(3):
                    self.one_epoch()
            def one_epoch(self):
                for batch in self.loader:
                    self.model(batch).backward()
        # file: child.py
        from main import Base
        class Child(Base):
            def build(self):
                return DataLoader(data, sampler=DistributedSampler(data))  # error
    """,
    "a hook elsewhere makes the call for a runner only": """
        class Runner:
            def fit(self):
                self.loader = DataLoader(data, sampler=DistributedSampler(data))
                for epoch in range(3):
                    self.call_hook("before_epoch")
                    for batch in self.loader:
                        self.model(batch).backward()
        # file: hooks.py
        class Reshuffle:
            def before_epoch(self, runner):
                runner.loader.sampler.set_epoch(runner.epoch)
        # file: script.py
        loader = DataLoader(data, sampler=DistributedSampler(data))  # error
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "project samplers": """
        class ByEpoch(DistributedSampler):
            def __iter__(self):
                return iter(torch.randperm(8, generator=torch.Generator().manual_seed(self.epoch)))
        class Advances(DistributedSampler):
            def __iter__(self):
                self.epoch += 1
                return super().__iter__()
        class InOrder(DistributedSampler):
            def __iter__(self):
                return iter(range(self.rank, 8, self.num_replicas))
        first = DataLoader(data, sampler=ByEpoch(data))  # warning
        second = DataLoader(data, sampler=Advances(data))
        third = DataLoader(data, sampler=InOrder(data))
        for epoch in range(3):
            for batch in zip(first, second, third):
                model(batch).backward()
    """,
    "no shuffling, one pass, evaluation": """
        def ordered():
            for epoch in range(3):
                for batch in DataLoader(data, sampler=DistributedSampler(data, shuffle=False)):
                    model(batch).backward()
        def one_pass():
            for batch in DataLoader(data, sampler=DistributedSampler(data)):
                model(batch).backward()
        def chunks():
            for path in paths:
                part = load(path)
                for batch in DataLoader(part, sampler=DistributedSampler(part)):
                    model(batch).backward()
        def scores():
            loader = DataLoader(data, sampler=DistributedSampler(data))
            for epoch in range(3):
                with torch.no_grad():
                    for batch in loader:
                        model(batch)
    """,
    "frameworks that make the call": """
        import accelerate, lightning
        def train(loader):
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
        def build():
            return DataLoader(data, sampler=DistributedSampler(data))
        train(accelerate.Accelerator().prepare(build()))
        train(lightning.Fabric().setup_dataloaders(build()))
        lightning.Trainer(max_epochs=3).fit(model, build())
    """,
    "one function trains and evaluates": """
        def run(loader, optimizer=None):
            for batch in loader:
                if optimizer is not None:
                    model(batch).backward()
        held_out = DataLoader(data, sampler=DistributedSampler(data))
        for epoch in range(3):
            run(held_out)
    """,
    "other ways to be in time or not": """
        def by_attribute():
            order = DistributedSampler(data)
            for epoch in range(3):
                order.epoch = epoch
                for batch in DataLoader(data, sampler=order):
                    model(batch).backward()
        def after_a_lazy_start(workers):
            lazy = DataLoader(data, sampler=DistributedSampler(data))
            eager = DataLoader(data, sampler=DistributedSampler(data), num_workers=2)  # error
            for epoch in range(3):
                pairs = zip(lazy, eager)
                lazy.sampler.set_epoch(epoch)
                eager.sampler.set_epoch(epoch)
                for pair in pairs:
                    model(pair).backward()
        def always_the_first(start):
            loader = DataLoader(data, sampler=DistributedSampler(data))  # error
            for epoch in range(start, 3):
                loader.sampler.set_epoch(start)
                for batch in loader:
                    model(batch).backward()
        def out_of_sight():
            told = DataLoader(data, sampler=DistributedSampler(data))
            untold = DataLoader(data, sampler=DistributedSampler(data))  # warning
            for epoch in range(3):
                train_epoch(told, epoch)
                train_epoch(untold)
    """,
    "Ray Train does not make the call": """
        from ray.train.torch import prepare_data_loader
        def forgotten():
            loader = DataLoader(data, shuffle=True)
            loader = prepare_data_loader(loader)  # warning
            own = prepare_data_loader(DataLoader(data, sampler=DistributedSampler(data)))  # error
            in_order = prepare_data_loader(DataLoader(data))
            for epoch in range(3):
                for batch in zip(loader, own, in_order):
                    model(batch).backward()
        # file: told.py
        from ray.train.torch import prepare_data_loader
        loader = prepare_data_loader(DataLoader(data, shuffle=True))
        for epoch in range(3):
            if size > 1:
                loader.sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "nor do DeepSpeed and torchdata's loader": """
        from deepspeed.utils import RepeatingLoader
        from torchdata.nodes import SamplerWrapper
        from torchdata.stateful_dataloader import StatefulDataLoader
        from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler
        batches = RepeatingLoader(DataLoader(data, sampler=DistributedSampler(data)))  # error
        for step in range(100):
            model(next(batches)).backward()
        loader = StatefulDataLoader(data, sampler=StatefulDistributedSampler(data))  # error
        node = SamplerWrapper(DistributedSampler(data))
        for epoch in range(3):
            for batch in zip(loader, node):
                model(batch).backward()
    """,
    "Lightning and Fabric make the call though they add no sampler": """
        import lightning
        def build():
            return DataLoader(data, sampler=DistributedSampler(data))
        lightning.Trainer(use_distributed_sampler=False).fit(model, build())
        loader = lightning.Fabric().setup_dataloaders(build(), use_distributed_sampler=False)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a Hugging Face Trainer gets an unprepared loader": """
        from transformers import Trainer
        class Recent(Trainer):
            def get_train_dataloader(self):
                sampler = DistributedSampler(data, rank=self.accelerator.process_index)  # warning
                return DataLoader(data, sampler=sampler)
        # file: old.py
        from transformers import Trainer
        class Old(Trainer):
            def get_train_dataloader(self):
                return DataLoader(data, sampler=DistributedSampler(data))
    """,
    "the sampler is for the branch that is not prepared": """
        def batched(sampler):
            return REGISTRY[name](sampler)
        def run(accelerator):
            sampler = DistributedSampler(data) if accelerator is None else None  # error
            if args.grouped:
                return batched(sampler)
            loader = DataLoader(data, sampler=sampler)
            if accelerator is not None:
                loader = accelerator.prepare(loader)
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
    """,
    "the factory is picked by a function": """
        from data import builder_for
        loader = builder_for(args.kind)(args)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
        # file: data.py
        def from_table(args):
            return DataLoader(rows, sampler=DistributedSampler(rows))  # error
        def builder_for(kind):
            if kind == "table":
                return from_table
            raise ValueError(kind)
    """,
    "unpacked beside an evaluation loader": """
        def setup():
            first = DataLoader(a, sampler=DistributedSampler(a))  # error
            return first, DataLoader(b, sampler=DistributedSampler(b))
        loader, val_loader = setup()
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
            for batch in val_loader:
                model(batch)
    """,
    "a trainer out of a registry": """
        class Base:
            def run_epoch(self, batches, epoch):
                for batch in batches:
                    self.model(batch).backward()
        class Quiet(Base):
            def run_epoch(self, batches, epoch):
                super().run_epoch(batches, epoch)
        def main(name):
            trainer = TRAINERS[name]()
            loader = DataLoader(data, sampler=DistributedSampler(data))  # error
            for epoch in range(3):
                trainer.run_epoch(loader, epoch)
    """,
    "trainers out of a registry, of which one sets it": """
        class Base:
            def run_epoch(self, batches, epoch):
                for batch in batches:
                    self.model(batch).backward()
        def main(name):
            trainer = TRAINERS[name]()
            loader = DataLoader(data, sampler=DistributedSampler(data))
            for epoch in range(3):
                trainer.run_epoch(loader, epoch)
        # file: distributed.py
        from main import Base
        class Distributed(Base):
            def run_epoch(self, batches, epoch):
                batches.sampler.set_epoch(epoch)
                super().run_epoch(batches, epoch)
    """,
    "a library's trainer with a namesake in the project": """
        import catalyst
        class Unrelated:
            def train(self, batches):
                for epoch in range(3):
                    for batch in batches:
                        self.model(batch).backward()
        catalyst.Runner().train(DataLoader(data, sampler=DistributedSampler(data)))
    """,
    "an attribute of an object that is lost on the way": """
        class Bunch:
            def __init__(self, a, b):
                self.train_loader = DataLoader(a, sampler=DistributedSampler(a))  # error
                self.other_train_loader = DataLoader(b, sampler=DistributedSampler(b))
        # file: loop.py
        def fit(parts):
            for epoch in range(3):
                for batch in parts["data"].train_loader:
                    model(batch).backward()
    """,
    "the same attribute in two classes": """
        class Bunch:
            def __init__(self, a):
                self.train_loader = DataLoader(a, sampler=DistributedSampler(a))
        class Plain:
            def __init__(self, a):
                self.train_loader = DataLoader(a, shuffle=True)
        def fit(parts):
            for epoch in range(3):
                for batch in parts["data"].train_loader:
                    model(batch).backward()
    """,
    "a batch sampler that names its sampler in an error": """
        class Grouped(BatchSampler):
            def __init__(self, sampler):
                if not isinstance(sampler, Sampler):
                    raise ValueError("not a sampler: {}".format(sampler))
                self.sampler = sampler
        sampler = DistributedSampler(data)  # error
        loader = DataLoader(data, batch_sampler=Grouped(sampler))
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "one pass over each of several loaders": """
        loaders = [DataLoader(each, sampler=DistributedSampler(each)) for each in tasks]
        for task in range(len(tasks)):
            for batch in loaders[task]:
                model(batch).backward()
    """,
    "passes that only gather features": """
        loader = DataLoader(data, sampler=DistributedSampler(data))
        for encoder in encoders:
            for batch in loader:
                features.append(encoder(batch))
    """,
    "the only repeated pass is for statistics": """
        def statistics(batches):
            for _ in range(3):
                for batch in batches:
                    means.append(batch.mean())
        loader = DataLoader(data, sampler=DistributedSampler(data))
        statistics(loader)
        for batch in loader:
            model(batch).backward()
    """,
    "copied and saved": """
        sampler = DistributedSampler(data)  # error
        loader = DataLoader(data, sampler=sampler)
        for_calibration = copy.deepcopy(loader)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
            torch.save({"sampler": sampler, "loader": loader}, "state.pt")
    """,
    "a sampler that is put among the options": """
        options = {"batch_size": 8}
        options.update(sampler=DistributedSampler(data))  # error
        loader = DataLoader(data, **options)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a loader class with no constructor of its own": """
        class Ahead(DataLoader):
            def __iter__(self):
                return BackgroundGenerator(super().__iter__())
        loader = Ahead(data, sampler=DistributedSampler(data))  # error
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a call that nothing runs": """
        class Group:
            def __init__(self, loader):
                self.loader = loader
            def set_epoch(self, epoch):
                self.loader.sampler.set_epoch(epoch)
        def reshuffle(loader, epoch):
            loader.sampler.set_epoch(epoch)
        def forgotten():
            group = Group(DataLoader(data, sampler=DistributedSampler(data)))  # error
            for epoch in range(3):
                for batch in group.loader:
                    model(batch).backward()
    """,
    "calls that something runs": """
        class Group:
            def __init__(self, loader):
                self.loader = loader
            def set_epoch(self, epoch):
                self.loader.sampler.set_epoch(epoch)
        def told():
            group = Group(DataLoader(data, sampler=DistributedSampler(data)))
            for epoch in range(3):
                group.set_epoch(epoch)
                for batch in group.loader:
                    model(batch).backward()
        def looked_up():
            loader = DataLoader(data, sampler=DistributedSampler(data))
            for epoch in range(3):
                getattr(loader.sampler, "set_epoch")(epoch)
                for batch in loader:
                    model(batch).backward()
    """,
    "hooks that are called or looked up": """
        class Reshuffle:
            def begin(self, owner):
                owner.loader.sampler.set_epoch(owner.epoch)
        class Calls:
            def fit(self):
                self.loader = DataLoader(data, sampler=DistributedSampler(data))
                for self.epoch in range(3):
                    for each in self.extras:
                        each.begin(self)
                    for batch in self.loader:
                        model(batch).backward()
        class LooksUp:
            def fit(self):
                self.loader = DataLoader(data, sampler=DistributedSampler(data))
                for self.epoch in range(3):
                    for each in self.extras:
                        getattr(each, self.stage)(self)
                    for batch in self.loader:
                        model(batch).backward()
        class CallsAnother:
            def fit(self):
                self.loader = DataLoader(data, sampler=DistributedSampler(data))  # error
                for self.epoch in range(3):
                    for batch in self.loader:
                        model(batch).backward()
                    for each in self.extras:
                        each.end(self)
    """,
    "other libraries' samplers": """
        import mmengine.dataset, monai.data
        from timm.data.distributed_sampler import OrderedDistributedSampler, RepeatAugSampler
        def train(order):
            for epoch in range(3):
                for batch in DataLoader(data, sampler=order):
                    model(batch).backward()
        train(RepeatAugSampler(data))  # error
        train(mmengine.dataset.DefaultSampler(data))  # error
        train(monai.data.DistributedSampler(data, False, 2, 0))  # error
        train(monai.data.DistributedSampler(data, True, 2, 1, False))
        train(mmengine.dataset.DefaultSampler(data, False))
        train(mmengine.dataset.InfiniteSampler(data))
        train(OrderedDistributedSampler(data))
    """,
    "Lightning and Fabric do not tell a batch sampler": """
        import lightning
        class Buckets(Sampler):
            def set_epoch(self, epoch):
                self.turn = epoch
            def __iter__(self):
                order = torch.randperm(8, generator=torch.Generator().manual_seed(self.turn))
                return iter(order[dist.get_rank() :: 2].split(2))
        class Offered(Buckets):
            def __init__(self):
                self.sampler = self
        trainer = lightning.Trainer(use_distributed_sampler=False)
        trainer.fit(model, DataLoader(data, batch_sampler=Buckets()))  # warning
        trainer.fit(model, DataLoader(data, batch_sampler=Offered()))
        trainer.fit(model, DataLoader(data, sampler=Buckets(), batch_size=None))
        loader = DataLoader(data, batch_sampler=Buckets())  # warning
        loader = lightning.Fabric().setup_dataloaders(loader, use_distributed_sampler=False)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "a Lightning hook tells the batch sampler": """
        import lightning
        class Buckets(DistributedSampler):
            pass
        class Model(lightning.LightningModule):
            def train_dataloader(self):
                return DataLoader(data, batch_sampler=Buckets())
            def on_train_epoch_start(self):
                self.trainer.train_dataloader.batch_sampler.set_epoch(self.current_epoch)
    """,
    "a shuffled Hugging Face stream": """
        from datasets import load_dataset
        def forgotten():
            rows = load_dataset("c4", split="train", streaming=True).shuffle(seed=0)  # warning
            in_order = load_dataset("c4", split="train", streaming=True)
            for epoch in range(3):
                for batch in zip(DataLoader(rows), DataLoader(in_order)):
                    model(batch).backward()
        def told():
            rows = load_dataset("c4", split="train", streaming=True).shuffle(seed=0).map(encode)
            for epoch in range(3):
                rows.set_epoch(epoch)
                for batch in DataLoader(rows):
                    model(batch).backward()
    """,
    "one sampler for either of two loaders": """
        from build import build
        loader = build(DistributedSampler(data))
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
        # file: build.py
        def build(order):
            if args.pinned:
                return DataLoader(data, sampler=order, pin_memory=True)  # error
            return DataLoader(data, sampler=order)
    """,
    "an Ignite handler that runs once": """
        from ignite.engine import Engine, Events
        sampler = DistributedSampler(data)  # error
        trainer = Engine(step)
        trainer.add_event_handler(Events.STARTED, lambda e: sampler.set_epoch(e.state.epoch))
        trainer.run(DataLoader(data, sampler=sampler), max_epochs=3)
    """,
    "only where the loader is built": """
        def build(first):
            sampler = DistributedSampler(data)  # error
            sampler.set_epoch(first)
            return DataLoader(data, sampler=sampler)
        loader = build(resumed())
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
    "the first epoch in another function": """
        def one_pass(loader, args):
            loader.sampler.set_epoch(args.start_epoch)
            for batch in loader:
                model(batch).backward()
        loader = DataLoader(data, sampler=DistributedSampler(data))  # error
        for epoch in range(3):
            one_pass(loader, args)
    """,
    "a sampler that a method makes again": """
        def build():
            sampler = DistributedSampler(data)
            return DataLoader(data, sampler=sampler), sampler
        class Job:
            def __init__(self):
                self.load()
            def load(self):
                self.loader, self.sampler = build()
            def go(self):
                if sweep:
                    self.load()
                for epoch in range(3):
                    self.sampler.set_epoch(epoch)
                    for batch in self.loader:
                        model(batch).backward()
        Job().go()
    """,
    "asked of the loader and not its batch sampler": """
        sampler = DistributedSampler(data)  # error
        loader = DataLoader(data, batch_sampler=BatchSampler(sampler, 4, True))
        for epoch in range(3):
            if hasattr(loader.sampler, "set_epoch"):
                loader.sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    "in one round or with a setting": """
        sampler = DistributedSampler(data)  # error
        loader = DataLoader(data, sampler=sampler)
        for epoch in range(3):
            if epoch == 0:
                sampler.set_epoch(epoch)
            sampler.set_epoch(config["seed"])
            for batch in loader:
                model(batch).backward()
    """,
    "a step from a checkpoint that each rank loads to its device": """
        sampler = DistributedSampler(data)
        loader = DataLoader(data, sampler=sampler)
        def endless():
            while True:
                yield from loader
        batches = endless()
        state = torch.load(path, map_location=f"cuda:{dist.get_rank()}")
        for step in range(state["step"], 1000):
            model(next(batches)).backward()
            if (step + 1) % len(loader) == 0:
                sampler.set_epoch(step + 1)
    """,
    "a call on one rank, which an unseen caller passes": """
        def one_rank(rank):
            sampler = DistributedSampler(data)  # error
            for epoch in range(3):
                if rank == 0:
                    sampler.set_epoch(epoch)
                for batch in DataLoader(data, sampler=sampler):
                    model(batch).backward()
    """,
    "a sampler for the other splits": """
        samplers = {}
        for mode in datasets:
            if "train" in mode:
                samplers[mode] = DistributedSampler(datasets[mode])  # error
            else:
                samplers[mode] = DistributedSampler(datasets[mode])
        loaders = {mode: DataLoader(datasets[mode], sampler=samplers[mode]) for mode in datasets}
        for epoch in range(3):
            for batch in loaders["train"]:
                model(batch).backward()
    """,
    "a sampler that only some runs have": """
        sampler = DistributedSampler(data) if args.distributed else None  # warning
        loader = DataLoader(data, sampler=sampler)
        for epoch in range(3):
            for batch in loader:
                model(batch).backward()
    """,
}
BY_NAME = {"a call on one rank, which an unseen caller passes"}


def test_case(workspace, case):
    workspace.verify("DPL402", case)


def test_the_fix_finds_a_sampler_under_any_name(workspace):
    loop = "for epoch in range(3):\n{}    for batch in DataLoader(data, sampler=order): pass\n"
    top = "from torch.utils.data import DataLoader, DistributedSampler\n"
    top += "order = DistributedSampler(data)\n"
    path = workspace.write("main.py", top + loop.format(""))
    assert workspace.run("fix", "--select", "DPL402").exit_code == 0
    assert path.read_text() == top + loop.format("    order.set_epoch(epoch)\n")
