"""The choices that a project offers its users."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import configs as known
from dplint.pipeline import hints
from dplint.pipeline.options.cases import cases
from dplint.pipeline.options.settings import Branch, setting_name
from dplint.semantics.values import Constant, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def is_option(key: str, analysis: Analysis) -> bool:
    """Whether the program declares it for the command line."""
    return any(declarations(key, analysis))


def declarations(key: str, analysis: Analysis) -> Iterator[Site]:
    spelled = re.compile(rf"""["']-*{re.escape(key).replace("_", "[-_]")}["']""")
    project, here = analysis.project, analysis.module
    found = (project.program_with(w, here, spelled.pattern) for w in known.OPTION_DECLARATIONS)
    declaring = re.compile("|".join(known.OPTION_DECLARATIONS))
    for module in map(project.module, sorted({here.path}.union(*found))):
        is_likely = spelled.search(module.source.text)
        for frame in analysis.frames_matching(declaring, module) if is_likely else ():
            calls = (each for each in frame.calls() if each.name in known.OPTION_DECLARATIONS)
            yield from (each for each in calls if spelled.search(each.code()))


def needs_another_kind(branches: Iterable[Branch]) -> bool:
    """Whether one asks for `backend == "name"`, which no default, config or option gives."""
    return any(isinstance(test, Site) and taken and _is_unoffered(test) for test, taken in branches)


def _is_unoffered(test: Site) -> bool:
    node = test.node
    if not isinstance(node, cst.Comparison) or type(node.comparisons[0].operator) is not cst.Equal:
        return False
    kind, analysis = node.comparisons[0].comparator, test.analysis
    if not isinstance(kind, cst.SimpleString) or not kind.raw_value.isidentifier():
        return False
    given = cases(test.at(node.left))
    names = {setting_name(each.site) for each in given} - {""}
    is_split = any(map(hints.MODE.search, (kind.raw_value, *names)))
    if is_split or not any(isinstance(each.value, Constant) for each in given):
        return False
    if any(each.value == Constant(kind.raw_value) for each in given):
        return False
    is_offered = any(is_option(each, analysis) for each in names)
    return not is_offered and not analysis.project.setting_to(kind.raw_value)
