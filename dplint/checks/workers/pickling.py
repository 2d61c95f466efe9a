"""What a worker cannot be sent when it is started afresh and not forked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.library import flattened, passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.jobs.jobs import parallel_trainer
from dplint.pipeline.jobs.trainers import told
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.workers.start_methods import spawns_of, start_method_setters
from dplint.pipeline.workers.worker_pools import loader_workers
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, argument_values, arguments_of
from dplint.semantics.bindings import Binding
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import setup_frames
from dplint.semantics.classes import method
from dplint.semantics.conditions import can_run, conditions_along, conditions_at
from dplint.semantics.scopes import Scope
from dplint.semantics.values import (
    Constant,
    Frame,
    Function,
    Instance,
    Opaque,
    Site,
    Value,
    constants,
    is_always,
    may_coincide,
    names_a_class,
)

_SENT = ("collate_fn", "worker_init_fn", "dataset")
_ALWAYS_SO = re.compile("__name__|start_method")
_REQUIRED_PYTHON = re.compile(rb"(?m)^requires-python\s*=\s*[\"'](?:>=|~=|==)\s*(\d+)\.(\d+)")


class StartMethod(NamedTuple):
    """`name` is empty if the platform decides. Without a `site`, Python's version does."""

    name: str
    site: Site | None = None

    @property
    def pickles(self) -> bool:
        return self.name in known.PICKLING_START_METHODS


class Unsendable(NamedTuple):
    """`what` is defined at `site`, and reaches the loader through `argument`."""

    what: str
    site: Site
    argument: Site | None
    method: StartMethod
    has_workers: bool
    """On every run: the code fixes their number, and builds the loader on no branch."""


def unsendables(loader: Loader) -> Iterator[Unsendable]:
    workers = loader_workers(loader)
    if workers is None:
        return
    found: list[tuple[str, Site, Site | None]] = []
    for name in _SENT:
        for given in loader.sites(name):
            found += [(*each, given) for each in _unpicklable(given)][:1]
    if start := _unguarded_start(loader):
        found.append(("", start, None))
    chosen = _start_method(loader) if found else None
    if chosen and chosen.name != "fork":
        is_built = all(_ALWAYS_SO.search(test) for test, _ in conditions_along(loader.site))
        yield from (Unsendable(*each, chosen, workers.certain and is_built) for each in found)


def _unpicklable(given: Site) -> Iterator[tuple[str, Site]]:
    pending = list(flattened(given.values()))
    for value in pending:
        if isinstance(value, Function) and value.receiver is None:
            if isinstance(value.scope.node, cst.Lambda):
                yield "lambda", value.outer.at(value.scope.node)
            elif _is_local(value.scope):
                yield f"local function `{value.scope.name}`", _name_of(value.scope, given)
        elif isinstance(value, Instance) and _is_local(value.cls.scope):
            yield f"local class `{value.cls.scope.name}`", _name_of(value.cls.scope, given)
        if len(pending) < limits.PICKLED_OBJECTS:
            pending += [each for each in dict.fromkeys(_held_by(value)) if each not in pending]


def _is_local(scope: Scope) -> bool:
    parent = scope.parent
    return parent is not None and parent.is_function and scope.name not in parent.shared_names


def _name_of(scope: Scope, asker: Site) -> Site:
    node = scope.node
    assert isinstance(node, cst.FunctionDef | cst.ClassDef)
    return asker.analysis.any_call_of(scope).at(node.name)


def _held_by(value: Value) -> Iterator[Value]:
    if isinstance(value, Function):
        yield from passed_values(value.arguments)
    elif isinstance(value, Opaque) and _keeps_arguments(value.name):
        yield from passed_values(arguments_of(value.site))
    elif isinstance(value, Instance) and not any(method(value, n) for n in known.PICKLING_HOOKS):
        for frame in setup_frames(value):
            for variable, group in frame.scope.bindings.items():
                if variable.startswith(f"{frame.scope.self_name}."):
                    for stored in filter(can_run, _last_stored(group, frame)):
                        yield from flattened(stored.evident_values())


def _last_stored(group: list[Binding], frame: Frame) -> Iterator[Site]:
    """The last value, and those of the branches that exclude it."""
    last = conditions_at(frame.at(group[-1].target))
    for each in group:
        is_kept = each is group[-1] or not may_coincide(conditions_at(frame.at(each.target)), last)
        if each.value and is_kept and not each.path:
            yield frame.at(each.value)


def _keeps_arguments(name: str) -> bool:
    is_class = name.endswith("()") and names_a_class(name)
    holders = libraries.TRANSFORM_WRAPPERS | libraries.DATASET_WRAPPERS
    return (is_class and holders.made(name)) or name == "collections.defaultdict()"


def _unguarded_start(loader: Loader) -> Site | None:
    """A pass that starts when the script is imported, as each new worker imports it."""
    module = loader.analysis.module
    if module.path.suffix != ".py":
        return None
    if loader.site.stack()[-1].scope is not module.scope:
        return None
    for start in usage_of(loader).starts:
        for stack in call_stacks(start):
            tests = (test for site in stack for test, _ in conditions_at(site))
            if stack[-1].scope is module.scope and not any("__name__" in each for each in tests):
                return stack[-1]
    return None


def _start_method(loader: Loader) -> StartMethod:
    for site in loader.sites("multiprocessing_context"):
        if name := _method_named(site):
            return StartMethod(name, site)
    for call in start_method_setters(loader):
        is_sure = all(_ALWAYS_SO.search(test) for test, _ in conditions_at(call))
        for name in map(_method_named, argument_sites(call, "method", 0)):
            if is_sure or name == "fork":
                return StartMethod(name, call)
    for call in spawns_of(loader):
        return StartMethod("spawn", call)
    trainer = parallel_trainer(loader.site)
    is_rehearsal = trainer and is_always(told(trainer, "accelerator"), "cpu")  # As in templates.
    if (
        trainer
        and not is_rehearsal
        and any(
            known.SPAWNING_STRATEGY in str(each) for each in constants(told(trainer, "strategy"))
        )
    ):
        return StartMethod("spawn", trainer.site)
    return _required_method(loader)


def _method_named(site: Site) -> str:
    names = set()
    for value, when in site.values().items():
        if value == Constant(None) and any(hints.WORKER.search(test) for test, _ in when):
            continue  # torch takes no context for a loader without workers.
        if isinstance(value, Opaque) and value.name.endswith(".get_context()"):
            names |= {
                str(v.value)
                for v in argument_values(value.site, "method", 0)
                if isinstance(v, Constant)
            }
        else:
            names.add(str(value.value or "") if isinstance(value, Constant) else "")
    return names.pop() if len(names) == 1 else "fork" if "fork" in names else ""


def _required_method(loader: Loader) -> StartMethod:
    required = _REQUIRED_PYTHON.search(loader.analysis.project.index.settings("pyproject.toml"))
    is_new = required and (int(required[1]), int(required[2])) >= known.FIRST_PYTHON_WITHOUT_FORK
    return StartMethod("forkserver" if is_new else "")
