"""The events that the probe writes, in version 1 of their format. Checksums are CRC-32."""

from __future__ import annotations

from dataclasses import dataclass, field

VERSION = 1

Line = tuple[str, int]
"""A file and a row."""


@dataclass
class Process:
    version: int
    started: float


@dataclass
class Fault:
    cause: str


@dataclass
class Activity:
    what: str  # the first "backward", "step" or "eval"; "join" or "gather_for_metrics";
    # or an audit's "trains" or "evaluates"


@dataclass
class Replicas:
    wrapper: str
    ranks: list[int]
    rows: list[int] | None = None  # with no wrapper: leading sizes of the values before the loss
    framework: str = ""  # who wrapped the model


@dataclass
class Loader:
    id: str
    stack: list[Line]  # where it was made, innermost first
    ingredients: list[Line]  # where its distributed sampler and its subsets were made
    ordinal: int  # among the loaders that were made there
    dataset: str
    method: Line | None
    stream: bool
    split: int | None  # a checksum of a subset's indices, if they are not in order
    source: int | None = None  # the identity of what a subset is taken from
    held: list[int] = field(default_factory=list)  # the subset's indices under 256
    is_subset_unread: bool = False  # it is too large, so `source` and `held` are not known


@dataclass
class Crowd:
    id: str  # of the last loader that is recorded for a line, which went on to make more


@dataclass
class Totals:
    id: str
    epochs: int = 0
    batches: int = 0
    waited: float = 0
    worked: float = 0


@dataclass
class Failure:
    loader: str
    cause: str  # "stop" or "cuda"
    stack: list[Line]
    batches: int


@dataclass
class Sketch:
    total: int  # of the keys that were counted
    level: int  # one key in 2**level is listed, as `sketches.is_picked` chooses
    data: str  # the gaps between the sorted keys and their counts, in JSON, zlib and Base64


@dataclass
class Selection:
    stores: list[int]  # checksums of the datasets behind subsets and concatenations
    view: int  # equal where an index leads to the same stored sample
    is_plain: bool  # each index is that of the stored sample
    maker: int  # within a process, equal for the same transforms or else the same dataset
    is_cut_short: bool = False  # something on the way to the stored sample is too large to follow


@dataclass
class Sampling:
    kind: str  # "whole", "chosen" (a subset), "draws" (with replacement) or "custom"
    shuffles: bool
    repeats: bool  # on purpose, as for repeated augmentation
    drops: bool
    is_sized: bool
    has_state: bool
    batches: int | None  # the length that a sampler of the user's states
    method: Line | None
    gives_batches: bool = True
    is_listed: bool = False  # it hands out a list that it holds


@dataclass
class Stream:
    splitters: list[str]  # those that take one rank's share of it, innermost first
    is_dispatched: bool  # rank 0 reads the batches of all ranks
    shuffles: bool
    resamples: bool
    epoch: int | None  # of a Hugging Face stream


@dataclass
class Pass:
    id: str
    loader: str
    stack: list[Line]
    rank: int
    ranks: int
    size: int | None
    workers: int
    persistent: bool
    pins: bool
    seeded: bool  # torch was given a seed, or the loader a generator
    identity: int  # equal on ranks whose datasets hold the same things
    settings: dict[str, int]  # checksums of attributes that sample code reads and never assigns
    generators: dict[str, int]  # checksums of the states of the generators that the dataset holds
    replays: bool  # the dataset seems to keep a replay buffer
    code: list[Line]  # the first rows of the user's functions that the dataset may run
    framework: str = ""  # who reads the loader, as a key of `drivers.RECORDED_AS`
    began: float = 0
    run: int = 0  # the optimizer that had stepped last
    restores: int = 0  # how many checkpoints the process had loaded
    lap: int = 0  # above 0 if it goes on from the last pass, with the same iterator
    batch_size: int | None = None
    selection: Selection | None = None
    sampling: Sampling | None = None
    stream: Stream | None = None
    plain_settings: dict[str, int] = field(default_factory=dict)  # where there may be laps
    has_more_parts: bool = False  # than the probe searched for generators and state


@dataclass(frozen=True)
class Share:
    sampler: str
    rank: int
    ranks: int
    seed: int | None
    epoch: int | None
    shuffles: bool
    partitions: bool  # it deals indices out as torch's `DistributedSampler` does


@dataclass
class Shares:
    id: str
    shares: list[Share]


