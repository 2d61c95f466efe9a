"""Which models an optimizer updates, and which calls run them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.pipeline import frameworks, naming
from dplint.pipeline.library import is_model, passed_sites
from dplint.semantics.arguments import arguments_of
from dplint.semantics.calls import (
    called_names,
    callees,
    function_values,
    method_frame,
    reach,
    setup_frames,
)
from dplint.semantics.classes import library_bases
from dplint.semantics.dependence import sources
from dplint.semantics.tree import receiver, words
from dplint.semantics.values import Frame, Instance, Opaque, Site, Value

_OPTIMIZER_CODE = re.compile(r"parameters\s*\(")
_NOT_QUERIES = frameworks.MODULE_METHODS_RETURNING_SELF | {
    *("parameters", "named_parameters", "state_dict", "load_state_dict", "zero_grad", "log"),
    *("log_dict", "print", "modules", "children", "apply"),
}
_FREEZES = re.compile(r"requires_grad_? False|False requires_grad|freeze")


class TrainedModels:
    """The models whose parameters are given to an optimizer near the given places."""

    def __init__(self, places: Iterable[Site]) -> None:
        self._models: list[Value] = []
        modules = {site.scope.module: site.analysis for site in places}
        for module, analysis in modules.items():
            for frame in analysis.frames_matching(_OPTIMIZER_CODE, module):
                self._models += _optimized_in(frame)

    def add_lightning_module(self, module: Instance) -> None:
        """It may inherit `configure_optimizers` from another file."""
        frame = method_frame(module, "configure_optimizers")
        for each in reach([frame] if frame else [], depth=1):
            self._models += _optimized_in(each)

    def __bool__(self) -> bool:
        return bool(self._models)

    def is_queried_by(self, call: Site) -> bool:
        function = cst.ensure_type(call.node, cst.Call).func
        if any(map(self._holds, function_values(call))):
            return not _is_frozen(call.at(function))
        owner = receiver(call.node)
        if owner is None or call.name in _NOT_QUERIES:
            return False
        owners = [each for each in call.at(owner).values() if self._holds(each)]
        if any(isinstance(each, Opaque) for each in owners):
            return True
        # A layer of the model, or its `forward`. Its other methods are followed like any code.
        runs_layer = any(map(is_model, function_values(call))) or call.name == "forward"
        unseen = not callees(call) and naming.MODEL.search(call.name)
        return bool(owners) and bool(runs_layer or unseen) and not _is_frozen(call.at(function))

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


def _optimized_in(frame: Frame) -> Iterator[Value]:
    for call in frame.calls():
        name = call.name
        if name in ("parameters", "named_parameters") or not arguments_of(call):
            continue
        if naming.OPTIMIZER.search(name) or (
            name[:1].isupper() and any(".optim" in each for each in called_names(call))
        ):
            for site in sources(passed_sites(arguments_of(call))[:1]):
                owner = receiver(site.node)
                if owner and site.name in ("parameters", "named_parameters"):
                    yield from site.at(owner).values()


def _is_frozen(layer: Site) -> bool:
    """A copy of a model, or a part whose gradients its constructor turns off."""
    node = layer.node
    for site in sources([layer], into_calls=False):
        if isinstance(site.node, cst.Call) and site.name == "deepcopy":
            return True
    if not isinstance(node, cst.Attribute):
        return False
    owners = (each for each in layer.at(node.value).values() if isinstance(each, Instance))
    for frame in (frame for owner in owners for frame in setup_frames(owner)):
        for read in frame.scope.reads.get(f"{frame.scope.self_name}.{node.attr.value}", ()):
            if _FREEZES.search(words(frame.scope.step_of(read) or read)):
                return True
    return False


def lightning_module(frame: Frame) -> Instance | None:
    owner = frame.receiver
    if isinstance(owner, Instance) and frameworks.LIGHTNING_MODULES.has_any(
        library_bases(owner.cls)
    ):
        return owner
    return None
