"""Advice follows the framework, and a program that follows it gets no finding of any rule."""

from textwrap import dedent, indent

import pytest

IMPORTS = """\
import itertools, lightning, lmdb, ray.train.torch, torch, transformers, webdataset
import dplint_runtime
import torch.distributed as dist
from accelerate import Accelerator
from ignite.engine import Engine, Events
from itertools import islice
from lightning.pytorch.utilities import CombinedLoader
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
from torch.utils.data import SubsetRandomSampler, get_worker_info

model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters())
"""
BUILD = "loader = DataLoader(data, OPTIONS)\n"
LOOP = """\
for epoch in range(10):
    for batch in loader:
        model(batch).backward()
        optimizer.step()
"""
PREPARE = "loader = accelerator.prepare(loader)\n"
HOOK = f"""\
class Tuner(transformers.Trainer):
    def get_train_dataloader(self):
        {BUILD.replace("data,", "self.train_dataset,")}\
        return loader
settings = transformers.TrainingArguments(ddp_timeout=60, eval_strategy="no")
Tuner(model, settings, train_dataset=data).train()
"""
STACKS = {
    "ddp": f"model = DistributedDataParallel(model)\n{BUILD}{LOOP}",
    "ignite": f"model = DistributedDataParallel(model)\n{BUILD}"
    "engine = Engine(lambda engine, batch: model(batch).backward())\n"
    "engine.run(loader, max_epochs=10)\n",
    "lightning": f"{BUILD}lightning.Trainer(devices=2).fit(model, loader)\n",
    "fabric": f"fabric = lightning.Fabric(devices=2)\nmodel = fabric.setup(model)\n{BUILD}"
    f"loader = fabric.setup_dataloaders(loader)\n{LOOP}",
    "ray": f"model = ray.train.torch.prepare_model(model)\n{BUILD}"
    f"loader = ray.train.torch.prepare_data_loader(loader)\n{LOOP}",
    "accelerate": "accelerator = Accelerator()\nmodel = accelerator.prepare(model)\n"
    f"{BUILD}{PREPARE}{LOOP}",
    "trainer": "settings = transformers.TrainingArguments(dataloader_num_workers=4)\n"
    "transformers.Trainer(model, settings, train_dataset=data).train()\n",
    "unprepared": HOOK,
    "hidden": "Accelerator()\nworkers = dict(num_workers=4)\n",
}
TABLE = """\
class Rows(Dataset):
    def __getitem__(self, index):
        return self.rows[index]
data = Rows()
"""
STREAM = """\
class Lines(IterableDataset):
    def __iter__(self):
        items = open("train.txt")
        yield from items
data = Lines()
"""
ROLLOUTS = """\
class Rollouts(IterableDataset):
    def __iter__(self):
        for _ in range(100):
            yield model(torch.rand(4))
data = Rollouts()
"""
READ = "        yield from items\n"
SPLITS = {
    "islice(items, info.id, None, info.num_workers)": "if info := get_worker_info():\n"
    "    items = {}\n",
    "dplint_runtime.shard(items)": "items = {}\n",
    "islice(items, rank * num_workers + worker_id, None, world_size * num_workers)": (
        "rank, world_size, info = dist.get_rank(), dist.get_world_size(), get_worker_info()\n"
        "worker_id, num_workers = (info.id, info.num_workers) if info else (0, 1)\n"
        "items = {}\n"
    ),
}
SAMPLER = "sampler=DistributedSampler(data)"
SET_EPOCH = "    for batch in", "    loader.sampler.set_epoch(epoch)\n    for batch in"
HANDLER = (
    "engine.run(",
    "@engine.on(Events.EPOCH_STARTED)\ndef reshuffle():\n"
    "    loader.sampler.set_epoch(engine.state.epoch)\nengine.run(",
)
RETURN_PREPARED = "return loader", "return self.accelerator.prepare(loader)"


