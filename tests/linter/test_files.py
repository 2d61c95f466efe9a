"""Files as people save them, and files that cannot be read."""

import os
import shutil
import subprocess
import sys

import pytest

MARKED = "self.images[index].cuda()"
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n\n", "\r\n\r").encode(),
    "non-ascii names": lambda text: (
        text.replace("return", "größe = 图 =").replace("cuda()", "cuda(); return 图").encode()
    ),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n# café\n{text}".encode("latin-1"),
    "gbk": lambda text: f"# coding: gbk\n{text}".replace("n s", "n '图', s").encode("gbk"),
    "codec for syntax": lambda text: f"# coding: future_fstrings\n# café\n{text}".encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: text.replace("class", "\fclass").encode(),
    "form feed in a block": lambda text: text.replace(
        "        return", "\f        x = 1\n        return"
    ).encode(),
    "lone backslashes": lambda text: (
        text.replace("class", "def f():\n    x = \\\n\\\n1\n\\\nclass")
        .replace("        return", "        \\\n        return")
        .encode()
    ),
    "line separator in a string": lambda text: f'"\u2028"\n{text}'.encode(),
    "space that libcst drops": lambda text: text.replace(
        "return", "try: pass\n        except OSError : return"
    ).encode(),
    "newer syntax": lambda text: f'type A[T] = T\nf"{{x["("]}}"\n{text}'.encode(),
    "definitions inside a string": lambda text: text.replace(
        "        return", '        """\ndef f():\nclass A:\n    def g(): (\n"""\n        return'
    ).encode(),
    "brackets and comments at the margin": lambda text: text.replace(
        "        return", "        x = [\n1,\n    2]\n# it's (\n        x = \\\n3\n        return"
    ).encode(),
    "decorated": lambda text: (
        text.replace("class", "@a(\n1)\n# c\n@b\nclass")
        .replace("    def", "    @c\n    def")
        .encode()
    ),
    "long expression": lambda text: text.replace(MARKED, MARKED + " + 1" * 1500).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_finding_marks_the_same_code_in_every_form(workspace, form):
    data = FORMS[form](workspace.buggy)
    workspace.write("données/a b.py", data)
    [finding] = workspace.findings()
    text = data.decode(form if form in ("latin-1", "gbk") else "utf-8-sig")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    start, end = finding["location"], finding["end_location"]
    assert finding["code"] == "DPL101"
    assert lines[start["row"] - 1][start["column"] - 1 : end["column"] - 1] == MARKED


@pytest.mark.parametrize(
    ("data", "row", "cause"),
    [
        (b"x = 1\ndef f(:\n    pass\n", 2, "Syntax error"),
        (b"x = 1\n\nprint 'hello'\n", 3, "Missing parentheses"),
        (b"import torch\nclass A(Dataset):\n  x = (\n", 3, "never closed"),
        (b"x = 1\ny = 2\nz = '\xe9'\n", 3, "Byte 0xe9 is not valid utf-8"),
        (b"# coding: nonsense\n", 1, "unknown encoding"),
        (b"\x00\x01\x02", 1, "null bytes"),
        ("x = 1".encode("utf-16"), 1, "UTF-16"),
        (b"\nclass A(Dataset):\n    (a): int = 1\n", 3, "libcst cannot parse"),
        (b"class A(Dataset):\n  def __getitem__(s, i): pass\n(a): int = 1\n", 3, "libcst cannot"),
    ],
)
def test_an_unreadable_file_is_a_finding_and_the_run_goes_on(workspace, data, row, cause):
    workspace.write("bad.py", data)
    workspace.write("images.py", workspace.buggy)
    assert workspace.places() == [("bad.py", row, "DPL001"), ("images.py", 6, "DPL101")]
    assert cause in workspace.run("check", "bad.py").stdout


def test_links(workspace):
    (workspace.root / "dangling.py").symlink_to("absent.py")
    (workspace.root / "loop").symlink_to(".")
    [finding] = workspace.findings()
    assert finding["code"] == "DPL001"
    assert "link to nothing" in finding["message"]


def test_a_link_to_itself_and_a_pipe_do_not_hang(workspace):
    (workspace.root / "loop.py").symlink_to("loop.py")
    os.mkfifo(workspace.root / "pipe.py")
    assert workspace.places() == [("loop.py", 1, "DPL001")]
    assert "not a regular file" in workspace.findings("pipe.py")[0]["message"]


def test_what_cannot_be_opened(workspace):
    # Without these capabilities, root is bound by permissions like anyone else.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    if as_user and (not shutil.which("setpriv") or subprocess.call([*as_user, "true"])):
        pytest.skip("root can open everything")
    modes = {"secret.py": 0, "locked": 0, "listed": 0o444}
    for name in ("secret.py", "locked/a.py", "listed/a.py"):
        workspace.write(name, "")
    for name, mode in modes.items():
        (workspace.root / name).chmod(mode)
    command = [*as_user, sys.executable, "-m", "dplint", "check", "--output-format", "concise"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    for name in modes:
        (workspace.root / name).chmod(0o755)
    assert done.stdout.count("DPL001 error: Cannot read the file: Permission denied") == 3


def test_a_broken_import_costs_only_what_it_hides(workspace):
    workspace.write("helpers.py", "def convert(x:\n")
    workspace.write(
        "images.py",
        "from helpers import convert\n"
        + workspace.buggy.replace("self.images[index]", "convert(index)"),
    )
    assert workspace.places("images.py") == [("images.py", 7, "DPL101")]
