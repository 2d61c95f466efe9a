"""Whether all the code of a program is in sight, with nothing that brings in code by its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import libcst as cst

from dplint.libraries import ordinary as known
from dplint.safety.sites import is_options, possible_values
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Binding
from dplint.semantics.programs import frames_in, program_of
from dplint.semantics.project import Project
from dplint.semantics.values import Class, Function, Library, ModuleValue, Site, library_name

_ANY = re.compile("")
_LOADS_CODE = re.compile(rf"(?<![\w.])(?:{'|'.join(known.CODE_LOADERS)})\b(?!\(self|\(\))")


def all_code(place: Site) -> Iterator[Site]:
    """Each function, class and module of the program, and every node in them."""
    for frame in frames_in(program_of(place), place, _ANY):
        yield from map(frame.at, (frame.scope.node, *frame.scope.nodes))


def loaders_of_code(place: Site) -> Iterator[str]:
    """The files that may run one of the program's though they do not import it.

    Such a file loads code by name. It lies beside or above the program, or a name leads there.
    """
    project, paths = place.analysis.project, [each.path for each in program_of(place).users]
    found = dict.fromkeys(each for word in known.CODE_LOADERS for each in project.anywhere(word))
    scripts = (project.module(each) for each in found if each.suffix in (".py", ".ipynb"))
    loaders = [each for each in scripts if _LOADS_CODE.search(each.code)]
    is_named = bool(loaders) and _is_named_in_a_setting(project, paths)
    for loader in loaders:
        is_near = any(loader.path.parent in each.parents for each in paths)
        if is_named or is_near or any(each.stem in loader.source.text for each in paths):
            yield loader.path.name


def _is_named_in_a_setting(project: Project, paths: list[Path]) -> bool:
    configs = project.configs(known.SETTINGS_FILES)
    project.index.lookups.files.update(configs)
    names = "|".join(re.escape(each.stem) for each in paths)
    pattern = re.compile(rf"""["'=/.: ](?:{names})["'.:\s]""".encode())
    return any(pattern.search(project.index.searchable(each)) for each in configs)


def hides_code(site: Site) -> bool:
    node, scope = site.node, site.scope
    if node is scope.node:
        is_hook = scope.name.endswith("__") and scope.name not in known.SPECIAL_NAMES
        return bool(scope.failure or is_hook or getattr(node, "keywords", ()))
    if isinstance(node, cst.Import | cst.ImportFrom):
        bindings = (each for each in scope.all_bindings if each.target is node)
        return not all(_is_known_import(each, site) for each in bindings)
    if isinstance(node, cst.Decorator):
        applied = getattr(node.decorator, "func", node.decorator)
        return not all(library_name(v) in known.DECORATORS for v in site.at(applied).values())
    if isinstance(node, cst.Attribute):
        if node.attr.value.startswith("__") and node.attr.value not in known.SPECIAL_NAMES:
            return True
        if any(each.target is node for each in scope.all_bindings):
            return _is_patch(site.at(node.value))
    if isinstance(node, cst.Name | cst.Attribute):
        is_lookup = any(isinstance(v, Library) and v.name in known.LOOKUPS for v in site.values())
        return is_lookup and not _is_spelt_out(site)
    return False


def _is_known_import(binding: Binding, statement: Site) -> bool:
    imported, module = binding.imported, statement.scope.module
    assert imported is not None
    if statement.analysis.project.locate(module, imported.module, imported.level):
        return True
    return not imported.level and imported.module.partition(".")[0] in known.PACKAGES


def _is_patch(owner: Site) -> bool:
    """A store into a class, a function or a module changes what other code means."""
    return any(
        isinstance(each, Class | Function | ModuleValue)
        or (isinstance(each, Library) and not each.name.startswith("torch.backends."))
        for each in possible_values(owner)
    )


def _is_spelt_out(lookup: Site) -> bool:
    """`getattr` with a plain name or on options, and the type of NumPy's bit generator."""
    call = lookup.at(lookup.scope.parent_of(lookup.node) or lookup.node)
    given = given_to(call) if lookup.is_called else []
    if lookup.name == "type":
        return [each.name for each in given] == ["bit_generator"]
    if lookup.name != "getattr" or len(given) < 2:
        return False
    key = given[1].node
    is_plain = isinstance(key, cst.SimpleString) and not key.raw_value.startswith("__")
    return is_plain or all(map(is_options, given[0].values()))