def changed(text, *edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def program(stack, data=TABLE, options="shuffle=True", *edits):
    return changed(IMPORTS + data + STACKS[stack].replace("OPTIONS", options), *edits)


def splitting(call):
    return indent(SPLITS[call].format(call), " " * 8)


def sound(stack, data):
    """A program that splits a table by rank in its stack's own way."""
    edits = {"ddp": [SET_EPOCH], "ray": [SET_EPOCH], "ignite": [HANDLER]}
    options = SAMPLER if stack in ("ddp", "ignite") else "shuffle=True"
    return program(stack, data, options, *edits.get(stack, []))


@pytest.fixture
def found(workspace):
    def check(text, *options):
        workspace.write("train.py", text)
        return [(each["code"], each["message"]) for each in workspace.findings(*options)]

    return check


@pytest.fixture
def follow(found):
    """Each way is some words of the advice, and the edits that they ask for."""

    def check(text, code, *ways, options=()):
        [(reported, message)] = found(text, *options)
        assert reported == code
        for words, *edits in ways:
            assert words in message
            assert found(changed(text, *edits), *options) == []
        return message

    return check


@pytest.mark.parametrize("stack", [each for each in STACKS if each != "unprepared"])
def test_every_split_that_is_named_for_a_stream_suits_the_stack(found, stack):
    text = program(stack, STREAM, "num_workers=4")
    [(code, message)] = found(text)
    named = [each for each in SPLITS if f"`{each}`" in message]
    splits_by_rank = stack in ("accelerate", "trainer")
    assert (code, named) == ("DPL202", list(SPLITS)[:1] if splits_by_rank else list(SPLITS)[1:])
    assert ("Under Accelerate" in message) == (stack == "hidden")
    for each in named:
        assert found(changed(text, (READ, splitting(each) + READ))) == []


def test_the_advice_of_two_rules_does_not_split_a_stream_twice(found):
    workers = "ddp_timeout=60", "ddp_timeout=60, dataloader_num_workers=4"
    text = program("unprepared", STREAM, "num_workers=4", workers)
    messages, by_worker = dict(found(text)), next(iter(SPLITS))
    assert set(messages) == {"DPL202", "DPL401"}
    assert all("`self.accelerator.prepare(loader)`" in each for each in messages.values())
    assert [each for each in SPLITS if each in messages["DPL202"]] == [by_worker]
    assert found(changed(text, RETURN_PREPARED, (READ, splitting(by_worker) + READ))) == []


def test_a_pipeline_under_accelerate_is_split_by_worker_only(follow):
    data = "data = webdataset.DataPipeline(webdataset.SimpleShardList(urls))\n"
    way = "`split_by_worker`", ("(urls)", "(urls), webdataset.split_by_worker")
    assert "sharding_filter" not in follow(
        program("accelerate", data, "num_workers=4"), "DPL202", way
    )


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ("ddp", "in the training loop or with `dplint_runtime.DeviceLoader`"),
        ("ignite", "in the engine's step"),
        ("lightning", "leave it to Lightning"),
        ("fabric", "leave it to Fabric"),
        ("ray", "leave it to Ray Train"),
        ("accelerate", "leave it to Accelerate"),
        ("trainer", "leave it to the Trainer"),
        ("hidden", "unless a framework does"),
    ],
)
def test_batches_are_moved_by_whoever_runs_the_loader(follow, stack, words):
    text = sound(stack, TABLE.replace("[index]", "[index].cuda()"))
    text = text.replace("dataloader_num_workers=4", "dataloader_pin_memory=False")
    message = follow(text, "DPL101", (words, (".cuda()", "")))
    assert ("DeviceLoader" in message) == (stack == "ddp")


def test_data_on_the_gpu_needs_both_options_off(follow):
    data = "data = torch.utils.data.TensorDataset(torch.rand(64, 4).cuda())\n"
    on, off = "num_workers=4, pin_memory=True", "num_workers=0, pin_memory=False"
    ways = ("leave it to Lightning", (".cuda()", "")), ("`pin_memory=False` and `num_w", (on, off))
    follow(program("lightning", data, on), "DPL102", *ways)


