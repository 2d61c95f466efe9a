"""What a program may show of its batches, given that a fix puts other samples in them.

Two things are expected to change: a list of the samples that came, and the results of the model
that the step trains. Any other number that is read off a batch is taken as a fact about the data.
"""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.safety.accounting import Verdict, account, all_sources, is_call_of, require_none
from dplint.safety.effects import Does, Effect, effects_in, sites_of, written_reads
from dplint.safety.passes import body_of
from dplint.safety.ranks import tests_over
from dplint.safety.results import computed, logging_branch, reported, trained_on
from dplint.semantics.bindings import Kind
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions
from dplint.semantics.tree import COMPREHENSIONS, dotted, last_name, receiver
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Collection, Site

_A_FACT = "{} does not report a fact about the samples that it gets now"
_KEEP_SUMS = ("item", "float", "int", "cpu", "detach", "tensor", "stack")


class Readings:
    """The places where a step turns its rows into something else, and the calls on the way."""

    def __init__(self) -> None:
        self.summed: list[Site] = []
        self.listed: list[Holder | Use] = []
        self.models: set[cst.CSTNode] = set()
        self.losses: set[cst.CSTNode] = set()

    def require_expected(self, editor: Editor, step: Site, *, is_whole: bool) -> None:
        """`is_whole` tells that a pass has each sample, so that its sum does not depend on luck."""

        def comes_from(site: Site, calls: set[cst.CSTNode]) -> bool:
            return bool(calls) and any(each.node in calls for each in all_sources(editor, [site]))

        trained = self._trained(editor, step)
        facts: list[Holder | Use] = [
            Holder(each) for each in self.summed if not comes_from(each, trained)
        ]
        samples = []
        for each in self.listed:
            site = each.holder.site if isinstance(each, Use) else each.site
            if not comes_from(site, self.models | self.losses):
                samples.append(each)
            elif not (comes_from(site, trained) and comes_from(site, self.losses)):
                facts.append(each)

        def added_up(use: Use) -> Verdict:
            is_summed = is_call_of(use, "sum") and _is_all_of_it(use.holder.site)
            is_total = is_summed and not use.site.is_inside(step)
            return () if is_whole and (is_total or _adds_to_a_total(use, step)) else None

        # Only sums add up to the same, whichever rows share a batch.
        others = (each for each in self.summed if each.name != "sum" and Holder(each) in facts)
        require_none(editor, others, _A_FACT)

        def within_sum(use: Use) -> Verdict:
            """A pass's sum holds in any order only if each batch adds a multiple of its own."""
            site, operator = use.site, getattr(use.site.node, "operator", None)
            if isinstance(site.node, cst.BinaryOperation):
                is_left = site.node.left is use.holder.site.node
                other = site.at(site.node.right if is_left else site.node.left)
                is_factor = isinstance(
                    operator, cst.Multiply | cst.Divide if is_left else cst.Multiply
                )
                is_scaled = is_factor and not comes_from(other, {e.node for e in self.summed})
                is_linear = is_scaled or isinstance(operator, cst.Add | cst.Subtract)
            else:
                is_linear = site.name in _KEEP_SUMS or isinstance(operator, cst.AddAssign)
            return computed(use) if is_linear else None

        account(editor, facts, [trained_on, added_up, within_sum], _A_FACT)
        judges = [reported, logging_branch, _filled, _relisted, added_up]
        uses = account(editor, samples, judges, _A_FACT)
        # A list of some batches, such as those of rank 0, is none of the samples that came.
        shown = (each.site for each in uses if reported(each) is not None)
        require_none(editor, (each for each in shown if any(_tests_in(step, each))), _A_FACT)

    def _trained(self, editor: Editor, step: Site) -> set[cst.CSTNode]:
        """The calls of each model that goes into a loss, if the step also updates the weights."""
        calls = list(sites_of(effects_in([body_of(step)]), Does.TRAIN))
        if not any(e.name == "step" and not any(_tests_in(step, e)) for e in calls):
            return set()
        parts = all_sources(editor, (each for each in calls if each.name == "backward"))
        names = {last_name(each.node) for each in parts if each.node in self.models}
        return {each for each in self.models if last_name(each) in names}


def _tests_in(step: Site, call: Site) -> Iterator[Site]:
    return (test for site in call.stack() for test in tests_over(site) if test.is_inside(step))


def _is_all_of_it(listed: Site) -> bool:
    """A comprehension, or a list that was begun empty, and so no slice of one."""
    firsts = [e.value for e in definitions(listed) if e.binding.kind is not Kind.AUGMENTED]
    made = (
        each and isinstance(each.node, (cst.List, *COMPREHENSIONS)) for each in firsts or [listed]
    )
    return all(made)


def _adds_to_a_total(use: Use, step: Site) -> bool:
    """One that the step neither reads nor sets back."""
    node, scope = use.site.node, use.site.scope
    if not isinstance(node, cst.AugAssign) or not isinstance(node.operator, cst.AddAssign):
        return False
    name = dotted(node.target)
    others = [*scope.reads.get(name, ()), *(each.target for each in scope.bindings.get(name, ()))]
    inside = (each for each in others if use.site.at(each).is_inside(step))
    return scope is step.scope and bool(name) and all(each is node.target for each in inside)


def _filled(use: Use) -> Verdict:
    call, owner = use.site, receiver(use.site.node)
    if call.name not in known.FILLS or owner is None:
        return None
    if use.how is How.CALLED:
        return ()
    changed = call.at(getattr(owner, "value", owner) if isinstance(owner, cst.Subscript) else owner)
    return [*map(Holder, written_reads([Effect(Does.WRITE, call, changed)]))]


def _relisted(use: Use) -> Verdict:
    """Samples may be counted, compared and put in other containers, but not computed with."""
    if is_call_of(use, "len"):
        return ()
    is_call = use.how in (How.PASSED, How.CALLED)
    is_arithmetic = isinstance(node := use.site.node, cst.BinaryOperation)
    if isinstance(node, cst.AugAssign):
        is_arithmetic = not any(
            isinstance(v, Collection) for v in use.site.at(node.target).values()
        )
    is_listing = use.site.name in known.LISTINGS if is_call else not is_arithmetic
    return computed(use) if is_listing else None
