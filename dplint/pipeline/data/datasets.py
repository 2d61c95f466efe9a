"""Which classes are datasets, and which code runs for each of their samples."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeGuard

import libcst as cst

from dplint import libraries
from dplint.pipeline import hints
from dplint.pipeline.data.library import flattened, is_model, passed_values
from dplint.pipeline.data.library_streams import stream_kind
from dplint.pipeline.data.loaders import Loader, loader_of, loaders_in
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values, arguments_of
from dplint.semantics.attributes import stores_by_maker
from dplint.semantics.callers import constructions
from dplint.semantics.calls import (
    called_names,
    function_values,
    invoke,
    is_plainly_named,
    method_frame,
)
from dplint.semantics.classes import library_bases, method, subclasses
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.found import Found
from dplint.semantics.memo import memoized, shared
from dplint.semantics.reach import reach
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import last_name, receiver, words
from dplint.semantics.values import Class, Frame, Generator, Instance, Opaque, Site, Value, union

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis
    from dplint.semantics.modules import Module

_MAPPINGS = re.compile(r"[Dd]ict\b|Mapping\b")
_NEAR_LOADER = re.compile(r"oader|ataset")
_TORCH_IMPORT = re.compile(r"(?m)^(import|from) torch\b")
_TRANSFORM_CODE = re.compile(r"transforms?\s*=|ImageFolder\(")


@dataclass(frozen=True)
class Dataset:
    """An object of one of the project's dataset classes, or of a library's."""

    made: Instance | Opaque

    @property
    def analysis(self) -> Analysis:
        return self.made.analysis if isinstance(self.made, Instance) else self.made.site.analysis

    @property
    def name(self) -> str:
        made = self.made
        return made.cls.scope.name if isinstance(made, Instance) else made.site.name

    @property
    def definition(self) -> cst.CSTNode:
        """The class, or the call of a library's."""
        made = self.made
        return made.cls.scope.node if isinstance(made, Instance) else made.site.node

    @property
    def arguments(self) -> tuple[Site, ...]:
        made = self.made
        return made.arguments if isinstance(made, Instance) else arguments_of(made.site)

    @cached_property
    def bases(self) -> list[str]:
        return library_bases(self.made.cls) if isinstance(self.made, Instance) else []

    def method(self, name: str) -> Frame | None:
        return method_frame(self.made, name) if isinstance(self.made, Instance) else None

    @cached_property
    def is_stream(self) -> bool:
        if libraries.STREAM_BASES.has_any(self.bases) or self.stream_kind:
            return True
        return self.method("__iter__") is not None and self.indexer is None

    @cached_property
    def stream_kind(self) -> str:
        """The library's class or function that began this stream, if one did."""
        return stream_kind(self.made)

    @property
    def splits_itself(self) -> bool:
        """Whether the library gives each rank and each worker its own part of this stream."""
        return self.stream_kind in libraries.SELF_SPLITTING_STREAMS

    @cached_property
    def indexer(self) -> Frame | None:
        """The method that turns an index into a sample."""
        is_graph = libraries.GRAPH_DATASET_BASES.has_any(self.bases)
        return (self.method("get") if is_graph else None) or self.method("__getitem__")

    @cached_property
    def entries(self) -> list[Frame]:
        """The methods that a loader calls for samples."""
        names = ("__iter__", "__next__") if self.is_stream else ("__getitem__", "__getitems__")
        hooks = libraries.SELF_SPLITTING_HOOKS if self.splits_itself else ()
        found = [*map(self.method, (*names, *hooks)), None if self.is_stream else self.indexer]
        return list(dict.fromkeys(filter(None, found)))

    @property
    @shared
    def sample_code(self) -> Found[Frame]:
        """All code that runs for a sample: the entries, the transforms, and what they reach."""
        return reach([*self.entries, *self._library_transforms()])

    def _library_transforms(self) -> Iterator[Frame]:
        """Transforms that a library's `__getitem__` applies, out of sight."""
        site = self.made.site
        is_graph = libraries.GRAPH_DATASET_BASES.has_any(self.bases)
        if site and (is_graph or not self.entries):
            for name in libraries.TRANSFORM_ARGUMENTS:
                at = libraries.TRANSFORM_POSITIONS.get((site.name, name))
                later = (each.value for each in stores_by_maker(self.made, name) if each.value)
                for transform in union([argument_values(site, name, at), *map(Site.values, later)]):
                    yield from invoke(transform, site)

    @property
    @shared
    def generators(self) -> list[Frame]:
        """The generator functions whose items the stream hands out."""
        found = [frame for frame in self.entries if frame.scope.name == "__iter__"]
        for frame in found:
            forwarded = [*frame.scope.returned, *(each.item for each in frame.scope.all(cst.From))]
            forwarded += (loop.iter for loop in frame.scope.all(cst.For))
            for node in forwarded:
                if (
                    isinstance(node, cst.Call)
                    and last_name(node) in ("iter", "enumerate")
                    and node.args
                ):
                    node = node.args[0].value
                made = (v.frame for v in frame.at(node).values() if isinstance(v, Generator))
                found += (each for each in made if each not in found)
        return [frame for frame in found if frame.scope.all(cst.Yield)]

    @property
    @shared
    def forwards_batches(self) -> bool:
        """Whether this is a stream over a loader, such as a prefetcher."""
        if not self.is_stream:
            return False
        frames = [f for f in self.sample_code if f.receiver == self.made]
        reads = (f.at(node) for f in frames for node in f.scope.all(cst.Attribute))
        return any(
            (hints.LOADER.search(site.name) and not site.is_called)
            or any(map(loader_of, site.values()))
            for site in reads
        )

    def model_calls(self) -> Iterator[Site]:
        for frame in self.sample_code:
            for call in frame.calls():
                owner = receiver(call.node)
                named = hints.MODEL.search(call.name) or (
                    owner and hints.MODEL.search(last_name(owner))
                )
                if named or any(map(is_model, function_values(call))):
                    yield call


