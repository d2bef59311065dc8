"""Senders that share a 100 Mbit/s link, with one another and with TCP CUBIC.

The suite's own network namespace is a router between two others, and its way out to the receiver
is a token bucket with a drop-tail queue. In the `local` rows the bucket is on the senders' host.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from programs import AS_USER, BUILD, HERE, key_file, ports, run, serving
from rows import Goal, Row, Trial, TrialFailed

LINK_BYTES_A_SECOND = 12.5e6
WARM_UP_SECONDS = 2
SENDER = ["ip", "netns", "exec", "sender"]
RECEIVER = ["ip", "netns", "exec", "receiver"]
RECEIVER_ADDRESS = "10.88.2.2"

# Each flow's bytes, as they reach the receiver.
COUNTING = """
    flush ruleset
    add table ip count
    add set ip count flows { typeof meta l4proto . th sport; flags dynamic; counter; }
    add chain ip count arriving { type filter hook prerouting priority raw; }
    add rule ip count arriving iifname eth0 add @flows { meta l4proto . th sport }
"""


@dataclass(frozen=True)
class Setting:
    senders: int
    queue_kib: int
    mtu: int
    with_tcp: bool = False
    local: bool = False


@dataclass(frozen=True)
class Outcome:
    """All in percent."""

    share: float
    tcp_share: float
    resent: float
    jain: float
    payload: float  # of the MTU; it falls if a full queue passes for a narrow path


def prepare() -> None:
    """It needs nothing but oob-ping."""


def enter() -> None:
    Path("/run/netns").mkdir(exist_ok=True)
    run("mount -t tmpfs tmpfs /run/netns".split())
    run("sysctl -q net.ipv4.ip_forward=1".split())

    for net, (name, host) in enumerate({"sender": SENDER, "receiver": RECEIVER}.items(), 1):
        run(f"ip netns add {name}".split())
        run(f"ip link add name {name} up type veth peer name eth0 netns {name}".split())
        run(f"ip address add 10.88.{net}.1/24 dev {name}".split())

        # A real link carries single packets, and its queue drops them singly.
        run("ip link set eth0 up gso_max_segs 1".split(), host)
        run(f"ip address add 10.88.{net}.2/24 dev eth0".split(), host)
        run(f"ip route add default via 10.88.{net}.1".split(), host)


def shape(setting: Setting) -> None:
    bucket = f"tbf rate {8 * LINK_BYTES_A_SECOND:.0f} burst 16k limit {setting.queue_kib}k"

    for name, host in ("sender", SENDER), ("receiver", RECEIVER):
        run(f"ip link set {name} mtu {setting.mtu}".split())
        run(f"ip link set eth0 mtu {setting.mtu}".split(), host)

    local, routed = (bucket, "pfifo") if setting.local else ("pfifo", bucket)
    run(f"tc qdisc replace dev eth0 root {local}".split(), SENDER)
    run(f"tc qdisc replace dev receiver root {routed}".split())


def name_of(flow: dict[str, Any]) -> tuple[str, int]:
    protocol, port = flow["val"]["concat"]
    return protocol, port


def count_flows(seconds: float) -> dict[str, list[float]]:
    """Each flow's share of the link, by protocol."""
    shares: dict[str, list[float]] = {"tcp": [], "udp": []}

    def read() -> tuple[float, dict[tuple[str, int], int]]:
        start = time.monotonic()
        listing = json.loads(run("nft -j list set ip count flows".split(), RECEIVER))
        flows = [item["elem"] for item in listing["nftables"][-1]["set"].get("elem", [])]
        counts = {name_of(flow): flow["counter"]["bytes"] for flow in flows}
        return (start + time.monotonic()) / 2, counts

    start, before = read()
    time.sleep(seconds)
    end, after = read()
    for flow, size in after.items():
        if flow[0] in shares:
            rate = (size - before.get(flow, 0)) / (end - start)
            shares[flow[0]].append(100 * rate / LINK_BYTES_A_SECOND)
    return shares