OWN_SAMPLER = "shuffle=True", SAMPLER
AUTO = "auto_dataloader(..., scale=False)", ("= DataLoader(", "= dplint_runtime.auto_dataloader(")


def switched_off(stack, call, switch):
    off = f"{call}, {switch}=False"
    return program(stack, TABLE, "shuffle=True", (call, off)), (off, call)


def test_a_loader_is_split_by_hand_with_its_epoch_set(follow):
    sampler = "in place of `shuffle` and call its `set_epoch` "
    follow(program("ddp"), "DPL401", (f"{sampler}before each pass", OWN_SAMPLER, SET_EPOCH), AUTO)
    follow(program("ignite"), "DPL401", (f"{sampler}in a handler", OWN_SAMPLER, HANDLER), AUTO)


def test_a_loader_is_split_by_its_framework(follow):
    text, on = switched_off("lightning", "devices=2", "use_distributed_sampler")
    ways = ("`use_distributed_sampler` on", on), ("in place of `shuffle`", OWN_SAMPLER)
    follow(text, "DPL401", *ways)
    text, on = switched_off("fabric", "dataloaders(loader", "use_distributed_sampler")
    follow(text, "DPL401", ("`use_distributed_sampler` left on", on))
    text, on = switched_off("ray", "data_loader(loader", "add_dist_sampler")
    follow(text, "DPL401", ("`loader.sampler.set_epoch(epoch)`", on, SET_EPOCH))
    text = changed(program("accelerate"), (PREPARE, ""))
    follow(text, "DPL401", ("`accelerator.prepare(loader)`", (LOOP, PREPARE + LOOP)))
    follow(program("unprepared"), "DPL401", ("self.accelerator.prepare(loader)", RETURN_PREPARED))


def test_the_epoch_is_set_where_the_stack_has_a_place_for_it(follow):
    follow(program("ddp", TABLE, SAMPLER), "DPL402", ("before each pass", SET_EPOCH))
    follow(program("ignite", TABLE, SAMPLER), "DPL402", ("EPOCH_STARTED", HANDLER))
    follow(program("ray"), "DPL402", ("`loader.sampler.set_epoch(epoch)`", SET_EPOCH))
    way = "`shuffle=True` in place of the sampler", (SAMPLER, "shuffle=True"), RETURN_PREPARED
    follow(program("unprepared", TABLE, SAMPLER), "DPL402", way)


def test_the_second_split_is_left_to_accelerate(follow):
    way = "`shuffle=True`", (SAMPLER, "shuffle=True")
    follow(program("accelerate", TABLE, SAMPLER), "DPL404", way)
    by_worker = next(iter(SPLITS))
    sharded = "        items = dplint_runtime.shard(items)\n"
    way = "by worker only", (sharded, splitting(by_worker))
    text = program("accelerate", STREAM.replace(READ, sharded + READ), "num_workers=4")
    follow(text, "DPL404", way)


def test_a_stream_loses_its_sampler_and_is_not_split_again(found):
    messages = dict(found(program("accelerate", STREAM, SAMPLER)))
    assert "shuffle inside the dataset; Accelerate splits it by rank" in messages["DPL601"]


def test_rollouts_are_freed_of_workers_and_of_the_frameworks_look_ahead(follow):
    no_workers = "num_workers=1", "num_workers=0"
    way = "`num_workers=0`, then leave the loader out of `prepare`", no_workers, (PREPARE, "")
    message = follow(program("accelerate", ROLLOUTS, "num_workers=1"), "DPL502", way)
    assert "NoPrefetchFetcher" not in message
    follow(
        program("lightning", ROLLOUTS, "num_workers=1"),
        "DPL502",
        ("`limit_train_batches`", no_workers, ("devices=2", "limit_train_batches=100")),
        ("a true `__len__`", no_workers, ("data = ", "    def __len__(self): return 100\ndata = ")),
    )


