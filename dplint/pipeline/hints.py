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
SECTION = re.compile(r"(?i)train|training|trainer|data|dataset|system|general|run|runtime|misc")
MODEL = _word("models?|nets?|network|encoders?|decoder|vae|unet|pipe|backbone|policy|actor|agent")
MODEL_VARIABLE = re.compile(r"(?i)(^|_)(model|net|network|encoder|decoder|vae|unet)\d*$")
LOADER = re.compile(r"(?i)loader|(?<![a-z])dl(?![a-z])")
RANK = _word(
    "ranks?|world_?size|(num_)?replicas|shards?|sharded|sharding|by_node|process_index"
    "|num_processes|hvd|proc_?id|dist_info"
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
IS_TRAINING = re.compile(r"""^["']train["'] in ([\w.]+)$|^([\w.]+) == ["']train["']$""")
SPLIT_CHOICE = re.compile(
    r"(?i)(\w+_)?(mode|split|phase|stage|flag|subset|partition|set|set_?name)"
)
EVALUATION_SPLIT = re.compile(r"(?i)val(id(at(e|ion))?)?|test(ing)?|eval(uat(e|ion))?|dev")
VALIDATION = _word("val(id)?(set|loader|data|dataset|dataloader)?|validat[a-z]+")
METRIC = _word("accuracy|metrics?|f1|auc|auroc|iou|psnr")
_SCORES = _word(
    "accs?|correct|ssim|wer|cer|bleu|scores?|argmax|topk|mae|rmse|errs?|errors?|dice|miou|precision"
    "|recall|pesq|stoi|sdr|fid|lpips|evaluator|confusion|hits"
)
SCORE = re.compile(rf"{METRIC.pattern}|{_SCORES.pattern}")
LOSS = re.compile(r"(?i)loss|criterion")
BEST = _word("best")
TRIAL_RUN = _word("debug|debugging|dry|fast|quick|sanity|smoke|dummy|profile")
DATASET_CLASS = re.compile(r"Dataset$")
CALIBRATION = re.compile(r"(?i)calibrat")
MODE = re.compile(r"(?i)train|mode$|split|phase|stage|flag|test|eval|val(id|$)")
JOB_CHOICE = re.compile(r"(?i)(run_?)?(task|mode|phase|stage|command|action|job)(_?type)?")
TRAINING_JOB = re.compile(r"(?i)train(ing)?|fit")
ASKS_ABOUT_STREAM = re.compile(r"(?i)isinstance|issubclass|hasattr|type\(|iter|stream|map_?style")
BY_CHANCE = re.compile(r"\b(rand|random|uniform)\(")
ASKS_TO_DROP = re.compile(r"(?i)drop|last")
KIND_OF_LOSS = re.compile(r"""(?i)(loss|criterion)(_?(type|name|fn))?["'\]]* (==|in) """)
LOADER_OPTION = re.compile(r"(?i)worker|sampler|shuffle|distrib|persist|prefetch")
UPDATE = re.compile(r"(?i)backward|^_?(train|training|optimi[sz]er?)_?(step|batch|iter|param)")
OPTIMIZER = re.compile(r"(?i)optim|(?<![a-z])opt(?![a-z])|scaler")
SCHEDULER = re.compile(r"(?i:schedul)|LR$")
BATCH = _word("batch|bs|batch_?size")
REPLAY = _word("replay")
OWN_EXPERIENCE = re.compile(r"(?i)(replay|rollout|experience)_?(buffer|memory)")
"""Each rank fills its own."""

# Workers and random numbers

WORKER = re.compile(r"(?i)worker")
WORKER_ID = re.compile(r"(?i)^_?(worker_?(id|idx|index|rank)|wid)$")
SHARDING = re.compile(r"(?i)sharding|split_by|worker")
RANK_SHARE = re.compile(r"(?i)rank|world_?size|replicas|process_index|num_processes|by_node")
RANK_VARIABLE = re.compile(r"(?i)_?((global|local|ddp|dp)_)?(rank|world_?size|num_replicas)")
SEEDING = re.compile(r"(?i)seed|rng|^ra?nd|random_?state|generator")
MESSAGE = re.compile(r"^(print|info|debug|warning|log)$")
PROGRESS = re.compile(r"(?i)epoch(?!s)|step(?!s)|iteration|(?<![a-z])(iter|count|counter|time)$")
HAS_SEED = re.compile(r"(?i)[\w.]*seed( is None| >=? -?[01]| == -1)?")
ASKS_TO_REPEAT = re.compile(r"(?i)seed|fix|determin|debug|reprod|static|same|vis|cache| is None")
SAMPLE_FUNCTION = re.compile(r"(?i)^__call__$|collat|augment")
EPOCH_LOOP = re.compile(r"(?i)epoch")
TRIAL_LOOP = _word("runs?|trials?|folds?|seeds?|repeats?|reps?|experiments?")
ENDLESS = re.compile(r"(?i)infinite|endless|iteration|multiepoch")
RESTART = re.compile(r"(?i)reset|restart|shutdown|^_?iterator$")
SAMPLER_CLASS = re.compile(r"(?i)sampler")
TRANSFORM_CLASS = re.compile(
    r"(?i)transform(?!er)|augment|compose|collat|pipelines"
    r"|random\w*(flip|crop|rotat|scal|resiz|affine|noise|contrast|blur|mask|eras|shift)"
)
TRANSFORM_CALL = re.compile(r"(?i)transform|augment|pipeline|process")
DATASET_OBJECT = re.compile(r"(?i)datasets?\d*$|(^|_)(ds|dsets?|dp)$|stream|pipe")
DATA_HOLDER = re.compile(r"(?i)data|^_?ds$")
ITERATOR = re.compile(r"(?i)reader|iterables?$|iterators?$|sampler|generator|(^|_)(gen|it|iter)$")
SHARED_SOURCE = re.compile(r"(?i)queue|socket|consumer|redis|kafka|(^|_)envs?$|replay")
SHARED_MEMORY = re.compile(r"(?i)share[d_]|_share|manager|memmap|mmap|shm")
VIDEO = re.compile(r"(?i)cap|video")
SAMPLE_NAME = re.compile(r"(?i)path|file|name|image|img|wav|key|token|(?<![a-z])u?ids?$")
GROUP_OF_SAMPLES = _word(
    "(shard|chunk|scene|video|vid|seq|sequence|episode|speaker|spk|subject|patient|class|label"
    "|target|category|cam|camera|group|task|volume|slide|doc|db|map|lang|language)(e?s)?"
)
PLACE_OF_DATA = _word("paths?|files?|file_?names?|dirs?|folder|root|urls?|splits?|shards?")
MEMBER_NAME = re.compile(r"(?i)key|name|group|split|field|path")

# Samples and their classes

CLASS_COUNT = re.compile(
    r"(?i)(^|_)((n|nb|no|num|number)_?(of_)?(class(es)?|cls|labels|categories)|(class|cls)_?num)$"
)
LABELS = re.compile(r"(?i)label|class|target|categor|(?<![a-z])ys?(?![a-z])")
ONE_HOT = re.compile(r"(?i)(\w+_)?(labels?|targets?|ys?|one_?hot|multi_?hot)(_matrix)?")
CLASS_SIZES = re.compile(
    r"(?i)(class|cls)_(sample_)?(counts?|sizes|freq|num_list)|(num|samples|items|count)s?_per_(class|cls)"
)
CLASSES = re.compile(r"(?i)classes|class_?names|class_to_idx")
MANY_KEYS = re.compile(r"(?i)(ids|idxs|inds|indices|indexes|mask|choice|perm|keep|order)$")
ARRAYS = re.compile(
    r"(?i)(\w+_)?(image|img|motion|point|cloud|feat|feature|pose|joint|b?box|coord|xyz|pos|audio|wav"
    r"|waveform|mel|signal|observation|keypoint|vertice|segment|frames)(e?s)?(_(list|data|array))?"
)
AUGMENTS = re.compile(r"(?i)transform|augment|noise|jitter|flip|rotate|crop|^rand(?!int)")
LOOKS_UP = re.compile(r"(?i)load|open|read|get|fetch")
GENERATOR = re.compile(r"(?i)rng|rand|^_?rs$|^R$")
SPLIT_SETTING = re.compile(
    r"(?i)transf|aug|tfms?$|^tf$|preprocess|^(set_)?(is_?)?(train|training|eval|mode|phase)(_mode)?$"
)

# Ranks, where they come from a launcher, a config or a caller that is out of sight.
OWN_RANK = re.compile(
    r"(?i)^_?(get_)?((global|local|world|ddp|dist|dp)_)?rank$|process_index|procid"
)
SOME_RANK = re.compile(r"(?i)(?:^|_)(?:rank|process_index)$")
RANK_COUNT = re.compile(r"(?i)world_?size|num_replicas|num_processes")
LOCAL_RANK = re.compile(r"local_?rank|local_process_index|slurm_localid")
GLOBAL_RANK = re.compile(r"^(get_rank|global_rank|node_rank|slurm_procid|process_index|node|nr)$")
DEVICES_OF_A_NODE = re.compile(r"device_count|local_(world_)?size|gpus|nproc")
FIRST_RANK = re.compile(r"(?i)is_(\w+_)?(main|master|primary|zero)")
BESIDE_THE_DATA = re.compile(
    r"(?i)device|map_location|logger|verbose|prefix|download|progress|cache_dir"
)
SHARED_BY_RANKS = re.compile(r"(?i)broadcast|all_gather|all_reduce|sync|shared")
JOINS_GROUP = re.compile(
    r"(?i)process_group|(?:init|set_?up)\w*(?:dist|ddp)|(?:dist|ddp)\w*(?:init|set_?up)|launch|spawn"
)
SEVERAL_PROCESSES = re.compile(
    r"(?i)(?:\.|import |from )\w*(?:deepspeed|fsdp|ddp_|local_rank|distributed\b)"
    r"|[(,]\s*\w*(?:deepspeed|fsdp|ddp_)\w*="
)
"""In attributes, imports and keywords. Only the launcher knows how many ranks a Trainer has."""
RECENT_TRAINER = re.compile(r"\.accelerator\b|processing_class|eval_strategy|num_items_in_batch")
"""Only code for a Hugging Face Trainer that is built on Accelerate has these."""
EPOCH_SETTING = re.compile(
    r"(?i)^(((n|num|max|total|train)_)*epochs|(n|num|max|total|begin|end)_epoch|seed)$|start"
)

# Calls that cannot be followed.
LOGGING = re.compile(r"print\w*|info|debug|warn|warning|log|format|write")
PROGRESS_BAR = re.compile(r"(?i)log|progress|bar|track|meter|tqdm|prefetch|background")
RUNS_EPOCHS = re.compile(r"_*(?:\w+_)?(?:train(?:ing)?(?:_loop|_model)?|epochs?)")
TAKES_A_PASS = re.compile(r"(?i)train|fit|run|epoch|eval|valid|test")
MAY_TRAIN = re.compile(r"(?i)loss|optim|step|train|update|learn|fit|hook|engine|agent|algo|run")
MANAGES_A_LOADER = re.compile(r"prepare|setup|fit|train")
KIND_OF_JOB = re.compile(rf"{DISTRIBUTED.pattern}|(?i:parallel|single|cpu|debug|horovod|deepspeed)")

# Loaders and loops, where the object or the loop's work is out of sight.
_LOADER = r"(?<!down)(?<!up)(?<!un)(?<!re)loader|(?<![a-z])dl"
ONE_LOADER = re.compile(rf"(?i)(?:{_LOADER})(?!s)(?![a-z](?<=dl.))")
LOADERS = re.compile(rf"(?i)(?:{_LOADER})(?:s(?![a-z])|_?(?:list|dict|map))")
ABOUT_LOADERS = re.compile(
    r"(?i)(?:loader|dl)s?_?(?:name|key|id|ind|list|dict|map|type|order|len|size|weight|prob|cfg"
    r"|conf|arg|kw|param|cl|it(?:er|r|$)|gen|cycl)"
    r"|(?<![a-z])(?:num|n|len|iter|inf|infinite)_\w*(?:loader|dl)"
)
KEEPS_ITS_PLACE = re.compile(r"(?i)iter|gen|cycl|inf|stream|(?<![a-z])it(?![a-z])")
EPOCH = re.compile(r"(?i)epoch|(?<![a-z])(?:e|ep|rounds?)(?![a-z])")
STEPS_OF_AN_EPOCH = re.compile(r"(?i)per_?epoch|epoch_(len|size|step)")
STEP_HOOK = re.compile(r"_?train(?:ing)?_(?:step|batch|iter)|on_train_batch_(?:start|end)")
NEXT_BATCH = re.compile(r"(?i)(?<![a-z])next_?\w*batch")
OCCASIONAL = re.compile(r"(?i)step|iter|idx|count|first|debug|verbose|log|vis|plot|save|init")
DATA_OR_ORDER = re.compile(r"(?i)(?:data_?set|sampler)\w*\.")
STEP_COUNT = re.compile(r"steps|iters|T_max|T_0")
IMAGE_SIZE = re.compile(r"(?:im|img|image|crop|input)_?(?:size|sz)|resolution")
POLICY = _word("policy|actor|agent")
MEMORY = re.compile(r"(?i)buffer|memory")
DRAWS_FROM_MEMORY = re.compile(r"sample|choice|randint|randperm|integers")
STORES_IN_MEMORY = re.compile(r"append|add|push|store|extend|insert|remember")
EMPTIES_MEMORY = re.compile(r"clear|reset")
