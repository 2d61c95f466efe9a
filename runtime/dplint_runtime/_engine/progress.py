"""`ProgressBar`: Ignite's, without its assumption that all epochs have one length."""

from typing import Any

from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar as StockProgressBar

from dplint_runtime._engine.engine import VariableEpochEngine


class ProgressBar(StockProgressBar):
    """As `ignite.handlers.ProgressBar`, showing the true position and length in each epoch."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The position and length for the next update, if Ignite would get them wrong.
        truth: list[tuple[int, int | None]] = []
        self._truth = truth

        class Bar(self.pbar_cls):  # type: ignore[misc,name-defined]
            def update(self, n: float = 1) -> Any:
                if truth:
                    position, self.total = truth.pop()
                    n = position - self.n
                return super().update(n)

        self.pbar_cls = Bar

    def attach(  # type: ignore[override]
        self,
        engine: Engine,
        metric_names: Any = None,
        output_transform: Any = None,
        event_name: Any = Events.ITERATION_COMPLETED,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        counts_steps = event_name in (Events.ITERATION_STARTED, Events.ITERATION_COMPLETED)
        if counts_steps and isinstance(engine, VariableEpochEngine):
            engine.add_event_handler(event_name, self._note_position)
        super().attach(engine, metric_names, output_transform, event_name, *args, **kwargs)

    def _note_position(self, engine: VariableEpochEngine) -> None:
        self._truth[:] = [(engine._epoch_iteration, engine.state.epoch_length)]
