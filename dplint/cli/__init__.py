"""The `dplint` command."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from dplint import __version__
from dplint.cli.terminal import complain
from dplint.errors import SetupError

_COMMANDS = ("check", "fix", "rule", "run", "server")


class _Commands(click.Group):
    """Each command has a module of its name, which is loaded only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            complain(error)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="dplint %(version)s")
def main() -> None:
    """Find the PyTorch data-pipeline bugs that do not crash."""
