"""How data is held: where it is made, and the loaders and subsets through which code reaches it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.libraries import options
from dplint.libraries.flows import Link
from dplint.pipeline.data.library import flattened, is_model
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.safety.accounting import Verdict, all_sources, is_call_of
from dplint.safety.effects import Does, effects_in, sites_of, whole
from dplint.safety.freshness import may_view
from dplint.safety.ordinary import is_known_call
from dplint.safety.passes import passing
from dplint.safety.sites import possible_values
from dplint.semantics.arguments import argument_sites, arguments_of, given_to, passed_sites
from dplint.semantics.calls import called_names, function_values
from dplint.semantics.flow import Holder
from dplint.semantics.inputs import inputs
from dplint.semantics.programs import program_of
from dplint.semantics.references import constructor_references
from dplint.semantics.tree import COMPREHENSIONS, dotted
from dplint.semantics.uses import How, Use, entered_by, items_of
from dplint.semantics.values import (
    Class,
    Collection,
    Instance,
    Key,
    Opaque,
    Site,
    Value,
    library_name,
    origin,
)

_DISPLAYS = (cst.List, cst.Dict, cst.Set, *COMPREHENSIONS)
_THROUGH_A_SAMPLER = re.compile(r"\.data_source\b|ampler\.dataset\b")
_MAKES_CONTAINER = ("list", "dict", "set", "sorted", "deque")


def loaders_made_by(call: Site) -> list[Loader]:
    made = [call.frame.receiver] if call.name == "__init__" else call.values()
    return [loader for each in made if each and (loader := _as_loader(each))]


def _as_loader(value: Value) -> Loader | None:
    """Also the runtime's, which an earlier fix may have put there."""
    if isinstance(value, Opaque) and options.RUNTIME_LOADERS.made(value.name):
        return Loader(value, value.site, value.name[:-2], arguments_of(value.site))
    return loader_of(value)


def objects_of_class(editor: Editor, cls: Class) -> list[Site]:
    """The calls that make one, of a subclass too."""
    found = constructor_references(cls)
    if not found.is_complete:
        editor.guess(f"`{cls.scope.name}` is built only where dplint sees that")
    return found.calls


def makers_of(editor: Editor, sites: Iterable[Site], depth: int = 0) -> Iterator[Site]:
    """Where the objects are made, and down to `depth` those that they were made from."""
    for site in sites:
        values = possible_values(site)
        if any(isinstance(each, Collection) for each in values):
            yield from filter(_makes_container, all_sources(editor, [site], skip=_is_element))
        for value in flattened(dict.fromkeys(values, frozenset()), 1):
            if (made := origin(value)) and not isinstance(made.node, cst.Param):
                yield made
                yield from makers_of(editor, _viewed(made), depth)
                given = (
                    passed_sites(arguments_of(made)) if depth and _keeps_arguments(value) else []
                )
                yield from makers_of(editor, given, depth - 1)


def _viewed(made: Site) -> list[Site]:
    """The named array that `made` is a view of."""
    node = made.node
    base: cst.CSTNode | None = None
    if isinstance(node, cst.Subscript) and isinstance(node.slice[0].slice, cst.Slice):
        base = node.value
    elif isinstance(node, cst.Call):
        base = next((each.site.node for each in inputs(made) if each.link is Link.VIEW), None)
    is_other = base and dotted(base) and made not in map(origin, made.at(base).values())
    return [made.at(base)] if base and is_other else []


def _is_element(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseElement | cst.BaseDictElement | cst.CompFor)


def _makes_container(site: Site) -> bool:
    is_call = isinstance(site.node, cst.Call) and site.name in _MAKES_CONTAINER
    return is_call or isinstance(site.node, _DISPLAYS)


def _keeps_arguments(value: Value) -> bool:
    name = library_name(value)
    return isinstance(value, Instance) or name.startswith(("torch.utils.data.", "torchvision."))


