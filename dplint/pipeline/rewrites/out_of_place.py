"""Leave the stored sample as it is, and change a new object."""

from __future__ import annotations

import libcst as cst

from dplint.fixing.editor import Editor, statement_of, text_of
from dplint.fixing.edits import Fix, NoFixError
from dplint.fixing.imports import import_name
from dplint.pipeline.samples.aliases import aliases
from dplint.pipeline.samples.buffers import ReusedBuffer
from dplint.pipeline.samples.mutations import Mutation
from dplint.semantics.bindings import EACH
from dplint.semantics.names import definitions
from dplint.semantics.tree import code, walk
from dplint.semantics.values import Site

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseNumber, cst.List)


def spare_sample(mutation: Mutation) -> Fix:
    editor, site, changed = Editor(), mutation.site, mutation.changed
    node, statement = site.node, statement_of(site).node
    if isinstance(node, cst.AugAssign) and node.target is changed.node and _is_sole_name(changed):
        name, value = text_of(changed), text_of(site.at(node.value))
        if not isinstance(node.value, _ATOMS) and not node.value.lpar:
            value = f"({value})"
        if not isinstance(node.value, cst.Integer | cst.List) and code(node.operator) != "/=":
            editor.guess("the result has the dtype and the shape of the sample")
        elif not isinstance(node.value, cst.BaseNumber | cst.List):
            editor.guess("the divisor does not widen the sample's dtype")
        editor.replace(site, f"{name} = {name} {code(node.operator)[:-1]} {value}")
    elif (
        isinstance(node, cst.Call)
        and site.name.endswith("_")
        and isinstance(statement, cst.Expr)
        and statement.value is node
        and _is_sole_name(changed)
    ):
        if not all(isinstance(each.value, cst.BaseNumber) for each in node.args):
            editor.guess("the result has the dtype of the sample")
        name = text_of(changed)
        editor.replace(site.at(node.func), f"{name} = {name}.{site.name[:-1]}")
    else:
        taken = mutation.alias.taken
        step = taken.scope.step_of(taken.node)
        if not isinstance(step, cst.Assign) or not taken.scope.is_inside(taken.node, step.value):
            raise NoFixError("the sample is not taken into a variable, where it could be copied")
        _copy(editor, taken)
    return editor.done("Change a new object, and leave the stored sample as it is")


def copy_buffer(reused: ReusedBuffer) -> Fix:
    editor = Editor()
    _copy(editor, reused.returned)
    return editor.done("Hand out a copy of the buffer")


def _copy(editor: Editor, site: Site) -> None:
    editor.wrap(site, f"{import_name(editor, site, 'copy', 'deepcopy')}(", ")")
    editor.guess("a deep copy is cheap here; that of a tensor's row copies the whole tensor")


def _is_sole_name(changed: Site) -> bool:
    """Whether no caller and no other variable sees the change, and so may need it."""
    if not isinstance(changed.node, cst.Name):
        return False
    for definition in definitions(changed):
        binding = definition.binding
        if binding.value is None or EACH in binding.path:
            return False
        for part in map(changed.at, walk(binding.value)):
            is_other = isinstance(part.node, cst.Name) and part.name != changed.name
            if is_other and aliases(part):
                return False
    return True
