"""The advice follows the job's framework, and a job that follows it gets no finding."""

import re
from importlib.util import find_spec

import pytest

from dplint.rule import Severity
from dplint.settings.registry import installed_rules
from dplint.watching.observations import Observations

PREPARE = "Read the loader that `accelerator.prepare(loader)` returns"
ADVICE = {
    ("accelerate_left_out", 2): {
        "DPL401": PREPARE,
        "DPL202": f"{PREPARE}, and split the stream by worker only",
    },
    ("accelerate_own_sampler", 2): {"DPL402": f"in place of the sampler, and r{PREPARE[1:]}"},
    ("accelerate_stream", 2): {"DPL202": "by worker only, since Accelerate splits it by rank"},
    ("accelerate_rollouts", 1): {"DPL502": "Leave the loader out of `prepare`"},
    ("fabric_left_out", 2): {"DPL401": "`fabric.setup_dataloaders(loader)`"},
    ("lightning_without_sampler", 2): {"DPL401": "Trainer's `use_distributed_sampler` on"},
    ("lightning_hidden_sampler", 1): {"DPL402": "in `on_train_epoch_start`"},
    ("lightning_rollouts", 1): {"DPL502": "`limit_train_batches`"},
    ("side_loader_under_lightning", 1): {"DPL402": "on every rank before each pass"},
    ("ignite_without_sampler", 2): {"DPL401": "`set_epoch` in a handler for `Events.EPOCH_ST"},
    ("hugging_face_trainer", 1): {
        "DPL202": "by worker only, since the Trainer splits it by rank",
        "DPL301": "when a worker first uses it",
        "DPL402": "return `self.accelerator.prepare(loader)`",
        "DPL502": "Have `get_train_dataloader` return a `DataLoader` that is not prepared",
    },
}


@pytest.fixture
def run(watch, project):
    def job(name, ranks, *, mended):
        script = project / "job.py"
        script.write_text(f"import advice\nadvice.{name}({mended})\n")
        return watch(script, ranks=ranks)

    return job


def remedies(watched):
    seen = Observations(watched.job)
    found = ((rule.code, each) for rule in installed_rules().values() for each in rule.watch(seen))
    return {(code, each.remedy) for code, each in found if each.severity is not Severity.ADVICE}


@pytest.mark.parametrize(("name", "ranks"), ADVICE)
def test_following_the_advice_ends_the_findings(run, name, ranks):
    if name == "hugging_face_trainer" and not find_spec("transformers"):
        pytest.skip("transformers is not installed")
    wanted, given = ADVICE[name, ranks], remedies(run(name, ranks, mended=False))
    assert {code for code, _ in given} == set(wanted)
    assert [(code, remedy) for code, remedy in given if wanted[code] not in remedy] == []
    mended = run(name, ranks, mended=True)
    assert mended.sightings() == []
    assert any(loader.totals.batches for loader in mended.job.loaders)


def test_the_job_shows_a_framework_that_the_code_hides(watch, project):
    script = project / "train.py"
    script.write_text(
        "import importlib, torch\n"
        "class Lines(torch.utils.data.IterableDataset):\n"
        "    def __iter__(self):\n"
        "        yield from self.rows\n"
        "Lines.rows = torch.rand(32, 4)\n"
        "loader = torch.utils.data.DataLoader(Lines(), 4, num_workers=2)\n"
        "runner = importlib.import_module('accel' + 'erate').Accelerator(cpu=True)\n"
        "list(getattr(runner, 'prepare')(loader))\n"
    )
    watched = watch(script)
    [found] = watched.findings()
    assert found["location"]["row"] == 2  # the place that `check` gives it
    assert "since Accelerate splits it by rank" in found["message"]

    for events in watched.events.rglob("*.jsonl"):
        events.write_text(re.sub(r',"framework":"\w+"', "", events.read_text()))
    [(_, remedy)] = remedies(watched)
    assert "Under Accelerate or the Hugging Face Trainer, split it by worker only" in remedy
