"""The options that `check`, `fix` and `run` share, and the files and baselines that they choose."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from dplint.errors import SetupError
from dplint.reporting.findings import Finding, FindingFilter
from dplint.reporting.formats import FORMATS
from dplint.settings.config import Configs, Patterns
from dplint.settings.selection import Selection
from dplint.workspace.targets import TargetFinder, Targets, absolute


def _listed(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    items = tuple(item.strip() for group in given for item in group.split(",") if item.strip())
    if given and not items:
        raise SetupError(f"{option.opts[0]} is given an empty list")
    return items


def _format(ctx: click.Context, option: click.Parameter, given: str | None) -> str:
    """One run has one format, so the config of the current folder decides."""
    return given or _configs(ctx.params).for_folder(Path.cwd()).output_format


def _configs(options: dict[str, Any]) -> Configs:
    chosen = options.get("config")
    return Configs(absolute(chosen) if isinstance(chosen, Path) else None)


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
            ["--config"],
            type=Path,
            is_eager=True,
            metavar="FILE",
            help="Use this config for all files.",
        ),
        click.Option(
            ["--output-format"],
            type=click.Choice(list(FORMATS)),
            callback=_format,
            help="By default the config's, or else full.",
        ),
        click.Option(
            ["--baseline"],
            type=Path,
            metavar="FILE",
            help="Leave out the findings that this file holds.",
        ),
        click.Option(["--no-baseline"], is_flag=True, help="Do not use the config's baseline."),
        click.Option(["--exit-zero"], is_flag=True, help="Exit with 0 even if there are findings."),
        click.Option(["--no-cache"], is_flag=True, help="Read and write no cache."),
    ]


def target_finder(options: dict[str, Any]) -> TargetFinder:
    return TargetFinder(
        _configs(options),
        Selection(options["select"] or None, options["extend_select"], options["ignore"]).checked(),
        Patterns(Path.cwd().resolve(), options["exclude"]),
        options["force_exclude"],
    )


def baseline_filter(
    finder: TargetFinder, targets: Targets, options: dict[str, Any]
) -> FindingFilter:
    """Drops the accepted findings. Without the option, each file's config names its baseline."""
    if options["baseline"] and options["no_baseline"]:
        raise SetupError("give either --baseline or --no-baseline")
    if not options["baseline"] and (options["no_baseline"] or not finder.configs.name_a_baseline):
        return list
    from dplint.reporting.baseline import Baseline

    def file_for(path: Path) -> Path | None:
        return options["baseline"] or finder.configs.for_folder(path.parent).baseline

    named = sorted(set(filter(None, map(file_for, targets))))
    baselines = {file: Baseline(absolute(file)) for file in named}

    def unaccepted(findings: list[Finding]) -> list[Finding]:
        new = {each for each in findings if file_for(each.place.path) not in baselines}
        for file, baseline in baselines.items():
            new.update(baseline.unknown([f for f in findings if file_for(f.place.path) == file]))
        return [each for each in findings if each in new]

    return unaccepted


def find_targets(
    finder: TargetFinder, paths: Sequence[str], unsaved: Sequence[Path] = ()
) -> Targets:
    targets = finder.find(map(Path, paths if paths or unsaved else ["."]), unsaved)
    if not targets:
        click.echo("dplint: warning: no Python files to check", err=True)
    return targets
