"""UD between two hosts. The suite itself uses two Soft-RoCE guests in one boot, and runs under
tests/support/softroce/run. tests/hardware/run brings hosts of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from programs import UCX, find_number, install_ucx, ports, run
from rows import Goal, Row, Trial
from transports import IN_PLACE, LARGE_BYTES, MEGA, SMALL_BYTES, Pair

OOB_SECONDS_MAX = 60  # it stops sooner, after as many messages as the peers send
MEGABYTES_A_MEBIBYTE = (1 << 20) / MEGA  # UCX and perftest call a MiB an MB


@dataclass(frozen=True)
class Port:
    device: str
    number: int
    gid_index: int

    def options(self, gid_option: str) -> list[str]:
        """As rdma-core's examples and perftest take it."""
        return ["-d", self.device, "-i", str(self.number), gid_option, str(self.gid_index)]


@dataclass(frozen=True)
class Fabric:
    """Two hosts, and the ports on which oob's peers are measured."""

    pair: Pair
    server: Port
    client: Port
    payload_bytes: int
    ucx_perftest: str

    def tool(self, command: Callable[[Port], list[str]]) -> str:
        tcp_port = next(ports)
        meeting = ["-p", str(tcp_port)]
        server, client = command(self.server) + meeting, command(self.client) + meeting
        return self.pair.tool(server, client, tcp_port)

    def pingpong_us(self, count: int, *options: str) -> float:
        work = ["-s", str(SMALL_BYTES), "-n", str(count), *options]
        output = self.tool(lambda port: ["ibv_ud_pingpong", *port.options("-g"), *work])
        return find_number(r"([\d.]+) usec/iter", output)

    def send_bw_megabytes(self, count: int) -> float:
        work = ["-c", "UD", "-F", "-s", str(self.payload_bytes), "-n", str(count)]
        output = self.tool(lambda port: ["ib_send_bw", *port.options("-x"), *work])
        pattern = rf"^ *{self.payload_bytes} +\d+ +[\d.]+ +([\d.]+)"
        return find_number(pattern, output) * MEGABYTES_A_MEBIBYTE

    def ucx_message_us(self, test: str, size: int, count: int) -> float:
        """The whole run's time for a message, one way, on the fastest UD transport there is."""
        output = self.tool(lambda port: [
            "env", "UCX_TLS=ud,self", f"UCX_NET_DEVICES={port.device}:{port.number}",
            f"UCX_IB_GID_INDEX={port.gid_index}", self.ucx_perftest,
            "-t", test, "-s", str(size), "-n", str(count), "-w", str(count // 10 + 1), "-f",
        ])  # fmt: skip
        return find_number(rf"^(?:Final:)? *{count} +[\d.]+ +[\d.]+ +([\d.]+)", output)

    def bulk(self, scale: float) -> dict[str, Trial]:
        count = max(2, round(24 * scale))
        ours = partial(self.pair.oob_megabytes, OOB_SECONDS_MAX, "-c", str(count))
        return {
            "oob": ours,
            "oob in place": partial(ours, *IN_PLACE),
            "UCX": lambda: LARGE_BYTES / self.ucx_message_us("tag_bw", LARGE_BYTES, count),
            "rxd": lambda: LARGE_BYTES / self.pair.rxd_one_way_us(LARGE_BYTES, count // 4 + 1),
        }

    def rows(self, scale: float) -> list[Row]:
        """Those that leave the network as it is."""
        echoes = round(1000 * scale)
        ours = partial(self.pair.oob_mean_us, OOB_SECONDS_MAX, "-c", str(echoes))

        return [
            Row("ud-sleeping", "64 B round trip, sleeping, mean", "us",
                {"oob": ours, "ibv_ud_pingpong": partial(self.pingpong_us, echoes, "-e")},
                [Goal("oob", "ibv_ud_pingpong", at_most=1.25)]),
            Row("ud-polling", "64 B round trip, polling, mean", "us",
                {"oob": partial(ours, "--poll"),
                 "ibv_ud_pingpong": partial(self.pingpong_us, echoes),
                 "UCX": lambda: 2 * self.ucx_message_us("tag_lat", SMALL_BYTES, echoes),
                 "rxd": lambda: 2 * self.pair.rxd_one_way_us(SMALL_BYTES, echoes // 2)},
                [Goal("oob", "ibv_ud_pingpong", at_most=1.25)]),
            Row("ud-bulk", "1 MiB messages", "MB/s",
                {**self.bulk(scale), "ib_send_bw": partial(self.send_bw_megabytes, 5 * echoes)},
                [Goal("oob", "UCX", at_least=1), Goal("oob in place", "UCX", at_least=1)]),
        ]  # fmt: skip


PAIR = Pair(
    server=["on-guest", "node1"],
    client=["on-guest", "node2"],
    address="10.77.1.1",
    link="ud",
    rxd_provider="verbs;ofi_rxd",
)
RXE_IPV4 = Port("rxe0", 1, gid_index=1)
GUESTS = Fabric(PAIR, RXE_IPV4, RXE_IPV4, 4096, str(UCX / "bin/ucx_perftest"))


def prepare() -> None:
    install_ucx()


def enter() -> None:
    """The guests boot ready."""


def under_loss(trial: Trial) -> float:
    for guest in PAIR.server, PAIR.client:
        run("tc qdisc replace dev eth0 root netem limit 100000 loss 1%".split(), guest)
    try:
        return trial()
    finally:
        for guest in PAIR.server, PAIR.client:
            run("tc qdisc replace dev eth0 root pfifo_fast".split(), guest)


def rows(scale: float) -> list[Row]:
    return [
        *GUESTS.rows(scale),
        Row("ud-loss-bulk", "1 MiB messages at 1% loss", "MB/s",
            {name: partial(under_loss, trial) for name, trial in GUESTS.bulk(scale).items()},
            [Goal("oob", "UCX", at_least=4), Goal("oob in place", "UCX", at_least=4)]),
    ]  # fmt: skip
