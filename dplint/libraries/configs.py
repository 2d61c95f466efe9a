"""The libraries that read configs, and that build objects from them."""

from __future__ import annotations

import re
from typing import NamedTuple

from dplint.libraries.names import Names

YAML = (".yaml", ".yml")
JSON = (".json",)
TOML = (".toml",)
ANY_FORMAT = (*YAML, *JSON, ".py")

PACKAGES = frozenset(
    {"yaml", "ruamel", "oyaml", "omegaconf", "yacs", "box", "munch", "hyperpyyaml", "srsly", "json"}
    | {"json5", "orjson", "ujson", "tomllib", "tomli", "toml", "tomlkit", "mmengine", "mmcv"}
    | {"hydra", "pydoc", "argparse", "types", "fvcore"}
)
"""Those of the calls below."""

PYTHON_CONFIG_WORDS = ("fromfile",)
OPTION_DECLARATIONS = ("add_argument", "add_option", "option", "DEFINE_integer")
YAML_WORDS = ("yaml", "YAML", "OmegaConf", "merge_from_file", "hydra")
"""A program with none of these reads YAML only through some other library."""
IMPORTS_BY_PATH = (
    *("import_module", "__import__", "spec_from_file_location", "SourceFileLoader", "run_path"),
    "DEFINE_config_file",
)
"""With these, the command line can choose a Python module as the config."""

READERS = (
    (
        Names(
            *("yaml|ruamel|oyaml:load", "yaml|ruamel|oyaml:safe_load", "yaml:full_load"),
            *("yaml:unsafe_load", "omegaconf:OmegaConf.load", "yacs:load_cfg", "box:from_yaml"),
            *("munch:fromYAML", "hyperpyyaml:load_hyperpyyaml", "srsly:read_yaml"),
        ),
        YAML,
    ),
    (Names("json|json5|orjson|ujson:load", "json|json5|orjson|ujson:loads"), JSON),
    (Names("tomllib|tomli|toml|tomlkit:load", "tomllib|tomli|toml|tomlkit:loads"), TOML),
    (Names("mmengine|mmcv:Config.fromfile"), ANY_FORMAT),
)
"""Calls whose first argument is a file, its path or its text, and the endings that it may have."""

CONVERTERS = Names(
    *("omegaconf:to_container", "omegaconf:to_object", "omegaconf:create", "omegaconf:DictConfig"),
    *("mmengine|mmcv:Config", "mmengine|mmcv:ConfigDict"),
)
"""They give a config with the values of their first argument."""
NAMESPACES = Names("argparse:Namespace", "argparse:parse_args", "types:SimpleNamespace")
"""Code may copy a config's entries into what these return."""
MERGERS = Names("omegaconf:merge", "omegaconf:unsafe_merge")
COMMAND_LINE_CONFIGS = Names("omegaconf:from_cli", "omegaconf:from_dotlist")
"""What a user adds on the command line is not in the project. It counts as empty."""
DEFAULTS_IN_CODE = Names("yacs|fvcore:CfgNode")
"""Defaults are stored in one of these, and `MERGES_FILE` then lays a file over them."""
MERGES_FILE = "merge_from_file"

HYDRA_MAIN = Names("hydra:main")
HYDRA_COMPOSE = Names("hydra:compose")
HYDRA_INITIALIZE = Names("hydra:initialize", "hydra:initialize_config_dir")
INSTANTIATE = Names("hydra:utils.instantiate", "hydra:utils.call")
LOCATE = Names("hydra:get_class", "hydra:get_method", "hydra:get_object", "pydoc:locate")
LIGHTNING_CLI = Names("lightning|pytorch_lightning:LightningCLI")
CLI_CLASSES = (("model", "model_class", 0), ("data", "datamodule_class", 1))
"""The key of a `LightningCLI` config, and the parameter that names the class that it is for."""
CLI_FIT = "fit"
"""A config that is given before the subcommand has its sections under that."""
CLI_TRAINER = "trainer", "lightning.pytorch.Trainer"


class Recipe(NamedTuple):
    """How a mapping names a class. Without `arguments`, its other keys are the arguments."""

    target: str
    arguments: str = ""
    builds_nested: bool = True


HYDRA = Recipe("_target_")
JSONARGPARSE = Recipe("class_path", "init_args")
RECIPES = (HYDRA, JSONARGPARSE, Recipe("target", "params", builds_nested=False))
PARTIAL, RECURSIVE, POSITIONAL = "_partial_", "_recursive_", "_args_"

RUNNER_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
"""mmengine's `Runner` gives what is under each of these keys to torch's `DataLoader`."""
RUNNER_LOADER = "torch.utils.data.DataLoader"
LOADER_MODULES = ("torch.utils.data", "torch.utils.data.dataloader")
TYPE_AND_ARGS = Recipe("type", "args", builds_nested=False)
"""A project's own factory looks the class up in a module that its caller gives."""
MMCV_DATA = "data"
MMCV_OPTIONS = {
    "num_workers": "workers_per_gpu",
    "batch_size": "samples_per_gpu",
    "persistent_workers": "persistent_workers",
}
"""mmcv 1 takes these from `data.train_dataloader` and its like, or else from `data` itself."""
MMCV_OWN_OPTIONS = {"drop_last": "drop_last", "prefetch_factor": "prefetch_factor"}
"""Those of `data` itself do not reach every split in every toolbox."""
RUNNER_EPOCH_HOOK = ("default_hooks", "sampler_seed")
"""The hook that calls `set_epoch`. None removes it."""
RUNNER_EPOCH_SETTINGS = (
    (("train_dataloader", "sampler", "type"), "DefaultSampler"),
    (("train_dataloader", "sampler", "shuffle"), True),
    (("train_cfg", "type"), "EpochBasedTrainLoop"),
    (("train_cfg", "by_epoch"), True),
)
"""The hook is needed unless one of these is set otherwise. A loop by iterations sets the epoch."""
RUNNER_EPOCHS = ("train_cfg", "max_epochs")
RUNNER_OWN_HOOKS, EPOCH_HOOK_CLASS = "custom_hooks", "DistSamplerSeedHook"

OWN_SPLIT_WORDS = ("DistributedSampler", "DistributedDataParallel", "init_process_group")
"""A program with none of these runs on one rank, or leaves the split to a framework."""
TRAINER_SWITCHES = ("use_distributed_sampler", "replace_sampler_ddp")
CONFIG_FOLDER = re.compile(r"/configs?/")
CONFIG_PATH = re.compile(r"(?i)(?<![a-z])(conf(ig)?|cfg|h?param|option|setting)s?(?![a-z])")
"""Tells a config from a data file, where no code is seen to load either."""
TOOL_FILES = (
    *("docker-compose", "compose.", "environment", "mkdocs", "codecov", "meta.", "metafile"),
    *("model-index", "pyproject", "dplint", "package", "tsconfig", "conda", "readthedocs"),
)
"""How the names of other tools' settings start."""
