"""Reading and composing configs, apart from any code."""

import time
from pathlib import Path

import pytest

from dplint.configs.files import ConfigFiles, Experiment
from dplint.configs.gists import Gists
from dplint.configs.lookups import Lookup
from dplint.configs.nodes import Mark
from dplint.configs.yaml_files import read_yaml

ROOT = Path("/project")
UNKNOWN = Mark.UNKNOWN


def files_of(texts):
    data = {ROOT / k: v if isinstance(v, bytes) else v.encode() for k, v in texts.items()}
    return ConfigFiles(ROOT, data.get)


def plain(node):
    if isinstance(node.value, dict):
        return {key: plain(node.get(key)) for key in node.keys()}  # noqa: SIM118
    return node.value if node.is_scalar else list(map(plain, node.value))


def first(texts, *rest):
    files = files_of(texts)
    return files.tree(Experiment(ROOT / next(iter(texts)), *rest)), files


def doubling(line, start, count=60):
    return start + "".join(line.format(n=n + 1, m=n) for n in range(count))


REFUSED = {
    "aliases": ({"a.yaml": doubling("a{n}: &a{n} [*a{m}, *a{m}]\n", "a0: &a0 [1]\n")}, "expands"),
    "merge keys": (
        {"a.yaml": doubling("a{n}: &a{n} {{x: {{<<: *a{m}}}, y: *a{m}}}\n", "a0: &a0 {}\n")},
        "expands",
    ),
    "own anchor": ({"a.yaml": "a: &a [*a]"}, "inside its own anchor"),
    "depth": ({"a.yaml": "a: " + "[" * 500 + "]" * 500}, "nests"),
    "deep json": ({"a.json": '{"a":' * 50_000}, "nests"),
    "deep toml": ({"a.toml": "a = " + "[" * 50_000}, "nests"),
    "long toml key": ({"a.toml": "a" + ".a" * 20_000 + " = 1"}, "nests"),
    "size": ({"a.yaml": "a: 1\n" * 200_000}, "over the limit"),
    "syntax": ({"a.yaml": "a: {{ b }\n"}, "not valid"),
    "null byte": ({"a.yaml": "a: 1\nbb: 2\0"}, "not valid"),
    "documents": ({"a.yaml": "a: 1\n---\nb: 2"}, "more than one"),
    "parents": ({"a.yaml": "_base_: b.yaml", "b.yaml": "_base_: a.yaml"}, "circle"),
    "python parents": ({"a.py": "_base_ = 'a.py'"}, "circle"),
    "python values": ({"a.py": doubling("a{n} = [a{m}, a{m}]\n", "a0 = 1\n")}, "expands"),
    "python depth": ({"a.py": "a = b" + ".c" * 5000}, "nests"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    texts, cause = REFUSED[name]
    started = time.process_time()
    tree, files = first(texts)
    assert tree.value is UNKNOWN
    assert [cause in str(each) for each in files.refused.values()] == [True]
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"a.yaml": "defaults: [b]", "b.yaml": "defaults: [a]"}, "back to it"),
        ({f"{n}.yaml": f"defaults: ['{n + 1}@x', '{n + 1}@y']" for n in range(40)}, "more than"),
    ],
)
def test_hydras_refusals(texts, cause):
    tree, files = first(texts, ROOT)
    assert tree.value is UNKNOWN
    assert [cause in str(each) for each in files.refused.values()] == [True]


def test_nothing_is_run(tmp_path):
    made = tmp_path / "made"
    tagged = f"a: !!python/object/apply:os.mkdir ['{made}']\nb: !include x.yaml\nc: !!float 1e3"
    assert plain(first({"a.yaml": tagged})[0]) == {"a": UNKNOWN, "b": UNKNOWN, "c": 1000.0}
    code = f"a = open({str(made)!r}, 'w')\nb = 1\nc = 2\nif a:\n    b = 3"
    assert plain(first({"a.py": code})[0]) == {"a": UNKNOWN, "b": UNKNOWN, "c": 2}
    assert not made.exists()


def test_no_file_outside_the_project_is_read():
    files = ConfigFiles(ROOT, {ROOT / "a.yaml": b"_base_: ../b.yaml", Path("/b.yaml"): b"x: 1"}.get)
    assert Lookup(files.tree(Experiment(ROOT / "a.yaml"))).at(("x",)).value is UNKNOWN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows(encoding):
    node = first({"a.yaml": "# é\r\na:\r\n  b: On\r\n".encode(encoding)})[0].get("a").get("b")
    assert (node.value, node.place[1:]) == (True, (3, 3, 8))


