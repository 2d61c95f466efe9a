import random

import torch
from common import Items, Learner, Stream, rows
from ranks import join
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    DistributedSampler,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    random_split,
)


def jitter(row):
    return row + torch.rand(())


def plain(row):
    return row


def images(transform=plain, count=64):
    return Items(
        lambda self, i: self.transform(self.x[i]), count, x=rows(count), transform=transform
    )


def fit_and_score(train, *others, epochs=2):
    learner = Learner()
    train = DataLoader(train, 4, shuffle=True)
    others = [DataLoader(each, 4) for each in others]
    for _ in range(epochs):
        learner.fit(train, 1)
        for each in others:
            learner.evaluate(each)


def split(dataset, seed):
    return random_split(dataset, [48, 16], torch.Generator().manual_seed(seed))


def two_copies_with_their_own_transforms_split_apart():
    """DPL704: of 16 evaluation samples were trained on"""
    fit_and_score(split(images(jitter), 0)[0], split(images(), 1)[1])


def ranges_that_overlap_behind_a_concatenation():
    """DPL704: 8 of 24 evaluation samples were trained on"""
    data = images()
    fit_and_score(
        ConcatDataset([rows(8) + 999, Subset(data, range(48))]), Subset(data, range(40, 64))
    )


class Transformed(torch.utils.data.Dataset):
    def __init__(self, dataset, indices, transform):
        self.dataset, self.indices, self.transform = dataset, indices, transform

    def __len__(self):
        return len(self.indices)

    def __getitem__(self, index):
        return self.transform(self.dataset[self.indices[index]])


class Shifted(Transformed):
    def __getitem__(self, index):
        index += 8
        return self.dataset[self.indices[index]]

    def __len__(self):
        return len(self.indices) - 8


def wrappers_that_overlap():
    """DPL704: 8 of 24 evaluation samples were trained on"""
    data = images()
    fit_and_score(Transformed(data, range(48), jitter), Transformed(data, range(40, 64), plain))


def wrapper_that_moves_its_index():
    """Silent"""
    data = images()
    fit_and_score(Transformed(data, range(48), jitter), Shifted(data, range(40, 64), plain))


def all_of_a_large_dataset_scored():
    """Silent"""
    data, learner = range(180_000), Learner()
    collate = {"batch_size": 20_000, "collate_fn": lambda _: torch.zeros(1, 1)}
    learner.fit(DataLoader(Subset(data, range(150_000)), **collate), 1)
    for count in (140_000, 180_000):
        learner.evaluate(DataLoader(Subset(data, range(count)), **collate))


def samplers_that_overlap():
    """DPL704: 8 of 24 evaluation samples were trained on"""
    data, learner = images(), Learner()
    learner.fit(DataLoader(data, 4, sampler=SubsetRandomSampler(range(48))))
    learner.evaluate(DataLoader(data, 4, sampler=SubsetRandomSampler(range(40, 64))))


def whole_dataset_trained_on_after_a_split():
    """DPL704: 16 of 16 evaluation samples were trained on"""
    data, learner = images(), Learner()
    learner.fit(DataLoader(data, 4, shuffle=True))
    val = DataLoader(split(data, 0)[1], 4)
    learner.evaluate(val)


def slices_that_overlap():
    """DPL704: 8 of 24 evaluation samples are equal to samples that were trained on"""
    fit_and_score(TensorDataset(rows(64)[:48]), TensorDataset(rows(64)[40:]))


def streams_that_overlap():
    """DPL704: 8 of 24 evaluation samples are equal"""
    learner = Learner()
    learner.fit(DataLoader(Stream(lambda _: rows(64)[:48]), 4), 1)
    learner.evaluate(DataLoader(Stream(lambda _: rows(64)[40:]), 4))


def frames_picked_at_random():
    """DPL704: are equal to samples that were trained on"""
    random.seed(0)
    torch.manual_seed(0)
    frames = rows(64).view(4, 16, 4)
    episodes = Items(lambda self, i: self.x[i % 4, random.randrange(16)], 64, x=frames)
    fit_and_score(*split(episodes, 0), epochs=1)


