"""`dplint check`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from dplint import runner
from dplint.cli.terminal import progress_bar, show
from dplint.config import Configs, Patterns
from dplint.errors import SetupError
from dplint.reporting import formats
from dplint.selection import Selection
from dplint.targets import TargetFinder, absolute


def _listed(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item.strip() for group in given for item in group.split(",") if item.strip())


def _list_option(*names: str, metavar: str, help: str) -> click.Option:
    return click.Option(names, multiple=True, callback=_listed, metavar=metavar, help=help)


@click.command(
    params=[
        _list_option("--select", metavar="RULES", help="Run only these codes, prefixes or names."),
        _list_option("--extend-select", metavar="RULES", help="Run these as well."),
        _list_option("--ignore", metavar="RULES", help="Do not run these."),
        _list_option("--exclude", metavar="PATTERNS", help="Leave out these files and folders."),
    ]
)
@click.argument("paths", nargs=-1)
@click.option(
    "--force-exclude/--no-force-exclude",
    default=None,
    help="Leave out excluded files even when they are named.",
)
@click.option("--config", type=Path, metavar="FILE", help="Use this config for all files.")
@click.option("--output-format", type=click.Choice(list(formats.FORMATS)), default="full")
@click.option("--statistics", is_flag=True, help="Show the number of findings of each rule.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if there are findings.")
@click.option("--stdin-filename", type=Path, metavar="FILE", help="The file that - stands for.")
@click.option("--no-cache", is_flag=True, expose_value=False, help="Read and write no cache.")
def check(
    *,
    paths: tuple[str, ...],
    select: tuple[str, ...],
    extend_select: tuple[str, ...],
    ignore: tuple[str, ...],
    exclude: tuple[str, ...],
    force_exclude: bool | None,
    config: Path | None,
    output_format: str,
    statistics: bool,
    exit_zero: bool,
    stdin_filename: Path | None,
) -> None:
    """Check files and folders, by default the current one. With -, check standard input."""
    finder = TargetFinder(
        Configs(absolute(config) if config else None),
        Selection(select or None, extend_select, ignore),
        Patterns(Path.cwd().resolve(), exclude),
        force_exclude,
    )
    on_disk = [Path(each) for each in paths if each != "-"]
    if stdin_filename and on_disk and "-" not in paths:
        raise SetupError("--stdin-filename goes with the path -")
    unsaved = {}
    if "-" in paths or stdin_filename:
        unsaved[absolute(stdin_filename or Path("-"))] = sys.stdin.buffer.read()
    targets = finder.find(on_disk if on_disk or unsaved else [Path()], unsaved)
    if not targets:
        click.echo("dplint: warning: no Python files to check", err=True)
    with progress_bar() as progress:
        findings = runner.check(targets, unsaved, progress)
    if statistics:
        show(formats.statistics(findings, output_format))
    else:
        show(formats.FORMATS[output_format](findings))
    sys.exit(1 if findings and not exit_zero else 0)
