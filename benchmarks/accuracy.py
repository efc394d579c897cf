"""Train recipes over data sets, folds and seeds, and print a table of top-1 against the first.

Run it again to continue: finished runs are kept, and an unfinished one resumes.
"""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cost import Cost, cost_of
from benchmarks.folds import set_name
from benchmarks.study import Run, paired_interval, parse_study, run_all
from benchmarks.tables import print_table
from gaeor_mm.errors import InputError

BySeed = list[list[Run]]  # for each seed, the runs whose test images make up one score


class Line(NamedTuple):
    """A recipe on a set, or on all of them pooled. Scores are top-1, in percent."""

    recipe: str
    data: str
    mean: float  # over all test images of all runs
    runs: list[float]
    gain: tuple[float, float, float] | None  # over the first recipe, with its paired 95% interval
    cost: Cost | None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.runs) if len(self.runs) > 1 else None


def _hits(runs: BySeed) -> np.ndarray:
    """(seeds, images): 100 where the top class was right, and 0 where not."""
    return np.array([np.concatenate([own.hits for own in seed]) for seed in runs])


def _gain(runs: BySeed, baseline: BySeed) -> tuple[float, float, float]:
    def images(of: BySeed) -> list[str]:
        return [row["path"] for seed in of for own in seed for row in own.outcomes]

    if images(runs) != images(baseline):
        raise InputError("the recipes were scored on different images, so they cannot be paired")
    gain = _hits(runs) - _hits(baseline)
    classes = [f"{own.source}/{row['truth']}" for own in runs[0] for row in own.outcomes]
    return float(gain.mean()), *paired_interval(gain, classes)


def summarise(recipe: str, data: str, runs: BySeed, baseline: BySeed, priced: bool) -> Line:
    scores, first = [float(own.hits.mean()) for seed in runs for own in seed], runs[0][0]
    cost = None
    if priced:
        image = next(row["path"] for row in first.outcomes if row["label"])
        cost = cost_of(first.folder / "model.safetensors", image)
    gain = None if runs == baseline else _gain(runs, baseline)
    return Line(recipe, data, float(_hits(runs).mean()), scores, gain, cost)


def for_reading(lines: Sequence[Line]) -> list[list[object]]:
    rows: list[list[object]] = [
        ["Recipe", "Data", "Top-1", "Gain (95% interval)", "Runs", "Parameters, M", "GFLOPs"]
    ]
    for line in lines:
        spread = "" if line.deviation is None else f" ± {line.deviation:.1f}"
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*line.gain) if line.gain else ""
        each = ["", "", ""]  # A pooled line would repeat its sets' runs.
        if line.cost:
            runs = ", ".join(f"{score:.1f}" for score in line.runs)
            each = [runs, f"{line.cost.parameters / 1e6:.1f}", f"{line.cost.flops / 1e9:.2f}"]
        rows.append([line.recipe, line.data, f"{line.mean:.1f}{spread}", gain, *each])
    return rows


def for_computing(lines: Sequence[Line]) -> list[list[object]]:
    """Each number in a cell of its own, unrounded."""
    most = max(len(line.runs) for line in lines)
    named = ["recipe", "data", "top1", "deviation", "gain", "low", "high", "parameters", "flops"]
    rows: list[list[object]] = [[*named, *(f"run{number + 1}" for number in range(most))]]
    for line in lines:
        deviation = "" if line.deviation is None else line.deviation
        rest = [*(line.gain or [""] * 3), *(line.cost or [""] * 2), *line.runs]
        rows.append([line.recipe, line.data, line.mean, deviation, *rest])
        rows[-1] += [""] * (most - len(line.runs))
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    args = parse_study(argparse.ArgumentParser(description=__doc__), arguments)
    done, first = run_all(args), args.recipes[0][1]

    def by_seed(recipe: str, sets: Sequence[Path]) -> BySeed:
        return [[own for data in sets for own in done[recipe, data, seed]] for seed in args.seeds]

    parts = [(set_name(data), [data]) for data in args.data]
    if len(args.data) > 1:
        parts.append(("pooled", args.data))
    lines = [
        summarise(name, title, by_seed(recipe, sets), by_seed(first, sets), len(sets) == 1)
        for title, sets in parts
        for name, recipe in args.recipes
    ]
    print_table(for_computing(lines) if args.format == "csv" else for_reading(lines), args.format)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
