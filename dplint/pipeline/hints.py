"""What names suggest. They are consulted only where the code itself does not say."""

from __future__ import annotations

import re


def _word(alternatives: str) -> re.Pattern[str]:
    """Matches whole words of snake_case and camelCase names."""
    start, end = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
    return re.compile(rf"{start}(?i:{alternatives}){end}")


DEVICE = _word("device|dev|gpu|gpus|cuda|rank")
ASKS_FOR_GPU = re.compile(r"(?i)cuda|gpu|mps")
DECLINES_GPU = re.compile(
    r"(?i)(?<!\bn_)(?<!num_)(?<!\bn)cpu(?!s|_?(count|core|thread|worker|num))"  # Not a count.
    r"|(no|disable)_?(cuda|gpu)|(cuda|gpus?|device)\w* (is None|== 0|< [01])$"
)
TEXT_KEY = re.compile(r"(text|caption|prompt|\w*name|\w*path)s?")
BATCH_SIZE = _word("bs|bsz|batch_?size")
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
TRAINING_FLAG = re.compile(r"(?i)(is_?|for_)?train(ing)?(_?(mode|flag))?")
EVALUATION_FLAG = re.compile(
    r"(?i)(is_?|for_)?(test|testing|eval|evaluation|val|valid|validation)(_mode)?"
)
ASKS_FOR_TRAINING = re.compile(r"""(?i)^["']train\w*["'] in |startswith\(["']train""")
SPLIT_SETTING = re.compile(
    r"(?i)(\w+_)?(mode|split|phase|stage|flag|subset|partition|set|set_?name)"
)
EVALUATION_SPLIT = re.compile(r"(?i)val(id(at(e|ion))?)?|test(ing)?|eval(uat(e|ion))?|dev")
DATASET_CLASS = re.compile(r"Dataset$")
CALIBRATION = re.compile(r"(?i)calibrat")
MODE = re.compile(r"(?i)train|mode$|split|phase|stage|flag|test|eval|val(id|$)")
ASKS_ABOUT_STREAM = re.compile(r"(?i)isinstance|issubclass|hasattr|type\(|iter|stream|map_?style")
ASKS_TO_DROP = re.compile(r"(?i)drop|last")
LOADER_OPTION = re.compile(r"(?i)worker|sampler|shuffle|distrib|persist|prefetch")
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

# Samples and their classes

CLASS_COUNT = re.compile(r"(?i)(^|_)(n|nb|no|num|number)_?(of_)?(class(es)?|labels|categories)$")
LABELS = re.compile(r"(?i)label|class|target|categor|(?<![a-z])ys?(?![a-z])")
CLASS_SIZES = re.compile(
    r"(?i)(class|cls)_(sample_)?(counts?|sizes|freq|num_list)|(num|samples|items|count)s?_per_(class|cls)"
)
CLASSES = re.compile(r"(?i)classes|class_?names|class_to_idx")
MANY_KEYS = re.compile(r"(?i)(ids|idxs|inds|indices|indexes|mask|choice|perm|keep|order)$")
AUGMENTS = re.compile(r"(?i)transform|augment|noise|jitter|flip|rotate|crop|^rand(?!int)")
LOOKS_UP = re.compile(r"(?i)load|open|read|get|fetch")
GENERATOR = re.compile(r"(?i)rng|rand|^_?rs$|^R$")
SPLIT_SETTING = re.compile(
    r"(?i)transf|aug|tfms?$|^tf$|preprocess|^(set_)?(is_?)?(train|training|eval|mode|phase)(_mode)?$"
)
