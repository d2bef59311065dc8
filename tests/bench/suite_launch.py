"""Launching on virtual hosts, all through one stand-in for ssh. Runs in namespaces of its own."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from programs import BUILD, HERE, SUPPORT, TOP, WORK, compile_program, find_number, run
from rows import Goal, Plot, Row, Trial, TrialFailed, point

AGENT = str(SUPPORT / "virtual-ssh")
HOSTS = 64
MPI_HOSTS = 16
TALKERS = 8
PLOT_HOSTS = [4, 16, 64, 256]

Launcher = Callable[[int], list[str]]


def prepare() -> None:
    compile_program("exchange", HERE / "exchange.c")
    compile_program("talker", HERE / "talker.c")
    for mpi in "mpich", "openmpi":
        compile_program(f"allreduce-{mpi}", TOP / "examples/allreduce.c", f"mpicc.{mpi}")


def enter() -> None:
    """The peers look their hosts up, and must not wait for that. The addresses lead nowhere."""
    hosts = Path(os.environ["TMPDIR"], "hosts")
    first = IPv4Address("10.78.0.1")
    lines = [f"{first + number} {name}" for number, name in enumerate(names(max(PLOT_HOSTS)))]

    hosts.write_text("\n".join(["127.0.0.1 localhost login", *lines, ""]))
    run(["mount", "--bind", str(hosts), "/etc/hosts"])
    run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"])
    run(["hostname", "login"])
    run(["ip", "link", "set", "lo", "up"])


def names(hosts: int) -> list[str]:
    return [f"n{number}" for number in range(1, hosts + 1)]


def oob(hosts: int) -> list[str]:
    return [str(BUILD / "oobrun"), "--rsh", AGENT, "-H", ",".join(names(hosts)), "-n", str(hosts)]


def oob_pmi1(hosts: int) -> list[str]:
    return [*oob(hosts), "--pmi", "pmi1"]


def hydra(hosts: int) -> list[str]:
    return [
        "mpiexec.hydra", "-launcher", "ssh", "-launcher-exec", AGENT, "-localhost", "127.0.0.1",
        "-hosts", ",".join(names(hosts)), "-n", str(hosts),
    ]  # fmt: skip


def open_mpi(hosts: int) -> list[str]:
    return [
        "mpirun.openmpi", "--allow-run-as-root", "--mca", "plm_rsh_agent", AGENT,
        "--mca", "oob_tcp_if_include", "lo", "--bind-to", "none",
        "-H", ",".join(names(hosts)), "-n", str(hosts),
    ]  # fmt: skip


def stand_in(hosts: int) -> list[str]:
    """The floor under every launcher."""
    loop = f'for host in {" ".join(names(hosts))}; do "$0" $host "$@" & done; wait'
    return ["sh", "-c", loop, AGENT]


def timed(command: list[str], expected: str = "") -> float:
    start = time.perf_counter()
    output = run(command)
    seconds = time.perf_counter() - start

    if expected not in output:
        raise TrialFailed(f"expected {expected!r}, got {output!r}")
    return seconds


def true(launcher: Launcher, hosts: int = HOSTS) -> Trial:
    return partial(timed, [*launcher(hosts), "/bin/true"])


def allreduce(launcher: Launcher, mpi: str) -> Trial:
    """Open MPI has the same settings under both launchers: TCP on loopback, and no spinning."""
    settings = [
        "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self",
        "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_mpi_yield_when_idle=1",
    ]  # fmt: skip
    command = ["env", *settings, *launcher(MPI_HOSTS), str(WORK / f"allreduce-{mpi}")]
    result = f"world {MPI_HOSTS} hosts {MPI_HOSTS} sum {sum(range(MPI_HOSTS))}\n"
    return partial(timed, command, result)


def exchange(launcher: Launcher) -> Trial:
    command = [*launcher(HOSTS), str(WORK / "exchange")]
    return lambda: 1000 * find_number(rf"^size {HOSTS} seconds ([\d.]+)", run(command))


def talk(launcher: Launcher, mebibytes: int) -> Trial:
    each = mebibytes // TALKERS
    command = [*launcher(TALKERS), str(WORK / "talker"), str(each)]
    counted = ["bash", "-o", "pipefail", "-c", '"$@" | wc -c', "bash", *command]
    return partial(timed, counted, f"{each * TALKERS << 20}\n")


def rows(scale: float) -> list[Row]:
    mebibytes = round(1024 * scale)
    launchers = {"oob": oob, "Hydra": hydra, "Open MPI": open_mpi}
    plotted = {"oob pmi1": oob_pmi1, **launchers}

    return [
        Row("launch-pmi1", f"/bin/true on {HOSTS} hosts, PMI-1 alone", "s",
            {"oob": true(oob_pmi1), "Hydra": true(hydra), "stand-in alone": true(stand_in)},
            [Goal("oob", "Hydra", at_most=0.85)], runs=11),
        Row("launch-defaults", f"/bin/true on {HOSTS} hosts, defaults", "s",
            {"oob": true(oob), "Open MPI": true(open_mpi)},
            [Goal("oob", "Open MPI", at_most=0.25)]),
        Row("launch-mpich", f"MPICH start, allreduce, finalize on {MPI_HOSTS} hosts", "s",
            {"oob": allreduce(oob, "mpich"), "Hydra": allreduce(hydra, "mpich")},
            [Goal("oob", "Hydra", at_most=1)]),
        Row("launch-openmpi", f"Open MPI start, allreduce, finalize on {MPI_HOSTS} hosts", "s",
            {"oob": allreduce(oob, "openmpi"), "Open MPI": allreduce(open_mpi, "openmpi")},
            [Goal("oob", "Open MPI", at_most=1)]),
        Row("launch-exchange", f"PMI put, fence and all gets of 1 KB on {HOSTS} hosts", "ms",
            {"oob": exchange(oob), "Hydra": exchange(hydra)},
            [Goal("oob", "Hydra", at_most=0.5)]),
        Row("launch-output", f"{mebibytes} MiB of output from {TALKERS} hosts", "s",
            {name: talk(launcher, mebibytes) for name, launcher in launchers.items()},
            [Goal("oob", "Hydra", at_most=1), Goal("oob", "Open MPI", at_most=1)], runs=3),
        Row("launch-plot", "/bin/true by hosts", "s",
            {point(name, hosts): true(launcher, hosts)
             for name, launcher in plotted.items() for hosts in PLOT_HOSTS
             if launcher is not open_mpi or hosts <= HOSTS},  # beyond, it takes too long
            runs=3, plot=Plot("launch-by-hosts.svg", "hosts", logarithmic=True)),
    ]  # fmt: skip
