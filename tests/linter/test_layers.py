"""Imports point one way, and heavy libraries load only when needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FRAMEWORKS = ("torch", "ignite", "lightning", "dplint_runtime")
FORBIDDEN = {"dplint": (*FRAMEWORKS, "dplint_rules"), "rules": (*FRAMEWORKS, "libcst")}
# Each part may import only those before it.
LAYERS = {
    "dplint": """errors process source index rule settings configs libraries liveness semantics
        pipeline editing safety checks reporting workspace fixing watching server api shortcut cli
        __main__""",
    "dplint/pipeline": "hints data options workers loops jobs devices randomness facts launches",
}
SUBJECTS = sorted(each.parent.name for each in (ROOT / "dplint/checks").glob("*/facts.py"))


def imported_under(place):
    """What a module or a folder imports, other than for annotations."""
    path = ROOT / place
    files = path.rglob("*.py") if path.is_dir() else path.parent.glob(f"{path.name}.py")
    nodes = [ast.parse(each.read_text()) for each in files]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (f"{alias.name}." for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}." for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)


def imports_of(place, packages):
    prefixes = tuple(f"{name.replace('/', '.')}." for name in packages)
    return sorted({name for name in imported_under(place) if name.startswith(prefixes)})


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_the_linter_imports_no_framework(folder):
    assert imports_of(folder, ["dplint"])
    assert imports_of(folder, FORBIDDEN[folder]) == []


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_one_way(folder):
    parts = [f"{folder}/{name}" for name in LAYERS[folder].split()]
    present = {f"{folder}/{path.stem}" for path in (ROOT / folder).glob("[a-z]*")}
    assert present - {"dplint/py"} <= set(parts)
    for position, part in enumerate(parts):
        assert imports_of(part, parts[position + 1 :]) == [], part


@pytest.mark.parametrize("subject", SUBJECTS)
def test_no_check_imports_another(subject):
    others = [f"dplint/checks/{each}" for each in (*SUBJECTS, "facts") if each != subject]
    assert imports_of(f"dplint/checks/{subject}", others) == []


@pytest.mark.parametrize(("has_pipeline", "loaded"), [(False, "[]"), (True, "['libcst']")])
def test_libcst_loads_only_for_pipeline_code_and_torch_never(workspace, has_pipeline, loaded):
    workspace.write("a.py", workspace.buggy if has_pipeline else "import torch  # no dataset\n")
    program = (
        "import atexit, sys; from dplint.cli import main; "
        "atexit.register(lambda: print(sorted({'libcst', 'torch'} & set(sys.modules)))); "
        "main(['check'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines()[-1] == loaded


@pytest.mark.parametrize(
    ("text", "config", "is_short", "exit_code"),
    [
        ("x = 1\n", "", True, 0),
        ("x = (\n", "", False, 1),
        ("x = 1  # dplint: ignore[DPL101]\n", "", False, 1),
        ("x = y.cuda()\n", "", False, 0),
        ("x = 1\n", 'output-format = "json"', False, 0),
        ("x = 1\n", 'baseline = "absent.json"', False, 2),
        ("x = 1\n", "unknown = 1", False, 2),
    ],
)
def test_only_a_plain_pass_goes_without_click(workspace, text, config, is_short, exit_code):
    workspace.write("a.py", text)
    workspace.write("dplint.toml", config)
    arguments = ["check", "a.py", *([] if config else ["--output-format", "concise"])]
    command = [sys.executable, "-X", "importtime", "-m", "dplint", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    usual = workspace.run(*arguments)
    assert (done.returncode, done.stdout) == (exit_code, usual.stdout)
    assert usual.exit_code == exit_code
    assert (" click\n" not in done.stderr) == is_short
