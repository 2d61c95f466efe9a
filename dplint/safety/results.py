"""Numbers that a fix changes, and what the program goes on to make of them."""

from __future__ import annotations

from collections.abc import Callable

import libcst as cst

from dplint.libraries import effects as known
from dplint.safety.accounting import Judge, Verdict
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.kinds import is_positive
from dplint.safety.sites import is_report, is_reported
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions
from dplint.semantics.tree import subscript_key, walk
from dplint.semantics.uses import How, Use, bound, entered_by, items_of
from dplint.semantics.values import Constant, Key, Site

EMPTY = ("0", "0.0", "0.", "[]")
_DIVISIONS = (
    *(cst.Divide, cst.FloorDivide, cst.Modulo),
    *(cst.DivideAssign, cst.FloorDivideAssign, cst.ModuloAssign),
)


def reported(use: Use) -> Verdict:
    return () if use.how is How.PASSED and is_report(use.site) else None


def computed(use: Use) -> Verdict:
    """Arithmetic, text and summaries, whose result is followed in turn. A key is none of them."""
    site, node, held = use.site, use.site.node, use.holder.site.node
    if use.how is How.STORED:
        return ()
    if is_risky_divisor(use) and not _is_final_sum(use.holder.site):
        return None
    if isinstance(node, cst.AugAssign):
        update = next(each for each in site.scope.all_bindings if each.target is node.target)
        is_entry = node.target is held and isinstance(held, cst.Subscript)
        return () if is_entry else list(bound(Holder(site.at(node.value)), update))
    if use.how is How.ITERATED and isinstance(node, cst.For | cst.CompFor):
        return list(items_of(Holder(use.holder.site, (Key.ANY,)), node))
    if use.how is How.OPERAND:
        return None if isinstance(node, cst.Subscript) else [Holder(site)]
    if use.how is How.PASSED:
        is_math = any(name.startswith("math.") for name in called_names(site))
        if site.name in ("log", "range") and not is_positive(use.holder.site):
            return None
        return [Holder(site)] if is_math or site.name in known.SUMMARIES else None
    if use.how is How.INDEXED:
        return [Holder(site)] if _is_named_or_a_run(site) or is_reported(site) else None
    is_member = use.how in (How.READ, How.CALLED) and site.name in known.SUMMARY_MEMBERS
    return [Holder(site)] if is_member else None


def is_risky_divisor(use: Use) -> bool:
    node, held = use.site.node, use.holder.site
    divides = isinstance(getattr(node, "operator", None), _DIVISIONS)
    right = node.value if isinstance(node, cst.AugAssign) else getattr(node, "right", None)
    is_format = isinstance(getattr(node, "left", None), cst.BaseString)
    return divides and right is held.node and not is_format and not is_positive(held)


def _is_final_sum(read: Site) -> bool:
    """It is read after the loop that adds it up, and so is the same in any order."""
    updates = (each.target for each in definitions(read) if each.binding.kind is Kind.AUGMENTED)
    loops = [each.at(loop) for each in updates for loop in each.scope.loops_around(each.node)[:1]]
    return bool(loops) and not any(map(read.is_inside, loops))


def is_inner_entry(site: Site) -> bool:
    """One by its number, but for the first and the last. A shorter list may not have it."""
    key = subscript_key(site.node) if isinstance(site.node, cst.Subscript) else None
    return key is not None and not all(
        isinstance(each, Constant) and (type(each.value) is str or each.value in (0, -1))
        for each in site.at(key).values()
    )


def _is_named_or_a_run(entry: Site) -> bool:
    """`totals["loss"]` or `seen[start:end]`, but not the entry at one place, or at every other."""
    node = cst.ensure_type(entry.node, cst.Subscript)
    first = node.slice[0].slice
    is_run = isinstance(first, cst.Slice) and first.step is None
    return is_run or isinstance(subscript_key(node), cst.SimpleString)


def combined_with(is_known: Callable[[Site], bool]) -> Judge:
    """As `computed`, but the other side of each operator must be known."""

    def judge(use: Use) -> Verdict:
        others = _other_operands(use) if use.how is How.OPERAND else []
        return computed(use) if all(map(is_known, others)) else None

    return judge


def _other_operands(use: Use) -> list[Site]:
    node, held = use.site.node, use.holder.site.node
    sides: list[cst.CSTNode] = []
    if isinstance(node, cst.BinaryOperation):
        sides = [] if isinstance(node.left, cst.BaseString) else [node.left, node.right]
    elif isinstance(node, cst.AugAssign) and not isinstance(node.operator, cst.AddAssign):
        sides = [node.target, node.value]
    elif isinstance(node, cst.Comparison):
        sides = [node.left, *(each.comparator for each in node.comparisons)]
        sides = [each for each in sides if not isinstance(each, cst.Integer)]
    return [use.site.at(each) for each in sides if each is not held]


def is_percent(site: Site) -> bool:
    """As a divisor, or as the weight of what a step adds up, it may be a number of samples."""
    product = site.scope.parent_of(site.node)
    if not isinstance(product, cst.BinaryOperation) or site.code() not in ("100", "100.0", "100."):
        return False
    is_added_up = isinstance(site.scope.parent_of(product), cst.AugAssign)
    return isinstance(product.operator, cst.Multiply) and not is_added_up


def only_reports(branch: Site) -> bool:
    """Whether a branch only prints or logs, and perhaps sets a sum back to zero."""
    node = branch.node
    if not isinstance(node, cst.If):
        return False
    for part in (n for block in (node.body, node.orelse) if block for n in walk(block)):
        if isinstance(part, cst.Call):  # A function named `log_model` may well save one.
            call = branch.at(part)
            is_harmless = not entered_by(call) and not any(sites_of(effects_in([call]), Does.TRAIN))
        elif isinstance(part, cst.Expr):
            is_harmless = is_report(branch.at(part.value))
        elif isinstance(part, cst.Assign):
            is_harmless = branch.at(part.value).code() in EMPTY
        else:
            is_harmless = isinstance(part, cst.Pass) or not isinstance(part, cst.BaseSmallStatement)
        if not is_harmless:
            return False
    return True


def logging_branch(use: Use) -> Verdict:
    return () if use.how is How.TESTED and only_reports(use.site) else None


def trained_on(use: Use) -> Verdict:
    is_backward = use.how is How.CALLED and use.site.name == "backward"
    return () if is_backward and not given_to(use.site) else None
