"""Searches keep the same results whatever the files are called, and say when they were cut."""

import pytest

from dplint.index.files import FileIndex
from dplint.libraries import LIBRARIES
from dplint.pipeline.data.library import TorchLibrary
from dplint.semantics import limits
from dplint.semantics.analysis import Analysis
from dplint.semantics.callers import callers, constructions
from dplint.semantics.classes import family_of
from dplint.semantics.flow import follow
from dplint.semantics.project import Project
from dplint.semantics.reach import reach
from dplint.semantics.values import Constant

DATA = """
    from torch.utils.data import Dataset
    class Images(Dataset):
        def __init__(self, root, step): self.step = step
        def __getitem__(self, index): return self.step(self.images[index])
    def build(root, step): return Images(root, step)
"""
USER = """
    from data import *
    def step(x): return x{move}
    {maker}("/data/{name}", step)
"""


@pytest.mark.parametrize(
    ("name", "maker", "others"),
    [("a", "Images", 30), ("z", "Images", 30), ("z", "build", 30), ("z", "Images", 60)],
)
def test_the_one_unusual_user_is_kept(workspace, name, maker, others):
    workspace.write("data.py", DATA)
    for each in range(others):
        workspace.write(f"m{each}.py", USER.format(move="", maker=maker, name=each))
    workspace.write(f"{name}.py", USER.format(move=".cuda()", maker=maker, name=name))
    assert workspace.places("--select", "DPL101") == [(f"{name}.py", 3, "DPL101")]


def first_definition(workspace, text):
    path = workspace.write("main.py", text)
    project = Project(FileIndex(workspace.root, {}), LIBRARIES)
    analysis = Analysis(project, project.module(path), TorchLibrary())
    scope = analysis.module.scope.outlined[0]
    return analysis.class_of(scope) if scope.is_class else analysis.any_call_of(scope)


def test_an_answer_that_ran_out_of_steps_is_not_kept(workspace, monkeypatch):
    monkeypatch.setattr(limits, "EVALUATION_STEPS", 40)
    chain = "".join(f" x{n + 1} = x{n}\n" for n in range(50))
    frame = first_definition(workspace, f"def f():\n x0 = 4\n{chain}")
    reads = [frame.at(each.value) for each in frame.scope.all_bindings]
    assert Constant(4) not in reads[-1].values()
    assert Constant(4) in reads[20].values()


SEARCHES = {
    "callers": (lambda f: callers(f).frames, "def f(x): pass\n", "f({n})\n", limits.CALLERS),
    "constructions": (constructions, "class A: pass\n", "A({n})\n", limits.CALLERS),
    "family": (family_of, "class A: pass\n", "class B{n}(A): pass\n", limits.SUBCLASSES),
    "reach": (
        lambda f: reach([f]),
        "def f0(): f1()\n",
        "def f{n}(): f{after}()\n",
        limits.REACH_DEPTH - 1,
    ),
    "follow": (
        lambda f: follow(f.calls()[0], lambda *_: [], 10),
        "def f():\n x = make()\n",
        " x.a{n}\n",
        5,
    ),
    "follow to callers": (
        lambda f: follow(f.calls()[0], lambda *_: []),
        "def f(): return make()\n",
        "f()\n",
        limits.CALLERS,
    ),
}


@pytest.mark.parametrize("is_whole", [True, False])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_past_its_limit_is_incomplete(workspace, name, is_whole):
    search, head, line, most = SEARCHES[name]
    lines = (line.format(n=n + 1, after=n + 2) for n in range(most if is_whole else most + 1))
    found = search(first_definition(workspace, head + "".join(lines)))
    assert len(found) > 0
    assert found.lacks(lambda _: False) == is_whole


def test_a_user_that_differs_in_one_word_is_kept(workspace):
    workspace.write("data.py", DATA.replace("self.step(self.images[index])", "x.to(self.step)"))
    for each in range(70):
        device = "cuda" if each == 45 else "cpu"
        workspace.write(f"m{each}.py", f"from data import Images\nImages('/{each}', '{device}')\n")
    assert workspace.places("--select", "DPL101") == [("data.py", 5, "DPL101")]


