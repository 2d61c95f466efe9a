"""auto_dataloader in real process groups. Each group is started once and runs every case."""

from itertools import islice, zip_longest

import pytest
import torch
from rt_data import DeclaredShard, flat, indices, rows, seed_all
from rt_loader_job import GLOBAL_BATCH, KINDS, LENGTH, resumable

from dplint_runtime import auto_dataloader

pytestmark = pytest.mark.xdist_group("loader_distributed")  # One process runs the shared jobs.

GROUPS = [
    pytest.param((size, method), marks=[pytest.mark.slow] * (method == "spawn" and size != 2))
    for method in ("fork", "spawn")
    for size in (1, 2, 3)
]


class Group:
    def __init__(self, size, method, ranks):
        self.size, self.method, self.ranks = size, method, ranks

    def __getitem__(self, case):
        return [found[case] for found in self.ranks]


def in_shared_order(per_rank, whole_batches=False):
    """Undo the dealing: the samples as one process would have seen them."""
    hands = per_rank if whole_batches else [flat(batches) for batches in per_rank]
    dealt = [item for turn in zip_longest(*hands) for item in turn if item is not None]
    return flat(dealt) if whole_batches else dealt


def all_indices(per_rank):
    return sorted(flat(indices(flat(per_rank))))


@pytest.fixture(scope="module")
def alone():
    """Three epochs of each kind in one process without workers, and a state inside the second."""
    found = {}
    for kind in KINDS:
        loader = resumable(kind, seed=7)
        epochs = [rows(loader) for _ in range(3)]
        loader.set_epoch(1)
        taken = 6 if kind == "batch sampler" else 2
        list(islice(loader, taken))
        found[kind] = {"epochs": epochs, "state": loader.state_dict(), "rest": epochs[1][taken:]}
    return found


