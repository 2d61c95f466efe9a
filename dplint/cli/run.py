"""`dplint run`."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dplint.cli.options import baseline_filter, shared_options, target_finder
from dplint.cli.terminal import complain, say, show
from dplint.errors import SetupError
from dplint.process.interruption import Interrupted
from dplint.reporting import formats
from dplint.reporting.excerpts import inert, printable
from dplint.settings.registry import installed_rules
from dplint.workspace.targets import TargetFinder, Wanted, absolute

if TYPE_CHECKING:
    from dplint.reporting.findings import Finding
    from dplint.watching.job import Job

_NOT_FOR_A_JOB = ("paths", "exclude", "force_exclude", "no_cache")


@click.command(
    params=[each for each in shared_options() if each.name not in _NOT_FOR_A_JOB],
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", nargs=-1, metavar="SCRIPT [ARGS]... | -m MODULE ... | -- COMMAND ...")
@click.option("-m", "is_module", is_flag=True, help="Run a module, as python -m does.")
@click.option(
    "--max-batches",
    type=click.IntRange(min=1),
    metavar="N",
    help="Stop the job once a loader has given this many batches.",
)
@click.option("--output-file", type=Path, metavar="FILE", help="Report here, not to stderr.")
@click.option("--html", type=Path, metavar="FILE", help="Also write the report as a web page.")
@click.option("--summary-file", type=Path, metavar="FILE", help="Also write the ledger as JSON.")
@click.option("--strict", is_flag=True, help="Exit with 1 if the job could not be checked.")
@click.option("--events", type=Path, metavar="FOLDER", help="Keep the events in this folder.")
@click.option(
    "--from-events", type=Path, metavar="FOLDER", help="Run nothing, and report on kept events."
)
def run(
    *,
    words: tuple[str, ...],
    is_module: bool,
    max_batches: int | None,
    events: Path | None,
    from_events: Path | None,
    **options: Any,
) -> None:
    """Run a job, and check what its data pipeline does."""
    from dplint.watching.launching import command_for, launch, new_events_folder

    if from_events and (words or is_module or max_batches or events):
        raise SetupError(
            "--from-events runs nothing, so it takes no job, --events or --max-batches"
        )
    if not from_events and not words:
        raise SetupError("name a job, as in `dplint run train.py` or `dplint run -- torchrun ...`")
    scratch = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
    command = command_for(words, Path(scratch), is_module=is_module) if words else []
    finder = target_finder({**options, "exclude": (), "force_exclude": False})
    _refuse_bad_settings(finder, words, options)
    if from_events:
        sys.exit(_report(from_events, finder, options))

    folder = new_events_folder(events)
    is_kept = events is not None
    try:
        exit_code, was_stopped, is_own_code, _ = launch(command, folder, max_batches)
        if was_stopped:
            say(f"stopped the job after {max_batches} batches of a loader")
        if exit_code and not is_own_code:
            say(f"the job's exit code {exit_code} is ignored, since the stop can cause it")
            exit_code = 0
        elif exit_code:
            say(f"the job ended with exit code {exit_code}")
        try:
            verdict = _report(folder, finder, options, events)
        except Interrupted:
            is_kept = True
            say(f"interrupted; report again with `dplint run --from-events {folder}`")
            raise
        except Exception as error:  # the job may have run for days, so its events must not be lost
            is_kept, verdict = True, 2
            cause = error if isinstance(error, SetupError) else f"a bug in dplint: {error!r}"
            complain(SetupError(f"{cause}; report again with `dplint run --from-events {folder}`"))
    finally:
        if not is_kept:
            shutil.rmtree(folder, ignore_errors=True)
    sys.exit(exit_code or verdict)


def _refuse_bad_settings(
    finder: TargetFinder, words: tuple[str, ...], options: dict[str, Any]
) -> None:
    """Now, and not once the job has run for a day."""
    scripts = [absolute(Path(word)) for word in words if word.endswith((".py", ".ipynb"))]
    baseline_filter(finder, finder.find((), [*scripts, Path.cwd() / "-"]), options)
    files = [options[name] for name in ("output_file", "html", "summary_file") if options[name]]
    if len({*map(absolute, files)}) < len(files):
        raise SetupError("--output-file, --html and --summary-file each need a file of their own")
    for file in files:
        if file.suffix in (".py", ".ipynb"):
            raise SetupError(f"will not write a report to {file}, which is named like source code")
        is_new = not os.path.lexists(file)
        _write(file, "", "a")
        if is_new:
            file.unlink(missing_ok=True)


def _report(
    folder: Path, finder: TargetFinder, options: dict[str, Any], beside: Path | None = None
) -> int:
    from dplint.watching import caveats, limits
    from dplint.watching.job import read_job
    from dplint.watching.locating import findings_in
    from dplint.watching.table import table

    job = read_job(folder, beside)
    findings, targets = findings_in(job, finder)
    findings = baseline_filter(finder, targets, options)(findings)
    blind_spots = caveats.blind_spots(job, folder)
    for each in blind_spots:
        say(f"warning: {each}")
    wanted = _wanted(job, finder)
    cut_short = limits.cut_short(job, {code for each in wanted for code in each.codes})
    unchecked = _unchecked(job, wanted, options)
    if options["strict"]:
        gaps = [f"{code} could not be checked: it needs {need}" for code, need in unchecked.items()]
        gaps = [] if blind_spots else gaps
        for each in gaps:
            say(f"warning: {each}")
        blind_spots += gaps
    _write_extras(job, findings, blind_spots, unchecked, cut_short, options)

    file, is_document = options["output_file"], options["output_format"] in formats.DOCUMENTS
    verdict = formats.FORMATS[options["output_format"]](findings)
    if cut_short and not findings and not is_document:
        verdict = caveats.NOT_FULLY_CHECKED
    notes = [*map(printable, cut_short), *caveats.remarks(job)]
    summary = [inert(part) for part in (job.loaders and table(job), *notes) if part]
    if is_document:
        parts = [verdict]
    elif blind_spots:
        repeated = [printable(f"warning: {each}") for each in blind_spots if file]
        parts = [*repeated, *[verdict] * bool(findings), *summary]
    else:
        parts = [verdict, *summary]
    text = "\n\n".join(parts)
    if file:
        _write(file, f"{click.unstyle(text)}\n", "w")
        text = "\n\n".join(summary) if is_document else ""
    if text:
        show(text, err=True)
    if options["strict"] and blind_spots:
        return 1
    return 1 if findings and not options["exit_zero"] else 0


def _wanted(job: Job, finder: TargetFinder) -> list[Wanted]:
    """The rules that are on where the loaders are made."""
    made = [absolute(Path(file)) for each in job.loaders for file, _ in each.about.stack[:1]]
    return list(finder.find((), made or [Path.cwd() / "-"]).values())


def _unchecked(job: Job, wanted: list[Wanted], options: dict[str, Any]) -> dict[str, str]:
    """Among the rules that were selected. No job allows all of the default ones."""
    from dplint.watching.needs import unmet

    codes = {code for each in wanted for code in each.advice}
    found = dict(unmet(job, codes))
    # A prefix may well take in rules that have only a static check.
    named = {each.lower() for each in (*options["select"], *options["extend_select"])}
    for code in codes:
        rule = installed_rules()[code]
        if not rule.watched and named & {code.lower(), rule.name}:
            found[code] = "`dplint check`, since no job shows it"
    return found


def _write_extras(
    job: Job,
    findings: list[Finding],
    blind_spots: list[str],
    unchecked: dict[str, str],
    cut_short: list[str],
    options: dict[str, Any],
) -> None:
    from dplint.watching.caveats import remarks
    from dplint.watching.page import page
    from dplint.watching.summary import summary

    if file := options["summary_file"]:
        _write(file, summary(job, findings, blind_spots, unchecked, cut_short), "w")
    if file := options["html"]:
        notes = [*(f"Warning: {each}" for each in blind_spots), *cut_short, *remarks(job)]
        _write(file, page(job, findings, notes, has_gaps=bool(blind_spots or cut_short)), "w")


def _write(file: Path, text: str, mode: str) -> None:
    try:
        with file.open(mode, encoding="utf-8", errors="backslashreplace") as opened:
            opened.write(text)
    except OSError as error:
        raise SetupError(f"cannot write {file}: {error.strerror}") from error
