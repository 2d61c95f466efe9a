"""Split a loader by rank: with `auto_dataloader`, or with a `DistributedSampler`."""

from __future__ import annotations

import re
from functools import partial

import libcst as cst

from dplint import libraries
from dplint.checks.distributed.distribution import Kind, Unsharded, unsharded
from dplint.checks.distributed.fixes.framework_split import leave_split_to_framework
from dplint.checks.distributed.fixes.set_epoch import epoch_counter
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.editing.names import fresh_name
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.devices.transfers import device_data
from dplint.pipeline.jobs.drivers import should_be_prepared_by
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.randomness.draws import runs_before
from dplint.pipeline.randomness.shuffles import is_never_seeded, shuffles_behind
from dplint.safety import data, training
from dplint.safety.accounting import refuse_any, require_none, while_it_matters
from dplint.safety.budgets import require_no_budget
from dplint.safety.draws import require_no_other_draws
from dplint.safety.neighbours import require_any_size_of_batch
from dplint.safety.passes import body_of, loader_uses, starts_among, steps_among
from dplint.safety.ranks import (
    is_setting,
    known_routes,
    refuse_one_rank,
    require_every_rank,
    tests_over,
)
from dplint.safety.seeds import require_same_dataset
from dplint.safety.short_batches import require_short_batches_will_do
from dplint.safety.steps import require_any_order_will_do
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import called_names
from dplint.semantics.programs import frames_in, program_of
from dplint.semantics.references import anywhere
from dplint.semantics.tree import dotted, walk
from dplint.semantics.values import Missing, Opaque, Site
from dplint.source.edits import Fix, NoFixError

_KEPT_AS_THEY_ARE = ("sampler", "batch_sampler", "generator", "worker_init_fn")
_LEFT_ALONE = {
    Kind.STREAM: "a stream takes no sampler",
    Kind.ONE_BRANCH: "on other branches the loader is split already",
}
_SHUFFLED_APART = "nothing seeds {}, so each rank has its own order and the shares would overlap"
_JOINS_GROUP = re.compile(r"init_process_group")


def use_auto_dataloader(found: Unsharded, loader: Loader, all_loaders: list[Loader]) -> Fix:
    site = loader.site
    call = cst.ensure_type(site.node, cst.Call)
    data.refuse_self_splitting(loader)
    if found.kind is not Kind.ALIKE and not (
        found.kind is Kind.STREAM and should_be_prepared_by(loader)
    ):
        raise NoFixError(_LEFT_ALONE.get(found.kind, "ranks are seeded apart, perhaps on purpose"))
    same_call = [each for each in all_loaders if each.site.node is call]
    if any(usage_of(each).consumers and not unsharded(each) for each in same_call):
        raise NoFixError("the same call also builds a loader that must not be sharded")
    shuffles = list(shuffles_behind(loader.sites("dataset"), datasets_of(loader)))
    refuse_any(filter(is_never_seeded, shuffles), _SHUFFLED_APART)
    if found.remedy:
        return leave_split_to_framework(found, loader)
    is_stock = all(name in libraries.TORCH_LOADERS for name in called_names(site))
    if not isinstance(loader.made, Opaque) or not is_stock or len(site.values()) > 1:
        raise NoFixError("the loader's class is not torch's own `DataLoader`")
    if any(each.star == "*" for each in call.args):
        raise NoFixError("the loader's positional arguments cannot be named")
    proof = _proof(found, loader, shuffles)
    editor = Editor(proof)
    if any(each.scope.loops_around(each.node) for r in known_routes(editor, site) for each in r):
        editor.guess("torch's generator has moved on each time that the loader is rebuilt")
    editor.replace(site.at(call.func), import_name(editor, site, RUNTIME, "auto_dataloader"))
    for name, each in zip(libraries.TORCH_LOADER_ORDER[1:], call.args[1:], strict=False):
        if not each.keyword and not each.star:
            editor.wrap(site.at(each.value), f"{name}=", "")
    # auto_dataloader pins by default, which device tensors cannot take.
    unpinned = not loader.sites("pin_memory") and device_data(loader)
    editor.add_argument(site, "scale=False, pin_memory=False" if unpinned else "scale=False")
    fix = editor.done("Build the loader with `auto_dataloader`")
    return fix.or_else(partial(_use_sampler, Editor(proof), found, loader))


