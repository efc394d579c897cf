"""Vary each weight of Eq. 14 in turn, and plot top-1 against it, as in GAEor's Figure 4.

It takes the recipes and options of ``benchmarks.accuracy``, and prints the plot's numbers too.
"""

import argparse
import itertools
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.folds import set_name
from benchmarks.study import parse_study, run_all, run_command
from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.cli.runs import parse_options
from gaeor_mm.errors import InputError
from gaeor_mm.models.classifiers.gaeor import LOSS_WEIGHTS
from gaeor_mm.utils.files import whole_file
from gaeor_mm.utils.outputs import holding, require_output

SOFTWARE = "benchmarks.sensitivity"
TERMS = {"α": ["reg"], "β": ["dis", "ang"], "γ": ["gat"]}  # that each weight is on
Curves = dict[tuple[str, str], np.ndarray]  # by weight and line: top-1 by value and seed


def varied(recipe: str, shared: list[str], letter: str, value: float) -> str:
    """Return a recipe that states every weight, so that the three curves share their middle run."""
    config, *options = shlex.split(recipe)
    model = apis.load_config(config, options=parse_options([*shared, *options])).model
    if not model.get("polar_head") and not model.get("sda"):
        raise InputError(f"{recipe}: has neither of GAEor's parts, so no weight would change it")
    weights = LOSS_WEIGHTS | (model.get("loss_weights") or {}) | dict.fromkeys(TERMS[letter], value)
    return " ".join([recipe, *(f"model.loss_weights.{k}={float(v)}" for k, v in weights.items())])


def draw(values: Sequence[float], curves: Curves, out: Path) -> None:
    """Draw a panel for each weight, with each seed's score as a dot around the mean."""
    figure = Figure(figsize=(10, 3.2), dpi=150, layout="constrained")
    panels = dict(zip(TERMS, figure.subplots(1, len(TERMS), sharey=True)))
    for (letter, name), scores in curves.items():
        (line,) = panels[letter].plot(values, scores.mean(axis=1), "o-", label=name)
        panels[letter].plot(values, scores, ".", color=line.get_color(), alpha=0.4)
        panels[letter].set(xlabel=f"{letter}, on {' and '.join(TERMS[letter])}", xticks=values)
    panels["α"].set_ylabel("Top-1, %")
    legend = figure.legend(*panels["α"].get_legend_handles_labels(), loc="outside upper center")
    for text in legend.get_texts():
        text.set_parse_math(False)
    with whole_file(out) as scratch:
        key = "Software" if out.suffix.lower() == ".png" else "Creator"
        figure.savefig(scratch, format=out.suffix[1:], metadata={key: SOFTWARE})


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", nargs="+", type=float, default=[0.1, 0.3, 0.5, 0.7, 0.9])
    parser.add_argument("--figure", type=Path, default=Path("sensitivity.png"), help=".png or .pdf")
    args = parse_study(parser, arguments)
    out = require_output(args.figure, (".png", ".pdf"), holding(SOFTWARE))
    values = sorted(set(args.values))
    points = {
        (letter, name): [varied(recipe, args.cfg_options, letter, value) for value in values]
        for letter, (name, recipe) in itertools.product(TERMS, args.recipes)
    }
    done = run_all(args, [recipe for recipes in points.values() for recipe in recipes])

    def top1(recipe: str, data: Path, seed: int) -> float:
        return float(np.concatenate([own.hits for own in done[recipe, data, seed]]).mean())

    curves: Curves = {}
    for ((letter, name), recipes), data in itertools.product(points.items(), args.data):
        scores = [[top1(recipe, data, seed) for seed in args.seeds] for recipe in recipes]
        curves[letter, f"{name} on {set_name(data)}"] = np.array(scores)
    draw(values, curves, out)
    rows = [[*key, *scores.mean(axis=1).round(1).tolist()] for key, scores in curves.items()]
    print_table([["Weight", "Recipe", *values], *rows], args.format)


if __name__ == "__main__":
    run_command(main)
