"""The `dplint` command."""

from __future__ import annotations

from typing import Any

import click

from dplint import __version__
from dplint.cli.check import check
from dplint.cli.fix import fix
from dplint.cli.rule import rule
from dplint.errors import SetupError
from dplint.reporting.excerpts import printable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            click.echo(f"dplint: error: {printable(str(error))}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="dplint %(version)s")
def main() -> None:
    """Find the PyTorch data-pipeline bugs that do not crash."""


main.add_command(check)
main.add_command(fix)
main.add_command(rule)
