"""NoPrefetchFetcher under Lightning's Trainer, compared with a stock loader of the same data."""

import pytest
import torch
from rt_lightning import each_package, quiet_trainer
from rt_policy import Policy, Rollouts
from torch.utils.data import DataLoader

from dplint_runtime import DeviceLoader, NoPrefetchFetcher, repeat
from dplint_runtime.lightning import NoPrefetchCallback

pytestmark = [each_package, pytest.mark.filterwarnings("ignore")]
LENGTHS = [5, 3, 6, 1, 4]


def make_module(pl, *, manual=False, late_hook=False, skip=False):
    class Agent(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.policy = Policy()
            self.automatic_optimization = not manual
            self.history = []

        def episode(self):
            return self.policy.episode(LENGTHS[self.current_epoch % len(LENGTHS)])

        def note(self, *event):
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            weight = self.policy.weight.item()
            self.history.append((*event, self.current_epoch, self.global_step, rate, weight))

        def on_train_batch_start(self, batch, batch_idx):
            return -1 if skip and batch_idx == 2 else None

        def training_step(self, batch, batch_idx):
            self.note("step", batch_idx)
            loss = self.policy(batch[0] if isinstance(batch, list) else batch)
            if manual:
                self.optimizers().zero_grad()
                self.manual_backward(loss)
                self.optimizers().step()
            self.log("train", loss.detach(), on_epoch=True, batch_size=1)
            return loss

        def validation_step(self, batch, batch_idx):
            self.note("validate")
            self.log("score", float(min(self.current_epoch, 1)), batch_size=1)

        def val_dataloader(self):
            return DataLoader([0])

        def on_train_epoch_end(self):
            self.note("epoch end", self.trainer.is_last_batch)

        def on_save_checkpoint(self, checkpoint):
            self.note("checkpoint", self.trainer.is_last_batch)

        def configure_optimizers(self):
            self.history.append(self.trainer.estimated_stepping_batches)
            optimizer = torch.optim.SGD(self.parameters(), lr=1)
            schedulers = torch.optim.lr_scheduler
            plateau = schedulers.ReduceLROnPlateau(optimizer, patience=0, factor=0.7)
            return [optimizer], [
                {"scheduler": schedulers.StepLR(optimizer, 1, 0.5), "interval": "epoch"},
                {"scheduler": schedulers.StepLR(optimizer, 1, 0.9), "interval": "step"},
                {"scheduler": plateau, "monitor": "score", "strict": False},
            ]

    class Averaging(Agent):
        def on_train_batch_end(self, outputs, batch, batch_idx):
            self.policy.weight.data += 0.25

    return Averaging() if late_hook else Agent()


def stock(module):
    return DataLoader(Rollouts(module.episode), batch_size=None)


def fetcher(module):
    return NoPrefetchFetcher(module.episode)


def fit(pl, data, folder, *, module=None, checkpoint=None, stop=False, resume=None, **options):
    module = make_module(pl, **module or {})
    callbacks = [] if data is stock else [NoPrefetchCallback()]
    if checkpoint is not None:
        callbacks.append(pl.callbacks.ModelCheckpoint(folder, save_top_k=-1, **checkpoint))
    if stop:
        callbacks.append(pl.callbacks.EarlyStopping("score", mode="max", patience=1))
    options = {"max_epochs": 5, "enable_checkpointing": checkpoint is not None, **options}
    quiet_trainer(pl, callbacks=callbacks, **options).fit(module, data(module), ckpt_path=resume)
    return module


CONFIGURATIONS = {
    "default": {},
    "accumulate 2": {"accumulate_grad_batches": 2},
    "accumulate 4": {"accumulate_grad_batches": 4, "checkpoint": {"every_n_train_steps": 1}},
    "monitored checkpoint": {"checkpoint": {"monitor": "score"}},
    "step checkpoint": {"checkpoint": {"every_n_train_steps": 1}},
    "early stopping": {"stop": True},
    "early stopping, min_epochs": {"stop": True, "min_epochs": 4},
    "validate every 2 steps": {"val_check_interval": 2},
    "validate across epochs": {"val_check_interval": 4, "check_val_every_n_epoch": None},
    "validate every 2 epochs": {"check_val_every_n_epoch": 2},
    "sanity check": {"num_sanity_val_steps": 1},
    "max_steps in an epoch": {"max_steps": 7},
    "max_steps at an epoch's end": {"max_steps": 8},
    "limit_train_batches": {"limit_train_batches": 4},
    "reload": {"reload_dataloaders_every_n_epochs": 1},
    "reload every 2": {"reload_dataloaders_every_n_epochs": 2, "accumulate_grad_batches": 2},
    "fast_dev_run": {"fast_dev_run": 2},
    "progress bar": {"enable_progress_bar": True, "checkpoint": {"every_n_train_steps": 1}},
    "manual optimization": {"module": {"manual": True}},
    "a hook changes weights": {"module": {"late_hook": True}},
    "a hook ends the epoch": {"module": {"skip": True}, "accumulate_grad_batches": 2},
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_everything_happens_as_for_a_stock_loader_but_nothing_is_stale(pl, name, tmp_path):
    ours = fit(pl, fetcher, tmp_path / "ours", **CONFIGURATIONS[name])
    theirs = fit(pl, stock, tmp_path / "stock", **CONFIGURATIONS[name])
    assert ours.policy.made_with
    assert ours.policy.stale == 0
    assert ours.history == theirs.history
    saved = [sorted(path.name for path in tmp_path.glob(f"{who}/*")) for who in ("ours", "stock")]
    assert saved[0] == saved[1]
    assert bool(saved[0]) == ("checkpoint" in CONFIGURATIONS[name])


def test_the_comparison_covers_what_it_claims(pl, tmp_path):
    theirs = fit(pl, stock, tmp_path)
    assert theirs.policy.stale == sum(LENGTHS) - len(LENGTHS)
    assert [event[0] for event in theirs.history[1:]].count("validate") == 5
    assert fit(pl, fetcher, tmp_path, stop=True).current_epoch == 3


@pytest.mark.parametrize(
    ("checkpoint", "name"),
    [
        ({}, "epoch=1-step=8"),
        ({"every_n_train_steps": 1}, "epoch=1-step=6"),
        ({"every_n_train_steps": 1}, "epoch=1-step=8"),
        ({"save_on_train_epoch_end": False}, "epoch=1-step=8"),
    ],
)
def test_it_resumes_as_a_stock_loader_does(pl, checkpoint, name, tmp_path):
    def resumed(data):
        folder = tmp_path / data.__name__

        def same_length(module):  # a stock loader starts its pass before the epoch is restored
            module.episode = lambda: module.policy.episode(4)
            return data(module)

        fit(pl, same_length, folder, checkpoint=checkpoint, max_epochs=2)
        return fit(pl, same_length, folder, resume=folder / f"{name}.ckpt", max_epochs=4)

    ours = resumed(fetcher)
    assert ours.policy.made_with
    assert ours.policy.stale == 0
    assert ours.history == resumed(stock).history


@pytest.mark.parametrize(
    "wrap", [lambda it: DeviceLoader(it, "cpu"), lambda it: [it, DataLoader([0])]]
)
def test_a_wrapped_or_combined_fetcher(pl, wrap, tmp_path):
    ours = fit(pl, lambda module: wrap(fetcher(module)), tmp_path)
    assert ours.policy.stale == 0
    assert ours.history == fit(pl, stock, tmp_path).history


def beside_a_stream(data):
    return [data, DataLoader(Rollouts(lambda: iter(range(3))))]


@pytest.mark.parametrize(("wrap", "steps"), [(repeat, None), (repeat, 3), (beside_a_stream, 3)])
def test_a_fetcher_in_data_of_unknown_length_is_fresh_or_refused(pl, wrap, steps):
    def run(*callbacks):
        module = make_module(pl)
        trainer = quiet_trainer(pl, callbacks=list(callbacks), max_steps=8)
        trainer.fit(module, wrap(NoPrefetchFetcher(module.episode, steps)))
        return len(module.policy.made_with), module.policy.stale

    assert run(NoPrefetchCallback()) == (8, 0)
    with pytest.raises(RuntimeError, match="NoPrefetchCallback"):
        run()


@pytest.mark.parametrize("steps", [None, 5])
def test_hooks_and_later_callbacks_get_the_batch_and_may_change_weights(pl, steps):
    seen = []

    class Averaging(pl.Callback):
        def on_train_batch_start(self, trainer, module, batch, batch_idx):
            seen.append(batch.item())

        def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
            seen.append(batch.item())
            module.policy.weight.data += 0.25

    module = make_module(pl)
    callbacks = [Averaging()] if steps else [NoPrefetchCallback(), Averaging()]
    data = NoPrefetchFetcher(module.episode, steps)
    quiet_trainer(pl, callbacks=callbacks, max_epochs=1).fit(module, data)
    assert len(seen) == 10
    assert seen[::2] == seen[1::2] == module.policy.used_with


def test_steps_needs_no_callback_and_closes_each_pass(pl):
    module, closed = make_module(pl), []

    def endless():
        try:
            yield from module.policy.episode(10**9)
        finally:
            closed.append(module.global_step)

    trainer = quiet_trainer(pl, max_epochs=3, accumulate_grad_batches=2)
    trainer.fit(module, NoPrefetchFetcher(endless, steps=3))
    assert (module.policy.stale, len(module.policy.made_with), closed) == (0, 9, [2, 4, 6])
    assert [event[0] for event in module.history[1:]].count("validate") == 3


def test_a_source_that_ends_before_steps_stops_the_trainer(pl):
    module = make_module(pl)
    with pytest.raises(RuntimeError, match="ended early"):
        quiet_trainer(pl, max_epochs=1).fit(module, NoPrefetchFetcher(module.episode, steps=6))


@pytest.mark.parametrize("options", [{}, {"limit_train_batches": 2}])
def test_leaving_the_callback_out_is_an_error(pl, options):
    module = make_module(pl)
    with pytest.raises(RuntimeError, match=r"Add dplint_runtime\.lightning\.NoPrefetchCallback"):
        quiet_trainer(pl, max_epochs=1, **options).fit(module, fetcher(module))
    assert module.policy.made_with == []


def test_validation_and_hand_iteration_need_no_callback(pl):
    module = make_module(pl)
    module.on_train_start = lambda: module.history.append(list(NoPrefetchFetcher(iter([7]))))
    quiet_trainer(pl, max_epochs=1).fit(module, stock(module), NoPrefetchFetcher(iter([0, 1])))
    assert module.history[1] == [7]
    assert [event[0] for event in module.history[2:]].count("validate") == 2


@pytest.mark.parametrize("version", ["2.1.4", "2.7.0", "3.0.0rc1"])
def test_an_unsupported_version_is_an_error(pl, version, monkeypatch, tmp_path):
    monkeypatch.setattr(pl, "__version__", version)
    with pytest.raises(RuntimeError, match=f"supports Lightning 2.2 to 2.6, not {version}"):
        fit(pl, fetcher, tmp_path)


def test_a_build_that_lacks_a_member_is_an_error(pl):
    module, trainer = make_module(pl), quiet_trainer(pl, callbacks=NoPrefetchCallback())
    del trainer.fit_loop.epoch_loop.batch_progress
    with pytest.raises(RuntimeError, match=r"no trainer\.fit_loop\.epoch_loop\.batch_progress"):
        trainer.callbacks[0].setup(trainer, module, "fit")


def test_the_callback_leaves_other_loaders_and_the_trainer_as_they_were(pl, tmp_path):
    with_callback = fit(pl, lambda module: stock(module), tmp_path)
    without = fit(pl, stock, tmp_path)
    assert with_callback.history == without.history
    assert with_callback.policy.made_with == without.policy.made_with
    loops = [module.trainer.fit_loop for module in (with_callback, without)]
    assert vars(loops[0]).keys() == vars(loops[1]).keys()
    assert vars(loops[0].epoch_loop).keys() == vars(loops[1].epoch_loop).keys()
