"""Needs an environment with torch-xla, which runs on a CPU. See docs/runtime/index.md."""

from importlib.util import find_spec

import pytest
from rt_launch import SUPPORT, python

pytestmark = pytest.mark.skipif(find_spec("torch_xla") is None, reason="needs torch-xla")


def test_two_xla_replicas_get_their_own_shards():
    two_devices = {"PJRT_DEVICE": "CPU", "CPU_NUM_DEVICES": "2"}
    assert python(SUPPORT / "rt_xla_job.py", "replicas", env=two_devices).count("checked") == 2


def test_the_loader_on_an_xla_device():
    assert "checked" in python(SUPPORT / "rt_xla_job.py", env={"PJRT_DEVICE": "CPU"})
