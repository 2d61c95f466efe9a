"""What the runtime imports, and when."""

from rt_launch import python

import dplint_runtime

HEAVY = """
import sys

def heavy():
    names = "dplint dplint_rules libcst ignite lightning pytorch_lightning accelerate".split()
    return [name for name in names if name in sys.modules]
"""


def test_ignite_and_lightning_are_imported_only_by_the_parts_that_need_them():
    script = """
from dplint_runtime import DeviceLoader, NoPrefetchFetcher, auto_dataloader, repeat, shard
loader = auto_dataloader(shard([1, 2]))
next(repeat(DeviceLoader(NoPrefetchFetcher(loader), "cpu")))
loader.load_state_dict(loader.state_dict())
assert heavy() == [], heavy()
from dplint_runtime import ProgressBar, VariableEpochEngine, create_supervised_trainer
assert heavy() == ["ignite"], heavy()
from dplint_runtime.lightning import NoPrefetchCallback
assert heavy() == ["ignite", "lightning", "pytorch_lightning"], heavy()
print("checked")
"""
    assert "checked" in python("-c", HEAVY + script)


def test_torch_alone_is_enough_and_a_missing_library_is_named():
    script = """
import sys
sys.modules.update(dict.fromkeys(["numpy", "ignite", "lightning", "pytorch_lightning"]))
from dplint_runtime import auto_dataloader
print(sorted(auto_dataloader([1, 2, 3], batch_size=None, shuffle=True)))
for statement in ("from dplint_runtime import ProgressBar", "import dplint_runtime.lightning"):
    try:
        exec(statement)
    except ImportError as error:
        print(error)
"""
    output = python("-c", script)
    for expected in ("[1, 2, 3]", "pip install pytorch-ignite", "pip install lightning"):
        assert expected in output


def test_the_public_names():
    assert sorted(dplint_runtime.__all__) == [
        "DeviceLoader",
        "NoPrefetchFetcher",
        "ProgressBar",
        "VariableEpochEngine",
        "auto_dataloader",
        "create_supervised_trainer",
        "repeat",
        "shard",
    ]
    assert all(callable(getattr(dplint_runtime, name)) for name in dplint_runtime.__all__)