def _is_dataset_name(name: str) -> bool:
    return (
        name in libraries.DATASET_BASES
        or name.startswith(libraries.DATASET_PACKAGES)
        or name.endswith("Dataset")
    )


def has_dataset_base(cls: Class) -> bool:
    return any(map(_is_dataset_name, library_bases(cls)))


@memoized(lambda _: False)
def is_dataset_class(cls: Class) -> bool:
    """With no dataset among its bases, a class counts if named as one or given to a loader."""
    if has_dataset_base(cls):
        return True
    if not _is_indexed(cls) or not method(Instance(cls), "__len__"):
        return False
    if _is_named_dataset(cls):
        return True
    made = (each.site for each in constructions(cls) if each.site)
    sites = (site for site in made if _NEAR_LOADER.search(site.scope.module.code))
    uses = (use for site in sites for use in follow(site, towards_loader, limits.STEPS_TO_A_LOADER))
    return any(use.act is Act.PASSED for use in uses)


def _is_named_dataset(cls: Class) -> bool:
    return (
        bool(hints.DATASET_CLASS.search(cls.scope.name))
        and {*library_bases(cls)} <= {"builtins.object"}
        and bool(_TORCH_IMPORT.search(cls.scope.module.code))
    )


def _is_indexed(cls: Class) -> bool:
    is_mapping = _MAPPINGS.search(" ".join(library_bases(cls)))
    return (
        bool(method(Instance(cls), "__getitem__"))
        and not is_mapping
        and not is_model(Instance(cls))
    )


def serves_as_dataset(cls: Class) -> bool:
    """Also true of a mixin that gives its methods to a dataset."""
    return any(map(is_dataset_class, [cls, *subclasses(cls)]))


def wrappers_made_by(call: Site) -> list[Holder]:
    """What stands for a dataset once a library has wrapped or split it."""
    names = called_names(call)
    if libraries.DATASET_SPLITTERS.has_any(names):
        return [Holder(call), *(Holder(call, (position,)) for position in range(3))]
    return [Holder(call)] if libraries.DATASET_WRAPPERS.has_any(names) else []


