"""Leave the stored sample as it is, and change a new object."""

from __future__ import annotations

import re

import libcst as cst

from dplint.checks.samples.buffers import ReusedBuffer
from dplint.checks.samples.mutations import Mutation
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import import_name
from dplint.libraries.effects import METADATA
from dplint.libraries.flows import Link
from dplint.libraries.samples import IN_PLACE_ARITHMETIC
from dplint.pipeline.data.aliases import aliases
from dplint.safety.accounting import Verdict, account, inert, measured, members, require_none
from dplint.safety.classes import require_plain_class
from dplint.safety.freshness import may_view
from dplint.safety.holdings import makers_of
from dplint.safety.ranks import tests_over
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names
from dplint.semantics.holders import attribute_reads, variable_reads
from dplint.semantics.inputs import rows_of
from dplint.semantics.names import definitions
from dplint.semantics.references import anywhere
from dplint.semantics.tree import code, dotted, subscript_key, walk
from dplint.semantics.uses import Use, entered_by
from dplint.semantics.values import Collection, Instance, Site
from dplint.source.edits import Fix, NoFixError

_RESCALES = re.compile(r"\w+(?: */= *|\.div_\()[1-9][\d.]*\)?|\w+(?: *\*= *|\.mul_\()[1-9]\d*\)?")
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseNumber, cst.List)


def spare_sample(mutation: Mutation) -> Fix:
    editor, site, changed = Editor(), mutation.site, mutation.changed
    node, statement = site.node, statement_of(site).node
    if isinstance(node, cst.AugAssign) and node.target is changed.node and _is_sole_name(changed):
        name, value = text_of(changed), text_of(site.at(node.value))
        if not isinstance(node.value, _ATOMS) and not node.value.lpar and not _adds_product(node):
            value = f"({value})"
        if not isinstance(node.value, cst.Integer | cst.List) and code(node.operator) != "/=":
            editor.guess("the result has the dtype and the shape of the sample")
        elif not isinstance(node.value, cst.BaseNumber | cst.List):
            editor.guess("the divisor does not widen the sample's dtype")
        if isinstance(node.value, cst.List) and not _holds_lists(changed):
            editor.guess("the sample is a list, and no array whose dtype the result could widen")
        _require_unseen_change(editor, mutation)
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
        if site.name not in IN_PLACE_ARITHMETIC:
            editor.guess(f"`{site.name[:-1]}` gives what `{site.name}` leaves")
        _require_unseen_change(editor, mutation)
        name = text_of(changed)
        editor.replace(site.at(node.func), f"{name} = {name}.{site.name[:-1]}")
    else:
        taken = mutation.alias.taken
        step = taken.scope.step_of(taken.node)
        if not isinstance(step, cst.Assign) or not taken.scope.is_inside(taken.node, step.value):
            raise NoFixError("the sample is not taken into a variable, where it could be copied")
        _refuse_work_buffer(mutation)
        editor.guess("the change is not meant to last from one read of the sample to the next")
        _copy(editor, _field_of(taken))
    return editor.done("Change a new object, and leave the stored sample as it is")


def _adds_product(update: cst.AugAssign) -> bool:
    is_product = isinstance(getattr(update.value, "operator", None), cst.Multiply | cst.Divide)
    return is_product and isinstance(update.operator, cst.AddAssign | cst.SubtractAssign)


def _field_of(record: Site) -> Site:
    """All of `self.rows[i]["points"]`, so that the rest of the record is not copied."""
    parent = record.scope.parent_of(record.node)
    if isinstance(parent, cst.Subscript) and isinstance(subscript_key(parent), cst.SimpleString):
        return _field_of(record.at(parent))
    return record


def _holds_lists(changed: Site) -> bool:
    return all(isinstance(each, Collection) for each in changed.values())


def _require_unseen_change(editor: Editor, mutation: Mutation) -> None:
    """Only the variable shows the change: no alias from before it, and no reader of the store."""
    changed, store = anywhere(mutation.changed), mutation.alias.store
    assumption = "{} does not have to see the change"
    for definition in definitions(changed):
        taken = definition.value
        is_direct = taken is not None and taken.scope.is_inside(store.node, taken.node)
        is_direct &= not definition.binding.path
        is_direct |= definition.binding.kind is Kind.AUGMENTED
        require_none(editor, [definition.target] * (not is_direct), "{} has no other name")
        keys = _other_aliases(changed, taken.node) if taken else []
        require_none(editor, keys, "{} only picks the sample, and shares no memory with it")
        reads = variable_reads(changed.name, definition.binding, changed)
        earlier = (each for each in reads if _may_run_before(each, mutation.site))
        account(editor, earlier, [inert, measured, members(*METADATA)], assumption)
    owner = store.at(cst.ensure_type(store.node, cst.Attribute).value)
    reads = attribute_reads(store.name, anywhere(owner), store)
    others = [each for each in reads if each.node is not store.node]
    makers = _with_viewed_arrays(editor, anywhere(store))

    def taken_here(use: Use) -> Verdict:
        is_built = use.site.scope.name == "__init__" and use.site.name == "append"
        is_built &= all(map(_is_new_array, given_to(use.site)))
        is_built |= any(each.node is use.site.node for each in makers)
        return () if use.holder.site.node is store.node or is_built else None

    require_none(editor, filter(_holds_older_arrays, makers), "{} has no other name")
    judges = [inert, measured, members(*METADATA), taken_here]
    account(editor, [*others, *makers], judges, assumption)
    tests = (test for site in mutation.site.stack() for test in tests_over(site))
    require_none(editor, tests, "{} does not make sure that the change is made only once")
    if not _RESCALES.fullmatch(mutation.site.code()) or not _is_the_sample(changed, mutation.site):
        editor.guess("the stored value is not meant to build up, or to decay, from read to read")
    made = store.frame.receiver
    if isinstance(made, Instance):
        require_plain_class(editor, made.cls)


