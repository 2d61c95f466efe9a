"""How many workers a loader surely has, and whether they outlive an epoch."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.options.namesakes import is_off_by_namesake, spread_namesakes
from dplint.pipeline.options.scenarios import TRUE, passing
from dplint.semantics.arguments import passed_for
from dplint.semantics.calls import method_frame, setup_frames
from dplint.semantics.conditions import conditions_along, conditions_of
from dplint.semantics.control import Guard, is_endless
from dplint.semantics.values import Conditions, Constant, Instance, Site


class Persistence(NamedTuple):
    """`site` keeps the workers, wherever `conditions` hold."""

    site: Site
    certain: bool
    conditions: Conditions


def fewest_workers(loader: Loader) -> int:
    counts = (v.value if isinstance(v, Constant) else 0 for v in loader.values("num_workers"))
    return min((each if isinstance(each, int) else 0 for each in counts), default=0)


def persistence(loader: Loader) -> Persistence | None:
    """The `persistent_workers` argument, or the iterator that a subclass keeps."""
    built = loader.made if isinstance(loader.made, Instance) else None
    starts = (
        call
        for frame in (setup_frames(built) if built else ())
        for call in frame.calls()
        if call.name in ("__iter__", "_get_iterator")
    )
    for call in starts:
        conditions = conditions_along(call) | loader.site.values().get(loader.made, frozenset())
        return Persistence(call, not conditions, conditions | _as_passed(conditions, loader.site))
    for switch in loader.switches("persistent_workers"):
        if switch.site == loader.site:
            for case in passing(spread_namesakes(loader, "persistent_workers"), TRUE):
                return Persistence(case.site, False, switch.conditions)
        elif switch.value is not None or not is_off_by_namesake(switch.site):
            always = loader.is_always_on("persistent_workers")
            return Persistence(switch.site, always, switch.conditions)
    return None


def _as_passed(conditions: Conditions, site: Site) -> Conditions:
    """The tests of a parameter, as tests of what the caller gives for it."""
    parameters = {each.name.value: each for each in site.scope.all(cst.Param)}
    return conditions_of(
        Guard(given.node, outcome)
        for test, outcome in conditions
        if test in parameters
        for given, _ in passed_for(parameters[test], site.frame)
        if isinstance(given, Site) and isinstance(given.node, cst.BaseExpression)
    )


def may_persist(loader: Loader) -> bool:
    """Also true where the arguments are unknown."""
    return bool(loader.switches("persistent_workers") or persistence(loader))


def has_endless_sampler(loader: Loader) -> bool:
    """Its one pass keeps the workers for good."""
    samplers = (each for name in ("sampler", "batch_sampler") for each in loader.values(name))
    return any(_never_ends(each) for each in samplers if isinstance(each, Instance))


def _never_ends(sampler: Instance) -> bool:
    if step := method_frame(sampler, "__next__"):
        return not step.scope.all(cst.Raise) and all(each.name != "next" for each in step.calls())
    start = method_frame(sampler, "__iter__")
    if not start or start.scope.all(cst.Break) or start.scope.returned:
        return False
    return any(map(is_endless, start.scope.all(cst.While)))
