"""The places where code gets a config: a call that reads a file, Hydra, or `LightningCLI`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import configs as known
from dplint.libraries.names import Names
from dplint.pipeline.data.datasets import is_dataset_class
from dplint.pipeline.launches.paths import ANYTHING, path_patterns
from dplint.pipeline.options.settings import is_later
from dplint.semantics.arguments import argument_sites, given_to, passed_for
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.classes import library_bases
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import assigned_by
from dplint.semantics.values import Class, Frame, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_HYDRA_MAIN = re.compile(r"@[\w.]*main\(")


class Source(NamedTuple):
    """The files that match `patterns`. Under Hydra they are names in one of `folders`.

    `reader` is the file that has the call, and `script` the one that leads there.
    """

    reader: Path
    script: Path
    patterns: tuple[str, ...] = (ANYTHING,)
    suffixes: tuple[str, ...] = known.YAML
    folders: tuple[str, ...] = ()
    is_guessed: bool = False
    """No code is seen to read this format, so only files that are named as configs count."""


def any_file(site: Site) -> Source:
    return Source(site.scope.module.path, site.stack()[-1].scope.module.path)


def unfollowed_sources(analysis: Analysis) -> list[Source]:
    """Where a setting may come from that could not be followed."""
    if analysis.mentions_any(known.YAML_WORDS):
        found = launchers(analysis.root_frame)
        if any(each.folders for each in found) or _has_named_configs(analysis, known.YAML):
            return [*found, *vendored_sources(analysis)]
        return [*found, *vendored_sources(analysis), *guessed_sources(analysis)]
    return [*vendored_sources(analysis), *guessed_sources(analysis)]


def guessed_sources(analysis: Analysis) -> list[Source]:
    """The configs of a program that reads them with a class or a library that is not known."""
    here, suffixes = analysis.module.path, [*known.JSON, *known.TOML]
    if not analysis.mentions_any(known.YAML_WORDS):
        suffixes += known.YAML
    if _has_named_configs(analysis, (".py",)) and analysis.mentions_any(known.IMPORTS_BY_PATH):
        suffixes.append(".py")
    kept = tuple(each for each in suffixes if _has_named_configs(analysis, (each,)))
    return [Source(here, here, suffixes=kept, is_guessed=True)] if kept else []


def _has_named_configs(analysis: Analysis, suffixes: tuple[str, ...]) -> bool:
    project = analysis.project
    return any(is_named_as_config(each, project.index.root) for each in project.configs(suffixes))


def is_named_as_config(file: Path, root: Path) -> bool:
    return bool(known.CONFIG_PATH.search(str(file), len(str(root))))


def vendored_sources(analysis: Analysis) -> list[Source]:
    """The Python configs of a program that has its own copy of mmcv's `Config`."""
    here, project = analysis.module, analysis.project
    copies = (project.program_with(w, here, rf"def {w}\(") for w in known.PYTHON_CONFIG_WORDS)
    return [Source(here.path, here.path, suffixes=(".py",))] if any(copies) else []


def source_of(name: str, call: Site) -> Source | None:
    if name in known.HYDRA_COMPOSE:
        starts = [c for c in call.frame.calls() if c.name in known.HYDRA_INITIALIZE.words]
        folders = [site for start in starts for site in given_to(start)[:1]]
        named = [site for start in starts for site in argument_sites(start, "config_path")]
        return _under_hydra(call, named or folders, argument_sites(call, "config_name", 0))
    name = name.replace("YAML().", "")
    for readers, suffixes in known.READERS:
        if name in readers and (given := given_to(call)):
            if suffixes == known.JSON and _is_in_dataset(call):  # Annotations, or a vocabulary.
                return None
            return any_file(call)._replace(patterns=_patterns(given[:1]), suffixes=suffixes)
    return None


def _is_in_dataset(call: Site) -> bool:
    owners = filter(None, (each.scope.owner for each in call.stack()))
    return any(is_dataset_class(call.analysis.class_of(each)) for each in owners)


def defaults_variables(made: Site) -> list[tuple[Frame, str]]:
    """`_C` in `_C = CfgNode()`, and the parameters of the functions that fill the node in."""
    if given_to(made):
        return []
    target = assigned_by(made.scope.parent_of(made.node))
    own = [target.value] if isinstance(target, cst.Name) else []
    reads = (node for name in own for node in made.scope.reads.get(name, ()))
    filled = (each for node in (made.node, *reads) for each in _filled_as(made.at(node)))
    return [*((made.frame, name) for name in own), *filled]


