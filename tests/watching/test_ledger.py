"""What the ledger counts, also where it has to estimate."""

import json
import shutil
import tracemalloc
from dataclasses import astuple

import pytest

from dplint.errors import SetupError
from dplint.watching import records
from dplint.watching.job import read_job
from dplint.watching.observations import Observations
from dplint.watching.sketches import AtLeast, Estimate, Sketch
from dplint.watching.table import labels
from dplint_runtime._probe import sketch


def counts(watch, job, **options):
    """Batches, and samples delivered, distinct, repeated and missed, by loader and epoch."""
    accounts = watch("ledgers.py", job, **options).job.accounts
    return [[astuple(epoch.counts) for epoch in each.epochs] for each in accounts]


def test_ranks_add_up(watch):
    assert counts(watch, "two_ranks", ranks=2) == [[(8, 32, 31, 1, 0)] * 2]


def test_indices_are_followed_to_the_stored_sample(watch):
    assert counts(watch, "stored_twice") == [[(10, 40, 32, 8, 0)]]


def test_streams_under_the_runtimes_loader(watch):
    watched = watch("ledgers.py", "the_runtimes_stream", ranks=2)
    epochs = [epoch for each in watched.job.accounts for epoch in each.epochs]
    assert [(astuple(each.counts), each.is_whole) for each in epochs] == [
        ((32, 64, 64, 0, None), True)
    ] * 4
    assert watched.sightings() == []


def test_a_kept_iterator_has_epochs(watch):
    assert counts(watch, "laps") == [[(8, 32, 32, 0, 0)] * 2 + [(8, 32, 32, 0, None)]]


def test_what_is_not_exact_says_so(watch):
    accounts = watch("ledgers.py", "long_ones").job.accounts
    indexed, whole, cut = (each.epochs[0].counts for each in accounts)
    assert (type(indexed.delivered), indexed.delivered) == (int, 400_000)
    assert (type(indexed.distinct), type(indexed.missed)) == (Estimate, Estimate)
    assert (indexed.distinct, indexed.missed) == pytest.approx((300_000, 100_000), rel=0.001)
    assert f"{indexed.distinct:,}".startswith("about ")
    assert astuple(whole) == (30, 3000, 2000, 1000, None)
    assert (type(cut.distinct), f"{cut.distinct:,}") == (AtLeast, "1,100+")


def test_a_stream_that_is_slow_to_count_keeps_its_true_length(watch):
    [[(_, delivered, distinct, _, _)]] = counts(watch, "a_stream_that_is_slow_to_count")
    assert (delivered, f"{distinct:,}") == (2400, "2,200+")


def test_sketches_stay_small_and_can_be_compared():
    room = sketch.room_for_one_of(64)
    one, other = sketch.Sketch(room), sketch.Sketch(4 * room)
    tracemalloc.start()
    for start in range(0, 200_000, 1000):
        one.add(list(range(start, start + 1000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    other.add(list(range(150_000, 400_000)))
    assert peak < 2**20
    assert len(json.dumps(one.packed())) < 4096
    mine, theirs = (Sketch.unpacked(records.Sketch(**each.packed())) for each in (one, other))
    assert mine.level > theirs.level > 0
    assert mine.distinct == 200_000
    assert mine.common(theirs) == pytest.approx(50_000, rel=0.02)
    assert Sketch.sum([mine, theirs]).distinct == pytest.approx(400_000, rel=0.02)


def test_keys_of_any_size_and_number_fit():
    counted = sketch.Sketch(8)
    counted.add([2**70, -5])
    assert Sketch.unpacked(records.Sketch(**counted.packed())).distinct == 2
    counted.add([0] * 100)
    assert Sketch.unpacked(records.Sketch(**counted.packed())).counts.total() <= 8


@pytest.mark.parametrize("data", ["?", "AAAA", "eJyLjgUAARUAuQ=="])
def test_a_damaged_sketch_is_refused(data):
    with pytest.raises(SetupError, match="damaged"):
        Sketch.unpacked(records.Sketch(1, 0, data))


def test_the_bitmaps_of_early_probes_are_read():
    bits = Sketch.of_bits("eJz7zwwAAgMBAw==", [0, 1, 1])  # the bytes 255 and 3
    assert (bits.distinct, sorted(bits.counts)) == (10, list(range(10)))


def test_uneven_ranks_are_reported_after_a_kill(watch):
    [(code, message)] = watch("ledgers.py", "killed_while_it_hangs", ranks=2).sightings()
    assert (code, message[:42]) == ("DPL707", "Rank 0 ran out of data after 4 batches, wh")


def test_a_checkpoint_is_known_again_in_a_later_run(watch, project):
    first = watch("ledgers.py", "first_run")
    (project / "later.py").write_text(
        "import os\nfrom resumes import resume, seeded\n"
        f"os.chdir({str(first.events.parent)!r})\nresume(seeded())\n"
    )
    later = watch(project / "later.py")
    assert later.sightings() == []
    for name, run in {"first": first, "later": later}.items():
        shutil.copytree(run.events, project / "runs" / name)
    job = read_job(project / "runs" / "later", beside=project / "runs")
    assert len(job.loaders) == len(Observations(job).lost_places()) == 1
    shutil.copytree(first.events, later.events / "earlier")
    assert [code for code, _ in later.sightings()] == ["DPL705"]


def test_a_finding_under_the_trainer_lies_in_the_users_transform(watch):
    watched = watch("ledgers.py", "transform_under_the_trainer")
    assert "def on_the_meta_device" in watched.report().stderr.split(":::")[0]


def test_no_two_loaders_have_one_label(watch):
    first, second = labels(watch("ledgers.py", "loaders_of_one_line").job)
    assert (first[-3:], second[-3:], first[:-3]) == (" #1", " #2", second[:-3])
