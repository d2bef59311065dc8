"""UDP on loopback at MTU 9000, one side a core. Runs in a network namespace of its own."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import partial

from programs import HERE, WORK, compile_program, ports, run, serving
from rows import Goal, Plot, Row, Trial, point
from transports import LARGE_BYTES, MEGA, SMALL_BYTES, Pair, Result, megabytes

CPUS = sorted(os.sched_getaffinity(0))
PAIR = Pair(
    server=["taskset", "-c", str(CPUS[0])],
    client=["taskset", "-c", str(CPUS[-1])],
    address="127.0.0.1",
    link="udp",
    rxd_provider="udp;ofi_rxd",
)
GSO_SEGMENTS_DEFAULT = 65535


def prepare() -> None:
    compile_program("peer", HERE / "peer.c", "cc", "-lzmq")


def enter() -> None:
    run(["ip", "link", "set", "lo", "up", "mtu", "9000"])


def peer(kind: str, mode: str, size: int, seconds: float) -> Result:
    command = [str(WORK / "peer"), kind, str(next(ports)), str(size)]
    with serving([*command, "serve"], PAIR.server):
        result: Result = json.loads(run([*command, mode, str(seconds)], PAIR.client))
    return result


def under_loss(percent: float, trial: Trial) -> float:
    """Batches are cut into packets before the filter, so that it drops packets and not batches."""
    rules = f"""
        add table inet loss
        add chain inet loss arriving {{ type filter hook prerouting priority raw; }}
        add rule inet loss arriving numgen random mod 10000 < {round(percent * 100)} drop
    """
    run(["ip", "link", "set", "lo", "gso_max_segs", "1"])
    run(["nft", rules])
    try:
        return trial()
    finally:
        run(["nft", "delete table inet loss"])
        run(["ip", "link", "set", "lo", "gso_max_segs", str(GSO_SEGMENTS_DEFAULT)])


def round_trip(kind: str, percentile: str, seconds: float) -> float:
    if kind == "oob":
        return float(PAIR.oob(SMALL_BYTES, seconds)["rtt_us"][percentile])
    return float(peer(kind, "echo", SMALL_BYTES, seconds)["rtt_us"][percentile])


def stream(kind: str, size: int, seconds: float) -> Result:
    if kind == "oob":
        return PAIR.oob(size, seconds, "--stream")
    return peer(kind, "stream", size, seconds)


def rows(scale: float) -> list[Row]:
    seconds = 0.5 * scale

    def median(kind: str) -> Trial:
        return partial(round_trip, kind, "p50", seconds)

    def lossy_tail(kind: str) -> Trial:
        return partial(under_loss, 1, partial(round_trip, kind, "p99", max(1, 3 * seconds)))

    def rate(kind: str) -> Trial:
        return lambda: float(stream(kind, SMALL_BYTES, seconds)["messages_per_second"]) / MEGA

    def bulk(kind: str, duration: float = seconds) -> Trial:
        return lambda: megabytes(stream(kind, LARGE_BYTES, duration))

    def lossy_bulk(label: Callable[[str, float], str], percents: list[float]) -> dict[str, Trial]:
        return {
            label(name, percent): partial(under_loss, percent, bulk(name.lower(), 2 * seconds))
            for name in ("oob", "TCP")
            for percent in percents
        }

    return [
        Row("udp-sleeping", "64 B round trip, sleeping, median", "us",
            {"oob": median("oob"), "bare UDP": median("udp"), "UDP with epoll": median("epoll"),
             "ZeroMQ": median("zmq")},
            [Goal("oob", "bare UDP", at_most=1.25)]),
        Row("udp-polling", "64 B round trip, polling, mean", "us",
            {"oob": partial(PAIR.oob_mean_us, seconds, "--poll"),
             "rxd": lambda: 2 * PAIR.rxd_one_way_us(SMALL_BYTES, round(25000 * scale))},
            [Goal("oob", "rxd", at_most=0.7)]),
        Row("udp-rate", "64 B messages", "millions a second",
            {"oob": rate("oob"), "ZeroMQ": rate("zmq")},
            [Goal("oob", "ZeroMQ", at_least=3)]),
        Row("udp-bulk", "1 MiB messages", "MB/s",
            {"oob": bulk("oob"), "oob encrypted": partial(PAIR.oob_megabytes, seconds, "--encrypt"),
             "TCP": bulk("tcp"), "ZeroMQ": bulk("zmq"), "CURVE": bulk("curve")},
            [Goal("oob", "CURVE", at_least=1.5), Goal("oob encrypted", "CURVE", at_least=1)]),
        Row("udp-loss-tail", "64 B round trip at 1% loss, 99th percentile", "us",
            {"oob": lossy_tail("oob"), "TCP": lossy_tail("tcp")},
            [Goal("oob", "TCP", at_most=0.01)], runs=3),
        Row("udp-loss-bulk", "1 MiB messages at 0 and 1% loss", "MB/s",
            lossy_bulk("{} at {}%".format, [0, 1]),
            [Goal("oob at 1%", "oob at 0%", at_least=0.7)]),
        Row("udp-plot", "1 MiB messages by loss", "MB/s",
            lossy_bulk(point, [0, 0.5, 1, 2, 5]),
            runs=3, plot=Plot("throughput-by-loss.svg", "packets lost, %")),
    ]  # fmt: skip
