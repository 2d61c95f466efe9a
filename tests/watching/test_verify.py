"""`dplint fix --verify` on real jobs. They do without torch where they can: it is slow to load."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dplint.settings.config import Configs, Patterns
from dplint.settings.selection import Selection
from dplint.watching import trials
from dplint.watching.locating import findings_in
from dplint.workspace.targets import TargetFinder

BUGGY = (Path(__file__).parents[2] / "examples" / "bugs" / "index_ignored.py").read_text()
FIX = [sys.executable, "-m", "dplint", "fix"]
# It hands in the events of a real job, and then does `{}` if it finds the fix in place.
REPLAY = """\
import os, shutil, sys, time
shutil.copytree({events!r}, os.environ["DPLINT_PROBE_EVENTS"], dirs_exist_ok=True)
if "cursor += 1" not in open("train.py").read():
    {action}
"""


@pytest.fixture
def script(project):
    (project / "train.py").write_text(BUGGY)
    return project / "train.py"


def fix(*arguments):
    return subprocess.run([*FIX, *arguments], capture_output=True, text=True, timeout=200)


def replaying(action):
    events = str(Path(__file__).parent / "events_v1")
    Path("replay.txt").write_text(REPLAY.format(events=events, action=action))
    return f"--verify={shlex.quote(sys.executable)} replay.txt"


def test_fixes_that_the_job_bears_are_kept(script, project):
    (project / "unused.py").write_text(BUGGY)
    done = fix("--verify", "train.py")
    assert done.returncode == 0, done.stderr
    assert "distinct samples 16 → 64" in done.stdout
    [doubt] = (line for line in done.stdout.splitlines() if line.startswith("Not "))
    assert doubt.startswith("Not exercised: the job did not show DPL201 at unused.py")
    assert "cursor += 1" not in script.read_text()


def test_fixes_that_break_the_job_are_undone(script):
    done = fix(replaying("print('noise'); sys.exit(3)"), "--output-format=json", "--exit-zero")
    assert (done.returncode, script.read_text()) == (1, BUGGY)
    assert "undone, since the job ended with exit code 3" in done.stderr
    assert [each["code"] for each in json.loads(done.stdout)] == ["DPL201"]


def test_an_edit_during_the_run_is_not_overwritten(script):
    done = fix(replaying("open('train.py', 'a').write('# mine'); sys.exit(3)"))
    assert done.returncode == 2
    assert "train.py: it has changed" in done.stderr
    assert script.read_text().endswith("# mine")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_the_files_as_they_were(script, project, number):
    # The job ends well when it is told to, which must not count as a pass.
    heed = "import signal; signal.signal(15, lambda *_: sys.exit(0))"
    command = [*FIX, replaying(f"{heed}; open('ready', 'w'); time.sleep(99)")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not (project / "ready").exists() and process.poll() is None:
            time.sleep(0.05)
        assert script.read_text() != BUGGY
        os.killpg(process.pid, number)
        process.communicate(timeout=100)  # the guard holds the pipe too
    assert (process.returncode, script.read_text()) == (-number, BUGGY)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--verify", "true"], "no DataLoader was seen"),
        (["--verify", ""], "needs a command"),
        (["--verify", "true && true"], "starts no shell"),
        (["--verify", "absent.py"], "no such file"),
        (["--verify", "true", "--diff"], "--diff"),
        (["--max-batches", "3"], "goes with --verify"),
    ],
)
def test_what_cannot_verify_changes_nothing(script, options, cause):
    done = fix(*options)
    assert (done.returncode, script.read_text()) == (2, BUGGY)
    assert cause in done.stderr


def test_no_job_runs_if_there_is_nothing_to_fix(project):
    (project / "train.py").write_text("open('ran', 'w')")
    assert fix("--verify", "train.py").returncode == 0
    assert not (project / "ran").exists()


def test_new_findings_and_lost_samples_are_objections(watch, project):
    finder = TargetFinder(Configs(None), Selection(), Patterns(project, ()), False)

    def trial(options):
        text = f"from common import *\nfit(torch.utils.data.DataLoader(rows(64), 25, {options}))"
        (project / "job.py").write_text(text)
        job = watch(project / "job.py").job
        return trials.Trial(0, job, findings_in(job, finder)[0], [])

    whole, short = trial("shuffle=True"), trial("drop_last=True")
    new, lost = trials.objections(whole, short)
    assert (new[:13], lost[-22:]) == ("DPL701 is new", "fewer distinct samples")
    assert list(trials.changes(whole, short)) == ["job.py:2: distinct samples 64 → 50"]
    assert list(trials.objections(short, whole)) == []