@pytest.mark.parametrize(("more", "found"), [("", 1), ("import pytest", 0), ("def test_a(): 1", 0)])
def test_a_file_is_not_a_test_by_its_ending_alone(workspace, more, found):
    workspace.write("data.py", DATA)
    user = USER.format(move=".cuda()", maker="Images", name="a")
    workspace.write("moves.py", "def step(x): return x.cuda()\n")
    user = user.replace("def step(x): return x.cuda()", "from moves import step")
    workspace.write("train_test.py", f"{user}    {more}\n")
    assert len(workspace.places("--select", "DPL101")) == found


STARTED = """\
import numpy as np, torch
class Noisy(torch.utils.data.Dataset):
    def __init__(self): self.rng = np.random.default_rng()
    def __getitem__(self, index): return self.rng.normal() + np.random.rand()
def start(worker): np.random.seed(part0(7))
loader = torch.utils.data.DataLoader(Noisy(), num_workers=2, worker_init_fn=start)
"""
RENEWS = """
    info = torch.utils.data.get_worker_info()
    info.dataset.rng = np.random.default_rng(info.seed)
    return x + torch.initial_seed()
"""


@pytest.mark.parametrize(
    ("depth", "body", "codes"),
    [(1, "return x", ["DPL301", "DPL302"]), (1, RENEWS, []), (2 * limits.REACH_DEPTH, RENEWS, [])],
    ids=["absent", "near", "past the limit"],
)
def test_a_reseed_past_the_limit_is_not_called_absent(workspace, depth, body, codes):
    steps = "".join(f"def part{n}(x): return part{n + 1}(x)\n" for n in range(depth))
    workspace.write("main.py", f"{STARTED}{steps}def part{depth}(x): {body}\n")
    assert [code for *_, code in workspace.places("--select", "DPL30")] == codes


DEEP = {
    "DPL202": (
        "IterableDataset",
        "self.rows = list(range(9))",
        "def __iter__(self): self.part0(); yield from self.rows",
        "w = get_worker_info(); self.rows = self.rows[w.id :: w.num_workers]",
    ),
    "DPL203": (
        "Dataset",
        "self.file = open('a')",
        "def __getitem__(self, i): self.part0(); return self.file.read(i)",
        "self.file = open('a')",
    ),
    "DPL301": (
        "Dataset",
        "self.rng = np.random.default_rng()",
        "def __getitem__(self, i): self.part0(); return self.rng.normal()",
        "self.rng = np.random.default_rng()",
    ),
}


@pytest.mark.parametrize("is_cured", [True, False])
@pytest.mark.parametrize("code", DEEP)
def test_deep_sample_code_hides_a_finding_only_if_it_may_hold_the_cure(workspace, code, is_cured):
    base, setup, entry, cure = DEEP[code]
    depth = 2 * limits.REACH_DEPTH
    members = [f"def __init__(self): {setup}", entry]
    members += (f"def part{n}(self): self.part{n + 1}()" for n in range(depth))
    members.append(f"def part{depth}(self): {cure if is_cured else 'pass'}")
    lines = ["import numpy as np", f"from torch.utils.data import DataLoader, {base}"]
    lines += ["from torch.utils.data import get_worker_info", f"class Data({base}):"]
    lines += [*(f"    {each}" for each in members), "DataLoader(Data(), num_workers=2)\n"]
    workspace.write("main.py", "\n".join(lines))
    assert len(workspace.places("--select", code)) == (0 if is_cured else 1)


JOB = """\
import torch
from torch.utils.data import *
torch.distributed.init_process_group()
rank = torch.distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
rows = TensorDataset(torch.zeros(9))
def unused(): torch.manual_seed(0)
{}
for epoch in range(5):
    for batch in loader:
        model(batch).backward()
"""
SHARE = "return x[torch.distributed.get_rank() :: 4]"
FAR_CURES = {
    "share of the data": ("DPL401", "loader = DataLoader(part0(rows), shuffle=True)", SHARE),
    "share in a sampler": (
        "DPL401",
        "class Own(Sampler):\n    def __iter__(self): return iter(part0([1, 2]))\n"
        "loader = DataLoader(rows, sampler=Own())",
        SHARE,
    ),
    "seed": ("DPL403", "part0(1)\na, b = random_split(rows, [4, 5])", "torch.manual_seed(0)"),
}


