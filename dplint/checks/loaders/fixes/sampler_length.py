"""Divide by the length of the sampler."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import libcst as cst

from dplint import libraries
from dplint.checks.loaders.subset_counts import Miscount, holder_of
from dplint.editing.editor import Editor, text_of
from dplint.libraries import effects as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.safety.accounting import Verdict, account, all_sources, members, require_none
from dplint.safety.data import require_tables
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import loader_uses, passing
from dplint.safety.ranks import tests_over
from dplint.safety.results import combined_with, is_percent, reported
from dplint.safety.sites import is_report, possible_values, quoted
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import trace_back
from dplint.semantics.bindings import Kind
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.flow import Holder
from dplint.semantics.names import Definition, definitions
from dplint.semantics.references import anywhere
from dplint.semantics.tree import dotted, walk
from dplint.semantics.uses import How, Use, bound
from dplint.semantics.values import Constant, Site, Value, constants, library_name
from dplint.source.edits import Fix, NoFixError

_ASSUMPTION = "{} does not make up for the wrong count already"
_EMPTY = re.compile(r"0(\.0?)?$|\[\]$|\w+\.zeros\(|\w+\.tensor\(0(\.0?)?[,)]")
_JUMPS = (cst.Break, cst.Continue, cst.Return)
_KEEPS_SCALE = frozenset(
    {"float", "round", "str", "format", "item", "cpu", "numpy", "double", "tensor", "array"}
    | {"max", "min", "mean", "median", "std", "len", "list", "tuple", "dict", "sorted", "append"}
)


def count_by_sampler(found: Miscount) -> Fix:
    editor, length = Editor(), found.length
    measured = length.at(cst.ensure_type(length.node, cst.Call).args[0].value)
    is_inline = found.division.scope.is_inside(length.node, found.division.node)
    holder = holder_of(measured, found.loader)
    if holder is None and is_inline and found.looped.frame is length.frame:
        holder = found.looped
        if len(length.scope.bindings.get(dotted(holder.node), ())) > 1:
            raise NoFixError("the loader's variable may name another loader by then")
    if holder is None:
        raise NoFixError("the loader is not at hand where the length is taken")
    if not is_inline:
        editor.guess("the other uses of the length also mean the samples that the loader gives")
    for value in possible_values(anywhere(holder)):
        loader = loader_of(value)
        if loader and Order.BY_RANK in orders_of(loader):
            raise NoFixError("the same code also counts for a loader that is split by rank")
        if loader and any(each.is_stream for each in datasets_of(loader)):
            raise NoFixError("the same code also counts for a stream, whose sampler has no length")
        if loader and Constant(None) in loader.values("batch_size"):
            raise NoFixError("the loader makes no batches, so its sampler may count whole ones")
        if loader is None or not all(map(_is_counted_alike, loader.values("sampler"))):
            editor.guess("every loader that comes here has a sampler as long as its pass")
        elif not loader.sites("sampler"):
            require_tables(editor, loader, "{} is no stream")
        if loader:
            parts = members("dataset", "sampler")
            uses = loader_uses(editor, loader.site, "{} leaves the loader its sampler", parts)
            require_none(editor, _cuts(uses), "{} leaves out none of the sampler's samples")
            sizes = filter(_may_be_zero, all_sources(editor, loader.sites("sampler")))
            require_none(editor, sizes, "{} leaves the sampler some samples to divide by")
            changes = _changes(loader.sites("sampler"), holder, found)
            require_none(editor, changes, "{} leaves the sampler as it was in the pass")
            if loader.switches("drop_last"):
                editor.guess("`drop_last` leaves out none of the sampler's samples")
    _require_uncorrected(editor, anywhere(found.division), found.looped)
    _require_whole_metric(editor, found)
    replaced = [measured, *(_shown_beside(length) if is_inline else ())]
    require_none(
        editor,
        _left_behind(length, replaced, found.looped),
        "{} is meant to count the whole dataset",
    )
    for each in replaced:
        editor.replace(each, f"{text_of(holder)}.sampler")
    return editor.done("Divide by the length of the sampler")


def _require_whole_metric(editor: Editor, found: Miscount) -> None:
    """Every batch adds to it. A count that no model goes into may be a share of the dataset."""
    node = found.division.node
    total = found.division.at(getattr(node, "left", None) or getattr(node, "target", node))
    parts = all_sources(editor, [total])
    is_count = any(isinstance(each.node, cst.Comparison) for each in parts)
    if is_count and not any(map(_is_a_result, parts)):
        editor.guess(f"{quoted(found.division)} is not meant as a share of the whole dataset")
    loops = [found.looped.at(each) for each, _ in found.looped.scope.ancestors(found.looped.node)]
    loops = [each for each in loops if isinstance(each.node, cst.For)][:1]
    tests = (test for part in parts for test in tests_over(part) if any(map(test.is_inside, loops)))
    require_none(editor, tests, "{} leaves out none of the sampler's samples")


def _changes(samplers: list[Site], holder: Site, found: Miscount) -> Iterator[Site]:
    """What may give the loader other indices between the start of the pass and the division."""
    division = found.division
    scope, name = division.scope, dotted(holder.node)
    first, last = (scope.order.get(each.node, 0) for each in (found.looped, division))
    between = [division.at(each) for each in scope.flow.guards if first < scope.order[each] < last]
    indices = {each.node for each in sources(samplers)}

    def is_indices(site: Site) -> bool:
        return any(each.site.node in indices for each in trace_back([site]))

    for binding in scope.all_bindings:
        target = division.at(binding.target)
        if any(map(target.is_inside, between)):
            is_grown = binding.kind is Kind.AUGMENTED and is_indices(target)
            yield from [target] * (is_grown or dotted(target.node) == name)
    for _, write, changed in effects_in(between):
        if changed and (changed.name == holder.name or is_indices(changed)):
            yield write


def _is_a_result(site: Site) -> bool:
    if not isinstance(site.node, cst.Call):
        return False
    callees = possible_values(site.at(site.node.func))
    return all(map(is_model, callees)) or any(sites_of(effects_in([site]), Does.TRAIN))


def _may_be_zero(setting: Site) -> bool:
    return bool(dotted(setting.node)) and 0 in constants(setting.values())


def _left_behind(length: Site, replaced: list[Site], looped: Site) -> Iterator[Site]:
    """The function's other uses of the length, but for divisors, which have their own findings."""
    nodes = {each.node for each in replaced}
    whole, order = set(given_to(length)[0].values()), length.scope.order
    for call in (each for each in length.frame.calls() if each.name == "len" and given_to(each)):
        is_later = order[call.node] > order.get(looped.node, 0)
        is_same = is_later and not whole.isdisjoint(given_to(call)[0].values())
        if not is_same and not call.node.deep_equals(length.node):
            continue
        operator = getattr(call.scope.parent_of(call.node), "operator", None)
        is_divisor = isinstance(operator, cst.Divide | cst.DivideAssign)
        yield from [call] * (not is_divisor and given_to(call)[0].node not in nodes)


