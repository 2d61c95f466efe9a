"""auto_dataloader under Lightning's Trainer and Fabric."""

import pytest
from lightning.fabric import Fabric
from rt_data import Noisy, SizedStream, Stream, flat, indices, rows
from rt_launch import SUPPORT, results
from rt_lightning import PACKAGES, each_package, quiet_trainer
from rt_lightning_job import recorder
from torch.utils.data import DataLoader

from dplint_runtime import DeviceLoader, auto_dataloader

pytestmark = pytest.mark.filterwarnings("ignore")


def test_lightning_does_not_shard_it_again(torchrun, tmp_path):
    torchrun(SUPPORT / "rt_lightning_job.py", tmp_path)
    by_package = list(zip(*results(tmp_path, 2), strict=True))
    assert len(by_package) == len(PACKAGES)
    for ranks in by_package:

        def seen(name, stage, ranks=ranks):
            return flat(indices(found[name][stage]) for found in ranks)

        for name in ranks[0]:
            first, second = (flat(seen(name, epoch)) for epoch in (0, 1))
            assert sorted(first) == sorted(second) == list(range(12)), name
            assert (first == second) == (name == "ordered"), name
        assert set(map(len, seen("shuffled", 0) + seen("stream", 0) + seen("in a hook", 0))) == {2}
        for number in range(3):
            assert sorted(flat(seen("shuffled", f"predict {number}"))) == list(range(11))
        assert max(map(len, seen("shuffled", "predict 0"))) == 2
        assert sorted(flat(seen("in a hook", "predict 0"))) == list(range(12))


def shuffled():
    return auto_dataloader(Noisy(8), batch_size=2, shuffle=True, seed=0)


def unsized():
    return auto_dataloader(Stream(8), batch_size=2, seed=0)


def sized_stream():
    return auto_dataloader(SizedStream(8), batch_size=2, seed=0)


SAVING = {
    "step": {"every_n_train_steps": 1},
    "epoch": {},
    "validation": {"save_on_train_epoch_end": False},
}


@each_package
@pytest.mark.parametrize("saving", SAVING)
@pytest.mark.parametrize("make", [shuffled, unsized, sized_stream])
def test_a_trainer_resumes_from_any_checkpoint(pl, make, saving, tmp_path):
    def fit(path=None, **options):
        module = recorder(pl)
        quiet_trainer(pl, max_epochs=3, **options).fit(module, make(), [0], ckpt_path=path)
        return flat(module.seen.values())

    saver = pl.callbacks.ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **SAVING[saving])
    whole = fit(callbacks=[saver], enable_checkpointing=True)
    alone = make()
    assert whole == flat(rows(alone) for _ in range(3))
    for step in range(1, 12) if saving == "step" else (4, 8):
        assert fit(tmp_path / f"step={step}.ckpt") == whole[step:], step


@each_package
def test_overfit_batches_can_rebuild_it(pl):
    module = recorder(pl)
    quiet_trainer(pl, max_epochs=2, overfit_batches=2).fit(module, shuffled())
    assert indices(module.seen[0]) == indices(module.seen[1]) == [[0, 1], [2, 3]]


@each_package
def test_a_trainer_does_not_rebuild_a_wrapped_loader_for_predict(pl):
    class Devices(pl.LightningModule):
        def transfer_batch_to_device(self, batch, *_):
            return batch

        def predict_step(self, batch):
            return batch.device.type

    loader = DeviceLoader(DataLoader(Noisy(2)), "meta")
    assert quiet_trainer(pl).predict(Devices(), loader) == ["meta", "meta"]


def test_fabric_sets_it_up():
    loader, alone = Fabric(accelerator="cpu").setup_dataloaders(shuffled()), shuffled()
    assert [rows(loader), rows(loader)] == [rows(alone), rows(alone)]
