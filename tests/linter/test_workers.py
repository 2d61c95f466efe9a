"""Every job gets one result, whatever becomes of its process."""

import multiprocessing
import os
import signal

import pytest

from dplint.workspace import pool
from dplint.workspace.pool import Lost, in_workers

FATAL = (5, 6, 130)


def square(job, announce):
    announce(f"step{job}")
    if job in FATAL:
        os.kill(os.getpid(), signal.SIGKILL)
    return job * job


@pytest.mark.parametrize("processes", [1, 3])
def test_a_crash_in_a_batch_costs_only_its_job(processes):
    groups = [range(100), range(100, 103), range(103, 200)]
    results = sorted(in_workers(square, groups, processes))
    lost = {job: Lost(f"step{job}", "crashed (Killed)") for job in FATAL}
    assert results == [(job, lost.get(job, job * job)) for job in range(200)]


def test_workers_that_are_not_forked(monkeypatch):
    spawning = multiprocessing.get_context("spawn")
    monkeypatch.setattr(pool, "_FORKS", False)
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: spawning)
    results = dict(in_workers(square, [[3, 5, 7]], 1))
    assert results == {3: 9, 5: Lost("step5", "crashed (Killed)"), 7: 49}
