"""Whether a training loop still works when each rank has other batches, and fewer of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries.effects import FILLS
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.pipeline.loops.roles import is_update
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety.accounting import Judge, Verdict, account, is_call_of, require_none
from dplint.safety.counters import counter_reads, is_counter
from dplint.safety.effects import (
    Does,
    Effect,
    carried_reads,
    effects_in,
    sites_of,
    written_reads,
)
from dplint.safety.passes import body_of
from dplint.safety.ranks import is_setting, require_one_model, tests_over
from dplint.safety.results import (
    EMPTY,
    combined_with,
    is_inner_entry,
    is_percent,
    is_risky_divisor,
    logging_branch,
    only_reports,
    reported,
)
from dplint.safety.resuming import loops_over, require_no_resuming
from dplint.safety.sites import calls_named, quoted
from dplint.safety.steps import fills_a_table, whole_step
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH, Binding, Kind
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned, earlier_values, sources
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import children, code, receiver, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Constant, Library, Site, is_always, library_name, origin
from dplint.source.edits import NoFixError

_RATE = re.compile(r"param_groups|\[.lr.\]")
_LABEL = re.compile(r"(?i)^(n|num|max|total)?_?epochs?$|device|^lr$")
_FIELD, _NUMBER = re.compile(r"\{[^}]*\}|%[\d.]+\w"), re.compile(r"\b\d")
_SCHEDULE = "{} does not count on the present number of steps"


def require_any_share_will_do(editor: Editor, loop: Site) -> None:
    effects = effects_in([loop.at(cst.ensure_type(loop.node, cst.For).body)])
    require_none(editor, sites_of(effects, Does.UNKNOWN), "{} may get only this rank's samples")
    require_one_model(editor, [loop])
    tables = [each for each in effects if each.changed and fills_a_table(each)]
    reads = list(written_reads(tables))
    totalled = {read.name for read in reads if _is_given_to(read, "mean", "sum")}
    totalled -= {read.name for read in reads if _shows_entries(read, loop)}
    totalled |= {read.name for read in reads if _is_given_to(read, "all_reduce")}
    own = (each.site for each in tables if each.changed and each.changed.name not in totalled)
    require_none(editor, own, "{} may hold only this rank's samples")
    require_none(editor, _choices(loop, effects), "all ranks still decide alike at {}")
    require_any_length_will_do(editor, loop, is_a_share=True)


def updates_weights(step: Site) -> bool:
    return any(each.name == "step" for each in sites_of(effects_in([body_of(step)]), Does.TRAIN))


def _shows_entries(read: Site, loop: Site) -> bool:
    return not read.is_inside(loop) and not _is_given_to(read, "mean", "sum", "len")


def _is_given_to(read: Site, *names: str) -> bool:
    calls = (each for each, _ in read.scope.ancestors(read.node) if isinstance(each, cst.Call))
    return any(read.at(each).name in names for each in calls)


def require_any_length_will_do(editor: Editor, loop: Site, *, is_a_share: bool = False) -> None:
    """What the loop counts and sums is only shown, as it is or over another such count."""
    effects = effects_in([body_of(loop)])
    fixed = (e for e, by in schedules(effects).items() if not any(map(_is_length, sources(by))))
    require_none(editor, fixed, _SCHEDULE)
    require_an_update_in_each_step(editor, effects, loop, "fewer")
    totals = [*carried_reads(loop), *counter_reads(loop), *written_reads(effects)]
    totals += [] if isinstance(loop.node, cst.For) else [whole_step(loop)]

    def is_per_rank(other: Site) -> bool:
        counted = next(iter(given_to(other)), other) if other.name in ("len", "float") else other
        is_small = isinstance(other.node, cst.Integer) and other.code() == "1"
        return is_percent(other) or is_small or _is_length(other) or _comes_from(counted, totals)

    def refuse(use: Use) -> Verdict:
        node = use.site.node
        is_mean = isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Divide)
        if is_mean and re.fullmatch(r"len\(.*\.dataset\)", code(getattr(node, "right", node))):
            raise NoFixError(f"{quoted(use.site)} needs the sum over the whole dataset")
        return None

    def averaged(use: Use) -> Verdict:
        is_slice = use.how is How.INDEXED and ":" in use.site.code()
        is_entry = use.how is How.INDEXED and is_inner_entry(use.site)
        is_doubt = is_slice or is_entry or is_risky_divisor(use)
        return None if is_doubt else combined_with(is_per_rank)(use)

    shown = _shown_beside(is_per_rank) if is_a_share else reported
    judges = [shown, _filled, _logs_at_any_length, _every_so_often, averaged, refuse]
    assumption = "{} does not count on the present number of samples in a pass"
    require_none(editor, _empty_in_a_short_pass(loop, totals), assumption)
    iterated = [loop.at(loop.node.iter)] if is_a_share and isinstance(loop.node, cst.For) else []
    bars = filter(is_progress_bar, sources(iterated, into_calls=False))
    ends = (each for bar in bars for each in argument_sites(bar, "total"))
    require_none(editor, (each for each in ends if not _is_length(each)), assumption)
    account(editor, map(Holder, totals), judges, assumption)


def _logs_at_any_length(use: Use) -> Verdict:
    """Every so often or at the start, and not when a count is some number."""
    parts = [*walk(getattr(use.site.node, "test", use.site.node))]
    is_periodic = any(isinstance(getattr(each, "operator", None), cst.Modulo) for each in parts)
    has_number = any(isinstance(each, cst.Integer) and each.evaluated_value > 1 for each in parts)
    return logging_branch(use) if is_periodic or not has_number else None


def _empty_in_a_short_pass(loop: Site, totals: Sequence[Site]) -> Iterator[Site]:
    """Divisors that can come to be zero, and what is left of a total that the step sets back."""
    scope = loop.scope
    for read in (each for each in totals if each.scope is scope):
        parent = scope.parent_of(read.node)
        is_divisor = getattr(parent, "right", None) is read.node and isinstance(
            getattr(parent, "operator", None), cst.Divide | cst.FloorDivide | cst.Modulo
        )
        own = [each.binding for each in definitions(read) if each.target.is_inside(loop)]
        is_index = any(is_counter(each, loop) and _starts_at_zero(each, loop) for each in own)
        is_rest = not read.is_inside(loop) and any(
            each.value and code(each.value) in EMPTY and each.kind is Kind.ASSIGNMENT
            for each in own
        )
        yield from [read] * ((is_divisor and is_index and not read.is_inside(loop)) or is_rest)


def _starts_at_zero(counter: Binding, loop: Site) -> bool:
    starts = argument_sites(loop.at(counter.value or loop.node), "start", 1)
    return not (starts and all(is_always(each.values(), 1) for each in starts))


def require_an_update_in_each_step(
    editor: Editor, effects: Sequence[Effect], place: Site, how_many: str
) -> None:
    """One update for a whole pass grows and shrinks with the pass."""
    trains = {each.name for each in sites_of(effects, Does.TRAIN)}
    if "backward" in trains and "step" not in trains:
        assumption = f"{{}} may get the gradients of {how_many} batches"
        require_none(editor, calls_named("step", place), assumption)


def require_more_passes_will_do(editor: Editor, epochs: Site) -> None:
    """What is added up over all epochs is set against nothing that stands for a single pass."""
    totals = [*carried_reads(epochs), *written_reads(effects_in([body_of(epochs)]))]

    def grows_too(other: Site) -> bool:
        return is_percent(other) or other.code() == "1" or _comes_from(other, totals)

    judges = [_shown_beside(grows_too), _filled, logging_branch, _every_so_often]
    judges.append(combined_with(grows_too))
    account(editor, map(Holder, totals), judges, "{} does not count on a single pass")


def _filled(use: Use) -> Verdict:
    return () if use.how is How.CALLED and use.site.name in FILLS else None


def _comes_from(site: Site, totals: Sequence[Site]) -> bool:
    nodes = {each.node for each in totals}
    return any(each.node in nodes for each in sources([site]))


def _every_so_often(use: Use) -> Verdict:
    is_modulo = isinstance(getattr(use.site.node, "operator", None), cst.Modulo)
    is_modulo &= not is_risky_divisor(use)
    return [Holder(use.site)] if use.how is How.OPERAND and is_modulo else None


def _shown_beside(is_alike: Callable[[Site], bool]) -> Judge:
    """A reader sets the numbers of one message against each other, as in `9 of 20 right`."""

    def is_known(site: Site, depth: int = limits.PROOF_DEPTH) -> bool:
        node = site.node
        if isinstance(node, cst.SimpleString | cst.FormattedStringText):
            is_of_all_ranks = any(calls_named("all_reduce", site))
            return is_of_all_ranks or not _NUMBER.search(_FIELD.sub("", node.value))
        if isinstance(node, cst.FormattedStringExpression):
            return is_known(site.at(node.expression), depth)
        if site.name == "len" and given_to(site):
            return is_alike(site) or _is_of_this_round(given_to(site)[0])
        if isinstance(node, cst.Call):
            owner = [] if called_names(site) else [receiver(node)]
            parts = [*given_to(site), *map(site.at, filter(None, owner))]
        elif not isinstance(node, cst.Name | cst.Attribute):
            parts = [*map(site.at, children(node))]
        elif is_alike(site) or _is_a_label(site):
            return True
        else:
            found = stored_definitions(site)
            steady = (d for d in found if not d.target.scope.loops_around(d.target.node))
            parts = [each for d in steady if EACH not in d.binding.path for each in assigned(d)]
            if not (found and depth) or any(isinstance(e.node, cst.Integer) for e in parts):
                return False
            parts += (e for d in found for e in assigned(d) if e.name == "len")
            depth -= 1
        return all(is_known(each, depth) for each in parts)

    return lambda use: () if reported(use) is not None and is_known(use.site) else None


def _is_of_this_round(read: Site) -> bool:
    """As a batch is, which the innermost loop around the read has taken."""
    loops = [*map(read.at, read.scope.loops_around(read.node))][:1]
    found = stored_definitions(read) if isinstance(read.node, cst.Name) else []
    return bool(found and loops) and all(each.target.is_inside(loops[0]) for each in found)


def _is_a_label(read: Site) -> bool:
    """It tells which run or round a message is from, and is no number of samples."""
    is_word = _LABEL.search(read.name) or depends_on_rank([read])
    return bool(is_word) or all(isinstance(each, Library) for each in read.values())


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
        return (
            () if is_divisor and is_division and not (is_fixed or is_risky_divisor(use)) else None
        )

    def is_count(other: Site) -> bool:
        return "epoch" in other.name.lower() or not (depends_on_rank([other]) or _is_size(other))

    def counted(use: Use) -> Verdict:
        is_entry = use.how is How.INDEXED and is_inner_entry(use.site)
        return None if is_entry else combined_with(is_count)(use)

    lengths = [Holder(each.site) for each in uses if is_call_of(each, "len")]
    judges = [reported, logging_branch, scheduled, averaged, counted]
    account(editor, lengths, judges, _SCHEDULE)


def _is_size(site: Site) -> bool:
    """A number that a length is divided by may be the number of ranks."""
    parent = site.scope.parent_of(site.node)
    return isinstance(getattr(parent, "operator", None), cst.Divide | cst.FloorDivide)


def require_one_run_of_epochs(editor: Editor, start: Site) -> None:
    """Each epoch gets its order and its workers' seeds with no seeding or restoring before it."""
    require_no_resuming(editor, start)
    bodies = (body_of(each) for each in loops_over(editor, start))
    seedings = (each for each in sites_of(effects_in(bodies), Does.DRAW) if seeding_at(each))
    require_none(editor, seedings, "{} is not meant to decide the order of the samples")
