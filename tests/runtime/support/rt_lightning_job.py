"""A Trainer on two ranks, with loaders built before it starts the job and inside its hooks."""

import importlib
import os
import sys
from pathlib import Path

import torch
from rt_data import Buckets, Noisy, Stream, rows, seed_all
from rt_launch import report
from rt_lightning import PACKAGES, quiet_trainer

from dplint_runtime import auto_dataloader


def recorder(pl):
    class Recorder(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1).double()
            self.seen = {}

        def note(self, stage, batch):
            self.seen.setdefault(stage, []).extend(rows([batch]))

        def training_step(self, batch, batch_idx):
            self.note(self.current_epoch, batch)
            return self.layer(batch).sum()

        def validation_step(self, batch, batch_idx):
            pass

        def predict_step(self, batch, batch_idx, dataloader_idx=0):
            self.note(f"predict {dataloader_idx}", batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0)

    return Recorder()


def run(pl, rank):
    seed_all(rank)
    training = {
        "shuffled": auto_dataloader(Noisy(12), batch_size=4, shuffle=True),
        "ordered": auto_dataloader(Noisy(12), batch_size=4),
        "batch sampler": auto_dataloader(Noisy(12), batch_sampler=Buckets(12)),
        "stream": auto_dataloader(Stream(12), batch_size=4),
        "in a hook": None,
    }
    predicting = [
        auto_dataloader(Noisy(11), batch_size=4, even_batches=False, shuffle=True),
        auto_dataloader(Stream(11), batch_size=4, even_batches=False),
        auto_dataloader(Noisy(11), batch_sampler=Buckets(11), even_batches=False),
    ]
    found = {}
    for name, loader in training.items():
        module = recorder(pl)
        if loader is None:
            hook = lambda self: auto_dataloader(Noisy(12), batch_size=4, shuffle=True)  # noqa: E731
            type(module).train_dataloader = type(module).predict_dataloader = hook
        trainer = quiet_trainer(pl, devices=2, strategy="ddp", max_epochs=2)
        trainer.fit(module, loader)
        if name in ("shuffled", "in a hook"):
            trainer.predict(module, loader and predicting)
        found[name] = module.seen
    return found


if __name__ == "__main__":
    rank = int(os.environ["RANK"])
    report(Path(sys.argv[1]), rank, [run(importlib.import_module(name), rank) for name in PACKAGES])
