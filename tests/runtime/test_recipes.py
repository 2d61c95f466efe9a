"""The recipes for the Hugging Face Trainer and Accelerate, on two ranks that are killed."""

import pytest
from rt_data import flat, indices
from rt_launch import SUPPORT, results


@pytest.fixture(scope="module")
def folder(run_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    run_job(SUPPORT / "rt_recipe_job.py", folder)
    return folder


@pytest.mark.parametrize("kind", ["map", "stream"])
@pytest.mark.parametrize("recipe", ["with_trainer", "with_accelerate"])
def test_a_killed_run_ends_as_one_that_was_not(folder, recipe, kind):
    runs = folder / f"{recipe}-{kind}"
    whole, resumed = results(runs / "whole", 2), results(runs / "resumed", 2)
    for start in range(0, 24, 6):
        epoch = flat(found["seen"][start : start + 6] for found in whole)
        assert sorted(flat(indices(epoch))) == list(range(24))
    for before, after in zip(whole, resumed, strict=True):
        assert after["seen"] == before["seen"][10:]
        assert after["weights"] == before["weights"]


def test_accelerate_does_not_split_it_again(folder):
    ranks = results(folder / "with_accelerate-map" / "whole", 2)
    assert sorted(flat(found["prepared"] for found in ranks)) == list(range(24))