@pytest.mark.parametrize(
    ("code", "start", "take"),
    [
        ("DPL504", "batches = itertools.cycle(loader)", "next(batches)"),
        ("DPL505", "batches = None", "next(iter(loader))"),
    ],
)
def test_endless_batches_are_reshuffled(follow, code, start, take):
    steps = f"{start}\nfor step in range(1000):\n    model({take}).backward()\n"

    def using(words, body):
        made = f"def forever():\n{indent(body, '    ')}\nbatches = forever()"
        return words, (start, made), (f"model({take})", "model(next(batches))")

    text = program("ddp", TABLE, SAMPLER, (LOOP, steps))
    counted = "for epoch in itertools.count():\n    loader.sampler.set_epoch(epoch)\n"
    follow(
        text if code == "DPL504" else text.replace("Sampler(data)", "Sampler(data, shuffle=False)"),
        code,
        using("`set_epoch(epoch)`", f"{counted}    yield from loader"),
        using("dplint_runtime.repeat(loader)", "yield from dplint_runtime.repeat(loader)"),
    )
    endless = "while True: yield from loader"
    follow(changed(program("accelerate"), (LOOP, steps)), code, using(endless, endless))


def test_lightning_is_given_loaders_that_end_as_zip_does(follow):
    text = IMPORTS + dedent("""\
        class Data(lightning.LightningDataModule):
            def train_dataloader(self):
                loaders = DataLoader(source), DataLoader(target)
                return zip(loaders[0], loaders[1])
        """)
    combined = 'CombinedLoader(loaders, "min_size")'
    follow(text, "DPL506", (combined, ("zip(loaders[0], loaders[1])", combined)))


def test_workers_persist_only_where_there_are_some(follow):
    fill = "        if index not in self.rows:\n            self.rows[index] = load(index)\n"
    data = changed(
        TABLE,
        ("        return", f"{fill}        return"),
        ("    def __get", "    def __init__(self):\n        self.rows = {}\n    def __get"),
    )
    data += "num_workers = 0 if debugging() else 4\n"
    persistent = "persistent_workers=num_workers > 0"
    way = persistent, ("shuffle=True", persistent)
    follow(program("lightning", data, "num_workers=num_workers, shuffle=True"), "DPL204", way)


def test_an_lmdb_environment_is_closed_before_workers_open_it(follow):
    data = dedent("""\
        class Records(Dataset):
            def __init__(self):
                self.env = lmdb.open("train", readonly=True)
                self.size = self.env.stat()["entries"]
            def __getitem__(self, index):
                return self.env.begin().get(b"%d" % index)
        data = Records()
        """)
    closed = '["entries"]', '["entries"]\n        self.env.close()\n        self.env = None'
    lazy = (
        "return",
        'if self.env is None:\n            self.env = lmdb.open("train")\n        return',
    )
    way = "Close it and set it to `None` before the workers start", closed, lazy
    assert "lmdb 3 refuses" in follow(program("trainer", data), "DPL203", way)


def test_a_prepared_loader_is_not_measured_by_its_sampler(follow):
    score = dedent("""\
        correct = count = 0
        for x, y in loader:
            correct += (model(x) == y).sum()
        accuracy = correct / len(loader.dataset)
        """)
    text = program("accelerate", TABLE, "sampler=SubsetRandomSampler(held_out)", (LOOP, score))
    edits = (
        ("len(loader.dataset)", "count"),
        ("    correct +=", "    count += len(y)\n    correct +="),
    )
    follow(text, "DPL604", ("Count the samples in the loop", *edits))


def test_pinned_batches_are_moved_by_lightning(follow):
    way = "leave it to Lightning", ("shuffle=True", "pin_memory=True")
    follow(program("lightning"), "DPL902", way, options=["--extend-select=DPL902"])


def test_a_stream_that_accelerate_is_not_given_is_not_split_by_rank_as_well(follow):
    text = program("accelerate", STREAM, "num_workers=4", (PREPARE, ""))
    by_worker = READ, splitting(next(iter(SPLITS))) + READ
    way = "`accelerator.prepare(loader)`", (LOOP, PREPARE + LOOP), by_worker
    assert "shard(" not in follow(text, "DPL202", way)


