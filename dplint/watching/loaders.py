"""A loader in a job that ran: its passes, and who read for each."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from dplint.libraries.drivers import ACCELERATES_SAMPLER, RECORDED_AS, Framework
from dplint.watching import records
from dplint.watching.events import Log
from dplint.watching.records import Line
from dplint.watching.sketches import Estimate, Sketch
from dplint.watching.where import Where

_PEEK = 2  # batches


class Role(enum.Enum):
    TRAINING = enum.auto()
    EVALUATION = enum.auto()
    UNKNOWN = enum.auto()  # the process neither trains nor evaluates


@dataclass(eq=False)
class Reader:
    """A worker during one pass, or the loop's own process if `worker` is None."""

    worker: int | None
    about: records.Reader | None = None
    batches: list[records.Batch] = field(default_factory=list)
    changes: list[records.Change] = field(default_factory=list)
    end: records.End | None = None
    targets: records.Targets | None = None
    copies: records.Copies | None = None

    @cached_property
    def head(self) -> list[records.Batch]:
        """The batches that were recorded with none left out between them."""
        return [batch for number, batch in enumerate(self.batches) if batch.number == number]

    @cached_property
    def examined(self) -> list[records.Batch]:
        return [batch for batch in self.batches if batch.draws is not None]

    @cached_property
    def samples(self) -> list[int]:
        return [sample for batch in self.head for sample in batch.samples]

    @cached_property
    def indices(self) -> list[int]:
        return [index for batch in self.head for index in batch.indices]

    @property
    def samples_by_index(self) -> list[int]:
        """One for each index, which a sampler with replacement can give many times."""
        if len(self.indices) != len(self.samples):
            return self.samples
        return list(dict(zip(self.indices, self.samples, strict=True)).values())

    @cached_property
    def contents(self) -> Sketch | None:
        """All that it read of a stream, if it came to the end and counted that far."""
        if self.end and self.end.contents:
            return Sketch.unpacked(self.end.contents)
        return Sketch.of(self.samples) if self.is_whole else None

    @property
    def is_whole(self) -> bool:
        """Whether it read a stream to the end, and all of that was recorded."""
        return self.end is not None and self.end.samples == len(self.samples)


@dataclass(eq=False)
class Pass:
    about: records.Pass
    use: records.Use
    activities: set[str]
    shares: list[records.Share] = field(default_factory=list)
    order: list[int] = field(default_factory=list)
    bits: str = ""
    tally: records.Tally | None = None
    restart: records.Restart | None = None
    restore: records.Restore | None = None  # what was loaded just before it was trained on
    stale: records.Stale | None = None
    readers: list[Reader] = field(default_factory=list)

    @cached_property
    def size(self) -> int | None:
        sizes = [self.about.size, *(each.about.size for each in self.readers if each.about)]
        return next((size for size in sizes if size is not None), None)

    @cached_property
    def examined(self) -> list[records.Batch]:
        return [batch for reader in self.readers for batch in reader.examined]

    @cached_property
    def distinct_samples(self) -> set[int]:
        return {sample for reader in self.readers for sample in reader.samples}

    @cached_property
    def indices(self) -> Sketch:
        if self.tally and self.tally.indices.total >= len(self.order):
            return Sketch.unpacked(self.tally.indices)
        return Sketch.of_bits(self.bits, self.order) if self.bits else Sketch.of(self.order)

    @cached_property
    def stored(self) -> Sketch:
        """Empty if it is not known which stored samples the indices lead to."""
        selection = self.about.selection
        if (
            selection
            and selection.is_plain
            and selection.stores
            and min(self.order, default=0) >= 0
        ):
            return self.indices.in_store(selection.stores[0])
        return Sketch.unpacked(self.tally.stored) if self.tally and self.tally.stored else Sketch()

    @property
    def is_complete(self) -> bool:
        """Whether the data ended it, also where the loop asked for no batch beyond the last."""
        if self.use.ended or self.use.is_complete:
            return True
        sampling, ranks = self.about.sampling, self.share.ranks if self.share else 1
        is_whole = sampling is not None and sampling.kind == "whole"
        return is_whole and self.use.samples * ranks >= (self.size or math.inf)

    @property
    def is_lap(self) -> bool:
        """Its bounds are the probe's, and need not be the sampler's."""
        return self.about.lap > 0 or bool(
            self.about.sampling and not self.about.sampling.is_sized and not self.use.ended
        )

    @property
    def may_be_resumed(self) -> bool:
        """Weights alone do not say where the data stood."""
        return bool(self.restore and (self.restore.goes_on or self.restore.counters))

    @property
    def view(self) -> int:
        return self.about.selection.view if self.about.selection else 0

    @cached_property
    def listed_batches(self) -> list[records.Batch]:
        """The first that were delivered. Workers take turns, and have made more than that."""
        made = (batch for reader in self.readers for batch in reader.head)
        return sorted(made, key=lambda batch: batch.number)[: self.use.batches]

    @cached_property
    def listed_samples(self) -> list[int]:
        return [sample for batch in self.listed_batches for sample in batch.samples]

    @cached_property
    def contents(self) -> Sketch:
        parts = [reader.contents for reader in self.readers]
        if self.use.ended and parts and all(parts):
            return Sketch.sum(filter(None, parts))
        return Sketch.of(self.listed_samples)

    @property
    def delivered(self) -> int:
        if self.use.samples:
            return self.use.samples
        ends = [reader.end for reader in self.readers]
        if len(self.listed_batches) == self.use.batches:
            return len(self.listed_samples)
        if self.use.ended and ends and all(ends):
            return sum(end.samples for end in ends if end)
        return Estimate(self.use.batches * (self.batch_size or 1))

    @property
    def batch_size(self) -> int | None:
        """As it was set, or else as it came out at first."""
        sizes = (len(batch.indices or batch.samples) for r in self.readers for batch in r.head[:1])
        return self.about.batch_size or max(sizes, default=None)

    @property
    def share(self) -> records.Share | None:
        """That of the outermost sampler that splits the data among ranks."""
        return next((share for share in self.shares if share.ranks > 1), None)

    @property
    def framework(self) -> Framework:
        """Early probes did not record it, but Accelerate shows in what they did."""
        read_ahead = self.stale is not None and self.stale.cause == "Accelerate"
        shows = read_ahead or any(each.sampler == ACCELERATES_SAMPLER for each in self.shares)
        otherwise = Framework.ACCELERATE if shows else Framework.UNKNOWN
        return RECORDED_AS.get(self.about.framework, otherwise)

    @property
    def is_peek(self) -> bool:
        use = self.use
        return use.batches == 0 or (use.batches <= _PEEK and not (use.ended or use.is_complete))

    @property
    def is_shuffled(self) -> bool:
        return self.order != sorted(self.order) and min(self.order) >= 0

    @property
    def is_random(self) -> bool:
        """Whether making its samples moves a random generator."""
        return any(batch.draws for batch in self.examined)

    @property
    def role(self) -> Role:
        use = self.use
        if self.activities & {"trains", "evaluates"}:
            return Role.TRAINING if "trains" in self.activities else Role.EVALUATION
        # The last batch may not have been trained on yet, and an evaluation's last may seem so.
        updates = use.backwards or use.steps
        skipped = use.lead - 1 if self.restart and use.lead else 0  # to reach a saved position
        stream = self.about.stream
        own = (
            use.batches // self.about.ranks - 1 if stream and stream.is_dispatched else use.batches
        )
        has_gradients = 2 * updates >= own - skipped and updates > (use.batches > 2)
        if has_gradients and (use.steps or "step" not in self.activities):
            return Role.TRAINING
        return Role.EVALUATION if self.activities or use.without_grad else Role.UNKNOWN


