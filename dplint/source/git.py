"""Asks git what a repository holds, and lets no setting of that repository run a program."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

_MOST_SECONDS = 60  # A setting can name a pipe as a file to read.
_UNLISTABLE = re.compile(r"(?m)^warning: could not open directory '(.+)/': ")


class GitError(Exception):
    """git is missing, or refuses the repository."""


def unignored(top: Path, folder: Path, skipped: Iterable[str]) -> list[str]:
    """The paths under `folder` that are tracked or not ignored, relative to `top`.

    A submodule, a nested repository and a folder that cannot be listed are one entry each.
    git does not search the folders whose names are `skipped`.
    """
    import subprocess

    command = [
        *("git", "-C", str(top), "--work-tree=.", "--literal-pathspecs"),
        *("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"),
        *("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
        *(f"--exclude={name}/" for name in skipped),
        *("--", folder.relative_to(top).as_posix()),
    ]
    try:
        done = subprocess.run(
            command,
            env=_environment(top),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MOST_SECONDS,
        )
    except OSError as error:
        raise GitError(f"git cannot be run: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git gave no answer in {_MOST_SECONDS} seconds") from error
    complaints = os.fsdecode(done.stderr)
    if done.returncode:
        first_line = complaints.partition("\n")[0].removeprefix("fatal: ")
        raise GitError(f"git says {first_line!r}")
    return [*os.fsdecode(done.stdout).split("\0")[:-1], *_UNLISTABLE.findall(complaints)]


def _environment(top: Path) -> dict[str, str]:
    # A hook's variables describe its own repository, which may not be this one.
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    return kept | {
        "GIT_CEILING_DIRECTORIES": str(top.parent),
        # A partial clone fetches what it lacks, through a program that its settings name.
        # The second variable stops that in a git that does not know the first.
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "none",
        "LC_ALL": "C",
    }
