"""`create_supervised_trainer`: Ignite's training step on a `VariableEpochEngine`."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import ignite.engine
import torch

from dplint_runtime._engine.engine import VariableEpochEngine
from dplint_runtime._engine.saved import KIND, Phase
from dplint_runtime._state import Maybe, check_fields


def create_supervised_trainer(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_fn: Callable[[Any, Any], torch.Tensor],
    *args: Any,
    **kwargs: Any,
) -> VariableEpochEngine:
    """As `ignite.engine.create_supervised_trainer`, with the same arguments.

    The trainer's state also holds partly accumulated gradients and the state of its `GradScaler`.
    """
    create = ignite.engine.create_supervised_trainer
    stock = create(model, optimizer, loss_fn, *args, **kwargs)
    options = inspect.signature(create).bind(model, optimizer, loss_fn, *args, **kwargs).arguments
    scaler = getattr(stock.state, "scaler", options.get("scaler")) or None
    window = options.get("gradient_accumulation_steps", 1)
    trainer = SupervisedTrainer(stock._process_function, optimizer, window, scaler)
    if hasattr(stock.state, "scaler"):
        vars(trainer.state)["scaler"] = scaler
    return trainer


class SupervisedTrainer(VariableEpochEngine):
    def __init__(
        self, step: Callable[..., Any], optimizer: torch.optim.Optimizer, window: int, scaler: Any
    ) -> None:
        super().__init__(step)
        self._optimizer = optimizer
        self._window = window
        self._scaler = scaler

    def _parameters(self) -> list[torch.Tensor]:
        return [each for group in self._optimizer.param_groups for each in group["params"]]

    def state_dict(self) -> OrderedDict[str, Any]:
        state = super().state_dict()
        steps_done = state["iteration"] - (state["phase"] == Phase.ITERATION_STARTED.value)
        state["gradients"] = None
        if steps_done % self._window:
            state["gradients"] = [
                None if each.grad is None else each.grad.detach().to("cpu", copy=True)
                for each in self._parameters()
            ]
        state["grad_scaler"] = self._scaler.state_dict() if self._scaler else None
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        extras = {"gradients": None, "grad_scaler": None}
        # Other engines save neither, so only one without the other is a sign of damage.
        is_ours = isinstance(state_dict, Mapping) and "format_version" in state_dict
        if is_ours and not extras.keys().isdisjoint(state_dict):
            schema = {"gradients": Maybe([Maybe(torch.Tensor)]), "grad_scaler": Maybe(dict)}
            check_fields(state_dict, schema, KIND)
            extras = {key: state_dict[key] for key in extras}
        if self._scaler and extras["grad_scaler"]:
            fields = dict.fromkeys(self._scaler.state_dict(), int | float)
            check_fields(extras["grad_scaler"], fields, KIND, "grad_scaler")
        gradients = self._fitted(extras["gradients"] or [])
        super().load_state_dict(state_dict)
        for parameter, gradient in gradients:
            parameter.grad = gradient
        if self._scaler and extras["grad_scaler"]:
            self._scaler.load_state_dict(extras["grad_scaler"])

    def _fitted(self, gradients: list[Any]) -> list[tuple[torch.Tensor, torch.Tensor | None]]:
        """Each parameter with a copy of its saved gradient."""
        pairs = list(zip(self._parameters(), gradients, strict=False))
        if gradients and (
            len(gradients) != len(self._parameters())
            or any(grad is not None and grad.shape != each.shape for each, grad in pairs)
        ):
            raise ValueError("The saved gradients do not fit the parameters of this optimizer.")
        return [(each, None if grad is None else grad.to(each, copy=True)) for each, grad in pairs]