def compete(setting: Setting, seconds: float, user: list[str]) -> Outcome:
    """TCP starts first, so that oob finds the queue already full."""
    ping = [*user, str(BUILD / "oob-ping"), "--link", "udp", "--iface", "eth0"]
    ping += ["--key-file", key_file(user)]
    lasting = str(seconds + WARM_UP_SECONDS + 1)
    work = ["--json", "--stream", "--encrypt", "-s", "64K", "-o", "send_budget=512K", "-w", lasting]
    cubic = [sys.executable, str(HERE / "cubic.py"), RECEIVER_ADDRESS, str(next(ports))]

    shape(setting)
    run(["nft", COUNTING], RECEIVER)
    with (
        serving([*ping, "--serve", "--port", "0"], RECEIVER) as address,
        serving([*cubic, "receive"], RECEIVER),
        serving([*cubic, "send" if setting.with_tcp else "rest"], SENDER),
    ):
        time.sleep(0.5 * setting.with_tcp)
        senders = [
            subprocess.Popen([*SENDER, *ping, *work, address], stdout=subprocess.PIPE)
            for _ in range(setting.senders)
        ]
        time.sleep(WARM_UP_SECONDS)
        shares = count_flows(seconds)
        outputs = [sender.communicate()[0] for sender in senders]

    if any(sender.returncode for sender in senders) or len(shares["udp"]) != setting.senders:
        raise TrialFailed(f"not every sender ran to its end: {outputs[0]!r}")
    size, packets, repeats = (
        sum(json.loads(output)["counters"][name] for output in outputs)
        for name in ("bytes_sent", "packets_sent", "retransmits")
    )
    payload = size / (packets - repeats) / setting.mtu
    ours = shares["udp"]
    jain = sum(ours) ** 2 / (len(ours) * sum(share**2 for share in ours))
    tcp_share = sum(shares["tcp"])
    return Outcome(sum(ours), tcp_share, 100 * repeats / packets, 100 * jain, 100 * payload)


def figures(measure: Callable[[], Outcome], fields: dict[str, str]) -> dict[str, Trial]:
    """Contenders that are all figures of one run. It is repeated when one is asked for again."""
    unread: dict[str, float] = {}

    def take(field: str) -> float:
        if field not in unread:
            unread.update(vars(measure()))
        return unread.pop(field)

    return {name: partial(take, field) for name, field in fields.items()}


def rows(scale: float) -> list[Row]:
    seconds = max(1, 10 * scale)

    def beside_tcp(name: str, title: str, setting: Setting, user: list[str]) -> Row:
        fields = {"oob": "share", "CUBIC": "tcp_share"}
        trials = figures(partial(compete, setting, seconds, user), fields)
        goals = [Goal(contender, None, at_least=30) for contender in fields]
        return Row(name, f"one sender beside CUBIC, {title}", "% of the link", trials, goals, 3)

    def crowd(name: str, title: str, setting: Setting, user: list[str]) -> Row:
        fields = {"oob use": "share", "oob resent": "resent", "oob Jain index": "jain"}
        fields["oob payload"] = "payload"
        trials = figures(partial(compete, setting, seconds, user), fields)
        goals = [
            Goal("oob use", None, at_least=85),
            Goal("oob resent", None, at_most=8),
            Goal("oob Jain index", None, at_least=90),
        ]
        return Row(name, f"32 senders, {title}", "%", trials, goals, 3)

    return [
        beside_tcp("share-tcp", "192 KB queue", Setting(1, 192, 1500, True), []),
        beside_tcp("share-tcp-user", "as a user", Setting(1, 192, 1500, True), AS_USER),
        beside_tcp("share-tcp-jumbo", "MTU 9000", Setting(1, 192, 9000, True), []),
        beside_tcp("share-tcp-local", "own host's queue", Setting(1, 192, 1500, True, True), []),
        crowd("share-32", "192 KB queue", Setting(32, 192, 1500), []),
        crowd("share-32-user", "as a user", Setting(32, 192, 1500), AS_USER),
        crowd("share-32-short", "48 KB queue", Setting(32, 48, 1500), []),
        crowd("share-32-jumbo", "MTU 9000", Setting(32, 192, 9000), []),
    ]