def towards_loader(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    if wrappers := wrappers_made_by(call):
        yield from wrappers
    elif not holder.path:
        for loader in filter(None, map(loader_of, call.values())):
            if holder.site in loader.sites("dataset"):
                yield Use(Act.PASSED, call)


def dataset_classes(analysis: Analysis) -> Iterator[Class]:
    """The classes of the file that may be datasets, and their heirs in files that hide it."""
    scopes = classes_matching(analysis.module.scope, _dataset_code(analysis.module))
    declared = [analysis.class_of(scope) for scope in scopes]
    found = [each for each in declared if has_dataset_base(each) or _is_indexed(each)]
    heirs = (heir for cls in found for heir in subclasses(cls))
    yield from dict.fromkeys(
        [*found, *(h for h in heirs if not h.scope.may_mention(_dataset_code(h.scope.module)))]
    )


def _dataset_code(module: Module) -> re.Pattern[str]:
    aliases = "".join(f"|{alias}" for name, alias in module.aliases if "Dataset" in name)
    return re.compile(
        rf"class\s+\w+[^:(]*\([^:]*?(?:ata[sS]et|DataPipe{aliases})|__getitem|__iter__"
    )


def objects_of(cls: Class) -> list[Dataset]:
    """One for each place that builds the class, or one that stands for all if there is none."""
    made = sorted(constructions(cls), key=lambda each: not _is_given_device(each))
    return [Dataset(each) for each in made[: limits.DATASETS] or [Instance(cls)]]


def _is_given_device(made: Instance) -> bool:
    return any(hints.DEVICE.search(words(each.node)) for each in made.arguments)


def library_datasets(analysis: Analysis) -> Iterator[Dataset]:
    """The library datasets that the file builds with a transform."""
    for frame in analysis.frames_matching(_TRANSFORM_CODE):
        for call in filter(is_plainly_named, frame.calls()):
            names = filter(_is_dataset_name, called_names(call))
            yield from (Dataset(Opaque(call, f"{name}()")) for name in names)


def datasets_in(values: Iterable[Value]) -> list[Dataset]:
    """The datasets among `values`, followed by those that they wrap."""
    objects = (each for each in values if isinstance(each, Instance | Opaque))
    found = list(dict.fromkeys(Dataset(_representative(each)) for each in objects))
    for dataset in found:
        made = dataset.made
        if isinstance(made, Instance) or libraries.DATASET_WRAPPERS.made(made.name):
            inner = (Dataset(v) for v in passed_values(dataset.arguments) if _is_dataset(v))
            found += (each for each in inner if each not in found)
    return found


def _representative(made: Instance | Opaque) -> Instance | Opaque:
    """A builder that many chains of calls lead to makes much the same dataset in each."""
    if isinstance(made, Instance) and made.site and made.site.frame.site:
        return _representatives(made.analysis).get(made, made)
    return made


@shared
def _representatives(analysis: Analysis) -> dict[Instance, Instance]:
    alike: dict[Hashable, dict[Instance, None]] = {}
    for loader in loaders_in(analysis):
        for made in flattened(loader.values("dataset")):
            if isinstance(made, Instance) and made.site:
                alike.setdefault((made.cls.scope, made.site.node), {})[made] = None
    groups = (
        sorted(group, key=lambda each: not _is_given_device(each)) for group in alike.values()
    )
    return {surplus: group[0] for group in groups for surplus in group[limits.ALIKE_DATASETS :]}


def _is_dataset(value: Value) -> TypeGuard[Instance | Opaque]:
    if isinstance(value, Instance):
        return has_dataset_base(value.cls)
    return isinstance(value, Opaque) and _is_dataset_name(value.name.removesuffix("()"))


def datasets_of(loader: Loader) -> list[Dataset]:
    return datasets_in(flattened(loader.values("dataset")))


def draws_own_samples(loader: Loader) -> bool:
    """Its dataset never reads the index, so one index is like any other."""
    scopes = [each.indexer and each.indexer.scope for each in datasets_of(loader)[:1]]
    return any(
        each and each.returned and all(last_name(p) not in each.reads for p in each.positional[1:])
        for each in scopes
    )
