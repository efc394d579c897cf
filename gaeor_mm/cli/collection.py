"""The commands that learn a collection: fit, add and audit."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from gaeor_mm import apis
from gaeor_mm.cli.arguments import CHOICES, add_command, choices
from gaeor_mm.cli.printing import print_result

if TYPE_CHECKING:
    from gaeor_mm.cli.arguments import Commands


def fit(args: argparse.Namespace) -> None:
    names = ("base", "backbone", "weights", "views", "strict", "device", "whole_image")
    print_result(
        apis.fit(args.data, args.out, **{n: getattr(args, n) for n in names}, **choices(args))
    )


def add(args: argparse.Namespace) -> None:
    print_result(
        apis.add(args.model, args.data, args.out, args.strict, args.device, **choices(args))
    )


def audit(args: argparse.Namespace) -> None:
    options = {n: getattr(args, n) for n in ("backbone", "weights", "whole_image", "device")}
    found = apis.audit(args.data, args.out, **options, **choices(args))
    print_result(found.scores)
    if found.background is not None:
        print(f"The background alone scores {found.background:.1f}%.")
    print(f"{found.doubted} images are more like another class than their own.")
    print(f"The page is {found.page}")


def add_commands(commands: Commands) -> None:
    features = ("--backbone", "--weights", "--whole-image", "--device", *CHOICES)
    own = add_command(commands, fit, "make a model, in minutes", "data", "--strict", *features)
    own("--out", required=True, metavar="MODEL", help="the .safetensors file to write")
    own("--base", metavar="MODEL", help="use this model's backbone")
    own(
        "--views",
        type=int,
        metavar="N",
        help="turned and flipped views of a leaf, 1 to 8 (default: 2)",
    )

    shared = ("model", "data", "--strict", "--device", *CHOICES)
    own = add_command(commands, add, "add classes or leaves, without the old images", *shared)
    own("--out", required=True, metavar="NEW_MODEL", help="the .safetensors file to write")

    own = add_command(commands, audit, "find suspect labels and look-alikes", "data", *features)
    own("--out", required=True, metavar="DIR")
