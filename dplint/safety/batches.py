"""Whether a step treats the rows of its batch alike, whichever they are and however many."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import Loader
from dplint.safety.accounting import is_report, possible_values, require_none
from dplint.safety.effects import code_in, is_in_place
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.calls import function_values
from dplint.semantics.dependence import sources
from dplint.semantics.holders import variable_reads
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.values import Collection, Constant, Library, Opaque, Site, Value

_MAKES_ARRAY = re.compile(
    r"(torch|numpy)\.(?!device\b|distributed\.|cuda\.)(\w+\.)*([a-z]\w*|\w*Tensor)\(\)"
)
_LARGEST_GROUP = 8
_NEEDS_SEVERAL_ROWS = re.compile(r"(?i)batch_?norm|torchvision\.models|\btimm\b")
_CHECKS_SHAPES = re.compile(r"(?i)entropy|BCE|nll")


def require_rows_in_any_order(editor: Editor, region: Site) -> None:
    assumption = "{} does not pair the rows of a batch by their place"
    require_none(editor, _regroupings(region), assumption)


def _regroupings(region: Site) -> Iterator[Site]:
    """What picks or pairs rows by their place in the batch. A model's calls work on features."""
    for site in code_in(region):
        if is_in_a_model(site) and site.frame is not region.frame:
            base = getattr(site.node, "value", None)
            if not isinstance(base, cst.CSTNode) or dotted(base).startswith("self."):
                continue
        yield from [site] * (_regroups(site) and not _is_reported(site))


def is_in_a_model(site: Site) -> bool:
    return any(is_model(each.receiver) for each in site.frame.stack() if each.receiver)


def _regroups(site: Site) -> bool:
    node = site.node
    if isinstance(node, cst.Subscript) and isinstance(rows := node.slice[0].slice, cst.Slice):
        is_list = all(isinstance(v, Collection | Constant) for v in site.at(node.value).values())
        is_shape = any(site.at(each).name in known.METADATA for each in walk(node.value))
        return bool(rows.lower or rows.upper or rows.step) and not (is_list or is_shape)
    if not isinstance(node, cst.Call):
        return isinstance(node, cst.Attribute) and site.name == "T"
    if site.name in known.RANKING:
        return _spans_rows(site)
    if site.name in ("view", "reshape"):
        sizes = (v for given in given_to(site)[:2] for v in given.values())
        return any(isinstance(v, Constant) and v.value in range(2, _LARGEST_GROUP) for v in sizes)
    is_text = any(isinstance(each.node, cst.BaseString) for each in given_to(site))
    return site.name in known.REGROUPING and not is_text


def _is_reported(site: Site) -> bool:
    return any(is_report(site.at(each)) for each, _ in site.scope.ancestors(site.node))


def _spans_rows(call: Site) -> bool:
    """It names no axis, or the first."""
    if not isinstance(call.node, cst.Call):
        return False
    is_function = any(isinstance(each, Library) for each in function_values(call))
    axes = (*argument_sites(call, "dim", int(is_function)), *argument_sites(call, "axis"))
    return all(each.code() == "0" for each in axes)


def standing_operands(region: Site) -> Iterator[Site]:
    """Arrays from before the step that it computes with, whose rows may match a batch's."""
    for site in map(region.at, walk(region.node)):
        parent = site.scope.parent_of(site.node)
        is_operand = isinstance(parent, cst.Arg | cst.BinaryOperation | cst.ComparisonTarget)
        is_operand |= isinstance(parent, cst.Comparison | cst.Element)
        if isinstance(parent, cst.Attribute) and parent.value is site.node:
            is_operand = site.at(parent).is_called and parent.attr.value in known.MOVES
        if not is_operand or not dotted(site.node) or _is_reported(site):
            continue
        step = region.at(site.scope.parent_of(region.node) or region.node)
        is_own = any(each.target.is_inside(step) for each in definitions(site))
        made = (v for v in possible_values(site) if _is_array(v))
        outer = (v for v in made if not any(s.is_inside(step) for s in _made_at(v)))
        yield from [site] * (not is_own and any(outer))


def _made_at(value: Value) -> list[Site]:
    return value.site.stack() if isinstance(value, Opaque) else []


def _is_array(value: Value) -> bool:
    if not isinstance(value, Opaque) or is_model(value) or "requires_grad" in value.site.code():
        return False
    made = value.site
    is_call = isinstance(made.node, cst.Call)
    is_result = is_call and (made.name == "next" or any(map(is_model, function_values(made))))
    return is_result or bool(_MAKES_ARRAY.match(value.name))


def require_short_batches_will_do(editor: Editor, loader: Loader, regions: Iterable[Site]) -> None:
    """The fix moves the end of a pass, so its last batch may have any size, even 1."""
    if loader.switches("drop_last") or not loader.sites("batch_size"):
        return
    program = program_of(loader.site)
    if program.mentions(_NEEDS_SEVERAL_ROWS):
        editor.guess("the last batch of a pass is not too small for batch norm")
    for region in regions:
        code = code_in(region)
        require_none(editor, _fixed_sizes(code, loader), "the last batch may be shorter than {}")
        spreads = (e for e in code if e.name in ("std", "var") and _spans_rows(e))
        require_none(editor, spreads, "{} never gets a last batch of one sample")
        squeezes = (e for e in code if e.name == "squeeze" and e.code().endswith("()"))
        if program.mentions(_CHECKS_SHAPES):
            require_none(editor, squeezes, "{} never gets a last batch of one sample")


def reads_after(step: Site) -> Iterator[Site]:
    """Of the last batch, which a loop leaves in its variables."""
    node, scope = step.node, step.scope
    for name, group in scope.bindings.items() if isinstance(node, cst.For) else ():
        for binding in (each for each in group if each.value is getattr(node, "iter", node)):
            reads = variable_reads(name, binding, step)
            yield from (r for r in reads if r.scope is scope and not r.is_inside(step))


def _fixed_sizes(code: Iterable[Site], loader: Loader) -> Iterator[Site]:
    """Where the step takes the loader's `batch_size` for the size of its batch."""
    sizes = {each.name or each.code() for each in loader.sites("batch_size")} - {"1"}
    for site in code:
        is_size = isinstance(site.node, cst.Name | cst.Integer) and site.code() in sizes
        parent = site.scope.parent_of(site.node)
        if isinstance(site.node, cst.Integer):
            is_size &= isinstance(parent, cst.Arg | cst.Element)
        elif is_size and isinstance(parent, cst.Arg) and parent.keyword is site.node:
            continue
        if is_size and not _is_reported(site):
            yield from [site] * {s.name for s in sources([site])}.isdisjoint(known.METADATA)


def changes_in_place(region: Site) -> Iterator[Site]:
    """Of anything that the step may have from its batch."""
    for site in code_in(region):
        node, changed = site.node, None
        if isinstance(node, cst.Call) and is_in_place(site.name):
            changed = receiver(node) if site.name not in known.TRAINING_METHODS else None
        elif isinstance(node, cst.AugAssign):
            changed = node.target
        elif isinstance(node, cst.AssignTarget) and isinstance(node.target, cst.Subscript):
            changed = node.target.value
        while isinstance(changed, cst.Subscript | cst.Attribute):
            changed = changed.value
        if changed is not None:
            earlier = (d for d in definitions(site.at(changed)) if d.binding.path or d.value)
            is_taken = any(d.binding.path or (d.value and d.value.name == "next") for d in earlier)
            yield from [site] * is_taken
