"""Each job has faults until it is `mended` in the way that dplint advises."""

from itertools import islice

import lightning
import numpy as np
import torch
from accelerate import Accelerator
from common import Items, Learner, Stream, rows
from ignite.engine import Engine, Events
from ranks import join
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, get_worker_info


def by_worker(items):
    info = get_worker_info()
    return islice(items, info.id, None, info.num_workers) if info else items


def lines(mended):
    return Stream(lambda self: by_worker(rows()) if mended else rows())


def rollouts(model, wrap=lambda sample: sample):
    def produce(self):
        return (wrap(self.policy(torch.rand(1)).detach()) for _ in range(8))

    return Stream(produce, policy=model)


def accelerate_left_out(mended):
    accelerator, loader = Accelerator(cpu=True), DataLoader(rows(), 4)
    stream = DataLoader(lines(mended), 4)
    learner = Learner(accelerator.prepare)
    for each in (loader, stream):
        learner.fit(accelerator.prepare(each) if mended else each)


def accelerate_own_sampler(mended):
    accelerator, data = Accelerator(cpu=True), rows(64)
    learner = Learner(accelerator.prepare)
    if mended:
        learner.fit(accelerator.prepare(DataLoader(data, 4, shuffle=True)), 2)
    else:
        learner.fit(DataLoader(data, 4, sampler=DistributedSampler(data)), 2)


def accelerate_stream(mended):
    accelerator, seen = Accelerator(cpu=True), []
    learner = Learner(accelerator.prepare)
    for batch in accelerator.prepare(DataLoader(lines(mended), 4, num_workers=2)):
        learner.step(batch)
        seen += accelerator.gather(batch[:, 0]).tolist()
    assert (sorted(seen) == rows()[:, 0].tolist()) == mended


def accelerate_rollouts(mended):
    learner = Learner()
    loader = DataLoader(rollouts(learner.model))
    learner.fit(loader if mended else Accelerator(cpu=True).prepare(loader))


def fabric_left_out(mended):
    fabric, loader = lightning.Fabric(accelerator="cpu", devices=2), DataLoader(rows(), 4)
    fabric.launch()
    learner = Learner(fabric.setup)
    learner.fit(fabric.setup_dataloaders(loader) if mended else loader)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.learner = Learner()
        self.model = self.learner.model

    def training_step(self, batch):
        return self.learner.loss(batch)

    def configure_optimizers(self):
        return self.learner.optimizer

    def fit(self, loader, **options):
        trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", barebones=True, **options)
        trainer.fit(self, loader)


def lightning_without_sampler(mended):
    Module().fit(DataLoader(rows(), 4), devices=2, strategy="ddp", use_distributed_sampler=mended)


def lightning_hidden_sampler(mended):
    sampler = DistributedSampler(rows(64), num_replicas=2, rank=0)

    class Batches:
        def __init__(self):
            self.inner = BatchSampler(sampler, 4, drop_last=False)

        def __iter__(self):
            return iter(self.inner)

    class Told(Module):
        def on_train_epoch_start(self):
            sampler.set_epoch(self.current_epoch)

    (Told if mended else Module)().fit(DataLoader(rows(64), batch_sampler=Batches()))


def lightning_rollouts(mended):
    module = Module()
    module.fit(DataLoader(rollouts(module.model)), limit_train_batches=8 if mended else None)


def ignite_without_sampler(mended):
    (learner, _), data = join(), rows()
    sampler = DistributedSampler(data) if mended else None
    engine = Engine(lambda engine, batch: learner.step(batch))
    if mended:
        engine.on(Events.EPOCH_STARTED)(lambda: sampler.set_epoch(engine.state.epoch))
    engine.run(DataLoader(data, 4, sampler=sampler), max_epochs=2)


def side_loader_under_lightning(mended):
    learner, sampler = Learner(), DistributedSampler(rows(64), num_replicas=2, rank=0)

    class Side(Module):
        def on_train_start(self):
            loader = DataLoader(rows(64), 4, sampler=sampler)
            learner.fit(loader, 2, lambda epoch: mended and sampler.set_epoch(epoch))

    Side().fit(DataLoader(rows(), 4))


def hugging_face_trainer(mended):
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Linear):
        def forward(self, input):
            return super().forward(input[..., :1]).reshape(1, -1).mean(1)

    class Plain(Trainer):
        def compute_loss(self, model, inputs, **_):
            return model(inputs["input"]).mean()

    def collate(samples):
        return {"input": torch.stack(samples)}

    def train(data, kind=Plain, model=None, **options):
        options |= {"use_cpu": True, "save_strategy": "no", "remove_unused_columns": False}
        settings = TrainingArguments("out", per_device_train_batch_size=2, **options)
        kind(model or Model(1, 1), settings, collate, data).train()

    def noisy(self, index):
        if mended and self.seed != torch.initial_seed():
            self.seed = torch.initial_seed()
            self.rng = np.random.default_rng(self.seed)
        return torch.tensor([index + self.rng.random()])

    class Sampled(Plain):
        def get_train_dataloader(self):
            data = self.train_dataset
            if mended:
                return self.accelerator.prepare(DataLoader(data, 4, True, collate_fn=collate))
            return DataLoader(data, 4, sampler=DistributedSampler(data, 2, 0), collate_fn=collate)

    class OnTime(Plain):
        def get_train_dataloader(self):
            return DataLoader(self.train_dataset, collate_fn=collate)

    train(lines(mended), dataloader_num_workers=2, max_steps=16)
    noise = Items(noisy, rng=np.random.default_rng(0), seed=None)
    train(noise, dataloader_num_workers=2, num_train_epochs=2)
    train(rows(64), Sampled, num_train_epochs=2)
    policy = Model(1, 1)
    train(rollouts(policy), OnTime if mended else Plain, policy, max_steps=4 * (1 + mended))
