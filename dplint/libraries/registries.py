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