def _with_viewed_arrays(editor: Editor, store: Site) -> list[Site]:
    """Where the store is made, and each array back to one that is known to be new."""
    makers = list(makers_of(editor, [store]))
    for made in makers:
        is_entry = isinstance(made.node, cst.Subscript | cst.Attribute)
        bases = [made.at(getattr(made.node, "value", made.node))] if is_entry else may_view(made)
        for base in bases:
            found = list(makers_of(editor, [base])) if dotted(base.node) else [base]
            makers += (each for each in found if each not in makers)
    return makers


def _holds_older_arrays(made: Site) -> bool:
    """A list whose items were there before it, as `list(table)` has views of the table."""
    node = made.node
    if isinstance(node, cst.ListComp | cst.DictComp):
        items = [node.elt if isinstance(node, cst.ListComp) else node.value]
    else:
        items = [each.value for each in getattr(node, "elements", ())]
    is_builtin = any(each.startswith("builtins.") for each in called_names(made))
    return (is_builtin and bool(given_to(made))) or not all(map(_is_new_array, map(made.at, items)))


def _is_new_array(site: Site) -> bool:
    if not isinstance(site.node, cst.Call):
        return isinstance(site.node, cst.BinaryOperation | cst.BaseNumber)
    return not entered_by(site) and all(map(_is_new_array, may_view(site)))


def _is_the_sample(changed: Site, change: Site) -> bool:
    """After the change it is only returned, alone or first, and so is no weight or noise level."""
    scope = changed.scope
    firsts = [
        each.elements[0].value if isinstance(each, cst.Tuple) and each.elements else each
        for each in scope.returned
    ]
    later = (
        n for n in scope.reads.get(changed.name, ()) if scope.order[n] > scope.order[changed.node]
    )
    is_returned = [code(each) for each in firsts] == [changed.name]
    return is_returned and all(n in firsts or scope.is_inside(n, change.node) for n in later)


def _may_run_before(read: Site, change: Site) -> bool:
    if read.scope is not change.scope:
        return True
    own, step = read.scope.step_of(read.node), change.scope.step_of(change.node)
    return step is not None and own is not step and own in set(read.scope.flow.before(step))


def _is_kept(read: Site) -> bool:
    """In a container, under another name, or as a view."""
    parent = read.scope.parent_of(read.node)
    call = read.at(read.scope.parent_of(parent or read.node) or read.node)
    is_view = isinstance(call.node, cst.Call) and any(e.link is Link.VIEW for e in rows_of(call))
    return is_view or isinstance(parent, cst.Element | cst.DictElement | cst.Assign | cst.Subscript)


def _refuse_work_buffer(mutation: Mutation) -> None:
    """A container that code fills in order to read it from the store again must not be copied."""
    store = mutation.alias.store
    owner = store.at(cst.ensure_type(store.node, cst.Attribute).value)
    reads = attribute_reads(store.name, anywhere(owner), store)
    grows = isinstance(mutation.site.node, cst.Call) and not mutation.site.name.endswith("_")
    is_read_again = any(r.node is not store.node and r.scope is store.scope for r in reads)
    if grows and (is_read_again or store.scope.all(cst.Yield)):
        raise NoFixError(f"the code relies on what it gathers in `{store.name}`")


def copy_buffer(reused: ReusedBuffer) -> Fix:
    editor = Editor()
    _copy(editor, reused.returned)
    return editor.done("Hand out a copy of the buffer")


def _copy(editor: Editor, site: Site) -> None:
    editor.wrap(site, f"{import_name(editor, site, 'copy', 'deepcopy')}(", ")")
    editor.guess("a deep copy is cheap here; that of a tensor's row copies the whole tensor")


def _is_sole_name(changed: Site) -> bool:
    """Whether no caller and no other variable is seen to get the change, and so to need it."""
    if not isinstance(changed.node, cst.Name):
        return False
    for definition in definitions(changed):
        binding = definition.binding
        reads = variable_reads(changed.name, binding, changed)
        if any(_may_run_before(each, changed) and _is_kept(each) for each in reads):
            return False
        if binding.value is None or EACH in binding.path:
            return False
        if not all(map(_is_in_key, _other_aliases(changed, binding.value))):
            return False
    return True


def _other_aliases(changed: Site, value: cst.CSTNode) -> list[Site]:
    names = (changed.at(each) for each in walk(value) if isinstance(each, cst.Name))
    return [each for each in names if each.name != changed.name and aliases(each)]


def _is_in_key(name: Site) -> bool:
    """`length` in `self.rows[i, :length]`."""
    return any(isinstance(p, cst.SubscriptElement) for p, _ in name.scope.ancestors(name.node))