@pytest.mark.parametrize("is_cured", [True, False])
@pytest.mark.parametrize("name", FAR_CURES)
def test_a_cure_for_ranks_counts_at_any_depth(workspace, name, is_cured):
    code, use, cure = FAR_CURES[name]
    depth = limits.CALL_STACK + 4
    parts = [f"def part{n}(x): return part{n + 1}(x)" for n in range(depth)]
    parts.append(f"def part{depth}(x): {cure if is_cured else 'return x'}")
    workspace.write("main.py", JOB.format("\n".join([*parts, use])))
    assert len(workspace.places("--select", code)) == (0 if is_cured else 1)


@pytest.mark.parametrize(("last", "found"), [("x[rank::4]", 0), ("x", 1)])
def test_a_share_counts_behind_a_trace_that_was_cut(workspace, monkeypatch, last, found):
    monkeypatch.setattr(limits, "BACKWARD_STEPS", 5)
    chain = "".join(f"x{n + 1} = x{n}\n" for n in range(9))
    use = f"x = rows\nx0 = {last}\n{chain}loader = DataLoader(x9, shuffle=True)"
    workspace.write("main.py", JOB.format(use))
    assert len(workspace.places("--select", "DPL401")) == found


@pytest.mark.parametrize(("last", "found"), [("self.set_epoch(self.epoch + 1)", 0), ("pass", 1)])
def test_a_sampler_may_move_its_epoch_at_any_depth(workspace, last, found):
    depth = limits.CALL_STACK + 4
    lines = ["class Own(DistributedSampler):"]
    lines.append("def __iter__(self): self.part0(); return super().__iter__()")
    lines += (f"def part{n}(self): self.part{n + 1}()" for n in range(depth))
    lines.append(f"def part{depth}(self): {last}\nloader = DataLoader(rows, sampler=Own(rows))")
    workspace.write("main.py", JOB.format("\n    ".join(lines)))
    assert len(workspace.places("--select", "DPL402")) == found


@pytest.mark.parametrize(("last", "found"), [(", drop_last=False", 0), ("", 1)])
def test_callers_past_the_limit_are_not_taken_to_use_a_default(workspace, last, found):
    lines = ["from torch.utils.data import DataLoader", "def make(rows, drop_last=True):"]
    lines += ["    val_loader = DataLoader(rows, 8, drop_last=drop_last)", "    return val_loader"]
    lines += (f"make(rows{n}, drop_last=False)" for n in range(40))
    workspace.write("main.py", "\n".join([*lines, f"make(rows{last})"]))
    assert len(workspace.places("--select", "DPL602")) == found


@pytest.mark.parametrize(("users", "is_whole"), [(2, True), (3, False)])
def test_lookups_by_name_in_too_many_files_are_incomplete(workspace, monkeypatch, users, is_whole):
    monkeypatch.setattr(limits, "FILES_WITH_A_NAME", 2)
    for each in range(users):
        workspace.write(f"m{each}.py", "import main\ngetattr(main, name)()\n")
    assert constructions(first_definition(workspace, "class A: pass\n")).complete == is_whole


@pytest.mark.parametrize(("first", "found"), [("self.file", 0), ("None", 1)])
def test_a_handle_may_be_closed_under_a_far_name(workspace, first, found):
    lines = ["self.file = open('rows')", f"x0 = {first}"]
    lines += (f"x{n + 1} = x{n}" for n in range(limits.STEPS_TO_A_HANDLE))
    lines.append(f"x{limits.STEPS_TO_A_HANDLE}.close()")
    text = f"""\
        import torch
        class Rows(torch.utils.data.Dataset):
            def __init__(self): {"; ".join(lines)}
            def __getitem__(self, index): return self.file.readline()
        torch.utils.data.DataLoader(Rows(), num_workers=2)
    """
    workspace.write("main.py", text)
    assert len(workspace.places("--select", "DPL203")) == found


