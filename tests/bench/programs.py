"""Where the contenders' programs are, how to get them, and how to run one or a pair."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rows import TrialFailed

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
SUPPORT = TOP / "tests/support"
BUILD = Path(os.environ.get("OOB_BUILD", TOP / "build/bench/optimized")).resolve()
WORK = TOP / "build/bench"
UCX = WORK / "ucx"

# Goes before a command: no privileges, and the stock limits on socket buffers.
AS_USER = [str(SUPPORT / "as-user")]

TRIAL_SECONDS_MAX = 120
ERROR_BYTES_SHOWN = 800

# Each trial has a port of its own, below those that the kernel hands out.
ports = itertools.count(20000)

# Runs a server until its standard input ends. With a port as $0, it says when that is listened on.
SERVE = """
"$@" </dev/null & server=$!
if [ "$0" ]; then
    until grep -qs ":$(printf %04X "$0") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; do
        kill -0 $server || exit
        sleep 0.05
    done
    echo listening
else
    exec >&-
fi
read -r _
kill -KILL $server 2>/dev/null
wait
"""


def build_oob(helpers: list[str]) -> None:
    """A build of its own has the default flags, whatever the developer's build has."""
    if "OOB_BUILD" in os.environ:
        return
    if not (TOP / "configure").exists():
        subprocess.run([TOP / "autogen.sh"], cwd=TOP, check=True, stdout=sys.stderr)

    BUILD.mkdir(parents=True, exist_ok=True)
    if not (BUILD / "Makefile").exists():
        subprocess.run([TOP / "configure", "-q"], cwd=BUILD, check=True, stdout=sys.stderr)

    # `all` runs a make of its own, which would race with this one for the helpers' objects.
    make = ["make", "-s", f"-j{os.cpu_count()}"]
    for targets in ["all"], helpers:
        subprocess.run([*make, *targets], cwd=BUILD, check=True, stdout=sys.stderr)


def compile_program(name: str, source: Path, compiler: str = "cc", *libraries: str) -> None:
    program = WORK / name
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        command = [compiler, "-O2", "-D_GNU_SOURCE", str(source), "-o", str(program), *libraries]
        subprocess.run(command, check=True)


def install_ucx() -> None:
    """Debian's UCX 1.13 aborts on Soft-RoCE, so this takes conda-forge's."""
    if (UCX / "bin/ucx_perftest").exists():
        return
    if not shutil.which("micromamba"):
        print("bench: UCX needs micromamba on PATH; its trials will fail", file=sys.stderr)
        return
    create = ["micromamba", "create", "-q", "-y", "-p", str(UCX), "-c", "conda-forge", "ucx=1.22"]
    subprocess.run(create, check=True)


def run(command: list[str], host: list[str] | None = None) -> str:
    """Returns the output. `host` is what goes before a command to run it on a core or a guest."""
    bounded = [*(host or []), "timeout", "-k", "5", str(TRIAL_SECONDS_MAX), *command]
    done = subprocess.run(bounded, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    if done.returncode != 0:
        words = (done.stdout + done.stderr).strip()[-ERROR_BYTES_SHOWN:]
        raise TrialFailed(f"status {done.returncode} from {shlex.join(command)}\n{words}")
    return done.stdout


def key_file(user: list[str]) -> str:
    """A key for oob-ping that belongs to whoever `user` runs a command as."""
    owner = int(run([*user, "id", "-u"]))
    path = Path(tempfile.gettempdir(), f"key-{owner}")

    if not path.exists():
        path.touch(0o600)
        path.write_bytes(os.urandom(32))
        os.chown(path, owner, -1)
    return str(path)


@contextmanager
def serving(command: list[str], host: list[str], tcp_port: int | None = None) -> Iterator[str]:
    """Keeps a server up. It is ready once it listens on the port, or else has printed a line."""
    script = [*host, "sh", "-c", SERVE, str(tcp_port or ""), *command]
    pipe = subprocess.PIPE

    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(script, stdin=pipe, stdout=pipe, stderr=errors, text=True) as server:
            assert server.stdout
            line = next((line for line in server.stdout if not tcp_port or "listening" in line), "")
            try:
                if not line:
                    errors.seek(0)
                    raise TrialFailed(f"{shlex.join(command)} did not start\n{errors.read()}")
                yield line.strip()
            finally:
                server.communicate()


def find_number(pattern: str, output: str) -> float:
    match = re.search(pattern, output, re.MULTILINE)
    if not match:
        raise TrialFailed(f"no figure in:\n{output[-ERROR_BYTES_SHOWN:]}")
    return float(match[1])
