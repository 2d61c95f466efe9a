"""Files that are too large or too deep, and failures that must cost one file only."""

import os
import signal
import sys
import time

import pytest

from dplint.rule import Rule
from dplint.settings.registry import installed_rules


def with_body(workspace, body):
    indented = "".join(f"        {line}\n" for line in body.split("\n"))
    return workspace.buggy.replace("        return", f"{indented}        return")


def branches(count):
    return "if index == 0: x = 0" + "".join(f"\nelif index == {n}: x = 1" for n in range(1, count))


WITHIN = {
    "5,000 terms": "x = index" + " + 1" * 4999,
    "1,000 branches": branches(1000),
    "200 brackets": "x = " + "(" * 200 + "index" + ")" * 200,
}
PAST = {
    "limit of 20,000 operators": "x = index" + " + 1" * 100_000,
    "20,000 operators": "x = (index" + "\n.f(1, 2)" * 11_000 + ")",
    "limit of 2,500 branches": branches(2501),
    "limit of 200 levels": "x = " + "[" * 201 + "]" * 201,
    "limit of 100 levels": "".join(f"{' ' * n}if x:\n" for n in range(100)) + " " * 100 + "pass",
    "size limit of 10 MB": "#" * 10**7,
}


@pytest.mark.parametrize("body", WITHIN.values(), ids=list(WITHIN))
def test_deep_code_is_analysed(workspace, body):
    workspace.write("images.py", with_body(workspace, body))
    assert workspace.places("--select", "DPL101") == [("images.py", 7 + body.count("\n"), "DPL101")]


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit_the_file_alone_is_lost(workspace, limit):
    workspace.write("deep.py", with_body(workspace, PAST[limit]).encode())
    workspace.write("user.py", "from deep import Images as Deep\n" + workspace.buggy)
    workspace.write("sub.py", "from deep import Images\nclass Sub(Images): dataset = 1\n")
    deep, user = workspace.findings("--select", "DPL101")
    assert (deep["code"], user["code"]) == ("DPL001", "DPL101")
    assert limit in deep["message"]


def test_a_long_table_is_not_deep(workspace):
    workspace.write("table.py", "TABLE = [" + "-1.5, " * 30_000 + "]\n")
    assert workspace.findings() == []


def forever(facts):
    while True:
        time.sleep(0.01)


FAULTS = {
    "ZeroDivisionError": lambda facts: 1 / 0,
    "SystemExit": lambda facts: sys.exit(0),
    "crashed (Killed)": lambda facts: os.kill(os.getpid(), signal.SIGKILL),
    "crashed (exit code 0)": lambda facts: os._exit(0),
    "time limit of 3 seconds": forever,
}


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process has the added rule")
@pytest.mark.parametrize(
    ("cause", "files"), [*((cause, 3) for cause in FAULTS), ("crashed (Killed)", 70)]
)
def test_a_faulty_rule_costs_one_file(workspace, monkeypatch, cause, files):
    rule = Rule("X001", "faulty", "", "", "", "", triggers=("cursed",), check=FAULTS[cause])
    monkeypatch.setitem(installed_rules(), rule.code, rule)
    if FAULTS[cause] is forever:
        monkeypatch.setattr("dplint.workspace.pool.MOST_SECONDS_PER_STEP", 3)
    for number in range(files):
        workspace.write(f"{number:02}.py", "cursed = 1" if number == 1 else workspace.buggy)
    findings = workspace.findings("--select", "DPL101,X001", "--ignore", "DPL001")
    assert [each["code"] for each in findings] == ["DPL101", "DPL001", *["DPL101"] * (files - 2)]
    assert findings[1]["message"].startswith("X001 ")
    assert cause in findings[1]["message"]
