"""A study's arguments, its runs, and the paired comparison of their results."""

import argparse
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.folds import write_folds
from benchmarks.runs import Run, run
from benchmarks.tables import FORMATS
from gaeor_mm.errors import InputError

RECIPE = '"[NAME: ]CONFIG [K=V ...]" or "[NAME: ]fit [K=V ...]"'


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", nargs="+", type=int, default=[0])
    add("--out", type=Path, default=Path("work_dirs/study"), help="for the runs' work folders")
    add("--results", type=Path, help="for a small file of each run (default: OUT/results)")
    add("--reuse-changed", action="store_true", help="keep results whose code has since changed")
    add("--processes", type=int, default=1, help="GPUs for each run")
    add("--cfg-options", nargs="+", default=[], metavar="K=V", help="for every config")
    add("--format", choices=FORMATS, default=FORMATS[0])


def named_recipe(text: str) -> tuple[str, str]:
    """``"NAME: CONFIG K=V"`` as its name and the rest. Without a name it is its own."""
    found = re.fullmatch(r"([^{]+?): +(\S.*)", text)
    return (found[1], found[2]) if found else (text, text)


def parse_study(
    parser: argparse.ArgumentParser, arguments: Sequence[str] | None
) -> argparse.Namespace:
    parser.add_argument(
        "recipes", nargs="+", type=named_recipe, help=f"{RECIPE}; the baseline first"
    )
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument("--folds", type=int, metavar="N", help="cross-validate the training images")
    parser.add_argument("--fold-only", nargs="+", type=Path, help="only these of the data sets")
    add_run_options(parser)
    args = parser.parse_args(arguments)
    if args.folds is not None and args.folds < 2:
        parser.error("--folds must be at least 2")
    if any(len(set(given)) < len(given) for given in (args.seeds, args.data)):
        parser.error("give each seed and each data set once")
    if args.fold_only and not (args.folds and {*args.fold_only} <= {*args.data}):
        parser.error("--fold-only needs --folds, and names some of --data")
    args.folded = (args.fold_only or args.data) if args.folds else []
    return args


def run_all(
    args: argparse.Namespace, recipes: Iterable[str], needs_model: bool = False
) -> dict[tuple[str, Path, int], list[Run]]:
    """Return for each recipe, data set and seed its run, or one for each fold."""
    tables = {
        data: write_folds(data, args.folds, args.out / "folds") if data in args.folded else [data]
        for data in args.data
    }
    distinct = dict.fromkeys(recipes)
    done = defaultdict(list)
    for seed, data in itertools.product(args.seeds, args.data):
        for table, recipe in itertools.product(tables[data], distinct):
            done[recipe, data, seed].append(run(recipe, table, seed, args, data, needs_model))
    return done


def run_command(main: Callable[[], None]) -> None:
    """Run a study's ``main``, and end in one line if its input is at fault."""
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error


def paired_interval(gain: np.ndarray, truths: list[str]) -> tuple[float, float]:
    """A 95% bootstrap interval for the mean of (seeds, images) differences.

    It redraws the seeds and whole classes, since images of one class tend to fail together.
    """
    rng, draws = np.random.default_rng(0), 4000
    _, member, sizes = np.unique(truths, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(member, row) for row in gain])
    seeds, classes = (rng.multinomial(n, np.full(n, 1 / n), draws) for n in sums.shape)
    means = ((seeds @ sums) * classes).sum(axis=1) / (len(gain) * (classes @ sizes))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
