import importlib

import pytest

PACKAGES = ["lightning.pytorch", "pytorch_lightning"]
each_package = pytest.mark.parametrize(
    "pl", list(map(importlib.import_module, PACKAGES)), ids=PACKAGES
)


def quiet_trainer(pl, **options):
    quiet = ("logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing")
    defaults = {**dict.fromkeys(quiet, False), "accelerator": "cpu", "num_sanity_val_steps": 0}
    return pl.Trainer(**{**defaults, **options})
