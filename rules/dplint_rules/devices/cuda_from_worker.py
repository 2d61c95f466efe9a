from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic
from dplint_rules.advice import loader_option, move_batches

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.pipeline.data.loaders import Loader
    from dplint.pipeline.devices.transfers import Clash
    from dplint.watching.observations import Observations


def _remedy(framework: Framework) -> str:
    # Samples that are moved one by one would still be DPL101's, and either option alone a clash.
    pinning = "dataloader_pin_memory" if framework is Framework.HF_TRAINER else "pin_memory"
    return (
        f"Return CPU tensors and {move_batches(framework)}; a dataset that lies on the GPU as a "
        f"whole needs `{pinning}=False` and {loader_option(framework, 'num_workers', 0)}"
    )


def check(facts: Facts) -> Iterator[Report]:
    for loader in facts.loaders:
        if clash := facts.device_clash(loader):
            fix = partial(facts.rewrites.resolve_clash, clash, loader, facts.loaders)
            yield _report("loader", loader, clash, facts.framework_of(loader))._replace(fix=fix)
    for trainer in facts.trainers:
        if clash := facts.device_clash(trainer):
            yield _report("Trainer's loader", trainer, clash, Framework.HF_TRAINER)


def _report(noun: str, loader: Loader, clash: Clash, framework: Framework) -> Report:
    count = clash.switch.value
    if clash.option == "pin_memory":
        has = "pins memory" if count else "may pin memory"
        loss = "pinning a GPU tensor raises"
    else:
        has = f"has {count} worker{'s' * (count != 1)}" if count else "may have workers"
        loss = "CUDA cannot start again in a forked worker"
    return Report(
        loader.site,
        Severity.ADVICE if clash.transfer.is_guess else Severity.of(proved=clash.certain),
        f"This {noun} {has}, but its data {'is' if clash.transfer.certain else 'can be'} on "
        f"the GPU, and {loss}",
        _remedy(framework),
        [
            (clash.transfer.site, "the data is put on the GPU here"),
            (clash.entry(loader), "which is reached from here"),
            (clash.switch.site, f"the loader built here {has}"),
        ],
        cause=clash.transfer.site.node,
    )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.device_batches():
        messages = {
            "worker": f"Worker {seen.count} returned a batch on the `{seen.device}` device",
            "pinning": f"A batch on the `{seen.device}` device was to be pinned",
            "crash": "A forked worker failed when it used CUDA",
        }
        yield Sighting(
            seen.where,
            Severity.ERROR,
            messages[seen.cause],
            _remedy(seen.where.framework),
        )


RULE = Rule(
    code="DPL102",
    name="cuda-from-worker",
    summary="A loader with workers or pinned memory is given GPU tensors.",
    harm="""
        Workers are forked by default on Linux before Python 3.14, and a forked process cannot use
        CUDA once its parent has: the job stops with "Cannot re-initialize CUDA in forked
        subprocess". Pinning raises for any tensor that is not on the CPU. Neither shows on a
        machine with no GPU, or with `num_workers=0`, so the job fails first on the cluster.
    """,
    reported="""
        dplint reports a loader with workers or pinned memory if its dataset, transforms or collate
        function use the GPU, or if its dataset was moved there beforehand. The finding is an error
        if the code fixes both the device and the workers or the pinning. It is a warning if a
        setting decides, and advice if the code gives that setting no value but the CPU, if it
        takes a backend that no default, config or option selects, or if the device is only given to
        a dataset class that is out of sight.

        Unknown options, as in `DataLoader(data, **options)`, may hold workers. A `Trainer` of
        transformers or TRL, or a subclass of one, counts as the loader that it builds, which pins
        memory by default. If several loaders in a file meet the same transfer, they get one
        finding.
    """,
    fine="""
        A loader may be given GPU tensors if it has no workers and does not pin memory, or if it
        switches those on only for runs on the CPU or for another dataset. Spawned workers are fine
        too, without pinning.
    """,
    fix="""
        The fix is the same as for DPL101. It also handles a transfer in a collate function, in the
        arguments of a `TensorDataset`, or in Hugging Face's `with_format` or `set_format`.

        Other data that is moved ahead of time, as by a dataset's constructor, stays on the device.
        The fix then takes the workers and the pinning off the loader, which is unsafe because
        loading may get slower. There is no such fix if the same call also builds a loader for data
        on the CPU, or if the dataset calls `get_worker_info`.
    """,
    bad="""
        from torch.utils.data import DataLoader, TensorDataset

        data = TensorDataset(inputs.cuda(), labels.cuda())
        loader = DataLoader(data, batch_size=16, num_workers=4)
    """,
    good="""
        from torch.utils.data import DataLoader, TensorDataset

        data = TensorDataset(inputs, labels)
        loader = DataLoader(data, batch_size=16, num_workers=4)
        for x, y in loader:
            x, y = x.cuda(), y.cuda()
    """,
    triggers=("loader", "num_workers", "pin_memory", "data_collator", "train_dataset"),
    topics=(Topic.DEVICE, Topic.WORKERS),
    check=check,
    watched="""
        It sees a batch that is on a device when it leaves a worker or is about to be pinned. It
        also sees the error that CUDA raises in a forked worker.
    """,
    watch=watch,
)
