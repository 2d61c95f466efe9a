"""The runner reports this one itself. The rule gives it a name and a text."""

from dplint.rule import Rule

RULE = Rule(
    code="DPL002",
    name="unused-suppression",
    summary="A suppression comment hides nothing.",
    harm="""
        A comment that has outlived its finding will hide the next finding on that statement. A
        mistyped comment never hid anything.
    """,
    reported="""
        A `# dplint: ignore[...]`, `# dplint: file-ignore[...]` or `# noqa: DPL...` comment is
        reported if it names a rule that ran and found nothing there. A mistyped comment is reported
        too: one that names no known rule, one that misspells `ignore`, or a `# dplint: ignore`
        without brackets.
    """,
    fine="""
        To keep a comment that is reported, add this rule to it: `# dplint: ignore[DPL301, DPL002]`.

        You seldom need that for a comment that is there for `dplint run`. The rules that `run`
        checks are not judged on a statement that builds or runs a loader, or on a `class`, `def`,
        `for` or `raise` line.

        Only the rules that are on for the file are judged, so `--select DPL002` alone finds only
        the mistyped comments. The codes of other tools, and of rule packages that are not
        installed, are left alone. So is every comment in a file that has a DPL001.
    """,
    fix="""
        It removes the comment together with its reason. If some of its codes are still needed, it
        removes only the others. Other comments on the line stay. The fix is unsafe for a mistyped
        comment, since you may want to correct that instead.
    """,
    bad="""
        image = image.float()  # dplint: ignore[DPL101]
    """,
    good="""
        image = image.float()
    """,
)
