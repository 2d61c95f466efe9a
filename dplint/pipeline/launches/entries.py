"""The values that a project's configs give a setting, whichever experiment is launched."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.configs.files import Experiment
from dplint.configs.nodes import Mark, paths_to
from dplint.libraries import configs as known
from dplint.pipeline.launches.experiments import Catalog
from dplint.pipeline.launches.sources import any_file, guessed_sources
from dplint.pipeline.options.offered import declarations, is_option
from dplint.pipeline.options.settings import setting_name
from dplint.semantics.arguments import argument_values
from dplint.semantics.callers import callers
from dplint.semantics.values import Site, constants

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_FROM_ENVIRONMENT = re.compile(r"environ|getenv|argv")


class _Entry(NamedTuple):
    section: Hashable
    value: Hashable


def configured_values(setting: Site) -> set[Hashable]:
    """Of the entries with the setting's name. A value that is computed is `Mark.UNKNOWN`.

    Where the code names a section that the configs have, only its entries count.
    It is empty if the setting may come from elsewhere, or if a config with it cannot be read.
    """
    key, analysis = setting_name(setting), setting.analysis
    if not key or _FROM_ENVIRONMENT.search(setting.code()) or is_option(key, analysis):
        return set()
    if isinstance(setting.node, cst.Param) and not _may_be_configured(setting):
        return set()
    found = _entries_named(key, setting)
    if found is None:
        return set()
    holder = getattr(setting.node, "value", None)
    section = setting_name(setting.at(holder)) if isinstance(holder, cst.CSTNode) else ""
    own = {each.value for each in found if each.section == section}
    return own or {each.value for each in found} or set(_defaults(key, analysis, known.YAML_WORDS))


def shipped_values(key: str, asker: Site) -> set[Hashable]:
    """All that a config's entry or a default with this name is, whether it is used here or not."""
    defaults = (argument_values(each, "default") for each in declarations(key, asker.analysis))
    entries = _entries_named(key, asker) or ()
    given = {*(each.value for each in entries), *(v for each in defaults for v in constants(each))}
    return given or set(_defaults(key, asker.analysis, ()))


def _entries_named(key: str, asker: Site) -> set[_Entry] | None:
    """None if a config with the key cannot be read."""
    analysis, project = asker.analysis, asker.analysis.project
    catalog, found = Catalog(project, analysis.module.path), set[_Entry]()
    files, source = catalog.files, any_file(asker)
    experiments = [*catalog.experiments(source)] if project.configs_with(key) else []
    if experiments and not any(key in (files.text(each.file) or "") for each in experiments):
        # A script for testing reaches the branch for training, whose configs are the other's.
        experiments += catalog.experiments(source._replace(script=source.reader))
    if analysis.mentions_any(known.PYTHON_CONFIG_WORDS):
        experiments += catalog.experiments(source._replace(suffixes=(".py",)))
    if not experiments:
        experiments += (e for each in guessed_sources(analysis) for e in catalog.experiments(each))
    for experiment in experiments:
        if key in (files.text(experiment.file) or ""):
            found.update(_entries(key, experiment, catalog))
            if experiment.file in files.refused:
                return None
    return found


def _entries(key: str, experiment: Experiment, catalog: Catalog) -> Iterator[_Entry]:
    lookup = catalog.files.lookup(experiment)
    for path in paths_to(catalog.files.tree(experiment), key):
        node, section = lookup.at(path), path[-2] if len(path) > 1 else None
        yield _Entry(section, node.value if node and node.is_scalar else Mark.UNKNOWN)


def _defaults(key: str, analysis: Analysis, words: tuple[str, ...]) -> Iterator[Hashable]:
    """Those in a dict at the top of a module. With `words`, it must have one of them."""
    project = analysis.project
    as_key = rf"""["']{re.escape(key)}["'][\s)]*:"""
    for module in map(project.module, project.program_with(key, analysis.module, as_key)):
        if not words or any(word in module.code for word in words):
            top = analysis.any_call_of(module.scope)
            for entry in module.scope.all(cst.DictElement):
                if isinstance(entry.key, cst.SimpleString) and entry.key.raw_value == key:
                    yield from constants(top.at(entry.value).values())


def _may_be_configured(parameter: Site) -> bool:
    """Whether a caller spreads a mapping over it, or a config names its class."""
    frame, owner = parameter.frame, parameter.scope.owner
    calls = [each.site for each in ([frame] if frame.site else callers(frame).frames) if each.site]
    if calls:
        return all(any(a.star == "**" for a in getattr(c.node, "args", ())) for c in calls)
    return bool(owner and parameter.analysis.project.configs_with(owner.name))
