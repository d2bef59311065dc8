"""A row of a benchmark table: its contenders, run in turn, and its goals."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

Trial = Callable[[], float]
Samples = dict[str, list[float]]

REPEATED_SECONDS_MAX = 20


class TrialFailed(Exception):
    """A contender gave no figure, or a wrong result."""


@dataclass(frozen=True)
class Goal:
    """A bound on the ratio of two contenders' medians, or with no peer, on the one median."""

    ours: str
    peer: str | None
    at_least: float = 0
    at_most: float = math.inf

    def ratio(self, samples: Samples) -> float | None:
        ours, peer = samples.get(self.ours), samples.get(self.peer) if self.peer else [1.0]
        return statistics.median(ours) / statistics.median(peer) if ours and peer else None

    def run_ratios(self, samples: Samples) -> list[float]:
        """Each of our runs against the peer's in the same turn, or against its last."""
        peer = samples[self.peer] if self.peer else [1.0]
        return [ours / peer[min(run, len(peer) - 1)] for run, ours in enumerate(samples[self.ours])]

    def holds(self, ratio: float) -> bool:
        return self.at_least <= ratio <= self.at_most


@dataclass(frozen=True)
class Plot:
    """For a row whose contenders are named by `point`."""

    file: str
    x_label: str
    logarithmic: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: str
    trials: dict[str, Trial]
    goals: list[Goal] = field(default_factory=list)
    runs: int = 5
    plot: Plot | None = None


def point(series: str, x: float) -> str:
    return f"{series} at {x:g}"


def measure(row: Row, runs: int, only: list[str]) -> tuple[Samples, dict[str, str]]:
    """Returns the figures, and why any contender failed. A failed or slow run is its last."""
    names = [name for name in row.trials if not only or name.startswith(tuple(only))]
    samples: Samples = {name: [] for name in names}
    failures: dict[str, str] = {}

    for _ in range(runs):
        for name in names.copy():
            start = time.monotonic()
            try:
                samples[name].append(row.trials[name]())
            except TrialFailed as failure:
                failures[name] = str(failure)
                samples[name].clear()
            if name in failures or time.monotonic() - start > REPEATED_SECONDS_MAX:
                names.remove(name)
        names.reverse()  # so that a drift of the machine favours nobody
    return samples, failures
