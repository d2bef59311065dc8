"""Jobs in a standing instance, on the virtual hosts of suite_launch.py."""

from __future__ import annotations

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import suite_launch
from programs import BUILD, run, serving
from rows import Goal, Row, TrialFailed
from suite_launch import AGENT, names

HOSTS = 16
REPEATS = 20
IDLE_SECONDS = 5
HANG_SECONDS = 8
PRRTE = Path.home() / ".cache/oob/mpi/open-mpi-5/bin"

# Prints the seconds that each of REPEATS runs of a command took.
TIMED = f"""
for _ in $(seq {REPEATS}); do
    start=$EPOCHREALTIME; "$@" >/dev/null || exit; echo "$start $EPOCHREALTIME"
done"""

prepare = suite_launch.prepare


def enter() -> None:
    """PRRTE's daemons do not start with loopback alone."""
    suite_launch.enter()
    run("ip link add eth0 up type veth peer name eth1".split())
    run("ip link set eth1 up".split())
    run("ip address add 10.79.0.1/32 dev eth0".split())


def oob_start() -> list[str]:
    return [str(BUILD / "bin/oob"), "start", "--rsh", AGENT, "-H", ",".join(names(HOSTS))]


def median_ms(before: list[str], command: list[str], may_hang: bool = False) -> float:
    """If the command may hang, the runs before that still count."""
    timed = [*before, "bash", "-c", TIMED, "bash", *command]
    bounded = ["sh", "-c", f'timeout {HANG_SECONDS} "$@" || [ $? = 124 ]', "sh", *timed]
    lines = run(bounded if may_hang else timed).splitlines()

    if not lines:
        raise TrialFailed("its first run hung")
    return statistics.median(1000 * (float(end) - float(start))
                             for start, end in map(str.split, lines))  # fmt: skip


def standing_oob() -> float:
    return median_ms(oob_start(), [str(BUILD / "oobrun"), "/bin/true"])


def xargs() -> float:
    numbers = Path(os.environ["TMPDIR"], "numbers")
    numbers.write_text("\n".join(map(str, range(HOSTS))))
    return median_ms([], ["xargs", "-a", str(numbers), "-n1", f"-P{HOSTS}", "/bin/true"])


def standing_prrte() -> float:
    uri = Path(os.environ["TMPDIR"], "prte-uri")
    common = ["--allow-run-as-root"]
    dvm = [
        str(PRRTE / "prte"), *common, "--prtemca", "plm_ssh_agent", AGENT,
        "--report-uri", str(uri), "-H", ",".join(names(HOSTS)),
    ]  # fmt: skip
    with serving(dvm, []):
        prun = [str(PRRTE / "prun"), *common, "--dvm-uri", f"file:{uri}", "--bind-to", "none"]
        return median_ms([], [*prun, "-n", str(HOSTS), "/bin/true"], may_hang=True)


@contextmanager
def idle_processes() -> Iterator[list[Path]]:
    """The daemons and their shells, after each has run a job."""
    script = '"$0" /bin/true && echo ready && cat'
    command = [*oob_start(), "sh", "-c", script, str(BUILD / "oobrun")]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as instance:
        assert instance.stdout
        instance.stdout.readline()
        found = run(["pgrep", "-x", "oobd|oob-shell"]).split()
        if len(found) != 2 * HOSTS:
            raise TrialFailed(f"{len(found)} processes for {HOSTS} hosts")
        yield [Path("/proc", process) for process in found]


def idle_memory() -> float:
    with idle_processes() as processes:
        lines = [line for path in processes
                 for line in (path / "smaps_rollup").read_text().splitlines()]  # fmt: skip
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024 / HOSTS


def idle_share() -> float:
    def seconds(processes: list[Path]) -> float:
        files = [file for path in processes for file in path.glob("task/*/schedstat")]
        return sum(int(file.read_text().split()[0]) for file in files) / 1e9

    with idle_processes() as processes:
        before = seconds(processes)
        time.sleep(IDLE_SECONDS)
        return 100 * (seconds(processes) - before) / IDLE_SECONDS / HOSTS


def restart_gap() -> float:
    """The old ranks all fail at once. Each rank prints the time as its last or its first act."""
    script = 'echo "$OOB_RESTART_COUNT $EPOCHREALTIME"; exit $((1 - OOB_RESTART_COUNT))'
    waiting = f'((OOB_RESTART_COUNT)) || sleep 0.5; {script}'
    output = run([*suite_launch.oob(HOSTS), "--max-restarts", "1", "bash", "-c", waiting])
    times = [(attempt, float(at)) for attempt, at in map(str.split, output.splitlines())]

    if len(times) != 2 * HOSTS:
        raise TrialFailed(f"expected two attempts of {HOSTS} ranks, got:\n{output}")
    old, new = (max(at for attempt, at in times if attempt == which) for which in "01")
    return 1000 * (new - old)


def rows(scale: float) -> list[Row]:
    return [
        Row("instance-true", f"/bin/true on {HOSTS} standing hosts", "ms",
            {"oob": standing_oob, "xargs": xargs, "PRRTE": standing_prrte},
            [Goal("oob", "xargs", at_most=2.5), Goal("oob", "PRRTE", at_most=1)], runs=3),
        Row("instance-memory", "An idle daemon with its ready shell, PSS", "MiB",
            {"oob": idle_memory}, [Goal("oob", None, at_most=2)], runs=3),
        Row("instance-idle", "An idle daemon with its ready shell", "% of a core",
            {"oob": idle_share}, [Goal("oob", None, at_most=0.1)], runs=1),
        Row("instance-restart", f"From the last old rank to the last new one, {HOSTS} hosts", "ms",
            {"oob": restart_gap}, [Goal("oob", None, at_most=100)]),
    ]  # fmt: skip
