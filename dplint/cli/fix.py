"""`dplint fix`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from dplint.cli.options import baseline_filter, find_targets, shared_options, target_finder
from dplint.cli.terminal import complain, progress_bar, show
from dplint.errors import SetupError
from dplint.fixing.journal import interrupted_fixes
from dplint.fixing.recovery import recover
from dplint.fixing.rounds import Fixer, Outcome, touched_by
from dplint.fixing.saving import SaveError, groups, save
from dplint.process.interruption import signals_held
from dplint.reporting import changes, formats
from dplint.reporting.excerpts import inert
from dplint.reporting.findings import FindingFilter
from dplint.workspace import runner
from dplint.workspace.targets import Targets

_BATCHES_TO_VERIFY = 200


@click.command(params=shared_options())
@click.option("--diff", is_flag=True, help="Show the change and write nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="Also apply fixes that rest on a guess.")
@click.option("--no-runtime", is_flag=True, help="Apply only fixes in plain PyTorch.")
@click.option(
    "--verify", metavar="COMMAND", help="Run this job, and keep only fixes that it bears."
)
@click.option(
    "--max-batches",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"With --verify, stop the job after this many batches, and not {_BATCHES_TO_VERIFY}.",
)
def fix(
    *,
    paths: tuple[str, ...],
    output_format: str,
    exit_zero: bool,
    diff: bool,
    unsafe_fixes: bool,
    no_runtime: bool,
    verify: str | None,
    max_batches: int | None,
    **options: Any,
) -> None:
    """Rewrite code so that findings go away, and report those that are left."""
    if "-" in paths:
        raise SetupError("fix changes files, so it does not read standard input")
    if diff and verify is not None:
        raise SetupError("--verify has to write the fixes, so it does not go with --diff")
    if max_batches and verify is None:
        raise SetupError("--max-batches goes with --verify")
    if verify is not None:
        from dplint.cli.verify import save_if_verified, words_of

        words = words_of(verify)
    finder = target_finder(options)
    targets = find_targets(finder, paths)

    def allows_runtime(path: Path) -> bool:
        return not no_runtime and finder.configs.allow_runtime(path)

    unaccepted = baseline_filter(finder, targets, options)
    if not diff:
        for line in recover(targets):
            show(inert(f"dplint: {line}"), err=True)
    fixer = Fixer(
        targets, unsafe=unsafe_fixes, allows_runtime=allows_runtime, unaccepted=unaccepted
    )
    with progress_bar() as progress:
        outcome = fixer.run(progress)
    is_document = output_format in formats.DOCUMENTS
    if diff:
        show(changes.diff(outcome.originals, outcome.contents), newline=False)
    shown: list[str] | None = []
    if verify is not None and outcome.fixed:
        shown = save_if_verified(outcome, words, max_batches or _BATCHES_TO_VERIFY, finder)
    if shown is None:
        undone = set().union(*groups(outcome))
        _restore_findings(outcome, undone, targets, unaccepted, "the job did not verify the fixes")
    with signals_held() as signals:  # Whatever is written is also told.
        unwritten = set() if diff or verify else _save(outcome, signals)
        written = [each for each in outcome.fixed if not touched_by(each) & unwritten]
        for line in (*changes.summary(written, is_written=not diff), *(shown or ())):
            show(inert(line), err=diff or is_document)
    if unwritten:
        _restore_findings(outcome, unwritten, targets, unaccepted, "a file could not be written")
    if diff or unwritten:
        outcome.left += interrupted_fixes(targets)
    if outcome.left or not outcome.fixed or is_document:
        left = outcome.left_in_originals if diff else outcome.left
        show(formats.FORMATS[output_format](left, with_reasons=True), err=diff)
    if unwritten:
        sys.exit(2)
    has_findings = outcome.left or (diff and outcome.fixed)
    sys.exit(1 if shown is None or (has_findings and not exit_zero) else 0)


def _save(outcome: Outcome, signals: list[int]) -> set[Path]:
    """Begins no fix after a signal. Returns the files that were not written."""
    unwritten: set[Path] = set()
    for group in groups(outcome):
        if signals:
            unwritten |= group
            continue
        try:
            save(group, outcome)
        except SaveError as error:
            complain(error)
            unwritten |= group
    return unwritten


def _restore_findings(
    outcome: Outcome, unwritten: set[Path], targets: Targets, unaccepted: FindingFilter, why: str
) -> None:
    undone = [each for each in outcome.fixed if touched_by(each) & unwritten]
    stale = unwritten.union(*map(touched_by, undone))
    outcome.fixed = [each for each in outcome.fixed if not touched_by(each) & unwritten]
    again = unaccepted(runner.check({path: targets[path] for path in stale}))
    outcome.left = [each for each in outcome.left if each.place.path not in stale]
    outcome.left += (each._replace(why_unfixed=why) for each in again)
