"""Seeded property tests of the readers of notebooks, suppressions and configs."""

import ast
import json
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dplint.errors import SetupError
from dplint.fixing.splicing import applied
from dplint.reporting.findings import Place
from dplint.reporting.suppressions import Suppressions
from dplint.reporting.unused import comments_to_judge
from dplint.settings.config import Configs
from dplint.settings.declared import Declared
from dplint.settings.registry import installed_rules
from dplint.source.edits import Edit
from dplint.source.reading import source_of
from dplint.source.text import Source, Span, UnreadableError

seeded = settings(
    max_examples=120,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
BOOK = Path("a.ipynb")


def joined(pieces, separator="", **sizes):
    return st.lists(st.sampled_from(pieces), **sizes).map(separator.join)


def trees(keys, leaves):
    def grow(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner)

    return st.recursive(leaves, grow, max_leaves=8)


def book(texts, as_lines=True, **options):
    sources = (text.splitlines(keepends=True) if as_lines else text for text in texts)
    cells = [{"cell_type": "code", "source": each, "outputs": ["é"]} for each in sources]
    return json.dumps({"cells": cells}, **options).encode()


STATEMENTS = [
    *("x = 1", "", "# it's (", "!ls 'a (", "%cd ..", "y = !cat \\\n  a", "x?", "pip install a"),
    *("x = (1\n% 2)", 's = """\n!a\n"""', "if x:\n  !ls", "await f()", "%time z = f('é🙂')"),
]
cell_texts = joined(STATEMENTS, "\n", max_size=4)


@seeded
@given(st.lists(cell_texts, max_size=3), cell_texts, cell_texts, st.sampled_from(["\n", "\r\n"]))
def test_code_keeps_its_cell_and_row_among_magics(earlier, above, below, line_end):
    texts = [*earlier, f"{above}\nmarker = 1\n{below}"]
    source = source_of(BOOK, book(text.replace("\n", line_end) for text in texts))
    at = source.position(source.text.index("marker"))
    place = Place.within(BOOK, source, Span(at, at))
    assert source.failures == []
    assert (place.cell, place.span.start) == (len(texts), (above.count("\n") + 2, 1))
    assert place.lines == ("marker = 1",)


@seeded
@given(
    st.lists(joined([*"\n\r\\\"'([)%!?# \t\f\0x=:\ud800", "%%time", "%time ", "ls "]), max_size=3)
)
def test_any_cell_is_read_or_blamed(texts):
    source = source_of(BOOK, book(texts, as_lines=False))
    assert len(source.lines) == len(source.saved_lines)
    for failure in source.failures:
        place = Place.within(BOOK, source, Span(failure.position, failure.position))
        assert place.lines[0] in texts[place.cell - 1]
    compile(source.text, "cells", "exec", ast.PyCF_ONLY_AST)


KEYS = ["cells", "cell_type", "source", "metadata", "kernelspec", "language", "worksheets"]


@seeded
@given(trees(KEYS, st.sampled_from([None, 1, "code", "python"])), st.sampled_from(KEYS), st.data())
def test_any_json_is_read_or_refused(value, key, data):
    cell = {"cell_type": "code", "source": "x"}
    document = data.draw(st.sampled_from([value, {key: value}, {"cells": [{**cell, key: value}]}]))
    try:
        source = source_of(BOOK, json.dumps(document).encode())
    except UnreadableError as error:
        source = Source(f"# {error}")
    assert source.text.startswith(("# Cannot read the notebook: ", "\n")) or not source.text


@seeded
@given(
    texts=st.lists(joined(["x", "é", "🙂", "\n", "'\\t\"'\n", "\n#\t/"]), min_size=1, max_size=3),
    content=joined(["y", "\n", '"', "\\"]),
    layout=st.fixed_dictionaries(
        {
            "as_lines": st.booleans(),
            "indent": st.sampled_from([None, 1]),
            "ensure_ascii": st.booleans(),
        }
    ),
    data=st.data(),
)
def test_an_edit_gives_the_notebook_that_would_have_been_saved(texts, content, layout, data):
    texts = ["0\n" + "".join(f"#{line}\n" for line in text.split("\n")) + "0" for text in texts]
    at = data.draw(st.integers(0, len(texts) - 1))
    start, end = sorted(data.draw(st.tuples(*[st.integers(1, len(texts[at]))] * 2)))
    before = book(texts, **layout)
    span = Span(*map(Source(texts[at]).position, (start, end)))
    edit = Edit(BOOK, span, content, source_of(BOOK, before).checksum, at + 1)
    texts[at] = texts[at][:start] + content + texts[at][end:]
    assert applied(before, [edit]) == book(texts, **layout)


@seeded
@given(
    codes=st.lists(st.sampled_from(["DPL101", "DPL201", "DPL402"]), min_size=1, unique=True),
    form=st.sampled_from(["#{0}dplint{0}:{0}ignore{0}[{0}{1}{0}]", "#{0}noqa{0}:{0}{1}"]),
    gap=st.sampled_from(["", " ", "\t "]),
    comma=st.sampled_from([",", ", ", " ", " , "]),
    case=st.sampled_from([str, str.lower, str.upper]),
    before=st.sampled_from(["", "x = '#'  ", "x = 1  # type: ignore "]),
    reason=st.sampled_from(["", " it's [fine]", "  # nosec", " - DPL503"]),
)
def test_every_spelling_hides_its_codes_and_no_other(codes, form, gap, comma, case, before, reason):
    comment = case(form.format(gap, comma.join(codes)))
    found = Suppressions(Source(f"{before}{comment}{reason}\n"))
    every = ["DPL101", "DPL201", "DPL402", "DPL503"]
    assert {code for code in every if found.covers(code, range(1, 2))} == set(codes)
    assert Suppressions(Source(f"x = '''\n{comment}\n'''\n")).directives == []


WORDS = [
    "# dplint:",
    "# noqa:",
    "ignore",
    "file-ignore",
    "[",
    "]",
    "DPL101",
    "é",
    ",",
    " ",
    "#",
    "\n#",
]


@seeded
@given(joined(WORDS))
def test_removing_any_comment_leaves_the_code(text):
    code = "x = 1  #{}\ny = 2"
    source = Source(code.format(text))
    for comment in comments_to_judge(Path("a.py"), source):
        after = applied(source.text.encode(), [comment.removal]).decode()
        assert len(after) < len(source.text)
        assert ast.dump(ast.parse(after)) == ast.dump(ast.parse(code))


SETTINGS = [
    *("select", "extend-select", "ignore", "per-file-ignores", "exclude", "force-exclude"),
    *("output-format", "baseline", "dataset-bases", "loader-factories", "tool", "dplint", "!", "["),
]
LEAVES = st.sampled_from([True, 1, "", "DPL1", "a.B", "json", "!", "\\", "[z-a]", "/", "\0", "ALL"])


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def loaded(folder, data):
    (folder / "dplint.toml").write_bytes(data)
    return Configs().for_folder(folder)


@settings(seeded, max_examples=300)
@given(st.sampled_from(SETTINGS), st.lists(LEAVES, max_size=2) | trees(SETTINGS, LEAVES))
@example("exclude", ["[z-a]"])
def test_any_setting_works_or_is_refused_with_the_file_named(tmp_path, key, value):
    try:
        config = loaded(tmp_path, f"{toml(key)} = {toml(value)}".encode())
    except SetupError as error:
        outcome = str(error).startswith(f"{tmp_path / 'dplint.toml'}: ")
    else:
        outcome = isinstance(config.exclude.match(tmp_path / "a.py"), bool)
        outcome &= config.ignored_in(tmp_path / "a.py") <= installed_rules().keys()
    assert outcome


@seeded
@given(
    names=st.lists(st.from_regex(r"[a-cé]{1,3}\.[A-C]", fullmatch=True), max_size=3),
    header=st.sampled_from(["", "[tool.dplint]\n", "# é\n\n[tool.other]\nx = 1\n[tool.dplint]\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_config_means_the_same_however_it_is_saved(tmp_path, names, header, line_end, encoding):
    text = f"{header}stream-bases = {toml(names)}\nignore = [\n\t'DPL1',\n]"
    config = loaded(tmp_path, text.replace("\n", line_end).encode(encoding))
    assert config.declared == Declared(stream_bases=tuple(names))
    assert config.selection.ignore == ("DPL1",)
