"""Train SoyAgeing's five growth stages, and print them with their mean, as in GAEor's Table 4."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.published import benchmark_of, published_score
from benchmarks.runs import run
from benchmarks.study import RECIPE, add_run_options, named_recipe, run_command
from benchmarks.tables import print_table
from gaeor_mm.datasets.benchmarks import STAGES, SoyAgeing
from gaeor_mm.errors import InputError


def with_mean(name: str, scores: Sequence[float]) -> list[object]:
    return [name, *(round(score, 1) for score in [*scores, sum(scores) / len(scores)])]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "recipes",
        nargs="*",
        type=named_recipe,
        default=[("GAEor", "gaeor_swinb_soyageing_STAGE")],
        help=f"{RECIPE}, in which STAGE stands for r1 and the others (default: GAEor's)",
    )
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the stages' folders")
    add_run_options(parser)
    args = parser.parse_args(arguments)

    folders = {stage: Path(SoyAgeing.stage_root(str(args.data), stage) or "") for stage in STAGES}
    if missing := [stage for stage, folder in folders.items() if folder == args.data.expanduser()]:
        raise InputError(f"{args.data}: has no folder for SoyAgeing's {', '.join(missing)}")
    rows: list[list[object]] = [["Method", *STAGES, "Average"]]
    for name, pattern in args.recipes:
        ours = []
        theirs = []
        for stage, folder in folders.items():
            recipe = pattern.replace("STAGE", stage.lower())
            hits = [run(recipe, folder, seed, args).hits for seed in args.seeds]
            ours.append(float(np.mean(hits)))
            if (score := published_score(recipe, benchmark_of(folder))) is not None:
                theirs.append(score)
        rows.append(with_mean(name, ours))
        if len(theirs) == len(STAGES):
            rows.append(with_mean(f"{name}, published", theirs))
    print_table(rows, args.format)


if __name__ == "__main__":
    run_command(main)
