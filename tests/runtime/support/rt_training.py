"""A small training run in which every source of randomness reaches the weights."""

import torch
from ignite.engine import Events
from ignite.handlers import Checkpoint, DiskSaver
from rt_data import Noisy, Stream, noise, seed_all
from torch.utils.data import DataLoader, DistributedSampler

from dplint_runtime import DeviceLoader, auto_dataloader, create_supervised_trainer, repeat

BATCHES = [3, 6, 12, 25, 50]
FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}


def curriculum(make, lengths=BATCHES, batch_size=2, **options):
    def loader(epoch):
        data = Noisy(lengths[epoch - 1] * batch_size)
        return make(data, batch_size=batch_size, shuffle=True, **options)

    return {"data": loader, "max_epochs": len(lengths)}


def prebuilt(make, **options):
    loaders = [make(Noisy(2 * n), batch_size=2, shuffle=True, **options) for n in (2, 4, 3)]
    return {"data": lambda epoch: loaders[epoch - 1], "max_epochs": 3}


def single(make, data=None, **options):
    options = {"batch_size": 2, **({"shuffle": True} if data is None else {}), **options}
    return {"data": make(Noisy(7) if data is None else data, **options), "max_epochs": 3}


def endless(make):
    return {"data": DeviceLoader(repeat(single(make)["data"]), "cpu"), "max_iters": 11}


def random_lengths(make):
    return {"data": lambda _: make(Noisy(int(torch.randint(2, 6, ())))), "max_epochs": 4}


def with_sampler():
    data = Noisy(7)
    return single(DataLoader, data, sampler=DistributedSampler(data, 1, 0))


def own_generator():
    return torch.Generator().manual_seed(5)


RUNS = {
    "auto curriculum": lambda: curriculum(auto_dataloader),
    "plain curriculum": lambda: curriculum(DataLoader),
    "auto": lambda: single(auto_dataloader),
    "plain": lambda: single(DataLoader),
    "auto, workers": lambda: single(auto_dataloader, persistent_workers=True, **FORKED),
    "plain, workers": lambda: single(DataLoader, **FORKED),
    "auto, prebuilt": lambda: prebuilt(auto_dataloader),
    "plain, shared generator": lambda: prebuilt(DataLoader, generator=own_generator()),
    "plain, generator": lambda: single(DataLoader, generator=own_generator()),
    "plain, sampler epoch": with_sampler,
    "auto, stream": lambda: single(auto_dataloader, Stream(7)),
    "plain, stream": lambda: single(DataLoader, Stream(7)),
    "auto, fixed length": lambda: {**single(auto_dataloader), "epoch_length": 3},
    "plain, fixed length": lambda: {**single(DataLoader), "epoch_length": 6},
    "auto, repeat": lambda: endless(auto_dataloader),
    "plain, repeat": lambda: endless(DataLoader),
    "auto, random lengths": lambda: random_lengths(auto_dataloader),
    "plain, random lengths": lambda: random_lengths(DataLoader),
}


class Training:
    def __init__(self, seed, wrap=lambda model: model, accumulate=3):
        seed_all(seed)
        layers = torch.nn.Linear(3, 4), torch.nn.Dropout(0.3), torch.nn.Linear(4, 1)
        self.model = torch.nn.Sequential(*layers).double()
        optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01, momentum=0.9)
        by_epoch = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        self.trainer = create_supervised_trainer(
            wrap(self.model),
            optimizer,
            torch.nn.functional.mse_loss,
            prepare_batch=lambda rows, **_: (rows[:, 1:] + sum(noise()), rows[:, :1] / 100),
            gradient_accumulation_steps=accumulate,
        )
        # A handler that ran twice or not at all would change the learning rate.
        self.trainer.add_event_handler(Events.EPOCH_STARTED, self.set_sampler_epoch)
        for event in (Events.EPOCH_STARTED, Events.EPOCH_COMPLETED):
            self.trainer.add_event_handler(event, lambda: by_epoch.step())
        self.trainer.add_event_handler(
            Events.ITERATION_STARTED,
            lambda: optimizer.param_groups[0].update(lr=optimizer.param_groups[0]["lr"] * 0.99),
        )
        self.objects = {
            "model": self.model,
            "optimizer": optimizer,
            "scheduler": by_epoch,
            "trainer": self.trainer,
        }

    def set_sampler_epoch(self, engine):
        sampler = getattr(engine.state.dataloader, "sampler", None)
        if type(sampler) is DistributedSampler:
            sampler.set_epoch(engine.state.epoch)

    def save_on(self, event, folder, prefix=""):
        saver = DiskSaver(folder, require_empty=False)
        self.trainer.add_event_handler(event, Checkpoint(self.objects, saver, prefix, n_saved=None))

    def load(self, path):
        Checkpoint.load_objects(self.objects, torch.load(path, weights_only=True))

    def run(self, arguments):
        state = self.trainer.run(**arguments)
        if isinstance(state.dataloader, DataLoader):
            state.dataloader._iterator = None  # the cycle collector takes seconds to end workers
        weights = torch.nn.utils.parameters_to_vector(self.model.parameters())
        assert weights.isfinite().all()
        return state.epoch, state.iteration, weights.tolist()


def resume_each(job):
    """In a new process, and seeded otherwise: finish the run from every checkpoint."""
    found = {}
    for number, path in enumerate(sorted(job.folder.glob("*/*.pt"))):
        training = Training(seed=1000 + number)
        training.load(path)
        found[path.parent.name, path.name] = training.run(RUNS[path.parent.name]())
    return found
