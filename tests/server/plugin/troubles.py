"""A rule that hangs, crashes, prints or offers a bad fix, as the name of a dataset says."""

import os
import signal
import time
from pathlib import Path

from dplint.rule import Report, Rule, Severity
from dplint.source.edits import Edit, Fix
from dplint.source.text import FILE_START, Span

print("troubles is loaded")


def check(facts):
    for dataset in facts.datasets:
        if dataset.name == "TroubleHangs":
            Path(os.environ["TROUBLES"], f"{os.getpid()}.pid").touch()
            time.sleep(100)
        if dataset.name == "TroubleCrashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if dataset.name == "TroubleMisfixed":
            yield misfixed(next(call for frame in dataset.sample_code for call in frame.calls()))
        print("Content-Length: 2\r\n\r\n{}", flush=True)
        os.write(1, b"Content-Length: 99999\r\n\r\n")


def misfixed(site):
    module = site.scope.module
    edit = Edit.within(module.path, module.source, Span(FILE_START, FILE_START), "\n")
    return Report(site, Severity.ERROR, "Trouble", "Wait", fix=lambda: Fix("Add a line", (edit,)))


RULE = Rule(
    *("BAD101", "much-trouble", "Trouble.", "", "", ""),
    triggers=("trouble",),
    reports_in=("neighbour",),
    check=check,
)
