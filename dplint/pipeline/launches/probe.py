"""Tells whether configs can matter to a file, from its check with the configs unread.

Most files are spared a second check by this, and the others most rules.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from dplint.configs.gists import Gists, kind_of
from dplint.configs.lookups import Lookup
from dplint.configs.nodes import EMPTY, Node
from dplint.libraries import LIGHTNING_PACKAGES, options
from dplint.libraries import configs as known
from dplint.libraries.loops import DEVICE_COUNTS
from dplint.pipeline.data.constructions import class_names
from dplint.pipeline.data.datasets import Dataset, datasets_of, library_datasets
from dplint.pipeline.data.hf_trainers import trainers_in
from dplint.pipeline.data.library import flattened, passed_values
from dplint.pipeline.data.loaders import Loader, loaders_in, unbuilt_loaders
from dplint.pipeline.facts import FileFacts
from dplint.pipeline.launches import sources
from dplint.pipeline.launches.experiments import Catalog
from dplint.pipeline.launches.factories import loader_requests
from dplint.pipeline.launches.namespaces import copied_into
from dplint.pipeline.launches.sources import Source
from dplint.pipeline.launches.targets import ALWAYS_READ, sections_naming, targets_in
from dplint.rule import Topic
from dplint.semantics.arguments import given_to
from dplint.semantics.configured import ConfigModel
from dplint.semantics.modules import Module
from dplint.semantics.searches import matching
from dplint.semantics.values import (
    Class,
    Instance,
    Site,
    Values,
    library_name,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_MOVE = re.compile(r"cuda|\.\s*to\b|device|map_location")
_RUNNER_CONFIG = re.compile(
    rf"(?m)^({'|'.join(known.RUNNER_LOADERS)})( *= *(dict\(|\{{)|\.update\()|^_base_\."
    r"|sampler_seed\W* *[=:] *None"
)
_MMCV_CONFIG = re.compile(
    rf"(?ms)^{known.MMCV_DATA} *= *dict\(.*(_dataloader|persistent_workers|workers_per_gpu *= *0)"
)
_PER_SAMPLE = ("__getitem__", "__iter__", "__call__")


class Probe(ConfigModel):
    """Gives no value. It notes where the analysis would have had one."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, Site], None] = {}
        self._parameters: dict[Site, None] = {}
        self._classes: dict[Class, None] = {}
        self._met_setting = False

    def result(self, name: str, call: Site) -> Values:
        if name.partition(".")[0] in known.PACKAGES:
            self._calls[name, call] = None
        return {}

    def parameter(self, site: Site) -> Values:
        self._parameters[site] = None
        return {}

    def objects_of(self, cls: Class) -> list[Instance]:
        self._classes[cls] = None
        return []

    def namesakes(self, key: str, asker: Site, section: str = "") -> list[Site]:
        self._met_setting = True
        return []

    @property
    def met_builder(self) -> bool:
        return any(name in known.INSTANTIATE for name, _ in self._calls)

    def sources(self, analysis: Analysis, *, with_launchers: bool) -> list[Source]:
        found: list[Source | None] = []
        root, done = analysis.root_frame, 0
        while done < len(self._calls):  # Following one call may lead to others.
            name, call = list(self._calls)[done]
            found.append(sources.source_of(name, call))
            for each in (*given_to(call), *copied_into(name, call)) if not found[-1] else ():
                list(flattened(each.values(), 1))
            if name in known.DEFAULTS_IN_CODE and sources.defaults_variables(call):
                found += sources.merged_files(call)
            done += 1
        found += (sources.hydra_source(each.frame) for each in list(self._parameters))
        if self._met_setting:
            # JSON is also loaded as data, so that tells nothing of where the settings are.
            is_seen = any(each and each.suffixes != known.JSON for each in found)
            guess = sources.vendored_sources if is_seen else sources.unfollowed_sources
            found += guess(analysis)
        names = [each.scope.name for each in self._classes]
        if with_launchers or any(map(analysis.project.configs_with, names)):
            found += sources.launchers(root)
        found += (each.source for each in loader_requests(analysis))
        if with_launchers or names:
            found += map(sources.any_file, sources.command_line_calls(root.at(root.scope.node)))
        return list(dict.fromkeys(filter(None, found)))


def loaders_of(analysis: Analysis) -> list[Loader]:
    return [*loaders_in(analysis), *unbuilt_loaders(analysis), *trainers_in(analysis)]


def datasets_here(analysis: Analysis) -> list[Dataset]:
    code = analysis.module.code
    return FileFacts(analysis).datasets if "ataset" in code or "__getitem__" in code else []


