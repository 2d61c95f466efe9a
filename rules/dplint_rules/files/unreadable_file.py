"""The engine reports this one itself. The rule gives it a name and a text."""

from dplint.rule import UNREADABLE_FILE, Rule

RULE = Rule(
    code=UNREADABLE_FILE,
    name="unreadable-file",
    summary="A file could not be analysed.",
    harm="""
        No other rule has looked at the file, so it must not pass for clean. dplint still checks the
        other files, and the other cells of a notebook.
    """,
    reported="""
        The finding gives one of these causes:

        - The file has a syntax error. Syntax that is newer than the interpreter that runs dplint is
          accepted.
        - Its bytes do not fit its encoding, or it is a broken notebook.
        - The file or its folder cannot be opened.
        - It is past a limit on size or nesting.
        - dplint, or one of its rules, failed on it.
        - `dplint fix` was killed while it was writing. This is reported until the next `dplint fix`
          completes or undoes the change.

        This rule stays on under `--select`. Only `ignore` and `per-file-ignores` switch it off, and
        a failure of dplint or of a rule is reported even then.
    """,
    fine="""
        If the file is not meant to be Python 3, as with a template, add it to `exclude`.
    """,
)