def _cuts(uses: list[Use]) -> Iterator[Site]:
    """All that is no part of a plain, whole pass."""
    for site in (each.site for each in uses if passing(each) is not None):
        if isinstance(site.node, cst.For):
            jumps = (site.at(each) for each in walk(site.node) if isinstance(each, _JUMPS))
            yield from (test for each in jumps for test in tests_over(each) if test.is_inside(site))
        elif isinstance(site.node, cst.CompFor):
            yield from (site.at(each.test) for each in site.node.ifs)
        elif isinstance(site.node, cst.Call):
            is_bar = is_progress_bar(site) or known.PROGRESS_METHODS.fullmatch(site.name)
            yield from [site] * (not is_bar and site.name not in ("enumerate", "iter"))


def _shown_beside(length: Site) -> Iterator[Site]:
    """The same length in the same message, right after the total, as in `9/20 (45%)`."""
    scope = length.scope
    totals = {dotted(each) for each in walk(scope.parent_of(length.node) or length.node)}
    reports = (n for n, _ in scope.ancestors(length.node) if is_report(length.at(n)))
    shown = (n for report in reports for n in walk(report) if _is_shown(length.at(n)))
    for before, part in pairwise(shown):
        if dotted(before) in totals - {""} and part.deep_equals(length.node):
            yield given_to(length.at(part))[0]


def _is_shown(site: Site) -> bool:
    parent = site.scope.parent_of(site.node)
    is_value = isinstance(site.node, cst.BaseExpression)
    return is_value and isinstance(parent, cst.Arg | cst.FormattedStringExpression)


def _is_counted_alike(sampler: Value) -> bool:
    return sampler == Constant(None) or libraries.SUBSET_SAMPLERS.made(library_name(sampler))


