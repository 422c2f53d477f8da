"""Real processes, ended by real signals. HEDGEROW_KILLS=20 makes the long version."""

import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
import xarray as xr

import hedgerow as hr

KILLS = int(os.environ.get("HEDGEROW_KILLS", "1"))
SCENARIO = """
runs = 3
warmup = 1000
population.turnover = 0.01
game = { kind = "congestion", size = 200, costs = [[0, 1], [1, 2]], strategies = [[0], [1]] }
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are POSIX signals")


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "crowd.toml").write_text(SCENARIO)
    return tmp_path / "crowd.toml"


@pytest.fixture
def start():
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "hedgerow", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def wait_for_change(process, look):
    before, deadline = look(), time.monotonic() + 300
    while look() == before:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_a_run_survives_sigkill_and_ctrl_c(scenario, start):
    out, chance, rounds = scenario.with_suffix(".nc"), random.Random(1), 60_000 + 20_000 * KILLS
    whole, checkpoint = hr.run(scenario, {"rounds": rounds}), out.with_suffix(".nc.checkpoint")
    for ending in [signal.SIGKILL] * KILLS + [signal.SIGINT]:
        process = start("run", scenario, "--set", f"rounds={rounds}", "--out", out, "--resume", "--checkpoint-every", 0)
        wait_for_change(process, lambda: checkpoint.exists() and checkpoint.stat().st_mtime_ns)
        time.sleep(chance.uniform(0, 0.1))
        process.send_signal(ending)
        assert process.wait() == (130 if ending == signal.SIGINT else -9)
    told = process.stderr.read()
    assert "Resuming from" in told and "Add --resume" in told and "Traceback" not in told
    xr.testing.assert_identical(hr.run(scenario, {"rounds": rounds}, out=out, resume=True).data, whole.data)
    xr.testing.assert_identical(hr.load_result(out).data, whole.data)
    assert not list(out.parent.rglob("*.checkpoint"))


def test_a_sweep_survives_sigkill_and_leaves_no_worker_behind(scenario, start):
    out, chance, seeds = scenario.with_name("out"), random.Random(2), list(range(12 * KILLS + 12))
    whole = hr.sweep(scenario, {"seed": seeds}, {"rounds": 3000}, jobs=1)
    for _ in range(KILLS):
        process = start("sweep", scenario, "--set", "rounds=3000", "--over", f"seed={seeds}", "--out", out, "--jobs", 2)
        wait_for_change(process, lambda: len(list(out.glob("cells/*.cell"))))
        workers = psutil.Process(process.pid).children()
        time.sleep(chance.uniform(0, 0.1))
        process.kill()
        # The pipe closes only when the last worker has ended.
        process.communicate(timeout=60)
        assert process.returncode == -9 and len(workers) >= 2
    resumed = hr.sweep(scenario, {"seed": seeds}, {"rounds": 3000}, out=out, jobs=1)
    assert KILLS <= resumed.reused < len(seeds)
    xr.testing.assert_identical(resumed.data, whole.data)
