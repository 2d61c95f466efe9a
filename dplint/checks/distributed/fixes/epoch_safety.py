"""Whether a program can do with a new order, and new samples on each rank, in every epoch."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.checks.distributed.epochs import Fault, StaleEpoch
from dplint.editing.editor import Editor, statement_of
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety import data, holdings
from dplint.safety.accounting import Verdict, account, inert, measured, members, require_none
from dplint.safety.effects import effects_in, whole
from dplint.safety.passes import loader_uses, starts_among, steps_among
from dplint.safety.ranks import (
    require_every_rank,
    require_same_steps,
)
from dplint.safety.shares import require_shares_may_change
from dplint.safety.steps import require_any_order_will_do
from dplint.semantics.calls import method_frame
from dplint.semantics.classes import methods_matching
from dplint.semantics.patterns import attribute_pattern
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Instance, Site, Value


def require_new_orders_will_do(editor: Editor, stale: StaleEpoch, loader: Loader) -> None:
    def told_the_epoch(use: Use) -> Verdict:
        is_known = stale.fault is not Fault.ONCE and stale.setter is not None
        return () if is_known and use.how is How.CALLED and use.site.name == "set_epoch" else None

    parts = members("dataset", "sampler", "batch_sampler")
    assumption = "{} does not rely on the order, or on each rank keeping its samples"
    uses = loader_uses(editor, loader.site, assumption, parts)
    judges = [inert, measured, told_the_epoch, holdings.wrapped, holdings.through_loader]
    users = (e.site for e in account(editor, [stale.sampler.site], judges, assumption))
    others = (each for each in users if each.node is not loader.site.node and _builds_loader(each))
    require_none(editor, others, assumption)
    starts = starts_among(uses)
    first = _first(stale, starts)
    require_none(editor, (each for each in starts if each.node is not first), assumption)
    # Any other pass has made the fix unsafe already, and may well be one rank's.
    for start in (each for each in starts if each.node is first):
        require_every_rank(editor, start)
    if editor.is_guessing:
        # The fix is unsafe already, and the rest of the proof reads all of the model.
        editor.guess("neither the training step nor the dataset relies on the order")
        return
    require_any_order_will_do(editor, [loader], uses)
    require_shares_may_change(editor, stale.sampler.site, steps_among(uses))
    require_same_steps(editor, steps_among(uses))
    data.require_stateless(editor, datasets_of(loader))
    require_none(editor, _other_uses_of_epoch(stale.sampler.made), "{} only decides the order")


def _builds_loader(site: Site) -> bool:
    return isinstance(site.node, cst.Call) and bool(holdings.loaders_made_by(site))


def _first(stale: StaleEpoch, starts: list[Site]) -> cst.CSTNode:
    """The start of the pass that the finding is about, as the accounting names it."""
    found = statement_of(stale.repeated.start).node
    return next((each.node for each in starts if statement_of(each).node is found), found)


def _other_uses_of_epoch(sampler: Value) -> Iterator[Site]:
    """A sampler of the project's may do more with the epoch than to shuffle by it."""
    if not isinstance(sampler, Instance):
        return
    setter = method_frame(sampler, "set_epoch")
    for effect in effects_in([whole(setter)] if setter else []):
        is_plain = effect.changed and effect.changed.name == "epoch"
        yield from [effect.site] * (not is_plain and effect.site.name != "set_epoch")
    for frame in methods_matching(sampler, attribute_pattern("epoch")):
        for read in frame.scope.reads.get(f"{frame.scope.self_name}.epoch", ()):
            calls = (frame.at(each) for each, _ in frame.scope.ancestors(read))
            is_seed = any(isinstance(c.node, cst.Call) and seeding_at(c) for c in calls)
            yield from [statement_of(frame.at(read))] * (not is_seed)
