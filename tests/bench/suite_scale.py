"""What a host costs in small and large jobs of real daemons. Runs in namespaces of its own."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from programs import BUILD, SUPPORT, TRIAL_SECONDS_MAX, find_number, run
from rows import Goal, Row, Trial, TrialFailed, point

HOSTS = [100, 300, 1000]
FLAT = 1.25
IDLE_SECONDS = 30
REPAIR_HOSTS = 64
STACKS_RANKS = 256

FENCE = """
ask() { echo "cmd=$1" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; }
ask "init pmi_version=1 pmi_subversion=1"
ask barrier_in
[ "${reply%% *}" = cmd=barrier_out ] && ask finalize || exit
"""

# After the fence, rank 0 says so, and all wait for the end of their input.
WAIT = '[ "$PMI_RANK" != 0 ] || echo fenced; read -r _ || true'

# Each rank says which process its daemon is, and then answers one line.
ECHO = """
daemon=$$
until [ "$(cat /proc/$daemon/comm)" = oobd ]; do read -r _ _ _ daemon _ </proc/$daemon/stat; done
echo "$OOB_RANK $daemon"; read -r line; echo "$line"
"""


def prepare() -> None:
    subprocess.run(["make", "-s", "incast", "stock-limits.la"], cwd=BUILD, check=True)


def enter() -> None:
    run(["ip", "link", "set", "lo", "up"])


def job(hosts: int, script: str, *options: str) -> list[str]:
    launch = [str(BUILD / "oobrun"), "--launcher", "fork", "-H", f"n[1-{hosts}]", *options]
    return [*launch, "sh", "-c", script]


@contextmanager
def waiting_job(hosts: int) -> Iterator[list[Path]]:
    """Gives the folders in /proc of oobrun, its root, and every daemon and shell."""
    command = job(hosts, FENCE + WAIT, "--stdin", "all", "--timeout", str(TRIAL_SECONDS_MAX))

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as oobrun:
        assert oobrun.stdout
        if oobrun.stdout.readline() != b"fenced\n":
            raise TrialFailed("the job did not get through its fence")

        processes = run(["pgrep", "^oob"]).split()
        if len(processes) != 2 * hosts + 2:
            raise TrialFailed(f"found {len(processes)} processes for {hosts} hosts")
        yield [Path("/proc", process) for process in processes]

    if oobrun.returncode != 0:
        raise TrialFailed(f"status {oobrun.returncode} from oobrun")


def milliseconds_a_host(hosts: int) -> float:
    start = time.perf_counter()
    run(job(hosts, FENCE))
    return 1000 * (time.perf_counter() - start) / hosts


def kibibytes_a_host(hosts: int) -> float:
    """Code is left out: here the hosts share it, so that more of them would look cheaper."""
    with waiting_job(hosts) as processes:
        summaries = [(process / "smaps_rollup").read_text() for process in processes]
    return sum(find_number(r"^Pss_Anon: +(\d+)", summary) for summary in summaries) / hosts


def processor_seconds(process: Path) -> float:
    threads = process.glob("task/*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def idle_percent(seconds: float) -> float:
    with waiting_job(HOSTS[0]) as processes:
        time.sleep(1)  # for the last acknowledgements
        before = {process: processor_seconds(process) for process in processes}
        time.sleep(seconds)
        used = [processor_seconds(process) - before[process] for process in processes]
    return 100 * max(used) / seconds


def repair_milliseconds(fanout: int) -> float:
    """From the kill of the first daemon until a line has been to every other host and back."""
    options = ["--fanout", str(fanout), "--keep-going", "--stdin", "all"]
    command = job(REPAIR_HOSTS, ECHO, *options, "--timeout", str(TRIAL_SECONDS_MAX))
    pipe = subprocess.PIPE

    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as oobrun:
        assert oobrun.stdin and oobrun.stdout
        lines = [oobrun.stdout.readline().split() for _ in range(REPAIR_HOSTS)]
        daemons = {line[0]: line[1] for line in lines}

        start = time.perf_counter()
        os.kill(int(daemons[b"0"]), signal.SIGKILL)
        oobrun.stdin.write(b"back\n")
        oobrun.stdin.flush()
        if any(oobrun.stdout.readline() != b"back\n" for _ in range(REPAIR_HOSTS - 1)):
            raise TrialFailed("a host that was not killed did not answer")
        return 1000 * (time.perf_counter() - start)


def stacks_seconds(hosts: int) -> float:
    """Of 256 ranks, each a program behind a wrapper script."""
    script = "echo up; head -c 1; exit"
    command = job(hosts, script, "-N", str(STACKS_RANKS // hosts), "--stdin", "all")

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as oobrun:
        assert oobrun.stdout
        for _ in range(STACKS_RANKS):
            oobrun.stdout.readline()
        time.sleep(1)  # for the last programs to load

        start = time.perf_counter()
        stacks = json.loads(run([str(BUILD / "bin/oob"), "stacks", "--json"]))["stacks"]
        seconds = time.perf_counter() - start

    if sum(len(stack["ranks"]) for stack in stacks if "read" in stack["frames"]) != STACKS_RANKS:
        raise TrialFailed("not every rank was found reading its input")
    return seconds


def incast(peers: int, size: int, figure: str) -> float:
    """As an ordinary user, whose hub has a short queue."""
    command = ["env", f"OOB_BUILD={BUILD}", str(SUPPORT / "as-user"), str(BUILD / "incast")]
    return float(json.loads(run([*command, str(peers), str(size)]))[figure])


def by_hosts(measure: Callable[[int], float]) -> dict[str, Trial]:
    return {point("oob", hosts): partial(measure, hosts) for hosts in HOSTS}


def rows(scale: float) -> list[Row]:
    flat = [Goal(point("oob", HOSTS[-1]), point("oob", HOSTS[0]), at_most=FLAT)]

    return [
        Row("scale-time", "start, fence and end, by hosts", "ms a host",
            by_hosts(milliseconds_a_host), flat),
        Row("scale-memory", "data memory after a fence, by hosts", "KiB a host",
            by_hosts(kibibytes_a_host), flat, runs=3),
        Row("scale-idle", f"busiest process of {HOSTS[0]} idle hosts", "% of a core (goal: 0.1)",
            {"oob": partial(idle_percent, IDLE_SECONDS * scale)}, runs=1),
        Row("scale-repair", f"repair after a daemon of {REPAIR_HOSTS} is killed, by fan-out", "ms",
            {point("oob", fanout): partial(repair_milliseconds, fanout) for fanout in (2, 16)},
            [Goal(point("oob", fanout), None, at_most=1000) for fanout in (2, 16)]),
        Row("scale-stacks", f"oob stacks of {STACKS_RANKS} ranks, by hosts", "s",
            {point("oob", hosts): partial(stacks_seconds, hosts) for hosts in (1, 16)},
            [Goal(point("oob", hosts), None, at_most=2) for hosts in (1, 16)], runs=3),
        Row("scale-incast", "100 B from many peers at once, by peers",
            "packets that the hub sends a peer (goal: 10)",
            {point("oob", peers): partial(incast, peers, 100, "sent_a_peer")
             for peers in (1000, 10000)}, runs=3),
        Row("scale-incast-bulk", "100 KB from each of 5,000 peers at once", "s",
            {"oob": partial(incast, 5000, 100000, "seconds")}, runs=3),
    ]  # fmt: skip
