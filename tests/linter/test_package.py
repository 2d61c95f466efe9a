"""The wheel and the hook, used from outside the checkout."""

import os
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import click
from pre_commit.clientlib import load_manifest

ROOT = Path(__file__).parents[2]


def test_the_wheel_works_alone_and_does_not_need_torch(workspace, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True, timeout=120)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    [metadata] = (tmp_path / "site").glob("*.dist-info/METADATA")
    required = message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist")
    assert [each for each in required if "torch" in each and "extra ==" not in each] == []
    assert (tmp_path / "site" / "dplint_runtime" / "__init__.py").exists()

    workspace.write("images.py", workspace.buggy)
    # Without `site`, the editable install's paths are not added and only the wheel is found.
    path = os.pathsep.join([str(tmp_path / "site"), str(Path(click.__file__).parents[1])])
    done = subprocess.run(
        [sys.executable, "-S", "-m", "dplint", "check"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "DPL101" in done.stdout


def test_the_hook_fails_a_bad_file_and_honours_exclusions(workspace):
    hook = load_manifest(str(ROOT / ".pre-commit-hooks.yaml"))[0]
    program, *arguments = hook["entry"].split()
    workspace.write("dplint.toml", 'exclude = ["old.py"]')
    for name, text in {"bad.py": workspace.buggy, "old.py": workspace.buggy, "good.py": ""}.items():
        workspace.write(name, text)
    assert hook["types_or"] == ["python", "jupyter", "yaml", "json", "toml"]
    assert (hook["id"], program) == ("dplint", "dplint")
    assert workspace.run(*arguments, "good.py", "bad.py").exit_code == 1
    assert workspace.run(*arguments, "good.py", "old.py").exit_code == 0


def test_the_fixing_hook_fixes(workspace):
    hook = load_manifest(str(ROOT / ".pre-commit-hooks.yaml"))[1]
    workspace.write("job.py", (ROOT / "examples" / "bugs" / "index_ignored.py").read_text())
    assert (hook["id"], hook["types_or"]) == ("dplint-fix", ["python", "jupyter"])
    assert workspace.run(*hook["entry"].split()[1:], "job.py").exit_code == 0
    assert workspace.findings() == []
