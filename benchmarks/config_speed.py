"""Compares the CPU time of a check with the configs read and unread.

    python benchmarks/config_speed.py [--repeats N] [FOLDER...]

With no folder it takes some pinned PyPI releases, which are never run, and makes two projects
with 500 experiments each, of which one has a bug.
"""

from __future__ import annotations

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

RELEASES = ("mmocr==1.0.1", "mmsegmentation==1.2.2", "schnetpack==2.1.1")
EXPERIMENTS = 500
TRAINING = """
    rows = Rows(cfg["data"]["root"])
    train_loader = DataLoader(rows, **cfg["train"])
    val_loader = DataLoader(rows, **cfg["val"])
    for batch in train_loader:
        batch.sum().backward()
    print(sum(batch.sum() for batch in val_loader))
"""
HEADER = """import sys, hydra, yaml
from torch.utils.data import DataLoader, Dataset
class Rows(Dataset):
    def __init__(self, root): self.rows = open(root).readlines()
    def __getitem__(self, i): return self.rows[i]
"""
STARTS = {
    "files": "def main():\n    cfg = yaml.safe_load(open(sys.argv[1]))",
    "groups": '@hydra.main(config_path="conf", config_name="base")\ndef main(cfg):',
}


def experiment(number: int) -> str:
    draw = random.Random(number)
    layers = "".join(f"  width_{n}: {draw.randrange(8, 999)}\n" for n in range(40))
    feeds = (
        f"{name}:\n  batch_size: {draw.choice([1, 16, 64])}\n  num_workers: {draw.randrange(9)}\n"
        f"  shuffle: {name == 'train'}\n  drop_last: {name == 'train'}\n"
        for name in ("train", "val")
    )
    text = f"# @package _global_\ndata:\n  root: d{number}\nmodel:\n{layers}{''.join(feeds)}"
    return text + "  batch_size: 8\n  drop_last: true\n" * (number == 300)


def made(folder: Path) -> Iterator[Path]:
    for name, start in STARTS.items():
        (folder / name / "conf/experiment").mkdir(parents=True)
        (folder / name / "dplint.toml").touch()
        (folder / name / "main.py").write_text(HEADER + start + TRAINING)
        (folder / name / "conf/base.yaml").write_text(experiment(0))
        for number in range(EXPERIMENTS):
            (folder / name / f"conf/experiment/e{number}.yaml").write_text(experiment(number))
        yield folder / name


def released(folder: Path) -> Iterator[Path]:
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    for requirement in RELEASES:
        project = folder / requirement.replace("==", "-")
        done = subprocess.run([*pip, "-d", project, requirement], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"Cannot download {requirement}:\n{done.stderr}")
        shutil.unpack_archive(next(project.glob("*.whl")), project, "zip")
        (project / "dplint.toml").touch()
        yield project


def check(project: Path, settings: Path) -> tuple[float, int]:
    """The CPU seconds, and the number of findings."""
    command = [sys.executable, "-m", "dplint", "check", "--no-cache", "--config", str(settings)]
    before = os.times()
    done = subprocess.run(
        [*command, "--output-format", "concise"], cwd=project, capture_output=True, text=True
    )
    after = os.times()
    if done.returncode not in (0, 1):
        sys.exit(f"Cannot check {project}:\n{done.stderr}")
    seconds = sum(after[2:4]) - sum(before[2:4])
    return seconds, sum(": DPL" in line for line in done.stdout.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if absent := [each for each in arguments.folders if not each.is_dir()]:
        parser.error(f"no such folder: {absent[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        settings = [Path(scratch, f"{each}.toml") for each in ("false", "true")]
        for each in settings:
            each.write_text(f"read-configs = {each.stem}\n")
        for project in arguments.folders or (*released(Path(scratch)), *made(Path(scratch))):
            runs = [[check(project, each) for each in settings] for _ in range(arguments.repeats)]
            (unread, before), (read, after) = map(min, zip(*runs, strict=True))
            print(
                f"{project.name}: {unread:.2f} s unread, {read:.2f} s read, {read / unread:.2f} "
                f"times; {before} and {after} findings",
                flush=True,
            )


if __name__ == "__main__":
    main()
