"""Registries, and the objects in which programs keep their settings."""

from __future__ import annotations

from dplint.libraries.names import Names

_OPENMMLAB = "mmengine|mmcv|mmdet|mmdet3d|mmseg|mmpose|mmaction|mmcls|mmpretrain|mmocr|mmedit"

# Registries. Projects copy these two kinds, so they are known by their methods.

BUILDING_REGISTRAR = "register_module"
"""That of mmcv's kind, whose `build` takes a mapping with the class's name under `TYPE_KEY`."""
REGISTRARS = ("register", BUILDING_REGISTRAR)
TYPE_KEY = "type"
BUILDERS = Names(f"{_OPENMMLAB}:build_from_cfg")
PIPELINES = Names(f"{_OPENMMLAB}:Compose")
"""They build each mapping of a list, and call the results in turn."""
PIPELINE_REGISTRIES = ("TRANSFORMS", "PIPELINES")

PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "setter", "abstractmethod"}
    | {"wraps", "overload", "override", "no_grad", "inference_mode", "dataclass", "lru_cache"}
)
"""They lead into none of the project's code, which spares resolving them."""

# Settings

OVERRIDDEN_DICTS = Names("yacs|fvcore|detectron2:CfgNode", "ml_collections:ConfigDict")
"""They are there to be overridden by a file or on the command line."""
ATTRIBUTE_DICTS = OVERRIDDEN_DICTS | Names(
    *("types:SimpleNamespace", "argparse:Namespace", "easydict:EasyDict", "addict:Dict"),
    *("munch:Munch", "munch:munchify", "munch:Munch.fromDict", "box:Box", "dotmap:DotMap"),
    *("attrdict:AttrDict", f"{_OPENMMLAB}:ConfigDict"),
)
PLAIN_DICTS = Names("builtins:dict", "collections:OrderedDict")
TYPED_DICTS = Names("typing|typing_extensions:TypedDict")
DICT_COPIES = ("copy", "clone", "to_dict", "toDict")
DICT_MERGES = ("update", "merge", "set")
"""How the names of the methods start that overwrite entries."""

PARSED = (".parse_args()", ".parse_known_args")
"""How the name of argparse's namespace ends. See `defaults.result` for the second."""
SWITCHES = {"store_true": False, "store_false": True}
FLAGS = Names("absl|tensorflow:FLAGS")
DEFAULTED = {
    Names("os:environ.get", "os:getenv"): 1,
    Names("typer:Option", "typer:Argument", "pydantic:Field"): 0,
}
"""They give a value from outside, or else `default`, which can also be at this position."""
FIELDS = Names("dataclasses:field")
DATACLASS_PARSERS = Names("tyro:cli", "simple_parsing|draccus|pyrallis:parse")
OPTION_DECORATORS = Names("click:option")
SUPPLYING_DECORATORS = frozenset(
    {"command", "option", "argument", "configurable", "capture", "main", "automain", "wrap"}
)
"""Those of click, typer, gin, sacred, Hydra and draccus, which pass arguments of their own."""
