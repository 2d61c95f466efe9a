"""The frameworks that run a loader, and what each takes off the user's hands."""

from __future__ import annotations

import enum


class Framework(enum.Enum):
    """Who runs a loader. The value is what advice calls it."""

    UNKNOWN = "an unknown framework"
    PLAIN = "PyTorch"
    IGNITE = "Ignite"
    LIGHTNING = "Lightning"
    FABRIC = "Fabric"
    RAY = "Ray Train"
    ACCELERATE = "Accelerate"
    """Also inside a Hugging Face Trainer, for a loader that the user builds and prepares."""
    HF_TRAINER = "the Trainer"
    """It builds the loader from its `TrainingArguments`, and prepares it."""
    HF_UNPREPARED = "your Trainer"
    """It takes the loader of the user's `get_train_dataloader` as it is."""

    @property
    def moves_batches(self) -> bool:
        return self not in (Framework.UNKNOWN, Framework.PLAIN, Framework.IGNITE)

    @property
    def splits_everything(self) -> bool:
        """It splits by rank whatever the loader yields: a stream too, or what is split already."""
        return self in (Framework.ACCELERATE, Framework.HF_TRAINER)


SPLITTING = {
    Framework.LIGHTNING: "Leave the Trainer's `use_distributed_sampler` on, or pass "
    "`sampler=DistributedSampler(dataset)` in place of `shuffle`, whose epoch Lightning sets",
    Framework.FABRIC: "Read the loader that `fabric.setup_dataloaders(loader)` returns, with "
    "`use_distributed_sampler` left on",
    Framework.RAY: "Read the loader that `prepare_data_loader(loader)` returns, with "
    "`add_dist_sampler` left on, and on several ranks call `loader.sampler.set_epoch(epoch)` "
    "before each pass",
    Framework.ACCELERATE: "Read the loader that `accelerator.prepare(loader)` returns",
    Framework.HF_UNPREPARED: "Return `self.accelerator.prepare(loader)`",
}
"""How to have each framework split a map-style loader by rank."""

PACKAGES = ("accelerate", "transformers", "trl", "lightning", "pytorch_lightning", "ray")
"""A project that names none of these runs its loaders by itself, or with Ignite."""

RECORDED_AS = {
    "torch": Framework.PLAIN,
    "ignite": Framework.IGNITE,
    "lightning": Framework.LIGHTNING,
    "fabric": Framework.FABRIC,
    "ray": Framework.RAY,
    "accelerate": Framework.ACCELERATE,
    "trainer": Framework.HF_TRAINER,
    "transformers": Framework.HF_UNPREPARED,
}
"""The names that the probe gives them in its events."""
ACCELERATES_SAMPLER = "BatchSamplerShard"
