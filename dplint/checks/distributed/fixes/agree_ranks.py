"""Give all ranks one seed, and each its global rank."""

from __future__ import annotations

import re

import libcst as cst

from dplint import libraries
from dplint.checks.distributed.rank_agreement import Disagreement, Fault
from dplint.editing.editor import Editor, text_of
from dplint.editing.imports import import_name
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.ranks import own_rank
from dplint.safety import data, holdings
from dplint.safety.accounting import account, inert, measured, members, require_none
from dplint.safety.counters import is_counter
from dplint.safety.passes import loader_uses, steps_among
from dplint.safety.ranks import is_setting, known_routes, require_same_steps
from dplint.safety.resuming import loops_over
from dplint.safety.seeds import require_same_dataset
from dplint.safety.shares import is_told_by_job, require_shares_may_change
from dplint.safety.sites import calls_named
from dplint.safety.steps import require_any_order_will_do
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned, terms_of
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.uses import How
from dplint.semantics.values import Constant, Site
from dplint.source.edits import Fix, NoFixError

_BASE_SEED = re.compile(r"(?i)((base|global|manual|random)_)?seed")


def agree_ranks(found: Disagreement) -> Fix:
    editor, call, argument = Editor(), found.call, found.argument
    if argument is None:
        if call.scope.loops_around(call.node):
            raise NoFixError("each round of the loop needs a seed of its own")
        editor.guess("every run may use the same split")
        generator = import_name(editor, call, "torch", "Generator")
        editor.add_argument(call, f"generator={generator}().manual_seed(0)")
        return editor.done("Split with a generator that all ranks seed alike")
    if not argument.is_inside(call):
        raise NoFixError("the argument is worked out elsewhere, and may have other uses")
    if found.fault is Fault.LOCAL_RANK:
        editor.guess("torch's default process group holds the ranks that share the data")
        rank = import_name(editor, call, "torch.distributed", "get_rank")
        editor.replace(argument, f"{rank}()")
        return editor.done("Use the global rank")
    editor.replace(argument, _without_rank(editor, argument))
    rest = (each for each in terms_of(argument) if not own_rank(each) and not _is_base_seed(each))
    require_none(editor, rest, "{} is the same on all ranks")
    _require_only_order_changes(editor, call)
    return editor.done("Take the rank out of the seed")


def _is_base_seed(term: Site) -> bool:
    """Any other option may be given to each node by itself, as its number is."""
    is_number = all(isinstance(each, Constant) for each in term.values())
    return is_setting(term) and (is_number or bool(_BASE_SEED.fullmatch(term.name)))


def _require_only_order_changes(editor: Editor, call: Site) -> None:
    """The seed must not be all that tells the ranks apart, or two samplers."""
    modules = program_of(call).modules
    calls = (
        r.at(r.scope.parent_of(r.node) or r.node) for r in reads_named(call.name, call, modules)
    )
    twins = (each for each in calls if each.node is not call.node and "seed" in each.code())
    require_none(editor, twins, "{} need not differ from this one")
    if len(known_routes(editor, call)) > 1 or loops_over(editor, call):
        editor.guess("the objects that this call makes need not differ from each other")
    if not libraries.DISTRIBUTED_SAMPLERS.has_any(called_names(call)):
        editor.guess("the ranks train one model, and are not meant to hold out different samples")
        return
    ranks, sizes = argument_sites(call, "rank", 2), argument_sites(call, "num_replicas", 1)
    doubts = [each for each in ranks if not is_told_by_job(each, "rank")]
    doubts += (each for each in sizes if not is_told_by_job(each, "world_size"))
    require_none(editor, doubts, "{} gives each rank a share of its own")
    epochs = (each for setter in calls_named("set_epoch", call) for each in given_to(setter))
    require_none(editor, (e for e in epochs if not _is_common(e)), "{} is the same on all ranks")
    judges = [inert, measured, members("set_epoch"), holdings.wrapped, holdings.through_loader]
    assumption = "{} does not need a seed that differs by rank"
    for use in account(editor, [call], judges, assumption):
        for loader in holdings.loaders_made_by(use.site) if use.how is How.PASSED else ():
            uses = loader_uses(editor, loader.site, assumption, members("sampler", "dataset"))
            require_any_order_will_do(editor, [loader], uses)
            require_shares_may_change(editor, call, steps_among(uses))
            data.require_stateless(editor, datasets_of(loader))
            require_same_dataset(editor, loader)
            require_same_steps(editor, steps_among(uses))


def _is_common(epoch: Site, depth: int = limits.PROOF_DEPTH) -> bool:
    """It is added to the seed, so it must be made of counts of rounds and of settings."""

    def is_count(term: Site) -> bool:
        found = definitions(term)
        return bool(found and depth) and all(
            is_counter(each.binding, each.target) and not own_rank(term)
            if EACH in each.binding.path
            else bool(given := assigned(each)) and all(_is_common(e, depth - 1) for e in given)
            for each in found
        )

    told = ("state.epoch", "sampler.epoch")
    return all(e.code().endswith(told) or is_setting(e) or is_count(e) for e in terms_of(epoch))


def _without_rank(editor: Editor, seed: Site) -> str:
    node = seed.node
    if not own_rank(seed):
        return text_of(seed)
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add):
        terms = (_without_rank(editor, seed.at(each)) for each in (node.left, node.right))
        return " + ".join(each for each in terms if each != "0") or "0"
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Multiply):
        sides = (seed.at(node.left), seed.at(node.right))
        if any(_is_rank(each) for each in sides):
            for factor in (each for each in sides if not _is_rank(each)):
                editor.drop(factor)
            return "0"
    elif _is_rank(seed):
        return "0"
    raise NoFixError("the rank is mixed into the seed elsewhere, which may have other uses")


def _is_rank(site: Site) -> bool:
    return own_rank(site) == site
