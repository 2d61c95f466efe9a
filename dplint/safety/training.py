"""Whether a training loop still works when each rank has other batches, and fewer of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.pipeline.loops.roles import is_update
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety.accounting import Judge, Verdict, account, is_call_of, require_none
from dplint.safety.counters import counter_reads
from dplint.safety.effects import (
    Does,
    Effect,
    carried_reads,
    effects_in,
    sites_of,
)
from dplint.safety.passes import body_of
from dplint.safety.ranks import is_setting, require_one_model, tests_over
from dplint.safety.results import combined_with, is_percent, logging_branch, only_reports, reported
from dplint.safety.resuming import loops_over, require_no_resuming
from dplint.safety.sites import quoted
from dplint.safety.steps import fills_a_table, whole_step, written_reads
from dplint.semantics.arguments import given_to
from dplint.semantics.dependence import earlier_values, sources
from dplint.semantics.flow import Holder
from dplint.semantics.tree import code, receiver, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Constant, Site, library_name, origin
from dplint.source.edits import NoFixError

_RATE = re.compile(r"param_groups|\[.lr.\]")
_SCHEDULE = "{} does not count on the present number of steps"


def require_any_share_will_do(editor: Editor, loop: Site) -> None:
    effects = effects_in([loop.at(cst.ensure_type(loop.node, cst.For).body)])
    require_none(editor, sites_of(effects, Does.UNKNOWN), "{} may get only this rank's samples")
    require_one_model(editor, [loop])
    tables = [each for each in effects if each.changed and fills_a_table(each)]
    totalled = {read.name for read in written_reads(tables) if _is_reduced(read)}
    own = (each.site for each in tables if each.changed and each.changed.name not in totalled)
    require_none(editor, own, "{} may hold only this rank's samples")
    require_none(editor, _choices(loop, effects), "all ranks still decide alike at {}")
    require_any_length_will_do(editor, loop, _shown_alone)


def updates_weights(step: Site) -> bool:
    return any(each.name == "step" for each in sites_of(effects_in([body_of(step)]), Does.TRAIN))


def _is_reduced(read: Site) -> bool:
    """Summed over the ranks, or averaged."""
    calls = (each for each, _ in read.scope.ancestors(read.node) if isinstance(each, cst.Call))
    return any(read.at(each).name in ("all_reduce", "mean", "sum") for each in calls)


def require_any_length_will_do(editor: Editor, loop: Site, shown: Judge = reported) -> None:
    """What the loop counts and sums is only shown, as it is or over another such count."""
    effects = effects_in([body_of(loop)])
    fixed = (e for e, by in schedules(effects).items() if not any(map(_is_length, sources(by))))
    require_none(editor, fixed, _SCHEDULE)
    totals = [*carried_reads(loop), *counter_reads(loop), *written_reads(effects)]
    totals += [] if isinstance(loop.node, cst.For) else [whole_step(loop)]
    names = {each.name for each in totals} | {each.name for each in sites_of(effects, Does.WRITE)}

    def is_per_rank(other: Site) -> bool:
        counted = next(iter(given_to(other)), other) if other.name in ("len", "float") else other
        is_small = isinstance(other.node, cst.Integer) and other.code() == "1"
        parts = {counted.at(each).name for each in walk(counted.node)}
        return is_percent(other) or is_small or _is_length(other) or bool(parts & names - {""})

    def every_so_often(use: Use) -> Verdict:
        is_modulo = isinstance(getattr(use.site.node, "operator", None), cst.Modulo)
        return [Holder(use.site)] if use.how is How.OPERAND and is_modulo else None

    def refuse(use: Use) -> Verdict:
        node = use.site.node
        is_mean = isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Divide)
        if is_mean and re.fullmatch(r"len\(.*\.dataset\)", code(getattr(node, "right", node))):
            raise NoFixError(f"{quoted(use.site)} needs the sum over the whole dataset")
        return None

    def averaged(use: Use) -> Verdict:
        is_slice = use.how is How.INDEXED and ":" in use.site.code()
        return None if is_slice else combined_with(is_per_rank)(use)

    judges = [shown, logging_branch, every_so_often, averaged, refuse]
    assumption = "{} does not count on the present number of samples in a pass"
    account(editor, map(Holder, totals), judges, assumption)


def _shown_alone(use: Use) -> Verdict:
    """Not over the size of the data, as in `f"{correct}/{len(dataset)}"`."""
    sizes = (s for s in map(use.site.at, walk(use.site.node)) if s.name == "len" and given_to(s))
    over = (s for s in sizes if f"}}/{{{s.code()}" in use.site.code().replace(" ", ""))
    return reported(use) if all(map(_is_length, over)) else None


def _is_length(site: Site) -> bool:
    if site.name == "len" and given_to(site):
        return any(map(loader_of, given_to(site)[0].values()))
    earlier = earlier_values(site) if isinstance(site.node, cst.Name | cst.Attribute) else []
    return bool(earlier) and all(each.name == "len" and _is_length(each) for each in earlier)


def _choices(loop: Site, effects: Sequence[Effect]) -> Iterator[Site]:
    """The branches by which a rank could take more steps than another."""
    for site in map(loop.at, walk(loop.node)):
        if isinstance(site.node, cst.If | cst.While):
            yield from [site] * (not only_reports(site) and not is_setting(site.at(site.node.test)))
        elif isinstance(site.node, cst.Try | cst.Break | cst.Return):
            yield site
    for call in (each for each in sites_of(effects, Does.TRAIN) if is_update(each)):
        inner = (each for each in call.stack() if each not in loop.stack()[1:])
        inner = (each for each in inner if each.frame is not loop.frame)
        yield from (test for each in inner for test in tests_over(each) if not is_setting(test))


def schedules(effects: Sequence[Effect]) -> dict[Site, list[Site]]:
    """What sets a rate by hand or calls a scheduler, each with what it goes by."""
    found = {e: [e] for e in sites_of(effects, Does.WRITE) if _RATE.search(e.code())}
    for call in (each for each in sites_of(effects, Does.TRAIN) if each.name == "step"):
        for value in call.at(receiver(call.node) or call.node).values():
            name, made = library_name(value), origin(value)
            if "scheduler" in name or not name.startswith("torch."):
                found[call] = given_to(made) if made else []
    return found


def require_plain_lengths(editor: Editor, uses: Sequence[Use]) -> None:
    """`len(loader)` becomes a rank's share, which code must not work out a second time."""

    def scheduled(use: Use) -> Verdict:
        is_schedule = any("lr_scheduler" in library_name(each) for each in use.site.values())
        return () if use.how is How.PASSED and (is_schedule or "tqdm" in use.site.name) else None

    def averaged(use: Use) -> Verdict:
        is_divisor = use.holder.site.node is getattr(use.site.node, "right", None)
        is_division = isinstance(getattr(use.site.node, "operator", None), cst.Divide)
        total = use.site.at(getattr(use.site.node, "left", use.site.node))
        is_fixed = all(isinstance(each, Constant) for each in total.values())
        return () if is_divisor and is_division and not is_fixed else None

    def is_count(other: Site) -> bool:
        return "epoch" in other.name.lower() or not (depends_on_rank([other]) or _is_size(other))

    lengths = [Holder(each.site) for each in uses if is_call_of(each, "len")]
    judges = [reported, logging_branch, scheduled, averaged, combined_with(is_count)]
    account(editor, lengths, judges, _SCHEDULE)


def _is_size(site: Site) -> bool:
    """A number that a length is divided by may be the number of ranks."""
    parent = site.scope.parent_of(site.node)
    return isinstance(getattr(parent, "operator", None), cst.Divide | cst.FloorDivide)


def require_one_run_of_epochs(editor: Editor, start: Site) -> None:
    """The loader counts its epochs from 0 and shuffles by them, whatever is seeded or restored."""
    require_no_resuming(editor, start)
    bodies = (body_of(each) for each in loops_over(editor, start))
    seedings = (each for each in sites_of(effects_in(bodies), Does.DRAW) if seeding_at(each))
    require_none(editor, seedings, "{} is not meant to decide the order of the samples")
