"""Ensembles of small tasks on virtual hosts. Runs in namespaces of its own."""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import suite_launch
from programs import BUILD, WORK, run
from rows import Goal, Row, Trial, TrialFailed
from suite_launch import AGENT, names

HOSTS = 16
MPI_HOSTS = 4
SAMPLE_SECONDS = 0.5
LONG_RUN_SECONDS_MAX = 1800

prepare = suite_launch.prepare
enter = suite_launch.enter


def each(hosts: int, slots: int = 1) -> list[str]:
    listed = ",".join(f"{name}:{slots}" for name in names(hosts))
    return [str(BUILD / "bin/oob"), "each", "--rsh", AGENT, "-H", listed]


def fed(tasks: int, command: list[str]) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", f'seq {tasks} | "$@"', "bash", *command]


def rate(tasks: int, command: list[str], result: str = "") -> float:
    """Tasks a second, with the start and end of any daemons. Each must print the result."""
    start = time.perf_counter()
    output = run(fed(tasks, command))
    seconds = time.perf_counter() - start

    if output != result * tasks:
        raise TrialFailed(f"expected {tasks} times {result!r}, got {output[-200:]!r}")
    return tasks / seconds


def mpi_rate(tasks: int, launcher: list[str], mpi: str) -> Trial:
    """Both ranks of a task share a host, under every launcher, and none spins."""
    settings = ["OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_mpi_yield_when_idle=1"]
    command = ["env", *settings, *launcher, str(WORK / f"allreduce-{mpi}")]
    return partial(rate, tasks, command, "world 2 hosts 1 sum 1\n")


def usage() -> tuple[int, int]:
    """The most KiB and descriptors that any process of oob's has."""
    memory = descriptors = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if BUILD in (process / "exe").resolve().parents:
                status = (process / "status").read_text()
                memory = max(memory, int(status.split("VmHWM:")[1].split()[0]))
                descriptors = max(descriptors, len(os.listdir(process / "fd")))
    return memory, descriptors


def peak(tasks: int, which: int) -> float:
    """One of the figures of `usage`, at its highest in a run whose every task is checked."""
    output = Path(os.environ["TMPDIR"], "numbers")
    command = ["timeout", str(LONG_RUN_SECONDS_MAX), *fed(tasks, [*each(HOSTS), "/bin/echo"])]
    highest = 0

    with output.open("w") as file, subprocess.Popen(command, stdout=file) as job:
        while job.poll() is None:
            highest = max(highest, usage()[which])
            time.sleep(SAMPLE_SECONDS)

    if job.returncode or sorted(map(int, output.read_text().split())) != [*range(1, tasks + 1)]:
        raise TrialFailed(f"status {job.returncode}, or not every task ran once")
    return highest


def growth(name: str, what: str, unit: str, which: int, tasks: int) -> Row:
    many, few = f"oob at {tasks}", f"oob at {tasks // 10}"
    return Row(name, f"The most {what} in any process, by tasks", unit,
               {many: partial(peak, tasks, which), few: partial(peak, tasks // 10, which)},
               [Goal(many, few, at_most=1.25)], runs=1)  # fmt: skip


def rows(scale: float) -> list[Row]:
    tasks, mpi_tasks, many_tasks = (round(count * scale) for count in (4000, 64, 100_000))
    ours = [*each(MPI_HOSTS, slots=2), "-n", "2"]
    for_each = ["xargs", f"-P{MPI_HOSTS}", "-n1"]
    mpirun = [*for_each, "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe",
              "--bind-to", "none", "-n", "2"]  # fmt: skip

    return [
        Row("tasks-rate", f"{tasks} one-rank tasks on {HOSTS} hosts", "tasks/s",
            {"oob": partial(rate, tasks, [*each(HOSTS), "/bin/true"]),
             "xargs": partial(rate, tasks, ["xargs", f"-P{HOSTS}", "-n1", "/bin/true"]),
             "GNU parallel": partial(rate, tasks, ["parallel", f"-j{HOSTS}", "/bin/true"])},
            [Goal("oob", "xargs", at_least=0.5)]),
        Row("tasks-openmpi", f"{mpi_tasks} two-rank Open MPI tasks, {MPI_HOSTS} at once", "tasks/s",
            {"oob": mpi_rate(mpi_tasks, ours, "openmpi"),
             "mpirun": mpi_rate(mpi_tasks, mpirun, "openmpi")},
            [Goal("oob", "mpirun", at_least=3)], runs=3),
        Row("tasks-mpich", f"{mpi_tasks} two-rank MPICH tasks, {MPI_HOSTS} at once", "tasks/s",
            {"oob": mpi_rate(mpi_tasks, ours, "mpich"),
             "Hydra": mpi_rate(mpi_tasks, [*for_each, "mpiexec.hydra", "-n", "2"], "mpich")},
            [Goal("oob", "Hydra", at_least=3)], runs=3),
        growth("tasks-memory", "memory", "KiB", 0, many_tasks),
        growth("tasks-descriptors", "descriptors", "descriptors", 1, many_tasks),
    ]  # fmt: skip
