"""Everything that the loader is asked to do in a process group. The tests judge the results."""

import pickle
import time
import warnings
from contextlib import contextmanager
from datetime import timedelta
from itertools import count, islice

import torch
import torch.distributed as dist
from rt_data import (
    Buckets,
    DeclaredShard,
    Noisy,
    OwnPart,
    SizedStream,
    SplitsByWorker,
    Stream,
    UsesShard,
    noise,
    rows,
    seed_all,
)
from rt_launch import TIMEOUT, report
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, WeightedRandomSampler

from dplint_runtime import auto_dataloader, repeat, shard
from dplint_runtime._loader import notes, rendezvous

LENGTH = 36
GLOBAL_BATCH = 6


def weighted(seed):
    generator = torch.Generator().manual_seed(seed)
    return WeightedRandomSampler(range(1, LENGTH + 1), LENGTH, False, generator)


def resumable(kind, rank=0, size=1, **options):
    """A loader of each kind whose position means the same at every world size."""
    if kind == "batch sampler":
        return auto_dataloader(Noisy(LENGTH), batch_sampler=Buckets(LENGTH), **options)
    data = Stream(LENGTH) if kind == "stream" else Noisy(LENGTH)
    if kind == "shuffled":
        options["shuffle"] = True
    elif kind == "sampler":
        options["sampler"] = weighted(rank)
    elif kind == "distributed sampler":
        options["sampler"] = DistributedSampler(data, size, rank)
    return auto_dataloader(data, batch_size=GLOBAL_BATCH, **options)


KINDS = ["shuffled", "sampler", "batch sampler", "distributed sampler", "stream"]


def caught(action):
    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        try:
            result = action()
        except (RuntimeError, ValueError) as error:
            result = str(error)
    return result, [
        str(w.message) for w in log if "worker processes in total" not in str(w.message)
    ]


@contextmanager
def impatient():
    """For a rank that is known to be alone. Elsewhere a busy machine must not look like that."""
    rendezvous.PATIENCE_SECONDS = 0.01
    try:
        yield
    finally:
        rendezvous.PATIENCE_SECONDS = TIMEOUT


def in_step(loader):
    """Iterate as DDP does, with a collective after each batch."""
    batches = []
    for batch in loader:
        dist.all_reduce(torch.ones(1))
        batches.append(batch)
    return rows(batches)


def run(job):
    seed_all(job.rank)
    early = auto_dataloader(Noisy(LENGTH), batch_size=GLOBAL_BATCH, shuffle=True, num_workers=0)
    early_shard = DataLoader(shard(range(11)), batch_size=None)
    job.join()
    # A busy machine must not look like an absent rank.
    notes.PATIENCE_SECONDS = rendezvous.PATIENCE_SECONDS = TIMEOUT
    found = {
        "early": (len(early), early.batch_size, rows(early)),
        "early shard": list(early_shard),
    }
    parts = settings, sharding, samplers, streams, with_workers, resuming
    for part in (*parts, out_of_step, without_rank_zero):
        found.update(part(job))
    return found


def settings(job):
    def sizes(**options):
        loader = auto_dataloader(Noisy(LENGTH), **options)
        return loader.batch_size, loader.num_workers

    import ignite.distributed as idist

    idist.set_local_rank(job.rank)
    calls = [{"batch_size": size, "num_workers": size} for size in range(1, 9)] + [{}]
    stock = [idist.auto_dataloader(Noisy(LENGTH), **call) for call in calls]
    return {
        "ours": [caught(lambda call=call: sizes(**call))[0] for call in calls],
        "ignite": [(loader.batch_size, loader.num_workers) for loader in stock],
        "eight": caught(lambda: sizes(batch_size=8)),
        "unscaled": caught(lambda: sizes(batch_size=8, num_workers=4, scale=False)),
        "own seeds": caught(lambda: rows(auto_dataloader(Noisy(12), shuffle=True, seed=job.rank))),
        "own lengths": caught(lambda: len(auto_dataloader(Noisy(12 + job.rank)))),
    }


