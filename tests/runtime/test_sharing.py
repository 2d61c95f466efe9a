"""In real groups, each sample arrives once or the loader raises. A group runs every case."""

import random

import pytest
from rt_data import flat, indices
from rt_sharing_job import LENGTH, REFUSED

pytestmark = pytest.mark.xdist_group("sharing")  # One process runs the shared jobs.


@pytest.fixture(scope="module", params=[1, 2, 3])
def ranks(request, run_group, tmp_path_factory):
    return run_group("rt_sharing_job:run", request.param, "fork", tmp_path_factory.mktemp("group"))


def each(ranks, case):
    return [found[case] for found in ranks]


def number_in(sample):
    return int(sample[0] if isinstance(sample, list) else getattr(sample, "number", sample))


def test_each_sample_arrives_once_whatever_the_input_the_workers_and_the_peeks(ranks):
    for results in zip(*each(ranks, "property"), strict=True):
        drawn = results[0][0]
        epochs = list(zip(*(epochs for _, epochs in results), strict=True))
        for per_rank in epochs:
            if drawn[0] in REFUSED and len(ranks) > 1:
                assert all("set `shards_itself = True`" in str(got) for got in per_rank), drawn
            else:
                assert not any(isinstance(got, str) for got in per_rank), drawn
                assert sorted(flat(indices(flat(per_rank)))) == list(range(LENGTH)), drawn
        if drawn[0] in ("shuffled", "sampler", "stream", "webdataset", "data pipe"):
            assert indices(flat(epochs[0])) != indices(flat(epochs[1])), drawn


@pytest.mark.parametrize(
    "kind", ["stateful", "datasets", "datasets by node", "datasets by example", "webdataset"]
)
def test_rank_zeros_state_resumes_every_ranks_stream(ranks, kind):
    for rest, resumed in each(ranks, kind):
        assert resumed == rest != []


def test_no_rank_reads_more_than_one_skipped_sample_for_each_worker(ranks):
    assert each(ranks, "read again") == [2] * len(ranks)


def test_a_pass_that_one_rank_makes_alone_at_the_same_line_is_taken_back(ranks):
    seen, said = zip(*each(ranks, "same site"), strict=True)
    assert sorted(flat(seen)) == list(range(LENGTH))
    assert ["only rank 0's share" in message for message in flat(said)] == [True] * (len(ranks) > 1)


def test_a_peek_is_harmless_if_the_stream_begins_anew(ranks):
    for results in zip(*each(ranks, "peek at a stream that begins anew"), strict=True):
        seen, said = map(flat, zip(*results, strict=True))
        assert (sorted(seen), said) == (list(range(LENGTH)), [])


def test_a_peek_through_lasting_workers_costs_what_it_does_without_them(ranks):
    for rank in ranks:
        assert rank["peek through lasting workers"] == rank["peek at a stream that keeps its place"]


def test_rank_zeros_state_takes_every_ranks_stream_into_the_next_epoch(ranks):
    for whole, resumed in flat(each(ranks, "between epochs")):
        assert resumed == whole


def test_a_collate_function_may_pack_or_filter(ranks):
    assert all(isinstance(got, list) for got in flat(each(ranks, "collate shrinks alike")))
    assert sorted(flat(each(ranks, "collate packs"))) == list(range(LENGTH))
    assert sorted(flat(each(ranks, "collate filters"))) == [n for n in range(LENGTH) if n % 12 >= 6]


def test_ranks_may_read_in_loops_of_their_own(ranks):
    for epoch in zip(*each(ranks, "own loops"), strict=True):
        assert sorted(flat(epoch)) == list(range(LENGTH))


def test_a_stream_may_be_read_on_another_thread(ranks):
    assert sorted(flat(each(ranks, "in background"))) == list(range(LENGTH))


@pytest.mark.parametrize(
    ("case", "cause", "on"),
    [
        ("other epochs", "same value on every rank", any),
        ("drift at other sites", "same value on every rank", any),
        ("by hand at other sites", "different items on different ranks", any),
        ("own lengths", "must be given the whole dataset", any),
        ("late difference", "different items on different ranks", any),
        ("other shuffles", "same seed on every rank", any),
        ("unequal parts", "also need even_batches=False", any),
        ("shuffled apart", "same items in different orders", any),
        ("split by worker_init_fn", "different items on different ranks", all),
        ("by hand after messages", "different items on different ranks", any),
        ("scales by rank", "set `shards_itself = False`", any),
        ("split in workers", "other samples here than on rank 0", any),
        ("own loops after a peek", "a pass more", any),
        ("own loops after a pass", "a pass more", any),
        ("sampler drift", "same value on every rank", any),
        ("not by rank", "once for each rank", any),
        ("peek at a stream that keeps its place", "Peek at a copy", all),
        ("peek through lasting workers", "Peek at a copy", all),
        ("collate strides", "collate_fn keeps another part", any),
        ("collate sorts first", "collate_fn keeps another part", any),
        ("collate takes a block", "collate_fn keeps another part", any),
        ("one tar", "1 shards for", all),
        ("one item", "some rank no batch at all", all),
        ("uneven", "left out of the epoch", any),
    ],
)
def test_what_would_lose_samples_names_its_cause(ranks, case, cause, on):
    assert on(cause in str(result) for result in each(ranks, case)) == (len(ranks) > 1)


