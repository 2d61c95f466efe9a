"""Which models an optimizer updates, and which calls run them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries.loops import INSPECTORS, WEIGHT_GETTERS
from dplint.pipeline import hints
from dplint.pipeline.data.models import has_weights
from dplint.pipeline.loops.roles import makes_optimizer
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names, callees, method_frame, setup_frames
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import receiver, words
from dplint.semantics.values import Frame, Instance, Opaque, Site, Value

_OPTIMIZER_CODE = re.compile(r"parameters\s*\(")
_NOT_QUERIES = libraries.MODULE_METHODS_RETURNING_SELF | {
    *("parameters", "named_parameters", "state_dict", "load_state_dict", "zero_grad", "log"),
    *("log_dict", "print", "modules", "children", "apply"),
}
_FREEZES = re.compile(r"requires_grad.* False|\bfreeze")


class TrainedModels:
    """The models whose parameters are given to an optimizer near the given places."""

    def __init__(self, places: Iterable[Site]) -> None:
        self._models: list[Value] = []
        modules = {site.scope.module: site.analysis for site in places}
        for module, analysis in modules.items():
            for frame in analysis.frames_matching(_OPTIMIZER_CODE, module):
                optimizers = filter(makes_optimizer, frame.calls())
                self._add(_weighed(sources(each for call in optimizers for each in given_to(call))))

    def add_lightning_module(self, module: Instance) -> None:
        """Unless its `configure_optimizers` is seen to pick some weights, all of them train."""
        frame = method_frame(module, "configure_optimizers")
        calls = (call for each in reach([frame] if frame else [], 1) for call in each.calls())
        self._add(list(_weighed(calls)) or [module])

    def _add(self, models: Iterable[Value]) -> None:
        for model in models:
            if not self._holds(model):
                self._models.append(model)
                self._add(_layers(model) if isinstance(model, Instance) else ())

    def __bool__(self) -> bool:
        return bool(self._models)

    def is_queried_by(self, call: Site) -> bool:
        function = call.at(cst.ensure_type(call.node, cst.Call).func)
        if any(map(self._holds, function.values())):
            return not _is_copy(function)
        owner = receiver(call.node)
        if owner is None or call.name in _NOT_QUERIES:
            return False
        # The methods of the project's own models are followed like any other code.
        held = filter(self._holds, call.at(owner).values())
        runs = any(isinstance(each, Opaque) or call.name == "forward" for each in held)
        return runs and not _is_copy(call.at(owner))

    def may_be_run_by(self, call: Site) -> bool:
        """Code out of sight is given the model, here or when the called object was made."""
        if callees(call) or call.name in _NOT_QUERIES or hints.LOGGING.fullmatch(call.name):
            return False
        called = call.at(cst.ensure_type(call.node, cst.Call).func).values()
        makers = [v.site for v in called if isinstance(v, Opaque) and v.name.endswith("()")]
        return any(
            self._is_model_at(each)
            for maker in (call, *makers)
            if not INSPECTORS.has_any(called_names(maker))
            for each in given_to(maker)
        )

    def _is_model_at(self, site: Site) -> bool:
        return any(map(self._holds, site.values())) and not _is_copy(site)

    def _holds(self, value: Value) -> bool:
        return any(_is_same(value, model) for model in self._models)


def _is_same(first: Value, second: Value) -> bool:
    if isinstance(first, Instance) and isinstance(second, Instance):
        if first.site is None or second.site is None:
            return first.cls.scope is second.cls.scope
        return first.site.node is second.site.node
    return (
        isinstance(first, Opaque)
        and isinstance(second, Opaque)
        and first.site.node is second.site.node
    )


def _weighed(sites: Iterable[Site]) -> Iterator[Value]:
    """The models whose parameters are asked for."""
    for site in sites:
        if site.name in WEIGHT_GETTERS and (owner := receiver(site.node)):
            yield from site.at(owner).values()


def _layers(model: Instance) -> Iterator[Value]:
    """The models that its constructor stores, less those whose gradients it turns off."""
    frames = setup_frames(model)
    for frame in frames:
        for variable, group in frame.scope.bindings.items():
            owner, _, name = variable.partition(".")
            value = group[-1].value
            if owner != frame.scope.self_name or not value or _is_frozen(name, frames):
                continue
            stored = frame.at(value)
            is_named = hints.MODEL_VARIABLE.search(name) or hints.POLICY.fullmatch(name)
            for each in () if _is_copy(stored) else stored.values():
                yield from [each] * bool(has_weights(each) or (is_named and type(each) is Opaque))


def _is_frozen(name: str, frames: list[Frame]) -> bool:
    for scope in (frame.scope for frame in frames):
        variable = f"{scope.self_name}.{name}"
        stores = (each.target for each in scope.bindings.get(variable, ()))
        for node in (*scope.reads.get(variable, ()), *stores):
            if _FREEZES.search(words(scope.step_of(node) or node)):
                return True
    return False


def _is_copy(model: Site) -> bool:
    return any(site.name == "deepcopy" for site in sources([model], into_calls=False))
