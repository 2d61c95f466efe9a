"""Writing one argument of a loader in terms of another, and taking arguments out."""

from __future__ import annotations

import libcst as cst

from dplint.editing.editor import Editor, text_of
from dplint.pipeline.data.loaders import Loader
from dplint.semantics.tree import walk
from dplint.semantics.values import Instance, Site
from dplint.source.edits import NoFixError

_ATOMS = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.BaseNumber, cst.BaseString)
_DEPENDENTS = {
    "num_workers": ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout"),
    "pin_memory": ("pin_memory_device",),
}


def switch_off(editor: Editor, loader: Loader, *options: str) -> None:
    """Take out those of the options that may be on, with the ones that torch ties to them."""
    call, gone = cst.ensure_type(loader.site.node, cst.Call), []
    for option in filter(loader.switches, options):
        names = (option, *_DEPENDENTS[option])
        own = [each for each in call.args if each.keyword and each.keyword.value in names]
        given = {site.node for name in names for site in loader.sites(name)}
        if not loader.sites(option) or not given <= {each.value for each in own}:
            raise NoFixError(f"`{option}` is not set by a keyword of this call")
        gone += own
    editor.remove_items(loader.site, call.args, gone)


def has_workers_text(loader: Loader) -> str:
    """Whether the loader has workers, as one more argument of its own call."""
    counts = loader.sites("num_workers")
    if isinstance(loader.made, Instance):
        raise NoFixError("the loader's own class may not pass another argument on")
    if len(counts) != 1 or holder_of(counts[0]) is not loader.site.node:
        raise NoFixError("`num_workers` is not written in the loader's call")
    if loader.sites("persistent_workers"):
        raise NoFixError("`persistent_workers` is turned off on purpose")
    if not can_be_repeated(counts[0]):
        raise NoFixError("the value of `num_workers` would be computed twice")
    return "True" if isinstance(counts[0].node, cst.Integer) else f"{as_operand(counts[0])} > 0"


def holder_of(value: Site) -> cst.CSTNode:
    parents = [parent for parent, _ in value.scope.ancestors(value.node)]
    return parents[1] if isinstance(parents[0], cst.Arg | cst.DictElement) else value.node


def can_be_repeated(site: Site) -> bool:
    calls = (site.at(node) for node in walk(site.node) if isinstance(node, cst.Call))
    is_pure = all(e.name in ("int", "min", "max", "get", "getattr", "cpu_count") for e in calls)
    return is_pure and not any(isinstance(node, cst.NamedExpr) for node in walk(site.node))


def as_operand(site: Site) -> str:
    is_atom = isinstance(site.node, _ATOMS) or getattr(site.node, "lpar", None)
    return text_of(site) if is_atom else f"({text_of(site)})"
