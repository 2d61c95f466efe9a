"""The options that choose files and rules, which `check` and `fix` share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from dplint.config import Configs, Patterns
from dplint.errors import SetupError
from dplint.reporting.formats import FORMATS
from dplint.selection import Selection
from dplint.targets import TargetFinder, Targets, absolute


def _listed(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    items = tuple(item.strip() for group in given for item in group.split(",") if item.strip())
    if given and not items:
        raise SetupError(f"{option.opts[0]} is given an empty list")
    return items


def _list_option(name: str, metavar: str, text: str) -> click.Option:
    return click.Option([name], multiple=True, callback=_listed, metavar=metavar, help=text)


def shared_options() -> list[click.Parameter]:
    return [
        click.Argument(["paths"], nargs=-1),
        _list_option("--select", "RULES", "Run only these codes, prefixes or names."),
        _list_option("--extend-select", "RULES", "Run these as well."),
        _list_option("--ignore", "RULES", "Do not run these."),
        _list_option("--exclude", "PATTERNS", "Leave out these files and folders."),
        click.Option(
            ["--force-exclude/--no-force-exclude"],
            default=None,
            help="Leave out excluded files even when they are named.",
        ),
        click.Option(
            ["--config"], type=Path, metavar="FILE", help="Use this config for all files."
        ),
        click.Option(["--output-format"], type=click.Choice(list(FORMATS)), default="full"),
        click.Option(["--exit-zero"], is_flag=True, help="Exit with 0 even if there are findings."),
        click.Option(
            ["--no-cache"], is_flag=True, expose_value=False, help="Read and write no cache."
        ),
    ]


def target_finder(options: dict[str, Any]) -> TargetFinder:
    return TargetFinder(
        Configs(absolute(options["config"]) if options["config"] else None),
        Selection(options["select"] or None, options["extend_select"], options["ignore"]),
        Patterns(Path.cwd().resolve(), options["exclude"]),
        options["force_exclude"],
    )


def find_targets(
    finder: TargetFinder, paths: Sequence[str], unsaved: Sequence[Path] = ()
) -> Targets:
    targets = finder.find(map(Path, paths if paths or unsaved else ["."]), unsaved)
    if not targets:
        click.echo("dplint: warning: no Python files to check", err=True)
    return targets
