"""UD between two Soft-RoCE guests in one boot. Runs under tests/support/softroce/run."""

from __future__ import annotations

from functools import partial

from programs import UCX, find_number, install_ucx, ports, run
from rows import Goal, Row, Trial
from transports import IN_PLACE, LARGE_BYTES, MEGA, SMALL_BYTES, Pair

PAIR = Pair(
    server=["on-guest", "node1"],
    client=["on-guest", "node2"],
    address="10.77.1.1",
    link="ud",
    rxd_provider="verbs;ofi_rxd",
)
IPV4_GID_INDEX = "1"
MTU_BYTES = 4096
OOB_SECONDS_MAX = 60  # it stops sooner, after as many messages as the peers send
MEGABYTES_A_MEBIBYTE = (1 << 20) / MEGA  # UCX and perftest call a MiB an MB


def prepare() -> None:
    install_ucx()


def enter() -> None:
    """The guests boot ready."""


def tool(*command: str) -> str:
    port = next(ports)
    return PAIR.tool([*command, "-p", str(port)], [*command, "-p", str(port)], port)


def pingpong_us(count: int, *options: str) -> float:
    output = tool(
        "ibv_ud_pingpong", "-g", IPV4_GID_INDEX, "-s", str(SMALL_BYTES), "-n", str(count), *options
    )
    return find_number(r"([\d.]+) usec/iter", output)


def send_bw_megabytes(count: int) -> float:
    output = tool(
        "ib_send_bw", "-c", "UD", "-x", IPV4_GID_INDEX, "-F", "-s", str(MTU_BYTES), "-n", str(count)
    )
    return find_number(rf"^ *{MTU_BYTES} +\d+ +[\d.]+ +([\d.]+)", output) * MEGABYTES_A_MEBIBYTE


def ucx_message_us(test: str, size: int, count: int) -> float:
    """The whole run's time for a message, one way."""
    output = tool(
        "env", "UCX_TLS=ud_verbs,self", f"UCX_IB_GID_INDEX={IPV4_GID_INDEX}",
        str(UCX / "bin/ucx_perftest"), "-t", test, "-s", str(size), "-n", str(count),
        "-w", str(count // 10 + 1), "-f",
    )  # fmt: skip
    return find_number(rf"^(?:Final:)? *{count} +[\d.]+ +[\d.]+ +([\d.]+)", output)


def under_loss(trial: Trial) -> float:
    for guest in PAIR.server, PAIR.client:
        run("tc qdisc replace dev eth0 root netem limit 100000 loss 1%".split(), guest)
    try:
        return trial()
    finally:
        for guest in PAIR.server, PAIR.client:
            run("tc qdisc replace dev eth0 root pfifo_fast".split(), guest)


def rows(scale: float) -> list[Row]:
    echoes = round(1000 * scale)

    def bulk(messages: int) -> dict[str, Trial]:
        count = max(2, round(messages * scale))
        ours = partial(PAIR.oob_megabytes, OOB_SECONDS_MAX, "-c", str(count))
        return {
            "oob": ours,
            "oob in place": partial(ours, *IN_PLACE),
            "UCX": lambda: LARGE_BYTES / ucx_message_us("tag_bw", LARGE_BYTES, count),
            "rxd": lambda: LARGE_BYTES / PAIR.rxd_one_way_us(LARGE_BYTES, count // 4 + 1),
        }

    return [
        Row("ud-sleeping", "64 B round trip, sleeping, mean", "us",
            {"oob": partial(PAIR.oob_mean_us, OOB_SECONDS_MAX, "-c", str(echoes)),
             "ibv_ud_pingpong": partial(pingpong_us, echoes, "-e")},
            [Goal("oob", "ibv_ud_pingpong", at_most=1.25)]),
        Row("ud-polling", "64 B round trip, polling, mean", "us",
            {"oob": partial(PAIR.oob_mean_us, OOB_SECONDS_MAX, "-c", str(echoes), "--poll"),
             "ibv_ud_pingpong": partial(pingpong_us, echoes),
             "UCX": lambda: 2 * ucx_message_us("tag_lat", SMALL_BYTES, echoes),
             "rxd": lambda: 2 * PAIR.rxd_one_way_us(SMALL_BYTES, echoes // 2)},
            [Goal("oob", "ibv_ud_pingpong", at_most=1.25)]),
        Row("ud-bulk", "1 MiB messages", "MB/s",
            {**bulk(24), "ib_send_bw": partial(send_bw_megabytes, 5 * echoes)},
            [Goal("oob", "UCX", at_least=1), Goal("oob in place", "UCX", at_least=1)]),
        Row("ud-loss-bulk", "1 MiB messages at 1% loss", "MB/s",
            {name: partial(under_loss, trial) for name, trial in bulk(24).items()},
            [Goal("oob", "UCX", at_least=4)]),
    ]  # fmt: skip
