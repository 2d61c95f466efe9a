"""Training with DDP, each rank with generators of its own. As a script, one node of torchrun."""

import os
import signal
import sys
import time
import warnings
from datetime import timedelta
from pathlib import Path

import torch
import torch._dynamo  # an optimizer imports it, which would take seconds in each forked rank
import torch.distributed as dist
from ignite.engine import Events
from rt_data import Noisy, rows, seed_all
from rt_launch import TIMEOUT, report
from rt_training import Training, curriculum
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

from dplint_runtime import NoPrefetchFetcher, VariableEpochEngine, auto_dataloader
from dplint_runtime._engine import ranks

LENGTHS = [2, 4, 3]


def auto(**options):
    return curriculum(auto_dataloader, LENGTHS, batch_size=12, **options)


def plain():
    def loader(epoch):
        data = Noisy(6 * LENGTHS[epoch - 1])
        return DataLoader(data, 6 // dist.get_world_size(), sampler=DistributedSampler(data))

    return {"data": loader, "max_epochs": len(LENGTHS)}


def ddp(model):
    # Otherwise DDP regroups the gradients after a process's first step, and with three or more
    # ranks that changes the order in which they are summed.
    return DistributedDataParallel(model, find_unused_parameters=dist.get_world_size() > 2)


def training(seed):
    return Training(seed + dist.get_rank(), ddp)


def be_patient():
    ranks.PATIENCE_SECONDS = TIMEOUT  # a busy machine must not look like an absent rank


def resume_everywhere(job):
    job.join()
    be_patient()
    found = {}
    for arguments in (auto, plain):
        folder = job.folder / arguments.__name__
        original = training(0)
        original.save_on(Events.ITERATION_COMPLETED, folder)
        straight, endings = original.run(arguments()), []
        dist.barrier()
        for path in sorted(folder.glob("*.pt")):
            resumed = training(100)
            resumed.load(path)
            endings.append(resumed.run(arguments()))
        found[arguments.__name__] = (straight, endings)
    found["resized"] = resized(torch.load(job.folder / "alone.pt", weights_only=True))
    found["large"] = large_batch(job)
    found["no batch"] = (
        VariableEpochEngine(lambda engine, batch: None)
        .run(auto_dataloader(Noisy(1), even_batches=False))
        .iteration
    )
    found["on policy"] = on_policy()
    found["late once"] = late_once(job)
    found["rank 0 alone"] = saved_by_rank_zero(job)
    return found


def resized(state):
    batches = []
    engine = VariableEpochEngine(lambda _, batch: batches.append(batch))
    engine.load_state_dict(state)
    engine.run(**auto())
    return rows(batches)


def large_batch(job):
    """A state that holds the batch in hand is larger than one message to the store."""
    states = []
    engine = VariableEpochEngine(lambda engine, batch: None)
    engine.add_event_handler(Events.ITERATION_STARTED, lambda: states.append(engine.state_dict()))
    engine.run([torch.full((1_200_000,), job.rank + 1.0)])
    return {rank: local["batch"].sum().item() for rank, local in states[0]["ranks"].items()}


def late_once(job):
    """The others miss one checkpoint altogether, and come to the next just after rank 0."""
    engine, saved = VariableEpochEngine(lambda engine, batch: dist.barrier()), []

    @engine.on(Events.ITERATION_COMPLETED)
    def save():
        is_first = engine.state.iteration == 1
        ranks.PATIENCE_SECONDS = 0.01 if is_first else TIMEOUT
        if job.rank:
            dist.barrier() if is_first else time.sleep(0.1)
        saved.append(sorted(engine.state_dict()["ranks"]))
        if job.rank == 0 and is_first:
            dist.barrier()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        engine.run([0, 1])
    return saved


def saved_by_rank_zero(job):
    ranks.PATIENCE_SECONDS = 0.1
    original = Training(0, ddp)

    @original.trainer.on(Events.EPOCH_COMPLETED(before=3))
    def save():
        if job.rank == 0:
            states = {name: each.state_dict() for name, each in original.objects.items()}
            torch.save(states, job.folder / "rank0.pt")

    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        straight = original.run(auto())
    dist.barrier()
    resumed = Training(0, ddp)
    resumed.load(job.folder / "rank0.pt")
    told = [w for w in log if "attach Checkpoint on every rank" in str(w.message)]
    return len(told), resumed.run(auto()) == straight


def on_policy():
    """Each rank's batch is the weight that made it, and DDP keeps the weights alike."""
    model = DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    weight, fresh = model.module.weight, []
    for batch in NoPrefetchFetcher(lambda: (weight.detach().clone() for _ in range(4))):
        fresh.append(torch.equal(batch, weight))
        optimizer.zero_grad()
        model(torch.ones(1)).sum().backward()
        optimizer.step()
    return fresh


def main(folder, mode):
    dist.init_process_group("gloo", timeout=timedelta(seconds=TIMEOUT - 40))
    be_patient()
    rank = dist.get_rank()
    workers = {"num_workers": 2, "multiprocessing_context": "fork"}
    if mode == "resume":
        resumed = training(100)
        resumed.load(max(folder.glob("checkpoint_*.pt")))
        report(folder, rank, (resumed.trainer.state.iteration, resumed.run(auto())))
    else:
        seed_all(rank)
        loader = auto_dataloader(Noisy(24), batch_size=8, shuffle=True, **workers)
        straight = training(0).run(auto(**workers))
        report(folder, rank, (loader.batch_size, loader.num_workers, rows(loader), straight))
        doomed = training(0)
        doomed.save_on(Events.ITERATION_COMPLETED(every=2), folder)

        @doomed.trainer.on(Events.ITERATION_COMPLETED(once=5))
        def die():
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)

        doomed.run(auto(**workers))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
