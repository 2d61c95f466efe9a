"""Checking and fixing notebooks."""

import json

import nbformat
import pytest

DATASET = """\
class Images(Dataset):
    def __getitem__(self, index):
        return self.images[index].cuda()"""
IMPORTS = "from torch.utils.data import DataLoader, Dataset"
LOADER = "loader = DataLoader(Images(), num_workers=2)"


def code(text):
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "outputs": [],
        "source": text.splitlines(keepends=True),
    }


def document(*cells, **metadata):
    title = {"cell_type": "markdown", "metadata": {}, "source": ["# Données\n", "x = ("]}
    cells = [title, *(code(each) if isinstance(each, str) else each for each in cells)]
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}


def notebook(*cells, **metadata):
    return json.dumps(document(*cells, **metadata), indent=1, ensure_ascii=False).encode() + b"\n"


def spots(workspace, *arguments, **options):
    return [
        (each["code"], each["cell"], each["location"]["row"], each["location"]["column"])
        for each in workspace.findings("--select", "DPL101,DPL102", *arguments, **options)
    ]


def test_names_carry_across_cells_and_places_give_the_cell(workspace):
    workspace.write("a.ipynb", notebook(IMPORTS, DATASET, f"\n{LOADER}"))
    assert spots(workspace) == [("DPL101", 3, 3, 16), ("DPL102", 4, 2, 10)]
    assert spots(workspace, "a.ipynb") == spots(workspace)
    assert workspace.findings("--select", "DPL102")[0]["related"][0]["cell"] == 3
    output = workspace.run("check").stdout
    assert "--> a.ipynb:cell 4:2:10" in output
    assert f"2 | {LOADER}" in output


@pytest.mark.parametrize(
    "before",
    [
        "%matplotlib inline",
        "!pip install 'torch \\\n  (numpy",
        "files = !ls *.png",
        "a, b = %env X",
        "for n in range(2):\n    !echo {n} it's",
        "torch.zeros?\n??torch.ones",
        "pip install -q torch\ncd /content/drive",
        "await load()\nasync with a as b: pass",
        "x = (1\n  % 2\n  != 3)\ny = 1 \\\n  % 2",
        'text = """\n!no magic"""',
        "%time for n in range(2): pass",
        "%timeit -n 3 f(1)",
        "%%time",
        "#@title Data\n%%capture out\n%%timeit -n 1",
        "type A[T] = T",
        "from __future__ import annotations",
    ],
)
def test_what_ipython_accepts(workspace, before):
    workspace.write("a.ipynb", notebook(IMPORTS, f"{before}\n{DATASET}"))
    assert spots(workspace) == [("DPL101", 3, 4 + before.count("\n"), 16)]


@pytest.mark.parametrize(
    "cell", [f"%time {LOADER}", LOADER.replace("= ", "= %time "), f"  {LOADER}\n  x = 1"]
)
def test_a_timed_or_indented_statement_is_checked_at_its_columns(workspace, cell):
    workspace.write("a.ipynb", notebook(IMPORTS, DATASET, cell))
    assert spots(workspace)[1:] == [("DPL102", 4, 1, cell.index("DataLoader") + 1)]
    assert cell.split("\n")[0] in workspace.run("check").stdout


@pytest.mark.parametrize(
    "data",
    [
        notebook(IMPORTS, f"%%bash\nfor f in *; do\n{DATASET}"),
        notebook(IMPORTS, {**code(DATASET), "cell_type": "raw"}),
        notebook(IMPORTS, {**code(DATASET), "cell_type": "of-a-later-format"}),
        notebook({**code(""), "outputs": [{"text": [f"{IMPORTS}\n", DATASET]}]}),
        notebook("x <- c(1:3)$a", kernelspec={"language": "R"}),
        b"",
    ],
)
def test_what_is_not_python_is_not_checked(workspace, data):
    workspace.write("a.ipynb", data)
    assert workspace.findings() == []


