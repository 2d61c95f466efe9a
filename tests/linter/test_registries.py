"""Decorators and registries do not hide code, nor blame the entries that a key rules out."""

import pytest

DATA = """
class Images(Dataset):
    def __init__(self, step): self.step = step
    def __getitem__(self, index): return self.step(self.images[index])
"""
STEPS = """
# file: steps.py
from tables import *
{0}
class Move:
    def __call__(self, x): return x.cuda()  {mark}
{1}
class Keep:
    def __call__(self, x): return x
# file: tables.py
"""
FVCORE_COPY = """
class Registry:
    def __init__(self): self._all = {}
    def _add(self, name, thing): self._all[name] = thing
    def %s(self, thing=None):
        def decorate(found):
            self._add(found.__name__, found)
            return found
        return decorate
    def %s(self, name): return self._all[name]
R = Registry()
"""
# The module of tables, how a class is registered there, and how `{}` is built.
REGISTRIES = {
    "function": (
        "R = {}\ndef register(c):\n    R[c.__name__] = c\n    return c",
        "@register",
        "R[{}]()",
    ),
    "named, through a helper": (
        "_R = dict()\ndef _add(k, c): _R.setdefault(k, c)\ndef register(k):\n"
        "    def inner(c):\n        _add(k, c)\n        return c\n    return inner\n"
        "def make(k): return _R.get(k)()",
        "@register('{}')",
        "make({})",
    ),
    "class attribute": (
        "class R:\n    all = {'steps': {}, 'models': {}}\n    @classmethod\n    def add(cls, k):\n"
        "        def inner(c):\n            cls.all['steps'][k] = c\n            return c\n"
        "        return inner\n    @classmethod\n    def find(cls, k): return cls.all['steps'][k]",
        "@R.add('{}')",
        "R.find({})()",
    ),
    "own object": (FVCORE_COPY % ("add", "find"), "@R.add()", "R.find({})()"),
    "fvcore's copied": (FVCORE_COPY % ("register", "get"), "@R.register()", "R.get({})()"),
    "fvcore": (
        "from fvcore.common.registry import Registry\nR = Registry('steps')",
        "@R.register()",
        "R.get({})()",
    ),
    "mmengine": (
        "from mmengine.registry import TRANSFORMS",
        "@TRANSFORMS.register_module()",
        "TRANSFORMS.build(dict(type={}))",
    ),
    "mmcv": (
        "from mmcv.utils import Registry, build_from_cfg\nR = Registry('steps')",
        "@R.register_module(name='{}')",
        "build_from_cfg({{'type': {}}}, R)",
    ),
    "mmcv's Compose": (
        "from mmengine.registry import TRANSFORMS\nfrom mmcv.transforms import Compose",
        "@TRANSFORMS.register_module()",
        "Compose([dict(type={})])",
    ),
    "getattr": ("", "", "getattr(steps, {})()"),
    "__dict__": ("", "", "steps.__dict__[{}]()"),
    "import_module": (
        "import importlib",
        "",
        "getattr(importlib.import_module('st' + 'eps'), {})()",
    ),
}


@pytest.mark.parametrize("key", ["'Move'", "'Keep'", "sys.argv[1]"])
@pytest.mark.parametrize("kind", REGISTRIES)
def test_a_lookup_gives_the_entry_of_its_key(workspace, kind, key):
    tables, decorator, built = REGISTRIES[kind]
    mark = "" if key == "'Keep'" else "# error"
    steps = STEPS.format(decorator.format("Move"), decorator.format("Keep"), mark=mark)
    main = f"import steps\nfrom tables import *{DATA}Images({built.format(key)})"
    workspace.verify("DPL101", main + steps + tables)


@pytest.mark.parametrize("kind", sorted(REGISTRIES.keys() - {"mmcv's Compose", "import_module"}))
def test_a_class_is_seen_with_the_arguments_of_a_lookup(workspace, kind):
    tables, decorator, built = REGISTRIES[kind]
    dataset = f"""
# file: steps.py
from tables import *
{decorator.format("Images")}
class Images(Dataset):
    def __init__(self, where="cpu"): self.where = where
    def __getitem__(self, index): return self.images[index].to(self.where)  # error
# file: tables.py
"""
    built = built.replace("()", "(where='cuda')").replace("type={}", "type={}, where='cuda'")
    built = built.replace(": {}", ": {}, 'where': 'cuda'").format("'Images'")
    tables = tables.replace("_R.get(k)()", "_R.get(k)(where='cuda')")
    workspace.verify("DPL101", f"import steps\nfrom tables import *\n{built}{dataset}{tables}")