def sharding(job):
    def load(length, **options):
        loader = auto_dataloader(Noisy(length), **options)
        return len(loader), rows(loader)

    return {
        "ordered": load(12, batch_size=6),
        "padded": load(13, batch_size=6),
        "tiny": load(1, batch_size=6),
        "dropped": load(17, batch_size=6, drop_last=True),
        "exact": [load(n, batch_size=6, even_batches=False, shuffle=True) for n in range(1, 14)],
        "unbatched": load(12, batch_size=None),
        "exact buckets": load(13, batch_sampler=Buckets(13), even_batches=False),
        "padded buckets": load(13, batch_sampler=Buckets(13)),
    }


def samplers(job):
    data = Noisy(13)
    given = DistributedSampler(data, seed=3)
    loader = auto_dataloader(data, sampler=given, batch_size=6)
    as_is = []
    for epoch in range(2):
        twin = DistributedSampler(data, seed=3)
        twin.set_epoch(epoch)
        as_is.append((rows(loader), list(twin)))
    nested = BatchSampler(DistributedSampler(data, shuffle=False), 2, False)
    wrong = DistributedSampler(data, num_replicas=5, rank=4)
    plain = DataLoader(range(12), sampler=DistributedSampler(range(12)), batch_size=None)

    seed_all(job.rank)
    expected = noise()
    seed_all(job.rank)
    sampler = weighted(job.rank)
    rows(auto_dataloader(Noisy(LENGTH), sampler=sampler, batch_size=6))
    unmoved = torch.equal(sampler.generator.get_state(), weighted(job.rank).generator.get_state())
    return {
        "generators unmoved": (noise() == expected, unmoved),
        "as is": (loader.sampler is given, as_is),
        "nested": (rows(auto_dataloader(data, batch_sampler=nested)), list(nested)),
        "padded anyway": caught(
            lambda: len(auto_dataloader(data, sampler=given, even_batches=False))
        ),
        "wrong": caught(lambda: len(auto_dataloader(data, sampler=wrong))),
        "repeat": list(islice(repeat(plain), 2 * len(plain))),
    }


def streams(job):
    uneven = OwnPart(range(100 * job.rank, 100 * job.rank + 4 + 2 * job.rank))
    undeclared = OwnPart(range(100 * job.rank, 100 * job.rank + 12))
    undeclared.shards_itself = None  # False would vouch that it is whole
    cut = auto_dataloader(uneven, batch_size=2, scale=False)
    sized = [auto_dataloader(SizedStream(n), batch_size=6) for n in range(6, 14)]
    return {
        "uneven": (len(cut), in_step(cut)),
        "uneven, all": rows(auto_dataloader(uneven, batch_size=2, scale=False, even_batches=False)),
        "sized": [(len(loader), in_step(loader)) for loader in sized],
        "stream, all": rows(auto_dataloader(Stream(13), batch_size=6, even_batches=False)),
        "undeclared": caught(lambda: rows(auto_dataloader(undeclared))),
        "declared": caught(lambda: rows(auto_dataloader(DeclaredShard(12)))),
        "sharded": rows(auto_dataloader(shard(Stream(12)))),
    }


def with_workers(job):
    # A spawned worker takes seconds to import torch, so most cases run with forked ones only.
    many = 2 if job.method == "fork" or job.size == 1 else 1
    options = {"num_workers": many, "multiprocessing_context": job.method}
    found = {"plain shard": rows(DataLoader(UsesShard(13), batch_size=2, **options))}
    kinds = [SplitsByWorker, UsesShard, DeclaredShard] if job.method == "fork" else []
    found["worker streams"] = [
        rows(auto_dataloader(kind(25), even_batches=False, scale=False, **options))
        for kind in kinds
    ]
    return found


def resuming(job):
    saved = torch.load(job.folder / "states.pt", weights_only=True)
    found = {}
    for kind in KINDS:
        options = {}
        if job.method == "fork" or kind in ("shuffled", "stream"):
            options = {"num_workers": 2, "multiprocessing_context": job.method}
            options["persistent_workers"] = True
        loader = resumable(kind, job.rank, job.size, seed=7, **options)
        epochs = [in_step(loader), in_step(loader)]
        list(islice(loader, 2))
        state = loader.state_dict()
        loader.load_state_dict(saved[kind])
        found[kind] = {"epochs": epochs, "state": state, "rest": in_step(loader)}
    loader = auto_dataloader(DeclaredShard(LENGTH), batch_size=GLOBAL_BATCH, seed=7)
    whole = in_step(loader)
    loader.set_epoch(0)
    list(islice(loader, 2))
    shared = [loader.state_dict()]
    dist.broadcast_object_list(shared)
    loader = auto_dataloader(DeclaredShard(LENGTH), batch_size=GLOBAL_BATCH)
    loader.load_state_dict(shared[0])
    found["own stream"] = (whole, in_step(loader), shared[0])
    return found


