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

# Workers and random numbers

WORKER = re.compile(r"(?i)worker")
WORKER_ID = re.compile(r"(?i)^_?(worker_?(id|idx|index|rank)|wid)$")
SHARDING = re.compile(r"(?i)sharding|split_by|worker")
RANK_SHARE = re.compile(r"(?i)rank|world_?size|replicas|process_index|num_processes|by_node")
SEEDING = re.compile(r"(?i)seed|rng|^ra?nd|random_?state|generator")
MESSAGE = re.compile(r"^(print|info|debug|warning|log)$")
PROGRESS = re.compile(r"(?i)epoch(?!s)|step(?!s)|iteration|(?<![a-z])(iter|count|counter|time)$")
EPOCH_LOOP = re.compile(r"(?i)epoch")
TRIAL_LOOP = _word("runs?|trials?|folds?|seeds?|repeats?|reps?|experiments?")
ENDLESS = re.compile(r"(?i)infinite|endless|iteration|multiepoch")
RESTART = re.compile(r"(?i)reset|restart|shutdown|^_?iterator$")
SAMPLER_CLASS = re.compile(r"(?i)sampler")
TRANSFORM_CLASS = re.compile(r"(?i)transform(?!er)|augment|compose|collat|pipelines")
TRANSFORM_CALL = re.compile(r"(?i)transform|augment|pipeline|process")
DATASET_OBJECT = re.compile(r"(?i)datasets?\d*$|(^|_)(ds|dsets?|dp)$|stream|pipe")
ITERATOR = re.compile(r"(?i)reader|iterables?$|iterators?$|sampler|generator|(^|_)(gen|it|iter)$")
SHARED_SOURCE = re.compile(r"(?i)queue|socket|consumer|redis|kafka|(^|_)envs?$|replay")
SHARED_MEMORY = re.compile(r"(?i)share[d_]|_share|manager|memmap|mmap|shm")
VIDEO = re.compile(r"(?i)cap|video")
PATHS = re.compile(r"(?i)path|file|name|image|img|ids|keys")
MEMBER_NAME = re.compile(r"(?i)key|name|group|split|field|path")
