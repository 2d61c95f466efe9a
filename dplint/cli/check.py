"""`dplint check`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from dplint.cli.options import baseline_filter, find_targets, shared_options, target_finder
from dplint.cli.terminal import progress_bar, show
from dplint.errors import SetupError
from dplint.fixing.journal import interrupted_fixes
from dplint.fixing.offers import offered
from dplint.reporting import formats
from dplint.reporting.excerpts import inert, location, printable, shown_path
from dplint.reporting.findings import Finding, Place
from dplint.source.config_text import is_data
from dplint.workspace import runner
from dplint.workspace.targets import Targets, absolute


@click.command(params=shared_options())
@click.option("--statistics", is_flag=True, help="Show the number of findings of each rule.")
@click.option("--stdin-filename", type=Path, metavar="FILE", help="The file that - stands for.")
@click.option(
    "--write-baseline",
    type=Path,
    metavar="FILE",
    help="Accept the present findings, and keep them in this file.",
)
def check(
    *,
    paths: tuple[str, ...],
    output_format: str,
    statistics: bool,
    exit_zero: bool,
    stdin_filename: Path | None,
    write_baseline: Path | None,
    **options: Any,
) -> None:
    """Check files and folders, by default the current one. With -, check standard input."""
    finder, on_disk = target_finder(options), [each for each in paths if each != "-"]
    if stdin_filename and on_disk and "-" not in paths:
        raise SetupError("--stdin-filename goes with the path -")
    unsaved = {}
    if "-" in paths or stdin_filename:
        data = sys.stdin.buffer.read()
        # JSON is mostly valid Python, so a notebook taken for a script would pass for clean.
        is_json = data.lstrip().startswith(b"{") and b'"cell_type"' in data
        unsaved[absolute(stdin_filename or Path("-.ipynb" if is_json else "-"))] = data
    targets = find_targets(finder, on_disk, list(unsaved))
    if write_baseline:
        options |= {"baseline": None, "no_baseline": True}
    unaccepted = baseline_filter(finder, targets, options)
    unread: dict[Place, str] = {}
    with progress_bar() as progress:
        cached = not options["no_cache"]
        findings = unaccepted(
            runner.check(targets, unsaved, progress, cached=cached, on_unread=unread.__setitem__)
        )
    for place, cause in unread.items():
        note = f"the values of this config count as unknown. {printable(cause)}."
        click.echo(inert(f"dplint: warning: {location(place)}: {note}"), err=True)
    findings = [offered(each, targets, finder.configs.allow_runtime) for each in findings]
    findings += interrupted_fixes(targets)
    if write_baseline:
        _accept(
            findings, targets, write_baseline, [absolute(Path(each)) for each in paths or ["."]]
        )
        findings = [each for each in findings if each.is_fault]
        if not findings and output_format not in formats.DOCUMENTS:
            return
    if statistics:
        show(formats.statistics(findings, output_format))
    else:
        show(formats.FORMATS[output_format](findings))
    sys.exit(1 if findings and not exit_zero else 0)


def _accept(findings: list[Finding], targets: Targets, file: Path, given: list[Path]) -> None:
    from dplint.reporting.baseline import write_baseline

    failed = {each.place.path for each in findings if each.is_fault}

    reported = {(each.place.path, each.code) for each in findings}
    codes = frozenset().union(*(each.codes for each in targets.values()))

    def was_checked(path: Path, code: str) -> bool:
        if path not in targets and is_data(path):  # Code has brought it in.
            is_within = any(map(path.is_relative_to, given)) and code in codes
            return (is_within and not failed) or (path, code) in reported
        return path in targets and path not in failed and code in targets[path].codes

    count = write_baseline(absolute(file), findings, was_checked)
    click.echo(
        inert(f"The baseline {shown_path(file)} holds {count} finding{'s' * (count != 1)}."),
        err=True,
    )
