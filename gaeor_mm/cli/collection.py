"""The commands that learn a collection or look into one: fit, add, edit, info and audit."""

from __future__ import annotations

import argparse
import textwrap
from typing import TYPE_CHECKING

from gaeor_mm import apis
from gaeor_mm.cli.arguments import CHOICES, add_command, choices
from gaeor_mm.cli.printing import print_notes, print_result, print_table, score_line
from gaeor_mm.errors import InputError

if TYPE_CHECKING:
    from gaeor_mm.cli.arguments import Commands


def fit(args: argparse.Namespace) -> None:
    names = ("base", "backbone", "weights", "views", "strict", "device", "whole_image")
    options = {name: getattr(args, name) for name in names}
    print_result(apis.fit(args.data, args.out, **options, **choices(args)))


def add(args: argparse.Namespace) -> None:
    print_result(
        apis.add(args.model, args.data, args.out, args.strict, args.device, **choices(args))
    )


def edit(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in ("rename", "remove", "forget")}
    if len(args.relabel) > 1:
        raise InputError("give --relabel once: join the tables, or edit the model twice")
    options["relabel"] = args.relabel[0] if args.relabel else None
    print_result(apis.edit(args.model, args.out, **options, **choices(args)))


def info(args: argparse.Namespace) -> None:
    found = apis.info(args.model)
    columns = [["Class", *(own.name for own in found.classes), f"{len(found.classes)} classes"]]
    for name in ("images", "leaves", "groups"):
        counts = [getattr(own, name) for own in found.classes]
        if any(counts):
            # A group may span classes, so groups have no sum.
            total = "" if name == "groups" else str(sum(counts))
            columns.append([name, *map(str, counts), total])
    if found.scores:
        each = ("" if own.top1 is None else f"{own.top1:.0f}%" for own in found.classes)
        columns.append(["top-1", *each, f"{found.scores['top1']:.0f}%"])
    print_table(list(zip(*columns)))
    print(f"Made by gaeor {found.made_by}.")
    if found.scores:
        print(f"{score_line(found.scores)}, cross-validated")
    for sentence in found.rates:
        print(sentence)
    print_notes(found.notes)
    paragraph = textwrap.fill(found.methods, 100, break_on_hyphens=False)
    print(f"\nFor a methods section:\n{paragraph}")


def audit(args: argparse.Namespace) -> None:
    options = {n: getattr(args, n) for n in ("backbone", "weights", "whole_image", "device", "dpi")}
    found = apis.audit(args.data, args.out, **options, **choices(args))
    print_result(found.scores)
    for finding in found.findings:
        print(finding)
    print(f"The page is {found.page}")


def add_commands(commands: Commands) -> None:
    features = ("--backbone", "--weights", "--whole-image", "--device", *CHOICES)
    own = add_command(commands, fit, "make a model, in minutes", "data", "--strict", *features)
    own("--out", required=True, metavar="MODEL", help="the .safetensors file to write")
    own("--base", metavar="MODEL", help="use this model's backbone")
    own("--views", type=int, metavar="N", help="turned and mirrored, 1 to 8 (default: 2)")

    shared = ("model", "data", "--strict", "--device", *CHOICES)
    own = add_command(commands, add, "add classes or leaves, without the old images", *shared)
    own("--out", required=True, metavar="NEW_MODEL", help="the .safetensors file to write")

    own = add_command(commands, edit, "correct a model's names and pictures", "model", *CHOICES)
    own("--out", required=True, metavar="NEW_MODEL", help="the .safetensors file to write")
    pairs = {"action": "append", "nargs": 2, "default": []}
    own("--rename", **pairs, metavar=("OLD", "NEW"), help="an existing NEW merges the two")
    lists = {"action": "extend", "nargs": "+", "default": []}
    own("--remove", action="append", default=[], metavar="CLASS", help="take a class out")
    own("--forget", **lists, metavar="IMAGE", help="take learned pictures out")
    own(
        "--relabel",
        action="append",
        default=[],
        metavar="DATA",
        help="give learned pictures the labels that they have in DATA",
    )

    add_command(commands, info, "a model's classes and scores, and how it was made", "model")

    own = add_command(commands, audit, "find suspect labels and look-alikes", "data", *features)
    own("--out", required=True, metavar="DIR")
    own("--dpi", type=float, metavar="N", help="the scans' resolution, to measure in millimetres")
