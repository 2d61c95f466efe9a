"""Whether a stream gives the same samples when each process walks only some of its items."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.libraries import options, workers
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.streams import Stream
from dplint.safety import holdings
from dplint.safety.accounting import Verdict, account, all_sources, inert, require_none
from dplint.safety.budgets import require_no_budget
from dplint.safety.classes import require_plain_class
from dplint.safety.data import is_sorted, unordered
from dplint.safety.effects import Does, carried_reads, effects_in, sites_of, whole
from dplint.safety.neighbours import require_neighbours_may_part
from dplint.safety.passes import body_of, loader_uses, steps_among
from dplint.safety.ranks import may_have_ranks
from dplint.safety.short_batches import require_short_batches_will_do
from dplint.safety.sites import possible_values, quoted
from dplint.safety.steps import require_any_order_will_do
from dplint.safety.training import require_any_length_will_do
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names
from dplint.semantics.classes import method, subclasses
from dplint.semantics.dependence import sources
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.references import anywhere
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Collection, Constant, Instance, Opaque, Site, Value
from dplint.source.edits import NoFixError

_SPLITS_TEXT = ("split", "splitlines", "readlines", "tolist", "items", "values", "keys")
_REPEATS = "{} does not count on the repeats"
_SAME_ITEMS = "{} gives the same items in every process, and is not split already"


def require_shareable(editor: Editor, stream: Stream, source: Site) -> None:
    made = stream.dataset.made
    assert isinstance(made, Instance)
    if source.scope.name != "__iter__":
        editor.guess(f"the code that reads `{source.scope.name}` takes each item by itself")
    if stream.dataset.method("__len__"):
        editor.guess("`__len__` is right for the shares of all workers together")
    heirs = (Instance(each) for each in subclasses(made.cls))
    if any(method(heir, "__iter__") and heir.cls.scope.method("__iter__") for heir in heirs):
        editor.guess("the subclasses that have their own `__iter__` take each item by itself")
    require_plain_class(editor, made.cls)
    _require_same_items(editor, anywhere(source))
    _require_independent_items(editor, anywhere(source))
    _require_only_loaders(editor, made)


def _require_same_items(editor: Editor, source: Site) -> None:
    for site in all_sources(editor, [source]):
        is_drawn = isinstance(site.node, cst.Call) and site.name in workers.DRAWS
        if is_drawn and site.stack()[-1].scope is source.scope:
            raise NoFixError(f"each worker makes samples of its own with {quoted(site)}")
    draws = (e for e in sources([source], skip=is_sorted) if e.name in workers.DRAWS)
    is_drawn_apart = any(isinstance(e.node, cst.Call) and may_have_ranks(e) for e in draws)
    if is_drawn_apart or any(unordered([source])):
        editor.guess("every process finds the items in the same order")
    require_none(editor, _unknown_sources(source, source), _SAME_ITEMS)


def _unknown_sources(site: Site, source: Site, depth: int = limits.PROOF_DEPTH) -> Iterator[Site]:
    for value in possible_values(site):
        if not (depth and _is_stored_data(value, source, depth)):
            yield site


def _is_stored_data(value: Value, source: Site, depth: int) -> bool:
    if isinstance(value, Collection):
        lazy = (e.site.scope.parent_of(e.site.node) for e in value.entries if e.site)
        return not any(isinstance(each, cst.GeneratorExp) for each in lazy)
    if not isinstance(value, Opaque):
        return isinstance(value, Constant)
    made, names = value.site, called_names(value.site)
    is_per_pass = made.scope is source.scope
    if isinstance(made.node, cst.Subscript):
        inner = [made.at(made.node.value)]
    elif known.ORDERLY.has_any(names) and (is_per_pass or made.name == "range"):
        inner = (
            [] if made.name == "range" else given_to(made)[: 1 if "slice" in made.name else None]
        )
    elif known.FILE_READERS.has_any(names) or (made.name == "open" and receiver(made.node)):
        inner = given_to(made)[:1] if "csv" in value.name else []
        return is_per_pass and not any(_any_unknown(inner, source, depth))
    else:
        is_split_text = made.name in _SPLITS_TEXT and isinstance(made.node, cst.Call)
        is_loaded = value.name.partition("(")[0] in known.LOADED_DATA
        return is_split_text or is_loaded or (made.name in known.UNORDERED and is_per_pass)
    return not any(_any_unknown(inner, source, depth))


def _any_unknown(sites: list[Site], source: Site, depth: int) -> Iterator[Site]:
    return (found for each in sites for found in _unknown_sources(each, source, depth - 1))


def _require_independent_items(editor: Editor, source: Site) -> None:
    scope = source.scope
    parent = scope.parent_of(source.node)
    own = parent if isinstance(parent, cst.For) else scope.step_of(source.node) or source.node
    outer = map(source.at, scope.loops_around(own))
    require_none(editor, outer, "each worker has something to read in {}")
    ends = [*scope.all(cst.Yield), *scope.returned]
    beside = (source.at(each) for each in ends if not scope.is_inside(each, own))
    require_none(editor, beside, "every worker may give {}")
    effects = effects_in([whole(source.frame)])
    draws = sites_of(effects, Does.DRAW)
    require_none(editor, draws, "{} is not meant to give each worker a version of its own")
    require_none(editor, sites_of(effects, Does.WRITE), "nothing depends on {} seeing every item")
    if not isinstance(parent, cst.For):
        return
    loop = source.at(parent)
    for read in carried_reads(loop):
        editor.guess(f"`{read.name}` does not count items or carry anything from one to the next")
        break
    targets = {dotted(each) for each in walk(parent.target)}
    reads = (loop.at(node) for name in targets for node in scope.reads.get(name, ()))
    last = (r for r in reads if any(d.binding.value is parent.iter for d in definitions(r)))
    after = (each for each in last if not each.is_inside(loop.at(parent.body)))
    require_none(editor, after, "{} may be the last item of a share, or unset if that is empty")
    inside = effects_in([loop.at(parent.body)])
    changes = sites_of(inside, Does.WRITE, Does.UNKNOWN)
    require_none(editor, changes, "{} carries nothing from one item to the next")
    stops = (
        loop.at(each) for each in walk(parent.body) if isinstance(each, cst.Return | cst.Raise)
    )
    require_none(editor, stops, "{} may end one worker's share alone")
    inner = (loop.at(n.iter) for n in walk(parent.body) if isinstance(n, cst.For | cst.CompFor))
    shared = (s for each in inner for s in _iterators_from_outside(each, loop))
    require_none(editor, shared, "{} is not read further for each item")
    if any(isinstance(each, cst.Try) for each, _ in scope.ancestors(parent)):
        editor.guess("an error may end one worker's share alone")


def _iterators_from_outside(iterated: Site, loop: Site) -> Iterator[Site]:
    """An inner loop over a file or an iterator from before the loop takes items from it."""
    for name in (iterated.at(n) for n in walk(iterated.node) if isinstance(n, cst.Name)):
        for value in name.values():
            is_outer = isinstance(value, Opaque) and not value.site.is_inside(loop)
            is_outer |= isinstance(value, Opaque) and value.site.node is getattr(
                loop.node, "iter", 0
            )
            if is_outer and getattr(value, "name", "").partition("(")[0] not in known.LOADED_DATA:
                yield name


def _require_only_loaders(editor: Editor, made: Instance) -> None:
    def loaded(use: Use) -> Verdict:
        loaders = holdings.loaders_made_by(use.site) if use.how is How.PASSED else []
        for each in loaders:
            starts = each.sites("worker_init_fn")
            require_none(editor, starts, "{} does not split the stream, nor count on its copies")
            if each.switches("drop_last"):
                editor.guess("each worker may drop the last batch of its own share")
            uses = loader_uses(editor, each.site, _REPEATS)
            require_any_order_will_do(editor, [each], uses)
            for step in steps_among(uses):
                require_any_length_will_do(editor, step)
            require_short_batches_will_do(editor, each, map(body_of, steps_among(uses)))
            require_neighbours_may_part(editor, each, steps_among(uses))
            require_none(editor, _other_uses_of_worker_count(each, uses), _REPEATS)
            require_no_budget(editor, each, steps_among(uses))
        is_trainer = options.HF_TRAINERS.has_any(called_names(use.site))
        return () if loaders or is_trainer else None

    objects = holdings.objects_of_class(editor, made.cls)
    if not objects:
        editor.guess("the code that reads this stream does not split it as well")
    account(editor, objects, [inert, loaded], "{} does not split the stream as well")


def _other_uses_of_worker_count(loader: Loader, uses: list[Use]) -> Iterator[Site]:
    """Code that computes with it may be making up for the repeats."""
    reads = [each.site for each in uses if each.site.name == "num_workers"]
    for given in (each for each in loader.sites("num_workers") if dotted(each.node)):
        reads += reads_named(given.name, given, program_of(given).users)
    parents = (read.at(read.scope.parent_of(read.node) or read.node) for read in reads)
    return (
        each
        for each in parents
        if isinstance(each.node, cst.BinaryOperation | cst.AugAssign | cst.Assign)
    )