def test_lightning_is_given_no_endless_iterator(follow):
    cycled = "fit(model, itertools.cycle(loader))"
    text = program("lightning", TABLE, "shuffle=True", ("fit(model, loader)", cycled))
    assert "repeat(" not in follow(text, "DPL504", ("`max_steps`", (cycled, "fit(model, loader)")))


NOT_PREPARED, NOW_PREPARED = (PREPARE, ""), (LOOP, PREPARE + LOOP)
UNPREPARED = {
    "accelerate": ([NOT_PREPARED], NOW_PREPARED, "`accelerator.prepare(loader)`"),
    "unprepared": ([("self.train_dataset", "data")], RETURN_PREPARED, "self.accelerator.prepare("),
}


def test_a_sampler_beside_a_prepared_model_goes_or_is_told_the_epoch(follow):
    prepared = "`accelerator.prepare(loader)`", (SAMPLER, "shuffle=True"), NOW_PREPARED
    text = program("accelerate", TABLE, SAMPLER, NOT_PREPARED)
    follow(text, "DPL402", prepared, ("leave it unprepared", SET_EPOCH))


@pytest.mark.parametrize("stack", UNPREPARED)
@pytest.mark.parametrize(
    ("data", "options", "dropped", "words"),
    [
        (TABLE, f"{SAMPLER}, shuffle=True", f"{SAMPLER}, ", "drop it and keep `shuffle`"),
        (STREAM, "shuffle=True", "shuffle=True", "shuffle inside the dataset; to split it by rank"),
    ],
)
def test_clashing_options_leave_the_split_to_accelerate(
    found, stack, data, options, dropped, words
):
    edits, prepared, call = UNPREPARED[stack]
    text = program(stack, data, options, *edits)
    message = dict(found(text))["DPL601"]
    assert words in message
    assert call in message
    assert found(changed(text, (dropped, ""), prepared)) == []


def test_a_prepared_loader_keeps_shuffle_and_loses_its_sampler(found):
    text = program("accelerate", TABLE, f"{SAMPLER}, shuffle=True")
    assert "keep `shuffle`, since Accelerate does that" in dict(found(text))["DPL601"]
    assert found(changed(text, (f"{SAMPLER}, ", ""))) == []


HUB_STREAM = 'import datasets\ndata = datasets.load_dataset("c4", split="train", streaming=True)\n'


@pytest.mark.parametrize("stack", UNPREPARED)
def test_a_stream_of_datasets_is_left_to_accelerate(follow, workspace, stack):
    edits, prepared, call = UNPREPARED[stack]
    text = program(stack, HUB_STREAM, "batch_size=2", *edits)
    assert "by_node" not in follow(text, "DPL401", (call, prepared))
    workspace.write("train.py", text)
    assert "prepare the loader" in workspace.findings()[0]["fix"]["message"]


@pytest.mark.parametrize("stack", ["ddp", "fabric", "lightning"])
def test_a_stream_of_datasets_is_otherwise_split_by_node(follow, stack):
    split = "data = datasets.distributed.split_dataset_by_node(data, rank, world_size)\n"
    way = "split_dataset_by_node(", (HUB_STREAM, HUB_STREAM + split)
    follow(program(stack, HUB_STREAM, "batch_size=2"), "DPL401", way)


def test_rollouts_under_a_trainer_get_a_bare_loader(follow, found):
    seed = "torch.manual_seed(self.args.seed + self.args.process_index)\n        return loader"
    bare = ("num_workers=1", "num_workers=0"), (RETURN_PREPARED[1], seed)
    named = "self.train_dataset", "data"
    text = program("unprepared", ROLLOUTS, "num_workers=1", RETURN_PREPARED, named)
    message = follow(text, "DPL502", ("`get_train_dataloader` return a `DataLoader`", *bare))
    assert "accelerator.device" not in message
    # `dplint run` gives this advice too, where the code does not show what the dataset is.
    assert found(program("unprepared", ROLLOUTS, "num_workers=1", RETURN_PREPARED, *bare)) == []