def _proof(found: Unsharded, loader: Loader, shuffles: list[Site]) -> Editor:
    editor, site = Editor(), loader.site
    in_place = (each for each in shuffles if isinstance(statement_of(each).node, cst.Expr))
    require_none(editor, in_place, "{} gives the same order on all ranks")
    if not found.certain:
        editor.guess("every rank builds this loader, and trains the parallel model on it")
    if not all(map(_is_script_guard, (t for s in found.parallel.stack() for t in tests_over(s)))):
        editor.guess("a run in one process may get another order and other random numbers")
    groups = argument_sites(found.parallel, "process_group") + argument_sites(
        found.parallel, "mesh"
    )
    require_none(editor, groups, "{} holds all ranks")
    data.require_tables(editor, loader, "{} is not split by rank in some other way")
    data.require_no_epoch_of_its_own(editor, loader)
    data.require_fixed_inputs(editor, loader)
    require_same_dataset(editor, loader)
    for each in data.as_built_by_anyone(loader):
        sources = (source for name in _KEPT_AS_THEY_ARE for source, _ in each.choices(name))
        given = (s if isinstance(s, Site) else site for s in sources if s is not Missing.ABSENT)
        require_none(editor, given, "{} may be overruled by the split")
    if loader.switches("drop_last"):
        editor.guess("each rank's share is many batches long, as its last one is dropped")
    data.require_stateless(editor, datasets_of(loader))
    uses = loader_uses(editor, site, "{} works on one rank's share of the data")
    steps = steps_among(uses)
    others = [each for each in steps if each.node is not found.loop.node]
    for whole_pass in (each for each in others if each.name != "next"):
        refuse_one_rank(whole_pass)
    require_none(editor, others, "{} needs only this rank's share, and runs on all ranks")
    require_any_order_will_do(editor, [loader], uses)
    require_short_batches_will_do(editor, loader, map(body_of, steps))
    if loader.always_shuffles:
        require_any_size_of_batch(editor, loader)
    else:
        editor.guess("the rows that are stored side by side need not share a batch")
    training.require_plain_lengths(editor, uses)
    for start in while_it_matters(editor, starts_among(uses)):
        require_every_rank(editor, start)
        require_no_other_draws(editor, start, [loader])
        training.require_one_run_of_epochs(editor, start)
    for step in steps:
        if isinstance(step.node, cst.For) and not any(u.site.name == "next" for u in uses):
            training.require_any_share_will_do(editor, step)
        else:
            editor.guess("the loop does not count on the present number of batches")
    require_no_budget(editor, loader, steps)
    return editor


def _is_script_guard(test: Site) -> bool:
    return "__main__" in test.code() and is_setting(test)


def _use_sampler(editor: Editor, found: Unsharded, loader: Loader) -> Fix:
    site, call = loader.site, cst.ensure_type(loader.site.node, cst.Call)
    is_written_out = not any(each.star for each in call.args)
    if not is_written_out or loader.sites("sampler") or loader.sites("batch_sampler"):
        raise NoFixError("the loader has a sampler, or may have")
    if not program_of(site).mentions(_JOINS_GROUP):
        raise NoFixError("the job has no process group of torch's")
    if not _has_group_by_now(site, found.parallel):
        editor.guess("the process group exists by the time that the loader is built")
    if len(call.args) > 2 and not call.args[2].keyword and call.args[3:]:
        raise NoFixError("`shuffle` is given by position, ahead of other arguments")
    [given], shuffles = loader.sites("dataset"), loader.sites("shuffle")
    dataset = _named(editor, given)
    order = "".join(text_of(each) for each in shuffles) or "False"
    made = import_name(editor, site, "torch.utils.data", "DistributedSampler")
    sampler = f"sampler={made}({dataset}{'' if order == 'True' else f', shuffle={order}'})"
    if shuffles:
        editor.replace_argument(shuffles[0], sampler)
    else:
        editor.add_argument(site, sampler)
    if order != "False":
        _set_epochs(editor, loader)
    return editor.done("Give the loader a `DistributedSampler`")


def _has_group_by_now(site: Site, parallel: Site) -> bool:
    frames = frames_in(program_of(site), site, _JOINS_GROUP)
    joins = [call for frame in frames for call in frame.calls() if _JOINS_GROUP.match(call.name)]
    return any(runs_before(each, site) for each in (parallel, *joins))


def _named(editor: Editor, dataset: Site) -> str:
    """The sampler needs the dataset too, which must be made only once."""
    if dotted(dataset.node):
        return text_of(dataset)
    statement, scope = statement_of(dataset), dataset.scope
    is_plain = statement.scope is scope and "\n" not in text_of(dataset)
    is_always_made = scope.guards_of(dataset.node) == scope.guards_of(statement.node)
    is_made_once = scope.loops_around(dataset.node) == scope.loops_around(statement.node)
    if not (is_plain and is_always_made and is_made_once):
        raise NoFixError("the dataset has no name")
    name = fresh_name("dataset", statement)
    editor.insert_before(statement, [f"{name} = {text_of(dataset)}"])
    editor.replace(dataset, name)
    return name


def _set_epochs(editor: Editor, loader: Loader) -> None:
    for repeated in {each.start.node: each for each in repeated_passes(usage_of(loader))}.values():
        counter = epoch_counter(editor, repeated)
        statement = statement_of(repeated.step if counter else repeated.start)
        header = getattr(statement.node, "iter", statement.node)
        names = (each for each in map(statement.at, walk(header)) if dotted(each.node))
        held = [each for each in names if loader.made in each.values()]
        others = (v for each in held[:1] for v in anywhere(each).values())
        if not held or any(
            not (o := loader_of(v)) or o.site.node is not loader.site.node for v in others
        ):
            raise NoFixError("the loader has no name of its own where a pass begins")
        sampler = f"{text_of(held[0])}.sampler"
        if not counter and any(each.is_inside(repeated.loop) for each in loader.site.stack()):
            raise NoFixError("the loop has no epoch number")
        editor.insert_before(
            statement, [f"{sampler}.set_epoch({counter or f'{sampler}.epoch + 1'})"]
        )
