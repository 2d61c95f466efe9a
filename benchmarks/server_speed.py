"""How soon `dplint server` answers an edit, and whether its memory grows.

A hundred files of a release, drawn at random, are opened in turn, and the last five stay open. Each
edit puts a new statement into a function, and is timed until the diagnostics for that version come.
To keep the run short, a file that takes seconds to open is not edited, and each of its edits counts
as taking that long.
"""

import argparse
import ast
import asyncio
import random
import re
import sys
import time
from functools import cached_property
from itertools import cycle, islice
from statistics import median, quantiles

import psutil
import releases
from lsprotocol import types
from pygls.lsp.client import LanguageClient

PROJECTS = ("timm", "ultralytics")
FILES = 100
OPEN_FILES = 5
EDITS_IN_A_ROW = 2
MOST_SECONDS = 0.2
SECONDS_OF_A_SLOW_FILE = 2
MOST_GROWTH = 1.1
# Just over the server's pause, so that the next edit finds it checking the other open files.
SECONDS_OF_A_PAUSE = 0.35
EDITS_BETWEEN_PAUSES = 100
PIPELINE = re.compile(r"class \w+\(.*(Dataset|Sampler|Loader)\b|Loader\(|def __getitem__")


class File:
    def __init__(self, path):
        self.uri, self.version, self.text = path.as_uri(), 0, path.read_text()
        self.has_pipeline = bool(PIPELINE.search(self.text))
        self.added = None

    @cached_property
    def places(self):
        """The line and the indent of each function's last statement, where it begins its line."""
        lines, nodes = self.text.split("\n"), ast.walk(ast.parse(self.text))
        ends = (node.body[-1] for node in nodes if isinstance(node, ast.FunctionDef))
        places = ((end.lineno - 1, end.col_offset) for end in ends)
        return [(line, indent) for line, indent in places if lines[line][:indent].isspace()]

    def edit(self, line, indent):
        """The last edit is taken back, so that the file does not grow."""
        self.version += 1
        changes = [] if self.added is None else [change(self.added, self.added + 1, "")]
        changes.append(change(line, line, f"{' ' * indent}step = {self.version}\n"))
        self.added = line
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        return types.DidChangeTextDocumentParams(document, changes)


def change(first, last, text):
    lines = types.Range(types.Position(first, 0), types.Position(last, 0))
    return types.TextDocumentContentChangePartial(lines, text)


def chosen_files(folder, rng, only_pipelines):
    paths = sorted(folder.rglob("*.py"))
    files = map(File, rng.sample(paths, len(paths)))
    wanted = (each for each in files if each.has_pipeline or not only_pipelines)
    return list(islice((each for each in wanted if each.places), FILES))


def usage(server):
    """The CPU seconds and the megabytes of the server and its workers."""
    processes = [server, *server.children()]
    seconds = sum(sum(each.cpu_times()[:2]) for each in processes)
    return seconds, sum(each.memory_info().rss for each in processes) / 10**6


async def measure(folder, edits, only_pipelines):
    rng, client, answers = random.Random(0), LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda each: answers.put_nowait(each))

    async def seconds_until_answer(file):
        began = time.perf_counter()
        while (answer := await answers.get()).uri != file.uri or answer.version != file.version:
            pass
        if faults := [each.message for each in answer.diagnostics if each.code == "DPL001"]:
            sys.exit(f"{file.uri}: {faults[0]}")
        return time.perf_counter() - began

    files = chosen_files(folder, rng, only_pipelines)
    began = time.perf_counter()
    await client.start_io(sys.executable, "-m", "dplint", "server")
    [server] = psutil.Process().children()
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    opened, timings, sizes, slow, made = [], [], [], {}, 0
    for file in cycle(files):
        if made >= edits or len(slow) == len(files):
            break
        if file not in slow:
            file.added = None
            item = types.TextDocumentItem(file.uri, "python", file.version, file.text)
            client.text_document_did_open(types.DidOpenTextDocumentParams(item))
            seconds = await seconds_until_answer(file)
            if not opened:
                start = time.perf_counter() - began
            elif seconds > SECONDS_OF_A_SLOW_FILE:
                slow[file] = seconds
            opened.append(file)
        if len(opened) > OPEN_FILES:
            oldest = types.TextDocumentIdentifier(opened.pop(0).uri)
            client.text_document_did_close(types.DidCloseTextDocumentParams(oldest))
        for _ in range(EDITS_IN_A_ROW):
            if file in slow:
                timings.append((file, slow[file]))
                continue
            client.text_document_did_change(file.edit(*rng.choice(file.places)))
            timings.append((file, await seconds_until_answer(file)))
            if (made := made + 1) % EDITS_BETWEEN_PAUSES == 0:
                sizes.append(usage(server)[1])
                await asyncio.sleep(SECONDS_OF_A_PAUSE)
    cpu = usage(server)[0]
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return start, timings, sizes, cpu


def nine_in_ten(seconds):
    return quantiles(seconds, n=10, method="inclusive")[-1]


def spread(seconds):
    share = sum(each <= MOST_SECONDS for each in seconds) / len(seconds)
    return (
        f"median {1000 * median(seconds):.0f} ms, "
        f"nine in ten {1000 * nine_in_ten(seconds):.0f} ms, "
        f"worst {1000 * max(seconds):.0f} ms, {share:.0%} within {1000 * MOST_SECONDS:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=1000, help="for each project")
    parser.add_argument("--project", choices=PROJECTS)
    parser.add_argument("--pipelines", action="store_true", help="files with a dataset or loader")
    options = parser.parse_args()
    names, is_met = [options.project] if options.project else PROJECTS, True
    for requirement in (releases.HERE / "corpus.txt").read_text().split():
        if requirement.partition("==")[0] not in names:
            continue
        folder = releases.unpacked(requirement)
        start, timings, sizes, cpu = asyncio.run(measure(folder, options.edits, options.pipelines))
        seconds = [each for _, each in timings]
        print(f"{folder.name}: first answer after {start:.1f} s, {cpu:.0f} CPU seconds in all")
        print(f"  {len(seconds)} edits: {spread(seconds)}")
        if late := sorted({f.uri.rpartition("/")[2] for f, s in timings if s > 1}):
            print("  over a second:", *late)
        print(f"  MB after each {EDITS_BETWEEN_PAUSES} edits:", *map(round, sizes))
        is_met &= nine_in_ten(seconds) <= MOST_SECONDS
        # Until each file has been opened twice, the server is still reading the project.
        is_met &= not sizes or sizes[-1] <= MOST_GROWTH * max(sizes[:4])
    sys.exit(0 if is_met else "Edits are answered too late, or the memory grows.")


if __name__ == "__main__":
    main()
