"""The engine reports this one itself. The rule gives it a name and a text."""

from dplint.rule import UNREADABLE_FILE, Rule

RULE = Rule(
    code=UNREADABLE_FILE,
    name="unreadable-file",
    summary="A file could not be analysed.",
    harm="""
        No other rule has looked at the file, so it must not pass for clean. The other files are
        still checked.
    """,
    reported="""
        A syntax error, with its line; bytes that do not fit the file's encoding; a file or folder
        that cannot be opened; and a failure of dplint itself on the file. Syntax that is newer
        than the interpreter that runs dplint is accepted.

        This rule stays on under `--select`. Only `ignore` and `per-file-ignores` switch it off.
    """,
    fine="""
        The file is not meant to be Python 3, as with a template. Add it to `exclude`.
    """,
)
