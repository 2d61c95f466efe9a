"""The rules that ship with dplint. Each module in a family's folder defines one `RULE`."""

from importlib import import_module
from pkgutil import walk_packages

from dplint.rule import Rule

__all__ = ["RULES"]

RULES: list[Rule] = [
    import_module(module.name).RULE
    for module in walk_packages(__path__, f"{__name__}.")
    if not module.ispkg
]
