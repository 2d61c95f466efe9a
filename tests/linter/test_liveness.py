"""A finding in code that no entry point of the project can reach is only advice."""

import pytest

from dplint.process.deep_stack import on_deep_stack
from dplint.workspace.targets import Wanted
from dplint.workspace.workspace import Workspace

TRAIN = "from kit.data import Rows\nmodel(Rows()).backward()\n"
DATA = """\
from torch.utils.data import Dataset
class Rows(Dataset):
    pass
class Images(Dataset):
    def __getitem__(self, index):
        return self.images[index].cuda()
"""
ALONE = DATA.replace("class Rows(Dataset):\n    pass\n", "")
DEMO = "if __name__ == '__main__':\n    print(Images()[0])\n"
HEIR = "class Photos(Images):\n    def __getitem__(self, index):\n        return {}\n"
USES_HEIR = TRAIN + "from kit.data import Photos\nPhotos()\n"
BUILDS = "from kit.data import Images\ndef build():\n    return Images()\n"
EXPORTS = "from .data import Images, Rows\n__all__ = ['Images', 'Rows']\n"
LISTS = "class Base(Dataset):\n    def __init_subclass__(cls):\n        KINDS.append(cls)\n"
COPY = {"kit/data.py": "", "flow/fit.py": ALONE + "model(Images()).backward()\n"}
PACKAGED = {**COPY, "flow/README.md": "# Flow", "flow/setup.py": ""}
INSIDE = {"train.py": None, "kit/__init__.py": EXPORTS, "kit/train.py": TRAIN}
TEST = ALONE + "def test_images():\n    assert Images()[0]\n"