def open_topics(
    analysis: Analysis, probe: Probe, catalog: Catalog, loaders: list[Loader], wanted: set[Topic]
) -> Iterator[Topic]:
    """What the file leaves open and a config may settle, besides the options of its loaders."""
    project, code = analysis.project, analysis.module.code
    datasets = datasets_here(analysis)
    if loaders and any(map(project.configs_with, known.TRAINER_SWITCHES)):
        yield Topic.TRAINER
    # Lightning splits no stream, so there it matters whether the job has several ranks at all.
    if (
        any(each.is_stream for each in datasets)
        and analysis.mentions_any(LIGHTNING_PACKAGES)
        and any(map(project.configs_with, ("strategy", *DEVICE_COUNTS)))
    ):
        yield Topic.TRAINER
    named = (each.name for each in analysis.module.scope.outlined if each.is_class)
    may_build = "instantiate" in code or (
        "loader" in code and any(map(project.configs_with, named))
    )
    if may_build and any(map(project.configs_with, class_names(analysis, options.LOADERS))):
        yield Topic.OBJECTS
    if Topic.OPTIONS in wanted and any(loader_requests(analysis)):
        yield Topic.OPTIONS
    if probe.met_builder:
        given = (
            v
            for each in (*datasets, *library_datasets(analysis))
            for v in passed_values(each.arguments)
        )
        if any(known.INSTANTIATE.made(library_name(each)) for each in given):
            yield Topic.OBJECTS
    if any(_is_given_objects(name, analysis, catalog) for name in {each.name for each in datasets}):
        yield Topic.OBJECTS
    if Topic.DEVICE in wanted:
        read = [each for loader in loaders for each in datasets_of(loader)]
        frames = (frame for each in (*datasets, *read) for frame in each.sample_code)
        if any(frame.scope.may_mention(_MOVE) for frame in frames) or (
            loaders and probe.met_builder and _has_moving_samples(analysis)
        ):
            yield Topic.DEVICE


def is_runner_config(module: Module) -> bool:
    """Whether it may be a config of mmengine or mmcv, with a say in how a loader is built."""
    code = module.code
    has_a_say = "_dataloader" in code or known.RUNNER_EPOCH_HOOK[1] in code
    is_config = (has_a_say and _RUNNER_CONFIG.search(code)) or _MMCV_CONFIG.search(code)
    return bool(is_config) and "import torch" not in code


def runner_settings(tree: Node) -> Hashable:
    """All that a check of the loaders in one of mmengine's configs can depend on."""
    lookup = Lookup(tree)
    paths = ((key, name) for key in known.RUNNER_LOADERS for name in ("dataset", *options.DEFAULTS))
    sections = ((known.MMCV_DATA, *key) for key in ((), *zip(known.RUNNER_LOADERS)))
    names = (known.MMCV_OPTIONS | known.MMCV_OWN_OPTIONS).values()
    older = ((*section, name) for section in sections for name in names)
    found = tuple(kind_of(lookup.at(path)) for path in (*paths, *older))
    hook = lookup.at(known.RUNNER_EPOCH_HOOK)
    return (found, hook.place) if hook and hook.value is None else found


def _has_moving_samples(analysis: Analysis) -> bool:
    """Whether any dataset or transform of the program may put a sample on a device."""
    paths = {path for name in _PER_SAMPLE for path in analysis.mentioning(name)}
    scopes = (
        scope for path in paths for scope in matching(analysis.project.module(path).scope, _MOVE)
    )
    return any(scope.name in _PER_SAMPLE for scope in scopes)


def _is_given_objects(name: str, analysis: Analysis, catalog: Catalog) -> bool:
    """Whether a config gives a dataset class an object of the project's, such as a transform."""
    project = analysis.project
    homes = set(project.configs_with(name))
    if not homes:
        return False
    launchers = sources.launchers(analysis.root_frame)
    found = [each for source in launchers for each in catalog.experiments(source)]
    gists = Gists(ALWAYS_READ)
    alike = {
        gists.of(catalog.files.text(each.own_file) or ""): each
        for each in found
        if each.own_file in homes
    }
    for experiment in dict.fromkeys([*found[:1], *alike.values()]):
        tree = catalog.files.tree(experiment)
        lookup = catalog.files.lookup(experiment)
        for path in sections_naming(tree, (name,)):
            parts = (lookup.at((*path, key)) for key in (lookup.at(path) or EMPTY).keys())  # noqa: SIM118
            inner = (target for part in parts if part for _, target in targets_in(part))
            if any(project.locate(analysis.module, each.rpartition(".")[0], 0) for each in inner):
                return True
    return False