def _filled_as(given: Site) -> Iterator[tuple[Frame, str]]:
    """What is stored after a file has been merged is no default."""
    argument = given.scope.parent_of(given.node)
    call = given.scope.parent_of(argument) if isinstance(argument, cst.Arg) else None
    for frame in evident_callees(given.at(call)) if call else ():
        earlier = (each for each in given.frame.calls() if is_later(given, each))
        if any(each.name == known.MERGES_FILE for each in (*frame.calls(), *earlier)):
            continue
        for parameter in frame.scope.all(cst.Param):
            if any(source == given for source, _ in passed_for(parameter, frame)):
                yield frame, parameter.name.value


def merged_files(home: Site) -> Iterator[Source]:
    """The files that the program lays over defaults that it keeps in code."""
    for call in _calls_named(home.analysis, known.MERGES_FILE, home):
        yield any_file(call)._replace(patterns=_patterns(given_to(call)[:1]))


@memoized(lambda _: None, exact=True)
def hydra_source(frame: Frame) -> Source | None:
    """Of a function that `hydra.main` decorates."""
    if "main" not in frame.scope.decorators:
        return None
    for each in getattr(frame.scope.node, "decorators", ()):
        call = frame.at(each.decorator)
        if known.HYDRA_MAIN.has_any(called_names(call)):
            folders = argument_sites(call, "config_path", 0)
            return _under_hydra(call, folders, argument_sites(call, "config_name", 1))
    return None


def _under_hydra(call: Site, folders: list[Site], names: list[Site]) -> Source:
    home = call.scope.module.path
    return Source(home, home, _patterns(names), folders=_patterns(folders) if folders else (".",))


def _patterns(sites: list[Site]) -> tuple[str, ...]:
    return tuple(each for site in sites for each in path_patterns(site)) or (ANYTHING,)


@memoized(nothing, exact=True)
def launchers(root: Frame) -> list[Source]:
    """The program's Hydra entry points. Without one, any YAML file may name its classes."""
    analysis = root.analysis
    found = _hydra_entries(analysis, analysis.mentioning("hydra", root.scope.module))
    return (
        found or _building_entries(root) or [Source(root.scope.module.path, root.scope.module.path)]
    )


def _hydra_entries(analysis: Analysis, paths: list[Path]) -> list[Source]:
    modules = map(analysis.project.module, paths)
    frames = (frame for each in modules for frame in analysis.frames_matching(_HYDRA_MAIN, each))
    return list(filter(None, map(hydra_source, frames)))


def _building_entries(root: Frame) -> list[Source]:
    """Those that need not import the file, since a config in their folder names its class."""
    analysis = root.analysis
    classes = (each.name for each in root.scope.module.scope.outlined if each.is_class)
    homes = {
        above for n in classes for f in analysis.project.configs_with(n) for above in f.parents
    }
    entries = _hydra_entries(analysis, analysis.registry_users("hydra", None)) if homes else []
    return [
        each
        for each in entries
        if any(Path(os.path.normpath(each.reader.parent / name)) in homes for name in each.folders)
    ]


def command_line_calls(root: Site) -> Iterator[Site]:
    """Where the program starts `LightningCLI` or a subclass of it."""
    analysis = root.analysis
    if analysis.mentions_any(known.LIGHTNING_CLI.words):
        homes = map(analysis.project.module, analysis.mentioning(known.LIGHTNING_CLI.words[0]))
        heirs = {name for each in homes for name in re.findall(r"class (\w+)", each.code)}
        for name in sorted({*known.LIGHTNING_CLI.words, *heirs}):
            calls = _calls_named(analysis, name, root)
            yield from (call for call in calls if _builds(call, known.LIGHTNING_CLI))


def _builds(call: Site, kinds: Names) -> bool:
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    heirs = (each for each in function.values() if isinstance(each, Class))
    return kinds.has_any([*called_names(call), *(n for each in heirs for n in library_bases(each))])


def _calls_named(analysis: Analysis, name: str, home: Site) -> Iterator[Site]:
    for module in map(analysis.project.module, analysis.mentioning(name, home.scope.module)):
        for frame in analysis.frames_matching(word_pattern(name), module):
            yield from (call for call in frame.calls() if call.name == name)