# Each is laid over a project of `train.py` and `kit/data.py`. None removes a file.
UNREACHED = {
    "a class that nothing names": {},
    "only handed on by a package": {"kit/__init__.py": EXPORTS},
    "only built in a demo": {"kit/data.py": DATA + DEMO},
    "imported by a module that does not use it": {
        "kit/build.py": "from kit.data import Images\n",
        "train.py": TRAIN + "from kit import build\nbuild.other()\n",
    },
    "only in a function that nobody calls": {
        "kit/build.py": BUILDS,
        "train.py": TRAIN + "from kit.build import other\n",
    },
    "only in functions that call each other": {
        "kit/data.py": DATA + "def a():\n    return b()\ndef b():\n    return a(), Images()\n"
    },
    "only in a module that nothing imports": {"kit/build.py": BUILDS},
    "the script's class has the same name": {
        "kit/other.py": "class Images:\n    pass\n",
        "train.py": TRAIN + "from kit.other import Images\nImages()\n",
    },
    "each subclass overrides the method": {
        "kit/data.py": DATA + HEIR.format("index"),
        "train.py": USES_HEIR,
    },
    "the subclass that inherits it is unused": {
        "kit/data.py": DATA + "class Photos(Images):\n    pass\n"
    },
    "imported in a comment": {
        "kit/data.py": "",
        "kit/images.py": ALONE + DEMO,
        "train.py": TRAIN + "# from kit.images import Images\n",
    },
    "in a folder below those in use": {"kit/data.py": "", "kit/more/images.py": ALONE},
    "beside the script": {
        "kit/data.py": None,
        "rows.py": "",
        "images.py": ALONE,
        "train.py": "import rows\nloss.backward()\n",
    },
    "defined by a test": {"kit/data.py": "", "tests/test_images.py": TEST},
    "only used by a test": {"tests/test_data.py": BUILDS + "def test_it():\n    build()\n"},
    "only used by retired code": {"old/train.py": BUILDS + "build()\n"},
    "a package with its own training script": {"setup.py": "", "kit/__init__.py": EXPORTS},
    "a package whose trainer the README runs": {**INSIDE, "README.md": "python -m kit.train"},
    "mentioned in prose": {"README.md": "Images reads images."},
    "a copy with its own packaging": PACKAGED,
    "a copy with its own licence": {**COPY, "LICENSE": "MIT", "flow/LICENSE": "BSD"},
    "a copy of which another part is used": {
        **PACKAGED,
        "train.py": None,
        "flow/net.py": "",
        "tools/learn.py": "import flow.net\nloss.backward()\n",
    },
}
REACHED = {
    "in a training script that another imports": {
        "train.py": "from kit.data import Images\ndef fit():\n    model(Images()).backward()\n"
        "def show():\n    pass\nif __name__ == '__main__':\n    show()\n",
        "try_out.py": "from train import show\nshow()\n",
    },
    "imported by the script": {"train.py": TRAIN + "from kit.data import Images\n"},
    "through functions and other names": {
        "kit/__init__.py": "from .data import Images as Pictures\n",
        "kit/build.py": "from kit import *\ndef build():\n    return Pictures()\n",
        "train.py": TRAIN + "from kit import build as making\nmaking.build()\n",
    },
    "in a table": {"kit/data.py": DATA + "KINDS = {'images': Images}\n"},
    "by a second script": {"tools/look.py": BUILDS + "if __name__ == '__main__':\n    build()\n"},
    "by a notebook": {
        "look.ipynb": '{"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", '
        '"metadata": {}, "source": "from kit.data import Images"}]}'
    },
    "after sys.path was extended": {
        "kit/__init__.py": "",
        "tools/look.py": "sys.path.append('kit')\nfrom data import Images\nshow(Images())\n",
    },
    "from a folder that is added to sys.path": {
        "kit/__init__.py": "",
        "tools/look.py": "sys.path.append('../kit/')\nfrom data import Images\nshow(Images())\n",
        "other/data.py": "",
    },
    "a decorator": {"kit/data.py": DATA.replace("class Images", "@register\nclass Images")},
    "a base that lists its subclasses": {
        "kit/data.py": DATA.replace("class Images(Dataset)", LISTS + "class Images(Base)")
    },
    "a YAML file": {"configs/a.yaml": "data:\n  kind: Images  # The usual.\n"},
    "a JSON file": {"configs/a.json": '{"data": {"type": "Images"}}'},
    "an installed command": {
        "kit/data.py": DATA + "def main():\n    Images()\n",
        "pyproject.toml": '[project.scripts]\nlook = "kit.data:main"\n',
    },
    "a shell script and getattr": {
        "train.py": TRAIN + "import kit.data\ngetattr(kit.data, args.kind)\n",
        "run.sh": "python train.py --kind Images\n",
    },
    "getattr on the package that hands it on": {
        "kit/__init__.py": EXPORTS,
        "train.py": TRAIN + "import kit\nkit.__dict__[args.kind]()\n",
    },
    "eval after a star import": {
        "kit/build.py": "from kit.data import *\ndef build(kind):\n    return eval(kind)()\n",
        "train.py": TRAIN + "import kit.build\n",
    },
    "a module whose name is worked out": {
        "kit/data.py": "",
        "kit/images.py": ALONE,
        "train.py": TRAIN + "name = 'kit' + '.' + args.kind\nimportlib.import_module(name)\n",
    },
    "a demo that the README runs": {
        "kit/data.py": DATA + DEMO,
        "README.md": "    python -m kit.data\n",
    },
    "a subclass inherits the method": {
        "kit/data.py": DATA + "class Photos(Images):\n    pass\n",
        "train.py": USES_HEIR,
    },
    "a subclass calls the method": {
        "kit/data.py": DATA + HEIR.format("super().__getitem__(index)"),
        "train.py": USES_HEIR,
    },
    "no script": {"train.py": None},
    "a script that does not train": {"train.py": "from kit.data import Rows\nRows()\n"},
    "the script's own class": {"kit/data.py": "", "train.py": TRAIN + ALONE},
    "a library with examples": {"setup.py": "", "train.py": None, "examples/train.py": TRAIN},
    "a library with a trainer": INSIDE,
    "a library that hands on copied code": {
        "train.py": None,
        "kit/data.py": None,
        "kit/__init__.py": "from .vendor.data import Images\n",
        "kit/vendor/data.py": DATA,
    },
    "nothing but tests": {"train.py": None, "kit/data.py": None, "tests/test_images.py": TEST},
    "a part with the project's licence": {**COPY, "LICENSE": "MIT", "flow/LICENSE": "MIT"},
    "one of several projects": {**PACKAGED, "train.py": None, "other/train.py": TRAIN},
    "the only code that trains": {**PACKAGED, "train.py": "import flow.fit\n"},
    "a copy's script that the project runs": {**PACKAGED, "run.sh": "cd flow\npython fit.py\n"},
}


def write(workspace, changes):
    files = {"train.py": TRAIN, "kit/data.py": DATA, **changes}
    return [workspace.write(*each) for each in files.items() if each[1] is not None]


def severities(workspace, *arguments):
    return [each["severity"] for each in workspace.findings("--select", "DPL101", *arguments)]


@pytest.mark.parametrize("name", UNREACHED)
def test_unreached(workspace, name):
    write(workspace, UNREACHED[name])
    assert severities(workspace) == ["advice"]


@pytest.mark.parametrize("name", REACHED)
def test_reached(workspace, name):
    write(workspace, REACHED[name])
    assert severities(workspace) in (["warning"], ["error"])


def test_a_module_that_the_user_names_is_checked(workspace):
    write(workspace, {"kit/data.py": "", "kit/images.py": ALONE})
    assert workspace.places() == workspace.places("--force-exclude", "kit/images.py") == []
    assert len(workspace.places("kit/images.py")) == 1


def test_a_cached_finding_is_weighed_again(workspace):
    write(workspace, {})
    assert workspace.places() == []
    workspace.write("configs/a.json", '{"type": "Images"}')
    assert len(workspace.places()) == 1


def test_an_unsaved_edit_is_weighed(workspace):
    train, data = write(workspace, {})
    kept, targets = Workspace(), {data: Wanted(frozenset(["DPL101"]))}
    counts = []
    for text in (TRAIN, TRAIN + "kit.data.Images()\n", TRAIN):
        kept.update(train, text.encode())
        counts.append(len(on_deep_stack(lambda: kept.check(targets))))
    assert counts == [0, 1, 0]
