import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from dplint import __version__
from dplint.settings.registry import installed_rules

WORKERS = """\
from torch.utils.data import DataLoader
from images import Images

loader = DataLoader(Images(), num_workers=4)
"""


def test_exit_codes(workspace):
    workspace.write("clean.py", "x = 1\n")
    result = workspace.run("check")
    assert (result.exit_code, result.stdout) == (0, "All checks passed!\n")
    workspace.write("images.py", workspace.buggy)
    assert workspace.run("check").exit_code == 1
    assert workspace.run("check", "--exit-zero").exit_code == 0
    assert workspace.run("check", "--no-cache", "clean.py").exit_code == 0


def test_full_output_shows_every_place(workspace):
    workspace.write("images.py", workspace.buggy)
    workspace.write("train.py", WORKERS)
    assert workspace.run("check", "train.py").stdout == (
        "error[DPL102]: This loader has 4 workers, but its data is on the GPU, and CUDA cannot "
        "start\n"
        "  again in a forked worker\n"
        " --> train.py:4:10\n"
        "  |\n"
        "4 | loader = DataLoader(Images(), num_workers=4)\n"
        "  |          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n"
        "  |\n"
        " ::: images.py:6:16\n"
        "  |\n"
        "6 |         return self.images[index].cuda()\n"
        "  |                ------------------------- the data is put on the GPU here\n"
        "  |\n"
        " ::: train.py:4:43\n"
        "  |\n"
        "4 | loader = DataLoader(Images(), num_workers=4)\n"
        "  |                                           - the loader built here has 4 workers\n"
        "  |\n"
        "  = help: Return CPU tensors and move whole batches in the training loop; a dataset that "
        "lies on the\n"
        "          GPU as a whole needs `pin_memory=False` and `num_workers=0`\n"
        "  = fix: `dplint fix` can do this if it is given all the files that must change\n"
        "\n"
        "Found 1 error. `dplint rule CODE` explains a rule.\n"
    )


def test_marks_line_up_under_wide_characters_and_tabs(workspace):
    text = workspace.buggy.replace("    ", "\t").replace("return ", 'return "画像", ')
    workspace.write("images.py", text)
    source, marks = workspace.run("check").stdout.splitlines()[4:6]
    assert marks.index("^") == source.index("self.images") + len("画像")


def test_concise_output(workspace):
    workspace.write("a b/images.py", workspace.buggy)
    first, summary = workspace.run("check", "--output-format", "concise").stdout.splitlines()
    assert first.startswith("a b/images.py:6:16: DPL101 error: `Images` puts each sample")
    assert summary.startswith("Found 1 error.")


def test_json_output(workspace):
    images, train = workspace.write("images.py", workspace.buggy), workspace.write("t.py", WORKERS)
    [finding] = workspace.findings("t.py")
    assert "num_workers=0" in finding.pop("message")
    assert finding.pop("related")[0] == {
        "filename": str(images),
        "location": {"row": 6, "column": 16},
        "end_location": {"row": 6, "column": 41},
        "message": "the data is put on the GPU here",
    }
    assert finding.pop("fix").keys() == {"applicability", "message", "edits"}
    assert finding == {
        "code": "DPL102",
        "name": "cuda-from-worker",
        "severity": "error",
        "filename": str(train),
        "cell": None,
        "location": {"row": 4, "column": 10},
        "end_location": {"row": 4, "column": 45},
    }


def test_statistics(workspace):
    for name in ("a.py", "b.py"):
        workspace.write(name, workspace.buggy)
    assert workspace.run("check", "--statistics").stdout.startswith("    2  DPL101  device-in")
    assert workspace.findings("--statistics") == [
        {"code": "DPL101", "name": "device-in-dataset", "count": 2}
    ]


def test_standard_input_stands_in_for_a_file_of_the_project(workspace):
    workspace.write("images.py", workspace.buggy)
    workspace.write("train.py", "saved = 'earlier'\n")
    named = workspace.places("-", "--stdin-filename", "train.py", input=WORKERS)
    assert named == [("train.py", 4, "DPL102")]
    assert workspace.places("-", input=workspace.buggy) == [("-", 6, "DPL101")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "absent.py"], "no such file or folder: absent.py"),
        (["check", "--select", "DPL999"], "unknown rule `DPL999`"),
        (["check", "--ignore", "index-ignore"], "did you mean `index-ignored`?"),
        (["check", "--select", ""], "--select is given an empty list"),
        (["fix", "-"], "does not read standard input"),
        (["check", "--config", "absent.toml"], "cannot read"),
        (["check", "--stdin-filename", "a.py", "."], "goes with the path -"),
        (["rule", "DPL1"], "unknown rule `DPL1`"),
        (["rule"], "or --all"),
    ],
)
def test_wrong_use_gets_one_line(workspace, arguments, cause):
    result = workspace.run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert cause in line


def test_no_files_is_a_warning(workspace):
    result = workspace.run("check")
    assert result.exit_code == 0
    assert "no Python files" in result.stderr


def test_rule_by_code_name_or_all(workspace):
    text = workspace.run("rule", "DPL402").stdout
    assert text.startswith("# set-epoch-missing (DPL402)")
    assert workspace.run("rule", "set-epoch-missing").stdout == text
    assert workspace.run("rule", "--all").stdout.count("## What goes wrong") == len(
        installed_rules()
    )


def test_version_as_a_module(workspace):
    assert workspace.spawn("--version").stdout == f"dplint {__version__}\n"


def on_terminal(command, stream, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    reader, writer = pty.openpty()
    options = {"stdout": subprocess.DEVNULL, stream: writer}
    with subprocess.Popen(command, env={**inherited, "TERM": "xterm", **environment}, **options):
        os.close(writer)
        output = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output this way.
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return output


def test_colour_only_on_a_terminal(workspace):
    workspace.write("images.py", workspace.buggy)
    command = [sys.executable, "-m", "dplint", "check"]
    assert b"\x1b[" in on_terminal(command, "stdout")
    plain = on_terminal(command, "stdout", NO_COLOR="1")
    assert b"DPL101" in plain
    assert b"\x1b" not in plain
    assert "\x1b" not in workspace.spawn("check").stdout


def test_progress_of_a_long_run_goes_to_a_terminal_on_stderr(workspace):
    for number in range(40):
        workspace.write(f"module{number}.py", "")
    program = (
        "from dplint.cli import main, terminal; terminal._SECONDS_BEFORE_PROGRESS = -1; "
        "main(['check', '--output-format', 'json'])"
    )
    assert b"40/40" in on_terminal([sys.executable, "-c", program], "stderr")
    piped = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (json.loads(piped.stdout), piped.stderr) == ([], b"")


def test_source_text_cannot_drive_the_terminal(workspace):
    workspace.write("images.py", workspace.buggy.replace("cuda()", "cuda()  # \x1b]0;title\x07"))
    output = workspace.run("check", color=True).stdout
    assert "title" in output
    assert "\x1b]" not in output
