"""`dplint fix --verify`, the one way in which `fix` runs the user's code.

Run as a module, this is the process that restores the files if dplint is killed meanwhile.
"""

from __future__ import annotations

import pickle
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dplint.cli.terminal import complain, say
from dplint.errors import SetupError
from dplint.fixing.recovery import recover
from dplint.fixing.rounds import Outcome
from dplint.fixing.saving import SaveError, groups, save
from dplint.process.interruption import signals_held
from dplint.settings.selection import Selection
from dplint.watching import trials
from dplint.watching.launching import command_for
from dplint.workspace.targets import TargetFinder

_SHELL_WORDS = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"}


def words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command, posix=sys.platform != "win32")
    except ValueError as error:
        raise SetupError(f"cannot read the command of --verify: {error}") from error
    if not words:
        raise SetupError("--verify needs a command, as in --verify 'python train.py'")
    if _SHELL_WORDS.intersection(words) or "=" in words[0]:
        raise SetupError("--verify starts no shell; for one, write --verify \"sh -c '...'\"")
    with tempfile.TemporaryDirectory() as scratch:
        command_for(words, Path(scratch), is_module=False)
    return words


def save_if_verified(
    outcome: Outcome, words: list[str], batches: int, finder: TargetFinder
) -> list[str] | None:
    """What the runs showed, or None if the fixes were undone."""
    finder = finder._replace(selection=Selection())  # `--select` chooses only what to fix
    try:
        say("running the job before the fixes")
        before = trials.trial(words, batches, finder)
        if before.blind_spots and not before.exit_code:
            raise SetupError(f"nothing was fixed, since {before.blind_spots[0]}")
        with _undone_unless_kept(outcome) as kept:
            say("running the job with the fixes")
            after = trials.trial(words, batches, finder)
            objections = list(trials.objections(before, after))
            kept += [True] * (not objections)
    except trials.Signalled as stop:
        say("interrupted; the files are as they were")
        signal.raise_signal(stop.args[0])
        raise
    changes = [] if after.exit_code else list(trials.changes(before, after))
    if objections:
        for line in (*changes, *(f"the fixes were undone, since {each}" for each in objections)):
            say(line)
        return None
    crash = [f"Before the fixes the job ended with exit code {before.exit_code}."]
    doubts = trials.doubts(outcome.fixed, before, after)
    verdict = "Verified: the job runs, with no new finding and no loss of coverage."
    return [verdict, *crash * bool(before.exit_code), *changes, *doubts]


@contextmanager
def _undone_unless_kept(outcome: Outcome) -> Iterator[list[bool]]:
    """The guard has its own session, and acts if its input ends without a last word."""
    kept: list[bool] = []
    command = [sys.executable, *["-P"] * (sys.version_info >= (3, 11)), "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        assert guard.stdin
        pickle.dump((groups(outcome), outcome.originals, outcome.contents), guard.stdin)
        guard.stdin.flush()
        try:
            for group in groups(outcome):
                save(group, outcome)
            yield kept
        except SaveError as error:
            raise SetupError(f"{error}; nothing was fixed") from error
        finally:
            with signals_held():
                is_restored = kept or _undo(groups(outcome), outcome.originals, outcome.contents)
                with suppress(BrokenPipeError):
                    guard.communicate(b"done")
            if not is_restored:
                raise SetupError("some fixes could not be undone; review the files named above")


def _undo(joined: list[set[Path]], old: dict[Path, bytes], new: dict[Path, bytes]) -> bool:
    """A file that was edited in the meantime is left alone."""
    is_whole = True
    for group in joined:
        try:
            if any(not path.is_file() or path.read_bytes() != old[path] for path in group):
                save(group, Outcome(originals=new, contents=old))
        except (SaveError, OSError) as error:
            complain(error)
            is_whole = False
    return is_whole


if __name__ == "__main__":
    with suppress(EOFError, pickle.UnpicklingError):  # then no file was written yet
        versions = pickle.load(sys.stdin.buffer)
        if not sys.stdin.buffer.read():
            list(recover(versions[1]))
            _undo(*versions)
