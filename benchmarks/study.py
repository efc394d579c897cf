"""Runs that pick up where they stopped, and the paired comparison of their results."""

import argparse
import csv
import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from gaeor_mm import apis
from gaeor_mm.cli.runs import parse_options
from gaeor_mm.scans.reader import read_catalog

TOOLS = Path(__file__).parent.parent / "tools"


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, default=Path("work_dirs/study"))
    parser.add_argument("--processes", type=int, default=1, help="GPUs for each run")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="K=V", help="for every run")


def run_key(config: str, options: list[str], data: Path) -> str:
    """Changes with any setting that the config inherits, and with the data's labels and splits."""
    settings = apis.load_config(config, data.resolve(), parse_options(options)).to_dict()
    samples = read_catalog(data.resolve()).samples
    return hashlib.sha256(repr((settings, samples)).encode()).hexdigest()[:8]


def run(recipe: str, data: Path, seed: int, args: argparse.Namespace) -> list[dict[str, str]]:
    """Train ``"CONFIG [K=V ...]"`` unless that is done, and return its row for each test image."""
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
        if status := subprocess.run(command, stdout=sys.stderr).returncode:
            sys.exit(status)
        for checkpoint in [*folder.glob("*.pth"), folder / "last_checkpoint"]:
            checkpoint.unlink()
    if not (folder / "outcomes.csv").exists():
        sys.exit(f"{data}: has no test images")
    with (folder / "outcomes.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def hits(runs: list[list[dict[str, str]]]) -> np.ndarray:
    """(seeds, images): 100 where the top class was right, and 0 where not."""
    return 100.0 * np.array([[row["label"] == row["truth"] for row in rows] for rows in runs])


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


def print_table(rows: list[list[str]]) -> None:
    """Markdown, with the first row as the header."""
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")
