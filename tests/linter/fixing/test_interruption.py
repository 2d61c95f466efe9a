"""`dplint fix` is stopped at each step of saving, in real processes and by real signals."""

import fcntl
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from dplint.__main__ import main
from dplint.fixing import locking

DATASET = """\
from torch.utils.data import Dataset
class Data(Dataset):
    def __getitem__(self, i):
        return self.x[i].cuda()
"""
TRAIN = """\
from torch.utils.data import DataLoader
from lib.data import Data
loader = DataLoader(Data())
"""
FILES = {"lib/data.py": DATASET, "train.py": TRAIN, "other/plain.py": "", "pyproject.toml": ""}
WRITING = ("mkdir", "close", "write", "replace", "unlink", "rmdir")
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
NOTE = "# edited since\n"


def contents(root):
    """Everything but the cache, with None for a folder."""
    paths = (each for each in root.rglob("*") if ".dplint_cache" not in each.parts)
    return {str(p.relative_to(root)): None if p.is_dir() else p.read_text() for p in paths}


class Project:
    def __init__(self, workspace):
        self.workspace, self.root, self.run = workspace, workspace.root, workspace.run
        self.data, self.train = self.root / "lib" / "data.py", self.root / "train.py"
        self.log = self.root.parent / "log"
        self.reset()
        assert self.run("fix").exit_code == 0
        self.fixed = contents(self.root)
        self.reset()
        self.unfixed = contents(self.root)

    def reset(self):
        for journal in list(self.root.rglob(".dplint-fix")):
            shutil.rmtree(journal)
        for name, text in FILES.items():
            self.workspace.write(name, text)

    def start(self, *arguments, number=signal.SIGKILL, step=None, calls=WRITING, ignored=()):
        """Forks, to spare the imports. The group is signalled before that call of its saving."""
        if pid := os.fork():
            return pid
        try:
            os.setsid()
            for each in STOPS:
                signal.signal(each, signal.SIG_IGN if each in ignored else signal.SIG_DFL)
            log = self.log.open("w", buffering=1)
            sys.stdout = sys.stderr = log
            steps = itertools.count()

            def on_call(frame, event, function):
                if event == "c_call" and function.__name__ in calls and next(steps) == step:
                    os.killpg(0, number)

            sys.addaudithook(lambda event, _: event == "fcntl.flock" and sys.setprofile(on_call))
            sys.argv = ["dplint", *arguments]
            main()
            os._exit(0)
        except SystemExit as end:
            os._exit(end.code)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(99)

    def finish(self, *arguments, **options):
        return exit_code(self.start(*arguments, **options))

    def kill_between_the_files(self, *arguments):
        assert self.finish("fix", *arguments, step=1, calls=["replace"]) == -signal.SIGKILL
        assert (self.data.read_text() != DATASET, self.train.read_text()) == (True, TRAIN)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.fixture
def project(workspace):
    return Project(workspace)


def append(path):
    path.write_text(path.read_text() + NOTE)


def test_a_kill_at_any_step_is_reported_and_recovered(project):
    seen = []
    for step in itertools.count():
        project.reset()
        if project.finish("fix", step=step) == 0:
            break
        now = contents(project.root)
        is_whole = now in (project.fixed, project.unfixed)
        seen.append(sum(now[name] != text for name, text in FILES.items()))
        checked = project.run("check", "other", "--output-format=concise")
        assert (checked.exit_code, "interrupted" in checked.stdout) == (not is_whole, not is_whole)
        assert project.run("fix").exit_code == 0
        assert contents(project.root) == project.fixed
    assert set(seen) == {0, 1, 2}


def test_a_kill_at_any_step_of_the_recovery_is_recovered(project):
    for step in itertools.count():
        project.reset()
        project.kill_between_the_files()
        was_killed = project.finish("fix", "other", step=step, calls=WRITING[3:]) != 0
        assert project.run("fix", "other").exit_code == 0
        assert contents(project.root) == project.unfixed
        if not was_killed:
            break
    assert step > 8


def test_a_signal_at_any_step_waits_for_the_fix(project):
    for step, number in enumerate(itertools.cycle(STOPS)):
        project.reset()
        code = project.finish("fix", number=number, step=step)
        assert contents(project.root) == project.fixed
        assert "Traceback" not in project.log.read_text()
        if code == 0:
            break
        assert code == -number
        assert "Fixed DPL101" in project.log.read_text()
    assert step > 20


def test_an_ignored_signal_stays_ignored(project):
    assert project.finish("fix", number=signal.SIGHUP, step=3, ignored=[signal.SIGHUP]) == 0


@pytest.mark.parametrize("number", [*STOPS, signal.SIGKILL])
def test_a_signal_during_the_analysis_leaves_no_worker(project, monkeypatch, number):
    """Each process holds the pipe open for as long as it lives."""
    reader, writer = os.pipe()

    def wait_in_a_worker(*arguments, **options):
        os.write(writer, b".")
        signal.pause()

    monkeypatch.setattr("dplint.workspace.checker.ProjectChecker.check", wait_in_a_worker)
    pid = project.start("fix")
    os.close(writer)
    try:
        with os.fdopen(reader, "rb", buffering=0) as pipe:
            assert pipe.read(1)
            os.kill(pid, number)
            assert exit_code(pid) == -number
            os.set_blocking(reader, number == signal.SIGKILL)
            assert pipe.read(1) == b""
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    assert (project.log.read_text(), contents(project.root)) == ("", project.unfixed)