def test_json_with_line_comments():
    text = '{ // it\'s "odd\n"a": "x://y\\"//", // note: this\n"b": 2 // last\n}'
    tree = first({"a.json": text})[0]
    assert tree.get("a").value == 'x://y"//'
    assert (tree.get("b").value, tree.get("b").place.row) == (2, 3)


def test_json_with_an_escaped_emoji():
    node = first({"a.json": r'{"name": "\ud83d\ude80", "b": true}'})[0].get("b")
    assert (node.value, node.place.column) == (True, 26)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${n}", 0),
        ("${.same}", "x"),
        ("${..items[1]}", 2),
        ("cuda:${n}", "cuda:0"),
        ("${link.same}", "x"),
        ("${a.b}", UNKNOWN),
        ("${a.b}${a.b}", UNKNOWN),
        ("${absent}", UNKNOWN),
        ("${oc.env:HOME}", UNKNOWN),
        ("???", UNKNOWN),
    ],
)
def test_references(value, expected):
    text = f"n: 0\nitems: [1, 2]\nlink: ${{a}}\na:\n  same: x\n  b: {value}"
    assert Lookup(first({"a.yaml": text})[0]).at(("a", "b")).value == expected


HYDRA = {
    "main.yaml": "defaults:\n- db: small\n- db@spare: big\n- optional local: me\n- exp: null\n"
    "- _self_\ndb: {own: 1}",
    "db/small.yaml": "size: 1\nown: 0",
    "db/big.yaml": "defaults: [small, {engine: fast}]\nsize: 9",
    "db/engine/fast.yaml": "speed: 2",
    "exp/x.yaml": "# @package _global_\ndefaults:\n- override /db: big\nseed: 3",
    "exp/z.yaml": "# @package __global__\nseed: 5",
    "extra/y.yaml": "# @package db.more\nkey: 4",
}
BIG = {"size": 9, "own": 0, "engine": {"speed": 2}}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("", {"db": {"size": 1, "own": 1}}),
        ("db/big", {"db": BIG | {"own": 1}}),
        ("exp/x", {"db": BIG | {"own": 1}, "seed": 3}),
        ("exp/z", {"db": {"size": 1, "own": 1}, "seed": 5}),
        ("extra/y", {"db": {"size": 1, "own": 1, "more": {"key": 4}}}),
    ],
)
def test_hydra(choice, expected):
    choices = ((choice.split("/")[0], ROOT / f"{choice}.yaml"),) if choice else ()
    assert plain(first(HYDRA, ROOT, choices)[0]) == expected | {"spare": BIG}


def test_python_configs_inherit():
    texts = {
        "a.py": "_base_ = ['b.py']\n_base_.feed.more = 1\n"
        "feed = dict(size={{_base_.n}}, rows=dict(_delete_=True, y=2))\nother = _base_.n",
        "b.py": "n = 4\nfeed = dict(size=1, rows=dict(x=1))\nfeed.update(last=True)",
    }
    feed = {"size": 4, "rows": {"y": 2}, "last": True, "more": 1}
    assert plain(first(texts)[0]) == {"n": 4, "other": 4, "feed": feed}


@pytest.mark.parametrize(
    ("other", "is_alike"),
    [
        ("# New.\nlr: 0.1\nval:\n  size: 64\n  last: true", True),
        ("val:\n  size: 1\n  last: true", False),
        ("val:\n  size: 8\ntest:\n  last: true", False),
        ("x: &x 1\nval:\n  size: 8\n  last: true", False),
    ],
)
def test_gists_differ_where_a_value_may(other, is_alike):
    gists = Gists(["val", "size", "last"])
    assert (gists.of("val:\n  size: 8\n  last: true") == gists.of(other)) == is_alike


@pytest.mark.parametrize("character", ["\x85", "\u2028", "\u2029", "x"])
def test_only_a_newline_starts_a_row(character):
    text = f'a: "one{character}two"\nb: {{c: "{character}", d: 1}}\ne: 2\n'
    found = read_yaml(text, Path("a.yaml")).value
    assert found["b"].value["d"].place[1:3] == (2, 13)
    assert found["e"].place[1:3] == (3, 1)
