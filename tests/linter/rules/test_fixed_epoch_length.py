ENGINE = """
        from ignite.engine import Engine, Events, create_supervised_trainer
        from ignite.engine import create_supervised_evaluator
        trainer = Engine(step)
        small, large = DataLoader(data, batch_size=8), DataLoader(data, batch_size=32)
"""
CASES = {
    "a schedule that was worked out from the old batch size": """
        def train(size, other):
            loader = DataLoader(data, batch_size=size)
            scheduler = OneCycleLR(optimizer, 0.1, total_steps=len(data) // size * 9)  # warning
            second_scheduler = OneCycleLR(optimizer, 0.1, total_steps=9000 // other)
            for epoch in range(9):
                if epoch == 2:
                    loader = DataLoader(data, batch_size=size // 2)
                for batch in loader:
                    model(batch).backward()
                    scheduler.step()
                    second_scheduler.step()
    """,
    "epochs that were counted from a number of steps": """
        def by_steps(steps, size):
            loader = DataLoader(data, batch_size=size)
            epochs = steps // len(loader) + 1
            for epoch in range(epochs):  # warning
                if epoch == 5:
                    loader = DataLoader(data, batch_size=2 * size)
                for batch in loader:
                    model(batch).backward()
        def by_epochs(epochs, size):
            loader = DataLoader(data, batch_size=size)
            for epoch in range(epochs):
                if epoch == 5:
                    loader = DataLoader(data, batch_size=2 * size)
                for batch in loader:
                    (model(batch) / len(loader)).backward()
    """,
    "continued with another loader": ENGINE
    + """
        trainer.run(small, max_epochs=2)
        trainer.run(large, max_epochs=4)  # error
    """,
    "continued in a loop": ENGINE
    + """
        for epoch, size in enumerate([32, 16, 8]):
            trainer.run(DataLoader(data, batch_size=size), max_epochs=epoch + 1)  # error
        other = create_supervised_trainer(model, optimizer, loss)
        for stage in stages:
            other.run(stage.loader, other.state.epoch + 1)  # warning
    """,
    "continued through a helper": ENGINE
    + """
        def stage(engine, loader, until):
            engine.run(loader, max_epochs=until)  # error
        stage(trainer, small, 2)
        stage(trainer, large, 4)
    """,
    "set_data": ENGINE
    + """
        @trainer.on(Events.EPOCH_COMPLETED(once=2))
        def switch(engine):
            engine.set_data(large)  # error
        def grow(engine):
            engine.set_data(build(engine.state.epoch))  # warning
        trainer.add_event_handler(Events.EPOCH_COMPLETED, grow)
        trainer.run(small, max_epochs=4)
    """,
    "length set by hand": ENGINE
    + """
        @trainer.on(Events.EPOCH_COMPLETED)
        def switch():
            trainer.set_data(large)
            trainer.state.epoch_length = len(large)  # warning
        trainer.run(small, max_epochs=4)
    """,
    "runs that start afresh": ENGINE
    + """
        evaluator = create_supervised_evaluator(model)
        evaluator.run(small)
        evaluator.run(large)
        trainer.run(small, max_epochs=4)
        trainer.run(large, max_epochs=4)
        trainer.state.max_epochs = None
        trainer.run(small, max_epochs=9)
        for epoch, size in enumerate([32, 16]):
            Engine(step).run(DataLoader(data, batch_size=size), max_epochs=epoch + 1)
    """,
    "the same length": ENGINE
    + """
        @trainer.on(Events.EPOCH_COMPLETED)
        def reshuffle():
            trainer.set_data(DataLoader(data, batch_size=8, shuffle=True))
        trainer.run(small, max_epochs=2)
        trainer.run(small, max_epochs=4)
    """,
    "explicit length": ENGINE
    + """
        @trainer.on(Events.EPOCH_COMPLETED)
        def switch():
            trainer.set_data(large)
        trainer.run(small, max_epochs=2, epoch_length=10)
        trainer.run(large, max_epochs=4)
    """,
    "other objects with these methods": """
        from dplint_runtime import VariableEpochEngine
        line.set_data(loader)
        engine = VariableEpochEngine(step)
        engine.run(DataLoader(data, batch_size=1), max_epochs=1)
        engine.run(DataLoader(data, batch_size=2), max_epochs=2)
        engine.set_data(other)
    """,
    "scheduler and a growing batch": """
        def train(data, size):
            steps = len(data) // size
            schedule = torch.optim.lr_scheduler.OneCycleLR(opt, 1, total_steps=steps * 9)  # warning
            for epoch in range(9):
                if plateau():
                    size *= 2
                for batch in DataLoader(data, batch_size=size):
                    schedule.step()
    """,
    "counted loop": """
        def train(data):
            loader = DataLoader(data, batch_size=32)
            steps = len(loader)
            for epoch in range(9):
                if epoch == 5:
                    loader = DataLoader(data, batch_size=8)
                batches = iter(loader)
                for _ in range(steps):  # warning
                    update(next(batches))
    """,
    "counts that are worked out again": """
        def train(data):
            loader = DataLoader(data, batch_size=32)
            steps = len(loader)
            schedule = get_scheduler(opt, num_training_steps=steps)
            for epoch in range(9):
                if epoch == 5:
                    loader = DataLoader(data, batch_size=8)
                    steps = len(loader)
                    schedule = get_scheduler(opt, num_training_steps=steps)
                batches = iter(loader)
                for _ in range(steps):
                    update(next(batches))
                    schedule.step()
    """,
    "rebuilt at the same length": """
        def train(data):
            loader = DataLoader(data, batch_size=32)
            schedule = get_scheduler(opt, num_training_steps=len(loader))
            for epoch in range(9):
                loader = DataLoader(resample(data, epoch), batch_size=32)
                schedule.step()
    """,
    "only the transform differs": ENGINE
    + """
        from torchvision import datasets, transforms
        def build(size):
            return DataLoader(datasets.CIFAR10("d", transform=transforms.Resize(size)))
        trainer.run(build(16), max_epochs=2)
        trainer.run(build(32), max_epochs=4)
    """,
    "scheduler from the constructor": """
        class Trainer:
            def __init__(self):
                self.loader = DataLoader(data, batch_size=8)
                self.schedule = OneCycleLR(opt, 1, total_steps=len(self.loader))  # warning
            def fit(self):
                for epoch in range(9):
                    self.loader = DataLoader(data, batch_size=8 * (epoch + 1))
    """,
    "the same operands with another sign": """
        from ignite.engine import Engine
        def main(n):
            trainer = Engine(step)
            trainer.run(DataLoader(data, batch_size=n * 2), max_epochs=1)
            trainer.run(DataLoader(data, batch_size=n // 2), max_epochs=2)  # warning
    """,
    "only the size of the images changes": """
        from ignite.engine import Engine
        def build(image_size):
            return DataLoader(Images(root, image_size=image_size), batch_size=8)
        trainer = Engine(step)
        trainer.run(build(128), max_epochs=1)
        trainer.run(build(256), max_epochs=2)
    """,
    "the loader's name is reused for evaluation": """
        def main():
            loader = DataLoader(rows, batch_size=8)
            scheduler = OneCycleLR(optimizer, 0.1, total_steps=3 * len(loader))
            for batch in loader:
                model(batch).backward()
                scheduler.step()
            loader = DataLoader(held_out, batch_size=64)
            with torch.no_grad():
                for batch in loader:
                    model(batch)
            torch.save(scheduler.state_dict(), path)
    """,
    "a trainer keeps the count, and a method changes the batch size": """
        class Trainer:
            def __init__(self):
                self.size = 8
                self.feed = self.build()
                self.steps = len(self.feed)
            def build(self):
                return DataLoader(data, batch_size=self.size)
            def grow(self):
                self.size *= 2
                self.feed = self.build()
            def one_epoch(self):
                batches = iter(self.feed)
                for _ in range(self.steps):  # warning
                    model(next(batches)).backward()
                for _ in range(self.steps):
                    log(next(batches))
    """,
    "a trainer counts again": """
        class Trainer:
            def __init__(self):
                self.size = 8
                self.rebuild()
            def rebuild(self):
                self.feed = DataLoader(data, batch_size=self.size)
                self.steps = len(self.feed)
                self.schedule = OneCycleLR(opt, 1, total_steps=self.steps)
            def grow(self):
                self.size *= 2
                self.rebuild()
            def one_epoch(self):
                batches = iter(self.feed)
                for _ in range(self.steps):
                    model(next(batches)).backward()
        class Apart:
            def __init__(self):
                self.feed = DataLoader(data, batch_size=8)
                self.steps = len(self.feed)
            def resize(self, size):
                self.feed = DataLoader(data, batch_size=size)
                self.steps = len(self.feed)
            def one_epoch(self):
                for i, batch in enumerate(self.feed):
                    if i >= self.steps:
                        break
    """,
    "a loop calls the method that resizes": """
        class Trainer:
            def __init__(self):
                self.feed = DataLoader(data, batch_size=8)
            def resize(self, size):
                self.feed = DataLoader(data, batch_size=size)
            def fit(self):
                steps = len(self.feed)
                for epoch in range(9):
                    self.resize(8 // (epoch + 1))
                    for i, batch in enumerate(self.feed):
                        if i >= steps:  # warning
                            break
                        model(batch).backward()
    """,
    "the batch size is changed in place": """
        def train(feed):
            schedule = OneCycleLR(opt, 1, epochs=9, steps_per_epoch=len(feed))  # warning
            for epoch in range(9):
                feed.batch_sampler.batch_size *= 2
                for batch in feed:
                    schedule.step()
    """,
    "a Lightning module grows its batches": """
        import lightning
        class Model(lightning.LightningModule):
            def train_dataloader(self):
                return DataLoader(data, batch_size=self.size)
            def on_train_epoch_end(self):
                self.size *= 2
            def configure_optimizers(self):
                steps = 9 * len(self.train_dataloader())
                return [opt], [OneCycleLR(opt, 1, total_steps=steps)]  # warning
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL501", case)
