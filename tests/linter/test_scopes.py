"""What is read from the text agrees with the tree, and trees do not outlast their use."""

import gc
import weakref
from pathlib import Path

import pytest

from dplint.semantics.modules import Module
from dplint.settings.registry import installed_rules
from dplint.source.text import Source
from dplint.workspace.checker import ProjectChecker

METHODS = {
    "def f(self, x): pass": ([], "self"),
    "async def f (\n        this,  # me\n    ): pass": ([], "this"),
    "def f(self: 'A', /): pass": ([], "self"),
    "def f(self=None): pass": ([], "self"),
    "def f(): pass": ([], ""),
    "def f(*args): pass": ([], ""),
    "def f(*, key): pass": ([], ""),
    "def f[T](self): pass": ([], "self"),
    "@staticmethod\n    def f(x): pass": (["staticmethod"], ""),
    "@ staticmethod\n    def f(x): pass": (["staticmethod"], ""),
    "@a.b  # why\n\n    @classmethod\n    def f(cls): pass": (["b", "classmethod"], "cls"),
    "@cache(\n        size=1)\n    def f(self): pass": (["cache"], "self"),
    "@hooks['setter']\n    def f(self): pass": (["setter"], "self"),
}
DATASET = """\
from torch.utils.data import DataLoader, Dataset

class Images(Dataset):
    def __getitem__(self, index):
        return self.images[index].cuda()

loader = DataLoader(Images(), num_workers=2)
"""


@pytest.mark.parametrize("method", METHODS)
def test_the_header_of_a_method(method):
    module = Module(Path("a.py"), Source(f"class A:\n    {method}\n"), lambda length: None)
    [scope] = module.scope.outlined[0].outlined
    assert (scope.decorators, scope.self_name) == METHODS[method]


def test_a_plain_header_needs_no_parsing():
    parsed = []
    source = Source("class A:\n    @property\n    def f(self):\n        return 1\n")
    [cls] = Module(Path("a.py"), source, parsed.append).scope.outlined
    assert (cls.outlined[0].owner, parsed) == (cls, [])


def test_trees_are_freed_without_the_collector(workspace, monkeypatch):
    """Workers turn it off."""
    path, engine = workspace.write("data.py", DATASET), ProjectChecker(workspace.root, {})
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
    gc.disable()
    try:
        assert engine.check(path, frozenset(installed_rules()), is_target=True).findings
        scopes = list(map(weakref.ref, engine._project.module(path).scopes))
        engine.forget_trees()
        assert scopes
        assert not any(each() for each in scopes)
    finally:
        gc.enable()


def test_no_remembered_answer_keeps_a_tree(workspace):
    text = """\
        from torch.utils.data import DataLoader
        def remembered(workers): return DataLoader([], num_workers=workers, persistent_workers=True)
        def calls(): return [remembered(each) for each in (0, 2)]
        for workers, kept in ((0, True), (2, False)):
            DataLoader([], num_workers=workers, persistent_workers=kept)
    """
    path, engine = workspace.write("data.py", text), ProjectChecker(workspace.root, {})
    assert engine.check(path, frozenset(installed_rules()), is_target=True).findings
    scopes = list(map(weakref.ref, engine._project.module(path).scopes))
    engine.forget_trees()
    assert not any(each() for each in scopes)


@pytest.mark.parametrize("name", ["data", "ข้อมูล", "ที่"])
def test_names_with_combining_marks_are_followed(workspace, name):
    workspace.verify(
        "DPL101",
        f"""
        class Images(Dataset):
            def __init__(self):
                self.set_{name}("cuda")
            def set_{name}(self, device):
                self.{name} = device
            def __getitem__(self, index):
                return self.images[index].to(self.{name})  # error
        """,
    )


def test_a_scheduler_that_is_named_only_by_a_key_is_found(workspace):
    workspace.verify(
        "DPL501",
        """
        def train(data, makers, optimizer):
            loader = DataLoader(data, batch_size=32)
            steps = len(loader) * 10
            plan = makers["scheduler"](optimizer, total_steps=steps)  # warning
            for epoch in range(10):
                loader = DataLoader(data, batch_size=32 * (epoch + 1))
                for batch in loader:
                    plan.step()
        """,
    )
