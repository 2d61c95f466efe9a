"""`--strict`, the summary file and the page."""

import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from dplint.settings.registry import installed_rules
from dplint.watching.needs import unmet
from dplint.watching.sample_map import strips


@pytest.mark.parametrize(
    ("job", "cause"),
    [("with_a_bug_in_the_probe", "probe failed"), (None, "no DataLoader was seen")],
)
def test_a_job_that_was_not_watched_fails_the_gate(watch, project, job, cause):
    (project / "empty.py").touch()
    watched = watch("manners.py", job) if job else watch(project / "empty.py")
    assert watched.report().exit_code == 0
    result = watched.report("--strict", "--exit-zero", "--html=a.html", "--summary-file=a.json")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert cause in json.loads(Path("a.json").read_text())["warnings"][0]
    assert "not fully checked" in Path("a.html").read_text()


def test_only_a_selected_check_that_could_not_be_made_fails_the_gate(watch, project):
    watched = watch("ledgers.py", "two_ranks", ranks=2)
    for options in ([], ["--select=DPL4,DPL701"], ["--select=DPL6", "--ignore=DPL606"]):
        assert watched.report("--strict", *options).exit_code == 0
    assert watched.report("--select=DPL705").exit_code == 0
    for code, need in {
        "DPL705": "a resume",
        "DPL704": "an evaluation",
        "DPL601": "`dplint",
    }.items():
        result = watched.report("--strict", "--extend-select", code)
        assert result.exit_code == 1
        assert f"{code} could not be checked: it needs {need}" in result.stderr
        assert "passed" not in result.stderr
    for file in watched.events.iterdir():
        if '"rank":1,"ranks":2' in file.read_text():
            file.unlink()
    assert "needs all ranks" in watched.report("--strict", "--select=DPL401").stderr


def test_every_check_that_one_batch_cannot_show_has_its_needs(watch, project):
    (project / "job.py").write_text("import torch\nnext(iter(torch.utils.data.DataLoader([1, 2])))")
    watched = {code for code, rule in installed_rules().items() if rule.watched}
    lacking = dict(unmet(watch(project / "job.py").job, watched))
    assert watched - lacking.keys() == {"DPL101", "DPL102"}


@pytest.mark.parametrize(
    ("job", "ranks", "note"),
    [
        ("many_samples", 1, "DPL704, since there were too many samples to compare"),
        ("many_members", 1, "DPL704, since its dataset joins"),
        ("many_objects", 1, "DPL301, since its dataset holds too many objects"),
        ("many_loaders", 1, "#8 stands for several loaders"),
        ("a_large_subset", 2, "DPL404, since its subset is too large"),
        ("a_stream_that_is_slow_to_count", 1, "DPL702, since counting its whole stream"),
        ("two_ranks", 2, "DPL403, since only its first 1 ranks"),
    ],
)
def test_a_check_that_was_cut_short_is_not_called_passed(watch, monkeypatch, job, ranks, note):
    if job == "two_ranks":
        monkeypatch.setattr("dplint.watching.limits.MOST_RANKS_COMPARED", 1)
    watched = watch("ledgers.py", job, ranks=ranks)
    result = watched.report("--strict", "--html=a.html", "--summary-file=a.json")
    assert result.exit_code == 0, result.stderr
    for text in (result.stderr, Page(Path("a.html").read_text()).text):
        assert note in text
        assert "the job was not fully checked" in text
        assert "passed" not in text
    [listed] = json.loads(Path("a.json").read_text())["cut_short"]
    assert note in listed


def test_a_job_passes_if_no_rule_that_is_on_met_a_limit(watch):
    assert "All checks passed!" in watch("ledgers.py", "few_samples").report().stderr
    ignoring = watch("ledgers.py", "many_samples").report("--ignore=DPL704")
    assert "All checks passed!" in ignoring.stderr


def test_the_summary_file(watch):
    watched = watch("ledgers.py", "two_ranks", ranks=2)
    usual = watched.report("--output-format=json").stderr
    assert watched.report("--output-format=json", "--summary-file=a.json").stderr == usual
    document = json.loads(Path("a.json").read_text())
    [loader] = document["loaders"]
    assert (document["version"], loader["role"], loader["batch_size"]) == (1, "training", 4)
    rank = {"batches": 4, "delivered": 16, "distinct": 16, "repeated": 0, "precision": "exact"}
    assert loader["epochs"][1] == {
        "epoch": 2,
        "complete": True,
        "counted_by": "index",
        "size": 31,
        "missed": 0,
        "batches": 8,
        "delivered": 32,
        "distinct": 31,
        "repeated": 1,
        "precision": "exact",
        "ranks": [{"rank": 0, **rank}, {"rank": 1, **rank}],
    }
    manual = (Path(__file__).parents[2] / "docs" / "run-reports.md").read_text()
    assert [k for k in (*document, *loader, *loader["epochs"][0]) if f"`{k}`" not in manual] == []
    for options in (["--summary-file=absent/a.json"], ["--html=a", "--summary-file=a"]):
        assert watched.report(*options).exit_code == 2


def test_the_map_shows_where_the_faults_are(watch):
    [strip] = strips(watch("ledgers.py", "long_ones").job.accounts[0])
    assert [round(cell.repeated) for cell in strip.cells] == [1] * 64 + [0] * 192
    assert [round(cell.missed) for cell in strip.cells] == [0] * 192 + [1] * 64
    assert not any(cell.missed for cell in strip.cells[:191])


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("in_browser", [False, True])
def test_the_page(watch, project, in_browser):
    browser = shutil.which("chromium")
    if in_browser and not browser:
        pytest.skip("needs chromium")
    watched = watch("ledgers.py", "with_faults_and_markup", ranks=2)
    assert watched.report("--html=report.html").exit_code == 1
    text = Path("report.html").read_text(encoding="utf-8")
    assert not re.search(r"https?:|url\(|@import", text)
    if in_browser:
        quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
        options = ["--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
        options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        options += [f"--user-data-dir={project / 'profile'}", "--dump-dom"]
        command = [browser, *options, (project / "report.html").as_uri()]
        text = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    page = Page(text)
    assert not {"script", "img", "iframe", "a"} & {tag for tag, _ in page.tags}
    assert "<img src=x onerror=alert(1)>" in page.text
    assert "<script>alert(2)</script>" in page.text
    assert all(each in page.text for each in ("DPL702", "DPL704", "5 of 24"))
    counts = watched.job.accounts[0].epochs[0].counts
    widths = {"missed": 0, "repeated": 0}
    for tag, held in page.tags:
        if tag == "rect" and "x" in held and held["class"] in widths:
            widths[held["class"]] += int(held["width"])
    evaluated_by_both = 24 + 16
    assert widths == {
        "missed": 2 * counts.missed,
        "repeated": 2 * counts.repeated + evaluated_by_both,
    }
    assert counts.missed > 0
