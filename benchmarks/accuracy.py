"""Train recipes over data sets, folds and seeds, and print a table of top-1 against the first.

Run it again to continue: a finished run is reused unless its settings, data or code have changed,
and an unfinished one resumes.
"""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cost import Cost
from benchmarks.folds import set_name
from benchmarks.published import benchmark_of, published_score
from benchmarks.runs import Run
from benchmarks.study import paired_interval, parse_study, run_all, run_command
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
    published: float | None = None
    is_pooled: bool = False

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.runs) if len(self.runs) > 1 else None


def _hits(runs: BySeed) -> np.ndarray:
    """(seeds, images): 100 where the top class was right, and 0 where not."""
    return np.array([np.concatenate([own.hits for own in seed]) for seed in runs])


def _gain(runs: BySeed, baseline: BySeed) -> tuple[float, float, float]:
    def images(of: BySeed) -> list[str]:
        return [name for seed in of for own in seed for name, _, _ in own.outcomes]

    if images(runs) != images(baseline):
        raise InputError("the recipes were scored on different images, so they cannot be paired")
    gain = _hits(runs) - _hits(baseline)
    classes = [f"{own.source}/{truth}" for own in runs[0] for _, truth, _ in own.outcomes]
    return float(gain.mean()), *paired_interval(gain, classes)


def summarise(recipe: str, data: str, runs: BySeed, baseline: BySeed) -> Line:
    distinct = {own.folder: own for seed in runs for own in seed}  # Seeds share a run of `fit`.
    scores = [float(own.hits.mean()) for own in distinct.values()]
    gain = None if runs == baseline else _gain(runs, baseline)
    return Line(recipe, data, float(_hits(runs).mean()), scores, gain, runs[0][0].cost)


def for_reading(lines: Sequence[Line]) -> list[list[object]]:
    names = ["Recipe", "Data", "Top-1", "Published", "Gain (95% interval)", "Runs"]
    rows: list[list[object]] = [[*names, "Parameters, M", "GFLOPs"]]
    for line in lines:
        spread = "" if line.deviation is None else f" ± {line.deviation:.1f}"
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*line.gain) if line.gain else ""
        runs = "" if line.is_pooled else ", ".join(f"{score:.1f}" for score in line.runs)
        cost = ["", ""]
        if line.cost:
            cost = [f"{line.cost.parameters / 1e6:.1f}", f"{line.cost.flops / 1e9:.2f}"]
        top1 = f"{line.mean:.1f}{spread}"
        rows.append([line.recipe, line.data, top1, line.published or "", gain, runs, *cost])
    if not any(line.published for line in lines):
        place = names.index("Published")
        return [row[:place] + row[place + 1 :] for row in rows]
    return rows


def for_computing(lines: Sequence[Line]) -> list[list[object]]:
    """Each number in a cell of its own, unrounded."""
    most = max(len(line.runs) for line in lines)
    named = ["recipe", "data", "top1", "deviation", "gain", "low", "high", "parameters", "flops"]
    named.append("published")
    rows: list[list[object]] = [[*named, *(f"run{number + 1}" for number in range(most))]]
    for line in lines:
        deviation = "" if line.deviation is None else line.deviation
        rest = [*(line.gain or [""] * 3), *(line.cost or [""] * 2), line.published or ""]
        rows.append([line.recipe, line.data, line.mean, deviation, *rest, *line.runs])
        rows[-1] += [""] * (most - len(line.runs))
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    args = parse_study(argparse.ArgumentParser(description=__doc__), arguments)
    done = run_all(args, [recipe for _, recipe in args.recipes])
    _, first = args.recipes[0]

    def by_seed(recipe: str, sets: Sequence[Path]) -> BySeed:
        return [[own for data in sets for own in done[recipe, data, seed]] for seed in args.seeds]

    lines = []
    for data in args.data:
        benchmark = None if data in args.folded else benchmark_of(data)
        for name, recipe in args.recipes:
            line = summarise(name, set_name(data), by_seed(recipe, [data]), by_seed(first, [data]))
            lines.append(line._replace(published=published_score(recipe, benchmark)))
    if len(args.data) > 1:
        for name, recipe in args.recipes:
            line = summarise(name, "pooled", by_seed(recipe, args.data), by_seed(first, args.data))
            lines.append(line._replace(cost=None, is_pooled=True))
    print_table(for_computing(lines) if args.format == "csv" else for_reading(lines), args.format)


if __name__ == "__main__":
    run_command(main)
