from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic
from dplint_rules.advice import move_batches

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


def _remedy(framework: Framework) -> str:
    remedy = f"Keep samples on the CPU, and {move_batches(framework)}"
    return remedy + " or with `dplint_runtime.DeviceLoader`" * (framework is Framework.PLAIN)


def check(facts: Facts) -> Iterator[Report]:
    for dataset, transfer, purpose in facts.sample_transfers():
        verb = "puts" if transfer.certain else "can put"
        puts = f"`{dataset.name}` {verb} each sample on the GPU"
        outermost = transfer.site.stack()[-1]
        report = Report(
            transfer.site,
            Severity.ADVICE if transfer.is_guess else Severity.of(proved=transfer.certain),
            f"{puts} by itself, which costs a transfer per sample and rules out workers and "
            "pinned memory",
            _remedy(facts.framework_of(dataset)),
            [
                (outermost, f"`{dataset.name}` reaches it from here for every sample"),
                (transfer.move, "the tensor is moved here"),
            ],
            partial(facts.rewrites.move_batches_of, dataset),
            cause=dataset.definition,
        )
        if purpose:
            report = report._replace(
                severity=Severity.ADVICE,
                message=f"{puts}, which rules out forked workers. That looks intended, since "
                f"{purpose.value}",
                fix=None,
                cause=(report.cause, Severity.ADVICE),
            )
        yield report


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.device_samples():
        yield Sighting(
            seen.where,
            Severity.ERROR,
            f"The first {seen.count} samples left the dataset on the `{seen.device}` device, each "
            "by a transfer of its own",
            _remedy(seen.where.framework),
        )


RULE = Rule(
    code="DPL101",
    name="device-in-dataset",
    summary="A dataset moves each sample to the GPU.",
    harm="""
        Every sample is a transfer of its own: 64 samples in batches of 16 take 64 transfers
        where 4 would do. The loader can then have neither workers nor pinned memory (see DPL102),
        so the GPU waits while the training process loads data.
    """,
    reported="""
        dplint reports `.to(device)`, `.cuda()` and `device=` in code that runs for each sample.
        That code is `__getitem__`, `__getitems__`, `__iter__`, `__next__` and PyG's `get`, with the
        methods, helpers and transforms that they reach in any file. A dataset gets one finding,
        which lists its other transfers.

        The finding is an error if the device is the GPU whenever there is one. It is a warning if a
        setting or the environment decides. It is only advice if the code gives that setting no
        value but the CPU, if it takes a backend that no default, config or option selects, or if
        the design looks intended, which it does when:

        - the dataset decodes on the GPU, runs a model or other heavy work there, keeps its data
          there, or fills a cache once;
        - it resizes, rotates, blurs or otherwise resamples the sample there, and no loader of it
          has workers;
        - it only makes a placeholder there, such as zeros for a sample that lacks a part;
        - its items are whole batches, as with `batch_size=None` or `batch_size=1`; or
        - no loader reads it, and it either simulates its data or is read by hand.
    """,
    fine="""
        You may cast to a dtype, move to the CPU, or use the device of a tensor at hand, as in
        `device=x.device` or under `if x.is_cuda`. A device argument is fine if it defaults to the
        CPU and nobody passes it.

        You may also move the data once in the constructor, move whole batches in a prefetcher, or
        run a model in a stream.
    """,
    fix="""
        The fix takes the transfer out and keeps any change of dtype. It then wraps every loader of
        the dataset in `DeviceLoader`, in whichever file that loader is. This is safe if the
        transfer is the sample's last step, all of the sample is moved, and only loaders read the
        dataset.

        The fix is unsafe if:

        - code goes on to compute with the sample after the transfer,
        - a part of the sample now stays on the CPU,
        - a transform or a collate function is involved, or
        - you also take a tensor from the dataset by hand. That tensor then gets its own transfer.

        If a framework or your loop already moves the batches, or nothing imports the dataset's
        file, the fix only takes the transfer out. That is unsafe too. There is no fix if the sample
        meets something that stays on the device, if the device changes later, or if a program
        that runs a model has no code in sight that would move the samples.
    """,
    bad="""
        from torch.utils.data import Dataset


        class Images(Dataset):
            def __getitem__(self, index):
                return self.images[index].to("cuda")
    """,
    good="""
        from torch.utils.data import DataLoader, Dataset


        class Images(Dataset):
            def __getitem__(self, index):
                return self.images[index]


        for batch in DataLoader(Images(), batch_size=16, pin_memory=True):
            batch = batch.to("cuda", non_blocking=True)
    """,
    triggers=("dataset", "datapipe", "__getitem__"),
    reports_in=("cuda", ".to(", "device", "map_location", ".xpu(", ".npu(", ".mlu(", ".mtia("),
    topics=(Topic.DEVICE,),
    check=check,
    watched="""
        It sees samples that are on a device when they reach the collate function, provided that the
        dataset itself holds no tensor there.
    """,
    watch=watch,
)
