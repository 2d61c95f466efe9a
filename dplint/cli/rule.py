"""`dplint rule`."""

from __future__ import annotations

import click

from dplint.errors import SetupError
from dplint.reporting.explanations import explanation
from dplint.settings.registry import find_rule, installed_rules


@click.command()
@click.argument("code_or_name", required=False)
@click.option("--all", "every_rule", is_flag=True, help="Explain every rule.")
def rule(code_or_name: str | None, every_rule: bool) -> None:
    """Explain a rule, given as DPL101 or as device-in-dataset."""
    if every_rule == (code_or_name is not None):
        raise SetupError("give either a rule's code or name, or --all")
    rules = installed_rules().values() if code_or_name is None else [find_rule(code_or_name)]
    click.echo("\n".join(map(explanation, rules)), nl=False)
