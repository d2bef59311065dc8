"""A row's figures as text for the terminal, and as a line of the tables in docs/performance.md."""

from __future__ import annotations

import statistics
from pathlib import Path

from rows import Goal, Row, Samples

TABLE_HEAD = "| Row | Work | oob | Peers | Ratio | Goal |\n|---|---|---|---|---|---|"


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def extent(values: list[float]) -> str:
    return f"({figure(min(values))} to {figure(max(values))})" if values[1:] else "(one run)"


def spread(values: list[float]) -> str:
    return f"{figure(statistics.median(values))} {extent(values)}"


def short(contender: str) -> str:
    return contender.removeprefix("oob ")


def bound(goal: Goal) -> str:
    return f"at least {goal.at_least:g}" if goal.at_least else f"at most {goal.at_most:g}"


def verdict(goal: Goal, samples: Samples) -> str:
    name = f"{goal.ours} / {goal.peer}" if goal.peer else goal.ours
    ratio = goal.ratio(samples)

    if ratio is None:
        return f"{name}, goal {bound(goal)}: not measured"
    return f"{name} = {ratio:.3g}, goal {bound(goal)}: {'met' if goal.holds(ratio) else 'MISSED'}"


def text(row: Row, samples: Samples, failures: dict[str, str], seconds: float) -> str:
    width = max(map(len, samples), default=0)
    lines = [f"{row.name}: {row.title}, in {row.unit} (took {seconds:.0f} s)"]

    for name, values in samples.items():
        result = f"FAILED: {failures[name]}" if name in failures else spread(values)
        lines.append(f"    {name:{width}}  " + result.replace("\n", "\n      "))

    lines += [f"  {verdict(goal, samples)}" for goal in row.goals]
    return "\n".join(lines) + "\n"


def table_line(row: Row, samples: Samples) -> str:
    """Contenders whose names start with "oob" are ours."""
    ours, peers, ratios, goals = [], [], [], []

    for name, values in samples.items():
        result = spread(values) if values else "failed"
        if name.startswith("oob"):
            ours.append(result if name == "oob" else f"{short(name)}: {result}")
        else:
            peers.append(f"{name}: {result}")

    for goal in row.goals:
        ratio = goal.ratio(samples)
        if ratio is not None and goal.peer:
            ratios.append(f"{ratio:.3g} x {goal.peer} {extent(goal.run_ratios(samples))}")
        is_one_of_several = not goal.peer and len(row.goals) > 1
        goals.append(f"{short(goal.ours)} {bound(goal)}" if is_one_of_several else bound(goal))

    cells = ["<br>".join(cell) for cell in (ours, peers, ratios, goals)]
    return f"| `{row.name}` | {row.title}, {row.unit} | {' | '.join(cells)} |"


def record(page: Path, row: Row, line: str) -> bool:
    """Puts the line in place of the row's old one, if the page has that."""
    lines = page.read_text().split("\n")
    places = [number for number, old in enumerate(lines) if old.startswith(f"| `{row.name}` |")]

    if places:
        lines[places[0]] = line
        page.write_text("\n".join(lines))
    return bool(places)