def out_of_step(job):
    """Ranks that do not build the same loaders at the same time, each seeded anew for each."""
    seeds = count(100 * job.rank)

    def shuffled(length):
        seed_all(next(seeds))
        return auto_dataloader(Noisy(length), batch_size=6, shuffle=True)

    found = {}
    if job.rank == 0:
        with impatient():
            found["alone"] = rows(auto_dataloader(Noisy(12), batch_size=6, even_batches=False))
    dist.barrier()

    if job.rank == 0:
        first = shuffled(24)
        dist.barrier()
    else:
        dist.barrier()
        first = shuffled(24)
    found["rank 0 first"] = in_step(first)

    # Rank 0 looks at a loader just like the shared one, which it builds first, and then last.
    found["after a look"] = []
    for is_late in (job.rank > 0, job.rank == 0):
        if job.rank == 0:
            next(iter(shuffled(30)))
        if is_late:
            dist.barrier()
        shared = shuffled(30)
        if not is_late:
            dist.barrier()
        found["after a look"].append(in_step(shared))
    return found


def over_before_the_others_begin(job):
    """Rank 0 serves the store, and has nothing to do that would make it wait."""
    port, done = job.folder / "port", job.folder / "done"
    notes.PATIENCE_SECONDS = TIMEOUT
    if job.rank == 0:
        store = dist.TCPStore("127.0.0.1", 0, job.size, True, wait_for_workers=False)
        report(job.folder, "port", store.port)
        (job.folder / "port.pickle").rename(port)
    else:
        while not port.exists():
            time.sleep(0.01)
        store = dist.TCPStore("127.0.0.1", pickle.loads(port.read_bytes()), job.size)
    timeout = timedelta(seconds=TIMEOUT - 40)
    dist.init_process_group(
        "gloo", store=store, rank=job.rank, world_size=job.size, timeout=timeout
    )
    del store
    dist.barrier()
    for _ in range(50 * job.rank):  # give rank 0 the chance to end too soon
        time.sleep(0 if done.exists() else 0.01)
    seed_all(job.rank)
    batches = rows(auto_dataloader(Noisy(12), shuffle=True))
    dist.destroy_process_group()
    done.touch()
    return batches


def without_rank_zero(job):
    store = dist.distributed_c10d._get_default_store()
    timeout, error = store.timeout, None
    if job.rank:
        store.set_timeout(timedelta(seconds=0.1))
        try:
            auto_dataloader(Noisy(19))
        except RuntimeError as raised:
            error = str(raised)
        store.set_timeout(timeout)
    return {"without rank 0": error}


def on_another_backend(job):
    """A default group that is not gloo by name, as with NCCL."""

    def create(store, rank, size, timeout):
        return dist.ProcessGroupGloo(store, rank, size, timeout)

    dist.Backend.register_backend("other", create, devices=["cpu"])
    job.join("other")
    return uneven_and_shuffled(job)


def under_ignite(job):
    """Ignite runs the job and there is no default group, as with Horovod."""
    from ignite.distributed import utils
    from ignite.distributed.comp_models.base import _SerialModel

    store = dist.FileStore(str(job.folder / "store"), job.size)
    group = dist.ProcessGroupGloo(store, job.rank, job.size)

    class Model(_SerialModel):
        name = "another-dist"

        def get_rank(self):
            return job.rank

        def get_world_size(self):
            return job.size

        def all_gather(self, tensor, **_):
            parts = [torch.empty_like(tensor) for _ in range(job.size)]
            group.allgather([parts], [tensor]).wait()
            return torch.cat(parts)

    utils._model, utils._need_to_sync = Model(), False
    found = uneven_and_shuffled(job)
    group.barrier().wait()
    return found


def uneven_and_shuffled(job):
    seed_all(job.rank)
    return {
        "shuffled": rows(auto_dataloader(Noisy(12), batch_size=4, shuffle=True)),
        "uneven": rows(auto_dataloader(OwnPart(range(3 + job.rank)))),
    }
