"""What a loader is fed with: whether its kind is known, and what else is done with it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.libraries import workers
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.library import passed_values
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.safety.accounting import Verdict, account, all_sources, inert, measured, require_none
from dplint.safety.classes import require_plain_class
from dplint.safety.effects import Does, Effect, effects_in, sites_of, whole
from dplint.safety.holdings import left_unchanged, makers_of, through_loader, wrapped
from dplint.safety.sites import possible_values, quoted
from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import setup_frames
from dplint.semantics.classes import class_mentions, library_bases, method
from dplint.semantics.dependence import sources
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.references import anywhere
from dplint.semantics.tree import dotted
from dplint.semantics.uses import How, Use
from dplint.semantics.values import (
    Class,
    Collection,
    Constant,
    Frame,
    Function,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    library_name,
)
from dplint.semantics.variables import binding_values
from dplint.source.edits import NoFixError

_STORED_LENGTH = re.compile(r"len\([\w.]+\)|[\w.]+\.(shape\[0\]|size\(0\))")


def as_built_by_anyone(loader: Loader) -> list[Loader]:
    """The loader with the arguments of all its callers."""
    return list(filter(None, map(loader_of, anywhere(loader.site).values()))) or [loader]


def is_table(value: Value, depth: int = limits.WRAPPING) -> bool:
    """Whether the object is known to give the same set of samples by index in every pass."""
    if isinstance(value, Instance):
        bases = library_bases(value.cls)
        is_plain = all(b in known.PLAIN_BASES or b.startswith(known.TABLE_PACKAGES) for b in bases)
        return is_plain and not method(value, "__iter__")
    if not isinstance(value, Opaque):
        return isinstance(value, Collection | Constant)
    node, name = value.site.node, value.name.partition("(")[0]
    if name in libraries.DATASET_WRAPPERS and "Chain" not in name:
        inner = passed_values(arguments_of(value.site)[:1])
        return depth > 0 and all(is_table(each, depth - 1) for each in inner)
    if isinstance(node, cst.Subscript | cst.BinaryOperation):
        parts = [node.value] if isinstance(node, cst.Subscript) else [node.left, node.right]
        return any(all(map(is_table, possible_values(value.site.at(each)))) for each in parts)
    return name in known.TABLES or name.startswith(known.TABLE_PACKAGES)


def require_tables(editor: Editor, loader: Loader, assumption: str) -> None:
    """`{}` in the assumption stands for the dataset."""
    for each in as_built_by_anyone(loader):
        given = each.sites("dataset")
        doubts = (site for site in given if not all(map(is_table, possible_values(site))))
        require_none(editor, doubts if given else [each.site], assumption)


def refuse_self_splitting(loader: Loader) -> None:
    for dataset in datasets_of(loader):
        if workers.STREAM_LIBRARIES.has_any([*dataset.bases, library_name(dataset.made)]):
            raise NoFixError(f"`{dataset.name}` splits itself by rank and by worker")


def sample_effects(datasets: Iterable[Dataset]) -> list[Effect]:
    roots = (frame for each in datasets for frame in each.entries or each.sample_code)
    return effects_in(map(whole, roots))


def require_stateless(editor: Editor, datasets: Iterable[Dataset]) -> None:
    """A sample follows from the dataset's own attributes, whichever were asked for before it."""
    for dataset in datasets:
        writes = sites_of(sample_effects([dataset]), Does.WRITE)
        require_none(editor, writes, "later samples do not depend on {}")
        if isinstance(dataset.made, Instance):
            require_plain_class(editor, dataset.made.cls)
        code = [*dataset.sample_code, *filter(None, [dataset.method("__len__")])]
        _require_steady_variables(editor, code)


def _require_steady_variables(editor: Editor, code: Iterable[Frame]) -> None:
    """Those of the module, of a class, or of a function around the code."""
    outer = {
        definition.binding: definition
        for frame in code
        for name, reads in frame.scope.reads.items()
        if name.isidentifier()
        for definition in definitions(frame.at(reads[0]))
        if definition.frame.scope is not frame.scope or name in frame.scope.shared_names
    }
    assumption = "{} does not change what the samples are made of"
    for binding, definition in outer.items():
        target = definition.target
        if binding.kind is Kind.DEFINITION or all(map(_is_code, binding_values(definition))):
            continue
        others = target.scope.bindings.get(target.name, [])[1:]
        is_rebound = target.scope.is_function or others or target.scope.loops_around(target.node)
        require_none(editor, [target] * bool(is_rebound or binding.imported), assumption)
        if definition.value and not all(map(_is_immutable, definition.value.values())):
            judges = [inert, measured, wrapped, through_loader, left_unchanged]
            account(editor, [definition.value], judges, assumption)


def _is_immutable(value: Value) -> bool:
    return isinstance(value, Constant) or known.IMMUTABLE.made(library_name(value))


def _is_code(value: Value) -> bool:
    return isinstance(value, Library | Function | Class)