WRAPPED = DATA + "{}\n@decorator\ndef step(x, where='cpu'): return x.to(where){}\nImages(step)"
CASES = {
    "wrapper moves the result": WRAPPED.format(
        "def decorator(f):\n  def w(x): return f(x).cuda()  # error\n  return w", ""
    ),
    "wrapper passes the device": WRAPPED.format(
        "def decorator(f):\n  def w(x): return f(x, 'cuda')  # error\n  return w", ""
    ),
    "wrapper only hands on": WRAPPED.format(
        "def decorator(f):\n  def w(*a, **k): return f(*a, **k)\n  return w", ".cuda()  # error"
    ),
    "wrapper is an object": WRAPPED.format(
        "class decorator:\n  def __init__(self, f): self.f = f\n"
        "  def __call__(self, x): return self.f(x).cuda()  # error",
        "",
    ),
    "decorator moves something once": WRAPPED.format(
        "def decorator(f):\n  f.table = torch.ones(3).cuda()\n  return f", ""
    ),
    "wrapper of a method, under another": """
        def on(where):
            def decorator(f):
                def w(*args): return f(*args).to(where)  # error
                return w
            return decorator
        def timed(f):
            def w(self, index): return f(self, index)
            return w
        class Images(Dataset):
            @timed
            @on("cuda")
            def __getitem__(self, index): return self.images[index]
    """,
    "wrapper with the CPU": """
        def on(where):
            def decorator(f):
                def w(*args): return f(*args).to(where)
                return w
            return decorator
        @on("cuda")
        def predict(x): return x
        class Images(Dataset):
            @on("cpu")
            def __getitem__(self, index): return self.images[index]
    """,
    "appended to a project's composition": DATA
    + """
class Chain:
    def __init__(self): self.steps = []
    def append(self, step): self.steps.append(step)
    def __call__(self, x): return [step(x) for step in self.steps]
def move(x): return x.cuda()  # error
def start(): return Chain()
def build():
    chain = start()
    chain.append(move)
    return chain
Images(build())
""",
    "globals": DATA + "def move(x): return x.cuda()  # error\nImages(globals()['move'])",
    "globals with an unknown key": DATA
    + "def train(x): return x.cuda()\nImages(globals()[sys.argv[1]])",
    "registered by a call in another file": DATA
    + "import more\nfrom tables import R\nImages(R['move'])\n# file: tables.py\nR = {}\n"
    "# file: more.py\nfrom tables import R\ndef move(x): return x.cuda()  # error\n"
    "R['move'] = move",
    "linked only by a library's registry": "from mmengine.registry import TRANSFORMS"
    + DATA
    + "Images(TRANSFORMS.build(sys.argv))\n# file: steps.py\nfrom mmengine import TRANSFORMS\n"
    "@TRANSFORMS.register_module()\nclass Move:\n  def __call__(self, x): return x.cuda()  # error",
    "an unknown key stands for the classes that a config picks": DATA
    + "from mmengine.registry import TRANSFORMS as T\nImages(T.build(sys.argv))\n"
    "@T.register_module()\nclass Spare:\n  def __call__(self, x): return x.cuda()\n"
    "@T.register_module()\nclass Move:\n  def __call__(self, x): return x.cuda()  # error\n"
    "# file: steps.yaml\ntype: Move",
    "another registry's entry": DATA
    + "from mmengine.registry import MODELS, TRANSFORMS\n@MODELS.register_module()\n"
    "class Net:\n  def __call__(self, x): return x.cuda()\nImages(TRANSFORMS.build(sys.argv))",
    "a list's mappings are kept apart": DATA
    + "from mmengine.registry import TRANSFORMS as T\n@T.register_module()\nclass Cast:\n"
    "  def __init__(self, where='cpu'): self.where = where\n"
    "  def __call__(self, x): return x.to(self.where)\n"
    "for spec in [dict(type='Cast'), dict(type='Other', where='cuda')]: Images(T.build(spec))",
    "dict of factories": """
        class Images(Dataset):
            def __init__(self, where="cpu"): self.where = where
            def __getitem__(self, index): return self.images[index].to(self.where)  # error
        class Sounds(Dataset):
            def __init__(self, where="cpu"): self.where = where
            def __getitem__(self, index): return self.sounds[index].to(self.where)
        KINDS = {"images": Images, "sounds": Sounds}
        def build(kind, where): return KINDS[kind](where)
        build("images", "cuda")
        build("sounds", "cpu")
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL101", case)
