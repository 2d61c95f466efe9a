import os
import signal
import threading
from itertools import islice

import datasets
import torch
from common import Learner, Stream, fit, rows
from deliveries import Given, kept_iterator, uneven
from hugging_face import trainer
from ranks import join
from resumes import seeded, stop_after
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset, TensorDataset

from dplint_runtime import auto_dataloader, shard
from dplint_runtime._probe import loaders, reading


def two_ranks():
    learner, _ = join()
    sampler = DistributedSampler(rows(31))
    learner.fit(DataLoader(rows(31), 4, sampler=sampler), 2, sampler.set_epoch)


def stored_twice():
    data = rows()
    fit(
        DataLoader(ConcatDataset([Subset(data, range(24)), Subset(data, torch.arange(16, 32))]), 4),
        1,
    )


def the_runtimes_stream():
    learner, _ = join()
    learner.fit(auto_dataloader(Stream(lambda _: rows(64)), batch_size=4, num_workers=1))
    learner.fit(auto_dataloader(Stream(lambda _: shard(rows(64))), batch_size=4, num_workers=2))


def laps():
    kept_iterator(rows(), lambda epoch: None)


def long_ones():
    order = [*range(300_000), *range(100_000)]
    list(DataLoader(range(400_000), 10_000, sampler=order, collate_fn=len))
    list(DataLoader(Stream(lambda _: (i % 2000 for i in range(3000))), 100, collate_fn=len))
    list(islice(DataLoader(Stream(lambda _: range(9000)), 100, collate_fn=len), 30))


def fit_and_evaluate(train, held_out):
    learner = Learner()
    learner.fit(DataLoader(train, 16, shuffle=True))
    learner.evaluate(DataLoader(held_out, 16))


def few_samples():
    fit_and_evaluate(TensorDataset(rows(256)), TensorDataset(rows(32) + 9999))


def many_samples():
    fit_and_evaluate(TensorDataset(rows(320)), TensorDataset(rows(32) + 9999))


def many_members():
    members = [TensorDataset(rows(4) + 16 * number) for number in range(17)]
    fit_and_evaluate(ConcatDataset(members), TensorDataset(rows(32) + 9999))


def many_objects():
    data = TensorDataset(rows())
    data.table = [[object() for _ in range(40)] for _ in range(40)]
    fit(DataLoader(data, 4, shuffle=True))


def many_loaders():
    for data in [rows(8) + number for number in range(9)]:
        fit(DataLoader(data, 4, shuffle=True), 1)


def a_large_subset():
    loaders._LARGEST_SUBSET_READ = 8
    learner, rank = join()
    learner.fit(DataLoader(Subset(rows(), range(rank, 32, 2)), 4, shuffle=True), 1)


def a_stream_that_is_slow_to_count():
    reading._FREE_SECONDS = -1
    fit(DataLoader(Stream(lambda _: shard(range(2400))), 100, num_workers=2), 1)


def killed_while_it_hangs():
    learner, rank = join()
    for number, batch in enumerate(uneven(rank)):
        if number == 4:
            threading.Timer(1, os._exit, [0]).start()
        learner.step(batch)
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(2)
    signal.pause()


def first_run():
    stop_after(10, seeded())


def on_the_meta_device(batch):
    return {"x": [torch.ones(4).to("".join("meta")) for _ in batch["x"]]}


def transform_under_the_trainer():
    data = datasets.Dataset.from_dict({"x": rows(8).tolist()}).with_transform(on_the_meta_device)
    list(trainer(data).get_train_dataloader().base_dataloader)


def loaders_of_one_line():
    learner = Learner()
    for data in (rows(8), rows(16)):
        learner.fit(DataLoader(data, 4), 1)


def with_faults_and_markup():
    learner, rank = join()
    data = type("<img src=x onerror=alert(1)>", (TensorDataset,), {})(rows(64))
    order = torch.randperm(48, generator=torch.Generator().manual_seed(rank))[rank::2].tolist()
    sampler = Given(lambda: order, 24, rank=rank, num_replicas=2)
    train = DataLoader(Subset(data, range(48)), 4, sampler=sampler)  # <script>alert(2)</script>
    learner.fit(train)
    learner.evaluate(DataLoader(Subset(data, range(40, 64)), 4))
    learner.evaluate(DataLoader(Stream(lambda _: rows(16) + 999), 4))
