"""Draws a row as medians, with bars from the least to the greatest run."""

from __future__ import annotations

import statistics
import subprocess
from pathlib import Path

from rows import Plot, Row, Samples


def draw(row: Row, plot: Plot, samples: Samples, folder: Path) -> None:
    series: dict[str, str] = {}
    measured = {name: values for name, values in samples.items() if values}
    if not measured:
        return

    for name, values in measured.items():
        label, x = name.rsplit(" at ", 1)
        line = f"{x} {statistics.median(values)} {min(values)} {max(values)}\n"
        series[label] = series.get(label, "") + line

    curves = ", ".join(f"'-' with yerrorlines linewidth 2 title '{label}'" for label in series)
    axes = "set logscale y; set logscale x 2; set key left" if plot.logarithmic else "set yr [0:]"
    script = f"""
        set terminal svg size 640,400 font 'sans-serif,13' background 'white' noenhanced
        set title '{row.title}'
        set xlabel '{plot.x_label}'
        set ylabel '{row.unit}'
        set grid
        {axes}
        plot {curves}
    """
    data = "".join(f"{lines}e\n" for lines in series.values())

    with open(folder / plot.file, "wb") as picture:
        subprocess.run(["gnuplot"], input=(script + data).encode(), stdout=picture, check=True)
