"""Whether any samples of a dataset can share a batch, and what such a batch is made of."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects, ordinary, workers
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.safety.accounting import require_none
from dplint.safety.data import sample_effects
from dplint.safety.effects import Does, sites_of
from dplint.safety.sites import is_fixed, is_never_assigned
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned
from dplint.semantics.names import Definition
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import receiver, subscript_key
from dplint.semantics.uses import entered_by
from dplint.semantics.values import Collection, Instance, Site, constants, library_name

_SCALARS = ("float", "int", "len", "str", "range", "open")
_KEEP_SHAPES = ("tensor", "as_tensor", "from_numpy", "array", "list", "iter", "shard", "islice")
_FIXED_PICK = re.compile(r"[-\d:]+")
_METHODS = (
    ordinary.CONVERSIONS | ordinary.ELEMENTWISE | {"unsqueeze", "view", "reshape", "mul", "div"}
)


def require_even_samples(editor: Editor, loader: Loader) -> None:
    """Torch collates them, and all have one shape."""
    assumption = "{} does not pair the rows of a batch by their place, or depend on their company"
    require_none(editor, loader.sites("collate_fn"), assumption)
    uneven = (site for each in _leaves(loader) for site in _uneven_parts(each, loader))
    require_none(editor, uneven, "{} has the same shape in all samples")
    runs = sites_of(sample_effects(datasets_of(loader)), Does.TRAIN)
    require_none(editor, runs, "{} gives a sample the same result whenever it runs")


def has_parts(loaders: Sequence[Loader]) -> bool:
    """Whether a batch is a tuple or a dict, so that an index picks a field and not a row."""
    return all(_has_parts(dataset) for each in loaders for dataset in _leaves(each))


def _leaves(loader: Loader) -> list[Dataset]:
    datasets = datasets_of(loader)
    inner = [each for each in datasets if not libraries.SUBSETS.made(library_name(each.made))]
    return inner or datasets


def _has_parts(dataset: Dataset) -> bool:
    if not isinstance(dataset.made, Instance):
        name = dataset.made.name
        return name.endswith("TensorDataset()") or name.startswith(effects.TABLE_PACKAGES)
    samples = [each.node for frame in dataset.entries for each in frame.outputs()]
    return bool(samples) and all(isinstance(each, cst.Tuple | cst.Dict) for each in samples)


def _uneven_parts(dataset: Dataset, loader: Loader) -> Iterator[Site]:
    made = dataset.made
    if isinstance(made, Instance):
        samples = [each for frame in dataset.entries for each in frame.outputs()]
        yield from samples[1:] if samples else [made.site or loader.site]
        for sample in samples[:1]:
            parts = getattr(sample.node, "elements", None)
            is_record = isinstance(sample.node, cst.Tuple | cst.Dict) and parts
            fields = [sample.at(each.value) for each in parts or ()] if is_record else [sample]
            yield from (each for each in fields if not _is_even(each))
    elif not (made.name.endswith("TensorDataset()") or ordinary.EVEN_DATASETS.made(made.name)):
        yield from [made.site] * (not _is_even(made.site))


def _is_even(site: Site, depth: int = limits.PROOF_DEPTH * 3) -> bool:
    """A number, a text, or an array whose shape is the same whichever sample is asked for."""
    node = site.node
    if isinstance(node, cst.BaseNumber | cst.BaseString) or is_fixed(site):
        return True
    parts: list[Site] | None = None
    if isinstance(node, cst.From):
        parts = [site.at(node.item)]
    elif isinstance(node, cst.UnaryOperation):
        parts = [site.at(node.expression)]
    elif isinstance(node, cst.BinaryOperation):
        parts = [site.at(node.left), site.at(node.right)]
        if any(isinstance(value, Collection) for each in parts for value in each.values()):
            return False
    elif isinstance(node, cst.Subscript) and (key := subscript_key(node)):
        is_counter = int in map(type, constants(site.at(key).values()))
        parts = [site.at(node.value)] + [site.at(key)] * (not is_counter)
    elif isinstance(node, cst.Subscript) and len(node.slice) > 1:  # `table[:, 0]`
        picks = (site.at(each.slice).code() for each in node.slice)
        parts = [site.at(node.value)] if all(map(_FIXED_PICK.fullmatch, picks)) else None
    elif isinstance(node, cst.Call):
        parts = _parts_of_call(site)
    elif isinstance(node, cst.Name | cst.Attribute):
        parts = [] if is_never_assigned(site) else _sources(stored_definitions(site))
    return parts is not None and depth > 0 and all(_is_even(each, depth - 1) for each in parts)


def _parts_of_call(call: Site) -> list[Site] | None:
    """Those that must be even for the result to be. None if it may be uneven anyway."""
    given, owner = given_to(call), receiver(call.node)
    if frames := entered_by(call):
        returned = [each for frame in frames for each in frame.returned()]
        return returned if len(returned) == 1 else None
    is_function = any("(" not in each for each in called_names(call))
    if call.name in ("long", "float") and isinstance(owner, cst.Comparison):  # So it is no mask.
        return [call.at(owner.left), *(call.at(each.comparator) for each in owner.comparisons)]
    if call.name in _METHODS and owner and not is_function:
        is_sized = call.name in ("view", "reshape") and not all(map(is_fixed, given))
        return None if is_sized else [call.at(owner)]
    if is_function and call.name in ordinary.ELEMENTWISE:
        return given
    if call.name in ordinary.ALONG_AN_AXIS and owner and not is_function:
        return [call.at(owner), *given]
    if is_function and call.name in _SCALARS:
        return None if call.name in ("range", "open") and _is_per_sample(call) else []
    if is_function and (call.name in _KEEP_SHAPES or call.name.endswith("_like")):
        return given[:1]
    is_table = is_function and effects.TABLES.has_any(called_names(call))
    if is_table or call.name in ordinary.NOISE or (call.name in workers.DRAWS and not is_function):
        return [] if not _is_per_sample(call) or all(map(_is_size, given)) else None
    return None


def _is_per_sample(call: Site) -> bool:
    names = {each.scope.name for each in call.stack()}
    is_repeated = any(each.scope.loops_around(each.node) for each in call.stack())
    return "__getitem__" in names or ("__iter__" in names and is_repeated)


def _is_size(site: Site) -> bool:
    parts = getattr(site.node, "elements", None)
    return all(is_fixed(site.at(each.value)) for each in parts) if parts else is_fixed(site)


def _sources(found: list[Definition]) -> list[Site] | None:
    """Of a variable that is given its value in one place, and at most scaled after that."""
    firsts = [each for each in found if each.binding.kind is not Kind.AUGMENTED]
    updates = [each for each in found if each not in firsts]
    if not found or len(firsts) > 1:
        return None
    parts = [each.value for each in updates if each.value]
    for first in firsts:
        binding = first.binding
        if binding.kind is Kind.PARAMETER and first.frame.scope.name == "__getitem__":
            continue
        if binding.path not in ((), (EACH,)):
            return None
        given = [first.value] if binding.path and first.value else assigned(first)
        if len(given) != 1:
            return None
        parts += given
    return parts + [each.target for each in updates if not firsts]
