"""Time dplint, Ruff and TorchFix side by side on the releases in corpus.txt (Linux or macOS).

Prints ratios of wall time and of CPU time, and the peak memory of the largest process. TorchFix
needs an older libcst, so it is installed in an environment of its own.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import experiments
import releases

TORCHFIX = "torchfix==0.7.0"
BIN = Path(sys.executable).parent
DPLINT = [BIN / "dplint", "check", "--output-format", "concise"]
RUFF = [BIN / "ruff", "check", "--no-cache", "--isolated", "--output-format", "concise"]
PLAIN_FILE = "timm/utils/misc.py"
PIPELINE_FILE = "timm/data/loader.py"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


class Row(NamedTuple):
    case: str
    ours: Cost
    other: str
    theirs: Cost


def cost(command: list, runs: int, before: Callable[[], object] = lambda: None) -> Cost:
    """The median time, and the highest memory."""
    times, cpu_times, peaks = [], [], []
    for _ in range(runs):
        before()
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - started)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            sys.exit(f"{command[0]} exited with {process.returncode}")
        cpu_times.append(usage.ru_utime + usage.ru_stime)
        peaks.append(usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**3))
    return Cost(statistics.median(times), statistics.median(cpu_times), max(peaks))


def torchfix() -> Path:
    environment = releases.STORE / TORCHFIX.replace("==", "-")
    if not (environment / "bin" / "torchfix").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", TORCHFIX], check=True)
    return environment / "bin" / "torchfix"


def copy_of_corpus(into: Path) -> Path:
    for release in releases.listed("corpus.txt"):
        shutil.copytree(release, into / release.name.rpartition("-")[0])
    return into


def as_one_project(folder: Path) -> Path:
    for config in list(folder.rglob("dplint.toml")):
        config.unlink()
    (folder / "dplint.toml").touch()
    return folder


def editing(file: Path) -> Callable[[], object]:
    return lambda: file.write_bytes(file.read_bytes() + b"edited = 1\n")


def corpus_rows(corpus: Path, name: str, ruff: Cost, runs: int) -> Iterator[Row]:
    command = [*DPLINT, corpus]
    yield Row(f"{name}, uncached", cost([*command, "--no-cache"], runs), "Ruff", ruff)
    cost(command, 1)
    yield Row(f"{name}, cached and unchanged", cost(command, 3 * runs), "Ruff", ruff)
    for kind, file in (("a plain", PLAIN_FILE), ("a pipeline", PIPELINE_FILE)):
        after = cost(command, runs, editing(corpus / "timm" / file))
        yield Row(f"{name}, after an edit to {kind} file", after, "Ruff", ruff)


def experiment_rows(scratch: Path, runs: int) -> Iterator[Row]:
    few, many = (experiments.write(scratch / f"experiments{count}", count) for count in (30, 300))
    small, large = (cost([*DPLINT, "--no-cache", each], runs) for each in (few, many))
    yield Row("300 look-alike experiment folders", large, "30 of them", small)
    first = cost([*DPLINT, many], 1)
    after = cost([*DPLINT, many], runs, editing(many / "experiment7" / "data.py"))
    yield Row("One edit among those 300", after, "Their first check", first)


def rows(scratch: Path, runs: int, cases: list[str]) -> Iterator[Row]:
    corpus = copy_of_corpus(scratch / "corpus")
    ruff = cost([*RUFF, corpus], 3)
    if "corpus" in cases:
        yield from corpus_rows(corpus, "The corpus as eleven projects", ruff, runs)
    if "one" in cases or "tenfold" in cases:
        whole = as_one_project(copy_of_corpus(scratch / "whole"))
        measured = list(corpus_rows(whole, "The corpus as one project", ruff, runs))
        yield from measured
    if "experiments" in cases:
        yield from experiment_rows(scratch, runs)
    if "torchfix" in cases:
        project = corpus / "pytorch-forecasting"
        ours, theirs = cost([*DPLINT, "--no-cache", project], runs), cost([torchfix(), project], 1)
        yield Row("pytorch-forecasting, uncached", ours, "TorchFix", theirs)
    if "file" in cases:
        # In turns, since runs this short feel every change in the machine's load.
        commands = [*DPLINT, corpus / "timm" / PLAIN_FILE], [sys.executable, "-c", "pass"]
        turns = [[cost(command, 1) for command in commands] for _ in range(30 * runs)]
        ours, bare = (statistics.median_low(side) for side in zip(*turns, strict=True))
        yield Row("One file with no pipeline code", ours, "`python -c pass`", bare)
    if "tenfold" in cases:
        for number in range(10):
            copy_of_corpus(scratch / "tenfold" / f"copy{number}")
        ours = cost([*DPLINT, "--no-cache", as_one_project(scratch / "tenfold")], 1)
        yield Row("Ten copies of the corpus as one project", ours, "One copy", measured[0].ours)


def main() -> None:
    every = ["corpus", "one", "experiments", "torchfix", "file", "tenfold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cases", nargs="+", choices=every, default=every)
    options = parser.parse_args()
    for package in ("dplint", "dplint_rules"):  # As pip does when it installs.
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    print("| Case | dplint | Against | Ratio | In CPU time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case, ours, other, theirs in rows(Path(scratch), options.runs, options.cases):
            ratios = (
                f"{ours.seconds / theirs.seconds:.3g} | {ours.cpu_seconds / theirs.cpu_seconds:.3g}"
            )
            print(f"| {case} | {ours} | {other}: {theirs} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
