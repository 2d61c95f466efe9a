"""Write docs/rules/ from the rules themselves: `python docs/make_rule_pages.py`."""

from pathlib import Path

from dplint.reporting.explanations import explanation
from dplint.rule import Rule
from dplint.settings.registry import installed_rules

DOCS = Path(__file__).parent
INDEX = """\
# Rules

The table says which command finds each bug. [`dplint check`](../checking.md) reads your code, and
[`dplint run`](../run.md) watches your job. Where both find a bug, `run` can also see it in code
that `check` cannot follow, provided that
[the job does enough to show it](../run.md#what-is-checked). `dplint rule CODE` prints a rule's page
in the terminal.

| Code | Name | Finds | `check` | `run` |
|---|---|---|---|---|
{rows}

## Errors, warnings and advice

A finding is an **error** when the code proves the harm. It is a **warning** when the harm needs
something plausible that the code leaves open, such as a worker count from the command line. There
is no finding if the code is proved harmless, or if dplint cannot tell what an object is.

**Advice** is shown only for a rule that you select, as with `--extend-select DPL901`. DPL706,
DPL901 and DPL902 give only advice. So does DPL207, unless your project chooses a start method that
pickles.

## The figures on these pages

The figures are what the programs in [examples/bugs](../../examples/bugs) print on a CPU. The tests
run each program, apply `dplint fix` or take the [corrected program](../../examples/corrected), and
run it again. The programs for DPL101 and DPL102, with both of their CUDA errors, and the one for
DPL902 were also run on an H200 with torch 2.11.
"""


def row(rule: Rule) -> str:
    # The rules about files and comments have no check of their own, since the linter reports them.
    in_code = rule.check is not Rule._field_defaults["check"] or not rule.watched
    marks = " | ".join("yes" if each else "no" for each in (in_code, rule.watched))
    return f"| {rule.code} | [{rule.name}]({rule.name}.md) | {rule.summary} | {marks} |"


def pages() -> dict[Path, str]:
    rules = [rule for rule in installed_rules().values() if rule.code.startswith("DPL")]
    made = {DOCS / "rules" / f"{rule.name}.md": explanation(rule) for rule in rules}
    return {**made, DOCS / "rules" / "index.md": INDEX.format(rows="\n".join(map(row, rules)))}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