def test_every_way_of_checking_tells_of_a_kill(project, monkeypatch):
    project.run("check")
    project.kill_between_the_files("--no-cache")
    killed = contents(project.root)
    assert project.finish("check", "other/plain.py") == 1
    assert "interrupted" in project.log.read_text()
    for arguments in ([], [], ["train.py"], ["lib/data.py", "--ignore=DPL001"], ["--no-cache"]):
        assert {each["code"] for each in project.workspace.findings(*arguments)} == {"DPL001"}
    sarif = json.loads(project.run("check", "--output-format=sarif").stdout)
    assert "interrupted" in sarif["runs"][0]["results"][0]["message"]["text"]
    assert project.run("check", "--write-baseline=../baseline.json").exit_code == 1
    diff = project.run("fix", "--diff")
    assert (diff.exit_code, "interrupted" in diff.stderr) == (1, True)
    assert contents(project.root) == killed
    monkeypatch.chdir("other")
    assert project.run("check").exit_code == 1


def test_an_edit_of_the_unfixed_file_is_kept_by_undoing(project):
    project.kill_between_the_files()
    project.train.write_text(edited := TRAIN.replace("Data())", "Data(), 2)"))
    assert "undid" in project.run("fix", "other").stderr
    assert contents(project.root) == {**project.unfixed, "train.py": edited}


def test_an_edit_of_the_fixed_file_is_kept_by_completing(project):
    project.kill_between_the_files()
    append(project.data)
    assert "completed" in project.run("fix").stderr
    edited = project.fixed["lib/data.py"] + NOTE
    assert contents(project.root) == {**project.fixed, "lib/data.py": edited}


def test_a_fix_that_an_editor_took_back_is_not_completed(project):
    project.kill_between_the_files()
    project.data.write_text(DATASET + NOTE)
    assert project.run("fix", "other").exit_code == 0
    assert contents(project.root) == {**project.unfixed, "lib/data.py": DATASET + NOTE}


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: [append(project.data), append(project.train)],
        lambda project: project.data.write_text(DATASET.replace("cuda()", "cuda(1)")),
        lambda project: project.data.unlink(),
    ],
)
def test_edits_that_rule_out_both_ways_are_refused(project, edit):
    project.kill_between_the_files()
    edit(project)
    before, result = contents(project.root), project.run("fix")
    assert (result.exit_code, "neither completed nor undone" in result.stderr) == (2, True)
    assert contents(project.root) == before
    assert "interrupted" in project.run("check").stdout


@pytest.mark.parametrize(
    "command",
    [
        "cp -a project copy",
        "tar cf all.tar project && rm -r project && tar xf all.tar && ln -s project copy",
        "mkdir copy && cd copy && cp ../project/*.* . && ln -s ../project/.dplint-fix .",
    ],
)
def test_a_journal_that_came_with_the_files_is_reported_and_not_obeyed(
    project, monkeypatch, command
):
    project.kill_between_the_files()
    top = project.root.parent
    subprocess.run(command, shell=True, cwd=top, check=True, timeout=60)
    monkeypatch.chdir(top / "copy")
    before = contents(project.root), contents(Path.cwd())
    assert "not written here" in project.run("check", "--output-format=concise").stdout
    assert project.run("fix").exit_code == 2
    assert (contents(project.root), contents(Path.cwd())) == before


def test_a_renamed_project_is_recovered(project, monkeypatch):
    project.kill_between_the_files()
    monkeypatch.chdir(project.root.rename(project.root.with_name("renamed")))
    assert project.run("fix").exit_code == 0
    assert contents(Path.cwd()) == project.fixed


def test_a_linked_file_is_recovered_from_where_it_really_is(project):
    outside = project.root.with_name("outside")
    outside.mkdir()
    project.data.symlink_to(project.data.rename(outside / "real.py"))
    project.kill_between_the_files()
    assert "undid" in project.run("fix", str(outside)).stderr
    assert project.data.is_symlink()
    assert (contents(project.root), contents(outside)) == (project.unfixed, {"real.py": DATASET})


def test_a_second_fix_leaves_a_living_one_alone(project, monkeypatch):
    first = project.start("fix", number=signal.SIGSTOP, step=1, calls=["replace"])
    try:
        os.waitpid(first, os.WUNTRACED)
        halfway = contents(project.root)
        monkeypatch.setattr(locking, "_MOST_SECONDS_TO_WAIT", 0)
        second = project.run("fix")
        assert (second.exit_code, "has locked" in second.stderr) == (2, True)
        assert contents(project.root) == halfway
    finally:
        os.kill(first, signal.SIGCONT)
    assert (exit_code(first), contents(project.root)) == (0, project.fixed)


def test_two_fixes_that_read_the_same_files_write_them_once(project):
    lock = os.open(project.root, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    both = [project.start("fix", number=signal.SIGSTOP, step=0) for _ in range(2)]
    for pid in both:
        os.waitpid(pid, os.WUNTRACED)
    fcntl.flock(lock, fcntl.LOCK_UN)
    os.close(lock)
    for pid in both:
        os.kill(pid, signal.SIGCONT)
    assert (list(map(exit_code, both)), contents(project.root)) == ([0, 0], project.fixed)
