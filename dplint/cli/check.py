"""`dplint check`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from dplint import runner
from dplint.cli.options import find_targets, shared_options, target_finder
from dplint.cli.terminal import progress_bar, show
from dplint.errors import SetupError
from dplint.reporting import formats
from dplint.targets import absolute


@click.command(params=shared_options())
@click.option("--statistics", is_flag=True, help="Show the number of findings of each rule.")
@click.option("--stdin-filename", type=Path, metavar="FILE", help="The file that - stands for.")
def check(
    *,
    paths: tuple[str, ...],
    output_format: str,
    statistics: bool,
    exit_zero: bool,
    stdin_filename: Path | None,
    **options: Any,
) -> None:
    """Check files and folders, by default the current one. With -, check standard input."""
    finder, on_disk = target_finder(options), [each for each in paths if each != "-"]
    if stdin_filename and on_disk and "-" not in paths:
        raise SetupError("--stdin-filename goes with the path -")
    unsaved = {}
    if "-" in paths or stdin_filename:
        unsaved[absolute(stdin_filename or Path("-"))] = sys.stdin.buffer.read()
    targets = find_targets(finder, on_disk, list(unsaved))
    with progress_bar() as progress:
        findings = runner.check(targets, unsaved, progress)
    if statistics:
        show(formats.statistics(findings, output_format))
    else:
        show(formats.FORMATS[output_format](findings))
    sys.exit(1 if findings and not exit_zero else 0)