def test_a_broken_cell_costs_only_itself(workspace):
    workspace.write("a.ipynb", notebook(IMPORTS, "x = 1\ny = (", DATASET, ")"))
    assert spots(workspace) == [("DPL001", 3, 2, 5), ("DPL101", 4, 3, 16), ("DPL001", 5, 1, 1)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (notebook(IMPORTS)[:-20], "JSON is not valid at line"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"[]", "not a JSON object"),
        (b"[" * 300_000, "JSON"),
        (b'{"cells": 1}', "no list of `cells`"),
        (b'{"cells": [1]}', "cell 1 has no `cell_type`"),
        (b'{"cells": [{"cell_type": null, "source": "x"}]}', "cell 1 has no `cell_type`"),
        (b'{"cells": [{"cell_type": "", "source": "x"}]}', "cell 1 has no `cell_type`"),
        (b'{"cells": [{"cell_type": ["code"], "source": "x"}]}', "cell 1 has no `cell_type`"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "`source` of cell 1 is not text"),
        (b'{"cells": "\xe9"}', "byte 0xe9 is not valid utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_notebook_gives_the_cause(workspace, data, cause):
    workspace.write("a.ipynb", data)
    workspace.write("b.py", workspace.buggy)
    broken, other = workspace.findings("--select", "DPL101")
    assert (broken["code"], other["code"]) == ("DPL001", "DPL101")
    assert cause in broken["message"]


def test_notebooks_and_modules_see_each_other(workspace):
    workspace.write("images.py", workspace.buggy)
    workspace.write("a.ipynb", notebook(IMPORTS, "from images import Images", LOADER))
    assert spots(workspace, "a.ipynb") == [("DPL102", 4, 1, 10)]
    workspace.write("tools.py", "def upload(x):\n    return x.cuda()\n")
    dataset = DATASET.replace("self.images[index].cuda()", "upload(index)")
    workspace.write("a.ipynb", notebook(IMPORTS, "from tools import upload", dataset))
    assert workspace.places("tools.py") == [("tools.py", 2, "DPL101")]


def test_standard_input_can_be_a_notebook(workspace):
    data = notebook(IMPORTS, DATASET)
    assert spots(workspace, "--stdin-filename", "a.ipynb", input=data) == [("DPL101", 3, 3, 16)]
    assert spots(workspace, "-", input=data) == [("DPL101", 3, 3, 16)]
    assert spots(workspace, str(workspace.write("A.IPYNB", data))) == [("DPL101", 3, 3, 16)]


def test_a_comment_does_not_reach_into_the_next_cell(workspace):
    comment = "# dplint: ignore[DPL102]"
    workspace.write("a.ipynb", notebook(IMPORTS, DATASET, comment, LOADER))
    assert spots(workspace)[1:] == [("DPL102", 5, 1, 10)]
    workspace.write("a.ipynb", notebook(IMPORTS, DATASET, f"{comment}\n{LOADER}"))
    assert spots(workspace)[1:] == []


TRAINING = """\
%%time
sampler = DistributedSampler(data)  # é < 🙂
for epoch in range(3):
    !echo {epoch}
    for batch in DataLoader(Images(), sampler=sampler): await step(batch)"""
FIXABLE = (f"{IMPORTS}, DistributedSampler", DATASET, TRAINING, "x = 1\n# noqa: DPL101")
FIXED = (
    f"{FIXABLE[0]}\nfrom dplint_runtime import DeviceLoader",
    DATASET.removesuffix(".cuda()"),
    TRAINING.replace("    for", "    sampler.set_epoch(epoch)\n    for").replace(
        "DataLoader(Images(), sampler=sampler)",
        'DeviceLoader(DataLoader(Images(), sampler=sampler), "cuda")',
    ),
    "x = 1",
)
RESULT = {"name": "stdout", "output_type": "stream", "text": ['"source": ["a\\n"], é\n']}


def with_sources(convert):
    return lambda cell: {**cell, "source": convert(cell["source"])}


def dumped(**options):
    return lambda value: json.dumps(value, **options).encode()


JUPYTER = dumped(indent=1, ensure_ascii=False)
SAVED = {
    "jupyter": (dict, JUPYTER),
    "escaped": (dict, dumped(indent=2)),
    "one line": (dict, dumped()),
    "minified": (dict, dumped(separators=(",", ":"))),
    "html escapes": (dict, lambda value: JUPYTER(value).replace(b"<", b"\\u003c")),
    "windows": (dict, lambda value: b"\xef\xbb\xbf" + JUPYTER(value).replace(b"\n", b"\r\n")),
    "utf-16": (dict, lambda value: JUPYTER(value).decode().encode("utf-16")),
    "strings": (with_sources("".join), JUPYTER),
    "crlf in cells": (with_sources(lambda ls: [s.replace("\n", "\r\n") for s in ls]), JUPYTER),
}


@pytest.mark.parametrize(("convert", "dump"), SAVED.values(), ids=list(SAVED))
def test_a_fix_changes_only_the_source(workspace, convert, dump):
    def saved(cells):
        return dump(document(*(convert({**code(text), "outputs": [RESULT]}) for text in cells)))

    path = workspace.write("a.ipynb", saved(FIXABLE))
    assert workspace.run("fix", "--select", "DPL002,DPL101,DPL402").exit_code == 0
    assert path.read_bytes() == saved(FIXED)
    nbformat.validate(json.loads(path.read_bytes()))


def test_a_name_that_a_magic_may_define_makes_a_fix_unsafe(workspace):
    workspace.write("a.ipynb", notebook("%run steps.py", *FIXABLE))
    [finding] = workspace.findings("--select", "DPL402")
    assert finding["fix"]["applicability"] == "unsafe"


def test_format_3(workspace):
    def saved(cells):
        listed = [{"cell_type": "code", "input": code(text)["source"]} for text in cells]
        return JUPYTER({"nbformat": 3, "worksheets": [{"cells": listed}]})

    path = workspace.write("a.ipynb", saved(FIXABLE))
    workspace.run("fix", "--select", "DPL002,DPL101,DPL402")
    assert path.read_bytes() == saved(FIXED)


def test_the_diff_and_the_edits_give_the_cell(workspace):
    workspace.write("a.ipynb", notebook(*FIXABLE))
    [finding] = workspace.findings("--select", "DPL402")
    assert [(edit["cell"], edit["location"]["row"]) for edit in finding["fix"]["edits"]] == [(4, 5)]
    diff = workspace.run("fix", "--diff", "--select", "DPL402").stdout
    assert diff.startswith("--- a/a.ipynb:cell 4\n")
    assert "     !echo {epoch}\n+    sampler.set_epoch(epoch)\n" in diff


@pytest.mark.parametrize(("start", "count"), [("", 0), ("dist.init_process_group('nccl')", 1)])
def test_a_notebook_has_ranks_only_if_it_starts_a_process_group(workspace, start, count):
    imports = f"{IMPORTS}\nimport torch\nimport torch.distributed as dist"
    model = "model = torch.nn.parallel.DistributedDataParallel(net)"
    loop = "for batch in DataLoader(data, shuffle=True):\n    model(batch).backward()"
    workspace.write("a.ipynb", notebook(imports, start, model, loop))
    assert len(workspace.findings("--select", "DPL401")) == count


def test_lightning_starts_the_ranks_of_a_notebook(workspace):
    trainer = "trainer = Trainer(devices=2, strategy='ddp_notebook', use_distributed_sampler=False)"
    fit = "trainer.fit(model, DataLoader(data, shuffle=True))"
    workspace.write("a.ipynb", notebook(IMPORTS, "from lightning import Trainer", trainer, fit))
    assert len(workspace.findings("--select", "DPL401")) == 1
