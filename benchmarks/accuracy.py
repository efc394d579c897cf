"""Train recipes over data sets and seeds; print mean top-1 and the gain over the first recipe.

Run it again to continue: finished runs are kept, and an unfinished one resumes.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from benchmarks.study import add_run_options, hits, paired_interval, print_table, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+", help='CONFIG or "CONFIG K=V ..."; the baseline first')
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    add_run_options(parser)
    args = parser.parse_args()

    runs = defaultdict(list)
    for seed in args.seeds:
        for data in args.data:
            for recipe in args.recipes:
                runs[recipe, data].append(run(recipe, data, seed, args))

    rows = [["Recipe", *(data.resolve().name for data in args.data), "Mean"]]
    for recipe in args.recipes:
        cells, means = [], []
        for data in args.data:
            own, baseline = hits(runs[recipe, data]), hits(runs[args.recipes[0], data])
            means.append(own.mean())
            cells.append(f"{own.mean():.1f}")
            if recipe != args.recipes[0]:
                truths = [row["truth"] for row in runs[recipe, data][0]]
                low, high = paired_interval(own - baseline, truths)
                cells[-1] += f" ({(own - baseline).mean():+.1f}; {low:+.1f} to {high:+.1f})"
        rows.append([recipe, *cells, f"{sum(means) / len(means):.1f}"])
    print(f"Top-1 in percent over seeds {args.seeds} (gain; its paired 95% interval)\n")
    print_table(rows)


if __name__ == "__main__":
    main()
