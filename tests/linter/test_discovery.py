"""The files that are found are those that real git tracks or would add."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from dplint.source import git as asking
from dplint.source.discovery import files_under, python_files


@pytest.fixture
def repo(workspace, tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = a\nemail = a@example.com\n[protocol]\nallow = always\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("init")
    return workspace


def git(*arguments, check=True):
    done = subprocess.run(["git", *arguments], capture_output=True, check=check, timeout=60)
    return os.fsdecode(done.stdout)


def write(repo, *names):
    for name in names:
        repo.write(name, "")


def found(folder):
    return sorted(str(path.relative_to(folder)) for path in python_files(folder))


def test_a_tracked_file_is_checked_though_a_pattern_matches_it(repo):
    repo.write(".gitignore", "data/\n")
    for name in ("data/dataset.py", "data/scratch.py"):
        repo.write(name, repo.buggy)
    git("add", "-f", "data/dataset.py")
    assert repo.places() == [("data/dataset.py", 6, "DPL101")]
    assert found(repo.root / "data") == ["dataset.py", "scratch.py"]


def test_with_no_repository_the_projects_ignore_files_hold_in_a_subfolder(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("pyproject.toml", "sub/kept.py", "sub/made.py"):
        (tmp_path / name).touch()
    (tmp_path / ".gitignore").write_text("sub/made.py")
    assert found(tmp_path / "sub") == ["kept.py"]


TREE = [
    f"{folder}{name}"
    for folder in ("", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/", "a b/")
    for name in ("a.py", "b1.py", "#c.py", "[d].py")
]
GLOBS = r"""* * *.py a b a b a* ? ** b?.py [ab].py [!a]* [^b]* b[[:digit:]].py [a-c]* \#c.py #c.py
    \[d].py [[]d]* a**.py [d a.py""".split()  # noqa: SIM905
ALLOW_LISTS = [
    "*\n!*/\n!*.py\n",
    "/*\n!/a\n/a/*\n!/a/b\n",
    "*\n!a/\n!a/**\n",
    "*\n!a\n!a.py\n",
    "**\n!**/\n!a/**/*.py\n",
    "a/**\n!a/**/\n!b1.py\n",
    "\ufeffa\\ b/  \r\n*.py\r\n!a.py \r\n\\\n",
]


def random_patterns(rng):
    def line():
        glob = "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 1, 2, 3])))
        return rng.choice(["", "", "/", "!", "!", "!/"]) + glob + rng.choice(["", "", "/"])

    return "\n".join(line() for _ in range(rng.randint(1, 5)))


def test_patterns_mean_what_they_mean_to_git_with_and_without_a_repository(repo, tmp_path):
    rng = random.Random(0)
    cases = [(each, "") for each in ALLOW_LISTS]
    cases += [(random_patterns(rng), random_patterns(rng)) for _ in range(60)]
    write(repo, *TREE)
    for outer, inner in cases:
        repo.write(".gitignore", outer.encode())
        repo.write("a/.gitignore", inner.encode())
        listed = git("ls-files", "-z", "--others", "--exclude-standard", "*.py").split("\0")[:-1]
        assert found(repo.root) == sorted(listed), (outer, inner)
        (repo.root / ".git").rename(tmp_path / "away")
        assert found(repo.root) == sorted(listed), (outer, inner)
        (tmp_path / "away").rename(repo.root / ".git")


def test_the_disk_decides_what_exists(repo):
    write(repo, "gone.py", "now_a_folder.py", "linked/a.py", "kept/a.py")
    git("add", ".")
    for name in ("gone.py", "now_a_folder.py", "linked/a.py"):
        (repo.root / name).unlink()
    (repo.root / "linked").rmdir()
    (repo.root / "linked").symlink_to("kept")
    write(repo, "now_a_folder.py/b.py", "env/pyvenv.cfg", "env/c.py", "venv/d.py")
    assert found(repo.root) == ["kept/a.py", "now_a_folder.py/b.py"]


def test_odd_names(repo):
    names = ["a\nb.py", '"q".py', "é/图.py", "-x/ .py", ":(glob)*/a.py", os.fsdecode(b"\xff.py")]
    write(repo, *names)
    assert found(repo.root) == sorted(names)
    repo.write(".gitignore", "*.py")
    git("add", "-f", ".")
    assert found(repo.root) == sorted(names)
    assert found(repo.root / ":(glob)*") == ["a.py"]


def test_other_suffixes_and_the_excludes_of_the_user_and_the_clone(repo, tmp_path):
    write(repo, "a.yaml", "b.yaml", "c.yaml", "d.py", "sub/b.yaml", "sub/e.json")
    (tmp_path / "ignore").write_text("b.yaml")
    git("config", "--global", "core.excludesFile", tmp_path / "ignore")
    repo.write(".git/info/exclude", "c.yaml")
    names = [repo.relative(path) for path in files_under(repo.root, (".yaml", ".json"))]
    assert sorted(names) == ["a.yaml", "sub/e.json"]


def test_each_inner_repository_has_its_own_rules(repo, tmp_path):
    for name in ("module", "nested", "ignored"):
        write(repo, f"{name}/tracked.py", f"{name}/junk.py", f"{name}/new.py")
        repo.write(f"{name}/.gitignore", "tracked.py\njunk.py")
        git("init", name)
        git("-C", name, "add", "-f", "tracked.py", ".gitignore")
        git("-C", name, "commit", "-m", "a")
    repo.write(".gitignore", "new.py\nignored/")
    git("submodule", "add", "./module", "module")
    git("submodule", "absorbgitdirs")
    inner = ["module/new.py", "module/tracked.py", "nested/new.py", "nested/tracked.py"]
    assert found(repo.root) == inner
    git("-C", "nested", "worktree", "add", tmp_path / "tree")
    assert found(tmp_path / "tree") == ["tracked.py"]
    (repo.root / "module/.git").unlink()
    assert found(repo.root) == [inner[0], *inner[2:]]


@pytest.fixture
def tracked(repo):
    """Only git can tell that its one file is to be checked."""
    repo.write(".gitignore", "*.py")
    repo.write("src/a.py", repo.buggy)
    git("add", "-f", ".")
    return repo


def test_a_hook_of_another_repository_does_not_mislead(tracked, tmp_path, monkeypatch):
    git("init", tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other/.git/index"))
    monkeypatch.setenv("GIT_GLOB_PATHSPECS", "1")
    assert found(tracked.root) == ["src/a.py"]


def test_settings_cannot_move_the_work_tree(tracked, tmp_path):
    git("config", "core.worktree", tmp_path)
    assert found(tracked.root) == ["src/a.py"]


@pytest.fixture
def trap(tmp_path):
    """A program, and the file that it leaves when it runs."""
    program, mark = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\ntouch '{mark}'\nexit 1\n")
    program.chmod(0o755)
    return program, mark


def test_no_setting_runs_a_program(tracked, trap):
    program, mark = trap
    tracked.write(".gitattributes", "* filter=x diff=x")
    for hook in ("post-index-change", "fsmonitor-watchman", "reference-transaction"):
        shutil.copy(program, tracked.root / ".git/hooks" / hook)
    for key in ("core.fsmonitor", "core.pager", "pager.ls-files", "filter.x.clean"):
        git("config", key, program)
    git("config", "alias.ls-files", f"!{program}")
    assert found(tracked.root) == ["src/a.py"]
    assert not mark.exists()
    git("ls-files", "--others", "--exclude-standard")
    assert mark.exists()


PROGRAM_SETTINGS = """core.fsmonitor core.sshCommand core.gitProxy core.askPass core.editor
    core.alternateRefsCommand credential.helper diff.external diff.x.command diff.x.textconv
    filter.x.process filter.x.smudge gpg.program uploadpack.packObjectsHook"""


def test_nor_does_an_included_setting_or_one_of_a_submodule(repo, trap, tmp_path):
    program, mark = trap
    write(repo, "module/a.py")
    repo.write("module/.gitattributes", "* filter=x diff=x")
    git("init", "module")
    git("-C", "module", "add", ".")
    git("-C", "module", "commit", "-m", "a")
    git("submodule", "add", "./module", "module")
    repo.write("module/a.py", "changed = True")
    for key in PROGRAM_SETTINGS.split():
        git("config", "--file", tmp_path / "included", key, program)
    for folder in (".", "module"):
        git("-C", folder, "config", "include.path", tmp_path / "included")
    assert found(repo.root) == ["module/a.py"]
    assert not mark.exists()
    git("-C", "module", "ls-files", "--others", "--exclude-standard")
    assert mark.exists()


def test_a_partial_clone_fetches_nothing(tracked, trap, tmp_path, monkeypatch):
    program, mark = trap
    blob = git("rev-parse", ":.gitignore").strip()
    git("update-index", "--skip-worktree", ".gitignore")
    for name in (".gitignore", f".git/objects/{blob[:2]}/{blob[2:]}"):
        (tracked.root / name).unlink()
    for key, value in {"url": tmp_path, "promisor": "true", "uploadpack": program}.items():
        git("config", f"remote.origin.{key}", value)
    assert found(tracked.root) == ["src/a.py"]
    assert not mark.exists()
    monkeypatch.setenv("GIT_NO_LAZY_FETCH", "0")
    git("ls-files", "--others", "--exclude-standard", check=False)
    assert mark.exists()


@pytest.mark.parametrize("cause", ["cannot be run", "dubious ownership", "no answer"])
def test_without_an_answer_the_patterns_decide_and_the_user_is_told(
    tracked, cause, monkeypatch, capsys
):
    tracked.write(".gitignore", "a.py")
    write(tracked, "b.py")
    if cause == "cannot be run":
        monkeypatch.setenv("PATH", "/absent")
    elif cause == "no answer":
        os.mkfifo(tracked.root / "pipe")
        git("config", "include.path", tracked.root / "pipe")
        monkeypatch.setattr(asking, "_MOST_SECONDS", 0.1)
    elif os.getuid() == 0:
        os.chown(tracked.root, 12345, 12345)
    else:
        pytest.skip("only root can give a folder away")
    assert found(tracked.root) == ["b.py"]
    assert cause in capsys.readouterr().err


def test_a_folder_that_cannot_be_listed_is_reported_unless_it_is_ignored(repo):
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    if as_user and (not shutil.which("setpriv") or subprocess.call([*as_user, "true"])):
        pytest.skip("root can open everything")
    repo.write(".gitignore", "database/")
    for name in ("locked", "database"):
        (repo.root / name).mkdir(0)
    command = [*as_user, sys.executable, "-m", "dplint", "check", "--output-format", "concise"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert [line.split(":")[0] for line in done.stdout.splitlines() if "DPL" in line] == ["locked"]


def test_a_check_asks_git_once(tracked, tmp_path):
    tracked.write("src/pyproject.toml", "")
    git("config", "--global", "trace2.normalTarget", tmp_path / "calls")
    assert "DPL101" in tracked.spawn("check").stdout
    assert (tmp_path / "calls").read_text().count("cmd_name ls-files") == 1