def may_draw(loader: Loader) -> bool:
    """Whether its batches, or their order, may follow torch's generator."""
    datasets = datasets_of(loader)
    effects = [*sample_effects(datasets), *effects_in(map(whole, loader.collate_frames()))]
    given = (v for each in datasets for v in passed_values(each.arguments))
    return bool(
        loader.switches("shuffle")
        or not all(map(_is_self_seeded, loader.values("sampler")))
        or any(sites_of(effects, Does.DRAW, Does.UNKNOWN))
        or not all(is_table(v) for each in loader.sites("dataset") for v in possible_values(each))
        or any("transforms" in library_name(each) for each in given)
    )


def _is_self_seeded(sampler: Value) -> bool:
    return sampler == Constant(None) or libraries.DISTRIBUTED_SAMPLERS.made(library_name(sampler))


def require_fixed_inputs(editor: Editor, loader: Loader, during: Site | None = None) -> None:
    """Nothing changes the loader's dataset or its sampler, or what those were made from."""
    for each in as_built_by_anyone(loader):
        given = [s for name in ("dataset", "sampler", "batch_sampler") for s in each.sites(name)]

        def built(use: Use, loader: Loader = each) -> Verdict:
            """By a constructor, or by plain statements ahead of the loader."""
            site, place = use.site, loader.site
            if use.how not in (How.STORED, How.CALLED, How.OPERAND):
                return None
            if (
                site.scope is place.scope
                and site.scope.order[site.node] < place.scope.order[place.node]
            ):
                around = site.scope.loops_around(site.node)
                return None if {*around} & {*place.scope.loops_around(place.node)} else ()
            return () if site.scope.name == "__init__" else None

        def refuse(use: Use) -> Verdict:
            is_change = use.how is How.STORED or (use.how is How.CALLED and _writes(use.site))
            if during and is_change and use.site.is_inside(during):
                raise NoFixError(f"{quoted(use.site)} changes the data from step to step")
            return None

        judges = [inert, measured, wrapped, through_loader, left_unchanged, built, refuse]
        assumption = "{} does not change what the loader gives"
        account(editor, makers_of(editor, given, limits.WRAPPING), judges, assumption)


def require_readable_again(editor: Editor, loader: Loader) -> None:
    """For a fix that reads more of the data. A second `backward` through a graph raises."""
    made = (each.made for each in datasets_of(loader) if isinstance(each.made, Instance))
    built = [whole(frame) for each in made for frame in setup_frames(each)]
    given = all_sources(editor, loader.sites("dataset"))
    built += (each for each in given if isinstance(each.node, cst.Call))
    runs = sites_of(effects_in(built), Does.TRAIN)
    require_none(editor, runs, "{} leaves no autograd graph in the data")


def require_real_length(editor: Editor, loader: Loader) -> None:
    """For a fix that makes a pass run to its end, which no run has shown to be in reach."""
    frames = filter(None, (each.method("__len__") for each in datasets_of(loader)))
    lengths = (each for frame in frames for each in frame.returned())
    made_up = (each for each in lengths if not _STORED_LENGTH.fullmatch(each.code()))
    require_none(editor, made_up, "{} is the real number of samples, and a pass can finish")


def _writes(call: Site) -> bool:
    return any(sites_of(effects_in([call]), Does.WRITE))


def require_no_epoch_of_its_own(editor: Editor, loader: Loader) -> None:
    """The runtime calls `set_epoch` on whatever has one."""
    pattern = word_pattern("set_epoch")
    for dataset in datasets_of(loader):
        if isinstance(dataset.made, Instance) and class_mentions(dataset.made.cls, pattern):
            editor.guess(f"`{dataset.name}.set_epoch` may be called for each pass")


def require_stock_order(editor: Editor, loader: Loader) -> None:
    """Its class and its samplers are torch's own, so a new pass is as good as the first."""
    stock = libraries.PLAIN_SAMPLERS | libraries.DISTRIBUTED_SAMPLERS
    for each in as_built_by_anyone(loader):
        is_stock = isinstance(each.made, Opaque) and each.kind in libraries.TORCH_LOADERS
        doubts = [] if is_stock else [each.site]
        doubts += each.sites("batch_sampler")
        for value in each.values("sampler"):
            is_known = value == Constant(None) or stock.made(library_name(value))
            doubts += [] if is_known else each.sites("sampler") or [each.site]
        require_none(editor, doubts, "{} can begin any number of passes, each as long as the first")


def unordered(data: Iterable[Site]) -> Iterator[Site]:
    """The sets and folder listings behind the data, less those that are sorted."""
    for site in sources(data, skip=is_sorted):
        is_listing = isinstance(site.node, cst.Call) and site.name in known.UNORDERED
        yield from [site] * (is_listing or isinstance(site.node, cst.Set | cst.SetComp))


def is_sorted(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and dotted(node.func) == "sorted" and len(node.args) == 1
