"""Write docs/rules/ from the rules themselves: `python docs/make_rule_pages.py`."""

from pathlib import Path

from dplint.reporting.explanations import explanation
from dplint.settings.registry import installed_rules

DOCS = Path(__file__).parent
INTRODUCTION = """\
# Rules

A finding is an **error** when the code proves the harm, and a **warning** when the harm needs
something plausible that the code leaves open, such as a worker count from the command line. Where
the code proves it harmless, or dplint cannot tell what an object is, there is no finding.
**Advice** is shown only for a rule that you select. DPL706, DPL901 and DPL902 give nothing else,
and nor does DPL207 unless the project chooses a start method that pickles. DPL208, DPL606 and the
DPL7 rules judge a running job, so only `dplint run` reports them.

The figures on these pages are what the programs in [examples/bugs](../../examples/bugs) print on a
CPU. The tests run each program, apply `dplint fix`, and run it again. The proofs of DPL101 and
DPL102, with both CUDA errors, and DPL902's pinning were also run on an H200 with torch 2.11.

| Code | Name | Finds |
|---|---|---|
"""


def pages() -> dict[Path, str]:
    rules = [rule for rule in installed_rules().values() if rule.code.startswith("DPL")]
    rows = (f"| {rule.code} | [{rule.name}]({rule.name}.md) | {rule.summary} |\n" for rule in rules)
    made = {DOCS / "rules" / f"{rule.name}.md": explanation(rule) for rule in rules}
    return {**made, DOCS / "rules" / "index.md": INTRODUCTION + "".join(rows)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
