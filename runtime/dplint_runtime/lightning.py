"""What `NoPrefetchFetcher` needs under Lightning when its length is unknown.

Lightning reads one batch ahead to learn which batch is the last. The callback turns that off, and
looks for the next batch only when the weights cannot change before that batch is used.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import TYPE_CHECKING, Any

from dplint_runtime._callers import LIGHTNING_PACKAGES, lightning_gate

__all__ = ["NoPrefetchCallback"]

_OLDEST, _NEWEST = (2, 2), (2, 6)
_UNDOCUMENTED_MEMBERS = (
    "fit_loop.setup_data",
    "fit_loop._data_fetcher",
    "fit_loop.epoch_loop.run",
    "fit_loop.epoch_loop.advance",
    "fit_loop.epoch_loop.update_lr_schedulers",
    "fit_loop.epoch_loop.batch_progress.is_last_batch",
)


def _installed_packages() -> list[ModuleType]:
    packages = []
    failure = None
    for name in LIGHTNING_PACKAGES:
        try:
            packages.append(import_module(name))
        except ImportError as error:
            failure = error
    if not packages:
        raise ImportError(
            "dplint_runtime.lightning needs `lightning` or `pytorch_lightning`: "
            "pip install lightning"
        ) from failure
    return packages


_PACKAGES = _installed_packages()

if TYPE_CHECKING:
    from lightning.pytorch import Callback as _Callback
else:
    # Each package accepts only subclasses of its own Callback.
    _Callback = type("_Callback", tuple(dict.fromkeys(p.Callback for p in _PACKAGES)), {})


class NoPrefetchCallback(_Callback):
    """Lets a Trainer run a `NoPrefetchFetcher` of unknown length. Other loaders are unaffected."""

    def __init__(self) -> None:
        self._steering: _Steering | None = None

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "fit":
            self._release()
            _check_supported(trainer)
            self._steering = _Steering(trainer)

    def on_train_batch_end(self, trainer: Any, pl_module: Any, *_: Any, **__: Any) -> None:
        # Checkpoints are the last callbacks. Looking now lets them record that the epoch is over.
        if self._steering and not self._weights_may_still_change(trainer, pl_module):
            self._steering.finish_step()

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "fit":
            self._release()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._release()

    def _release(self) -> None:
        if self._steering:
            self._steering.release()
        self._steering = None

    def _weights_may_still_change(self, trainer: Any, pl_module: Any) -> bool:
        """Whether an `on_train_batch_end` that could touch the weights has yet to run."""
        package = _package_of(trainer)
        harmless = (package.callbacks.Checkpoint, package.callbacks.ProgressBar)
        later = trainer.callbacks[trainer.callbacks.index(self) + 1 :]
        hooked = [pl_module, *(each for each in later if not isinstance(each, harmless))]
        defaults = (package.Callback.on_train_batch_end, package.LightningModule.on_train_batch_end)
        return any(
            getattr(each.on_train_batch_end, "__func__", None) not in defaults for each in hooked
        )


def _package_of(trainer: Any) -> ModuleType:
    return next(package for package in _PACKAGES if isinstance(trainer, package.Trainer))


def _check_supported(trainer: Any) -> None:
    version = _package_of(trainer).__version__
    advice = "Give NoPrefetchFetcher `steps` instead, which needs no callback."
    if not _OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= _NEWEST:
        supported = "{}.{} to {}.{}".format(*_OLDEST, *_NEWEST)
        raise RuntimeError(
            f"NoPrefetchCallback supports Lightning {supported}, not {version}. {advice}"
        )
    for member in _UNDOCUMENTED_MEMBERS:
        try:
            attrgetter(member)(trainer)
        except AttributeError:
            raise RuntimeError(
                f"NoPrefetchCallback does not support this build of Lightning {version}: it has "
                f"no trainer.{member}. {advice}"
            ) from None


class _Steering:
    """Wraps three methods of one Trainer's loops for the length of a `fit`."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._epoch_loop = trainer.fit_loop.epoch_loop
        self._took_over = False
        self._batches: _LateLookAhead | None = None
        self._wrapped: list[tuple[object, str, Any]] = []
        self._wrap(trainer.fit_loop, "setup_data", self._setup_data)
        self._wrap(self._epoch_loop, "run", self._run_epoch)
        self._wrap(self._epoch_loop, "advance", self._advance)

    def _wrap(self, loop: object, name: str, wrapper: Callable[..., Any]) -> None:
        original = getattr(loop, name)
        self._wrapped.append((loop, name, vars(loop).get(name)))
        setattr(loop, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))

    def release(self) -> None:
        for loop, name, shadowed in self._wrapped:
            delattr(loop, name)
            if shadowed is not None:
                setattr(loop, name, shadowed)

    def _setup_data(self, original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """Lightning prefetches in here, before any hook could stop it: have it find nothing."""
        fit_loop = self._trainer.fit_loop
        previous = fit_loop._data_fetcher
        asked = False

        def hold_back() -> bool:
            nonlocal asked
            asked = True
            return False

        with _gate(hold_back):
            original(*args, **kwargs)
        if fit_loop._data_fetcher is not previous:
            self._took_over = asked
        if asked:
            fit_loop._data_fetcher.prefetch_batches = 0
            iter(fit_loop._data_fetcher)

    def _run_epoch(self, original: Callable[[Any], None], data_fetcher: Any) -> None:
        self._batches = _LateLookAhead(data_fetcher, self._trainer) if self._took_over else None
        try:
            with _gate(lambda: True):
                original(data_fetcher)
        finally:
            self._batches = None

    def _advance(self, original: Callable[[Any], None], data_fetcher: Any) -> None:
        original(self._batches or data_fetcher)
        self.finish_step()

    def finish_step(self) -> None:
        """After an update: if that was the last batch, do what Lightning would have done."""
        if self._batches and self._batches.must_look:
            self._batches.look()
            if self._batches.done:
                self._epoch_loop.batch_progress.is_last_batch = True
                self._epoch_loop.update_lr_schedulers("epoch", update_plateau_schedulers=False)


class _LateLookAhead:
    """Stands in for Lightning's data fetcher during one epoch."""

    def __init__(self, data_fetcher: Iterator[Any], trainer: Any) -> None:
        self._data_fetcher = data_fetcher
        self._trainer = trainer
        self._held: list[Any] = []
        self.must_look = False
        self.done = False

    def __next__(self) -> Any:
        batch = self._held.pop() if self._held else next(self._data_fetcher)
        self.must_look = True
        # Lightning must know before the step whether to flush a partly accumulated gradient.
        # If a batch follows, this step changes no weight, so that batch is not stale.
        number = self._trainer.fit_loop.epoch_loop.batch_progress.current.ready + 1
        if number % self._trainer.accumulate_grad_batches:
            self.look()
        return batch

    def look(self) -> None:
        self.must_look = False
        try:
            self._held.append(next(self._data_fetcher))
        except StopIteration:
            self.done = True


@contextmanager
def _gate(may_start: Callable[[], bool]) -> Iterator[None]:
    token = lightning_gate.set(may_start)
    try:
        yield
    finally:
        lightning_gate.reset(token)
