"""The contenders that both transport suites have: oob-ping and libfabric's rxd."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from programs import BUILD, find_number, ports, run, serving
from rows import TrialFailed

SMALL_BYTES = 64
LARGE_BYTES = 1 << 20
MEGA = 1e6
IN_PLACE = ("-o", "zero_copy=yes")

Result = dict[str, Any]


@dataclass(frozen=True)
class Pair:
    """Two places to run a program, and the way between them."""

    server: list[str]
    client: list[str]
    address: str
    link: str
    rxd_provider: str
    oob_options: tuple[str, ...] = ()

    def oob(self, size: int, seconds: float, *options: str) -> Result:
        """With liboob's defaults, unless `options` say otherwise: oob-ping's own differ."""
        common = [str(BUILD / "oob-ping"), "--link", self.link, "-o", "zero_copy=no"]
        common += self.oob_options
        common += ["--poll"] if "--poll" in options else []
        work = ["--json", "-i", "0", "-s", str(size), "-w", str(seconds), *options]

        with serving([*common, "--serve", "--port", "0"], self.server) as address:
            result: Result = json.loads(run([*common, *work, address], self.client))
        if result["link"] != self.link or result["received"] != result["sent"]:
            raise TrialFailed(f"not all arrived over {self.link}: {result}")
        return result

    def oob_mean_us(self, seconds: float, *options: str) -> float:
        """For peers that tell no percentiles."""
        return MEGA / float(self.oob(SMALL_BYTES, seconds, *options)["messages_per_second"])

    def oob_megabytes(self, seconds: float, *options: str) -> float:
        return megabytes(self.oob(LARGE_BYTES, seconds, "--stream", *options))

    def tool(self, server: list[str], client: list[str], port: int) -> str:
        """For the tools that meet on a TCP port, and whose client takes the address last."""
        with serving(server, self.server, port):
            return run([*client, self.address], self.client)

    def rxd_one_way_us(self, size: int, count: int) -> float:
        port = next(ports)
        command = ["env", "FI_VERBS_GID_IDX=1", "fi_pingpong", "-e", "rdm"]
        command += ["-p", self.rxd_provider, "-S", str(size), "-I", str(count)]
        output = self.tool([*command, "-B", str(port)], [*command, "-P", str(port)], port)
        return find_number(r"^\d.*s +[\d.]+ +([\d.]+) +[\d.]+ *$", output)


def megabytes(result: Result) -> float:
    return float(result["bytes_per_second"]) / MEGA
