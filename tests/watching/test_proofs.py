"""Each runtime check catches its rule's proof, where `check` does, and not the fixed program."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from dplint.cli import main
from dplint.settings.registry import installed_rules

EXAMPLES = Path(__file__).parents[2] / "examples"
EVIDENCE = {
    "DPL101": "The first 64 samples left the dataset on the `meta` device",
    "DPL102": "Worker 0 returned a batch on the `meta` device",
    "DPL201": "64 indices gave 16",
    "DPL202": "Workers 0, 1, 2 and 3 produced the same 64 samples",
    "DPL204": "`dataset.epoch` had changed by epoch 2",
    "DPL205": "changed its entry in `dataset.images`",
    "DPL206": "after 8 of 64 samples",
    "DPL208": "by reading `dataset.boxes`",
    "DPL301": "from `dataset.transform.rng`, in every epoch",
    "DPL302": "from the global `numpy.random` generator",
    "DPL303": "46 of 64 samples in an epoch were distinct",
    "DPL401": "trained on the same 64 samples, in the same order",
    "DPL402": "Epochs 1 and 2 began with the same 16 indices",
    "DPL403": "the epoch covered 46 of 64",
    "DPL404": "this rank saw 100 of 1600",
    "DPL501": "Epoch 2 ended after 3 of its loader's 6 batches",
    "DPL502": "used 1 optimizer step later, since Lightning read ahead",
    "DPL606": "64 of the first 64 samples end in a token that is also the padding",
    "DPL701": "The same 16 of 64 samples were left out in each of 2 whole epochs",
    "DPL702": "64 samples in an epoch, of which 44 were distinct",
    "DPL703": "All 3 training epochs had the same shuffled order",
    "DPL704": "12 of 16 evaluation samples were trained on",
    "DPL705": "saved after 8 batches, and the resumed job trained on 8 of them again",
    "DPL706": "2 ranks evaluated 10 samples of a set of 9",
    "DPL707": "Rank 1 ran out of data after 4 batches, while rank 0 went on to batch 5",
    "DPL708": "16 of 16 evaluation samples changed",
}


def dplint(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def place(finding):
    return [finding[key] for key in ("code", "filename", "location", "end_location")]


@pytest.mark.parametrize("code", [code for code, rule in installed_rules().items() if rule.watched])
def test_the_finding_comes_and_goes_with_the_harm(watch, project, code):
    rule, script = installed_rules()[code], project / "job.py"
    name = f"{rule.name.replace('-', '_')}.py"
    text = (EXAMPLES / "bugs" / name).read_text()
    [(before, after)] = re.findall(r"(?m)^Prints: (.+)\nOnce fixed: (.+)$", text)
    ranks = 2 if "torchrun" in text else 1

    script.write_text(text)
    watched = watch(script, ranks=ranks)
    assert before in watched.output
    [seen] = watched.findings(*["--extend-select", code] * rule.only_advice)
    assert EVIDENCE[code] in seen["message"]
    if rule.triggers:
        checked = json.loads(dplint("check", "--output-format=json").stdout)
        assert place(seen) in [*map(place, checked)]

    corrected = EXAMPLES / "corrected" / name
    if rule.fix and not corrected.exists():
        assert dplint("fix", "--unsafe-fixes").exit_code == 0
    else:
        script.write_text(corrected.read_text())
    watched = watch(script, ranks=ranks)
    assert after in watched.output
    assert watched.sightings(advice=rule.only_advice) == []
