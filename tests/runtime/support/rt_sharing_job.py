"""Input of every kind in a process group, with passes that only some ranks make."""

import os
import random
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import count, cycle, islice

import datasets
import numpy as np
import torch
import torch.distributed as dist
import webdataset as wds
from datasets.distributed import split_dataset_by_node
from rt_data import Buckets, DeclaredShard, Noisy, Stream, augmented, flat, ids, rows, seed_all
from rt_launch import TIMEOUT
from rt_libraries import Resumable, collate_hf, hf, noisy_hf, pipe, web, web_pipeline, write_tars
from rt_loader_job import caught, impatient, in_step
from torch.utils.data import (
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
    get_worker_info,
    random_split,
)
from tqdm import tqdm

from dplint_runtime import auto_dataloader, shard
from dplint_runtime._loader import notes, rendezvous

LENGTH = 36
SHARDS = 6
LABELS = random.Random(0).choices(range(5), k=LENGTH)
HF = {"collate_fn": collate_hf}


@dataclass
class Record:
    number: int
    rank: int = 0


class Listed(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class Unseeded(Stream):
    def __iter__(self):
        return map(augmented, random.SystemRandom().sample(range(self.length), self.length))


def collate_records(records):
    return torch.stack([augmented(record.number) for record in records])


def declared(data, shards_itself=True):
    data.shards_itself = shards_itself
    return data


def mine(job):
    return list(range(job.rank, LENGTH, job.size))


def by_node(stream, job):
    return split_dataset_by_node(stream, job.rank, job.size)


DELIVERED = {
    "shuffled": lambda job: (Noisy(LENGTH), {"shuffle": True}),
    "sampler": lambda job: (Noisy(LENGTH), {"sampler": RandomSampler(range(LENGTH))}),
    "batch sampler": lambda job: (Noisy(LENGTH), {"batch_sampler": Buckets(LENGTH)}),
    "distributed sampler": lambda job: (
        Noisy(LENGTH),
        {"sampler": DistributedSampler(range(LENGTH))},
    ),
    "part": lambda job: (declared(Subset(Noisy(LENGTH), mine(job))), {"shuffle": True}),
    "stream": lambda job: (Stream(LENGTH), {}),
    "shard": lambda job: (shard(Stream(LENGTH)), {}),
    "declared": lambda job: (DeclaredShard(LENGTH), {}),
    "stateful": lambda job: (Resumable(LENGTH, shards_itself=True), {}),
    "datasets": lambda job: (noisy_hf(LENGTH, SHARDS), HF),
    "datasets by node": lambda job: (by_node(noisy_hf(LENGTH, SHARDS), job), HF),
    "datasets by example": lambda job: (by_node(hf(LENGTH, 1, arrow=True), job), HF),
    "datasets in shard": lambda job: (shard(by_node(hf(LENGTH, SHARDS), job)), HF),
    "webdataset": lambda job: (web(job.tars, shuffle=True), {}),
    "webdataset by node only": lambda job: (web_pipeline(job.tars, wds.split_by_node), {}),
    "webdataset by worker only": lambda job: (web(job.tars, shuffle=True, nodesplitter=None), {}),
    "data pipe": lambda job: (pipe(LENGTH), {}),
}
REFUSED = {
    "sampler by hand": lambda job: (Noisy(LENGTH), {"sampler": mine(job)}),
    "batches by hand": lambda job: (Noisy(LENGTH), {"batch_sampler": [[n] for n in mine(job)]}),
    "stream by hand": lambda job: (Listed([augmented(n).floor() for n in mine(job)]), {}),
    "objects by hand": lambda job: (
        Listed([*map(Record, mine(job))]),
        {"collate_fn": collate_records},
    ),
    "dates by hand": lambda job: (
        Listed([date.fromordinal(n + 1) for n in mine(job)]),
        {"collate_fn": lambda days: torch.stack([augmented(d.toordinal() - 1) for d in days])},
    ),
    "closures by hand": lambda job: (
        Listed([lambda n=n: augmented(n) for n in mine(job)]),
        {"collate_fn": lambda loads: torch.stack([load() for load in loads])},
    ),
    "datasets by hand": lambda job: (hf(LENGTH, SHARDS).shard(job.size, job.rank), HF),
    "unseeded": lambda job: (Unseeded(LENGTH), {}),
}
PEEKS = ["none", "one batch", "whole pass", "twice", "then a barrier", "after set_epoch"]


def build(kind, job, workers=0, batch_size=3, **more):
    data, options = {**DELIVERED, **REFUSED}[kind](job)
    if "batch_sampler" not in options:
        more["batch_size"] = batch_size
    context = "fork" if workers else None
    return auto_dataloader(
        data, scale=False, num_workers=workers, multiprocessing_context=context, **options, **more
    )


def attempt(action):
    try:
        return action()
    except (RuntimeError, ValueError) as error:
        return str(error)


def run(job):
    job.join()
    notes.PATIENCE_SECONDS = rendezvous.PATIENCE_SECONDS = TIMEOUT
    seed_all(job.rank)
    (job.folder / str(job.rank)).mkdir()
    tars = [write_tars(job.folder / str(job.rank), LENGTH, SHARDS)]
    dist.broadcast_object_list(tars)
    job.tars = tars[0]
    found = {"property": [scenario(job, *drawn) for drawn in scenarios(job.size)]}
    for part in (
        resuming,
        mistakes,
        parts,
        traces,
        differing_streams,
        cut_short,
        saved_between_epochs,
        lone_peeks,
        collating,
        caught_errors,
        after_messages,
    ):
        found.update(part(job))
    return found


def scenarios(size):
    draw = random.Random(size)
    for number, kind in enumerate([*DELIVERED, *DELIVERED, *REFUSED]):
        even = draw.random() < 0.5
        # Even batches leave out a tail, so then only numbers that leave none.
        workers, batch_size = (
            (draw.choice([0, 2]), 3) if even else (draw.randint(0, 3), draw.randint(1, 5))
        )
        persistent = workers > 0 and number // len(DELIVERED) == 1
        yield kind, workers, batch_size, even, draw.choice(PEEKS), draw.randrange(size), persistent


def scenario(job, kind, workers, batch_size, even, peek, peeker, persistent):
    loader = build(kind, job, workers, batch_size, even_batches=even, persistent_workers=persistent)
    epochs = []
    for epoch in range(2):
        if peek == "after set_epoch":
            loader.set_epoch(epoch + 5)
        if job.rank == peeker and peek != "none":
            with impatient():
                for _ in range(1 + (peek == "twice")):
                    attempt(lambda: list(islice(loader, None if peek == "whole pass" else 1)))
        if peek == "then a barrier":
            dist.barrier()
        shown = tqdm(loader, disable=True) if job.rank == 0 else loader
        epochs.append(attempt(lambda shown=shown: in_step(shown) if even else rows(shown)))
        if batch_size % 2:
            dist.barrier()
    dist.barrier()
    return (kind, workers, batch_size, even, peek, peeker, persistent), epochs


def resuming(job):
    """From the state that rank 0 saves alone, and with a peek by rank 0 after loading it."""
    found = {}
    for kind in ("stateful", "datasets", "datasets by node", "datasets by example", "webdataset"):
        loader = build(kind, job, 2, 1)
        loader.set_epoch(1)
        batches = iter(loader)
        used = in_step(islice(batches, 5))
        shared = [loader.state_dict() if job.rank == 0 else None]
        rest = in_step(batches)
        dist.broadcast_object_list(shared)
        loader = build(kind, job, 2, 1)
        loader.load_state_dict(shared[0])
        if job.rank == 0 and job.size > 1 and kind != "stateful":
            with impatient():
                next(iter(loader))
        found[kind] = rest, in_step(loader)
        if kind == "stateful":
            found["read again"] = int(loader.dataset.reads[[int(b[0][0]) for b in used]].sum())
    old = {**shared[0], "order": "stream", "consumed": 4}
    del old["progress"]
    loader = build("webdataset", job)
    if job.size > 1:
        found["split twice before"] = caught(lambda: loader.load_state_dict(old))[1], ids(loader)
    return found


def mistakes(job):
    def other_epochs():
        loader = build("shuffled", job)
        loader.set_epoch(job.rank)
        with impatient():  # rank 0 may be the one that raises, and then leaves no samples
            return ids(loader)

    def same_site():
        loader, said = build("shuffled", job), []
        for is_alone in (True, False):
            if job.rank == 0 or not is_alone:
                with impatient() if is_alone else nullcontext():
                    seen, messages = caught(partial(ids, loader))
                said += messages
            dist.barrier()
        return seen, said

    def other_sites(kind):
        loader = build(kind, job)
        with impatient():
            if job.rank == 0:
                return ids(loader)
            return ids(loader)

    def drift_at_other_sites(kind="shuffled"):
        loader = build(kind, job)
        with impatient():
            if job.rank == 0:
                next(iter(loader))
                batches = iter(loader)
                next(batches)
            else:
                batches = iter(loader)
                next(batches)
        dist.barrier()  # stands for the first step's gradients
        next(batches)

    def own_loops(look):
        loader = build("shuffled", job)
        with impatient():
            if job.rank == 0:
                look(loader)
                return [ids(loader) for _ in range(2)]
            return [ids(loader) for _ in range(2)]

    def in_background():
        loader = build("declared", job)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(ids, loader).result()

    def late_difference():
        order = [*range(LENGTH - 1), LENGTH - 1 - job.rank]
        return ids(auto_dataloader(Noisy(LENGTH), sampler=order, even_batches=False))

    def not_replayable():
        streams = [declared(Listed(range(n + job.rank, LENGTH, job.size))) for n in (0, job.size)]
        loader, resumed = (auto_dataloader(each, even_batches=False) for each in streams)
        next(iter(loader))
        state = [loader.state_dict()]
        dist.broadcast_object_list(state)
        resumed.load_state_dict(state[0])
        list(resumed)

    def shuffled_apart():
        order = random.Random(job.rank).sample(range(LENGTH), LENGTH)
        return list(auto_dataloader(declared(Listed(shard(order))), even_batches=False))

    def few_shards(stream, **options):
        return in_step(auto_dataloader(stream, **options))

    actions = {
        "other epochs": other_epochs,
        "same site": same_site,
        "own lengths": lambda: caught(lambda: ids(auto_dataloader(Noisy(5 + job.rank))))[0],
        "in background": in_background,
        "by hand at other sites": lambda: other_sites("batches by hand"),
        "drift at other sites": drift_at_other_sites,
        "own loops": lambda: own_loops(len),
        "own loops after a peek": lambda: own_loops(lambda loader: next(iter(loader))),
        "own loops after a pass": lambda: own_loops(list),
        "sampler drift": lambda: drift_at_other_sites("distributed sampler"),
        "late difference": late_difference,
        "other shuffles": lambda: ids(
            auto_dataloader(
                by_node(hf(LENGTH, SHARDS).shuffle(job.rank), job), even_batches=False, **HF
            )
        ),
        "not replayable": lambda: caught(not_replayable)[1],
        "shuffled apart": shuffled_apart,
        "one tar": lambda: few_shards(web(job.tars[:1])),
        "one item": lambda: few_shards(DeclaredShard(1)),
        "uneven": lambda: caught(lambda: few_shards(DeclaredShard(2 * job.size + 1)))[1],
    }
    found = {}
    for name, action in actions.items():
        found[name] = attempt(action)
        dist.barrier()
    return found


class Table(Dataset):
    def __init__(self, rows, read=int, **more):
        self.rows, self.read, self.uses = rows, read, torch.zeros(len(rows))
        vars(self).update(more)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        self.uses[index] += random.random()
        return self.read(self.rows[index])


class Strided(Dataset):
    """Holds nothing but numbers, and augments with a generator of its own."""

    def __init__(self, first, step, seed):
        self.first, self.step, self.pid = first, step, os.getpid()
        self.generator = random.Random(seed)

    def __len__(self):
        return LENGTH // self.step

    def __getitem__(self, index):
        return self.first + index * self.step, self.generator.random(), random.random()


class AsksForRank(Strided):
    def __getitem__(self, index):
        return dist.get_rank() + index * self.step


class AugmentsByRank(Strided):
    def __getitem__(self, index):
        seed = index + LENGTH * torch.distributed.get_rank()
        of_torch = torch.rand(1, generator=torch.Generator().manual_seed(seed)).item()
        of_numpy = np.random.default_rng(seed).random() + np.random.RandomState(seed).rand()
        return index, random.Random(seed).random(), of_numpy, of_torch


class ScalesByRank(Strided):
    def __getitem__(self, index):
        return index, index * (1 + torch.distributed.get_rank())


def strided_by(rank, size):
    class Closure(Strided):
        def __getitem__(self, index):
            return self.load(index)

        def load(self, index):
            return rank + index * size

    return Closure(0, size, 0)


class Opaque(Dataset):
    def __init__(self, length, load):
        self.length, self.load = length, load

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.load(index)


def opaque_parts(job):
    connection = sqlite3.connect(":memory:")
    connection.execute("create table part (number)")
    connection.executemany("insert into part values (?)", zip(mine(job)))
    query = "select number from part limit 1 offset ?"
    os.environ["PART"] = str(job.rank)
    own, cursor = np.random.default_rng(), cycle(mine(job))
    loads = {
        "connection": lambda index: connection.execute(query, [index]).fetchone(),
        "environment": lambda index: int(os.environ["PART"]) + index * job.size,
        "under noise": lambda index: mine(job)[index] + own.random() + random.random(),
        "under any noise": lambda index: mine(job)[index] + random.SystemRandom().random(),
        "behind a cursor": lambda _: next(cursor),
        "in a record": lambda index: Record(mine(job)[index]),
        "beside its index": lambda index: {"index": index, "x": torch.ones(99) * mine(job)[index]},
    }
    return {name: Opaque(LENGTH // job.size, load) for name, load in loads.items()}


def opaque_wholes(job):
    own = random.Random(job.rank)
    loads = {
        "generator in a closure": lambda index: (index, own.random()),
        "record with its rank": lambda index: Record(index, job.rank),
        "new generators": lambda index: index + np.random.default_rng().random() / 2,
        "all of it noisy": lambda index: index + random.SystemRandom().random() / 2,
        "any noise": lambda index: (index, random.SystemRandom().random(), job.rank),
    }
    return {name: Opaque(LENGTH, load) for name, load in loads.items()}


def synthetic(job):
    own = torch.Generator().manual_seed(job.rank)
    x, y = torch.randn(LENGTH + 4, 5, generator=own), torch.randint(3, (LENGTH + 4,), generator=own)
    return {
        "tensors": random_split(TensorDataset(x, y), [LENGTH, 4], own)[0],
        "pairs": [(torch.rand(20, generator=own), 1) for _ in range(LENGTH)],
        "tokens": torch.randint(1, 99, (LENGTH, 8), generator=own).numpy(),
    }


def parts(job):
    """Map-style datasets that the caller has split by rank, and whole ones that only look so."""

    def files(name, numbers):
        paths = [job.folder / str(job.rank) / f"{name}{place}" for place in range(len(numbers))]
        for path, number in zip(paths, numbers, strict=True):
            path.write_text(str(number))
        return Table(paths, lambda path: int(path.read_text()))

    def read(data, **options):
        options = options or {"shuffle": True}
        return caught(lambda: list(auto_dataloader(data, batch_size=None, **options)))

    forked = {"num_workers": 1, "multiprocessing_context": "fork"}
    everything = list(range(LENGTH))
    split = {
        "subset": Subset(Table(everything), range(job.rank, LENGTH, job.size)),
        "slice": torch.arange(LENGTH)[job.rank :: job.size],
        "datasets": datasets.Dataset.from_dict({"id": everything}).shard(job.size, job.rank),
        "files": files("part", mine(job)),
        "offset": Strided(job.rank, job.size, 0),
        "asks for rank": AsksForRank(0, job.size, 0),
        "closure": strided_by(job.rank, job.size),
        "noise": torch.rand(LENGTH, 9, generator=torch.Generator())[job.rank :: job.size],
        "copied rows": torch.arange(9.0 * LENGTH).view(-1, 9)[mine(job)] / (9 * LENGTH),
        **opaque_parts(job),
    }
    used = Table(everything, rank=job.rank)
    whole = {
        "own generator": Strided(0, 1, job.rank),
        "copies of files": files("copy", everything),
        "long text": Table(everything, text="ab" * 2**22),
        "counts uses": used,
        "counted uses": Subset(used, everything),
        "vouched for": declared(Table(everything, noise=torch.rand(LENGTH)), False),
        "vouched for by rank": declared(ScalesByRank(0, 1, 0), False),
        "seeded by rank": AugmentsByRank(0, 1, 0),
        **opaque_wholes(job),
    }
    return {
        "split": {name: read(data)[0] for name, data in split.items()},
        "whole": {name: read(data) for name, data in whole.items()},
        "scales by rank": read(ScalesByRank(0, 1, 0))[0],
        "split in workers": read(strided_by(job.rank, job.size), **forked, sampler=range(9))[0],
        "synthetic": [read(data) for data in synthetic(job).values()],
        "unequal parts": read(declared(Table(range(3 + job.rank))))[0],
    }


def traces(job):
    """How often each dataset's loads have left their trace after one pass."""
    folder = job.folder / str(job.rank) / "traces"
    folder.mkdir()
    (folder / "lines").write_text(("x" * 999 + "\n") * 2 * LENGTH)
    calls, shared, cache = count(), torch.zeros(1).share_memory_(), {}
    with (folder / "lines").open("rb", 0) as lines, (folder / "log").open("wb", 0) as log:
        kinds = {
            "cursor": (lambda _: next(calls), lambda: next(calls)),
            "shared counter": (lambda _: shared.add_(1).item(), shared.item),
            "cache": (lambda index: cache.setdefault(index, random.random()), cache.__len__),
            "open file": (lambda _: lines.read(1000), lambda: lines.tell() / 1000),
            "log": (lambda _: log.write(b"x"), log.tell),
            "new files": (
                lambda index: (folder / f"{index}.txt").write_text("x"),
                lambda: len(list(folder.glob("*.txt"))),
            ),
            "saved tensors": (
                lambda index: torch.save(index, folder / f"{index}.pt") or index,
                lambda: len(list(folder.glob("*.pt"))),
            ),
        }
        found = {}
        for kind, (load, loads) in kinds.items():
            _, messages = caught(partial(list, auto_dataloader(Opaque(LENGTH, load))))
            found[kind] = loads(), messages
    cached = Opaque(LENGTH, lambda index: cache.setdefault(index, random.random()))
    cache.clear()
    rebuilt = [caught(partial(list, auto_dataloader(cached, seed=n)))[0] for n in range(2)]
    return {"traces": found, "cache, twice": rebuilt}


class Made(IterableDataset):
    def __init__(self, item, numbers=range(LENGTH)):
        self.item, self.numbers = item, numbers

    def __iter__(self):
        return map(self.item, self.numbers)


def differing_streams(job):
    def read(stream, even, **more):
        options = more | {"batch_size": 2, "scale": False, "collate_fn": list, "even_batches": even}
        found = caught(lambda: flat(auto_dataloader(stream, **options)))
        dist.barrier()
        return found

    def image(number):
        return number / 7 + own.random(9)

    def here(number, process=os.getpid()):  # noqa: B008
        assert os.getpid() == process
        return number

    own, alike, places = np.random.default_rng(), random.Random(0), count()
    whole = {
        "own generator": Made(lambda n: (n, own.random(), random.random())),
        "timestamps": Made(lambda n: (n, {"time": time.time(), "process": os.getpid()})),
        "ids beside text": Made(lambda n: (n, f"text {n}", uuid.uuid4().hex)),
        "text beside draws": Made(lambda n: (n, f"text {n}", random.random(), time.time_ns())),
        "pixels and labels": Made(lambda n: (n, own.integers(256, size=9), LABELS[n])),
        "names, no rehearsal": Made(lambda n: (here(n), f"item {n * 19 % 37}", image(n))),
        "synthetic": Made(lambda n: (own.normal(size=9).tolist(), int(own.integers(3)))),
        "vouched for": declared(Made(lambda n: (n + own.random(),)), False),
    }
    split = {
        "timestamps": Made(lambda n: (n, time.time()), mine(job)),
        "the same draws": Made(lambda n: (n, random.random()), mine(job)),
        "the same sources": Made(lambda n: (f"text {n}", alike.choice("abc")), mine(job)),
        "numbered": Made(lambda n: (next(places), n), mine(job)),
        "numbered noise": Made(lambda n: (n, own.normal(size=9)), mine(job)),
        "numbered images": Made(lambda p: (p, image(mine(job)[p])), range(LENGTH // job.size)),
        "the same labels": Made(lambda p: (image(mine(job)[p]), LABELS[p]), range(12)),
        "the same keys": Made(lambda p: (f"item {p}", f"text {mine(job)[p]}"), range(12)),
        "no rehearsal": Made(lambda p: (f"text {here(mine(job)[p])}", LABELS[p]), range(12)),
        "the same keys, no rehearsal": Made(
            lambda p: (f"item {p}", image(here(mine(job)[p]))), range(12)
        ),
        "stored noise": Listed(torch.randn(LENGTH, 9, generator=torch.Generator())[mine(job)]),
        "from outside": Made(lambda p: (p, image(time.perf_counter())), range(12)),
    }
    by_init = Made(lambda p: (p, image(p + by_init.offset)), range(12))
    by_init.offset = 0
    split_by_init = {
        "num_workers": 1,
        "multiprocessing_context": "fork",
        "worker_init_fn": lambda _: setattr(get_worker_info().dataset, "offset", 12 * job.rank),
    }
    return {
        "whole streams": {(k, e): read(s, e) for k, s in whole.items() for e in (False, True)},
        "split streams": {(k, e): read(s, e) for k, s in split.items() for e in (False, True)},
        "split by worker_init_fn": read(by_init, True, **split_by_init)[0],
        "not by rank": read(declared(Made(int)), True)[1],
    }


class KeepsPlace(Listed):
    shards_itself, place = True, 0

    def __iter__(self):
        while self.place < len(self.items):
            self.place += 1
            yield self.items[self.place - 1]
        self.place = 0

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.place = state["place"]


def cut_short(job):
    def epochs(**options):
        loader = auto_dataloader(KeepsPlace(range(5 + 2 * job.rank)), scale=False, **options)
        return [caught(lambda: list(map(int, loader)))[0] for _ in range(3)]

    lasting = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
    return {"cut short": [epochs(), epochs(**lasting)]}


class Turns(KeepsPlace):
    """Its order follows from the passes that it has counted."""

    passes = 0

    def __iter__(self):
        yield from (item + 100 * self.passes for item in super().__iter__())
        self.passes += 1

    def state_dict(self):
        return {"place": self.place, "passes": self.passes}

    def load_state_dict(self, state):
        vars(self).update(state)


def saved_between_epochs(job):
    def epochs(loader, numbers, steps):
        return [(loader.set_epoch(n), list(map(int, islice(loader, steps))))[1] for n in numbers]

    def both(steps, **options):
        whole, resumed = (auto_dataloader(Turns(mine(job)), scale=False, **options) for _ in "12")
        epochs(whole, (0, 1), steps)
        state = [whole.state_dict()]
        dist.broadcast_object_list(state)
        resumed.load_state_dict(state[0])
        return [epochs(each, (2, 3), steps) for each in (whole, resumed)]

    lasting = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
    return {"between epochs": [both(n, **more) for n in (2, None) for more in ({}, lasting)]}


class BeginsAnew(KeepsPlace):
    def __iter__(self):
        self.place = 0
        return super().__iter__()


def lone_peeks(job):
    def after_a_peek(kind, **options):
        loader = auto_dataloader(kind(mine(job)), scale=False, **options)
        if job.rank == 0:
            with impatient():
                next(iter(loader))
        dist.barrier()
        found = caught(lambda: list(map(int, loader)))
        dist.barrier()
        return found

    lasting = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
    return {
        "peek at a stream that keeps its place": after_a_peek(KeepsPlace),
        "peek through lasting workers": after_a_peek(KeepsPlace, **lasting),
        "peek at a stream that begins anew": [after_a_peek(BeginsAnew, **o) for o in ({}, lasting)],
    }


def collating(job):
    def read(collate, data=None, **more):
        data = data or list(range(LENGTH))
        loader = auto_dataloader(data, batch_size=6, scale=False, collate_fn=collate, **more)
        found = caught(lambda: flat(list(batch) for batch in loader))[0]
        dist.barrier()
        return found

    def within_budget(samples):
        return samples[: 3 - samples[0] % 2]

    def halved_by_chance(samples):
        return samples[3:] if own.random() < 0.9 else samples

    own = random.Random(job.rank)

    def block(samples):
        share = len(samples) // job.size
        return torch.tensor(samples[job.rank * share :][:share])

    def packed(samples):
        return [samples[n : n + job.size] for n in range(0, len(samples), job.size)]

    return {
        "collate strides": read(lambda samples: samples[job.rank :: job.size]),
        "collate takes a block": read(block, Listed(range(LENGTH)), even_batches=False),
        "collate sorts first": read(lambda samples: sorted(samples)[job.rank :: job.size]),
        "collate shrinks alike": [read(within_budget), read(halved_by_chance)],
        "collate packs": flat(read(packed)),
        "collate filters": read(lambda samples: [n for n in samples if n % 12 >= 6]),
    }


def caught_errors(job):
    def collate(samples):
        seen.extend(samples)
        if job.rank == 0 and len(seen) == 2:
            raise KeyError

    seen = []
    batches = iter(auto_dataloader(Listed(range(LENGTH)), collate_fn=collate, even_batches=False))
    for _ in range(LENGTH + 1):
        with suppress(KeyError):
            next(batches, None)
    return {"error on one rank": seen}


def after_messages(job):
    """Comes last, since gloo counts `send` and `recv`, and the ranks' counts then stay apart."""

    def epochs(peeks):
        loader, seen = build("shuffled", job), []
        for _ in range(2):
            with impatient() if peeks and job.size > 2 else nullcontext():
                batches = iter(loader)
                first = next(batches)
            dist.barrier()  # stands for the first step's gradients
            seen.append(attempt(lambda first=first, batches=batches: ids([first, *batches])))
            if peeks and job.rank == 0:
                next(iter(loader))
            dist.barrier()
        return seen[-1]

    def by_hand():
        with impatient():
            return ids(build("sampler by hand", job))

    for other in range(1, job.size):
        if job.rank == other:
            dist.send(torch.ones(1), 0)
        elif job.rank == 0:
            dist.recv(torch.ones(1), other)
    return {
        "after messages": [epochs(peeks) for peeks in (False, True)],
        "by hand after messages": attempt(by_hand),
    }
