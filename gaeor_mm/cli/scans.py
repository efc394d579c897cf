"""The commands that look at pictures: check and leaves."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from gaeor_mm import apis
from gaeor_mm.cli.arguments import CHOICES, add_command, choices
from gaeor_mm.cli.printing import print_failures, print_notes, print_table

if TYPE_CHECKING:
    from gaeor_mm.cli.arguments import Commands


def check(args: argparse.Namespace) -> int:
    from gaeor_mm.evaluation.summary import untested_note

    findings = apis.check(args.data, **choices(args))
    catalog, counts = findings.catalog, findings.counts()
    totals = {s: sum(n[s] for n in counts.values()) for s in ("train", "val", "test")}
    splits = [split for split, total in totals.items() if total]
    rows = [("Class", splits), *((name, [str(n[s]) for s in splits]) for name, n in counts.items())]
    rows.append((f"{len(counts)} classes", [str(totals[split]) for split in splits]))
    print_table([[name, *cells] for name, cells in rows])
    print(f"Read {catalog.read_as}.")
    notes = list(findings.notes)
    if totals[catalog.scored_split]:
        notes += untested_note([name for name, n in counts.items() if not n[catalog.scored_split]])
    else:
        print("With no test split, fit learns from every image and is scored by cross-validation.")
    faults = findings.unreadable + findings.problems
    for kind, lines in (("note", notes), ("problem", faults)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"Problems: {len(faults)}." if faults else "No problems found.")
    return 1 if faults else 0


def leaves(args: argparse.Namespace) -> int:
    from gaeor_mm.leaves.leaf import tally

    found = apis.leaves(args.paths, args.out, args.dpi)
    print_notes(found.notes)
    images = len({leaf.path for leaf in found.leaves})
    print(f"Found {len(found.leaves)} leaves in {images} images.")
    if found.left_out:
        reasons = tally(item.reason for item in found.left_out)
        print(f"Left out {len(found.left_out)} objects, which left_out.csv lists: {reasons}.")
    if found.sheets:
        print(f"The cut-outs and leaves.csv are in {args.out}; start with {found.sheets[0].name}")
    return print_failures(found.errors)


def add_commands(commands: Commands) -> None:
    add_command(commands, check, "show what the data holds, and what is wrong", "data", *CHOICES)

    own = add_command(commands, leaves, "find, cut out and measure the leaves in images", "paths")
    own("--out", required=True, metavar="DIR")
    own("--dpi", type=float, metavar="N", help="pixels an inch (default: a scanner's own)")