CROWD = {
    "data.py": """
        import itertools, numpy, torch
        class Noisy(torch.utils.data.Dataset):
            def __init__(self, rows): self.rng = numpy.random.default_rng(0)
            def __getitem__(self, index): return self.rng.normal()
        def endless(source): return itertools.cycle(source)
    """,
    "main.py": """
        from data import *
        endless(torch.utils.data.DataLoader(Noisy(x), shuffle=True, num_workers=2))
    """,
}


@pytest.mark.parametrize("others", [1, limits.FILES_WITH_CALLERS + 2])
def test_callers_that_differ_only_in_names_and_numbers_change_no_finding(workspace, others):
    for each in CROWD.items():
        workspace.write(*each)
    for n in range(others):
        rows = f"load(part={n}, of={'x' * n}s, by=a_key_that_makes_a_longer_line_than_main_has)"
        workspace.write(f"m{n}.py", f"from data import *\nNoisy({rows})\nendless({rows})")
    found = workspace.findings("--select", "DPL301,DPL504")
    assert [(each["code"], each["severity"]) for each in found] == [
        ("DPL301", "error"),
        ("DPL504", "error"),
    ]


DATA_MODULE = """
    import lightning, torch
    class Rows(torch.utils.data.Dataset):
        def __init__(self): self.file = open("rows.bin", "rb")
        def __getitem__(self, index): return self.file.read(4)
    class Data(lightning.LightningDataModule):
        def __init__(self, root, workers=0): self.workers = workers
        def train_dataloader(self):
            return torch.utils.data.DataLoader(Rows(), num_workers=self.workers)
"""


@pytest.mark.parametrize("users", [2, limits.FILES_WITH_CALLERS + 3])
@pytest.mark.parametrize(("last", "severity"), [(", 8", "error"), ("", "warning")])
def test_many_users_leave_the_workers_as_certain_as_few(workspace, users, last, severity):
    workspace.write("data.py", DATA_MODULE)
    for n in range(users):
        workspace.write(f"m{n}.py", f"from data import Data\nData('/{n}'{', 4' if n else last})")
    assert [each["severity"] for each in workspace.findings("--select", "DPL203")] == [severity]


@pytest.mark.parametrize(("caller", "found"), [("part0(self)", 0), ("0", 1)])
def test_a_generator_may_be_replaced_past_the_limit(workspace, caller, found):
    depth = limits.REACH_DEPTH + 2
    lines = ["import numpy, torch", "class Rows(torch.utils.data.Dataset):"]
    lines.append("    def __init__(self): self.rng = numpy.random.default_rng(0)")
    lines.append(f"    def __getitem__(self, i): {caller}; deep0(); return self.rng.normal()")
    lines += (
        f"def part{n}(rows): part{n + 1}(rows)\ndef deep{n}(): deep{n + 1}()" for n in range(depth)
    )
    lines.append(f"def part{depth}(rows): rows.rng = numpy.random.default_rng()")
    workspace.write(
        "main.py", "\n".join([*lines, "torch.utils.data.DataLoader(Rows(), num_workers=2)"])
    )
    assert len(workspace.places("--select", "DPL301")) == found


@pytest.mark.parametrize(("share", "found"), [("rows[number::4]", 0), ("rows", 1)])
def test_a_share_may_follow_the_number_of_the_gpu(workspace, share, found):
    lines = ["def work(number):", "torch.cuda.set_device(number)", "model = DDP(net)"]
    lines += [f"for batch in DataLoader({share}, shuffle=True): model(batch).backward()"]
    head = "import torch\nfrom torch.utils.data import DataLoader\n"
    head += "from torch.nn.parallel import DistributedDataParallel as DDP\ntorch.manual_seed(0)\n"
    workspace.write("main.py", head + "\n    ".join(lines))
    assert len(workspace.places("--select", "DPL401")) == found
