"""`dplint server`."""

from __future__ import annotations

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some clients add it.
def server() -> None:
    """Show findings in an editor, as a language server on standard input and output."""
    from dplint.server.protocol import serve  # `dplint --help` loads this module too.

    serve()
