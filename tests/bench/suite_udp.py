"""UDP on loopback at MTU 9000, one side a core. Runs in a network namespace of its own."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from programs import AS_USER, BUILD, HERE, WORK, compile_program, key_file, ports, run, serving
from rows import Goal, Plot, Row, Trial, point
from transports import IN_PLACE, LARGE_BYTES, MEGA, SMALL_BYTES, Pair, Result, megabytes

CPUS = sorted(os.sched_getaffinity(0))
PAIR = Pair(
    server=["taskset", "-c", str(CPUS[0])],
    client=["taskset", "-c", str(CPUS[-1])],
    address="127.0.0.1",
    link="udp",
    rxd_provider="udp;ofi_rxd",
)
ONE_CORE = replace(PAIR, client=PAIR.server)
GSO_SEGMENTS_DEFAULT = 65535


def prepare() -> None:
    compile_program("peer", HERE / "peer.c", "cc", "-lzmq")


def enter() -> None:
    run(["ip", "link", "set", "lo", "up", "mtu", "9000"])


def as_user() -> Pair:
    options = ("--key-file", key_file(AS_USER))
    server, client = PAIR.server + AS_USER, PAIR.client + AS_USER
    return replace(PAIR, server=server, client=client, oob_options=options)


def peer(pair: Pair, kind: str, mode: str, size: int, seconds: float) -> Result:
    command = [str(WORK / "peer"), kind, str(next(ports)), str(size)]
    with serving([*command, "serve"], pair.server):
        result: Result = json.loads(run([*command, mode, str(seconds)], pair.client))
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


def round_trip(pair: Pair, kind: str, percentile: str, seconds: float) -> float:
    if kind == "oob":
        return float(pair.oob(SMALL_BYTES, seconds)["rtt_us"][percentile])
    return float(peer(pair, kind, "echo", SMALL_BYTES, seconds)["rtt_us"][percentile])


def stream(pair: Pair, kind: str, size: int, seconds: float) -> Result:
    if kind == "oob":
        return pair.oob(size, seconds, "--stream")
    return peer(pair, kind, "stream", size, seconds)


def isolation(mode: str, mebibytes: int, key: str, unit: float = 1, *variables: str) -> float:
    command = ["env", "OOB_LINK=udp", *variables, str(BUILD / "isolation"), mode, str(mebibytes)]
    return float(json.loads(run(command))[key]) / unit


def rows(scale: float) -> list[Row]:
    seconds = 0.5 * scale

    def median(kind: str, pair: Pair = PAIR) -> Trial:
        return partial(round_trip, pair, kind, "p50", seconds)

    def lossy_tail(kind: str) -> Trial:
        return partial(under_loss, 1, partial(round_trip, PAIR, kind, "p99", max(1, 3 * seconds)))

    def rate(kind: str) -> Trial:
        return lambda: float(stream(PAIR, kind, SMALL_BYTES, seconds)["messages_per_second"]) / MEGA

    def bulk(kind: str, duration: float = seconds, pair: Pair = PAIR) -> Trial:
        return lambda: megabytes(stream(pair, kind, LARGE_BYTES, duration))

    def bulk_as_user(kind: str) -> Trial:
        return lambda: bulk(kind, pair=as_user())()

    def beside_silent(mebibytes: int) -> Trial:
        return partial(isolation, "silent", mebibytes, "messages_per_second", MEGA)

    def beside_stalled(budget: str) -> Trial:
        return partial(isolation, "stalled", 128, "ms", 1, f"OOB_RECEIVE_BUDGET={budget}")

    bulk_goals = [Goal("oob", "TCP", at_least=0.55), Goal("oob", "CURVE", at_least=3)]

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
            [Goal("oob", "bare UDP", at_most=1.3)]),
        Row("udp-sleeping-1", "the same on one core", "us",
            {"oob": median("oob", ONE_CORE), "bare UDP": median("udp", ONE_CORE),
             "UDP with epoll": median("epoll", ONE_CORE)},
            [Goal("oob", "bare UDP", at_most=1.3)]),
        Row("udp-polling", "64 B round trip, polling, mean", "us",
            {"oob": partial(PAIR.oob_mean_us, seconds, "--poll"),
             "rxd": lambda: 2 * PAIR.rxd_one_way_us(SMALL_BYTES, round(25000 * scale))},
            [Goal("oob", "rxd", at_most=0.7)]),
        Row("udp-rate", "64 B messages", "millions a second",
            {"oob": rate("oob"), "ZeroMQ": rate("zmq")},
            [Goal("oob", "ZeroMQ", at_least=4)]),
        Row("udp-bulk", "1 MiB messages", "MB/s",
            {"oob": bulk("oob"), "oob in place": partial(PAIR.oob_megabytes, seconds, *IN_PLACE),
             "TCP": bulk("tcp"), "ZeroMQ": bulk("zmq"), "CURVE": bulk("curve")},
            bulk_goals),
        Row("udp-bulk-1", "the same on one core, and so by processor time", "MB/s",
            {name: bulk(name.lower(), pair=ONE_CORE) for name in ("oob", "TCP", "CURVE")},
            bulk_goals),
        Row("udp-bulk-user", "the same on two, as a user with stock limits", "MB/s",
            {name: bulk_as_user(name.lower()) for name in ("oob", "TCP", "CURVE")},
            bulk_goals),
        Row("udp-urgent", "an urgent round trip behind 1 GiB", "ms",
            {"oob": partial(isolation, "urgent", 1024, "ms")},
            [Goal("oob", None, at_most=10)]),
        Row("udp-silent", "64 B messages, with 20 MiB waiting for another", "millions a second",
            {"oob": beside_silent(20), "oob alone": beside_silent(0)},
            [Goal("oob", "oob alone", at_least=0.5)]),
        Row("udp-stalled", "128 MiB beside a sender that stopped inside as many", "ms",
            {"oob": beside_stalled("64M"), "oob with room for both": beside_stalled("1G")}),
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