def test_a_dataset_that_is_already_split_is_not_split_again(ranks):
    for kind in ranks[0]["split"]:
        first, *others = (found[kind] for found in each(ranks, "split"))
        assert all("set `shards_itself = True`" in str(result) for result in others), kind
        assert others or len(first) == LENGTH, kind


def test_unseeded_synthetic_data_is_shared_out_with_a_warning(ranks):
    for rank, found in enumerate(each(ranks, "synthetic")):
        for samples, messages in found:
            assert len(samples) == LENGTH // len(ranks)
            assert ("other random numbers" in str(messages)) == (rank > 0)


def test_a_peek_after_unequal_messages_is_taken_back_or_refused(ranks):
    plain, peeked = zip(*each(ranks, "after messages"), strict=True)
    assert sorted(flat(plain)) == list(range(LENGTH))
    if len(ranks) > 2:
        assert any("same value on every rank" in str(result) for result in peeked)
    else:
        assert sorted(flat(peeked)) == list(range(LENGTH))


def test_a_whole_dataset_is_neither_refused_nor_touched_for_what_else_it_holds(ranks):
    for kind in ranks[0]["whole"]:
        samples, messages = zip(*(found[kind] for found in each(ranks, "whole")), strict=True)
        assert flat(messages) == [], kind
        numbers = list(map(number_in, flat(samples)))
        assert sorted(numbers) == list(range(LENGTH)), kind
    for rank, found in enumerate(each(ranks, "whole")):
        for kind in ("own generator", "generator in a closure"):
            own = random.Random(rank)
            assert all(sample[1] == own.random() for sample in found[kind][0])


def test_comparing_samples_leaves_no_trace_and_refuses_no_dataset_for_its_state(ranks):
    for found in ranks:
        for kind, (loads, messages) in found["traces"].items():
            assert loads == LENGTH // len(ranks), kind
            is_undecided = (
                kind == "shared counter" and len(ranks) > 1
            )  # the fork cannot write to it
            if kind in ("cursor", "shared counter"):
                assert ("cannot be compared" in str(messages)) == is_undecided, kind
        assert list(map(len, found["cache, twice"])) == [LENGTH // len(ranks)] * 2


def test_a_whole_stream_whose_items_differ_in_part_is_shared_out(ranks):
    for kind, even in ranks[0]["whole streams"]:
        results = [found[kind, even] for found in each(ranks, "whole streams")]
        samples, messages = map(flat, zip(*results, strict=True))
        assert len(samples) == LENGTH, kind
        assert ("differ between" in str(messages)) == (len(ranks) > 1 and kind != "vouched for")
        if kind != "synthetic":
            assert sorted(int(sample[0]) for sample in samples) == list(range(LENGTH)), kind


def test_a_split_stream_is_refused_although_a_part_of_its_items_agrees(ranks):
    for found in each(ranks, "split streams"):
        for kind, (result, _) in found.items():
            assert ("different items on different ranks" in str(result)) == (len(ranks) > 1), kind


def test_a_stream_that_a_shorter_share_cuts_off_begins_anew_in_the_next_epoch(ranks):
    for epochs in flat(each(ranks, "cut short")):
        assert epochs == [list(range(5))] * 3


def test_an_error_that_one_rank_catches_does_not_end_the_pass(ranks):
    assert sorted(flat(each(ranks, "error on one rank"))) == list(range(LENGTH))


def test_a_ranks_own_stream_that_cannot_be_replayed_is_reported(ranks):
    reported = ["begins with another item" in str(said) for said in each(ranks, "not replayable")]
    assert reported == [True] + [False] * (len(ranks) - 1)


def test_an_epoch_that_the_first_release_split_twice_begins_again(ranks):
    if len(ranks) == 1:
        pytest.skip("one rank splits nothing")
    messages, seen = zip(*each(ranks, "split twice before"), strict=True)
    assert all("begins again" in str(message) for message in messages)
    assert sorted(flat(seen)) == list(range(LENGTH))
