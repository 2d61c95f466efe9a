"""What names suggest. They are consulted only where the code itself does not say."""

from __future__ import annotations

import re


def _word(alternatives: str) -> re.Pattern[str]:
    """Matches whole words of snake_case and camelCase names."""
    start, end = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
    return re.compile(rf"{start}(?i:{alternatives}){end}")


DEVICE = _word("device|dev|gpu|gpus|cuda|rank")
SETTINGS = _word(
    "args?|opts?|options|cfgs?|conf|configs?|hparams|hps?|params|settings|flags|kwargs"
    "|accelerator|fabric|trainer|env"
)
MODEL = _word("models?|nets?|network|encoders?|decoder|vae|unet|pipe|backbone|policy|actor|agent")
MODEL_VARIABLE = re.compile(r"(?i)(^|_)(model|net|network|encoder|decoder|vae|unet)\d*$")
LOADER = re.compile(r"(?i)loader|(?<![a-z])dl(?![a-z])")
RANK = _word(
    "ranks?|world_?size|(num_)?replicas|shards?|sharded|sharding|by_node|process_index"
    "|num_processes|hvd|proc_id"
)
DISTRIBUTED = _word("dist|distributed|ddp|fsdp|ranks?|world_?size|multi_?gpus?|n(um)?_?gpus?|gpus")
TRAINING = re.compile(r"(?i)(?<!pre)train|(?<![a-z])fit(?![a-z])")
EVALUATION = _word(
    "(val|valid|test|eval|dev)(set|loader|data|dataset|dataloader)?|validat[a-z]+|evaluat[a-z]+"
    "|testing|predict[a-z]*|infer|inference|query|gallery|benchmark"
)
UPDATE = re.compile(r"(?i)backward|^_?(train|training|optimi[sz]er?)_?(step|batch|iter|param)")
OPTIMIZER = re.compile(r"(?i)optim|(?<![a-z])opt(?![a-z])|scaler")
SCHEDULER = re.compile(r"(?i:schedul)|LR$")
BATCH = _word("batch|bs|batch_?size")
REPLAY = _word("replay")