def count_covered(passes: Iterable[Pass]) -> int:
    """How many indices the passes delivered between them."""
    return Sketch.sum(each.indices for each in passes).distinct


@dataclass(eq=False)
class Loader:
    """A loader in one process. `passes` are those that were recorded, which are the first."""

    about: records.Loader
    totals: records.Totals
    replicas: list[records.Replicas]
    log: Log
    passes: list[Pass] = field(default_factory=list)
    failure: records.Failure | None = None

    @property
    def rank(self) -> int:
        return self.passes[-1].about.rank if self.passes else 0

    @property
    def ranks(self) -> int:
        return self.passes[-1].about.ranks if self.passes else 1

    @property
    def framework(self) -> Framework:
        """Who reads it. A look at a batch before a framework takes it over does not count."""
        named = [each.framework for each in self.passes]
        others = (each for each in named if each is not Framework.PLAIN)
        return next(others, Framework.PLAIN if named else Framework.UNKNOWN)

    @property
    def splitter(self) -> Framework:
        """Who should split it by rank: a framework that got the model can take the loader too."""
        if self.framework in (Framework.PLAIN, Framework.IGNITE):
            for wrapped_by in (RECORDED_AS.get(each.framework) for each in self.replicas):
                if wrapped_by in (Framework.ACCELERATE, Framework.FABRIC, Framework.RAY):
                    return wrapped_by
        return self.framework

    @cached_property
    def epochs(self) -> list[Pass]:
        return [each for each in self.passes if not each.is_peek]

    @cached_property
    def training_epochs(self) -> list[Pass]:
        """Those that are not known to be evaluation."""
        return [each for each in self.epochs if each.role is not Role.EVALUATION]

    def successive_epochs(self) -> Iterator[tuple[Pass, Pass]]:
        """Another optimizer or a restore begins another run, and a warm-up is not an epoch."""
        for first, second in pairwise(self.training_epochs):
            optimizers = {first.use.optimizer, second.use.optimizer} - {0}
            is_whole = first.use.ended or first.use.batches >= second.use.batches
            if len(optimizers) <= 1 and is_whole and second.restart is None:
                yield first, second

    def where(
        self, *, in_dataset: bool, in_sampler: bool = False, raised: Sequence[Line] = ()
    ) -> Where:
        """`in_dataset` says that the cause lies there, and not in how the loader is set up."""
        made = [(line, "the loader is made here") for line in self.about.stack[:1]]
        method = [(self.about.method, "samples are made here")] if self.about.method else []
        read = [(line, "it is read here") for p in self.epochs[:1] for line in p.about.stack[:1]]
        lines = [(line, "it is raised here") for line in raised[:1]]
        samplers = (p.about.sampling.method for p in self.passes[:1] if p.about.sampling)
        if in_sampler:
            lines += ((line, "the indices are chosen here") for line in samplers if line)
        if self.framework is Framework.HF_TRAINER and not (in_dataset or in_sampler):
            lines += method  # the user wrote no line that makes this loader
        lines += method + made if in_dataset else made + read
        code = {line for each in self.passes for line in each.about.code} if in_dataset else set()
        clues = [*self.about.stack, *self.about.ingredients]
        clues += (line for each in self.passes for line in each.about.stack[:1])
        involved = tuple(dict.fromkeys(clues)), tuple(sorted(code))
        return Where(tuple(lines or read), *involved, self.framework, self.about.id)
