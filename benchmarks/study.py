"""Runs that pick up where they stopped, and the paired comparison of their results."""

import argparse
import csv
import hashlib
import itertools
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.folds import write_folds
from benchmarks.tables import FORMATS
from gaeor_mm import apis
from gaeor_mm.cli.runs import parse_options
from gaeor_mm.scans.reader import read_catalog

TOOLS = Path(__file__).parent.parent / "tools"


class Run(NamedTuple):
    folder: Path
    data: Path  # what it was given
    source: Path  # the data set, of which a fold is a part
    outcomes: list[dict[str, str]]  # a row for each test image

    @property
    def hits(self) -> np.ndarray:
        """100 for each image whose top class was right, and 0 for the others."""
        return 100.0 * np.array([row["label"] == row["truth"] for row in self.outcomes])


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, default=Path("work_dirs/study"))
    parser.add_argument("--processes", type=int, default=1, help="GPUs for each run")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="K=V", help="for every run")


def named_recipe(text: str) -> tuple[str, str]:
    """``"NAME: CONFIG K=V"`` as its name and the rest. Without a name it is its own."""
    found = re.fullmatch(r"([^{]+?): +(\S.*)", text)
    return (found[1], found[2]) if found else (text, text)


def parse_study(
    parser: argparse.ArgumentParser, arguments: Sequence[str] | None
) -> argparse.Namespace:
    recipe = '"[NAME: ]CONFIG [K=V ...]"; the baseline first'
    parser.add_argument("recipes", nargs="+", type=named_recipe, help=recipe)
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument("--folds", type=int, metavar="N", help="cross-validate the training images")
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0])
    add_run_options(parser)
    args = parser.parse_args(arguments)
    if args.folds is not None and args.folds < 2:
        parser.error("--folds must be at least 2")
    if any(len(set(given)) < len(given) for given in (args.seeds, args.data)):
        parser.error("give each seed and each data set once")
    return args


def run_key(config: str, options: list[str], data: Path) -> str:
    """Changes with any setting that the config inherits, and with the data's labels and splits."""
    settings = apis.load_config(config, data.resolve(), parse_options(options)).to_dict()
    samples = read_catalog(data.resolve()).samples
    return hashlib.sha256(repr((settings, samples)).encode()).hexdigest()[:8]


def run(
    recipe: str, data: Path, seed: int, args: argparse.Namespace, source: Path | None = None
) -> Run:
    """Train ``"CONFIG [K=V ...]"``, unless that is done. ``source`` is the set behind a fold."""
    config, *options = shlex.split(recipe)
    options = [*args.cfg_options, *options]
    key = run_key(config, options, data)
    name = re.sub(r"[^\w.=-]", "_", f"{data.resolve().name}-{Path(config).stem}")
    folder = args.out / f"{name}-{key}-seed{seed}"
    if not (folder / "metrics.json").exists():
        print(f"Training {recipe} on {data}, seed {seed}, in {folder}", file=sys.stderr, flush=True)
        command = [sys.executable, str(TOOLS / "train.py"), config]
        if args.processes > 1:
            command = ["bash", str(TOOLS / "dist_train.sh"), config, str(args.processes)]
        command += ["--data", str(data), "--work-dir", str(folder), "--resume"]
        command += ["--cfg-options", f"randomness.seed={seed}", *options]
        paths = filter(None, [str(TOOLS.parent), os.environ.get("PYTHONPATH")])
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}  # for a config's imports
        if status := subprocess.run(command, stdout=sys.stderr, env=environment).returncode:
            sys.exit(status)
        for checkpoint in [*folder.glob("*.pth"), folder / "last_checkpoint"]:
            checkpoint.unlink()
    if not (folder / "outcomes.csv").exists():
        sys.exit(f"{data}: has no test images")
    with (folder / "outcomes.csv").open(encoding="utf-8-sig", newline="") as file:
        return Run(folder, data, source or data, list(csv.DictReader(file)))


def run_all(args: argparse.Namespace) -> dict[tuple[str, Path, int], list[Run]]:
    """For each recipe, data set and seed: its run, or one for each fold."""
    tables = {
        data: write_folds(data, args.folds, args.out / "folds") if args.folds else [data]
        for data in args.data
    }
    recipes, done = dict.fromkeys(recipe for _, recipe in args.recipes), defaultdict(list)
    for seed, data in itertools.product(args.seeds, args.data):
        for table, recipe in itertools.product(tables[data], recipes):
            done[recipe, data, seed].append(run(recipe, table, seed, args, data))
    return done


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
