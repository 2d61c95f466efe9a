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
from dplint.semantics.flow import Holder
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Site

_A_FACT = "{} does not report a fact about the samples that it gets now"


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
            is_added = isinstance(getattr(use.site.node, "operator", None), cst.AddAssign)
            is_added &= not use.holder.path and use.holder.site.name != "tolist"
            is_summed = bool(use.holder.path) and is_call_of(use, "sum")
            return () if is_whole and (is_added or is_summed) else None

        account(editor, facts, [trained_on, added_up, computed], _A_FACT)
        uses = account(editor, samples, [reported, logging_branch, _filled, _relisted], _A_FACT)
        shown = (each.site for each in uses if reported(each) is not None)
        require_none(editor, (each for each in shown if any(_tests_in(step, each))), _A_FACT)

    def _trained(self, editor: Editor, step: Site) -> set[cst.CSTNode]:
        """The calls of each model that goes into a loss, if the step also updates the weights."""
        calls = list(sites_of(effects_in([body_of(step)]), Does.TRAIN))
        if not any(each.name == "step" for each in calls):
            return set()
        parts = all_sources(editor, (each for each in calls if each.name == "backward"))
        names = {last_name(each.node) for each in parts if each.node in self.models}
        return {each for each in self.models if last_name(each) in names}


def _tests_in(step: Site, report: Site) -> Iterator[Site]:
    """A list of some of the batches, such as those of rank 0, is none of the samples that came."""
    return (test for site in report.stack() for test in tests_over(site) if test.is_inside(step))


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
    is_arithmetic = isinstance(use.site.node, cst.BinaryOperation)
    is_listing = use.site.name in known.LISTINGS if is_call else not is_arithmetic
    return computed(use) if is_listing else None
