"""Imports the libraries once, and runs each job that it is sent in processes forked from it.

A job has `argv`, `ranks` and a `folder`, where its output goes to the files `stdout` and `stderr`.
It may have a `function` to call, a `path` to import from, and another file for `stderr`. If it is
`watched`, its events go to the folder's `events`.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
import traceback
from contextlib import nullcontext
from pathlib import Path

import accelerate  # noqa: F401
import datasets  # noqa: F401
import ignite.engine  # noqa: F401
import lightning  # noqa: F401
import torch
import torch._dynamo
import transformers.trainer  # noqa: F401

from dplint_runtime._probe.auditing import watching


def run_rank(job, rank, port):
    os.setsid()
    signal.alarm(240)
    os.chdir(job["folder"])
    for descriptor, name in enumerate(["stdout", job.get("stderr", "stderr")], 1):
        with Path(name).open("a") as output:
            os.dup2(output.fileno(), descriptor)
    if job["ranks"] > 1:
        ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": job["ranks"], "MASTER_PORT": port}
        os.environ.update({name: str(value) for name, value in ranks.items()})
        os.environ.update(MASTER_ADDR="127.0.0.1", LOCAL_WORLD_SIZE=str(job["ranks"]))
    torch.seed()
    file, function = job["argv"][0], job.get("function")
    sys.argv[:], sys.path[0] = job["argv"], job.get("path", str(Path(file).parent))
    with watching(str(Path("events").absolute())) if job.get("watched") else nullcontext():
        names = runpy.run_path(file, run_name=None if function else "__main__")
        if function:
            names[function]()


def start_rank(job, rank, port):
    if child := os.fork():
        return child
    try:
        run_rank(job, rank, port)
    except BaseException:
        traceback.print_exc()
        exit_code = 1
    else:
        exit_code = 0
    sys.stdout.flush()
    os._exit(exit_code)


if __name__ == "__main__":
    gc.freeze()
    for line in sys.stdin:
        with socket.create_server(("127.0.0.1", 0)) as server:
            free_port = server.getsockname()[1]
        request = json.loads(line)
        children = [start_rank(request, rank, free_port) for rank in range(request["ranks"])]
        print(sum(os.waitpid(child, 0)[1] != 0 for child in children), flush=True)