def scoring_what_was_trained_on():
    """Silent"""
    data = images()
    train, held_out = split(data, 0)
    fit_and_score(train, held_out, train, Subset(train, range(16)), data)
    fit_and_score(data, Subset(data, range(16)))
    fit_and_score(torch.zeros(32, 4), torch.zeros(16, 4))
    fit_and_score(torch.randint(5, (64, 2)), torch.randint(5, (16, 2)))
    fit_and_score(Subset(images(), range(48)), Subset(rows(64) + 999, range(32, 64)))


def training_set_scored_before_an_epoch_ends():
    """Silent"""
    learner, train = Learner(), split(images(), 0)[0]
    for number, batch in enumerate(DataLoader(train, 4, shuffle=True)):
        learner.step(batch)
        if number == 5:
            break
    learner.evaluate(DataLoader(train, 4))


def repeated_random_splits():
    """Silent"""
    data, folds = images(), []
    for seed in range(3):
        train, held_out = split(data, seed)
        learner, loader = Learner(), DataLoader(held_out, 4)
        learner.evaluate(loader)
        learner.fit(DataLoader(train, 4, shuffle=True), 1)
        learner.evaluate(loader)
        folds.append((learner, loader))
    for learner, loader in folds:
        learner.evaluate(loader)


def active_learning():
    """Silent"""
    data, learner = images(), Learner()
    for known in (16, 32, 48):
        learner.fit(DataLoader(Subset(data, range(known)), 4, shuffle=True), 1)
        learner.evaluate(DataLoader(Subset(data, range(known, 64)), 4))


def pool_for_pseudo_labels():
    """Silent"""
    data, learner = images(), Learner()
    pool = DataLoader(Subset(data, range(16, 64)), 4)
    for known in (16, 32):
        learner.fit(DataLoader(Subset(data, range(known)), 4, shuffle=True))
        learner.evaluate(pool)


def training_transform_given_to_other_data():
    """DPL708: 16 of 16 evaluation samples changed"""
    held_out = images(jitter, 16)
    held_out.x += 999
    fit_and_score(images(jitter), held_out)


def randomness_that_evaluation_is_meant_to_have():
    """Silent"""
    train = split(images(jitter), 0)[0]
    fit_and_score(train, split(images(lambda row: jitter(row)), 0)[1], train)
    data = Items(lambda self, i: self.x[i] + self.noise * random.random(), 64, x=rows(64), noise=1)
    learner, loaders = Learner(), [DataLoader(each, 4, shuffle=True) for each in split(data, 0)]
    for _ in range(2):
        data.noise = 1
        learner.fit(loaders[0], 1)
        data.noise = 0
        learner.evaluate(loaders[1])


def held_out_on_every_rank():
    """On 2 ranks. Silent"""
    learner, _ = join()
    train, held_out = split(images(), 0)
    sampler = DistributedSampler(train)
    learner.fit(DataLoader(train, 4, sampler=sampler), 2, sampler.set_epoch)
    for each in (held_out, train):
        learner.evaluate(DataLoader(each, 4, sampler=DistributedSampler(each, shuffle=False)))


def overlapping_samplers_of_one_line():
    """DPL704: 8 of 24 evaluation samples were trained on"""
    data, learner = images(), Learner()
    parts = range(48), range(40, 64)
    for _ in range(2):
        train, held = (DataLoader(data, 4, sampler=SubsetRandomSampler(each)) for each in parts)
        learner.fit(train, 1)
        learner.evaluate(held)


def trials_that_reset_one_optimizer():
    """Silent"""
    data, learner = images(), Learner()
    learner.optimizer = torch.optim.SGD(learner.model.parameters(), lr=1e-6, momentum=0.9)
    fresh = learner.optimizer.state_dict()
    for seed in range(2):
        learner.optimizer.load_state_dict(fresh)
        train, held = split(data, seed)
        learner.fit(DataLoader(train, 4, shuffle=True))
        learner.evaluate(DataLoader(held, 4))


def overlap_in_an_evaluation_under_attack():
    """DPL704: 8 of 24 evaluation samples were trained on"""
    data, learner = images(), Learner()
    learner.fit(DataLoader(Subset(data, range(48)), 4, shuffle=True))
    for batch in DataLoader(Subset(data, range(40, 64)), 4):
        change = torch.zeros_like(batch, requires_grad=True)
        learner.loss(batch + change).backward()
        torch.optim.SGD([change], lr=0.1).step()
