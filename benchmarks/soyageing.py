"""Train SoyAgeing's five growth stages, and print them with their mean, as in GAEor's Table 4."""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks.study import add_run_options, run
from benchmarks.tables import print_table
from gaeor_mm.datasets.benchmarks import STAGES, SoyAgeing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the stages' folders")
    add_run_options(parser)
    args = parser.parse_args()

    folders = {stage: Path(SoyAgeing.stage_root(str(args.data), stage) or "") for stage in STAGES}
    if missing := [stage for stage, folder in folders.items() if folder == args.data.expanduser()]:
        sys.exit(f"{args.data}: has no folder for SoyAgeing's {', '.join(missing)}")
    scores = []
    for stage, folder in folders.items():
        config = f"gaeor_swinb_soyageing_{stage.lower()}"
        scores.append(np.mean([run(config, folder, seed, args).hits for seed in args.seeds]))
    cells = [f"{score:.1f}" for score in [*scores, sum(scores) / len(scores)]]
    print_table([["Method", *STAGES, "Average"], ["GAEor", *cells]])


if __name__ == "__main__":
    main()
