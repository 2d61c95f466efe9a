"""The backward walker, asked about the argument of `probe(...)` in small programs."""

from ast import literal_eval
from textwrap import dedent

import pytest

from dplint.checks.facts import Facts
from dplint.libraries.flows import Link
from dplint.semantics import limits
from dplint.semantics.backward import trace_back

HEADER = "import copy, random, torch\nimport numpy as np\nfrom torch.utils.data import Dataset\n"


@pytest.fixture
def ask(workspace, monkeypatch):
    def ask(program, question):
        answer = workspace.root / "answer.txt"  # The check runs in another process.

        def note_answer(facts):
            for frame in map(facts._analysis.any_call_of, scopes(facts._analysis.module.scope)):
                for probe in (each for each in frame.calls() if each.name == "probe"):
                    answer.write_text(repr(question(probe.at(probe.node.args[0].value))))
            return ()

        monkeypatch.setattr(Facts, "reused_buffers", note_answer)
        workspace.write("main.py", HEADER + dedent(program))
        assert workspace.findings("--select", "DPL205", "--no-cache") == []
        return literal_eval(answer.read_text())

    return ask


def scopes(scope):
    yield scope
    for child in scope.children.values():
        yield from scopes(child)


def markers(along):
    """The calls of `a()`, `b()` and `c()` whose whole result the trace meets."""

    def met(site):
        found = {each.site.code() for each in trace_back([site], along) if not each.path}
        return "".join(name for name in "abc" if f"{name}()" in found)

    return met


@pytest.mark.parametrize(
    ("program", "along", "expected"),
    [
        ("x, y = a(), b()\nprobe(y)", Link.SAME, "b"),
        ("x = {'k': [a(), b()], 'l': c()}\nprobe(x['k'][1])", Link.SAME, "b"),
        ("x = {'k': [a(), b()]}\nprobe(x)", Link.SAME, ""),
        ("x = {'k': [a(), b()]}\nprobe(x)", Link.HOLDS, "ab"),
        ("x = []\nx.append(a())\nx.extend([b()])\nx += [c()]\nprobe(x[i])", Link.UPDATE, "abc"),
        ("x = {}\nx['k'] = a()\nx.update(l=b())\nprobe(x.get('l', c()))", Link.SAME, "bc"),
        ("for i, (x, y) in enumerate(zip([a()], [b()])):\n probe(y)", Link.SAME, "b"),
        ("for k, v in {k: a() for k in b()}.items():\n probe(v)", Link.SAME, "a"),
        ("for k in list({'k': a()}):\n probe(k)", Link.CONTENTS, ""),
        ("probe(sorted([a(), b()])[1:][0])", Link.SAME, "ab"),
        ("probe(copy.copy({'k': a(), 'l': b()})['k'])", Link.SAME, "a"),
        ("probe(copy.deepcopy({'k': a()})['k'])", Link.ALIAS, ""),
        ("probe(torch.from_numpy(a()[1:]).view(b()).T)", Link.ALIAS, "a"),
        ("probe(np.array(a()))", Link.ALIAS, ""),
        ("from numpy import array as f\nprobe(f(a(), b()))", Link.COPY, "a"),
        ("probe(f(a()[b()], len(c())) * 2)", Link.DATA, ""),
        ("probe(f(a(), x[b()], len(c())) * 2)", Link.DATA, "a"),
        ("probe(f(a(), x[b()], len(c())) * 2)", Link.ANY, "abc"),
        ("def f(x, y):\n return y, x\nprobe(f(a(), b())[0])", Link.SAME, "b"),
        ("def f(*xs):\n return xs[1]\nprobe(f(a(), b()))", Link.SAME, "b"),
        ("def f(x):\n probe(x)\nf(a())\nf(x=b())", Link.SAME, "ab"),
        ("def f():\n yield a()\n yield from [b()]\nprobe(next(f()))", Link.SAME, "ab"),
        ("ON = False\nprobe(a() if ON else b())", Link.SAME, "b"),
        ("X = []\ndef f():\n X.append(a())\ndef g():\n probe(X[0])", Link.SAME, "a"),
        (
            """
            class Keeper:
                def __init__(self, first):
                    self.items = [first]
                def fill(self):
                    self.items.append(b())
                @property
                def last(self):
                    return self.items[-1]
            probe(Keeper(a()).last)
            """,
            Link.SAME,
            "ab",
        ),
    ],
)
def test_what_a_trace_meets(ask, program, along, expected):
    assert ask(program, markers(along)) == expected


def test_an_end_tells_which_part_of_it_was_taken(ask):
    def ends(site):
        return [(each.site.code(), each.path) for each in trace_back([site]).ends]

    assert ask("x, y = a()['k']\nprobe(y.field)", ends) == [("a()", ("k", 1, ".field"))]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("x = 0\nfor i in y:\n x = [x][0]\nprobe(x)", True),
        ("x = a()\nwhile x:\n x = x['next']\nprobe(x)", False),
        (f"probe([{'0, ' * limits.BACKWARD_STEPS}])", False),
    ],
    ids=["cycle", "long path", "many steps"],
)
def test_a_trace_says_when_it_was_cut_short(ask, program, expected):
    assert ask(program, lambda site: trace_back([site], Link.DATA).complete) is expected
