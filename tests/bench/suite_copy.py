"""`oob copy` beside parallel scp, to hosts made of network namespaces, each with a real sshd."""

from __future__ import annotations

import filecmp
import os
import tempfile
import time
from functools import partial
from pathlib import Path

from programs import BUILD, SUPPORT, run
from rows import Goal, Row, TrialFailed

HOSTS = 16
LINK_MBITS = 200

# Host 0 is the sender, whose namespace holds the switch. Each other host sees its own disk as
# $1/disk, which is memory, so that one real disk does not set the pace for all.
NETWORK = """
set -e
mount -t tmpfs tmpfs /run
mkdir /run/sshd "$1/disk" "$1/home"
"$2/configure-ssh" "$1/ssh"
echo 'Subsystem sftp internal-sftp' >>"$1/ssh/sshd_config"
mount --bind "$1/ssh" /etc/ssh
sed "/^root:/c root:*:0:0:root:$1/home:/bin/sh" /etc/passwd >"$1/passwd"
mount --bind "$1/passwd" /etc/passwd
ip link set lo up
ip link add switch up type bridge

for host in $(seq 0 "$3"); do
    ip netns add "h$host"
    ip link add "port$host" up master switch mtu 9000 type veth peer eth0 mtu 9000 netns "h$host"
    mkdir "$1/disk$host"
    mount -t tmpfs tmpfs "$1/disk$host"
    ip netns exec "h$host" sh -ec "
        ip link set lo up; ip link set eth0 up; ip address add 10.79.0.$((host + 1))/24 dev eth0
        mount --bind '$1/disk$host' '$1/disk'; /usr/sbin/sshd -o PidFile=none"
done
"""
SCP = 'for host in $3; do scp -q "$1" "$host:$2" & copies="$copies $!"; done; ' \
      'for copy in $copies; do wait "$copy" || exit; done'


def prepare() -> None:
    pass


def enter() -> None:
    run(["sh", "-c", NETWORK, "sh", tempfile.gettempdir(), str(SUPPORT), str(HOSTS)])


def limit_links(mbits: int | None) -> None:
    shape = ["tbf", "rate", f"{mbits}mbit", "burst", "128k", "latency", "50ms"] if mbits else []

    for host in range(HOSTS + 1):
        run(["tc", "-n", f"h{host}", "qdisc", "replace", "dev", "eth0", "root",
             *(shape or ["pfifo"])])  # fmt: skip


def copy(program: str, hosts: int, mebibytes: int, mbits: int | None) -> float:
    """The time for one file to reach the hosts, each of which must then hold it."""
    folder = Path(tempfile.gettempdir())
    source, target = folder / f"source{mebibytes}", str(folder / "disk/file")
    addresses = [f"10.79.0.{host + 2}" for host in range(hosts)]
    copies = [folder / f"disk{host + 1}/file" for host in range(hosts)]
    commands = {
        "oob": ["env", "-u", "OOB_IFACE", str(BUILD / "bin/oob"), "copy", "-H", ",".join(addresses),
                str(source), target],
        "scp": ["sh", "-c", SCP, "sh", str(source), target, " ".join(addresses)],
    }  # fmt: skip

    if not source.exists():
        source.write_bytes(os.urandom(mebibytes << 20))
    limit_links(mbits)

    start = time.monotonic()
    run(commands[program], ["ip", "netns", "exec", "h0"])
    seconds = time.monotonic() - start

    for path in copies:
        if not path.exists() or not filecmp.cmp(source, path, shallow=False):
            raise TrialFailed(f"{path} is not a copy of {source}")
        path.unlink()
    return seconds


def rows(scale: float) -> list[Row]:
    size = round(256 * scale)

    return [
        Row("copy-scp", f"{size} MiB to {HOSTS} hosts over ssh", "s",
            {name: partial(copy, name, HOSTS, size, None) for name in ("oob", "scp")},
            [Goal("oob", "scp", at_most=0.5)], runs=3),
        Row("copy-links", f"{size} MiB to {HOSTS} hosts, each link {LINK_MBITS} Mbit/s", "s",
            {"oob": partial(copy, "oob", HOSTS, size, LINK_MBITS),
             "one host": partial(copy, "oob", 1, size, LINK_MBITS)},
            [Goal("oob", "one host", at_most=2)], runs=3),
    ]  # fmt: skip