@pytest.fixture(scope="module", params=GROUPS, ids=lambda group: "{}-{}".format(*group))
def group(request, run_group, alone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("group")
    torch.save({kind: alone[kind]["state"] for kind in KINDS}, folder / "states.pt")
    return Group(*request.param, run_group("rt_loader_job:run", *request.param, folder))


def test_batch_size_and_workers_are_divided_as_ignite_does(group):
    assert group["ours"] == group["ignite"]
    assert group["ours"][0][5] == (6 // group.size, 6 // group.size)


def test_a_batch_that_does_not_divide_warns_with_the_real_size(group):
    for _, messages in group["eight"]:
        if group.size == 3:
            assert len(messages) == 1
            assert "global batch size is 6" in messages[0]
        else:
            assert messages == []


def test_scale_false_keeps_both_per_process(group):
    assert group["unscaled"] == [((8, 4), [])] * group.size


def test_without_shuffle_the_order_is_sequential_at_every_size(group):
    per_rank = [batches for _, batches in group["ordered"]]
    assert [row[0] for row in in_shared_order(per_rank)] == list(range(12))


def test_ranks_are_padded_to_equal_batches(group):
    for case, length in (("padded", 13), ("tiny", 1)):
        lengths, per_rank = zip(*group[case], strict=True)
        assert len({tuple(map(len, batches)) for batches in per_rank}) == 1
        assert lengths == tuple(map(len, per_rank))
        seen = all_indices(per_rank)
        assert set(seen) == set(range(length))
        assert len(seen) < length + group.size


def test_drop_last_drops_the_same_samples_at_every_size(group):
    lengths, per_rank = zip(*group["dropped"], strict=True)
    assert set(lengths) == {2}
    assert all_indices(per_rank) == list(range(12))


def test_uneven_batches_give_every_sample_once(group):
    cases = [*enumerate(zip(*group["exact"], strict=True), 1), (13, group["exact buckets"])]
    for length, per_rank in cases:
        assert all(count == len(batches) for count, batches in per_rank)
        assert all_indices([batches for _, batches in per_rank]) == list(range(length))
    assert all_indices(group["stream, all"]) == list(range(13))


def test_batch_size_none(group):
    assert all_indices([samples for _, samples in group["unbatched"]]) == list(range(12))


def test_a_batch_sampler_is_padded_with_whole_batches(group):
    lengths, per_rank = zip(*group["padded buckets"], strict=True)
    assert set(lengths) == set(map(len, per_rank)) == {-(-7 // group.size)}
    assert set(all_indices(per_rank)) == set(range(13))


def test_a_loader_built_before_the_group_is_sharded_with_rank_zeros_seed(group):
    seed_all(0)
    expected = flat(rows(resumable("shuffled")))
    assert {early[:2] for early in group["early"]} == {(6, GLOBAL_BATCH // group.size)}
    assert in_shared_order([early[2] for early in group["early"]]) == expected


def test_ranks_that_disagree_are_told(group):
    per_rank, messages = zip(*group["own seeds"], strict=True)
    assert all_indices(per_rank) == list(range(12))
    assert ("`seed` differs" in str(messages)) == (group.size > 1)
    assert ("length differs" in str(group["own lengths"])) == (group.size > 1)


def test_rank_zero_may_build_and_read_a_loader_alone(group):
    assert all_indices([group.ranks[0]["alone"]]) == list(range(0, 12, group.size))


def test_ranks_that_build_at_different_times_and_places_share_one_order(group):
    assert all_indices(group["rank 0 first"]) == list(range(24))
    for per_rank in zip(*group["after a look"], strict=True):
        assert all_indices(per_rank) == list(range(30))


def test_a_loader_that_rank_zero_never_builds_says_so(group):
    for error in group["without rank 0"][1:]:
        assert "waiting for rank 0 to build this auto_dataloader" in error


def test_rank_zero_keeps_the_store_up_until_the_others_have_its_seed(run_group, tmp_path):
    ranks = run_group("rt_loader_job:over_before_the_others_begin", 2, "fork", tmp_path)
    assert all_indices(ranks) == list(range(12))


def test_a_distributed_sampler_that_pads_an_evaluation_warns(group):
    for _, messages in group["padded anyway"]:
        assert ("exactly once" in str(messages)) == (group.size > 1)


def test_a_distributed_sampler_is_used_as_is_and_moves_on(group):
    for is_same_object, epochs in group["as is"]:
        assert is_same_object
        assert [flat(indices(batches)) for batches, _ in epochs] == [want for _, want in epochs]


def test_a_sharded_batch_sampler_is_not_sharded_again(group):
    for batches, expected in group["nested"]:
        assert indices(batches) == expected


def test_a_sampler_with_the_wrong_rank_or_size_warns(group):
    for length, messages in group["wrong"]:
        assert length == 3
        assert ["rank=4" in messages[0], "num_replicas=5" in messages[1]] == [True, True]


def test_the_callers_generators_do_not_move(group):
    assert group["generators unmoved"] == [(True, True)] * group.size


def test_uneven_streams_end_together(group):
    assert [(length, len(batches)) for length, batches in group["uneven"]] == [(2, 2)] * group.size
    assert [len(batches) for batches in group["uneven, all"]] == [2, 3, 4][: group.size]


def test_a_sized_stream_reports_its_true_length_and_repeats_nothing(group):
    for length, per_rank in enumerate(zip(*group["sized"], strict=True), 6):
        assert len({count for count, _ in per_rank} | {len(got) for _, got in per_rank}) == 1
        seen = all_indices([batches for _, batches in per_rank])
        assert len(set(seen)) == len(seen) > length - group.size


def test_a_stream_is_never_sharded_twice(group):
    assert all_indices([batches for batches, _ in group["declared"]]) == list(range(12))
    assert all(messages == [] for _, messages in group["declared"])
    assert all_indices(group["sharded"]) == list(range(12))
    for per_rank in zip(*group["worker streams"], strict=True):
        assert all_indices(per_rank) == list(range(25))
        assert len({row[1] for row in flat(flat(per_rank))}) == 25


def test_an_undeclared_split_by_rank_is_refused(group):
    for result, _ in group["undeclared"]:
        assert ("set `shards_itself = True`" in str(result)) == (group.size > 1)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_and_augmentation_are_those_of_one_process(group, alone, kind):
    for epoch in range(2):
        per_rank = [found["epochs"][epoch] for found in group[kind]]
        assert all_indices(per_rank) == list(range(LENGTH))
        got = in_shared_order(per_rank, kind == "batch sampler")
        assert got == flat(alone[kind]["epochs"][epoch])


@pytest.mark.parametrize("kind", KINDS)
def test_the_group_resumes_one_processs_state(group, alone, kind):
    per_rank = [found["rest"] for found in group[kind]]
    assert in_shared_order(per_rank, kind == "batch sampler") == flat(alone[kind]["rest"])


@pytest.mark.parametrize("kind", KINDS)
def test_one_process_resumes_the_groups_state(group, alone, kind):
    states = [found["state"] for found in group[kind]]
    assert states == [states[0]] * group.size
    loader = resumable(kind)
    loader.load_state_dict(states[0])
    taken = 2 * group.size if kind == "batch sampler" else 2
    assert rows(loader) == alone[kind]["epochs"][2][taken:]


def test_a_stream_that_shards_itself_resumes_only_in_a_like_job(group):
    for whole, rest, _ in group["own stream"]:
        assert rest == whole[2:]
    if group.size > 1:
        loader = auto_dataloader(DeclaredShard(LENGTH), batch_size=GLOBAL_BATCH)
        with pytest.raises(ValueError, match=f"saved mid-epoch with world size {group.size}"):
            loader.load_state_dict(group["own stream"][0][2])


def test_shard_splits_by_rank_and_worker_under_a_plain_loader(group):
    assert all_indices(group["plain shard"]) == list(range(13))
    assert sorted(flat(group["early shard"])) == list(range(11))


def test_repeat_moves_a_distributed_sampler_on(group):
    each = 12 // group.size
    first, second = ([items[start:][:each] for items in group["repeat"]] for start in (0, each))
    assert sorted(flat(first)) == sorted(flat(second)) == list(range(12))
    assert first != second


@pytest.mark.parametrize("runner", ["on_another_backend", "under_ignite"])
def test_jobs_without_a_default_gloo_group(runner, run_group, tmp_path):
    ranks = run_group(f"rt_loader_job:{runner}", 2, "fork", tmp_path)
    assert all_indices([found["shuffled"] for found in ranks]) == list(range(12))
    assert [len(found["uneven"]) for found in ranks] == [3, 3]