@dataclass
class Use:
    id: str
    batches: int = 0
    samples: int = 0
    backwards: int = 0
    steps: int = 0
    forwards: int = 0  # calls of a `DistributedDataParallel`
    rows: int = 0  # the most in an input of one
    without_grad: int = 0
    optimizer: int = 0
    last_optimizer: int = 0
    ended: bool = False
    is_complete: bool = False  # it is a whole lap, or gave as many batches as the loader's length
    lead: int = 0  # batches up to the first backward pass
    failures: int = 0  # batches that were asked for and never delivered


@dataclass
class Order:
    id: str
    indices: list[int]


@dataclass
class Coverage:
    id: str
    bits: str  # from early probes: one for each index, lowest first, in zlib and Base64


@dataclass
class Tally:
    id: str
    indices: Sketch
    stored: Sketch | None  # each key is a store and an index into it


@dataclass
class Position:
    id: str  # of the pass
    loader: str
    batches: int
    earlier_batches: int  # in earlier laps
    ended: bool
    head: list[int]  # the first indices of its iterator
    indices: Sketch
    ahead: int = 0  # of those batches, how many had no backward pass
    is_resumed: bool = False  # so it may not have begun at the start of its epoch


@dataclass
class Checkpoint:
    marks: list[int]  # a checksum of each file
    counters: dict[str, int]  # its whole numbers with names like "step"
    positions: list[Position]
    at: float
    run: int


@dataclass
class Restore:
    id: str  # its number in the process
    marks: list[int]
    counters: dict[str, int]
    stack: list[Line]
    at: float
    goes_on: bool  # an optimizer's state was restored, or a counter went on from its saved value


@dataclass
class Restart:
    id: str  # of the first pass that was trained on after a restore
    restore: int
    indices: list[int]  # from the first batch that was trained on


@dataclass
class Lockstep:
    syncs: int  # the steps begun in which gradients are averaged
    loader: str
    batches: int
    ended: bool
    in_pass: int = 0  # those of the batches that the latest pass gave


@dataclass
class Targets:
    id: str
    rows: int
    masked: int  # rows with no target
    causal: int  # rows whose targets are their own tokens
    ends: int  # rows whose targets stop just short of a real token that is also the padding


@dataclass
class Copies:
    id: str
    worker: int
    store: str
    held: int  # an estimate of the bytes in the dataset's Python objects
    copied: int  # the bytes of private memory that the worker has gained


@dataclass
class Stale:
    id: str
    cause: str  # who read ahead
    updates: dict[str, int]  # for each module, between the making of a batch and its use


@dataclass
class Reader:
    id: str
    worker: int | None
    size: int | None
    settings: dict[str, int]
    stores: bool  # the dataset has a list or an array with an entry for each index
    knows_ranks: bool = False  # the user's stream asked for the world size


@dataclass
class Draw:
    generator: str
    owner: str  # "global", "transform" or "dataset"
    before: int
    after: int
    continued: bool  # it is known not to have been seeded in between


@dataclass
class Batch:
    id: str
    worker: int | None
    number: int
    indices: list[int]
    samples: list[int] = field(default_factory=list)
    draws: list[Draw] | None = None  # None if the fetch was not examined
    growth: dict[str, int] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    device: str | None = None
    sample_device: str | None = None
    arrays: bool = False  # its first sample holds one
    refilled: bool = False  # one object is refilled and returned for every sample


@dataclass
class Change:
    id: str
    worker: int | None
    store: str
    index: int
    before: int
    after: int
    loads: bool  # the entry gained an array or an object


@dataclass
class End:
    id: str
    worker: int | None
    samples: int
    contents: Sketch | None = None  # if not all were listed


@dataclass
class Fetch:
    models: list[str]
    growth: dict[str, int]


@dataclass
class Lookahead:
    id: str
    stack: list[Line]
    code: list[Line]
    updates: dict[str, int]
    replays: bool
    fetches: list[Fetch]


@dataclass
class EarlyEnd:
    what: str  # "epoch", "stream" or "run"
    stack: list[Line]
    epoch: int
    done: int
    available: int


EVENTS: dict[str, type] = {
    "process": Process,
    "fault": Fault,
    "activity": Activity,
    "replicas": Replicas,
    "loader": Loader,
    "crowd": Crowd,
    "totals": Totals,
    "failure": Failure,
    "pass": Pass,
    "shares": Shares,
    "use": Use,
    "order": Order,
    "coverage": Coverage,
    "tally": Tally,
    "checkpoint": Checkpoint,
    "restore": Restore,
    "restart": Restart,
    "lockstep": Lockstep,
    "targets": Targets,
    "copies": Copies,
    "stale": Stale,
    "reader": Reader,
    "batch": Batch,
    "change": Change,
    "end": End,
    "lookahead": Lookahead,
    "early_end": EarlyEnd,
}
