from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Topic
from dplint_rules.advice import prepare

if TYPE_CHECKING:
    from dplint.checks.facts import Facts

_OBSTACLES = {
    "sampler": ("a `sampler`", "the sampler comes from here"),
    "batch_sampler": ("a `batch_sampler`", "the batch sampler comes from here"),
    "dataset": ("an iterable dataset", "the stream comes from here"),
    "batch_size": ("`batch_size=None`", "the batch size comes from here"),
    "num_workers": ("`num_workers=0`", "the number of workers comes from here"),
}
_REMEDIES = {
    "sampler": "Write `shuffle=sampler is None`, and let the sampler shuffle{unless}",
    "batch_sampler": "Give `{option}` to the batch sampler and not to the loader",
    "dataset": "Leave out `{option}` for a stream, and {inside}",
    "batch_size": "Leave out `drop_last`, and drop the last batch where batches are made",
    "num_workers": "Set `{option}` only if `num_workers > 0`",
}
_KEEP_SHUFFLE = "If it only splits by rank, drop it and keep `shuffle`"


def check(facts: Facts) -> Iterator[Report]:
    for clash in facts.argument_clashes():
        obstacle, origin = _OBSTACLES[clash.other]
        meets = "is given" if clash.certain else "can be given"
        framework = facts.framework_of(clash.loader)
        inside, unless = "shuffle or split inside the dataset", ""
        if framework.splits_everything:
            inside = f"shuffle inside the dataset; {framework.value} splits it by rank"
            unless = f". {_KEEP_SHUFFLE}, since {framework.value} does that"
        elif preparer := facts.should_be_prepared_by(clash.loader):
            inside = f"shuffle inside the dataset; to split it by rank, {prepare(preparer)}"
            unless = f". {_KEEP_SHUFFLE}, and {prepare(preparer)}"
        option = clash.loader.keyword(clash.option)
        written = clash.loader.sites(clash.option)
        yield Report(
            facts.argument_site(clash.loader, clash.option),
            Severity.ADVICE if clash.is_hypothetical else Severity.of(proved=clash.certain),
            f"This loader {meets} `{option}` together with {obstacle}, "
            "for which torch raises an error",
            _REMEDIES[clash.other].format(option=option, inside=inside, unless=unless),
            [(clash.second.site, origin), (clash.first.site, f"`{option}` is set here")],
            partial(facts.rewrites.tie_options, clash) if option == clash.option else None,
            cause=(clash.other, *(each.node for each in written or [clash.first.site])),
        )


RULE = Rule(
    code="DPL601",
    name="loader-arguments-conflict",
    summary="A loader can be given arguments that torch refuses to take together.",
    harm="""
        `DataLoader` raises, often on a branch that is only taken on the cluster or on a laptop.
        With `shuffle=True` and a sampler for distributed runs, 1 of 2 configurations starts.
    """,
    reported="""
        | Argument | Clashes with |
        |---|---|
        | `shuffle` | `sampler` |
        | `shuffle`, `sampler`, `batch_size`, `drop_last` | `batch_sampler` |
        | `shuffle`, `sampler`, `batch_sampler` | an `IterableDataset` |
        | `drop_last` | `batch_size=None` |
        | `persistent_workers`, `prefetch_factor` | `num_workers=0` |
        | `multiprocessing_context`, `timeout` | `num_workers=0` |

        It is an error if the two always meet, and a warning if they meet on some branch or for
        some setting. The table is that of torch 2; torch 1 accepted `prefetch_factor=2` without
        workers, and code that picks that value for this case gets only advice. The `dataloader_`
        settings of a Hugging Face `Trainer` count as its loader's arguments, and have no fix.

        A number of workers that the user could set to 0 is only advice if it has a default or a
        value in a config, and none of these is 0. So is a stream that meets a sampler only if the
        user chooses each by an option of its own.
    """,
    fine="""
        Two arguments are fine if they are set together in the same branches, or if one is computed
        from the other, as in `shuffle=sampler is None`. They are also fine if an `assert` or a
        `raise` rules the clash out. Data pipes do take `shuffle`.

        dplint does not report two settings that both come straight from the user, a number of
        workers that is computed, as from `os.cpu_count()`, or code in tests. Nor does it report a
        batch size of `None` that a caller passes for a branch that only some kind of data takes.
    """,
    fix="""
        The fix ties one argument to the other, as in `shuffle=sampler is None`,
        `persistent_workers=workers > 0` or `prefetch_factor=4 if workers > 0 else None`. A run that
        could start before the fix behaves as it did.

        The two arguments must be written in the same call or dict. There is no fix for a clash with
        a stream, a batch sampler or `batch_size=None`.
    """,
    bad="""
        from torch.utils.data import DataLoader, DistributedSampler

        sampler = DistributedSampler(dataset) if args.distributed else None
        loader = DataLoader(dataset, batch_size=16, shuffle=True, sampler=sampler)
    """,
    good="""
        from torch.utils.data import DataLoader, DistributedSampler

        sampler = DistributedSampler(dataset) if args.distributed else None
        loader = DataLoader(dataset, batch_size=16, shuffle=sampler is None, sampler=sampler)
    """,
    triggers=(
        "loader",
        "train_dataset",
        "workers_per_gpu",
        "persistent_workers",
        "prefetch_factor",
        "shuffle=",
        "sampler=",
    ),
    topics=(Topic.OPTIONS, Topic.WORKERS),
    check=check,
)