def _require_uncorrected(editor: Editor, division: Site, looped: Site) -> None:
    """No other factor makes up for the wrong count, before the division or after it."""
    node, scope = division.node, division.scope
    total: cst.BaseExpression
    if isinstance(node, cst.AugAssign):
        update = next(each for each in scope.all_bindings if each.target is node.target)
        total, starts = node.target, list(bound(Holder(division.at(node.value)), update))
    else:
        total, starts = cst.ensure_type(node, cst.BinaryOperation).left, [Holder(division)]
    require_none(editor, _factors(editor, division.at(total), looped), _ASSUMPTION)

    def compared(use: Use) -> Verdict:
        """With other results, as when the best model is kept."""
        if use.how is How.OPERAND and isinstance(use.site.node, cst.Comparison):
            sides = [use.site.node.left, *(each.comparator for each in use.site.node.comparisons)]
            others = [use.site.at(each) for each in sides if each is not use.holder.site.node]
            is_alike = (any(s.node is node for s in sources([each])) for each in others)
            return () if all(is_alike) else None
        return None

    def by_itself(use: Use) -> Verdict:
        """Shares of the whole that are added up, as over folds, were rightly divided by it."""
        is_added = isinstance(use.site.node, cst.AugAssign) and use.site != division
        is_added |= use.how in (How.PASSED, How.CALLED) and use.site.name not in _KEEPS_SCALE
        return None if is_added else combined_with(is_percent)(use)

    judges = [reported, compared, by_itself]
    account(editor, (each for each in starts if isinstance(each, Holder)), judges, _ASSUMPTION)


def _factors(editor: Editor, total: Site, looped: Site) -> Iterator[Site]:
    """What goes into the total other than in the one loop that sums over the loader."""
    scope = total.scope
    loops = [
        p for p, _ in scope.ancestors(looped.node) if isinstance(p, cst.For) or hasattr(p, "for_in")
    ]

    def is_the_sum(node: cst.CSTNode) -> bool:
        return bool(loops) and scope.is_inside(node, loops[0])

    if loops and scope.loops_around(loops[0]) != scope.loops_around(total.node):
        is_running = scope.is_inside(total.node, loops[0])
        yield from [total.at(scope.step_of(total.node) or total.node)] * (not is_running)
    added = [
        b.value
        for b in (b for n in walk(total.node) for b in scope.bindings.get(dotted(n), ()))
        if is_the_sum(b.target) and b.value
    ]
    for read in map(total.at, walk(total.node)):
        if any(is_the_sum(each.target) for each in scope.bindings.get(dotted(read.node), ())):
            yield from _other_parts(read, is_the_sum)
    for site in (s for each in added for s in [total.at(each)] if _is_a_size(s)):
        yield site
    for site in all_sources(editor, [total], into_calls=False, skip=is_the_sum):
        node = site.node
        if isinstance(node, cst.BinaryOperation):
            yield from [site] * (not any(map(is_percent, map(site.at, (node.left, node.right)))))
        elif isinstance(scope.parent_of(node), cst.AugAssign) and site != total:
            yield site
    summed = [getattr(each, "body", each) for each in loops[:1]]
    for part in all_sources(editor, map(total.at, summed)):
        if isinstance(part.node, cst.BinaryOperation) and _is_scaled(part):
            yield part


def _other_parts(total: Site, is_the_sum: Callable[[cst.CSTNode], bool]) -> Iterator[Site]:
    """The function begins the total empty, and outside the sum no call changes it in place."""
    scope, name = total.scope, dotted(total.node)
    firsts = [each for each in definitions(total) if not is_the_sum(each.binding.target)]
    if not any(not is_the_sum(each.target) for each in scope.bindings[name]):
        yield total
    yield from (each.target for each in firsts if not _starts_empty(each))
    for read in (each for each in scope.reads.get(name, ()) if not is_the_sum(each)):
        step = scope.step_of(read)
        if isinstance(step, cst.Expr) and not is_report(total.at(step.value)):
            yield total.at(step)


def _starts_empty(first: Definition) -> bool:
    """So the total holds nothing for the samples that the sampler leaves out."""
    given = [] if first.binding.kind is Kind.PARAMETER else assigned(first)
    return bool(given) and all(_EMPTY.match(each.code()) for each in given)


def _is_a_size(site: Site) -> bool:
    return site.name in ("size", "shape", "len", "batch_size")


def _is_scaled(operation: Site) -> bool:
    """By anything but the size of the batch."""
    node = cst.ensure_type(operation.node, cst.BinaryOperation)
    sides = [operation.at(each) for each in (node.left, node.right)]
    is_by_size = any(map(_is_a_size, sides))
    return isinstance(node.operator, cst.Multiply | cst.Divide) and not is_by_size
