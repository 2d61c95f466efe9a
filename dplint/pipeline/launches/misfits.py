"""Functions that cannot run with a config, so that its settings are no guess for theirs."""

from __future__ import annotations

import libcst as cst

from dplint.configs.nodes import Node
from dplint.semantics.callers import call_stacks
from dplint.semantics.tree import dotted
from dplint.semantics.values import Site


def needs_another_config(setting: Site, config: Node) -> bool:
    """No script calls its function, which always reads a key that the project never gives."""
    scope, keys = setting.scope, config.keys()
    variable, _, path = dotted(setting.node).partition(".")
    if not scope.is_function or path.partition(".")[0] not in keys:
        return False
    if variable == scope.self_name or all(variable != p.name.value for p in scope.positional):
        return False
    reads = (setting.at(n) for n in scope.all(cst.Attribute) if dotted(n.value) == variable)
    needed = (each for each in reads if each.name not in keys and _is_always_read(each))
    return any(map(_is_never_given, needed)) and not _is_called_by_script(setting)


def _is_always_read(read: Site) -> bool:
    scope, node = read.scope, read.node
    is_tried = any(
        isinstance(each, cst.Try | cst.BooleanOperation) for each, _ in scope.ancestors(node)
    )
    return not (is_tried or read.is_called or scope.guards_of(node))


def _is_never_given(read: Site) -> bool:
    """No config has the key, and the code has it only as an attribute that it reads."""
    project, home, key = read.analysis.project, read.scope.module, read.name
    return not (
        project.configs_with(key)
        or project.program_with(key, home, rf"(?<![.\w]){key}\b|\.{key}\s*[:=,]")
        or project.program_with(key.partition("_")[0], home, "--" + key.replace("_", "-"))
    )


def _is_called_by_script(setting: Site) -> bool:
    return any(stack[-1].scope.parent is None for stack in call_stacks(setting))
