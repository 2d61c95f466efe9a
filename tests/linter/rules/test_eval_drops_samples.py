EVALUATE = """
        with torch.no_grad():
            for batch in loader:
                model(batch)
"""
BUILDER = """
        def build(data, train):
            return DataLoader(data, 8, shuffle=train, drop_last={})  {}
"""
CALLERS = """
        train_loader = build(a, True)
        val_loader = build(b, False)
"""

FIRST = """
        val_loader = DataLoader(a, 8, drop_last=True)  {}
        for batch in val_loader:
            for row in batch:
                if row is None:
                    continue
                scores.append(accuracy(model(row)))
            if not scores:
                {}
            {}
"""

CASES = {
    "only the first batch is read": FIRST.format("", "print()", "break"),
    "the loop may go on to the last batch": FIRST.format("# warning", "continue", "break"),
    "the loop is left only on a failure": FIRST.format("# warning", "break", "print()"),
    "a score that picks the model, beside a test loader with defaults": """
        val_loader = DataLoader(a, 8, drop_last=True)  # warning
        test_loader = DataLoader(b, 8)
        def validate():
            return sum(accuracy(model(batch)) for batch in val_loader)
        for epoch in range(3):
            best_accuracy = max(best_accuracy, validate())
    """,
    "the same in Ignite": """
        from ignite.engine import Engine
        from ignite.handlers import ModelCheckpoint
        val_loader = DataLoader(a, 8, drop_last=True)  # warning
        test_loader = DataLoader(b, 8)
        saver = ModelCheckpoint("out", score_function=judge)
        evaluator = Engine(step)
        evaluator.run(val_loader)
    """,
    "only its dataset is indexed": """
        def shown():
            loaders = {x: DataLoader(a[x], 8, drop_last=True) for x in ["train", "val"]}  # advice
            return loaders["train"], loaders["val"]
        def scored():
            loaders = {x: DataLoader(a[x], 8, drop_last=True) for x in ["train", "val"]}  # warning
            return loaders["train"], loaders["val"]
        first, second = shown()
        third, fourth = scored()
        for batch in first:
            model(batch).backward()
        for batch in third:
            model(batch).backward()
        show(second.dataset[0], fourth.dataset[0])
        for batch in fourth:
            accuracy.update(model(batch))
    """,
    "Lightning's validation, which logs only a loss": """
        import lightning
        class Model(lightning.LightningModule):
            def val_dataloader(self):
                return DataLoader(self.rows, 8, drop_last=True)  # advice
            def validation_step(self, batch, index):
                self.log("val_loss", self.criterion(self(batch)))
                return None
    """,
    "Lightning's validation, which logs an error too": """
        import lightning
        class Model(lightning.LightningModule):
            def val_dataloader(self):
                return DataLoader(self.rows, 8, drop_last=True)  # warning
            def validation_step(self, batch, index):
                self.log("val_loss", self.criterion(self(batch)))
                self.log("val_mae", self.mae(batch))
    """,
    "the settings of a Hugging Face Trainer": """
        from transformers import Trainer, TrainingArguments
        scored = TrainingArguments(dataloader_drop_last=True)  # warning
        Trainer(model, scored, train_dataset=a, eval_dataset=b, compute_metrics=score)
        watched = TrainingArguments(dataloader_drop_last=True)  # advice
        Trainer(model, watched, train_dataset=a, eval_dataset=b)
        Trainer(model, TrainingArguments(dataloader_drop_last=True), train_dataset=a)
    """,
    "a validation that only averages a loss": """
        val_a = DataLoader(data, 8, drop_last=True)  # advice
        val_b = DataLoader(data, 8, drop_last=True)  # warning
        val_c = DataLoader(data, 8, drop_last=True)  # warning
        test_loader = DataLoader(data, 8, drop_last=True)  # error
        for x, y in val_a:
            total += criterion(model(x), y).item()
            seen += x.size(0)
        for x, y in val_b:
            total += criterion(model(x), y).item()
            kept["outputs"] = torch.cat([kept["outputs"], model(x)])
        for x, y in val_c:
            meter.update({"loss": criterion(model(x), y), "acc": top(model(x), y)})
        for x, y in test_loader:
            total += criterion(model(x), y).item()
    """,
    "options that each branch changes for evaluation": """
        options = {"batch_size": 8, "drop_last": True}
        if args.plain:
            train_loader = DataLoader(rows, **options)
            options["drop_last"] = False
            val_loader = DataLoader(held, **options)
        else:
            options.update(drop_last=False)
            val_loader = DataLoader(held, **options)
    """,
    "options that only a later branch changes": """
        options = {"batch_size": 8, "drop_last": True}
        if args.plain:
            val_loader = DataLoader(held, **options)  # warning
        else:
            options["drop_last"] = False
            val_loader = DataLoader(held, **options)
    """,
    "for the losses that need full batches": """
        def load(config):
            if config["loss"] in ("pairs", "triplets"):
                drop = True
            else:
                drop = False
            val_loader = DataLoader(data, 8, drop_last=drop)  # advice
    """,
    "a dataset class that Python's eval finds": """
        def load(name):
            return DataLoader(eval(name)(), batch_size=8, drop_last=True)
    """,
    "by name": "val_loader = DataLoader(data, 8, drop_last=True)  # warning",
    "by its loop": f"""
        loader = DataLoader(data, args.size, drop_last=True)  # error
        {EVALUATE}
    """,
    "by its dataset": "DataLoader(MNIST(root, train=False), 8, drop_last=True)  # warning",
    "by who takes it": "trainer.test(model, DataLoader(data, 8, drop_last=True))  # warning",
    "by a keyword": """
        trainer.fit(
            DataLoader(a, 8, drop_last=True),
            val_dataloaders=DataLoader(b, 8, drop_last=True),  # warning
        )
    """,
    "training": "train_loader = DataLoader(data, 8, drop_last=True)",
    "unknown purpose": "loader = DataLoader(data, 8, drop_last=True)",
    "off": "val_loader = DataLoader(data, 8, drop_last=False)",
    "batch size 1": "val_loader = DataLoader(data, 1, drop_last=True)",
    "default batch size": "val_loader = DataLoader(data, drop_last=True)",
    "the user asks for it": "val_loader = DataLoader(data, 8, drop_last=args.drop_last)",
    "tied to another setting": "val_loader = DataLoader(b, 8, drop_last=args.compile)  # warning",
    "shared options": """
        options = dict(batch_size=8, drop_last=True)
        train_loader = DataLoader(a, **options)
        test_loader = DataLoader(b, **options)  # warning
    """,
    "shared builder": BUILDER.format("True", "# warning") + CALLERS,
    "shared builder, training only": BUILDER.format("train", "") + CALLERS,
    "shared builder with no callers": BUILDER.format("True", "# warning"),
    "with no callers, training only": BUILDER.format("args.compile and train", ""),
    "builder that only training calls": BUILDER.format("True", "") + "        build(a, True)",
    "a default in another file": """
        from data import build
        train_loader = build(a)
        val_loader = build(b, shuffle=False)
        # file: data.py
        def build(data, shuffle=True, drop_last=True):
            return DataLoader(data, 8, shuffle, drop_last=drop_last)  # warning
    """,
    "a branch for testing": """
        def provide(args, flag):
            if flag == "test":
                drop_last, size = True, args.size
            else:
                drop_last, size = False, args.size
            return DataLoader(data, size, drop_last=drop_last)  # warning
    """,
    "where batches are of one": """
        def provide(args, flag):
            size = args.size if flag == "train" else 1
            return DataLoader(data, size, drop_last=True)
    """,
    "a loop over the splits": """
        splits = ["train", "val"]
        a = {x: DataLoader(sets[x], 8, drop_last=True) for x in splits}  # warning
        b = {x: DataLoader(sets[x], 8, drop_last=x == "train") for x in splits}
        c = {x: DataLoader(sets[x], 8, drop_last=True) for x in ["source", "target"]}
        for phase in ("train", "test"):
            d[phase] = DataLoader(sets[phase], 8, drop_last=True)  # warning
    """,
    "Lightning": """
        import lightning
        class Data(lightning.LightningDataModule):
            def make(self, data):
                return DataLoader(data, self.size, drop_last=True)  # warning
            def train_dataloader(self):
                return self.make(self.a)
            def val_dataloader(self):
                return self.make(self.b)
    """,
    "a batch sampler": """
        batches = BatchSampler(order, 8, True)
        val_loader = DataLoader(data, batch_sampler=batches)  # warning
    """,
    "a distributed sampler": f"""
        sampler = DistributedSampler(data, shuffle=False, drop_last=True)
        loader = DataLoader(data, 8, sampler=sampler)  # advice
        {EVALUATE}
    """,
    "a sampler for training only": """
        def build(train):
            sampler = DistributedSampler(data, drop_last=True) if train else None
            return DataLoader(data, 8, sampler=sampler)
    """,
    "the tail is scored apart": f"""
        sampler = DistributedSampler(data, shuffle=False, drop_last=True)
        loader = DataLoader(data, 8, sampler=sampler)
        {EVALUATE}
        rest = Subset(loader.dataset, range(len(loader.sampler) * ranks, len(data)))
    """,
    "one batch to look at": """
        val_loader = DataLoader(data, 8, drop_last=True)
        show(next(iter(val_loader)))
    """,
    "held-out data that trains": """
        valid_queue = DataLoader(data, 8, drop_last=True)
        for batch in valid_queue:
            model(batch).backward()
    """,
    "a config's default": "val = DataLoader(b, 8, drop_last=c.get('drop_last', True))  # warning",
    "the phase comes from a config": """
        def build(options):
            phase = options["phase"]
            return DataLoader(data, 8, drop_last=phase == "train")
        test_loader = build(config)
    """,
    "an endless stream": """
        class Tokens(IterableDataset):
            def __iter__(self):
                while True:
                    yield random.choice(self.rows)
        val_loader = DataLoader(Tokens(), 8, drop_last=True)
    """,
    "statistics of the training data": f"""
        loader = DataLoader(train_set, 8, drop_last=True)
        {EVALUATE}
    """,
    "one of a pair that is returned": f"""
        def build():
            return DataLoader(a, 8, drop_last=True), DataLoader(b, 8)
        train_loader, val_loader = build()
        {EVALUATE.replace("in loader", "in train_loader")}
    """,
    "the training split, asked for by a benchmark": """
        def build(split):
            return DataLoader(data, 8, drop_last=split == "train")
        def benchmark():
            for batch in build("train"):
                pass
    """,
    "calibration": f"""
        def calibration_data():
            return DataLoader(data, 8, drop_last=True)
        loader = calibration_data()
        {EVALUATE}
    """,
    "a test": """
        import pytest
        def test_batches():
            assert len(DataLoader(data, 8, drop_last=True)) == 2
    """,
    "one batch of all the data": """
        val_loader = DataLoader(data, len(data), drop_last=True)
        test_loader = DataLoader(data, len(data) // 10, drop_last=True)  # warning
        dev_loader = DataLoader(data, len(args.gpus), drop_last=True)  # warning
    """,
    "a batch sampler of single samples": """
        val_loader = DataLoader(data, batch_sampler=BatchSampler(order, 1, True))
    """,
    "the tail is scored through a variable": """
        val_loader = DataLoader(data, 8, drop_last=True)
        whole = val_loader.dataset
        rest = Subset(whole, range(len(val_loader) * 8, len(whole)))
    """,
    "a split that is tested for membership": """
        def feed(rows, spec):
            stage = spec["stage"]
            if stage in ["train", "train_extra"]:
                options = dict(dataset=rows, batch_size=8, drop_last=True)
            else:
                options = dict(dataset=rows, batch_size=8)
            return DataLoader(**options)
        def other(rows, spec):
            return DataLoader(rows, 8, drop_last=spec["stage"] not in ("val", "test"))
        def third(rows, spec):
            return DataLoader(rows, 8, drop_last=spec["stage"].startswith("train"))
        def wrong(rows, spec):
            return DataLoader(rows, 8, drop_last=spec["stage"] in ("train", "test"))  # warning
        def score(rows, spec):
            test_loader = feed(rows, spec)
            val_loader = other(rows, spec)
            dev_loader = third(rows, spec)
            eval_loader = wrong(rows, spec)
    """,
    "splits in a constant, and a split that is ruled out": """
        LEARNING = {"train", "warmup"}
        def feed(rows, spec):
            return DataLoader(rows, 8, drop_last=spec.stage in LEARNING)
        def other(rows, spec):
            return DataLoader(rows, 8, drop_last=spec.stage != "test")
        def wrong(rows, spec):
            return DataLoader(rows, 8, drop_last=spec.stage != "test")  # warning
        def score(rows, spec):
            dev_loader = feed(rows, spec)
            test_loader = other(rows, spec)
            val_loader = wrong(rows, spec)
    """,
    "validation in a run that trains": """
        def build(data):
            return DataLoader(data, 8, drop_last=True)  # warning
        if args.mode == "train":
            val_loader = DataLoader(b, 8, drop_last=True)  # warning
            dev_loader = build(c)
    """,
    "a loop that stops early": """
        def score(data, limit):
            a = DataLoader(data, 8, drop_last=True)  # advice
            b = DataLoader(data, 8, drop_last=True)  # error
            c = DataLoader(data, 8, drop_last=True)  # error
            with torch.no_grad():
                for i, batch in enumerate(a):
                    if i >= 20:
                        break
                for j, batch in enumerate(b):
                    if args.debug and j >= 20:
                        break
                for k, batch in enumerate(c):
                    if limit and k >= limit:
                        break
    """,
    "in random order": """
        val_loader = DataLoader(a, 8, shuffle=True, drop_last=True)  # advice
        for batch in val_loader:
            model(batch)
        test_loader = DataLoader(b, 8, shuffle=True, drop_last=True)  # warning
    """,
    "in random order but divided by all": """
        val_loader = DataLoader(a, 8, shuffle=True, drop_last=True)  # error
        for batch in val_loader:
            total += model(batch)
        print(total / len(val_loader.dataset))
    """,
    "a loss for full batches": """
        class Contrast(nn.Module):
            def forward(self, scores):
                return scores.view(2 * self.batch_size, -1)
        contrast = Contrast()
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        for batch in val_loader:
            contrast(batch)
    """,
    "a batch sampler given as the sampler": """
        batches = BatchSampler(range(100), 8, True)
        val_loader = DataLoader(a, None, sampler=batches)  # warning
    """,
    "only the dataset is read": """
        def build(data):
            return DataLoader(data, 8, drop_last=True), data  # advice
        val_loader, val_set = build(a)
        print(val_set[0])
    """,
    "a validation that is drawn at random": """
        some = RandomSampler(data, num_samples=100)
        val_loader = DataLoader(data, 8, sampler=some, drop_last=True)  # advice
    """,
    "a validation is less sure to matter than a test": """
        val_loader = DataLoader(a, 8, drop_last=True)  # warning
        test_loader = DataLoader(b, 8, drop_last=True)  # error
        for batch in val_loader:
            model(batch)
        for batch in test_loader:
            model(batch)
    """,
    "a dataset that draws its own samples": """
        class Tracks(Dataset):
            def __getitem__(self, index):
                return random.choice(self.tracks)
        val_loader = DataLoader(Tracks(), 8, drop_last=True)  # advice
    """,
    "an accuracy in random order": """
        val_loader = DataLoader(a, 8, shuffle=True, drop_last=True)  # warning
        for inputs, labels in val_loader:
            top.update(accuracy(model(inputs), labels))
    """,
    "a validation that shows no score": """
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        for batch in val_loader:
            for key, value in model.losses(batch).items():
                totals[key] += value
        print(totals["kl"] / len(val_dataloader))
    """,
    "turned off for testing alone": """
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        test_loader = DataLoader(b, 8, drop_last=False)
        for batch in val_loader:
            accuracy(model(batch))
    """,
    "a kind of task that no config picks": """
        def build(cfg):
            if cfg["task"] == "forecast":
                test_loader = DataLoader(a, 8, drop_last=True)  # advice
            elif cfg["task"] == "detect":
                test_loader = DataLoader(b, 8, drop_last=True)  # warning
            return test_loader
        # file: configs/usual.yaml
        task: detect
    """,
    "a test loader keeps its tail by default": """
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        test_loader = DataLoader(b, 8)
    """,
    "tensors that are joined within a batch": """
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        for batch in val_loader:
            masks = model(batch[0])
            masks = torch.cat([masks, model(batch[1])])
            total += criterion(masks)
    """,
    "an `eval` loader that gives a loss": """
        eval_loader = DataLoader(a, 8, drop_last=True)  # advice
        for batch in eval_loader:
            total += model(batch).loss * weight_dice
    """,
    "a validation loss that is divided by all": """
        val_loader = DataLoader(a, 8, drop_last=True)  # advice
        for batch in val_loader:
            total_loss += criterion(model(batch))
        print(total_loss / len(val_loader.dataset))
    """,
}
BY_NAME = {"a score that picks the model, beside a test loader with defaults"}


def test_case(workspace, case):
    workspace.verify("DPL602", case)
