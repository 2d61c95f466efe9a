"""Settings that the code replaces after it has read them from a config."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.configs.nodes import Node
from dplint.libraries import options
from dplint.pipeline import hints
from dplint.pipeline.launches.settings import Address, address_of, is_merged
from dplint.pipeline.launches.sources import launchers
from dplint.semantics.conditions import can_run
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Opaque, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def may_decide(address: Address, node: Node | None) -> bool:
    """A value, or the lack of a loader's option. Paths and the names of classes are left out."""
    if node is None:
        return address.path[-1] in options.DEFAULTS
    is_path = isinstance(node.value, str) and "/" in node.value
    return bool(address.path) and node.is_scalar and not address.is_wiring and not is_path


def is_overwritten(address: Address, node: Node | None, analysis: Analysis) -> bool:
    """An option on the command line that may replace a setting leaves the config's as the usual."""
    key, outer = address.path[-1], address._replace(path=address.path[:-1])
    for target, value in _stores(key, analysis) if isinstance(key, str) else ():
        if _is_in_config(target, address):
            continue
        if node and node.value == 0 and _is_scaled(target, value):
            continue
        owner = target.at(getattr(target.node, "value", target.node))
        if (owner.scope, dotted(owner.node).partition(".")[0]) in analysis.configs.defaults:
            continue
        holders = owner.values()
        is_same = outer in map(address_of, holders) or (
            any(isinstance(each, Opaque) or is_merged(each) for each in holders)
            and not target.is_own_attribute
            and not outer.path
        )
        is_same |= bool(outer.path) and owner.name == outer.path[-1]
        is_same = is_same and can_run(target) and not _is_optional(target, value)
        if is_same and not _is_in_tool(target):
            return True
    return False


def _is_in_config(target: Site, address: Address) -> bool:
    """A Python config and those beside it make their settings by such stores."""
    file = address.experiment.file
    return file.suffix == ".py" and target.scope.module.path.parent == file.parent


def _is_in_tool(target: Site) -> bool:
    """In one of Hydra's entry points that neither trains nor evaluates, beside one that does."""
    scripts = {each.script for each in launchers(target.analysis.root_frame) if each.folders}
    jobs = {s for s in scripts if hints.TRAINING.search(s.stem) or hints.EVALUATION.search(s.stem)}
    return bool(jobs) and target.scope.module.path in scripts - jobs


def _is_scaled(target: Site, value: Site) -> bool:
    """As in `cfg.workers //= ranks`, which leaves a zero as it is."""
    update, node = target.scope.parent_of(target.node), value.node
    if isinstance(update, cst.AugAssign):
        return isinstance(update.operator, cst.MultiplyAssign | cst.FloorDivideAssign)
    return (
        isinstance(node, cst.BinaryOperation)
        and isinstance(node.operator, cst.Multiply | cst.FloorDivide)
        and node.left.deep_equals(target.node)
    )


def _is_optional(target: Site, value: Site) -> bool:
    is_handed_on = isinstance(value.node, cst.Attribute | cst.Subscript)
    return is_handed_on and bool(target.scope.guards_of(target.node))


def _stores(key: str, analysis: Analysis) -> Iterator[tuple[Site, Site]]:
    written = rf"""{re.escape(key)}(["']\])?\s*[-+*/]*=[^=]"""
    in_code = re.compile(rf"(\.{re.escape(key)}|\])\s*[-+*/]*=[^=]")
    project = analysis.project
    for module in map(project.module, project.program_with(key, analysis.module, written)):
        for frame in analysis.frames_matching(in_code, module):
            for binding in frame.scope.all_bindings:
                is_entry = isinstance(binding.target, cst.Attribute | cst.Subscript)
                if is_entry and binding.value and last_name(binding.target) == key:
                    yield frame.at(binding.target), frame.at(binding.value)
