"""DPL002: suppression comments that do nothing.

Each file's comments are gathered with its other results. They are judged once all results are in,
since a comment can hide a finding that starts from another file.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dplint.errors import suggestion
from dplint.reporting.findings import Finding, Place
from dplint.reporting.results import Comment, Doubt, FileResult
from dplint.reporting.suppressions import FILE_IGNORE, IGNORE, NOQA, Directive, suppressions_in
from dplint.rule import UNREADABLE_FILE, Severity
from dplint.settings.registry import installed_rules
from dplint.source.edits import Edit, Fix
from dplint.source.outline import code_only
from dplint.source.text import Position, Source, Span

UNUSED_SUPPRESSION = "DPL002"

_CODE = re.compile(r"([A-Z]+)[0-9]*")
_OWN_WORDS = (IGNORE, FILE_IGNORE, NOQA)
_WORDS_OF_OTHER_TOOLS = ("disable", "noqa", "skip", "skip-file", "off")
# The statements on which `dplint run` can report what `dplint check` does not.
_WATCHED_CODE = (
    r"(?i:loader)\w*\s*\(|\.(?:run|set_data|fit|train|prepare)\(|\bnext\("
    r"|^\s*(?:class|def|for|raise)\b"
)


def comments_to_judge(path: Path, source: Source) -> Iterator[Comment]:
    directives = suppressions_in(source).directives
    if any(each.word == FILE_IGNORE and _is_kept(each) for each in directives):
        return
    # Most `noqa` comments are for other tools.
    directives = [each for each in directives if not _is_kept(each) and any(_doubts(each, False))]
    if not directives:
        return
    lines = list(_logical_lines(code_only(source.text) + "\n"))
    ends = [end for end, _ in lines]
    watched = [bool(re.search(_WATCHED_CODE, text)) for _, text in lines]
    for directive in directives:
        at = bisect_right(ends, source.offset(directive.span.start))
        is_watched = any(watched if directive.word == FILE_IGNORE else watched[at : at + 1])
        if doubts := tuple(_doubts(directive, is_watched)):
            place = Place.within(path, source, directive.span)
            removal = Edit.within(path, source, _with_reason(directive.span, source), "")
            yield Comment(place, directive.word, directive.selectors, doubts, removal)


def _is_kept(directive: Directive) -> bool:
    """Only by DPL002's own code or name, or else `ignore[ALL]` could never be reported."""
    return any(directive.codes_of(each) == {UNUSED_SUPPRESSION} for each in directive.selectors)


def _logical_lines(code: str) -> Iterator[tuple[int, str]]:
    """Where each ends, and its text."""
    start = depth = 0
    for line in re.finditer(r".*\n?", code):
        depth += sum(map(line[0].count, "([{")) - sum(map(line[0].count, ")]}"))
        if depth <= 0 and line[0].strip():
            yield line.end(), code[start : line.end()]
            start = line.end()


def _doubts(directive: Directive, is_watched: bool) -> Iterator[Doubt]:
    word, rules = directive.word, installed_rules()
    if word not in _OWN_WORDS:
        hint = _hint(word, [IGNORE, FILE_IGNORE])
        if hint or directive.selectors or word in _WORDS_OF_OTHER_TOOLS:  # Otherwise it is prose.
            yield Doubt("", frozenset(), f"dplint knows no `{word}` comment{hint}")
        return
    if not directive.selectors:
        yield Doubt("", frozenset(), f"`{word}` names no rule in brackets, so it hides nothing")
    for selector in directive.selectors:
        codes = directive.codes_of(selector) & rules.keys()
        if not codes and _is_meant_for_us(selector, word):
            hint = _hint(selector, [*rules, *(rule.name for rule in rules.values())])
            # Codes that are a digit apart have nothing else in common.
            hint = "" if re.fullmatch(r"DPL\d{3}", selector.upper()) else hint
            yield Doubt(selector, frozenset(), f"`{selector}` is not a rule{hint}")
        judged = [rules[code] for code in codes - {UNREADABLE_FILE, UNUSED_SUPPRESSION}]
        if codes and not any(rule.watched and (is_watched or not rule.triggers) for rule in judged):
            yield Doubt(selector, frozenset(rule.code for rule in judged))


def _hint(given: str, known: list[str]) -> str:
    question = suggestion(given, known).removeprefix("; ")
    return question and f" ({question})"


def _is_meant_for_us(selector: str, word: str) -> bool:
    """A code with other letters may be another tool's, or of rules that are not installed here."""
    code = _CODE.fullmatch(selector.upper())
    if code is None or selector.isalpha():
        return True
    known = {re.sub(r"\d", "", each) for each in installed_rules()}
    return code[1] in known or (word != NOQA and bool(suggestion(code[1], ["DPL"])))


def _with_reason(directive: Span, source: Source) -> Span:
    """The text to take out, which stops at any further comment on the line."""
    (row, first), (_, last) = directive
    line = source.lines[row - 1]
    if following := re.compile(r"#(?!\d)").search(line, last - 1):  # `#12` is an issue.
        return Span(directive.start, Position(row, following.start() + 1))
    before = line[: first - 1].rstrip()
    if before or row == len(source.lines):
        return Span(Position(row, len(before) + 1), Position(row, len(line) + 1))
    return Span(Position(row, 1), Position(row + 1, 1))


def unused_suppressions(
    results: Sequence[FileResult], codes_for: Callable[[Path], frozenset[str]]
) -> Iterator[Finding]:
    """`codes_for` gives the rules that are on in a file. Only those are judged."""
    hidden = (each for result in results for each in result.suppressed)
    used = {(place, each.code) for each in hidden for place in each.comments}
    for comment in (each for result in results for each in result.comments):
        ran = codes_for(comment.place.path)
        doubts = [
            doubt
            for doubt in comment.doubts
            if doubt.codes <= ran and all((comment.place, code) not in used for code in doubt.codes)
        ]
        if doubts:
            yield _finding(comment, doubts)


def _finding(comment: Comment, doubts: list[Doubt]) -> Finding:
    mistakes = [doubt.mistake for doubt in doubts if doubt.mistake]
    needless = ", ".join(doubt.selector for doubt in doubts if not doubt.mistake)
    kept = [each for each in comment.selectors if all(each != doubt.selector for doubt in doubts)]
    kept = kept if comment.word in _OWN_WORDS else []
    problems = [*mistakes, *filter(None, [needless and f"no {needless} finding is hidden here"])]
    edit, action = comment.removal, "Remove the comment"
    if kept:
        listed = ", ".join(kept)
        text = (
            f"# noqa: {listed}" if comment.word == NOQA else f"# dplint: {comment.word}[{listed}]"
        )
        edit = edit._replace(span=comment.place.span, content=text)
        action = f"Remove {', '.join(doubt.selector for doubt in doubts)} from the comment"
    guesses = ("the comment is not meant to hide anything",) if mistakes else ()
    remedy = "Write it as in `# dplint: ignore[DPL101]`, or remove it" if mistakes else action
    message = f"Unused suppression: {'; '.join(problems)}"
    fix = Fix(action, (edit,), guesses)
    return Finding(UNUSED_SUPPRESSION, Severity.WARNING, comment.place, message, remedy, fix=fix)