def wrapped(use: Use) -> Verdict:
    """Loaders, subsets and samplers keep it, and code may reach it through them."""
    if use.how is not How.PASSED:
        return None
    call, holder, names = use.site, use.holder, called_names(use.site)
    is_listed = bool(holder.path) and not str(holder.path[0]).startswith(".")
    if loaders := loaders_made_by(call):
        name = next(
            (n for n in ("sampler", "batch_sampler") if holder.site in loaders[0].sites(n)), None
        )
        return [holder.moved(each.site, f".{name or 'dataset'}") for each in loaders]
    if libraries.DATASET_SPLITTERS.has_any(names):
        return [holder.moved(call, Key.ANY, ".dataset")]
    if libraries.DATASET_WRAPPERS.has_any(names) or any(n.endswith("TensorDataset") for n in names):
        inner = holder if is_listed else holder.moved(call, Key.ANY)
        is_subset = libraries.SUBSETS.has_any(names)
        many = ".tensors" if call.name == "TensorDataset" else ".datasets"
        return [holder.moved(call, ".dataset") if is_subset else inner.moved(call, many)]
    if libraries.BATCH_SAMPLERS.has_any(names):
        return [holder.moved(call, ".sampler")]
    samplers = libraries.PLAIN_SAMPLERS | libraries.DISTRIBUTED_SAMPLERS
    is_kept = samplers.has_any(names) and not program_of(call).mentions(_THROUGH_A_SAMPLER)
    return () if is_kept else None


def zipped(use: Use) -> Verdict:
    """A list of them goes through `zip` or `enumerate`."""
    holder, call = use.holder, use.site
    if not is_call_of(use, "zip", "enumerate") or holder.path[:1] != (Key.ANY,):
        return None
    at = 1 if call.name == "enumerate" else given_to(call).index(holder.site)
    return [Holder(call, (Key.ANY, at, *holder.path[1:]))]


def is_in_loader(use: Use) -> bool:
    """Whether what is used is a loader that holds the object, or an iterator over one."""
    values = use.holder.site.values()
    is_loader = any(_as_loader(v) or is_progress_bar(origin(v) or use.holder.site) for v in values)
    return bool(use.holder.path) and (use.holder.started or is_loader)


def through_loader(use: Use) -> Verdict:
    """What is done with a loader leaves its parts alone, unless the loader is lost to sight."""
    if not is_in_loader(use) or use.how is How.LOST:
        return None
    return passing(use) or ()


def left_unchanged(use: Use) -> Verdict:
    """It is only read. Whatever may be a view or a part of it is followed in turn."""
    site, how, holder = use.site, use.how, use.holder
    is_listed = holder.path[:1] == (Key.ANY,)
    rows = holder if is_listed else Holder(holder.site, (Key.ANY,))
    if how is How.OPERAND:
        is_update = isinstance(site.node, cst.AugAssign) and site.node.target is holder.site.node
        return None if is_update else ()
    if how is How.ITERATED and isinstance(site.node, cst.For | cst.CompFor):
        return items_of(rows, site.node)
    if how is How.RETURNED or isinstance(site.node, cst.From):  # A loader copies its samples.
        return () if site.scope.name in ("__getitem__", "__iter__") else None
    if how in (How.READ, How.INDEXED):
        is_metadata = how is How.READ and site.name in (*known.METADATA, "device")
        return () if is_metadata else [Holder(site)]
    if how in (How.CALLED, How.INVOKED):
        frames = entered_by(site) or []
        effects = effects_in(map(whole, frames) if frames else [site])
        own = (e for e in effects if frames or e.site == site)
        if any(sites_of(own, Does.WRITE, Does.UNKNOWN)):
            return None
        return [Holder(site)] * (how is How.CALLED and not frames and bool(may_view(site)))
    if how is not How.PASSED or site.name.endswith(("_", "into")):
        return None
    if any(map(is_model, function_values(site))):
        return ()
    names = called_names(site)
    is_read = names and all(n in known.COMPUTING and n not in known.CHANGING for n in names)
    if not (is_read and is_known_call(site)) or argument_sites(site, "inplace"):
        return None
    if holder.site not in may_view(site):
        return ()
    return zipped(use._replace(holder=rows)) or (None if holder.path else [Holder(site)])
