"""Tell a sampler the epoch before each pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.distributed.epochs import Fault, StaleEpoch, stale_passes
from dplint.checks.distributed.fixes.epoch_safety import require_new_orders_will_do
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import import_name
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.samplers import rank_sampler, samplers_of
from dplint.pipeline.loops.repetition import RepeatedPass
from dplint.pipeline.loops.rounds import runs_in
from dplint.pipeline.randomness.draws import runs_before
from dplint.safety.accounting import require_none
from dplint.safety.ranks import is_setting, known_routes
from dplint.safety.resuming import require_no_resuming
from dplint.semantics.arguments import given_to
from dplint.semantics.attributes import stores
from dplint.semantics.classes import method
from dplint.semantics.names import select
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.values import (
    Constant,
    Instance,
    Missing,
    Opaque,
    Site,
    Value,
    constants,
    is_made_at,
    library_name,
    origin,
    union,
)
from dplint.semantics.variables import binding_values
from dplint.source.edits import Fix, NoFixError


class _Handle(NamedTuple):
    """How to write the sampler at one place, and the test that it needs there, if any."""

    sampler: str
    guard: str = ""
    is_shared: bool = False
    """Other samplers with epochs may come this way."""

    def lines(self, epoch: str) -> list[str]:
        call = f"{self.sampler}.set_epoch({epoch})"
        return [f"if {self.guard}:", f"\t{call}"] if self.guard else [call]


def insert_set_epoch(stale: StaleEpoch, loader: Loader) -> Fix:
    editor = Editor()
    if stale.sampler.is_stream:
        editor.guess("the stream may be shuffled anew for each of its users")
    require_new_orders_will_do(editor, stale, loader)
    told: set[cst.CSTNode] = set()
    for each in (stale, *stale_passes(stale.sampler, loader)):
        if told.isdisjoint((each.repeated.loop.node, each.repeated.start.node)):
            told |= _tell_epoch(editor, each, loader)
    return editor.done("Call `set_epoch` before each pass")


def _tell_epoch(editor: Editor, stale: StaleEpoch, loader: Loader) -> set[cst.CSTNode]:
    """Returns the loop if the new call serves all passes in it, and otherwise this pass."""
    repeated = stale.repeated
    counter = epoch_counter(editor, repeated)
    if repeated.loop == repeated.start:
        _attach_handler(editor, stale, loader)
    elif (
        stale.fault is Fault.CONSTANT
        and stale.setter
        and counter
        and stale.setter.scope is repeated.loop.scope
    ):
        call = cst.ensure_type(stale.setter.scope.parent_of(stale.setter.node), cst.Call)
        given = stale.setter.at(call.args[0].value)
        editor.drop(given)
        if given.scope.guards_of(given.node) != given.scope.guards_of(repeated.step.node):
            editor.guess("`set_epoch` is called on all ranks, for every pass")
        # A call after the pass serves the next one.
        editor.replace(given, counter if runs_before(given, repeated.step) else f"{counter} + 1")
    elif counter and (handle := _handle(repeated.step, stale, loader)):
        _insert(editor, statement_of(repeated.step), handle, counter)
    else:
        _count_on_the_sampler(editor, stale, loader)
        return {repeated.start.node}
    is_every_round = repeated.step.scope.guards_of(repeated.step.node) == (
        repeated.loop.scope.guards_of(repeated.loop.node)
    )
    return {repeated.loop.node} if is_every_round else set()


def _insert(editor: Editor, statement: Site, handle: _Handle, epoch: str) -> None:
    if handle.is_shared:
        editor.guess("other loaders that pass through this code may have their epoch set too")
    editor.insert_before(statement, handle.lines(epoch))


def epoch_counter(editor: Editor, repeated: RepeatedPass) -> str:
    """The variable of `for epoch in range(...)`, if each pass has a value of its own."""
    loop, step = repeated.loop, repeated.step
    node, scope = loop.node, loop.scope
    if not isinstance(node, cst.For) or not isinstance(node.target, cst.Name):
        return ""
    counted = loop.at(node.iter)
    while counted.name == "tqdm" and given_to(counted):
        counted = given_to(counted)[0]
    live = scope.reaching(node.target.value, statement_of(step).node)[0]
    is_intact = [each.target for each in live] == [node.target]
    restarts = any(site.scope.is_in_handler(site.node) for site in repeated.stack)
    routes = known_routes(editor, repeated.start)
    loops = [[each for site in r for each in site.scope.loops_around(site.node)] for r in routes]
    is_only_loop = all(each in ([], [node]) for each in loops) and loops.count([node]) == 1
    counts = counted.name in ("range", "trange", "count") and is_only_loop
    if not (counts and is_intact) or restarts:
        return ""
    # The number goes into the seed. Where the count ends has no part in it.
    given = given_to(counted)
    firsts = given if counted.name == "count" else given[::2] if given[1:] else []
    doubts = (e for e in firsts if not is_setting(e) or float in map(type, constants(e.values())))
    require_none(editor, doubts, "{} is the same integer on all ranks")
    return node.target.value


def _count_on_the_sampler(editor: Editor, stale: StaleEpoch, loader: Loader) -> None:
    start, counts = stale.repeated.start, _keeps_its_epoch(stale.sampler.made)
    handle = _handle(start, stale, loader)
    is_remade = runs_in(stale.sampler.site, stale.repeated.loop)
    if handle is None or not counts or is_remade or stale.fault is Fault.CONSTANT:
        raise NoFixError("the loop has no epoch number at a place where the sampler can be named")
    require_no_resuming(editor, start)
    if stale.setter:
        editor.guess("the ranks stay in step beside the call of `set_epoch` that is there")
    _insert(editor, statement_of(start), handle, f"{handle.sampler}.epoch + 1")


def _keeps_its_epoch(sampler: Value) -> bool:
    if not isinstance(sampler, Instance):
        return True
    is_stored = any(each.frame.scope.name == "__init__" for each in stores(sampler, "epoch"))
    return is_stored or rank_sampler(sampler) is not None


def _attach_handler(editor: Editor, stale: StaleEpoch, loader: Loader) -> None:
    run = stale.repeated.start
    if run.name != "run":
        raise NoFixError("a library begins each pass, with no place for the call")
    engine, handle = dotted(receiver(run.node) or run.node), _handle(run, stale, loader)
    if not engine or handle is None:
        raise NoFixError("the engine or its loader has no name at the call of `run`")
    events = import_name(editor, run, "ignite.engine", "Events")
    name = "state" if "engine" in handle.sampler.split(".") else "engine"
    call = f"{handle.sampler}.set_epoch({name}.state.epoch - 1)"
    lines = [
        f"{engine}.add_event_handler(",
        f"\t{events}.EPOCH_STARTED, lambda {name}: {call}",
        ")",
    ]
    guarded = [f"if {handle.guard}:", *(f"\t{line}" for line in lines)]
    editor.insert_before(statement_of(run), guarded if handle.guard else lines)


def _handle(place: Site, stale: StaleEpoch, loader: Loader) -> _Handle | None:
    statement = statement_of(place)
    return next(_sampler_variables(statement, stale), None) or next(
        _through_loader(statement, stale, loader), None
    )


def _is_the_sampler(value: Value, stale: StaleEpoch) -> bool:
    return is_made_at(value, stale.sampler.site) and not loader_of(value)


def _sampler_variables(statement: Site, stale: StaleEpoch) -> Iterator[_Handle]:
    scope = statement.scope
    for variable in scope.bindings:
        live, maybe_unbound = scope.reaching(variable, statement.node)
        is_assigned = any(each.value is stale.sampler.site.node for each in live)
        may_be_it = is_assigned or "sampler" in variable.lower()
        if not may_be_it or maybe_unbound or not variable.isidentifier():
            continue
        # Judged for every caller, since the new line will run for all of them.
        frame = statement.analysis.any_call_of(scope)
        values = union(map(binding_values, select(live, frame)))
        others = [each for each in values if not _has_epochs(each)]
        if any(_is_the_sampler(each, stale) for each in values):
            guard = f'hasattr({variable}, "set_epoch")' if others else ""
            guard = f"{variable} is not None" if others == [Constant(None)] else guard
            yield _Handle(variable, guard, _has_other_epochs(values, stale))


def _through_loader(statement: Site, stale: StaleEpoch, loader: Loader) -> Iterator[_Handle]:
    header = getattr(statement.node, "iter", statement.node)
    path = _path_to_sampler(stale, loader)
    anywhere = statement.analysis.any_call_of(statement.scope)
    for site in map(statement.at, walk(header) if path else ()):
        if not _is_plain(site.node) or not _is_read_first(site):
            continue
        if any(loader_of(each) and is_made_at(each, loader.site) for each in site.values()):
            name, loaders = text_of(site), [*map(loader_of, anywhere.at(site.node).values())]
            guard = f'hasattr({name}.{path}, "set_epoch")'
            if not all(loaders) or ("." in path and len(loaders) > 1):
                owner, _, last = f"{name}.{path}".rpartition(".")
                guard = f'hasattr(getattr({owner}, "{last}", None), "set_epoch")'
            elif all(each and _always_has_epochs(each, path) for each in loaders):
                guard = ""
            samplers = [s for each in loaders if each for s in samplers_of(each)]
            is_shared = not all(loaders) or _has_other_epochs(samplers, stale)
            yield _Handle(f"{name}.{path}", guard, is_shared)


def _has_other_epochs(samplers: Iterable[Value], stale: StaleEpoch) -> bool:
    others = (e for e in samplers if getattr(origin(e), "node", 0) is not stale.sampler.site.node)
    return any(_has_epochs(e) or (isinstance(e, Opaque) and not e.name) for e in others)


def _is_plain(node: cst.CSTNode) -> bool:
    """A variable, or an entry of one, which can be written twice with no effect."""
    is_entry = isinstance(node, cst.Subscript) and bool(dotted(node.value))
    return bool(dotted(node)) or (is_entry and not any(isinstance(n, cst.Call) for n in walk(node)))


def _is_read_first(site: Site) -> bool:
    """It is a read, and not of a variable that the statement itself makes."""
    parents = [parent for parent, _ in site.scope.ancestors(site.node)]
    is_target = isinstance(parents[0], cst.AssignTarget)
    return not is_target and not any(hasattr(parent, "for_in") for parent in parents)


def _path_to_sampler(stale: StaleEpoch, loader: Loader) -> str:
    made = stale.sampler.made
    if made is loader.made or made in loader.values("sampler"):
        return "sampler"
    batch_samplers = loader.values("batch_sampler")
    if made in batch_samplers:
        return "batch_sampler"
    is_stock = all(libraries.BATCH_SAMPLERS.made(library_name(each)) for each in batch_samplers)
    return "batch_sampler.sampler" if batch_samplers and is_stock else ""


def _always_has_epochs(loader: Loader, path: str) -> bool:
    option = path.partition(".")[0]
    is_given = not any(isinstance(each.source, Missing) for each in loader.choices(option))
    samplers = samplers_of(loader) if "." in path else loader.values(option)
    return is_given and all(map(_has_epochs, samplers))


def _has_epochs(value: Value) -> bool:
    has_own = isinstance(value, Instance) and method(value, "set_epoch") is not None
    row = rank_sampler(value)
    return has_own or bool(row and row.needs_epoch)
