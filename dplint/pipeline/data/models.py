"""Which models an optimizer updates, and which calls run them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.pipeline import hints
from dplint.pipeline.data.library import is_model, passed_values
from dplint.semantics.arguments import arguments_of, given_to
from dplint.semantics.calls import called_names, method_frame, setup_frames
from dplint.semantics.classes import class_mentions, library_bases
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import receiver, words
from dplint.semantics.values import Frame, Instance, Opaque, Site, Value, library_name

_OPTIMIZER_CODE = re.compile(r"parameters\s*\(")
_NOT_QUERIES = libraries.MODULE_METHODS_RETURNING_SELF | {
    *("parameters", "named_parameters", "state_dict", "load_state_dict", "zero_grad", "log"),
    *("log_dict", "print", "modules", "children", "apply"),
}
_MAKES_WEIGHTS = re.compile(
    r"Linear|Conv|Embed|Norm\b|Norm\d|RNN|LSTM|GRU|Transformer|Attention|Parameter|MLP|[nN]et"
)
_FREEZES = re.compile(r"requires_grad.* False|\bfreeze")


class TrainedModels:
    """The models whose parameters are given to an optimizer near the given places."""

    def __init__(self, places: Iterable[Site]) -> None:
        self._models: list[Value] = []
        modules = {site.scope.module: site.analysis for site in places}
        for module, analysis in modules.items():
            for frame in analysis.frames_matching(_OPTIMIZER_CODE, module):
                self._add(_optimized_in(frame))

    def add_lightning_module(self, module: Instance) -> None:
        """It may inherit `configure_optimizers` from another file."""
        frame = method_frame(module, "configure_optimizers")
        for each in reach([frame] if frame else [], depth=1):
            self._add(_optimized_in(each))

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
        if hints.OPTIMIZER.search(name) or (
            name[:1].isupper() and any(".optim" in each for each in called_names(call))
        ):
            for site in sources(given_to(call)[:1]):
                owner = receiver(site.node)
                if owner and site.name in ("parameters", "named_parameters"):
                    yield from site.at(owner).values()


def _layers(model: Instance) -> Iterator[Value]:
    """The models that its constructor stores, less those whose gradients it turns off."""
    frames = setup_frames(model)
    for frame in frames:
        for variable, group in frame.scope.bindings.items():
            owner, _, name = variable.partition(".")
            value = group[-1].value
            if owner == frame.scope.self_name and value and not _is_frozen(name, frames):
                stored = frame.at(value)
                named = hints.MODEL_VARIABLE.search(name) or name in ("policy", "actor")
                layers = (
                    v
                    for v in stored.values()
                    if has_weights(v) or (named and isinstance(v, Opaque))
                )
                yield from () if _is_copy(stored) else layers


def has_weights(value: Value) -> bool:
    if not is_model(value):
        return False
    if isinstance(value, Instance):
        is_plain = set(library_bases(value.cls)) <= {"torch.nn.Module"}
        return not is_plain or class_mentions(value.cls, _MAKES_WEIGHTS)
    if isinstance(value, Opaque) and value.name.endswith("Sequential()"):
        inner = passed_values(arguments_of(value.site))
        return any(has_weights(each) or not library_name(each) for each in inner)
    return bool(_MAKES_WEIGHTS.search(library_name(value)))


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


def lightning_module(frame: Frame) -> Instance | None:
    owner = frame.receiver
    if isinstance(owner, Instance) and libraries.LIGHTNING_MODULES.has_any(
        library_bases(owner.cls)
    ):
        return owner
    return None
