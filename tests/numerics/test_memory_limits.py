import subprocess
import sys

import numpy as np
import psutil
import pytest

import hedgerow as hr
from hedgerow.numerics import limits

MB = 10**6
NO_LIMIT_V1 = 9223372036854771712


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Lays out the files in which Linux tells a process its control groups."""

    def lay_out(groups, kind, files, top="/"):
        (tmp_path / "cgroup").write_text(groups)
        mounts = f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:2 {top} {tmp_path / 'fs'} rw shared:4 - {kind} none rw\n"
        (tmp_path / "mountinfo").write_text(mounts)
        for name, value in files.items():
            (tmp_path / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "fs" / name).write_text(f"{value}\n")

    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    limits.usable_memory.cache_clear()
    yield lay_out
    limits.usable_memory.cache_clear()


@pytest.mark.parametrize(
    "layout",
    [
        ("0::/\n", "cgroup2", {"memory.max": 50 * MB, "memory.high": "max"}),
        ("0::/job/step\n", "cgroup2", {"job/memory.max": 50 * MB, "job/step/memory.max": "max", "b/memory.max": MB}),
        ("0::/unit\n", "cgroup2", {"unit/memory.max": 90 * MB, "unit/memory.high": 50 * MB}),
        ("4:memory:/docker/a\n0::/\n", "cgroup", {"memory.limit_in_bytes": 50 * MB}, "/docker/a"),
        (
            "4:hugetlb,memory:/job/step\n3:cpu:/b\n",
            "cgroup",
            {"job/memory.limit_in_bytes": 50 * MB, "job/step/memory.limit_in_bytes": NO_LIMIT_V1},
        ),
    ],
)
def test_the_tightest_limit_above_the_process_counts(confine, layout):
    confine(*layout)
    assert limits.usable_memory() == 50 * MB


def test_without_control_groups_the_machine_is_the_limit(confine):
    assert limits.usable_memory() == psutil.virtual_memory().total


def test_work_that_outgrows_a_container_is_refused(confine):
    confine("0::/\n", "cgroup2", {"memory.max": 50 * MB})
    for work in (
        lambda: hr.simulate({"kind": "congestion", "size": 10**6, "costs": [[1], [2]]}),
        lambda: hr.Agent("blum-mansour", 4000),
        lambda: hr.solve({"kind": "matrix", "payoffs": np.zeros((2, 900, 900))}, "nash"),
        lambda: hr.dynamics.replicator(np.eye(3), starts=10_000),
    ):
        with pytest.raises(hr.InputError, match=r"this process may use 0\.1 GB"):
            work()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the system has no such limits")
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_ulimit_counts(kind):
    program = (
        "import resource; from hedgerow.numerics.limits import usable_memory; "
        f"resource.setrlimit(resource.{kind}, (900_000_000, 900_000_000)); print(usable_memory())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", program])) == 900 * MB
