"""The names that a fix brings in, and those that it leaves with no use."""

import pytest

LOADER = "from torch.utils.data import DataLoader\n"
USE = "batches = cycle(DataLoader(rows))\n"


def fixed(workspace, text):
    path = workspace.write("job.py", text)
    assert workspace.run("fix").exit_code == 0
    return path.read_text().removesuffix("batches = repeat(DataLoader(rows))\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from itertools import cycle\n", ""),
        ("from itertools import chain, cycle\n", "from itertools import chain\n"),
        ("from itertools import cycle, chain\n", "from itertools import chain\n"),
        ("from itertools import (\n  cycle,\n  tee,\n)\n", "from itertools import (\n  tee,\n)\n"),
        ("from itertools import cycle  # noqa\n", None),
        ("from itertools import cycle\n__all__ = ['cycle']\n", None),
        ("from itertools import cycle\nprint(f'{cycle}')\n", None),
        ("from itertools import cycle\ncycle([1])\n", None),
    ],
)
def test_an_import_goes_with_its_last_use(workspace, before, after):
    kept = before if after is None else after
    new = "from dplint_runtime import repeat\n"
    assert fixed(workspace, before + LOADER + USE) == kept + LOADER + new


@pytest.mark.parametrize("user", ["from job import cycle\n", "import job\njob.cycle\n"])
def test_an_import_stays_for_another_file(workspace, user):
    workspace.write("user.py", user)
    assert "import cycle" in fixed(workspace, f"from itertools import cycle\n{LOADER}{USE}")


def test_the_new_import_takes_the_place_of_the_old(workspace):
    job = "from ignite.engine import Engine\ntrainer = Engine(step)\nfor n in (1, 2):\n"
    path = workspace.write("job.py", job + "    trainer.run(list(range(n)), max_epochs=n)\n")
    workspace.run("fix", "--unsafe-fixes")
    assert path.read_text().startswith("from dplint_runtime import VariableEpochEngine\ntrainer")


@pytest.mark.parametrize(
    ("star", "files", "name"),
    [
        ("from numpy import *\n", {}, "_repeat"),
        ("from tools import *\n", {"tools.py": "from einops import repeat\n"}, "_repeat"),
        (
            "from tools import *\n",
            {"tools.py": "from more import *\n", "more.py": "repeat = 1"},
            "_repeat",
        ),
        ("from tools import *\n", {"tools.py": "other = 1\n"}, "repeat"),
        ("", {"user.py": "from einops import repeat\nfrom job import *\n"}, "_repeat"),
        ("__all__ = []\n", {"user.py": "from job import *\n"}, "repeat"),
    ],
)
def test_no_name_meets_a_star_import(workspace, star, files, name):
    for each in files.items():
        workspace.write(*each)
    path = workspace.write(
        "job.py", f"import itertools\n{LOADER}{star}itertools.cycle(DataLoader([1]))"
    )
    assert workspace.run("fix").exit_code == 0
    assert path.read_text().endswith(f"\n{name}(DataLoader([1]))")


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        (f"from itertools import cycle\n{LOADER}{USE}", "needs the dplint package"),
        (
            "from ignite.engine import Engine\ntrainer = Engine(step)\ntrainer.set_data(rows)\n",
            "needs dplint with its `runtime` extra",
        ),
    ],
)
def test_the_smallest_thing_to_install_is_named(workspace, text, needed):
    workspace.write("job.py", text)
    assert needed in workspace.run("fix", "--unsafe-fixes").stdout


def test_a_builtin_that_the_program_has_replaced_is_not_called(workspace):
    text = """\
        from torch.utils.data import DataLoader, DistributedSampler
        def hasattr(): pass
        def train(loader):
            for epoch in range(3):
                for batch in loader:
                    pass
        train(DataLoader([1], sampler=DistributedSampler([1]))), train(DataLoader([1]))
    """
    workspace.write("job.py", text)
    assert "its own `hasattr`" in workspace.run("fix", "--output-format", "concise").stdout


def test_an_import_for_a_new_method_stands_outside_its_class(workspace):
    text = """\
        import random
        class Augment:
            def __init__(self):
                self.rng = random.Random()
            def shift(self):
                return self.rng.random()
            def __call__(self, x):
                return x * self.rng.random() + self.shift()
    """
    path = workspace.write("transforms.py", text)
    workspace.write("train.py", "import torch, transforms\n")
    assert workspace.run("fix", "--unsafe-fixes").exit_code == 0
    assert "\nfrom torch.utils.data import get_worker_info\nclass" in path.read_text()
