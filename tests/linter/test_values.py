"""What an expression can be. `...` stands for a value that is not known."""

import pytest

from dplint.index.files import FileIndex
from dplint.libraries import LIBRARIES
from dplint.pipeline.data.library import TorchLibrary
from dplint.semantics.analysis import Analysis
from dplint.semantics.patterns import word_pattern
from dplint.semantics.project import Project
from dplint.semantics.values import Constant

PARSER = "import argparse\np = argparse.ArgumentParser()\n"
EASY = "from easydict import EasyDict as E\nc = E()\nc.a = E()\nc.a.n = 4\n"
SETTINGS = "from dataclasses import *\n@dataclass\nclass C:\n  n: int = field(default=4)\n"
CASES = {
    "argparse": (
        PARSER + "p.add_argument('-n', '--n-x', default=4)\nask(p.parse_args().n_x)",
        4,
        ...,
    ),
    "a switch in a group": (
        PARSER + "g = p.add_argument_group()\ng.add_argument('--no', dest='n', "
        "action='store_false')\na, _ = p.parse_known_args()\nask(a.n)",
        *(True, ...),
    ),
    "a helper declares it": (
        PARSER + "def add(q): q.add_argument('--n', default=4)\nadd(p)\nask(p.parse_args().n)",
        *(4, ...),
    ),
    "another parser's": (
        PARSER + "argparse.ArgumentParser().add_argument('--n', default=4)\nask(p.parse_args().n)",
        ...,
    ),
    "the environment": ("import os\nask(int(os.environ.get('N', '4')))", 4, ...),
    "click": (
        "import click\n@click.command()\n@click.option('--n', default=4)\ndef f(n): ask(n)\nf()",
        *(4, ...),
    ),
    "gin": ("import gin\n@gin.configurable\ndef f(n=4): ask(n)\nf()", 4, ...),
    "fire": ("import fire\ndef f(n=4): ask(n)\nf()\nfire.Fire(f)", 4, ...),
    "absl": (
        "from absl import flags\nflags.DEFINE_integer('n', 4, '')\nask(flags.FLAGS.n)",
        4,
        ...,
    ),
    "tyro": (SETTINGS + "import tyro\nask(tyro.cli(C).n)", 4, ...),
    "a dataclass's default": (SETTINGS + "ask(C().n)", 4, ...),
    "a dataclass's argument": (SETTINGS + "ask(C(2).n)", 2),
    "a dataclass that does something": (SETTINGS + "  def __len__(s): pass\nask(C().n)", 4),
    "an attribute dict": (EASY + "def f(n): ask(n)\nf(**c.a)", 4),
    "one that is only read": (EASY + "def f(d): ask(d.a.n)\nf(c)", 4),
    "one that is overwritten": (
        EASY + "def load(d, k): d[k] = input()\nload(c, input())\ndef f(): ask(c.a.n)",
        *(4, ...),
    ),
    "yacs": (
        "from yacs.config import CfgNode as N\nc = N()\nc.a = N()\nc.a.n = 4\nask(c.clone().a.n)",
        *(4, ...),
    ),
    "a namespace": ("import argparse\nask(vars(argparse.Namespace(**{'n': 4}))['n'])", 4),
    "a project's attribute dict": (
        "class D(dict):\n  __getattr__ = dict.get\nask(D({'a': {'n': 4}}).a.n)",
        4,
    ),
    "a wrapper's argument": (
        "def d(f):\n  def w(): return f(4)\n  return w\n@d\ndef f(n=2): ask(n)\nf()",
        4,
    ),
    "a wrapper's result": (
        "def d(f):\n  def w(): return f() + 1\n  return w\n@d\ndef f(): return 3\nask(f())",
        4,
    ),
    "a caller through partial": (
        "from functools import partial\ndef f(n): ask(n)\ng = partial(f, 4)\ng()",
        *(4, ...),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values(workspace, name):
    text, *expected = CASES[name]
    path = workspace.write("main.py", text)
    project = Project(FileIndex(workspace.root, {}), LIBRARIES)
    analysis = Analysis(project, project.module(path), TorchLibrary())
    frames = analysis.frames_matching(word_pattern("ask"))
    (call,) = (each for frame in frames for each in frame.calls() if each.name == "ask")
    values = call.at(call.node.args[0].value).values()
    assert {each.value if isinstance(each, Constant) else ... for each in values} == {*expected}
